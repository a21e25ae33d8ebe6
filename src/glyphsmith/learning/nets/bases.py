"""Where training starts: nothing, the embedded base, PP-OCRv6 small, ResNet-18, or an earlier model."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import onnx
import torch
from google.protobuf.message import DecodeError

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.settings.schema import FROM_NOTHING, PPOCR, RESNET18
from glyphsmith.learning.nets import hub
from glyphsmith.learning.nets.checkpoint import SUFFIX, Checkpoint
from glyphsmith.learning.nets.locator import LocatorNetwork
from glyphsmith.learning.nets.network import Network, restore_network
from glyphsmith.learning.nets.ppocr_weights import import_ppocr
from glyphsmith.learning.nets.resnet_weights import import_resnet18, is_resnet18
from glyphsmith.learning.nets.trainable import Weights
from glyphsmith.modelfile.graph import not_a_model
from glyphsmith.modelfile.locator import LocatorSpec
from glyphsmith.modelfile.metadata import SPEC_KEY, from_metadata, locator_graph_in, refuse_if_for_others
from glyphsmith.modelfile.opening import LOCATOR_FILE, MINI, MINI_FILE, find_model, read_model_bytes

# How to get the file of each base that has a name.
_NAMED_BASES: dict[str, Callable[[], Path]] = {
    MINI: lambda: MINI_FILE,
    PPOCR: lambda: hub.download(hub.PPOCR_V6_SMALL),
    RESNET18: lambda: hub.download(hub.RESNET18),
}
_PUBLISHED_FILES = ("inference.onnx", "model.safetensors")


@dataclass(frozen=True)
class Base:
    network: Network
    # An earlier run was fitted to its own preprocessing, which is then kept. A general model was not.
    is_general: bool
    # Set if it came from a model file, which reads faster than its network.
    file: Path | None = None


def is_path(name: str) -> bool:
    return name != FROM_NOTHING and name not in _NAMED_BASES


def load_base(name: str) -> Base | None:
    if name == FROM_NOTHING:
        return None
    path = _NAMED_BASES[name]() if name in _NAMED_BASES else Path(name)
    if not path.exists():
        raise RefusedError(
            f"There is no base `{name}`. Give {', '.join(_NAMED_BASES)}, {FROM_NOTHING}, "
            "or the path of a run, a model file or a checkpoint."
        )
    path = next((path / file for file in _PUBLISHED_FILES if (path / file).is_file()), None) or find_model(path)
    if path.suffix == SUFFIX:
        if is_resnet18(path):
            return Base(import_resnet18(path), is_general=True)
        return Base(Checkpoint.load(path).network(path), is_general=False)
    try:
        model = onnx.load_model_from_string(read_model_bytes(path))
    except DecodeError as error:
        raise not_a_model(path) from error
    if not model.graph.node:
        raise not_a_model(path)
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    if SPEC_KEY not in metadata:
        refuse_if_for_others(path)
        return Base(import_ppocr(model, path), is_general=True)
    spec, weights = from_metadata(metadata, path), _weights_in(model)
    if spec.locator:
        locator = onnx.load_model_from_string(locator_graph_in(metadata, path))
        weights |= {f"locator.{name}": weight for name, weight in _weights_in(locator).items()}
    return Base(restore_network(spec, weights, path), is_general=name in _NAMED_BASES, file=path)


def load_locator(path: Path = LOCATOR_FILE) -> LocatorNetwork:
    """From a file that holds a locator alone."""
    locator = LocatorNetwork(LocatorSpec())
    locator.load_weights(_weights_in(onnx.load_model_from_string(read_model_bytes(path))))
    return locator


def _weights_in(model: onnx.ModelProto) -> Weights:
    return {tensor.name: torch.tensor(onnx.numpy_helper.to_array(tensor)) for tensor in model.graph.initializer}
