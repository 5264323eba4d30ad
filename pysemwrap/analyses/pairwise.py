"""The ladder for every pair of groups (Wu, Li and Zumbo 2007)."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import pandas as pd

from pysemwrap.analyses.ladder import climb
from pysemwrap.analyses.sets import maximal_sets
from pysemwrap.display.blocks import Block, Figure, Paragraph, Table, paragraphs, table_of
from pysemwrap.display.numbers import plain
from pysemwrap.display.result import Result
from pysemwrap.errors import OptionError, PysemwrapError, listing
from pysemwrap.fitting.comparison import STEP_COLUMNS
from pysemwrap.fitting.context import Context
from pysemwrap.fitting.fit import FIT_COLUMNS
from pysemwrap.fitting.fitter import Fitter
from pysemwrap.fitting.job import Job
from pysemwrap.fitting.parallel import run_tasks
from pysemwrap.model.constraints import Constraints, level_name, reaches
from pysemwrap.stats.rules import Rule, highest_level, reached_words

_PRINTED_PAIRS = 28  # eight groups; past that the heat map is clearer
_DETAILED_PAIRS = 21


@dataclass(frozen=True, eq=False, repr=False)
class Pairwise(Result):
    """`pairs` has each pair's level (missing if none is supported), and `fits` a row per pair and
    level.
    """

    pairs: pd.DataFrame
    fits: pd.DataFrame
    levels: tuple[str, ...]
    rule: Rule
    context: Context

    title = "Invariance in pairs of groups"

    def to_frame(self) -> pd.DataFrame:
        return self.pairs.copy()

    def table(self, level: str) -> pd.DataFrame:
        """The fit of one level in every pair, as in the paper's Tables 1 to 4."""
        return self.fits[self.fits["level"] == level_name(level)].reset_index(drop=True)

    def matrix(self) -> pd.DataFrame:
        """The level of each pair, as in the paper's Table 5: "none" if rejected, "failed" if
        unfitted.
        """
        found = {
            (row.group_a, row.group_b): (
                row.level if isinstance(row.level, str) else "none" if row.converged else "failed"
            )
            for row in self.pairs.itertuples()
        }
        groups = self.context.groups
        return pd.DataFrame(
            [[found.get((a, b), found.get((b, a), "")) for b in groups] for a in groups],
            index=groups,
            columns=groups,
        )

    def comparable_sets(self, level: str = "scalar") -> list[tuple[Hashable, ...]]:
        """Maximal sets of groups in which every pair reaches the level, largest first."""
        wanted = level_name(level)
        passing = [
            (row.group_a, row.group_b)
            for row in self.pairs.itertuples()
            if isinstance(row.level, str) and reaches(row.level, wanted)
        ]
        return maximal_sets(self.context.groups, passing)

    def blocks(self) -> list[Block]:
        counts = self.pairs["level"].value_counts()
        tally = [f"{counts[level]} {level}" for level in reversed(self.levels) if level in counts]
        tally += (
            [f"{len(self.pairs) - counts.sum()} no level"] if len(self.pairs) > counts.sum() else []
        )
        sets = {level: self.comparable_sets(level) for level in self.levels[1:]}
        largest = [
            [level, len(members), ", ".join(map(str, members))]
            for level, found in sets.items()
            for members in found[:3]
            if len(members) == len(found[0])
        ]
        shown: list[Block] = [
            Paragraph(
                f"Of {len(self.pairs)} pairs under rule {self.rule.name}: {listing(tally)}.", "key"
            )
        ]
        if len(self.pairs) <= _PRINTED_PAIRS:
            matrix = self.matrix()
            rows = [
                [str(name), *(level if j <= i else "" for j, level in enumerate(row[:-1]))]
                for i, (name, *row) in enumerate(matrix.iloc[1:].itertuples())
            ]
            shown.append(
                Table(
                    "Level reached by each pair",
                    ["Group", *map(str, matrix.columns[:-1])],
                    ["text"] * len(matrix),
                    rows,
                )
            )
        if largest:
            shown.append(
                Table(
                    "Largest sets in which every pair reaches a level",
                    ["Level", "Size", "Groups"],
                    ["text", "count", "text"],
                    largest,
                    "Up to three of the largest. Confirm a set with its own ladder, since pairs do"
                    " not prove the whole.",
                )
            )
        for level in self.levels if len(self.pairs) <= _DETAILED_PAIRS else ():
            frame = self.table(level)
            frame["pair"] = frame["group_a"].astype(str) + " vs " + frame["group_b"].astype(str)
            steps = (
                {}
                if level == "configural"
                else {key: STEP_COLUMNS[key] for key in ("chisq_diff", "cfi_diff")}
            )
            columns = {"pair": ("Pair", "text"), "n": ("N", "count")} | {
                key: FIT_COLUMNS[key] for key in ("chisq", "df", "pvalue", "rmsea", "cfi")
            }
            shown.append(
                table_of(
                    f"The {level} model in each pair",
                    frame,
                    columns | steps | {"verdict": ("Verdict", "text")},
                )
            )
        problems = self.pairs[self.pairs["problem"] != ""]
        texts = [
            f"{listing((f'{r.group_a} vs {r.group_b}' for r in rows.itertuples()), 4)}: {problem}"
            for problem, rows in problems.groupby("problem", sort=False)
        ]
        return shown + paragraphs(
            texts[:10]
            + ([f"{len(texts) - 10} more problems are in to_frame()."] if len(texts) > 10 else []),
            "warning",
        )

    def _shown(self) -> list[Block]:
        heading, *rest = super()._shown()
        return [heading, self.context.headline(), *rest]

    def figures(self) -> list[Figure]:
        data = {
            "groups": [str(g) for g in self.context.groups],
            "levels": self.levels,
            "matrix": self.matrix().to_numpy(),
        }
        return [
            Figure(
                "matrix",
                "The highest level of invariance in each pair of groups, under rule"
                f" {self.rule.name}.",
                plain(data),
            )
        ]

    def references(self) -> tuple[str, ...]:
        return ("wu2007",)


def _climb_pair(
    shared: tuple[Fitter, Rule, Mapping[str, Constraints]], pair: tuple[int, int]
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    fitter, rule, levels = shared
    names = {"group_a": fitter.sample.labels[pair[0]], "group_b": fitter.sample.labels[pair[1]]}
    try:
        ladder = climb(Job(fitter.among(pair)), rule, levels)
    except PysemwrapError as error:
        return (
            names
            | {
                "level": None,
                "converged": False,
                "admissible": False,
                "problem": str(error),
            },
            [],
        )
    decisions = ladder.decisions
    verdicts = reached_words(decisions)
    rows = [
        names
        | {"level": level, "n": fit.measures["ntotal"]}
        | fit.judged
        | {
            name: getattr(ladder.steps.get(level), name, float("nan"))
            for name in ("chisq_diff", "df_diff", "p_diff", "cfi_diff", "rmsea_diff", "srmr_diff")
        }
        | {"verdict": verdicts[level]}
        for level, fit in ladder.fits.items()
    ]
    problem = next((fit.warnings[0] for fit in ladder.fits.values() if not fit.admissible), "")
    return (
        names
        | {
            "level": highest_level(decisions),
            "converged": ladder.converged,
            "admissible": not problem,
            "problem": problem,
        },
        rows,
    )


def _fit_alone(fitter: Fitter, group: int) -> None:
    fitter.alone(group).solve()
    fitter.alone(group).solve(None)


def pairwise(job: Job, rule: Rule, levels: Mapping[str, Constraints]) -> Pairwise:
    fitter = job.fitter
    if fitter.n_groups < 2:
        raise OptionError(
            "pairwise() compares groups, and this study has only waves. Pass group=, or keep two"
            " waves at a time."
        )
    # These fits must end up in this process, from where every pair receives them.
    fitter.open()
    fitter.in_process(_fit_alone, fitter, range(fitter.n_groups), "Fitting each group")
    results = run_tasks(
        _climb_pair,
        (fitter, rule, levels),
        list(combinations(range(fitter.n_groups), 2)),
        fitter.workers,
        fitter.engine,
        "Fitting pairs of groups",
    )
    pairs = pd.DataFrame([summary for summary, _ in results])
    pairs["level"] = pd.Series([summary["level"] for summary, _ in results], dtype=object)
    fits = pd.DataFrame(
        [row for _, rows in results for row in rows]
        or {name: [] for name in ("group_a", "group_b", "level")}
    )
    return Pairwise(pairs, fits, tuple(levels), rule, job.context)
