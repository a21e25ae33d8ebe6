"""The CTC head: a class for each frame, where class 0 is the blank."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from glyphsmith.modelfile.spec import ModelSpec
from glyphsmith.training.nets.parts import Head


class CtcHead(Head):
    output = "ctc"
    # The output rows must move furthest, above all those of new characters, and disturb nothing below them.
    rate_factor = 3.0
    guide_steps = 150

    def __init__(self, feature_size: int, spec: ModelSpec) -> None:
        super().__init__(feature_size, spec)
        self.classifier = nn.Linear(feature_size, len(self.symbols))

    @staticmethod
    def frames_needed(visual_label: str) -> int:
        """A frame for each character, and a blank between equal neighbours."""
        return len(visual_label) + sum(left == right for left, right in pairwise(visual_label))

    def forward(self, features: Tensor) -> Tensor:
        """(batch, frames, features) to log-probabilities (batch, frames, classes), always in float32."""
        return functional.log_softmax(self.classifier(features.float()), dim=2)

    def loss(self, features: Tensor, labels: Sequence[str], guidance: float = 0) -> Tensor:
        """Infinite for a label that needs more frames than there are: zeroing it would hide the fault."""
        with torch.autocast(features.device.type, enabled=False):
            log_probs = self.forward(features)
        if log_probs.device.type == "mps":  # torch has no CTC loss there.
            log_probs = log_probs.cpu()
        rows = [self._ids(label) for label in labels]
        lengths = torch.tensor([len(ids) for ids in rows])
        longest = max(1, *map(len, rows))
        targets = torch.tensor([ids + [0] * (longest - len(ids)) for ids in rows], device=log_probs.device)
        loss = _ctc_loss(log_probs, targets, lengths)
        if guidance:
            guide = guidance * _evenly_spaced_loss(log_probs, targets, lengths.to(log_probs.device))
            loss = loss + (guide - guide.detach())
        return loss


def _ctc_loss(log_probs: Tensor, targets: Tensor, lengths: Tensor) -> Tensor:
    """torch's time grows with the alphabet, so it is given only the blank and each label's own characters."""
    batch, frames, _ = log_probs.shape
    own = log_probs.gather(2, functional.pad(targets, (1, 0))[:, None, :].expand(-1, frames, -1))
    # Equal characters must stay equal, so each takes the place of its first.
    places = 1 + (targets[:, :, None] == targets[:, None, :]).byte().argmax(dim=2)
    loss = functional.ctc_loss(own.transpose(0, 1), places, torch.full((batch,), frames), lengths, reduction="none")
    # torch adds the probabilities to its gradient, which cancels out in the softmax only if all classes are there.
    surplus = own.exp().sum(dim=(1, 2))
    return loss - (surplus - surplus.detach())


def _evenly_spaced_loss(log_probs: Tensor, targets: Tensor, lengths: Tensor) -> Tensor:
    """Ask for each character near where it would lie if the text filled the crop evenly.

    CTC alone accepts any alignment. A new network first learns to guess likely characters in its very
    first frames, from where it cannot see them, and may stay there for a whole run. Even a rough
    position ties each character to its pixels.
    """
    frames = log_probs.shape[1]
    slots = torch.arange(targets.shape[1], device=targets.device)
    # Where each frame lies, counted in characters: (batch, frames, 1).
    places = (torch.arange(frames, device=targets.device) + 0.5)[:, None] / frames * lengths[:, None, None]
    # A bell over the frames for each character, of shape (batch, frames, characters). It is half a character
    # wide at the ends of the line, and wider towards the middle, where uneven widths have added up.
    variance = 0.25 + 0.15 * torch.minimum(slots, lengths[:, None, None] - 1 - slots).clamp(min=0)
    nearness = (-((places - slots - 0.5) ** 2) / (2 * variance)).softmax(dim=1) * (slots < lengths[:, None, None])
    # The vaguer a place, the less it counts.
    nearness = nearness * (0.25 / variance)
    return -(nearness * log_probs.gather(2, targets[:, None, :].expand(-1, frames, -1))).sum(dim=(1, 2))
