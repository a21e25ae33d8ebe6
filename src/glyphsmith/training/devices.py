"""Choosing the device and the precision to train with."""

from dataclasses import dataclass

import torch

from glyphsmith.errors import RefusedError
from glyphsmith.settings.schema import Precision


@dataclass(frozen=True)
class Device:
    name: str
    precision: Precision

    @property
    def kind(self) -> str:
        return self.name.partition(":")[0]

    def autocast(self) -> torch.autocast:
        mixed = self.precision != "float32"
        return torch.autocast(self.kind, getattr(torch, self.precision) if mixed else None, enabled=mixed)

    def describe(self) -> str:
        if self.kind == "cuda":
            hardware = f"{self.name} ({torch.cuda.get_device_name(self.name)})"
        else:
            hardware = f"cpu ({torch.get_num_threads()} threads)" if self.kind == "cpu" else self.name
        return f"{hardware}, {self.precision}{'' if self.precision == 'float32' else ' mixed precision'}"


def choose_device(name: str | None, precision: Precision | None) -> Device:
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    present = [*["cuda"] * bool(gpus), *["mps"] * torch.backends.mps.is_available(), "cpu"]
    present += [f"cuda:{index}" for index in range(gpus)]
    name = name or present[0]
    if name not in present:
        raise RefusedError(
            f"The device {name} is not available to torch here. Choose from {', '.join(present)}, "
            "or install a build of torch for your GPU."
        )
    return Device(name, precision or _fastest_precision(name))


def _fastest_precision(name: str) -> Precision:
    if name.startswith("cuda"):
        # bfloat16 needs no loss scaling, but only Ampere and later have it in hardware.
        return "bfloat16" if torch.cuda.get_device_capability(name)[0] >= 8 else "float16"
    # Without these instructions a CPU emulates bfloat16, and is slower with it.
    return "bfloat16" if name == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16") else "float32"
