"""Worker processes that fill batches ahead of the trainer."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool

import cv2

from glyphsmith.core.errors import GlyphsmithError
from glyphsmith.data.loading import Batch, Order, fill
from glyphsmith.document.page import Problem

_AHEAD_FOR_EACH_WORKER = 3


def _start() -> None:
    # Ctrl-C reaches every process of the terminal, and is the trainer's to answer.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    cv2.setNumThreads(1)
    threading.Thread(target=_end_with_trainer, daemon=True).start()


def _end_with_trainer() -> None:
    """A trainer that was killed cannot dismiss its workers."""
    if trainer := multiprocessing.parent_process():
        trainer.join()
        os._exit(1)


class Workers:
    """Always spawned, as on Windows and macOS. Each is sent only its batch, so memory does not grow with the data."""

    def __init__(self, count: int, order_for: Callable[[int], Order]) -> None:
        self._pool = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _start)
        self._ahead, self._order_for = count * _AHEAD_FOR_EACH_WORKER, order_for
        self._pending: dict[int, Future[tuple[list[Batch], list[Problem]]]] = {}

    def take(self, step: int) -> tuple[list[Batch], list[Problem]]:
        try:
            for coming in range(step, step + self._ahead):
                if coming not in self._pending:
                    self._pending[coming] = self._pool.submit(fill, self._order_for(coming))
            return self._pending.pop(step).result()
        except BrokenProcessPool as error:
            raise GlyphsmithError(
                "A worker process ended unexpectedly. In a Python script, call `train` under "
                '`if __name__ == "__main__":`. Otherwise memory may have run out: try --set workers=0.'
            ) from error

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
