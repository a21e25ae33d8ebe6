"""All that a run has to remember besides tensors. Data order and random numbers follow from the seed and the step."""

from pydantic import BaseModel, Field

from glyphsmith.data.sample import Problem
from glyphsmith.evaluation.summary import Ending, Point, Rollback
from glyphsmith.learning.engine.guard import Guard
from glyphsmith.learning.nets.network import Weights
from glyphsmith.learning.tasks.recognise.validation import Standing


class State(BaseModel):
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
    guard: Guard = Field(default_factory=Guard)
    # The last step that validated without trouble, to which a collapse goes back.
    good_step: int = 0

    start: Standing
    best: Standing
    set_bests: dict[str, Standing]
    validations_due: int = 0
    validation_seconds: float = 0.0
    validated_at: float = 0.0

    history: list[Point] = []
    rollbacks: list[Rollback] = []
    problems: list[Problem] = []
    # The weights that a warm start did not supply.
    left_new: list[str] = []


def flattened(groups: dict[str, Weights]) -> Weights:
    """The group with no name is the model itself, and its weights keep their plain names."""
    return {f"{group}:{name}" if group else name: tensor for group in groups for name, tensor in groups[group].items()}


def grouped(tensors: Weights) -> dict[str, Weights]:
    groups: dict[str, Weights] = {}
    for full_name, tensor in tensors.items():
        group, _, name = full_name.rpartition(":")
        groups.setdefault(group, {})[name] = tensor
    return groups
