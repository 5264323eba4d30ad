"""The factor score that one answer implies in each group (Wu, Li and Zumbo's equation 3)."""

import pandas as pd

from pysemwrap.errors import OptionError
from pysemwrap.fitting.fit import Fit
from pysemwrap.fitting.job import Job
from pysemwrap.model.columns import find_position
from pysemwrap.model.parser import Parameter
from pysemwrap.results.calibration import Calibration
from pysemwrap.stats.curves import by_cell, implied_factor_score


def calibrate(job: Job, fit: Fit, item: str, score: float) -> Calibration:
    name = job.spec.items[find_position(item, job.spec.items, "Item", "the model's items")]
    if len(job.spec.parents[name]) != 1 or name in job.layout.ordinal or not job.layout.has_means:
        raise OptionError(
            f"Calibration needs a continuous item with one factor and known means, which {name!r}"
            " is not. See fit.plot('lines') instead."
        )
    if not isinstance(score, int | float):
        raise OptionError(f"score must be a number, not {score!r}.")
    factor = job.spec.parents[name][0]
    intercept, loading = (
        by_cell(job.layout, fit._estimates.values, p)
        for p in (Parameter(name, "~1"), Parameter(factor, "=~", name))
    )
    table = pd.DataFrame(
        {
            "group": job.context.cells,
            "intercept": intercept,
            "loading": loading,
            "factor_score": implied_factor_score(score, intercept, loading),
        }
    )
    return Calibration(name, factor, score, table, bool(fit._estimates.ties.origin_anchors[factor]))
