"""The stages for a whole image: detect its texts, try them in other ways, and keep those that hold up when read.

The standalone graph judges by the same formulas, so `reading_support` and the functions after it are traced.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from glyphsmith.core.tracing import Array, choose, clamp, cos, log, power
from glyphsmith.document.page import Clues, Evidence, Page, Region
from glyphsmith.document.reasons import SURE
from glyphsmith.media.exposure import Exposure
from glyphsmith.media.loading import Pixels
from glyphsmith.media.rectangles import Rectangle
from glyphsmith.modelfile.spec import DetectorSpec, ModelSpec, Span
from glyphsmith.pipeline.confidence.measures import looks_before_levelling, measures_if_empty
from glyphsmith.pipeline.confidence.scoring import ReadingScorer
from glyphsmith.pipeline.decoding import Decoder
from glyphsmith.pipeline.detection.cells import Detection
from glyphsmith.pipeline.detection.order import reading_order, turn_of
from glyphsmith.pipeline.detection.search import LINES_OF_A_PAGE, further_scales, parted_at_gutters, scales_for, search
from glyphsmith.pipeline.stages import PageBatch, PageState, crop_for, cut_regions, read_at, recognise

_LINES_TRIED = 2
# Meeting a pattern or a lexicon unforced speaks for a text.
_FOR_MEETING, _LEAST_FORCED = 1.0, 0.01
# What counts for reading a text the way up that the detector gives, if it is sure of that.
_FOR_UPRIGHT = 1.5
# A doubtful reading is tried again, cut with so many more text heights along and across.
OTHER_CUTS = (0.1, 0.12), (-0.05, -0.05)
# The log-odds of a character in a text that is read as usual, and how far a reading can sway the detector's score.
_USUAL_CHARACTER, _MOST_AGAINST, MOST_FOR = 3.0, -3.0, 1.5
FOR_NOTHING = _MOST_AGAINST - _FOR_UPRIGHT
# Beside the widest of the training crops.
_WIDEST_CHARACTER = 1.5

# A region of some page, by its place among that page's.
_Place = tuple[PageState, int]


def level(batch: PageBatch) -> None:
    for state in batch.states:
        state.exposure = Exposure.of(state.pixels)
        state.pixels = state.exposure.levelled(state.pixels)


def detect(batch: PageBatch, scales_of: Callable[[DetectorSpec, int, int], list[float]] = scales_for) -> None:
    for state in batch.states:
        height, width, _ = state.pixels.shape
        scales = [] if state.is_blank else scales_of(batch.detector_spec, width, height)
        detections = search(batch.detector(), state.pixels, scales) if scales else []
        state.detections = parted_at_gutters(detections, state.pixels)
        state.page.regions = [Region.at(detection.rectangle) for detection in state.detections]


def recut(batch: PageBatch) -> None:
    """A text that is read with doubt is cut in other ways too, and the cuts vote with their confidence."""
    doubtful = [
        (state, at)
        for state in batch.states
        if len(state.detections) < LINES_OF_A_PAGE
        for at, (detection, region) in enumerate(zip(state.detections, state.page.regions, strict=True))
        if needs_vote(detection, region.confidence, _characters(region, batch.spec))
    ]
    tried = _read_again(batch, doubtful, lambda rectangle: [rectangle.widened(*room) for room in OTHER_CUTS])
    for (state, at), others in zip(doubtful, tried, strict=True):
        own = state.page.regions[at]
        # Leaving a doubtful character out makes a reading surer, and no better.
        voters = [own, *(other for other in others if len(other.text) >= len(own.text))]
        votes: dict[str, float] = defaultdict(float)
        for voter in voters:
            votes[voter.text] += voter.confidence
        _put(state, at, max(voters, key=lambda voter: (votes[voter.text], voter.confidence)))


def turn(batch: PageBatch) -> None:
    """A text that reads better upside down is taken so."""

    def to_beat(state: PageState, at: int) -> float:
        return _support(state.page.regions[at], batch.spec) + upright_bonus(state.detections[at])

    def better(places: list[_Place], decoder: Decoder) -> list[tuple[PageState, int, Region]]:
        tried = _read_again(batch, places, lambda rectangle: [rectangle.upside_down()], decoder)
        return [
            (state, at, other)
            for (state, at), (other,) in zip(places, tried, strict=True)
            # A 9 makes as good a 6, and a 1 an L.
            if not len(other.text) == len(state.page.regions[at].text) == 1
            and _support(other, batch.spec) > to_beat(state, at)
        ]

    doubtful = {own: [at for at in range(len(own.detections)) if to_beat(own, at) < MOST_FOR] for own in batch.states}
    # A few long lines tell which way is up for all that run their way.
    alike = {state: _running_alike(state.page.regions, places) for state, places in doubtful.items()}
    trials = [(state, at) for state, places in alike.items() for at in places[:_LINES_TRIED]]
    turned = {state for state, _, _ in better(trials, batch.decoder.without_language)}
    left = [(state, at) for state, own in doubtful.items() for at in own if state in turned or at not in alike[state]]
    for state, at, region in better(left, batch.decoder):
        _put(state, at, region)


def judge(batch: PageBatch) -> None:
    """How likely each text is to be wanted, by its detection and by its reading. Those that are get measured."""
    spec, detector, scorer = batch.spec, batch.detector_spec, batch.scorer
    for state in batch.states:
        judged = []
        for detection, region, crop in zip(state.detections, state.page.regions, state.crops, strict=True):
            if region.text != spec.blank_label and region.text.strip():
                is_filled = fills(region.rectangle, _characters(region, spec), spec, detector)
                judged.append((detection.score, _support(region, spec) if is_filled else FOR_NOTHING, region, crop))
        candidates: list[Region] = []
        for score, support, region, crop in sorted(judged, key=lambda own: -own[0] - own[1]):
            evidence = weighed(
                region.evidence._replace(clues=Clues(score, support, bool(candidates))), scorer, detector
            )
            if evidence.is_wanted or batch.options.measures:
                facts = scorer.facts_of(region).in_image(region.rectangle, score, state.pixels)
                evidence = evidence._replace(measures=np.append(looks_before_levelling(crop, state.exposure), facts))
            candidates.append(replace(region, evidence=evidence))
        state.page.candidates = [*state.page.candidates, *candidates]


def weighed(evidence: Evidence, scorer: ReadingScorer, detector: DetectorSpec) -> Evidence:
    """With the probability that it is wanted."""
    assert evidence.clues
    score, support, is_further = evidence.clues
    odds = scorer.wanted_odds(score, support) * (detector.further_odds if is_further else 1)
    return evidence._replace(wanted=odds / (1 + odds))


def search_further(batch: PageBatch) -> None:
    """Where nothing is wanted so far, the same again at other sizes."""
    if batch.options.search_further:
        empty = replace(batch, states=[own for own in batch.states if not _wanted_in(own.page)])
        detect(empty, further_scales)
        for stage in (cut_regions, recognise, recut, turn, judge):
            stage(empty)


def select(batch: PageBatch) -> None:
    """The wanted texts, and the confidence of each and of the page."""
    scorer, sure_from = batch.scorer, batch.options.sure_from
    for state in batch.states:
        page = state.page
        page.candidates = [scorer.score_text(region, sure_from) for region in page.candidates]
        page.regions = _wanted_in(page)
        is_measured = batch.options.measures or not page.regions
        page.measures = measures_if_empty(state.exposure) if is_measured else None
        scorer.score_image(page, sure_from)


def order(batch: PageBatch) -> None:
    for state in batch.states:
        state.page.regions = in_reading_order(state.page.regions, batch.spec, state.pixels)


def place(batch: PageBatch) -> None:
    """From the pixels that were searched to those of the image, and as loosely as the model's labels were drawn."""
    for state in batch.states:
        if (state.origin, state.stretch) != ((0, 0), (1, 1)):
            page = state.page
            page.regions = [region.moved(state.in_image) for region in page.regions]
            page.candidates = [region.moved(state.in_image) for region in page.candidates]
        if margins := batch.detector_spec.drawn_margins:
            state.page.regions = [own if own.children else _loosened(own, margins) for own in state.page.regions]


def _loosened(region: Region, margins: Span) -> Region:
    text = region.rectangle
    return replace(region, points=Region.at(text.widened(*margins)).points).cut_at(text)


def in_reading_order(regions: Sequence[Region], spec: ModelSpec, image: Pixels | None = None) -> list[Region]:
    rectangles, texts = [region.rectangle for region in regions], [region.evidence.text for region in regions]
    detector = spec.any_detector
    return [regions[at] for at in reading_order(rectangles, texts, spec.direction == "rtl", detector.order, image)]


def _wanted_in(page: Page) -> list[Region]:
    return [region for region in page.candidates if region.evidence.is_wanted]


def _read_again(
    batch: PageBatch,
    places: Sequence[_Place],
    cuts_of: Callable[[Rectangle], list[Rectangle]],
    decoder: Decoder | None = None,
) -> list[list[Region]]:
    """For each of the regions, what is read in other cuts of it."""
    cuts = [cuts_of(state.page.regions[at].rectangle) for state, at in places]
    crops = [
        [crop_for(state.pixels, cut, batch.detector_spec, batch.spec.preprocessing) for cut in own]
        for (state, _), own in zip(places, cuts, strict=True)
    ]
    pairs = zip(cuts, batch.recognise(crops, decoder), strict=True)
    return [list(map(read_at, map(Region.at, own), read)) for own, read in pairs]


def _put(state: PageState, at: int, region: Region) -> None:
    state.page.regions = [*state.page.regions[:at], region, *state.page.regions[at + 1 :]]


def _running_alike(lines: Sequence[Region], places: list[int]) -> list[int]:
    """Those of the places whose lines run the way of a page's others, the longest first."""
    if len(lines) < LINES_OF_A_PAGE:
        return []
    angle = turn_of([line.rectangle for line in lines])
    alike = [at for at in places if math.cos(lines[at].rectangle.angle - angle) > 0.95]
    return sorted(alike, key=lambda at: -lines[at].rectangle.length)


def _characters(region: Region, spec: ModelSpec) -> int:
    return spec.count_symbols(region.text) if region.text else 0


def _support(region: Region, spec: ModelSpec) -> float:
    """In log-odds."""
    support = reading_support(region.confidence, _characters(region, spec))
    if not (region.text and region.constraint):
        return support
    if region.constraint == "forced":
        # A constraint can correct a doubtful character, but must not make up a text.
        return min(support, math.log(max(region.confidence, 1e-30) / _LEAST_FORCED))
    return support + _FOR_MEETING


def reading_support(probability: float, characters: int) -> float:
    """In log-odds. What is no text, or not of the wanted kind, is read with little confidence."""
    each = power(probability, 1 / clamp(characters, low=1))
    log_odds = log(clamp(each, low=1e-9) / clamp(1 - each, low=1e-9))
    support: float = clamp((log_odds - _USUAL_CHARACTER) / 2, _MOST_AGAINST, MOST_FOR)
    return choose(characters > 0, support, FOR_NOTHING)


def upright_bonus(detection: Detection) -> float:
    """The surer the detector is of which way is up, the more support a reading needs to turn a text over."""
    return _FOR_UPRIGHT * detection.upright + cos(detection.rectangle.angle) / 2


def needs_vote(detection: Detection, probability: float, characters: int) -> bool:
    """Whether it is worth reading in the `OTHER_CUTS` too."""
    return (characters > 0) & (probability < SURE) & (detection.score > 0)


def fills(rectangle: Rectangle, characters: int, spec: ModelSpec, detector: DetectorSpec) -> Array:
    """In a text that it was trained to pass over, a recogniser may yet see a character or two, and be sure of them."""
    if not (spec.detector and spec.shapes):
        return True
    crop = rectangle.widened(*detector.margins)
    return crop.length / crop.height <= _WIDEST_CHARACTER * spec.shapes.character_aspects[1] * characters
