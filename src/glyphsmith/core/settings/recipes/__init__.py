"""Recipes: a network with the settings that go with it. Each file here gives one in several sizes."""

from pathlib import Path

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.settings.config import given, load_settings, read_yaml
from glyphsmith.core.settings.schema import RESNET18, Settings

CLASSIFIER = "classifier"
RECIPES = {file.stem: file for file in sorted(Path(__file__).parent.glob("*.yaml"))}

_DEFAULT_SIZE = "cpu"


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
