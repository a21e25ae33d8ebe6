"""Holding back Ctrl-C and SIGTERM until the run has been saved."""

import signal
import threading
from collections.abc import Sequence
from types import FrameType
from typing import Any, Self

from glyphsmith.core.messages import GlyphsmithError, log
from glyphsmith.training.engine.team import Team

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Interruption:
    """`number` is the signal that came, or 0. A second Ctrl-C is not held back."""

    def __init__(self) -> None:
        self.number = 0
        self._handlers: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            heeded = (number for number in _SIGNALS if signal.getsignal(number) not in (signal.SIG_IGN, None))
            self._handlers = {number: signal.signal(number, self._note) for number in heeded}
        return self

    def __exit__(self, *exception: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)

    def flags(self) -> list[bool]:
        """One for each kind of signal, for a team to sum."""
        return [self.number == number for number in _SIGNALS]

    def adopt(self, summed_flags: Sequence[float]) -> bool:
        """Whether any process has had a signal. This one then counts as having had it too."""
        for number, count in zip(_SIGNALS, summed_flags, strict=True):
            if count:
                self.number = number
        return any(summed_flags)

    def raise_if_signalled(self, team: Team, has_finished: bool) -> None:
        """A launcher ends all processes when one exits, so this also waits until all have come here."""
        self.adopt(team.sum(self.flags()))
        if self.number and has_finished:
            log.warning("The run was interrupted after its last step, and has written all its files.")
        if self.number:
            raise InterruptedRunError(self.number, has_finished)

    def _note(self, number: int, frame: FrameType | None) -> None:
        if self.number == number == signal.SIGINT:
            raise KeyboardInterrupt
        self.number = self.number or number


class InterruptedRunError(GlyphsmithError):
    """The run was saved after the signal `number`."""

    def __init__(self, number: int, has_finished: bool) -> None:
        super().__init__(
            f"The run was interrupted{' after it had finished.' if has_finished else '. Go on with --resume.'}"
        )
        self.number, self.exit_status = number, 128 + number
