"""Rendered scenes and pages as the files of a labelled folder."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from random import Random

from glyphsmith.document.page import Page
from glyphsmith.media.image_formats import as_jpeg
from glyphsmith.synth.pages import PageRenderer
from glyphsmith.synth.renderer import Renderer
from glyphsmith.synth.scenes import SceneRenderer
from glyphsmith.synth.texts import from_pattern

_OTHER_WORDS = "[A-Z]?[a-z]{3,9}"
# In text heights: about what the longest text needs, with its margins.
_ROOM_FOR_A_CHARACTER = 0.9


def scenes_of(renderer: Renderer, size: tuple[int, int] | None) -> SceneRenderer:
    """`renderer.height` is that of the largest texts, as far as they fit."""
    width, height = size or (640, 480)
    rng = Random(renderer.seed)
    trial = [renderer.texts(rng) for _ in range(100)]
    most = min(renderer.height, height / 4, width / (_ROOM_FOR_A_CHARACTER * max(map(len, trial)) + 2))
    others = None
    # Unlabelled words would contradict labelled ones that look the same.
    if not any(char.islower() for text in trial for char in text) and not renderer.fonts.lacking("az"):
        others = replace(
            renderer, texts=from_pattern(_OTHER_WORDS), styles=("sign",), layouts=("line",), direction="ltr"
        )
    return SceneRenderer((renderer,), (width, height), heights=(0.4 * most, most), others=others, seed=renderer.seed)


def pages_of(renderer: Renderer, size: tuple[int, int] | None) -> PageRenderer:
    """`renderer.height` is about that of a line with the space round it."""
    return PageRenderer(renderer, size or (900, 1200), (0.38 * renderer.height, 0.62 * renderer.height), renderer.seed)


def whole_files(renderer: SceneRenderer | PageRenderer, count: int) -> Iterator[tuple[str, bytes, Page]]:
    """Each image's name, content and label."""
    for number in range(count):
        scene = renderer.render(number)
        inside = partial(_inside, *scene.pixels.shape[1::-1])
        page = Page(regions=[text.moved(inside) for text in scene.texts])
        yield f"{number:0{len(str(count))}}.jpg", as_jpeg(scene.pixels), page


def _inside(width: int, height: int, x: float, y: float) -> tuple[float, float]:
    return min(max(0, x), width), min(max(0, y), height)
