"""Where jobs run: in this process, in local worker processes, or on a Dask cluster."""

import os
import signal
import threading
import time
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import BrokenExecutor, as_completed
from typing import Any

from bayesmeta.errors import InputError

_MOST_LOSSES = 2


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
    """Each job with its result, as it finishes. A lost worker's jobs run again. Closing it stops the rest."""
    from joblib.externals import loky

    workers = min(workers or loky.cpu_count(), len(jobs))
    if client is None and workers <= 1:
        yield from ((job, work(job)) for job in jobs)
        return
    waiting = dict(enumerate(jobs))
    for losses_left in range(_MOST_LOSSES, -1, -1):
        if client is None:
            pool = loky.ProcessPoolExecutor(workers, initializer=_serve, initargs=(os.getpid(),))
            stopping = {"kill_workers": True}
        else:
            pool, stopping = client.get_executor(pure=False), {"wait": False}
        try:
            futures = {pool.submit(work, job): number for number, job in waiting.items()}
            for future in as_completed(futures):
                result = future.result()
                yield waiting.pop(futures[future]), result
            return
        except BrokenExecutor:
            if not losses_left:
                raise InputError(
                    f"Worker processes were killed {_MOST_LOSSES + 1} times, probably for want of memory. Use fewer "
                    "workers (--workers). With a store, or --out, the same call resumes."
                ) from None
        finally:
            pool.shutdown(**stopping)
