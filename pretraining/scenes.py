"""What the detector is pretrained on: rendered scenes and pages, real ones, and their shares."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from random import Random

import numpy as np

from glyphsmith.synth.fonts import FontPicker
from glyphsmith.synth.pages import PageRenderer
from glyphsmith.synth.renderer import Renderer
from glyphsmith.synth.scenes import SceneRenderer
from glyphsmith.synth.texts import from_pattern
from glyphsmith.synth.typesetting import STACKED
from glyphsmith.text.direction import direction_of
from glyphsmith.training.tasks.detection.patches import Scene
from pretraining import corpus, materials, sheets
from pretraining.real_pages import RealPages, through_camera

_SIZE, _LARGE = (448, 448), (640, 640)
# An image is searched at several sizes, so the detector also meets text that is too small or too large for it.
_SCALES = (0.2, 0.35, 0.5, 2.5) + (1,) * 20
# From afar, a table's column looks like a line that runs downwards.
_SCALES_OF_TABLES = (*_SCALES, 0.12, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4)
_LAYOUTS = ("line",) * 12 + ("rotated", "rotated", "any-angle")
_THROUGH_CAMERA_SHARE = 0.25


def renderers(texts_in_a_scene: tuple[int, int] = (2, 14)) -> tuple[SceneRenderer, PageRenderer]:
    fonts, words = FontPicker(materials.load_fonts()), corpus.Corpus()
    kinds = [
        (6, words.word, ["sign", "sign", "sign", "print", "handwriting"]),
        (3, words.phrase, ["sign", "print"]),
        (2, words.line, ["sign", "print", "receipt", "handwriting"]),
        (3, corpus.with_end_marks(corpus.number), ["sign", "sign", "print", "handwriting"]),
        (3, corpus.registration, ["plate"]),
        (2, corpus.reading, ["seven-segment", "seven-segment", "dot-matrix", "plate"]),
        (1, corpus.serial, ["code", "dot-matrix", "print", "sign"]),
        (2, from_pattern(r"\d|\d|\d|[A-Z]|\d\d"), ["sign", "print", "plate"]),
        (2, corpus.with_end_marks(corpus.figure), ["sign", "print"]),
        (1, from_pattern(r"\d( \d){3,6}"), ["sign", "plate"]),
    ]
    wanted = tuple(Renderer(texts, fonts, styles, _LAYOUTS) for share, texts, styles in kinds for _ in range(share))
    wanted += (Renderer(corpus.stencilled, fonts, ["sign"], [STACKED]),)
    on_paper = ["print"] * 4 + ["old-print", "old-print", "receipt"] + ["handwriting"] * 3
    lines = Renderer(corpus.with_end_marks(words.line), fonts, on_paper)
    return SceneRenderer(wanted, _SIZE, texts_in_a_scene, (8, 64), 0.08, ground=sheets.any_ground), PageRenderer(
        lines, _SIZE, (9, 30)
    )


def _in_other_script(language: str, fonts: FontPicker, most_words: int) -> Renderer:
    words = [word for word in materials.load_words(language)[:5000] if not any(map(str.isascii, word))]
    joint = "" if language in ("zh", "ja") else " "

    def text(rng: Random) -> str:
        return joint.join(rng.choices(words, k=rng.randint(1, most_words)))

    own = FontPicker([font for font in fonts.fonts if all(map(font.claims, "".join(words[:20])))])
    layouts = ("line", "line", STACKED) if not joint else ("line",)
    return Renderer(text, own, ["print", "print", "old-print", "sign"], layouts, direction=direction_of(words))


class Scenes:
    def __init__(self) -> None:
        scenes, pages = renderers()
        fonts = FontPicker(materials.load_fonts_of_other_scripts())
        others = [_in_other_script(language, fonts, 4) for language in materials.OTHER_LANGUAGES]
        sheet, tills = (
            partial(sheets.Sheet, ems=pages.ems),
            replace(pages.lines, styles=["receipt", "receipt", "print"]),
        )
        self._kinds: list[tuple[float, Callable[[Random, bool], Scene], float]] = [
            (33, partial(_rendered, scenes, _SCALES), 0),
            (4, partial(_rendered, replace(scenes, wanted=tuple(others)), _SCALES), 0),
            (3, partial(_rendered, sheets.Screen(pages.lines, _SIZE, (9, 20)), _SCALES), 0),
            *(
                (share, partial(_rendered, renderer, scales), _THROUGH_CAMERA_SHARE)
                for share, renderer, scales in (
                    (11, pages, _SCALES),
                    (10, sheet(pages.lines, _LARGE, layout=sheets.table), _SCALES_OF_TABLES),
                    (2, sheet(pages.lines, _SIZE, layout=sheets.contents), _SCALES),
                    (
                        3,
                        sheet(replace(pages.lines, styles=["print", "old-print"]), _SIZE, layout=sheets.with_initials),
                        _SCALES_OF_TABLES,
                    ),
                    *((4 / len(others), replace(pages, lines=own), _SCALES) for own in others),
                )
            ),
            (4, partial(_rendered, sheet(tills, _SIZE, layout=sheets.till_roll), _SCALES), 0.7),
        ]
        for kind, share, through in (("hand", 15, 0.1), ("print", 4, 0.1), ("unlabelled", 9, 0.4)):
            if real := RealPages(kind, _SCALES):
                self._kinds.append((share, real, through))

    def __call__(self, rng: Random, held_out: bool = False) -> Scene:
        ((_, kind, through),) = rng.choices(self._kinds, [share for share, _, _ in self._kinds])
        scene = kind(rng, held_out)
        return through_camera(scene, rng) if rng.random() < through else scene


def _rendered(renderer: SceneRenderer | PageRenderer, scales: tuple[float, ...], rng: Random, held_out: bool) -> Scene:
    """None comes twice, so any is as good as held out."""
    rendered = renderer.render(rng.getrandbits(60))
    return Scene(rendered.pixels, np.array([text.rectangle.corners() for text in rendered.texts]), np.empty(0), scales)
