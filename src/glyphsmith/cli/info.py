import json
from typing import Annotated

import typer

import glyphsmith
from glyphsmith.cli.shared import Model, print_columns
from glyphsmith.messages import list_characters


def command(
    model: Model,
    as_json: Annotated[bool, typer.Option("--json", help="Print the metadata as one JSON object.")] = False,
) -> None:
    """Describe a model: its network, alphabet and input."""
    facts = glyphsmith.info(model)
    if as_json:
        print(json.dumps(facts, ensure_ascii=False))
        return
    crops = "{colour}, {height} high, stretch {stretch:g}, {min_width} to {max_width} wide"
    print_columns(
        [
            ["File", f"{facts['file']} ({facts['bytes'] / 1e6:.1f} MB)"],
            ["Network", f"{facts['architecture']['name']}, {facts['output']} output"],
            ["Alphabet", list_characters(facts["alphabet"], most=300)],
            ["Direction", "right to left" if facts["direction"] == "rtl" else "left to right"],
            ["Input", crops.format(**facts["preprocessing"])],
            ["Format", f"version {facts['format_version']}, written by {facts['written_by']}"],
        ]
    )
