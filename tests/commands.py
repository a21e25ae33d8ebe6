"""Running the `glyphsmith` command, and checking how it ended."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import warnings

import pytest

from glyphsmith.cli.main import main
from glyphsmith.core.messages import log


def run_apart(folder, *arguments, status=0, env=None):
    command = [sys.executable, "-m", "glyphsmith", *map(str, arguments)]
    result = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8", env=os.environ | (env or {}))
    return _checked(result, status)


def run_here(folder, *arguments, status=0):
    """Puts back all that the program changes in its process."""
    command = ["glyphsmith", *map(str, arguments)]
    with contextlib.ExitStack() as stack:
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        patch.chdir(folder)
        patch.setattr(sys, "argv", command)
        patch.setattr(log, "handlers", [])
        patch.setattr(log, "propagate", False)
        stack.enter_context(warnings.catch_warnings())
        stack.callback(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM))
        streams = [stack.enter_context(_captured(name, number)) for name, number in (("stdout", 1), ("stderr", 2))]
        with pytest.raises(SystemExit) as ended:
            main()
        for stream in streams:
            stream.seek(0)
        result = subprocess.CompletedProcess(command, ended.value.code or 0, *(stream.read() for stream in streams))
    return _checked(result, status)


@contextlib.contextmanager
def _captured(name, descriptor):
    """By descriptor too, since ONNX Runtime and the image libraries write there themselves."""
    original = os.dup(descriptor)
    with tempfile.TemporaryFile("w+", encoding="utf-8", buffering=1) as file, pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, name, file)
        os.dup2(file.fileno(), descriptor)
        try:
            yield file
        finally:
            os.dup2(original, descriptor)
            os.close(original)


def _checked(result, status):
    assert "Traceback" not in result.stderr
    assert result.returncode == status, result.stderr
    return result
