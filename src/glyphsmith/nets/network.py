"""A network is an encoder and a head, built from a model's spec."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from torch import Tensor, nn

from glyphsmith.errors import RefusedError
from glyphsmith.nets.compact import CompactEncoder
from glyphsmith.nets.ctc import CtcHead
from glyphsmith.nets.mini import MiniEncoder
from glyphsmith.nets.parts import Encoder, Head
from glyphsmith.nets.ppocr import PpocrEncoder
from glyphsmith.reading.runtime import MINI
from glyphsmith.reading.spec import ModelSpec

COMPACT = "compact"
PPOCR = "ppocr-v6-small"

ENCODERS: dict[str, type[Encoder]] = {COMPACT: CompactEncoder, MINI: MiniEncoder, PPOCR: PpocrEncoder}
HEADS = {"ctc": CtcHead}

Weights = dict[str, Tensor]


class Network(nn.Module):
    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        self.spec = spec
        self.encoder = ENCODERS[spec.architecture.name](**spec.architecture.options)
        self.head: Head = HEADS[spec.output](self.encoder.feature_size, spec)

    def forward(self, crops: Tensor, labels: Sequence[str] | None = None, guidance: float = 0) -> Tensor:
        """The head's output for uint8 crops (batch, height, width, channels); or, given labels, each sample's loss.

        The loss comes through `forward` because that is the call which DistributedDataParallel wraps.
        """
        features = self.encoder(crops)
        return self.head(features) if labels is None else self.head.loss(features, labels, guidance)

    def weights(self) -> Weights:
        """Everything that decides the output, under its torch name. The tensors are the network's own, not copies."""
        # The rest is batch norm's count of batches, which is unused with a fixed momentum.
        return {name: tensor for name, tensor in self.state_dict().items() if tensor.is_floating_point()}

    def copy_weights(self) -> Weights:
        return {name: tensor.to("cpu", copy=True).contiguous() for name, tensor in self.weights().items()}

    def load_weights(self, weights: Mapping[str, Tensor]) -> None:
        for name, tensor in self.weights().items():
            if weights[name].shape != tensor.shape:
                raise ValueError(f"{name} has shape {tuple(weights[name].shape)}, not {tuple(tensor.shape)}")
            tensor.copy_(weights[name])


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
