"""Every decision, in a file that only grows. It holds the skips and the unreadable marks, and a copy of each label."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from glyphsmith.core.files import append_whole

FILE_NAME = ".labelling.jsonl"


@dataclass(frozen=True)
class Entry:
    file: str
    action: str
    text: str | None = None
    was: str | None = None
    suggested: str | None = None


class Journal:
    """`latest` has each file's last entry, the oldest first."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / FILE_NAME
        self.latest: dict[str, Entry] = {}
        content = self._path.read_bytes() if self._path.exists() else b""
        for line in content.splitlines():
            # A crash can leave half a line.
            with suppress(ValueError, TypeError):
                self._remember(Entry(**json.loads(line)))
        # The next entry must not join such half a line.
        self._line_break = "\n" if content and not content.endswith(b"\n") else ""

    def add(self, entry: Entry) -> None:
        append_whole(self._path, self._line_break + json.dumps(asdict(entry), ensure_ascii=False) + "\n")
        self._line_break = ""
        self._remember(entry)

    def action_on(self, file: str) -> str | None:
        return self.latest[file].action if file in self.latest else None

    def _remember(self, entry: Entry) -> None:
        self.latest.pop(entry.file, None)
        self.latest[entry.file] = entry
