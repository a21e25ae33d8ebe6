"""Decoding a video's frames, upright and in RGB."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass
from fractions import Fraction

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from glyphsmith.core.errors import GlyphsmithError, VideoError
from glyphsmith.core.messages import count
from glyphsmith.media.loading import MOST_PIXELS, Pixels
from glyphsmith.media.preprocessing import turned
from glyphsmith.media.video.sources import cause_of

_USUAL_RATE = 25
# A file may end so much earlier than its header says, by rounding and by its last frame's length.
_SLACK_SECONDS = 0.5


@dataclass(frozen=True)
class Frame:
    """Without `pixels`, it only tells that time passes while a live source gives nothing."""

    seconds: float
    pixels: Pixels | None


class Pictures:
    """The decoded pictures of an open video. One that cannot be decoded is counted, and passed over."""

    def __init__(self, container: InputContainer, name: str) -> None:
        self._container, self._name = container, name
        self._stream = stream = container.streams.video[0]
        if stream.codec_context is None:
            raise GlyphsmithError(f"PyAV has no decoder for {name}. Convert it to H.264, or choose that on the camera.")
        if stream.width * stream.height > MOST_PIXELS:
            raise GlyphsmithError(f"The frames of {name} have over {MOST_PIXELS:,} pixels. Make them smaller.")
        self._pixel_aspect = stream.sample_aspect_ratio or Fraction(1)
        self._interval = float(1 / (stream.average_rate or stream.guessed_rate or _USUAL_RATE))
        self._converter = VideoReformatter()
        self.damaged, self.seconds, self._reached = 0, 0.0, 0.0

    def __iter__(self) -> Iterator[av.VideoFrame]:
        """`seconds` is the latest one's time from the start. Raises `av.FFmpegError` if the source breaks."""
        first: float | None = None
        for packet in self._container.demux():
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
                if first is None:
                    first = picture.time or 0.0
                elif picture.time is None or picture.time - first <= self.seconds:
                    # A raw stream has no times, and those of joined recordings start again.
                    self.seconds += self._interval
                else:
                    self.seconds = picture.time - first
                yield picture

    def pixels_of(self, picture: av.VideoFrame) -> Pixels:
        """As a player shows it: with square pixels, and turned as the phone was held."""
        width = round(picture.width * self._pixel_aspect)
        rgb = self._converter.reformat(picture, width, picture.height, "rgb24").to_ndarray()
        return turned(np.asarray(rgb, np.uint8), 90 * round(-picture.rotation / 90) % 360)

    def all_frames(self) -> Generator[Frame]:
        """Of a recording. After the last, it raises `VideoError` if some of it was lost."""
        causes = []
        try:
            for picture in self:
                yield Frame(self.seconds, self.pixels_of(picture))
        except (av.FFmpegError, OSError) as error:
            causes.append(f"it cannot be read beyond {self.seconds:.1f} s ({cause_of(error)})")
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
