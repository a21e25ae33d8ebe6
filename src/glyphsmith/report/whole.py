"""The report on whole images, and its advice on which network to help."""

import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from glyphsmith.core.errors import ImageError
from glyphsmith.core.messages import count
from glyphsmith.data.splitting import ImageSplit
from glyphsmith.document.page import Page, Problem
from glyphsmith.evaluation.acceptance import acceptance
from glyphsmith.evaluation.finding import Outcome
from glyphsmith.evaluation.mistakes import differences
from glyphsmith.evaluation.summary import PageScores, Summary, WholeScores
from glyphsmith.evaluation.whole import WholeResults
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.modelfile.spec import ModelSpec
from glyphsmith.report.found_boxes import found_box_cards
from glyphsmith.report.page import Card, Coverage, render_page, training_curves, usage_of
from glyphsmith.report.pictures import picture_with_boxes
from glyphsmith.text.metrics import Protocol

_MOST_SHOWN = 8
_KINDS = {
    "missed": ("Missed", "The detector did not find these, or nothing could be read there."),
    "false": ("False finds", "No label has these."),
    "misplaced": ("Poor boxes", "These were misread, and their boxes are far from the labelled ones."),
    "misread": ("Misread", "These were found, and then misread."),
}


def whole_next_steps(scores: WholeScores, spec: ModelSpec, pattern: str | None = None) -> list[str]:
    """The first step names the network that makes most of the mistakes."""
    of_detector = scores.missed + scores.false + scores.misplaced
    if scores.finding and not scores.end_to_end:
        return [
            "No box has a text, so only the finding is scored, and the reader is the base's. Add texts to train it."
        ]
    if not of_detector and not scores.misread and not (scores.pages and scores.pages.cer):
        return ["Nothing was missed or misread here. Score the model on images from another day or place, with `eval`."]
    if scores.pages:
        return [_for_pages(scores.pages, spec)]
    if not spec.detector:
        return [
            "The built-in detector finds any text. For only yours, train: `glyphsmith train DATA --whole --out run`."
        ]
    steps = []
    if scores.misread >= of_detector:
        steps.append(
            f"Help the reader: {count(scores.misread, 'text')} of {scores.misread + of_detector:,} mistakes were found "
            "and then misread. Check their labels, add images with such texts, or give a longer `--time`."
        )
    elif scores.false > scores.missed + scores.misplaced:
        steps.append(
            f"Help the detector: it gave {count(scores.false, 'text')} that no label has. Check that every wanted text "
            "has a box, and add images that show those other texts, also ones without a target."
        )
    else:
        steps.append(
            f"Help the detector: it missed {count(scores.missed, 'text')}, and gave {scores.misplaced:,} a poor box. "
            "Add boxes in images like those; they need no texts. If the missed texts are small, raise `locator_sizes`."
        )
    if not scores.finding and scores.end_to_end and scores.missed > scores.end_to_end.labelled / 2:
        steps.append("If these images are crops, give `--no-whole`.")
    if pattern and not spec.constraint:
        steps.append(
            "The labels share a shape. If all your texts have it, it corrects readings and rules out other texts: "
            f"give `--pattern {shlex.quote(pattern)}` to `read`, or to `export` to store it."
        )
    return steps


def _for_pages(pages: PageScores, spec: ModelSpec) -> str:
    if not spec.detector:
        return (
            "This model has not learned from whole pages. Train it on some: `glyphsmith train PAGES --whole --out run`."
        )
    if pages.reading is None or pages.finding is None or pages.order is None:
        return "To learn whether the errors come from finding, order or reading, score pages whose lines have boxes."
    if pages.reading >= max(pages.finding, pages.order):
        return (
            "Help the reader: most errors are in lines that were found. "
            "Check the transcripts, add pages, or give a longer `--time`."
        )
    if pages.finding >= pages.order:
        return (
            "Help the detector: most errors come from lines that are missed, false or cut badly. Add pages like those; "
            "their lines need no texts. If the lines are small or close, raise `locator_sizes`."
        )
    return (
        "Most errors are lines in another order than the labels'. Check that all labelled pages follow one order, "
        "since training chooses its rules from them."
    )


def render_whole_report(
    model: ModelFile,
    results: WholeResults,
    protocol: Protocol,
    problems: Sequence[Problem],
    next_steps: Sequence[str],
    summary: Summary | None = None,
    given: Mapping[str, Any] | None = None,
    images: ImageSplit | None = None,
) -> str:
    """Of a run's validation images, or with no `summary`, of any."""
    sections = []
    for kind, (title, meaning) in _KINDS.items():
        alike = [(image, outcome) for image, outcome in results.outcomes if outcome.kind == kind]
        alike.sort(key=lambda pair: -(pair[1].region.confidence if pair[1].region else 0))
        if alike:
            sections.append((title, meaning, len(alike), [_card(*pair, protocol) for pair in alike[:_MOST_SHOWN]]))
    return render_page(
        "whole.html",
        summary=summary,
        **usage_of(model, given or {}),
        has_detector=model.spec.detector is not None,
        protocol=protocol,
        scores=results.scores(protocol),
        acceptance=summary.acceptance if summary else acceptance(results.predicted),
        next_steps=next_steps,
        charts=training_curves(summary, protocol, "Texts missed or misread") if summary else [],
        coverage=Coverage.of(results.predicted, "texts"),
        sections=sections,
        found=found_box_cards(images) if images and images.found else None,
        problems=problems,
    )


def _card(image: Page, outcome: Outcome, protocol: Protocol) -> Card:
    box, region = outcome.box, outcome.region
    try:
        picture = picture_with_boxes(image.load(), box.points if box else None, region.points if region else None)
    except ImageError:
        picture = None
    note = f"confidence {region.confidence:.1%}" if region else "not found"
    return Card(image.name, picture, *differences(outcome.label, outcome.text, protocol), note)
