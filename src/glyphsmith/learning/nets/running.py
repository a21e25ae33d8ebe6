"""A torch network behind the interface that the decoders use."""

import torch
from torch import Tensor

from glyphsmith.learning.nets.network import Network
from glyphsmith.learning.nets.steps import StepsHead
from glyphsmith.media.loading import Pixels
from glyphsmith.modelfile.graph import Floats, Step, Symbols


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
        features: Tensor = self._network.encoder(torch.from_numpy(crops).to(self._device))
        self.features = features
        return features

    @torch.no_grad()
    def log_probs(self, crops: Pixels) -> Floats:
        log_probs: Floats = self._network.head(self._encoded(crops)).cpu().numpy()
        return log_probs

    @torch.no_grad()
    def encode(self, crops: Pixels) -> tuple[Floats, Floats]:
        memory, state = begin(self._network, self._encoded(crops))
        return memory.cpu().numpy(), state.cpu().numpy()

    @torch.no_grad()
    def step(self, memory: Floats, state: Floats, previous: Symbols) -> Step:
        inputs = (torch.from_numpy(part).to(self._device) for part in (memory, state, previous))
        return Step(*(part.cpu().numpy() for part in take_step(self._network, *inputs)))
