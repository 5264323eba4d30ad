"""Compare the factors' means, variances and covariances across groups or waves."""

import itertools
from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import ndtr

from pysemwrap.analyses.support import support_for
from pysemwrap.arrays import Array, correlation, diagonal
from pysemwrap.display.blocks import Block, Figure, Paragraph, paragraphs, table_of
from pysemwrap.display.numbers import number, p_phrase, plain
from pysemwrap.display.result import Result
from pysemwrap.errors import OptionError, listing
from pysemwrap.fitting.context import Context
from pysemwrap.fitting.fit import Fit
from pysemwrap.fitting.job import Job
from pysemwrap.model.constraints import reaches
from pysemwrap.model.matrices import implied_moments
from pysemwrap.model.parser import Parameter
from pysemwrap.model.units import identify
from pysemwrap.stats.delta import Z_95
from pysemwrap.stats.rules import Rule

_ALIKE = 0.002  # a rival anchor set fits alike if its CFI is lower by no more than this


@dataclass(frozen=True, eq=False, repr=False)
class LatentDifferences(Result):
    """Each row compares a cell with the reference.

    What the fit does not identify is left out, and `refused` says why.
    """

    model: str
    reference: Hashable
    means: pd.DataFrame
    variances: pd.DataFrame
    covariances: pd.DataFrame
    tests: pd.DataFrame
    rivals: pd.DataFrame
    refused: tuple[str, ...]
    warnings: tuple[str, ...]
    notes: tuple[str, ...]
    context: Context

    title = "Latent differences"

    def to_frame(self) -> pd.DataFrame:
        """The means and variance ratios side by side; mean columns are NaN where they were refused."""
        ratios = self.variances[["factor", "group", "variance", "ratio"]]
        return (
            self.means.merge(ratios, on=["factor", "group"], how="right")
            if len(self.means)
            else ratios.reindex(columns=[*self.means, "variance", "ratio"])
        )

    def findings(self) -> list[str]:
        said = []
        for factor, rows in self.means[self.means["defensible"].astype(bool)].groupby(
            "factor", sort=False
        ):
            if len(rows) == 1:
                row = rows.iloc[0]
                way = (
                    "does not differ significantly from"
                    if not row.pvalue < 0.05
                    else "is higher than"
                    if row["diff"] > 0
                    else "is lower than"
                )
                said.append(
                    f"The mean of {factor} in {self.context.name(row.group)} {way} that in"
                    f" {self.context.name(self.reference)} (d = {number(row.d)}, 95% CI"
                    f" {number([row.d_ci_lower, row.d_ci_upper])}, {p_phrase(row.pvalue)})."
                )
            else:
                low, high = rows.loc[rows["d"].idxmin()], rows.loc[rows["d"].idxmax()]
                said.append(
                    f"Against {self.context.name(self.reference)}, the mean of {factor} differs at"
                    f" p < .05 in {(rows['pvalue'] < 0.05).sum()} of {len(rows)} comparisons, from"
                    f" d = {number(low.d)} ({self.context.name(low.group)}) to {number(high.d)}"
                    f" ({self.context.name(high.group)})."
                )
        return said

    def blocks(self) -> list[Block]:
        cell = {
            "factor": ("Factor", "text"),
            "group": ("Wave" if self.context.compared == "waves" else "Group", "text"),
        }
        interval = {"ci_lower ci_upper": ("95% CI", "estimate")}
        defensible = {"defensible": ("Defensible", "text")}
        tables = [
            (
                (
                    f"Factor means minus those of {self.context.name(self.reference)}, in the"
                    f" {self.model} model"
                ),
                self.means,
                cell
                | {"diff": ("Difference", "estimate"), "se": ("SE", "estimate")}
                | interval
                | {
                    "pvalue": ("p", "p"),
                    "d": ("d", "number"),
                    "d_ci_lower d_ci_upper": ("95% CI of d", "number"),
                }
                | defensible,
                (
                    "d is the difference over the factor's pooled SD, which its interval treats as"
                    " known. P-values are not adjusted for their number."
                ),
            ),
            (
                f"Factor variances over those of {self.context.name(self.reference)}",
                self.variances,
                cell
                | {
                    "variance": ("Variance", "estimate"),
                    "ratio": ("Ratio", "number"),
                    "ci_lower ci_upper": ("95% CI", "number"),
                    "pvalue": ("p", "p"),
                }
                | defensible,
                "",
            ),
            (
                "Factor covariances",
                self.covariances,
                {
                    "factors": ("Factors", "text"),
                    "group": cell["group"],
                    "cov": ("Covariance", "estimate"),
                    "se": ("SE", "estimate"),
                    "cor": ("r", "index"),
                },
                "",
            ),
            (
                "Tests of equality over all factors",
                self.tests,
                {
                    "equal": ("Held equal", "text"),
                    "chisq": ("χ²", "number"),
                    "df": ("df", "count"),
                    "chisq_diff": ("Δχ²", "number"),
                    "df_diff": ("Δdf", "count"),
                    "p_diff": ("p", "p"),
                },
                "Each row adds its equality to the row before.",
            ),
            (
                "How the means depend on the choice of anchors",
                self.rivals,
                cell
                | {
                    "anchors": ("Intercepts held equal", "text"),
                    "chisq": ("χ²", "number"),
                    "df": ("df", "count"),
                    "diff": ("Difference", "estimate"),
                    "d": ("d", "number"),
                    "pvalue": ("p", "p"),
                },
                (
                    "The first set for each factor is the one used above; the other fits as well."
                    " Data cannot say which items are the unbiased ones, so that choice needs an"
                    " argument from their content."
                ),
            ),
        ]
        shown: list[Block] = (
            [Paragraph(" ".join(self.findings()), "key")] if self.findings() else []
        )
        shown += paragraphs(self.warnings, "warning")
        shown += [table_of(*table) for table in tables if len(table[1])]
        return shown + paragraphs([*self.refused, *self.notes], "note")

    def figures(self) -> list[Figure]:
        if not len(self.means):
            return []
        panels = [
            {
                "name": factor,
                "cells": rows["group"].map(self.context.name).tolist(),
                "est": rows["d"].tolist(),
                "ci_lower": rows["d_ci_lower"].tolist(),
                "ci_upper": rows["d_ci_upper"].tolist(),
            }
            for factor, rows in self.means.groupby("factor", sort=False)
        ]
        caption = (
            f"Standardised differences in factor means from {self.context.name(self.reference)},"
            " with 95% intervals."
        )
        return [
            Figure(
                "means",
                caption,
                plain({"panels": panels, "axis": f"d against {self.context.name(self.reference)}"}),
            )
        ]


def _factor_covariances(fit: Fit, values: Array) -> Array:
    """[..., group, wave x factor x factor], from values like the fit's `base`."""
    estimates = fit._estimates
    layout = estimates.layout
    index = np.array([layout.variables[f] for f in layout.spec.factors]).T
    cov = implied_moments(layout, estimates.under(estimates.table)(values)).cov
    return cov[..., index[:, :, None], index[:, None, :]].reshape(*values.shape[:-1], -1)


def _means(job: Job, fit: Fit, factors: list[str]) -> pd.DataFrame:
    estimates, cells, m = fit._estimates, job.context.cells, len(job.spec.factors)
    layout = job.layout
    # Without effects coding's shift the reference means are 0, so a mean is its own difference.
    plain_table = replace(estimates.table, origins={})
    index = np.array([layout.variables[f] for f in layout.spec.factors]).T.ravel()

    def differences(values: Array) -> Array:
        with np.errstate(all="ignore"):
            return implied_moments(
                layout, identify(plain_table, estimates.plan.to_user_units(values))
            ).mean[..., index]

    diff, se = (
        differences(estimates.base).reshape(-1, m),
        estimates.errors(differences).reshape(-1, m),
    )
    variances = diagonal(_factor_covariances(fit, estimates.base).reshape(-1, m, m))
    n = np.repeat(job.sample.sizes, layout.n_waves)[:, None]
    with np.errstate(all="ignore"):
        sd = np.sqrt((n * variances + n[0] * variances[0]) / (n + n[0]))
        p = np.where(se > 0, 2 * ndtr(-np.abs(diff / se)), np.nan)
    low, high = diff - Z_95 * se, diff + Z_95 * se
    return _long(
        job,
        factors,
        cells,
        {
            "diff": diff,
            "se": se,
            "ci_lower": low,
            "ci_upper": high,
            "pvalue": p,
            "d": diff / sd,
            "d_ci_lower": low / sd,
            "d_ci_upper": high / sd,
        },
    )


def _long(
    job: Job, factors: list[str], cells: tuple[Hashable, ...], columns: dict[str, Array]
) -> pd.DataFrame:
    rows = [
        (f, cells[c], *(column[c, job.spec.factors.index(f)] for column in columns.values()))
        for f in factors
        for c in range(1, len(cells))
    ]
    return pd.DataFrame(rows, columns=["factor", "group", *columns])


def _variances(job: Job, fit: Fit, factors: list[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    estimates, spec, cells = fit._estimates, job.spec, job.context.cells
    m = len(spec.factors)
    cov = _factor_covariances(fit, estimates.base).reshape(-1, m, m)
    se = estimates.errors(lambda values: _factor_covariances(fit, values)).reshape(-1, m, m)
    # In `base` the reference variance is a constant, so a cell's own error is the ratio's.
    slots = np.array([job.layout.where[Parameter(f, "~~", f)] for f in spec.factors]).T
    exact = [not spec.parents[f] and not spec.is_pinned(f) for f in spec.factors]
    with np.errstate(all="ignore"):
        ratio = diagonal(cov) / diagonal(cov)[0]
        log_se = np.where(
            exact,
            (np.sqrt(diagonal(estimates.covariance)) / estimates.base)[:, slots].reshape(-1, m),
            np.nan,
        )
        columns = {
            "variance": diagonal(cov),
            "ratio": ratio,
            "ci_lower": ratio * np.exp(-Z_95 * log_se),
            "ci_upper": ratio * np.exp(Z_95 * log_se),
            "pvalue": np.where(log_se > 0, 2 * ndtr(-np.abs(np.log(ratio) / log_se)), np.nan),
        }
        cor = correlation(cov)
    pairs = [
        (p, spec.factors.index(p.lhs), spec.factors.index(p.rhs))
        for p in spec.covariances
        if {p.lhs, p.rhs} <= set(factors) and p not in spec.fixed
    ]
    rows = [
        (str(p), cell, cov[c, i, j], se[c, i, j], cor[c, i, j])
        for p, i, j in pairs
        for c, cell in enumerate(cells)
    ]
    return _long(job, factors, cells, columns), pd.DataFrame(
        rows, columns=["factors", "group", "cov", "se", "cor"]
    )


def _equality_tests(
    job: Job, fit: Fit, means: bool, variances: bool, covariances: bool
) -> pd.DataFrame:
    """Gregorich's models 7 and 8, then the covariances."""
    chain = [fit._estimates.constraints]
    for name, possible in (
        ("means", means),
        ("variances", variances),
        ("covariances", covariances),
    ):
        if possible and name not in chain[-1].equal:
            chain.append(replace(chain[-1], equal=chain[-1].equal | {name}))
    job.fitter.solve_all(chain[1:], "Testing equality of the factors")
    rows = []
    for loose, tight in itertools.pairwise(chain):
        step, judged = job.compare(loose, tight), job.fit(tight).judged
        rows.append(
            (
                *(tight.equal - loose.equal),
                judged["chisq"],
                judged["df"],
                step.chisq_diff,
                step.df_diff,
                step.p_diff,
            )
        )
    return pd.DataFrame(rows, columns=["equal", "chisq", "df", "chisq_diff", "df_diff", "p_diff"])


def _rivals(job: Job, fit: Fit, means: pd.DataFrame) -> pd.DataFrame:
    """For each factor with freed intercepts, the reading in which those items are the unbiased
    ones.
    """
    constraints, ties = fit._estimates.constraints, fit._estimates.solution.table.ties
    frames = []
    for factor in dict.fromkeys(means["factor"]):
        anchors = ties.origin_anchors[factor]
        others = [i for i in ties.unit_anchors[factor] if Parameter(i, "~1") in constraints.free]
        swapped = {Parameter(i, "~1") for i in (*anchors, *others)}
        if (
            not others
            or "means" in constraints.equal
            or job.spec.has_cross_loadings
            or swapped & set(job.spec.fixed)
        ):
            continue
        rival = job.fit(replace(constraints, free=constraints.free ^ swapped))
        if rival.converged and rival.judged["cfi"] >= fit.judged["cfi"] - _ALIKE:
            for model, items, found in (
                (fit, anchors, means),
                (rival, others, _means(job, rival, [factor])),
            ):
                frames.append(
                    found[found["factor"] == factor].assign(
                        anchors=", ".join(items), chisq=model.judged["chisq"], df=model.judged["df"]
                    )
                )
    columns = ["factor", "group", "anchors", "chisq", "df", "diff", "d", "pvalue"]
    return (
        pd.concat(frames, ignore_index=True)[columns] if frames else pd.DataFrame(columns=columns)
    )


def latent_differences(job: Job, fit: Fit, rule: Rule) -> LatentDifferences:
    spec, ties = job.spec, fit._estimates.solution.table.ties
    scaled = [f for f in spec.factors if ties.unit_anchors[f]]
    located = [f for f in scaled if ties.origin_anchors[f]]
    if not scaled:
        raise OptionError(
            f"The {fit.name} model gives each group's factors a scale of their own, so no latent"
            " comparison is identified. Use a metric fit for variances, and a scalar one for"
            " means."
        )
    refused = [
        f"{what} of {listing(rest)} are not compared: the {fit.name} model does not hold their"
        f" {needs} equal, so the differences are not identified."
        for what, needs, have in (
            ("Means", "intercepts", located),
            ("Variances", "loadings", scaled),
        )
        if (rest := [f for f in spec.factors if f not in have])
    ]
    support = support_for(job, fit, rule)
    means = _means(job, fit, located)
    variances, covariances = _variances(job, fit, scaled)
    for frame, needed, anchors in (
        (means, "scalar", ties.origin_anchors),
        (variances, "metric", ties.unit_anchors),
    ):
        frame["defensible"] = [
            len(anchors[f]) > 1
            and reaches(support.level, needed + "_second" * (f in spec.second_order))
            for f in frame["factor"]
        ]
    everyone = len(scaled) == len(spec.factors)
    tests = _equality_tests(
        job, fit, set(spec.scales) <= set(located), everyone, everyone and len(covariances) > 0
    )
    return LatentDifferences(
        fit.name,
        job.context.cells[0],
        means,
        variances,
        covariances,
        tests,
        _rivals(job, fit, means),
        tuple(refused),
        support.warnings,
        tuple(fit._estimates.orientation_notes()),
        job.context,
    )
