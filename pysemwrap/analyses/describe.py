"""Describe the sample: sizes, gaps, distributions, and the reliability of each scale."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pysemwrap.analyses.composites import keyed
from pysemwrap.display.blocks import Block, table_of
from pysemwrap.display.result import Result
from pysemwrap.fitting.blas import one_blas_thread
from pysemwrap.fitting.context import Context
from pysemwrap.fitting.fit import Fit
from pysemwrap.fitting.job import Job
from pysemwrap.model.sample import Sample
from pysemwrap.stats.shape import item_moments, mardia, omega

_MOST_ITEM_ROWS = 100


@dataclass(frozen=True, eq=False, repr=False)
class Description(Result):
    """`coverage` has, for each group, the share of rows that answered both of two items."""

    groups: pd.DataFrame
    items: pd.DataFrame
    reliability: pd.DataFrame
    coverage: dict[object, pd.DataFrame]
    context: Context

    title = "The sample"

    def to_frame(self) -> pd.DataFrame:
        return self.items.copy()

    def blocks(self) -> list[Block]:
        groups = {
            "group": ("Group", "text"),
            "n": ("N", "count"),
            "dropped": ("Dropped", "count"),
            "complete": ("Complete", "count"),
            "missing": ("Missing", "percent"),
            "coverage": ("Coverage", "percent"),
            "mardia_skew": ("Skew", "number"),
            "mardia_skew_p": ("p", "p"),
            "mardia_kurtosis_z": ("Kurtosis z", "number"),
            "mardia_kurtosis_p": ("p", "p"),
        }
        note = (
            "Coverage: the lowest share of rows with answers to both of two items. Skew and"
            " kurtosis: Mardia's tests of multivariate normality, on the complete rows, unweighted."
            if "coverage" in self.groups
            else ""
        )
        note += (
            f" {self.context.unlabelled:,} rows with no group label were dropped."
            if self.context.unlabelled
            else ""
        )
        shown: list[Block] = [
            table_of(
                "Sample sizes" + (" and missing answers" if "coverage" in self.groups else ""),
                self.groups,
                groups,
                note.strip(),
            )
        ]
        shown.append(self._item_table())
        if len(self.reliability):
            wide = self.reliability.assign(
                column=pd.factorize(self.reliability["factor"])[0].astype(str)
            ).pivot(index="group", columns="column", values="omega")
            wide = wide.loc[list(self.context.cells)].reset_index()
            columns = {
                str(i): (str(f), "index") for i, f in enumerate(self.reliability["factor"].unique())
            }
            kind = (
                "the latent responses behind the ordinal items"
                if self.context.method.estimator == "WLSMV"
                else "each factor's items"
            )
            shown.append(
                table_of(
                    "Reliability (omega) in the configural model",
                    wide,
                    {"group": ("Group", "text")} | columns,
                    f"The share of the variance of the keyed sum of {kind} that is due to the"
                    " factor.",
                )
            )
        return shown

    def _item_table(self) -> Block:
        frame, title = self.items.dropna(axis=1, how="all"), "Items by group"
        columns = {
            "item": ("Item", "text"),
            "label": ("Label", "text"),
            "group": ("Group", "text"),
            "n": ("n", "count"),
            "missing": ("Missing", "percent"),
            "mean": ("Mean", "number"),
            "sd": ("SD", "number"),
            "skew": ("Skew", "number"),
            "kurtosis": ("Kurtosis", "number"),
        }
        note = "Kurtosis is in excess of the normal." if "kurtosis" in frame else ""
        if len(frame) > _MOST_ITEM_ROWS:
            by_item = frame.groupby("item", sort=False)
            ranges = {
                f"{name}_{end}": by_item[name].agg(end)
                for name in ("mean", "sd", "skew", "kurtosis")
                if name in frame
                for end in ("min", "max")
            }
            frame = (
                by_item[[c for c in ("label",) if c in frame]]
                .first()
                .assign(n=by_item["n"].sum(), **ranges)
                .reset_index()
            )
            columns |= {
                f"{name}_min {name}_max": columns[name]
                for name in ("mean", "sd", "skew", "kurtosis")
            }
            title = "Items: the range over groups"
        return table_of(title, frame, columns, note)

    def references(self) -> tuple[str, ...]:
        return ("mcdonald1999", *(["mardia1970"] if "coverage" in self.groups else []))


def _cell_rows(cell: Sample, label: object, whole: int) -> tuple[dict[str, object], pd.DataFrame]:
    group = cell.groups[0]
    summary: dict[str, object] = {"group": label, "n": group.n}
    if cell.is_raw:
        seen = ~np.isnan(group.data)
        complete = group.data[seen.all(1)] if group.has_gaps else group.data
        summary |= {
            "dropped": group.dropped + whole - group.n,
            "complete": len(complete),
            "missing": 1 - seen.mean(),
            "coverage": group.coverage.min(),
        } | mardia(complete)
        items = {"n": seen.sum(0), "missing": 1 - seen.mean(0)} | item_moments(
            group.data, group.row_weights
        )
    else:
        mean, cov = group.moments
        items = {
            "n": np.full(len(mean), group.n),
            "mean": mean if cell.has_means else mean * np.nan,
            "sd": np.sqrt(cov.diagonal() * group.n / (group.n - 1)),
        }
    items |= {"mean": items["mean"] * cell.scale + cell.centre, "sd": items["sd"] * cell.scale}
    return summary, pd.DataFrame(
        {
            "item": cell.items,
            "label": [cell.item_labels.get(i) for i in cell.items],
            "group": [label] * len(cell.items),
        }
        | items
    )


def reliability(job: Job, fit: Fit) -> pd.DataFrame:
    rows = [
        (cell, factor, value)
        for factor, items in (job.spec.scales.items() if fit.converged else ())
        for cell, value in zip(
            job.context.cells,
            omega(job.layout, fit._estimates.standard, factor, keyed(fit, factor, items)),
            strict=True,
        )
    ]
    return pd.DataFrame(rows, columns=["group", "factor", "omega"])


@one_blas_thread
def describe(job: Job, configural: Fit) -> Description:
    sample = job.sample
    found = [
        _cell_rows(sample.cell(c), label, sample.groups[c // sample.n_waves].n)
        for c, label in enumerate(sample.cells)
    ]
    items = (
        pd.concat([frame for _, frame in found]).sort_index(kind="stable").reset_index(drop=True)
    )
    names = sample.variable_names
    coverage: dict[object, pd.DataFrame] = {
        g.label: pd.DataFrame(g.coverage, index=names, columns=names) for g in sample.groups
    }
    return Description(
        pd.DataFrame([summary for summary, _ in found]),
        items,
        reliability(job, configural),
        coverage,
        job.context,
    )
