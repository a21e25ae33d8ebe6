"""Reading the images of concurrent requests together. None waits for company: a batch is whatever has queued up."""

import asyncio
import queue
import threading
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from starlette.requests import ClientDisconnect

from glyphsmith.core.errors import ImageError
from glyphsmith.core.results import Reading, Wishes
from glyphsmith.media.loading import Box
from glyphsmith.reading.model import Crop, Model

# Far more than a crop has, and quick to decode.
MOST_PIXELS = 25_000_000
_MOST_AT_ONCE = 32
_SECONDS_BETWEEN_LOOKS = 0.2

Answer = Reading | ImageError
_DROPPED = ImageError("nobody waits for it.")


@dataclass(frozen=True)
class _Job:
    content: bytes
    box: Box | None
    model: Model
    wishes: Wishes
    answer: asyncio.Future[Answer]


class Batcher:
    def __init__(self, threads: int) -> None:
        self._loop = asyncio.get_running_loop()
        self._jobs: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        self._threads = [threading.Thread(target=self._work, daemon=True) for _ in range(threads)]
        for thread in self._threads:
            thread.start()

    @property
    def waiting(self) -> int:
        return self._jobs.qsize()

    async def read(
        self,
        contents: Sequence[bytes],
        box: Box | None,
        model: Model,
        wishes: Wishes,
        has_left: Callable[[], Awaitable[bool]],
    ) -> list[Answer]:
        """The work is dropped once the client `has_left`, or the request is cancelled."""
        jobs = [_Job(content, box, model, wishes, self._loop.create_future()) for content in contents]
        for job in jobs:
            self._jobs.put(job)
        answers = [job.answer for job in jobs]
        try:
            while (await asyncio.wait(answers, timeout=_SECONDS_BETWEEN_LOOKS))[1]:
                if await has_left():
                    raise ClientDisconnect
            return [answer.result() for answer in answers]
        finally:
            for answer in answers:
                answer.cancel()

    def close(self) -> None:
        self._jobs.put(None)
        for thread in self._threads:
            thread.join()

    def _work(self) -> None:
        while True:
            taken = [self._jobs.get()]
            with suppress(queue.Empty):
                while taken[-1] and len(taken) < _MOST_AT_ONCE:
                    taken.append(self._jobs.get_nowait())
            alike = defaultdict(list)
            for job in filter(None, taken):
                alike[job.model, job.wishes].append(job)
            for jobs in alike.values():
                try:
                    answers: Sequence[Answer | Exception] = _read(jobs)
                except Exception as error:  # The requests fail, and the thread goes on.
                    answers = [error] * len(jobs)
                # A second Ctrl-C closes the loop without waiting.
                with suppress(RuntimeError):
                    self._loop.call_soon_threadsafe(_deliver, jobs, answers)
            if taken[-1] is None:
                # For the next thread.
                self._jobs.put(None)
                return


def _read(jobs: Sequence[_Job]) -> list[Answer]:
    crops = list(map(_prepared, jobs))
    # A search can take far longer than the network, so each of those looks first whether it is still wanted.
    model, wishes = jobs[0].model, jobs[0].wishes
    size = 1 if wishes.top > 1 or model.spec.constraint else len(jobs)
    answers: list[Answer] = []
    for start in range(0, len(jobs), size):
        own = [
            _DROPPED if job.answer.done() else crop
            for job, crop in zip(jobs[start : start + size], crops[start : start + size], strict=True)
        ]
        readings = iter(model.read([crop for crop in own if isinstance(crop, Crop)], wishes, is_one_of_many=True))
        answers += [crop if isinstance(crop, ImageError) else next(readings) for crop in own]
    return answers


def _prepared(job: _Job) -> Crop | ImageError:
    if job.answer.done():
        return _DROPPED
    try:
        return job.model.prepare(job.content, job.box, MOST_PIXELS)
    except ImageError as error:
        return error


def _deliver(jobs: Sequence[_Job], answers: Sequence[Answer | Exception]) -> None:
    for job, answer in zip(jobs, answers, strict=True):
        if job.answer.done():
            continue
        if isinstance(answer, Reading | ImageError):
            job.answer.set_result(answer)
        else:
            job.answer.set_exception(answer)
