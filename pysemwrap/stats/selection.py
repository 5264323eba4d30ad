"""The accuracy of selecting people by a score that is normal in each group."""

import numpy as np
from scipy.special import ndtr

from pysemwrap.arrays import Array
from pysemwrap.stats.bivariate import bivariate_cdf


def selection_rates(mean: Array, cov: Array, shares: Array, rate: float) -> dict[str, Array]:
    """`mean` [group, 2] and `cov` [group, 2, 2] are those of the score and the factor."""
    from scipy.optimize import brentq

    sd = np.sqrt(cov.diagonal(axis1=1, axis2=2))

    def standard_cut(m: Array, s: Array) -> Array:
        cut = brentq(
            lambda c: shares @ ndtr((m - c) / s) - rate,
            (m - 40 * s).min(),
            (m + 40 * s).max(),
            xtol=1e-13 * s.min(),
        )
        return (m - cut) / s

    score, factor = standard_cut(mean[:, 0], sd[:, 0]), standard_cut(mean[:, 1], sd[:, 1])
    both = bivariate_cdf(score, factor, np.clip(cov[:, 0, 1] / sd.prod(1), -1, 1))
    selected, top = ndtr(score), ndtr(factor)
    return {
        "selected": selected,
        "sensitivity": both / top,
        "specificity": (1 - selected - top + both) / (1 - top),
        "success_ratio": both / selected,
    }
