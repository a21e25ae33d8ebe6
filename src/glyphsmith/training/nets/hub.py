"""Downloading a base that the user named: the only time that Glyphsmith touches the network."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.messages import log
from glyphsmith.core.settings import schema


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

RESNET18 = HubModel(
    "timm/resnet18.a1_in1k",
    "491b427b45c94c7fb0e78b5474cc919aff584bbf",
    {"model.safetensors": "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612"},
)

BY_NAME = {schema.PPOCR: PPOCR_V6_SMALL, schema.RESNET18: RESNET18}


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
