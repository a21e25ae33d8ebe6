"""Reading the crops of concurrent requests together. None waits for company: a batch is whatever has queued up."""

import asyncio
import queue
import threading
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from starlette.requests import ClientDisconnect

from glyphsmith.core.errors import ImageError
from glyphsmith.document.reading import Reading, ReadOptions
from glyphsmith.media.loading import Box
from glyphsmith.modelfile.spec import ModelSpec
from glyphsmith.pipeline.crop import Crop
from glyphsmith.pipeline.reader import Reader
from glyphsmith.web.uploads import Content

# Far more than a crop has, and quick to decode.
MOST_PIXELS = 25_000_000
_MOST_AT_ONCE = 32
_SECONDS_BETWEEN_LOOKS = 0.2

Answer = Reading | ImageError


@dataclass(frozen=True)
class Method:
    """How an image is to be read. Images with equal methods share a batch."""

    reader: Reader
    options: ReadOptions
    may_search: bool


@dataclass(frozen=True)
class _Job:
    content: Content
    box: Box | None
    method: Method
    answer: asyncio.Future[Answer]


class Batcher:
    def __init__(self, spec: ModelSpec, threads: int) -> None:
        self._spec = spec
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
        contents: Sequence[Content],
        box: Box | None,
        method: Method,
        has_left: Callable[[], Awaitable[bool]],
    ) -> list[Answer]:
        """The work is dropped once the client `has_left`, or the request is cancelled."""
        jobs = [_Job(content, box, method, self._loop.create_future()) for content in contents]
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
                alike[job.method].append(job)
            for method, jobs in alike.items():
                try:
                    answers: Sequence[Answer | Exception] = self._read(jobs, method)
                except Exception as error:  # The requests fail, and the thread goes on.
                    answers = [error] * len(jobs)
                # A second Ctrl-C closes the loop without waiting.
                with suppress(RuntimeError):
                    self._loop.call_soon_threadsafe(_deliver, jobs, answers)
            if taken[-1] is None:
                # For the next thread.
                self._jobs.put(None)
                return

    def _read(self, jobs: Sequence[_Job], method: Method) -> list[Answer]:
        # A search can take far longer than the network, so each of those looks first whether it is still wanted.
        if method.may_search and len(jobs) > 1:
            return [answer for job in jobs for answer in self._read([job], method)]
        crops = [self._load(job) for job in jobs]
        readings = method.reader.read_many(crops, top=method.options.top, characters=method.options.characters)
        # The kind of error decides the response's status.
        return [
            crop if isinstance(crop, ImageError) else reading for crop, reading in zip(crops, readings, strict=True)
        ]

    def _load(self, job: _Job) -> Crop | ImageError:
        if job.answer.done():
            return ImageError("nobody waits for it.")
        try:
            return Crop.load(job.content, self._spec, job.box, MOST_PIXELS)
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
