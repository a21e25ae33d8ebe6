"""What every encoder and every head provides. The trainer knows nothing else about a network."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from torch import Tensor, nn

from glyphsmith.core.settings.values import Colour
from glyphsmith.modelfile.spec import ModelSpec, OutputKind
from glyphsmith.text.alphabet import Alphabet
from glyphsmith.text.direction import to_visual

Options = Mapping[str, Any]


class Part(nn.Module, ABC):
    """A constructor's keyword-only arguments are its options. One with the name of a setting is set by that."""

    @classmethod
    def options_for(cls, values: Options) -> dict[str, Any]:
        """The options of a new network, which its model file stores.

        `values` are the settings, and the input's `height`, `width` and number of `colours`.
        """
        parameters = inspect.signature(cls.__init__).parameters.values()
        defaults = {entry.name: entry.default for entry in parameters if entry.kind is entry.KEYWORD_ONLY}
        return {name: values.get(name, default) for name, default in defaults.items()}


class Head(Part):
    """Features to the output that `pipeline/` decodes. A head owns its targets and its loss."""

    output: ClassVar[OutputKind]
    # How much faster than the encoder it learns under the default optimisers.
    rate_factor: ClassVar[float] = 1.0
    # For how many steps a new network gets `guidance`.
    guide_steps: ClassVar[int] = 0
    # It has a row for each of `symbols`.
    classifier: nn.Linear

    def __init__(self, feature_size: int, spec: ModelSpec) -> None:
        super().__init__()
        self._alphabet, self._direction = Alphabet(spec.alphabet), spec.direction
        # None is the head's own symbol: the blank, or the end of the text.
        self.symbols: list[str | None] = [None, *spec.alphabet]

    @staticmethod
    def frames_needed(visual_label: str) -> int:
        """The fewest frames from which this head can give the label."""
        return 0

    def length(self, label: str) -> int:
        """What a sample's loss is divided by, to compare it with others."""
        return max(1, len(label))

    def knows(self, label: str) -> bool:
        return not self._alphabet.missing(label)

    @abstractmethod
    def loss(self, features: Tensor, labels: Sequence[str], guidance: float = 0) -> Tensor:
        """The float32 loss of each sample, of shape (batch,). Labels are in logical order.

        `guidance`, from 1 down to 0, is how much help a network that cannot read yet should get. Such help,
        like label smoothing, changes only the gradient, so that losses can be compared within and between runs.
        """

    def _ids(self, label: str) -> list[int]:
        return self._alphabet.encode(to_visual(label, self._direction))


@dataclass(frozen=True)
class Traits:
    """Facts about an encoder from which a run's settings are derived."""

    head: type[Head]
    colour: Colour
    # Heights that it reads well at, lowest first.
    heights: tuple[int, ...]
    # Input columns in a batch that suits a short run on a CPU, and the peak rate for that batch.
    batch_columns: int
    learning_rate: float
    # Input columns for each output frame, under CTC.
    frame_width: int = 0
    height_step: int = 1
    clearest_grey: bool = False
    # Of width to height. Wider characters may be squeezed to this.
    character_aspect: float = 0.55
    # More samples than this in one pass would need the memory of several GPUs.
    most_at_once: int = 4096
    # Its frames cross the crop once for each row of text that it can read.
    text_rows: int = 1
    # The base to recommend when it reads poorly.
    stronger_base: str | None = None


class Encoder(Part):
    """uint8 crops (batch, height, width, channels) to features (batch, positions, `feature_size`).

    Scaling the pixels is the encoder's job, so that it travels inside the exported graph.
    A constructor raises `ValueError` for options that do not fit together.
    """

    traits: ClassVar[Traits]
    feature_size: int
    # How many of its traits' rows it gives.
    text_rows = 1

    @classmethod
    def columns_for(cls, frames: int, options: Options) -> int:
        """The narrowest input that gives so many frames."""
        return frames * cls.traits.frame_width

    @classmethod
    def stronger_base(cls, options: Options) -> str | None:
        return cls.traits.stronger_base

    @abstractmethod
    def stages(self) -> list[nn.Module]:
        """The backbone, in parts that can be frozen, from the input on."""

    def decayed(self) -> list[Tensor]:
        """The weights that weight decay acts on."""
        return [parameter for parameter in self.parameters() if parameter.ndim > 1]

    def across(self) -> Tensor:
        """For a head that attends: where along the text each position lies, from 0 to 1."""
        raise NotImplementedError

    def as_map(self, attention: Tensor) -> Tensor:
        """(batch, positions) to (batch, rows, columns) over the crop. Empty if the positions lie on no grid."""
        return attention[:, None, :0]
