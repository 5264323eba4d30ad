"""Compare items and sum scores, and say which comparisons are defensible (Gregorich's Table 3)."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from pysemwrap.analyses.composites import compare_sum, keyed
from pysemwrap.analyses.permits import untested_factors
from pysemwrap.analyses.support import Support, support_for
from pysemwrap.display.blocks import Block, Paragraph, paragraphs, table_of
from pysemwrap.display.numbers import number, p_phrase
from pysemwrap.display.result import Result
from pysemwrap.errors import listing
from pysemwrap.fitting.context import Context
from pysemwrap.fitting.fit import Fit
from pysemwrap.fitting.job import Job
from pysemwrap.model.constraints import reaches
from pysemwrap.model.parser import Parameter
from pysemwrap.stats.rules import Rule

_ORDER = ("configural", "metric", "scalar", "strict")


@dataclass(frozen=True, eq=False, repr=False)
class ObservedDifferences(Result):
    """`tests` has a row per item or composite, and `by_group` their means and variances.

    With two cells, `mean_diff` and `variance_ratio` set the second against the reference.
    """

    model: str
    tests: pd.DataFrame
    by_group: pd.DataFrame
    warnings: tuple[str, ...]
    notes: tuple[str, ...]
    context: Context

    title = "Observed differences"

    def to_frame(self) -> pd.DataFrame:
        return self.tests.copy()

    def findings(self) -> list[str]:
        """What dropping the biased items does to each sum score's difference."""
        said = []
        for factor, rows in self.tests[self.tests["kind"] == "composite"].groupby(
            "factor", sort=False
        ):
            whole, fair = rows.iloc[0], rows[rows["mean_defensible"]]
            if whole.mean_defensible or not len(fair):
                continue
            part = fair.iloc[0]
            dropped = listing(item for item in whole["items"] if item not in part["items"])
            sizes = [
                f"{number(row.mean_diff)}, " if len(self.context.cells) == 2 else ""
                for row in (whole, part)
            ]
            ways = [
                "differs" if row.mean_p < 0.05 else "does not differ significantly"
                for row in (whole, part)
            ]
            said.append(
                f"The {len(whole['items'])}-item {factor} score {ways[0]}"
                f" ({sizes[0]}{p_phrase(whole.mean_p)}), but that comparison is biased by"
                f" {dropped}; the score of the {len(part['items'])} invariant items {ways[1]}"
                f" ({sizes[1]}{p_phrase(part.mean_p)})."
            )
        return said

    def blocks(self) -> list[Block]:
        cells, tests = self.context.cells, self.tests.copy()
        shown: list[Block] = (
            [Paragraph(" ".join(self.findings()), "key")] if self.findings() else []
        )
        shown += paragraphs(self.warnings, "warning")
        for moment, summary in (
            ("mean", {"mean_diff": ("Difference", "estimate")}),
            ("variance", {}),
        ):
            values = self.by_group[moment].to_numpy().reshape(len(tests), -1)
            if pd.isna(values).all():
                continue
            columns = {"score": ("Score", "text"), "level": ("Level", "text")}
            few = len(cells) <= 3
            for c, (header, column) in enumerate(
                zip(map(str, cells), values.T, strict=True)
                if few
                else (("Lowest", values.min(1)), ("Highest", values.max(1)))
            ):
                tests[f"c{c}"], columns[f"c{c}"] = column, (header, "estimate")
            columns |= summary if len(cells) == 2 else {}
            name = tests[f"{moment}_test"].iloc[0]
            columns |= {
                f"{moment}_statistic": (name, "number"),
                f"{moment}_p": ("p", "p"),
                f"{moment}_defensible": ("Defensible", "text"),
            }
            note = (
                ""
                if moment == "mean"
                else (
                    "This test assumes normal scores."
                    if not name.startswith("Wald")
                    else "The test is of the log variances."
                )
            )
            shown.append(
                table_of(
                    f"Observed {moment}s, judged by the {self.model} model", tests, columns, note
                )
            )
        return shown + paragraphs(self.notes, "note")


def _standing(job: Job, fit: Fit, item: str, support: Support) -> tuple[str, bool, bool]:
    """An item's level, and whether its mean and its variance may be compared."""
    ties, factors = fit._estimates.solution.table.ties, job.spec.parents[item]
    loadings = [Parameter(f, "=~", item) for f in factors] + job.layout.thresholds(item)
    unit = ties.held.issuperset(loadings)
    origin, residual = (
        unit and p in ties.held for p in (Parameter(item, "~1"), Parameter(item, "~~", item))
    )
    level = _ORDER[unit + origin + (origin and residual)]
    if set(factors) & set(untested_factors(ties)):
        return level, False, False
    mean, variance = origin and reaches(support.level, "scalar"), residual and support.residuals
    if item in job.layout.ordinal:  # its expected answer depends on all its parameters
        return level, mean and variance, mean and variance
    return level, mean, variance


def observed_differences(job: Job, fit: Fit, rule: Rule) -> ObservedDifferences:
    support = support_for(job, fit, rule)
    standing = {item: _standing(job, fit, item, support) for item in job.spec.items}
    rank = {item: _ORDER.index(found[0]) for item, found in standing.items()}
    scores: list[tuple[str, str, str, dict[str, float]]] = [
        (item, "item", job.spec.parents[item][0], {item: 1.0}) for item in job.spec.items
    ]
    notes = []
    for factor, items in job.spec.scales.items():
        subsets = [tuple(i for i in items if rank[i] >= least) for least in range(4)] + [
            tuple(i for i in items if standing[i][2])
        ]
        for subset in (s for s in dict.fromkeys(subsets) if len(s) > 1):
            twin = (
                "b"
                if (
                    any(
                        len(subset) == len(signs) and f == factor
                        for _, kind, f, signs in scores
                        if kind == "composite"
                    )
                )
                else ""
            )
            scores.append(
                (
                    f"{factor}, {len(subset)}{twin} items",
                    "composite",
                    factor,
                    keyed(fit, factor, subset),
                )
            )
            notes += (
                ([f"'{scores[-1][0]}' leaves out {listing(i for i in items if i not in subset)}."])
                if subset != items
                else []
            )
        if turned := [item for item, sign in keyed(fit, factor, items).items() if sign < 0]:
            notes.append(
                f"The sums for {factor} reverse {listing(turned)}"
                + (
                    "."
                    if job.sample.is_raw
                    else " by a change of sign, which shifts all means alike."
                )
            )
    rows: list[dict[str, Any]] = []
    cells = []
    for name, kind, factor, signs in scores:
        found = compare_sum(job.sample, signs)
        two = len(found.n) == 2
        rows.append(
            {
                "score": name,
                "kind": kind,
                "factor": factor,
                "items": tuple(signs),
                "level": _ORDER[min(rank[i] for i in signs)],
                "mean_diff": found.mean[1] - found.mean[0] if two else float("nan"),
                **dict(
                    zip(("mean_test", "mean_statistic", "mean_p"), found.mean_test, strict=True)
                ),
                "mean_defensible": all(standing[i][1] for i in signs),
                "variance_ratio": found.variance[1] / found.variance[0] if two else float("nan"),
                **dict(
                    zip(
                        ("variance_test", "variance_statistic", "variance_p"),
                        found.variance_test,
                        strict=True,
                    )
                ),
                "variance_defensible": (
                    all(standing[i][2] for i in signs) and not _covary_freely(job, fit, signs)
                ),
            }
        )
        cells += [
            (name, *entry)
            for entry in zip(job.context.cells, found.n, found.mean, found.variance, strict=True)
        ]
    if any(g.has_gaps for g in job.sample.groups):
        notes.append("Each score uses the rows that have all its items.")
    by_group = pd.DataFrame(cells, columns=["score", "group", "n", "mean", "variance"])
    return ObservedDifferences(
        model=fit.name,
        tests=pd.DataFrame(rows),
        by_group=by_group,
        warnings=support.warnings,
        notes=(" ".join(notes),) if notes else (),
        context=job.context,
    )


def _covary_freely(job: Job, fit: Fit, items: dict[str, float]) -> bool:
    """A residual covariance that may differ adds to a sum's variance just as a residual variance
    does.
    """
    held = fit._estimates.solution.table.ties.held
    return any(
        p.lhs in items and p.rhs in items and p not in held and p not in job.spec.fixed
        for p in job.spec.covariances
    )
