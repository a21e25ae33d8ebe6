import logging
import os
import shutil
import signal
import sys
from functools import partial
from importlib.metadata import distribution
from importlib.util import find_spec
from pathlib import Path

import browsers
import commands
import pytest
from crops import draw, random_labels, write_scenes, write_set
from filelock import FileLock
from hypothesis import settings

import glyphsmith
from glyphsmith.jobs.demo import serial_files

# Tests run in several processes, and torch's threads slow badly when they share cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
# Many tests start Python again, which would otherwise compile the same modules every time.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False
settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=200)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def traced_once():
    """Each shape of network is traced once, and later gets only its weights. Every export is still checked."""
    if not find_spec("torch"):
        yield
        return
    import onnx

    from glyphsmith.training.export import graph

    trace, traced = graph._trace, {}

    def trace_or_fill(network, example, inputs, outputs):
        if isinstance(network, graph._Branch):
            return trace(network, example, inputs, outputs)
        spec = getattr(network, "spec", None)
        key = repr((network, spec and (spec.architecture, spec.text_rows), example[0].shape, inputs))
        if key not in traced:
            traced[key] = trace(network, example, inputs, outputs).SerializeToString()
        model, weights = onnx.load_model_from_string(traced[key]), network.eval().state_dict()
        for tensor in model.graph.initializer:
            tensor.CopyFrom(onnx.numpy_helper.from_array(weights[tensor.name].numpy(), tensor.name))
        return model

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(graph, "_trace", trace_or_fill)
        yield


@pytest.fixture(scope="session", autouse=True)
def no_system_fonts(tmp_path_factory):
    """So that rendered text is the same on every machine, and no time goes on looking through fonts."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_DATA_DIRS", str(tmp_path_factory.mktemp("share")))
        yield


@pytest.fixture(scope="session")
def made_once(tmp_path_factory, worker_id):
    """Gives the path that `make` has filled, in whichever of pytest's workers asked first. Tests must not change it."""
    root = tmp_path_factory.getbasetemp()
    if worker_id != "master":
        root = root.parent

    def get(name, make):
        path, done = root / "shared" / name, root / "shared" / f"{name}.done"
        path.parent.mkdir(exist_ok=True)
        with FileLock(root / "shared" / f"{name}.lock"):
            if not done.exists():
                shutil.rmtree(path, ignore_errors=True)
                make(path)
                done.touch()
        return path

    return get


@pytest.fixture(scope="session")
def digits(made_once):
    return made_once("données 图", lambda folder: write_set(folder, random_labels(200)))


@pytest.fixture(scope="session")
def scenes(made_once):
    return made_once("scenes", lambda folder: write_scenes(folder, 30))


@pytest.fixture(scope="session")
def digit_run(digits, made_once):
    """A finished run that has learned to read digits from nothing."""

    def train(out):
        settings = {"batch_size": 16, "validations": 4}
        assert (
            glyphsmith.train(digits, out, base="none", steps=200, settings=settings, progress=False).after.accuracy
            > 0.9
        )

    return made_once("digit_run", train)


@pytest.fixture(scope="session")
def mini_run(digits, made_once):
    options = {"base": "mini", "steps": 20, "settings": {"validations": 1, "batch_size": 8}, "progress": False}
    return made_once("mini_run", lambda out: glyphsmith.train(digits, out, **options))


@pytest.fixture(scope="session")
def whole_run(scenes, made_once):
    from trained import QUICK

    settings = QUICK | {"locator_patches": 4, "valid_samples": 6}
    options = {"whole": True, "steps": 80, "settings": settings, "progress": False}
    return made_once("whole_run", lambda out: glyphsmith.train(scenes, out, **options))


@pytest.fixture(scope="session")
def ppocr_file():
    """The copy of PP-OCRv6 small in the rapidocr wheel, which stands in for its makers' file."""
    return Path(distribution("rapidocr").locate_file("rapidocr/models/PP-OCRv6_rec_small.onnx"))


@pytest.fixture(scope="session")
def ppocr_run(digits, ppocr_file, made_once):
    options = {"base": ppocr_file, "steps": 4, "settings": {"validations": 1, "batch_size": 4}, "progress": False}
    return made_once("ppocr_run", lambda out: glyphsmith.train(digits, out, **options))


@pytest.fixture
def cli(tmp_path):
    """Runs a command in `tmp_path`, in this process."""
    return partial(commands.run_here, tmp_path)


@pytest.fixture
def cli_process(tmp_path):
    """Runs a command in `tmp_path`, in a process of its own."""
    return partial(commands.run_apart, tmp_path)


@pytest.fixture
def small_demo(monkeypatch):
    """The demo draws a tenth of its crops."""
    monkeypatch.setattr(
        "glyphsmith.jobs.demo.serial_files", lambda folder, count, seed: serial_files(folder, count // 10, seed)
    )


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
    from glyphsmith.training.tasks.recognition.part import Batches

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


@pytest.fixture(scope="module", params=browsers.SCREENS, ids=str)
def screen(request):
    """Not for the whole session, since Playwright's event loop would be in other tests' way."""
    with browsers.launched(request.param) as launched:
        yield launched


@pytest.fixture
def page(screen):
    with screen.new_page() as page:
        yield page


@pytest.fixture
def server():
    """Of the labelling page."""
    from labelling import failing_server

    with failing_server() as server:
        yield server


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "screen" in item.fixturenames:
            quick = browsers.SCREENS[: 2 if item.get_closest_marker("also_narrow") else 1]
            if item.callspec.params["screen"] not in quick:
                item.add_marker(pytest.mark.full_size)
