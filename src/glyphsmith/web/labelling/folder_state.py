"""What `label` keeps in a folder from one start to the next, besides the labels."""

import hashlib
import json
import os
import secrets
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from glyphsmith.core.files import append_whole, write_whole
from glyphsmith.core.messages import GlyphsmithError
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.web.labelling.labels import Label


@dataclass(frozen=True)
class Decision:
    """As the browser sends it, and as the journal keeps it: the fields' names are part of both formats.

    `was` is the label that the page showed, if any. `restore` puts `text` back, or no label if it is None.
    """

    file: str
    action: Literal["label", "skip", "unreadable", "restore"]
    text: Label | None = None
    was: Label | None = None
    suggested: Label | None = None
    # By this, a decision that arrives again is known, and takes effect only once.
    id: Annotated[str, Field(min_length=1, max_length=100)] | None = None
    # Whether it was shown as a suspect, which may have been before a restart.
    in_review: bool | None = None
    # The row that left the label file, with all its columns.
    removed_row: str | None = None


class Journal:
    """Every decision, in a file that only grows. It holds the skips and the unreadable marks, and a copy of each label.

    `latest` has each file's last decision, the oldest first. `decided` has its last one that is no skip.
    """

    def __init__(self, folder: Path, whole: bool) -> None:
        self._path = folder / (".labelling-whole.jsonl" if whole else ".labelling.jsonl")
        self.latest: dict[str, Decision] = {}
        self.decided: dict[str, Decision] = {}
        self.removed_rows: dict[str, str] = {}
        self.ids: set[str] = set()
        content = self._path.read_bytes() if self._path.exists() else b""
        for line in content.splitlines():
            # A crash can leave half a line.
            with suppress(ValueError, TypeError):
                self._remember(Decision(**json.loads(line)))
        # The next decision must not join such half a line.
        self._line_break = "\n" if content and not content.endswith(b"\n") else ""

    def add(self, decision: Decision) -> None:
        append_whole(self._path, self._line_break + json.dumps(vars(decision), ensure_ascii=False) + "\n")
        self._line_break = ""
        self._remember(decision)

    def _remember(self, decision: Decision) -> None:
        self.latest.pop(decision.file, None)
        self.latest[decision.file] = decision
        if decision.action != "skip":
            self.decided[decision.file] = decision
        if decision.id:
            self.ids.add(decision.id)
        if decision.removed_row:
            self.removed_rows[decision.file] = decision.removed_row


class FolderState:
    """The model can be made again, so its folder may be deleted.

    The address lies apart from it: a browser keeps unsaved work under the page's port and the folder's identity.
    """

    def __init__(self, folder: Path, whole: bool) -> None:
        self._home = folder / ".labelling" / ("whole" if whole else "crops")
        self._model, self._learned = self._home / "model.onnx", self._home / "learned.json"
        self._address_file = folder / (".labelling-whole.address" if whole else ".labelling.address")

    def identity(self) -> str:
        """It differs for a copy of the folder, and for other images that are later put in its place."""
        if not isinstance(mark := self._address().get("mark"), str):
            mark = secrets.token_hex(8)
        self.keep_address(mark=mark)
        return _digest(os.fsencode(self._home.resolve()) + mark.encode())

    def port(self) -> int | None:
        port = self._address().get("port")
        return port if isinstance(port, int) and 0 < port < 1 << 16 else None

    def keep_address(self, **changes: object) -> None:
        if (address := self._address() | changes) != _read(self._address_file):
            write_whole(self._address_file, json.dumps(address))

    def model(self, base: ModelFile) -> tuple[ModelFile, dict[str, Label]] | None:
        """The last one that was trained from this base, with the labels that it learned."""
        learned = _read(self._learned)
        if learned.get("base") != _digest(base.content):
            return None
        try:
            return ModelFile(self._model), learned["labels"]
        except GlyphsmithError:
            return None

    def keep_model(self, model: ModelFile, base: ModelFile, labels: Mapping[str, Label]) -> ModelFile:
        write_whole(self._model, model.content)
        write_whole(self._learned, json.dumps({"base": _digest(base.content), "labels": labels}))
        return ModelFile(self._model, content=model.content)

    def _address(self) -> dict[str, Any]:
        # Earlier releases kept it beside the model.
        return _read(self._address_file) or _read(self._home / "folder.json") | _read(self._home / "address.json")


def _read(file: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(file.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
