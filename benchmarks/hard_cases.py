"""python -m benchmarks.hard_cases: difficult studies through both engines and plain lavaan.

Wherever plain lavaan reaches an admissible solution, an engine must reach it or a better one.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import pysemwrap as sw
from benchmarks.inputs import model_text
from pysemwrap.engines.lavaan.locate import private_host, private_prefix

KINDS = (
    "weak marker",
    "reversed marker",
    "two-item factors",
    "groups of 50",
    "unequal groups",
    "misspecified",
    "heavy missingness",
    "rare categories",
)
EQUAL = {
    "configural": "''",
    "metric": "'loadings'",
    "scalar": "c('loadings', 'intercepts')",
    "strict": "c('loadings', 'intercepts', 'residuals')",
}


def hard_case(seed):
    """The kind, model, data, Study options and level of study number `seed`."""
    rng, kind = np.random.default_rng(seed), KINDS[seed % len(KINDS)]
    groups = int(rng.integers(2, 4))
    factors, per = (
        (int(rng.integers(2, 4)), 2)
        if kind == "two-item factors"
        else (int(rng.integers(1, 3)), int(rng.integers(3, 6)))
    )
    factors = 1 if kind == "heavy missingness" else factors  # lavaan is slow with many patterns
    per += factors == 1
    items, labels = factors * per, [f"g{g + 1}" for g in range(groups)]
    model = truth = model_text(items, factors)
    values = {
        f"f{j // per} =~ x{j}": dict(
            zip(labels, rng.uniform(0.4, 0.9) + rng.normal(0, 0.08, groups), strict=True)
        )
        for j in range(items)
    }
    values["f0 ~ 1"] = {"g2": rng.normal(0, 0.5)}
    sizes = {"groups of 50": [50], "unequal groups": [40, 2000, 150][:groups]}.get(
        kind, [int(rng.integers(100, 300))]
    )
    if kind.endswith("marker"):
        values["f0 =~ x0"] = (
            rng.uniform(-0.05, 0.15) if kind == "weak marker" else -rng.uniform(0.2, 0.8)
        )
    if kind == "misspecified":
        truth += f"\nother =~ x0 + x2 + x{items - 1}"
        values |= {
            f"other =~ x{j}": dict(zip(labels, rng.uniform(-0.8, 0.8, groups), strict=True))
            for j in (0, 2, items - 1)
        }
        values["x1 ~ 1"] = {"g2": rng.normal(0, 0.8)}
    if kind == "rare categories":
        values |= {f"x{j} | t3": rng.uniform(1.6, 2.4) for j in range(items)}
    people = sw.Population(
        truth, labels, values, categories=4 if kind == "rare categories" else None
    )
    data = people.draw(sizes, seed, missing=0.35 * (kind == "heavy missingness")).round(4)
    options = (
        {"ordered": True, "merge_categories": True}
        if kind == "rare categories"
        else {"estimator": "ML"}
    )
    return (
        kind,
        model,
        data.dropna(how="all", subset=data.columns[:-1]),
        options,
        str(rng.choice(list(EQUAL))),
    )


def batch(seeds):
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for seed in seeds:
            kind, model, data, options, level = hard_case(seed)
            studies = {
                engine: sw.Study(model, data, group="group", engine=engine, jobs=1, **options)
                for engine in ("lavaan", "semopy")
            }
            fits = {engine: study.fit(level) for engine, study in studies.items()}
            rows.append(
                {"seed": seed, "kind": kind, "level": level}
                | {engine: fit.measures["chisq"] for engine, fit in fits.items()}
            )
            lean = "group = 'group', se = 'none', baseline = FALSE, bad.marker.crit = 0"
            if "ordered" in options:  # group.equal means other models there, so the syntax is ours
                studies["semopy"].syntax(data_file=Path(folder, f"{seed}.csv"))
                call = (
                    f'lavaan("{fits["semopy"].syntax}", data, ordered = TRUE, parameterization ='
                    f' "theta", meanstructure = TRUE, test = "standard", {lean})'
                )
            else:
                data.to_csv(Path(folder, f"{seed}.csv"), index=False)
                call = (
                    f'cfa("{model}", data, group.equal = {EQUAL[level]}, missing ='
                    f' "{"ml" if kind == "heavy missingness" else "listwise"}", {lean})'
                )
            Path(folder, f"{seed}.R").write_text(call + "\n")
        command = [private_prefix() / "bin" / "Rscript", Path(__file__).with_suffix(".R"), folder]
        output = subprocess.run(
            command,
            capture_output=True,
            text=True,
            check=True,
            env=private_host(private_prefix()).environment,
        ).stdout
    plain = {
        int(words[1]): float(words[2])
        for words in map(str.split, output.splitlines())
        if words[:1] == ["result"]
    }
    return [row | {"plain": plain[row["seed"]]} for row in rows]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=2000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    given = parser.parse_args()
    seeds = range(given.first, given.first + given.studies)
    found = pd.DataFrame(
        [
            row
            for rows in Parallel(-1)(
                delayed(batch)(seeds[low : low + 50]) for low in range(0, len(seeds), 50)
            )
            for row in rows
        ]
    )
    admissible = found["plain"].notna()
    missed = {
        engine: admissible & ~(found[engine] <= found["plain"] + 0.01)
        for engine in ("lavaan", "semopy")
    }
    counts = {"Studies": found["seed"].notna(), "Plain lavaan admissible": admissible} | {
        f"Missed by {engine}": miss for engine, miss in missed.items()
    }
    counts["Both better than plain"] = (
        found[["lavaan", "semopy"]].max(axis=1, skipna=False) < found["plain"] - 0.01
    )
    counts["Engines differ"] = ~np.isclose(
        found["lavaan"], found["semopy"], atol=0.01, equal_nan=True
    )
    print("| Kind | " + " | ".join(counts) + " |\n|---|" + "--:|" * len(counts))
    for kind, *row in pd.DataFrame(counts).groupby(found["kind"], sort=False).sum().itertuples():
        print(f"| {kind} | " + " | ".join(map(str, row)) + " |")
    print(
        found[missed["lavaan"] | missed["semopy"] | counts["Engines differ"]].to_string(),
        file=sys.stderr,
    )
    return any(miss.any() for miss in missed.values())


if __name__ == "__main__":
    sys.exit(int(main()))
