"""Finding a model file and opening it with ONNX Runtime."""

import os
from pathlib import Path
from typing import Any

from glyphsmith.errors import RefusedError
from glyphsmith.reading.spec import MODEL_FILE, ModelSpec

MINI = "mini"
MINI_FILE = Path(__file__).parents[1] / "mini.onnx"


def find_model(path: str | os.PathLike[str]) -> Path:
    """The model file that `path` names: itself, the one in a run folder, or for the string `mini` the embedded base."""
    if path == MINI:
        return MINI_FILE
    given = Path(path)
    if given.is_dir() and not (given / MODEL_FILE).is_file():
        raise RefusedError(
            f"{given} holds no {MODEL_FILE}. Give a finished run or a model file. "
            "If this run was interrupted, `glyphsmith export` writes its best model so far."
        )
    if not given.exists():
        raise RefusedError(f"There is no model at {given}. Give a {MODEL_FILE}, or the run folder that holds it.")
    return given / MODEL_FILE if given.is_dir() else given


def read_model_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise RefusedError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from error


def not_a_model(path: Path) -> RefusedError:
    return RefusedError(
        f"{path} is not an ONNX model that can be loaded. It may be another kind of file, or cut short. "
        f"Give the {MODEL_FILE} that `glyphsmith train` wrote."
    )


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def open_session(model: bytes, path: Path) -> Any:
    """An `onnxruntime.InferenceSession`. `path` is only for the error message."""
    # Official builds send telemetry unless this is set before they load.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # Failures arrive as exceptions; the log would repeat them.
    options.intra_op_num_threads = min(8, usable_cores())
    # Idle threads that spin take the cores from image decoding.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    try:
        return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's exceptions share no narrower base.
        raise not_a_model(path) from error


def open_model(path: str | os.PathLike[str]) -> tuple[Path, Any, ModelSpec]:
    """The file that `path` names, its session and its spec."""
    file = find_model(path)
    session = open_session(read_model_bytes(file), file)
    return file, session, ModelSpec.from_metadata(session.get_modelmeta().custom_metadata_map, file)
