"""Fitting what a model does after its network: its language model and its confidence."""

from collections.abc import Sequence
from typing import NamedTuple

from glyphsmith.core.errors import ImageError
from glyphsmith.core.settings.schema import Settings
from glyphsmith.core.threads import in_order
from glyphsmith.data.splitting import ImageSplit, Split
from glyphsmith.document.page import Page
from glyphsmith.document.reading import Reading
from glyphsmith.evaluation.finding import judge
from glyphsmith.evaluation.further_finds import fitted_odds
from glyphsmith.evaluation.language_model import fitted_language
from glyphsmith.evaluation.pages import with_line_breaks
from glyphsmith.evaluation.predictions import shapes_of
from glyphsmith.evaluation.scoring import read_samples
from glyphsmith.modelfile.calibration import fit_calibration
from glyphsmith.modelfile.metadata import DETECTOR
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.pipeline.detection.whole import Candidate, WholeReading
from glyphsmith.pipeline.shapes import is_doubted
from glyphsmith.text.metrics import Protocol, compare

_MOST_FOR_CALIBRATION, _MOST_IN_A_HURRY, _MOST_IMAGES_IN_A_HURRY = 5000, 300, 30


def calibrated(model: ModelFile, settings: Settings, split: Split, is_hurried: bool = False) -> ModelFile:
    """For the constraint that `model` has. In a hurry, it tries no language model, and calibrates on fewer crops."""
    protocol = model.spec.protocol(settings.ignore_case, settings.alnum)
    if split.train:
        trained = {item.digest for item in split.train}
        held_out = [item for item in split.valid if item.digest not in trained]
        model = model.changed(calibration=None, language=None, shapes=shapes_of(split, model.spec))
        if settings.language_model and not is_hurried:
            model = model.changed(language=fitted_language(model, settings, split, held_out))
        samples = held_out[:: len(held_out) // (_MOST_IN_A_HURRY if is_hurried else _MOST_FOR_CALIBRATION) + 1]
        pairs = zip(samples, read_samples(model, samples), strict=True)
        model = _for_crops(model, [(own, compare(sample.text, own.text, protocol).right) for sample, own in pairs])
    if split.images and model.spec.detector:
        if not is_hurried:
            odds = fitted_odds(model, split.images.boxed)
            model = model.changed(detector=model.detector.model_copy(update={"further_odds": odds}))
        seen = {image.digest for image in split.images.train}
        images = [image for image in split.images.valid if image.digest not in seen]
        images = images[:: len(images) // (_MOST_IMAGES_IN_A_HURRY if is_hurried else _MOST_FOR_CALIBRATION) + 1]
        finds = _finds_in(model, images, protocol)
        model = _for_regions(model, images, finds, split.images)
        if split.train and any(image.unaligned for image in images):
            # A text without a box has a crop only if it was matched, which is to say read well.
            attempts = [find for own in finds for find in own if find.is_attempt]
            model = _for_crops(model, [(find.candidate.reading, find.is_right) for find in attempts])
    return model


def _for_crops(model: ModelFile, judged: Sequence[tuple[Reading, bool]]) -> ModelFile:
    """The curve is for the network's own probability, before a constraint or an image's shape has lowered it."""
    own = [
        (reading.confidence, is_right)
        for reading, is_right in judged
        if not reading.error and reading.constraint in (None, "met") and not is_doubted(reading.hint)
    ]
    return model.changed(calibration=fit_calibration([pair[0] for pair in own], [pair[1] for pair in own]))


class _Find(NamedTuple):
    """One that is like no label may yet be an attempt, if a label is left without a find."""

    candidate: Candidate
    is_right: bool
    is_attempt: bool


def _finds_in(model: ModelFile, images: Sequence[Page], protocol: Protocol) -> list[list[_Find]]:
    reading = WholeReading(model.spec, model.detector)

    def finds_of(image: Page) -> list[_Find]:
        try:
            pixels = image.load()
        except ImageError:
            return []
        graphs = model.graph(DETECTOR, single_threaded=True), model.graph(single_threaded=True)
        kept = {reading.region_of(own): own for own in reading.in_order(reading.candidates(pixels, *graphs))}
        outcomes, _ = judge(with_line_breaks(image, list(kept)), list(kept), protocol)
        has_missed = any(outcome.kind == "missed" for outcome in outcomes)
        return [_Find(kept[own.region], own.is_right, bool(own.box) or has_missed) for own in outcomes if own.region]

    return list(in_order(finds_of, images, model.threads))


def _for_regions(
    model: ModelFile, images: Sequence[Page], finds: Sequence[list[_Find]], labelled: ImageSplit
) -> ModelFile:
    unforced = [find for own in finds for find in own if find.candidate.reading.constraint != "forced"]
    calibration = fit_calibration([own.candidate.probability for own in unforced], [own.is_right for own in unforced])
    are_missed = [not own for image, own in zip(images, finds, strict=True) if image.regions]
    empty = sum(not image.regions for image in labelled.all) / len(labelled.all)
    # Half a miss more, since a few images cannot show that there are none.
    missed = (1 - empty) * (sum(are_missed) + 0.5) / (len(are_missed) + 1)
    fitted = {
        # Where no box has a text, only the false finds would be counted.
        "calibration": calibration if any(image.texts for image in images) else None,
        "empty_confidence": round(empty / (empty + missed), 4),
    }
    return model.changed(detector=model.detector.model_copy(update=fitted))
