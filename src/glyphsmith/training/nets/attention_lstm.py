"""Attention OCR's decoder: an LSTM that looks at the features after each update."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from glyphsmith.modelfile.spec import ModelSpec
from glyphsmith.training.nets.steps import RecurrentHead

_CELL_LIMIT = 10.0


class _AdditiveAttention(nn.Module):
    def __init__(self, feature_size: int, query_size: int) -> None:
        super().__init__()
        self.keys = nn.Linear(feature_size, feature_size, bias=False)
        self.query = nn.Linear(query_size, feature_size)
        self.score = nn.Linear(feature_size, 1, bias=False)

    def forward(self, keys: Tensor, query: Tensor) -> Tensor:
        scores: Tensor = self.score(torch.tanh(keys + self.query(query)[:, None]))
        return scores[:, :, 0].softmax(dim=1)


class AttentionLstmHead(RecurrentHead):
    """The state is the cell, its output, the last context, and the number of steps taken."""

    def __init__(
        self,
        feature_size: int,
        spec: ModelSpec,
        *,
        hidden_size: int = 256,
        attention: bool = True,
        autoregression: bool = True,
        label_smoothing: float = 0.1,
        spotting: bool = False,
    ) -> None:
        super().__init__(feature_size, spec, label_smoothing, spotting)
        self._sizes = [hidden_size, hidden_size, feature_size, 1]
        self.state_size = sum(self._sizes)
        self._autoregression, self._steps = autoregression, spec.max_length + 1
        # As published, the cell's input is as wide as the alphabet. A few digits would make that a bottleneck.
        input_size = max(len(self.symbols), hidden_size // 2)
        self.from_symbol = nn.Linear(len(self.symbols), input_size, bias=False)
        self.from_context = nn.Linear(feature_size, input_size)
        self.gates = nn.Linear(input_size + hidden_size, 4 * hidden_size)
        self.attention = _AdditiveAttention(feature_size, 2 * hidden_size) if attention else None
        self.mix = nn.Linear(hidden_size + feature_size, hidden_size)
        self.classifier = nn.Linear(hidden_size, len(self.symbols))
        for layer in (self.gates, self.classifier):
            nn.init.orthogonal_(layer.weight)
            nn.init.zeros_(layer.bias)

    def spotted(self, features: Tensor) -> Tensor:
        return super().spotted(functional.linear(features, self.mix.weight[:, self._sizes[0] :], self.mix.bias))

    def _keys(self, features: Tensor) -> Tensor:
        return self.attention.keys(features) if self.attention else features[:, :, :0]

    def _advance(
        self, keys: Tensor, features: Tensor, state: Tensor, previous: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        cell, hidden, context, taken = torch.split(state, self._sizes, dim=1)
        inputs = self.from_symbol(self._one_hot(previous * int(self._autoregression))) + self.from_context(context)
        admit, new, forget, emit = torch.split(self.gates(torch.cat([inputs, hidden], dim=1)), self._sizes[0], dim=1)
        cell = ((forget + 1).sigmoid() * cell + admit.sigmoid() * new.tanh()).clamp(-_CELL_LIMIT, _CELL_LIMIT)
        hidden = emit.sigmoid() * cell.tanh()
        if self.attention:
            weights = self.attention(keys, torch.cat([cell, hidden], dim=1))
        else:
            weights = self._window(features, taken)
        context = (weights[:, None] @ features)[:, 0]
        logits = self.classifier(self.mix(torch.cat([hidden, context], dim=1)))
        return logits, torch.cat([cell, hidden, context, taken + 1], dim=1), weights

    def _window(self, features: Tensor, taken: Tensor) -> Tensor:
        """Without attention, each step takes the mean of its own stretch of positions. Together they cover all."""
        positions = features.shape[1]
        starts = torch.arange(positions, device=features.device).float() * self._steps
        overlap = torch.minimum(starts + self._steps, (taken + 1) * positions) - torch.maximum(
            starts, taken * positions
        )
        return overlap.clamp(min=0) / positions
