"""Models that others have published: downloading one, and making a model file of PP-OCRv6's recogniser.

That download, of a model that the user named, is the only time that reading or training touches the network.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import yaml
from google.protobuf.message import DecodeError
from onnx import TensorProto, helper, numpy_helper, version_converter

from glyphsmith.core.messages import RefusedError, log
from glyphsmith.core.model_names import PPOCR, RESNET18
from glyphsmith.media.preprocessing import DEFAULT_MAX_WIDTH, Preprocessing
from glyphsmith.modelfile.graph import INPUT_NAME, OPSET, OUTPUT_NAME, not_a_model
from glyphsmith.modelfile.metadata import MODEL_FILE, PPOCR_FILE, to_metadata
from glyphsmith.modelfile.spec import Architecture, ModelSpec


@dataclass(frozen=True)
class HubModel:
    repository: str
    revision: str
    # Each file's SHA-256.
    files: Mapping[str, str]


_ALPHABET_FILE = "inference.yml"
BY_NAME = {
    PPOCR: HubModel(
        "PaddlePaddle/PP-OCRv6_small_rec_onnx",
        "b8f84f0b80c529de40b4fbb3544b84fa7233a513",
        {
            PPOCR_FILE: "5435fd747c9e0efe15a96d0b378d5bd157e9492ed8fd80edf08f30d02fa24634",
            _ALPHABET_FILE: "ab078671bb49f06228eadccd34f1bb501e157f7a047095ffb943ba81512c77d1",
        },
    ),
    RESNET18: HubModel(
        "timm/resnet18.a1_in1k",
        "491b427b45c94c7fb0e78b5474cc919aff584bbf",
        {"model.safetensors": "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612"},
    ),
}
_PPOCR_INPUT = Preprocessing(colour="rgb", height=48, stretch=1, min_width=16, max_width=DEFAULT_MAX_WIDTH)


def download(name: str) -> Path:
    """The folder, in the hub's cache, that holds the model's verified files."""
    from huggingface_hub import hf_hub_download

    model = BY_NAME[name]
    log.info("Fetching %s from the Hugging Face hub, or from its cache.", model.repository)
    for file, expected in model.files.items():
        try:
            path = Path(hf_hub_download(model.repository, file, revision=model.revision))
        except Exception as error:  # The hub client passes on its HTTP library's errors as well as its own.
            cause = str(error.__cause__ or error).strip().partition("\n")[0].rstrip(".")
            raise RefusedError(
                f"Cannot download {file} from {model.repository} ({cause}). Check the connection; or save "
                f"{' and '.join(model.files)} from https://huggingface.co/{model.repository} in one folder, "
                f"and give that folder in place of {name}."
            ) from error
        if hashlib.sha256(path.read_bytes()).hexdigest() != expected:
            raise RefusedError(
                f"{file} from {model.repository} does not have the published checksum. "
                f"Delete {path.resolve()} and try again."
            )
    return path.parent


def from_ppocr(content: bytes, path: Path) -> bytes:
    """The published graph, between the steps that give it the input and the output of any other model."""
    try:
        model = onnx.load_model_from_string(content)
    except DecodeError as error:
        raise not_a_model(path) from error
    graph = model.graph
    if not graph.node:
        raise not_a_model(path)
    sizes = [[axis.dim_value for axis in end.type.tensor_type.shape.dim] for end in (*graph.input, *graph.output)]
    last = next((node for node in graph.node if node.output[:1] == [end.name for end in graph.output]), None)
    if list(map(len, sizes)) != [4, 3] or sizes[0][1] != 3 or not last or last.op_type != "Softmax":
        raise other_network(path, "its layers differ")
    # The output classes are the blank, the listed characters, then the space.
    characters, classes = _characters(model, path), sizes[1][2]
    if len(characters) + 2 != classes:
        raise RefusedError(
            f"{path} has {classes:,} output classes, which does not fit its list of {len(characters):,} characters. "
            f"Use the {_ALPHABET_FILE} that was published with it."
        )
    last.op_type, last.output[0] = "LogSoftmax", OUTPUT_NAME
    graph.output[0].name = OUTPUT_NAME
    _take_crops(graph)
    model = version_converter.convert_version(model, OPSET)
    spec = ModelSpec(
        architecture=Architecture(name=PPOCR),
        output="ctc",
        alphabet=(*characters, " "),
        direction="ltr",
        preprocessing=_PPOCR_INPUT,
    )
    helper.set_model_props(model, to_metadata(spec, {}))
    return bytes(model.SerializeToString())


def _take_crops(graph: onnx.GraphProto) -> None:
    """It was published for planes of blue, green and red, from -1 to 1."""
    constants = {"blue_first": np.array([2, 1, 0]), "half_range": np.float32(127.5), "middle": np.float32(1)}
    graph.initializer.extend(numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items())
    steps = [
        helper.make_node("Transpose", [INPUT_NAME], ["rgb_planes"], perm=[0, 3, 1, 2]),
        helper.make_node("Cast", ["rgb_planes"], ["rgb_levels"], to=TensorProto.FLOAT),
        helper.make_node("Gather", ["rgb_levels", "blue_first"], ["bgr_levels"], axis=1),
        helper.make_node("Div", ["bgr_levels", "half_range"], ["bgr_scaled"]),
        helper.make_node("Sub", ["bgr_scaled", "middle"], [graph.input[0].name]),
    ]
    for place, step in enumerate(steps):
        graph.node.insert(place, step)
    shape = ["batch", _PPOCR_INPUT.height, "width", 3]
    graph.input[0].CopyFrom(helper.make_tensor_value_info(INPUT_NAME, TensorProto.UINT8, shape))  # type: ignore[arg-type]


def other_network(path: Path, evidence: str) -> RefusedError:
    return RefusedError(
        f"{path} was not made by Glyphsmith, and is not the PP-OCRv6 small recogniser: {evidence}. "
        f"Give a run, its {MODEL_FILE}, or {PPOCR}."
    )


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
