"""The methods and results paragraphs, built from the numbers."""

from importlib.metadata import version

from pysemwrap.analyses.alignment import Alignment
from pysemwrap.analyses.effects import EffectSizes
from pysemwrap.analyses.latent_result import LatentDifferences
from pysemwrap.analyses.observed import ObservedDifferences
from pysemwrap.analyses.partial import PartialSearch
from pysemwrap.display.numbers import change, index, number, p_phrase
from pysemwrap.errors import listing
from pysemwrap.fitting.comparison import Comparison
from pysemwrap.fitting.context import Context
from pysemwrap.model.constraints import ADDED_ROLE
from pysemwrap.model.parser import Parameter, in_words
from pysemwrap.report.findings import Findings

_ESTIMATORS = {
    "ML": "maximum likelihood",
    "MLM": (
        "maximum likelihood with robust standard errors and the Satorra-Bentler scaled statistic"
        " (MLM)"
    ),
    "MLR": (
        "maximum likelihood with sandwich standard errors and the Yuan-Bentler scaled statistic"
        " (MLR)"
    ),
    "WLSMV": (
        "diagonally weighted least squares with a scaled and shifted statistic (WLSMV), identified"
        " as in Wu and Estabrook (2016) under the theta parameterisation"
    ),
}
_MISSING = {
    "fiml": "Missing answers were handled by full-information maximum likelihood.",
    "pairwise": "Missing answers were handled by pairwise deletion.",
    "listwise": "Rows with missing answers were dropped.",
}
_TESTS = {
    "likelihood ratio": ("the likelihood-ratio test", ""),
    "Satorra-Bentler (2001)": (
        "the scaled difference test (Satorra & Bentler, 2001)",
        "satorra2001",
    ),
    "Satorra-Bentler (2010)": (
        "the strictly positive scaled difference test (Satorra & Bentler, 2010)",
        "satorra2010",
    ),
    "Satorra (2000)": ("the scaled and shifted difference test (Satorra, 2000)", "satorra2000"),
}
_ROLES = {
    "second_loadings": "second-order loadings",
    "second_intercepts": "first-order factor intercepts",
    "residuals": "residual variances",
}


def _who(context: Context) -> str:
    groups = listing(
        f"{context.name(label)} (n = {n:,})"
        for label, n in zip(context.groups, context.used, strict=True)
    )
    if len(context.groups) == 1 or len(context.groups) > 8:
        groups = (
            f"{len(context.groups)} groups (n = {min(context.used):,} to {max(context.used):,})"
            if len(context.groups) > 1
            else ""
        )
    waves = f"{len(context.waves)} waves of {sum(context.used):,} subjects" if context.waves else ""
    return " and ".join(part for part in (groups, waves) if part)


def methods(found: Findings) -> tuple[str, list[str]]:
    """The paragraph, and the keys of what it cites."""
    ladder, context, method = found.ladder, found.ladder.context, found.ladder.context.method
    spec = ladder["configural"]._estimates.layout.spec
    rule = ladder.rule.for_size(sum(context.used))
    software = {
        "lavaan": "lavaan {} (Rosseel, 2012)",
        "semopy": "its joint estimator on semopy {} (Igolkina & Meshcheryakov, 2020)",
    }[context.engine]
    tests = [
        _TESTS[name] for name in dict.fromkeys(step.test for step in ladder.steps.values()) if name
    ]
    added = [
        _ROLES.get(ADDED_ROLE[level], ADDED_ROLE[level])
        + (f" ({level})" if level != "thresholds" else "")
        for level in ladder.steps
    ]
    said = [
        (
            f"We tested the measurement invariance of a {len(spec.factors)}-factor model of"
            f" {len(spec.items)} items across {_who(context)} by confirmatory factor analysis"
            f" (Gregorich, 2006), using pysemwrap {version('pysemwrap')} with"
            f" {software.format(context.engine_version)}."
        ),
        f"Models were estimated by {_ESTIMATORS[method.estimator]}"
        + (", with the Wishart likelihood" if method.likelihood == "wishart" else "")
        + ".",
        *([_MISSING.get(method.missing, "")] if method.missing in _MISSING else []),
        *(
            ["Sampling weights were normalised within groups."]
            if "sampling weights" in context.design
            else []
        ),
        *(
            ["Standard errors and tests allow for clustering."]
            if "cluster-robust" in context.design
            else []
        ),
        *(["Each item's residuals were allowed to covary over time."] if context.waves else []),
        f"Starting from the configural model, we held equal, in turn, the {listing(added)}.",
        *(
            (
                [
                    f"Nested models were compared by {listing(name for name, _ in tests)}, by changes in"
                    f" {method.variant.replace('plain', 'the')} fit indices, and by RMSEA_D (Savalei et"
                    " al., 2024)."
                ]
            )
            if tests
            else []
        ),
        f"A step was rejected if {rule.describe()}"
        + (f", following {rule.source}." if rule.source else "."),
    ]
    if search := found.get(PartialSearch):
        how = (
            "the constraint with the largest score test, one at a time,"
            if search.method == "score"
            else (
                "the items outside the largest invariant set of item pairs (Cheung & Rensvold,"
                " 1999),"
            )
        )
        said.append(
            "Where a step was rejected, an exploratory search for partial invariance (Byrne et"
            f" al., 1989) freed {how} keeping at least two invariant items per factor."
        )
    said += ["Bias was sized by dMACS (Nye & Drasgow, 2011)."] if found.get(EffectSizes) else []
    said += (
        ["Factor means were also estimated by alignment (Asparouhov & Muthén, 2014)."]
        if found.get(Alignment)
        else []
    )
    return " ".join(said), [
        context.engine,
        *(key for _, key in tests),
        *(["wu2016"] if method.estimator == "WLSMV" else []),
    ]


def _step_text(step: Comparison) -> str:
    test = (
        ""
        if step.reason
        else f"Δχ²({step.df_diff}) = {number(step.chisq_diff)}, {p_phrase(step.p_diff)}, "
    )
    return f"{test}ΔCFI = {change(step.cfi_diff)}, ΔRMSEA = {change(step.rmsea_diff)}"


def results(found: Findings) -> str:
    ladder, final = found.ladder, found.final
    base, decision = ladder["configural"], ladder.decisions["configural"]
    if not base.converged:
        return (
            "The configural model could not be estimated, so invariance was not tested."
            f" {base.warnings[0]}"
        )
    fit = base.judged
    quality = (
        "was saturated"
        if not fit["df"]
        else (
            "did not fit"
            if not decision.passed
            else (
                "met only one of the two criteria of fit (CFI and RMSEA)"
                if decision.caution
                else "fitted acceptably"
            )
        )
    )
    said = [
        f"The configural model {quality}"
        + (
            f", χ²({fit['df']}) = {number(fit['chisq'])}, {p_phrase(fit['pvalue'])}, CFI ="
            f" {index(fit['cfi'])}, RMSEA = {index(fit['rmsea'])}, 90% CI"
            f" {index([fit['rmsea_ci_lower'], fit['rmsea_ci_upper']])}, SRMR ="
            f" {index(fit['srmr'])}."
            if fit["df"]
            else "."
        )
    ]
    told: set[tuple[str, tuple[str, ...]]] = set()
    for source in (ladder, final) if decision.passed else ():
        freed: list[Parameter] = []
        for level, step in source.steps.items():
            passed, model = source.decisions[level].passed, source[level]
            lead = (
                "After freeing"
                f" {in_words(p for p in model._estimates.released if p not in freed)}, "
                if source is not ladder and model._estimates.released != freed
                else ""
            )
            freed = model._estimates.released
            if (level, model.free) not in told:
                text = f"{model.name} invariance " + (
                    "could not be judged."
                    if passed is None
                    else f"was {'supported' if passed else 'rejected'}, {_step_text(step)}."
                )
                said.append(lead + text if lead else text[0].upper() + text[1:])
            told.add((level, model.free))
            if not passed:
                break
    for kind in (LatentDifferences, ObservedDifferences, EffectSizes, Alignment):
        said += result.findings() if (result := found.get(kind)) else []
    return " ".join([*said, *found.fit.warnings])
