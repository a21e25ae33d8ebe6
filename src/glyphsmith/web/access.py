"""Who may talk to a server: this machine's browser, or whoever has the token; and never another website."""

import hashlib
import ipaddress
import secrets
from collections.abc import Collection, Mapping
from pathlib import Path
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_TOKEN_PAGE = Path(__file__).parent / "static" / "token.html"
# For a page that is one file, with its own styles and no script.
SINGLE_FILE_HEADERS = {
    "content-security-policy": "default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'none'"
}
# It can load no other file, since each needs the token.
_TOKEN_PAGE_HEADERS = {"www-authenticate": "Bearer"} | SINGLE_FILE_HEADERS
_HEADERS = (
    (b"content-security-policy", b"default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
)


def error_response(status: int, message: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"error": message}, status, headers)


class AccessMiddleware:
    """`names` are the host names that may be asked for, besides localhost and bare addresses."""

    def __init__(self, app: ASGIApp, token: str | None, names: Collection[str] = ()) -> None:
        self._app, self._token, self._names = app, token, {"localhost", *map(str.lower, names)}
        # A browser shares cookies between a host's ports, so each token has a cookie of its own.
        self._cookie = "glyphsmith-" + hashlib.sha256((token or "").encode()).hexdigest()[:4]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                own = list(message.get("headers", ()))
                names = {name for name, _ in own}
                message["headers"] = own + [header for header in _HEADERS if header[0] not in names]
            await send(message)

        response = self._intercept(Request(scope)) if scope["type"] == "http" else None
        await (response or self._app)(scope, receive, send_with_headers)

    def _intercept(self, request: Request) -> Response | None:
        """None lets the request through."""
        headers, host = request.headers, request.headers.get("host", "").lower()
        # A website can point a name of its own at this address. It cannot do so for a bare address.
        if not self._is_allowed_host(host):
            return error_response(
                403, "This server does not answer to that host name. Start it with --allow-host and the name."
            )
        # A link on another website may open the page, and do no more.
        is_opening = request.method == "GET" and request.scope["path"] == "/"
        is_foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site") and not is_opening
        if is_foreign or headers.get("origin", f"http://{host}").lower() not in (f"http://{host}", f"https://{host}"):
            return error_response(
                403, "Other websites may not use this server. Open its own page, or call it from a program."
            )
        if self._token is None:
            return self._admitted(request)
        if is_opening and self._is_token(request.query_params.get("token")):
            # The redirect keeps the token from staying in the address bar.
            response = RedirectResponse("./", 303)
            response.set_cookie(self._cookie, self._token, httponly=True, samesite="lax")
            return response
        scheme, _, bearer = headers.get("authorization", "").partition(" ")
        if self._is_token(bearer if scheme.lower() == "bearer" else request.cookies.get(self._cookie)):
            return self._admitted(request)
        if is_opening and "text/html" in headers.get("accept", ""):
            return FileResponse(_TOKEN_PAGE, 401, _TOKEN_PAGE_HEADERS, media_type="text/html")
        advice = "Send `Authorization: Bearer TOKEN`, or open the address that the server printed."
        return error_response(401, f"This server needs its token. {advice}", {"www-authenticate": "Bearer"})

    def _admitted(self, request: Request) -> Response | None:
        # The page's example needs the token. Whoever gets this far has just given it.
        return JSONResponse({"token": self._token}) if request.scope["path"] == "/token" else None

    def _is_token(self, given: str | None) -> bool:
        return secrets.compare_digest((given or "").encode(), (self._token or "").encode())

    def _is_allowed_host(self, host: str) -> bool:
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return "@" not in host and (name in self._names or bool(ipaddress.ip_address(name)))
        except ValueError:
            return False
