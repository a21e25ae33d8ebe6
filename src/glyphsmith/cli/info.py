import json
from typing import Annotated

import typer

import glyphsmith
from glyphsmith.cli.shared import Model, print_columns
from glyphsmith.messages import list_characters, list_names


def command(
    model: Model,
    as_json: Annotated[bool, typer.Option("--json", help="Print the metadata as one JSON object.")] = False,
) -> None:
    """Describe a model: its network, alphabet and input."""
    facts = glyphsmith.info(model)
    if as_json:
        print(json.dumps(facts, ensure_ascii=False))
        return
    from glyphsmith.images.preprocessing import Preprocessing

    if facts["output"] == "class":
        symbols = [["Classes", list_names(facts["alphabet"], most=100)]]
    else:
        symbols = [
            ["Alphabet", list_characters(facts["alphabet"], most=300)],
            ["Direction", "right to left" if facts["direction"] == "rtl" else "left to right"],
        ]
    print_columns(
        [
            ["File", f"{facts['file']} ({facts['bytes'] / 1e6:.1f} MB)"],
            ["Network", f"{facts['architecture']['name']}, {facts['output']} output"],
            *symbols,
            ["Input", Preprocessing(**facts["preprocessing"]).describe()],
            ["Format", f"version {facts['format_version']}, written by {facts['written_by']}"],
        ]
    )
