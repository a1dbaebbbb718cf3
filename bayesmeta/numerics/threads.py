"""Compiled code releases Python's lock, so threads spread it over the cores."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor


def in_threads[Job, Result](work: Callable[[Job], Result], jobs: Iterable[Job]) -> list[Result]:
    """The results in order. An interrupt drops the jobs that have not started."""
    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count())
    try:
        return list(pool.map(work, jobs))
    finally:
        pool.shutdown(cancel_futures=True)
