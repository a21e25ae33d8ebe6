"""The CTC head: a class for each frame, where class 0 is the blank."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from glyphsmith.nets.parts import Head
from glyphsmith.reading.spec import ModelSpec
from glyphsmith.text.alphabet import Alphabet
from glyphsmith.text.direction import to_visual


class CtcHead(Head):
    def __init__(self, feature_size: int, spec: ModelSpec) -> None:
        super().__init__()
        self._alphabet = Alphabet(spec.alphabet)
        self._direction = spec.direction
        self.classifier = nn.Linear(feature_size, len(self._alphabet) + 1)

    @staticmethod
    def frames_needed(visual_label: str) -> int:
        """A frame for each character, and a blank between equal neighbours."""
        return len(visual_label) + sum(left == right for left, right in pairwise(visual_label))

    def forward(self, features: Tensor) -> Tensor:
        """(batch, frames, features) to log-probabilities (batch, frames, classes), always in float32."""
        return functional.log_softmax(self.classifier(features.float()), dim=2)

    def loss(self, features: Tensor, labels: Sequence[str]) -> Tensor:
        """Infinite for a label that needs more frames than there are: zeroing it would hide the fault."""
        with torch.autocast(features.device.type, enabled=False):
            log_probs = self.forward(features).transpose(0, 1)
        if log_probs.device.type == "mps":  # torch has no CTC loss there.
            log_probs = log_probs.cpu()
        targets = [self._alphabet.encode(to_visual(label, self._direction)) for label in labels]
        return functional.ctc_loss(
            log_probs,
            torch.tensor([index for ids in targets for index in ids], dtype=torch.long, device=log_probs.device),
            torch.full((len(labels),), len(log_probs)),
            torch.tensor([len(ids) for ids in targets]),
            reduction="none",
        )
