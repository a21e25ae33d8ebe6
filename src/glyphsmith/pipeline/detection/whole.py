"""Reading a whole image: find the texts, cut each from the full-size image, read it, and keep those that hold up."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from glyphsmith.core.errors import RefusedError
from glyphsmith.document.page import Region
from glyphsmith.document.reading import PLAIN, Reading, ReadOptions
from glyphsmith.media.loading import Pixels
from glyphsmith.media.preprocessing import Preprocessing
from glyphsmith.media.rectangles import Rectangle, cut_level
from glyphsmith.modelfile.detector import DetectorGraph, DetectorSpec
from glyphsmith.modelfile.graph import Graph
from glyphsmith.modelfile.spec import ModelSpec
from glyphsmith.pipeline.decoding import decoder_for, read_crops
from glyphsmith.pipeline.decoding.decoder import Decoder
from glyphsmith.pipeline.detection.cells import Find
from glyphsmith.pipeline.detection.gutters import parted_at_gutters
from glyphsmith.pipeline.detection.order import reading_order, turn_of
from glyphsmith.pipeline.detection.search import LINES_OF_A_PAGE, further_scales, scales_for, search

# What counts for reading a text the way up that the detector gives, if it is sure of that.
FOR_UPRIGHT = 1.5
_LINES_TRIED = 2
# A reading that is less sure is tried again, cut with so many more text heights along and across.
SURE, OTHER_CUTS = 0.9, ((0.1, 0.12), (-0.05, -0.05))
# The log-odds of a character in a text that is read as usual, and how far a reading can sway the detector's score.
USUAL_CHARACTER, MOST_AGAINST, MOST_FOR = 3.0, -3.0, 1.5
FOR_NOTHING = MOST_AGAINST - FOR_UPRIGHT
# Beside the widest of the training crops.
WIDEST_CHARACTER = 1.5
# Meeting a pattern or a lexicon unforced speaks for a text.
_FOR_MEETING, _LEAST_FORCED = 1.0, 0.01


@dataclass(frozen=True)
class Candidate:
    """A find with its reading. `wanted` is the probability that it is a text to be read, judging by both."""

    rectangle: Rectangle
    reading: Reading
    wanted: float

    @property
    def is_kept(self) -> bool:
        return self.wanted >= 0.5

    @property
    def probability(self) -> float:
        """That it is wanted and read right, before calibration."""
        return self.wanted * self.reading.confidence


def crop_for(image: Pixels, rectangle: Rectangle, detector: DetectorSpec, shape: Preprocessing) -> Pixels:
    """The reader's input for a text."""
    crop = cut_level(image, rectangle.widened(*detector.margins), shape.height)
    # The detector has turned it level already.
    return (shape.model_copy(update={"turn": 0}) if shape.turn else shape).apply(crop)


class WholeReading:
    def __init__(self, spec: ModelSpec, detector: DetectorSpec) -> None:
        if spec.preprocessing.views > 1:
            raise RefusedError("This model reads several views side by side, so it cannot read whole images.")
        # A region has a calibration of its own, which covers the finding too.
        self._spec, self._detector = spec, detector
        self.decoder = decoder_for(spec.model_copy(update={"calibration": None}))
        # A language model takes longest over what is no text.
        self._for_trials = (
            decoder_for(spec.model_copy(update={"calibration": None, "language": None}))
            if spec.language
            else self.decoder
        )

    def read(self, image: Pixels, detector: DetectorGraph, reader: Graph, options: ReadOptions = PLAIN) -> Reading:
        return self.reading_of(self.candidates(image, detector, reader, options))

    def candidates(
        self, image: Pixels, detector: DetectorGraph, reader: Graph, options: ReadOptions = PLAIN
    ) -> list[Candidate]:
        height, width, _ = image.shape
        candidates: list[Candidate] = []
        for scales in (scales_for(self._detector, width, height), further_scales(self._detector, width, height)):
            if scales and not any(candidate.is_kept for candidate in candidates):
                finds = parted_at_gutters(search(detector, image, scales), image)
                candidates += self._judged(image, finds, reader, options)
        return candidates

    def reading_of(self, candidates: list[Candidate]) -> Reading:
        """Its confidence is that all its regions are right, and that nothing else was wanted."""
        regions = tuple(map(self.region_of, self.in_order(candidates)))
        confidence = math.prod(region.confidence for region in regions)
        if not regions:
            # A dark or blurred text leaves no candidate to be doubted.
            confidence = self._detector.empty_confidence or 0.0
        confidence *= math.prod(1 - candidate.wanted for candidate in candidates if not candidate.is_kept)
        return Reading("\n".join(region.text for region in regions), confidence, regions=regions)

    def in_order(self, candidates: list[Candidate]) -> list[Candidate]:
        """Those that are kept."""
        kept = [candidate for candidate in candidates if candidate.is_kept]
        rectangles, texts = [one.rectangle for one in kept], [one.reading.text for one in kept]
        return [
            kept[at] for at in reading_order(rectangles, texts, self._spec.direction == "rtl", self._detector.order)
        ]

    def read_rectangles(
        self, image: Pixels, rectangles: list[Rectangle], reader: Graph, options: ReadOptions = PLAIN
    ) -> list[Reading]:
        return read_crops(self.decoder, reader, self._crops(image, rectangles), options)

    def _crops(self, image: Pixels, rectangles: list[Rectangle]) -> list[Pixels]:
        return [crop_for(image, rectangle, self._detector, self._spec.preprocessing) for rectangle in rectangles]

    def _judged(self, image: Pixels, finds: list[Find], reader: Graph, options: ReadOptions) -> list[Candidate]:
        readings = self.read_rectangles(image, [find.rectangle for find in finds], reader, options)
        finds, readings = self._voted_on(image, finds, readings, reader, options)
        turned, judged = self._better_turned(image, finds, readings, reader, options), []
        for at, (find, reading) in enumerate(zip(finds, readings, strict=True)):
            rectangle = find.rectangle
            if at in turned:
                reading, rectangle = turned[at], rectangle.upside_down()
            if reading.text != self._spec.blank_label and reading.text.strip():
                support = self._support(reading) if self._fills(reading, rectangle) else FOR_NOTHING
                judged.append((math.exp(min(50, find.score + support)), rectangle, reading))
        candidates: list[Candidate] = []
        for odds, rectangle, reading in sorted(judged, key=lambda row: -row[0]):
            if candidates:
                odds *= self._detector.further_odds
            candidates.append(Candidate(rectangle, reading, odds / (1 + odds)))
        return candidates

    def _better_turned(
        self, image: Pixels, finds: list[Find], readings: list[Reading], reader: Graph, options: ReadOptions
    ) -> dict[int, Reading]:
        """The readings of those finds that are upside down, by their places."""
        # The surer the detector is of which way is up, the worse a reading has to be to try the other way.
        to_beat = [
            self._support(reading) + FOR_UPRIGHT * find.upright + math.cos(find.rectangle.angle) / 2
            for find, reading in zip(finds, readings, strict=True)
        ]

        def better(places: list[int], decoder: Decoder) -> dict[int, Reading]:
            crops = self._crops(image, [finds[at].rectangle.upside_down() for at in places])
            pairs = zip(places, read_crops(decoder, reader, crops, options), strict=True)
            # A 9 makes as good a 6, and a 1 an L.
            telling = ((at, other) for at, other in pairs if not len(other.text) == len(readings[at].text) == 1)
            return {at: other for at, other in telling if self._support(other) > to_beat[at]}

        doubtful = [at for at, support in enumerate(to_beat) if support < MOST_FOR]
        if len(finds) >= LINES_OF_A_PAGE:
            # A few long lines tell which way is up for all that run their way.
            turn = turn_of([find.rectangle for find in finds])
            alike = [at for at in doubtful if math.cos(finds[at].rectangle.angle - turn) > 0.95]
            if not better(sorted(alike, key=lambda at: -finds[at].rectangle.length)[:_LINES_TRIED], self._for_trials):
                doubtful = sorted(set(doubtful) - set(alike))
        return better(doubtful, self.decoder)

    def _voted_on(
        self, image: Pixels, finds: list[Find], readings: list[Reading], reader: Graph, options: ReadOptions
    ) -> tuple[list[Find], list[Reading]]:
        """A text that is read with doubt is cut in other ways too, and the cuts vote with their confidence."""
        if len(finds) >= LINES_OF_A_PAGE:
            return finds, readings
        finds, readings = finds.copy(), readings.copy()
        for at, (find, own) in enumerate(zip(finds, readings, strict=True)):
            if not own.text or own.confidence >= SURE or find.score <= 0:
                continue
            cuts = [find.rectangle.widened(*room) for room in OTHER_CUTS]
            others = zip(cuts, self.read_rectangles(image, cuts, reader, options), strict=True)
            # Leaving a doubtful character out makes a reading surer, and no better.
            voters = [(find.rectangle, own), *(pair for pair in others if len(pair[1].text) >= len(own.text))]
            votes: dict[str, float] = defaultdict(float)
            for _, reading in voters:
                votes[reading.text] += reading.confidence
            rectangle, readings[at] = max(voters, key=lambda pair: (votes[pair[1].text], pair[1].confidence))
            finds[at] = find._replace(rectangle=rectangle)
        return finds, readings

    def _fills(self, reading: Reading, rectangle: Rectangle) -> bool:
        """In a text that it was taught to pass over, a reader may yet see a character or two, and be sure of them."""
        if not (self._spec.detector and self._spec.shapes):
            return True
        crop = rectangle.widened(*self._detector.margins)
        widest = WIDEST_CHARACTER * self._spec.shapes.character_aspects[1]
        return crop.length / crop.height <= widest * self._spec.count_symbols(reading.text)

    def _support(self, reading: Reading) -> float:
        """In log-odds. What is no text, or not of the wanted kind, is read with little confidence."""
        if not reading.text:
            return FOR_NOTHING
        each = math.pow(reading.confidence, 1 / self._spec.count_symbols(reading.text))
        log_odds = math.log(max(each, 1e-9) / max(1 - each, 1e-9))
        support = min(MOST_FOR, max(MOST_AGAINST, (log_odds - USUAL_CHARACTER) / 2))
        if reading.constraint == "forced":
            # A constraint can correct a doubtful character, but must not make up a text.
            return min(support, math.log(max(reading.confidence, 1e-30) / _LEAST_FORCED))
        return support + (_FOR_MEETING if reading.constraint == "met" else 0)

    def region_of(self, candidate: Candidate) -> Region:
        reading, calibration = candidate.reading, self._detector.calibration
        confidence = calibration.apply(candidate.probability) if calibration else candidate.probability
        if reading.constraint == "forced":
            confidence = min(confidence, candidate.probability)
        share = min(candidate.wanted, (1 - confidence) / max(1 - reading.confidence, 1e-12))
        others = tuple(replace(other, confidence=share * other.confidence) for other in reading.alternatives)
        points = tuple((x, y) for x, y in np.round(candidate.rectangle.unbent().corners(), 1).tolist())
        # A margin can be read as a space.
        text = reading.text if reading.constraint or not self._spec.reads_text else reading.text.strip(" ")
        return Region(text, confidence, points, others, reading.characters, reading.constraint)
