"""How much the bias matters: dMACS, fMACS, and the split of a sum score's difference."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pysemwrap.analyses.composites import keyed
from pysemwrap.analyses.resampling import (
    bootstrapped,
    generator,
    is_complete,
    refitter,
    require_rows,
)
from pysemwrap.arrays import Array
from pysemwrap.display.blocks import Block, Paragraph, paragraphs, table_of
from pysemwrap.display.numbers import number, percent
from pysemwrap.display.result import Result
from pysemwrap.errors import FitError, OptionError, listing
from pysemwrap.fitting.context import Context
from pysemwrap.fitting.fit import Fit
from pysemwrap.fitting.fitter import Fitter
from pysemwrap.fitting.job import Job
from pysemwrap.fitting.parallel import run_tasks
from pysemwrap.model.constraints import Constraints
from pysemwrap.stats.bias import factor_distributions, item_bias

_Signs = dict[str, dict[str, float]]


@dataclass(frozen=True, eq=False, repr=False)
class EffectSizes(Result):
    """`items` has a row per item and focal cell, `overall` per item, `composites` per factor and
    focal cell.
    """

    model: str
    reference: object
    items: pd.DataFrame
    overall: pd.DataFrame
    composites: pd.DataFrame
    bootstrap: int
    failed: int
    warnings: tuple[str, ...]
    context: Context

    title = "Size of the bias"

    def to_frame(self) -> pd.DataFrame:
        return self.items.copy()

    def findings(self) -> list[str]:
        worst = self.items.loc[self.items["dmacs"].idxmax()]
        if worst.dmacs < 1e-9:
            return [
                f"The {self.model} model holds all loadings and intercepts equal, so it shows no"
                " bias. Use a partial model to size it."
            ]
        said = [
            f"The largest bias is that of {worst['item']} in {self.context.name(worst.group)}"
            f" (dMACS = {number(worst.dmacs)})."
        ]
        for row in (
            self.composites[self.composites["bias"].abs() > 1e-9].itertuples()
            if self.items["group"].nunique() == 1
            else ()
        ):
            share = f" ({percent(row.bias_share)})" if 0 <= row.bias_share <= 1 else ""
            said.append(
                f"Of the {row.factor} score's difference of {number(row.difference)},"
                f" {number(row.bias)}{share} is bias and {number(row.true)} is true difference."
            )
        return said

    def blocks(self) -> list[Block]:
        def interval(name: str) -> dict[str, tuple[str, str]]:
            return {f"{name}_ci_lower {name}_ci_upper": ("95% CI", "number")}

        cell = {"group": ("Group", "text")}
        biased = self.items[self.items["dmacs"] > 1e-9]
        varied = self.overall[self.overall["fmacs"] > 1e-9]
        resampled = (
            f" Intervals are percentiles of {self.bootstrap - self.failed} bootstrap samples;"
            f" {self.failed} more failed."
            if self.bootstrap
            else ""
        )
        tables = [
            (
                f"Item bias against {self.context.name(self.reference)}, in the {self.model} model",
                biased.sort_values("dmacs", ascending=False, kind="stable").head(40),
                {"item": ("Item", "text")}
                | cell
                | {"dmacs": ("dMACS", "number")}
                | interval("dmacs")
                | {"dmacs_signed": ("Signed", "number")}
                | interval("dmacs_signed"),
                "In pooled standard deviations of the item; invariant items are 0 and not listed."
                + (" The 40 largest are shown." if len(biased) > 40 else "")
                + resampled,
            ),
            (
                "Item bias over all groups",
                varied if self.items["group"].nunique() > 1 else varied[:0],
                {"item": ("Item", "text"), "fmacs": ("fMACS", "number")} | interval("fmacs"),
                "",
            ),
            (
                f"Sum scores minus those of {self.context.name(self.reference)}",
                self.composites[self.composites["bias"].abs() > 1e-9],
                {"factor": ("Factor", "text")}
                | cell
                | {
                    "difference": ("Difference", "estimate"),
                    "true": ("True", "estimate"),
                    "bias": ("Bias", "estimate"),
                }
                | interval("bias")
                | {"bias_share": ("Bias share", "percent")},
                (
                    "Differences are those that the model implies. A share is outside 0 to 100%"
                    " where bias and true difference point opposite ways."
                ),
            ),
        ]
        return [
            Paragraph(" ".join(self.findings()), "key"),
            *(table_of(*table) for table in tables if len(table[1])),
            *paragraphs(self.warnings, "warning"),
        ]

    def references(self) -> tuple[str, ...]:
        return ("nye2011",)


def _sizes(fitter: Fitter, constraints: Constraints, signs: _Signs) -> dict[str, Array]:
    layout, sample = fitter.plan.layout, fitter.sample
    values = fitter.plan.to_user_units(fitter.solve(constraints).values)
    n = np.array([g.answer_counts for g in sample.groups]).reshape(-1, len(sample.items))
    squares = (
        n
        * np.array([g.moments[1].diagonal() for g in sample.groups]).reshape(n.shape)
        * sample.scale**2
    )
    pair_sd = np.sqrt((squares + squares[0]) / (n + n[0] - 2)).T
    all_sd = np.sqrt(squares.sum(0) / (n - 1).sum(0))
    distributions = factor_distributions(layout, values)
    bias = {
        item: item_bias(layout, values, item, distributions, n[:, i] / n[:, i].sum())
        for i, item in enumerate(sample.items)
    }
    return {
        "dmacs": (np.array([b.distance for b in bias.values()]) / pair_sd)[:, 1:].ravel(),
        "dmacs_signed": (np.array([b.shift for b in bias.values()]) / pair_sd)[:, 1:].ravel(),
        "fmacs": np.array([b.spread for b in bias.values()]) / all_sd,
        "bias": np.ravel(
            [sum(sign * bias[i].shift[1:] for i, sign in own.items()) for own in signs.values()]
        ),
        "true": np.ravel(
            [
                sum(sign * (bias[i].fair[1:] - bias[i].fair[0]) for i, sign in own.items())
                for own in signs.values()
            ]
        ),
    }


def _replicate(
    shared: tuple[Fitter, Constraints, _Signs, int], replicate: int
) -> dict[str, Array] | None:
    fitter, constraints, signs, seed = shared
    sample = bootstrapped(fitter.sample, generator(seed, replicate))
    try:
        again = refitter(fitter, sample, fitter.solve(constraints).values)
        return (
            _sizes(again, constraints, signs)
            if is_complete(sample) and not again.solve(constraints).failure
            else None
        )
    except (FitError, np.linalg.LinAlgError):
        return None


def require_common_scale(job: Job, fit: Fit, purpose: str) -> None:
    ties = fit._estimates.solution.table.ties
    if loose := [
        f for f in job.spec.scales if not (ties.unit_anchors[f] and ties.origin_anchors[f])
    ]:
        raise OptionError(
            f"{purpose} needs factors on a scale that the groups share, and the {fit.name} model"
            f" does not give {listing(loose)} one. Use a partial scalar fit, such as"
            " study.partial('scalar').fit."
        )


def effect_sizes(job: Job, fit: Fit, bootstrap: int, seed: int) -> EffectSizes:
    require_common_scale(job, fit, "effect_sizes()")
    constraints, focal = fit._estimates.constraints, job.context.cells[1:]
    signs = {factor: keyed(fit, factor, items) for factor, items in job.spec.scales.items()}
    columns = {
        name: {name: found} for name, found in _sizes(job.fitter, constraints, signs).items()
    }
    draws = []
    if bootstrap:
        require_rows(job.sample, "A bootstrap")
        results = run_tasks(
            _replicate,
            (job.fitter, constraints, signs, seed),
            range(bootstrap),
            job.fitter.workers,
            job.fitter.engine,
            "Bootstrapping",
        )
        draws = [found for found in results if found is not None]
        for name, entry in columns.items():
            limits = np.quantile(
                [found[name] for found in draws] or [entry[name] * np.nan], (0.025, 0.975), axis=0
            )
            entry |= {f"{name}_ci_lower": limits[0], f"{name}_ci_upper": limits[1]}
    items = pd.DataFrame(
        [(i, g) for i in job.spec.items for g in focal], columns=["item", "group"]
    ).assign(**columns["dmacs"], **columns["dmacs_signed"])
    composites = pd.DataFrame(
        [(f, g) for f in signs for g in focal], columns=["factor", "group"]
    ).assign(**columns["true"], **columns["bias"])
    composites["difference"] = composites["true"] + composites["bias"]
    composites["bias_share"] = composites["bias"] / composites["difference"]
    composites["true_share"] = 1 - composites["bias_share"]
    overall = pd.DataFrame({"item": job.spec.items} | columns["fmacs"])
    return EffectSizes(
        model=fit.name,
        reference=job.context.cells[0],
        items=items,
        overall=overall,
        composites=composites,
        bootstrap=bootstrap,
        failed=bootstrap - len(draws),
        warnings=fit.warnings,
        context=job.context,
    )
