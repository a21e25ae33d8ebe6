"""Pages that are one file each, and open offline: a model's report, and an audit's suspects."""

import os
import re
import shlex
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from glyphsmith._version import __version__
from glyphsmith.core.messages import count, duration, visible
from glyphsmith.data.sample import Row
from glyphsmith.document.page import Page, Problem
from glyphsmith.evaluation.acceptance import Cut, acceptance, cuts
from glyphsmith.evaluation.mistakes import Marked, by_length, confusions, differences, lacked_symbols
from glyphsmith.evaluation.predictions import Prediction, score_predictions
from glyphsmith.evaluation.summary import Summary, WholeSuspect
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.modelfile.spec import Constraint
from glyphsmith.report import advice, charts
from glyphsmith.report.pictures import attention_maps, picture_of, picture_with_boxes
from glyphsmith.text.metrics import Protocol, compare

_MOST_MISTAKES, _MOST_SUSPECTS, _MOST_CONFUSIONS, _MAPPED_CROPS = 12, 8, 10, 3
_THRESHOLDS = (0.99, 0.95, 0.9, 0.8, 0.5, 0)
_CURVE_POINTS = 200
_MOST_ENTRIES = 20


@dataclass(frozen=True)
class Card:
    """A picture with its label and its reading."""

    file: str
    picture: str | None
    label: Marked
    text: Marked
    note: str

    @classmethod
    def of(cls, sample: Page, text: str, note: str, protocol: Protocol, root: str) -> "Card":
        """Names are shown from the folder `root` on."""
        line = f", line {sample.line} of {sample.listed_in.removeprefix(root)}" if sample.line else ""
        return cls(
            sample.name.removeprefix(root) + line, picture_of(sample), *differences(sample.text, text, protocol), note
        )

    @classmethod
    def of_whole(cls, image: Page, suspect: WholeSuspect) -> "Card":
        boxes = (suspect.points, None) if suspect.label else (None, suspect.points)
        marked = differences(suspect.label, suspect.text, Protocol())
        return cls(image.name, picture_with_boxes(image.load(), *boxes), *marked, f"score {suspect.score:.1f}")


@dataclass(frozen=True)
class Coverage:
    """What a threshold on the confidence accepts, out of all `rows`, and how much of that is wrong."""

    chart: charts.Chart
    table: list[Cut]
    rows: int

    @classmethod
    def of(cls, predicted: Sequence[Prediction], things: str) -> "Coverage":
        curve = cuts(predicted)
        thinned = curve[:: -max(1, len(curve) // _CURVE_POINTS)][::-1]
        points = [(100 * cut.accepted / len(predicted), 100 * cut.wrong / cut.accepted) for cut in thinned]
        chart = charts.line_chart(
            "Wrong among the accepted", {"Surest first": points}, unit="%", x_title=f"% of {things} accepted"
        )
        table = {least: cut for least in _THRESHOLDS for cut in curve if cut.threshold >= least}
        return cls(chart, [cut._replace(threshold=least) for least, cut in table.items()], len(predicted))


def shared_root(samples: Iterable[Page]) -> str:
    """The part of their paths that tells nothing: all that they share, but for its last folder."""
    names = {name for sample in samples for name in (sample.name, sample.listed_in)}
    shared = os.path.commonprefix(list(names))  # noqa: RUF071 - Some names are absolute, and some are not paths.
    return re.sub(r"[^/\\]*[/\\]?[^/\\]*$", "", shared, count=1)


def render_page(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(version=__version__, frame=charts, **values)


@cache
def _environment() -> Environment:
    environment = Environment(loader=PackageLoader("glyphsmith.report"), autoescape=True, undefined=StrictUndefined)
    environment.filters.update(
        percent="{:.1%}".format, count=count, duration=duration, prose=_prose, shown=_shown, visible=visible
    )
    return environment


def _prose(message: str) -> Markup:
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(message))))


def _shown(symbol: str) -> str:
    """A space or a lone mark would leave nothing to see."""
    is_unseen = len(symbol) == 1 and unicodedata.category(symbol)[0] in "CMZ"
    return "space" if symbol == " " else f"U+{ord(symbol):04X}" if is_unseen else symbol


def render_report(
    model: ModelFile,
    rows: Sequence[tuple[Row, Prediction]],
    protocol: Protocol,
    problems: Sequence[Problem],
    next_steps: Sequence[str],
    summary: Summary | None = None,
    given: Mapping[str, Any] | None = None,
) -> str:
    """Of a run's validation data, or with no `summary`, of any data."""
    predicted = [prediction for _, prediction in rows]
    read = [(row, prediction) for row, prediction in rows if isinstance(row, Page) and prediction.text is not None]
    wrong = sorted((pair for pair in read if not pair[1].right), key=lambda pair: -(pair[1].confidence or 0))
    lacked = lacked_symbols(predicted, model.spec, protocol)
    # A model that has barely learned is no witness against a label.
    most_suspects = 0 if summary and summary.is_undertrained else _MOST_SUSPECTS
    suspects = [pair for pair in wrong if advice.is_suspect(pair[1], lacked)][:most_suspects]
    worst = sorted(
        (pair for pair in wrong if pair not in suspects),
        key=lambda pair: -compare(pair[1].label, pair[1].text, protocol).character_errors,
    )
    mapped = [*wrong[:1], *(pair for pair in read[:100] if pair[1].right), *wrong[1:]][:_MAPPED_CROPS]
    root, by_set = shared_root(row for row, _ in read), defaultdict(list)
    for prediction in predicted:
        by_set[prediction.data].append(prediction)

    def cards(pairs: Sequence[tuple[Page, Prediction]]) -> list[Card]:
        return [
            Card.of(row, prediction.text or "", f"confidence {prediction.confidence:.1%}", protocol, root)
            for row, prediction in pairs
        ]

    return render_page(
        "report.html",
        summary=summary,
        **usage_of(model, given or {}),
        spec=model.spec,
        protocol=protocol,
        scores=score_predictions(predicted, protocol),
        acceptance=summary.acceptance if summary else acceptance(predicted),
        sets={name: score_predictions(of_set, protocol) for name, of_set in by_set.items()},
        unusable=len(predicted) - len(read),
        next_steps=next_steps,
        charts=training_curves(summary, protocol, "Crops misread") if summary else [],
        wrong=len(wrong),
        mistakes=cards(worst[:_MOST_MISTAKES]),
        suspects=cards(suspects),
        confusions=confusions(predicted, protocol)[:_MOST_CONFUSIONS],
        lengths={} if protocol.whole else by_length(predicted, protocol),
        coverage=Coverage.of(predicted, "crops"),
        attention=[(prediction, maps) for sample, prediction in mapped if (maps := attention_maps(model, sample))],
        problems=problems,
    )


def described(constraint: Constraint | None, lexicon_file: object = None) -> str:
    if constraint is None:
        return ""
    parts = []
    if constraint.allow is not None:
        parts.append(f"the characters `{constraint.allow}`")
    if constraint.pattern is not None:
        parts.append(f"the pattern `{constraint.pattern}`")
    if constraint.lexicon is not None:
        source = f" from `{lexicon_file}`" if isinstance(lexicon_file, str | os.PathLike) else ""
        parts.append(f"a lexicon of {count(len(constraint.lexicon), 'text')}{source}")
    return ", and ".join(parts)


def usage_of(model: ModelFile, given: Mapping[str, Any]) -> dict[str, str]:
    """What a report's examples need to read as it did. `given` is a constraint that is not stored."""
    flags, arguments = _as_options(given)
    return {
        "model": str(model.path),
        "quoted_model": shlex.quote(str(model.path)),
        "python_model": repr(str(model.path)),
        "constraint": described(model.spec.constraint, given.get("lexicon")),
        "flags": flags,
        "arguments": arguments,
    }


def _as_options(given: Mapping[str, Any]) -> tuple[str, str]:
    """For the command line, and for Python."""
    flags = arguments = ""
    for key, value in given.items():
        if isinstance(value, str | os.PathLike):
            # With a space between, a value that starts with a dash would pass for another option.
            joiner = "=" if str(value).startswith("-") else " "
            flags += f" --{key}{joiner}{shlex.quote(str(value))}"
            arguments += f", {key}={str(value)!r}"
        else:
            flags += f" --{key} YOUR_LEXICON.txt"
            arguments += f", {key}={list(value)!r}" if len(value) <= _MOST_ENTRIES else f", {key}=your_lexicon"
    return flags, arguments


def training_curves(summary: Summary, protocol: Protocol, wrong: str) -> list[charts.Chart]:
    history = summary.history
    errors = {} if protocol.whole else {"Character error rate": [(point.step, 100 * point.cer) for point in history]}
    errors[wrong] = [(point.step, 100 * (1 - point.accuracy)) for point in history]
    losses = {
        "Validation": [(point.step, point.valid_loss) for point in history],
        "Training, with augmentation": [(point.step, point.train_loss) for point in history],
    }
    return [
        charts.line_chart("Validation errors", errors, summary.best_step, unit="%"),
        charts.line_chart("Loss" if protocol.whole else "Loss for each character", losses, summary.best_step),
    ]
