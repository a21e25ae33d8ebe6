"""Pages that are one file each, and open offline: a model's report, and an audit's suspects."""

import os
import re
import shlex
import unicodedata
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from glyphsmith._version import __version__
from glyphsmith.core.messages import count, duration, visible
from glyphsmith.data.splitting import Split
from glyphsmith.document.page import Page
from glyphsmith.evaluation.acceptance import acceptance, threshold_rows
from glyphsmith.evaluation.advice import is_suspect
from glyphsmith.evaluation.predictions import Prediction, by_length, confusions, lacked_symbols
from glyphsmith.evaluation.results import Summary
from glyphsmith.evaluation.scoring import Scoring
from glyphsmith.modelfile.scorer import Coverage
from glyphsmith.modelfile.spec import Constraint
from glyphsmith.report import charts
from glyphsmith.report.pictures import Card, alignment_card, attention_maps, prediction_card, shared_root
from glyphsmith.text.metrics import compare

_MOST_MISTAKES, _MOST_OF_A_KIND, _MOST_CONFUSIONS, _MAPPED_CROPS = 12, 8, 10, 3
_CURVE_POINTS = 200
_MOST_ENTRIES = 20


def _prose(message: str) -> Markup:
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(message))))


def _shown(symbol: str) -> str:
    """A space or a lone mark would leave nothing to see."""
    is_unseen = len(symbol) == 1 and unicodedata.category(symbol)[0] in "CMZ"
    return "space" if symbol == " " else f"U+{ord(symbol):04X}" if is_unseen else symbol


_TEMPLATES = Environment(loader=PackageLoader("glyphsmith.report"), autoescape=True, undefined=StrictUndefined)
_TEMPLATES.filters.update(
    percent="{:.1%}".format, count=count, duration=duration, prose=_prose, shown=_shown, visible=visible
)


def render_page(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(version=__version__, frame=charts, **values)


def render_report(
    scoring: Scoring,
    next_steps: Sequence[str],
    summary: Summary | None = None,
    split: Split | None = None,
    given: Mapping[str, Any] | None = None,
) -> str:
    """Of a run's validation data, or with no `summary`, of any data. `given` is a constraint that is not stored."""
    model, whole = scoring.model, scoring.whole
    given = {key: value for key, value in (given or {}).items() if value is not None}
    # A model that has barely learned is no witness against a label.
    may_doubt_labels = not (summary and summary.is_undertrained)
    wrong, coverages = sorted(scoring.wrong, key=lambda row: -(row.confidence or 0)), scoring.coverages()
    return render_page(
        "report.html",
        wrong=wrong,
        most_of_a_kind=_MOST_OF_A_KIND,
        card=partial(prediction_card, scoring.protocol, shared_root(scoring.usable), bool(whole)),
        **({} if whole else _about_crops(scoring, wrong, may_doubt_labels)),
        coverages=[(_coverage_chart(own), threshold_rows(own)) for own in coverages if own.cuts],
        **_usage(str(model.path), given),
        constraint=described(model.spec.constraint, given.get("lexicon")),
        spec=model.spec,
        scoring=scoring,
        summary=summary,
        may_doubt_labels=may_doubt_labels,
        acceptance=summary.acceptance if summary else acceptance(coverages[0]),
        next_steps=next_steps,
        charts=_training_curves(summary, scoring) if summary else [],
        aligned=_aligned(split) if split else {},
        problems=summary.problems if summary else scoring.problems,
    )


def _about_crops(scoring: Scoring, wrong: Sequence[Prediction], may_doubt_labels: bool) -> dict[str, Any]:
    """The surest of the `wrong` come first."""
    model, protocol = scoring.model, scoring.protocol
    lacked = lacked_symbols(wrong, model.spec, protocol)
    suspects = [row for row in wrong if may_doubt_labels and is_suspect(row, lacked)][:_MOST_OF_A_KIND]
    worst = sorted(
        (row for row in wrong if row not in suspects),
        key=lambda row: -compare(row.label, row.text, protocol).character_errors,
    )
    mapped = [*wrong[:1], *(row for row in scoring.usable[:100] if row.right), *wrong[1:]][:_MAPPED_CROPS]
    return {
        "sets": {own.name: scoring.scores(own.name) for own in scoring.sets if len(scoring.sets) > 1},
        "suspects": suspects,
        "worst": worst[:_MOST_MISTAKES],
        "confusions": confusions(scoring.usable, protocol)[:_MOST_CONFUSIONS],
        "lengths": {} if protocol.are_classes else by_length(scoring.predictions, protocol),
        "attention": [(row, maps) for row in mapped if (maps := attention_maps(model, row.page))],
    }


def _coverage_chart(coverage: Coverage) -> charts.Chart:
    """What a threshold on the confidence accepts, and how much of that is wrong."""
    some = coverage.cuts[:: -max(1, len(coverage.cuts) // _CURVE_POINTS)][::-1]
    points = [(100 * cut.accepted / coverage.total, 100 * cut.wrong / cut.accepted) for cut in some]
    x_title = f"% of {coverage.unit} accepted"
    return charts.line_chart("Wrong among the accepted", {"Surest first": points}, unit="%", x_title=x_title)


def _aligned(split: Split) -> dict[str, list[Card]]:
    """Some of the images whose texts were `matched` with boxes, `partly` matched and `unmatched`."""
    kinds: dict[str, list[Page]] = {"matched": [], "partly": [], "unmatched": []}
    # Of a few images, each is on both sides of the split.
    for number in {(split.pages[at].name, split.pages[at].digest): at for at in sorted(split.aligned)}.values():
        page, is_matched = split.aligned_page(number), any(region.points for region in split.aligned[number])
        kinds["unmatched" if not is_matched else "partly" if page.unaligned else "matched"].append(page)
    kinds["partly"].sort(key=lambda page: -sum(map(len, page.unaligned)))
    kinds["matched"].sort(key=lambda page: page.digest)
    return {kind: list(map(alignment_card, pages[:_MOST_OF_A_KIND])) for kind, pages in kinds.items()}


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
    if check := constraint.check:
        parts.append(f"the check `{check if isinstance(check, str) else getattr(check, '__name__', 'given')}`")
    return ", and ".join(parts)


def _usage(model: str, given: Mapping[str, Any]) -> dict[str, str]:
    """What a report's examples need to read as it did: `flags` for the command line, and `arguments` for Python."""
    flags = arguments = ""
    for key, value in given.items():
        if isinstance(value, str | os.PathLike):
            # With a space between, a value that starts with a dash would pass for another option.
            joiner = "=" if str(value).startswith("-") else " "
            flags += f" --{key}{joiner}{shlex.quote(str(value))}"
            arguments += f", {key}={str(value)!r}"
        elif callable(value):
            arguments += f", {key}=your_function"
        else:
            flags += f" --{key} YOUR_LEXICON.txt"
            arguments += f", {key}={list(value)!r}" if len(value) <= _MOST_ENTRIES else f", {key}=your_lexicon"
    return {"model": model, "quoted_model": shlex.quote(model), "flags": flags, "arguments": repr(model) + arguments}


def _training_curves(summary: Summary, scoring: Scoring) -> list[charts.Chart]:
    history, protocol = summary.history, scoring.protocol
    wrong = "Texts missed or misread" if scoring.whole else "Crops misread"
    errors = (
        {} if protocol.are_classes else {"Character error rate": [(point.step, 100 * point.cer) for point in history]}
    )
    errors[wrong] = [(point.step, 100 * (1 - point.accuracy)) for point in history]
    losses = {
        "Validation": [(point.step, point.valid_loss) for point in history],
        "Training, with augmentation": [(point.step, point.train_loss) for point in history],
    }
    return [
        charts.line_chart("Validation errors", errors, summary.best_step, unit="%"),
        charts.line_chart("Loss" if protocol.are_classes else "Loss for each character", losses, summary.best_step),
    ]
