"""From what a line shows to its label. Real and rendered lines follow the same conventions."""

import re
import unicodedata

from pretraining.corpus import ALPHABET

# In transcriptions, `^` stands before raised letters, and `¬` for the hyphen at a line's end.
_TRANSCRIBED = str.maketrans({"^": None, "¬": "-", "⸗": "-", "ꝛ": "r"})
_TYPOGRAPHIC = str.maketrans(
    {"…": "...", "·": ".", "ﬁ": "fi", "ﬂ": "fl"}
    | dict.fromkeys("’‘ʼ", "'")
    | dict.fromkeys("“”„", '"')
    | dict.fromkeys("–—‐−", "-")
)
# What the editors added, struck out or could not read.
_EDITORIAL = re.compile(r"[\[\]{}<>|#_]|\?\?|xxx", re.I)
# Leaders, and rules that are made of signs.
_FILLER = re.compile(r"([-.=_])( ?\1){3,}")
_KNOWN = frozenset(ALPHABET)
_LONGEST = 120


def label_for(shown: str) -> str:
    """With the signs of a keyboard, and without leaders."""
    return " ".join(_FILLER.sub(" ", shown.translate(_TYPOGRAPHIC)).split())


def plain_label(transcription: str) -> str | None:
    """None if it cannot be told what the line shows, or if the built-in alphabet lacks a character."""
    label = label_for(unicodedata.normalize("NFC", transcription).translate(_TRANSCRIBED))
    is_usable = 0 < len(label) <= _LONGEST and _KNOWN.issuperset(label) and not _EDITORIAL.search(label)
    return label if is_usable else None
