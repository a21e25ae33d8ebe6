"""`glyphsmith.audit`: the labels that are most likely wrong."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.files import PathLike, as_paths
from glyphsmith.core.machine import require_training
from glyphsmith.core.messages import log
from glyphsmith.core.outputs import OutputFiles, is_page
from glyphsmith.core.settings.config import load_settings
from glyphsmith.core.settings.recipes import with_recipe
from glyphsmith.core.settings.schema import Settings
from glyphsmith.data.box_crops import cut_boxes
from glyphsmith.data.checking import check_sets, name_problems, refuse_if_mostly_bad
from glyphsmith.data.whole_images import check_whole_sets
from glyphsmith.document.page import Problem, Region
from glyphsmith.evaluation.causes import Cause, causes_in
from glyphsmith.evaluation.predictions import Prediction
from glyphsmith.evaluation.summary import Audit, Suspect, WholeSuspect
from glyphsmith.report.page import render_page
from glyphsmith.report.pictures import Card, prediction_cards, shared_root
from glyphsmith.text.metrics import STRICT

if TYPE_CHECKING:
    from rich.console import Console

    from glyphsmith.training.nets.bases import Base
    from glyphsmith.training.runs.whole_cross_validation import JudgedImage
    from glyphsmith.training.tasks.recognition.validation import ScoredSample

# The score of a label that the network could not give at all.
_MOST_SCORE = 100.0
_WEAK_SHARE = 0.5
_MOST_CARDS = 200


def audit(
    data: PathLike | Iterable[PathLike],
    *,
    time: float | str | None = None,
    steps: int | None = None,
    seed: int | None = None,
    base: PathLike | None = None,
    page: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    progress: bool = True,
    whole: bool = False,
) -> Audit:
    """Rank all samples, the most suspect label first, and write their pictures to the HTML file `page`.

    >>> audit("crops", time="120s").suspects[0]
    Suspect(file='crops/17.png', label='AB 1284', text='AB 1234', score=11.3)

    Each is judged by a model that was trained without it, so memorising cannot hide a wrong label.
    With `whole`, there is a suspect for each text of a whole image, and for each one found that no label has.
    `time` and `steps` are for all those models together. The other arguments are as for `train`.
    """
    chosen = load_settings(
        None,
        settings,
        data=as_paths(data),
        time=time,
        steps=steps,
        seed=seed,
        base=base and str(base),
        whole=whole or None,
    )
    if not chosen.data or chosen.valid or chosen.shares:
        raise RefusedError("An audit takes labelled data, and no `valid` or `shares`. Name every set as DATA.")
    outputs = OutputFiles("audit")
    if page is not None:
        outputs.claim(Path(page), is_page)
    require_training()
    from glyphsmith.core.console import showing_messages

    with showing_messages(progress) as console:
        result, cards = (_audit_whole if chosen.whole else _audit_crops)(with_recipe(chosen), console)
        for warning in result.warnings:
            log.warning("%s", warning)
    if page is not None:
        counts = {"samples": len(result.suspects), "differing": _differing(result.suspects), "whole": chosen.whole}
        remarks = {"warnings": result.warnings, "problems": result.problems}
        shown = list(islice(cards, _MOST_CARDS))
        outputs.write(Path(page), render_page("audit.html", suspects=shown, **counts, **remarks))
    return result


def _audit_crops(settings: Settings, console: "Console") -> tuple[Audit, Iterator[Card]]:
    """With pictures of the suspects whose readings differ, which are made as they are asked for."""
    from glyphsmith.training.runs.cross_validation import cross_validate
    from glyphsmith.training.runs.preparing import choose_start

    sets = check_sets(settings.data, settings)
    for checked in sets:
        refuse_if_mostly_bad(checked.problems, len(checked.samples), f"rows of {checked.path}")
    problems = [problem for checked in sets for problem in checked.problems]
    name_problems(problems, rest_are_in="`check --json`")
    settings, start = choose_start(settings, [checked.format for checked in sets])
    scored, protocol = cross_validate([item for checked in sets for item in checked.samples], settings, start, console)
    scored.sort(key=lambda pair: -_suspicion(pair[1]))
    samples = [sample for sample, _ in scored]
    suspects = [
        Suspect(file=sample.name, label=result.label, text=result.text or "", score=_suspicion(result))
        for sample, result in scored
    ]
    rows = [Prediction(page, Region(own.label), Region(own.text)) for page, own in zip(samples, suspects, strict=True)]
    root = shared_root(rows)
    cards = (
        prediction_cards([(row, f"score {own.score:.1f}")], protocol, root, False)[0]
        for row, own in zip(rows, suspects, strict=True)
        if own.text != own.label
    )
    warnings = _warnings([] if protocol.whole else causes_in(samples, settings), suspects, start)
    return Audit(suspects=suspects, problems=problems, warnings=warnings), cards


def _audit_whole(settings: Settings, console: "Console") -> tuple[Audit, Iterator[Card]]:
    from glyphsmith.training.runs.preparing import choose_start
    from glyphsmith.training.runs.whole_cross_validation import cross_validate_whole
    from glyphsmith.training.tasks.detection.plan import MARGINS

    sets = check_whole_sets(settings.data, settings)
    for checked in sets:
        checked.refuse_if_mostly_bad()
    images = [image for checked in sets for image in checked.images]
    cut = list(zip(images, cut_boxes(images, MARGINS), strict=True))
    problems = [problem for checked in sets for problem in checked.problems]
    problems += [crops for _, crops in cut if isinstance(crops, Problem)]
    name_problems(problems, rest_are_in="`check --whole --json`")
    settings, start = choose_start(settings, [])
    usable_images = [(image, crops) for image, crops in cut if isinstance(crops, list)]
    judged = cross_validate_whole(usable_images, settings, start, console)
    pairs = sorted(((one.image, own) for one in judged for own in _suspects_of(one)), key=lambda pair: -pair[1].score)
    suspects: list[Suspect] = [suspect for _, suspect in pairs]
    cards = (
        prediction_cards(
            [
                (
                    Prediction(page, Region(own.label, points=own.points or ()), Region(own.text)),
                    f"score {own.score:.1f}",
                )
            ],
            STRICT,
            "",
            True,
        )[0]
        for page, own in pairs
        if own.text != own.label
    )
    return Audit(suspects=suspects, problems=problems, warnings=_warnings([], suspects, start)), cards


def _suspects_of(judged: "JudgedImage") -> Iterator[WholeSuspect]:
    suspect = partial(WholeSuspect, file=judged.image.name, page=judged.image.number)
    for box, scored in judged.boxes:
        score = _suspicion(scored)
        yield suspect(label=scored.label, text=scored.text or "", score=score, points=box.points)
    for outcome in judged.outcomes:
        region = outcome.region
        doubt = 1 - region.confidence if region else 1
        # A label without a box has no likelihood of its own, but is no likelier than that the reading is wrong.
        score = doubt if outcome.is_right else 1 - math.log(max(doubt, 1e-6))
        points = region.points if region else None
        yield suspect(label=outcome.label, text=outcome.text, score=round(score, 6), points=points)


def _differing(suspects: Sequence[Suspect]) -> int:
    return sum(suspect.text != suspect.label for suspect in suspects)


def _warnings(causes: list[Cause], suspects: Sequence[Suspect], start: "Base | None") -> list[str]:
    """Where most readings agree with their labels, a fault that would spoil them all cannot be there."""
    is_weak = _differing(suspects) > _WEAK_SHARE * len(suspects)
    warnings = [cause.advice for cause in causes if is_weak or not cause.spoils_all]
    if start and not start.is_general:
        warnings.insert(0, "If the base was trained on this data, it hides wrong labels.")
    if is_weak and not any(cause.spoils_all for cause in causes):
        warnings.append("Most readings differ from their labels, so the ranking is rough. A longer --time sharpens it.")
    return warnings


def _suspicion(scored: "ScoredSample") -> float:
    """How much likelier the model finds its reading than the label, in nats; and where they agree, how unsure it is."""
    if not scored.length or not math.isfinite(scored.loss):
        return _MOST_SCORE
    odds = max(0.0, scored.loss + math.log(max(scored.probability, 1e-300)))
    return round(min(_MOST_SCORE, odds - math.expm1(-max(0.0, scored.loss))), 6)
