"""What partial invariance costs when a sum score selects people (Millsap and Kwok 2004)."""

import numpy as np
import pandas as pd

from pysemwrap.analyses.composites import keyed
from pysemwrap.analyses.effects import require_common_scale
from pysemwrap.errors import FitError, OptionError
from pysemwrap.fitting.fit import Fit
from pysemwrap.fitting.job import Job
from pysemwrap.model.matrices import implied_moments
from pysemwrap.results.selection import Selection
from pysemwrap.stats.selection import selection_rates

_MEASUREMENT = ("loadings", "intercepts", "residuals", "residual_covariances")


def selection(job: Job, fit: Fit, rate: float) -> Selection:
    layout = job.layout
    if layout.ordinal or layout.n_waves > 1:
        raise OptionError(
            "selection() needs independent groups and continuous items, whose sum is about normal."
            " Drop ordered= or wave=."
        )
    require_common_scale(job, fit, "selection()")
    if not fit.admissible:
        raise FitError(f"selection() needs an admissible fit. {fit.warnings[0]}")
    values, shares = fit._estimates.standard, job.sample.sizes / job.sample.sizes.sum()
    models = {
        "fitted": values,
        "strict": np.where(
            [slot.role in _MEASUREMENT for slot in layout.slots], shares @ values, values
        ),
    }
    frames = []
    for factor, items in job.spec.scales.items():
        weights = np.zeros((2, layout.n_variables))
        weights[0, [layout.variables[item][0] for item in items]] = list(
            keyed(fit, factor, items).values()
        )
        weights[1, layout.variables[factor]] = 1
        found = []
        for model, own in models.items():
            implied = implied_moments(layout, own)
            rates = selection_rates(
                implied.mean @ weights.T, weights @ implied.cov @ weights.T, shares, rate
            )
            found.append(
                pd.DataFrame(
                    {"factor": factor, "group": job.context.groups, "model": model} | rates
                )
            )
        frames.append(pd.concat(found).sort_index(kind="stable"))
    return Selection(rate, pd.concat(frames, ignore_index=True), fit.warnings)
