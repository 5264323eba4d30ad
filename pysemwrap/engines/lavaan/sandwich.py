"""MLR and FIML inference from lavaan's analytic derivatives of each group.

lavaan itself differences its gradient over all groups' parameters to get a Hessian, which would
take most of a fit's time. The numbers are the same.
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

    def parts(self, table: Table, values: Array) -> tuple[Inverse, Array]:
        """The inverse of the observed information, and the summed score products."""
        information, meat = np.stack(
            [self._derivatives(g, table.layout, own) for g, own in enumerate(values)], axis=1
        )
        curvature = self.data.at(at_values(table.layout, values)).curvature()
        return Inverse(table, information + curvature), meat

    def trace(self, table: Table, values: Array) -> float:
        inverse, meat = self.parts(table, values)
        return sum(map(self._unrestricted_trace, range(table.n_groups))) - inverse.trace(meat)

    def _derivatives(self, group: int, layout: Layout, values: Array) -> Array:
        reply = self._inputs[group].ask("derivatives", layout, values[None])
        if "error" in reply:
            raise np.linalg.LinAlgError(reply["error"][0])
        return np.reshape([reply["information"], reply["products"]], (2, len(values), -1))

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
