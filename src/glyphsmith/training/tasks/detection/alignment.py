"""When a run looks for the boxes that its labels lack, and at how many images."""

import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

from pydantic import BaseModel

from glyphsmith.annotate.attempts import Attempt
from glyphsmith.annotate.looking import Looker
from glyphsmith.annotate.rounds import Placer, with_attempts
from glyphsmith.core.errors import RefusedError
from glyphsmith.core.messages import count, log
from glyphsmith.core.settings.schema import Settings
from glyphsmith.data.splitting import FoundBoxes, ImageSplit, Split
from glyphsmith.document.stored import StoredRegion
from glyphsmith.evaluation.summary import FoundBoxesUse
from glyphsmith.modelfile.opening import MINI, ModelFile
from glyphsmith.training.engine.team import Team
from glyphsmith.training.nets.bases import Base, load_detector
from glyphsmith.training.nets.network import Network, TorchGraph
from glyphsmith.training.tasks.budget import budget_for
from glyphsmith.training.tasks.recognition.self_training import rounds_by

# How far the run has come at each round after the first.
ROUNDS = (0.2, 0.35, 0.5, 0.7)
# Shares of the budget.
_IN_FIRST_ROUND, _IN_LATER_ROUND = 0.05, 0.035
_AT_ONCE, _FEWEST_BY_COUNT, _IN_LAST_ROUND = 12, 40, 5000
# Of a budget in steps, a step's share buys so many photographs.
_IMAGES_PER_STEP = 10 / 7
_ENOUGH_TO_START, _LEAST_SHARE = 30, 0.08


class Placed(BaseModel):
    """What a run remembers of the boxes that it has found. The fields' names are part of the checkpoint format."""

    done: int = 0
    # So many images have been looked at, counting those that came round again.
    looked_at: int = 0
    boxes: dict[int, list[StoredRegion]] = {}


def looker_for(network: Network) -> Looker:
    return Looker(network.spec, TorchGraph(network), network.detector or load_detector())


class Placing:
    """Each process looks at its own share of the images, and all get the same boxes."""

    def __init__(self, images: ImageSplit, settings: Settings, team: Team, placed: Placed) -> None:
        self._images, self._team, self.placed = images, team, placed
        self._placer, self._budget = Placer(images), budget_for(settings, Split([], [], images=images))

    def begin(self, base: Base | None) -> None:
        """With the base's networks, as far as they can read."""
        waiting = self._placer.train
        if not waiting:
            return
        log.info("Looking for the texts of %s without boxes.", count(len(waiting), "image"))
        base = base and (base.finder or base)
        if not base or base.network.spec.output != "ctc":
            looker = Looker.of(ModelFile(MINI))
        else:
            looker = Looker.of(ModelFile(base.file)) if base.file else looker_for(base.network)
        self._look(looker, _IN_FIRST_ROUND)
        has_boxes = any(box.points and not box.ignored for image in self._images.train for box in image.regions)
        texts = sum(bool(box.text and box.points) for box in chain(*self.placed.boxes.values()))
        if texts < _ENOUGH_TO_START and self.placed.looked_at < len(waiting) and not has_boxes:
            self._look(looker, _IN_FIRST_ROUND)
        if self._share_placed() >= _LEAST_SHARE:
            return
        if not has_boxes:
            raise RefusedError(
                f"The labels do not match what can be read in the images: of {len(self.placed.boxes):,} that were "
                f"searched, too few show their own label. Check that each label belongs to its image, and that the "
                "list has not been sorted or shifted. If the labels are right, this text is too hard to read without "
                "training: draw boxes in about twenty images, or give a --base that can read it."
            )
        self.placed.boxes = {}

    def is_due(self, step: int, progress: float) -> bool:
        return bool(self._placer.train) and progress < 1 and rounds_by(progress, ROUNDS) > self.placed.done

    def look_again(self, network: Network, progress: float) -> None:
        self.placed.done = rounds_by(progress, ROUNDS)
        self._look(looker_for(network), _IN_LATER_ROUND)

    def _look(self, looker: Looker, share_of_budget: float) -> None:
        placed, waiting, team = self.placed, self._placer.train, self._team
        start, seconds = placed.looked_at % len(waiting), share_of_budget * (self._budget.seconds or 0)
        numbers: Sequence[int] = waiting[start:] + waiting[:start]
        if not seconds:
            # A run that counts steps must give the same result on any machine.
            images = _IMAGES_PER_STEP * share_of_budget * (self._budget.steps or 0)
            numbers = self._placer.affordable(numbers, max(_FEWEST_BY_COUNT, images))
        attempts: list[Attempt] = []
        deadline = time.monotonic() + seconds
        while some := numbers[len(attempts) :][: _AT_ONCE * team.size]:
            shares = team.gather(
                [one.model_dump() for one in self._placer.attempts(some[team.rank :: team.size], looker)]
            )
            attempts += [Attempt(**shares[place % team.size][place // team.size]) for place in range(len(some))]
            if seconds and team.sum([time.monotonic() > deadline])[0]:
                break
        placed.boxes = with_attempts(placed.boxes, numbers[: len(attempts)], attempts)
        placed.looked_at += len(attempts)
        searched = count(len(placed.boxes), "image")
        log.info(
            "Found where %s of the labelled text stands, in the %s searched.", f"{self._share_placed():.0%}", searched
        )

    def _share_placed(self) -> float:
        return FoundBoxesUse.of(replace(self._images, found=self.placed.boxes)).share_found


def found_by(model: ModelFile, images: ImageSplit, earlier: FoundBoxes) -> FoundBoxes:
    """The boxes that a finished model finds, also in the validation images."""
    if model.spec.output != "ctc" or not images.lacks_boxes:
        return earlier
    placer = Placer(images)
    numbers = placer.affordable(placer.valid + sorted(placer.train, key=earlier.__contains__), _IN_LAST_ROUND)
    return with_attempts(earlier, numbers, placer.attempts(numbers, Looker.of(model)))
