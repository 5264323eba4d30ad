"""The lavaan engine: parameter table and arrays in, lavaan's estimates and statistics out.

R receives generated names and numbers only. The table goes as lavaan's own parameter table,
complete, so that no default of any version adds to it and no text has to be parsed.
"""

import math
import uuid
from array import array
from collections.abc import Sequence
from typing import Any

import numpy as np

from pysemwrap.arrays import Array
from pysemwrap.engines.base import Discrepancy, Estimate, Unrestricted, make_discrepancy
from pysemwrap.engines.lavaan.options import lavaan_options
from pysemwrap.engines.lavaan.pool import POOL, release
from pysemwrap.errors import FitError, OptionError
from pysemwrap.model.layout import LOADING, THRESHOLD, make_layout
from pysemwrap.model.constraints import Constraints
from pysemwrap.model.method import Method
from pysemwrap.model.sample import Sample
from pysemwrap.model.spec import independence_spec
from pysemwrap.model.table import Table, build_table
from pysemwrap.stats.categorical import CategoricalGroup
from pysemwrap.stats.normal import NormalGroup

_SAMPLES_KEPT = 8  # per worker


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
        unreliable = (method.estimator == "MLM" and sample.weighted) or (method.estimator == "WLSMV" and sample.clustered)
        if unreliable and release(self.version()) < (0, 7):
            raise OptionError(f"lavaan {self.version()} leaves {'weights' if method.estimator == 'MLM' else 'clusters'} out of the "
                              f"{method.estimator} correction. Run `pysemwrap install-r` for lavaan 0.7, or use engine='semopy'.")

    def open(self, sample: Sample, method: Method, known: Sequence[Unrestricted] | None) -> "LavaanSession":
        return LavaanSession(sample, method, known)


def _doubles(values: object) -> "array[float]":
    return array("d", np.asarray(values, float).tobytes())


def _integers(values: object) -> "array[int]":
    return array("i", np.asarray(values, np.intc).tobytes())


class LavaanSession:
    def __init__(self, sample: Sample, method: Method, known: Sequence[Unrestricted] | None) -> None:
        self.sample, self.method, self._known = sample, method, known
        self.key = uuid.uuid4().hex
        self._discrepancy: Discrepancy | None = None

    @property
    def discrepancy(self) -> Discrepancy:
        # Not a cached_property: in Python 3.11 its lock would let only one thread wait for R.
        if self._discrepancy is None:
            self._discrepancy = make_discrepancy(self.sample, self.method, self._known or self._unrestricted())
        return self._discrepancy

    def _unrestricted(self) -> list[Unrestricted]:
        sample, method = self.sample, self.method
        if method.missing != "fiml" and not sample.categories:
            return [NormalGroup(group, method, *group.moments) for group in sample.groups]
        layout = make_layout(independence_spec(sample.items), sample.n_waves, sample.n_categories, True)
        table = build_table(layout, len(sample.groups), Constraints(), "marker", {})
        cuts = np.cumsum(layout.kind == THRESHOLD) / 100  # any values do, if thresholds ascend
        reply = self._ask("unrestricted", table, np.where(table.ids < 0, table.values, np.where(layout.kind == THRESHOLD, cuts, 1.0)))
        if "error" in reply:
            raise FitError(f"lavaan cannot estimate the groups' unrestricted moments: {reply['error'][0]}")
        vectors = np.reshape(reply["vector"], (len(sample.groups), -1))
        matrices = np.reshape(reply["matrix"], (*vectors.shape, -1))
        return [
            CategoricalGroup(group, vector, matrix) if sample.categories else NormalGroup(group, method, vector, matrix)
            for group, vector, matrix in zip(sample.groups, vectors, matrices, strict=True)
        ]

    def fit(self, table: Table, start: Array) -> Estimate:
        reply = self._ask("fit", table, start)
        messages = tuple(" ".join(text.split()) for text in reply.get("error", []) + reply["warnings"])
        if "error" in reply or not reply["converged"][0]:
            return Estimate(start, False, np.full(table.n_groups, np.nan), messages=messages)
        if reply["df"][0] != table.df:
            raise FitError(f"lavaan counts {reply['df'][0]:g} degrees of freedom where the model has {table.df}. "
                           "Use engine='semopy', and please report this.")
        values = table.spread(np.array(reply["estimates"]))
        return Estimate(values, True, np.array(reply["chisq"]), *self._traces(reply, table.df), messages)

    def trace(self, table: Table, values: Array) -> float:
        reply = self._ask("scaling", table, values)
        return math.nan if "error" in reply else self._traces(reply, table.df)[0]

    def covariance(self, table: Table, values: Array) -> Array:
        reply = self._ask("covariance", table, values)
        cov = np.zeros((table.n_ids + 1, table.n_ids + 1))
        cov[:-1, :-1] = np.nan if "error" in reply else np.reshape(reply["covariance"], (table.n_ids, -1))
        return cov[table.ids[:, :, None], table.ids[:, None, :]]

    def _traces(self, reply: dict[str, Any], df: int) -> tuple[float, float]:
        if not self.method.scaled:
            return math.nan, math.nan
        scaling, shift = (reply["scaling"][0], reply["shift"][0]) if df else (0.0, 0.0)
        return (df - shift) * scaling, df * scaling**2 if self.method.estimator == "WLSMV" else math.nan

    def _ask(self, action: str, table: Table, values: Array) -> dict[str, Any]:
        request: dict[str, Any] = {"action": action, "key": self.key, "table": _rows(table, values)}
        with POOL.borrow(self.key) as worker:
            if self.key not in worker.samples:
                request["sample"] = self._payload()
            worker.samples.pop(self.key, None)
            worker.samples[self.key] = None
            if len(worker.samples) > _SAMPLES_KEPT:
                request["forget"] = next(iter(worker.samples))
                del worker.samples[request["forget"]]
            return worker.ask(request)

    def _payload(self) -> dict[str, Any]:
        sample, method = self.sample, self.method
        groups = sample.groups
        payload: dict[str, Any] = {
            "sizes": _integers(sample.sizes),
            "categories": _integers(sample.n_categories * sample.n_waves),
            "options": lavaan_options(method, means=sample.has_means, weighted=sample.weighted, clustered=sample.clustered),
            "scaled": method.scaled,
        }
        if method.estimator == "ML" and method.missing != "fiml":  # moments are all that it needs
            payload["mean"] = _doubles([g.moments[0] for g in groups])
            payload["cov"] = _doubles([g.moments[1] * g.n / method.multiplier(np.array(g.n)) for g in groups])
            return payload
        payload["rows"] = _doubles(np.concatenate([g.data for g in groups]))
        if sample.weighted:
            payload["weight"] = _doubles(np.concatenate([g.row_weights for g in groups]))
        if sample.clustered:
            payload["cluster"] = _integers(np.concatenate([g.clusters for g in groups if g.clusters is not None]))
        return payload


def _rows(table: Table, values: Array) -> dict[str, Any]:
    """One group's rows, and the ids and values of all. Loadings come first, in the variables' order."""
    layout = table.layout
    loading = layout.kind == LOADING
    return {
        "kind": _integers(layout.kind + 1),
        "lhs": _integers(np.where(loading, layout.col, layout.row) + 1),
        "rhs": _integers(np.where(loading, layout.row, layout.col) + 1),
        "id": _integers(table.ids + 1),
        "value": _doubles(values),
    }
