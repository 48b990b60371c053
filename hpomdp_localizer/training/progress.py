"""A progress bar for each pass of EM."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import Any

from tqdm import tqdm


class Watched(Executor):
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
