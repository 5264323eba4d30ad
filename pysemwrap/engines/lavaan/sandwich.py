"""Inference for ML and MLR, from lavaan's analytic derivatives of each group.

lavaan itself works on all groups' parameters at once, and differences its gradient to get a
Hessian. That would take most of a fit's time. The numbers are the same.
"""

from dataclasses import replace
from functools import lru_cache
from itertools import combinations

import numpy as np

from pysemwrap.arrays import Array
from pysemwrap.engines.lavaan.requests import Input
from pysemwrap.model.layout import COVARIANCE, INTERCEPT, Layout, make_layout
from pysemwrap.model.parser import Parameter
from pysemwrap.model.sample import Sample
from pysemwrap.model.spec import independence_spec
from pysemwrap.model.table import Table
from pysemwrap.stats.blocks import Inverse
from pysemwrap.stats.discrepancy import at_values
from pysemwrap.stats.normal import NormalDiscrepancy


class Sandwich:
    def __init__(self, sample: Sample, data: NormalDiscrepancy) -> None:
        self.data = data
        self._inputs = [Input(sample.with_groups([group]), data.method) for group in sample.groups]

    def covariance(self, table: Table, values: Array) -> Array:
        inverse, meat = self._parts(table, values)
        blocks = inverse.sandwich(meat) if self.data.method.scaled else inverse.blocks
        return blocks * self.data.method.variance_inflation(self.data.sizes)

    def trace(self, table: Table, values: Array) -> float:
        inverse, meat = self._parts(table, values)
        return sum(map(self._unrestricted_trace, range(table.n_groups))) - inverse.trace(meat)

    def _parts(self, table: Table, values: Array) -> tuple[Inverse, Array]:
        """The inverse information and, under MLR, the summed score products."""
        found = np.array([self._derivatives(g, table.layout, own) for g, own in enumerate(values)])
        information = found[:, 0]
        if self.data.method.observed_information:
            information = information + self.data.at(at_values(table.layout, values)).curvature()
        return Inverse(table, information), found[:, -1]

    def _derivatives(self, group: int, layout: Layout, values: Array) -> Array:
        kinds = ["observed" if self.data.method.observed_information else "expected"]
        if self.data.method.scaled:
            kinds.append("first.order")
        reply = self._inputs[group].ask("derivatives", layout, values[None], kinds=kinds)
        if "error" in reply:
            raise np.linalg.LinAlgError(reply["error"][0])
        return np.reshape(reply["matrices"], (len(kinds), len(values), -1))

    def _unrestricted_trace(self, index: int) -> float:
        group = self.data.groups[index]
        if group.trace is None:
            layout = _saturated_layout(len(group.mean))
            values = np.where(
                layout.kind == INTERCEPT,
                group.mean[layout.row],
                group.cov[layout.row, layout.col] * (layout.kind == COVARIANCE),
            )
            information, products = self._derivatives(index, layout, values)
            group.trace = float(np.trace(np.linalg.solve(information, products)))
        return group.trace


@lru_cache(maxsize=8)
def _saturated_layout(p: int) -> Layout:
    items = tuple(map(str, range(p)))
    pairs = tuple(Parameter(a, "~~", b) for a, b in combinations(items, 2))
    return make_layout(replace(independence_spec(items), covariances=pairs), 1, (0,) * p, True)
