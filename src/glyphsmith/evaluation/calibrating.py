"""Fitting what a model does after its networks: its language model, its reading order and its confidence."""

from collections.abc import Sequence
from contextlib import suppress
from hashlib import sha256
from itertools import product
from pathlib import Path
from typing import get_args

from rapidfuzz.distance import Indel

from glyphsmith.core.messages import ImageError, log
from glyphsmith.core.settings.schema import Settings
from glyphsmith.data.splitting import Split
from glyphsmith.document.page import Page
from glyphsmith.evaluation.acceptance import thinned
from glyphsmith.evaluation.predictions import Prediction, compare_pages
from glyphsmith.evaluation.scorer_fitting import calibration_for, expected_of, fitted_for_crops, fitted_for_whole
from glyphsmith.evaluation.scoring import score_model
from glyphsmith.evaluation.trials import Trial, trials_of
from glyphsmith.media.rectangles import Rectangle
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.modelfile.spec import LanguageModel, ModelSpec, OrderRules, Shapes
from glyphsmith.pipeline.confidence.shapes import measure_shapes
from glyphsmith.pipeline.detection.order import reading_order
from glyphsmith.pipeline.pipeline import Pipeline
from glyphsmith.text.direction import to_visual
from glyphsmith.text.language import is_of_shared_beginnings, is_running_text, pack_shared_beginnings
from glyphsmith.text.metrics import ScoringProtocol, compare

# A second text that is as clear as the first is still read, though no training image had one.
_LEAST_FURTHER_ODDS = 0.08

_MOST_LABELS = 50_000
# Each weight, and the bonus for each character that keeps it from preferring short texts. The weakest come first.
_STRENGTHS = ((0.3, 0.7), (0.5, 1.6), (0.7, 2.2))
# Enough to tell the strengths apart, in a few seconds.
_TRIAL_CHARACTERS = 5000
_LEAST_LANGUAGE_GAIN, _LEAST_ERRORS_SAVED = 0.03, 3
# The digests of those of every release, since a model that learned only boxes keeps its base's.
_BUILT_IN_LANGUAGE_MODELS = {"8f9c57817580ef4e"}

_MOST_LINES, _MOST_PAGES, _MOST_WITHOUT_COLUMNS = 2000, 40, 3
# Labels have slips of their own, which one rule or another suits by chance.
_LEAST_ORDER_GAIN = 0.15


def calibrated(model: ModelFile, settings: Settings, split: Split, is_quick: bool = False) -> ModelFile:
    """For the constraint that `model` has. A quick fit is of the confidence alone, on fewer samples."""
    protocol = model.spec.protocol(settings.ignore_case, settings.alnum)
    if split.train_crops:
        crops = _unseen(split.valid_crops, split.train_crops)
        expected = expected_of(_with_own_labels(settings, split), model.spec)
        unfitted = {"calibration": None, "empty_confidence": None, "language": None, "borrowed_detector": None}
        model = model.changed(**unfitted, shapes=shapes_of(split, model.spec), scorer=expected)
        if settings.language_model and not is_quick:
            model = model.changed(language=_fitted_language(model, settings, split, crops))
        sides = ([(crop, ()) for crop in side] for side in (split.measured, crops))
        trials = trials_of(Pipeline.of(model, whole=False), *sides, is_quick=is_quick)
        model = model.changed(**dict(fitted_for_crops(model.spec, trials, protocol)))
    if split.whole and model.spec.detector:
        model = _with_fitted_detector(model, split, protocol, is_quick)
    held_out = [] if is_quick else _unseen(split.valid_pages, split.train_pages)
    coverage = thinned(score_model(model, [("", held_out)], protocol).coverages()[0])
    return model.changed(**dict(model.spec.with_coverage(None if is_quick else coverage)))


def _with_fitted_detector(model: ModelFile, split: Split, protocol: ScoringProtocol, is_quick: bool) -> ModelFile:
    examples = [(page, split.aligned_page(number).regions) for number, page in enumerate(split.pages)]
    trained, digests = examples[: len(split.train_pages)], {page.digest for page in split.train_pages}
    expected = expected_of(list(map(split.aligned_page, range(len(trained)))), model.spec)
    unfitted = {"calibration": None, "further_odds": odds_by_counts(split.boxed), "scorer": expected}
    model = model.changed(detector=model.detector.model_copy(update=unfitted))
    held_out = [own for own in examples if own[0].digest not in digests]
    trials = trials_of(Pipeline.of(model), trained, held_out, is_quick=is_quick)
    model = model.changed(detector=fitted_for_whole(model.spec, trials, protocol))
    if split.train_crops and any(page.unaligned for page, _ in held_out):
        # A text without a box has a crop only if it was aligned, which is to say read well.
        attempts = (row for own in trials if own.kind == "held_out" for row in _attempts(own, protocol))
        model = model.changed(calibration=calibration_for(attempts, alone=True))
    return model


def shapes_of(split: Split, spec: ModelSpec) -> Shapes:
    return measure_shapes([(crop.width, crop.height, spec.count_symbols(crop.text)) for crop in split.measured])


def _unseen(valid: Sequence[Page], train: Sequence[Page]) -> list[Page]:
    trained = {page.digest for page in train}
    return [page for page in valid if page.digest not in trained]


def _attempts(trial: Trial, protocol: ScoringProtocol) -> list[Prediction]:
    """A region that is like no label may yet be an attempt at one, if a label is left without a region."""
    rows = compare_pages(trial.labelled, trial.read, protocol).predictions
    has_missed = any(row.kind == "missed" for row in rows)
    return [row for row in rows if row.labelled or has_missed]


def odds_by_counts(images: Sequence[Page]) -> float:
    """The detector's `further_odds` before they are fitted: about the share of the images with a text that have two.

    It learns mostly from patches round texts, so it is too ready to take a look-alike for one more.
    """
    counts = [sum(not box.ignored for box in image.regions) for image in images]
    share = (sum(count > 1 for count in counts) + 1) / (sum(count > 0 for count in counts) + 1)
    return round(max(_LEAST_FURTHER_ODDS, share), 2)


def _fitted_language(
    model: ModelFile, settings: Settings, split: Split, held_out: Sequence[Page]
) -> LanguageModel | None:
    labels = [sample.text for sample in _with_own_labels(settings, split)]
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


def _with_own_labels(settings: Settings, split: Split) -> list[Page]:
    """`train_only` sets are mostly made from the others, as by `shrink`, and would pass one label off as several."""
    samples = split.train_crops
    made = {
        file
        for file in {sample.listed_in for sample in samples}
        if any(Path(file).resolve().is_relative_to(path.resolve()) for path in settings.train_only)
    }
    own = [sample for sample in samples if sample.listed_in not in made]
    return own[:: len(own) // _MOST_LABELS + 1]


def gives_away_labels(spec: ModelSpec) -> bool:
    """Earlier releases stored every n-gram of the labels. A built-in model's are of rendered texts."""
    if spec.language is None or is_of_shared_beginnings(spec.language.grams):
        return False
    return sha256(spec.language.grams.encode()).hexdigest()[:16] not in _BUILT_IN_LANGUAGE_MODELS


def rules_for(images: Sequence[Page], is_right_to_left: bool) -> OrderRules:
    """Those that misplace the fewest characters. A usual rule stays unless another does clearly better."""
    fields, lines = OrderRules.model_fields, 0
    choices = product(*(get_args(field.annotation) for field in fields.values()))
    misplaced = {OrderRules(**dict(zip(fields, choice, strict=True))): 0 for choice in choices}
    several = [image for image in images if len(image.texts) > 1]
    for image in several[:: len(several) // _MOST_PAGES + 1]:
        if lines >= _MOST_LINES:
            break
        boxes, pixels = [box for box in image.regions if box.points and box.text], None
        rectangles, texts = [Rectangle.of(box.points) for box in boxes], [box.text for box in boxes]
        lines += len(boxes)
        with suppress(ImageError):
            pixels = image.load(keep_grey=True) if len(boxes) > _MOST_WITHOUT_COLUMNS else None
        for rules in misplaced:
            order = reading_order(rectangles, texts, is_right_to_left, rules, pixels)
            moves = Indel.editops(list(range(len(texts))), order)
            misplaced[rules] += sum(len(texts[move.src_pos]) for move in moves if move.tag == "delete")

    def cost(rules: OrderRules) -> float:
        return misplaced[rules] * (1 + _LEAST_ORDER_GAIN) ** len(rules.model_dump(exclude_defaults=True))

    return min(misplaced, key=cost)
