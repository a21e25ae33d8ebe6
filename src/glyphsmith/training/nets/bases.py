"""Where training starts: nothing, an embedded base, PP-OCRv6 small, ResNet-18, or an earlier model."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import onnx
import torch
from google.protobuf.message import DecodeError

from glyphsmith.core.messages import RefusedError
from glyphsmith.core.model_names import FROM_NOTHING, MINI, PPOCR, TINY
from glyphsmith.modelfile.graph import not_a_model
from glyphsmith.modelfile.metadata import DETECTOR, MANIFEST_KEY, graphs_in, refuse_if_for_others, spec_in
from glyphsmith.modelfile.opening import DETECTOR_FILE, EMBEDDED, find_model, is_model_name, read_model_bytes
from glyphsmith.modelfile.published import BY_NAME, download
from glyphsmith.modelfile.spec import DetectorSpec
from glyphsmith.training.nets.checkpoint import SUFFIX, Checkpoint
from glyphsmith.training.nets.network import DetectorNetwork, Network, restore_network
from glyphsmith.training.nets.published import import_ppocr, import_resnet18, is_resnet18
from glyphsmith.training.nets.trainable import Weights

_RESNET_FILE = "model.safetensors"
_TINY_FEATURES = 96


@dataclass(frozen=True)
class FineTuning:
    """How a base is best fine-tuned. The factors are on its architecture's learning rate."""

    rate_factor: float = 1
    most_rate_factor: float = 2
    # Whether it is quick enough to meet its labels many times over, so that the rate has to suit the budget.
    follows_repetition: bool = False
    # They replace those that the base was trained with.
    options: dict[str, float] = field(default_factory=dict)
    # Early stages that already see strokes well. A short run does better to spend their share on more steps.
    frozen_stages: int = 0


_DROPOUT = {"dropout": 0.1, "channel_dropout": 0.0}
_FINE_TUNING = {
    MINI: FineTuning(follows_repetition=True, options=_DROPOUT),
    # It has to give up much of what it knows to make room for the labels.
    TINY: FineTuning(rate_factor=3, most_rate_factor=4, follows_repetition=True, options=_DROPOUT),
    PPOCR: FineTuning(frozen_stages=4),
}


@dataclass(frozen=True)
class Base:
    network: Network
    # An earlier run was fitted to its own preprocessing, which is then kept. A general model was not.
    is_general: bool
    # Set if it came from a model file, which reads faster than its network.
    file: Path | None = None
    # Another model, whose detector is taken in place of this one's.
    detector_from: "Base | None" = None

    def knows_script(self, labels: Sequence[str]) -> bool:
        known, text = set(self.network.spec.alphabet), "".join(labels)
        return 2 * sum(char in known for char in text) >= max(1, len(text))

    @property
    def fine_tuning(self) -> FineTuning:
        """A model that was trained from a base has that base's network, and so its settings."""
        name = self.network.spec.architecture.name
        is_tiny = name == MINI and self.network.encoder.feature_size <= _TINY_FEATURES
        return _FINE_TUNING.get(TINY if is_tiny else name, FineTuning())


def is_path(name: str) -> bool:
    return name != FROM_NOTHING and name not in BY_NAME and not is_model_name(name)


def load_base(name: str) -> Base | None:
    if name == FROM_NOTHING:
        return None
    path = _path_of(name)
    if not path.exists():
        raise RefusedError(
            f"There is no base `{name}`. Give {', '.join([*EMBEDDED, *BY_NAME])}, {FROM_NOTHING}, "
            "or the path of a run, a model file or a checkpoint."
        )
    path = path / _RESNET_FILE if (path / _RESNET_FILE).is_file() else find_model(path)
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
    if MANIFEST_KEY not in metadata:
        refuse_if_for_others(path)
        return Base(import_ppocr(model, path), is_general=True)
    spec, weights = spec_in(metadata, path), _weights_in(model)
    if spec.detector:
        detector = onnx.load_model_from_string(graphs_in(metadata, path)[DETECTOR])
        weights |= {f"detector.{name}": weight for name, weight in _weights_in(detector).items()}
    return Base(restore_network(spec, weights, path), is_general=path in EMBEDDED.values(), file=path)


def _path_of(name: str) -> Path:
    if name in BY_NAME:
        return download(name)
    return find_model(name) if is_model_name(name) else Path(name)


def with_detector_of(base: Base | None, path: Path) -> Base:
    other = load_base(str(path.absolute()))
    if not (base and other and other.network.detector):
        raise RefusedError(
            f"The setting `locator_base` needs a --base, and a model that was trained with --whole. Check {path}."
        )
    return replace(base, detector_from=other)


def load_detector(path: Path = DETECTOR_FILE) -> DetectorNetwork:
    """From a file that holds a detector alone."""
    detector = DetectorNetwork(DetectorSpec())
    detector.load_weights(_weights_in(onnx.load_model_from_string(read_model_bytes(path))))
    return detector


def _weights_in(model: onnx.ModelProto) -> Weights:
    return {tensor.name: torch.tensor(onnx.numpy_helper.to_array(tensor)) for tensor in model.graph.initializer}
