"""What this machine offers: its cores, and the libraries that training needs."""

import math
import os
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from glyphsmith.core.errors import RefusedError

_TRAINING_MODULES = ("torch", "onnx", "safetensors", "tensorboardX", "huggingface_hub")
PDF_EXTRA = 'Install the `pdf` extra: pip install ".[pdf]" in a clone of Glyphsmith.'
CPU_QUOTA_FILE = Path("/sys/fs/cgroup/cpu.max")


def usable_cores() -> int:
    """By the process's affinity, and by a container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):
        quota, period = map(int, CPU_QUOTA_FILE.read_text().split())
        return min(cores, math.ceil(quota / period))
    return cores


def require_training() -> None:
    """Names the extra, where a missing import would give a traceback."""
    if missing := [name for name in _TRAINING_MODULES if find_spec(name) is None]:
        raise RefusedError(
            f"Training and export need {', '.join(missing)}, which this environment lacks. "
            'Install the `train` extra: pip install ".[train]" in a clone of Glyphsmith.'
        )


def require_pdf() -> None:
    if find_spec("pikepdf") is None:
        raise RefusedError(f"Writing a PDF needs pikepdf, which this environment lacks. {PDF_EXTRA}")


def require_video(module: str) -> None:
    if find_spec(module) is None:
        raise RefusedError(
            f"`watch` needs the package {module}, which this environment lacks. "
            'Install the `video` extra: pip install ".[video]" in a clone of Glyphsmith.'
        )
