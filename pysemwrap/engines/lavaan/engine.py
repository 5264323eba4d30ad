"""The lavaan engine: parameter table and arrays in, lavaan's estimates and statistics out."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import combinations
from typing import Any

import numpy as np

from pysemwrap.arrays import Array
from pysemwrap.engines.base import Discrepancy, Estimate, Unrestricted, make_discrepancy
from pysemwrap.engines.lavaan.pool import POOL, release
from pysemwrap.engines.lavaan.requests import ask
from pysemwrap.errors import FitError, OptionError
from pysemwrap.model.layout import COVARIANCE, INTERCEPT, THRESHOLD, Layout, make_layout
from pysemwrap.model.matrices import implied_moments
from pysemwrap.model.method import Method
from pysemwrap.model.parser import Parameter
from pysemwrap.model.sample import Sample
from pysemwrap.model.spec import independence_spec
from pysemwrap.model.table import Table
from pysemwrap.stats.blocks import Inverse
from pysemwrap.stats.categorical import CategoricalGroup
from pysemwrap.stats.discrepancy import At
from pysemwrap.stats.normal import NormalDiscrepancy, NormalGroup


class LavaanEngine:
    name = "lavaan"
    waits_outside_python = True

    def version(self) -> str:
        return POOL.version()

    def startup_seconds(self) -> float:
        return 0.0 if len(POOL.idle) > 1 else 1.0

    def warm_up(self) -> None:
        self.version()

    def splits_groups(self, n_groups: int) -> bool:
        return n_groups > 3

    def interrupt(self, threads: set[int]) -> None:
        POOL.interrupt(threads)

    def check(self, sample: Sample, method: Method) -> None:
        unreliable = (method.estimator == "MLM" and sample.weighted) or (
            method.estimator == "WLSMV" and sample.clustered
        )
        if unreliable and release(self.version()) < (0, 7):
            raise OptionError(
                f"lavaan {self.version()} leaves"
                f" {'weights' if method.estimator == 'MLM' else 'clusters'} out of the"
                f" {method.estimator} correction. Run `pysemwrap install-r` for lavaan 0.7, or use"
                " engine='semopy'."
            )

    def open(
        self, sample: Sample, method: Method, known: Sequence[Unrestricted] | None
    ) -> "LavaanSession":
        return LavaanSession(sample, method, known)


class LavaanSession:
    def __init__(
        self, sample: Sample, method: Method, known: Sequence[Unrestricted] | None
    ) -> None:
        self.sample, self.method, self._known = sample, method, known
        self._discrepancy: Discrepancy | None = None
        # lavaan differences its gradient over all groups' parameters to get a Hessian, which takes
        # most of an MLR fit. Its analytic derivatives of each group give the same numbers at once.
        observed = method.estimator == "MLR" or method.missing == "fiml"
        self._by_group = observed and not (
            sample.weighted or sample.clustered or method.likelihood == "wishart"
        )

    @property
    def discrepancy(self) -> Discrepancy:
        # Not a cached_property: in Python 3.11 its lock would let only one thread wait for R.
        if self._discrepancy is None:
            groups = self._known or self._unrestricted()
            self._discrepancy = make_discrepancy(self.sample, self.method, groups)
        return self._discrepancy

    def _ask(self, action: str, layout: Layout, ids: Array, values: Array) -> dict[str, Any]:
        method = replace(self.method, scaled=self.method.scaled and not self._by_group)
        return ask(action, self.sample, method, layout, ids, values)

    def _unrestricted(self) -> list[Unrestricted]:
        sample, method, count = self.sample, self.method, len(self.sample.groups)
        if method.missing != "fiml" and not sample.categories:
            return [NormalGroup(group, method, *group.moments) for group in sample.groups]
        # Any model makes lavaan compute them, if its thresholds ascend.
        layout = make_layout(
            independence_spec(sample.items), sample.n_waves, sample.n_categories, True
        )
        values = np.tile(
            np.where(layout.kind == THRESHOLD, np.arange(len(layout.slots)) / 100, 1.0), (count, 1)
        )
        ids = np.where(np.arange(len(layout.slots)) == 0, np.arange(count)[:, None], -1)
        reply = self._ask("unrestricted", layout, ids, values)
        if "error" in reply:
            raise FitError(
                f"lavaan cannot estimate the groups' unrestricted moments: {reply['error'][0]}"
            )
        vectors = np.reshape(reply["vector"], (count, -1))
        matrices = np.reshape(reply["matrix"], (*vectors.shape, -1))
        if not sample.categories:
            return [
                NormalGroup(group, method, *found)
                for group, *found in zip(sample.groups, vectors, matrices, strict=True)
            ]
        weights = np.reshape(reply["weight"], vectors.shape)
        return [
            CategoricalGroup(*found)
            for found in zip(sample.groups, vectors, matrices, weights, strict=True)
        ]

    def fit(self, table: Table, start: Array) -> Estimate:
        reply = self._ask("fit", table.layout, table.ids, start)
        messages = tuple(
            " ".join(text.split()) for text in reply.get("error", []) + reply["warnings"]
        )
        failure = Estimate(start, False, np.full(table.n_groups, np.nan), messages=messages)
        if "error" in reply:
            return failure
        values = table.spread(np.array(reply["estimates"]))
        if not reply["converged"][0]:
            return replace(failure, values=values)
        if reply["df"][0] != table.df:
            raise FitError(
                f"lavaan counts {reply['df'][0]:g} degrees of freedom where the model has"
                f" {table.df}. Use engine='semopy', and please report this."
            )
        try:
            traces = (
                self._traces(table, values, reply) if self.method.scaled else (math.nan, math.nan)
            )
        except np.linalg.LinAlgError:
            return replace(failure, values=values)
        return Estimate(values, True, np.array(reply["chisq"]), *traces, messages)

    def trace(self, table: Table, values: Array) -> float:
        reply = {} if self._by_group else self._ask("scaling", table.layout, table.ids, values)
        return math.nan if "error" in reply else self._traces(table, values, reply)[0]

    def covariance(self, table: Table, values: Array) -> Array:
        if self._by_group:
            inverse, meat = self._sandwich(table, values)
            return inverse.sandwich(meat) if self.method.scaled else inverse.blocks
        reply = self._ask("covariance", table.layout, table.ids, values)
        cov = np.zeros((table.n_ids + 1, table.n_ids + 1))
        cov[:-1, :-1] = (
            np.nan if "error" in reply else np.reshape(reply["covariance"], (table.n_ids, -1))
        )
        return cov[table.ids[:, :, None], table.ids[:, None, :]]

    def _traces(self, table: Table, values: Array, reply: dict[str, Any]) -> tuple[float, float]:
        if self._by_group:
            inverse, meat = self._sandwich(table, values)
            return (
                sum(map(self._unrestricted_trace, range(table.n_groups))) - inverse.trace(meat),
                math.nan,
            )
        df = table.df
        scaling, shift = (reply["scaling"][0], reply["shift"][0]) if df else (0.0, 0.0)
        return (df - shift) * scaling, (
            df * scaling**2 if self.method.estimator == "WLSMV" else math.nan
        )

    @property
    def _normal(self) -> NormalDiscrepancy:
        assert isinstance(self.discrepancy, NormalDiscrepancy)
        return self.discrepancy

    def _derivatives(self, group: int, layout: Layout, values: Array) -> Array:
        """lavaan's observed information and summed score products, for every slot of one group."""
        k = len(layout.slots)
        alone = self.sample.with_groups([self.sample.groups[group]])
        reply = ask("derivatives", alone, self.method, layout, np.arange(k)[None], values[None])
        if "error" in reply:
            raise np.linalg.LinAlgError(reply["error"][0])
        return np.reshape([reply["information"], reply["products"]], (2, k, k))

    def _sandwich(self, table: Table, values: Array) -> tuple[Inverse, Array]:
        layout = table.layout
        information, meat = np.stack(
            [self._derivatives(g, layout, own) for g, own in enumerate(values)], axis=1
        )
        point = self._normal.at(At(layout, values, implied_moments(layout, values)))
        return Inverse(table, information + point.curvature()), meat

    def _unrestricted_trace(self, index: int) -> float:
        group = self._normal.groups[index]
        if group.trace is None:
            layout = _saturated_layout(len(group.mean))
            values = np.where(
                layout.kind == INTERCEPT,
                group.mean[layout.row],
                group.cov[layout.row, layout.col] * (layout.kind == COVARIANCE),
            )
            group.trace = float(
                np.trace(np.linalg.solve(*self._derivatives(index, layout, values)))
            )
        return group.trace


@lru_cache(maxsize=8)
def _saturated_layout(p: int) -> Layout:
    items = tuple(map(str, range(p)))
    pairs = tuple(Parameter(a, "~~", b) for a, b in combinations(items, 2))
    return make_layout(replace(independence_spec(items), covariances=pairs), 1, (0,) * p, True)
