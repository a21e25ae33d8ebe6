"""What a model proposes to a person who labels, and which pages it would learn most from."""

import math
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from random import Random

import numpy as np

from glyphsmith.document.page import Page, Region
from glyphsmith.media.rectangles import Rectangle
from glyphsmith.pipeline.pipeline import Model, Pipeline

_SECONDS_TO_RANK = 20
_LEAST_DOUBT = 0.01
_LEVEL = Rectangle(0, 0, 1, 1, 0)


def lacks_text(region: Region) -> bool:
    return bool(region.points) and not region.text and not region.ignored


def with_texts(model: Model, page: Page) -> Page:
    """Each box that lacks a text gets its reading. The page's confidence is the least of theirs."""
    lacking = {at: region for at, region in enumerate(page.regions) if lacks_text(region)}
    boxes = [
        own if len(own.points) == 4 else Region(points=Region.at(_LEVEL.around(np.array(own.points))).points)
        for own in lacking.values()
    ]
    (read,) = Pipeline.of_regions(model).read([replace(page, regions=boxes)])
    regions = list(page.regions)
    for at, reading in zip(lacking, read.regions, strict=False):
        regions[at] = replace(regions[at], text=reading.text.strip(" "), confidence=reading.confidence)
    least = min((reading.confidence for reading in read.regions), default=0.0)
    return replace(page, regions=regions, confidence=least, error=read.error)


def ranked(pipeline: Pipeline, pages: Iterable[Page], rng: Random) -> Iterator[tuple[Page, float]]:
    """As many readings as there is time for, each with a key to sort it by: a random draw, weighted by doubt.

    The most doubtful alone would be all alike, and often unreadable.
    """
    deadline = time.monotonic() + _SECONDS_TO_RANK
    for page in pipeline.run(pages):
        if not page.error:
            yield page, rng.expovariate(_LEAST_DOUBT - math.log(max(page.confidence, 1e-4)))
        if time.monotonic() > deadline:
            return
