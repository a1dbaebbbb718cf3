"""Where jobs run: in this process, in local worker processes, or on a Dask cluster."""

import os
import signal
import threading
import time
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import as_completed
from typing import Any


def _serve(parent: int) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def finishing[Job, Result](
    work: Callable[[Job], Result], jobs: Sequence[Job], workers: int | None, client: Any
) -> Generator[tuple[Job, Result]]:
    """Each job with its result, as it finishes. Closing the generator stops the rest."""
    from joblib.externals import loky

    workers = min(workers or loky.cpu_count(), len(jobs))
    if client is None and workers <= 1:
        yield from ((job, work(job)) for job in jobs)
        return
    if client is None:
        pool = loky.ProcessPoolExecutor(workers, initializer=_serve, initargs=(os.getpid(),))
        stopping = {"kill_workers": True}
    else:
        pool, stopping = client.get_executor(pure=False), {"wait": False}
    try:
        futures = {pool.submit(work, job): job for job in jobs}
        for future in as_completed(futures):
            yield futures[future], future.result()
    finally:
        pool.shutdown(**stopping)
