"""A model's scorer at work: from what was read and measured to confidences, and to reasons where those are low."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import get_args

import numpy as np

from glyphsmith.core.tracing import Array, clamp, exp
from glyphsmith.document.page import Page, Region
from glyphsmith.document.reasons import REASONS, Reason
from glyphsmith.modelfile.scorer import Scorer, Subject
from glyphsmith.modelfile.spec import ModelSpec
from glyphsmith.pipeline.confidence.measures import TextFacts, form_table, measures_of_texts
from glyphsmith.pipeline.confidence.signs import SignWeigher, assumed_signs, of_image

_UNFITTED = Scorer()


class ReadingScorer:
    """For a model's crops, or for its whole images. The standalone export traces the methods that take no `Region`."""

    def __init__(self, spec: ModelSpec, whole: bool) -> None:
        self.spec, self._forms, fitted = spec, form_table(spec.alphabet), spec.any_detector if whole else spec
        self.stored, self.calibration = fitted.scorer or _UNFITTED, fitted.calibration
        # A recogniser that has not been told otherwise is believed when it reads nothing. A detector is not.
        self.empty_confidence = float(not whole) if fitted.empty_confidence is None else fitted.empty_confidence
        self.weighers = {
            subject: SignWeigher(self.stored.signs.get(subject) or assumed_signs(subject, whole, spec))
            for subject in get_args(Subject)
        }

    def facts_of(self, region: Region) -> TextFacts:
        text, stored = region.text.strip(), self.stored
        characters, form = self.spec.count_symbols(text), text.translate(self._forms)
        rarities = stored.lengths.of(characters), stored.forms.of(form)
        return TextFacts(characters, region.evidence.confidence, *rarities, region.constraint in ("forced", "unmet"))

    def wanted_odds(self, score: Array, support: Array) -> Array:
        """Of an image's likeliest text, from the detector's score and its reading's support."""
        for_score, for_support, bias = self.stored.wanted
        return exp(clamp(for_score * score + for_support * support + bias, high=50))

    def usual(self, subject: Subject) -> float:
        """The factor on the confidence where there is no sign."""
        return {"text": 1.0, "image": self.stored.completeness, "empty": self.empty_confidence}[subject]

    def verdict(self, subject: Subject, measures: Array) -> tuple[Array, Array]:
        """The factor on the confidence, and the reasons that hold if the result is doubted."""
        weigher = self.weighers[subject]
        excesses = weigher.excesses(measures)
        return self.usual(subject) * weigher.soundness(excesses), weigher.reasons(excesses)

    def score_crops(self, regions: Sequence[Region], measures: Array, sure_from: float) -> list[Region]:
        """They come calibrated. Most stay as they are, which is quickest."""
        weigher, scored = self.weighers["text"], list(regions)
        excesses, reasons = weigher.excesses(measures), None
        for at, (region, factor) in enumerate(zip(regions, weigher.soundness(excesses).tolist(), strict=True)):
            if not region.text.strip():
                factor, own_reasons = self.verdict("empty", measures[at])
                scored[at] = _lowered(region, float(factor), own_reasons, sure_from)
            elif factor * region.confidence < sure_from:
                reasons = reasons or weigher.reasons(excesses).tolist()
                scored[at] = _lowered(region, factor, reasons[at], sure_from)
            elif factor < 1:
                scored[at] = _lowered(region, factor, (), sure_from)
        return scored

    def score_text(self, region: Region, sure_from: float) -> Region:
        """A detected one. Its confidence is that it is wanted, and is read right."""
        evidence = region.evidence
        confidence = self.calibration.apply(evidence.probability) if self.calibration else evidence.probability
        if region.constraint == "forced":
            confidence = min(confidence, evidence.probability)
        share = min(evidence.wanted, (1 - confidence) / max(1 - evidence.confidence, 1e-12))
        others = tuple(replace(other, confidence=share * other.confidence) for other in region.alternatives)
        # A margin can be read as a space.
        text = region.text if region.constraint or not self.spec.reads_text else region.text.strip(" ")
        region = replace(region, text=text, confidence=confidence, alternatives=others)
        if evidence.measures is None:
            return region
        factor, reasons = self.verdict("text", evidence.measures)
        return _lowered(region, float(factor), reasons, sure_from)

    def measures_of_image(self, page: Page) -> tuple[Subject, Array, float]:
        """With what they are of, and the probability that no text which was left out is wanted."""
        none_left = math.prod(1 - own.evidence.wanted for own in page.candidates if not own.evidence.is_wanted)
        if not page.regions:
            return "empty", page.measures, none_left
        return "image", measures_of_texts(self.stored.counts.of(len(page.regions)), 1 - none_left), none_left

    def score_image(self, page: Page, sure_from: float) -> None:
        """Its confidence is that all its regions are right, and that no text is missed."""
        subject, measures, none_left = self.measures_of_image(page)
        factor, reasons = self.verdict(subject, measures)
        page.confidence = float(factor) * none_left * math.prod(own.confidence for own in page.regions)
        if page.confidence < sure_from:
            of_texts = np.array([[reason in own.reasons for reason in REASONS] for own in page.regions], bool)
            page.reasons = _named(of_image(reasons, of_texts.reshape(-1, len(REASONS))))


def _named(reasons: Array) -> tuple[Reason, ...]:
    return tuple(compress(REASONS, reasons))


def _lowered(region: Region, factor: float, reasons: Array, sure_from: float) -> Region:
    confidence = factor * region.confidence
    others = tuple(replace(other, confidence=factor * other.confidence) for other in region.alternatives)
    named = _named(reasons) if confidence < sure_from else ()
    return replace(region, confidence=confidence, alternatives=others, reasons=named)
