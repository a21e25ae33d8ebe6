"""Building the bases that others have published, PP-OCRv6 small and ResNet-18, in torch."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file

from glyphsmith.core.model_names import RESNET18
from glyphsmith.core.settings.config import CLASSIFIER
from glyphsmith.media.preprocessing import Preprocessing
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.modelfile.published import from_ppocr, other_network
from glyphsmith.modelfile.spec import Architecture, ModelSpec
from glyphsmith.training.nets.network import Network, options_for, restore_network

_RESNET_INPUT = Preprocessing(colour="rgb", height=224, width=224, stretch=1, min_width=1, max_width=224)
_RESHAPING = {"Identity", "Reshape", "Unsqueeze", "Squeeze"}
_MOST_DIFFERENCE = 1e-3


def import_ppocr(model: onnx.ModelProto, path: Path) -> Network:
    """Copies of the file differ in their names, so weights are paired by order and shape, and the result is checked."""
    opened = ModelFile(path, threads=1, content=from_ppocr(model.SerializeToString(), path))
    network, found = Network(opened.spec).eval(), list(_weights_in_order_of_use(model.graph))
    expected = network.weights()
    if [array.squeeze().shape for array in found] != [tensor.squeeze().shape for tensor in expected.values()]:
        raise other_network(path, "its layers differ")
    pairs = zip(expected.items(), found, strict=True)
    network.load_weights({name: torch.tensor(array).reshape(tensor.shape) for (name, tensor), array in pairs})
    _check_agreement(network, opened)
    return network


def _weights_in_order_of_use(graph: onnx.GraphProto) -> Iterator[NDArray[Any]]:
    constants = {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type == "Constant":
            constants[node.output[0]] = node.attribute[0].t
        elif node.op_type in _RESHAPING and node.input[0] in constants:
            constants[node.output[0]] = constants[node.input[0]]
        else:
            for tensor in (constants[name] for name in node.input if name in constants):
                if tensor.data_type == onnx.TensorProto.FLOAT and np.prod(tensor.dims) > 1:
                    array = onnx.numpy_helper.to_array(tensor)
                    yield array.T if node.op_type == "MatMul" else array


def _check_agreement(network: Network, published: ModelFile) -> None:
    # Random blocks look enough like strokes to stir every layer; plain noise reads as blank throughout.
    blocks = np.random.default_rng(0).integers(0, 2, (2, 8, 24, 1)) * np.array([250, 200, 150])
    crops = blocks.repeat(6, axis=1).repeat(4, axis=2).astype(np.uint8)
    theirs = np.exp(published.graph().log_probs(crops))
    with torch.no_grad():
        ours = network(torch.from_numpy(crops)).exp().numpy()
    if ours.shape != theirs.shape or not np.abs(ours - theirs).max() <= _MOST_DIFFERENCE:
        raise other_network(published.path, "the same weights give other results")


def is_resnet18(path: Path) -> bool:
    try:
        with safe_open(path, framework="pt") as file:
            names = set(file.keys())
    except (OSError, SafetensorError):
        return False
    return {"layer4.1.conv2.weight", "fc.weight", "fc.bias"} <= names and "layer4.2.conv1.weight" not in names


def import_resnet18(path: Path) -> Network:
    published, side = load_file(path), _RESNET_INPUT.height
    options = options_for(CLASSIFIER, {"cnn": RESNET18, "colours": 3, "height": side, "width": side})
    spec = ModelSpec(
        architecture=Architecture(name=CLASSIFIER, options=options),
        output="class",
        alphabet=tuple(f"ImageNet class {number}" for number in range(len(published["fc.bias"]))),
        direction="ltr",
        preprocessing=_RESNET_INPUT,
    )
    weights = {f"encoder.backbone.{name}": tensor for name, tensor in published.items()}
    weights |= {f"head.classifier.{part}": published[f"fc.{part}"] for part in ("weight", "bias")}
    return restore_network(spec, weights, path)
