"""Parsing JSON from a label file: numbers stay as they were written, and nothing is lost to a repeated key."""

import json
import re
from typing import Any

import numpy as np

MOST_NESTING = 100

_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?')


class Object(dict[str, Any]):
    """`pairs` has every entry, also where a key is repeated."""

    __slots__ = ("pairs",)

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self.pairs = pairs


class DecimalNumber(str):
    """As it was written, and not in quotation marks."""

    __slots__ = ()


_DECODER, _MARKING_DECODER = (
    json.JSONDecoder(parse_int=str, parse_float=kind, parse_constant=str, object_pairs_hook=Object)
    for kind in (str, DecimalNumber)
)


def parse_json(text: str, marks_decimals: bool = False) -> Any:
    """Raises `json.JSONDecodeError`."""
    if text.count("[") + text.count("{") > MOST_NESTING:
        marks = np.frombuffer(re.sub(r"[^\[\]{}]+", "", _STRING.sub("", text)).encode(), np.uint8)
        if np.where(np.isin(marks, list(b"[{")), 1, -1).cumsum().max(initial=0) > MOST_NESTING:
            raise json.JSONDecodeError(f"it is nested more than {MOST_NESTING} deep", text, 0)
    return (_MARKING_DECODER if marks_decimals else _DECODER).decode(text)
