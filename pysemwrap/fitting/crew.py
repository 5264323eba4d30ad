"""Share tasks between the calling thread and local helpers."""

import math
import pickle
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

from pysemwrap.engines.base import Engine
from pysemwrap.fitting.blas import one_blas_thread

_BATCH_SECONDS = 0.4  # for a local helper process


def run_batch(payload: bytes, items: Sequence[Any]) -> list[Any]:
    function, shared = pickle.loads(payload)
    with one_blas_thread:
        return [function(shared, item) for item in items]


class Crew:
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

    def run(self, cores: int, seconds_each: float) -> list[Any]:
        self.seconds_each, times = seconds_each, []
        worthwhile = 1.5 * self.engine.startup_seconds() + 0.02
        # A task can turn out long before any has ended to show it.
        alarm = threading.Timer(worthwhile / 2, self._call_helpers, [cores])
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
                    self._call_helpers(cores)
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

    def _call_helpers(self, cores: int) -> None:
        with self.changed:
            count = 0 if self.helped else min(cores - 1, len(self.waiting))
            self.helped = True
        for _ in range(count):
            threading.Thread(target=self._help, args=(count,), daemon=True).start()

    def _help(self, helpers: int) -> None:
        """If anything fails, the batch goes back, and the calling thread meets the error."""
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
        return lambda items: pool.submit(run_batch, payload, items).result()
