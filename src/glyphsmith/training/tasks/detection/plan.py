"""Deriving a run on whole images: the reader's plan, and the detector's settings from the labelled boxes."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.settings.config import given
from glyphsmith.core.settings.schema import Settings
from glyphsmith.data.splitting import ImageSplit, Split
from glyphsmith.document.page import Page
from glyphsmith.evaluation.further_finds import odds_by_counts
from glyphsmith.evaluation.language_model import gives_away_labels
from glyphsmith.evaluation.order_rules import rules_for
from glyphsmith.media.rectangles import Rectangle
from glyphsmith.modelfile.detector import DetectorSpec
from glyphsmith.modelfile.spec import ModelSpec
from glyphsmith.pipeline.decoding.constraints import constraint_from
from glyphsmith.pipeline.detection.search import LINES_OF_A_PAGE
from glyphsmith.training.engine.devices import Device
from glyphsmith.training.nets.bases import Base
from glyphsmith.training.tasks.recognition.plan import Plan, derive_plan

# Along and across a text, in its heights. They cover the detector's usual error.
MARGINS = (0.2, 0.06)
# Of a run's time, the reader gets about this much.
_READERS_SHARE = 0.55
# In the detector's pixels. Each leaves room for a camera that stands a third nearer or further.
_SMALL_TEXT, _USUAL_TEXT, _LARGE_TEXT = 9, 14, 42
# The boxes of a page's lines overlap, so the lines lie closer than their height.
_USUAL_LINE = 18
_SIZE_STEP, _LEAST_SIZE, _MOST_ENLARGED = 3, 96, 1.5
_PATCHES, _RATE = 4, 2e-3
_LEAST_SECONDS, _VALIDATIONS, _STEPS_A_SECOND = 300.0, 6, 7
_LINE_CHARACTERS = 40


def derive_whole_plan(
    settings: Settings, split: Split, base: Base | None, device: Device, processes: int, spec: ModelSpec | None
) -> Plan:
    """A run that goes on has its `spec` already."""
    assert split.images
    if settings.time is None and settings.steps is None:
        settings = settings.model_copy(update={"time": _default_seconds(split.labels(), split.images)})
    settings = settings.model_copy(update={"workers": 0, "validations": _VALIDATIONS} | given(settings))
    if split.train:
        plan = derive_plan(settings, split, base, device, processes, spec, _READERS_SHARE)
    else:
        plan = _without_texts(settings, spec or (base.network.spec if base else None), device)
    _refuse_unfit(plan.settings, plan.spec)
    detector = (spec and spec.detector) or detector_for(settings, split.images.boxed, plan.spec.direction == "rtl")
    growth = processes * (1 if device.kind == "cpu" else 4)
    resolved = {
        "locator_sizes": detector.sizes,
        "locator_patches": settings.locator_patches or _PATCHES * growth,
        "locator_rate": settings.locator_rate or _RATE,
    }
    spec = plan.spec.model_copy(update={"detector": detector})
    return replace(plan, settings=plan.settings.model_copy(update=resolved), spec=spec)


def _default_seconds(labels: Sequence[str], images: ImageSplit) -> float:
    """Twice what the reader alone would get, and more where most boxes have to be found first."""
    is_unplaced = 2 * sum(bool(image.unaligned) for image in images.train) > len(images.train)
    least = 2 * _LEAST_SECONDS if is_unplaced else _LEAST_SECONDS
    return min(7200.0, max(least, 120.0 * round(sum(map(len, labels)) / 4000)))


def seconds_for(settings: Settings, images: ImageSplit) -> float:
    """About how long the run will be, before it has a plan."""
    if settings.time is None and settings.steps is None:
        return _default_seconds([text for image in images.train for text in image.texts], images)
    return settings.time or (settings.steps or 0) / _STEPS_A_SECOND


def are_pages(images: Sequence[Page]) -> bool:
    """A transcript may have no line breaks."""
    boxes = [box for image in images for box in image.regions if not box.ignored]
    lines = sum(1 if box.points else max(1, len(box.text or "") / _LINE_CHARACTERS) for box in boxes)
    return lines >= LINES_OF_A_PAGE * len(images)


def detector_for(settings: Settings, images: Sequence[Page], is_right_to_left: bool = False) -> DetectorSpec:
    """The smallest size at which small texts can still be seen, since time grows with its square."""
    sizes = [math.sqrt(image.width * image.height) for image in images]
    shares = [
        Rectangle.of(box.points).height / size
        for image, size in zip(images, sizes, strict=True)
        for box in image.regions
        if box.points and not box.ignored
    ]
    (small, usual, large), trained_size = np.quantile(shares, (0.05, 0.5, 0.97)).tolist(), float(np.median(sizes))
    height = _USUAL_LINE if are_pages(images) else _USUAL_TEXT
    finest = min(max(_SMALL_TEXT / small, height / usual), _MOST_ENLARGED * trained_size, 10_000)
    chosen = [max(_LEAST_SIZE, round(finest))]
    while chosen[0] * large > _LARGE_TEXT and chosen[0] >= 16 * _SIZE_STEP:
        chosen.insert(0, round(chosen[0] / _SIZE_STEP))
    return DetectorSpec(
        sizes=sorted(settings.locator_sizes or chosen),
        trained_size=round(trained_size),
        margins=MARGINS,
        further_odds=odds_by_counts(images),
        order=rules_for(images, is_right_to_left),
    )


def _refuse_unfit(settings: Settings, spec: ModelSpec) -> None:
    if spec.preprocessing.views > 1 or spec.preprocessing.crop_width or spec.preprocessing.crop_height:
        raise RefusedError(
            "With --whole, the reader gets one box at a time. Leave `views` and the `crop_` sizes unset."
        )
    if settings.turn or settings.workers:
        raise RefusedError(
            "With --whole, texts are turned level by their boxes and cut in the training process. "
            "Leave `turn` and `workers` unset."
        )


def _without_texts(settings: Settings, spec: ModelSpec | None, device: Device) -> Plan:
    """The reader is the base's, and is not trained."""
    if settings.unlabelled:
        raise RefusedError(
            "No box has a text, so unlabelled images cannot be read. Add texts, or leave --unlabelled out."
        )
    if spec is None or settings.recipe:
        raise RefusedError("No box has a text, so the reader cannot be trained. Leave --base and --recipe unset.")
    seconds = _LEAST_SECONDS if settings.time is None and settings.steps is None else settings.time
    resolved = {"time": seconds, "device": device.name, "precision": device.precision, "warmup_steps": 30}
    constraint = constraint_from(settings.allow, settings.pattern, settings.lexicon)
    language = None if gives_away_labels(spec) else spec.language
    spec = spec.model_copy(update={"constraint": None, "language": language})
    return Plan(settings.model_copy(update=resolved), spec, device, None, constraint)
