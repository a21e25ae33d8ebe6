"""Reading every whole image with a model that was trained without it."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from rich.console import Console

from glyphsmith.annotate.rounds import with_found_boxes
from glyphsmith.core.errors import RefusedError
from glyphsmith.core.messages import count, log
from glyphsmith.core.settings.schema import Settings
from glyphsmith.data.splitting import ImageSplit, Split, folds_by_hash
from glyphsmith.document.page import Page, Region
from glyphsmith.evaluation.finding import Outcome, judge
from glyphsmith.evaluation.pages import with_line_breaks
from glyphsmith.pipeline.detection.whole import WholeReading
from glyphsmith.training.engine.devices import choose_device
from glyphsmith.training.engine.team import ALONE
from glyphsmith.training.nets.bases import Base
from glyphsmith.training.nets.network import Network, TorchGraph
from glyphsmith.training.runs.cross_validation import FOLDS, for_one_fold, trained_judge
from glyphsmith.training.tasks.detection.alignment import Placed, Placing
from glyphsmith.training.tasks.detection.plan import MARGINS, derive_whole_plan
from glyphsmith.training.tasks.detection.task import WholeTask
from glyphsmith.training.tasks.recognition.learnable import keep_learnable
from glyphsmith.training.tasks.recognition.plan import Plan
from glyphsmith.training.tasks.recognition.task import starting_network
from glyphsmith.training.tasks.recognition.validation import ScoredSample, Validator

_DEFAULT_SECONDS = 360
# A fold's model only needs to be seen to learn.
_VALIDATED = 4

# An image, with a crop for each of its boxes that has a text.
CutImage = tuple[Page, list[Page]]


@dataclass(frozen=True)
class JudgedImage:
    """`boxes` were read where they are labelled. `outcomes` are of the texts without a box, and of false finds."""

    image: Page
    boxes: list[tuple[Region, ScoredSample]]
    outcomes: list[Outcome]


def cross_validate_whole(
    images: Sequence[CutImage], settings: Settings, base: Base | None, console: Console
) -> list[JudgedImage]:
    if not any(image.texts for image, _ in images):
        raise RefusedError("No box has a text, so there is no label to judge. Add texts.")
    settings = for_one_fold(settings, _DEFAULT_SECONDS)
    cut_of = {id(cut[0]): cut for cut in images}
    of_images = folds_by_hash([image for image, _ in images], FOLDS, keep_together=settings.keep_together)
    folds = [[cut_of[id(image)] for image in fold] for fold in of_images]
    judged: list[JudgedImage] = []
    with torch.random.fork_rng(devices=[]):
        for number, fold in enumerate(folds, 1):
            log.info("Model %d of %d, which is to judge %s.", number, len(folds), count(len(fold), "image"))
            others = [cut for other in folds if other is not fold for cut in other]
            network, plan = _trained(_split_of(others, fold[:_VALIDATED]), settings, base, console)
            judged += _judged(fold, network, plan)
    return judged


def _split_of(train: Sequence[CutImage], valid: Sequence[CutImage]) -> Split:
    train_crops, valid_crops = ([crop for _, crops in side for crop in crops] for side in (train, valid))
    images = ImageSplit([image for image, _ in train], [image for image, _ in valid])
    return Split(train_crops, valid_crops, images=images)


def _trained(split: Split, settings: Settings, base: Base | None, console: Console) -> tuple[Network, Plan]:
    assert split.images
    placed, started = Placed(), time.monotonic()
    Placing(split.images, settings, ALONE, placed).begin(base)
    split = with_found_boxes(split, placed.boxes, MARGINS)
    seconds_spent = time.monotonic() - started
    plan = derive_whole_plan(settings, split, base, choose_device(settings.device, settings.precision), 1, None)
    split, _ = keep_learnable(split, plan.spec)
    task = WholeTask(starting_network(plan, base)[0], split, plan, placed=placed)
    return trained_judge(task, plan, console, seconds_spent), plan


def _judged(fold: Sequence[CutImage], network: Network, plan: Plan) -> Iterator[JudgedImage]:
    assert plan.spec.detector
    assert network.detector
    reading = WholeReading(plan.spec, plan.spec.detector)
    scored = iter(Validator(_split_of([], fold), plan).score_samples(network))
    for image, _ in fold:
        boxes = [(box, next(scored)) for box in image.regions if box.text and box.points and not box.ignored]
        regions = reading.read(image.load(), network.detector, TorchGraph(network)).regions
        outcomes, _ = judge(with_line_breaks(image, regions), regions, plan.spec.protocol())
        yield JudgedImage(image, boxes, [one for one in outcomes if not (one.box and one.box.points)])
