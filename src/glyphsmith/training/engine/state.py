"""All that the loop has to remember besides tensors. Data order and random numbers follow from the seed."""

from pydantic import BaseModel, Field

from glyphsmith.core.records import Ending, Rollback
from glyphsmith.training.engine.collapse import CollapseDetector
from glyphsmith.training.engine.task import Result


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
