"""Pretrain `mini` on rendered text, going on from where it stands.

python -m pretraining.mini --minutes 80
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import torch
from torch import Tensor

from glyphsmith.core.settings.schema import LoopSettings
from glyphsmith.data.loading import Batch
from glyphsmith.learning.engine.task import Validation
from glyphsmith.learning.engine.team import Team
from glyphsmith.learning.export.graph import to_onnx
from glyphsmith.learning.nets.bases import load_base
from glyphsmith.learning.nets.mini import MiniEncoder
from glyphsmith.learning.nets.network import Network
from glyphsmith.learning.nets.trainable import Weights
from glyphsmith.learning.tasks.recognise.validation import result_of, score_batch
from glyphsmith.media.preprocessing import DEFAULT_MAX_WIDTH, Preprocessing
from glyphsmith.modelfile.opening import MINI, MINI_FILE
from glyphsmith.modelfile.spec import Architecture, ModelSpec
from glyphsmith.reading.decoding import decoder_for
from pretraining.corpus import ALPHABET
from pretraining.sitting import Course, EndlessTask, main
from pretraining.stream import Stream

# For all processes together: about 96 words.
BATCH_PIXELS = 96 * 32 * 128
# The first steps have one row of text and are guided. That settles which of the network's looks reads a single row.
_GUIDED_STEPS = 200
_HELD_OUT_BATCHES = 48
_SPEC = ModelSpec(
    architecture=Architecture(name=MINI, options=MiniEncoder.options_for({})),
    output="ctc",
    alphabet=ALPHABET,
    direction="ltr",
    text_rows=MiniEncoder.traits.text_rows,
    preprocessing=Preprocessing(
        colour="grey", height=32, stretch=1, min_width=24, max_width=DEFAULT_MAX_WIDTH, clearest_grey=True
    ),
)


@dataclass(frozen=True)
class StepBatch(Batch):
    step: int


class MiniTask(EndlessTask):
    # A typical batch's characters, so that each character weighs the same whatever its batch.
    loss_divisor = 500

    def __init__(self, model: Path | None, first_step: int, team: Team) -> None:
        base = load_base(str(model)) if model else None
        self.network, stream = base.network if base else Network(_SPEC), Stream()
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
        losses: Tensor = self.network.head.loss(features, batch.labels, max(0.0, 1 - batch.step / _GUIDED_STEPS))
        return losses.sum()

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


def _to_onnx(trained: Network, weights: Weights) -> bytes:
    network = Network(trained.spec)
    network.load_weights(weights)
    return to_onnx(network, half=True)


COURSE = Course(
    MINI_FILE,
    "position.json",
    # The warm-up comes again after each restart, since the optimiser's momentum is not saved.
    LoopSettings(
        steps=48_000,
        validation_steps=1000,
        optimiser="muon",
        learning_rate=2e-3,
        weight_decay=0.05,
        clip_norm=1,
        warmup_steps=100,
    ),
    MiniTask,
    _to_onnx,
)

if __name__ == "__main__":
    main(COURSE, __doc__)
