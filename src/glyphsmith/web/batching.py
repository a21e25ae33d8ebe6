"""Reading the images of concurrent requests together. None waits for company: a batch is whatever has queued up."""

import asyncio
import queue
import threading
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from glyphsmith.errors import ImageError
from glyphsmith.images.loading import Box, Pixels
from glyphsmith.reading.model import Model
from glyphsmith.reading.result import Reading, Wishes

# Far more than a crop has, and quick to decode.
MOST_PIXELS = 25_000_000
_MOST_AT_ONCE = 32

Answer = Reading | ImageError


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

    async def read(self, contents: Sequence[bytes], box: Box | None, model: Model, wishes: Wishes) -> list[Answer]:
        jobs = [_Job(content, box, model, wishes, self._loop.create_future()) for content in contents]
        for job in jobs:
            self._jobs.put(job)
        return [await jobs[0].answer] if len(jobs) == 1 else await asyncio.gather(*(job.answer for job in jobs))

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
                self._loop.call_soon_threadsafe(_deliver, jobs, answers)
            if taken[-1] is None:
                # For the next thread.
                self._jobs.put(None)
                return


def _read(jobs: Sequence[_Job]) -> list[Answer]:
    crops: list[Pixels | ImageError] = []
    for job in jobs:
        try:
            crops.append(job.model.prepare(job.content, job.box, MOST_PIXELS))
        except ImageError as error:
            crops.append(error)
    usable = [crop for crop in crops if not isinstance(crop, ImageError)]
    readings = iter(jobs[0].model.read(usable, jobs[0].wishes, is_one_of_many=True))
    return [crop if isinstance(crop, ImageError) else next(readings) for crop in crops]


def _deliver(jobs: Sequence[_Job], answers: Sequence[Answer | Exception]) -> None:
    for job, answer in zip(jobs, answers, strict=True):
        if job.answer.done():
            continue
        if isinstance(answer, Reading | ImageError):
            job.answer.set_result(answer)
        else:
            job.answer.set_exception(answer)
