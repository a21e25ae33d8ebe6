"""What networks are made of: what every encoder and every head provides, and the layers that several of them share."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from glyphsmith.core.settings.values import Colour
from glyphsmith.modelfile.spec import ModelSpec, OutputKind
from glyphsmith.text.alphabet import Alphabet
from glyphsmith.text.direction import to_visual
from glyphsmith.training.nets.winograd import QuickConvolution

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


class Encoder(Part):
    """uint8 crops (batch, height, width, channels) to features (batch, positions, `feature_size`).

    Scaling the pixels is the encoder's job, so that it travels inside the exported graph.
    A constructor raises `ValueError` for options that do not fit together.
    """

    traits: ClassVar[Traits]
    feature_size: int
    # How many of its traits' rows it gives.
    text_rows = 1
    # For a head that attends: where along the text each position lies, from 0 to 1.
    across: Tensor
    # The base to recommend when it reads poorly.
    stronger_base: str | None = None

    @classmethod
    def columns_for(cls, frames: int, options: Options) -> int:
        """The narrowest input that gives so many frames."""
        return frames * cls.traits.frame_width

    @abstractmethod
    def stages(self) -> list[nn.Module]:
        """The backbone, in parts that can be frozen, from the input on."""

    def decayed(self) -> list[Tensor]:
        """The weights that weight decay acts on."""
        return [parameter for parameter in self.parameters() if parameter.ndim > 1]

    def as_map(self, attention: Tensor) -> Tensor:
        """(batch, positions) to (batch, rows, columns) over the crop. Empty if the positions lie on no grid."""
        return attention[:, None, :0]


def convolution(inputs: int, outputs: int, stride: tuple[int, int] = (1, 1), kernel: int = 3) -> nn.Sequential:
    is_usual = (stride, kernel) == ((1, 1), 3)
    layer = (
        QuickConvolution(inputs, outputs)
        if is_usual
        else nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    )
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU(True))


class Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.branch = convolution(channels, channels)

    def forward(self, maps: Tensor) -> Tensor:
        return maps + self.branch(maps)


def shortcut(inputs: int, outputs: int, stride: int) -> nn.Module:
    """The way round a ResNet's block."""
    if inputs == outputs and stride == 1:
        return nn.Identity()
    return nn.Sequential(nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs))


def scaled(channels: int, scale: float) -> int:
    """In multiples of 2, since the published sizes are."""
    return 2 * max(2, round(channels * scale / 2))


@torch.no_grad()
def map_shape(layers: nn.Module, colours: int, height: int, width: int) -> tuple[int, int, int]:
    """The channels, rows and columns that convolutions make of an input of this size."""
    try:
        _, channels, rows, columns = layers.eval()(torch.zeros(1, colours, height, width)).shape
    except RuntimeError:
        rows = columns = 0
    layers.train()
    # Batch norm needs two values, even from a batch of one.
    if rows * columns < 2:
        raise ValueError(f"an input of {width}x{height} is too small for it")
    return channels, rows, columns


def column_centres(rows: int, columns: int) -> Tensor:
    """For each cell of a grid, row by row, from 0 to 1."""
    return ((torch.arange(columns) + 0.5) / columns).repeat(rows)


def planes(crops: Tensor) -> Tensor:
    """uint8 (batch, height, width, channels) to floats (batch, channels, height, width), from 0 to 255."""
    return crops.permute(0, 3, 1, 2).float()


def standardise(crops: Tensor) -> Tensor:
    """uint8 (batch, height, width, channels) to (batch, channels, height, width), each crop with unit contrast."""
    pixels = planes(crops)
    centred = pixels - pixels.mean((2, 3), keepdim=True)
    # The added variance keeps a blank crop's faint noise from being blown up into strokes.
    return centred * torch.rsqrt((centred * centred).mean((2, 3), keepdim=True) + 4)
