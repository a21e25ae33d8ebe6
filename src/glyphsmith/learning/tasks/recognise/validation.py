"""Scoring a network on held-out crops, with the decoding that `Reader` uses."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch

from glyphsmith.data.splitting import Split
from glyphsmith.learning.engine.team import ALONE, Team
from glyphsmith.learning.nets.network import Network
from glyphsmith.learning.nets.running import TorchGraph
from glyphsmith.learning.tasks.recognise.batches import Crops
from glyphsmith.learning.tasks.recognise.derive import Plan
from glyphsmith.learning.tasks.recognise.fitness import has_room
from glyphsmith.reading.decoding import batches_of_equal_shape, decoder_for
from glyphsmith.text.metrics import Scores, score

# Crops are loaded so many at a time, which bounds memory however large the sets are.
_WINDOW = 1024
# With fewer, the best of ten validations is often an early, half-trained model that had luck.
_FEW_CHARACTERS = 1000


@dataclass(frozen=True)
class Standing:
    step: int
    scores: Scores
    # For each character, over the labels that the network could give at all. The others still count as errors.
    loss: float

    def beats(self, other: "Standing", by: str) -> bool:
        def rank(standing: Standing) -> tuple[float, ...]:
            return -standing.scores.accuracy * (by == "accuracy"), standing.scores.cer, standing.loss

        return math.isfinite(self.loss) and rank(self) < rank(other)


@dataclass(frozen=True)
class Validation:
    """`sets` is empty unless there are several. `pairs` are the crops' labels and readings."""

    pooled: Standing
    sets: dict[str, Standing]
    pairs: list[tuple[str, str]]
    characters: int

    def trails_by_chance(self, best: Standing) -> bool:
        """Whether the data is little, and `best` leads by at most the standard deviation of the errors' difference."""
        own, fewest = (round(standing.scores.cer * self.characters) for standing in (self.pooled, best))
        return self.characters < _FEW_CHARACTERS and own - fewest <= math.sqrt(own + fewest)


class Judged(NamedTuple):
    """A label and the reading, with the latter's probability and the former's loss. A label of no `length` has none."""

    label: str
    text: str | None
    probability: float = 0.0
    loss: float = 0.0
    length: int = 0


class Validator:
    """Each process reads its own share of the crops, and all get the whole result."""

    def __init__(self, split: Split, plan: Plan, team: Team = ALONE) -> None:
        self.crops = Crops(split.valid, plan.spec.preprocessing)
        self._split, self._protocol, self._team = split, plan.protocol, team

    def judge(self, network: Network) -> list[Judged]:
        """Always in float32, as the exported model will run."""
        own = range(self._team.rank, len(self.crops), self._team.size)
        shares = self._team.gather(
            [row for start in range(0, len(own), _WINDOW) for row in self._read(network, own[start : start + _WINDOW])]
        )
        return [Judged(*row) for _, row in sorted(entry for share in shares for entry in share)]

    def validate(self, network: Network, step: int) -> Validation:
        rows, by_set = self.judge(network), defaultdict(list)
        for item, row in zip(self._split.valid, rows, strict=True):
            by_set[self._split.set_of(item)].append(row)
        for name, problem in self._split.lost:
            by_set[name].append(Judged(problem.label, None))
        return Validation(
            pooled=self._standing(step, [row for own in by_set.values() for row in own]),
            sets={name: self._standing(step, own) for name, own in by_set.items() if len(by_set) > 1},
            pairs=[(row.label, row.text or "") for row in rows],
            characters=sum(network.head.length(row.label) for own in by_set.values() for row in own),
        )

    def _read(self, network: Network, indexes: Sequence[int]) -> Iterator[tuple[int, Judged]]:
        graph, decoder, head = TorchGraph(network), decoder_for(network.spec), network.head
        for positions, batch in batches_of_equal_shape([self.crops[index] for index in indexes]):
            readings = decoder.read(graph, batch)
            labels = [self.crops.labels[indexes[position]] for position in positions]
            possible = {
                row: label
                for row, label in enumerate(labels)
                if head.knows(label) and has_room(network.spec, label, batch.shape[2])
            }
            with torch.no_grad():
                losses = head.loss(graph.features[list(possible)], list(possible.values())).tolist() if possible else []
            measured = {row: (loss, head.length(labels[row])) for row, loss in zip(possible, losses, strict=True)}
            for row, position in enumerate(positions):
                yield (
                    indexes[position],
                    Judged(labels[row], readings[row].text, readings[row].confidence, *measured.get(row, (0.0, 0))),
                )

    def _standing(self, step: int, rows: Sequence[Judged]) -> Standing:
        loss = sum(row.loss for row in rows) / max(1, sum(row.length for row in rows))
        return Standing(step, score(((row.label, row.text) for row in rows), self._protocol), loss)
