"""The rules that a label's text must meet in every format, and the changes that the settings ask for."""

import re
from collections import Counter
from collections.abc import Callable

from glyphsmith.core.messages import count
from glyphsmith.formats.context import Context
from glyphsmith.text.alphabet import normalise, trimmed
from glyphsmith.text.transcripts import MOST_CHARACTERS

MOST_LABEL_CHARACTERS = 10_000

_UNREADABLE = re.compile("[\t\n\r\x00\ud800-\udfff]")
_LINE_END = "Dropped the line break at the end of {}."


class LabelRules:
    """For one data set. It counts what it changes."""

    def __init__(self, context: Context, keep_outside_charset: bool) -> None:
        settings, charset = context.settings, context.charset
        # A whole image's transcript may have no line breaks.
        self._most, self._pieces = (MOST_CHARACTERS, "parts") if context.whole else (MOST_LABEL_CHARACTERS, "lines")
        self._charset = None if keep_outside_charset else charset
        # Each by its note.
        self._rewrites: dict[str, Callable[[str], str]] = {}
        self._changed: Counter[str] = Counter()
        if settings.trim_labels:
            self._rewrites["Brought {} to their text without spaces at its ends."] = trimmed
        if settings.label_case in ("lower", "upper"):
            self._rewrites[f"Brought {{}} to {settings.label_case} case."] = getattr(str, settings.label_case)
        if charset:
            self._rewrites["Brought {} to the case or the forms of the `charset`."] = charset.rewrite

    def apply(self, text: str) -> tuple[str, str | None]:
        """The label in NFC, and why it cannot be used, if it cannot."""
        # Pressing Enter in a labelling tool leaves one, and so does a script that reads its labels by lines.
        if text.endswith(("\n", "\r")):
            text = text.rstrip("\r\n")
            self._changed[_LINE_END] += 1
        if len(text) > self._most:
            cause = f"the label has {len(text):,} characters, and the limit is {self._most:,}"
            return text[: self._most], f"{cause}. Cut the image into {self._pieces}."
        if _UNREADABLE.search(text):
            cause = "the label has a line break, a tab or a broken character"
            return text.encode(errors="replace").decode(), f"{cause}. Give one line of plain text."
        text = normalise(text)
        for note, rewrite in self._rewrites.items():
            if (rewritten := normalise(rewrite(text))) != text:
                text = rewritten
                self._changed[note] += 1
        return text, self._charset.objection(text) if self._charset else None

    def notes(self) -> list[str]:
        used = (note for note in (_LINE_END, *self._rewrites) if self._changed[note])
        return [note.format(count(self._changed[note], "label")) for note in used]
