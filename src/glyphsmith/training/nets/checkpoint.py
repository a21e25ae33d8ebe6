"""A checkpoint file: a model, and in those that a run resumes from, the rest of the run's state."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError

from glyphsmith.core.files import check_format_version
from glyphsmith.core.messages import RefusedError
from glyphsmith.media.loading import Pixels
from glyphsmith.modelfile.metadata import spec_in, to_metadata
from glyphsmith.modelfile.opening import read_model_bytes
from glyphsmith.modelfile.spec import ModelSpec
from glyphsmith.training.nets.network import Network, restore_network
from glyphsmith.training.nets.trainable import Weights

FORMAT_VERSION = 2
SUFFIX = ".safetensors"

_PROBE = "probe."
_UNSIGNED = "0" * 64


class DamagedError(RefusedError):
    def __init__(self, path: Path, cause: object) -> None:
        super().__init__(f"{path} is not a whole checkpoint ({cause}). Copy it again, or train again.")
        self.cause = cause


@dataclass(frozen=True)
class Checkpoint:
    """`tensors` has the model's weights under their torch names, and anything else under a prefix.

    `probes` are a few real crops, which let a later export be checked without the data.
    """

    spec: ModelSpec
    step: int
    tensors: Weights
    probes: Sequence[Pixels]
    run: Mapping[str, Any] = field(default_factory=dict)
    seconds: float = 0.0

    def network(self, path: Path) -> Network:
        return restore_network(self.spec, self.tensors, path)

    def to_bytes(self) -> bytes:
        probes = {f"{_PROBE}{index}": torch.tensor(crop) for index, crop in enumerate(self.probes)}
        metadata = {"format_version": str(FORMAT_VERSION), "step": str(self.step), **to_metadata(self.spec, {})}
        metadata |= {"seconds": str(self.seconds), "run": json.dumps(self.run), "sha256": _UNSIGNED}
        content = safetensors.torch.save(self.tensors | probes, metadata)
        return content.replace(_entry(_UNSIGNED), _entry(hashlib.sha256(content).hexdigest()), 1)

    @classmethod
    def from_bytes(cls, content: bytes, path: Path) -> "Checkpoint":
        try:
            metadata = _metadata_of(content)
            if "sha256" in metadata:
                unsigned = content.replace(_entry(metadata["sha256"]), _entry(_UNSIGNED), 1)
                if hashlib.sha256(unsigned).hexdigest() != metadata["sha256"]:
                    raise DamagedError(path, "its checksum does not match")
            elif "run" in metadata:
                raise DamagedError(path, "its checksum is missing")
            check_format_version(int(metadata["format_version"]), FORMAT_VERSION, path)
            tensors = safetensors.torch.load(content)
            if metadata["format_version"] == "1":
                tensors = {name.replace("locator.", "detector."): tensor for name, tensor in tensors.items()}
            step, run = int(metadata["step"]), json.loads(metadata.get("run", "{}"))
            seconds = float(metadata.get("seconds", 0))
        except (SafetensorError, KeyError, ValueError) as error:
            raise DamagedError(path, error) from error
        probes = [tensors.pop(name).numpy() for name in sorted(tensors) if name.startswith(_PROBE)]
        return cls(spec_in(metadata, path), step, tensors, probes, run, seconds)

    @classmethod
    def load(cls, path: Path) -> "Checkpoint":
        return cls.from_bytes(read_model_bytes(path), path)


def _entry(checksum: str) -> bytes:
    """The checksum is of the whole file, with zeros in its own place."""
    return f'"sha256":"{checksum}"'.encode()


def _metadata_of(content: bytes) -> dict[str, str]:
    """Raises `ValueError`. The safetensors library gives metadata only for a file on disk."""
    header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
    if not isinstance(header, dict) or not isinstance(metadata := header.get("__metadata__", {}), dict):
        raise ValueError("it has no header")
    return metadata
