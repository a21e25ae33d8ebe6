"""Self-training: in each round the averaged network reads unlabelled images, and learns from its surest readings."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from glyphsmith.annotate.pseudo_labels import LabelledCopyError, pseudo_labelled, read_unlabelled
from glyphsmith.core.messages import count, list_names, log
from glyphsmith.data.splitting import Split
from glyphsmith.document.page import Page
from glyphsmith.media.loading import Pixels
from glyphsmith.modelfile.graph import Floats
from glyphsmith.modelfile.spec import Constraint
from glyphsmith.pipeline.pipeline import Networks, Pipeline
from glyphsmith.training.engine.team import Team
from glyphsmith.training.nets.network import Network, TorchGraph
from glyphsmith.training.tasks.alignment import ROUNDS, rounds_by
from glyphsmith.training.tasks.detection.plan import are_pages
from glyphsmith.training.tasks.history import PseudoLabelled, SelfTrainingState
from glyphsmith.training.tasks.plan import Plan
from glyphsmith.training.tasks.recognition.learnable import has_room

# A round reads half as many crops as it will train on, which takes about a sixth of its time.
_READ_FOR_EACH_TRAINED, _FEWEST_CROPS, _MOST_CROPS = 0.5, 64, 20_000
# For each step of a round, so many texts of whole images are read.
_TEXTS_FOR_A_STEP, _FEWEST_IMAGES, _MOST_IMAGES = 2, 20, 1000
_EPOCHS_BEFORE, _LATEST_START = 90, 0.45
_REBALANCING = 0.7
_FEWEST_FOR_LENGTH = 5
_MOST_PSEUDO_FOR_EACH = 1.5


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
    are_text_pages: bool = False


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


def _for_whole_images(split: Split) -> _Policy:
    texts = max(1, sum(len(page.regions) for page in split.boxed) / len(split.boxed))
    return _Policy(
        starts=ROUNDS,
        shares=(0.5, 0.7, 0.85, 0.9),
        files_for=lambda steps: min(_MOST_IMAGES, max(_FEWEST_IMAGES, round(_TEXTS_FOR_A_STEP * steps / texts))),
        are_text_pages=are_pages(split.boxed),
    )


class _Outcome(NamedTuple):
    """Of one file."""

    is_unreadable: bool
    is_copy: bool
    page: PseudoLabelled | None
    sureness: float


class SelfTraining:
    """It keeps the pseudo-labels in `state`, and every process gets the same ones."""

    def __init__(self, split: Split, plan: Plan, team: Team, state: SelfTrainingState) -> None:
        self._files, self._team, self._state = split.unlabelled.files, team, state
        self._policy = _for_whole_images(split) if split.whole else _for_crops(split, plan)
        self._labelled = {page.digest for page in split.pages}
        constraint = plan.constraint
        if not constraint and plan.spec.reads_text:
            constraint = _common_length([crop.text for crop in split.measured])
        self._spec = plan.spec.model_copy(update={"constraint": constraint})

    def is_due(self, step: int, progress: float) -> bool:
        is_ready = step >= self._policy.first_step or progress >= _LATEST_START
        return is_ready and rounds_by(progress, self._policy.starts) > self._state.done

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
        state.done, state.opened = rounds_by(progress, policy.starts), state.opened + len(files)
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
            page = None if read.error else pseudo_labelled(read, spec, can_learn, policy.are_text_pages)
            yield _Outcome(bool(read.error) and not is_copy, is_copy, page, page.confidence if page else 0)


def _common_length(labels: Sequence[str]) -> Constraint | None:
    """A few labels can show that all texts are of one length, but not which characters each place may have."""
    if len(set(map(len, labels))) > 1 or len(labels) < _FEWEST_FOR_LENGTH:
        return None
    return Constraint(pattern=f".{{{len(labels[0])}}}")
