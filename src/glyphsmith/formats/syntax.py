"""Telling a label file by its first bytes, and parsing its JSON or its XML."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError

import numpy as np
from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from glyphsmith.core.files import glimpse
from glyphsmith.core.messages import ImageError

# Whether a file is of a format, by its name and its first bytes.
Recognises = Callable[[Path, bytes], bool]

MOST_NESTING = 100
# What a parser meets in a document of another shape than it expects.
DAMAGE = (AttributeError, LookupError, TypeError, ValueError, OverflowError)

_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?')


class DamagedFileError(ImageError):
    """It costs its own images, and not the data set."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(cause)
        self.line = line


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


def signature(suffixes: str, pattern: str = "") -> Recognises:
    """For files with one of the `suffixes`, whose start has the `pattern`."""
    return lambda file, head: file.suffix.lower()[1:] in suffixes.split() and bool(re.search(pattern, glimpse(head)))


def parse_json(text: str, marks_decimals: bool = False) -> Any:
    """Numbers stay as they were written, and nothing is lost to a repeated key. Raises `json.JSONDecodeError`."""
    if text.count("[") + text.count("{") > MOST_NESTING:
        marks = np.frombuffer(re.sub(r"[^\[\]{}]+", "", _STRING.sub("", text)).encode(), np.uint8)
        if np.where(np.isin(marks, list(b"[{")), 1, -1).cumsum().max(initial=0) > MOST_NESTING:
            raise json.JSONDecodeError(f"it is nested more than {MOST_NESTING} deep", text, 0)
    return (_MARKING_DECODER if marks_decimals else _DECODER).decode(text)


def parse_xml(file: Path) -> Element:
    """Without its namespaces, and without expanding entities. Raises `DamagedFileError`."""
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
        raise DamagedFileError("the file declares XML entities, which are not expanded. Write them out.") from None
    except (ParseError, ValueError, LookupError, OSError) as error:
        cause = f"this is not XML that can be read ({error}). Correct it, or export it again."
        raise DamagedFileError(cause, getattr(error, "position", [None])[0]) from None
    root: Element = element
    return root
