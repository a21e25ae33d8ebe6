"""Fit the confidence of the built-in recognisers, on rendered images that they have never seen.

python -m pretraining.scorers

Run it after a recogniser or the detector has changed. It takes some minutes, and leaves the weights as they are.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import count, islice
from random import Random
from typing import TypeVar

import numpy as np

from glyphsmith.document.given import page_of
from glyphsmith.document.page import Page, Region
from glyphsmith.evaluation.scorer_fitting import fitted_for_crops, fitted_for_whole
from glyphsmith.evaluation.trials import Example, trials_of
from glyphsmith.media.image_formats import as_png
from glyphsmith.media.loading import Pixels
from glyphsmith.media.rectangles import Rectangle
from glyphsmith.modelfile.opening import EMBEDDED, ModelFile
from glyphsmith.modelfile.spec import DetectorSpec, ModelSpec
from glyphsmith.pipeline.pipeline import Pipeline
from glyphsmith.synth.fonts import UnrenderableError
from pretraining import session
from pretraining.labels import label_for
from pretraining.scenes import renderers
from pretraining.stream import Stream

_CROPS, _WHOLE_IMAGES, _PAGE_SHARE = 3000, 400, 0.3
_LOWEST, _HIGHEST = 14, 96
_SHARE_TIGHT, _SHARE_LOOSE, _LEAST_LIGHT = 0.3, 0.4, 0.3
# A user's photograph has fewer texts than one that is made to teach the detector.
_TEXTS_IN_A_SCENE = (1, 4)
_Fitted = TypeVar("_Fitted", ModelSpec, DetectorSpec)


def _example(pixels: Pixels, regions: list[Region]) -> Example:
    page: Page = page_of(as_png(pixels), regions=regions)
    page.height, page.width = pixels.shape[:2]
    return page, [own for own in regions if own.points]


def crops() -> Iterator[Example]:
    parts, rng = Stream().parts(held_out=True), Random("scorer")
    while True:
        (part,) = rng.choices(parts, [own.shares[0] for own in parts])
        with suppress(UnrenderableError):
            grey, text = part.render(round(math.exp(rng.uniform(math.log(_LOWEST), math.log(_HIGHEST)))), rng)
            yield _example(_as_cut_by_anyone(grey, rng)[:, :, None], [Region(text)])


def _as_cut_by_anyone(grey: Pixels, rng: Random) -> Pixels:
    """Users' crops are tighter, looser and darker than those that teach, and are none the worse for it."""
    ink = np.ptp(grey, axis=0) > np.ptp(grey) / 2
    if rng.random() < _SHARE_TIGHT and ink.any():
        grey = grey[:, ink.argmax() : len(ink) - ink[::-1].argmax()]
    elif rng.random() < _SHARE_LOOSE:
        room = [round(len(grey) * rng.uniform(0, 1.5)) for _ in range(2)]
        grey = np.pad(grey, ((0, 0), room), constant_values=np.median(grey))
    return (grey * rng.triangular(_LEAST_LIGHT, 1, 1)).astype(np.uint8)


def whole_images() -> Iterator[Example]:
    (scenes, pages), rng = renderers(_TEXTS_IN_A_SCENE), Random("scorer")
    for seed in count():
        scene = (pages if rng.random() < _PAGE_SHARE else scenes).render(seed)
        if scene.texts:
            yield _example(scene.pixels, [_labelled(label_for(own.text), own.rectangle) for own in scene.texts])


def _labelled(text: str, place: Rectangle) -> Region:
    """Few users want a lone character or the finest print, and spaced-out characters are right with no spaces too."""
    is_lone = all(len(word) == 1 for word in text.split())
    return Region(text, points=Region.at(place).points, ignored=is_lone or place.height < _LOWEST)


def _without_gaps(fitted: _Fitted) -> _Fitted:
    """In a text from anywhere, an empty stretch is more likely a margin or a space than a covered character."""
    assert fitted.scorer
    kept = {name: sign for name, sign in fitted.scorer.signs["text"].items() if not name.startswith("gap_")}
    scorer = fitted.scorer.model_copy(update={"signs": fitted.scorer.signs | {"text": kept}})
    return fitted.model_copy(update={"scorer": scorer})


def main() -> None:
    session.prepare()
    of_crops, of_whole = list(islice(crops(), _CROPS)), list(islice(whole_images(), _WHOLE_IMAGES))
    for name, file in EMBEDDED.items():
        model = ModelFile(name).changed(calibration=None, empty_confidence=None, scorer=None, borrowed_detector=None)
        spec, protocol = model.spec, model.spec.protocol()
        borrowed = fitted_for_whole(spec, trials_of(Pipeline.of(model, True), [], of_whole), protocol)
        spec = fitted_for_crops(spec, trials_of(Pipeline.of(model, False), [], of_crops), protocol)
        spec = _without_gaps(spec).with_detector_spec(_without_gaps(borrowed))
        file.write_bytes(model.changed(**dict(spec)).to_bytes())
        print(f"{name}: crops {spec.calibration}, whole images {borrowed.calibration}")


if __name__ == "__main__":
    main()
