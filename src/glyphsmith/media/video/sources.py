"""What a user names as the source of a video: opening it, and opening a live one again whenever it breaks.

No message shows more of an address than its host.
"""

import errno
import os
import re
import ssl
import sys
import threading
import time
from collections import deque
from collections.abc import Generator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from typing import Any

import av
from av.container import InputContainer

from glyphsmith.core.messages import UNSTOPPABLE_THREAD, GlyphsmithError, RefusedError, log
from glyphsmith.media.video.downloading import Client, Download
from glyphsmith.media.video.frames import FAILURES, SILENCE, TRUST, Frame, Video, cause_of, remedy_for

_SCHEMES = ("rtsp", "rtsps", "rtmp", "rtmps", "http", "https")
_ADDRESS = re.compile(r"([a-zA-Z][a-zA-Z0-9+]+)://(.*)", re.DOTALL)
# A camera that is silent for so long has gone. One may wait several seconds before its first whole picture,
# and a playlist for as long as a piece takes.
_PATIENCE_SECONDS, _OPEN_SECONDS, _PIECE_SECONDS = 5.0, 15.0, 30.0
_CAMERA_FORMATS = {"darwin": "avfoundation", "win32": "dshow"}
# avfoundation opens a camera only at a rate that it has, and few have FFmpeg's default.
_MAC_RATES = ("30", "30000/1001", "25", "60", "50", "24", "20", "15", "10", "5")
# FFmpeg would hold a stream's first frames back to measure their rate, which takes long if they are slow.
_PROMPT = {"analyzeduration": "1000000", "fpsprobesize": "0"}
_FORMATS_BY_TYPE = {"multipart/x-mixed-replace": "mpjpeg", "image/jpeg": "jpeg_pipe"}
# Before version 19, PyAV refuses a video whose title is not UTF-8, unless it is told otherwise.
_ANY_TITLE: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
_TICK_SECONDS = 0.25
# Enough to bridge one slow frame, or a few that the network delivers together.
_MOST_WAITING = 4
_FIRST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS = 0.25, 8.0
# A slow source may be silent for so many of its intervals.
_PATIENT_INTERVALS, _MOST_PATIENCE_SECONDS = 4, 600.0
# In these formats, pictures come a whole piece at once. They are spread out again, a little faster than they
# were taken so that no backlog stays, and over gaps of up to so many seconds.
_IN_PIECES, _PACE, _MOST_SECONDS_AHEAD = {"hls", "mov", "matroska"}, 1.05, 15.0
# Frames that are further apart keep their distance, even if they come together as the first ones do.
# Formats without times claim a shorter one. The times may get so far ahead of the clock by it.
_SLOW_SECONDS, _MOST_LEAD_SECONDS = 0.1, 60.0


@dataclass(frozen=True)
class VideoSource:
    """`name` is safe to show."""

    name: str
    location: str = field(repr=False)
    is_file: bool = False
    format: str | None = None
    checks_certificates: bool = True

    @classmethod
    def of(cls, given: str, checks_certificates: bool = True) -> "VideoSource":
        if address := _ADDRESS.fullmatch(given.strip()):
            scheme, rest = address[1].lower(), address[2]
            if scheme not in _SCHEMES:
                raise RefusedError(f"The address starts with {scheme}. Give one of: {', '.join(_SCHEMES)}.")
            return cls(_host_of(scheme, rest), f"{scheme}://{rest}", checks_certificates=checks_certificates)
        if given.startswith(("/dev/video", "/dev/v4l/")):
            return cls(given, given, format="v4l2")
        if os.path.isfile(given):  # noqa: PTH113 - `Path` raises for a name that is too long.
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

    def open(self, patience: float = _PATIENCE_SECONDS) -> Video:
        """`patience` is how many seconds it may be silent. Raises `RefusedError`."""
        with ExitStack() as stack:
            try:
                if self.location.startswith("http"):
                    return self._downloaded(patience, stack)
                container = stack.enter_context(self._container(patience))
                is_recording = self.is_file or (not self.format and bool(container.duration))
                return Video(container, self.name, is_recording, patience, stack)
            except FAILURES as error:
                raise RefusedError(f"Cannot open {self.name}: {cause_of(error)}. {self._remedy(error)}") from None

    def _remedy(self, error: Exception) -> str:
        usual = "Check its permissions." if self.is_file else "Check that it is switched on, and can be reached."
        if self.location.startswith(("rtsps", "rtmps")) and getattr(error, "errno", None) == errno.EIO:
            # FFmpeg tells no more than this.
            usual = f"Its certificate may not be trusted. {TRUST}"
        return remedy_for(error) or usual

    def _container(self, patience: float) -> InputContainer:
        def opened(**options: str) -> InputContainer:
            timeout = None if self.is_file else (max(patience, _OPEN_SECONDS), patience)
            return _opened(self.location, self.format, options, timeout=timeout)

        if self.format == "avfoundation":
            for rate in _MAC_RATES:
                with suppress(*FAILURES):
                    return opened(framerate=rate)
        if self.is_file or self.format:
            return opened()
        options = dict(_PROMPT)
        if self.location.startswith("rtsp"):
            # UDP loses packets, and a lost packet smears the picture until the next whole one.
            options["rtsp_flags"] = "prefer_tcp"
        if self.location.startswith(("rtsps", "rtmps")):
            options["tls_verify"] = str(int(self.checks_certificates))
            # The FFmpeg in PyAV's wheels looks for the authorities where only some systems have them.
            if authorities := ssl.get_default_verify_paths().cafile:
                options["ca_file"] = authorities
        return opened(**options)

    def _downloaded(self, patience: float, stack: ExitStack) -> Video:
        client = Client(self.location, max(patience, _OPEN_SECONDS), self.checks_certificates)
        download = stack.enter_context(closing(Download(client, client.address)))
        kind = download.headers.get_content_type()
        # What the video itself names, as a list of files can, is not opened behind the client's back.
        options, format_name, further = {"protocol_whitelist": "none"}, _FORMATS_BY_TYPE.get(kind), {}
        if is_playlist := download.head().startswith(b"#EXTM3U"):
            # From its newest piece, so that none is read twice after a break.
            options |= {"http_persistent": "0", "http_multiple": "0", "live_start_index": "-1"}
            format_name, download.name = "hls", download.address
            further = {"io_open": client.piece, "timeout": max(patience, _PIECE_SECONDS)}
        elif download.length is None:
            options |= _PROMPT | ({"probesize": "32"} if format_name else {})
        try:
            container = stack.enter_context(_opened(download, format_name, options, **further))
        except av.FFmpegError as error:
            raise client.failure or error from None
        if is_playlist:
            is_recording = bool(container.duration)
        elif format_name or container.format.name.endswith("_pipe"):
            # Single pictures.
            is_recording = False
        else:
            # A fragmented MP4 states the length of its first fragment, and no number of frames.
            is_fragmented = "mp4" in container.format.name and not any(stream.frames for stream in container.streams)
            is_saved = download.length is not None or download.headers.get_content_disposition() == "attachment"
            is_recording = is_saved or (bool(container.duration) and not is_fragmented)
        return Video(container, self.name, is_recording, patience, stack, client)


def _opened(file: Any, format_name: str | None, options: dict[str, str], **further: Any) -> InputContainer:
    container: InputContainer = av.open(file, "r", format_name, container_options=options, **_ANY_TITLE, **further)
    return container


def _host_of(scheme: str, rest: str) -> str:
    """Cameras also take passwords in the path and the query. Where an @ may be part of one, even the host is unsure."""
    account, _, place = rest.rpartition("@")
    host = re.split("[/?#]", place)[0]
    if re.search("[/?#]", account) or not re.fullmatch(r"([\w.-]+|\[[0-9a-fA-F:]+\])(:\d{1,5})?", host):
        return f"the {scheme} address"
    return f"{scheme}://{host}"


class LiveFrames:
    """A thread decodes every picture, as it must. Only the newest few wait to be read, so reading never lags.

    Times count from the start. `dropped` is the number of frames that a newer one replaced.
    """

    def __init__(self, source: VideoSource, video: Video, stopped: threading.Event) -> None:
        self._source, self._video, self._stopped = source, video, stopped
        self._started, self.dropped = time.monotonic(), 0
        self._waiting: deque[tuple[float, Video, av.VideoFrame]] = deque(maxlen=_MOST_WAITING)
        self._changed = threading.Condition()
        self._failure: Exception | None = None
        self._patience, self._is_lost = _PATIENCE_SECONDS, False
        self._heard = self._latest = 0.0

    def frames(self) -> Generator[Frame | None]:
        """Until it is `stopped`. None tells that the source has been away for too long to know what is in view."""
        thread = threading.Thread(target=self._receive, name=UNSTOPPABLE_THREAD, daemon=True)
        thread.start()
        try:
            while not self._stopped.is_set():
                if self._failure and not self._waiting:
                    raise self._failure
                with self._changed:
                    self._changed.wait_for(lambda: self._waiting, _TICK_SECONDS)
                    oldest = self._waiting.popleft() if self._waiting else None
                if oldest:
                    seconds, video, picture = oldest
                    yield Frame(seconds, video.pixels_of(picture))
                elif self._is_lost and self._now() - self._heard > 2 * self._patience:
                    yield None
        finally:
            self._stopped.set()
            thread.join(1)

    def _now(self) -> float:
        return time.monotonic() - self._started

    def _receive(self) -> None:
        try:
            video: Video | None = self._video
            while video:
                with closing(video):
                    self._pass_on(video)
                video = self._reopened()
        except Exception as error:  # It would end this thread alone, and leave the program waiting.
            self._failure = error

    def _pass_on(self, video: Video) -> None:
        """Until it ends or breaks."""
        opened = origin = self._now()
        pictures, before = 0, 0.0
        try:
            for picture in video:
                ahead = origin + video.seconds / _PACE - self._now()
                if not (video.format.split(",")[0] in _IN_PIECES and 0 <= ahead <= _MOST_SECONDS_AHEAD):
                    origin, ahead = origin - ahead, 0
                if self._stopped.wait(ahead):
                    return
                self._add(video, picture, (video.seconds - before) / _PACE)
                pictures, before = pictures + 1, video.seconds
        except FAILURES as error:
            if pictures and isinstance(error, SILENCE):
                interval = max(self._now() - opened, video.seconds) / pictures
                self._patience = min(max(_PATIENCE_SECONDS, _PATIENT_INTERVALS * interval), _MOST_PATIENCE_SECONDS)
            self._note_loss(cause_of(error))
        else:
            # An address that gives one picture is a camera's snapshot, which is simply asked for again.
            if pictures != 1:
                self._note_loss("it has ended")

    def _add(self, video: Video, picture: av.VideoFrame, interval: float) -> None:
        self._heard, due = self._now(), self._latest + (interval if interval > _SLOW_SECONDS else 0.001)
        self._latest = min(max(self._heard, due), self._heard + _MOST_LEAD_SECONDS)
        if self._is_lost:
            self._is_lost = False
            log.info("%s is back at %.1f s.", self._source.name, self._now())
        with self._changed:
            self.dropped += len(self._waiting) == _MOST_WAITING
            self._waiting.append((self._latest, video, picture))
            self._changed.notify()

    def _note_loss(self, cause: str) -> None:
        if not (self._is_lost or self._stopped.is_set()):
            log.warning("Lost %s at %.1f s: %s. Trying again.", self._source.name, self._now(), cause)
        self._is_lost = True

    def _reopened(self) -> Video | None:
        wait, said = _FIRST_WAIT_SECONDS, ""
        while not self._stopped.wait(wait):
            try:
                return self._source.open(self._patience)
            except GlyphsmithError as error:
                if str(error) != said:
                    log.warning("%s", said := str(error))
                wait, self._is_lost = min(2 * wait, _LONGEST_WAIT_SECONDS), True
        return None
