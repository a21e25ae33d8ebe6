"""Every decision, in a file that only grows. It holds the skips and the unreadable marks, and a copy of each label."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from glyphsmith.core.files import append_whole
from glyphsmith.web.labelling.labels import Label


@dataclass(frozen=True)
class JournalEntry:
    """The fields' names are part of the journal's format."""

    file: str
    action: str
    text: Label | None = None
    was: Label | None = None
    suggested: Label | None = None
    # By this, a decision that arrives again is known.
    id: str | None = None
    in_review: bool = False
    # The row that left the label file, with all its columns.
    removed_row: str | None = None


class Journal:
    """`latest` has each file's last entry, the oldest first. `decided` has its last one that is no skip."""

    def __init__(self, folder: Path, whole: bool) -> None:
        self._path = folder / (".labelling-whole.jsonl" if whole else ".labelling.jsonl")
        self.latest: dict[str, JournalEntry] = {}
        self.decided: dict[str, JournalEntry] = {}
        self.removed_rows: dict[str, str] = {}
        self.ids: set[str] = set()
        content = self._path.read_bytes() if self._path.exists() else b""
        for line in content.splitlines():
            # A crash can leave half a line.
            with suppress(ValueError, TypeError):
                self._remember(JournalEntry(**json.loads(line)))
        # The next entry must not join such half a line.
        self._line_break = "\n" if content and not content.endswith(b"\n") else ""

    def add(self, entry: JournalEntry) -> None:
        append_whole(self._path, self._line_break + json.dumps(vars(entry), ensure_ascii=False) + "\n")
        self._line_break = ""
        self._remember(entry)

    def _remember(self, entry: JournalEntry) -> None:
        self.latest.pop(entry.file, None)
        self.latest[entry.file] = entry
        if entry.action != "skip":
            self.decided[entry.file] = entry
        if entry.id:
            self.ids.add(entry.id)
        if entry.removed_row:
            self.removed_rows[entry.file] = entry.removed_row
