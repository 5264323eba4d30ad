"""Time a piece of work in a fresh process, and watch its memory with its children's."""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress

import psutil


def watch(command):
    """Seconds, peak MB and the output of a command. Exit code 1 is a finding, not a failure."""
    with tempfile.TemporaryFile("w+") as output:
        began, peak, children = time.perf_counter(), 0, set()
        process = psutil.Popen(command, stdout=output, stderr=subprocess.DEVNULL)
        while process.poll() is None:
            with suppress(psutil.Error):
                # R forks briefly to run a shell command, which would count its memory twice.
                earlier, children = children, set(process.children(recursive=True))
                peak = max(peak, sum(p.memory_info().rss for p in [process, *earlier & children]))
            time.sleep(0.05)
        seconds = time.perf_counter() - began
        if process.returncode > 1:
            raise RuntimeError(f"{command} ended with {process.returncode}")
        output.seek(0)
        return seconds, peak / 2**20, output.read()


def in_fresh_process(module, *arguments):
    """What `python -m module arguments` prints as JSON, and its peak MB."""
    _, peak, output = watch([sys.executable, "-m", module, *map(str, arguments)])
    return json.loads(output), peak


def best_of(work, budget=3.0, most=7):
    """The shortest of as many runs as fit the budget, and the last result."""
    times = []
    while not times or (sum(times) < budget and len(times) < most):
        began = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - began)
    return min(times), result


def warm_up(engine):
    import pysemwrap as sw

    sw.Study(
        sw.datasets.HOLZINGER_MODEL,
        sw.datasets.holzinger(),
        group="school",
        engine=engine,
        estimator="ML",
    ).ladder()


def print_sized(what, names, timings):
    """A table of `timings(name, size)`: seconds and MB, or None, for plain R and both engines."""
    sides = [f"{side}, {n} groups" for n in (2, 20) for side in ("R", "lavaan", "semopy")]
    print(f"| {what} | {' | '.join(sides)} |\n|---|{'--:|' * len(sides)}")
    for name in names:
        cells = []
        for size in ("small", "large"):
            plain, *ours = timings(name, size)
            cells += [_cell(plain, None), *(_cell(timing, plain) for timing in ours)]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def _cell(timing, plain):
    if not timing:
        return ""
    ratio = f" ({plain[0] / timing[0]:.{0 if plain[0] > 10 * timing[0] else 1}f}x)" if plain else ""
    return f"{timing[0]:.{2 if timing[0] < 10 else 3}g} s{ratio}, {timing[1]:.0f} MB"
