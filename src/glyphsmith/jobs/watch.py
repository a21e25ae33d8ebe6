"""`glyphsmith.watch`: one event for each text that passes in a video.

What needs PyAV or the MQTT client is imported late, so that the error for a missing one can name the extra.
"""

import json
import math
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from glyphsmith.core.files import PathLike
from glyphsmith.core.machine import require_video
from glyphsmith.core.messages import GlyphsmithError, RefusedError, count, duration, is_address, log
from glyphsmith.document.given import page_of
from glyphsmith.document.page import Page, Region
from glyphsmith.document.reading import ReadOptions
from glyphsmith.document.reasons import SURE, in_words
from glyphsmith.jobs.read import least_confidence
from glyphsmith.media.loading import Box, as_box
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.pipeline.decoding.constraints import Lexicon, constraint_from
from glyphsmith.pipeline.detection.search import further_scales
from glyphsmith.pipeline.pipeline import Pipeline
from glyphsmith.pipeline.tracking.tracker import Passed, Tracker
from glyphsmith.pipeline.tracking.voting import Event
from glyphsmith.text.checks import Check

if TYPE_CHECKING:
    from glyphsmith.media.video.frames import Frame
    from glyphsmith.media.video.sources import VideoSource
    from glyphsmith.output.watching.mqtt import Publisher
    from glyphsmith.output.watching.pictures import EventPictures, Recording

# In an image of an unusual size that seems empty, the pipeline searches at further sizes, which takes several times as
# long. Most frames are empty. So it does that only this often, and for this long after it has found something so.
_THOROUGH_SECONDS = 0.5
# A camera is taken to have failed when its frames have shown nothing for so long, for one of these reasons.
_FAILING_SECONDS, _FAILURES = 2.0, ("too_dark", "washed_out", "blurred")


class EventStream(Iterator[Event], AbstractContextManager["EventStream"]):
    """The iterator that `watch` returns. Leaving its `with` block closes it.

    >>> with watch("run", "rtsp://camera.local/stream") as events:
    ...     threading.Timer(60, events.stop).start()
    ...     plates = [event.text for event in events]
    """

    def __init__(self, events: Iterator[Event], stopping: threading.Event) -> None:
        self._events, self._stopping = events, stopping

    def __next__(self) -> Event:
        return next(self._events)

    def stop(self) -> None:
        """Read no more frames: the iterator gives the texts that are in view, and ends. Any thread may call it."""
        self._stopping.set()

    def close(self) -> None:
        """Stop, and finish the video. The texts that are still in view go only to `pictures` and `mqtt`."""
        self.stop()
        for _ in self._events:
            pass

    def __exit__(self, *exception: object) -> None:
        self.close()


def watch(
    model: PathLike,
    source: PathLike | int,
    *,
    crop: Box | None = None,
    allow: str | None = None,
    pattern: str | None = None,
    lexicon: Lexicon | None = None,
    check: str | Check | None = None,
    min_confidence: float | None = None,
    precision: float | None = None,
    pictures: PathLike | None = None,
    video: PathLike | None = None,
    mqtt: str | None = None,
    insecure: bool = False,
    provider: str | None = None,
    whole: bool | None = None,
    language_model: bool = True,
) -> EventStream:
    """Follow the texts in a video, and yield an `Event` for each when it leaves the picture or changes.

    >>> for event in watch("run", "gate.mp4", pictures="seen"):
    ...     print(event.start, event.text, event.picture)
    12.4 KA01AB1234 seen/000001.jpg

    `source` is a file, a camera's number or a stream's address. A live source has no end, and is opened again whenever
    it breaks. On Ctrl-C or an error, such as a damaged file, the texts that are in view come before the exception.

    `crop` is the box (x, y, width, height) to read in each frame. Events below `min_confidence`, or the one for
    `precision`, are marked for `review`. `pictures` is a folder for each event's best frame, `video` a new .mp4 or .mkv
    with the regions drawn, and `mqtt` an address such as "mqtt://host/topic" to publish to. `insecure` leaves the
    source's certificate unchecked. The other arguments are as for `Reader`. It needs the `video` extra.
    """
    # The usual message would repeat the address, which may hold a password.
    if is_address(os.fspath(model)):
        raise RefusedError("The model comes first, and then the source, as in `watch run 'rtsp://host/stream'`.")
    if min_confidence is not None and not 0 <= min_confidence <= 1:
        raise RefusedError(f"`min_confidence` cannot be {min_confidence}. Give a number from 0 to 1.")
    box = as_box(crop)
    require_video("av")
    from glyphsmith.media.video.sources import VideoSource
    from glyphsmith.output.watching.pictures import EventPictures, Recording

    opened = ModelFile(model, provider=provider).constrained(
        constraint_from(allow, pattern, lexicon, check), language_model
    )
    if whole is None and opened.is_general:
        # A tracker follows one kind of text throughout, and a camera's frame is a photograph.
        whole = not box
    named, pipeline, stopping = VideoSource.of(str(source), not insecure), Pipeline.of(opened, whole), threading.Event()
    min_confidence = least_confidence(pipeline, min_confidence, precision)
    tracker = Tracker.for_model(opened, pipeline.whole, keeps_pictures=bool(pictures))
    with ExitStack() as stack:
        recording = stack.enter_context(closing(Recording(Path(video)))) if video else None
        saved = EventPictures(Path(pictures)) if pictures else None
        sender = _Sender(min_confidence, saved)
        if mqtt:
            require_video("paho")
            from glyphsmith.output.watching.mqtt import Publisher

            sender.publisher = stack.enter_context(closing(Publisher(mqtt)))
        frames = read_frames(pipeline, _frames(named, stopping, tracker, stack), box, min_confidence)
        return EventStream(_events(frames, tracker, recording, sender, stopping, stack.pop_all()), stopping)


def _events(
    frames: Iterable[tuple["Frame | None", list[Region]]],
    tracker: Tracker,
    recording: "Recording | None",
    sender: "_Sender",
    stopping: threading.Event,
    stack: ExitStack,
) -> Iterator[Event]:
    """However it ends, the texts that are still in view are given first."""
    with stack:
        try:
            for frame, regions in frames:
                passed = tracker.update(frame.seconds, regions, frame.pixels) if frame else tracker.finish()
                yield from sender.send(passed)
                if frame and recording:
                    recording.add(frame.seconds, frame.pixels, regions)
                if stopping.is_set():
                    break
        finally:
            for event in sender.send(tracker.finish()):
                # An iterator that has been dropped can yield no more.
                if not isinstance(sys.exception(), GeneratorExit):
                    yield event


def _frames(
    source: "VideoSource", stopping: threading.Event, tracker: Tracker, stack: ExitStack
) -> Iterator["Frame | None"]:
    """It opens the source at once. Closing the `stack` says what was read of it."""
    from glyphsmith.media.video.sources import LiveFrames

    video, started = source.open(), time.monotonic()
    live = None if video.is_recording else LiveFrames(source, video, stopping)
    frames = live.frames() if live else stack.enter_context(closing(video)).all_frames()
    if live:
        log.info("Watching %s. Press Ctrl-C to stop.", source.name)

    @stack.callback
    def summarise() -> None:
        dropped = f", and dropped {live.dropped:,} to keep up" if live else ""
        log.info("Read %s in %s%s.", count(tracker.frames, "frame"), duration(time.monotonic() - started), dropped)
        if tracker.glimpses.count:
            texts = ", ".join(f'"{text}"' for text in tracker.glimpses.latest)
            log.info("Seen too briefly for an event: %s, ending with %s.", count(tracker.glimpses.count, "text"), texts)

    return stack.enter_context(closing(frames))


def read_frames(
    pipeline: Pipeline, frames: Iterable["Frame | None"], box: Box | None = None, sure_from: float | None = None
) -> Iterator[tuple["Frame | None", list[Region]]]:
    """One at a time, so that none waits for the next. A crop's region gets the corners of its box."""
    spec, health, thorough = pipeline.model.spec, _CameraHealth(), ReadOptions(min_confidence=sure_from)
    quick = replace(thorough, search_further=False)
    searched_at = found_at = -math.inf
    for frame in frames:
        if frame is None:
            yield None, []
            continue
        (page,) = pipeline.read([page_of(frame.pixels, box)], quick)
        if page.error:
            raise RefusedError(str(page.error).replace("the image", "the video's frames", 1))
        x, y, width, height = box or (0, 0, page.width, page.height)
        is_due = frame.seconds - searched_at >= _THOROUGH_SECONDS or frame.seconds - found_at < _THOROUGH_SECONDS
        if is_due and not page.regions and further_scales(spec.any_detector, width, height):
            (page,), searched_at = pipeline.read([page_of(frame.pixels, box)], thorough), frame.seconds
            if page.regions:
                found_at = frame.seconds
        health.note(page, frame.seconds)
        corners = ((x, y), (x + width, y), (x + width, y + height), (x, y + height))
        texts = (region for region in page.regions if region.text.strip() and region.text != spec.blank_label)
        yield frame, [replace(own, points=own.points or corners) for own in texts if "not_text" not in own.reasons]


class _CameraHealth:
    """No event tells of a camera that has failed, so it is warned of. A sound view without a text is no news."""

    def __init__(self) -> None:
        self._has_hinted, self._has_warned, self._failing_since = False, False, math.inf

    def note(self, page: Page, seconds: float) -> None:
        hint = in_words([own for own in page.reasons if own == "whole_image"], page.hints)
        if hint and not self._has_hinted:
            self._has_hinted = True
            log.warning("For a frame, %s", hint)
        failure = None if page.text.strip() else in_words(own for own in page.reasons if own in _FAILURES)
        self._failing_since = min(self._failing_since, seconds) if failure else math.inf
        if self._has_warned and not failure:
            log.warning("At %s, the picture is back.", duration(seconds))
        elif not self._has_warned and seconds - self._failing_since >= _FAILING_SECONDS:
            log.warning("Since %s, nothing can be read: %s", duration(self._failing_since), failure)
        self._has_warned = seconds - self._failing_since >= _FAILING_SECONDS


@dataclass
class _Sender:
    """An event whose picture cannot be saved is given without it, and so are the rest."""

    min_confidence: float | None
    pictures: "EventPictures | None"
    publisher: "Publisher | None" = None
    # What a failure or Ctrl-C leaves here goes with the last events.
    _waiting: deque[Passed] = field(default_factory=deque)

    def send(self, passed: Iterable[Passed]) -> Iterator[Event]:
        self._waiting += passed
        failure = None
        while self._waiting:
            event, picture = self._waiting[0]
            if self.min_confidence is not None:
                event = replace(event, review=event.confidence < self.min_confidence)
            if event.review or (event.review is None and event.confidence < SURE):
                # The frames may disagree, though the best one is sure.
                event = replace(event, reasons=event.reasons or ("ambiguous",))
            try:
                if self.pictures and picture is not None:
                    event = replace(event, picture=self.pictures.save(picture))
            except GlyphsmithError as error:
                self.pictures, failure = None, error
            self._waiting.popleft()
            if self.publisher:
                self.publisher.publish(json.dumps(event.to_dict()))
            yield event
        if failure:
            raise failure
