"""What a model file says about itself: everything, besides the graph, that reading or further training needs."""

import json
import mmap
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from glyphsmith._version import __version__
from glyphsmith.core.errors import RefusedError
from glyphsmith.core.files import check_format_version
from glyphsmith.media.preprocessing import Preprocessing
from glyphsmith.reading.calibration import Calibration
from glyphsmith.reading.shapes import Shapes
from glyphsmith.text.direction import Direction

# A model is written in the lowest version that can say what it needs, so that earlier releases go on reading it.
FORMAT_VERSION = 2
METADATA_KEY = "glyphsmith"
# Apart from the rest, since a reader of version 1 refuses any key that it does not know there.
_SHAPES_KEY = "glyphsmith.shapes"
_RAPIDOCR_KEY = "character"
MODEL_FILE = "model.onnx"
INPUT_NAME = "crops"
OUTPUT_NAME = "log_probs"
# What a `steps` graph takes and gives besides those two.
STEP_INPUTS = ("memory", "state", "previous")
STEP_OUTPUTS = ("new_memory", "new_state", "attention")

OutputKind = Literal["ctc", "class", "steps"]


def is_model_file(path: Path) -> bool:
    """Whether Glyphsmith exported it, in any form."""
    if path.is_symlink() or not path.is_file() or not path.stat().st_size:
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        marks = (b'"written_by":"glyphsmith', b"steps_for_each_aspect")
        # An ONNX file starts with its version, as field 1.
        return content[:1] == b"\x08" and any(content.rfind(mark) >= 0 for mark in marks)


class Architecture(BaseModel):
    """An encoder's name, and the arguments that build it and its head again."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str
    options: dict[str, Any] = {}


class Constraint(BaseModel):
    """A reading must keep to all that is set."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    allow: str | None = None
    pattern: str | None = None
    lexicon: tuple[str, ...] | None = Field(None, min_length=1)


class LanguageModel(BaseModel):
    """In a search, each symbol's probability under the n-grams is raised to `weight`, and gets `bonus` nats."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    grams: str
    weight: float = Field(ge=0, le=10)
    bonus: float = Field(ge=-10, le=10)


class ModelSpec(BaseModel):
    """A classifier's `alphabet` holds the names of its classes. Only a `steps` model has a `max_length`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    format_version: int = 1
    written_by: str = f"glyphsmith {__version__}"
    architecture: Architecture
    output: OutputKind
    alphabet: tuple[str, ...]
    direction: Direction
    preprocessing: Preprocessing
    max_length: int = Field(0, ge=0, le=10_000)
    beam_width: int = Field(1, ge=1, le=100)
    calibration: Calibration | None = None
    constraint: Constraint | None = None
    language: LanguageModel | None = None
    shapes: Shapes | None = None

    @model_validator(mode="after")
    def _has_version_for_its_keys(self) -> Self:
        if self.preprocessing.turn or self.direction == "visual":
            object.__setattr__(self, "format_version", FORMAT_VERSION)
        return self

    def to_metadata(self) -> dict[str, str]:
        unused = {"shapes": True} | ({} if self.preprocessing.turn else {"preprocessing": {"turn"}})
        shapes = {_SHAPES_KEY: self.shapes.model_dump_json()} if self.shapes else {}
        return {METADATA_KEY: self.model_dump_json(exclude=unused), **shapes}

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, str], path: Path) -> "ModelSpec":
        if METADATA_KEY not in metadata and _RAPIDOCR_KEY in metadata and is_model_file(path):
            raise exported_for_rapidocr(path)
        if METADATA_KEY not in metadata:
            raise RefusedError(
                f"{path} was not made by Glyphsmith: it has no `{METADATA_KEY}` metadata. "
                "Give the model.onnx that `glyphsmith train` wrote."
            )
        try:
            fields = json.loads(metadata[METADATA_KEY])
            check_format_version(fields["format_version"], FORMAT_VERSION, path)
            return cls.model_validate({**fields, "shapes": json.loads(metadata.get(_SHAPES_KEY, "null"))})
        except (ValidationError, ValueError, TypeError, KeyError) as error:
            raise RefusedError(
                f"The metadata of {path} is damaged. Copy the file again, or run `glyphsmith export` on its run."
            ) from error


def exported_for_rapidocr(path: Path) -> RefusedError:
    return RefusedError(
        f"{path} was exported for RapidOCR, and only RapidOCR can use it. Give the {MODEL_FILE} of the same run."
    )
