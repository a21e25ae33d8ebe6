"""Reading every whole image with a model that was trained without it."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from rich.console import Console

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.messages import count, log
from glyphsmith.core.settings.schema import Settings
from glyphsmith.data.checking import CheckedSample
from glyphsmith.data.splitting import ImageSplit, Split, folds_by_hash
from glyphsmith.data.whole_images import TextBox, WholeImage
from glyphsmith.evaluation.finding import Outcome, judge
from glyphsmith.evaluation.pages import with_line_breaks
from glyphsmith.learning.engine.devices import choose_device
from glyphsmith.learning.engine.team import ALONE
from glyphsmith.learning.nets.bases import Base
from glyphsmith.learning.nets.network import Network, TorchGraph
from glyphsmith.learning.runs.cross_validation import FOLDS, for_one_fold, trained_judge
from glyphsmith.learning.runs.whole_data import stand_ins_for
from glyphsmith.learning.tasks.locate.placing import Placed, Placing
from glyphsmith.learning.tasks.locate.plan import MARGINS, derive_whole_plan
from glyphsmith.learning.tasks.locate.task import WholeTask
from glyphsmith.learning.tasks.recognise.learnable import keep_learnable
from glyphsmith.learning.tasks.recognise.plan import Plan
from glyphsmith.learning.tasks.recognise.task import starting_network
from glyphsmith.learning.tasks.recognise.validation import ScoredSample, Validator
from glyphsmith.placing.rounds import with_found_boxes
from glyphsmith.reading.locating.whole import WholeReading

_DEFAULT_SECONDS = 360
# A fold's model only needs to be seen to learn.
_VALIDATED = 4

# An image, with a crop for each of its boxes that has a text.
CutImage = tuple[WholeImage, list[CheckedSample]]


@dataclass(frozen=True)
class JudgedImage:
    """`boxes` were read where they are labelled. `outcomes` are of the texts without a box, and of false finds."""

    image: WholeImage
    boxes: list[tuple[TextBox, ScoredSample]]
    outcomes: list[Outcome]


def cross_validate_whole(
    images: Sequence[CutImage], settings: Settings, base: Base | None, console: Console
) -> list[JudgedImage]:
    if not any(image.texts for image, _ in images):
        raise RefusedError("No box has a text, so there is no label to judge. Add texts.")
    settings = for_one_fold(settings, _DEFAULT_SECONDS)
    stand_ins = stand_ins_for([image for image, _ in images])
    cut_image_of = {id(stand_in): cut for stand_in, cut in zip(stand_ins, images, strict=True)}
    of_stand_ins = folds_by_hash(stand_ins, FOLDS, keep_together=settings.keep_together)
    folds = [[cut_image_of[id(item)] for item in fold] for fold in of_stand_ins]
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
    assert plan.spec.locator
    assert network.locator
    reading = WholeReading(plan.spec, plan.spec.locator)
    scored = iter(Validator(_split_of([], fold), plan).score_samples(network))
    for image, _ in fold:
        boxes = [(box, next(scored)) for box in image.boxes if box.text and box.corners and not box.ignored]
        regions = reading.read(image.load(), network.locator, TorchGraph(network)).regions
        outcomes, _ = judge(with_line_breaks(image, regions), regions, plan.spec.protocol())
        yield JudgedImage(image, boxes, [one for one in outcomes if not (one.box and one.box.corners)])
