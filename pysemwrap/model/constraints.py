"""What each level of invariance holds equal. No other module knows what "scalar" means."""

import re
from dataclasses import dataclass
from functools import lru_cache

from pysemwrap.errors import ModelError, OptionError, as_tuple, choice, nearest
from pysemwrap.model.layout import Layout
from pysemwrap.model.parser import Parameter

# Each level adds one role to those of the levels before it.
ADDED_ROLE = {
    "configural": "",
    "thresholds": "thresholds",
    "metric": "loadings",
    "metric_second": "second_loadings",
    "scalar": "intercepts",
    "scalar_second": "second_intercepts",
    "strict": "residuals",
}
LEVELS = tuple(ADDED_ROLE)
EQUAL = ("means", "variances", "covariances", "residuals", "residual_covariances")
_SYNONYMS = {"weak": "metric", "strong": "scalar"}


@dataclass(frozen=True)
class Constraints:
    """`lenient` lets a factor lose all its invariant items, as the item-pair method needs."""

    level: str = "configural"
    free: frozenset[Parameter] = frozenset()
    equal: frozenset[str] = frozenset()
    lenient: bool = False

    def reaches(self, level: str) -> bool:
        return reaches(self.level, level)


CONFIGURAL = Constraints()


@dataclass(frozen=True)
class Ties:
    """What is equal across cells, and through which indicators each factor's scale is shared."""

    held: frozenset[Parameter]
    unit_anchors: dict[str, tuple[str, ...]]
    origin_anchors: dict[str, tuple[str, ...]]
    tied_thresholds: dict[str, int]


def level_name(level: object) -> str:
    name = choice("level", level, (*LEVELS, *_SYNONYMS))
    return _SYNONYMS.get(name, name)


def reaches(level: str | None, other: str) -> bool:
    return level is not None and LEVELS.index(level) >= LEVELS.index(other)


def levels_of(layout: Layout) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The levels that these items can test, and a sentence for each one left out."""
    roles = set(layout.roles.values())
    levels = [level for level, role in ADDED_ROLE.items() if not role or role in roles]
    notes = []
    if not layout.has_means:
        levels.remove("strict")
        notes.append(
            "The moments have no means, so only the configural and metric levels are tested."
        )
    most = max(layout.categories)
    if most in (2, 3):
        levels.remove("thresholds")
        notes.append(
            f"With at most {most} categories, equal thresholds only set an item's scale and cannot "
            "be tested alone; the next step includes them."
        )
    if set(layout.categories) == {2}:
        levels = [level for level in levels if not level.startswith("metric")]
    if 2 in layout.categories:
        notes.append(
            "A binary item's threshold, loading and intercept can only be tested together, "
            "at the scalar step."
        )
    return tuple(levels), tuple(notes)


def make_constraints(
    layout: Layout, level: object, free: object = (), equal: object = ()
) -> Constraints:
    """Check a user's request against the model."""
    name = level_name(level)
    if not layout.has_means and reaches(name, "scalar"):
        raise OptionError(
            f"The {name} level tests intercepts, and the moments have no means. "
            "Give Moments(mean=...), or stop at the metric level."
        )
    if name == "thresholds" and not layout.ordinal:
        raise OptionError("The thresholds level needs ordinal items. Name them with ordered=.")
    if name.endswith("_second") and not layout.spec.second_order:
        raise OptionError(f"The {name} level needs a second-order factor in the model.")
    extra = frozenset(choice("equal", entry, EQUAL) for entry in as_tuple(equal))
    return Constraints(
        name, frozenset(find_parameter(layout, text) for text in as_tuple(free)), extra
    )


def find_parameter(layout: Layout, text: object) -> Parameter:
    """The parameter that `text` names in lavaan's spelling, however it is spaced."""
    spellings = {str(p): p for p in layout.where}
    spellings |= {f"{p.rhs} ~~ {p.lhs}": p for p in layout.where if p.op == "~~"}
    wanted = str(text)
    matches = (
        {spellings[wanted]}
        if wanted in spellings
        else {p for spelled, p in spellings.items() if _squeezed(spelled) == _squeezed(wanted)}
    )
    if len(matches) != 1:
        raise ModelError(
            f"{wanted!r} is not a parameter of the model. {nearest(wanted, spellings)}"
        )
    return matches.pop()


def _squeezed(text: str) -> str:
    return re.sub(r"[\s`]", "", text)


@lru_cache(maxsize=512)
def ties_of(layout: Layout, constraints: Constraints) -> Ties:
    spec = layout.spec
    for p in constraints.free & set(spec.fixed):
        raise ModelError(
            f"'{p}' is fixed by the model, so it cannot be released. Change the model."
        )
    roles = {
        ADDED_ROLE[level] for level in LEVELS if constraints.reaches(level)
    } | constraints.equal
    if "means" in roles:
        roles.add("second_intercepts")
    wanted = {p for p, role in layout.roles.items() if role in roles}
    tied = {
        item: len(wanted.intersection(layout.thresholds(item)) - constraints.free)
        for item in layout.ordinal
    }
    if not constraints.reaches("scalar"):
        # With under two equal thresholds an item's own unit floats, so its loading says nothing
        # yet.
        wanted -= {p for p in spec.loadings if tied.get(p.rhs, 2) < 2}
        wanted -= {
            p
            for p in spec.loadings
            if p.rhs in spec.factors
            and wanted.isdisjoint(Parameter(p.rhs, "=~", item) for item in spec.indicators[p.rhs])
        }
    held = frozenset(wanted - constraints.free)
    units, origins = {}, {}
    for factor, indicators in spec.indicators.items():
        units[factor] = tuple(i for i in indicators if Parameter(factor, "=~", i) in held)
        origins[factor] = tuple(
            i for i in indicators if Parameter(i, "~1") in held and tied.get(i, 1)
        )
        for anchors, noun, own in (
            (units, "loading", [Parameter(factor, "=~", i) for i in indicators]),
            (origins, "intercept", [Parameter(i, "~1") for i in indicators]),
        ):
            if not anchors[factor] and wanted.intersection(own) and not constraints.lenient:
                raise ModelError(
                    f"Factor {factor!r} has no invariant {noun} left, so it is not identified "
                    "across groups. Keep at least one equal, and two to test anything."
                )
    ties = Ties(held, units, origins, tied)
    _check_equal(layout, constraints, ties)
    return ties


def _check_equal(layout: Layout, constraints: Constraints, ties: Ties) -> None:
    """Equal means or variances of factors mean something only on a scale that groups share."""
    spec = layout.spec
    if "means" in constraints.equal and not all(ties.origin_anchors[f] for f in spec.scales):
        raise OptionError("equal=['means'] needs equal intercepts. Use the scalar or strict level.")
    for role in constraints.equal & {"variances", "covariances"}:
        for factor in spec.factors:
            if not ties.unit_anchors[factor]:
                raise OptionError(
                    f"equal=['{role}'] needs equal loadings for factor {factor!r}. Use a higher"
                    " level."
                )
    if constraints.equal & {"residuals", "residual_covariances"} and not constraints.reaches(
        "scalar"
    ):
        for item in (item for item, count in ties.tied_thresholds.items() if count < 2):
            raise OptionError(
                f"Residuals of ordinal item {item!r} have no common unit at the "
                f"{constraints.level} level. Use a higher level."
            )
