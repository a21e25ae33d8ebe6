"""Running `train` in a process of its own, which keeps the page quick, and which ends when the server does."""

import multiprocessing
import os
import shutil
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from glyphsmith.core.errors import GlyphsmithError

_SECONDS_BETWEEN_LOOKS = 0.1
_NICENESS = 10


def train_apart(
    arguments: Mapping[str, Any], threads: int, should_stop: Callable[[], bool], scratch: Path | None = None
) -> bool:
    """False if it was stopped. Should this process be killed, the other removes `scratch`."""
    context = multiprocessing.get_context("spawn")
    answers, sender = context.Pipe(duplex=False)
    process = context.Process(target=_train, args=(dict(arguments), threads, scratch, sender))
    process.start()
    sender.close()
    try:
        while not answers.poll(_SECONDS_BETWEEN_LOOKS):
            if should_stop():
                return False
        if failure := answers.recv():
            raise GlyphsmithError(failure)
        return True
    except EOFError:
        raise GlyphsmithError("Training was ended from outside, perhaps for want of memory. Free some.") from None
    finally:
        process.kill()
        process.join()
        answers.close()


def _train(arguments: dict[str, Any], threads: int, scratch: Path | None, sender: Connection) -> None:
    # Windows has neither. In a session of its own, it outlives a closed terminal long enough to tidy up.
    with suppress(AttributeError):
        os.setsid()
        os.nice(_NICENESS)
    threading.Thread(target=_end_with_server, args=[scratch], daemon=True).start()
    os.environ.setdefault("OMP_NUM_THREADS", str(threads))
    # Its warnings are of no use on the server's terminal, and a final model's are in its report.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    from glyphsmith.jobs.train import train

    try:
        train(**arguments, progress=False)
    except GlyphsmithError as error:
        sender.send(str(error))
    except Exception as error:
        sender.send(f"{type(error).__name__}: {error}")
    else:
        sender.send(None)


def _end_with_server(scratch: Path | None) -> None:
    server = multiprocessing.parent_process()
    assert server
    server.join()
    if scratch:
        shutil.rmtree(scratch, ignore_errors=True)
    os._exit(1)
