"""Pages that are one file each, and open offline: a model's report, and an audit's suspects."""

import re
import shlex
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from glyphsmith._version import __version__
from glyphsmith.data.sample import Problem, Row, Sample
from glyphsmith.errors import RefusedError
from glyphsmith.messages import count, duration
from glyphsmith.reading.model import Model
from glyphsmith.reports import advice, charts
from glyphsmith.reports.acceptance import acceptance, cuts
from glyphsmith.reports.mistakes import Marked, by_length, confusions, differences, lacked_symbols
from glyphsmith.reports.pictures import attention_maps, picture_of
from glyphsmith.reports.predictions import Prediction
from glyphsmith.reports.summary import Summary
from glyphsmith.text.metrics import Protocol, compare, score

_MARK = b'<meta name="generator" content="glyphsmith'
_MOST_MISTAKES, _MOST_SUSPECTS, _MOST_CONFUSIONS, _MAPPED_CROPS = 12, 8, 10, 3
_THRESHOLDS = (0.99, 0.95, 0.9, 0.8, 0.5, 0)
_CURVE_POINTS = 200


@dataclass(frozen=True)
class Card:
    """A crop with its label and its reading."""

    file: str
    picture: str | None
    label: Marked
    text: Marked
    note: str

    @classmethod
    def of(cls, sample: Sample, text: str, note: str, whole: bool) -> "Card":
        line = f", line {sample.line} of {Path(sample.listed_in).name}" if sample.line else ""
        return cls(Path(sample.name).name + line, picture_of(sample), *differences(sample.label, text, whole), note)


def refuse_to_replace(path: Path) -> None:
    """A page replaces only another of Glyphsmith's."""
    if path.is_dir() or (path.exists() and _MARK not in path.read_bytes()[:1000]):
        raise RefusedError(f"{path} already exists, and is not a page that Glyphsmith wrote. Give another name.")


def render_page(template: str, **values: Any) -> str:
    environment = Environment(loader=PackageLoader("glyphsmith.reports"), autoescape=True, undefined=StrictUndefined)
    environment.filters.update(percent="{:.1%}".format, count=count, duration=duration, prose=_prose, shown=_shown)
    return environment.get_template(template).render(version=__version__, frame=charts, **values)


def _prose(message: str) -> Markup:
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(message))))


def _shown(symbol: str) -> str:
    """A space or a lone mark would leave nothing to see."""
    is_unseen = len(symbol) == 1 and unicodedata.category(symbol)[0] in "CMZ"
    return "space" if symbol == " " else f"U+{ord(symbol):04X}" if is_unseen else symbol


def render_report(
    model: Model,
    rows: Sequence[tuple[Row, Prediction]],
    protocol: Protocol,
    problems: Sequence[Problem],
    summary: Summary | None = None,
) -> str:
    """Of a run's validation data, or with no `summary`, of any data."""
    predicted = [own for _, own in rows]
    read = [(row, own) for row, own in rows if isinstance(row, Sample) and own.text is not None]
    wrong = sorted((pair for pair in read if not pair[1].right), key=lambda pair: -(pair[1].confidence or 0))
    lacked = lacked_symbols(predicted, model.spec, protocol)
    suspects = [pair for pair in wrong if advice.is_suspect(pair[1], lacked)][:_MOST_SUSPECTS]
    worst = sorted(
        (pair for pair in wrong if pair not in suspects),
        key=lambda pair: -compare(pair[1].label, pair[1].text, protocol).character_errors,
    )
    mapped = [*wrong[:1], *(pair for pair in read[:100] if pair[1].right), *wrong[1:]][:_MAPPED_CROPS]
    confused, curve = confusions(predicted, protocol), cuts(predicted)

    def cards(pairs: Sequence[tuple[Sample, Prediction]]) -> list[Card]:
        return [Card.of(row, own.text or "", f"confidence {own.confidence:.1%}", protocol.whole) for row, own in pairs]

    return render_page(
        "report.html",
        summary=summary,
        model=str(model.file),
        quoted_model=shlex.quote(str(model.file)),
        python_model=repr(str(model.file)),
        spec=model.spec,
        protocol=protocol,
        scores=score(((own.label, own.text) for own in predicted), protocol),
        acceptance=acceptance(predicted),
        next_steps=summary.next_steps if summary else advice.next_steps(predicted, protocol, model.spec),
        charts=_curves(summary, protocol) if summary else [],
        wrong=len(wrong),
        mistakes=cards(worst[:_MOST_MISTAKES]),
        suspects=cards(suspects),
        confusions=confused[:_MOST_CONFUSIONS],
        lengths={} if protocol.whole else by_length(predicted, protocol),
        coverage=_coverage(curve, len(predicted)),
        thresholds=[(least, *cut[1:]) for least in _THRESHOLDS for cut in [c for c in curve if c[0] >= least][-1:]],
        attention=[(own, maps) for sample, own in mapped if (maps := attention_maps(model, sample))],
        problems=problems,
    )


def _curves(summary: Summary, protocol: Protocol) -> list[charts.Chart]:
    history = summary.history
    errors = {} if protocol.whole else {"Character error rate": [(point.step, 100 * point.cer) for point in history]}
    errors["Crops misread"] = [(point.step, 100 * (1 - point.accuracy)) for point in history]
    losses = {
        "Validation": [(point.step, point.valid_loss) for point in history],
        "Training, with augmentation": [(point.step, point.train_loss) for point in history],
    }
    return [
        charts.line_chart("Validation errors", errors, summary.best_step, unit="%"),
        charts.line_chart("Loss" if protocol.whole else "Loss for each character", losses, summary.best_step),
    ]


def _coverage(curve: Sequence[tuple[float, int, int]], samples: int) -> charts.Chart:
    thinned = curve[:: -max(1, len(curve) // _CURVE_POINTS)][::-1]
    points = [(100 * accepted / samples, 100 * wrong / accepted) for _, accepted, wrong in thinned]
    return charts.line_chart(
        "Wrong among the accepted", {"Surest first": points}, unit="%", x_title="% of crops accepted"
    )
