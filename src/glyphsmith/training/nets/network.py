"""A model's network: an encoder and a head, and for whole images a detector. `TorchGraph` lets the decoders run it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from glyphsmith.core.messages import RefusedError
from glyphsmith.core.model_names import MINI, PPOCR
from glyphsmith.media.loading import Pixels
from glyphsmith.modelfile.graph import Floats, Step, Symbols
from glyphsmith.modelfile.spec import Channel, DetectorSpec, ModelSpec
from glyphsmith.training.nets.aon import AonEncoder
from glyphsmith.training.nets.attention_ocr import ViewsEncoder
from glyphsmith.training.nets.classifier import ClassifierEncoder
from glyphsmith.training.nets.crnn import CrnnEncoder
from glyphsmith.training.nets.heads import StepsHead
from glyphsmith.training.nets.mini import CompactEncoder, MiniEncoder
from glyphsmith.training.nets.parts import Encoder, Options, Residual, convolution, planes
from glyphsmith.training.nets.ppocr import PpocrEncoder
from glyphsmith.training.nets.satrn import SatrnEncoder
from glyphsmith.training.nets.trainable import Trainable, Weights

# About one cell in a hundred lies on a text.
_FIRST_SCORE = -4.5

COMPACT = "compact"
# A recipe trains the encoder of its own name.
ENCODERS: dict[str, type[Encoder]] = {
    COMPACT: CompactEncoder,
    MINI: MiniEncoder,
    PPOCR: PpocrEncoder,
    "attention-ocr": ViewsEncoder,
    "satrn": SatrnEncoder,
    "aon": AonEncoder,
    "crnn": CrnnEncoder,
    "classifier": ClassifierEncoder,
}


class DetectorNetwork(Trainable):
    """A pyramid that says, for each cell of an image, where a wanted text lies.

    It works at an eighth of the image's size and less, and gives four cells for each place there.
    """

    def __init__(self, spec: DetectorSpec) -> None:
        super().__init__()
        half, quarter, eighth, sixteenth, coarsest = spec.channels
        self.fine = nn.Sequential(
            convolution(3, half, (2, 2)),
            convolution(half, quarter, (2, 2)),
            convolution(quarter, eighth, (2, 2)),
            Residual(eighth),
        )
        self.middle = nn.Sequential(convolution(eighth, sixteenth, (2, 2)), Residual(sixteenth), Residual(sixteenth))
        self.coarse = nn.Sequential(
            convolution(sixteenth, coarsest, (2, 2)), Residual(coarsest), convolution(coarsest, sixteenth, kernel=1)
        )
        self.middle_with_context = convolution(sixteenth, eighth)
        self.fine_with_context = nn.Sequential(Residual(eighth), convolution(eighth, 2 * eighth, kernel=1))
        self.cells = nn.Conv2d(2 * eighth, 4 * len(Channel), 1)
        assert self.cells.bias is not None
        self.cells.weight.data *= 0.1
        self.cells.bias.data.zero_().view(len(Channel), 4)[Channel.SCORE] = _FIRST_SCORE

    def forward(self, images: Tensor) -> Tensor:
        fine = self.fine(planes(images) / 64 - 2)
        middle = self.middle(fine)
        middle = self.middle_with_context(middle + functional.interpolate(self.coarse(middle), scale_factor=2.0))
        features = self.fine_with_context(fine + functional.interpolate(middle, scale_factor=2.0))
        # Half precision is too coarse for the corners.
        with torch.autocast(images.device.type, enabled=False):
            return functional.pixel_shuffle(self.cells(features.float()), 2)

    @torch.no_grad()
    def maps(self, images: Pixels) -> Floats:
        return self.eval()(torch.from_numpy(images).to(self.cells.weight.device)).cpu().numpy()

    def stages(self) -> list[nn.Module]:
        return list(self.fine)

    def output_layer(self) -> nn.Module:
        return self.cells


def options_for(name: str, values: Options) -> dict[str, Any]:
    """Of an encoder and its head together."""
    return ENCODERS[name].options_for(values) | ENCODERS[name].traits.head.options_for(values)


class Network(Trainable):
    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        self.spec = spec
        encoder, options = ENCODERS[spec.architecture.name], spec.architecture.options
        self.encoder = encoder(**encoder.options_for(options))
        self.encoder.text_rows = spec.text_rows
        self.head = encoder.traits.head(self.encoder.feature_size, spec, **encoder.traits.head.options_for(options))
        if isinstance(self.head, StepsHead):
            self.head.across = self.encoder.across
        self.detector = DetectorNetwork(spec.detector) if spec.detector else None

    def forward(self, crops: Tensor, labels: Sequence[str] | None = None, guidance: float = 0) -> Tensor:
        """The head's output for uint8 crops (batch, height, width, channels); or, given labels, each sample's loss."""
        features = self.encoder(crops)
        return self.head(features) if labels is None else self.head.loss(features, labels, guidance)

    def keep_rows(self, rows: int) -> None:
        """The weights for the others stay, for training that starts from this network."""
        self.spec, self.encoder.text_rows = self.spec.model_copy(update={"text_rows": rows}), rows

    def recogniser_weights(self) -> Weights:
        return {name: weight for name, weight in self.weights().items() if not name.startswith("detector.")}

    def stages(self) -> list[nn.Module]:
        return self.encoder.stages()

    def decayed(self) -> list[Tensor]:
        return self.encoder.decayed() + (self.detector.decayed() if self.detector else [])

    def output_layer(self) -> nn.Module:
        return self.head.classifier


def restore_network(spec: ModelSpec, weights: Mapping[str, Tensor], path: Path) -> Network:
    """The network that was stored in `path`, ready to read."""
    try:
        network = Network(spec)
        network.load_weights(weights)
    except (KeyError, TypeError, ValueError) as error:
        raise RefusedError(
            f"The weights in {path} do not match its architecture, {spec.architecture.name} ({error}). "
            "Use the file as Glyphsmith wrote it: an optimised or quantised copy cannot be trained."
        ) from error
    return network.eval()


def begin(network: Network, features: Tensor) -> tuple[Tensor, Tensor]:
    assert isinstance(network.head, StepsHead)
    return network.head.begin(features)


def take_step(network: Network, memory: Tensor, state: Tensor, previous: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    assert isinstance(network.head, StepsHead)
    logits, state, attention = network.head.step(memory, state, previous)
    return logits.log_softmax(dim=1), state, network.encoder.as_map(attention)


class TorchGraph:
    """`features` are those of the last crops, so that their loss costs no second pass."""

    features: Tensor

    def __init__(self, network: Network) -> None:
        self._network, self._device = network.eval(), next(network.parameters()).device

    def _encoded(self, crops: Pixels) -> Tensor:
        self.features = self._network.encoder(torch.from_numpy(crops).to(self._device))
        return self.features

    @torch.no_grad()
    def log_probs(self, crops: Pixels) -> Floats:
        return self._network.head(self._encoded(crops)).cpu().numpy()

    @torch.no_grad()
    def encode(self, crops: Pixels) -> tuple[Floats, Floats]:
        memory, state = begin(self._network, self._encoded(crops))
        return memory.cpu().numpy(), state.cpu().numpy()

    @torch.no_grad()
    def step(self, memory: Floats, state: Floats, previous: Symbols) -> Step:
        inputs = (torch.from_numpy(part).to(self._device) for part in (memory, state, previous))
        return Step(*(part.cpu().numpy() for part in take_step(self._network, *inputs)))
