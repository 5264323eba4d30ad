"""Every command in a new process, small and ten times larger, beside a new R process."""

import sys
import tempfile
from pathlib import Path

from benchmarks.inputs import ML, SIZES, generate
from benchmarks.measure import print_sized, watch
from benchmarks.plain import r_command

ON_EITHER_ENGINE = ("ladder", "analyze", "run", "power", "example")
ON_NEITHER = ("crosscheck", "syntax", "doctor", "install-r", "--help")
IN_R = ("ladder", "syntax")


def _arguments(name, folder, model, data):
    """None for a command that has no larger input."""
    groups = data["group"].nunique()
    if name in ("example", "doctor", "install-r", "--help"):
        return [name] if groups == 2 else None
    if name == "power":
        sizes = ["--n", "400"] * groups
        return [name, "--model", model, "--estimator", "ML", "--replications", "10", *sizes]
    data.to_csv(folder / "data.csv", index=False)
    if name == "run":
        settings = 'data = "data.csv"\ngroup = "group"\nestimator = "ML"\noutput = "run.html"\n'
        (folder / "study.toml").write_text(f'{settings}model = """{model}"""')
        return [name, folder / "study.toml"]
    output = ["-o", folder / "report.html"] if name == "analyze" else []
    study = [folder / "data.csv", "--model", model, "--group", "group", "--estimator", "ML"]
    return [name, *study, *output]


def run(rscript, seed, only):
    def timings(name, size):
        model, data = generate(*SIZES[size], seed)
        plain = None
        if name in IN_R:
            with r_command(rscript, name, model, data, ML, 0) as command:
                plain = watch(command)[:2]
        with tempfile.TemporaryDirectory() as folder:
            if not (arguments := _arguments(name, Path(folder), model, data)):
                return None, None, None
            command = [sys.executable, "-m", "pysemwrap", *map(str, arguments)]
            if name in ON_NEITHER:
                return plain, watch(command)[:2], None
            return plain, *(watch([*command, "--engine", e])[:2] for e in ("lavaan", "semopy"))

    names = (*ON_EITHER_ENGINE, *ON_NEITHER)
    print_sized("Command", (name for name in names if not only or only in name), timings)
