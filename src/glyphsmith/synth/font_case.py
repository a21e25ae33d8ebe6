"""Choosing a font that can draw a given text."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from random import Random

from glyphsmith.core.errors import GlyphsmithError
from glyphsmith.synth.fonts import Font, Kind

# Random tries find a font for common text at once. After these, every font is asked.
_TRIES = 12


class UndrawableError(GlyphsmithError):
    """The fonts or the style lack a character of the text."""


class FontCase:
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
        raise UndrawableError(text)

    def _claiming(self, char: str) -> frozenset[int]:
        if char not in self._claims:
            self._claims[char] = frozenset(index for index, font in enumerate(self.fonts) if font.claims(char))
        return self._claims[char]

    def lacking(self, text: str) -> list[str]:
        """The characters that no font has."""
        return [char for char in sorted(set(text)) if not any(font.covers(char) for font in self.fonts)]
