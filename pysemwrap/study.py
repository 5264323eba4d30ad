"""The entrance: a model and data, and every analysis of them."""

import os
from collections.abc import Hashable, Iterable
from concurrent.futures import Executor
from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd

from pysemwrap.analyses.ladder import Ladder, climb, rungs
from pysemwrap.engines.choose import ENGINES, choose_engine
from pysemwrap.errors import DataError, OptionError, as_tuple, choice, whole_number
from pysemwrap.fitting.fit import Fit
from pysemwrap.fitting.fitter import Fitter
from pysemwrap.fitting.job import Job
from pysemwrap.fitting.parallel import Workers
from pysemwrap.fitting.plan import Plan
from pysemwrap.io.files import PathLike
from pysemwrap.io.readers import read_data
from pysemwrap.model.columns import find_position
from pysemwrap.model.constraints import Constraints, make_constraints
from pysemwrap.model.method import choose_estimator, choose_missing, make_method
from pysemwrap.model.moments import Moments, sample_from_moments
from pysemwrap.model.request import Request
from pysemwrap.model.rows import sample_from_frame
from pysemwrap.model.spec import ModelInput, make_spec
from pysemwrap.model.table import IDENTIFICATIONS
from pysemwrap.stats.rules import Rule, find_rule

Names = str | Iterable[str]


class Study:
    """A measurement model and the data to test it on. Making one checks the input and fits nothing.

    `model` is lavaan text or `{factor: [items]}`; `data` is a DataFrame, the path of a data file,
    or `Moments`. docs/reference.md describes every option.

    >>> import pysemwrap as sw
    >>> model = "visual =~ x1 + x2 + x3; textual =~ x4 + x5 + x6; speed =~ x7 + x8 + x9"
    >>> sw.Study(model, sw.datasets.holzinger(), group="school").ladder().level
    'metric'
    """

    def __init__(
        self,
        model: ModelInput,
        data: pd.DataFrame | PathLike | Moments,
        *,
        group: Hashable | None = None,
        reference: Hashable | None = None,
        groups: Iterable[Hashable] | None = None,
        min_group_size: int | None = None,
        engine: str = "auto",
        estimator: str | None = None,
        missing: str | None = None,
        likelihood: str = "normal",
        identification: str = "marker",
        orthogonal: bool = False,
        ordered: bool | Names | None = None,
        merge_categories: bool = False,
        reverse: Names | None = None,
        weights: Hashable | None = None,
        cluster: Hashable | None = None,
        wave: Hashable | None = None,
        subject: Hashable | None = None,
        na_values: object = None,
        keep_values: object = None,
        sheet: str | None = None,
        jobs: int | None = None,
        executor: Executor | None = None,
    ) -> None:
        self.engine = choice("engine", engine, ENGINES)
        self._identification = choice("identification", identification, IDENTIFICATIONS)
        if executor is not None and not hasattr(executor, "submit"):
            raise OptionError("executor must be a concurrent.futures.Executor, such as Dask's client.get_executor().")
        if hasattr(executor, "get_executor"):  # a Dask client
            executor = executor.get_executor()  # type: ignore[union-attr]
        self._workers = Workers(None if jobs is None else whole_number("jobs", jobs, 1, 1024), executor)
        spec = make_spec(model, orthogonal)

        def items(names: object, option: str) -> tuple[str, ...]:
            return tuple(spec.items[find_position(name, spec.items, f"In {option}=, item", "the model's items")] for name in as_tuple(names))

        ordinal = (spec.items if ordered else ()) if isinstance(ordered, bool) else items(ordered, "ordered")
        used = choose_estimator(estimator, raw=not isinstance(data, Moments), ordinal=bool(ordinal) and not isinstance(data, Moments), weights=weights is not None, cluster=cluster is not None)
        gaps_by = choose_missing(missing, used)
        self._request = Request(
            group, reference, as_tuple(groups), whole_number("min_group_size", min_group_size or 0, 0), ordinal, merge_categories,
            items(reverse, "reverse"), weights, cluster, wave, subject, as_tuple(na_values), as_tuple(keep_values), gaps_by == "listwise",
        )
        if isinstance(data, str | os.PathLike):
            data = read_data(data, sheet=sheet)
        if isinstance(data, Moments):
            sample = sample_from_moments(data, spec.items, self._request)
        elif isinstance(data, pd.DataFrame):
            sample = sample_from_frame(data, spec.items, self._request)
        else:
            raise DataError(f"data must be a pandas DataFrame, a path or Moments, not {type(data).__name__}.")
        gaps = any(g.has_gaps or (gaps_by == "listwise" and g.dropped) for g in sample.groups)
        self._sample, self._plan = sample, Plan(spec, sample)
        self._method = make_method(used, gaps_by, likelihood, gaps=gaps, design=sample.weighted or sample.clustered)
        raised = estimator is not None and used != estimator.strip().upper()
        self._notes = (*spec.notes, *sample.notes, *["Weights and clusters need robust tests, so MLR was used in place of ML."] * raised)
        self._jobs: dict[str, Job] = {}

    def __repr__(self) -> str:
        spec, sample = self._plan.spec, self._sample
        return (f"<Study: {len(spec.factors)} factors, {len(spec.items)} items, {len(sample.groups)} groups, "
                f"{sample.sizes.sum():,} rows, {self._method.describe()}>")

    def _job_on(self, name: str) -> Job:
        if name not in self._jobs:
            engine, fallback = choose_engine(name)
            engine.check(self._sample, self._method)
            fitter = Fitter(self._plan, self._sample, self._method, engine, self._workers)
            job = self._jobs.setdefault(engine.name, Job(fitter, self._identification, (*fallback, *self._notes)))
            self._jobs[name] = job
        return self._jobs[name]

    @property
    def _job(self) -> Job:
        return self._job_on(self.engine)

    def _rungs(self, free: Names, equal: Names = ()) -> dict[str, Constraints]:
        wanted = make_constraints(self._plan.layout, "configural", free, equal)
        return rungs(self._plan.layout, wanted.free, wanted.equal)

    def fit(self, level: str, free: Names = (), equal: Names = ()) -> Fit:
        """Fit one model. `free` releases exactly what it names; `equal` adds equalities."""
        constraints = make_constraints(self._plan.layout, level, free, equal)
        return self._job.fit(constraints)

    def ladder(self, rule: str | Rule = "cheung2002", free: Names = (), equal: Names = ()) -> Ladder:
        """Fit every level and judge each step. Entries of `equal` join at the first level that allows them."""
        judge, levels = find_rule(rule), self._rungs(free, equal)
        return climb(self._job, judge, levels)
