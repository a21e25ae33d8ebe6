"""Parsing XML from a label file, without its namespaces and without expanding entities."""

from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from glyphsmith.data.json_text import MOST_NESTING
from glyphsmith.document.page import Problem


def parse_xml(file: Path) -> Element | Problem:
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
