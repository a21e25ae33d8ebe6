"""The Python API does all that the command line does, and exports every type that it hands out."""

import dataclasses
import inspect
import typing
from functools import reduce
from unittest.mock import create_autospec

import pytest
import typer
from typer.testing import CliRunner

import glyphsmith
from glyphsmith.cli.commands import program_for

COMMANDS = typer.main.get_command(program_for()).commands
FUNCTIONS = {"eval": ["evaluate"], "synth": ["render"], "read": ["Reader", "Reader.read_many", "Reader.transcribe"]}
# The parameters that an option may go by, where none has its own name.
RENAMED = {
    "assignments": ["settings"],
    "data_format": ["settings"],
    "no_constraint": ["constraint"],
    "font": ["fonts"],
    "style": ["styles"],
    "layout": ["layouts"],
    "model": ["path"],
}
# Python returns the result that these print.
PRINTING = {"as_json", "as_csv"}
# Python writes no page unless it is asked to, and `constraint` is the opposite of its option.
OTHER_DEFAULTS = {("audit", "page"), ("export", "no_constraint")}
VALUES = {"assignments": "key=value", "crop": "1,1,1,1"}


def parameters_for(command):
    functions = (reduce(getattr, name.split("."), glyphsmith) for name in FUNCTIONS.get(command, [command]))
    return {name: own for function in functions for name, own in inspect.signature(function).parameters.items()}


@pytest.mark.parametrize("command", COMMANDS)
def test_every_option_is_a_parameter_with_the_same_default(command):
    parameters = parameters_for(command)
    for option in COMMANDS[command].params:
        if option.name in PRINTING:
            continue
        names = [name for name in (option.name, *RENAMED.get(option.name, ())) if name in parameters]
        assert names, f"Python has nothing for {option.opts[0]}"
        default = parameters[names[0]].default
        if (
            not option.required
            and default is not inspect.Parameter.empty
            and (command, option.name) not in OTHER_DEFAULTS
        ):
            assert str(option.default) == str(None if default == () else default), option.opts[0]


@pytest.mark.parametrize("command", [name for name in COMMANDS if name != "read"])
def test_a_command_passes_every_option_on_to_its_function(command, monkeypatch):
    (name,) = FUNCTIONS.get(command, [command])
    options = [option for option in COMMANDS[command].params if option.name not in PRINTING]
    function = create_autospec(getattr(glyphsmith, name), side_effect=typer.Exit)
    monkeypatch.setattr(glyphsmith, name, function)
    words = [command]
    for option in options:
        words += [option.opts[0]] * option.opts[0].startswith("--")
        words += [] if getattr(option, "is_flag", False) else [VALUES.get(option.name, "1")]
    assert CliRunner().invoke(program_for(), words).exit_code == 0
    passed = inspect.signature(function).bind(*function.call_args.args, **function.call_args.kwargs).arguments
    assert [own.name for own in options if passed.keys().isdisjoint([own.name, *RENAMED.get(own.name, ())])] == []


def types_in(annotation, found):
    """Adds Glyphsmith's own to `found`, with those of their fields. A field that is not shown is private."""
    for argument in typing.get_args(annotation):
        types_in(argument, found)
    if not (inspect.isclass(annotation) and annotation.__module__.startswith("glyphsmith")) or annotation in found:
        return
    found.add(annotation)
    fields = {name: field.annotation for name, field in getattr(annotation, "model_fields", {}).items()}
    if dataclasses.is_dataclass(annotation):
        hints = typing.get_type_hints(annotation)
        fields = {field.name: hints[field.name] for field in dataclasses.fields(annotation) if field.repr}
    methods = [own for name, own in vars(annotation).items() if inspect.isfunction(own) and not name.startswith("_")]
    for inner in (*fields.values(), *map(returned_by, methods)):
        types_in(inner, found)


def returned_by(function):
    return function.__annotations__.get("return")


def test_every_type_that_is_returned_or_held_is_exported():
    public, found = [getattr(glyphsmith, name) for name in glyphsmith.__all__], set()
    for own in public:
        types_in(returned_by(own) if inspect.isfunction(own) else own, found)
    assert {glyphsmith.Problem, glyphsmith.Character, glyphsmith.Rates} < found
    assert sorted(f"{own.__module__}.{own.__name__}" for own in found if own not in public) == []
