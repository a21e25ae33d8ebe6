"""Each event's best frame as a JPEG, and a video of all frames with their regions drawn on them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import av
from av.container import OutputContainer
from av.video.stream import VideoStream
from PIL import Image

from glyphsmith.core.files import write_quickly, writing_to
from glyphsmith.core.messages import GlyphsmithError, RefusedError
from glyphsmith.document.page import Region
from glyphsmith.media.image_formats import as_jpeg
from glyphsmith.media.loading import Pixels
from glyphsmith.output.drawing import drawn

_TICK = Fraction(1, 1000)
# An MP4 is written in fragments, so that it plays even if the program is killed.
_OPTIONS = {".mp4": {"movflags": "frag_keyframe+empty_moov"}, ".mkv": {}}


class EventPictures:
    """They are numbered, after any that the folder holds already."""

    def __init__(self, folder: Path) -> None:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            numbers = [int(file.stem) for file in folder.iterdir() if re.fullmatch(r"[0-9]{6,9}\.jpg", file.name)]
        except OSError as error:
            raise RefusedError(f"Cannot keep pictures in {folder}: {error.strerror}. Give another folder.") from error
        self._folder, self._number = folder, max(numbers, default=0)

    def save(self, pixels: Pixels) -> Path:
        content = as_jpeg(pixels)
        while True:
            self._number += 1
            path = self._folder / f"{self._number:06}.jpg"
            # Another camera may share the folder, so the name is taken in one step.
            with writing_to(path), suppress(FileExistsError):
                path.touch(exist_ok=False)
                write_quickly(path, content)
                return path


class Recording:
    """Frames keep their times, and the size of the first."""

    def __init__(self, path: Path) -> None:
        if path.suffix.lower() not in _OPTIONS:
            raise RefusedError(f"Cannot tell the format of {path}. End its name with {' or '.join(_OPTIONS)}.")
        if path.exists() or path.is_symlink():
            raise RefusedError(f"{path} already exists, so it is not replaced. Give another name for the video.")
        self._path, self._last_tick = path, -1
        self._open: tuple[OutputContainer, VideoStream] | None = None

    def add(self, seconds: float, pixels: Pixels, regions: Sequence[Region]) -> None:
        picture = av.VideoFrame.from_image(drawn(Image.fromarray(pixels), regions))  # type: ignore[no-untyped-call]
        self._last_tick = max(self._last_tick + 1, round(seconds / _TICK))
        picture.pts, picture.time_base = self._last_tick, _TICK
        self._encode(picture)

    def close(self) -> None:
        if self._open:
            self._encode(None)
            self._open[0].close()

    def _encode(self, picture: av.VideoFrame | None) -> None:
        try:
            if picture and not self._open:
                self._open = self._start(picture.width, picture.height)
            if self._open:
                container, stream = self._open
                container.mux(stream.encode(picture))
        except (av.FFmpegError, OSError) as error:
            self._open = None
            raise GlyphsmithError(
                f"Cannot write {self._path}: {error.strerror}. Check its name and the free space."
            ) from error

    def _start(self, width: int, height: int) -> tuple[OutputContainer, VideoStream]:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        # Another camera may have been given the same name since it was checked.
        self._path.touch(exist_ok=False)
        container = av.open(f"file:{self._path}", "w", container_options=_OPTIONS[self._path.suffix.lower()])
        stream = container.add_stream("h264", 30, {"preset": "ultrafast", "tune": "zerolatency", "g": "60"})
        # Colour is stored for two by two pixels.
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt = width + width % 2, height + height % 2, "yuv420p"
        codec.time_base = _TICK
        return container, stream
