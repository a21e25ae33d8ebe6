"""A model file's manifest: its spec and the names of its graphs, as JSON in the ONNX metadata.

The file's own graph is the recogniser, so any ONNX runtime reads crops with it. Each further graph is an ONNX file in
base64, under the metadata key that the manifest names. A checkpoint has the same manifest, without graphs.
"""

import base64
import json
import mmap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from glyphsmith.core.files import check_format_version
from glyphsmith.core.messages import RefusedError
from glyphsmith.modelfile.spec import FORMAT_VERSION, ModelSpec

MODEL_FILE, PPOCR_FILE = "model.onnx", "inference.onnx"
MANIFEST_KEY = "glyphsmith"
RECOGNISER, DETECTOR = "recogniser", "detector"
_GRAPH_KEYS = {DETECTOR: "glyphsmith.locator_graph"}
# The format gives these parts of the manifest under keys of their own too. Before version 5, they stand only there.
_PARTS = {
    "glyphsmith.shapes": "shapes",
    "glyphsmith.text_rows": "text_rows",
    "glyphsmith.locator": "detector",
    "glyphsmith.most_widening": "most_widening",
    "glyphsmith.keep_marks": "keep_marks",
}
_LOCATOR_VERSION = 2
# The name of a constant that only a graph for RapidOCR has. Such a file has no manifest to be known by.
RAPIDOCR_MARK = "steps_for_each_aspect"
# The producer's name in a standalone graph, which has no manifest either.
STANDALONE_MARK = "glyphsmith standalone"


def to_metadata(spec: ModelSpec, graphs: Mapping[str, bytes]) -> dict[str, str]:
    """`graphs` are those besides the recogniser."""
    keys = {name: _GRAPH_KEYS[name] for name in graphs}
    manifest: dict[str, Any] = spec.model_dump(mode="json") | {"format_version": FORMAT_VERSION, "graphs": keys}
    entries = {MANIFEST_KEY: manifest}
    for key, field in _PARTS.items():
        if part := _section(manifest, field)[field]:
            entries[key] = {"format_version": _LOCATOR_VERSION, **part} if field == "detector" else part
    metadata = {key: json.dumps(entry, ensure_ascii=False, separators=(",", ":")) for key, entry in entries.items()}
    return metadata | {keys[name]: base64.b64encode(content).decode() for name, content in graphs.items()}


def spec_in(metadata: Mapping[str, str], path: Path) -> ModelSpec:
    if MANIFEST_KEY not in metadata:
        refuse_if_for_others(path)
        raise RefusedError(
            f"{path} was not made by Glyphsmith: it has no `{MANIFEST_KEY}` metadata. "
            "Give the model.onnx that `glyphsmith train` wrote."
        )
    try:
        manifest = _manifest(metadata, path)
        del manifest["graphs"]
        return ModelSpec.model_validate(manifest)
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise _damaged(path) from error


def graphs_in(metadata: Mapping[str, str], path: Path) -> dict[str, bytes]:
    """Those besides the recogniser, by their names."""
    try:
        keys = _manifest(metadata, path)["graphs"]
        return {name: base64.b64decode(metadata[key], validate=True) for name, key in keys.items()}
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise _damaged(path) from error


def _manifest(metadata: Mapping[str, str], path: Path) -> dict[str, Any]:
    """Earlier versions are brought to the present one."""
    manifest: dict[str, Any] = json.loads(metadata[MANIFEST_KEY])
    check_format_version(manifest["format_version"], FORMAT_VERSION, path)
    if manifest["format_version"] >= 5:
        return manifest
    if manifest["architecture"]["name"] == "mini":
        manifest["text_rows"] = 2
    for key, field in _PARTS.items():
        if key in metadata:
            _section(manifest, field)[field] = json.loads(metadata[key])
    if detector := manifest.get("detector"):
        check_format_version(detector.pop("format_version"), _LOCATOR_VERSION, path)
    return manifest | {"graphs": {DETECTOR: _GRAPH_KEYS[DETECTOR]} if detector else {}}


def _section(manifest: dict[str, Any], field: str) -> Any:
    return manifest if field in ModelSpec.model_fields else manifest["preprocessing"]


def _damaged(path: Path) -> RefusedError:
    return RefusedError(
        f"The metadata of {path} is damaged. Copy the file again, or run `glyphsmith export` on its run."
    )


def assemble(spec: ModelSpec, graphs: Mapping[str, bytes]) -> bytes:
    """A model file. Other programs' metadata in the recogniser's graph stays. This needs the `train` extra."""
    import onnx

    model = onnx.load_model_from_string(graphs[RECOGNISER])
    ours = {MANIFEST_KEY, *_PARTS, *_GRAPH_KEYS.values()}
    others = {entry.key: entry.value for entry in model.metadata_props if entry.key not in ours}
    further = {name: content for name, content in graphs.items() if name != RECOGNISER}
    onnx.helper.set_model_props(model, others | to_metadata(spec, further))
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
    """For a file that has no manifest."""
    if path.suffix == ".safetensors" or not is_model_file(path):
        return
    if _has_mark(path, STANDALONE_MARK):
        cause = "is a standalone graph, which is for programs that do not use Glyphsmith"
    else:
        cause = "was exported for RapidOCR, and only RapidOCR can use it"
    raise RefusedError(f"{path} {cause}. Give the {MODEL_FILE} of the same run.")
