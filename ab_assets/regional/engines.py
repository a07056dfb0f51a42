"""Where a region's jobs run. An engine only maps a function over jobs, so every engine runs the same code."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Protocol, TypeVar

from ab_assets.config.regions import RegionConfig

Job = TypeVar("Job")
Result = TypeVar("Result")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_MEMORY_PER_WORKER = 400 * 10**6


class Engine(Protocol):
    @property
    def workers(self) -> int: ...

    def map(self, function: Callable[[Job], Result], jobs: Sequence[Job]) -> Iterator[Result]:
        """Results come in the jobs' order."""


class Threads:
    """DuckDB and NumPy let go of the interpreter while they work."""

    def __init__(self, memory: int) -> None:
        self.workers = max(1, min(CORES, memory // _MEMORY_PER_WORKER))

    def map(self, function: Callable[[Job], Result], jobs: Sequence[Job]) -> Iterator[Result]:
        with ThreadPoolExecutor(self.workers) as pool:
            running: deque[Future[Result]] = deque()
            for job in jobs:
                running.append(pool.submit(function, job))
                if len(running) > 2 * self.workers:  # finished results must not pile up
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()


def open_engine(region: RegionConfig, scratch: Path, memory: int) -> AbstractContextManager[Engine]:
    if region.engine == "spark":
        from ab_assets.regional.spark import spark_engine

        return spark_engine(region.spark, scratch)
    return nullcontext(Threads(memory))
