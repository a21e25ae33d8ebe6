"""Noticing that training has gone wrong."""

import math
import statistics
from dataclasses import dataclass, field

from glyphsmith.training.engine.task import Result

# The loss is judged over this many steps.
_WINDOW = 15
# Losses for each target. Guessing among ten to a hundred choices costs about 2.5 to 5.
_LEARNING_LOSS = 1.0
_WILD_LOSS = 30.0


@dataclass
class CollapseDetector:
    recent: list[float] = field(default_factory=list)
    lowest: float = math.inf

    def check_step(self, loss: float) -> str | None:
        """What went wrong, judging by the training loss."""
        if not math.isfinite(loss):
            return "the loss or its gradient is not a finite number"
        self.recent = [*self.recent, loss][-_WINDOW:]
        if len(self.recent) < _WINDOW:
            return None
        self.lowest = min(self.lowest, statistics.fmean(self.recent))
        # Batches of like width can be all easy or all hard. A collapse spoils the easy ones too.
        easy = sorted(self.recent)[_WINDOW // 4]
        if easy > 2 * self.lowest + _LEARNING_LOSS:
            return f"the training loss jumped from {self.lowest:.2f} to {easy:.2f}"
        return None

    def check_validation(self, now: Result, best: Result) -> str | None:
        """What went wrong, judging by validation. This also sees a collapse in the very first steps."""
        if not now.loss < max(_WILD_LOSS, 2 * best.loss):
            return f"the validation loss is {now.loss:.3g}"
        # A small validation set can swing this far by chance, so the training loss must agree.
        is_lost = not self.recent or statistics.median(self.recent) > _LEARNING_LOSS
        if is_lost and now.error > max(0.6, best.error + 0.3) and now.loss > best.loss:
            return f"the validation error rose from {best.error:.0%} to {now.error:.0%}"
        return None
