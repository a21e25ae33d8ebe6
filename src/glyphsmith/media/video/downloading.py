"""Videos at HTTP addresses, as files for FFmpeg to read.

FFmpeg's own client would not check the certificate for a playlist's pieces, and does not tell what a server answered.
"""

import base64
import errno
import io
import os
import re
import ssl
import string
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from http.client import HTTPException, HTTPResponse
from urllib import request
from urllib.parse import quote, unquote, urlsplit

import av

from glyphsmith._version import __version__


class _DigestOnce(request.HTTPDigestAuthHandler):
    """urllib would try a wrong password six times, after which many cameras lock the account."""

    def reset_retry_count(self) -> None:
        self.retried = 5


class Client:
    """It gives the account in the `address` to that server alone.

    No exception can pass through FFmpeg. So a download that fails just ends, and leaves its `failure` here.
    """

    def __init__(self, address: str, patience: float, checks_certificates: bool) -> None:
        self.failure: BaseException | None = None
        self._patience, accounts = patience, request.HTTPPasswordMgrWithDefaultRealm()
        with _as_os_error():
            url = urlsplit(address)
            self.address = url._replace(netloc=url.netloc.rpartition("@")[2]).geturl()
            if url.username is not None:
                server = urlsplit(self.address)._replace(path="/", query="").geturl()
                accounts.add_password(None, server, unquote(url.username), unquote(url.password or ""))
        digest = _DigestOnce(accounts)
        digest.reset_retry_count()
        self._opener = request.build_opener(
            request.HTTPSHandler(context=_tls(checks_certificates, os.environ.get("SSL_CERT_FILE"))),
            request.HTTPCookieProcessor(),
            request.HTTPBasicAuthHandler(accounts),
            digest,
        )

    def get(self, address: str, start: int) -> HTTPResponse:
        """Raises `OSError`."""
        if not re.match("https?://", address):
            raise OSError(errno.EINVAL, "its playlist names something that is not on the web")
        headers = {"Range": f"bytes={start}-", "User-Agent": f"glyphsmith/{__version__}"}
        with _as_os_error():
            asked = request.Request(quote(address, string.punctuation), headers=headers)
            response: HTTPResponse = self._opener.open(asked, timeout=self._patience)
        if start and response.status != 206:
            response.close()
            raise OSError(errno.ESPIPE, "the server cannot send a part of a file")
        return response

    def piece(self, address: str, _flags: int, options: Mapping[str, str]) -> "Download | io.BytesIO":
        """Opens what a playlist names."""
        with self.keeping_failure():
            download = Download(self, address.removeprefix("crypto+"), int(options.get("offset", 0)))
            return _decrypted(download, options) if address.startswith("crypto+") else download
        return io.BytesIO()

    @contextmanager
    def keeping_failure(self) -> Iterator[None]:
        try:
            with _as_os_error():
                yield
        except BaseException as error:  # Ctrl-C too, which PyAV would swallow.
            if self.failure is None or not isinstance(error, Exception):
                self.failure = error

    def raise_interruption(self) -> None:
        if self.failure and not isinstance(self.failure, Exception):
            raise self.failure


class Download:
    """`length` is None if the server states none, as for a live stream. FFmpeg goes by the ending of its `name`."""

    name = ""

    def __init__(self, client: Client, address: str, start: int = 0) -> None:
        self._client, self._response = client, client.get(address, start)
        self.address, self.headers = self._response.url, self._response.headers
        self.length = None if self._response.length is None else start + self._response.length
        self._position = self._received = start
        self._takes_ranges = self._response.status == 206 or self.headers.get("Accept-Ranges") == "bytes"

    def head(self) -> bytes:
        with _as_os_error():
            return self._response.peek()

    def read(self, size: int) -> bytes:
        """What has arrived, so that a live stream's frame does not wait for the next."""
        if self.length is not None and self._position >= self.length:
            return b""
        with self._client.keeping_failure():
            self._client.raise_interruption()
            if self._position != self._received:
                self._response.close()
                self._response = self._client.get(self.address, self._position)
            content = self._response.read1(size)
            if not content and self.length is not None:
                raise ConnectionError
            self._position = self._received = self._position + len(content)
            return content
        self.length = self._position
        return b""

    def seekable(self) -> bool:
        return self._takes_ranges and self.length is not None

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self.length or 0)[whence]
        return self._position

    def tell(self) -> int:
        return self._position

    def close(self) -> None:
        self._response.close()


@cache
def _tls(checks_certificates: bool, authorities: str | None) -> ssl.SSLContext:
    """Loading the authorities is slow, and a camera may be asked for a picture several times a second."""
    context = ssl.create_default_context(cafile=authorities)
    if not checks_certificates:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


@contextmanager
def _as_os_error() -> Iterator[None]:
    try:
        yield
    except OSError:
        raise
    except (ValueError, HTTPException):
        raise OSError(errno.EPROTO, "its address or its answer cannot be understood") from None


def _decrypted(download: Download, options: Mapping[str, str]) -> io.BytesIO:
    """FFmpeg gives the key, and can decrypt what an address itself holds."""
    content = b"".join(iter(lambda: download.read(1 << 20), b""))
    download.close()
    address = f"crypto+data:video/mp2t;base64,{base64.b64encode(content).decode()}"
    with av.open(address, format="data", container_options={name: options[name] for name in ("key", "iv")}) as plain:
        return io.BytesIO(b"".join(map(bytes, plain.demux())))
