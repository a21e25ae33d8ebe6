"""The newest frames of a camera or a stream, which is opened again whenever it breaks."""

import threading
import time
from collections import deque
from collections.abc import Generator

import av
from av.container import InputContainer

from glyphsmith.core.errors import GlyphsmithError
from glyphsmith.core.messages import log
from glyphsmith.media.video.frames import Frame, Pictures
from glyphsmith.media.video.sources import Source, cause_of

_TICK_SECONDS = 0.25
# Enough to bridge one slow frame, or a few that the network delivers together.
_MOST_WAITING = 4
_FIRST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS = 0.25, 8.0
# A playlist's pictures come a whole piece at once, and are spread out again up to this far.
_MOST_SECONDS_AHEAD = 15.0


class LiveFrames:
    """A thread decodes every picture, as it must. Only the newest few wait to be read, so reading never lags.

    Times count from the start. `dropped` is the number of frames that a newer one replaced.
    """

    def __init__(self, source: Source, container: InputContainer) -> None:
        self._source, self._container = source, container
        self._started, self.dropped = time.monotonic(), 0
        self._waiting: deque[tuple[float, Pictures, av.VideoFrame]] = deque(maxlen=_MOST_WAITING)
        self._changed, self._stopped = threading.Condition(), threading.Event()
        self._failure: Exception | None = None

    def frames(self) -> Generator[Frame]:
        """Without end."""
        thread = threading.Thread(target=self._receive, daemon=True)
        thread.start()
        try:
            while not self._failure:
                with self._changed:
                    self._changed.wait_for(lambda: self._waiting, _TICK_SECONDS)
                    oldest, now = self._waiting.popleft() if self._waiting else None, self._now()
                if oldest:
                    seconds, pictures, picture = oldest
                    yield Frame(seconds, pictures.pixels_of(picture))
                else:
                    yield Frame(now, None)
            raise self._failure
        finally:
            self._stopped.set()
            thread.join(1)

    def _now(self) -> float:
        return time.monotonic() - self._started

    def _receive(self) -> None:
        try:
            container: InputContainer | None = self._container
            while container:
                with container:
                    cause = self._pass_on(container)
                if not self._stopped.is_set():
                    log.warning("Lost %s at %.1f s: %s. Trying again.", self._source.name, self._now(), cause)
                container = self._reopened()
        except Exception as error:  # It would end this thread alone, and leave the program waiting.
            self._failure = error

    def _pass_on(self, container: InputContainer) -> str:
        """Until it breaks, for the cause that is returned."""
        pictures, opened = Pictures(container, self._source.name), self._now()
        is_playlist = container.format.name in ("hls", "dash")
        try:
            for picture in pictures:
                ahead = pictures.seconds - (self._now() - opened) if is_playlist else 0
                if ahead > _MOST_SECONDS_AHEAD:
                    opened, ahead = opened - ahead, 0
                if self._stopped.wait(max(0, ahead)):
                    break
                with self._changed:
                    self.dropped += len(self._waiting) == _MOST_WAITING
                    self._waiting.append((self._now(), pictures, picture))
                    self._changed.notify()
        except (av.FFmpegError, OSError) as error:
            return cause_of(error)
        return "it has ended"

    def _reopened(self) -> InputContainer | None:
        wait, said = _FIRST_WAIT_SECONDS, ""
        while not self._stopped.wait(wait):
            try:
                container = self._source.open()
            except GlyphsmithError as error:
                if str(error) != said:
                    log.warning("%s", said := str(error))
                wait = min(2 * wait, _LONGEST_WAIT_SECONDS)
                continue
            log.info("%s is back at %.1f s.", self._source.name, self._now())
            return container
        return None
