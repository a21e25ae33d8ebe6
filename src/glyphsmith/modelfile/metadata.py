"""How a spec is stored in the metadata of a model file or a checkpoint, in every released version."""

import base64
import json
import mmap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.files import check_format_version
from glyphsmith.modelfile import locator
from glyphsmith.modelfile.spec import FORMAT_VERSION, ModelSpec

MODEL_FILE = "model.onnx"
SPEC_KEY = "glyphsmith"
# A reader of version 1 refuses any field that it does not know, so later fields have keys of their own.
_LATER_KEYS = {field: f"{SPEC_KEY}.{field}" for field in ("shapes", "text_rows", "locator")}
_LATER_STEPS = {field: f"{SPEC_KEY}.{field}" for field in ("most_widening", "keep_marks")}
# The locator's graph is an ONNX file of its own, in base64. Programs that know nothing of it still read crops.
_LOCATOR_GRAPH = f"{SPEC_KEY}.locator_graph"
# What files that lack those keys imply by their architecture.
_IMPLIED_FIELDS = {"mini": {"text_rows": 2}}
# The name of a constant that only a graph for RapidOCR has. Such a file has no spec to be known by.
RAPIDOCR_MARK = "steps_for_each_aspect"
# The producer's name in a standalone graph, which has no spec either.
STANDALONE_MARK = "glyphsmith standalone"


def to_metadata(spec: ModelSpec) -> dict[str, str]:
    left_out: dict[str, Any] = dict.fromkeys(_LATER_KEYS, True)
    unused = {step for step in ("turn", "straighten") if not getattr(spec.preprocessing, step)}
    left_out["preprocessing"] = {*_LATER_STEPS, *unused}
    metadata = {SPEC_KEY: spec.model_dump_json(exclude=left_out)}
    for field, key in _LATER_STEPS.items():
        if value := getattr(spec.preprocessing, field):
            metadata[key] = json.dumps(value)
    later = spec.model_dump(include=_LATER_KEYS.keys() - {"locator"}, exclude_defaults=True)
    later |= spec.model_dump(include=set(_IMPLIED_FIELDS.get(spec.architecture.name, ())))
    for field, value in later.items():
        metadata[_LATER_KEYS[field]] = json.dumps(value, separators=(",", ":"))
    if spec.locator:
        metadata[_LATER_KEYS["locator"]] = spec.locator.model_dump_json()
    return metadata


def from_metadata(metadata: Mapping[str, str], path: Path) -> ModelSpec:
    if SPEC_KEY not in metadata:
        refuse_if_for_others(path)
        raise RefusedError(
            f"{path} was not made by Glyphsmith: it has no `{SPEC_KEY}` metadata. "
            "Give the model.onnx that `glyphsmith train` wrote."
        )
    try:
        fields = json.loads(metadata[SPEC_KEY])
        check_format_version(fields["format_version"], FORMAT_VERSION, path)
        fields |= _IMPLIED_FIELDS.get(fields["architecture"]["name"], {})
        fields |= {field: json.loads(metadata[key]) for field, key in _LATER_KEYS.items() if key in metadata}
        fields["preprocessing"] |= {
            field: json.loads(metadata[key]) for field, key in _LATER_STEPS.items() if key in metadata
        }
        if "locator" in fields:
            check_format_version(fields["locator"]["format_version"], locator.FORMAT_VERSION, path)
        return ModelSpec.model_validate(fields)
    except (ValueError, TypeError, KeyError) as error:
        raise _damaged(path) from error


def locator_graph_in(metadata: Mapping[str, str], path: Path) -> bytes:
    try:
        return base64.b64decode(metadata[_LOCATOR_GRAPH], validate=True)
    except (ValueError, KeyError) as error:
        raise _damaged(path) from error


def _damaged(path: Path) -> RefusedError:
    return RefusedError(
        f"The metadata of {path} is damaged. Copy the file again, or run `glyphsmith export` on its run."
    )


def with_spec(content: bytes, spec: ModelSpec, locator_graph: bytes | None = None) -> bytes:
    """The same ONNX file with this spec. Other programs' metadata stays. This needs the `train` extra."""
    import onnx

    model = onnx.load_model_from_string(content)
    ours = (SPEC_KEY, *_LATER_STEPS.values(), *_LATER_KEYS.values())
    others = {entry.key: entry.value for entry in model.metadata_props if entry.key not in ours}
    if locator_graph:
        others[_LOCATOR_GRAPH] = base64.b64encode(locator_graph).decode()
    onnx.helper.set_model_props(model, others | to_metadata(spec))
    return bytes(model.SerializeToString())


def is_model_file(path: Path) -> bool:
    """Whether Glyphsmith exported it, in any form."""
    return _has_mark(path, '"written_by":"glyphsmith', RAPIDOCR_MARK, STANDALONE_MARK)


def _has_mark(path: Path, *marks: str) -> bool:
    if path.is_symlink() or not path.is_file() or not path.stat().st_size:
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        # An ONNX file starts with its version, as field 1.
        return content[:1] == b"\x08" and any(content.rfind(mark.encode()) >= 0 for mark in marks)


def refuse_if_for_others(path: Path) -> None:
    """For a file that has no spec."""
    if path.suffix == ".safetensors" or not is_model_file(path):
        return
    if _has_mark(path, STANDALONE_MARK):
        cause = "is a standalone graph, which is for programs that do not use Glyphsmith"
    else:
        cause = "was exported for RapidOCR, and only RapidOCR can use it"
    raise RefusedError(f"{path} {cause}. Give the {MODEL_FILE} of the same run.")
