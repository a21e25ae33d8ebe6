"""The head that gives one class for a whole image."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from glyphsmith.learning.nets.parts import Head
from glyphsmith.modelfile.spec import ModelSpec


def cross_entropy(logits: Tensor, targets: Tensor, smoothing: float) -> Tensor:
    """For each target, of which -100 is none. The smoothing acts on the gradient alone."""
    plain = functional.cross_entropy(logits.float(), targets, reduction="none")
    if not smoothing:
        return plain
    smoothed = functional.cross_entropy(logits.float(), targets, reduction="none", label_smoothing=smoothing)
    return plain.detach() + (smoothed - smoothed.detach())


class ClassHead(Head):
    output = "class"

    def __init__(self, feature_size: int, spec: ModelSpec, *, label_smoothing: float = 0) -> None:
        super().__init__(feature_size, spec)
        self.symbols = list(spec.alphabet)
        self._rows = {name: row for row, name in enumerate(spec.alphabet)}
        self._smoothing = label_smoothing
        self.classifier = nn.Linear(feature_size, len(self.symbols))

    def length(self, label: str) -> int:
        return 1

    def knows(self, label: str) -> bool:
        return label in self._rows

    def forward(self, features: Tensor) -> Tensor:
        """(batch, 1, features) to log-probabilities (batch, classes)."""
        return functional.log_softmax(self.classifier(features[:, 0].float()), dim=1)

    def loss(self, features: Tensor, labels: Sequence[str], guidance: float = 0) -> Tensor:
        targets = torch.tensor([self._rows[label] for label in labels], device=features.device)
        return cross_entropy(self.classifier(features[:, 0]), targets, self._smoothing)
