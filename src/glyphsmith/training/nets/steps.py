"""Heads that give one symbol at a time. Symbol 0 comes before a text and ends it."""

from abc import abstractmethod
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from glyphsmith.modelfile.spec import ModelSpec
from glyphsmith.training.nets.layers import cross_entropy
from glyphsmith.training.nets.parts import Head

_NO_TARGET = -100
_GUIDE_CHARACTERS = 0.5


class StepsHead(Head):
    """Memory and state are one tensor each, (batch, rows, size), so that every such head has the same graph inputs."""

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
        loss = cross_entropy(logits.flatten(0, 1), targets.flatten(), self._smoothing).view_as(targets).sum(dim=1)
        if guidance:
            guide = guidance * _evenly_spaced_loss(attention.float(), self.across.to(targets.device), targets > 0)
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


def _evenly_spaced_loss(attention: Tensor, across: Tensor, is_character: Tensor) -> Tensor:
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
