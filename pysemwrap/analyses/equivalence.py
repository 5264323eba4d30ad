"""Equivalence tests of the ladder's steps (Yuan and Chan 2016)."""

import pandas as pd

from pysemwrap.results.equivalence import Equivalence
from pysemwrap.results.ladder import Ladder
from pysemwrap.stats.decisions import Decision, highest_level
from pysemwrap.stats.indices import close_fit_probability


def equivalence(ladder: Ladder, margin: float) -> Equivalence:
    groups, first = len(ladder.context.groups), ladder["configural"].judged
    rows = {"configural": (first["rmsea"], first["rmsea_ci_upper"], float("nan"))}
    for level, step in ladder.steps.items():
        scaling = 1.0 if ladder.context.method.estimator == "WLSMV" else step.scaling
        p = close_fit_probability(
            step.chisq_diff,
            step.df_diff,
            (sum(ladder.context.used) - groups) / scaling,
            groups,
            margin,
        )
        rows[level] = step.rmsea_d, step.rmsea_d_ci_upper, p
    table = pd.DataFrame.from_dict(
        rows, orient="index", columns=["rmsea_d", "bound", "pvalue"]
    ).rename_axis("level")
    table["equivalent"] = table["bound"] < margin
    return Equivalence(
        margin,
        highest_level(
            {level: Decision(bool(passed), "") for level, passed in table["equivalent"].items()}
        ),
        table,
    )
