"""Naming the extra that a job needs, where a missing import would give a traceback."""

from importlib.util import find_spec

from glyphsmith.core.errors import RefusedError

_TRAINING_MODULES = ("torch", "onnx", "safetensors", "tensorboardX", "huggingface_hub")


def require_training() -> None:
    if missing := [name for name in _TRAINING_MODULES if find_spec(name) is None]:
        raise RefusedError(
            f"Training and export need {', '.join(missing)}, which this environment lacks. "
            'Install the `train` extra: pip install ".[train]" in a clone of Glyphsmith.'
        )
