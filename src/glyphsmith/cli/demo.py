import json
from pathlib import Path
from typing import Annotated

import typer

import glyphsmith
from glyphsmith.cli.evaluate import print_evaluation
from glyphsmith.cli.shared import Steps, Time, call, print_columns

_READINGS_SHOWN = 8


def command(
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="Where the images and the run go.")] = Path("demo"),
    time: Time = None,
    steps: Steps = None,
    whole: Annotated[bool, typer.Option("--whole", help="Render whole scenes, and train a detector too.")] = False,
) -> None:
    """Render some images, train on them, and show what the model reads."""
    from glyphsmith.jobs.demo import PREDICTIONS_FILE

    result = call(glyphsmith.demo, locals())
    lines = (out / PREDICTIONS_FILE).read_text(encoding="utf-8").splitlines()[:_READINGS_SHOWN]
    rows = [[row["file"], row["label"], row["text"], f"{row['confidence'] or 0:.3f}"] for row in map(json.loads, lines)]
    print_columns([["unseen image" if whole else "unseen crop", "label", "read", "confidence"], *rows])
    print()
    print_evaluation(result)
    print()
    print_columns([["Model:", result.model], ["Report:", str(out / "run" / "report.html")]])
