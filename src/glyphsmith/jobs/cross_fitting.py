"""An audit's work: training on all folds but one, and judging that one's labels."""

import math
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

import torch
from rich.console import Console

from glyphsmith.core.messages import count, log
from glyphsmith.core.outputs import OutputFiles
from glyphsmith.core.settings.recipes import CLASSIFIER, with_recipe
from glyphsmith.core.settings.schema import FROM_NOTHING, Settings
from glyphsmith.data.checking import CheckedSample, check_sets, name_problems, refuse_if_mostly_bad
from glyphsmith.data.sample import Sample
from glyphsmith.data.splitting import Split, folds_by_hash
from glyphsmith.evaluation.causes import causes_in
from glyphsmith.evaluation.summary import Audit, Suspect
from glyphsmith.learning.engine.devices import choose_device
from glyphsmith.learning.engine.loop import Trainer
from glyphsmith.learning.engine.signals import Interruption
from glyphsmith.learning.engine.team import ALONE
from glyphsmith.learning.nets.bases import Base, load_base
from glyphsmith.learning.nets.transfer import transfer
from glyphsmith.learning.runs.display import Display, showing_messages
from glyphsmith.learning.runs.preparing import with_start, with_turn_of
from glyphsmith.learning.tasks.recognise.batches import Batches, Crops
from glyphsmith.learning.tasks.recognise.derive import derive_plan
from glyphsmith.learning.tasks.recognise.fitness import fit_to_network
from glyphsmith.learning.tasks.recognise.model_shape import build_network
from glyphsmith.learning.tasks.recognise.validation import Judged, Validator
from glyphsmith.report.page import Card, render_page, shared_root
from glyphsmith.text.metrics import Protocol

# With more folds each model sees more labels, but for less time.
_FOLDS = 3
_DEFAULT_SECONDS = 120
# A fold's model only needs to be seen to learn, so little of its time goes on validation.
_VALIDATED = 40
# The score of a label that the network could not give at all.
_MOST_SCORE = 100.0
_WEAK_SHARE = 0.5
_MOST_CARDS = 200


def run_audit(settings: Settings, page: Path | None, outputs: OutputFiles, progress: bool) -> Audit:
    with showing_messages(progress) as console, torch.random.fork_rng(devices=[]):
        settings = with_recipe(settings)
        sets = check_sets(settings.data, settings)
        for checked in sets:
            refuse_if_mostly_bad(checked.problems, len(checked.samples), f"rows of {checked.path}")
        problems = [problem for checked in sets for problem in checked.problems]
        name_problems(problems, rest_are_in="`check --json`")
        settings = _for_one_fold(with_start(settings, [checked.format for checked in sets]))
        folds = folds_by_hash([item for checked in sets for item in checked.samples], _FOLDS)
        base = load_base(settings.base or FROM_NOTHING)
        settings = with_turn_of(base, settings)
        warnings = (
            [] if base is None or base.is_general else ["If the base was trained on this data, it hides wrong labels."]
        )
        judged: list[tuple[Sample, Judged]] = []
        for number, fold in enumerate(folds, 1):
            log.info("Model %d of %d, which is to judge %s.", number, len(folds), count(len(fold), "label"))
            others = [item for own in folds if own is not fold for item in own]
            judged += _judged(settings, Split(others, fold).turned(settings.turn), base, console)
        judged.sort(key=lambda pair: -_suspicion(pair[1]))
        differing = [(sample, own) for sample, own in judged if own.text != own.label]
        samples, protocol = [sample for sample, _ in judged], Protocol(whole=settings.recipe == CLASSIFIER)
        is_weak = len(differing) > _WEAK_SHARE * len(judged)
        causes = [
            own for own in ([] if protocol.whole else causes_in(samples, settings)) if is_weak or not own.spoils_all
        ]
        warnings += [cause.advice for cause in causes]
        if is_weak and not any(cause.spoils_all for cause in causes):
            warnings.append(
                "Most readings differ from their labels, so the ranking is rough. A longer --time sharpens it."
            )
        for warning in warnings:
            log.warning("%s", warning)
        if page:
            root = shared_root(samples)
            cards = [
                Card.of(sample, own.text or "", f"score {_suspicion(own):.1f}", protocol, root)
                for sample, own in differing[:_MOST_CARDS]
            ]
            values = {"samples": len(judged), "differing": len(differing), "warnings": warnings, "problems": problems}
            outputs.write(page, render_page("audit.html", suspects=cards, **values))
    suspects = [
        Suspect(file=sample.name, label=own.label, text=own.text or "", score=_suspicion(own)) for sample, own in judged
    ]
    return Audit(suspects=suspects, problems=problems, warnings=warnings)


def _for_one_fold(settings: Settings) -> Settings:
    seconds = _DEFAULT_SECONDS if settings.time is None and settings.steps is None else settings.time
    budget = {"time": seconds and seconds / _FOLDS, "steps": settings.steps and math.ceil(settings.steps / _FOLDS)}
    return settings.model_copy(update=budget | {"validations": settings.validations or 1})


def _judged(settings: Settings, split: Split, base: Base | None, console: Console) -> Iterator[tuple[Sample, Judged]]:
    plan = derive_plan(settings, split, base, choose_device(settings.device, settings.precision))
    split, _ = fit_to_network(split, plan.spec)
    plan.device.seed(plan.seed)
    network = build_network(plan.spec)
    if base:
        transfer(base.network, network, settings.warm_start)
    watched = Validator(Split(split.train, _spread(split.valid, _VALIDATED)), plan)
    with closing(Batches(Crops(split.train, plan.spec.preprocessing), plan)) as batches, Display(console) as display:
        trainer = Trainer(network, plan, batches, watched, [display], ALONE)
        trainer.begin()
        # The last weights: choosing the best by these very labels would let them sway their own judge.
        trainer.run(Interruption())
        last = trainer.last_network()
    yield from zip((item.sample for item in split.valid), Validator(split, plan).judge(last), strict=True)
    for _, problem in split.lost:
        log.warning("%s", problem)


def _spread(samples: Sequence[CheckedSample], most: int) -> list[CheckedSample]:
    return list(samples[:: len(samples) // most + 1])


def _suspicion(judged: Judged) -> float:
    """How much likelier the model finds its reading than the label, in nats; and where they agree, how unsure it is."""
    if not judged.length or not math.isfinite(judged.loss):
        return _MOST_SCORE
    odds = max(0.0, judged.loss + math.log(max(judged.probability, 1e-300)))
    return round(min(_MOST_SCORE, odds - math.expm1(-max(0.0, judged.loss))), 6)
