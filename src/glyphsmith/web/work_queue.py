"""The service's threads. Requests take turns, and none waits for company: a batch is whatever has queued up."""

import asyncio
import threading
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

from starlette.requests import ClientDisconnect

_Item = TypeVar("_Item")
_Made = TypeVar("_Made")
HasLeft = Callable[[], Awaitable[bool]]
# It gives an answer for each item, but may give up once its second argument says that nobody waits for any.
_Work = Callable[[list[_Item], Callable[[], bool]], Sequence[_Made]]
# Room for a phone's 50 megapixels. It also bounds all the pages that are being read at once.
MOST_WHOLE_PIXELS = 52_000_000
_SECONDS_BETWEEN_LOOKS = 0.2


@dataclass(eq=False)
class _Turn:
    work: _Work[Any, Any]
    item: Any
    batch_size: int
    pixels: int
    answer: asyncio.Future[Any]
    is_dropped: bool = False


class WorkQueue:
    """A turn needs a free thread, and room in memory for the pixels that it decodes."""

    def __init__(self, thread_count: int) -> None:
        self.thread_count, self._threads = thread_count, list[threading.Thread]()
        self._turns, self._changed = deque[_Turn](), threading.Condition()
        self._pixels_in_use, self._is_closing = 0, False

    @property
    def waiting(self) -> int:
        return len(self._turns)

    async def map(
        self,
        work: _Work[_Item, _Made],
        items: Sequence[_Item],
        has_left: HasLeft,
        batch_size: int = 1,
        pixels: int = 0,
    ) -> list[_Made]:
        """Items share a batch if their `work` is equal. Those of a client that `has_left` are dropped."""
        loop = asyncio.get_running_loop()
        turns = [_Turn(work, item, batch_size, pixels, loop.create_future()) for item in items]
        answers = [turn.answer for turn in turns]
        # Not before, since an app may be made in one process and run in another.
        while len(self._threads) < self.thread_count:
            self._threads.append(threading.Thread(target=self._work, daemon=True))
            self._threads[-1].start()
        with self._changed:
            self._turns += turns
            self._changed.notify(len(turns))
        try:
            while (await asyncio.wait(answers, timeout=_SECONDS_BETWEEN_LOOKS))[1]:
                if await has_left():
                    self._drop(turns)
                    # The request's files stay open for what has begun.
                    await asyncio.wait(answers)
                    raise ClientDisconnect
        except asyncio.CancelledError:
            self._drop(turns)
            raise
        return [answer.result() for answer in answers]

    def close(self) -> None:
        with self._changed:
            self._is_closing = True
            self._changed.notify_all()
        while self._threads:
            self._threads.pop().join()
        self._is_closing = False

    def _drop(self, turns: Sequence[_Turn]) -> None:
        with self._changed:
            for turn in turns:
                turn.is_dropped = True
            for turn in set(turns).intersection(self._turns):
                self._turns.remove(turn)
                turn.answer.cancel()
            self._changed.notify_all()

    def _work(self) -> None:
        while batch := self._next_batch():
            self._do(batch)
            # An idle thread would keep the files.
            del batch

    def _do(self, batch: list[_Turn]) -> None:
        first = batch[0]
        try:
            answers = first.work([turn.item for turn in batch], lambda: all(turn.is_dropped for turn in batch))
        except Exception as error:  # The requests fail, and the thread goes on.
            answers = [error] * len(batch)
        # A second Ctrl-C closes the loop without waiting.
        with suppress(RuntimeError):
            first.answer.get_loop().call_soon_threadsafe(_deliver, batch, answers)
        if first.pixels:
            with self._changed:
                self._pixels_in_use -= first.pixels
                self._changed.notify_all()

    def _next_batch(self) -> list[_Turn]:
        with self._changed:
            self._changed.wait_for(lambda: self._is_closing or (self._turns and self._has_room(self._turns[0])))
            if self._is_closing:
                return []
            first = self._turns[0]
            alike = (turn for turn in self._turns if (turn.work, turn.batch_size) == (first.work, first.batch_size))
            for turn in (batch := list(islice(alike, first.batch_size))):
                self._turns.remove(turn)
            self._pixels_in_use += first.pixels
            return batch

    def _has_room(self, turn: _Turn) -> bool:
        return not self._pixels_in_use or self._pixels_in_use + turn.pixels <= MOST_WHOLE_PIXELS


def _deliver(batch: Sequence[_Turn], answers: Sequence[Any]) -> None:
    for at, turn in enumerate(batch):
        if turn.is_dropped:
            turn.answer.cancel()
        elif isinstance(answers[at], Exception):
            turn.answer.set_exception(answers[at])
        else:
            turn.answer.set_result(answers[at])
