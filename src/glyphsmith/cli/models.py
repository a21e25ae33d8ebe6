"""The commands that describe a finished model, or make another of it."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

import glyphsmith
from glyphsmith.cli import shared
from glyphsmith.cli.shared import call, print_columns
from glyphsmith.core.messages import count, list_characters, list_names, printable

MovedData = Annotated[
    list[Path] | None, typer.Option("--data", metavar="DATA", help="Labelled crops, in place of the run's. Repeatable.")
]
_DIRECTIONS = {
    "ltr": "left to right",
    "rtl": "right to left",
    "visual": "left to right, as the characters stand",
    "mixed": "left to right, but for lines with right-to-left letters",
}


def info(
    model: shared.Model,
    as_json: Annotated[bool, typer.Option("--json", help="Print the metadata as one JSON object.")] = False,
) -> None:
    """Describe a model: its network, alphabet and input."""
    facts = glyphsmith.info(model)
    if as_json:
        print(json.dumps(facts, ensure_ascii=False))
        return
    from glyphsmith.media.preprocessing import Preprocessing

    if facts["output"] == "class":
        symbols = [["Classes", list_names(facts["alphabet"], most=100)]]
    else:
        symbols = [
            ["Alphabet", list_characters(facts["alphabet"], most=300)],
            ["Direction", _DIRECTIONS[facts["direction"]]],
        ]
    print_columns(
        [
            ["File", f"{facts['file']} ({facts['bytes'] / 1e6:.1f} MB)"],
            ["Network", f"{facts['architecture']['name']}, {facts['output']} output"],
            *symbols,
            ["Input", Preprocessing(**facts["preprocessing"]).describe()],
            *_decoding(facts),
            ["Format", f"version {facts['format_version']}, written by {facts['written_by']}"],
        ]
    )


def _decoding(facts: dict[str, Any]) -> list[list[str]]:
    fitted, given, said = facts["locator"] or facts, facts["constraint"] or {}, "the network's own"
    if fitted["calibration"]:
        said = f"fitted to {count(fitted['calibration']['samples'], 'held-out text')}"
        said += ", and to spoilt copies" if fitted["scorer"] else "; `export` on its run fits it to spoilt copies too"
    rows = [["Confidence", said]]
    if detector := facts["locator"]:
        sizes = " and ".join(f"{size:g}" for size in detector["sizes"])
        rows.append(["Detector", f"finds the texts in whole images, at a size of {sizes} pixels"])
    for key, value in given.items():
        if value:
            rows.append([key.capitalize(), list_names(value) if key == "lexicon" else value])
    if facts["language"]:
        rows.append(["Language", "a character n-gram model"])
    return rows


def export(
    run: Annotated[str, typer.Argument(metavar="RUN", help="A run folder, finished or not; or a checkpoint.")],
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Where to write. Default RUN/model.onnx.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace FILE if it exists.")] = False,
    best_on: Annotated[
        str | None, typer.Option(metavar="NAME", help="Write the best model on this validation set instead.")
    ] = None,
    allow: shared.Allow = None,
    pattern: shared.Pattern = None,
    lexicon: shared.Lexicon = None,
    check: shared.Check = None,
    int8: Annotated[bool, typer.Option("--int8", help="Quantise it, to RUN/model-int8.onnx by default.")] = False,
    data: MovedData = None,
    max_loss: Annotated[
        float,
        typer.Option(
            metavar="POINTS",
            min=0,
            help="Refuse int8 with a CER this much higher, and a graph with so many words in 100 unlike `read`'s.",
        ),
    ] = 0.5,
    rapidocr: Annotated[bool, typer.Option("--rapidocr", help="Write it as a recogniser for RapidOCR.")] = False,
    language_model: shared.LanguageModel = True,
    no_constraint: Annotated[
        bool, typer.Option("--no-constraint", help="Leave a stored constraint out of a graph, a site or --rapidocr.")
    ] = False,
    standalone: Annotated[bool, typer.Option("--standalone", help="Write one graph from pixels to text.")] = False,
    reasons: Annotated[
        bool, typer.Option("--reasons", help="Let that graph give the image's confidence, and reasons for doubt.")
    ] = False,
    web: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Write a site that reads in the browser.")] = None,
    runtime: Annotated[
        Path | None, typer.Option(metavar="PATH", help="A copy of onnxruntime-web for the site. Default: download.")
    ] = None,
    whole: shared.Whole = None,
) -> None:
    """Write a run's best model as one checked ONNX file, or as a site."""
    path = call(glyphsmith.export, locals() | {"constraint": not no_constraint})
    print(printable(str(path)))


def shrink(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A finished run whose model is too slow.")],
    out: Annotated[Path, typer.Option(metavar="RUN2", help="The run folder for the small model.")],
    size: Annotated[str, typer.Option(metavar="mini|tiny", help="The small network. tiny is the faster.")] = "mini",
    time: shared.Time = None,
    steps: shared.Steps = None,
    seed: shared.Seed = None,
    unlabelled: Annotated[
        list[Path] | None, typer.Option(metavar="DIR", help="More images, for RUN's model to label. Repeatable.")
    ] = None,
    data: MovedData = None,
    max_loss: Annotated[float, typer.Option(metavar="POINTS", min=0, help="Refuse a CER this much higher.")] = 3.0,
    assignments: shared.Assignments = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace a run that is already in RUN2.")] = False,
) -> None:
    """Distil a slow, accurate run into a small, fast model."""
    result = call(glyphsmith.shrink, locals())
    print_columns(
        [
            ["Before:", result.before.describe()],
            ["After:", result.after.describe()],
            ["Model:", str(out / "model.onnx")],
        ]
    )
