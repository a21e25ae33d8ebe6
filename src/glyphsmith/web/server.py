"""Running a server: with a token wherever others could reach it, and with connections that end well."""

import asyncio
import ctypes
import ipaddress
import platform
import re
import secrets
import socket
import threading
from collections.abc import Iterable
from concurrent import futures
from contextlib import AbstractContextManager, ExitStack, suppress
from typing import Any, Self

import uvicorn
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.protocols.http.h11_impl import H11Protocol

from glyphsmith.core.messages import UNSTOPPABLE_THREAD, RefusedError, log
from glyphsmith.web.access import AccessMiddleware, error_response
from glyphsmith.web.common import BODY_SECONDS

_SECONDS_TO_FINISH = 10
# On Windows, Ctrl-C cannot end a wait.
_SECONDS_BETWEEN_LOOKS = 0.25
# glibc's options for `mallopt`.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
HEADER_SECONDS = 10.0
_MOST_DISCARDED_BYTES = 1_000_000_000
# A client that has sent nothing for this long has read its answer, or waits for it.
_QUIET_SECONDS = 2.0


class Listener:
    """A bound socket, with the `token` that its callers need and the host `names` that they may ask for."""

    def __init__(self, host: str, port: int, token: str | None, allow_host: str | Iterable[str]) -> None:
        # The system would take what is left of a larger one.
        if not 0 <= port <= 65535:
            raise RefusedError(f"There is no port {port}. Give one up to 65535, or 0 for a free one.")
        try:
            family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
            self.token = token_for(str(address[0]), token)
            self.socket = socket.create_server(address, family=family, backlog=2048)
        except (OSError, UnicodeError) as error:
            cause = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
            raise RefusedError(
                f"Cannot listen on {host}, port {port}: {cause}. Give another --host or --port."
            ) from error
        # asyncio sets this only for sockets that it made. Without it, each small answer waits for an acknowledgement.
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        names = [allow_host] if isinstance(allow_host, str) else allow_host
        self.names = [*names, host, *([socket.gethostname()] if self.token else [])]
        bound, self.port, *_ = self.socket.getsockname()
        shown = socket.gethostname() if ipaddress.ip_address(bound).is_unspecified else bound
        query = f"?token={self.token}" if self.token else ""
        self.url = f"http://{f'[{shown}]' if ':' in shown else shown}:{self.port}/{query}"


class Server(AbstractContextManager["Server"]):
    """What `serve` and `label` return. Leaving its `with` block stops it, and so does the end of your program.

    >>> with serve("run", port=0, wait=False) as server:
    ...     httpx.post(server.url + "read", content=Path("plate.jpg").read_bytes()).json()["text"]
    'AB 1234'

    `url` is its page's address, which ends with the `token` if it has one. `port` is the one that it listens on.
    """

    def __init__(self, app: ASGIApp, listener: Listener, purpose: str, companions: ExitStack | None = None) -> None:
        self.url, self.port, self.token, self._purpose = listener.url, listener.port, listener.token, purpose
        config = uvicorn.Config(
            DrainMiddleware(AccessMiddleware(app, listener.token, listener.names)),
            # httptools is a fifth faster than h11, but takes headers of any size.
            http=HeaderTimeoutProtocol,
            access_log=False,
            server_header=False,
            # Its own would close the program's handlers.
            log_config=None,
            log_level="warning",
            ws="none",
            proxy_headers=False,
            timeout_graceful_shutdown=_SECONDS_TO_FINISH,
        )
        self._uvicorn, self._ended = uvicorn.Server(config), futures.Future[None]()

        def run() -> None:
            try:
                with listener.socket, companions or ExitStack():
                    self._uvicorn.run([listener.socket])
                self._ended.set_result(None)
            except BaseException as error:
                self._ended.set_exception(error)

        # A notebook's own thread runs an event loop already.
        threading.Thread(target=run, name=UNSTOPPABLE_THREAD, daemon=True).start()

    def wait(self) -> Self:
        """Print its address, and serve until Ctrl-C, or until another thread stops it."""
        with self:
            log.info("%s Ctrl-C stops it.", self._purpose)
            print(self.url, flush=True)
            _give_back_large_blocks()
            self._join()
        return self

    def stop(self) -> None:
        """Requests that have begun get 10 seconds to finish. It returns when the port is free."""
        self._uvicorn.should_exit = True
        self._join()

    def _join(self) -> None:
        while not futures.wait([self._ended], _SECONDS_BETWEEN_LOOKS).done:
            pass
        self._ended.result()

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def __repr__(self) -> str:
        return f"<Server at {self.url}>"


def _give_back_large_blocks() -> None:
    """glibc would keep freed pages of up to 32 MB for each thread, and a server's memory would creep up."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 4 << 20)
        mallopt(_M_TRIM_THRESHOLD, 16 << 20)


def token_for(address: str, given: str | None) -> str | None:
    if given is not None and not re.fullmatch(r"[A-Za-z0-9._~-]{16,200}", given):
        raise RefusedError("A token must be 16 or more letters, digits, - or _. Leave it unset to have one made.")
    return given or (None if ipaddress.ip_address(address).is_loopback else secrets.token_urlsafe(24))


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
