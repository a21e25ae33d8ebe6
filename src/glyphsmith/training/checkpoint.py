"""The best model so far, saved as training goes, so that a failed export or an interruption loses nothing."""

from collections.abc import Sequence
from pathlib import Path

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open

from glyphsmith.errors import RefusedError
from glyphsmith.files import check_format_version, write_whole
from glyphsmith.images.loading import Pixels
from glyphsmith.nets.network import Network, restore_network
from glyphsmith.reading.spec import ModelSpec

FORMAT_VERSION = 1

_PROBE = "probe."


def save_checkpoint(path: Path, network: Network, step: int, probes: Sequence[Pixels]) -> None:
    """`probes` are a few real crops. They let a later export be checked without the data."""
    tensors = network.copy_weights() | {f"{_PROBE}{index}": torch.tensor(crop) for index, crop in enumerate(probes)}
    metadata = {"format_version": str(FORMAT_VERSION), "step": str(step), **network.spec.to_metadata()}
    write_whole(path, safetensors.torch.save(tensors, metadata))


def load_checkpoint(path: Path) -> tuple[Network, list[Pixels]]:
    try:
        with safe_open(path, framework="pt") as file:
            metadata = file.metadata() or {}
            tensors = {name: file.get_tensor(name) for name in file.offset_keys()}
        check_format_version(int(metadata["format_version"]), FORMAT_VERSION, path)
    except (OSError, SafetensorError, KeyError, ValueError) as error:
        raise RefusedError(f"{path} is not a whole checkpoint ({error}). Copy it again, or train again.") from error
    probes = [tensor.numpy() for name, tensor in tensors.items() if name.startswith(_PROBE)]
    return restore_network(ModelSpec.from_metadata(metadata, path), tensors, path), probes
