"""Rendered scenes and pages as the files of a labelled folder."""

import io
import json
from collections.abc import Iterator
from dataclasses import replace
from random import Random

from PIL import Image

from glyphsmith.synth.pages import PageRenderer
from glyphsmith.synth.renderer import Renderer
from glyphsmith.synth.scenes import RenderedScene, SceneRenderer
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


def whole_files(renderer: SceneRenderer | PageRenderer, count: int) -> Iterator[tuple[str, bytes, str]]:
    """Each image's name and content, and its line of labels.jsonl."""
    for number in range(count):
        name, scene, content = f"{number:0{len(str(count))}}.jpg", renderer.render(number), io.BytesIO()
        Image.fromarray(scene.pixels).save(content, "JPEG", quality=92)
        yield name, content.getvalue(), _labels_line(name, scene)


def _labels_line(name: str, scene: RenderedScene) -> str:
    limits = scene.pixels.shape[1::-1]
    regions = [
        {"text": text, "points": rectangle.corners().clip(0, limits).round(1).tolist()}
        for text, rectangle in scene.texts
    ]
    return json.dumps({"file": name, "regions": regions}, ensure_ascii=False) + "\n"
