import json
from typing import Annotated, Any

import typer

import glyphsmith
from glyphsmith.cli.shared import Model, print_columns
from glyphsmith.core.messages import count, list_characters, list_names

_DIRECTIONS = {
    "ltr": "left to right",
    "rtl": "right to left",
    "visual": "left to right, as the characters stand",
    "mixed": "left to right, but for lines with right-to-left letters",
}


def command(
    model: Model,
    as_json: Annotated[bool, typer.Option("--json", help="Print the metadata as one JSON object.")] = False,
) -> None:
    """Describe a model: its network, alphabet and input."""
    facts = glyphsmith.info(model)
    if as_json:
        print(json.dumps(facts, ensure_ascii=False))
        return
    from glyphsmith.media.preprocessing import Preprocessing

    if facts["output"] == "class":
        symbols = [["Classes", list_names(facts["alphabet"], most=100)]]
    else:
        symbols = [
            ["Alphabet", list_characters(facts["alphabet"], most=300)],
            ["Direction", _DIRECTIONS[facts["direction"]]],
        ]
    print_columns(
        [
            ["File", f"{facts['file']} ({facts['bytes'] / 1e6:.1f} MB)"],
            ["Network", f"{facts['architecture']['name']}, {facts['output']} output"],
            *symbols,
            ["Input", Preprocessing(**facts["preprocessing"]).describe()],
            *_decoding(facts),
            ["Format", f"version {facts['format_version']}, written by {facts['written_by']}"],
        ]
    )


def _decoding(facts: dict[str, Any]) -> list[list[str]]:
    fitted, given = facts["calibration"], facts["constraint"] or {}
    rows = [["Confidence", f"fitted to {count(fitted['samples'], 'held-out crop')}" if fitted else "the network's own"]]
    if detector := facts["locator"]:
        sizes = " and ".join(f"{size:g}" for size in detector["sizes"])
        rows.append(["Detector", f"finds the texts in whole images, at a size of {sizes} pixels"])
    for key, value in given.items():
        if value:
            rows.append([key.capitalize(), list_names(value) if key == "lexicon" else value])
    if facts["language"]:
        rows.append(["Language", "a character n-gram model"])
    return rows
