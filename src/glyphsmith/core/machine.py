"""What this machine offers: its cores, and the libraries that training needs."""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from glyphsmith.core.messages import RefusedError

_TRAINING_MODULES = ("torch", "onnx", "safetensors", "tensorboardX", "huggingface_hub")
_INSTALL = 'Install the `{0}` extra: pip install ".[{0}]" in a clone of Glyphsmith.'
PDF_EXTRA = _INSTALL.format("pdf")
CGROUPS, OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def usable_cores() -> int:
    """By the process's affinity, and by the quotas of its container or service."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([cores, *map(math.ceil, _quotas())])


def _quotas() -> Iterator[float]:
    """In cores, of the process's control group and of those above it. Version 2 names no controllers."""
    for line in OWN_CGROUPS.read_text(errors="replace").splitlines() if OWN_CGROUPS.exists() else ():
        _, controllers, group = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
        own = Path(group.lstrip("/"))
        for folder in (CGROUPS / controllers / part for part in (own, *own.parents)):
            with suppress(OSError, ValueError):
                quota, period = (int(word) for name in files for word in (folder / name).read_text().split())
                if quota > 0:
                    yield quota / period


def require_training() -> None:
    _require("Training and export need", _TRAINING_MODULES, "train")


def require_published() -> None:
    _require("A published model needs", ["onnx", "huggingface_hub"], "published")


def require_pdf() -> None:
    _require("Writing a PDF needs", ["pikepdf"], "pdf")


def require_video(module: str) -> None:
    _require("`watch` needs the package", [module], "video")


def _require(need: str, modules: Sequence[str], extra: str) -> None:
    """Names the extra, where a missing import would give a traceback."""
    if missing := [name for name in modules if find_spec(name) is None]:
        raise RefusedError(f"{need} {', '.join(missing)}, which this environment lacks. {_INSTALL.format(extra)}")
