"""Scoring every sample with a model that was trained without it."""

import math
from collections.abc import Iterator, Sequence
from contextlib import closing

import torch
from rich.console import Console

from glyphsmith.core.messages import count, log
from glyphsmith.core.settings.config import given
from glyphsmith.core.settings.schema import Settings
from glyphsmith.data.splitting import Split, folds_by_hash
from glyphsmith.document.page import Page
from glyphsmith.text.metrics import Protocol
from glyphsmith.training.engine.devices import choose_device
from glyphsmith.training.engine.loop import Trainer
from glyphsmith.training.nets.bases import Base
from glyphsmith.training.nets.network import Network
from glyphsmith.training.runs.progress import ProgressDisplay
from glyphsmith.training.tasks.detection.task import WholeTask
from glyphsmith.training.tasks.recognition.learnable import keep_learnable
from glyphsmith.training.tasks.recognition.plan import Plan, derive_plan
from glyphsmith.training.tasks.recognition.task import RecogniseTask, starting_network
from glyphsmith.training.tasks.recognition.validation import ScoredSample, Validator

# With more folds each model sees more labels, but for less time.
FOLDS = 3
_DEFAULT_SECONDS = 120
# A fold's model only needs to be seen to learn, so little of its time goes on validation.
_VALIDATED = 40


def cross_validate(
    samples: Sequence[Page], settings: Settings, base: Base | None, console: Console
) -> tuple[list[tuple[Page, ScoredSample]], Protocol]:
    """Each sample with its result, and how to compare readings with labels."""
    settings = for_one_fold(settings, _DEFAULT_SECONDS)
    folds = folds_by_hash(samples, FOLDS, by_page=settings.split_pages, keep_together=settings.keep_together)
    scored: list[tuple[Page, ScoredSample]] = []
    with torch.random.fork_rng(devices=[]):
        for number, fold in enumerate(folds, 1):
            log.info("Model %d of %d, which is to judge %s.", number, len(folds), count(len(fold), "label"))
            others = [item for other in folds if other is not fold for item in other]
            split = Split(others, fold).turned(settings.turn)
            plan = derive_plan(settings, split, base, choose_device(settings.device, settings.precision))
            scored += _score_fold(split, plan, base, console)
    return scored, plan.spec.protocol()


def for_one_fold(settings: Settings, default_seconds: float) -> Settings:
    """The budget is for all the folds together."""
    seconds = default_seconds if settings.time is None and settings.steps is None else settings.time
    budget = {"time": seconds and seconds / FOLDS, "steps": settings.steps and math.ceil(settings.steps / FOLDS)}
    return settings.model_copy(update=budget | {"validations": given(settings).get("validations", 1)})


def trained_judge(task: RecogniseTask | WholeTask, plan: Plan, console: Console, seconds_spent: float = 0) -> Network:
    """The last weights: choosing the best by the labels that are judged would let them sway their own judge."""
    with closing(task), ProgressDisplay(console) as display:
        trainer = Trainer(task, plan.settings, plan.device, [display])
        trainer.begin(seconds_spent=seconds_spent)
        trainer.run()
    return trainer.last_network()


def _score_fold(split: Split, plan: Plan, base: Base | None, console: Console) -> Iterator[tuple[Page, ScoredSample]]:
    split, _ = keep_learnable(split, plan.spec)
    watched = Split(split.train, split.valid[:: len(split.valid) // _VALIDATED + 1])
    network = trained_judge(RecogniseTask(starting_network(plan, base)[0], watched, plan), plan, console)
    scored = Validator(split, plan).score_samples(network)
    yield from zip((item for item in split.valid), scored, strict=True)
    for _, problem in split.lost:
        log.warning("%s", problem)
