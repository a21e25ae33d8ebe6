"""A labelled region as a checkpoint holds it."""

from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator

from glyphsmith.document.page import Region


def _from_json(stored: Region | dict[str, Any]) -> Region:
    if isinstance(stored, Region):
        return stored
    flags = {key: stored.get(key, False) for key in ("ignored", "is_model_labelled")}
    return Region(stored["text"] or "", points=tuple((x, y) for x, y in stored["corners"] or ()), **flags)


def _to_json(region: Region) -> dict[str, Any]:
    return {
        "text": region.text or None,
        "corners": region.points or None,
        "ignored": region.ignored,
        "is_model_labelled": region.is_model_labelled,
    }


StoredRegion = Annotated[Region, PlainValidator(_from_json), PlainSerializer(_to_json)]
