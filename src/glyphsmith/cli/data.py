"""The commands that look at data, or write it."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

import glyphsmith
from glyphsmith.cli import shared
from glyphsmith.cli.shared import DATA_HELP, MET_UNUSABLE_INPUT, call, print_columns
from glyphsmith.core.messages import count as counted
from glyphsmith.core.messages import list_characters, log, printable, visible

_PROBLEMS_SHOWN = 50
_SUSPECTS_SHOWN = 30
_STYLES = "print, old-print, receipt, handwriting, seven-segment, dot-matrix, plate, sign or code"
_LAYOUTS = "line (the default), two-row, curved, rotated, any-angle, multi-view or partial-views"


def check(
    data: shared.Data,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")] = False,
    whole: Annotated[bool, typer.Option("--whole", help="Take it as whole images, as train --whole does.")] = False,
    data_format: shared.Format = None,
    assignments: shared.Assignments = None,
) -> None:
    """Say what data holds, and what is wrong with it."""
    result = call(glyphsmith.check, locals())
    if as_json:
        print(json.dumps(result.model_dump(), ensure_ascii=False))
    else:
        _print_survey(result)
    raise typer.Exit(MET_UNUSABLE_INPUT if result.problems else 0)


def _print_survey(result: "glyphsmith.Survey") -> None:
    from glyphsmith.evaluation.survey import RARE, doubts

    sets = [[found.data, found.format, f"{found.samples:,}", f"{found.unusable:,}"] for found in result.sets]
    print_columns([["data", "format", "usable", "unusable"], *sets])
    print()
    copies = sum(len(same.files) - 1 for same in result.duplicates)
    example = f", such as {' and '.join(result.duplicates[0].files[:2])}" if copies else ""
    print_columns(
        [
            ["Alphabet", list_characters(list(result.alphabet), most=300)],
            [f"Seen under {RARE} times", list_characters(list(result.rare))],
            ["Label lengths", _spread(result.lengths)],
            ["Image widths", _spread(result.widths)],
            ["Image heights", _spread(result.heights)],
            ["Duplicates", f"{copies:,}{example}"],
        ]
    )
    if result.boxes:
        _print_boxes(result.boxes, result)
    lines = [*doubts(result), f"{counted(len(result.problems), 'row')} cannot be used{':' if result.problems else '.'}"]
    lines += [f"{uses:>7,}  {cause}" for cause, uses in result.causes.items()]
    print("", *map(printable, lines), *_first_of(result.problems), sep="\n")


def _print_boxes(boxes: "glyphsmith.BoxSurvey", result: "glyphsmith.Survey") -> None:
    turned = f"{boxes.sideways_share:.0%} sideways, {boxes.upside_down_share:.0%} upside down"
    print()
    print_columns(
        [
            ["Whole images", f"{boxes.images:,}, of which {boxes.images_without_target:,} without a target"],
            ["Boxes", f"{boxes.boxes:,}, of which {boxes.boxes_without_text:,} without a text"],
            ["Texts without a box", f"{boxes.texts_without_box:,}"],
            ["Ignored boxes", f"{boxes.ignored:,}"],
            ["Boxes per image", _spread(boxes.boxes_per_image)],
            ["Text heights", _spread(boxes.text_heights)],
            ["Angles", f"{boxes.tilted_share:.0%} tilted, {turned}"],
        ]
    )
    # What holds for the crops too is said there.
    said = {*result.problems, *(note for found in result.sets for note in found.notes)}
    if unsaid := [item for item in (*boxes.notes, *boxes.problems) if item not in said]:
        print("", "With --whole:", *_first_of(unsaid), sep="\n")


def _first_of(problems: Sequence[object]) -> list[str]:
    lines, others = [printable(str(own)) for own in problems[:_PROBLEMS_SHOWN]], len(problems) - _PROBLEMS_SHOWN
    return [*lines, f"--json lists the other {others:,}."] if others > 0 else lines


def _spread(spread: "glyphsmith.Spread | None") -> str:
    return f"{spread.least:,} to {spread.most:,}, median {spread.median:,g}" if spread else "none"


def audit(
    data: shared.Data,
    whole: Annotated[bool, typer.Option("--whole", help="The data is photographs or pages.")] = False,
    time: shared.Time = None,
    steps: shared.Steps = None,
    seed: shared.Seed = None,
    base: shared.Base = None,
    page: Annotated[Path, typer.Option(metavar="FILE", help="Where the page of pictures goes.")] = Path("audit.html"),
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON object for every sample.")] = False,
    data_format: shared.Format = None,
    assignments: shared.Assignments = None,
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
            for suspect in differing[:_SUSPECTS_SHOWN]
        ]
        print_columns([["file", "label", "suggested", "score"], *rows])
    log.info("%d of %d labels differ from the reading. Pictures: %s", len(differing), len(result.suspects), page)


def convert(
    data: Annotated[Path, typer.Argument(metavar="DATA", help=DATA_HELP)],
    out: Annotated[Path, typer.Argument(metavar="OUT", help="A new folder, NAME.lmdb or NAME.parquet.")],
    to: Annotated[
        str | None, typer.Option(metavar="KIND", help="folder, lmdb or parquet, whatever OUT's name.")
    ] = None,
    whole: Annotated[bool, typer.Option("--whole", help="Keep the images whole, with their boxes.")] = False,
    data_format: shared.Format = None,
    assignments: shared.Assignments = None,
) -> None:
    """Write data as a folder with labels.tsv, as LMDB or as Parquet."""
    result = call(glyphsmith.convert, locals())
    left_out = f" Left out {counted(len(result.problems), 'row')}." if result.problems else ""
    print(f"Wrote {counted(result.samples, 'image' if whole else 'sample')} to {printable(str(out))}.{left_out}")
    raise typer.Exit(MET_UNUSABLE_INPUT if result.problems else 0)


def synth(
    out: Annotated[Path, typer.Argument(metavar="OUT", help="A new folder for the crops and their labels.tsv.")],
    words: Annotated[Path | None, typer.Option(metavar="FILE", help="Labels from a list, one on each line.")] = None,
    text: Annotated[Path | None, typer.Option(metavar="FILE", help="Labels cut as lines from running text.")] = None,
    pattern: Annotated[str | None, typer.Option(metavar="REGEX", help="Labels that match this.")] = None,
    count: Annotated[int, typer.Option(metavar="N", help="How many crops.")] = 1000,
    font: Annotated[
        list[Path] | None, typer.Option(metavar="PATH", help="A font or a folder, not the system's. Repeatable.")
    ] = None,
    style: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help=f"{_STYLES}. Repeatable; by default, all.")
    ] = None,
    layout: Annotated[list[str] | None, typer.Option(metavar="NAME", help=f"{_LAYOUTS}. Repeatable.")] = None,
    height: Annotated[int, typer.Option(metavar="PIXELS", help="The crops' height.")] = 48,
    seed: Annotated[int, typer.Option(metavar="N", help="The same seed gives the same crops.")] = 0,
    whole: Annotated[bool, typer.Option("--whole", help="Whole scenes, or pages for --text, with boxes.")] = False,
    size: Annotated[str | None, typer.Option(metavar="WxH", help="With --whole, the images' size.")] = None,
) -> None:
    """Render labelled crops from a word list, a text or a pattern."""
    folder = call(glyphsmith.render, locals() | {"fonts": font, "styles": style, "layouts": layout})
    written = f"{counted(count, 'image')} and labels.jsonl" if whole else f"{counted(count, 'crop')} and labels.tsv"
    print(f"Wrote {written} to {printable(str(folder))}.")
