"""Learning to read rendered text, as a task for the training loop."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import torch
from torch import Tensor

from glyphsmith.data.loading import Batch
from glyphsmith.learning.engine.task import Task, Validation
from glyphsmith.learning.engine.team import Team
from glyphsmith.learning.nets.network import Network
from glyphsmith.learning.tasks.recognise.validation import result_of, score_batch
from glyphsmith.reading.decoding import decoder_for
from pretraining.stream import Stream

# For all processes together: about 96 words.
BATCH_PIXELS = 96 * 32 * 128
# The first steps have one row of text and are guided. That settles which of the network's looks reads a single row.
_GUIDED_STEPS = 200
_HELD_OUT_BATCHES = 48


@dataclass(frozen=True)
class StepBatch(Batch):
    step: int


class PretrainTask(Task[Network, StepBatch]):
    """Every crop is new, so there are no epochs. `crops` counts those that this process has drawn."""

    steps_per_epoch = 1
    # A typical batch's characters, so that each character weighs the same whatever its batch.
    loss_divisor = 500
    decay_from = 0.5
    fixed_statistics_from = 0.95
    most_averaged_steps = 300

    def __init__(self, network: Network, first_step: int, team: Team) -> None:
        self.network, self.crops = network, 0
        stream = Stream()
        self._held_out = list(islice(stream.batches(0, BATCH_PIXELS // 4), _HELD_OUT_BATCHES))
        self._rendered = _render(stream, first_step, team)

    def batches(self, step: int) -> list[StepBatch]:
        batch = next(self._rendered)
        self.crops += len(batch.labels)
        return [StepBatch(batch.crops, batch.labels, step)]

    def loss(self, batch: StepBatch, guidance: float) -> Tensor:
        """The guidance follows the step, since the loop's own would start again whenever pretraining is resumed."""
        features = self.network.encoder(torch.from_numpy(batch.crops))
        if batch.step < _GUIDED_STEPS:
            features = features[:, : features.shape[1] // self.network.spec.text_rows]
        return self.network.head.loss(features, batch.labels, max(0.0, 1 - batch.step / _GUIDED_STEPS)).sum()

    def count_targets(self, batch: StepBatch) -> int:
        return sum(map(self.network.head.length, batch.labels))

    def validate(self, network: Network, step: int) -> Validation:
        decoder = decoder_for(network.spec)
        scored = [row for batch in self._held_out for row in score_batch(network, decoder, batch)]
        examples = [(row.label, row.text or "") for row in scored]
        return Validation(
            result_of(step, scored, network.spec.protocol()), {}, examples, sum(row.length for row in scored)
        )


def _render(stream: Stream, step: int, team: Team) -> Iterator[Batch]:
    pixels, seed = BATCH_PIXELS // team.size, 1 + 2 * step
    if step < _GUIDED_STEPS:
        yield from islice(stream.batches(seed + 1, pixels, team.rank, one_row=True), _GUIDED_STEPS - step)
    yield from stream.batches(seed, pixels, team.rank)
