"""Why a video cannot be read. The errors' own messages are never shown, since they hold the whole address."""

from ssl import SSLCertVerificationError
from urllib.error import HTTPError, URLError

import av

FAILURES = (av.FFmpegError, OSError)
SILENCE = (av.ExitError, TimeoutError)
TRUST = "To trust a camera's own certificate, name its file in SSL_CERT_FILE. --insecure leaves it unchecked."
_ACCOUNT = "Check the user name and password. Write / ? # in them as %2F %3F %23."
_PATH = "Check the path in its address."
_NO_VIDEO = "It is not a video, or its index is missing, as in an MP4 that was cut off."


def cause_of(error: BaseException) -> str:
    match error:
        case HTTPError():
            return f"the server answered with status {error.code}"
        case URLError(reason=Exception() as reason):
            return cause_of(reason)
        case SSLCertVerificationError():
            return f"its certificate is not trusted ({error.verify_message.rstrip('.')})"
        case av.ExitError() | TimeoutError():
            return "it did not answer in time"
    return str(getattr(error, "strerror", None) or "the connection broke").rstrip(".")


def remedy_for(error: BaseException) -> str | None:
    match error:
        case HTTPError(code=401 | 403) | av.HTTPUnauthorizedError() | av.HTTPForbiddenError():
            return _ACCOUNT
        case HTTPError(code=404) | av.HTTPNotFoundError():
            return _PATH
        case URLError(reason=SSLCertVerificationError()):
            return TRUST
        case av.InvalidDataError() | av.EOFError():
            return _NO_VIDEO
    return None
