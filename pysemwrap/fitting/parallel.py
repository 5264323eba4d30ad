"""Run many independent tasks on the local cores or on a user's executor."""

import math
import pickle
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, as_completed
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

from pysemwrap.engines.base import Engine
from pysemwrap.errors import OptionError, whole_number
from pysemwrap.fitting.blas import one_blas_thread
from pysemwrap.io.progress import progress

Item = TypeVar("Item")
Output = TypeVar("Output")

_BATCHES = 48  # for an executor; each carries the shared data once
_BATCH_SECONDS = 0.4  # for a local helper process


@dataclass(frozen=True)
class Workers:
    jobs: int | None = None
    executor: Executor | None = None

    @property
    def count(self) -> int:
        return self.jobs or _cores()


def make_workers(jobs: object, executor: Any) -> Workers:
    if hasattr(executor, "get_executor"):  # a Dask client
        executor = executor.get_executor()
    if executor is not None and not hasattr(executor, "submit"):
        raise OptionError(
            "executor must be a concurrent.futures.Executor, such as Dask's client.get_executor()."
        )
    return Workers(None if jobs is None else whole_number("jobs", jobs, 1, 1024), executor)


@cache
def _cores() -> int:
    from joblib import cpu_count  # respects the limits of containers and schedulers

    return int(cpu_count())


def run_tasks(
    function: Callable[[Any, Item], Output],
    shared: object,
    items: Sequence[Item],
    workers: Workers,
    engine: Engine,
    label: str,
    seconds_each: float = 0.0,
) -> list[Output]:
    """`function(shared, item)` for each item, in order. Results never depend on who ran them."""
    with progress(label, len(items)) as advance, one_blas_thread:
        if workers.executor is not None:
            return _on_executor(workers.executor, function, shared, items, advance)
        if workers.jobs == 1 or len(items) < 2:
            return [_counted(function(shared, item), advance) for item in items]
        return _Crew(function, shared, items, engine, advance).run(workers, seconds_each)


def _counted(result: Output, advance: Callable[[int], None]) -> Output:
    advance(1)
    return result


def _run_batch(payload: bytes, items: Sequence[Any]) -> list[Any]:
    function, shared = pickle.loads(payload)
    with one_blas_thread:
        return [function(shared, item) for item in items]


def _on_executor(
    executor: Executor,
    function: Callable[[Any, Any], Any],
    shared: object,
    items: Sequence[Any],
    advance: Callable[[int], None],
) -> list[Any]:
    payload, size = pickle.dumps((function, shared)), max(1, math.ceil(len(items) / _BATCHES))
    futures = {
        executor.submit(_run_batch, payload, items[low : low + size]): low
        for low in range(0, len(items), size)
    }
    results: list[Any] = [None] * len(items)
    try:
        for future in as_completed(futures):
            part = slice(futures[future], futures[future] + size)
            # A batch lost with its worker is run here; a real error then shows itself.
            lost = future.cancelled() or future.exception() is not None
            results[part] = (
                [function(shared, item) for item in items[part]] if lost else future.result()
            )
            advance(len(items[part]))
    finally:
        for future in futures:
            future.cancel()
    return results


class _Crew:
    """The calling thread starts at once; helpers join if the work left pays for starting them."""

    def __init__(
        self,
        function: Callable[[Any, Any], Any],
        shared: object,
        items: Sequence[Any],
        engine: Engine,
        advance: Callable[[int], None],
    ) -> None:
        self.function, self.shared, self.items = function, shared, items
        self.engine, self.advance = engine, advance
        self.waiting = deque(range(len(items)))
        self.results: list[Any] = [None] * len(items)
        self.changed = threading.Condition()
        self.working: set[int] = set()  # the helper threads that hold a batch
        self.seconds_each = 0.0
        self.helped = False

    def run(self, workers: Workers, seconds_each: float) -> list[Any]:
        self.seconds_each, times = seconds_each, []
        worthwhile = 1.5 * self.engine.startup_seconds() + 0.02
        # A task can turn out long before any has ended to show it.
        alarm = threading.Timer(worthwhile / 2, self._call_helpers, [workers])
        if self.engine.waits_outside_python:
            alarm.start()
        try:
            while True:
                with self.changed:
                    self.changed.wait_for(lambda: self.waiting or not self.working)
                    if not self.waiting:
                        return self.results
                    position = self.waiting.popleft()
                if self.seconds_each * (1 + len(self.waiting)) > worthwhile:
                    self._call_helpers(workers)
                began = time.perf_counter()
                self.results[position] = self.function(self.shared, self.items[position])
                times.append(time.perf_counter() - began)
                if len(times) > 1:  # the first task also pays for imports
                    self.seconds_each = (sum(times) - times[0]) / (len(times) - 1)
                self.advance(1)
        finally:
            alarm.cancel()
            with self.changed:
                self.waiting.clear()
                self.engine.interrupt(self.working)

    def _call_helpers(self, workers: Workers) -> None:
        with self.changed:
            count = 0 if self.helped else min(workers.count - 1, len(self.waiting))
            self.helped = True
        for _ in range(count):
            threading.Thread(target=self._help, args=(count,), daemon=True).start()

    def _help(self, helpers: int) -> None:
        """Whatever goes wrong here, the batch goes back, and the calling thread meets the error
        itself.
        """
        batch: list[int] = []
        try:
            run = self._runner(helpers)
            while batch := self._take(helpers):
                for position, result in zip(
                    batch, run([self.items[i] for i in batch]), strict=True
                ):
                    self.results[position] = result
                self.advance(len(batch))
        except Exception:
            with self.changed:
                self.waiting.extend(batch)
                self.working.discard(threading.get_ident())
                self.changed.notify_all()

    def _take(self, helpers: int) -> list[int]:
        with self.changed:
            size = (
                1
                if self.engine.waits_outside_python
                else min(_BATCH_SECONDS / self.seconds_each, len(self.waiting) / (helpers + 2))
            )
            batch = [self.waiting.popleft() for _ in range(min(len(self.waiting), math.ceil(size)))]
            (self.working.add if batch else self.working.discard)(threading.get_ident())
            self.changed.notify_all()
        return batch

    def _runner(self, helpers: int) -> Callable[[list[Any]], list[Any]]:
        if self.engine.waits_outside_python:
            self.engine.warm_up(helpers)
            return lambda items: [self.function(self.shared, item) for item in items]
        from joblib.externals.loky import get_reusable_executor

        pool = get_reusable_executor(max_workers=helpers, timeout=60)
        pool.submit(self.engine.warm_up, helpers).result()
        payload = pickle.dumps((self.function, self.shared))
        return lambda items: pool.submit(_run_batch, payload, items).result()
