"""The result of `latent_differences`: its tables, sentences and figure."""

from collections.abc import Hashable
from dataclasses import dataclass

import pandas as pd

from pysemwrap.display.blocks import Block, Figure, Paragraph, paragraphs, table_of
from pysemwrap.display.numbers import number, p_phrase, plain
from pysemwrap.display.result import Result
from pysemwrap.fitting.context import Context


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
        """Means and variance ratios side by side; the means are NaN where they were refused."""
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
