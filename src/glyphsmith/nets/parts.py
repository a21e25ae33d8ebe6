"""What every encoder and every head provides. The trainer knows nothing else about a network."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from torch import Tensor, nn

from glyphsmith.images.preprocessing import Colour


@dataclass(frozen=True)
class Traits:
    """Facts about an encoder from which a run's settings are derived."""

    colour: Colour
    # Input columns for each output frame.
    frame_width: int
    # Heights that it reads well at, lowest first.
    heights: tuple[int, ...]
    # Input columns in a batch that suits a short run on a CPU, and the peak rate for that batch.
    batch_columns: int
    learning_rate: float
    # Early stages that a short run leaves as they are, when they come pretrained.
    frozen_stages: int


class Encoder(nn.Module, ABC):
    """uint8 crops (batch, height, width, channels) to features (batch, frames, `feature_size`).

    Scaling the pixels is the encoder's job, so that it travels inside the exported graph.
    """

    traits: ClassVar[Traits]
    feature_size: int

    @classmethod
    def options_for(cls, height: int) -> dict[str, Any]:
        """The constructor's arguments for a new network. They are stored in the model file."""
        return {}

    @abstractmethod
    def stages(self) -> list[nn.Module]:
        """The parts that can be frozen, from the input on."""


class Head(nn.Module, ABC):
    """Features to the output that `reading/` decodes. A head owns its targets and its loss."""

    # Row 0 is the head's own symbol, and the alphabet follows.
    classifier: nn.Linear

    @staticmethod
    @abstractmethod
    def frames_needed(visual_label: str) -> int:
        """The fewest frames from which this head can give the label."""

    @abstractmethod
    def loss(self, features: Tensor, labels: Sequence[str], guidance: float = 0) -> Tensor:
        """The float32 loss of each sample, of shape (batch,). Labels are in logical order.

        `guidance`, from 1 down to 0, is how much help a network that cannot read yet should get.
        The help changes only the gradient, so losses stay comparable throughout a run.
        """
