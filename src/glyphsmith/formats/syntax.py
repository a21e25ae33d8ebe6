"""The JSON and the XML of label files."""

import json
import re
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError

import numpy as np
from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from glyphsmith.document.page import Problem

MOST_NESTING = 100
# What a parser meets in a document of another shape than it expects.
DAMAGE = (AttributeError, LookupError, TypeError, ValueError, OverflowError)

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
    """Numbers stay as they were written, and nothing is lost to a repeated key. Raises `json.JSONDecodeError`."""
    if text.count("[") + text.count("{") > MOST_NESTING:
        marks = np.frombuffer(re.sub(r"[^\[\]{}]+", "", _STRING.sub("", text)).encode(), np.uint8)
        if np.where(np.isin(marks, list(b"[{")), 1, -1).cumsum().max(initial=0) > MOST_NESTING:
            raise json.JSONDecodeError(f"it is nested more than {MOST_NESTING} deep", text, 0)
    return (_MARKING_DECODER if marks_decimals else _DECODER).decode(text)


def parse_xml(file: Path) -> Element | Problem:
    """Without its namespaces, and without expanding entities."""
    depth = 0
    try:
        with file.open("rb") as content:
            for event, element in iterparse(content, ("start", "end")):
                depth += 1 if event == "start" else -1
                if depth > MOST_NESTING:
                    raise ValueError(f"it is nested more than {MOST_NESTING} deep")
                # Each version of a format has its own namespace.
                element.tag = element.tag.rpartition("}")[2]
    except DefusedXmlException:
        return Problem(str(file), None, "the file declares XML entities, which are not expanded. Write them out.")
    except (ParseError, ValueError, LookupError, OSError) as error:
        line = getattr(error, "position", [None])[0]
        return Problem(str(file), line, f"this is not XML that can be read ({error}). Correct it, or export it again.")
    root: Element = element
    return root
