import logging
import os
import signal
import subprocess
import sys
from importlib.metadata import distribution
from pathlib import Path

import pytest
from crops import draw, random_labels, write_set
from hypothesis import settings

import glyphsmith

# Tests run in several processes, and torch's threads slow badly when they share cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=200)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def digits(tmp_path_factory):
    return write_set(tmp_path_factory.mktemp("digits") / "données 图", random_labels(200))


@pytest.fixture(scope="session")
def digit_run(digits, tmp_path_factory):
    """A finished run that reads digits. Tests must not change it."""
    out = tmp_path_factory.mktemp("digit_run") / "run"
    summary = glyphsmith.train(digits, out, base="none", steps=250, settings={"batch_size": 16}, progress=False)
    assert summary.after.accuracy > 0.9
    return out


@pytest.fixture(scope="session")
def mini_run(digits, tmp_path_factory):
    out = tmp_path_factory.mktemp("mini_run") / "run"
    glyphsmith.train(digits, out, base="mini", steps=20, settings={"validations": 1}, progress=False)
    return out


@pytest.fixture(scope="session")
def ppocr_file():
    """The copy of PP-OCRv6 small in the rapidocr wheel, which stands in for its makers' file."""
    return Path(distribution("rapidocr").locate_file("rapidocr/models/PP-OCRv6_rec_small.onnx"))


@pytest.fixture(scope="session")
def ppocr_run(digits, ppocr_file, tmp_path_factory):
    out = tmp_path_factory.mktemp("ppocr_run") / "run"
    glyphsmith.train(digits, out, base=ppocr_file, steps=4, settings={"validations": 1}, progress=False)
    return out


@pytest.fixture
def cli(tmp_path):
    def run(*arguments, status=0, env=None, timeout=None):
        result = subprocess.run(
            [sys.executable, "-m", "glyphsmith", *map(str, arguments)],
            cwd=tmp_path,
            capture_output=True,
            encoding="utf-8",
            env={**os.environ, **(env or {})},
            timeout=timeout,
        )
        assert "Traceback" not in result.stderr
        assert result.returncode == status, result.stderr
        return result

    return run


@pytest.fixture
def no_fonts_installed(monkeypatch, tmp_path):
    for name in ("HOME", "XDG_DATA_HOME", "XDG_DATA_DIRS"):
        monkeypatch.setenv(name, str(tmp_path / "share"))


@pytest.fixture(scope="session")
def words(tmp_path_factory):
    """Four texts, or classes, of six crops each, at a width that divides into views."""
    labels = ["17", "80", "4", "256"] * 6
    drawn = [draw(label, (64, 32), seed) for seed, label in enumerate(labels)]
    return write_set(tmp_path_factory.mktemp("words") / "data", labels, drawn)


@pytest.fixture
def signal_at(monkeypatch):
    """Runs `glyphsmith.train`, and presses Ctrl-C as it logs a message that starts with the given words."""

    def run(words, *arguments, **options):
        def press(record):
            if record.getMessage().startswith(words):
                signal.raise_signal(signal.SIGINT)
            return True

        logger = logging.getLogger("glyphsmith")
        before = signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
                patch.setattr(logger, "filters", [press, *logger.filters])
                glyphsmith.train(*arguments, **options)
        finally:
            signal.signal(signal.SIGINT, before)

    return run


class CrashError(Exception):
    pass


@pytest.fixture
def crash_at(monkeypatch):
    """Runs `glyphsmith.train` and makes it fail just before the given step."""
    from glyphsmith.learning.tasks.recognise.batches import Batches

    def run(step, *arguments, **options):
        batch = Batches.batch

        def failing(self, number):
            if number == step:
                raise CrashError
            return batch(self, number)

        with monkeypatch.context() as patch:
            patch.setattr(Batches, "batch", failing)
            with pytest.raises(CrashError):
                glyphsmith.train(*arguments, **options)

    return run
