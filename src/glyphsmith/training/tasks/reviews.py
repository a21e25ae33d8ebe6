"""Reviews: the rounds in which a run renews its labels, by what its averaged network can read so far.

Alignment looks for the boxes that labels lack. Self-training takes the surest readings of unlabelled images.
The fields' names in their states are part of the checkpoint format.
"""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, PlainSerializer, PlainValidator, TypeAdapter

from glyphsmith.annotate.alignment import Aligner, Hypothesis, affordable, unaligned_pages, with_trusted
from glyphsmith.annotate.pseudo_labels import LabelledCopyError, pseudo_labelled, read_unlabelled
from glyphsmith.core.console import tracked
from glyphsmith.core.messages import RefusedError, count, list_names, log
from glyphsmith.core.model_names import MINI
from glyphsmith.core.settings.schema import Settings
from glyphsmith.data.splitting import Split
from glyphsmith.document.page import Page, Region
from glyphsmith.document.stored import StoredRegion
from glyphsmith.formats.image_paths import ImageFile
from glyphsmith.media.loading import Pixels
from glyphsmith.modelfile.graph import Floats
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.modelfile.spec import Constraint
from glyphsmith.pipeline.pipeline import Model, Networks, Pipeline
from glyphsmith.training.engine.team import Team
from glyphsmith.training.nets.bases import Base, load_detector
from glyphsmith.training.nets.network import Network, TorchGraph
from glyphsmith.training.tasks.budget import budget_for
from glyphsmith.training.tasks.detection.plan import are_pages
from glyphsmith.training.tasks.plan import Plan
from glyphsmith.training.tasks.recognition.learnable import has_room
from glyphsmith.training.tasks.validation import as_model

# How far the run has come at each round of alignment after the first.
_ROUNDS = (0.2, 0.35, 0.5, 0.7)
# Shares of the budget.
_IN_FIRST_ROUND, _IN_LATER_ROUND = 0.05, 0.035
# As much work as one training step.
_PHOTOGRAPHS_FOR_A_STEP = 10 / 7
_AT_ONCE, _FEWEST_BY_COUNT = 12, 40
_ENOUGH_TO_START, _LEAST_SHARE = 30, 0.08
# A round of self-training reads half as many crops as it will train on, which takes about a sixth of its time.
_READ_FOR_EACH_TRAINED, _FEWEST_CROPS, _MOST_CROPS = 0.5, 64, 20_000
# For each step of a round, so many texts of whole images are read.
_TEXTS_FOR_A_STEP, _FEWEST_IMAGES, _MOST_IMAGES = 2, 20, 1000
_EPOCHS_BEFORE, _LATEST_START = 90, 0.45
_REBALANCING = 0.7
_FEWEST_FOR_LENGTH = 5
_MOST_PSEUDO_FOR_EACH = 1.5

_REGIONS = TypeAdapter(list[StoredRegion])


def _rounds_by(progress: float, starts: Sequence[float]) -> int:
    return sum(start <= progress + 1e-9 for start in starts)


class AlignmentState(BaseModel):
    done: int = 0
    # So many pages have been searched, counting those that came round again.
    looked_at: int = 0
    boxes: dict[int, list[StoredRegion]] = {}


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
        elif base.file:
            model = ModelFile(base.file)
        else:
            model = replace(as_model(base.network), detector=base.network.detector or load_detector())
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
        return bool(self._waiting) and network.spec.output == "ctc" and _rounds_by(progress, _ROUNDS) > self._state.done

    def realign(self, network: Network, progress: float) -> None:
        self._state.done = _rounds_by(progress, _ROUNDS)
        self._search(as_model(network), _IN_LATER_ROUND)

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


def _from_json(stored: dict[str, Any]) -> Page:
    """Without a digest, it is opened when it is needed, and one that has gone costs only itself."""
    file, regions = stored["file"], _REGIONS.validate_python(stored.get("boxes", [])) or [Region(stored["text"])]
    return Page(file, ImageFile(file), regions, "--unlabelled", width=stored["width"], height=stored["height"])


def _to_json(page: Page) -> dict[str, Any]:
    boxes = _REGIONS.dump_python([region for region in page.regions if region.points])
    text = "" if boxes else page.text
    return {"file": page.name, "text": text, "width": page.width, "height": page.height, "boxes": boxes}


_PseudoLabelled = Annotated[Page, PlainValidator(_from_json), PlainSerializer(_to_json)]


class _LabelTraits(BaseModel):
    """What a teacher expects of unlabelled images, from the labelled ones."""

    texts_per_image: float
    are_text_pages: bool
    # A few labels can show that all texts are of one length, but not which characters each place may have.
    common_length: int | None

    @classmethod
    def of(cls, split: Split) -> Self:
        lengths = {len(crop.text) for crop in split.measured}
        return cls(
            texts_per_image=max(1, sum(len(page.regions) for page in split.boxed) / max(1, len(split.boxed))),
            are_text_pages=split.whole and are_pages(split.boxed),
            common_length=min(lengths) if len(lengths) == 1 and len(split.measured) >= _FEWEST_FOR_LENGTH else None,
        )


class SelfTrainingState(BaseModel):
    done: int = 0
    # The last step that had learned from labels alone.
    first_step: int | None = None
    # So many files have been opened, counting those that came round again.
    opened: int = 0
    labels: list[_PseudoLabelled] = []
    # Each file counts once.
    unreadable: int = 0
    copies: int = 0
    # As the run began. Alignment goes on adding labels, and a resumed run must not go by those.
    traits: _LabelTraits | None = None


def mixed(labelled: list[Page], pseudo_labelled: list[Page]) -> list[Page]:
    """An epoch's pages. The labelled ones come up as often as it takes not to be drowned."""
    repeats = round(len(pseudo_labelled) / _MOST_PSEUDO_FOR_EACH / max(1, len(labelled)))
    return labelled * max(1, repeats) + pseudo_labelled


class _RebalancedGraph(TorchGraph):
    """A network that has seen few labels takes a rare character for a common one, and would train itself on that."""

    def __init__(self, network: Network, uses: Counter[str]) -> None:
        super().__init__(network)
        self._weights = np.array([uses[char] + 0.5 for char in network.spec.alphabet]) ** -_REBALANCING

    def log_probs(self, crops: Pixels) -> Floats:
        log_probs = super().log_probs(crops)
        characters = np.exp(log_probs[:, :, 1:], dtype=np.float64) + 1e-30
        weighted = characters * self._weights
        log_probs[:, :, 1:] = np.log(weighted * (characters.sum(axis=2) / weighted.sum(axis=2))[:, :, None])
        return log_probs


class _Policy(NamedTuple):
    # How far the run has come at each round, and the share of the plausible readings that it takes.
    starts: Sequence[float]
    shares: Sequence[float]
    # How many files to read for a round of so many steps.
    files_for: Callable[[float], int]
    # The first readings' mistakes tend to stay, so the labels have to be learned well before.
    first_step: float = 0
    graph_of: Callable[[Network], TorchGraph] = TorchGraph


def _for_crops(split: Split, plan: Plan) -> _Policy:
    batch_size, uses = plan.settings.batch_size, Counter("".join(crop.text for crop in split.measured))
    # A network only repeats what it has just learned, so rounds take turns with the files.
    most = min(_MOST_CROPS, len(split.unlabelled.files) / 2)
    return _Policy(
        starts=(0.15, 0.25, 0.35, 0.45, 0.55, 0.7, 0.85),
        shares=(0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.9),
        files_for=lambda steps: max(_FEWEST_CROPS, math.ceil(min(most, _READ_FOR_EACH_TRAINED * batch_size * steps))),
        first_step=_EPOCHS_BEFORE * len(split.train_crops) / batch_size,
        graph_of=partial(_RebalancedGraph, uses=uses) if plan.spec.output == "ctc" else TorchGraph,
    )


def _for_whole_images(texts: float) -> _Policy:
    return _Policy(
        starts=_ROUNDS,
        shares=(0.5, 0.7, 0.85, 0.9),
        files_for=lambda steps: min(_MOST_IMAGES, max(_FEWEST_IMAGES, round(_TEXTS_FOR_A_STEP * steps / texts))),
    )


class _Outcome(NamedTuple):
    """Of one file."""

    is_unreadable: bool
    is_copy: bool
    page: _PseudoLabelled | None
    sureness: float


class SelfTraining:
    """It keeps the pseudo-labels in `state`, and every process gets the same ones."""

    def __init__(self, split: Split, plan: Plan, team: Team, state: SelfTrainingState) -> None:
        self._files, self._team, self._state = split.unlabelled.files, team, state
        self._traits = state.traits = state.traits or _LabelTraits.of(split)
        self._policy = _for_whole_images(self._traits.texts_per_image) if split.whole else _for_crops(split, plan)
        self._labelled = {page.digest for page in split.pages}
        constraint = plan.constraint
        if not constraint and plan.spec.reads_text and self._traits.common_length is not None:
            constraint = Constraint(pattern=f".{{{self._traits.common_length}}}")
        self._spec = plan.spec.model_copy(update={"constraint": constraint})

    def is_due(self, step: int, progress: float) -> bool:
        is_ready = step >= self._policy.first_step or progress >= _LATEST_START
        return is_ready and _rounds_by(progress, self._policy.starts) > self._state.done

    def relabel(self, network: Network, step: int, progress: float) -> None:
        state, policy, total = self._state, self._policy, len(self._files)
        wanted = policy.files_for(step * (policy.starts[1] - policy.starts[0]) / progress)
        files = [self._files[(state.opened + place) % total] for place in range(min(wanted, total))]
        outcomes = dict(zip(files, self._team.map(partial(self._read, network), files, _Outcome), strict=True))
        new = files[: max(0, total - state.opened)]
        state.copies += sum(outcomes[file].is_copy for file in new)
        if unreadable := [file for file in new if outcomes[file].is_unreadable]:
            state.unreadable += len(unreadable)
            log.warning("Unlabelled files that cannot be read, and are left out: %s.", list_names(unreadable, 3))
        ranked = sorted(files, key=lambda file: (-outcomes[file].sureness, file))
        plausible = [page for file in ranked if (page := outcomes[file].page)]
        state.done, state.opened = _rounds_by(progress, policy.starts), state.opened + len(files)
        state.labels = plausible[: math.ceil(policy.shares[state.done - 1] * len(plausible))]
        if state.labels and state.first_step is None:
            state.first_step = step
        log.info("Took the %s surest readings of %s.", f"{len(state.labels):,}", count(len(files), "unlabelled image"))

    def _read(self, network: Network, files: Sequence[str]) -> Iterator[_Outcome]:
        spec, policy = self._spec, self._policy

        def can_learn(text: str, aspect: float) -> bool:
            return network.head.knows(text) and has_room(spec, text, spec.preprocessing.width_for(aspect))

        teacher = Pipeline.of(Networks(spec, policy.graph_of(network), network.detector))
        for read in read_unlabelled(teacher, files, self._labelled):
            is_copy = isinstance(read.error, LabelledCopyError)
            page = None if read.error else pseudo_labelled(read, spec, can_learn, self._traits.are_text_pages)
            yield _Outcome(bool(read.error) and not is_copy, is_copy, page, page.confidence if page else 0)
