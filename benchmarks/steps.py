"""The CPU time of each step of reading on one thread: as numpy and OpenCV run it, and as ONNX Runtime runs its trace.

    python benchmarks/steps.py CROP LINE PHOTOGRAPH PAGE

Each step gets a small input and a large one. "Opening" is what a command would pay before it could run that graph.
Decoding and the whole of reading are written twice, and the pipeline takes 32 crops at a time.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from glyphsmith.core.tracing import Array, array, each
from glyphsmith.document.given import page_of
from glyphsmith.media import filters
from glyphsmith.media.loading import Pixels, load_image
from glyphsmith.media.preprocessing import contrast_preserving_greys
from glyphsmith.media.rectangles import Rectangle, cut_level, resized
from glyphsmith.media.straightening import straightened
from glyphsmith.modelfile.graph import open_session
from glyphsmith.modelfile.metadata import DETECTOR
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.pipeline.confidence.shapes import photograph_likeness
from glyphsmith.pipeline.decoding import CtcDecoder
from glyphsmith.pipeline.detection import search
from glyphsmith.pipeline.detection.cells import Detection, detections_in
from glyphsmith.pipeline.detection.order import order_by_lengths
from glyphsmith.pipeline.detection.search import parted_at_gutters
from glyphsmith.pipeline.pipeline import Pipeline
from glyphsmith.standalone.building import standalone_graph, traced
from glyphsmith.standalone.control import Rows
from glyphsmith.standalone.decoding import decoded

BATCH = 32
MODEL = ModelFile("mini", threads=1).changed(language=None)


class Trial(NamedTuple):
    name: str
    in_numpy: Callable[[], object]
    graph: bytes
    inputs: list[Array]
    at_once: int = 1


def shared(name: str, step: Callable[..., Array], *inputs: Array) -> Trial:
    """Of a step that is written once. An input keeps its sizes of under 10, such as its channels."""
    shapes = {
        f"input{at}": (own.dtype, [size if size < 10 else None for size in own.shape]) for at, own in enumerate(inputs)
    }
    return Trial(
        name, partial(step, *inputs), traced(lambda *given: [step(*given)], shapes, {"output": None}), list(inputs)
    )


def detections_of(table: Array) -> Any:
    if isinstance(table, np.ndarray):
        return [Detection(Rectangle(*row[:5]), *row[5:]) for row in table.tolist()]
    *fields, scores, uprights = table.T
    return Rows(Detection(Rectangle(*fields), scores, uprights))


def table_of(detections: list[Detection]) -> Array:
    return each(lambda own: (*own.rectangle[:5], own.score, own.upright), detections)


def in_order(table: Array) -> Array:
    rectangles: Any = (
        [Rectangle(*row[:5]) for row in table.tolist()]
        if isinstance(table, np.ndarray)
        else Rows(detections_of(table).columns.rectangle)
    )
    return order_by_lengths(rectangles, (2 * table[:, 2] / table[:, 3]).astype(int), False, MODEL.detector.order)


def crop_trials(image: Pixels) -> Iterator[Trial]:
    spec, shape = MODEL.spec, MODEL.spec.preprocessing
    yield shared("grey conversion", lambda own: contrast_preserving_greys([own])[0], image)
    yield shared(
        "resizing",
        lambda own: filters.stretched(own, shape.width_for(own.shape[1] / own.shape[0]), shape.height),
        image,
    )
    yield shared("straightening", lambda own: straightened(shape.line_to_straighten(own), True), image)
    log_probs = MODEL.graph().log_probs(shape.apply(image)[None])
    graph = traced(
        lambda own: decoded(own, spec), {"input": (float, [1, None, None])}, {"symbols": None, "probability": None}
    )
    yield Trial(
        "decoding", partial(CtcDecoder(spec).decode, log_probs.repeat(BATCH, axis=0)), graph, [log_probs], BATCH
    )
    yield all_of_reading(image, False, BATCH)


def whole_trials(image: Pixels) -> Iterator[Trial]:
    spec, detector = MODEL.spec, MODEL.graph(DETECTOR)
    scales = search.scales_for(MODEL.detector, image.shape[1], image.shape[0])
    table = table_of(search.search(detector, image, scales)).astype(np.float32)
    yield shared("telling a photograph", lambda own: array(photograph_likeness(own, spec, False)), image)
    yield shared("scaling", lambda own: resized(own, scales[0]), image)
    yield shared("cutting one text", lambda own, row: cut_level(own, Rectangle(*row.tolist()), 32), image, table[0, :5])
    yield shared(
        "cells to rectangles",
        lambda own: table_of(detections_in(own)),
        search.maps_of(detector, resized(image, scales[-1])).copy(),
    )
    yield shared("gutters", lambda own, pixels: table_of(parted_at_gutters(detections_of(own), pixels)), table, image)
    yield shared("reading order", in_order, table)
    yield all_of_reading(image, True, 1)


def all_of_reading(image: Pixels, whole: bool, at_once: int) -> Trial:
    read = partial(Pipeline.of(MODEL, whole).read, [page_of(image)] * at_once)
    return Trial("all of reading", read, standalone_graph(MODEL, whole), [image], at_once)


def milliseconds(run: Callable[[], object], seconds: float = 0.2) -> float:
    """The least of as many runs as fit in that time, and of two at least."""
    times: list[float] = []
    while len(times) < 2 or sum(times) < seconds:
        start = time.process_time()
        run()
        times.append(time.process_time() - start)
    return 1000 * min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("images", type=Path, nargs=4)
    cv2.setNumThreads(1)
    print("| Input | Step | numpy, ms | ONNX Runtime, ms | Opening, ms |\n|---|---|---|---|---|")
    for file, trials in zip(parser.parse_args().images, [crop_trials] * 2 + [whole_trials] * 2, strict=True):
        image = load_image(file)
        for trial in trials(image):
            session = open_session(trial.graph, file)
            inputs = {entry.name: own for entry, own in zip(session.get_inputs(), trial.inputs, strict=True)}
            eager, in_graph = (
                milliseconds(trial.in_numpy) / trial.at_once,
                milliseconds(partial(session.run, None, inputs)),
            )
            opening = milliseconds(partial(open_session, trial.graph, file), seconds=0)
            print(
                f"| {image.shape[1]}x{image.shape[0]} | {trial.name} | {eager:.3g} | {in_graph:.3g} | {opening:.0f} |"
            )


if __name__ == "__main__":
    main()
