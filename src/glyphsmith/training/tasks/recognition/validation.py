"""Scoring a network on held-out crops, with the decoding that `Reader` uses."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import chain
from typing import NamedTuple

import torch

from glyphsmith.data.loading import Batch
from glyphsmith.data.splitting import Split
from glyphsmith.pipeline.decoding import batches_of_equal_shape, decoder_for
from glyphsmith.pipeline.decoding.decoder import Decoder
from glyphsmith.text.metrics import Protocol, score
from glyphsmith.training.engine.task import Result, Validation
from glyphsmith.training.engine.team import ALONE, Team
from glyphsmith.training.nets.network import Network, TorchGraph
from glyphsmith.training.tasks.plan import Plan
from glyphsmith.training.tasks.recognition.batches import Crops
from glyphsmith.training.tasks.recognition.learnable import has_room

# Crops are loaded so many at a time, which bounds memory however large the sets are.
_WINDOW = 1024


class ScoredSample(NamedTuple):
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
        self._split, self._team, self._decoder = split, team, decoder_for(plan.spec)
        self._protocol = plan.spec.protocol(plan.settings.ignore_case, plan.settings.alnum)

    def score_samples(self, network: Network) -> list[ScoredSample]:
        """Always in float32, as the exported model will run."""
        share = range(self._team.rank, len(self.crops), self._team.size)
        scored: list[tuple[int, ScoredSample]] = []
        for start in range(0, len(share), _WINDOW):
            scored += self._read(network, share[start : start + _WINDOW])
        return [ScoredSample(*row) for _, row in sorted(chain(*self._team.gather(scored)))]

    def validate(self, network: Network, step: int) -> Validation:
        scored, by_set = self.score_samples(network), defaultdict(list)
        for item, row in zip(self._split.valid, scored, strict=True):
            by_set[self._split.set_of(item)].append(row)
        for name, problem in self._split.lost:
            by_set[name].append(ScoredSample(problem.label, None))
        pooled = list(chain(*by_set.values()))
        return Validation(
            pooled=result_of(step, pooled, self._protocol),
            sets={name: result_of(step, rows, self._protocol) for name, rows in by_set.items() if len(by_set) > 1},
            examples=[(row.label, row.text or "") for row in scored],
            targets=sum(network.head.length(row.label) for row in pooled),
        )

    def _read(self, network: Network, indexes: Sequence[int]) -> Iterator[tuple[int, ScoredSample]]:
        for positions, crops in batches_of_equal_shape([self.crops[index] for index in indexes]):
            chosen = [indexes[position] for position in positions]
            batch = Batch(crops, [self.crops.labels[index] for index in chosen])
            yield from zip(chosen, score_batch(network, self._decoder, batch), strict=True)


@torch.no_grad()
def score_batch(network: Network, decoder: Decoder, batch: Batch) -> list[ScoredSample]:
    graph, head, width = TorchGraph(network), network.head, batch.crops.shape[2]
    readings = decoder.read(graph, batch.crops)
    scored = [
        ScoredSample(label, reading.text, reading.confidence)
        for label, reading in zip(batch.labels, readings, strict=True)
    ]
    possible = [
        row for row, label in enumerate(batch.labels) if head.knows(label) and has_room(network.spec, label, width)
    ]
    if possible:
        losses = head.loss(graph.features[possible], [batch.labels[row] for row in possible])
        for row, loss in zip(possible, losses.tolist(), strict=True):
            scored[row] = scored[row]._replace(loss=loss, length=head.length(batch.labels[row]))
    return scored


def result_of(step: int, rows: Sequence[ScoredSample], protocol: Protocol) -> Result:
    """The loss is over the labels that the network could give at all. The others still count as errors."""
    loss = sum(row.loss for row in rows) / max(1, sum(row.length for row in rows))
    scores = score(((row.label, row.text) for row in rows), protocol)
    return Result(step, loss, scores.cer, scores.accuracy, asdict(scores))
