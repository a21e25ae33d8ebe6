"""The newest frames of a camera or a stream, which is opened again whenever it ends or breaks."""

import threading
import time
from collections import deque
from collections.abc import Generator
from contextlib import closing

import av

from glyphsmith.core.errors import UNSTOPPABLE_THREAD, GlyphsmithError
from glyphsmith.core.messages import log
from glyphsmith.media.video.failures import FAILURES, SILENCE, cause_of
from glyphsmith.media.video.frames import Frame, Video
from glyphsmith.media.video.sources import PATIENCE_SECONDS, VideoSource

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
        self._patience, self._is_lost = PATIENCE_SECONDS, False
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
                self._patience = min(max(PATIENCE_SECONDS, _PATIENT_INTERVALS * interval), _MOST_PATIENCE_SECONDS)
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
