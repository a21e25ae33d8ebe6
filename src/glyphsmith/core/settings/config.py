"""Settings from a recipe, a YAML file and overrides, and back to a run's config.yaml."""

import difflib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import ValidationError

from glyphsmith.core.files import check_format_version
from glyphsmith.core.messages import RefusedError
from glyphsmith.core.model_names import RESNET18
from glyphsmith.core.settings.schema import DataSettings, Settings

FORMAT_VERSION = 1
CLASSIFIER = "classifier"
# A recipe is a network with the settings that go with it. Its file gives it in several sizes.
RECIPES = {file.stem: file for file in sorted(Path(__file__).with_name("recipes").glob("*.yaml"))}

_DERIVE, _DEFAULT_SIZE = "auto", "cpu"

_Schema = TypeVar("_Schema", bound=DataSettings)


class _TextLoader(yaml.SafeLoader):
    """Leaves plain values as text, for the schema to convert: YAML would read `alphabet: 01234567` as a number."""


_TextLoader.yaml_implicit_resolvers = {
    first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith(":null")]
    for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
}


class _TextDumper(yaml.SafeDumper):
    """Escapes unusual spaces and line breaks, which an alphabet may hold and other styles of quoting would lose."""


_TextDumper.add_representer(
    str,
    lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", text, None if text.isprintable() else '"'),
)


def load_settings(config: Path | None, overrides: Mapping[str, Any] | None = None, **arguments: Any) -> Settings:
    """Arguments that are not None win over the overrides, and those over the file.

    The value `auto` takes a setting back to its default.
    """
    overrides = {**(overrides or {}), **{key: value for key, value in arguments.items() if value is not None}}
    values = _read_config(config) if config else {}
    if "valid" in overrides:
        values.pop("valid_names", None)
    return _validated(Settings, {**values, **overrides})


def given(settings: Settings) -> dict[str, Any]:
    """The values that were chosen, as opposed to left at their defaults."""
    return {key: value for key, value in settings if key in settings.model_fields_set and value is not None}


def load_data_settings(values: Mapping[str, Any] | None) -> DataSettings:
    return _validated(DataSettings, values or {})


def _validated(schema: type[_Schema], values: Mapping[str, Any]) -> _Schema:
    for key in values:
        if key not in schema.model_fields:
            close = difflib.get_close_matches(str(key).replace("-", "_"), schema.model_fields, n=1)
            remedy = f"Did you mean `{close[0]}`?" if close else f"Choose from: {', '.join(schema.model_fields)}."
            raise RefusedError(f"There is no setting `{key}`. {remedy}")
    try:
        return schema.model_validate({key: value for key, value in values.items() if value not in (None, _DERIVE)})
    except ValidationError as error:
        first = error.errors()[0]
        cause = first["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        raise RefusedError(f"The setting `{first['loc'][0]}` cannot be {first['input']!r}: {cause}.") from None


def read_yaml(path: Path) -> dict[str, Any]:
    """Its plain values are text."""
    try:
        values = yaml.load(path.read_bytes(), _TextLoader) or {}
    except OSError as error:
        raise RefusedError(f"Cannot read the config file {path}: {error.strerror}. Check its path.") from error
    except yaml.YAMLError as error:
        detail = " ".join(str(error).split())
        raise RefusedError(f"{path} is not valid YAML ({detail}). Write one `key: value` a line.") from error
    if not isinstance(values, dict):
        raise RefusedError(f"{path} does not hold settings. Write one `key: value` a line.")
    return values


def _read_config(path: Path) -> dict[str, Any]:
    values = read_yaml(path)
    version = str(values.pop("format_version", FORMAT_VERSION))
    check_format_version(int(version) if version.isdecimal() else version, FORMAT_VERSION, path)
    return values


def config_text(settings: Settings, only_given: bool = False) -> str:
    values = {"format_version": FORMAT_VERSION, **settings.model_dump(mode="json", exclude_unset=only_given)}
    return yaml.dump(values, Dumper=_TextDumper, sort_keys=False, allow_unicode=True, width=10**6)


def with_recipe(settings: Settings) -> Settings:
    """The recipe fills in what was left open."""
    chosen = given(settings)
    if settings.base == RESNET18:
        chosen = {"recipe": CLASSIFIER, "size": RESNET18} | chosen
    if (name := chosen.get("recipe")) is None:
        if settings.size:
            raise RefusedError("`size` is the size of a recipe, and there is none. Add --recipe, or leave it unset.")
        return settings
    if name not in RECIPES:
        raise RefusedError(f"There is no recipe `{name}`. Choose from: {', '.join(RECIPES)}.")
    sizes, size = read_yaml(RECIPES[name]), chosen.get("size", _DEFAULT_SIZE)
    if size not in sizes:
        raise RefusedError(f"The recipe {name} has no size `{size}`. Choose from: {', '.join(sizes)}.")
    values = dict(sizes[size])
    if "like" in values:
        values = sizes[values.pop("like")] | values
    if settings.colour == "rgb" or settings.threshold:
        # The recipe's way to make grey must not get a user's choice refused, or shift the level of a threshold.
        values.pop("clearest_grey", None)
    return load_settings(None, values | chosen | {"size": size})
