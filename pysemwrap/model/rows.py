"""Make a Sample from a DataFrame of answers."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd

from pysemwrap.arrays import Array, positions
from pysemwrap.errors import DataError, OptionError, listing
from pysemwrap.io.cells import GAP_WORDS
from pysemwrap.model.categories import (
    code_categories,
    empty_cells_error,
    few_categories_note,
    ordinal_values,
)
from pysemwrap.model.columns import as_labels, as_numbers, find_column, numeric_codes, row_name
from pysemwrap.model.limits import MAX_VARIABLES
from pysemwrap.model.request import Request
from pysemwrap.model.sample import Sample, make_group, standard_unit
from pysemwrap.model.screening import check_group, check_stray_codes, distinct_values
from pysemwrap.model.selection import select_groups
from pysemwrap.model.waves import Panel, make_panel


def sample_from_frame(frame: pd.DataFrame, items: tuple[str, ...], request: Request) -> Sample:
    if request.group is None and request.wave is None:
        raise OptionError(
            "Name the column that holds the groups with group=, or pass wave= and subject=."
        )
    columns = [find_column(frame, item, "Item") for item in items]
    panel = make_panel(frame, request)
    n_waves = panel.source.shape[1]
    if len(items) * n_waves > MAX_VARIABLES:
        raise DataError(
            f"{len(items)} items at {n_waves} waves pass the limit of {MAX_VARIABLES} variables. "
            "Test fewer waves or scales at a time."
        )
    codes, labels = _group_codes(frame, panel, request, columns)
    answers, names = _answers(frame, panel, items, columns, request)

    answered = ~np.isnan(answers).all((0, 1))
    usable = ~np.isnan(answers).any((0, 1)) if request.listwise else answered.copy()
    weights = _weights(frame, panel, request, usable & (codes >= 0))
    if weights is not None:
        usable &= weights > 0
    listed = np.bincount(codes + 1, minlength=len(labels) + 1)[1:]
    # A label on nothing but empty rows, such as a footnote, is no group.
    real = np.flatnonzero(np.bincount(codes[answered] + 1, minlength=len(labels) + 1)[1:])
    sizes = np.bincount(codes[usable] + 1, minlength=len(labels) + 1)[1:]
    chosen, notes = select_groups(
        [labels[g] for g in real], sizes[real].tolist(), request, 1 if panel.waves else 2
    )
    kept = real[chosen]
    if request.group is not None and len(real) < len(labels):
        notes.append(
            "No answers at all for"
            f" {listing(repr(labels[g]) for g in np.setdiff1d(range(len(labels)), real))}: left"
            " out."
        )
    notes += [
        f"{labels[g]!r} is read as a group's name. If it marks a missing label, choose the groups"
        " with `groups`."
        for g in kept
        if labels[g] in GAP_WORDS
    ]

    rank = np.full(len(labels) + 1, -1, dtype=np.int16)
    rank[kept] = np.arange(len(kept))
    units = np.flatnonzero(usable & (rank[codes] >= 0))
    units = units[np.argsort(rank[codes[units]], kind="stable")]
    parts = np.split(units, np.cumsum(sizes[kept])[:-1])
    clusters = _clusters(frame, panel, request, units)

    sample = Sample(
        items,
        tuple(
            make_group(labels[g], np.empty((len(part), 0)))
            for g, part in zip(kept, parts, strict=True)
        ),
        np.zeros(len(items)),
        np.ones(len(items)),
        waves=panel.waves,
        group_name=str(request.group if request.group is not None else request.wave),
        item_labels={
            item: label
            for item, column in zip(items, columns, strict=True)
            if (label := frame.attrs.get("variable_labels", {}).get(column.name))
        },
        unlabelled=int((answered & (codes < 0)).sum()),
        cluster_ids=() if clusters is None else tuple(clusters[part] for part in parts),
        notes=tuple(notes),
    )
    sample = _recode(sample, answers, names, units, request)
    by_variable = answers.reshape(-1, answers.shape[-1])
    groups = [
        make_group(
            labels[g],
            np.ascontiguousarray(by_variable[:, part].T),
            None if weights is None else weights[part],
            None if clusters is None else clusters[part],
            int(listed[g] - len(part)),
        )
        for g, part in zip(kept, parts, strict=True)
    ]
    for group in groups:
        check_group(group, sample.variable_names)
    return replace(sample, groups=tuple(groups))


def _group_codes(
    frame: pd.DataFrame, panel: Panel, request: Request, items: list[pd.Series]
) -> tuple[Array, list[Hashable]]:
    if request.group is None:
        return np.zeros(len(panel.source), int), ["all"]
    column = find_column(frame, request.group, "Group column")
    if any(column.name == item.name for item in items):
        raise DataError(
            f"Column {column.name!r} is both the group and an item. Take it out of the model."
        )
    codes, labels = as_labels(column, frame.attrs.get("value_labels", {}).get(column.name))
    per_unit = panel.per_unit(np.where(codes < 0, np.nan, codes), column.name)
    return np.nan_to_num(per_unit, nan=-1).astype(int), labels


def _answers(
    frame: pd.DataFrame,
    panel: Panel,
    items: tuple[str, ...],
    columns: list[pd.Series],
    request: Request,
) -> tuple[Array, list[dict[float, str]]]:
    """Answers as [wave, item, unit], and the names of each item's values."""
    answers = np.empty((panel.source.shape[1], len(items), len(panel.source)))
    names = []
    for i, (item, column) in enumerate(zip(items, columns, strict=True)):
        values, named = (
            ordinal_values(column, request.na_values)
            if item in request.ordered
            else (as_numbers(column, request.na_values), {})
        )
        for row in positions(np.abs(values) > 1e100):
            where = (
                ""
                if request.group is None
                else f", group {str(find_column(frame, request.group, 'Group').iloc[row])!r}"
            )
            raise DataError(
                f"Item {item!r} is infinite in {row_name(column, row)}{where}. Correct it or make"
                " it missing."
            )
        answers[:, i] = panel.spread(values).T
        names.append(named or frame.attrs.get("value_labels", {}).get(column.name, {}))
    return answers, names


def _weights(frame: pd.DataFrame, panel: Panel, request: Request, used: Array) -> Array | None:
    if request.weights is None:
        return None
    column = find_column(frame, request.weights, "Weights column")
    weights = panel.per_unit(as_numbers(column), column.name)
    for unit in np.flatnonzero(used & ~((weights >= 0) & np.isfinite(weights))):
        problem = (
            "missing"
            if np.isnan(weights[unit])
            else "negative"
            if weights[unit] < 0
            else "infinite"
        )
        raise DataError(
            f"The weight in column {column.name!r} is {problem} in "
            f"{row_name(column, panel.source[unit].max())}. Correct it or drop the row."
        )
    return weights


def _clusters(frame: pd.DataFrame, panel: Panel, request: Request, units: Array) -> Array | None:
    if request.cluster is None:
        return None
    column = find_column(frame, request.cluster, "Cluster column")
    codes = as_labels(column, strict=False)[0]
    clusters = panel.per_unit(np.where(codes < 0, np.nan, codes), column.name)
    for unit in units[np.isnan(clusters[units])]:
        raise DataError(
            f"The cluster in column {column.name!r} is missing in "
            f"{row_name(column, panel.source[unit].max())}. Fill it in or drop the row."
        )
    return clusters


def _recode(
    sample: Sample, answers: Array, names: list[dict[float, str]], units: Array, request: Request
) -> Sample:
    """Reverse, then standardise or code each item in place; the sample records how."""
    items, notes = sample.items, list(sample.notes)
    distinct = [distinct_values(answers[:, i, units].ravel()) for i in range(len(items))]
    check_stray_codes(items, distinct, numeric_codes(request.keep_values))
    cell = (
        np.repeat(np.arange(len(sample.groups)), sample.sizes) * sample.n_waves
        + np.arange(sample.n_waves)[:, None]
    ).ravel()
    categories, empty = {}, []
    for i, item in enumerate(items):
        values = answers[:, i, units].ravel()
        if not len(distinct[i]):
            continue  # check_group names it
        if item in request.reverse:
            ends = distinct[i][0] + distinct[i][-1]
            values = ends - values
            names[i] = {ends - v: names[i].get(v, f"{v:g}") for v in distinct[i]}
        if item in request.ordered:
            values, categories[item], unused = code_categories(
                item, values, names[i], cell, sample.cells, request.merge_categories
            )
            empty += unused
            sample.centre[i] = distinct[i][0]
            if unused:
                notes.append(
                    f"Item {item!r} had empty cells; its categories are now"
                    f" {', '.join(categories[item])}."
                )
        else:
            present = values[~np.isnan(values)]
            sample.centre[i], sample.scale[i] = standard_unit(present.mean(), present.std())
            values = (values - sample.centre[i]) / sample.scale[i]
        answers[:, i, units] = values.reshape(sample.n_waves, -1)
    if empty and not request.merge_categories:
        raise empty_cells_error(empty)
    if coarse := [
        item
        for item, v in zip(items, distinct, strict=True)
        if len(v) <= 5 and item not in categories
    ]:
        notes.append(few_categories_note(coarse))
    if request.reverse:
        notes.append(f"Reversed as lowest + highest - answer: {listing(request.reverse)}.")
    return replace(sample, categories=categories, notes=tuple(notes))
