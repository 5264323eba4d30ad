"""The common result of one model, the same from both engines."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from pysemwrap.display.blocks import Block, Figure, Table, paragraphs, table_of
from pysemwrap.display.numbers import plain
from pysemwrap.display.result import Result
from pysemwrap.errors import FitError
from pysemwrap.fitting.blas import one_blas_thread
from pysemwrap.fitting.context import Context
from pysemwrap.fitting.drawings import fit_figures
from pysemwrap.fitting.estimates import Estimates
from pysemwrap.fitting.fitter import Fitter
from pysemwrap.fitting.measures import judged, measures_of
from pysemwrap.fitting.solution import inadmissible_estimates
from pysemwrap.fitting.syntax import lavaan_syntax
from pysemwrap.model.constraints import EQUAL, Constraints

FIT_COLUMNS = {
    "chisq": ("χ²", "number"),
    "df": ("df", "count"),
    "pvalue": ("p", "p"),
    "cfi": ("CFI", "index"),
    "tli": ("TLI", "index"),
    "rmsea": ("RMSEA", "index"),
    "rmsea_ci_lower rmsea_ci_upper": ("90% CI", "index"),
    "srmr": ("SRMR", "index"),
}


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Result):
    """One fitted model. Standard errors are computed when `parameters` is first read.

    A pickled Fit holds estimates and statistics, but no rows of data.
    """

    level: str
    free: tuple[str, ...]
    equal: tuple[str, ...]
    converged: bool
    admissible: bool
    measures: dict[str, float]
    group_chisq: dict[Hashable, float]
    warnings: tuple[str, ...]
    context: Context
    _estimates: Estimates = field(repr=False)

    title = "Model fit"

    @property
    def engine(self) -> str:
        return self.context.engine

    @property
    def estimator(self) -> str:
        return self.context.method.estimator

    @cached_property
    def parameters(self) -> pd.DataFrame:
        return self._estimates.frame(self.context)

    @cached_property
    def syntax(self) -> str:
        """Complete lavaan syntax; its groups are in the order of `context.groups`."""
        return lavaan_syntax(self._estimates.table)

    @property
    def name(self) -> str:
        return self._estimates.name

    @property
    def judged(self) -> dict[str, float]:
        """The plain, scaled or robust measures, whichever the estimator is judged by."""
        return judged(self.measures, self.context.method)

    def require_success(self, purpose: str) -> None:
        if not self.converged:
            raise FitError(f"{purpose} needs a fit that converged. {self.warnings[0]}")

    def to_frame(self) -> pd.DataFrame:
        return self.parameters.copy()

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {
            "engine": self.engine,
            "parameters": plain(self.parameters),
            "syntax": self.syntax,
        }

    def summary(self) -> dict[str, Any]:
        """`to_dict` without the parameters, which would cost standard errors."""
        return Result.to_dict(self)

    def blocks(self) -> list[Block]:
        freed = f"Free across {self.context.compared}: {', '.join(self.free)}." if self.free else ""
        shown: list[Block] = [self.context.headline(), self.context.rows()]
        if self.converged:
            shown += [
                table_of(
                    f"Fit of the {self.name} model", pd.DataFrame([self.judged]), FIT_COLUMNS, freed
                ),
                self.parameter_table(),
            ]
        return shown + paragraphs(self.warnings, "warning") + paragraphs(self.notes, "note")

    @property
    def notes(self) -> tuple[str, ...]:
        return (*self.context.notes, *self._estimates.orientation_notes())

    def parameter_table(self) -> Table:
        """A parameter that is equal across cells is listed once."""
        frame = self.parameters.copy()
        n_groups, layout = len(self.context.groups), self._estimates.layout
        frame["parameter"] = [str(slot.parameter) for slot in layout.slots] * n_groups
        frame["slot"] = list(range(len(layout.slots))) * n_groups
        frame["group"] = frame["group"].astype(str)
        if self.context.waves:
            waves = frame["wave"].astype(str) + (" with " + frame["rhs_wave"].astype(str)).where(
                frame["wave"] != frame["rhs_wave"], ""
            )
            frame["group"] = (frame["group"] + ", wave " if n_groups > 1 else "wave ") + waves
        frame["equal"] |= ~frame.groupby("parameter")["free"].transform("any")
        frame.loc[frame["equal"], "group"] = "all"
        frame = frame[~(frame["equal"] & frame.duplicated(["parameter", "equal"]))].sort_values(
            "slot", kind="stable"
        )
        frame.loc[~frame["free"], ["se", "ci_lower", "ci_upper"]] = float("nan")
        columns = {
            "parameter": ("Parameter", "text"),
            "group": ("Group", "text"),
            "est": ("Estimate", "estimate"),
            "se": ("SE", "estimate"),
            "ci_lower ci_upper": ("95% CI", "estimate"),
            "pvalue": ("p", "p"),
            "std_all": ("Std.", "estimate"),
        }
        note = (
            "=~ loading, ~~ variance or covariance, ~ 1 intercept or mean, | threshold. Fixed"
            " parameters have no SE. Where a parameter is equal in all, the standardised value is"
            f" that of {self.context.name(self.context.cells[0])}."
        )
        return table_of(f"Estimates of the {self.name} model", frame, columns, note)

    def figures(self) -> list[Figure]:
        return fit_figures(self._estimates, self.context, self.parameters) if self.converged else []


@one_blas_thread
def make_fit(fitter: Fitter, constraints: Constraints, context: Context) -> Fit:
    solution = fitter.solve(constraints)
    layout, ties = fitter.plan.layout, solution.table.ties
    estimates = Estimates(fitter, constraints, solution, context.identification)
    if solution.failure:
        problems = [
            f"No result: {solution.failure}",
            *(f"lavaan said: {message}" for message in solution.messages),
        ]
    else:
        problems = inadmissible_estimates(layout, solution.values, context.groups)
    lone = [
        f"Only one {noun} of factor {factor!r} is held equal. That sets its scale but tests"
        f" nothing, so comparing it rests on trust in {anchors[factor][0]}."
        for noun, anchors in (("loading", ties.unit_anchors), ("intercept", ties.origin_anchors))
        for factor in layout.spec.factors
        if len(anchors[factor]) == 1 and not constraints.lenient
    ]
    return Fit(
        level=constraints.level,
        free=tuple(map(str, estimates.released)),
        equal=tuple(name for name in EQUAL if name in constraints.equal),
        converged=not solution.failure,
        admissible=not problems,
        measures=measures_of(fitter, solution),
        group_chisq=dict(zip(context.groups, solution.chisq.tolist(), strict=True)),
        warnings=(*problems, *lone),
        context=context,
        _estimates=estimates,
    )
