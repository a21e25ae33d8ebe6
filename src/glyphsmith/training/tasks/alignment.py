"""When a run looks for the boxes that its labels lack, and in how many images."""

import time
from collections.abc import Iterator, Sequence
from itertools import chain

from glyphsmith.annotate.alignment import Aligner, Hypothesis, affordable, unaligned_pages, with_trusted
from glyphsmith.core.console import tracked
from glyphsmith.core.errors import RefusedError
from glyphsmith.core.messages import count, log
from glyphsmith.core.settings.schema import Settings
from glyphsmith.data.splitting import Split
from glyphsmith.modelfile.opening import MINI, ModelFile
from glyphsmith.pipeline.pipeline import Model, Networks
from glyphsmith.training.engine.team import Team
from glyphsmith.training.nets.bases import Base, load_detector
from glyphsmith.training.nets.network import Network, TorchGraph
from glyphsmith.training.tasks.budget import budget_for
from glyphsmith.training.tasks.history import AlignmentState

# How far the run has come at each round after the first.
ROUNDS = (0.2, 0.35, 0.5, 0.7)
# Shares of the budget.
_IN_FIRST_ROUND, _IN_LATER_ROUND = 0.05, 0.035
# As much work as one training step.
_PHOTOGRAPHS_FOR_A_STEP = 10 / 7
_AT_ONCE, _FEWEST_BY_COUNT = 12, 40
_ENOUGH_TO_START, _LEAST_SHARE = 30, 0.08


def rounds_by(progress: float, starts: Sequence[float]) -> int:
    return sum(start <= progress + 1e-9 for start in starts)


class AlignmentRounds:
    """They keep the boxes in `state`, and every process gets the same ones."""

    def __init__(self, split: Split, settings: Settings, team: Team, state: AlignmentState) -> None:
        self._split, self._settings, self._team, self._state = split, settings, team, state
        self._waiting, _ = unaligned_pages(split)

    def begin(self, base: Base | None) -> None:
        """With the base's networks, as far as they can read."""
        if not self._waiting:
            return
        log.info("Looking for the texts of %s without boxes.", count(len(self._waiting), "image"))
        state, base = self._state, base and (base.detector_from or base)
        if not base or base.network.spec.output != "ctc":
            model: Model = ModelFile(MINI)
        else:
            model = ModelFile(base.file) if base.file else _as_model(base.network)
        self._search(model, _IN_FIRST_ROUND)
        has_boxes = any(box.points and not box.ignored for page in self._split.train_pages for box in page.regions)
        texts = sum(bool(box.text and box.points) for box in chain(*state.boxes.values()))
        if texts < _ENOUGH_TO_START and state.looked_at < len(self._waiting) and not has_boxes:
            self._search(model, _IN_FIRST_ROUND)
        if self._share_aligned() >= _LEAST_SHARE:
            return
        if not has_boxes:
            raise RefusedError(
                f"The labels do not match what can be read in the images: of {len(state.boxes):,} that were "
                "searched, too few show their own label. Check that each label belongs to its image, and that the "
                "list has not been sorted or shifted. If the labels are right, this text is too hard to read without "
                "training: draw boxes in about twenty images, or give a --base that can read it."
            )
        state.boxes = {}

    def is_due(self, network: Network, progress: float) -> bool:
        return bool(self._waiting) and network.spec.output == "ctc" and rounds_by(progress, ROUNDS) > self._state.done

    def realign(self, network: Network, progress: float) -> None:
        self._state.done = rounds_by(progress, ROUNDS)
        self._search(_as_model(network), _IN_LATER_ROUND)

    def _search(self, model: Model, share_of_budget: float) -> None:
        state, split, team = self._state, self._split, self._team
        aligner, start = Aligner(model, split.pages), state.looked_at % len(self._waiting)
        numbers, budget = self._waiting[start:] + self._waiting[:start], budget_for(self._settings, split)
        deadline = budget.seconds and time.monotonic() + share_of_budget * budget.seconds
        # A run that counts steps must give the same result on any machine.
        if not deadline:
            work = _PHOTOGRAPHS_FOR_A_STEP * share_of_budget * (budget.steps or 0)
            numbers = affordable(split, numbers, max(_FEWEST_BY_COUNT, work))
        pages, size = [split.pages[number] for number in numbers], _AT_ONCE * team.size

        def in_time() -> Iterator[Hypothesis]:
            for first in range(0, len(pages), size):
                yield from team.map(aligner.search, pages[first : first + size], Hypothesis)
                if deadline and team.sum([time.monotonic() > deadline])[0]:
                    return

        hypotheses = list(tracked(in_time(), None if deadline else len(pages), "images"))
        state.boxes, state.looked_at = with_trusted(state.boxes, numbers, hypotheses), state.looked_at + len(hypotheses)
        share, searched = f"{self._share_aligned():.0%}", count(len(state.boxes), "image")
        log.info("Found where %s of the labelled text stands, in the %s searched.", share, searched)

    def _share_aligned(self) -> float:
        labels = list(chain(*self._state.boxes.values()))
        return sum(len(one.text) for one in labels if one.points) / max(1, sum(len(one.text) for one in labels))


def _as_model(network: Network) -> Networks:
    return Networks(network.spec, TorchGraph(network), network.detector or load_detector())
