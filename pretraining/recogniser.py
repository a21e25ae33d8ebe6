"""Pretraining a recogniser. The built-in ones differ only in their size, their data and their schedule."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from glyphsmith.core.settings.schema import LoopSettings
from glyphsmith.data.batch_loader import Batch
from glyphsmith.media.preprocessing import DEFAULT_MAX_WIDTH, Preprocessing
from glyphsmith.modelfile.opening import EMBEDDED, MINI
from glyphsmith.modelfile.spec import Architecture, ModelSpec
from glyphsmith.text.metrics import score
from glyphsmith.training.engine.task import Result, Validation
from glyphsmith.training.export.graph import to_onnx
from glyphsmith.training.nets.bases import load_base
from glyphsmith.training.nets.mini import MiniEncoder
from glyphsmith.training.nets.network import Network
from glyphsmith.training.nets.trainable import Weights
from glyphsmith.training.nets.transfer import transfer
from glyphsmith.training.tasks.validation import mean_loss, read_crops
from pretraining.corpus import ALPHABET
from pretraining.feeding import FEWEST_REMEMBERED, from_workers, joined, repeated, varied
from pretraining.one_script import OneScriptNetwork
from pretraining.session import EndlessTask, Machine, Schedule
from pretraining.spelling import spelling
from pretraining.stream import Stream

_WORD_PIXELS = 32 * 128
# The first steps have one row of text and are guided. That settles which of the network's looks reads a single row.
GUIDED_STEPS = 200
# A worker's batches are this small, so that its first ones are soon ready.
_PIECE_WORDS = 48
# Repeats are drawn from so many steps' worth of the latest new batches.
_REMEMBERED_STEPS = 1500
_HELD_OUT_BATCHES, _HELD_OUT_WORDS = 48, 24


@dataclass(frozen=True)
class StepBatch(Batch):
    step: int


class RecogniserTask(EndlessTask):
    # A typical batch's characters, so that each character weighs the same whatever its batch.
    loss_divisor = 500

    def __init__(self, network: Network, rendered: Iterator[Batch], held_out: list[Batch]) -> None:
        self.network, self._rendered, self._held_out = network, rendered, held_out

    def batches(self, step: int) -> list[StepBatch]:
        batch = next(self._rendered)
        self.crops += len(batch.labels)
        return [StepBatch(batch.crops, batch.labels, step)]

    def loss(self, batch: StepBatch, guidance: float) -> Tensor:
        """The guidance follows the step, since the loop's own would start again whenever pretraining is resumed."""
        crops = torch.from_numpy(batch.crops).to(next(self.network.parameters()).device)
        features = self.network.encoder(crops if crops.is_cpu else varied(crops))
        if batch.step < GUIDED_STEPS:
            features = features[:, : features.shape[1] // self.network.spec.text_rows]
        losses: Tensor = self.network.head.loss(features, batch.labels, max(0.0, 1 - batch.step / GUIDED_STEPS))
        return losses.sum()

    def count_targets(self, batch: StepBatch) -> int:
        return sum(map(self.network.head.length, batch.labels))

    def validate(self, network: Network, step: int) -> Validation:
        # Each batch has its own height.
        batches = (zip(batch.crops, batch.labels, strict=True) for batch in self._held_out)
        labels = [label for batch in self._held_out for label in batch.labels]
        readings = [reading for batch in batches for reading in read_crops(network, batch)]
        examples = [(label, reading.text) for label, reading in zip(labels, readings, strict=True)]
        loss, scores = mean_loss(network, zip(labels, readings, strict=True)), score(examples, network.spec.protocol())
        result = Result(step, loss, scores.cer, scores.accuracy, asdict(scores))
        return Validation(result, {}, examples, sum(map(network.head.length, labels)))


@dataclass(frozen=True)
class Recogniser:
    """`options` are the encoder's. `batch_words` is the room in a batch, for all processes together.

    Rendering a batch is slow, so each is learned from about `repeats` times.
    """

    name: str
    options: dict[str, Any]
    steps: int
    batch_words: int
    learning_rate: float
    repeats: int
    has_language_model: bool = False
    has_real_lines: bool = False

    def spec(self) -> ModelSpec:
        return ModelSpec(
            # No rendered crop comes often enough to be learned by heart.
            architecture=Architecture(name=MINI, options=MiniEncoder.options_for({"dropout": 0} | self.options)),
            output="ctc",
            alphabet=ALPHABET,
            direction="ltr",
            text_rows=MiniEncoder.traits.text_rows,
            preprocessing=Preprocessing(
                colour="grey",
                height=32,
                stretch=1,
                # Widening helps sloping words, but too much of it stretches a lone 1 into a 7.
                min_width=96,
                most_widening=1.35,
                max_width=DEFAULT_MAX_WIDTH,
                clearest_grey=True,
                keep_marks=True,
            ),
        )

    def schedule(self) -> Schedule:
        # The warm-up comes again after each restart, since the optimiser's momentum is not saved.
        settings = LoopSettings(
            steps=self.steps,
            validation_steps=1000,
            # In the same time, it reaches less than half of AdamW's error.
            optimiser="muon",
            learning_rate=self.learning_rate,
            weight_decay=0.05,
            clip_norm=1,
            warmup_steps=100,
        )
        built_in, position = EMBEDDED[MINI].with_stem(self.name), f"{self.name}-position.json"
        return Schedule(built_in, position, settings, self._task, self._to_onnx, self.has_real_lines)

    def _task(self, model: Path | None, first_step: int, machine: Machine) -> RecogniserTask:
        network, stream = Network(self.spec()), Stream(self.has_real_lines)
        batches = self._batches(stream, first_step, machine)
        # By character, so that the alphabet can grow between sessions.
        if base := model and load_base(str(model)):
            transfer(base.network, network)
        held_out = list(islice(stream.batches(0, _HELD_OUT_WORDS * _WORD_PIXELS, held_out=True), _HELD_OUT_BATCHES))
        return RecogniserTask(network, batches, held_out)

    def _batches(self, stream: Stream, step: int, machine: Machine) -> Iterator[Batch]:
        team, workers, seed = machine.team, machine.workers, 1 + 2 * step
        pieces = max(1, self.batch_words // team.size // _PIECE_WORDS) if workers else 1
        pixels = self.batch_words * _WORD_PIXELS // team.size // pieces
        guided = (GUIDED_STEPS - step) * pieces / self.repeats + 2 * FEWEST_REMEMBERED if step < GUIDED_STEPS else 0
        with_one_row = math.ceil(guided / max(1, workers))

        def render(worker: int) -> Iterator[Batch]:
            process = worker * team.size + team.rank
            yield from islice(stream.batches(seed + 1, pixels, process, one_row=True), with_one_row)
            yield from stream.batches(seed, pixels, process)

        rendered = from_workers(render, workers) if workers else render(0)
        return joined(repeated(rendered, self.repeats, seed, _REMEMBERED_STEPS * pieces), pieces)

    def _to_onnx(self, trained: Network, weights: Weights) -> bytes:
        language = spelling() if self.has_language_model else None
        network = OneScriptNetwork(trained.spec.model_copy(update={"language": language}))
        network.load_weights(weights)
        return to_onnx(network, half=True)
