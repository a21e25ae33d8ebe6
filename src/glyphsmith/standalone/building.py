"""A model as one graph: an image goes in, and its texts, confidences and corners come out."""

from collections.abc import Callable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import onnx

from glyphsmith._version import __version__
from glyphsmith.core.messages import RefusedError
from glyphsmith.core.tracing import Array, arange, array, choose, empty_list, graph_versions, length, loop, when
from glyphsmith.document.reasons import REASONS, SURE
from glyphsmith.media.exposure import Exposure
from glyphsmith.media.rectangles import Rectangle
from glyphsmith.modelfile.graph import INPUT_NAME, OPSET, OUTPUT_NAME, STANDALONE_INPUT, STANDALONE_OUTPUTS
from glyphsmith.modelfile.metadata import DETECTOR, STANDALONE_MARK
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.pipeline.confidence import measures
from glyphsmith.pipeline.confidence.scoring import ReadingScorer
from glyphsmith.pipeline.confidence.signs import of_image
from glyphsmith.pipeline.detection import cells, search
from glyphsmith.pipeline.detection import judging as rules
from glyphsmith.pipeline.detection.order import order_by_lengths
from glyphsmith.pipeline.detection.search import parted_at_gutters
from glyphsmith.pipeline.stages import crop_for
from glyphsmith.standalone import filters  # noqa: F401 (It registers its versions.)
from glyphsmith.standalone.control import Rows, Subgraph, branch
from glyphsmith.standalone.decoding import (
    code_points,
    count_rarity,
    decoded,
    most_confidence,
    text_facts,
    without_outer_spaces,
)
from glyphsmith.standalone.values import BYTE, INT32, VERSIONS, Scope, Value, narrowed, value_of

# A name stands for a size that may be any.
Shape = Sequence[int | str | None]
_OUTPUT_SHAPES: list[Shape] = [["regions", "length"], ["regions"], ["regions", 4, 2]]
_FOR_REASONS: dict[str, Shape] = {"image_confidence": [1], "reasons": [len(REASONS)]}
_IR_VERSION = 8
# A text is read as detected, cut in each of the other ways, and upside down.
_VOTERS = 1 + len(rules.OTHER_CUTS)

# A graph takes every line for straight, and searches an image in one piece.
VERSIONS[cells.following] = lambda line, *_: line
VERSIONS[search.in_tiles] = lambda detector, image: detector.maps(image[None])[0]


def traced(
    function: Callable[..., Sequence[Array]],
    inputs: Mapping[str, tuple[Any, Shape]],
    outputs: Mapping[str, Shape | None],
    **about: str,
) -> bytes:
    """An ONNX file that does what `function` does to arrays of those names, types and shapes."""
    token = graph_versions.set(VERSIONS)
    try:
        with Scope().opened() as scope:
            given, taken, results = [], [], []
            for name, (dtype, shape) in inputs.items():
                given.append(Value(narrowed(dtype), [size if isinstance(size, int) else None for size in shape], name))
                taken.append(given[-1].described(shape))
            for result, (name, declared) in zip(map(value_of, function(*given)), outputs.items(), strict=True):
                scope.nodes.append(onnx.helper.make_node("Identity", [result.name], [name]))
                results.append(Value(result.dtype, result.sizes, name).described(declared))
    finally:
        graph_versions.reset(token)
    opsets = [onnx.helper.make_opsetid("", OPSET)]
    model = onnx.helper.make_model(scope.graph(taken, results), opset_imports=opsets, ir_version=_IR_VERSION, **about)
    return bytes(model.SerializeToString())


def standalone_graph(model: ModelFile, whole: bool, reasons: bool = False) -> bytes:
    if model.spec.output == "steps":
        raise RefusedError(
            "A standalone graph holds a CTC model or a classifier, and this model has an attention decoder. "
            "Use it through `glyphsmith serve`, or train one without that --recipe."
        )
    if any(node.domain for node in onnx.load_model_from_string(model.content).graph.node):
        raise RefusedError(f"{model.path} has operators that are not standard. Export from the run's model.onnx.")
    outputs = dict(zip(STANDALONE_OUTPUTS, _OUTPUT_SHAPES, strict=True)) | (_FOR_REASONS if reasons else {})

    def read(image: Array) -> list[Array]:
        *regions, confidence, doubts = _WholeGraph(model, image).read() if whole else _read_crop(model, image)
        return [*regions, confidence[None], (doubts & (confidence < SURE)).astype(BYTE)][: len(outputs)]

    return traced(
        read,
        {STANDALONE_INPUT: (BYTE, ["height", "width", 3])},
        outputs,
        producer_name=STANDALONE_MARK,
        producer_version=__version__,
    )


def with_preprocessing(model: ModelFile) -> bytes:
    """The model's network, taking a batch of one RGB image of any size."""
    shape = model.spec.preprocessing
    return traced(
        lambda images: [Subgraph(model.content)(shape.fitted(shape.turned(images[0]))[None])],
        {INPUT_NAME: (BYTE, [None, None, None, 3])},
        {OUTPUT_NAME: None},
    )


def _read_crop(model: ModelFile, image: Array) -> list[Array]:
    """Its one region's code points, confidence and corners, and its own confidence and reasons."""
    spec, shape, scorer = model.spec, model.spec.preprocessing, ReadingScorer(model.spec, whole=False)
    crop = shape.fitted(turned := shape.turned(image))
    symbols, probability = decoded(Subgraph(model.content)(crop[None]), spec)
    confidence = spec.calibration.apply(probability) if spec.calibration else probability
    confidence = np.minimum(confidence, most_confidence(np.concatenate([symbols, [0]]), spec))
    points = code_points(symbols, spec)
    facts = text_facts(points, probability, spec, scorer.stored).in_crop(turned, crop, spec)
    seen = np.concatenate([measures.looks_of(crop[None])[0], array(facts, float)])
    factor, reasons = choose(array(facts.is_blank), scorer.verdict("empty", seen), scorer.verdict("text", seen))
    corners = array(image.shape[1::-1], float) * np.roll([(0, 0), (1, 0), (1, 1), (0, 1)], shape.turn // 90, axis=0)
    return [points[None], (factor * confidence)[None], corners[None], factor * confidence, reasons]


class _Text(NamedTuple):
    """One, or as the columns of a list, many. `score` is the detector's, and `odds` are that it is wanted."""

    rectangle: Rectangle
    symbols: Array
    probability: Array
    looks: Array
    score: Array
    odds: Array = 0.0

    @property
    def characters(self) -> Array:
        return (self.symbols > 0).sum(axis=-1)

    @property
    def support(self) -> Array:
        return rules.reading_support(self.probability, self.characters)


def _no_texts() -> Any:
    return empty_list(_Text(Rectangle(0.0, 0.0, 0.0, 0.0, 0.0), np.zeros(1, int), 0.0, np.zeros(1), 0.0))


class _WholeGraph:
    """It reads one text after the other. `detection/judging.py` decides the same, but faster, for many at once."""

    def __init__(self, model: ModelFile, image: Array) -> None:
        self._spec, self._detector_spec, self._scorer = (
            model.spec,
            model.detector,
            ReadingScorer(model.spec, whole=True),
        )
        self._exposure = Exposure.of(image)
        self._image, self._recogniser = self._exposure.levelled(image), Subgraph(model.content)
        self._detector: Any = SimpleNamespace(maps=Subgraph(model.graph_content(DETECTOR)))

    def read(self) -> list[Array]:
        """Its regions' code points, confidences and corners, and its own confidence and reasons."""
        given = self._detector_spec, self._image.shape[1], self._image.shape[0]
        first, further = search.scales_for(*given), array(search.further_scales(*given), float)

        def search_once(number: int, state: tuple[Rows, Array]) -> Any:
            detections = search.search(self._detector, self._image, when(number > 0, lambda: further, first))
            texts, none_left = self._wanted(parted_at_gutters(detections, self._image))
            return texts, none_left * state[1]

        def if_empty() -> tuple[Array, ...]:
            verdict = self._scorer.verdict("empty", measures.measures_if_empty(self._exposure))
            return np.zeros((0, 1), INT32), np.zeros(0), np.zeros((0, 4, 2)), *verdict

        texts, none_left = loop(2, search_once, (_no_texts(), 1.0), lambda state: length(state[0]) == 0)
        *regions, confidence, reasons = branch(length(texts) > 0, lambda: self._scored(texts, none_left), if_empty)
        return [*regions, confidence * none_left, reasons]

    def _scored(self, texts: Rows, none_left: Array) -> tuple[Array, ...]:
        """In reading order."""
        spec, detector, scorer = self._spec, self._detector_spec, self._scorer
        characters = array([0, *map(len, spec.alphabet)])[texts.columns.symbols].sum(axis=1)
        rectangles: Any = Rows(texts.columns.rectangle)
        texts = texts[order_by_lengths(rectangles, characters, spec.direction == "rtl", detector.order, self._image)]
        rectangle, symbols, probability, _, _, odds = texts.columns
        probability = np.minimum(probability, most_confidence(symbols, spec))

        def spell(at: int, done: Any) -> Any:
            text = texts[at]
            points = code_points(text.symbols[text.symbols > 0], spec)
            facts = text_facts(points, probability[at], spec, scorer.stored)
            seen = np.concatenate([text.looks, array(facts.in_image(text.rectangle, text.score, self._image), float)])
            return done.with_one((without_outer_spaces(points) if spec.reads_text else points, seen))

        spelt: Any = loop(odds.size, spell, empty_list((np.zeros(1, INT32), np.zeros(1))))
        points, seen = spelt.columns
        confidences, (factors, reasons) = odds / (1 + odds) * probability, scorer.verdict("text", seen)
        confidences = factors * (detector.calibration.apply(confidences) if detector.calibration else confidences)
        seen = measures.measures_of_texts(count_rarity(odds.size, scorer.stored), 1 - none_left)
        factor, own = scorer.verdict("image", seen)
        of_texts = reasons & (confidences < SURE)[:, None]
        corners = (rectangle.widened(*detector.drawn_margins) if detector.drawn_margins else rectangle).corners()
        return points, confidences, corners, factor * _product(confidences), of_image(own, of_texts)

    def _wanted(self, detections: Any) -> Any:
        """With the probability that none of the others is."""
        spec, detector, total = self._spec, self._detector_spec, length(detections)
        is_text = array([False, *(bool(symbol.strip()) and symbol != spec.blank_label for symbol in spec.alphabet)])

        def judge(at: int, state: tuple[Any, Array]) -> Any:
            text = self._best_reading(detections[at], may_vote=total < search.LINES_OF_A_PAGE)
            fills, has_text = rules.fills(text.rectangle, text.characters, spec, detector), is_text[text.symbols].any()
            support = choose(fills, text.support, rules.FOR_NOTHING)
            odds = np.where(has_text, self._scorer.wanted_odds(text.score, support), 0)
            rank = np.where(has_text, -text.score - support, 1e9)
            return state[0].with_one(text._replace(odds=odds)), np.concatenate([state[1], rank[None]])

        judged, ranks = loop(total, judge, (_no_texts(), np.zeros(0)))
        ranked = judged[np.argsort(ranks)].columns
        odds = ranked.odds * np.where(arange(total) > 0, detector.further_odds, 1)
        none_left = _product(np.where(odds < 1, 1 / (1 + odds), 1))
        return Rows(ranked._replace(odds=odds))[np.flatnonzero(odds >= 1)], none_left

    def _best_reading(self, detection: cells.Detection, may_vote: Array) -> Any:
        """One loop makes all the attempts, so that the file holds the recogniser once."""
        cuts = Rows.of([detection.rectangle.widened(*room) for room in ((0, 0), *rules.OTHER_CUTS)])
        bonus = rules.upright_bonus(detection)

        def attempt(number: int, state: tuple[Array, Array, Any]) -> tuple[Array, Array, Any]:
            stage, chosen, before = state
            is_turned = stage == _VOTERS
            cut = cuts[np.where(is_turned, chosen, stage)]
            cut = choose(is_turned, cut.upside_down(), cut)
            crop = crop_for(self._image, cut, self._detector_spec, self._spec.preprocessing)
            looks = measures.looks_before_levelling(crop, self._exposure)
            tried = before.with_one(
                _Text(cut, *decoded(self._recogniser(crop[None]), self._spec), looks, detection.score)
            )
            characters, supports = tried.columns.characters, tried.columns.support
            is_lone = (characters[-1] == 1) & (characters[chosen] == 1)
            if_turned = np.where(~is_lone & (supports[-1] > supports[chosen] + bonus), number, chosen)
            chosen = np.where(is_turned, if_turned, _elected(tried.columns))
            votes = may_vote & rules.needs_vote(detection, tried.columns.probability[0], characters[0])
            stage = np.where(votes | is_turned, stage + 1, _VOTERS)
            is_plainly_upright = (stage == _VOTERS) & (supports[chosen] + bonus >= rules.MOST_FOR)
            return stage + is_plainly_upright, chosen, tried

        _, chosen, tried = loop(_VOTERS + 1, attempt, (0, 0, _no_texts()), lambda state: state[0] <= _VOTERS)
        return tried[chosen]._replace(looks=tried[0].looks)


def _product(factors: Array) -> Array:
    """With one more, since not every runtime can sum nothing."""
    return np.exp(np.log(np.concatenate([np.maximum(factors, 1e-30), [1]])).sum())


def _elected(voters: _Text) -> Array:
    """Leaving a doubtful character out makes a reading surer, and no better."""
    weights = np.where(voters.characters >= voters.characters[0], voters.probability, 0)
    votes = np.where((voters.symbols[:, None] != voters.symbols).any(axis=-1), 0, weights).sum(axis=1)
    return np.where(votes >= votes.max(), weights, -1).argmax()
