import json
from typing import TYPE_CHECKING, Annotated

import typer

import glyphsmith
from glyphsmith.cli.shared import MET_UNUSABLE_INPUT, Assignments, Data, Format, call, print_columns
from glyphsmith.core.messages import count, list_characters, printable

if TYPE_CHECKING:
    from glyphsmith.evaluation.survey import BoxSurvey, Spread, Survey

_MOST_SHOWN = 50


def command(
    data: Data,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")] = False,
    whole: Annotated[bool, typer.Option("--whole", help="Take it as whole images, as train --whole does.")] = False,
    data_format: Format = None,
    assignments: Assignments = None,
) -> None:
    """Say what data holds, and what is wrong with it."""
    result = call(glyphsmith.check, locals())
    if as_json:
        print(json.dumps(result.model_dump(), ensure_ascii=False))
    else:
        _print_survey(result)
    raise typer.Exit(MET_UNUSABLE_INPUT if result.problems else 0)


def _spread(spread: "Spread | None") -> str:
    return f"{spread.least:,} to {spread.most:,}, median {spread.median:,g}" if spread else "none"


def _print_boxes(boxes: "BoxSurvey", result: "Survey") -> None:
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
    if lines := [printable(str(item)) for item in (*boxes.notes, *boxes.problems) if item not in said]:
        print("", "With --whole:", *lines[:_MOST_SHOWN], sep="\n")
    if len(lines) > _MOST_SHOWN:
        print(f"--json lists the other {len(lines) - _MOST_SHOWN:,}.")


def _print_survey(result: "Survey") -> None:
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
    lines = [*doubts(result), f"{count(len(result.problems), 'row')} cannot be used{':' if result.problems else '.'}"]
    lines += [f"{uses:>7,}  {cause}" for cause, uses in result.causes.items()]
    lines += map(str, result.problems[:_MOST_SHOWN])
    if len(result.problems) > _MOST_SHOWN:
        lines.append(f"--json lists the other {len(result.problems) - _MOST_SHOWN:,}.")
    print("", *map(printable, lines), sep="\n")
