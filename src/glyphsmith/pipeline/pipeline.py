"""The one way from images to readings: named stages, each of which works on a batch of pages.

Whether an image is a crop or a whole image is decided here, by the stages that are chosen. Those for whole images are
imported late, so that reading a crop starts sooner.
"""

import operator
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from typing import Any, Self

from glyphsmith.core.messages import RefusedError
from glyphsmith.document.page import Page
from glyphsmith.document.reading import PLAIN, ReadOptions
from glyphsmith.media.loading import MOST_PIXELS
from glyphsmith.modelfile.graph import Graph
from glyphsmith.modelfile.metadata import DETECTOR, RECOGNISER
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.modelfile.spec import DetectorGraph, ModelSpec
from glyphsmith.pipeline import stages as common
from glyphsmith.pipeline.confidence.scoring import ReadingScorer
from glyphsmith.pipeline.decoding import BATCH_COLUMNS, BATCH_COLUMNS_IF_SMALL, decoder_for
from glyphsmith.pipeline.stages import PageBatch, PageState, Stage

# What a thread takes at once: enough to fill the recogniser's batches of equal shape, and little enough to stream.
_MOST_CROPS, _MOST_WHOLE_IMAGES, _MOST_BYTES = 48, 8, 4 << 20
# Whole images take long, so their batches grow by one only when each thread has had so many. None then idles for long.
_IMAGES_TO_GROW = 16
# A batch ends early once its decoded images are this large.
_MOST_DECODED_BYTES = 8 << 20
# Files this small are decoded in less time than threads take to wake each other.
_QUICK_BYTES = 4096
# Few crops are larger, and few photographs or pages smaller.
_LARGE_BYTES = 64 << 10


@dataclass
class Networks:
    """A model that is still in training."""

    spec: ModelSpec
    recogniser: Graph
    detector: DetectorGraph | None = None
    threads, is_small = 1, False

    def graph(self, name: str, *, single_threaded: bool = False) -> Any:
        return self.detector if name == DETECTOR else self.recogniser


Model = ModelFile | Networks


def reads_whole(spec: ModelSpec, whole: bool | None) -> bool:
    return spec.detector is not None if whole is None else whole


class Pipeline:
    """Gives a new page for each, with an `error` if its image cannot be read. Threads may share a pipeline."""

    def __init__(
        self,
        model: Model,
        stages: Mapping[str, Stage],
        *,
        whole: bool = True,
        calibrated: bool = False,
        most_pixels: int = MOST_PIXELS,
    ) -> None:
        """The recogniser's calibration is for crops. A detected text has its own, which covers the detection too."""
        self.model, self.stages, self.whole, self._most_pixels = model, stages, whole, most_pixels
        self._decoder = decoder_for(model.spec if calibrated else model.spec.model_copy(update={"calibration": None}))
        self._scorer = ReadingScorer(model.spec, whole)

    @classmethod
    def of(
        cls, model: Model, whole: bool | None = None, *, layout: bool = False, most_pixels: int = MOST_PIXELS
    ) -> Self:
        """For crops or for whole images, by default as the model was trained.

        With `layout`, a page's regions are blocks, whose children are lines, whose children are words.
        """
        whole = reads_whole(model.spec, whole)
        stages = _for_whole_images(model.spec, layout) if whole else stages_for_crops(layout)
        return cls(model, stages, whole=whole, calibrated=not whole, most_pixels=most_pixels)

    @classmethod
    def of_regions(cls, model: Model) -> Self:
        """Reads the regions that each page comes with, in their order."""
        _refuse_views(model.spec)
        return cls(model, {"take": common.take_regions, "cut": common.cut_regions, "recognise": common.recognise})

    @classmethod
    def of_lines(cls, model: Model) -> Self:
        """Reads the lines of pages that come as blocks of lines, as from ALTO or PAGE, and gives them their words."""
        from glyphsmith.pipeline import layout

        stages = {"cut": layout.cut_known_lines, "recognise": common.recognise, "layout": layout.lay_out_known_lines}
        return cls(model, stages, calibrated=True)

    @cached_property
    def for_pages(self) -> "Pipeline | None":
        """The one that reads a document's pages in its place, unless it reads only crops."""
        return self if self.whole else None

    def read(
        self, pages: Iterable[Page], options: ReadOptions = PLAIN, *, is_stopped: Callable[[], bool] = lambda: False
    ) -> list[Page]:
        """Together, on the calling thread. Once it `is_stopped`, it gives no page at all."""
        states = [PageState(page, self._most_pixels, options.keep_images) for page in pages]
        return self._read(states, options, is_stopped=is_stopped)

    def run(self, pages: Iterable[Page], options: ReadOptions = PLAIN) -> Iterator[Page]:
        """In order and in constant memory. Each of the model's threads decodes and reads a batch of its own."""
        batches, threads = self._batches(pages, options), self.model.threads
        first, second = next(batches, []), next(batches, [])
        batches = chain([first, second], batches)
        if not second or threads == 1:
            for states in batches:
                yield from self._read(states, options)
            return
        from glyphsmith.core.threads import in_order

        # Half of them at a time, since large crops take long calls, which do gain from several threads.
        stopped, turns = threading.Event(), None if self.whole else threading.Semaphore((threads + 1) // 2)
        work = partial(self._read, options=options, single_threaded=True, turns=turns, is_stopped=stopped.is_set)
        with closing(in_order(work, batches, threads, stopped.set)) as read:
            yield from chain.from_iterable(read)

    def _batches(self, pages: Iterable[Page], options: ReadOptions) -> Iterator[list[PageState]]:
        states, size, growth = [], 0, _IMAGES_TO_GROW * self.model.threads
        for taken, page in enumerate(pages):
            states.append(state := PageState(page, self._most_pixels, options.keep_images))
            state.prepare_to_wait()
            size += state.bytes_held
            may_be_whole = self.whole or (state.bytes_held > _LARGE_BYTES and self.for_pages)
            most = min(_MOST_WHOLE_IMAGES, 1 + taken // growth) if may_be_whole else _MOST_CROPS
            if len(states) >= most or size > _MOST_BYTES:
                yield states
                states, size = [], 0
        if states:
            yield states

    def _read(
        self,
        states: list[PageState],
        options: ReadOptions,
        single_threaded: bool = False,
        turns: threading.Semaphore | None = None,
        is_stopped: Callable[[], bool] = lambda: False,
    ) -> list[Page]:
        """It empties `states` as it goes, which frees their pixels."""
        pages, recogniser = [own.page for own in states], self.model.graph(RECOGNISER, single_threaded=single_threaded)
        out_of_turn = partial(_out_of_turn, turns) if turns else operator.call
        batch = PageBatch(
            [],
            self.model.spec,
            # Words are placed by their characters.
            replace(options, characters=True) if "layout" in self.stages else options,
            _BetweenTurns(recogniser, out_of_turn) if turns else recogniser,
            partial(self.model.graph, DETECTOR, single_threaded=single_threaded),
            self._decoder,
            self._scorer,
            BATCH_COLUMNS_IF_SMALL if self.model.is_small else BATCH_COLUMNS,
            out_of_turn,
            single_threaded,
        )
        decoding_turns = turns if all(own.bytes_held <= _QUICK_BYTES for own in states) else None
        while states:
            with decoding_turns or nullcontext():
                batch.states = _take_loaded(states, batch.spec, is_stopped)
            with turns or nullcontext():
                for stage in self.stages.values():
                    if is_stopped():
                        return []
                    batch.states = [state for state in batch.states if not state.page.error]
                    stage(batch)
        return pages


def _take_loaded(states: list[PageState], spec: ModelSpec, is_stopped: Callable[[], bool]) -> list[PageState]:
    taken, size = [], 0
    while states and size <= _MOST_DECODED_BYTES and not is_stopped():
        taken.append(state := states.pop(0))
        state.load()
        state.page.is_right_to_left = spec.direction == "rtl"
        size += state.bytes_held
    return taken


def _out_of_turn(turns: threading.Semaphore, work: Callable[..., Any], *inputs: object) -> Any:
    """Another thread may have this one's turn during a long call, such as a network's.

    The work before and after is many short calls to numpy and OpenCV, each of which gives up Python's lock. Threads
    that do it at the same time lose much of their time in waking each other.
    """
    turns.release()
    try:
        return work(*inputs)
    finally:
        turns.acquire()


@dataclass
class _BetweenTurns:
    graph: Graph
    out_of_turn: Callable[..., Any]

    def __getattr__(self, method: str) -> Any:
        return partial(self.out_of_turn, getattr(self.graph, method))


def stages_for_crops(layout: bool) -> dict[str, Stage]:
    stages: dict[str, Stage] = {
        "cut": common.cut_whole_page,
        "recognise": common.recognise,
        "score": common.score_crops,
    }
    if layout:
        from glyphsmith.pipeline.layout import lay_out_crop

        stages["layout"] = lay_out_crop
    return stages


def _for_whole_images(spec: ModelSpec, layout: bool) -> dict[str, Stage]:
    from glyphsmith.pipeline import embedded_text
    from glyphsmith.pipeline.detection import judging
    from glyphsmith.pipeline.layout import lay_out, leave_out_non_text

    _refuse_views(spec)
    return {
        "extract": embedded_text.extract,
        "level": judging.level,
        "detect": judging.detect,
        "cut": common.cut_regions,
        "recognise": common.recognise,
        "recut": judging.recut,
        "turn": judging.turn,
        "judge": judging.judge,
        "search_further": judging.search_further,
        "select": judging.select,
        "order": judging.order,
        "merge": embedded_text.merge,
        **({"leave_out": leave_out_non_text, "layout": lay_out} if layout else {}),
        "place": judging.place,
    }


def _refuse_views(spec: ModelSpec) -> None:
    if spec.preprocessing.views > 1:
        raise RefusedError("This model reads several views side by side, so it cannot read whole images.")
