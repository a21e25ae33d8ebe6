"""Write the manual's reference for the commands, the settings and Python from the code: `python -m tools.reference`.

The pages are committed, so that they can be read without the site. Each keeps what stands above its marker.
"""

import inspect
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import griffe
import typer
from pydantic import BaseModel

import glyphsmith
from glyphsmith.cli.commands import program_for
from glyphsmith.core.settings.schema import Settings

ROOT = Path(__file__).parents[1]
MARKER = "<!-- The rest is written by tools/reference.py. Edit the code, and run `make docs`. -->"
_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
_KINDS = {"array": "list", "boolean": "`true`, `false`", "string": "text"}
# The keys have kept an earlier word for it.
_TITLES = {"Locator": "Detector"}
_WITH_METHODS = {"Event", "EventStream", "Reader", "Reading", "Server"}


@cache
def _source() -> Any:
    """Griffe reads the docstrings of attributes, which Python does not keep."""
    return griffe.load("glyphsmith", search_paths=[ROOT / "src"])


def _docstring(thing: Any) -> str:
    return str(thing.docstring.value) if thing.docstring else ""


def _table(header: list[str], rows: Iterable[list[str]]) -> str:
    first, *rest = (f"| {' | '.join(' '.join(cell.split()) for cell in row)} |" for row in (header, *rows))
    return "\n".join([first, "|---" * len(header) + "|", *rest])


def commands() -> Iterator[str]:
    program: Any = typer.main.get_command(program_for())
    yield _table(
        ["Command", "Purpose"],
        ([f"[`{name}`](#{name})", one.help.split("\n\n")[0]] for name, one in program.commands.items()),
    )
    for name, command in program.commands.items():
        context = typer.Context(command)
        usage = " ".join(command.collect_usage_pieces(context)).replace("{", "").replace("}", "")
        records = filter(None, (parameter.get_help_record(context) for parameter in command.params))
        yield from (f"## {name}", command.help, f"```text\nglyphsmith {name} {usage}\n```")
        yield _table(["Argument or option", "Meaning"], (_option(*record) for record in records))


def _option(name: str, meaning: str) -> list[str]:
    # After the name, Typer gives an argument's Python type or an option's choices.
    name, _, kind = name.partition(" <")
    meaning = re.sub(r"(?<![`\w-])--[a-z][\w-]*", r"`\g<0>`", meaning)
    meaning = re.sub(r"\[(.*)\]$", r"(\1)", meaning).replace("<=", " ≤ ")
    if name.startswith("--") and "|" in kind:
        meaning += f" One of `{kind.removesuffix('>').replace('|', '`, `')}`."
    # Markdown viewers disagree on a bar within a table's code.
    return [f"`{name.replace('|', ' or ').replace(' / ', '`, `')}`", meaning]


def settings() -> Iterator[str]:
    schemas = Settings.model_json_schema()["properties"]
    for group in reversed(Settings.__mro__):
        if issubclass(group, BaseModel) and (keys := [key for key in inspect.get_annotations(group) if key in schemas]):
            described = _source()[f"{group.__module__.partition('.')[2]}.{group.__name__}"]
            title = group.__name__.removesuffix("Settings")
            yield f"## {_TITLES.get(title, title)}"
            rows = (_setting(key, schemas[key], _docstring(described[key])) for key in keys)
            yield _table(["Key", "Meaning", "Values", "Default"], rows)


def _setting(key: str, schema: dict[str, Any], docstring: str) -> list[str]:
    """A docstring may end in `Default: ...`, for a default that is not the field's own."""
    meaning, _, default = " ".join(docstring.split()).partition(" Default: ")
    if not default and schema["default"] not in (None, []):
        default = f"`{str(schema['default']).lower()}`"
    schema = schema | schema.get("anyOf", [{}])[0]
    kind = "path" if schema.get("format") == "path" else _KINDS.get(schema["type"], schema["type"])
    # Larger bounds only keep the arithmetic safe.
    bounds = [
        f"{sign}\N{NO-BREAK SPACE}{schema[name]:g}" for name, sign in _BOUNDS.items() if schema.get(name, 1e6) < 1e6
    ]
    values = ", ".join([f"`{choice}`" for choice in schema.get("enum", ())] or [kind, *bounds])
    return [f"`{key}`", meaning, values, default.removesuffix(".")]


def python() -> Iterator[str]:
    public = [_source()[name] for name in sorted(vars(glyphsmith)["__all__"]) if not name.startswith("_")]
    sections = {
        "Reading images": [thing for thing in public if thing.name == "Reader"],
        "Functions": [thing for thing in public if thing.is_function],
        "Result types": [thing for thing in public if thing.is_class and thing.name != "Reader"],
    }
    for title, things in sections.items():
        yield f"## {title}"
        for thing in things:
            yield from _described(thing, f"### {thing.name}")
            members = [member for member in thing.all_members.values() if _is_for_users(member, thing)]
            yield "\n".join(_field(member) for member in members if member.is_attribute)
            for method in (member for member in members if member.is_function):
                yield from _described(method, f"#### {thing.name}.{method.name}")


def _is_for_users(member: Any, owner: Any) -> bool:
    """All that the page lists is promised, and result types also have members that only the package needs."""
    if member.name.startswith(("_", "model_config")) or "classmethod" in member.labels:
        return False
    if member.is_function or "property" in member.labels:
        return owner.name in _WITH_METHODS and bool(member.docstring)
    return "repr=False" not in str(member.value)


def _described(thing: Any, heading: str) -> Iterator[str]:
    yield heading
    if thing.is_function or thing.name == "Reader":
        yield f"```python\n{_signature(thing)}\n```"
    for paragraph in _docstring(thing).split("\n\n"):
        yield f"```pycon\n{paragraph}\n```" if paragraph.startswith(">>>") else paragraph


def _signature(function: Any) -> str:
    parts: list[str] = []
    for parameter in function.parameters:
        if parameter.kind is griffe.ParameterKind.keyword_only and "*" not in parts:
            parts.append("*")
        if parameter.name != "self":
            default = "" if parameter.default is None else f" = {parameter.default}"
            parts.append(f"{parameter.name}: {parameter.annotation}{default}")
    returns = f" -> {function.returns}" if function.is_function else ""
    lines = "".join(f"\n    {part}," for part in parts) + "\n" if len(parts) > 2 else ", ".join(parts)
    return f"{function.name}({lines}){returns}"


def _field(field: Any) -> str:
    annotation = f": {field.annotation}" if field.annotation else ""
    return " ".join(f"- `{field.name}{annotation}` {_docstring(field)}".split())


PAGES: dict[Path, Callable[[], Iterator[str]]] = {
    ROOT / "docs" / "reference" / f"{write.__name__}.md": write for write in (commands, settings, python)
}


def current_text(page: Path) -> str:
    introduction = page.read_text(encoding="utf-8").partition(MARKER)[0].rstrip()
    return "\n\n".join(filter(None, [introduction, MARKER, *PAGES[page]()])) + "\n"


if __name__ == "__main__":
    for path in PAGES:
        path.write_text(current_text(path), encoding="utf-8")
