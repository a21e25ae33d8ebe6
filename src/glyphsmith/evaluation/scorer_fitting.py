"""Fitting a model's confidence: its calibration on held-out images, and its scorer on spoilt copies of them too.

Every fit starts from what is assumed, and leaves that only as far as the trials bear out. So a few images do no harm.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np
from pydantic import BaseModel
from rapidfuzz.distance import Levenshtein

from glyphsmith.core.tracing import Array
from glyphsmith.document.page import Page, Region
from glyphsmith.document.reasons import SURE
from glyphsmith.evaluation.predictions import TRIED_FROM, Prediction, compare_pages, matched_by_overlap
from glyphsmith.evaluation.trials import Trial
from glyphsmith.modelfile.calibration import Calibration, fit_calibration
from glyphsmith.modelfile.scorer import Rarities, Scorer, Sign, Subject
from glyphsmith.modelfile.spec import DetectorSpec, ModelSpec
from glyphsmith.pipeline.confidence.measures import form_table
from glyphsmith.pipeline.confidence.scoring import ReadingScorer
from glyphsmith.pipeline.confidence.signs import (
    BASE_ODDS,
    HARMLESS,
    SignKind,
    SignWeigher,
    kinds_for,
    mistake_odds,
    terms_of,
)
from glyphsmith.pipeline.detection.judging import in_reading_order, weighed
from glyphsmith.text.metrics import ScoringProtocol

# Sound images are what a model mostly meets, but those that it was trained on flatter it.
_COUNTS_FOR = {"held_out": 2.0, "trained": 1.0, "spoilt": 1.0}
# A sign's usual value is one that this share of sound images keep under, and more where they are few.
_USUAL_SHARE, _MARGIN_FOR_FEW = 0.9, 3.0
# Of what is assumed for a sign's weight: how far off that may be, and what stays however little the trials need it.
_PRIOR_SPREAD, _LEAST_SHARE = 0.7, 0.25
# For the weights of `Scorer.wanted`, and the logarithm of `further_odds`.
_WANTED_SPREADS, _LEAST_FURTHER_ODDS = (0.1, 0.1, 0.4, 0.7), 0.01
_LEGIBLE, _SOUND, _FEWEST_EMPTY, _MOST_COMMON = 0.5, 0.95, 5, 200
_Stored = TypeVar("_Stored", bound=BaseModel)


class _Row(NamedTuple):
    """`confidence` is what the signs may lower."""

    measures: Array
    confidence: float
    is_right: bool
    kind: str


def expected_of(pages: Sequence[Page], spec: ModelSpec) -> Scorer:
    """A scorer that knows no more than what the labels of these pages are like."""
    texts, forms = [text.strip() for page in pages for text in page.texts], form_table(spec.alphabet)
    if not spec.reads_text:
        texts = []
    counts = (sum(not own.ignored for own in page.regions) for page in pages if page.regions)
    return Scorer(
        lengths=_rarities(map(len, texts)),
        forms=_rarities(text.translate(forms) for text in texts),
        counts=_rarities(counts),
    )


def _rarities(values: Iterable[object]) -> Rarities:
    """A value that was never seen is as rare as one that was seen once. So none that a single label has is stored."""
    counts = Counter(map(str, values))
    shares = Counter(counts.values())

    def rarity(count: int) -> float:
        as_rare = sum(own * times for own, times in shares.items() if own <= count)
        return round(math.log((counts.total() + 0.5) / (as_rare + 0.5)), 2)

    common = {value: count for value, count in counts.most_common(_MOST_COMMON) if count > 1}
    rest = max((count for value, count in counts.items() if value not in common), default=1)
    return Rarities(common={value: rarity(count) for value, count in common.items()}, other=rarity(rest))


def fitted_for_crops(spec: ModelSpec, trials: Sequence[Trial], protocol: ScoringProtocol) -> ModelSpec:
    """The trials were read with no calibration, and with what is expected of the labels."""
    judged = [(own.kind, compare_pages(own.labelled, own.read, protocol).predictions[0]) for own in trials]
    calibration, signs = _for_texts([(kind, row) for kind, row in judged if (row.text or "").strip()], whole=False)
    empty_confidence = _empty_confidence(trials) if spec.reads_text else None
    empty = [
        _Row(row.read.evidence.measures, (empty_confidence or 0) * row.read.confidence, row.right, kind)
        for kind, row in judged
        if row.read and not row.read.text.strip()
    ]
    usual = [own.read.regions[0].evidence.measures for own in _like_empty(trials)]
    scorer = _changed(spec.scorer or Scorer(), signs={"text": signs, "empty": _signs("empty", False, empty, usual)})
    return _changed(spec, calibration=calibration, empty_confidence=empty_confidence, scorer=scorer)


def fitted_for_whole(spec: ModelSpec, trials: Sequence[Trial], protocol: ScoringProtocol) -> DetectorSpec:
    """Each step changes what the next one sees. A borrowed detector is for any text, and learns no preference."""
    detector = _with_fitted_odds(spec.detector, trials) if spec.detector else spec.any_detector
    judged = _judged_again(trials, spec.with_detector_spec(detector), protocol)
    scorer = _changed(detector.scorer or Scorer(), completeness=_completeness(judged))
    # Where no box has a text, only the false detections would be counted.
    if any(own.labelled.texts for own in trials):
        calibration, signs = _for_texts([(own.kind, row) for own, rows in judged for row in rows], whole=True)
        detector, scorer = _changed(detector, calibration=calibration), _changed(scorer, signs={"text": signs})
    detector = _changed(detector, scorer=scorer, empty_confidence=_empty_confidence([own for own, _ in judged]))

    spec = spec.with_detector_spec(detector)
    so_far, rows = ReadingScorer(spec, whole=True), defaultdict[Subject, list[_Row]](list)
    for trial, predictions in _judged_again(trials, spec, protocol):
        subject, measures, none_left = so_far.measures_of_image(trial.read)
        confidence = so_far.usual(subject) * none_left * math.prod(own.confidence for own in trial.read.regions)
        is_right = all(row.right for row in predictions) and _has_text(trial.read) == _has_text(trial.labelled)
        rows[subject].append(_Row(measures, confidence, is_right, trial.kind))
    usual = [own.read.measures for own in _like_empty(trials)]
    of_images = {"image": _signs("image", True, rows["image"]), "empty": _signs("empty", True, rows["empty"], usual)}
    return _changed(detector, scorer=_changed(scorer, signs=scorer.signs | of_images))


def _changed(stored: _Stored, **fields: object) -> _Stored:
    return stored.model_copy(update=fields)


def _judged_again(
    trials: Sequence[Trial], spec: ModelSpec, protocol: ScoringProtocol
) -> list[tuple[Trial, list[Prediction]]]:
    """As this spec would read them. That follows from the candidates' evidence, without running a network."""
    scorer, judged = ReadingScorer(spec, whole=True), []
    for trial in trials:
        candidates = [
            replace(own, evidence=weighed(own.evidence, scorer, spec.any_detector)) for own in trial.read.candidates
        ]
        regions = [scorer.score_text(own, SURE) for own in candidates if own.evidence.is_wanted]
        read = replace(trial.read, regions=in_reading_order(regions, spec), candidates=candidates)
        judged.append((replace(trial, read=read), compare_pages(trial.labelled, read, protocol).predictions))
    return judged


def _for_texts(judged: Sequence[tuple[str, Prediction]], whole: bool) -> tuple[Calibration, dict[str, Sign]]:
    """From predictions with the kinds of their trials."""
    read = [(kind, row, row.read.evidence) for kind, row in judged if row.read]
    held_out = [(row, evidence.measures) for kind, row, evidence in read if kind == "held_out"]
    curve = calibration_for(row for row, _ in held_out)
    signs = _signs(
        "text", whole, [_Row(own.measures, curve.apply(own.probability), row.right, kind) for kind, row, own in read]
    )
    if signs:
        # A mistake that the signs account for would otherwise be held against every reading.
        weigher = SignWeigher(signs)
        curve = calibration_for(row for row, own in held_out if weigher.soundness(weigher.excesses(own)) >= _SOUND)
    return curve, signs


def calibration_for(predictions: Iterable[Prediction], alone: bool = False) -> Calibration:
    """Of those that no constraint has lowered. With `alone`, for the recogniser without the detector."""
    read = [(own.read.evidence, own.right) for own in predictions if own.read and own.read.constraint in (None, "met")]
    return fit_calibration([own.confidence if alone else own.probability for own, _ in read], [own for _, own in read])


def _like_empty(trials: Sequence[Trial]) -> list[Trial]:
    """The sound images that show best what one without a text looks like."""
    sound = [own for own in trials if own.kind != "spoilt"]
    return empty if len(empty := [own for own in sound if not _has_text(own.labelled)]) >= _FEWEST_EMPTY else sound


def _has_text(page: Page) -> bool:
    return any(own.text.strip() or own.points for own in page.regions)


def _empty_confidence(trials: Sequence[Trial]) -> float:
    """That a sound image in which nothing is read has no text."""
    sound = [own for own in trials if own.kind != "spoilt"]
    weights = [(_COUNTS_FOR[own.kind] / 2, _has_text(own.read)) for own in sound if _has_text(own.labelled)]
    empty = 1 - len(weights) / max(1, len(sound))
    # Half a miss more, since a few images cannot show that there are none.
    missed = (sum(weight for weight, is_read in weights if not is_read) + 0.5) / (sum(own for own, _ in weights) + 1)
    return round(empty / (empty + (1 - empty) * missed), 4) if sound else 0


def _completeness(judged: Sequence[tuple[Trial, list[Prediction]]]) -> float:
    are_missed = [
        any(row.kind == "missed" for row in rows)
        for own, rows in judged
        if own.kind == "held_out" and own.read.regions and all(row.right for row in rows if row.read)
    ]
    return round(1 - sum(are_missed) / (len(are_missed) + 1), 4)


def _signs(subject: Subject, whole: bool, rows: Sequence[_Row], usual: Sequence[Array] = ()) -> dict[str, Sign]:
    """What is `usual` is measured in those measures, or else in the sound rows'."""
    kinds, usual = kinds_for(subject, whole), usual or [row.measures for row in rows if row.kind != "spoilt"]
    if not usual:
        return {}
    values = (np.array(usual) @ terms_of(kinds)).T
    signs = {name: _usual_sign(kind, own) for (name, kind), own in zip(kinds.items(), values, strict=True)}
    weighing = {name: sign for name, sign in signs.items() if sign.weight}
    if not (rows := [row for row in rows if row.confidence > 0.01]):
        return signs
    excesses = SignWeigher(weighing).excesses(np.array([row.measures for row in rows]))
    confidences, assumed = (
        np.array([row.confidence for row in rows]),
        np.array([own.weight for own in weighing.values()]),
    )

    def predict(weights: Array) -> tuple[Array, Array]:
        odds, totals = mistake_odds(excesses @ weights), excesses @ weights
        slopes = -confidences * (odds + BASE_ODDS) / (1 + odds) ** 2 * (totals > HARMLESS)
        return confidences / (1 + odds), slopes[:, None] * excesses

    outcomes = [(row.is_right, _COUNTS_FOR[row.kind]) for row in rows]
    least = assumed * [1 if kinds[name].is_firm else _LEAST_SHARE for name in weighing]
    weights = _likeliest(predict, outcomes, assumed, _PRIOR_SPREAD * assumed, least)
    return signs | {
        name: _changed(sign, weight=weight) for (name, sign), weight in zip(weighing.items(), weights, strict=True)
    }


def _usual_sign(kind: SignKind, values: Array) -> Sign:
    if kind.is_fixed:
        return Sign(usual=kind.limit or 0, spread=kind.spread, weight=kind.weight)
    low, high = np.quantile(values, (1 - _USUAL_SHARE, _USUAL_SHARE))
    # In a normal distribution, the two lie so many standard deviations apart.
    spread = max(kind.spread, (high - low) / 2.56)
    usual = high + spread * _MARGIN_FOR_FEW / math.sqrt(len(values))
    return Sign(usual=round(usual, 4), spread=round(spread, 4), weight=kind.weight)


def _with_fitted_odds(detector: DetectorSpec, trials: Sequence[Trial]) -> DetectorSpec:
    """That a detection is a wanted text."""
    judged = [(*pair, _COUNTS_FOR[own.kind]) for own in trials for pair in _judged_candidates(own)]
    clues = np.array(
        [(*own.evidence.clues[:2], 1, own.evidence.clues[2]) for own, _, _ in judged if own.evidence.clues]
    )
    scorer = detector.scorer or Scorer()

    def predict(weights: Array) -> tuple[Array, Array]:
        wanted = 1 / (1 + np.exp(-(clues.reshape(-1, 4) @ weights).clip(-50, 50)))
        return wanted, (wanted * (1 - wanted))[:, None] * clues.reshape(-1, 4)

    assumed = np.array([*scorer.wanted, math.log(detector.further_odds)])
    least = np.array([0.5, 0.5, -np.inf, math.log(_LEAST_FURTHER_ODDS)])
    *wanted, further = _likeliest(predict, [own[1:] for own in judged], assumed, np.array(_WANTED_SPREADS), least)
    scorer, further_odds = _changed(scorer, wanted=tuple(wanted)), round(min(1, math.exp(further)), 4)
    return _changed(detector, scorer=scorer, further_odds=further_odds)


def _judged_candidates(trial: Trial) -> Iterable[tuple[Region, bool]]:
    """With whether each is wanted. One that lies on a text and reads as nothing like it is neither that nor false."""
    boxes, candidates = trial.boxes, trial.read.candidates
    if not all(own.points for own in boxes):
        return
    pairs = matched_by_overlap([own.rectangle for own in boxes], [own.rectangle for own in candidates], TRIED_FROM)
    box_of = {place: boxes[at] for at, place in pairs.items()}
    for place, candidate in enumerate(candidates):
        if not (box := box_of.get(place)):
            yield candidate, False
        elif not box.ignored and (
            trial.kind != "spoilt" or Levenshtein.normalized_similarity(box.text, candidate.text) >= _LEGIBLE
        ):
            yield candidate, True


def _likeliest(
    predict: Callable[[Array], tuple[Array, Array]],
    outcomes: Sequence[tuple[bool, float]],
    assumed: Array,
    spreads: Array,
    least: Array,
) -> list[float]:
    """By Fisher scoring. `predict` gives each outcome's probability with its gradient, and each has a weight."""
    (are_true, weights), firmness, fitted = np.reshape(outcomes, (-1, 2)).T, spreads**-2, assumed.astype(float)
    for _ in range(40):
        probabilities, slopes = predict(fitted)
        scaled = slopes.T * weights / np.maximum(probabilities * (1 - probabilities), 1e-6)
        gradient = scaled @ (probabilities - are_true) + firmness * (fitted - assumed)
        is_free, step = (fitted > least) | (gradient < 0), np.zeros_like(fitted)
        curvature = (scaled @ slopes + np.diag(firmness))[np.ix_(is_free, is_free)]
        step[is_free] = np.linalg.solve(curvature, gradient[is_free])
        # Short steps, since a full one can overshoot where the curve is flat.
        fitted = np.maximum(fitted - step / max(2, *np.abs(step / spreads)), least)
    return [round(own, 3) for own in fitted.tolist()]
