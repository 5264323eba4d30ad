"""Thresholds, polychoric correlations and their asymptotic covariance, from contingency tables.

The estimates are Olsson's (1979) two-step ones and the covariance is Muthén's (1984) sandwich.
All pairs of items are solved together, on tables padded to the largest number of categories.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import ndtr, ndtri

from pysemwrap.arrays import Array
from pysemwrap.model.sample import Group
from pysemwrap.stats.bivariate import bivariate_cdf, bivariate_density, normal_density
from pysemwrap.stats.categorical import CategoricalGroup
from pysemwrap.stats.patterns import by_unit, cross_product

_FAR = 12.0  # stands for an infinite threshold
_BOUND = 0.999  # on a correlation, as in lavaan


def estimate_categorical(group: Group, categories: tuple[int, ...]) -> CategoricalGroup:
    counts, width = np.array(categories), max(categories)
    codes = (
        np.nan_to_num(group.data, nan=width).astype(np.int16).T.copy()
    )  # a gap is one more category
    i, j = np.triu_indices(len(counts), 1)
    weight = group.row_weights

    margins = np.array([np.bincount(c, weight, width + 1)[:width] for c in codes])
    shares = margins / margins.sum(1, keepdims=True)
    real = np.arange(width - 1) < counts[:, None] - 1
    inner = np.where(real, ndtri(np.where(real, shares.cumsum(1)[:, :-1], 0.5)), _FAR)
    cuts = np.pad(inner, ((0, 0), (1, 1)), constant_values=((0, 0), (-_FAR, _FAR)))

    def tables(by: Array) -> Array:
        found = [
            np.bincount(codes[a] * (width + 1) + codes[b], by, (width + 1) ** 2)
            for a, b in zip(i, j, strict=True)
        ]
        return np.reshape(found, (len(i), width + 1, width + 1))[:, :width, :width]

    observed = tables(weight)
    h, k = cuts[i][:, :, None], cuts[j][:, None, :]
    rho = _correlations(_without_empty_cell(observed, (counts[i] == 2) & (counts[j] == 2)), h, k)

    # Scores: a table of them by category for the thresholds, and by cell for the correlations.
    crossing = np.eye(width, width - 1) - np.eye(width, width - 1, -1)
    of_cuts = (
        crossing
        * normal_density(inner)[:, None, :]
        / np.maximum(shares, 1e-300)[:, :, None]
        * (shares > 0)[:, :, None]
    )
    chance, slope = _cells(h, k, rho)
    of_rho = np.where(observed > 0, slope / chance, 0.0)

    # How the scores of the correlations respond to the thresholds and to the correlations.
    n_cuts = int(real.sum())
    position = np.cumsum(real).reshape(real.shape) - 1
    bread = np.zeros((n_cuts + len(i), n_cuts + len(i)))
    for item, scores in enumerate(of_cuts):
        own = position[item, real[item]]
        bread[np.ix_(own, own)] = ((scores.T * margins[item]) @ scores)[: len(own), : len(own)]
    pull = observed * of_rho / chance
    for items, others, table in ((i, j, pull), (j, i, pull.mT)):
        given = ndtr(
            (cuts[others][:, None, :] - rho[:, None, None] * inner[items][:, :, None])
            / np.sqrt(1 - rho**2)[:, None, None]
        )
        response = normal_density(inner[items]) * ((crossing.T @ table) * np.diff(given)).sum(-1)
        pairs, cut = np.nonzero(real[items])
        bread[n_cuts + pairs, position[items[pairs], cut]] = response[pairs, cut]
    bread[n_cuts:, n_cuts:] = np.diag((observed * of_rho**2).sum((1, 2)))

    by_category = np.pad(of_cuts, ((0, 0), (0, 1), (0, 0)))
    by_cell = np.pad(of_rho, ((0, 0), (0, 1), (0, 1))).reshape(len(i), -1)
    owner, cut = np.nonzero(real)

    def row_scores() -> Iterator[tuple[Array, Array]]:
        for rows in np.array_split(np.arange(group.n), 1 + group.n * len(bread) // 2**20):
            part = codes[:, rows]
            singles = np.take_along_axis(by_category[owner, :, cut], part[owner], 1)
            yield (
                rows,
                np.vstack(
                    [singles, np.take_along_axis(by_cell, part[i] * (width + 1) + part[j], 1)]
                ).T,
            )

    inverse = np.linalg.inv(bread)
    gammas = [
        group.n * inverse @ cross_product(by_unit(design, row_scores())) @ inverse.T
        for design in [
            group,
            *([replace(group, clusters=None)] if group.clusters is not None else []),
        ]
    ]
    return CategoricalGroup(group, np.r_[inner[real], rho], gammas[0], 1 / gammas[-1].diagonal())


def _without_empty_cell(observed: Array, binary: Array) -> Array:
    """Move half a count into the one empty cell of a 2 x 2 table, keeping its margins, as lavaan
    does.
    """
    adjusted = observed.copy()
    for pair in np.flatnonzero(binary & ((observed[:, :2, :2] == 0).sum((1, 2)) == 1)):
        on_diagonal = (observed[pair].diagonal()[:2] == 0).any()
        adjusted[pair, :2, :2] += (np.eye(2) - 0.5) * (1 if on_diagonal else -1)
    return adjusted


def _cells(h: Array, k: Array, rho: Array) -> tuple[Array, Array]:
    """Each cell's probability, and its derivative by the correlation."""
    r = rho[:, None, None]
    corners = ndtr(np.minimum(h, k))  # right on the border, where one bound is infinite
    corners[:, 1:-1, 1:-1] = bivariate_cdf(h[:, 1:-1], k[:, :, 1:-1], r)
    chance, slope = (
        np.diff(np.diff(f, axis=1), axis=2) for f in (corners, bivariate_density(h, k, r))
    )
    return np.maximum(chance, 1e-15), slope


def _correlations(observed: Array, h: Array, k: Array) -> Array:
    """Secant steps on each pair's score, kept inside a shrinking bracket."""
    n_pairs = len(observed)
    rho, low, high = np.zeros(n_pairs), np.full(n_pairs, -_BOUND), np.full(n_pairs, _BOUND)
    last_rho, last_score = np.full(n_pairs, np.nan), np.full(n_pairs, np.nan)
    active = np.arange(n_pairs)
    for _ in range(100):
        now = rho[active]
        chance, slope = _cells(h[active], k[active], now)
        # Where a cell that was observed has no probability left, the correlation has gone too far.
        ratio = np.where(chance > 1e-14, slope / chance, -1e3 * np.sign(now)[:, None, None])
        score = (observed[active] * ratio).sum((1, 2))
        low[active] = np.where(score > 0, now, low[active])
        high[active] = np.where(score < 0, now, high[active])
        with np.errstate(all="ignore"):
            secant = (last_score[active] - score) / (now - last_rho[active])
            step = score / np.where(secant > 0, secant, (observed[active] * ratio**2).sum((1, 2)))
        last_rho[active], last_score[active] = now, score
        inside = (now + step >= low[active]) & (now + step <= high[active])
        rho[active] = np.where(inside, now + step, (low[active] + high[active]) / 2)
        active = active[np.abs(rho[active] - now) > 1e-10]
        if not len(active):
            break
    return rho
