"""The hardware that trains: choosing a device and its precision, describing it, and sharing its memory and cores."""

import os
import platform
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch

from glyphsmith.core.machine import usable_cores
from glyphsmith.core.messages import GlyphsmithError, RefusedError, count, log
from glyphsmith.core.settings.values import Precision
from glyphsmith.training.engine.team import ALONE, Team

_SECONDS_BETWEEN_LOOKS = 3
# A glance that shows a shortage is followed by more, since a moment's disturbance is no reason to give up a core.
# Windows counts a process's time in steps of 16 ms.
_GLANCE_SECONDS, _GLANCES = 0.16 if sys.platform == "win32" else 0.015, 6
# Of the threads' time, the share that they must get.
_ENOUGH = 0.85
_NUMBERS_FOR_A_THREAD = 1 << 18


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

    @contextmanager
    def quick_products(self) -> Iterator[None]:
        """Under mixed precision, also the matrices that stay in float32, such as the optimiser's, multiply faster."""
        is_gpu = self.kind == "cuda"
        products = torch.backends.cuda.matmul if is_gpu else torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
        before = products.fp32_precision
        if self.kind != "mps" and self.precision == "bfloat16":
            products.fp32_precision = "tf32" if is_gpu else "bf16"
        try:
            yield
        finally:
            products.fp32_precision = before

    def seed(self, value: int) -> None:
        torch.default_generator.manual_seed(value)
        if self.kind != "cpu":
            getattr(torch, self.kind).manual_seed(value)

    def describe(self) -> str:
        if self.kind == "cuda":
            hardware = f"{self.name} ({torch.cuda.get_device_name(self.name)})"
        else:
            hardware = f"cpu ({count(torch.get_num_threads(), 'thread')})" if self.kind == "cpu" else self.name
        return f"{hardware}, {self.precision}{'' if self.precision == 'float32' else ' mixed precision'}"


def choose_device(name: str | None, precision: Precision | None, team: Team = ALONE) -> Device:
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if gpus and (name or "cuda").startswith("cuda") and (lack := _lack_of_kernels(name, gpus, team)):
        if name:
            raise RefusedError(f"{lack}, or give --set device=cpu.")
        log.warning("%s. This run takes the CPU.", lack)
        name = "cpu"
    kinds = {"cuda": gpus > 0, "mps": torch.backends.mps.is_available(), "cpu": True}
    present = [kind for kind, is_present in kinds.items() if is_present] + [f"cuda:{index}" for index in range(gpus)]
    # Processes cannot share Apple's one GPU.
    name = name or (present[0] if team.size == 1 or gpus else "cpu")
    if team.size > 1 and (name not in ("cpu", "cuda") or (name == "cuda" and team.local_size > gpus)):
        raise RefusedError(
            f"The device {name} cannot serve {team.local_size} processes here, where torch has {count(gpus, 'GPU')}. "
            "Start one for each GPU, and choose GPUs with CUDA_VISIBLE_DEVICES; or give --set device=cpu."
        )
    if name not in present:
        raise RefusedError(
            f"The device {name} is not available to torch here. Choose from {', '.join(present)}, "
            "or install a build of torch for your GPU."
        )
    if name.startswith("cuda:") or (name == "cuda" and team.size > 1):
        torch.cuda.set_device(int(name.partition(":")[2] or team.local_rank))
    return Device(name, precision or _fastest_precision(name))


def _lack_of_kernels(name: str | None, gpus: int, team: Team) -> str | None:
    """Code for sm_XY runs on later GPUs of generation X alone, and code for compute_XY on all later ones."""
    built = [re.fullmatch(r"(sm|compute)_(\d+)(\d)([a-z]?)", arch) for arch in torch.cuda.get_arch_list()]
    # A build for AMD's GPUs names them otherwise.
    if not any(built):
        return None
    used = range(team.local_size) if team.size > 1 else [int((name or "").partition(":")[2] or 0)]
    for index in (index for index in used if index < gpus):
        capability = tuple(torch.cuda.get_device_capability(index))
        if not any(_runs_on(capability, *arch.groups()) for arch in built if arch):
            return (
                f"This build of torch has no kernels for {torch.cuda.get_device_name(index)}, whose compute "
                f"capability is {capability[0]}.{capability[1]}. Install a build that has"
            )
    return None


def _runs_on(capability: tuple[int, ...], kind: str, major: str, minor: str, variant: str) -> bool:
    least = int(major), int(minor)
    if variant == "a":
        return capability == least
    return capability >= least and (capability[0] == least[0] or (kind == "compute" and not variant))


@contextmanager
def limited_memory(device: Device, share: float | None) -> Iterator[None]:
    """Cap torch's share of the GPU's memory, and give a remedy if it runs out."""
    is_capped = share is not None and device.kind != "cpu"
    if is_capped:
        getattr(torch, device.kind).set_per_process_memory_fraction(share)
    try:
        yield
    except RuntimeError as error:
        if not isinstance(error, torch.OutOfMemoryError) and "MPS backend out of memory" not in str(error):
            raise
        or_raise_cap = "; or raise `gpu_memory`" if is_capped else ""
        raise GlyphsmithError(
            f"The memory of {device.name} ran out. Go on with --resume --set accumulate=2, or more, which takes each "
            f"batch in so many pieces{or_raise_cap}. A new run can have a lower `batch_size`."
        ) from error
    finally:
        if is_capped:
            getattr(torch, device.kind).set_per_process_memory_fraction(1.0)


def describe_machine() -> str:
    parts = [f"{platform.system()} on {platform.machine()}", count(usable_cores(), "core")]
    if "SC_PHYS_PAGES" in getattr(os, "sysconf_names", ()):
        parts.append(f"{os.sysconf('SC_PHYS_PAGES') * os.sysconf('SC_PAGE_SIZE') / 2**30:.0f} GiB of memory")
    for index in range(torch.cuda.device_count() if torch.cuda.is_available() else 0):
        gpu = torch.cuda.get_device_properties(index)
        parts.append(f"{gpu.name} with {gpu.total_memory / 2**30:.0f} GiB")
    return ", ".join([*parts, f"Python {platform.python_version()}", f"torch {torch.__version__}"])


def _fastest_precision(name: str) -> Precision:
    if name.startswith("cuda"):
        # bfloat16 needs no loss scaling, but only Ampere and later have it in hardware.
        return "bfloat16" if torch.cuda.get_device_capability(name)[0] >= 8 else "float16"
    # Without these instructions a CPU emulates bfloat16, and is slower with it.
    return "bfloat16" if name == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16") else "float32"


class ThreadCount:
    """Keeps torch's number of threads at what the machine has room for, and at most at what it was.

    The threads wait for each other after every operation. If one of them shares its core with another program, each
    wait lasts a turn of the scheduler, and a step takes some fifty times as long as on one thread.
    """

    def __init__(self) -> None:
        self._most, self._due, self._has_told = torch.get_num_threads(), 0.0, False

    def adapt(self) -> None:
        if self._most == 1 or time.monotonic() < self._due:
            return
        threads = self._most
        while threads > 1 and (cores := cores_obtained(threads)) < _ENOUGH * threads:
            threads = max(1, int(cores))
        torch.set_num_threads(threads)
        if threads < self._most and not self._has_told:
            self._has_told = True
            log.info("Other programs are using the cores, so training takes %d of %d for now.", threads, self._most)
        self._due = time.monotonic() + _SECONDS_BETWEEN_LOOKS


def cores_obtained(threads: int) -> float:
    """How many cores' time so many busy threads get now."""
    torch.set_num_threads(threads)
    numbers, cores = torch.ones(threads * _NUMBERS_FOR_A_THREAD), 0.0
    started, used = time.perf_counter(), time.process_time()
    for glance in range(1, _GLANCES + 1):
        while time.perf_counter() < started + glance * _GLANCE_SECONDS:
            numbers.cos_()
        cores = (time.process_time() - used) / (time.perf_counter() - started)
        if cores >= _ENOUGH * threads:
            break
    return cores
