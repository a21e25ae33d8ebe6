"""The manual leads nowhere that does not exist: no page, heading, command, option or setting. Its tutorial runs."""

import re
import shlex
from pathlib import Path

import httpx
import pytest
import typer
from servers import started
from typer.testing import CliRunner

from glyphsmith.cli.commands import program_for
from glyphsmith.core.settings.schema import Settings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCED = re.compile(r"```.*?```", re.DOTALL)


def text_of(page):
    return page.read_text(encoding="utf-8")


def anchors_in(page):
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", text_of(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def exists(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors_in(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\(([^):]+)\)", FENCED.sub("", text_of(page)))
    assert [link for link in links if not exists(link, page)] == []


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in text_of(PAGES[0])] == []


def test_the_commands_shown_have_those_options_and_settings():
    commands = typer.main.get_command(program_for()).commands
    shown = [line for page in PAGES for line in re.findall(r"^glyphsmith (.*)", text_of(page), re.MULTILINE)]
    assert shown
    for line in shown:
        name, *words = shlex.split(line, comments=True)
        options = {option for parameter in commands[name].params for option in parameter.opts}
        assert {word for word in words if word.startswith("--")} <= options, line
        assert set(re.findall(r"--set \"?(\w+)=", line)) <= Settings.model_fields.keys(), line


def test_every_setting_is_documented():
    pages = (ROOT / "docs" / name for name in ("settings.md", "data.md", "recipes.md"))
    rows = [line for page in pages for line in text_of(page).splitlines() if line.startswith("| `")]
    first_cells = " ".join(row.split("|")[1] for row in rows)
    assert [key for key in Settings.model_fields if f"`{key}`" not in first_cells] == []


def test_the_rapidocr_example_turns_off_the_classifier_that_turns_lines_over():
    (example,) = re.findall(r"RapidOCR\(params=.*", text_of(ROOT / "docs" / "model-format.md"))
    assert '"Global.use_cls": False' in example


def test_the_tutorial_can_be_followed(tmp_path, monkeypatch, capsys):
    """Its own commands and program, in order, but with a dozen crops and one training step."""
    monkeypatch.chdir(tmp_path)
    page = text_of(ROOT / "docs" / "tutorial.md")
    small = re.sub(r"--time \S+", "--steps 1", re.sub(r"--count \d+", "--count 12", page)).replace("000.png", "00.png")
    *commands, serve = (shlex.split(line) for line in re.findall(r"^glyphsmith (.*)", small, re.MULTILINE))
    # `synth` pads its file names to the length of the count.
    assert all(len(count) == len("000") for count in re.findall(r"--count (\d+)", page))
    for command in commands:
        result = CliRunner().invoke(program_for(), command, catch_exceptions=False)
        assert result.exit_code == 0, (command, result.output)
    assert all(Path(file).is_file() for file in re.findall(r"`(run/[\w.]+)`", page))

    (program,) = re.findall(r"```python\n(.*?)```", small, re.DOTALL)
    capsys.readouterr()
    exec(program, {})
    text = capsys.readouterr().out.rpartition(" ")[0]

    ((image, route),) = re.findall(r"^curl --data-binary @(\S+) http://127.0.0.1:8000(\S+)", small, re.MULTILINE)
    with started(*serve, "--port", "0") as (_, url):
        answer = httpx.post(url.rstrip("/") + route, content=Path(image).read_bytes(), trust_env=False)
    assert answer.json()["text"] == text
