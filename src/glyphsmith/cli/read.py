import json
import sys
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

import typer

from glyphsmith.cli.shared import MET_UNUSABLE_INPUT, Allow, Lexicon, Model, Pattern, Provider, Whole
from glyphsmith.core.errors import RefusedError
from glyphsmith.core.messages import count, log, printable

_MOST_HINTS = 5
_CORNERS = ["x1", "y1", "x2", "y2", "x3", "y3", "x4", "y4"]


def command(
    model: Model,
    paths: Annotated[list[str], typer.Argument(metavar="PATH", help="Images, folders (recursive) or globs.")],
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
    provider: Provider = None,
    whole: Whole = None,
    draw: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Write each image here, with its regions.")
    ] = None,
) -> None:
    """Read images, and print each one's file, text and confidence."""
    from glyphsmith.core.results import ReadOptions, as_fields
    from glyphsmith.media.finding import find_images
    from glyphsmith.media.loading import parse_box
    from glyphsmith.modelfile.opening import ModelFile
    from glyphsmith.output.tables import csv_line
    from glyphsmith.reading.decoding.constraints import constraint_from
    from glyphsmith.reading.reader import Reader, reads_whole

    if as_json and as_csv:
        raise RefusedError("--json and --csv are two formats for the same output. Choose one.")
    if characters and not as_json:
        raise RefusedError("Only JSON has room for --characters. Add --json.")
    box = None if crop is None else parse_box(crop)
    constraint = constraint_from(allow, pattern, lexicon)
    opened = ModelFile(model, provider=provider).constrained(constraint)
    options = ReadOptions(top, characters, reads_whole(opened.spec, whole))
    if draw and not options.whole:
        raise RefusedError("--draw shows the regions of whole images, and this model reads crops. Add --whole.")
    reader, files, drawings = Reader(opened, whole=options.whole), find_images(paths), None
    if draw:
        from glyphsmith.output.drawing import Drawings

        drawings = Drawings(draw, files)
    columns = ["file", "text", "confidence", "error"]
    if opened.spec.constraint:
        columns.append("constraint")
    if min_confidence is not None:
        columns.append("review")
    if options.whole:
        columns += _CORNERS
    if as_csv:
        print(csv_line(columns).removesuffix("\r\n"))
    unusable = hinted = 0
    for file, reading in zip(files, reader.read_many(files, crop=box, top=top, characters=characters), strict=True):
        if reading.error:
            unusable += 1
            log.warning("%s: %s", file, reading.error)
        if reading.hint:
            hinted += 1
            if hinted <= _MOST_HINTS:
                log.warning("%s: %s", file, reading.hint)
        if drawings and not reading.error:
            drawings.write(file, reading.regions)
        row = {"file": str(file), **as_fields(reading, options, min_confidence)}
        if as_json:
            print(json.dumps(row, ensure_ascii=False))
            continue
        for fields in _lines(row):
            if as_csv:
                print(csv_line(map(fields.get, columns)).removesuffix("\r\n"))
            elif not reading.error:
                print(*_cells(fields), sep="\t")
    if hinted > _MOST_HINTS:
        log.warning("There is such a hint for %s. --json gives each.", count(hinted - _MOST_HINTS, "more image"))
    # Here a closed pipe still ends the command quietly. At exit, Python would complain of it.
    sys.stdout.flush()
    raise typer.Exit(MET_UNUSABLE_INPUT if unusable else 0)


def _lines(row: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """One for each text and each of its alternatives. An image without regions still has one."""
    for text in row.get("regions") or [row]:
        place = {"file": row["file"], **dict(zip(_CORNERS, chain(*text.get("points", ())), strict=False))}
        for fields in (text, *text.get("alternatives", ())):
            yield place | fields


def _cells(fields: dict[str, Any]) -> list[str]:
    cells = [printable(fields["file"]), printable(fields["text"]), f"{fields['confidence']:.3f}"]
    if _CORNERS[0] in fields:
        cells.append(
            " ".join(f"{fields[x]:.0f},{fields[y]:.0f}" for x, y in zip(_CORNERS[::2], _CORNERS[1::2], strict=True))
        )
    marks = []
    if fields.get("constraint") in ("forced", "unmet"):
        marks.append(fields["constraint"])
    if fields.get("review"):
        marks.append("review")
    if marks:
        cells.append(", ".join(marks))
    return cells
