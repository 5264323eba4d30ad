"""Send one request to r/engine.R.

R receives generated names and numbers only. The model goes as lavaan's own parameter table,
complete, so that no default of any version adds to it and no text has to be parsed.
"""

from array import array
from typing import Any

import numpy as np

from pysemwrap.arrays import Array
from pysemwrap.engines.lavaan.options import lavaan_options
from pysemwrap.engines.lavaan.pool import POOL
from pysemwrap.model.layout import LOADING, Layout
from pysemwrap.model.method import Method
from pysemwrap.model.sample import Sample

_NUMBERS_KEPT = 20_000_000  # of data, in each worker
_OVERHEAD = 40_000  # what a digested sample takes besides its data


def ask(
    action: str, sample: Sample, method: Method, layout: Layout, ids: Array, values: Array
) -> dict[str, Any]:
    """A worker keeps the samples that it has digested, so the data travel once."""
    key = str(hash((method, *(group.key for group in sample.groups))))
    loading = layout.kind == LOADING
    table = {
        "kind": _integers(layout.kind + 1),
        "lhs": _integers(np.where(loading, layout.col, layout.row) + 1),
        "rhs": _integers(np.where(loading, layout.row, layout.col) + 1),
        "id": _integers(ids + 1),
        "value": _doubles(values),
    }
    request: dict[str, Any] = {"action": action, "key": key, "table": table, "forget": []}
    with POOL.borrow(key) as worker:
        if worker.samples.pop(key, None) is None:
            request["sample"] = _payload(sample, method)
            while sum(worker.samples.values()) > _NUMBERS_KEPT:
                request["forget"].append(next(iter(worker.samples)))
                del worker.samples[request["forget"][-1]]
        worker.samples[key] = _OVERHEAD + int(sample.sizes.sum()) * layout.n_observed
        return worker.ask(request)


def _payload(sample: Sample, method: Method) -> dict[str, Any]:
    groups = sample.groups
    payload: dict[str, Any] = {
        "sizes": _integers(sample.sizes),
        "categories": _integers(sample.n_categories * sample.n_waves),
        "scaled": method.scaled,
    }
    if (
        not method.scaled and method.missing != "fiml" and not sample.categories
    ):  # moments are enough
        options = {"meanstructure": sample.has_means, "likelihood": method.likelihood}
        covs = [g.moments[1] * g.n / method.multiplier(np.array(g.n)) for g in groups]
        return payload | {
            "options": options,
            "mean": _doubles([g.moments[0] for g in groups]),
            "cov": _doubles(covs),
        }
    payload["options"] = lavaan_options(
        method, means=True, weighted=sample.weighted, clustered=sample.clustered
    )
    payload["rows"] = _doubles(np.concatenate([g.data for g in groups]))
    if sample.weighted:
        payload["weight"] = _doubles(np.concatenate([g.row_weights for g in groups]))
    if sample.clustered:
        payload["cluster"] = _integers(
            np.concatenate([g.clusters for g in groups if g.clusters is not None])
        )
    return payload


def _doubles(values: object) -> "array[float]":
    return array("d", np.asarray(values, float).tobytes())


def _integers(values: object) -> "array[int]":
    return array("i", np.asarray(values, np.intc).tobytes())
