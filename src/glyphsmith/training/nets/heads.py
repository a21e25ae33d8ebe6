"""The heads, one for each kind of output: a symbol for each frame, one symbol at a time, or a class for the whole."""

from abc import abstractmethod
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from glyphsmith.modelfile.spec import ModelSpec
from glyphsmith.training.nets.parts import Head

_NO_TARGET = -100
_GUIDE_CHARACTERS = 0.5


class CtcHead(Head):
    """Symbol 0 is the blank."""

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
            guide = guidance * _evenly_spaced_frames_loss(log_probs, targets, lengths.to(log_probs.device))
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


def _evenly_spaced_frames_loss(log_probs: Tensor, targets: Tensor, lengths: Tensor) -> Tensor:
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


class StepsHead(Head):
    """Symbol 0 comes before a text and ends it.

    Memory and state are one tensor each, (batch, rows, size), so that every such head has the same graph inputs.
    """

    output = "steps"
    guide_steps = 1000
    # The encoder's `across`.
    across: Tensor

    def __init__(self, feature_size: int, spec: ModelSpec, smoothing: float, spotting: bool) -> None:
        super().__init__(feature_size, spec)
        self._feature_size, self._smoothing, self._spotting = feature_size, smoothing, spotting

    @abstractmethod
    def begin(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """The memory, which holds all that can be worked out once for a crop, and the first state."""

    @abstractmethod
    def step(self, memory: Tensor, state: Tensor, previous: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The logits of the next symbol, the new state, and the attention (batch, positions)."""

    @abstractmethod
    def forced(self, features: Tensor, previous: Tensor) -> tuple[Tensor, Tensor]:
        """After each of the true symbols (batch, steps), the logits and the attention."""

    def spotted(self, features: Tensor) -> Tensor:
        """The logits of the symbol at each position, from that position alone and with no weights of their own."""
        return self.classifier(features)

    def loss(self, features: Tensor, labels: Sequence[str], guidance: float = 0) -> Tensor:
        rows = [[*self._ids(label), 0] for label in labels]
        steps = max(map(len, rows))
        targets = torch.tensor([ids + [_NO_TARGET] * (steps - len(ids)) for ids in rows], device=features.device)
        logits, attention = self.forced(features, functional.pad(targets[:, :-1].clamp(min=0), (1, 0)))
        loss = _cross_entropy(logits.flatten(0, 1), targets.flatten(), self._smoothing).view_as(targets).sum(dim=1)
        if guidance:
            guide = guidance * _evenly_spaced_looks_loss(attention.float(), self.across.to(targets.device), targets > 0)
            loss = loss + (guide - guide.detach())
        if self._spotting and self.training:
            guide = _spotting_loss(attention.float(), self.spotted(features).float(), targets.clamp(min=0))
            loss = loss + (guide - guide.detach())
        return loss


def _spotting_loss(attention: Tensor, spotted: Tensor, targets: Tensor) -> Tensor:
    """Ask each step to look at a position that shows its character by itself, wherever that lies.

    Through the decoder, the encoder learns only once the attention is sharp, and the attention only once the
    encoder has learned. This teaches each of them while the other is still vague.
    """
    chances = spotted.softmax(dim=2).gather(2, targets[:, None].expand(-1, spotted.shape[1], -1))
    found = (attention * chances.transpose(1, 2)).sum(dim=2)
    return -((found + 1e-6).log() * (targets > 0)).sum(dim=1)


def _evenly_spaced_looks_loss(attention: Tensor, across: Tensor, is_character: Tensor) -> Tensor:
    """Ask each step to look near where its character would lie if the text filled the crop evenly.

    A new decoder looks everywhere at once, sees a blur of all the characters, and may stay so for a whole run.
    """
    slots = torch.arange(attention.shape[1], device=attention.device)[:, None] + 0.5
    places = across * is_character.sum(dim=1)[:, None, None]
    near = (attention * torch.exp(-((places - slots) ** 2) / (2 * _GUIDE_CHARACTERS**2))).sum(dim=2)
    return -((near + 1e-6).log() * is_character).sum(dim=1)


class RecurrentHead(StepsHead):
    """Its state is one vector, and its memory the features with their keys."""

    state_size: int

    @abstractmethod
    def _keys(self, features: Tensor) -> Tensor: ...

    @abstractmethod
    def _advance(
        self, keys: Tensor, features: Tensor, state: Tensor, previous: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """As `step`, with a state of (batch, size)."""

    def _one_hot(self, previous: Tensor) -> Tensor:
        return (previous[:, None] == torch.arange(len(self.symbols), device=previous.device)).float()

    def _first_state(self, features: Tensor) -> Tensor:
        return torch.zeros(features.shape[0], self.state_size, device=features.device)

    def begin(self, features: Tensor) -> tuple[Tensor, Tensor]:
        return torch.cat([features, self._keys(features)], dim=2), self._first_state(features)[:, None]

    def step(self, memory: Tensor, state: Tensor, previous: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        features, keys = memory[:, :, : self._feature_size], memory[:, :, self._feature_size :]
        logits, state, attention = self._advance(keys, features, state[:, 0], previous)
        return logits, state[:, None], attention

    def forced(self, features: Tensor, previous: Tensor) -> tuple[Tensor, Tensor]:
        keys, state, steps, looks = self._keys(features), self._first_state(features), [], []
        for symbols in previous.unbind(dim=1):
            logits, state, attention = self._advance(keys, features, state, symbols)
            steps.append(logits)
            looks.append(attention)
        return torch.stack(steps, dim=1), torch.stack(looks, dim=1)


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
        return _cross_entropy(self.classifier(features[:, 0]), targets, self._smoothing)


def _cross_entropy(logits: Tensor, targets: Tensor, smoothing: float) -> Tensor:
    """For each target but for `_NO_TARGET`. The smoothing acts on the gradient alone."""
    plain = functional.cross_entropy(logits.float(), targets, reduction="none")
    if not smoothing:
        return plain
    smoothed = functional.cross_entropy(logits.float(), targets, reduction="none", label_smoothing=smoothing)
    return plain.detach() + (smoothed - smoothed.detach())
