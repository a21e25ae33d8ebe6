"""What a run remembers besides the loop's state. A checkpoint stores each field by its name or its alias."""

from typing import Annotated, Any

from pydantic import BaseModel, Field, PlainSerializer, PlainValidator, TypeAdapter

from glyphsmith.document.page import Page, Problem, Region
from glyphsmith.document.stored import StoredRegion
from glyphsmith.evaluation.results import ValidationPoint
from glyphsmith.formats.image_paths import ImageFile

_REGIONS = TypeAdapter(list[StoredRegion])


def _from_json(stored: dict[str, Any]) -> Page:
    """Without a digest, it is opened when it is needed, and one that has gone costs only itself."""
    file, regions = stored["file"], _REGIONS.validate_python(stored.get("boxes", [])) or [Region(stored["text"])]
    return Page(file, ImageFile(file), regions, "--unlabelled", width=stored["width"], height=stored["height"])


def _to_json(page: Page) -> dict[str, Any]:
    boxes = _REGIONS.dump_python([region for region in page.regions if region.points])
    text = "" if boxes else page.text
    return {"file": page.name, "text": text, "width": page.width, "height": page.height, "boxes": boxes}


PseudoLabelled = Annotated[Page, PlainValidator(_from_json), PlainSerializer(_to_json)]


class AlignmentState(BaseModel):
    done: int = 0
    # So many pages have been searched, counting those that came round again.
    looked_at: int = 0
    boxes: dict[int, list[StoredRegion]] = {}


class SelfTrainingState(BaseModel):
    done: int = 0
    # The last step that had learned from labels alone.
    first_step: int | None = None
    # So many files have been opened, counting those that came round again.
    opened: int = 0
    labels: list[PseudoLabelled] = []
    # Each file counts once.
    unreadable: int = 0
    copies: int = 0


class History(BaseModel):
    points: list[ValidationPoint] = Field([], alias="history")
    # The samples that turned out to be unusable, in any process, up to the last validation.
    problems: list[Problem] = []
    # The weights that a warm start did not supply.
    left_new: list[str] = []
    self_training: SelfTrainingState = Field(default_factory=SelfTrainingState, alias="rounds")
    alignment: AlignmentState = Field(default_factory=AlignmentState, alias="placed")
