"""Receiving the files of a request. Large ones wait on disk, so that memory does not grow with the clients."""

import tempfile
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from fastapi import HTTPException, Request
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from glyphsmith.web.common import BODY_SECONDS, limited_body

Content = bytes | Path
_MOST_BYTES_IN_MEMORY = 200_000


@dataclass(frozen=True)
class Limits:
    body_bytes: int = 500_000_000
    body_bytes_of_crops: int = 20_000_000
    body_seconds: float = BODY_SECONDS
    images_in_request: int = 256
    # Of all requests that are being received or read.
    images_in_all: int = 1024
    bytes_in_all: int = 4_000_000_000


@dataclass
class InFlight:
    """What all requests hold together. Only the event loop touches it."""

    limits: Limits
    images: int = 0
    size: int = 0


class _Parser(MultiPartParser):
    """Starlette's drops a part that is cut short, and says nothing."""

    has_ended, spool_max_size = False, _MOST_BYTES_IN_MEMORY

    def on_end(self) -> None:
        self.has_ended = True


class Upload:
    """One request's files, and its place in the queue, until it is closed. It has `names` if it is multipart."""

    def __init__(self, request: Request, in_flight: InFlight) -> None:
        self.request, self._in_flight, self.limits = request, in_flight, in_flight.limits
        self._images = self._size = 0
        self._open = ExitStack()
        self.names: list[str] = []
        self.contents: list[Content] = []

    def close(self) -> None:
        self._in_flight.images -= self._images
        self._in_flight.size -= self._size
        self._open.close()

    async def receive(self, most_bytes: int) -> None:
        self._take(1, 0)
        chunks = self._chunks(most_bytes)
        if self.request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
            await self._receive_parts(chunks)
        else:
            self.contents.append(await self._kept(chunks))

    def _take(self, images: int, size: int) -> None:
        held, limits = self._in_flight, self.limits
        if held.images + images > limits.images_in_all or held.size + size > limits.bytes_in_all:
            raise HTTPException(503, "The queue is full. Try again in a moment.", {"retry-after": "1"})
        held.images, held.size = held.images + images, held.size + size
        self._images, self._size = self._images + images, self._size + size

    async def _chunks(self, most_bytes: int) -> AsyncGenerator[bytes, None]:
        async for chunk in limited_body(self.request, most_bytes, self.limits.body_seconds):
            self._take(0, len(chunk))
            yield chunk

    async def _receive_parts(self, chunks: AsyncGenerator[bytes, None]) -> None:
        parser = _Parser(self.request.headers, chunks, max_files=self.limits.images_in_request)
        try:
            form = await parser.parse()
        except (MultiPartException, ValueError) as error:
            cause = getattr(error, "message", error)
            raise HTTPException(400, f"The multipart body cannot be used: {cause}") from None
        try:
            if not parser.has_ended:
                raise HTTPException(
                    400, "The multipart body is cut short: it lacks its closing boundary. Send it again."
                )
            files = [part for _, part in form.multi_items() if isinstance(part, UploadFile)]
            if not files or len(files) < len(form.multi_items()):
                raise HTTPException(
                    400, "Every part of a multipart body must be a file. Put options in the URL's query."
                )
            self._take(len(files) - 1, 0)
            for file in files:
                self.names.append(file.filename or "")
                self.contents.append(await self._kept(_chunks_of(file)))
        finally:
            await form.close()

    async def _kept(self, chunks: AsyncIterator[bytes]) -> Content:
        start = b""
        async for chunk in chunks:
            if len(start := start + chunk) > _MOST_BYTES_IN_MEMORY:
                break
        else:
            return start
        path = self._folder / str(len(self.contents))
        with path.open("wb") as file:
            file.write(start)
            async for chunk in chunks:
                file.write(chunk)
        return path

    @cached_property
    def _folder(self) -> Path:
        return Path(self._open.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))


async def _chunks_of(file: UploadFile) -> AsyncIterator[bytes]:
    while chunk := await file.read(1 << 20):
        yield chunk
