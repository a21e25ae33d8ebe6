import json
from pathlib import Path
from typing import Annotated

import typer

import glyphsmith
from glyphsmith.cli.shared import Assignments, Base, Data, Format, Seed, Steps, Time, call, print_columns
from glyphsmith.core.messages import log, visible

_MOST_SHOWN = 30


def command(
    data: Data,
    whole: Annotated[bool, typer.Option("--whole", help="The data is photographs or pages.")] = False,
    time: Time = None,
    steps: Steps = None,
    seed: Seed = None,
    base: Base = None,
    page: Annotated[Path, typer.Option(metavar="FILE", help="Where the page of pictures goes.")] = Path("audit.html"),
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON object for every sample.")] = False,
    data_format: Format = None,
    assignments: Assignments = None,
) -> None:
    """Find the labels that are most likely wrong."""
    result = call(glyphsmith.audit, locals())
    differing = [suspect for suspect in result.suspects if suspect.text != suspect.label]
    if as_json:
        for suspect in result.suspects:
            print(json.dumps(suspect.model_dump(), ensure_ascii=False))
    elif differing:
        rows = [
            [suspect.file, visible(suspect.label), visible(suspect.text), f"{suspect.score:.1f}"]
            for suspect in differing[:_MOST_SHOWN]
        ]
        print_columns([["file", "label", "suggested", "score"], *rows])
    log.info("%d of %d labels differ from the reading. Pictures: %s", len(differing), len(result.suspects), page)
