"""Each job on both engines, beside the plain R script, checking that the numbers agree."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

import pysemwrap as sw
from benchmarks.inputs import generate
from benchmarks.measure import best_of, in_fresh_process, warm_up

ML, ORDINAL = {"estimator": "ML"}, {"ordered": True}


@dataclass(frozen=True)
class Job:
    kind: str  # a function in plain.R
    source: object  # the arguments of `generate`, or a function of the folder of real data
    options: dict = field(default_factory=dict)
    floors: tuple = (2, 5)  # lavaan, semopy
    repeats: int = 1  # of the R script


def _holzinger(_):
    return sw.datasets.HOLZINGER_MODEL, sw.datasets.holzinger().rename(columns={"school": "group"})


def _bfi(folder):
    model = "\n".join(f"{f} =~ " + " + ".join(f"{f}{j}" for j in range(1, 6)) for f in "ACENO")
    return model, pd.read_csv(folder / "bfi.csv").rename(columns={"gender": "group"})


def self_esteem(folder):
    data = (
        sw.read_data(folder / "self_esteem.tsv")
        .rename(columns={"country": "group"})
        .replace(0, np.nan)
    )
    data = data[~data["group"].isin(["A1", "A2"])]
    return (
        "pos =~ Q1 + Q2 + Q4 + Q6 + Q7\nneg =~ Q3 + Q5 + Q8 + Q9 + Q10",
        data[data.groupby("group")["group"].transform("size") >= 100],
    )


def _pisa(folder):
    data = pd.read_csv(folder / "pisa2009_reading.csv").rename(columns={"CNT": "group"})
    return "joy =~ " + " + ".join(data.columns[1:]), data


JOBS = {
    "ML, 2 groups, 15 items": Job("ladder", (2, 15, 3, 500), ML, repeats=5),
    "ML, 2 groups, 25 items": Job("ladder", (2, 25, 5, 1000), ML, repeats=5),
    "ML, 30 groups, 12 items": Job("ladder", (30, 12, 3, 400), ML, (5, 100)),
    "MLR, 2 groups, 15 items": Job("ladder", (2, 15, 3, 500), repeats=2),
    "MLR + FIML, 2 groups, 15 items": Job(
        "ladder", (2, 15, 3, 600, {"missing": 0.02}), floors=(2, 20)
    ),
    "WLSMV, 2 groups, 8 items": Job(
        "ordinal", (2, 8, 2, 400, {"categories": 4}), ORDINAL, (2, 10), 3
    ),
    "Partial search, 2 groups, 15 items": Job(
        "partial", (2, 15, 3, 800, {"biased": 3}), ML, (2, 10), 3
    ),
    "21 pairs of 7 groups, 10 items": Job("pairwise", (7, 10, 2, 500), ML, (2, 10)),
    "1,000 permutations, Holzinger": Job("permutation", _holzinger, ML, (2, 20)),
}
REAL = {
    "ML, self-esteem, 40 groups": Job(
        "ladder", self_esteem, ML | {"missing": "listwise"}, (5, 100)
    ),
    "MLR + FIML, bfi, 25 items": Job("ladder", _bfi, floors=(2, 20)),
    "WLSMV, PISA, 66,690 rows": Job("ordinal", _pisa, ORDINAL, (2, 10)),
}


def _input(job, folder, seed):
    if callable(job.source):
        return job.source(Path(folder))
    *sizes, more = job.source if isinstance(job.source[-1], dict) else (*job.source, {})
    return generate(*sizes, seed, **more)


def _work(job, model, data, engine):
    study = sw.Study(model, data, group="group", engine=engine, **job.options)
    if job.kind == "partial":
        return [study.partial("scalar", rule="chisq").fit.measures["chisq"]]
    if job.kind == "pairwise":
        return study.pairwise().table("strict")["chisq"].tolist()
    if job.kind == "permutation":
        return [study.permutation("metric", 1000, 1).pvalue]
    return study.ladder().to_frame()["chisq"].tolist()


def _in_r(rscript, kind, job, model, data):
    items = [c for c in data if c in model.replace("+", " ").split()]
    options = (
        ["estimator = 'ML'"]
        if job.options.get("estimator")
        else ["estimator = 'MLR'", *(["missing = 'ml'"] if data[items].isna().any().any() else [])]
    )
    if job.options.get("ordered"):
        options = [f"ordered = c({', '.join(map(repr, items))})", "missing = 'pairwise'"]
    with tempfile.TemporaryDirectory() as folder:
        data.dropna(how="all", subset=items).to_csv(Path(folder, "data.csv"), index=False)
        Path(folder, "model.txt").write_text(model + "\n")
        Path(folder, "options.R").write_text(f"list({', '.join(options)})\n")
        command = [
            rscript,
            str(Path(__file__).with_name("plain.R")),
            kind,
            folder,
            str(job.repeats),
        ]
        done = subprocess.run(
            command,
            capture_output=True,
            text=True,
            check=True,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        )
    seconds, peak, *numbers = map(float, done.stdout.splitlines()[-1].split())
    return seconds, peak, numbers


def run(rscript, folder, seed, only):
    print(
        "| Job | Plain R | `ceq.simple` | lavaan engine | semopy engine | Floors | Peak MB (R,"
        " lavaan, semopy) |\n|---|--:|--:|--:|--:|--:|--:|"
    )
    for name, job in (JOBS | (REAL if folder else {})).items():
        if only and only not in name:
            continue
        model, data = _input(job, folder, seed)
        plain, plain_peak, numbers = _in_r(rscript, job.kind, job, model, data)
        simple = (
            f"{_in_r(rscript, 'simple', job, model, data)[0]:.3g} s"
            if name.startswith("ML,")
            else ""
        )
        cells, peaks = [], [plain_peak]
        for engine, floor in zip(("lavaan", "semopy"), job.floors, strict=True):
            (seconds, ours), peak = in_fresh_process(
                __spec__.name, name, engine, folder or "", seed
            )
            # Two p-values from 1,000 relabellings each differ with an SD of at most .022.
            same = np.allclose(
                ours, numbers, rtol=1e-4, atol=0.06 if job.kind == "permutation" else 0.01
            )
            cells.append(
                f"{seconds:.3g} s, {plain / seconds:.1f}x"
                + (" BELOW FLOOR" if plain / seconds < floor else "")
                + (f" DIFFERS {ours} {numbers}" if not same else "")
            )
            peaks.append(peak)
        print(
            f"| {name} | {plain:.3g} s | {simple} | {' | '.join(cells)} | {job.floors[0]}x,"
            f" {job.floors[1]}x | {', '.join(f'{p:.0f}' for p in peaks)} |",
            flush=True,
        )


if __name__ == "__main__":
    name, engine, folder, seed = sys.argv[1:]
    chosen = (JOBS | REAL)[name]
    inputs = _input(chosen, folder, int(seed))
    warm_up(engine)
    print(json.dumps(best_of(lambda: _work(chosen, *inputs, engine))))
