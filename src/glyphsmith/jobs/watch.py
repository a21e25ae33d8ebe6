"""The `watch` command's job: one event for each text that passes in a video."""

import json
import sys
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from glyphsmith.core.errors import GlyphsmithError
from glyphsmith.core.machine import require_video
from glyphsmith.core.messages import count, duration, log
from glyphsmith.media.loading import Box
from glyphsmith.media.video.frames import Frame
from glyphsmith.media.video.live import LiveFrames
from glyphsmith.media.video.sources import Source
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.output.watching.pictures import EventPictures
from glyphsmith.output.watching.recording import Recording
from glyphsmith.pipeline.tracking.frames import FrameReader
from glyphsmith.pipeline.tracking.track import Glimpses
from glyphsmith.pipeline.tracking.tracker import Passed, Tracker


@dataclass(frozen=True)
class WatchOptions:
    crop: Box | None = None
    whole: bool | None = None
    min_confidence: float | None = None
    pictures: Path | None = None
    video: Path | None = None
    mqtt: str | None = None
    insecure: bool = False


def watch(model: ModelFile, source: str, options: WatchOptions, show: Callable[[dict[str, Any]], None]) -> None:
    """However it ends, the texts that are still in view are given first."""
    named, reader = Source.of(source, not options.insecure), FrameReader(model, options.whole, options.crop)
    tracker = Tracker.for_model(model, reader.is_whole, keeps_pictures=bool(options.pictures))
    with ExitStack() as stack:
        recording = stack.enter_context(closing(Recording(options.video))) if options.video else None
        sender = stack.enter_context(closing(_Sender(options, show)))
        frames = _frames(named, tracker.glimpses, stack)
        try:
            for frame in frames:
                if frame is None:
                    sender.send(tracker.finish())
                    continue
                regions = reader.regions_in(frame.pixels, frame.seconds)
                sender.send(tracker.update(frame.seconds, regions, frame.pixels))
                if recording:
                    recording.add(frame.seconds, frame.pixels, regions)
        finally:
            sender.send(tracker.finish())


def _frames(source: Source, glimpses: Glimpses, stack: ExitStack) -> Iterator[Frame | None]:
    video, started, read = source.open(), time.monotonic(), 0
    live = None if video.is_recording else LiveFrames(source, video)
    frames: Generator[Frame | None] = live.frames() if live else stack.enter_context(closing(video)).all_frames()
    if live:
        log.info("Watching %s. Press Ctrl-C to stop.", source.name)

    def counted() -> Iterator[Frame | None]:
        nonlocal read
        for frame in frames:
            read += frame is not None
            yield frame

    def summarise() -> None:
        dropped = f", and dropped {live.dropped:,} to keep up" if live else ""
        log.info("Read %s in %s%s.", count(read, "frame"), duration(time.monotonic() - started), dropped)
        if glimpses.count:
            texts = ", ".join(f'"{text}"' for text in glimpses.latest)
            log.info("Seen too briefly for an event: %s, ending with %s.", count(glimpses.count, "text"), texts)

    stack.callback(summarise)
    stack.callback(frames.close)
    return counted()


class _Sender:
    """An event whose picture cannot be saved is given without it, and so are the rest."""

    def __init__(self, options: WatchOptions, show: Callable[[dict[str, Any]], None]) -> None:
        self._show, self._min_confidence = show, options.min_confidence
        self._pictures = EventPictures(options.pictures) if options.pictures else None
        # What a failure or Ctrl-C leaves here goes with the last events.
        self._waiting: deque[Passed] = deque()
        self._publisher = None
        if options.mqtt:
            require_video("paho")
            from glyphsmith.output.watching.mqtt import Publisher

            self._publisher = Publisher(options.mqtt)

    def send(self, passed: Iterable[Passed]) -> None:
        self._waiting += passed
        failure = None
        while self._waiting:
            event, picture = self._waiting[0]
            fields = asdict(event) | {
                "confidence": round(event.confidence, 6),
                "start": round(event.start, 3),
                "end": round(event.end, 3),
            }
            if self._min_confidence is not None:
                fields["review"] = event.confidence < self._min_confidence
            try:
                if self._pictures and picture is not None:
                    fields["picture"] = str(self._pictures.save(picture))
            except GlyphsmithError as error:
                self._pictures, failure = None, error
            self._waiting.popleft()
            if self._publisher:
                self._publisher.publish(json.dumps(fields))
            self._show(fields)
        if failure:
            raise failure

    def close(self) -> None:
        if self._publisher:
            earlier = sys.exception()
            try:
                self._publisher.close()
            except GlyphsmithError:
                # Only the last error is shown.
                if isinstance(earlier, GlyphsmithError):
                    log.warning("%s", earlier)
                raise
