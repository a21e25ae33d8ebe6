"""The manual leads nowhere that does not exist: no page, heading, command, option or setting. Its tutorials run."""

import ast
import re
import shlex
from pathlib import Path

import httpx
import pytest
import typer
import yaml
from servers import started
from typer.testing import CliRunner

import glyphsmith
from glyphsmith.cli.commands import program_for
from glyphsmith.core.settings.schema import Settings
from tools import reference

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\(([^):]+)\)", FENCED.sub("", text_of(page)))
    assert [link for link in links if not exists(link, page)] == []


def test_the_front_page_and_the_navigation_list_every_page():
    names = {page.relative_to(DOCS).as_posix() for page in PAGES[1:]}
    navigation = str(yaml.safe_load(text_of(ROOT / "mkdocs.yml"))["nav"])
    assert set(re.findall(r"[\w/-]+\.md", navigation)) == names
    assert {name for name in names if f"({name})" not in text_of(DOCS / "index.md")} == {"index.md"}
    assert "(docs/index.md)" in text_of(PAGES[0])


def test_the_commands_shown_have_those_options_and_settings():
    commands = typer.main.get_command(program_for()).commands
    shown = [line for page in PAGES for line in re.findall(r"^glyphsmith (.*)", text_of(page), re.MULTILINE)]
    assert shown
    for line in shown:
        name, *words = shlex.split(line, comments=True)
        options = {option for parameter in commands[name].params for option in parameter.opts}
        # `migrate` is also given other programs' flags, as --name=value.
        own = [word for word in words if name != "migrate" or "=" not in word]
        assert {word for word in own if word.startswith("--")} <= options, line
        assert set(re.findall(r"--set \"?(\w+)=", line)) <= Settings.model_fields.keys(), line


@pytest.mark.parametrize("page", reference.PAGES, ids=lambda page: page.name)
def test_the_generated_reference_is_current(page):
    assert text_of(page) == reference.current_text(page), "Run `make docs`, and commit the result."


def test_every_setting_is_documented():
    described = re.findall(r"^\| `(\w+)` \| [^|]", text_of(DOCS / "reference" / "settings.md"), re.MULTILINE)
    assert sorted(described) == sorted(Settings.model_fields)


def test_every_public_name_is_documented():
    page = FENCED.sub("", text_of(DOCS / "reference" / "python.md"))
    described = re.findall(r"^### (\w+)\s+[^\s#-]", page, re.MULTILINE)
    assert {*described, "__version__"} == set(glyphsmith.__all__)


def test_troubleshooting_quotes_real_messages():
    nodes = (node for file in (ROOT / "src").rglob("*.py") for node in ast.walk(ast.parse(text_of(file))))
    strings = "\n".join(str(node.value) for node in nodes if isinstance(node, ast.Constant))
    quoted = re.findall(r'^\| "(.+)" \|', text_of(DOCS / "troubleshooting.md"), re.MULTILINE)
    assert quoted
    assert [message for message in quoted if not all(part.strip() in strings for part in message.split("…"))] == []


def test_the_rapidocr_example_turns_off_the_classifier_that_turns_lines_over():
    (example,) = re.findall(r"RapidOCR\(params=.*", text_of(DOCS / "guides" / "standalone.md"))
    assert '"Global.use_cls": False' in example


def follow(tutorial, capsys):
    """Runs its commands but `serve`, and then its program, with a dozen images and one training step.

    Returns the page as it was followed, and what the program printed.
    """
    page = text_of(DOCS / "tutorials" / tutorial)
    # `synth` pads its file names to the length of the count.
    assert all(len(count) == len("000") for count in re.findall(r"--count (\d+)", page))
    page = re.sub(r"--steps \d+", "--steps 1", re.sub(r"--count \d+", "--count 12", page))
    page = re.sub(r"/0(\d\d\.)", r"/\1", page)
    for line in re.findall(r"^glyphsmith (?!serve)(.*)", page, re.MULTILINE):
        result = CliRunner().invoke(program_for(), shlex.split(line), catch_exceptions=False)
        assert result.exit_code == 0, (line, result.output)
    assert all(Path(file).is_file() for file in re.findall(r"`(run/[\w.]+)`", page))

    (program,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    capsys.readouterr()
    exec(program, {})
    return page, capsys.readouterr().out


def test_the_first_tutorial_can_be_followed(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    page, printed = follow("first-model.md", capsys)

    (serve,) = re.findall(r"^glyphsmith (serve .*)", page, re.MULTILINE)
    ((image, route),) = re.findall(r"^curl --data-binary @(\S+) http://127.0.0.1:8000(\S+)", page, re.MULTILINE)
    with started(*shlex.split(serve), "--port", "0") as (_, url):
        answer = httpx.post(url.rstrip("/") + route, content=Path(image).read_bytes(), trust_env=False)
    assert answer.json()["text"] == printed.rpartition(" ")[0]


def test_the_tutorial_on_photographs_can_be_followed(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    _, printed = follow("photographs.md", capsys)
    assert printed
    assert list(Path("boxes").glob("*.jpg"))
