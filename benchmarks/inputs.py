"""Real inputs, and seeded ones that are mildly misspecified, with true differences and bias."""

import numpy as np
import pandas as pd

import pysemwrap as sw

ML = {"estimator": "ML"}
SIZES = {"small": (2, 12, 3, 400), "large": (20, 12, 3, 400)}  # groups, items, factors, rows


def model_text(items, factors):
    per = items // factors
    return "\n".join(
        f"f{f} =~ " + " + ".join(f"x{f * per + j}" for j in range(per)) for f in range(factors)
    )


def generate(groups, items, factors, n, seed, *, biased=1, missing=0.0, categories=None):
    """The model and a sample.

    The population has a residual covariance that the model leaves out.
    """
    rng = np.random.default_rng(seed)
    model, per = model_text(items, factors), items // factors
    labels = [f"g{g:03}" for g in range(groups)]
    values = {f"f{j // per} =~ x{j}": rng.uniform(0.5, 0.9) for j in range(items)} | {
        "x1 ~~ x2": 0.08
    }
    for f in range(factors):
        values[f"f{f} ~ 1"] = dict(zip(labels[1:], rng.normal(0, 0.3, groups), strict=False))
        values[f"f{f} ~~ f{f}"] = dict(zip(labels[1:], rng.uniform(0.8, 1.3, groups), strict=False))
    for k in range(biased):
        values[f"x{(k * per + 2 + k // factors) % items} ~ 1"] = dict.fromkeys(labels[1::2], 0.4)
    population = sw.Population(model + "\nx1 ~~ x2", labels, values, categories=categories)
    return model, population.draw(n, seed, missing=missing)


def holzinger(_):
    return sw.datasets.HOLZINGER_MODEL, sw.datasets.holzinger().rename(columns={"school": "group"})


def bfi(folder):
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


def pisa(folder):
    data = pd.read_csv(folder / "pisa2009_reading.csv").rename(columns={"CNT": "group"})
    return "joy =~ " + " + ".join(data.columns[1:]), data
