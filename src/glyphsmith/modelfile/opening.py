"""Finding a model file and opening it with ONNX Runtime."""

import math
import os
import sys
import threading
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Any

from glyphsmith.core.errors import RefusedError
from glyphsmith.modelfile.spec import MODEL_FILE

MINI = "mini"
MINI_FILE = Path(__file__).parents[1] / "mini.onnx"
# Loading takes several times a model's size, and the largest network here has under a quarter of this.
_MOST_MODEL_BYTES = 1_500_000_000
CPU_QUOTA_FILE = Path("/sys/fs/cgroup/cpu.max")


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
    file = given / MODEL_FILE if given.is_dir() else given
    if not file.is_file() or (file.suffix != ".safetensors" and file.stat().st_size > _MOST_MODEL_BYTES):
        raise not_a_model(file)
    return file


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
    """By the process's affinity, and by a container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):
        quota, period = map(int, CPU_QUOTA_FILE.read_text().split())
        return min(cores, math.ceil(quota / period))
    return cores


def open_session(model: bytes, path: Path, threads: int = 1, provider: str | None = None) -> Any:
    """An `onnxruntime.InferenceSession`. `path` is only for the error message."""
    # Official builds send telemetry unless this is set before they load.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # Failures arrive as exceptions; the log would repeat them.
    options.intra_op_num_threads = threads
    # A plan for each shape of input would grow with the number of shapes.
    options.enable_mem_pattern = False
    # Idle threads that spin take the cores from image decoding.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    offered = {name.removesuffix("ExecutionProvider").lower(): name for name in onnxruntime.get_available_providers()}
    # This one calls a remote service, and runs no model.
    offered.pop("azure", None)
    wanted = (provider or "cpu").removesuffix("ExecutionProvider").lower()
    if wanted not in offered:
        raise RefusedError(
            f"This ONNX Runtime has no provider `{provider}`, only {', '.join(offered)}. "
            "Install a build that has it in place of onnxruntime, such as onnxruntime-gpu for cuda."
        )
    not_started = f"The provider {wanted} did not start. Check its driver and libraries, or leave it unset."
    if wanted in ("cuda", "tensorrt"):
        # Finds CUDA's libraries in NVIDIA's and torch's packages. It prints what it misses.
        with redirect_stdout(sys.stderr):
            onnxruntime.preload_dlls()
    try:
        # With its fallback, a provider that fails is named on standard output, and the CPU goes on in its place.
        session = onnxruntime.InferenceSession(
            model, options, providers=list(dict.fromkeys([offered[wanted], offered["cpu"]])), enable_fallback=False
        )
    except Exception as error:  # ONNX Runtime's exceptions share no narrower base.
        if wanted == "cpu":
            raise not_a_model(path) from error
        open_session(model, path)
        raise RefusedError(f"{not_started} It said: {' '.join(str(error).split())[:300]}") from error
    if offered[wanted] not in session.get_providers():
        raise RefusedError(not_started)
    return _OneAtATime(session) if wanted == "dml" else session


class _OneAtATime:
    """DirectML forbids two threads to run one session at once."""

    def __init__(self, session: Any) -> None:
        self._session, self._lock = session, threading.Lock()

    def run(self, *arguments: Any) -> Any:
        with self._lock:
            return self._session.run(*arguments)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._session, name)
