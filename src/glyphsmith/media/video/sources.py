"""What a user names as the source of a video, and opening it. No message shows more of an address than its host."""

import re
import sys
from dataclasses import dataclass, field
from pathlib import Path

import av
from av.container import InputContainer

from glyphsmith.core.errors import RefusedError

_SCHEMES = ("rtsp", "rtsps", "rtmp", "rtmps", "http", "https")
_ADDRESS = re.compile(r"([a-zA-Z][a-zA-Z0-9+]+)://(.*)", re.DOTALL)
# A camera that is silent for so long has gone. One may wait several seconds before its first whole picture.
_OPEN_SECONDS, _SILENT_SECONDS = 15.0, 5.0
_CAMERA_FORMATS = {"darwin": "avfoundation", "win32": "dshow"}
_REMEDIES = (
    (
        (av.HTTPUnauthorizedError, av.HTTPForbiddenError),
        "Check the user name and password. Write / ? # in them as %2F %3F %23.",
    ),
    ((av.HTTPNotFoundError,), "Check the path in its address."),
    ((av.InvalidDataError, av.EOFError), "It is not a video, or its index is missing, as in an MP4 that was cut off."),
)


@dataclass(frozen=True)
class Source:
    """`name` is safe to show."""

    name: str
    location: str = field(repr=False)
    is_file: bool = False
    format: str | None = None

    @classmethod
    def of(cls, given: str) -> "Source":
        if address := _ADDRESS.fullmatch(given.strip()):
            scheme, rest = address[1].lower(), address[2]
            if scheme not in _SCHEMES:
                raise RefusedError(f"The address starts with {scheme}. Give one of: {', '.join(_SCHEMES)}.")
            return cls(host_of(scheme, rest), f"{scheme}://{rest}")
        if given.startswith(("/dev/video", "/dev/v4l/")):
            return cls(given, given, format="v4l2")
        if _is_file(given):
            # Without the prefix, FFmpeg takes what stands before a colon for a protocol.
            return cls(given, f"file:{given}", is_file=True)
        if given.isdecimal() or given.startswith("video="):
            camera_format = _CAMERA_FORMATS.get(sys.platform, "v4l2")
            return cls(
                f"camera {given}", f"/dev/video{given}" if camera_format == "v4l2" else given, False, camera_format
            )
        # A mistyped address may hold a password.
        name = "the given place" if re.search("[:@=]", given) else given
        raise RefusedError(
            f"There is no video at {name}. Give a file, a camera's number, or an address such as rtsp://host/stream."
        )

    def open(self) -> InputContainer:
        """Raises `RefusedError`."""
        timeout = None if self.is_file else (_OPEN_SECONDS, _SILENT_SECONDS)
        try:
            # UDP loses packets, and a lost packet smears the picture until the next whole one.
            container = av.open(
                self.location,
                format=self.format,
                container_options={"rtsp_flags": "prefer_tcp"},
                metadata_errors="replace",
                timeout=timeout,
            )
        except (av.FFmpegError, OSError) as error:
            usual = "Check its permissions." if self.is_file else "Check that it is switched on, and can be reached."
            remedy = next((remedy for kinds, remedy in _REMEDIES if isinstance(error, kinds)), usual)
            # The error itself holds the whole address.
            raise RefusedError(f"Cannot open {self.name}: {cause_of(error)}. {remedy}") from None
        if not container.streams.video:
            container.close()
            raise RefusedError(f"{self.name} has no pictures. Give a video, and not sound alone.")
        return container


def host_of(scheme: str, rest: str) -> str:
    """Cameras also take passwords in the path and the query. Where an @ may be part of one, even the host is unsure."""
    account, _, place = rest.rpartition("@")
    host = re.split("[/?#]", place)[0]
    if re.search("[/?#]", account) or not re.fullmatch(r"([\w.-]+|\[[0-9a-fA-F:]+\])(:\d{1,5})?", host):
        return f"the {scheme} address"
    return f"{scheme}://{host}"


def cause_of(error: av.FFmpegError | OSError) -> str:
    if isinstance(error, av.ExitError):
        return "it did not answer in time"
    return str(error.strerror).rstrip(".")


def _is_file(name: str) -> bool:
    try:
        return Path(name).is_file()
    except OSError:  # Too long for a file's name.
        return False
