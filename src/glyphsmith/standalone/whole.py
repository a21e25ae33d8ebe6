"""Reading a whole image, as in `pipeline/detection/whole.py`."""

from typing import NamedTuple

from glyphsmith.modelfile.detector import DetectorSpec
from glyphsmith.modelfile.spec import ModelSpec
from glyphsmith.pipeline.detection.search import LINES_OF_A_PAGE
from glyphsmith.pipeline.detection.whole import (
    FOR_NOTHING,
    FOR_UPRIGHT,
    MOST_AGAINST,
    MOST_FOR,
    OTHER_CUTS,
    SURE,
    USUAL_CHARACTER,
    WIDEST_CHARACTER,
)
from glyphsmith.standalone.cells import SCORE, UPRIGHT
from glyphsmith.standalone.decoding import (
    calibrated,
    code_points,
    decoded,
    most_confidence,
    with_row,
    without_outer_spaces,
)
from glyphsmith.standalone.geometry import Rectangles
from glyphsmith.standalone.gutters import parted_at_gutters
from glyphsmith.standalone.networks import Network
from glyphsmith.standalone.order import reading_order
from glyphsmith.standalone.pixels import cut_level
from glyphsmith.standalone.preprocessing import network_input
from glyphsmith.standalone.search import further_scales, scales_for, search
from glyphsmith.standalone.values import (
    BOOL,
    FLOAT,
    INT,
    INT32,
    Value,
    branch,
    constant,
    count_to,
    join,
    loop,
    op,
    stack,
    where,
    zeros,
)

# A text is read as found, cut in each of the other ways, and upside down.
_VOTERS = 1 + len(OTHER_CUTS)


class _Readings(NamedTuple):
    """A row for each. `numbers` are the text's probability, or for a candidate its odds and then that."""

    rectangles: Value
    symbols: Value
    numbers: Value

    @classmethod
    def none(cls, numbers: int) -> "_Readings":
        return cls(zeros(0, 5), zeros(0, 1, kind=INT), zeros(0, numbers))

    def with_one(self, rectangle: Value, symbols: Value, *numbers: Value) -> list[Value]:
        return [
            join(self.rectangles, rectangle[None]),
            with_row(self.symbols, symbols),
            join(self.numbers, stack(*numbers)[None]),
        ]

    @property
    def probabilities(self) -> Value:
        return self.numbers.take(-1)

    @property
    def lengths(self) -> Value:
        return (self.symbols > 0).to(FLOAT).sum()


class WholeGraph:
    def __init__(self, spec: ModelSpec, detector: DetectorSpec, reader: Network, finder: Network, image: Value) -> None:
        self._spec, self._detector, self._reader, self._finder, self._image = spec, detector, reader, finder, image

    def regions(self) -> list[Value]:
        """Their code points, confidences and corners."""
        scales = scales_for(self._detector, self._image)
        further = further_scales(self._detector, scales)

        def look(number: Value, *_: Value) -> list[Value]:
            (chosen,) = branch(number.equals(0), lambda: [scales], lambda: [further])
            return self._kept(parted_at_gutters(search(self._finder, self._image, chosen), self._image))

        kept = _Readings(*loop(2, look, *_Readings.none(2), as_long_as=lambda found, *_: found.size().equals(0)))
        return branch(
            kept.rectangles.size() > 0,
            lambda: self._in_order(kept),
            lambda: [zeros(0, 1, kind=INT32), zeros(0), zeros(0, 4, 2)],
        )

    def _in_order(self, kept: _Readings) -> list[Value]:
        characters = constant([0, *map(len, self._spec.alphabet)])[kept.symbols].sum()
        is_right_to_left = self._spec.direction == "rtl"
        order = reading_order(Rectangles.of(kept.rectangles), characters, is_right_to_left, self._detector.order)

        def spell(number: Value, texts: Value) -> list[Value]:
            symbols = kept.symbols[order[number]]
            points = code_points(symbols[(symbols > 0).places()], self._spec)
            return [with_row(texts, without_outer_spaces(points) if self._spec.reads_text else points)]

        (texts,) = loop(order.size(), spell, zeros(0, 1, kind=INT32))
        odds, probabilities = kept.numbers[order].parts(2)
        probabilities = op("Min", probabilities, most_confidence(kept.symbols[order], self._spec))
        confidences = calibrated(odds / (1 + odds) * probabilities, self._detector.calibration)
        return [texts, confidences, Rectangles.of(kept.rectangles[order]).corners()]

    def _kept(self, finds: Value) -> list[Value]:
        def judge(number: Value, *state: Value) -> list[Value]:
            read, chosen = self._read(finds[number], may_vote=finds.size() < LINES_OF_A_PAGE)
            rectangle, symbols = read.rectangles[chosen], read.symbols[chosen]
            support = where(self._fills(read)[chosen], _support(read)[chosen], FOR_NOTHING)
            odds = where(self._says_something(symbols), op("Exp", op("Min", finds[number, SCORE] + support, 50)), 0)
            return _Readings(*state).with_one(rectangle, symbols, odds, read.probabilities[chosen])

        def likely() -> list[Value]:
            odds, order = judged.numbers.take(0).largest(finds.size())
            odds = odds * where(count_to(finds.size()) > 0, self._detector.further_odds, 1)
            places = (odds >= 1).places()
            numbers = stack(odds, judged.probabilities[order])
            return [judged.rectangles[order[places]], judged.symbols[order[places]], numbers[places]]

        judged = _Readings(*loop(finds.size(), judge, *_Readings.none(2)))
        return branch(finds.size() > 0, likely, lambda: list(judged))

    def _read(self, find: Value, may_vote: Value) -> tuple[_Readings, Value]:
        """The readings that were tried, and the place of the one to keep. One loop makes all, for a small file."""
        own = Rectangles.of(find)
        cuts = join(*(stack(*own.widened(*room))[None] for room in ((0, 0), *OTHER_CUTS)))
        to_beat = FOR_UPRIGHT * find[UPRIGHT] + op("Cos", own.angle) / 2

        def attempt(_: Value, stage: Value, chosen: Value, *state: Value) -> list[Value]:
            before, is_turned = _Readings(*state), stage.equals(_VOTERS)
            cut = stack(*Rectangles.of(cuts[where(is_turned, chosen, stage)]).upside_down(is_turned))
            read = _Readings(*before.with_one(cut, *self._read_one(Rectangles.of(cut))))
            supports = _support(read)
            is_lone = read.lengths[-1].equals(1) & read.lengths[chosen].equals(1)
            if_turned = where(~is_lone & (supports[-1] > supports[chosen] + to_beat), supports.size() - 1, chosen)
            chosen = where(is_turned, if_turned, _elected(read))
            is_doubtful = may_vote & (read.lengths[0] > 0) & (read.probabilities[0] < SURE) & (find[SCORE] > 0)
            stage = where(is_doubtful | is_turned, stage + 1, _VOTERS)
            is_plainly_upright = stage.equals(_VOTERS) & (supports[chosen] + to_beat >= MOST_FOR)
            return [stage + is_plainly_upright.to(INT), chosen, *read]

        start = constant(0, INT), constant(0, INT), *_Readings.none(1)
        _, chosen, *read = loop(_VOTERS + 1, attempt, *start, as_long_as=lambda stage, *_: stage <= _VOTERS)
        return _Readings(*read), chosen

    def _read_one(self, rectangle: Rectangles) -> tuple[Value, Value]:
        shape = self._spec.preprocessing.model_copy(update={"turn": 0})
        crop = cut_level(self._image, rectangle.widened(*self._detector.margins), shape.height)
        return decoded(self._reader(network_input(crop, shape)), self._spec)

    def _says_something(self, symbols: Value) -> Value:
        is_text = [bool(symbol.strip()) and symbol != self._spec.blank_label for symbol in self._spec.alphabet]
        return constant([False, *is_text], BOOL)[symbols].any()

    def _fills(self, read: _Readings) -> Value:
        if not (self._spec.detector and self._spec.shapes):
            return read.lengths >= 0
        crops = Rectangles.of(read.rectangles).widened(*self._detector.margins)
        return crops.length / crops.height <= WIDEST_CHARACTER * self._spec.shapes.character_aspects[1] * read.lengths


def _elected(read: _Readings) -> Value:
    weights = where(read.lengths >= read.lengths[0], read.probabilities, 0)
    differ = (~read.symbols[:, None].equals(read.symbols[None])).any()
    votes = where(differ, 0, weights[None]).sum()
    return where(votes >= votes.max(), weights, -1).argmax()


def _support(read: _Readings) -> Value:
    each = op("Pow", read.probabilities, 1 / op("Max", read.lengths, 1))
    log_odds = op("Log", op("Max", each, 1e-9) / op("Max", 1 - each, 1e-9))
    return where(read.lengths > 0, ((log_odds - USUAL_CHARACTER) / 2).clip(MOST_AGAINST, MOST_FOR), FOR_NOTHING)
