"""The `watch` command's job: one event for each text that passes in a video."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from glyphsmith.core.machine import require_video
from glyphsmith.core.messages import count, duration, log
from glyphsmith.media.loading import Box
from glyphsmith.media.video.frames import Frame, Pictures
from glyphsmith.media.video.live import LiveFrames
from glyphsmith.media.video.sources import Source
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.output.watching.pictures import EventPictures
from glyphsmith.output.watching.recording import Recording
from glyphsmith.reading.tracking.frames import FrameReader
from glyphsmith.reading.tracking.tracker import Passed, Tracker


@dataclass(frozen=True)
class WatchOptions:
    crop: Box | None = None
    whole: bool | None = None
    min_confidence: float | None = None
    pictures: Path | None = None
    video: Path | None = None
    mqtt: str | None = None


def watch(model: ModelFile, source: str, options: WatchOptions, show: Callable[[dict[str, Any]], None]) -> None:
    """However it ends, the texts that are still in view are given first."""
    named, reader = Source.of(source), FrameReader(model, options.whole, options.crop)
    tracker = Tracker.for_model(model, reader.is_whole, keeps_pictures=bool(options.pictures))
    with ExitStack() as stack:
        recording = stack.enter_context(closing(Recording(options.video))) if options.video else None
        send = _sender(options, show, stack)
        frames = _frames(named, stack)
        try:
            for frame in frames:
                regions = [] if frame.pixels is None else reader.regions_in(frame.pixels, frame.seconds)
                for passed in tracker.update(frame.seconds, regions, frame.pixels):
                    send(passed)
                if recording and frame.pixels is not None:
                    recording.add(frame.seconds, frame.pixels, regions)
        finally:
            for passed in tracker.finish():
                send(passed)


def _frames(source: Source, stack: ExitStack) -> Iterator[Frame]:
    container, started, read = source.open(), time.monotonic(), 0
    live = None
    # What has a length is a recording, wherever it comes from.
    if source.is_file or container.duration:
        frames = Pictures(stack.enter_context(container), source.name).all_frames()
    else:
        live = LiveFrames(source, container)
        frames = live.frames()
        log.info("Watching %s. Press Ctrl-C to stop.", source.name)

    def counted() -> Iterator[Frame]:
        nonlocal read
        for frame in frames:
            read += frame.pixels is not None
            yield frame

    def summarise() -> None:
        dropped = f", and dropped {live.dropped:,} to keep up" if live else ""
        log.info("Read %s in %s%s.", count(read, "frame"), duration(time.monotonic() - started), dropped)

    stack.callback(summarise)
    stack.callback(frames.close)
    return counted()


def _sender(
    options: WatchOptions, show: Callable[[dict[str, Any]], None], stack: ExitStack
) -> Callable[[Passed], None]:
    pictures, publisher = EventPictures(options.pictures) if options.pictures else None, None
    if options.mqtt:
        require_video("paho")
        from glyphsmith.output.watching.mqtt import Publisher

        publisher = stack.enter_context(closing(Publisher(options.mqtt)))

    def send(passed: Passed) -> None:
        event, picture = passed
        fields = asdict(event) | {
            "confidence": round(event.confidence, 6),
            "start": round(event.start, 3),
            "end": round(event.end, 3),
        }
        if options.min_confidence is not None:
            fields["review"] = event.confidence < options.min_confidence
        try:
            if pictures and picture is not None:
                fields["picture"] = str(pictures.save(picture))
        finally:
            # A full disk must not cost the event too.
            if publisher:
                publisher.publish(json.dumps(fields))
            show(fields)

    return send
