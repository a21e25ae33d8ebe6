"""Font files: finding them, knowing which characters each can truly render, and picking one for a text."""

import logging
import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from io import BytesIO
from pathlib import Path
from random import Random
from typing import Literal
from unicodedata import category

import cv2
import numpy as np
from fontTools import agl
from fontTools.ttLib import TTFont
from PIL import Image, ImageDraw, ImageFont

from glyphsmith.core.messages import GlyphsmithError, RefusedError
from glyphsmith.media.loading import Pixels
from glyphsmith.text.direction import Direction

Kind = Literal["plain", "mono", "display", "hand", "old"]

# All text is rendered at this size in pixels, and scaled afterwards.
EM = 48

_SUFFIXES = (".ttf", ".otf", ".ttc", ".otc", ".woff")
_PICTURE_NAMES = re.compile(r"symbol|dingbat|dings|icon|emoji|math|barcode|awesome|ornament|d050000l|lastresort", re.I)
_KIND_NAMES: dict[Kind, str] = {
    "old": r"fraktur|blackletter|gotisch|textur|schwabach|rotunda|old ?english",
    "hand": r"hand|script|cursiv|brush|comic|callig|chancery",
    "mono": r"mono|courier|consol|typewriter|\bcode\b|\bocr",
}
_PANOSE_KINDS: dict[int, Kind] = {3: "hand", 4: "display"}
_PANOSE_PICTURES = 5
# Random tries find a font for common text at once. After these, every font is asked.
_TRIES = 12

# fontTools logs every harmless oddity of a font.
logging.getLogger("fontTools").setLevel(logging.CRITICAL)


@dataclass(frozen=True, slots=True)
class Stamp:
    """Ink from 0 to 255. `left` and `top` count from the pen's place on the baseline."""

    ink: Pixels
    left: int
    top: int
    advance: float


class Font:
    """A font file, or without `path` the font that comes with Pillow. Raises `RefusedError` if it is unreadable."""

    def __init__(self, path: Path | None = None, kind: Kind | None = None) -> None:
        self.path = path
        self.name = str(path or "Pillow's own font")
        try:
            self.family = _face(path).getname()[0] or self.name
            with self._tables() as tables:
                panose = tables["OS/2"].panose.bFamilyType if "OS/2" in tables else 0
        except Exception as error:  # FreeType and fontTools raise many types on damaged data.
            raise RefusedError(
                f"{self.name} is not a font that can be used ({error}). Give a TrueType or OpenType file."
            ) from error
        by_name = (kind for kind, names in _KIND_NAMES.items() if re.search(names, self.family, re.I))
        self.kind: Kind = kind or next(by_name, _PANOSE_KINDS.get(panose, "plain"))
        self.is_pictures = panose == _PANOSE_PICTURES or bool(_PICTURE_NAMES.search(self.family))
        self._glyphs: dict[str, Stamp] = {}
        self._renderable: dict[str, bool] = {}

    def claims(self, char: str) -> bool:
        """By the font's own table, which is quick to ask but may be wrong. Joiners steer shaping, and need no glyph."""
        return char in self._mapped or category(char) == "Cf"

    def covers(self, text: str) -> bool:
        return all(self._renderable.get(char) or self._can_render(char) for char in text)

    def glyph(self, char: str) -> Stamp:
        if char not in self._glyphs:
            self._glyphs[char] = self.render(char if char in self._mapped else "")
        return self._glyphs[char]

    def render(self, text: str, direction: Direction | None = None) -> Stamp:
        """With kerning and shaping, which costs some twenty times as much as placing cached glyphs."""
        face = _face(self.path)
        left, top, right, bottom = map(int, face.getbbox(text, anchor="ls", direction=direction))
        image = Image.new("L", (max(1, right - left), max(1, bottom - top)))
        ImageDraw.Draw(image).text((-left, -top), text, 255, face, anchor="ls", direction=direction)
        return Stamp(np.asarray(image), left, top, face.getlength(text, direction=direction))

    def _tables(self) -> TTFont:
        if self.path:
            return TTFont(self.path, fontNumber=0, lazy=True)
        return TTFont(BytesIO(_face(None).font_bytes), lazy=True)

    @cached_property
    def _mapped(self) -> frozenset[str]:
        try:
            with self._tables() as tables:
                names = tables.getBestCmap() or {}
        except Exception:  # A damaged table leaves a font that covers nothing, which is reported as such.
            return frozenset()
        # An old font for another script, or of pictures, keeps its own shapes at the codes of Latin letters.
        if any(agl.toUnicode(names.get(ord(char), char)) not in (char, char.upper(), "") for char in "Aab"):
            return frozenset(chr(code) for code in names if code > 0x2FF)
        return frozenset(chr(code) for code, name in names.items() if name != ".notdef")

    def _can_render(self, char: str) -> bool:
        if char not in self._renderable:
            try:
                self._renderable[char] = self.claims(char) and (category(char) == "Cf" or self._has_true_glyph(char))
            except OSError:  # FreeType cannot load this outline.
                self._renderable[char] = False
        return self._renderable[char]

    def _has_true_glyph(self, char: str) -> bool:
        """Fonts also map characters to nothing, to their missing-glyph box, or to the capital letter."""
        ink = self.glyph(char).ink
        if char == " ":
            return not ink.any()
        if not ink.any() or np.array_equal(ink, self._missing_glyph):
            return False
        return not (char.islower() and ord(char) < 0x250 and self._has_capitals_only)

    @cached_property
    def _missing_glyph(self) -> Pixels:
        return self.render("\U0010fffd").ink

    @cached_property
    def _has_capitals_only(self) -> bool:
        letters = "abdehr"
        if not all(self.glyph(char).ink.any() for char in letters + letters.upper()):
            return False
        return sum(_likeness(self.glyph(char).ink, self.glyph(char.upper()).ink) > 0.75 for char in letters) > 3


def _likeness(first: Pixels, second: Pixels) -> float:
    """The correlation of two shapes, whatever their sizes."""
    shapes = []
    for ink in (first, second):
        x, y, width, height = cv2.boundingRect(ink)
        shapes.append(cv2.resize(ink[y : y + height, x : x + width], (10, 10), interpolation=cv2.INTER_AREA))
    return float(cv2.matchTemplate(shapes[0], shapes[1], cv2.TM_CCOEFF_NORMED)[0, 0])


# Opening a face is slow, but on Windows an open one can hold one of a few hundred file handles.
@lru_cache(maxsize=400 if sys.platform == "win32" else 4000)
def _face(path: Path | None) -> ImageFont.FreeTypeFont:
    if path:
        return ImageFont.FreeTypeFont(path, EM)
    default = ImageFont.load_default(EM)
    assert isinstance(default, ImageFont.FreeTypeFont)
    return default


def named_fonts(paths: Sequence[Path]) -> list[Font]:
    """Font files, and the fonts in folders."""
    fonts: list[Font] = []
    for path in paths:
        if not path.exists():
            raise RefusedError(f"There is no font at {path}. Give a font file, or a folder of them.")
        files = font_files(path) if path.is_dir() else [path]
        if not files:
            raise RefusedError(f"{path} holds no font. Give a folder with {', '.join(_SUFFIXES)} files.")
        fonts += map(Font, files)
    return fonts


def system_fonts() -> list[Font]:
    """Pillow's own font, and the installed fonts for text."""
    fonts = [Font()]
    for file in dict.fromkeys(file.resolve() for folder in _system_folders() for file in font_files(folder)):
        # Nobody asked for a font that cannot be used, such as a bitmap font, so that is no error.
        with suppress(RefusedError):
            fonts.append(Font(file))
    return [font for font in fonts if not font.is_pictures]


def font_files(folder: Path) -> list[Path]:
    return sorted(
        file for file in folder.rglob("*") if file.suffix.lower() in _SUFFIXES and not file.name.startswith(".")
    )


def _system_folders() -> Iterator[Path]:
    home = Path.home()
    if sys.platform == "win32":
        yield Path(os.environ.get("WINDIR", "C:/Windows"), "Fonts")
        yield home / "AppData/Local/Microsoft/Windows/Fonts"
    elif sys.platform == "darwin":
        yield from (Path("/System/Library/Fonts"), Path("/Library/Fonts"), home / "Library/Fonts")
    else:
        shared = (os.environ.get("XDG_DATA_DIRS") or "/usr/local/share:/usr/share").split(":")
        yield from (Path(folder, "fonts") for folder in shared if folder)
        yield from (Path(os.environ.get("XDG_DATA_HOME") or home / ".local/share", "fonts"), home / ".fonts")


class UnrenderableError(GlyphsmithError):
    """The fonts or the style lack a character of the text."""


class FontPicker:
    """Families are equally likely, so that one with twenty weights does not crowd out the rest."""

    def __init__(self, fonts: Sequence[Font]) -> None:
        self.fonts = fonts
        self._claims: dict[str, frozenset[int]] = {}
        families: dict[Kind, dict[str, list[Font]]] = defaultdict(lambda: defaultdict(list))
        for font in fonts:
            families[font.kind][font.family].append(font)
        self._families = {kind: list(by_name.values()) for kind, by_name in families.items()}

    def pick(self, text: str, kinds: Mapping[Kind, float], rng: Random) -> Font:
        """A font of one of `kinds`, by their weights; failing that, of any kind."""
        present = [kind for kind in kinds if kind in self._families]
        if present:
            for kind in rng.choices(present, [kinds[kind] for kind in present], k=_TRIES):
                font = rng.choice(rng.choice(self._families[kind]))
                if font.covers(text):
                    return font
        claiming = [self.fonts[index] for index in sorted(frozenset.intersection(*map(self._claiming, set(text))))]
        for candidates in ([font for font in claiming if font.kind in kinds], claiming):
            while candidates:
                font = candidates.pop(rng.randrange(len(candidates)))
                if font.covers(text):
                    return font
        raise UnrenderableError(text)

    def _claiming(self, char: str) -> frozenset[int]:
        if char not in self._claims:
            self._claims[char] = frozenset(index for index, font in enumerate(self.fonts) if font.claims(char))
        return self._claims[char]

    def lacking(self, text: str) -> list[str]:
        """The characters that no font has."""
        return [char for char in sorted(set(text)) if not any(font.covers(char) for font in self.fonts)]
