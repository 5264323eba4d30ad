"""python -m benchmarks.heavy_tails: is the excess of false alarms under skew the method's or ours?

The skewed, invariant populations of `verdicts` with 200 rows a group, by three estimators, and the
largest gap between the two engines' difference tests on the first sample.
"""

import numpy as np

from benchmarks.verdicts import KINDS, population
from pysemwrap.simulation.power import Design

print("| groups | samples | ML | MLR | MLM | largest gap to lavaan |\n|---|--:|--:|--:|--:|--:|")
for groups, samples in ((2, 200), (10, 80), (30, 40)):
    people = population(groups, "skewed", "none")

    def steps(number, estimator, engine="semopy", people=people):
        options = {"engine": engine, "estimator": estimator}
        study = Design(people, 200, 1, KINDS["skewed"]["skew"], 0.0, options).study(number)
        return study.ladder().to_frame()[1:]

    rates = [
        np.mean([steps(number, estimator)["p_diff"] < 0.05 for number in range(samples)])
        for estimator in ("ML", "MLR", "MLM")
    ]
    gap = (steps(0, "MLR")["chisq_diff"] - steps(0, "MLR", "lavaan")["chisq_diff"]).abs().max()
    shown = " | ".join(f"{100 * rate:.1f}" for rate in rates)
    print(f"| {groups} | {samples} | {shown} | {gap:.4f} |")
