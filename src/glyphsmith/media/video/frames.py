"""Decoding an open video's frames, and saying why a video cannot be read.

The errors' own messages are never shown, since they hold the whole address.
"""

import time
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from fractions import Fraction
from ssl import SSLCertVerificationError
from typing import Any
from urllib.error import HTTPError, URLError

import av
import numpy as np
from av.container import InputContainer
from av.sidedata.sidedata import Type
from av.stream import Discard, Disposition
from av.video.reformatter import VideoReformatter
from av.video.stream import VideoStream

from glyphsmith.core.messages import GlyphsmithError, RefusedError, VideoError, count
from glyphsmith.media.loading import MOST_PIXELS, Pixels
from glyphsmith.media.video.downloading import Client

_USUAL_RATE = 25
# A file may end so much earlier than its header says, by rounding and by its last frame's length.
_SLACK_SECONDS = 0.5
_POLL_SECONDS = 0.005
# Colour matrices, by their numbers in H.273. FFmpeg converts only from some.
_UNSPECIFIED, _YCGCO, _CONVERTIBLE = 2, 8, (0, 1, 2, 4, 5, 6, 7, 9)
_FULL_RANGE = 2
_RGB_FROM_YCGCO = np.array([(1, 1, 1), (-1, 1, -1), (1, 0, -1)], np.float32)
FAILURES = (av.FFmpegError, OSError)
SILENCE = (av.ExitError, TimeoutError)
TRUST = "To trust a camera's own certificate, name its file in SSL_CERT_FILE. --insecure leaves it unchecked."
_ACCOUNT = "Check the user name and password. Write / ? # in them as %2F %3F %23."
_PATH = "Check the path in its address."
_NO_VIDEO = "It is not a video, or its index is missing, as in an MP4 that was cut off."


@dataclass(frozen=True)
class Frame:
    seconds: float
    pixels: Pixels


class Video:
    """The decoded pictures of its largest stream. One that cannot be decoded is counted, and passed over.

    It takes over what the `stack` has to close.
    """

    def __init__(
        self,
        container: InputContainer,
        name: str,
        is_recording: bool,
        patience: float,
        stack: ExitStack,
        client: Client | None = None,
    ) -> None:
        self._container, self._name, self._patience, self._client = container, name, patience, client
        self.is_recording, self.format = is_recording, container.format.name
        streams = [stream for stream in container.streams.video if Disposition.attached_pic not in stream.disposition]
        if not streams:
            if client and client.failure:
                raise client.failure
            raise RefusedError(f"{name} has no pictures. Give a video, and not sound alone.")
        self._stream = stream = max(streams, key=_area_of)
        if stream.codec_context is None:
            raise GlyphsmithError(f"PyAV has no decoder for {name}. Convert it to H.264, or choose that on the camera.")
        self._check_size(_area_of(stream))
        if self.format == "hls":
            # Or the pieces of every size would be downloaded.
            for other in container.streams:
                other.discard = Discard.default if other is stream else Discard.all
        self._interval = float(1 / (stream.average_rate or stream.guessed_rate or _USUAL_RATE))
        self.pixels_of = _Screen(stream.sample_aspect_ratio or Fraction(1)).pixels_of
        self.damaged, self.seconds, self._reached = 0, 0.0, 0.0
        self.close = stack.pop_all().close

    def __iter__(self) -> Iterator[av.VideoFrame]:
        """`seconds` is the latest one's time from the start. Raises one of `FAILURES` if the source breaks."""
        origin: float | None = None
        for packet in self._packets():
            if packet.pts is not None and packet.time_base:
                # Of the sound too, which may go on for longer.
                self._reached = max(self._reached, float((packet.pts + (packet.duration or 0)) * packet.time_base))
            if packet.stream is not self._stream:
                continue
            try:
                pictures = self._stream.decode(packet)
            except av.FFmpegError:
                self.damaged += 1
                continue
            self.damaged += packet.is_corrupt or any(picture.is_corrupt for picture in pictures)
            for picture in pictures:
                self._check_size(picture.width * picture.height)
                if origin is None:
                    origin = picture.time or 0.0
                elif picture.time is None or picture.time - origin <= self.seconds:
                    # A raw stream has no times, and those of joined recordings start again.
                    self.seconds += self._interval
                else:
                    self.seconds = picture.time - origin
                yield picture

    def _packets(self) -> Iterator[Any]:
        heard = time.monotonic()
        while True:
            try:
                for packet in self._container.demux():
                    if self._client:
                        self._client.raise_interruption()
                    heard = time.monotonic()
                    yield packet
                break
            except BlockingIOError:
                # A camera on macOS does not wait for its next frame.
                if time.monotonic() - heard > self._patience:
                    raise TimeoutError from None
                time.sleep(_POLL_SECONDS)
            except av.FFmpegError:
                if not (self._client and self._client.failure):
                    raise
                break
        if self._client and self._client.failure:
            raise self._client.failure

    def _check_size(self, area: int) -> None:
        if area > MOST_PIXELS:
            raise GlyphsmithError(f"The frames of {self._name} have over {MOST_PIXELS:,} pixels. Make them smaller.")

    def all_frames(self) -> Generator[Frame]:
        """Of a recording. After the last, it raises `VideoError` if some of it was lost."""
        causes = []
        try:
            for picture in self:
                yield Frame(self.seconds, self.pixels_of(picture))
        except FAILURES as error:
            causes.append(
                f"not all of it can be read ({cause_of(error)}), and its last frame is at {self.seconds:.1f} s"
            )
        stated = (self._container.duration or 0) / av.time_base
        if not causes and 0 < self._reached < stated - max(_SLACK_SECONDS, 2 * self._interval):
            causes.append(f"it ends after {self.seconds:.1f} s of {stated:.1f} s")
        elif not causes and stated and not (self._reached or self.seconds):
            causes.append("none of its pictures is there")
        if self.damaged:
            causes.append(f"{count(self.damaged, 'frame')} could not be decoded whole")
        if causes:
            raise VideoError(
                f"{self._name} is damaged or cut off: {', and '.join(causes)}. "
                "The events are those of the rest. Copy it again from where it was recorded."
            )


def _area_of(stream: VideoStream) -> int:
    return stream.codec_context.width * stream.codec_context.height if stream.codec_context else 0


class _Screen:
    """Gives a decoded picture as a player shows it: in RGB, with square pixels, and turned or mirrored."""

    def __init__(self, pixel_aspect: Fraction) -> None:
        self._pixel_aspect, self._converter = pixel_aspect, VideoReformatter()
        self._matrices: dict[int, list[int]] = {}

    def pixels_of(self, picture: av.VideoFrame) -> Pixels:
        # A picture whose side data was looked at is freed late, so not every one is asked.
        if picture.rotation not in self._matrices:
            matrix = picture.side_data.get(Type.DISPLAYMATRIX)
            found = np.frombuffer(bytes(matrix), np.int32)[[0, 1, 3, 4]].tolist() if matrix else [1, 0, 0, 1]
            self._matrices[picture.rotation] = found
        right, down_by_x, right_by_y, down = self._matrices[picture.rotation]
        pixels = self._rgb(picture)
        if abs(down_by_x) > abs(right):
            pixels, right, down = pixels.swapaxes(0, 1), right_by_y, down_by_x
        return np.ascontiguousarray(pixels[:: -1 if down < 0 else 1, :: -1 if right < 0 else 1])

    def _rgb(self, picture: av.VideoFrame) -> Pixels:
        size, colours = (round(picture.width * self._pixel_aspect), picture.height), picture.colorspace
        if colours not in _CONVERTIBLE:
            # But for YCgCo, the others differ from the usual one only a little, and not in their lightness.
            picture.colorspace = _UNSPECIFIED
        if colours != _YCGCO:
            return np.asarray(self._converter.reformat(picture, *size, "rgb24").to_ndarray(), np.uint8)
        planes = self._converter.reformat(picture, *size, "yuv444p").to_ndarray()
        black, gain = (0, 1) if picture.color_range == _FULL_RANGE else (16, 255 / 219)
        rgb = gain * (np.moveaxis(planes, 0, -1) - np.array((black, 128, 128), np.float32)) @ _RGB_FROM_YCGCO
        return np.asarray(rgb.clip(0, 255).round(), np.uint8)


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
