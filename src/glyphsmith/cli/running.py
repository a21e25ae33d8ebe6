"""The commands that go on until they are stopped."""

import json
from pathlib import Path
from typing import Annotated

import typer

import glyphsmith
from glyphsmith.cli.shared import Allow, Check, LanguageModel, Lexicon, Model, Pattern, Precision, Provider, Whole, call
from glyphsmith.core.messages import RefusedError, printable

Host = Annotated[str, typer.Option(metavar="ADDRESS", help="Where to listen. Any but loopback needs a token.")]
Token = Annotated[
    str | None, typer.Option(metavar="TEXT", envvar="GLYPHSMITH_TOKEN", help="Required of callers. Made if needed.")
]
AllowedHosts = Annotated[
    list[str] | None, typer.Option(metavar="NAME", help="Another host name to answer to. Repeatable.")
]


def serve(
    model: Model,
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0 picks a free one.")] = 8000,
    host: Host = "127.0.0.1",
    token: Token = None,
    allow_host: AllowedHosts = None,
    allow: Allow = None,
    pattern: Pattern = None,
    lexicon: Lexicon = None,
    check: Check = None,
    provider: Provider = None,
    whole: Whole = None,
) -> None:
    """Read images over HTTP: POST /read, or drop one on its page."""
    call(glyphsmith.serve, locals())


def label(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="The images. Their labels are saved in it.")],
    whole: Annotated[bool, typer.Option("--whole", help="Label photographs or pages, with boxes.")] = False,
    model: Annotated[
        str, typer.Option(metavar="NAME|PATH", help="The model that suggests, and is fine-tuned.")
    ] = "mini",
    review: Annotated[bool, typer.Option("--review", help="Audit the labels, and walk through the suspects.")] = False,
    suspects: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Review those of this saved `audit --json` instead.")
    ] = None,
    found_boxes: Annotated[
        Path | None, typer.Option(metavar="RUN", help="Review the boxes that this run found. It implies --whole.")
    ] = None,
    out: Annotated[Path, typer.Option(metavar="RUN", help="Where the page's button trains a model.")] = Path("run"),
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="By default the last, or a free one.")] = 0,
    host: Host = "127.0.0.1",
    token: Token = None,
    allow_host: AllowedHosts = None,
    browser: Annotated[bool, typer.Option(help="Open the page, if started from a terminal.")] = True,
) -> None:
    """Label crops or whole images on a local page, with a model that learns from you."""
    call(glyphsmith.label, locals())


def watch(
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
    check: Check = None,
    min_confidence: Annotated[
        float | None, typer.Option(metavar="P", min=0, max=1, help="Mark less sure events for review.")
    ] = None,
    precision: Precision = None,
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
    from glyphsmith.media.loading import parse_box

    # The usual message would repeat the arguments, and an address may hold a password.
    if context.args:
        raise RefusedError("Give one MODEL and then one SOURCE, as in `glyphsmith watch run 'rtsp://host/stream'`.")
    events = call(glyphsmith.watch, locals() | {"crop": None if crop is None else parse_box(crop)})
    with events:
        try:
            _print_events(events, as_json)
        finally:
            # Those that are still in view, if a signal came during a print.
            events.stop()
            _print_events(events, as_json)


def _print_events(events: "glyphsmith.EventStream", as_json: bool) -> None:
    for event in events:
        cells = [f"{event.start:.2f}", f"{event.end:.2f}", event.text, f"{event.confidence:.3f}"]
        cells += filter(None, (str(event.picture or ""), "review" if event.review else ""))
        line = json.dumps(event.to_dict(), ensure_ascii=False) if as_json else "\t".join(map(printable, cells))
        print(line, flush=True)
