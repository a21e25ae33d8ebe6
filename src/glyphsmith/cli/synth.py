from pathlib import Path
from typing import Annotated

import typer

import glyphsmith
from glyphsmith.cli.shared import call
from glyphsmith.core.messages import count as counted
from glyphsmith.core.messages import printable

_STYLES = "print, old-print, receipt, handwriting, seven-segment, dot-matrix, plate, sign or code"
_LAYOUTS = "line (the default), two-row, curved, rotated, any-angle, multi-view or partial-views"


def command(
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
