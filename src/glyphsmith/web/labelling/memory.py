"""What `label` keeps in a folder from one start to the next, besides its journal. All of it can be made again."""

import hashlib
import json
import os
import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from glyphsmith.core.errors import GlyphsmithError
from glyphsmith.core.files import write_whole
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.web.labelling.labels import Label


class Memory:
    def __init__(self, folder: Path, whole: bool) -> None:
        self._home = folder / ".labelling" / ("whole" if whole else "crops")
        self._model = self._home / "model.onnx"

    def identity(self) -> str:
        """It differs for a copy of the folder, and for other images that are later put in its place."""
        mark = self._read("folder.json").get("mark")
        if not isinstance(mark, str):
            mark = secrets.token_hex(8)
            self._write("folder.json", {"mark": mark})
        return _digest(os.fsencode(self._home.resolve()) + mark.encode())

    def port(self) -> int | None:
        port = self._read("address.json").get("port")
        return port if isinstance(port, int) and 0 < port < 1 << 16 else None

    def keep_port(self, port: int) -> None:
        """A browser keeps what was typed under the page's address, so that should stay the same."""
        self._write("address.json", {"port": port})

    def model(self, base: ModelFile) -> tuple[ModelFile, dict[str, Label]] | None:
        """The last one that was trained from this base, with the labels that it learned."""
        learned = self._read("learned.json")
        if learned.get("base") != _digest(base.content):
            return None
        try:
            return ModelFile(self._model), learned["labels"]
        except GlyphsmithError:
            return None

    def keep_model(self, model: ModelFile, base: ModelFile, labels: Mapping[str, Label]) -> ModelFile:
        write_whole(self._model, model.content)
        self._write("learned.json", {"base": _digest(base.content), "labels": labels})
        return ModelFile(self._model, content=model.content)

    def _read(self, name: str) -> dict[str, Any]:
        try:
            return dict(json.loads((self._home / name).read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}

    def _write(self, name: str, facts: Mapping[str, object]) -> None:
        write_whole(self._home / name, json.dumps(facts))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
