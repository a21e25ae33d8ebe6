"""Make a short video of each labelled photograph, and compare the events of `watch` with single frames.

    python benchmarks/passes.py SETS/cars/test RUN

In each video, the photograph moves, grows or shrinks, and turns a little. Every frame has its own blur and noise,
and all are compressed. A reading is wrong if it is none of the photograph's labels.
"""

import argparse
import math
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from sets import labelled_images
from streams import write_video

from glyphsmith.jobs.watch import read_frames
from glyphsmith.media.loading import Pixels, load_image
from glyphsmith.media.video.sources import VideoSource
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.pipeline.pipeline import Pipeline
from glyphsmith.pipeline.tracking.tracker import Tracker

RATE, FRAMES, QUALITY = 25, 30, 30


def passing(photograph: Pixels, rng: np.random.Generator, size: tuple[int, int] | None = None) -> Iterator[Pixels]:
    height, width, _ = photograph.shape
    size = size or (width - width % 2, height - height % 2)
    heading, growth, turn = rng.uniform(0, math.tau), rng.uniform(-0.25, 0.25), rng.uniform(-5, 5)
    way = 0.15 * np.array(size) * (math.cos(heading), math.sin(heading))
    for place in np.linspace(-1, 1, FRAMES).tolist():
        scale = math.sqrt(size[0] * size[1] / width / height) * (1 + growth * place)
        matrix = cv2.getRotationMatrix2D((width / 2, height / 2), turn * place, scale)
        matrix[:, 2] += (np.array(size) - (width, height)) / 2 + way * place + rng.normal(0, 0.7, 2)
        frame = cv2.warpAffine(photograph, matrix, size, borderValue=(110, 110, 110))
        frame = cv2.GaussianBlur(frame, (0, 0), rng.uniform(0.3, 1.5), sigmaY=rng.uniform(0.3, 1.0))
        yield np.asarray((frame + 4 * rng.standard_normal(frame.shape, np.float32)).clip(0, 255), np.uint8)


@dataclass(frozen=True)
class Pass:
    labels: list[str]
    single_readings: list[str]
    events: list[str]


def read_pass(run: Path, file: Path, labels: list[str], seed: int) -> Pass:
    model = ModelFile(run, threads=1)
    pipeline, tracker = Pipeline.of(model, True), Tracker.for_model(model, True)
    readings, passed = [], []
    with tempfile.TemporaryDirectory() as scratch:
        video = Path(scratch, "pass.mp4")
        write_video(video, passing(load_image(file), np.random.default_rng(seed)), RATE, QUALITY)
        with closing(VideoSource.of(str(video)).open()) as opened:
            for frame, regions in read_frames(pipeline, opened.all_frames()):
                assert frame
                readings += [region.text for region in regions]
                passed += tracker.update(frame.seconds, regions, frame.pixels)
    return Pass(labels, readings, [event.text for event, _ in passed + tracker.finish()])


def report(passes: list[Pass]) -> None:
    counts = [len(one.events) - len(one.labels) for one in passes]
    events = [text in one.labels for one in passes for text in one.events]
    singles = [text in one.labels for one in passes for text in one.single_readings]
    spare = np.array(counts)
    print(f"{len(passes)} passes: {np.mean(spare == 0):.1%} give one event for each plate, ", end="")
    print(f"{np.mean(spare < 0):.1%} fewer and {np.mean(spare > 0):.1%} more.")
    by_frame, by_event = 1 - np.mean(singles), 1 - np.mean(events)
    print(f"Wrong: {by_frame:.1%} of single frames' readings, and {by_event:.1%} of events: ", end="")
    print(f"{1 - by_event / by_frame:.0%} fewer.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("run", type=Path)
    options = parser.parse_args()
    files, labels = zip(*labelled_images(options.data), strict=True)
    with ProcessPoolExecutor() as pool:
        report(list(pool.map(partial(read_pass, options.run), files, labels, range(len(files)))))


if __name__ == "__main__":
    main()
