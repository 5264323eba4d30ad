"""The whole job: run the analyses that the findings call for, and lay them out."""

import platform
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from functools import partial
from importlib.metadata import version

from pysemwrap.analyses.alignment import alignment, can_align
from pysemwrap.analyses.describe import describe
from pysemwrap.analyses.dimensions import dimensions
from pysemwrap.analyses.effects import effect_sizes
from pysemwrap.analyses.equivalence import equivalence
from pysemwrap.analyses.ladder import climb
from pysemwrap.analyses.latent import latent_differences
from pysemwrap.analyses.observed import observed_differences
from pysemwrap.analyses.pairwise import pairwise
from pysemwrap.analyses.partial import PartialSearch, search_partial
from pysemwrap.analyses.permutation import permutation
from pysemwrap.analyses.selection import selection
from pysemwrap.analyses.steps import up_to
from pysemwrap.display.blocks import Block, Code, Heading, Paragraph, Table, paragraphs
from pysemwrap.display.result import Result
from pysemwrap.errors import PysemwrapError
from pysemwrap.fitting.job import Job
from pysemwrap.io.progress import progress
from pysemwrap.model.constraints import Constraints, reaches
from pysemwrap.model.request import Request
from pysemwrap.report import prose
from pysemwrap.report.document import Document
from pysemwrap.report.findings import Findings
from pysemwrap.report.report import Report, reference_list, section
from pysemwrap.report.script import r_script
from pysemwrap.report.summary import summary
from pysemwrap.stats.rules import Rule

MANY_GROUPS = 6  # from here on, alignment is added when scalar invariance fails
_MOST_PAIRED = {"lavaan": 8, "semopy": 50}  # groups, for pairwise ladders that nobody asked for
_ROWS_FILE = "rows.csv"


@dataclass(frozen=True)
class Wishes:
    rule: Rule
    method: str
    levels: Mapping[str, Constraints]
    title: str
    seed: int
    pairwise: bool | None
    alignment: bool | None
    crosscheck: Callable[[], Result] | None
    permutations: int
    bootstrap: int
    selection: float | None
    equivalence: float | None


def analyze(job: Job, wishes: Wishes, request: Request) -> Report:
    with progress("Analysing", 4) as advance:
        found = Findings(climb(job, wishes.rule, wishes.levels))
        for stage in (_groundwork, _comparisons, _extras):
            advance(1)
            stage(job, wishes, found)
        blocks = _layout(job, wishes, request, found)
    facts = {
        "level": found.ladder.level,
        "final_level": found.final.level,
        "freed": found.fit.free,
        "failures": found.failures,
        "data_hash": job.sample.fingerprint,
    }
    return Report.of(Document(wishes.title, blocks, facts), found.results, found.failures)


def _attempt(found: Findings, name: str, analysis: Callable[[], Result]) -> None:
    """A later analysis that fails must not cost the earlier ones."""
    try:
        result = analysis()
        result.blocks()  # what is computed on demand fails here, not while writing
        found.results[name] = result
    except Exception as error:
        found.failures[name] = (
            str(error)
            if isinstance(error, PysemwrapError)
            else f"unexpected {type(error).__name__}: {error}"
        )


def _groundwork(job: Job, wishes: Wishes, found: Findings) -> None:
    ladder, top = found.ladder, list(wishes.levels)[-1]
    _attempt(found, "sample", lambda: describe(job, ladder["configural"]))
    _attempt(found, "dimensions", lambda: dimensions(job, (), wishes.seed))
    found.results["ladder"] = ladder
    if ladder.level not in (None, top) and any(
        decision.passed is False for decision in ladder.decisions.values()
    ):
        _attempt(
            found, "partial", lambda: search_partial(job, wishes.levels, wishes.method, wishes.rule)
        )
    if found.fit.converged:
        _attempt(found, "estimates", lambda: found.fit)


def _comparisons(job: Job, wishes: Wishes, found: Findings) -> None:
    fit, search = found.fit, found.get(PartialSearch)
    if reaches(found.final.level, "metric"):
        _attempt(found, "latent", lambda: latent_differences(job, fit, wishes.rule))
        _attempt(found, "observed", lambda: observed_differences(job, fit, wishes.rule))
    # Bias can be sized only on a common scale, which even a rejected partial scalar model gives.
    scaled = next(
        (
            f
            for f in (fit, search.fit if search else fit)
            if reaches(f.level, "scalar") and f.converged
        ),
        None,
    )
    if scaled and any(not name.count("~~") for name in scaled.free):
        _attempt(
            found, "effect sizes", lambda: effect_sizes(job, scaled, wishes.bootstrap, wishes.seed)
        )
    if rate := wishes.selection:
        _attempt(found, "selection", lambda: selection(job, scaled or fit, rate))


def _extras(job: Job, wishes: Wishes, found: Findings) -> None:
    ladder, n_groups = found.ladder, len(job.sample.groups)
    fails = ladder.level is not None and not reaches(
        ladder.level, "scalar" if job.layout.has_means else "metric"
    )
    if wishes.pairwise or (
        wishes.pairwise is None and fails and 2 < n_groups <= _MOST_PAIRED[job.context.engine]
    ):
        _attempt(found, "pairwise", lambda: pairwise(job, wishes.rule, wishes.levels))
    if wishes.alignment or (
        wishes.alignment is None and fails and can_align(job) and n_groups >= MANY_GROUPS
    ):
        _attempt(found, "alignment", lambda: alignment(job, seed=wishes.seed))
    if margin := wishes.equivalence:
        _attempt(found, "equivalence", lambda: equivalence(ladder, margin))
    for level in ladder.steps if wishes.permutations else ():
        models = list(up_to(wishes.levels, level).values())[-2:]
        _attempt(
            found,
            f"{level} permutation",
            partial(permutation, job, models, wishes.permutations, wishes.seed),
        )
    if wishes.crosscheck:
        _attempt(found, "crosscheck", wishes.crosscheck)


def _layout(job: Job, wishes: Wishes, request: Request, found: Findings) -> list[Block]:
    ladder, fit = found.ladder, found.fit
    methods, cited = prose.methods(found)
    blocks = [
        *summary(found),
        Heading("Text for a paper"),
        Paragraph("Methods. " + methods),
        Paragraph("Results. " + prose.results(found)),
    ]
    for name, result in found.results.items():
        if result is ladder:
            verdict = Paragraph(" ".join(ladder.verdict()), "key")
            blocks += [
                Heading("The ladder"),
                verdict,
                job.context.headline(),
                *ladder.tables(),
                ladder.rules_table(),
                *ladder.cautions(),
            ]
        elif isinstance(result, PartialSearch):
            blocks += [Heading(result.title), *result.blocks()]
        elif result is fit:
            free = [figure for figure in ladder.figures() if figure.kind == "loadings"]
            blocks += [
                Heading(f"The {fit.name} model"),
                *paragraphs(fit.warnings, "warning"),
                *free,
                *(f for f in fit.figures() if f.kind != "loadings"),
            ]
        else:
            blocks += section(
                result,
                (
                    f"Permutation test of the {name.split()[0]} step"
                    if name.endswith("permutation")
                    else ""
                ),
            )
    blocks += reference_list(
        [*cited, *(key for result in found.results.values() for key in result.references())]
    )
    if "estimates" in found.results:
        blocks += [Heading("Estimates"), fit.parameter_table()]
    return blocks + _provenance(job, wishes, request, found)


def _provenance(job: Job, wishes: Wishes, request: Request, found: Findings) -> list[Block]:
    context, fitter = job.context, job.fitter
    options = {
        f.name: getattr(request, f.name)
        for f in fields(request)
        if getattr(request, f.name) not in (None, (), False) and f.name != "listwise"
    }
    facts = {
        "pysemwrap": version("pysemwrap"),
        "engine": f"{context.engine} {context.engine_version}",
        "Python": (
            f"{platform.python_version()} ("
            + ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "pandas"))
            + ")"
        ),
        "estimator": context.method.describe(),
        "identification": context.identification,
        "rule": wishes.rule.name,
        "search": wishes.method,
        "seed": wishes.seed,
        **{
            name: ", ".join(map(str, value)) if isinstance(value, tuple) else value
            for name, value in options.items()
        },
        "hash of the data used": job.sample.fingerprint[:32],
    }
    script = r_script(
        fitter.plan, job.sample, fitter.method, wishes.levels, context.identification, _ROWS_FILE
    )
    rows = (
        f"The script reads {_ROWS_FILE}, which this report leaves out because it holds the"
        f" participants' answers. Write it with study.syntax(data_file='{_ROWS_FILE}'), or"
        f" pysemwrap syntax --data-file {_ROWS_FILE}."
    )
    return [
        Heading("Reproducing this report"),
        Table(
            "Versions and options",
            ["Setting", "Value"],
            ["text", "text"],
            [[name, str(value)] for name, value in facts.items()],
        ),
        Code(f"lavaan syntax of the {found.fit.name} model", found.fit.syntax),
        Code("R script for the ladder", script),
        *paragraphs([rows] if _ROWS_FILE in script else [], "note"),
    ]
