"""The bases that others have published, PP-OCRv6 small and ResNet-18: downloading one, and building it in torch.

That download, of a base that the user named, is the only time that training touches the network.
"""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
import yaml
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file

from glyphsmith.core.messages import RefusedError, log
from glyphsmith.core.settings.config import CLASSIFIER
from glyphsmith.core.settings.schema import PPOCR, RESNET18
from glyphsmith.media.preprocessing import DEFAULT_MAX_WIDTH, Preprocessing
from glyphsmith.modelfile.graph import open_session
from glyphsmith.modelfile.spec import Architecture, ModelSpec
from glyphsmith.training.nets.network import Network, options_for, restore_network


@dataclass(frozen=True)
class HubModel:
    repository: str
    revision: str
    # Each file's SHA-256.
    files: Mapping[str, str]


PPOCR_V6_SMALL = HubModel(
    "PaddlePaddle/PP-OCRv6_small_rec_onnx",
    "b8f84f0b80c529de40b4fbb3544b84fa7233a513",
    {
        "inference.onnx": "5435fd747c9e0efe15a96d0b378d5bd157e9492ed8fd80edf08f30d02fa24634",
        "inference.yml": "ab078671bb49f06228eadccd34f1bb501e157f7a047095ffb943ba81512c77d1",
    },
)

_TIMM_RESNET18 = HubModel(
    "timm/resnet18.a1_in1k",
    "491b427b45c94c7fb0e78b5474cc919aff584bbf",
    {"model.safetensors": "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612"},
)

BY_NAME = {PPOCR: PPOCR_V6_SMALL, RESNET18: _TIMM_RESNET18}

_ALPHABET_FILE = "inference.yml"
_PPOCR_INPUT = Preprocessing(colour="rgb", height=48, stretch=1, min_width=16, max_width=DEFAULT_MAX_WIDTH)
_RESNET_INPUT = Preprocessing(colour="rgb", height=224, width=224, stretch=1, min_width=1, max_width=224)
_RESHAPING = {"Identity", "Reshape", "Unsqueeze", "Squeeze"}
_MOST_DIFFERENCE = 1e-3


def download(model: HubModel) -> Path:
    """The folder, in the hub's cache, that holds the model's verified files."""
    from huggingface_hub import hf_hub_download

    log.info("Fetching %s from the Hugging Face hub, or from its cache.", model.repository)
    for name, expected in model.files.items():
        try:
            path = Path(hf_hub_download(model.repository, name, revision=model.revision))
        except Exception as error:  # The hub client passes on its HTTP library's errors as well as its own.
            cause = str(error.__cause__ or error).strip().partition("\n")[0].rstrip(".")
            raise RefusedError(
                f"Cannot download {name} from {model.repository} ({cause}). Check the connection; or save "
                f"{' and '.join(model.files)} from https://huggingface.co/{model.repository} in one folder, "
                "and give that folder as --base."
            ) from error
        if hashlib.sha256(path.read_bytes()).hexdigest() != expected:
            raise RefusedError(
                f"{name} from {model.repository} does not have the published checksum. "
                f"Delete {path.resolve()} and try again."
            )
    return path.parent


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
        preprocessing=_PPOCR_INPUT,
    )
    expected = Network(spec).weights()
    if [array.squeeze().shape for array in found] != [tensor.squeeze().shape for tensor in expected.values()]:
        raise _other_network(path, "its layers differ")
    characters = _characters(model, path)
    if len(characters) + 2 != classes:
        raise RefusedError(
            f"{path} has {classes:,} output classes, which does not fit its list of {len(characters):,} characters. "
            f"Use the {_ALPHABET_FILE} that was published with it."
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
    file = path.with_name(_ALPHABET_FILE)
    try:
        # The base loader leaves every entry a string, where others would make `~` null and `1` a number.
        listed = yaml.load(file.read_text(encoding="utf-8"), getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        return [str(char) for char in listed["PostProcess"]["character_dict"]]
    except (OSError, ValueError, yaml.YAMLError, KeyError, TypeError) as error:
        raise RefusedError(
            f"{path} does not list its characters, and {file} is missing or has no PostProcess.character_dict. "
            f"Put the {_ALPHABET_FILE} that was published with the model beside it."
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
