"""What the loop tells those who display, record or save a run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from glyphsmith.data.loading import Batch
from glyphsmith.learning.engine.state import State
from glyphsmith.learning.nets.network import Network, Weights
from glyphsmith.learning.tasks.recognise.validation import Validation


@dataclass(frozen=True)
class StepTaken:
    """`network` still holds the step's gradients, after clipping. `parts` are this process's crops."""

    loss: float
    gradient_norm: float
    parts: Sequence[Batch]
    network: Network


class Watcher:
    """Override what you need."""

    def stepped(self, state: State, step: StepTaken) -> None:
        pass

    def validated(self, state: State, validation: Validation) -> None:
        pass

    def paused(self, state: State, tensors: Callable[[], dict[str, Weights]], is_notable: bool) -> None:
        """Between steps, where a run can go on from. Its start and end, a new best and a signal are notable."""
