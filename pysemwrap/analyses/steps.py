"""The steps of a ladder: which constraints each has, and the verdict on one."""

from collections.abc import Mapping

from pysemwrap.errors import OptionError
from pysemwrap.fitting.comparison import STOPPED_SHORT, Comparison
from pysemwrap.fitting.fit import Fit
from pysemwrap.model.constraints import Constraints, level_name, levels_of, reaches, ties_of
from pysemwrap.model.layout import Layout
from pysemwrap.model.parser import Parameter
from pysemwrap.stats.rules import Decision, Rule


def rungs(
    layout: Layout, free: frozenset[Parameter] = frozenset(), equal: frozenset[str] = frozenset()
) -> dict[str, Constraints]:
    """The constraints of each level. Each entry of `equal` starts where it first has a meaning."""
    metric = "metric_second" if layout.spec.second_order else "metric"
    begins = {
        "means": "scalar",
        "variances": metric,
        "covariances": metric,
        "residuals": "metric",
        "residual_covariances": "metric",
    }
    found = {
        level: Constraints(
            level, free, frozenset(name for name in equal if reaches(level, begins[name]))
        )
        for level in levels_of(layout)[0]
    }
    for constraints in found.values():
        ties_of(layout, constraints)  # refuse an impossible level before any fit
    return found


def up_to(levels: Mapping[str, Constraints], level: object) -> dict[str, Constraints]:
    if (name := level_name(level)) not in levels:
        raise OptionError(
            f"These data and this model have no {name} step. Their levels are: {', '.join(levels)}."
        )
    return {key: constraints for key, constraints in levels.items() if reaches(name, key)}


def decide(
    rule: Rule, fit: Fit, loose: Fit | None = None, step: Comparison | None = None
) -> Decision:
    """A fit that failed never yields a verdict, nor does a step from one."""
    if not fit.converged or (loose is not None and not loose.converged):
        return Decision(
            None,
            "the model has no result" if not fit.converged else "the model before has no result",
        )
    rule = rule.for_size(fit.measures["ntotal"])
    if loose is None or step is None:
        return rule.configural(fit.judged)
    if step.df_diff <= 0:
        return Decision(None, "the step adds no testable constraint")
    if step.reason == STOPPED_SHORT:
        return Decision(None, step.reason.rstrip("."))
    return rule.step(fit.level, loose.judged, fit.judged, step.p_diff, step.rmsea_d_ci_upper)
