"""Factor means for many groups where scalar invariance fails, by alignment."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pysemwrap.display.blocks import Block, Figure, Paragraph, paragraphs, table_of
from pysemwrap.display.numbers import percent, plain
from pysemwrap.display.result import Result
from pysemwrap.errors import FitError, OptionError, listing
from pysemwrap.fitting.blas import one_blas_thread
from pysemwrap.fitting.context import Context
from pysemwrap.fitting.fit import Fit
from pysemwrap.fitting.fitter import CONFIGURAL
from pysemwrap.fitting.job import Job
from pysemwrap.model.parser import Parameter
from pysemwrap.stats.alignment import (
    Problem,
    align,
    covariances,
    deviating,
    in_reference_units,
    r_squared,
)
from pysemwrap.stats.delta import Z_95
from pysemwrap.stats.rules import RULES

_TRUSTED_SHARE = 0.25  # Muthén and Asparouhov's rule of thumb


@dataclass(frozen=True, eq=False, repr=False)
class Alignment(Result):
    """`groups` ranks the aligned factor means; `parameters` has the aligned loadings and
    intercepts, and `summary` a row for each.
    """

    groups: pd.DataFrame
    parameters: pd.DataFrame
    summary: pd.DataFrame
    share: float
    loss: dict[str, float]
    warnings: tuple[str, ...]
    context: Context

    title = "Alignment"

    def to_frame(self) -> pd.DataFrame:
        return self.groups.copy()

    def findings(self) -> list[str]:
        trust = (
            "few enough to compare the aligned means"
            if self.share <= _TRUSTED_SHARE
            else (
                f"more than the {percent(_TRUSTED_SHARE)} up to which aligned means are usually"
                " trusted"
            )
        )
        said = [
            f"After alignment, {percent(self.share)} of the groups' parameters deviate, which is"
            f" {trust}."
        ]
        for factor, rows in self.groups.groupby("factor", sort=False):
            said.append(
                f"On {factor}, {rows['group'].iloc[0]} ranks highest and {rows['group'].iloc[-1]}"
                " lowest."
            )
        return said

    def blocks(self) -> list[Block]:
        ranked = {
            "rank": ("Rank", "count"),
            "group": ("Group", "text"),
            "mean": ("Mean", "number"),
            "mean_se": ("SE", "number"),
            "ci_lower ci_upper": ("95% CI", "number"),
            "variance": ("Variance", "number"),
            "variance_se": ("SE", "number"),
            "above": ("Above", "count"),
        }
        note = (
            f"In units of the reference group {self.context.groups[0]}, whose mean is 0 and"
            " variance 1. Above: the number of groups with a significantly lower mean."
        )
        summary = self.summary.assign(
            names=[listing(groups, 8) for groups in self.summary["deviating"]]
        )
        columns = {
            "parameter": ("Parameter", "text"),
            "average": ("Invariant value", "estimate"),
            "r_squared": ("R²", "index"),
            "share": ("Deviating", "percent"),
            "names": ("Groups that deviate", "text"),
        }
        return [
            Paragraph(" ".join(self.findings()), "key"),
            *paragraphs(self.warnings, "warning"),
            *(
                table_of(f"Aligned means and variances of {factor}", rows, ranked, note)
                for factor, rows in self.groups.groupby("factor", sort=False)
            ),
            table_of(
                "Invariance of each parameter after alignment",
                summary,
                columns,
                "R²: the share of the parameter's variation over groups that their factor means and"
                " variances explain.",
            ),
        ]

    def figures(self) -> list[Figure]:
        panels = [
            {
                "name": factor,
                "cells": rows["group"].astype(str).tolist(),
                "est": rows["mean"].tolist(),
                "ci_lower": rows["ci_lower"].tolist(),
                "ci_upper": rows["ci_upper"].tolist(),
            }
            for factor, rows in self.groups.groupby("factor", sort=False)
        ]
        return [
            Figure(
                "means",
                "Aligned factor means with 95% intervals.",
                plain({"panels": panels, "axis": f"Mean, in SDs of {self.context.groups[0]}"}),
            )
        ]

    def references(self) -> tuple[str, ...]:
        return ("asparouhov2014",)


def _align_factor(
    job: Job, fit: Fit, factor: str, weights: np.ndarray, eps: float, starts: int, seed: int
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame, float, list[str]]:
    layout, estimates, items = job.layout, fit._estimates, job.spec.scales[factor]
    locations = [p for item in items for p in layout.thresholds(item) or [Parameter(item, "~1")]]
    named = [Parameter(factor, "=~", item) for item in items] + locations
    slots = np.array([layout.where[p][0] for p in named])
    sign = np.array([-1.0 if p.op == "|" else 1.0 for p in named])
    # The loss is not free of the items' units, and the published method uses their own.
    units = sign * estimates.plan.scale[layout.row[slots]]
    values = sign * estimates.standard[:, slots]
    flips = np.where(
        estimates.standard[:, slots[: len(items)]] * estimates.base[:, slots[: len(items)]] < 0,
        -1.0,
        1.0,
    )
    stretch = units * np.hstack([flips, np.ones((len(values), len(locations)))])
    cov = estimates.covariance[:, slots[:, None], slots] * stretch[:, :, None] * stretch[:, None, :]

    problem = Problem(
        values[:, : len(items)],
        values[:, len(items) :],
        np.array([items.index(p.lhs) for p in locations]),
        weights,
        eps,
    )
    best = align(problem, starts, np.random.default_rng(seed))
    if best.degenerate:
        raise FitError(
            f"The alignment of {factor!r} is degenerate: a factor mean or variance runs to an"
            " extreme from every start. Leave out the groups where the factor is weak."
        )
    of_theta, of_values = covariances(problem, best.theta, cov)
    theta = in_reference_units(best.theta)
    mean, variance, aligned = theta[:, 0], np.exp(2 * theta[:, 1]), problem.aligned(theta) * sign
    se, labels = np.sqrt(of_theta[0].diagonal()), job.context.groups
    gap_se = np.sqrt(np.maximum(se[:, None] ** 2 + se**2 - 2 * of_theta[0], 1e-300))
    groups = pd.DataFrame(
        {
            "factor": factor,
            "group": labels,
            "mean": mean,
            "mean_se": se,
            "ci_lower": mean - Z_95 * se,
            "ci_upper": mean + Z_95 * se,
            "variance": variance,
            "variance_se": 2 * variance * np.sqrt(of_theta[1].diagonal()),
            "above": (mean[:, None] - mean > Z_95 * gap_se).sum(1),
        }
    )
    groups = groups.sort_values("mean", ascending=False).assign(rank=np.arange(len(labels)) + 1)

    shares = job.sample.sizes / job.sample.sizes.sum()
    flagged = [deviating(aligned[:, j], of_values[j], shares) for j in range(len(named))]
    parameters = pd.DataFrame(
        [
            (
                factor,
                str(p),
                label,
                aligned[g, j],
                of_values[j, g, g] ** 0.5,
                bool(flagged[j][0][g]),
            )
            for j, p in enumerate(named)
            for g, label in enumerate(labels)
        ],
        columns=["factor", "parameter", "group", "est", "se", "deviates"],
    )
    summary = pd.DataFrame(
        {
            "factor": factor,
            "parameter": map(str, named),
            "average": [average for _, average in flagged],
            "r_squared": r_squared(problem, best.theta),
            "share": [out.mean() for out, _ in flagged],
            "deviating": [tuple(labels[g] for g in np.flatnonzero(out)) for out, _ in flagged],
        }
    )
    lonely = (
        f"Only one of {starts} starts reached the best alignment of {factor!r}, so a better one may"
        " exist. Raise starts=."
    )
    return (
        groups,
        parameters,
        summary,
        best.loss,
        [lonely] if best.replicated < 2 and starts > 1 else [],
    )


def can_align(job: Job) -> bool:
    spec = job.spec
    return job.layout.has_means and not (
        spec.has_cross_loadings or spec.second_order or job.sample.waves or any(spec.fixed.values())
    )


@one_blas_thread
def alignment(
    job: Job, weighted: bool = True, eps: float = 0.01, starts: int = 10, seed: int = 0
) -> Alignment:
    spec = job.spec
    if not can_align(job):
        raise OptionError(
            "alignment() needs independent groups, item means, and a first-order model in which"
            " each item has one factor and no fixed value. Simplify the model, or use partial()."
        )
    fit = job.fit(CONFIGURAL)
    fit.require_success("alignment()")
    if (
        fit._estimates.base[:, [job.layout.where[Parameter(f, "~~", f)] for f in spec.factors]] < 0
    ).any():
        raise FitError(f"alignment() needs positive factor variances. {fit.warnings[0]}")
    sizes = job.sample.sizes if weighted else np.ones(len(job.sample.sizes))
    weights = np.sqrt(np.outer(sizes, sizes)) * (1 - np.eye(len(sizes)))
    found = [_align_factor(job, fit, factor, weights, eps, starts, seed) for factor in spec.factors]
    groups, parameters, summary = (
        pd.concat([entry[part] for entry in found], ignore_index=True) for part in range(3)
    )
    warnings = [*fit.warnings, *(text for entry in found for text in entry[4])]
    if not (decision := RULES["cheung2002"].configural(fit.judged)).passed:
        warnings.insert(
            0,
            "Alignment assumes that the configural model fits, and it does not"
            f" ({decision.reason}).",
        )
    return Alignment(
        groups=groups,
        parameters=parameters,
        summary=summary,
        share=float(parameters["deviates"].mean()),
        loss={f: entry[3] for f, entry in zip(spec.factors, found, strict=True)},
        warnings=tuple(warnings),
        context=job.context,
    )
