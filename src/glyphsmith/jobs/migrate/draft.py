"""A config in the making. Every old setting ends up carried over or named: none is dropped in silence."""

import glob
import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from glyphsmith.core.messages import RefusedError, printable
from glyphsmith.core.settings.config import config_text, load_settings

NO_CHECKPOINTS = "TensorFlow checkpoints are not imported. Train afresh, or give a Glyphsmith model as --base."
USE_OUT = "Give the run folder as --out."
USE_RESUME = "Give --resume to go on with a run."

# A setting's new name, or that with a function of the old value.
Rule = str | tuple[str, Callable[[Any], Any]]


def is_true(value: Any) -> bool:
    return TypeAdapter(bool).validate_python(value)


def as_list(value: Any) -> list[str]:
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str) for item in items):
        raise ValueError("not a list of texts")
    return items


class Draft:
    def __init__(self, old: Mapping[str, Any], recipe: str, **settings: Any) -> None:
        self._unread = {key: value for key, value in old.items() if value not in (None, "", [], {})}
        self.settings: dict[str, Any] = {"recipe": recipe, "size": "published", **settings}
        self.notes: list[str] = []
        # Settings for files that are not here. They go into the config as comments.
        self._absent: dict[str, Any] = {}

    def take(self, key: str, convert: Callable[[Any], Any] = str) -> Any:
        """An old setting's converted value, which counts as dealt with from now on. None if it was not set."""
        if key not in self._unread:
            return None
        value = self._unread.pop(key)
        try:
            return convert(value)
        except (ValueError, TypeError, KeyError, AttributeError, OverflowError):
            raise RefusedError(f"`{key}` cannot be {value!r:.200}. Correct it, or leave it out.") from None

    def carry(self, rules: Mapping[str, Rule]) -> None:
        for key, rule in rules.items():
            name, convert = (rule, str) if isinstance(rule, str) else rule
            if (value := self.take(key, convert)) is not None:
                try:
                    load_settings(None, {name: value})
                except RefusedError as error:
                    raise RefusedError(f"`{key}` cannot be carried over. {error}") from None
                self.settings[name] = value

    def note_unsupported(self, remedies: Mapping[str, str]) -> None:
        for key, remedy in remedies.items():
            if self.take(key) is not None:
                self.notes.append(f"`{key}` has no equivalent. {remedy}")

    def set_data(self, name: str, paths: Sequence[str] | None, **related: Any) -> None:
        """`data` or `valid`, with the settings that belong to those very paths."""
        if not paths:
            return
        values = {name: list(paths)} | {key: value for key, value in related.items() if value}
        missing = [path for path in paths if not Path(path).exists() and not glob.glob(path, recursive=True)]  # noqa: PTH207
        if missing:
            how = "Name the data after `train`" if name == "data" else "Give --valid"
            self.notes.append(
                f"There is nothing at {missing[0]}, so `{name}` is left as a comment. {how}, or correct it."
            )
            self._absent.update(values)
        else:
            self.settings.update(values)

    def to_yaml(self) -> str:
        self.note_unsupported(dict.fromkeys(self._unread, "It is not one that this program is known to read."))
        comments = [f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in self._absent.items()]
        text = config_text(load_settings(None, self.settings), only_given=True)
        return text + "".join(f"# {printable(line)}\n" for line in comments + self.notes)
