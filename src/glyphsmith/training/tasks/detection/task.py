"""Learning to find texts and to read them, as one task. Each step trains both networks."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field

import numpy as np
import torch
from torch import Tensor

from glyphsmith.annotate.rounds import with_found_boxes
from glyphsmith.core.errors import ImageError
from glyphsmith.data.box_crops import BoxCrop, cut_boxes
from glyphsmith.data.loading import Batch
from glyphsmith.data.splitting import Split
from glyphsmith.document.page import Page, Problem
from glyphsmith.evaluation.finding import Tally, judge, lost_text
from glyphsmith.evaluation.pages import with_line_breaks
from glyphsmith.media.augmentation import as_in_a_video
from glyphsmith.media.loading import Pixels
from glyphsmith.media.preprocessing import Preprocessing
from glyphsmith.media.rectangles import Rectangle, cut_level, resized
from glyphsmith.pipeline.detection.whole import WholeReading, crop_for
from glyphsmith.text.metrics import score
from glyphsmith.training.engine.task import Result, Task, Validation
from glyphsmith.training.engine.team import ALONE, Team
from glyphsmith.training.nets.network import Network, TorchGraph
from glyphsmith.training.tasks.detection.alignment import Placed, Placing
from glyphsmith.training.tasks.detection.images import DetectorBatches
from glyphsmith.training.tasks.detection.patches import Views
from glyphsmith.training.tasks.detection.plan import MARGINS, are_pages
from glyphsmith.training.tasks.detection.self_training import ImageTeacher
from glyphsmith.training.tasks.plan import Plan
from glyphsmith.training.tasks.recognition.batches import Crops, repeats_beside
from glyphsmith.training.tasks.recognition.learnable import can_learn
from glyphsmith.training.tasks.recognition.self_training import Rounds
from glyphsmith.training.tasks.recognition.task import RecogniseTask
from glyphsmith.training.tasks.recognition.validation import Validator

_MOST_VALIDATED = 100
# The detector's usual errors, as standard deviations in text heights: at each end, and at the top and the bottom.
_END_ERROR, _SIDE_ERROR = 0.12, 0.05
_MOST_ANGLE_ERROR = 0.04
# So many crops keep only this much or more of their pixels along each side, as from a camera that stands further back.
_SHARE_FROM_AFAR, _LEAST_DETAIL = 0.35, 0.55
# So many more are blurred and compressed too. A reader that has met none is sure of its mistakes in such frames.
_SHARE_IN_VIDEO, _LEAST_DETAIL_IN_VIDEO = 0.35, 0.8


class FoundCrops(Crops):
    """Each time that a crop is trained on, it is cut anew, with errors like the detector's."""

    def __init__(self, samples: Sequence[Page], preprocessing: Preprocessing, are_scans: bool) -> None:
        super().__init__(samples, preprocessing)
        self._are_scans = are_scans

    def _input_width(self, index: int) -> int:
        # What is kept in memory is the crop with its surroundings.
        return int(self.load(index).shape[1])

    def for_training(self, index: int, seed: tuple[int, ...]) -> Pixels:
        crop = self.samples[index].image
        if not isinstance(crop, BoxCrop):
            return self[index]
        text, rng = crop.rectangle, np.random.default_rng([*seed, 1])
        left, right = rng.normal(0, _END_ERROR, 2).clip(-crop.margins[0] - 0.1, 0.5) * text.height
        top, bottom = rng.normal(0, _SIDE_ERROR, 2).clip(-0.15, 0.2) * text.height
        angle = rng.normal(0, min(_MOST_ANGLE_ERROR, 0.2 * text.height / text.length))
        length, height = max(text.length / 2, text.length + left + right), text.height + top + bottom
        found = Rectangle(text.x + (right - left) / 2, text.y + (bottom - top) / 2, length, height, angle)
        pixels = self.kept(index, crop.pixels)
        if not self._are_scans and (chance := rng.random()) < _SHARE_FROM_AFAR + _SHARE_IN_VIDEO:
            is_in_video = chance < _SHARE_IN_VIDEO
            detail = rng.uniform(_LEAST_DETAIL_IN_VIDEO if is_in_video else _LEAST_DETAIL, 1)
            scale = detail * self.samples[index].height / text.widened(*crop.margins).height
            if scale < 1:
                pixels, found = resized(pixels, scale), found.moved(scale * np.eye(2, 3))
            if is_in_video:
                pixels = as_in_a_video(pixels, rng)
        return self.preprocessing.apply(cut_level(pixels, found.widened(*crop.margins), self.preprocessing.height))


@dataclass(frozen=True)
class WholeBatch(Batch):
    views: list[Views] = field(default_factory=list)


class WholeTask(Task[Network, WholeBatch]):
    """Where no box has a text, the reader stays as it is."""

    def __init__(
        self,
        network: Network,
        split: Split,
        plan: Plan,
        team: Team = ALONE,
        problems: list[Problem] | None = None,
        placed: Placed | None = None,
        rounds: Rounds | None = None,
    ) -> None:
        assert split.images
        assert network.detector
        assert plan.spec.detector
        settings = plan.settings
        self.network, self._split, self._images, self._team = network, split, split.images, team
        self._plan, self._spec, self.problems = plan, plan.spec, problems or []
        self._placing = self._teacher = None
        if placed and split.train and plan.spec.output == "ctc":
            self._placing = Placing(split.images, settings, team, placed)
        if rounds and split.train and split.unlabelled.files:
            self._teacher = ImageTeacher(split, plan, team, rounds)
        self._reader: RecogniseTask | None = None
        self._take_images()
        if not self._reader:
            network.encoder.requires_grad_(False)
            network.head.requires_grad_(False)
        self.validator = Validator(split, plan, team)
        self.steps_per_epoch = (self._reader or self._detector).steps_per_epoch
        self.loss_divisor = settings.batch_size
        self.rate_factors = {network.detector: (settings.locator_rate or 0) / settings.learning_rate}
        # A patch counts for as much as a crop, whatever their numbers.
        self._detector_weight = settings.batch_size / (2 * (settings.locator_patches or 1))
        self._reading = WholeReading(plan.spec.model_copy(update={"constraint": None}), plan.spec.detector)
        self._protocol = plan.spec.protocol(settings.ignore_case, settings.alnum)

    def _take_images(self) -> None:
        """The labelled ones with the boxes that are known by now, and those that have pseudo-labels."""
        split, plan = self._split, self._plan
        assert split.images
        assert plan.spec.detector
        images, crops = split.images.boxed, split.train
        if self._teacher and (taught := self._teacher.images()):
            cuts = zip(taught, cut_boxes(taught, MARGINS), strict=True)
            usable = [(image, own) for image, own in cuts if isinstance(own, list)]
            further = [crop for _, own in usable for crop in own]
            images = images * repeats_beside(len(images), len(usable)) + [image for image, _ in usable]
            crops = crops * repeats_beside(len(crops), len(further)) + further
        self._detector = DetectorBatches(images, plan.spec.detector, plan.settings, self._team)
        if crops := [item for item in crops if can_learn(self.network, item.text)]:
            self.close()
            cut = FoundCrops(crops, plan.spec.preprocessing, are_pages(split.images.boxed))
            self._reader = RecogniseTask(self.network, split, plan, self._team, self.problems, cut)

    def is_review_due(self, step: int, progress: float) -> bool:
        return any(part and part.is_due(step, progress) for part in (self._placing, self._teacher))

    @property
    def review_is_risky(self) -> bool:
        return self._teacher is not None and self._teacher.rounds.first_step is None

    def review(self, network: Network, step: int, progress: float) -> None:
        if self._placing and self._placing.is_due(step, progress):
            self._placing.look_again(network, progress)
            self._split = with_found_boxes(self._split, self._placing.placed.boxes, MARGINS)
        if self._teacher and self._teacher.is_due(step, progress):
            self._teacher.relabel(network, step, progress)
        self._take_images()

    def close(self) -> None:
        if self._reader:
            self._reader.close()

    def batches(self, step: int) -> list[WholeBatch]:
        *others, last = (self._reader and self._reader.batches(step)) or [Batch(np.empty((0, 1, 1, 1), np.uint8), [])]
        pieces = [WholeBatch(piece.crops, piece.labels) for piece in others]
        if last.labels and self._spec.reads_text:
            last = self._with_unwanted_text(last, step)
        return [*pieces, WholeBatch(last.crops, last.labels, self._detector.batch(step))]

    def _with_unwanted_text(self, batch: Batch, step: int) -> Batch:
        """A reader that has never met one would make a wanted text of it, and so confirm a false find."""
        shape, (_, height, width, _) = self._spec.preprocessing, batch.crops.shape
        if not (found := self._detector.unwanted_text(step, width / height / shape.stretch)):
            return batch
        assert self._spec.detector
        crop = crop_for(*found, self._spec.detector, shape.model_copy(update={"width": width}))
        return Batch(np.concatenate([batch.crops, crop[None]]), [*batch.labels, self._spec.blank_label])

    def loss(self, batch: WholeBatch, guidance: float) -> Tensor:
        assert self.network.detector
        losses = [self._detector_weight * views.loss(self.network.detector) for views in batch.views]
        if self._reader and batch.labels:
            losses.append(self._reader.loss(batch, guidance))
        if not (batch.views and batch.labels):
            # Summing gradients between processes waits for every weight.
            losses.append(0 * torch.stack([weight.sum() for weight in self.network.parameters()]).sum())
        device = self.network.detector.cells.weight.device
        return torch.stack([loss.to(device) for loss in losses]).sum()

    def count_targets(self, batch: WholeBatch) -> int:
        if self._reader:
            return self._reader.count_targets(batch)
        return math.ceil(self._detector_weight * sum(len(views.images) for views in batch.views))

    def validate(self, network: Network, step: int) -> Validation:
        """From the images to their texts. The loss is the reader's, on the labelled boxes."""
        assert network.detector
        stride = len(self._images.valid) // _MOST_VALIDATED + 1
        images, ours = self._images.valid[::stride], []
        for image in images[self._team.rank :: self._team.size]:
            try:
                regions = self._reading.read(image.load(), network.detector, TorchGraph(network)).regions
            except ImageError:
                regions = ()
            outcomes, tally = judge(with_line_breaks(image, regions), regions, self._protocol)
            pairs = [(outcome.label, outcome.text) for outcome in outcomes]
            ours.append((self._split.set_of(image), pairs, asdict(tally)))
        rows = [row for share in self._team.gather(ours) for row in share]
        rows += [(name, [(problem.label, None)], asdict(lost_text())) for name, problem in self._split.lost[::stride]]
        scored = self.validator.score_samples(network)
        loss = sum(row.loss for row in scored) / max(1, sum(row.length for row in scored))
        by_set = defaultdict(list)
        for row in rows:
            by_set[row[0]].append(row)
        pairs = [(label, text or "") for _, some, _ in rows for label, text in some]
        return Validation(
            pooled=self._result(step, loss, rows),
            sets={name: self._result(step, loss, some) for name, some in by_set.items() if len(by_set) > 1},
            examples=pairs,
            targets=sum(len(label) for label, _ in pairs) or len(images),
            has_loss=bool(scored),
        )

    def _result(
        self, step: int, loss: float, rows: list[tuple[str, list[tuple[str, str | None]], dict[str, int]]]
    ) -> Result:
        scores = score((pair for _, pairs, _ in rows for pair in pairs), self._protocol)
        tally = sum((Tally(**counts) for _, _, counts in rows), Tally())
        if not tally.texts:
            return Result(step, loss, 1 - tally.finding.f1, tally.finding.f1, asdict(scores))
        return Result(step, loss, scores.cer, scores.accuracy, asdict(scores))
