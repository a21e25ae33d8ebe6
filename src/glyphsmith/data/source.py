"""Moved."""

from typing import Any

from glyphsmith.data.dataset import load_datasets
from glyphsmith.data.label_rules import MOST_LABEL_CHARACTERS as MOST_LABEL_CHARACTERS


def read_source(path: Any, settings: Any) -> Any:
    return load_datasets([path], settings, opened="none")[0]
