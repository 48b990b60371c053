"""The executors that read bags and run the E-step: this machine's cores, or a Dask cluster."""

from __future__ import annotations

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import (
    BrokenExecutor,
    Executor,
    Future,
    ProcessPoolExecutor,
    ThreadPoolExecutor,
)
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from tqdm import tqdm

from hpomdp_localizer.errors import HpomdpError

_RESUME = "the same command resumes"


def workers(jobs: int | None = None, dask: str = "") -> AbstractContextManager[Executor | None]:
    """`jobs` processes, by default one a core, or those of the Dask scheduler at an address."""
    if dask:
        return _cluster(dask)
    return nullcontext() if jobs == 1 else _processes(jobs)


@contextmanager
def _processes(jobs: int | None) -> Iterator[Executor]:
    if _importing_main():
        raise HpomdpError('a script must start workers under `if __name__ == "__main__":`')
    others = set(multiprocessing.active_children())
    # Forking would copy the state of a ROS node's threads, locks and all.
    pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), _follow_parent)
    try:
        yield pool
    except BrokenExecutor as error:
        cause = "a worker died, of an error above or for lack of memory"
        raise HpomdpError(f"{cause}; {_RESUME}") from error
    finally:
        for worker in set(multiprocessing.active_children()) - others:
            worker.terminate()  # rather than wait for a task that nobody wants
        pool.shutdown(cancel_futures=True)


def _importing_main() -> bool:
    """Whether this is a new worker, which runs its parent's script before it takes any task."""
    spawned = multiprocessing.current_process().name != "MainProcess"
    return spawned and multiprocessing.parent_process() is None


def _follow_parent() -> None:
    """Have a worker leave Ctrl-C to its parent, and end with it however that ends."""

    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    tqdm.set_lock(threading.RLock())  # its own is a semaphore, which a terminated worker would leak
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=wait, daemon=True).start()


@contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise HpomdpError("Dask is not installed: pip install distributed") from error
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise HpomdpError(f"cannot reach a Dask scheduler at {address}: {error}") from error
    with client:
        try:
            yield client.get_executor(pure=False)
        except KilledWorker as error:
            raise HpomdpError(f"a task kept killing Dask workers; {_RESUME}") from error


class ProgressExecutor(Executor):
    """Hands tasks to `executor`, or to one thread, and shows on a terminal how many are done."""

    def __init__(self, executor: Executor | None, tasks: int, shown: bool) -> None:
        self._own = ThreadPoolExecutor(1)  # it starts no thread unless it is used
        self._executor = executor or self._own
        self._bar = tqdm(total=tasks, unit=" pieces", leave=False, disable=None if shown else True)

    def begin(self, title: str) -> None:
        """Start the bar anew."""
        self._bar.set_description(title, refresh=False)
        self._bar.reset()

    def submit(self, task: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future = self._executor.submit(task, *args, **kwargs)
        future.add_done_callback(lambda _: self._bar.update())
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """An executor that was given stays open."""
        self._own.shutdown(wait, cancel_futures=True)
        self._bar.close()
