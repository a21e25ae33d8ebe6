"""Processes that prepare the coming steps' batches ahead of the trainer."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, Generic, TypeVar

import cv2

from glyphsmith.core.messages import GlyphsmithError

_Request = TypeVar("_Request")
_Made = TypeVar("_Made")
_AHEAD_FOR_EACH_WORKER = 3
# In a worker, what it does with each request.
_load: Callable[[Any], Any]


def _start(load: Callable[[Any], Any]) -> None:
    global _load
    _load = load
    # Ctrl-C reaches every process of the terminal, and is the trainer's to answer.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    cv2.setNumThreads(1)
    threading.Thread(target=_end_with_trainer, daemon=True).start()


def _end_with_trainer() -> None:
    """A trainer that was killed cannot dismiss its workers."""
    if trainer := multiprocessing.parent_process():
        trainer.join()
        os._exit(1)


def _answer(request: Any) -> Any:
    return _load(request)


class Workers(Generic[_Made]):
    """Always spawned, as on Windows and macOS. Each gets its own copy of `load`, once, and then only requests.

    With a `count` of 0, the trainer's own process does the work.
    """

    def __init__(self, count: int, load: Callable[[_Request], _Made], request_for: Callable[[int], _Request]) -> None:
        spawning = multiprocessing.get_context("spawn")
        self._pool = ProcessPoolExecutor(count, spawning, _start, (load,)) if count else None
        self._ahead, self._load, self._request_for = count * _AHEAD_FOR_EACH_WORKER, load, request_for
        self._pending: dict[int, Future[_Made]] = {}

    def take(self, step: int) -> _Made:
        if not self._pool:
            return self._load(self._request_for(step))
        try:
            for coming in range(step, step + self._ahead):
                if coming not in self._pending:
                    self._pending[coming] = self._pool.submit(_answer, self._request_for(coming))
            return self._pending.pop(step).result()
        except BrokenProcessPool as error:
            raise GlyphsmithError(
                "A worker process ended unexpectedly. In a Python script, call `train` under "
                '`if __name__ == "__main__":`. Otherwise memory may have run out: try --set workers=0.'
            ) from error

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)
