"""What Glyphsmith tells the user: errors, each with its cause and a remedy; the log; and the wording of both."""

import logging
import os
import re
import sys
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

# The name for a thread that may be waiting in a library when the program ends.
UNSTOPPABLE_THREAD = "glyphsmith-unstoppable"


class GlyphsmithError(Exception):
    """A job could not be done. The command line prints the message and exits with `exit_status`."""

    exit_status = 1


class RefusedError(GlyphsmithError):
    """The request was turned down before any work was done."""

    exit_status = 2


class ImageError(GlyphsmithError):
    """One image cannot be used. The message leaves out its name, which the caller knows better."""

    exit_status = 3


class ImageSizeError(ImageError):
    """An image has too many pixels, or none."""


class NotAnImageError(ImageError):
    """A file is empty, or in no known format."""


class VideoError(GlyphsmithError):
    """A video is damaged or cut off. What could be read of it has been."""

    exit_status = 3


log = logging.getLogger("glyphsmith")
if log.level == logging.NOTSET:
    log.setLevel(logging.INFO)
# The handlers of the job that this thread is doing. The logger's own belong to the program that called it.
_job_handlers: ContextVar[tuple[logging.Handler, ...]] = ContextVar("handlers", default=())

_CONTROL_CATEGORIES = {"Cc", "Cs", "Zl", "Zp"}
_ADDRESS = r"""(?isx)
    (?: --[\w-]+= )? (?: [\w.]+= )? [\s"']*
    (?: (?:rtsp|rtmp|mqtt)s?:/                  # Cameras take passwords even in the path.
      | https?:/ [^\\]* [?&] .* =
      | \w\w+:/ [^@]* : .* @
      | [\w.-]{2,} : [^/\\]+ @ [\w.-]+ (?::\d+)? (?:/|$)
    )"""


@contextmanager
def also_logging_to(handler: logging.Handler) -> Iterator[None]:
    """For a job that shows its own messages. The program's handlers still get them, but for those of the terminal."""
    token = _job_handlers.set((*_job_handlers.get(), handler))
    try:
        yield
    finally:
        _job_handlers.reset(token)


def _to_job_handlers(record: logging.LogRecord) -> bool:
    """A filter, which hands a job's messages out itself."""
    if not (handlers := list(_job_handlers.get())):
        return True
    # A job within a job shows its messages once.
    handlers = list({type(handler): handler for handler in handlers}.values())
    terminal = [stream for stream in (sys.stderr, sys.stdout, sys.__stderr__, sys.__stdout__) if stream]
    logger: logging.Logger | None = log
    while logger:
        handlers += (handler for handler in logger.handlers if getattr(handler, "stream", None) not in terminal)
        logger = logger.parent if logger.propagate else None
    for handler in handlers:
        if record.levelno >= handler.level:
            handler.handle(record)
    return False


log.addFilter(_to_job_handlers)


def visible(text: str) -> str:
    """Characters that leave no mark, or look like a plain space, are given by code point."""
    return "".join(char if char.isprintable() else f"<U+{ord(char):04X}>" for char in text)


def printable(text: str) -> str:
    """Spell out control characters, so that a label or a file name cannot drive the terminal."""
    return "".join(ascii(char)[1:-1] if unicodedata.category(char) in _CONTROL_CATEGORIES else char for char in text)


def is_address(argument: str) -> bool:
    """Of a kind that may hold a password, which no message may repeat, and no file may be named after."""
    return ":" in argument and bool(re.match(_ADDRESS, argument)) and not os.path.lexists(argument)


class MessageFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:  # noqa: N802
        record.message = ("Warning: " if record.levelno >= logging.WARNING else "") + printable(record.message)
        return super().formatMessage(record)


def list_characters(characters: Sequence[str], most: int = 80) -> str:
    """For example `3 (A B U+0020)`. Characters that leave no mark are given by code point."""
    shown = [char if char.isprintable() and char != " " else f"U+{ord(char):04X}" for char in characters[:most]]
    if len(characters) > most:
        shown.append("...")
    return f"{len(characters):,} ({' '.join(shown)})" if shown else "0"


def list_names(names: Sequence[str], most: int = 12) -> str:
    """For example `2 (cat, dog)`."""
    shown = [*names[:most], "..."] if len(names) > most else names
    return f"{len(names):,} ({', '.join(shown)})" if names else "0"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    if 0 < seconds < 10:
        return f"{seconds:.1f} s"
    if round(seconds) < 180:
        return f"{round(seconds)} s"
    minutes = round(seconds / 60)
    return f"{minutes} min" if minutes < 120 else f"{minutes // 60} h {minutes % 60} min"
