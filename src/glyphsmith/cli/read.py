import json
import sys
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from glyphsmith.cli.shared import MET_UNUSABLE_INPUT, Allow, Lexicon, Model, Pattern
from glyphsmith.errors import RefusedError
from glyphsmith.messages import log, printable
from glyphsmith.reports.spreadsheet import csv_line

if TYPE_CHECKING:
    from glyphsmith import Reading


def command(
    model: Model,
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="Images, folders (recursive) or globs.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON object for each image.")] = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV for a spreadsheet.")] = False,
    crop: Annotated[str | None, typer.Option(metavar="X,Y,W,H", help="Read only this box of each image.")] = None,
    allow: Allow = None,
    pattern: Pattern = None,
    lexicon: Lexicon = None,
    min_confidence: Annotated[
        float | None, typer.Option(metavar="P", min=0, max=1, help="Mark less sure readings for review.")
    ] = None,
    top: Annotated[int, typer.Option(metavar="K", min=1, max=100, help="Give up to K likely readings.")] = 1,
    characters: Annotated[
        bool, typer.Option("--characters", help="With --json, give each character's confidence and position.")
    ] = False,
) -> None:
    """Read images, and print each one's file, text and confidence."""
    from glyphsmith.images.finding import find_images
    from glyphsmith.reading.reader import InspectingReader

    if as_json and as_csv:
        raise RefusedError("--json and --csv are two formats for the same output. Choose one.")
    if characters and not as_json:
        raise RefusedError("Only JSON has room for --characters. Add --json.")
    box = None if crop is None else _box(crop)
    reader = InspectingReader(model, allow=allow, pattern=pattern, lexicon=lexicon)
    files = find_images(paths)
    columns = ["file", "text", "confidence", "error"]
    columns += ["constraint"] * bool(reader.spec.constraint) + ["review"] * (min_confidence is not None)
    if as_csv:
        print(csv_line(columns).removesuffix("\r\n"))
    unusable = 0
    for file, reading in zip(files, reader.read_many(files, crop=box, top=top, characters=characters), strict=True):
        if reading.error:
            unusable += 1
            log.warning("%s: %s", file, reading.error)
        row = {"file": str(file), **_fields(reading, min_confidence)}
        others = [_fields(other, None) for other in reading.alternatives]
        if as_json:
            extras: dict[str, Any] = {"alternatives": others} if top > 1 else {}
            extras |= {"characters": [_rounded(asdict(own)) for own in reading.characters]} if characters else {}
            print(json.dumps(row if reading.error else row | extras, ensure_ascii=False))
            continue
        for fields in (row, *({"file": str(file), **other} for other in others)):
            if as_csv:
                print(csv_line(map(fields.get, columns)).removesuffix("\r\n"))
            elif not reading.error:
                print(*_cells(fields), sep="\t")
    # Here a closed pipe still ends the command quietly. At exit, Python would complain of it.
    sys.stdout.flush()
    raise typer.Exit(MET_UNUSABLE_INPUT if unusable else 0)


def _fields(reading: "Reading", min_confidence: float | None) -> dict[str, Any]:
    if reading.error:
        return {"error": reading.error}
    fields = _rounded({"text": reading.text, "confidence": reading.confidence})
    fields |= {"constraint": reading.constraint} if reading.constraint else {}
    return fields | ({} if min_confidence is None else {"review": reading.confidence < min_confidence})


def _rounded(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: round(value, 6) if isinstance(value, float) else value for key, value in fields.items()}


def _cells(fields: dict[str, Any]) -> list[str]:
    marks = [mark for mark in ("forced", "unmet") if fields.get("constraint") == mark] + ["review"] * fields.get(
        "review", 0
    )
    cells = [printable(fields["file"]), printable(fields["text"]), f"{fields['confidence']:.3f}"]
    return cells + [", ".join(marks)] * bool(marks)


def _box(text: str) -> tuple[int, int, int, int]:
    try:
        x, y, width, height = map(int, text.split(","))
    except ValueError:
        x = y = width = height = -1
    if min(x, y) < 0 or min(width, height) < 1:
        raise RefusedError(f"`--crop {text}` is not a box. Give X,Y,W,H in whole pixels, such as 10,20,200,50.")
    return x, y, width, height
