"""Where training starts: nothing, the embedded base, PP-OCRv6 small, or an earlier model."""

from dataclasses import dataclass
from pathlib import Path

import onnx
import torch
from google.protobuf.message import DecodeError

from glyphsmith.errors import RefusedError
from glyphsmith.nets import hub
from glyphsmith.nets.network import PPOCR, Network, restore_network
from glyphsmith.nets.ppocr_weights import import_ppocr
from glyphsmith.reading.runtime import MINI, MINI_FILE, find_model, not_a_model, read_model_bytes
from glyphsmith.reading.spec import METADATA_KEY, ModelSpec
from glyphsmith.settings.schema import FROM_NOTHING

_PUBLISHED_FILE = "inference.onnx"


@dataclass(frozen=True)
class Base:
    network: Network
    # An earlier run was fitted to its own preprocessing, which is then kept. A general model was not.
    is_general: bool


def is_path(name: str) -> bool:
    return name not in (FROM_NOTHING, MINI, PPOCR)


def load_base(name: str) -> Base | None:
    if name == FROM_NOTHING:
        return None
    path = hub.download(hub.PPOCR_V6_SMALL) if name == PPOCR else MINI_FILE if name == MINI else Path(name)
    if not path.exists():
        raise RefusedError(
            f"There is no base `{name}`. Give {MINI}, {PPOCR}, {FROM_NOTHING}, or the path of a run or a model file."
        )
    path = path / _PUBLISHED_FILE if (path / _PUBLISHED_FILE).is_file() else find_model(path)
    try:
        model = onnx.load_model_from_string(read_model_bytes(path))
    except DecodeError as error:
        raise not_a_model(path) from error
    if not model.graph.node:
        raise not_a_model(path)
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    if METADATA_KEY not in metadata:
        return Base(import_ppocr(model, path), is_general=True)
    weights = {tensor.name: torch.tensor(onnx.numpy_helper.to_array(tensor)) for tensor in model.graph.initializer}
    return Base(restore_network(ModelSpec.from_metadata(metadata, path), weights, path), is_general=name == MINI)
