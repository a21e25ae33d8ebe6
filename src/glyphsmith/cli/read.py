import json
import os
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

import typer

from glyphsmith.cli.shared import (
    MET_UNUSABLE_INPUT,
    Allow,
    Check,
    LanguageModel,
    Lexicon,
    Model,
    Pattern,
    Precision,
    Provider,
    Whole,
)
from glyphsmith.cli.starting import loading_quickly
from glyphsmith.core.console import showing_messages
from glyphsmith.core.messages import RefusedError, count, log, printable
from glyphsmith.core.page_formats import PageFormat
from glyphsmith.document.reasons import in_words, worth_a_warning

_MOST_HINTS = 5
_CORNERS = ["x1", "y1", "x2", "y2", "x3", "y3", "x4", "y4"]


def command(
    model: Model,
    paths: Annotated[list[str], typer.Argument(metavar="PATH", help="Images, PDFs, folders (recursive) or globs.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON object for each image.")] = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV for a spreadsheet.")] = False,
    crop: Annotated[str | None, typer.Option(metavar="X,Y,W,H", help="Read only this box of each image.")] = None,
    allow: Allow = None,
    pattern: Pattern = None,
    lexicon: Lexicon = None,
    check: Check = None,
    min_confidence: Annotated[
        float | None, typer.Option(metavar="P", min=0, max=1, help="Mark less sure readings for review.")
    ] = None,
    precision: Precision = None,
    top: Annotated[int, typer.Option(metavar="K", min=1, max=100, help="Give up to K likely readings.")] = 1,
    characters: Annotated[
        bool, typer.Option("--characters", help="With --json, give each character's confidence and position.")
    ] = False,
    provider: Provider = None,
    whole: Whole = None,
    language_model: LanguageModel = True,
    draw: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Write each image here, with its regions.")
    ] = None,
    to: Annotated[PageFormat | None, typer.Option(help="Write a file for each input, and print nothing.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Where --to writes.")] = None,
) -> None:
    """Read images and pages, and print each one's file, text and confidence, or write them as documents."""
    # numpy's matrices here are tiny, and its idle threads would spin while the rest loads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # It would search every installed package for them.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    with loading_quickly():
        from glyphsmith.jobs.read import Files, Reader
        from glyphsmith.media.loading import parse_box
        from glyphsmith.modelfile.opening import ModelFile
        from glyphsmith.pipeline.decoding.constraints import constraint_from

    if as_json and as_csv:
        raise RefusedError("--json and --csv are two formats for the same output. Choose one.")
    if characters and not as_json:
        raise RefusedError("Only JSON has room for --characters. Add --json.")
    if bool(to) != bool(out):
        raise RefusedError("--to and --out go together, as in `--to text --out transcripts`. Give both.")
    for_printing = {"--json": as_json, "--csv": as_csv, "--crop": crop, "--draw": draw, "--top": top > 1}
    for name, value in (
        for_printing | {"--min-confidence": min_confidence is not None, "--precision": precision}
    ).items():
        if to and value:
            raise RefusedError(f"{name} does not apply to the files that --to writes. Leave one of them out.")
    box = None if crop is None else parse_box(crop)
    constraint = constraint_from(allow, pattern, lexicon, check)
    opened = ModelFile(model, provider=provider).constrained(constraint, language_model)
    reader = Reader(opened, whole=whole)
    if to and out:
        raise typer.Exit(MET_UNUSABLE_INPUT if reader.transcribe(paths, out, to=to).problems else 0)
    files = Files(paths, opened, whole, box)
    has_pages = len(files) > len(files.paths)
    # On a terminal, the readings themselves show the progress.
    progress = has_pages and not sys.stdout.isatty()
    readings = reader.read_many(
        files,
        top=top,
        characters=characters,
        min_confidence=min_confidence,
        precision=precision,
        draw=draw,
        progress=progress,
    )
    columns = ["file", "text", "confidence", "error"]
    if opened.spec.constraint:
        columns.append("constraint")
    is_reviewed = (min_confidence, precision) != (None, None)
    if is_reviewed:
        columns.append("review")
    if reader.whole or draw:
        columns += _CORNERS
    if has_pages:
        columns.append("page")
    if is_reviewed:
        columns.append("reasons")
    # Warnings then appear above the bar.
    with showing_messages(True) if progress else nullcontext():
        status = _print((reading.to_dict() for reading in readings), as_json, columns if as_csv else None)
    raise typer.Exit(status)


def _print(rows: Iterator[dict[str, Any]], as_json: bool, csv_columns: list[str] | None) -> int:
    """Returns the exit status."""
    from glyphsmith.output.tables import csv_line

    if csv_columns:
        print(csv_line(csv_columns).removesuffix("\r\n"))
    unusable = hinted = 0
    for row in rows:
        if "error" in row:
            unusable += 1
            log.warning("%s: %s", _name(row), row["error"])
        reasons = row.get("reasons", ())
        if "hint" in row and (worth_a_warning(reasons, row["text"]) or row["hint"] != in_words(reasons)):
            hinted += 1
            if hinted <= _MOST_HINTS:
                log.warning("%s: %s", _name(row), row["hint"])
        if as_json:
            print(json.dumps(row, ensure_ascii=False))
            continue
        for fields in _lines(row):
            if csv_columns:
                print(csv_line(map(fields.get, csv_columns)).removesuffix("\r\n"))
            elif "error" not in row:
                print(*_cells(fields), sep="\t")
    if hinted > _MOST_HINTS:
        log.warning("There is such a hint for %s. --json gives each.", count(hinted - _MOST_HINTS, "more image"))
    # Here a closed pipe still ends the command quietly. At exit, Python would complain of it.
    sys.stdout.flush()
    return MET_UNUSABLE_INPUT if unusable else 0


def _name(row: dict[str, Any]) -> str:
    return f"{row['file']}#{row['page']}" if row.get("page") else str(row["file"])


def _lines(row: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """One for each text and each of its alternatives. An image without regions still has one."""
    for text in row.get("regions") or [row]:
        corners = dict(zip(_CORNERS, chain(*text.get("points", ())), strict=False))
        place = {"file": row["file"], "page": row.get("page"), **corners}
        for fields in (text, *text.get("alternatives", ())):
            yield place | fields | {"reasons": " ".join(fields.get("reasons", ()))}


def _cells(fields: dict[str, Any]) -> list[str]:
    cells = [printable(_name(fields)), printable(fields["text"]), f"{fields['confidence']:.3f}"]
    if _CORNERS[0] in fields:
        pairs = zip(_CORNERS[::2], _CORNERS[1::2], strict=True)
        cells.append(" ".join(f"{fields[x]:.0f},{fields[y]:.0f}" for x, y in pairs))
    marks = [fields["constraint"]] if fields.get("constraint") in ("forced", "unmet") else []
    if fields.get("review"):
        marks.append("review")
    return [*cells, ", ".join(marks)] if marks else cells
