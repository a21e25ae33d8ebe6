"""Ending connections well: none stays open for ever, and an early answer is not lost to a reset."""

import asyncio
from contextlib import suppress
from typing import Any

from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.protocols.http.h11_impl import H11Protocol

from glyphsmith.web.access import error_response
from glyphsmith.web.common import BODY_SECONDS

HEADER_SECONDS = 10.0
_MOST_DISCARDED_BYTES = 1_000_000_000
# A client that has sent nothing for this long has read its answer, or waits for it.
_QUIET_SECONDS = 2.0


class HeaderTimeoutProtocol(H11Protocol):
    """Closes a connection whose next request does not arrive in time. uvicorn waits for ever once a byte has come."""

    _deadline_timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._watch()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        self._watch()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._stop_watching()

    def _watch(self) -> None:
        if self.cycle is not None and not self.cycle.response_complete:
            self._stop_watching()
        elif self._deadline_timer is None:
            self._deadline_timer = self.loop.call_later(HEADER_SECONDS, self.transport.close)

    def _stop_watching(self) -> None:
        if self._deadline_timer:
            self._deadline_timer.cancel()
            self._deadline_timer = None


class DrainMiddleware:
    """Sends an early answer at once, and then discards the rest of the request before the connection may close.

    Most clients write a whole body before they read. Closing on them would give a reset in place of the answer.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        is_arriving = any(name in (b"content-length", b"transfer-encoding") for name, _ in scope["headers"])
        has_answered = False

        async def receive_noting_end() -> Message:
            nonlocal is_arriving
            message = await receive()
            is_arriving = message.get("more_body", False)
            return message

        async def send_then_discard(message: Message) -> None:
            nonlocal has_answered
            has_answered = True
            if is_arriving and message["type"] == "http.response.body" and not message.get("more_body"):
                await send({**message, "more_body": True})
                await _discard(receive)
                message = {"type": "http.response.body"}
            await send(message)

        try:
            await self._app(scope, receive_noting_end, send_then_discard)
        except asyncio.CancelledError:
            # uvicorn cancels what is left when it stops, and would answer in plain text.
            if not has_answered:
                response = error_response(503, "The server is stopping. Send the request again later.")
                await response(scope, receive, send)


async def _discard(receive: Receive) -> None:
    size = 0
    with suppress(TimeoutError):
        async with asyncio.timeout(BODY_SECONDS):
            while size < _MOST_DISCARDED_BYTES:
                message = await asyncio.wait_for(receive(), _QUIET_SECONDS)
                if not message.get("more_body"):
                    return
                size += len(message.get("body", b""))
