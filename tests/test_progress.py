"""One mechanism shows a job's progress on a terminal, in a log and in a notebook."""

import builtins
import sys
from types import SimpleNamespace

import pytest

import glyphsmith
from glyphsmith.core import console
from glyphsmith.core.console import showing_messages, tracked
from glyphsmith.core.messages import log


@pytest.fixture(autouse=True)
def _no_waiting(monkeypatch):
    for name in ("_SECONDS_BEFORE_BAR", "_SECONDS_BETWEEN_REFRESHES"):
        monkeypatch.setattr(console, name, -1)


@pytest.fixture
def outputs(monkeypatch):
    """Stands in for a notebook's kernel. Each output is the list of what it has shown."""
    shown = []

    def display(content, raw, display_id):
        shown.append(versions := [content["text/html"]])
        return SimpleNamespace(update=lambda later, raw: versions.append(later["text/html"]))

    monkeypatch.setattr(builtins, "get_ipython", type("ZMQInteractiveShell", (), {}), raising=False)
    monkeypatch.setitem(sys.modules, "IPython.display", SimpleNamespace(display=display))
    return shown


def test_a_log_gets_lines_of_the_outer_loop_and_only_within_a_job_that_wants_them(monkeypatch, capsys):
    monkeypatch.setattr(console, "_SECONDS_BETWEEN_LINES", -1)
    assert list(tracked("ab", 2, "pages")) == ["a", "b"]
    for progress in (False, True):
        with showing_messages(progress), showing_messages(True):
            for _ in tracked("ab", 5, "pages", done=3):
                list(tracked("xyz", 3, "lines"))
    assert [line.split("  ")[0] for line in capsys.readouterr().err.splitlines()] == ["4 of 5 pages", "5 of 5 pages"]
    list(tracked("ab", None, "images", always=True))
    assert capsys.readouterr().err.endswith("2 images\n")


def test_training_in_a_notebook_shows_one_bar(outputs, words, tmp_path, capsys):
    glyphsmith.train(words, tmp_path / "run", steps=2, settings={"batch_size": 2})
    (versions,) = outputs
    assert {version.count("<progress") for version in versions} == {1}
    assert any('value="0.500"' in version and "step 1" in version for version in versions)
    assert all(part in versions[-1] for part in ('value="1.000"', "Done", "Budget: 2 steps"))
    assert all(line.startswith("Warning: ") for line in capsys.readouterr().err.splitlines())


def test_in_a_notebook_text_stays_text_and_a_failure_stops_the_bar(outputs, capsys):
    def job():
        with showing_messages(True):
            log.info("<b>.png")
            log.warning("It is damaged.")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        job()
    assert all(part in outputs[0][-1] for part in ("&lt;b&gt;.png", "Stopped"))
    assert capsys.readouterr().err == "Warning: It is damaged.\n"
