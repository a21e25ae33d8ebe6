"""A recogniser is an encoder and a head, built from a model's spec."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.settings.schema import PPOCR
from glyphsmith.learning.nets.aon import AonEncoder
from glyphsmith.learning.nets.classifier import ClassifierEncoder
from glyphsmith.learning.nets.compact import CompactEncoder
from glyphsmith.learning.nets.crnn import CrnnEncoder
from glyphsmith.learning.nets.inception import ViewsEncoder
from glyphsmith.learning.nets.mini import MiniEncoder
from glyphsmith.learning.nets.parts import Encoder, Options
from glyphsmith.learning.nets.ppocr import PpocrEncoder
from glyphsmith.learning.nets.satrn import SatrnEncoder
from glyphsmith.learning.nets.steps import StepsHead
from glyphsmith.learning.nets.trainable import Trainable
from glyphsmith.modelfile.opening import MINI
from glyphsmith.modelfile.spec import ModelSpec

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


def options_for(name: str, values: Options) -> dict[str, Any]:
    """Of an encoder and its head together."""
    return ENCODERS[name].options_for(values) | ENCODERS[name].traits.head.options_for(values)


class Network(Trainable):
    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        self.spec = spec
        encoder, options = ENCODERS[spec.architecture.name], spec.architecture.options
        self.encoder = encoder(**encoder.options_for(options))
        self.head = encoder.traits.head(self.encoder.feature_size, spec, **encoder.traits.head.options_for(options))
        if isinstance(self.head, StepsHead):
            self.head.across = self.encoder.across()

    def forward(self, crops: Tensor, labels: Sequence[str] | None = None, guidance: float = 0) -> Tensor:
        """The head's output for uint8 crops (batch, height, width, channels); or, given labels, each sample's loss."""
        features = self.encoder(crops)
        return self.head(features) if labels is None else self.head.loss(features, labels, guidance)

    def stages(self) -> list[nn.Module]:
        return self.encoder.stages()

    def decayed(self) -> list[Tensor]:
        return self.encoder.decayed()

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
