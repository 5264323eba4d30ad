"""Every public call and every command, on both engines, small and with ten times the rows and
groups.
"""

import json
import sys
import tempfile
from pathlib import Path

import pandas as pd

import pysemwrap as sw
from benchmarks.inputs import generate
from benchmarks.measure import best_of, in_fresh_process, warm_up, watch
from benchmarks.versus import self_esteem

SIZES = {"small": (2, 12, 3, 400), "large": (20, 12, 3, 400)}
FREE = ["x2 ~ 1"]


def _of_fit(method, *arguments):
    return lambda study: getattr(study, method)(study.fit("scalar", FREE), *arguments)


def _saved(study):
    report = study.analyze()
    with tempfile.TemporaryDirectory() as folder:
        for suffix in ("html", "docx", "tex", "md", "xlsx", "json"):
            report.save(Path(folder, f"report.{suffix}"))


CALLS = {
    "Study": lambda study: study,
    "fit, with standard errors": lambda study: study.fit("scalar").parameters,
    "compare": lambda study: sw.compare(study.fit("metric"), study.fit("scalar")),
    "ladder": lambda study: study.ladder(),
    "describe": lambda study: study.describe(),
    "dimensions": lambda study: study.dimensions(),
    "partial, score": lambda study: study.partial(rule="chisq"),
    "partial, pairs": lambda study: study.partial(method="pairs", rule="chisq"),
    "pairwise": lambda study: study.pairwise(),
    "latent_differences": _of_fit("latent_differences"),
    "observed_differences": _of_fit("observed_differences"),
    "calibration": _of_fit("calibration", "x2", 1.0),
    "effect_sizes": _of_fit("effect_sizes"),
    "selection": _of_fit("selection", 0.25),
    "permutation, 20": lambda study: study.permutation("metric", 20),
    "equivalence": lambda study: study.equivalence(),
    "alignment": lambda study: study.alignment(),
    "syntax": lambda study: study.syntax(),
    "power, 10": lambda study: sw.power(
        sw.Population.from_fit(study.fit("scalar")),
        400,
        replications=10,
        estimator="ML",
        engine=study.engine,
    ),
    "analyze": lambda study: study.analyze(),
    "analyze, saved in six formats": _saved,
}
# Inputs at the size that the limits promise, on the semopy engine.
LARGE = {
    "ML, 10 groups x 30 items x 100,000 rows": ((10, 30, 5, 10_000), {}, {"estimator": "ML"}),
    "ML, 100 groups x 30 items x 1,000,000 rows": ((100, 30, 5, 10_000), {}, {"estimator": "ML"}),
    "MLR, 100 groups x 30 items x 1,000,000 rows": ((100, 30, 5, 10_000), {}, {}),
    "MLR + FIML, 40 groups x 10 items x 45,000 rows": ((40, 10, 2, 1125), {"missing": 0.02}, {}),
    "MLR + FIML, 40 groups x 10 items x 450,000 rows": ((40, 10, 2, 11_250), {"missing": 0.02}, {}),
    "WLSMV, 40 groups x 10 items x 45,000 rows": (
        (40, 10, 2, 1125),
        {"categories": 4},
        {"ordered": True},
    ),
}


def _time_call(name, engine, size, seed):
    """`size` is a key of SIZES, the folder of real data, or "" for an entry of LARGE."""
    sizes, drawn, options = LARGE.get(name, (SIZES.get(size), {}, {"estimator": "ML"}))
    if sizes:
        model, data = generate(*sizes, seed, **drawn)
    else:
        (model, data), options = self_esteem(Path(size)), options | {"missing": "listwise"}
    warm_up(engine)
    call = CALLS.get(name, CALLS["ladder"])
    return best_of(
        lambda: call(sw.Study(model, data, group="group", engine=engine, **options)), 1.0, 3
    )[0]


def _commands(folder, size, seed):
    model, data = generate(*SIZES[size], seed)
    data.to_csv(folder / "data.csv", index=False)
    (folder / "study.toml").write_text(
        f'data = "data.csv"\ngroup = "group"\nestimator = "ML"\nmodel = """{model}"""\noutput ='
        ' "run.html"'
    )
    study = [str(folder / "data.csv"), "--model", model, "--group", "group", "--estimator", "ML"]
    either = {
        "ladder": ["ladder", *study],
        "analyze": ["analyze", *study, "-o", str(folder / "a.html")],
        "run": ["run", str(folder / "study.toml")],
    }
    fixed = {"crosscheck": ["crosscheck", *study], "syntax": ["syntax", *study]}
    if size == "small":
        either |= {
            "example": ["example", "cesd"],
            "power": ["power", "--model", model, "--n", "400", "--replications", "10"],
        }
        fixed |= {name: [name] for name in ("--help", "doctor", "install-r")}
    return either, fixed


def _row(name, cells):
    print(
        f"| {name} | "
        + " | ".join(f"{cell[0]:.3g} s, {cell[1]:.0f} MB" if cell else "" for cell in cells)
        + " |",
        flush=True,
    )


def run(seed, only):
    columns = [(engine, size) for engine in ("lavaan", "semopy") for size in SIZES]
    print(
        "| Call | lavaan, 2 groups | lavaan, 20 groups | semopy, 2 groups | semopy, 20 groups"
        " |\n|---|--:|--:|--:|--:|"
    )
    for name in (name for name in CALLS if not only or only in name):
        _row(name, [in_fresh_process(__spec__.name, name, *column, seed) for column in columns])
    with tempfile.TemporaryDirectory() as folder:
        found = {}
        for engine, size in columns:
            either, fixed = _commands(Path(folder), size, seed)
            for name, arguments in (
                {n: [*a, "--engine", engine] for n, a in either.items()}
                | (fixed if engine == "lavaan" else {})
            ).items():
                if not only or only in f"pysemwrap {name}":
                    found.setdefault(name, {})[engine, size] = watch(
                        [sys.executable, "-m", "pysemwrap", *arguments]
                    )[:2]
        for name, cells in found.items():
            _row(f"`pysemwrap {name}`, cold", [cells.get(column) for column in columns])


def run_large(seed, only, real):
    print("| The semopy engine (a ladder, unless named) | Time, peak memory |\n|---|--:|")
    for name in (name for name in LARGE if not only or only in name):
        _row(name, [in_fresh_process(__spec__.name, name, "semopy", "", seed)])
    for name in ("pairwise", "alignment") if real else ():
        _row(
            f"ML, self-esteem, 40 groups: `{name}`",
            [in_fresh_process(__spec__.name, name, "semopy", real, seed)],
        )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "large.csv")
        generate(10, 12, 3, 100_000, seed, missing=0.01, categories=5)[1].to_csv(
            path, index=False, na_rep="NA", float_format="%g"
        )
        ours, theirs = (
            best_of(lambda read=read: read(path))[0] for read in (sw.read_data, pd.read_csv)
        )
        print(
            f"\nReading a CSV file of 1,000,000 rows: {ours:.2f} s, against {theirs:.2f} s for"
            " pandas.read_csv."
        )


if __name__ == "__main__":
    print(json.dumps(_time_call(*sys.argv[1:4], int(sys.argv[4]))))
