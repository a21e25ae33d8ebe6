"""All that the loop has to remember besides tensors. Data order and random numbers follow from the seed."""

import math
import statistics
from dataclasses import dataclass, field

from pydantic import BaseModel, Field

from glyphsmith.core.records import Ending, Rollback
from glyphsmith.training.engine.task import Result

# The loss is judged over this many steps.
_WINDOW = 15
# Losses for each target. Guessing among ten to a hundred choices costs about 2.5 to 5.
_LEARNING_LOSS = 1.0
_WILD_LOSS = 30.0


@dataclass
class CollapseDetector:
    """Notices that training has gone wrong."""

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


class State(BaseModel):
    """The fields' names are part of the checkpoint format."""

    step: int = 0
    seconds: float = 0.0
    # The step and time from which the schedule runs. A larger budget starts it anew.
    since: tuple[int, float] = (0, 0.0)
    progress: float = 0.0
    ended_by: Ending | None = None

    peak_rate: float
    rate: float = 0.0
    # Of the steps since the last validation.
    loss_sum: float = 0.0
    loss_count: int = 0
    guard: CollapseDetector = Field(default_factory=CollapseDetector)
    # The last step that validated without trouble, to which a collapse goes back.
    good_step: int = 0

    start: Result
    best: Result
    set_bests: dict[str, Result]
    validations_due: int = 0
    validation_seconds: float = 0.0
    validated_at: float = 0.0

    rollbacks: list[Rollback] = []

    @property
    def train_loss(self) -> float | None:
        return self.loss_sum / self.loss_count if self.loss_count else None
