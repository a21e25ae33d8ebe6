"""Pretraining a recogniser. The built-in ones differ only in their size, their data and their schedule."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import islice
from typing import Any

import torch
from torch import Tensor

from glyphsmith.core.model_names import FROM_NOTHING, MINI
from glyphsmith.core.settings.schema import LoopSettings
from glyphsmith.data.batch_loader import Batch
from glyphsmith.media.preprocessing import DEFAULT_MAX_WIDTH, Preprocessing
from glyphsmith.modelfile.opening import EMBEDDED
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
from pretraining.distilling import Teacher
from pretraining.feeding import FEWEST_REMEMBERED, from_workers, joined, repeated, varied
from pretraining.growing import grow
from pretraining.one_script import OneScriptNetwork
from pretraining.real_lines import LINE_ASPECT
from pretraining.session import EndlessTask, Machine, Schedule
from pretraining.spelling import spelling
from pretraining.stream import Stream

_WORD_PIXELS = 32 * 128
# The first steps have one row of text and are guided. That settles which of the network's looks reads a single row.
GUIDED_STEPS = 200
# A worker's batches are this small, so that its first ones are soon ready.
_PIECE_WORDS, _REPEATS_ON_GPU = 48, 5
# Repeats are drawn from so many steps' worth of the latest new batches.
_REMEMBERED_STEPS = 1500
_HELD_OUT_BATCHES, _HELD_OUT_WORDS = 135, 24
# Beside a teacher, the labels count for so much.
_LABELS_WEIGHT = 0.5


@dataclass(frozen=True)
class StepBatch(Batch):
    step: int


class RecogniserTask(EndlessTask):
    network: Network
    # A typical batch's characters, so that each character weighs the same whatever its batch.
    loss_divisor = 500

    def __init__(
        self,
        network: Network,
        rendered: Iterator[Batch],
        held_out: list[Batch],
        guided_steps: int,
        teacher: Teacher | None,
    ) -> None:
        self.network, self._rendered, self._held_out = network, rendered, held_out
        self._guided_steps, self._teacher = guided_steps, teacher

    def batches(self, step: int) -> list[StepBatch]:
        batch = next(self._rendered)
        self.crops += len(batch.labels)
        return [StepBatch(batch.crops, batch.labels, step)]

    def loss(self, batch: StepBatch, guidance: float) -> Tensor:
        """The guidance follows the step, since the loop's own would start again whenever pretraining is resumed."""
        crops = torch.from_numpy(batch.crops).to(next(self.network.parameters()).device)
        features = self.network.encoder(crops := crops if crops.is_cpu else varied(crops))
        if batch.step < self._guided_steps:
            features = features[:, : features.shape[1] // self.network.spec.text_rows]
            return self.network.head.loss(features, batch.labels, 1 - batch.step / self._guided_steps).sum()
        loss = self.network.head.loss(features, batch.labels).sum()
        if not self._teacher:
            return loss
        both = _LABELS_WEIGHT * loss + self._teacher.loss(crops, self.network.head(features))
        return both + (loss - both).detach()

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
    """`options` are the encoder's. `batch_words` is the room in a batch, for all processes on a CPU together.

    Rendering a batch is slow, so each is learned from about `repeats` times.
    """

    name: str
    options: dict[str, Any]
    steps: int
    batch_words: int
    learning_rate: float
    repeats: int
    has_language_model: bool = False
    straightens_lines: bool = False
    base: str = FROM_NOTHING
    # A built-in recogniser to distil.
    teacher: str | None = None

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
                straighten=self.straightens_lines,
                straighten_from=LINE_ASPECT * self.straightens_lines,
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
        return Schedule(built_in, position, settings, self._task, self._to_onnx, self.base)

    def _task(self, model: str, first_step: int, machine: Machine) -> RecogniserTask:
        network, stream, base = Network(self.spec()), Stream(), load_base(model)
        guided_steps = 0 if base else GUIDED_STEPS
        batches = self._batches(stream, first_step, guided_steps, machine)
        if base:
            # By character, so that the alphabet can grow too.
            small = Network(network.spec.model_copy(update={"architecture": base.network.spec.architecture}))
            transfer(base.network, small)
            grow(small, network)
        held_out = list(islice(stream.batches(0, _HELD_OUT_WORDS * _WORD_PIXELS, held_out=True), _HELD_OUT_BATCHES))
        larger = self.teacher and load_base(self.teacher)
        teacher = Teacher(larger.network, _REMEMBERED_STEPS + 1) if larger else None
        return RecogniserTask(network, batches, held_out, guided_steps, teacher)

    def _batches(self, stream: Stream, step: int, guided_steps: int, machine: Machine) -> Iterator[Batch]:
        team, workers, seed = machine.team, machine.workers, 1 + 2 * step
        words = self.batch_words * machine.batch_scale // team.size
        pieces = max(1, words // _PIECE_WORDS) if workers else 1
        pixels, repeats = words * _WORD_PIXELS // pieces, _REPEATS_ON_GPU if workers else self.repeats
        guided = guided_steps * pieces / repeats + 2 * FEWEST_REMEMBERED if guided_steps else 0
        with_one_row = math.ceil(guided / max(1, workers))

        def render(worker: int) -> Iterator[Batch]:
            process = worker * team.size + team.rank
            yield from islice(stream.batches(seed + 1, pixels, process, one_row=True), with_one_row)
            yield from stream.batches(seed, pixels, process)

        rendered = from_workers(render, workers, FEWEST_REMEMBERED)
        return joined(repeated(rendered, repeats, seed, _REMEMBERED_STEPS * pieces), pieces)

    def _to_onnx(self, trained: Network, weights: Weights) -> bytes:
        language = spelling() if self.has_language_model else None
        network = OneScriptNetwork(trained.spec.model_copy(update={"language": language}))
        network.load_weights(weights)
        return to_onnx(network, half=True)
