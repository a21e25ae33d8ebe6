"""The package's logger, and helpers that put users' text and figures into messages."""

import logging
import unicodedata
from collections.abc import Sequence

log = logging.getLogger("glyphsmith")
log.setLevel(logging.INFO)

_CONTROL_CATEGORIES = {"Cc", "Cs", "Zl", "Zp"}


def printable(text: str) -> str:
    """Spell out control characters, so that a label or a file name cannot drive the terminal."""
    return "".join(ascii(char)[1:-1] if unicodedata.category(char) in _CONTROL_CATEGORIES else char for char in text)


class MessageFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:  # noqa: N802
        record.message = ("Warning: " if record.levelno >= logging.WARNING else "") + printable(record.message)
        return super().formatMessage(record)


def list_characters(characters: Sequence[str], most: int = 80) -> str:
    """For example `3 (A B U+0020)`. Characters that leave no mark are given by code point."""
    shown = [char if char.isprintable() and char != " " else f"U+{ord(char):04X}" for char in characters[:most]]
    if len(characters) > most:
        shown.append("...")
    return f"{len(characters):,} ({' '.join(shown)})" if shown else "0"


def list_names(names: Sequence[str], most: int = 12) -> str:
    """For example `2 (cat, dog)`."""
    return f"{len(names):,} ({', '.join([*names[:most], *['...'] * (len(names) > most)])})" if names else "0"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    whole = round(seconds)
    if whole < 180:
        return f"{seconds:.1f} s" if 0 < seconds < 10 else f"{whole} s"
    minutes = round(seconds / 60)
    return f"{minutes} min" if minutes < 120 else f"{minutes // 60} h {minutes % 60} min"
