"""Running `train` in a process of its own, which keeps the page quick, and which ends when the server does.

`multiprocessing` would run the caller's script again in it, and so start a second server.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from glyphsmith.core.messages import GlyphsmithError

_SECONDS_BETWEEN_LOOKS = 0.1
_NICENESS = 10
_ARGUMENTS_FILE, _FAILURE_FILE, _SERVER_LOCK = "arguments.json", "failure.json", "server.lock"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Should this process be killed, the one that trains removes it."""
    with tempfile.TemporaryDirectory(prefix="glyphsmith-label-") as name, FileLock(Path(name, _SERVER_LOCK)):
        yield Path(name)


def train_apart(arguments: Mapping[str, Any], threads: int, should_stop: Callable[[], bool], scratch: Path) -> bool:
    """False if it was stopped."""
    (scratch / _ARGUMENTS_FILE).write_text(json.dumps(arguments, default=str))
    command, env = [sys.executable, "-P", "-m", __name__, str(scratch)], {"OMP_NUM_THREADS": str(threads), **os.environ}
    # Its warnings are of no use on the server's terminal, and a final model's are in its report.
    # In a session of its own, it outlives a closed terminal long enough to tidy up.
    with subprocess.Popen(command, env=env, stderr=subprocess.DEVNULL, start_new_session=True) as process:
        try:
            while process.poll() is None:
                if should_stop():
                    return False
                time.sleep(_SECONDS_BETWEEN_LOOKS)
        finally:
            process.kill()
    if (scratch / _FAILURE_FILE).exists():
        raise GlyphsmithError(json.loads((scratch / _FAILURE_FILE).read_text()))
    if process.returncode:
        raise GlyphsmithError("Training was ended from outside, perhaps for want of memory. Free some.")
    return True


def _train(scratch: Path) -> None:
    # Windows has none.
    with suppress(AttributeError):
        os.nice(_NICENESS)
    threading.Thread(target=_end_with_server, args=[scratch], daemon=True).start()
    try:
        from glyphsmith.jobs.train import train

        train(**json.loads((scratch / _ARGUMENTS_FILE).read_text()), progress=False)
    except Exception as error:
        cause = str(error) if isinstance(error, GlyphsmithError) else f"{type(error).__name__}: {error}"
        (scratch / _FAILURE_FILE).write_text(json.dumps(cause))


def _end_with_server(scratch: Path) -> None:
    """Its lock is freed however it ends."""
    with suppress(OSError), FileLock(scratch / _SERVER_LOCK):
        pass
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(1)


if __name__ == "__main__":
    _train(Path(sys.argv[1]))
