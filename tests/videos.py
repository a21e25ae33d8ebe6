"""Frames with texts in them, and `watch` as a process that goes on."""

import json
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
from crops import scene
from trained import json_lines

RATE, PASSWORD = 10, "s3cret"
# The box of a display, for a model of crops.
DISPLAY = "--crop", "80,72,80,36"


def frame_of(*texts):
    return np.asarray(scene(list(texts), size=(240, 180)).convert("RGB"))


def display(*values, frames=RATE):
    """Each for a second."""
    return [frame for value in values for frame in [frame_of((value, (120, 90, 0)))] * frames]


def texts_in(result):
    return [event["text"] for event in json_lines(result.stdout)]


@contextmanager
def watching(source, *options, prelude="pass"):
    """The process, and its events as they come. The `prelude` is code that it runs first."""
    program = f"{prelude}\nimport glyphsmith.cli.main as cli; cli.main()"
    command = [sys.executable, "-c", program, "watch", "mini", source, *DISPLAY, "--json", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, encoding="utf-8") as process:
        try:
            yield process, map(json.loads, process.stdout)
        finally:
            process.kill()


def stopped(process):
    """The events that were still to come, and all its messages."""
    process.terminate()
    rest, said = process.stdout.read(), process.stderr.read()
    assert process.wait() == 143, said
    return json_lines(rest), said
