"""`glyphsmith.audit`: the labels that are most likely wrong."""

import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.files import PathLike, as_paths
from glyphsmith.core.machine import require_training
from glyphsmith.core.messages import log
from glyphsmith.core.outputs import OutputFiles, is_page
from glyphsmith.core.settings.config import load_settings
from glyphsmith.core.settings.recipes import with_recipe
from glyphsmith.data.checking import check_sets, name_problems, refuse_if_mostly_bad
from glyphsmith.evaluation.causes import Cause, causes_in
from glyphsmith.evaluation.summary import Audit, Suspect
from glyphsmith.report.page import Card, render_page, shared_root

if TYPE_CHECKING:
    from glyphsmith.learning.tasks.recognise.validation import ScoredSample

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
) -> Audit:
    """Rank all samples, the most suspect label first, and write their pictures to the HTML file `page`.

    >>> audit("crops", time="120s").suspects[0]
    Suspect(file='crops/17.png', label='AB 1284', text='AB 1234', score=11.3)

    Each is judged by a model that was trained without it, so memorising cannot hide a wrong label.
    `time` and `steps` are for all those models together. The other arguments are as for `train`.
    """
    chosen = load_settings(
        None, settings, data=as_paths(data), time=time, steps=steps, seed=seed, base=base and str(base)
    )
    if not chosen.data or chosen.valid or chosen.shares or chosen.whole:
        raise RefusedError("An audit takes labelled data, and no `valid`, `shares` or `whole`. Name every set as DATA.")
    outputs = OutputFiles("audit")
    if page is not None:
        outputs.claim(Path(page), is_page)
    require_training()
    from glyphsmith.core.console import showing_messages
    from glyphsmith.learning.runs.cross_validation import cross_validate
    from glyphsmith.learning.runs.preparing import choose_start

    with showing_messages(progress) as console:
        chosen = with_recipe(chosen)
        sets = check_sets(chosen.data, chosen)
        for checked in sets:
            refuse_if_mostly_bad(checked.problems, len(checked.samples), f"rows of {checked.path}")
        problems = [problem for checked in sets for problem in checked.problems]
        name_problems(problems, rest_are_in="`check --json`")
        chosen, start = choose_start(chosen, [checked.format for checked in sets])
        scored, protocol = cross_validate(
            [item for checked in sets for item in checked.samples], chosen, start, console
        )
        scored.sort(key=lambda pair: -_suspicion(pair[1]))
        samples = [sample for sample, _ in scored]
        differing = [(sample, result) for sample, result in scored if result.text != result.label]
        causes = [] if protocol.whole else causes_in(samples, chosen)
        warnings = _warnings(causes, is_weak=len(differing) > _WEAK_SHARE * len(scored))
        if start and not start.is_general:
            warnings.insert(0, "If the base was trained on this data, it hides wrong labels.")
        for warning in warnings:
            log.warning("%s", warning)
    if page is not None:
        root = shared_root(samples)
        cards = [
            Card.of(sample, result.text or "", f"score {_suspicion(result):.1f}", protocol, root)
            for sample, result in differing[:_MOST_CARDS]
        ]
        values = {"samples": len(scored), "differing": len(differing), "warnings": warnings, "problems": problems}
        outputs.write(Path(page), render_page("audit.html", suspects=cards, **values))
    suspects = [
        Suspect(file=sample.name, label=result.label, text=result.text or "", score=_suspicion(result))
        for sample, result in scored
    ]
    return Audit(suspects=suspects, problems=problems, warnings=warnings)


def _warnings(causes: list[Cause], is_weak: bool) -> list[str]:
    """Where most readings agree with their labels, a fault that would spoil them all cannot be there."""
    warnings = [cause.advice for cause in causes if is_weak or not cause.spoils_all]
    if is_weak and not any(cause.spoils_all for cause in causes):
        warnings.append("Most readings differ from their labels, so the ranking is rough. A longer --time sharpens it.")
    return warnings


def _suspicion(scored: "ScoredSample") -> float:
    """How much likelier the model finds its reading than the label, in nats; and where they agree, how unsure it is."""
    if not scored.length or not math.isfinite(scored.loss):
        return _MOST_SCORE
    odds = max(0.0, scored.loss + math.log(max(scored.probability, 1e-300)))
    return round(min(_MOST_SCORE, odds - math.expm1(-max(0.0, scored.loss))), 6)
