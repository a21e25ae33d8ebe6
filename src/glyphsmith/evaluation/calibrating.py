"""Fitting what a model does after its networks: language model, odds of detections, reading order and confidence."""

from collections.abc import Iterable, Sequence
from itertools import chain, product
from pathlib import Path
from typing import get_args

from rapidfuzz.distance import Indel

from glyphsmith.core.messages import log
from glyphsmith.core.settings.schema import Settings
from glyphsmith.data.splitting import Split
from glyphsmith.document.page import Page, Region
from glyphsmith.evaluation.predictions import TRIED_FROM, Prediction, compare_pages, matched_by_overlap
from glyphsmith.media.rectangles import Rectangle
from glyphsmith.modelfile.calibration import Calibration, fit_calibration
from glyphsmith.modelfile.opening import MINI, ModelFile
from glyphsmith.modelfile.spec import LanguageModel, ModelSpec, OrderRules, Shapes
from glyphsmith.pipeline.detection.order import reading_order
from glyphsmith.pipeline.pipeline import Pipeline
from glyphsmith.pipeline.shapes import is_doubted, measure_shapes
from glyphsmith.text.direction import to_visual
from glyphsmith.text.language import is_of_shared_beginnings, is_running_text, pack_shared_beginnings
from glyphsmith.text.metrics import ScoringProtocol, compare

_MOST_SAMPLES, _MOST_CROPS_IF_QUICK, _MOST_IMAGES_IF_QUICK = 5000, 300, 30

# With either odds, a second text that is as clear as the first is still read, though no training image had one.
_LEAST_BY_COUNTS, _LEAST_FITTED = 0.08, 0.01
# A false detection can be seen and struck out, and a missed text cannot. New images also score lower than trained ones.
_FALSE_FOR_A_MISS = 5
# The detector is sure of every text that it was trained on, so those images cannot show what doubt would cost.
_MOST_LOWERED = 5
_MOST_IMAGES, _MOST_DETECTIONS = 150, 400

_MOST_LABELS = 50_000
# Each weight, and the bonus for each character that keeps it from preferring short texts. The weakest come first.
_STRENGTHS = ((0.3, 0.7), (0.5, 1.6), (0.7, 2.2))
# Enough to tell the strengths apart, in a few seconds.
_TRIAL_CHARACTERS = 5000
_LEAST_LANGUAGE_GAIN, _LEAST_ERRORS_SAVED = 0.03, 3

_MOST_LINES, _MOST_PAGES = 2000, 40
# Labels have slips of their own, which one rule or another suits by chance.
_LEAST_ORDER_GAIN = 0.15


def calibrated(model: ModelFile, settings: Settings, split: Split, is_quick: bool = False) -> ModelFile:
    """For the constraint that `model` has. A quick fit is of the confidence alone, on fewer samples."""
    protocol = model.spec.protocol(settings.ignore_case, settings.alnum)
    if split.train_crops:
        crops = _unseen(split.valid_crops, split.train_crops)
        model = model.changed(calibration=None, language=None, shapes=shapes_of(split, model.spec))
        if settings.language_model and not is_quick:
            model = model.changed(language=_fitted_language(model, settings, split, crops))
        crops = crops[:: len(crops) // (_MOST_CROPS_IF_QUICK if is_quick else _MOST_SAMPLES) + 1]
        predicted = _predict(Pipeline.of(model, whole=False), crops, protocol)
        model = model.changed(calibration=_recogniser_curve(chain(*predicted)))
    if split.whole and model.spec.detector:
        if not is_quick:
            model = _with_detector(model, further_odds=fitted_odds(model, split.boxed))
        images = _unseen(split.valid_pages, split.train_pages)
        images = images[:: len(images) // (_MOST_IMAGES_IF_QUICK if is_quick else _MOST_SAMPLES) + 1]
        predicted = _predict(Pipeline.of(model), images, protocol)
        model = _with_detector(
            model,
            # Where no box has a text, only the false detections would be counted.
            calibration=_detection_curve(chain(*predicted)) if any(image.texts for image in images) else None,
            empty_confidence=_empty_confidence(split, images, predicted),
        )
        if split.train_crops and any(image.unaligned for image in images):
            # A text without a box has a crop only if it was aligned, which is to say read well.
            model = model.changed(calibration=_recogniser_curve(chain(*map(_attempts, predicted))))
    return model


def shapes_of(split: Split, spec: ModelSpec) -> Shapes:
    return measure_shapes([(crop.width, crop.height, spec.count_symbols(crop.text)) for crop in split.measured])


def _unseen(valid: Sequence[Page], train: Sequence[Page]) -> list[Page]:
    trained = {page.digest for page in train}
    return [page for page in valid if page.digest not in trained]


def _predict(pipeline: Pipeline, pages: Sequence[Page], protocol: ScoringProtocol) -> list[list[Prediction]]:
    return [compare_pages(*pair, protocol).predictions for pair in zip(pages, pipeline.run(pages), strict=True)]


def _with_detector(model: ModelFile, **changes: object) -> ModelFile:
    return model.changed(detector=model.detector.model_copy(update=changes))


def _recogniser_curve(predictions: Iterable[Prediction]) -> Calibration:
    """For the network's own probability, where no constraint and no image's shape has lowered it."""
    return _curve(
        (row.read.evidence.confidence, row.right)
        for row in predictions
        if row.read and row.read.constraint in (None, "met") and not is_doubted(row.hint)
    )


def _detection_curve(rows: Iterable[Prediction]) -> Calibration:
    return _curve(
        (row.read.evidence.probability, row.right) for row in rows if row.read and row.read.constraint != "forced"
    )


def _curve(judged: Iterable[tuple[float, bool]]) -> Calibration:
    pairs = list(judged)
    return fit_calibration([probability for probability, _ in pairs], [is_right for _, is_right in pairs])


def _attempts(of_image: list[Prediction]) -> list[Prediction]:
    """A region that is like no label may yet be an attempt at one, if a label is left without a region."""
    has_missed = any(row.kind == "missed" for row in of_image)
    return [row for row in of_image if row.labelled or has_missed]


def _empty_confidence(split: Split, images: Sequence[Page], predicted: Sequence[list[Prediction]]) -> float:
    """That an image in which nothing is read has no text."""
    pairs = zip(images, predicted, strict=True)
    are_missed = [not any(row.read for row in own) for image, own in pairs if image.regions]
    empty = sum(not image.regions for image in split.pages) / len(split.pages)
    # Half a miss more, since a few images cannot show that there are none.
    missed = (1 - empty) * (sum(are_missed) + 0.5) / (len(are_missed) + 1)
    return round(empty / (empty + missed), 4)


def odds_by_counts(images: Sequence[Page]) -> float:
    """The detector's `further_odds`: how far to trust an image's detections after its likeliest one.

    It learns mostly from patches round texts, so it is too ready to take a look-alike for one more.
    """
    return round(max(_LEAST_BY_COUNTS, _share_with_several(images)), 2)


def _share_with_several(images: Sequence[Page]) -> float:
    """Of the images with a text, about so many have another."""
    counts = [sum(not box.ignored for box in image.regions) for image in images]
    return (sum(count > 1 for count in counts) + 1) / (sum(count > 0 for count in counts) + 1)


def fitted_odds(model: ModelFile, images: Sequence[Page]) -> float:
    """Lower than the counts give, as far as that saves mistakes in these images."""
    boxed = [own for own in images[:: len(images) // _MOST_IMAGES + 1] if all(box.points for box in own.regions)]
    further: list[tuple[float, bool]] = []
    for image, read in zip(boxed, Pipeline.of(_with_detector(model, further_odds=1)).run(boxed), strict=True):
        further += _after_the_first(read.candidates, image.regions)
        if len(further) >= _MOST_DETECTIONS:
            break

    def cost(odds: float) -> int:
        false = sum(not is_wanted for wanted, is_wanted in further if wanted >= 1 / (1 + odds))
        missed = sum(is_wanted for wanted, is_wanted in further if wanted < 1 / (1 + odds))
        return false + _FALSE_FOR_A_MISS * missed

    choices, least = [odds_by_counts(images)], max(_LEAST_FITTED, _share_with_several(images) / _MOST_LOWERED)
    while choices[-1] * 0.7 >= least:
        choices.append(round(choices[-1] * 0.7, 4))
    return min(choices, key=cost)


def _after_the_first(candidates: Sequence[Region], labels: Sequence[Region]) -> list[tuple[float, bool]]:
    """The probability that each is wanted, and whether it is."""
    pairs = matched_by_overlap([box.rectangle for box in labels], [own.rectangle for own in candidates], TRIED_FROM)
    label_of = {place: labels[at] for at, place in pairs.items()}
    return [
        (candidate.evidence.wanted, place in label_of)
        for place, candidate in enumerate(candidates[1:], 1)
        if place not in label_of or not label_of[place].ignored
    ]


def _fitted_language(
    model: ModelFile, settings: Settings, split: Split, held_out: Sequence[Page]
) -> LanguageModel | None:
    labels = _own_labels(settings, split)
    if not (model.spec.output == "ctc" and is_running_text(labels)):
        return None
    protocol = model.spec.protocol(settings.ignore_case, settings.alnum)
    trial = held_out[:: sum(len(sample.text) for sample in held_out) // _TRIAL_CHARACTERS + 1]

    def errors(language: LanguageModel | None) -> int:
        pairs = zip(trial, Pipeline.of(model.changed(language=language), whole=False).run(trial), strict=True)
        return sum(compare(crop.text, reading.text, protocol).character_errors for crop, reading in pairs)

    best, fewest = None, errors(None)
    plain = fewest
    grams = pack_shared_beginnings(to_visual(label, model.spec.direction) for label in labels)
    for weight, bonus in _STRENGTHS:
        if plain < _LEAST_ERRORS_SAVED or not is_of_shared_beginnings(grams):
            break
        language = LanguageModel(grams=grams, weight=weight, bonus=bonus)
        if (now := errors(language)) >= fewest:
            break
        best, fewest = language, now
    if plain - fewest < max(_LEAST_ERRORS_SAVED, _LEAST_LANGUAGE_GAIN * plain):
        log.info("A language model of the labels did not win on validation, so the model has none.")
        return None
    log.info(
        "A language model of the labels removes %s of validation's errors, and is kept.", f"{1 - fewest / plain:.0%}"
    )
    return best


def _own_labels(settings: Settings, split: Split) -> list[str]:
    """`train_only` sets are mostly made from the others, as by `shrink`, and would pass one label off as several."""
    samples = split.train_crops
    made = {
        file
        for file in {sample.listed_in for sample in samples}
        if any(Path(file).resolve().is_relative_to(path.resolve()) for path in settings.train_only)
    }
    labels = [sample.text for sample in samples if sample.listed_in not in made]
    return labels[:: len(labels) // _MOST_LABELS + 1]


def gives_away_labels(spec: ModelSpec) -> bool:
    """Earlier releases stored every n-gram of the labels. The built-in model's are of rendered texts."""
    if spec.language is None or is_of_shared_beginnings(spec.language.grams):
        return False
    return spec.language != ModelFile(MINI, threads=1).spec.language


def rules_for(images: Sequence[Page], is_right_to_left: bool) -> OrderRules:
    """Those that misplace the fewest characters. A usual rule stays unless another does clearly better."""
    pages, lines = [], 0
    several = [image for image in images if len(image.texts) > 1]
    for image in several[:: len(several) // _MOST_PAGES + 1]:
        boxes = [(Rectangle.of(box.points), box.text) for box in image.regions if box.points and box.text]
        if lines < _MOST_LINES:
            pages.append(([rectangle for rectangle, _ in boxes], [text for _, text in boxes]))
            lines += len(boxes)

    def misplaced(rules: OrderRules) -> int:
        total = 0
        for rectangles, texts in pages:
            order = reading_order(rectangles, texts, is_right_to_left, rules)
            moves = Indel.editops(list(range(len(texts))), order)
            total += sum(len(texts[move.src_pos]) for move in moves if move.tag == "delete")
        return total

    def cost(rules: OrderRules) -> float:
        return misplaced(rules) * (1 + _LEAST_ORDER_GAIN) ** len(rules.model_dump(exclude_defaults=True))

    fields = OrderRules.model_fields
    choices = product(*(get_args(field.annotation) for field in fields.values()))
    return min((OrderRules(**dict(zip(fields, choice, strict=True))) for choice in choices), key=cost)
