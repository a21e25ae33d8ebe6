"""Listening on an address, with a token wherever others could reach it."""

import ctypes
import ipaddress
import platform
import re
import secrets
import socket
from collections.abc import Sequence
from dataclasses import dataclass

import uvicorn
from starlette.types import ASGIApp

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.messages import log
from glyphsmith.web.access import AccessMiddleware
from glyphsmith.web.connections import DrainMiddleware, HeaderTimeoutProtocol

_SECONDS_TO_FINISH = 10
# glibc's options for `mallopt`.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


@dataclass(frozen=True)
class Listener:
    socket: socket.socket
    token: str | None
    names: Sequence[str]

    @property
    def port(self) -> int:
        return int(self.socket.getsockname()[1])

    @property
    def url(self) -> str:
        host, port, *_ = self.socket.getsockname()
        if ipaddress.ip_address(host).is_unspecified:
            host = socket.gethostname()
        if ":" in host:
            host = f"[{host}]"
        query = f"?token={self.token}" if self.token else ""
        return f"http://{host}:{port}/{query}"

    def run(self, app: ASGIApp, purpose: str) -> None:
        """Until a signal. Requests that have begun are answered first."""
        log.info("%s Ctrl-C stops it.", purpose)
        print(self.url, flush=True)
        _give_back_large_blocks()
        config = uvicorn.Config(
            DrainMiddleware(AccessMiddleware(app, self.token, self.names)),
            # httptools is a fifth faster than h11, but takes headers of any size.
            http=HeaderTimeoutProtocol,
            access_log=False,
            server_header=False,
            log_level="warning",
            ws="none",
            proxy_headers=False,
            timeout_graceful_shutdown=_SECONDS_TO_FINISH,
        )
        uvicorn.Server(config).run([self.socket])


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


def listen(host: str, port: int, token: str | None, names: Sequence[str]) -> Listener:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        token = token_for(str(address[0]), token)
        bound = socket.create_server(address, family=family, backlog=2048)
    except (OSError, UnicodeError) as error:
        cause = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
        raise RefusedError(f"Cannot listen on {host}, port {port}: {cause}. Give another --host or --port.") from error
    # asyncio sets this only for sockets that it made. Without it, each small answer waits for an acknowledgement.
    bound.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if token:
        names = [*names, socket.gethostname()]
    return Listener(bound, token, [*names, host])
