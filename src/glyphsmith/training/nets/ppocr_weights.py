"""Building PP-OCRv6 small in torch from its published ONNX file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
import yaml
from numpy.typing import NDArray

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.settings.schema import PPOCR
from glyphsmith.media.preprocessing import DEFAULT_MAX_WIDTH, Preprocessing
from glyphsmith.modelfile.graph import open_session
from glyphsmith.modelfile.spec import Architecture, ModelSpec
from glyphsmith.training.nets.network import Network

ALPHABET_FILE = "inference.yml"

_PUBLISHED_INPUT = Preprocessing(colour="rgb", height=48, stretch=1, min_width=16, max_width=DEFAULT_MAX_WIDTH)
_RESHAPING = {"Identity", "Reshape", "Unsqueeze", "Squeeze"}
_MOST_DIFFERENCE = 1e-3


def import_ppocr(model: onnx.ModelProto, path: Path) -> Network:
    """Copies of the file differ in their names, so weights are paired by order and shape, and the result is checked."""
    found = list(_weights_in_order_of_use(model.graph))
    # The output classes are the blank, the listed characters, then the space.
    classes = found[-1].size if found else 2
    spec = ModelSpec(
        architecture=Architecture(name=PPOCR),
        output="ctc",
        alphabet=(" ",) * (classes - 1),
        direction="ltr",
        preprocessing=_PUBLISHED_INPUT,
    )
    expected = Network(spec).weights()
    if [array.squeeze().shape for array in found] != [tensor.squeeze().shape for tensor in expected.values()]:
        raise _other_network(path, "its layers differ")
    characters = _characters(model, path)
    if len(characters) + 2 != classes:
        raise RefusedError(
            f"{path} has {classes:,} output classes, which does not fit its list of {len(characters):,} characters. "
            f"Use the {ALPHABET_FILE} that was published with it."
        )
    network = Network(spec.model_copy(update={"alphabet": (*characters, " ")})).eval()
    pairs = zip(expected.items(), found, strict=True)
    network.load_weights({name: torch.tensor(array).reshape(tensor.shape) for (name, tensor), array in pairs})
    _check_agreement(network, model, path)
    return network


def _other_network(path: Path, evidence: str) -> RefusedError:
    return RefusedError(
        f"{path} is neither a Glyphsmith model nor the PP-OCRv6 small recogniser: {evidence}. "
        f"Give an earlier run, its model.onnx, or `--base {PPOCR}`."
    )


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


def _characters(model: onnx.ModelProto, path: Path) -> list[str]:
    for entry in model.metadata_props:
        if entry.key == "character":
            # Not splitlines or strip: some entries are unusual spaces.
            return str(entry.value).removesuffix("\n").split("\n")
    file = path.with_name(ALPHABET_FILE)
    try:
        # The base loader leaves every entry a string, where others would make `~` null and `1` a number.
        listed = yaml.load(file.read_text(encoding="utf-8"), getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        return [str(char) for char in listed["PostProcess"]["character_dict"]]
    except (OSError, ValueError, yaml.YAMLError, KeyError, TypeError) as error:
        raise RefusedError(
            f"{path} does not list its characters, and {file} is missing or has no PostProcess.character_dict. "
            f"Put the {ALPHABET_FILE} that was published with the model beside it."
        ) from error


def _check_agreement(network: Network, model: onnx.ModelProto, path: Path) -> None:
    # Random blocks look enough like strokes to stir every layer; plain noise reads as blank throughout.
    blocks = np.random.default_rng(0).integers(0, 2, (2, 8, 24, 1)) * np.array([250, 200, 150])
    crops = blocks.repeat(6, axis=1).repeat(4, axis=2).astype(np.uint8)
    session = open_session(model.SerializeToString(), path)
    published_input = crops[..., ::-1].transpose(0, 3, 1, 2).astype(np.float32) / 127.5 - 1
    try:
        (theirs,) = session.run(None, {session.get_inputs()[0].name: published_input})
    except Exception as error:  # ONNX Runtime's exceptions share no narrower base.
        raise _other_network(path, "it takes another input") from error
    with torch.no_grad():
        ours = network(torch.from_numpy(crops)).exp().numpy()
    if ours.shape != theirs.shape or not np.abs(ours - theirs).max() <= _MOST_DIFFERENCE:
        raise _other_network(path, "the same weights give other results")
