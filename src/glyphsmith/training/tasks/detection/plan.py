"""The detector's part of a plan, which follows from the labelled boxes."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from glyphsmith.annotate.tightening import drawn_margins_of
from glyphsmith.core.machine import usable_cores
from glyphsmith.core.messages import RefusedError
from glyphsmith.core.settings.schema import Settings
from glyphsmith.data.box_crops import MARGINS
from glyphsmith.data.splitting import Split
from glyphsmith.document.page import Page
from glyphsmith.evaluation.calibrating import gives_away_labels, odds_by_counts, rules_for
from glyphsmith.media.rectangles import Rectangle
from glyphsmith.modelfile.spec import DetectorSpec, ModelSpec
from glyphsmith.pipeline.detection.search import LINES_OF_A_PAGE
from glyphsmith.training.nets.bases import Base
from glyphsmith.training.tasks.budget import Work

# In the detector's pixels. Each leaves room for a camera that stands a third nearer or further.
_SMALL_TEXT, _USUAL_TEXT, _LARGE_TEXT = 9, 14, 42
# The boxes of a page's lines overlap, so the lines lie closer than their height.
_USUAL_LINE = 18
_SIZE_STEP, _LEAST_SIZE, _MOST_ENLARGED = 3, 96, 1.5
_PATCHES, _RATE, _VALIDATIONS = 4, 2e-3, 6
_LINE_CHARACTERS, _MOST_WORKERS = 40, 6


def with_detector(
    settings: Settings, split: Split, work: Work, spec: ModelSpec, detector: DetectorSpec | None
) -> tuple[ModelSpec, dict[str, Any]]:
    """The recogniser's `spec` with a detector, and the settings for training that. A resumed run has its `detector`."""
    shape = spec.preprocessing
    if shape.views > 1 or shape.crop_width or shape.crop_height:
        raise RefusedError(
            "With --whole, the recogniser gets one box at a time. Leave `views` and the `crop_` sizes unset."
        )
    if settings.turn or (shape.turn and split.train_crops):
        raise RefusedError("With --whole, texts are turned level by their boxes. Leave `turn` unset.")
    detector = detector or detector_for(settings, split.boxed, spec.direction == "rtl")
    return spec.model_copy(update={"detector": detector}), {
        # Each part has so many. A CPU is better spent on the networks.
        "workers": min(_MOST_WORKERS, usable_cores() // 3 // work.processes or 1) if work.is_on_gpu else 0,
        "validations": _VALIDATIONS,
        "locator_sizes": detector.sizes,
        "locator_patches": settings.locator_patches or _PATCHES * work.batch_scale,
        "locator_rate": settings.locator_rate or _RATE,
    }


def frozen_recogniser(settings: Settings, base: Base | None, spec: ModelSpec | None) -> ModelSpec:
    """Where no box has a text, the recogniser is the base's, and is not trained. A resumed run has its `spec`."""
    if settings.unlabelled:
        raise RefusedError(
            "No box has a text, so unlabelled images cannot be read. Add texts, or leave --unlabelled out."
        )
    spec = spec or (base.network.spec if base else None)
    if spec is None or settings.recipe:
        raise RefusedError("No box has a text, so the recogniser cannot be trained. Leave --base and --recipe unset.")
    language = None if gives_away_labels(spec) else spec.language
    return spec.model_copy(update={"constraint": None, "language": language, "borrowed_detector": None})


def are_pages(images: Sequence[Page]) -> bool:
    """A transcript may have no line breaks."""
    boxes = [box for image in images for box in image.regions if not box.ignored]
    lines = sum(1 if box.points else max(1, len(box.text or "") / _LINE_CHARACTERS) for box in boxes)
    return lines >= LINES_OF_A_PAGE * len(images)


def detector_for(settings: Settings, images: Sequence[Page], is_right_to_left: bool = False) -> DetectorSpec:
    """The smallest size at which small texts can still be seen, since time grows with its square."""
    sizes = [math.sqrt(image.width * image.height) for image in images]
    # What a loose box was drawn round, such as a plate, helps to find a small text in it.
    shares = [
        math.sqrt(Rectangle.of(box.points).height * box.rectangle.height) / size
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
        drawn_margins=drawn_margins_of(images),
        further_odds=odds_by_counts(images),
        order=rules_for(images, is_right_to_left),
    )
