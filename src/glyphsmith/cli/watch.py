import json
from pathlib import Path
from typing import Annotated, Any

import typer

from glyphsmith.cli.addresses import is_address
from glyphsmith.cli.shared import Allow, LanguageModel, Lexicon, Model, Pattern, Provider, Whole
from glyphsmith.core.errors import RefusedError
from glyphsmith.core.messages import printable


def command(
    context: typer.Context,
    model: Model,
    source: Annotated[
        str, typer.Argument(metavar="SOURCE", envvar="GLYPHSMITH_SOURCE", help="A video file, a camera or a stream.")
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON object for each event.")] = False,
    crop: Annotated[str | None, typer.Option(metavar="X,Y,W,H", help="Read only this box of each frame.")] = None,
    allow: Allow = None,
    pattern: Pattern = None,
    lexicon: Lexicon = None,
    min_confidence: Annotated[
        float | None, typer.Option(metavar="P", min=0, max=1, help="Mark less sure events for review.")
    ] = None,
    pictures: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Save each event's best frame here.")] = None,
    video: Annotated[Path | None, typer.Option(metavar="FILE", help="Write an MP4 or MKV with the regions.")] = None,
    mqtt: Annotated[
        str | None, typer.Option(metavar="URL", envvar="GLYPHSMITH_MQTT", help="Publish to mqtt://host/topic.")
    ] = None,
    insecure: Annotated[bool, typer.Option("--insecure", help="Do not check the source's certificate.")] = False,
    provider: Provider = None,
    whole: Whole = None,
    language_model: LanguageModel = True,
) -> None:
    """Follow the texts in a video, and print each one once, when it leaves or changes."""
    from glyphsmith.core.machine import require_video
    from glyphsmith.media.loading import parse_box
    from glyphsmith.modelfile.opening import ModelFile
    from glyphsmith.pipeline.decoding.constraints import constraint_from

    # The usual messages would repeat the arguments, and an address may hold a password.
    if is_address(model) or context.args:
        raise RefusedError("Give one MODEL and then one SOURCE, as in `glyphsmith watch run 'rtsp://host/stream'`.")
    require_video("av")
    from glyphsmith.jobs.watch import WatchOptions, watch

    box = None if crop is None else parse_box(crop)
    options = WatchOptions(box, whole, min_confidence, pictures, video, mqtt, insecure)
    opened = ModelFile(model, provider=provider).constrained(constraint_from(allow, pattern, lexicon), language_model)
    watch(opened, source, options, _print_json if as_json else _print_line)


def _print_json(event: dict[str, Any]) -> None:
    print(json.dumps(event, ensure_ascii=False), flush=True)


def _print_line(event: dict[str, Any]) -> None:
    cells = [f"{event['start']:.2f}", f"{event['end']:.2f}", printable(event["text"]), f"{event['confidence']:.3f}"]
    if "picture" in event:
        cells.append(printable(event["picture"]))
    if event.get("review"):
        cells.append("review")
    print(*cells, sep="\t", flush=True)
