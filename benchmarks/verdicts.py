"""python -m benchmarks.verdicts: how often the rules, searches and intervals are right.

One factor and six items. Groups truly differ in factor mean and variance. Bias is planted in the
intercept of the first item, the marker, and in the loading of the fourth, in every second group.
"""

import argparse
from itertools import product

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import pysemwrap as sw
from pysemwrap.simulation.power import Design

MODEL = "f =~ x1 + x2 + x3 + x4 + x5 + x6"
KINDS = {
    "normal": {},
    "skewed": {"skew": 1.5},
    "incomplete": {"missing": 0.1},
    "ordinal": {"categories": 4},
}
BIAS = {"none": (0, 0), "small": (0.2, -0.1), "large": (0.5, -0.3)}  # intercept, loading
REPLICATIONS = {2: 240, 10: 96, 30: 48}  # without bias; with it, a fifth of these
SIZES = (100, 200, 2000)
PLANTED = {"x1", "x4"}


def population(groups, kind, bias):
    labels = [f"g{g:02}" for g in range(groups)]
    values = {
        "f ~ 1": dict(zip(labels[1:], np.resize([0.3, -0.2, 0.1], groups), strict=False)),
        "f ~~ f": dict(zip(labels[1:], np.resize([1.2, 0.9], groups), strict=False)),
    }
    people = sw.Population(MODEL, labels, values, categories=KINDS[kind].get("categories"))
    return people.shifted(
        {
            name: dict.fromkeys(labels[1::2], size)
            for name, size in zip(("x1 ~ 1", "f =~ x4"), BIAS[bias], strict=True)
        }
    )


def replicate(design, bias, number):
    study = design.study(number)
    ladder = study.ladder()
    rows = [("converged", "", float(ladder.converged))]
    if not ladder.converged:
        return rows
    for name, rule in sw.RULES.items():
        decisions = ladder.decisions_under(rule)
        rows.append(
            (
                "rejected",
                name,
                float(any(decisions[level].passed is False for level in ("metric", "scalar"))),
            )
        )
    if bias == "none":
        rows += [("test", level, float(step.p_diff < 0.05)) for level, step in ladder.steps.items()]
        means = study.latent_differences(ladder["scalar"]).means
        truth = design.population.to_frame().loc["f ~ 1"].to_numpy()[1:]
        return [
            *rows,
            (
                "covered",
                "",
                float(((means["ci_lower"] < truth) & (truth < means["ci_upper"])).mean()),
            ),
        ]
    for method in ("score", "pairs"):
        named = {
            item
            for text in study.partial("scalar", method, "chisq").freed
            for item in text.split()
            if item.startswith("x")
        }
        rows += [("precision", method, float(item in PLANTED)) for item in named] + [
            ("recall", method, float(item in named)) for item in PLANTED
        ]
    return rows


def batch(groups, n, kind, bias, numbers, seed):
    drawn = KINDS[kind]
    design = Design(
        population=population(groups, kind, bias),
        n=n,
        seed=seed,
        skew=drawn.get("skew", 0.0),
        missing=drawn.get("missing", 0.0),
        options={"engine": "semopy", "identification": "variance"},
    )
    return [
        (groups, n, kind, bias, *row)
        for number in numbers
        for row in replicate(design, bias, number)
    ]


def show(title, frame, index, columns):
    table = (100 * frame.pivot_table("value", index, columns, sort=False)).round(1)
    headers = [
        ", ".join(map(str, name)) if isinstance(name, tuple) else str(name)
        for name in table.columns
    ]
    print(
        f"\n### {title}\n\n| "
        + " | ".join([*index, *headers])
        + " |\n|"
        + "---|" * len(index)
        + "--:|" * len(headers)
    )
    for row in table.reset_index().itertuples(index=False):
        print("| " + " | ".join(map(str, row)) + " |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the replications")
    parser.add_argument("--save", help="also write every outcome to this CSV file")
    given = parser.parse_args()
    tasks = []
    for seed, (groups, n, kind, bias) in enumerate(product(REPLICATIONS, SIZES, KINDS, BIAS)):
        count = max(1, round(given.scale * REPLICATIONS[groups] / (1 if bias == "none" else 5)))
        tasks += [
            delayed(batch)(groups, n, kind, bias, range(low, min(count, low + 40)), seed)
            for low in range(0, count, 40)
        ]
    found = pd.DataFrame(
        [row for rows in Parallel(-1)(tasks) for row in rows],
        columns=["groups", "rows", "items", "bias", "what", "name", "value"],
    )
    if given.save:
        found.to_csv(given.save, index=False)
    of = dict(list(found.groupby("what")))
    show(
        "The difference test under true invariance: % of steps rejected",
        of["test"],
        ["groups", "rows"],
        ["items"],
    )
    show(
        "Latent means: % of 95% intervals that cover the truth",
        of["covered"],
        ["groups", "rows"],
        ["items"],
    )
    for bias, title in (
        ("none", "False alarms"),
        ("small", "Power for small bias"),
        ("large", "Power for large bias"),
    ):
        show(
            f"{title}: % of studies in which the metric or scalar step is rejected",
            of["rejected"].query(f"bias == '{bias}'"),
            ["groups", "rows"],
            ["name"],
        )
    show("The same, by kind of item", of["rejected"], ["bias", "items"], ["name"])
    show(
        "The partial searches under rule chisq, in % of items",
        pd.concat([of["precision"], of["recall"]]),
        ["bias", "rows"],
        ["name", "what"],
    )
    show("% of ladders in which every model converged", of["converged"], ["rows"], ["items"])


if __name__ == "__main__":
    main()
