"""`glyphsmith.audit`: the labels that are most likely wrong."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from glyphsmith.core.console import showing_messages
from glyphsmith.core.files import PathLike
from glyphsmith.core.machine import require_training
from glyphsmith.core.messages import RefusedError, log
from glyphsmith.core.outputs import OutputFiles, is_page
from glyphsmith.core.settings.config import load_settings, with_recipe
from glyphsmith.data.checking import name_problems
from glyphsmith.data.dataset import load_datasets
from glyphsmith.data.sources import Data, as_sources
from glyphsmith.data.splitting import Split
from glyphsmith.evaluation.advice import Cause, causes_in
from glyphsmith.evaluation.predictions import Prediction
from glyphsmith.evaluation.results import Audit, Suspect, WholeSuspect
from glyphsmith.modelfile.opening import as_base_name
from glyphsmith.report.html_pages import render_page
from glyphsmith.report.pictures import prediction_card, shared_root

# The score of a label that the network could not give at all.
_MOST_SCORE = 100.0
_WEAK_SHARE = 0.5
_MOST_CARDS = 200


def audit(
    data: Data,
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
    With `whole`, there is a suspect for each text of a whole image, and for each detection that no label has.
    `time` and `steps` are for all those models together. The other arguments are as for `train`.
    A page is written only if you give `page`.
    """
    sources = as_sources(data)
    chosen = load_settings(
        None, settings, time=time, steps=steps, seed=seed, base=as_base_name(base), whole=whole or None
    )
    if not sources or chosen.valid or chosen.shares:
        raise RefusedError("An audit takes labelled data, and no `valid` or `shares`. Name every set as DATA.")
    outputs = OutputFiles("audit")
    if page is not None:
        outputs.claim(Path(page), is_page)
    require_training()
    from glyphsmith.training.runs.fitting import cross_validate
    from glyphsmith.training.runs.preparing import choose_start

    with showing_messages(progress):
        chosen, whole = with_recipe(chosen), chosen.whole
        datasets = load_datasets(sources, chosen, whole=whole)
        for dataset in datasets:
            dataset.refuse_if_mostly_bad()
        split, undecodable = Split.of([page for dataset in datasets for page in dataset.pages], whole=whole)
        problems = [problem for dataset in datasets for problem in dataset.problems] + undecodable
        name_problems(problems, rest_are_in=f"`check {'--whole ' if whole else ''}--json`")
        chosen, start = choose_start(chosen, [dataset.format for dataset in datasets])
        ranked, protocol = cross_validate(split, chosen, start)
        ranked.sort(key=_suspicion, reverse=True)
        differing = [row for row in ranked if row.text != row.label]
        causes = [] if whole or protocol.are_classes else causes_in([row.page for row in ranked], chosen)
        warnings = _warnings(causes, len(differing) > _WEAK_SHARE * len(ranked), bool(start and not start.is_general))
        for warning in warnings:
            log.warning("%s", warning)
    if page is not None:
        card = partial(prediction_card, protocol, shared_root(ranked), whole)
        cards = [card(row, f"score {_suspicion(row):.1f}") for row in differing[:_MOST_CARDS]]
        values = {"samples": len(ranked), "differing": len(differing), "warnings": warnings, "problems": problems}
        outputs.write(Path(page), render_page("audit.html", suspects=cards, whole=whole, **values))
    return Audit(suspects=[_suspect(row, whole) for row in ranked], problems=problems, warnings=warnings)


def _suspicion(row: Prediction) -> float:
    """How much likelier the model finds its reading than the label, in nats; and where they agree, how unsure it is."""
    confidence = row.confidence or 0.0
    if row.loss is None:
        # A label without a box has no likelihood of its own, but is no likelier than that the reading is wrong.
        return round(1 - confidence if row.right else 1 - math.log(max(1 - confidence, 1e-6)), 6)
    if not math.isfinite(row.loss):
        return _MOST_SCORE
    odds = max(0.0, row.loss + math.log(max(confidence, 1e-300)))
    return round(min(_MOST_SCORE, odds - math.expm1(-max(0.0, row.loss))), 6)


def _suspect(row: Prediction, whole: bool) -> Suspect:
    suspect = Suspect(file=row.file, label=row.label, text=row.text or "", score=_suspicion(row))
    if not whole:
        return suspect
    points = next((region.points for region in (row.labelled, row.read) if region and region.points), None)
    return WholeSuspect(**dict(suspect), points=points, page=row.page.number)


def _warnings(causes: Sequence[Cause], is_weak: bool, may_know_the_data: bool) -> list[str]:
    """Where most readings agree with their labels, a fault that would spoil them all cannot be there."""
    warnings = [cause.advice for cause in causes if is_weak or not cause.spoils_all]
    if may_know_the_data:
        warnings.insert(0, "If the base was trained on this data, it hides wrong labels.")
    if is_weak and not any(cause.spoils_all for cause in causes):
        warnings.append("Most readings differ from their labels, so the ranking is rough. A longer --time sharpens it.")
    return warnings
