"""AON's decoder: a GRU that looks at the features before each update."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from glyphsmith.learning.nets.steps import RecurrentHead
from glyphsmith.modelfile.spec import ModelSpec

# The features pass a tanh, and are too small to give a sure answer as they are.
_SPOTTING_GAIN = 3


class AttentionGruHead(RecurrentHead):
    def __init__(
        self,
        feature_size: int,
        spec: ModelSpec,
        *,
        hidden_size: int = 512,
        label_smoothing: float = 0,
        spotting: bool = False,
    ) -> None:
        super().__init__(feature_size, spec, label_smoothing, spotting)
        self.state_size = hidden_size
        # From a state of zeros, the first step could only look everywhere at once.
        self.first_state = nn.Parameter(torch.randn(hidden_size) / 2)
        self.keys = nn.Linear(feature_size, hidden_size, bias=False)
        self.mix = nn.Linear(hidden_size + feature_size, hidden_size // 2, bias=False)
        # The cell's input layer, in two parts so that only the first depends on the alphabet.
        self.from_symbol = nn.Linear(len(self.symbols), 3 * hidden_size, bias=False)
        self.from_context = nn.Linear(hidden_size // 2, 3 * hidden_size)
        self.gates = nn.Linear(hidden_size, 2 * hidden_size, bias=False)
        self.candidate = nn.Linear(hidden_size, hidden_size, bias=False)
        self.classifier = nn.Linear(hidden_size, len(self.symbols))

    def spotted(self, features: Tensor) -> Tensor:
        # An odd `hidden_size` is one more than the features.
        return super().spotted(functional.pad(_SPOTTING_GAIN * features, (0, self.state_size - self._feature_size)))

    def _first_state(self, features: Tensor) -> Tensor:
        return super()._first_state(features) + self.first_state

    def _keys(self, features: Tensor) -> Tensor:
        keys: Tensor = self.keys(features)
        return keys

    def _advance(
        self, keys: Tensor, features: Tensor, state: Tensor, previous: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        weights = (keys * state[:, None]).sum(dim=2).softmax(dim=1)
        context = self.mix(torch.cat([state, (weights[:, None] @ features)[:, 0]], dim=1))
        inputs = self.from_symbol(self._one_hot(previous)) + self.from_context(context)
        gate_inputs, new_inputs = torch.split(inputs, [2 * self.state_size, self.state_size], dim=1)
        reset, keep = torch.split((gate_inputs + self.gates(state) + 1).sigmoid(), self.state_size, dim=1)
        state = keep * state + (1 - keep) * (new_inputs + self.candidate(reset * state)).tanh()
        return self.classifier(state), state, weights
