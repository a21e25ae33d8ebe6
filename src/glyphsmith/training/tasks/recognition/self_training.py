"""Learning from unlabelled crops: in each round the averaged network reads some, and its surest readings are taught."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import chain

import numpy as np
from pydantic import BaseModel

from glyphsmith.core.errors import ImageError
from glyphsmith.core.messages import count, list_names, log
from glyphsmith.core.records import Record
from glyphsmith.data.checking import digest_of
from glyphsmith.data.image_paths import ImageFile
from glyphsmith.data.splitting import Split
from glyphsmith.document.page import Page, Region
from glyphsmith.document.reading import PLAIN, Reading
from glyphsmith.document.stored import StoredRegion
from glyphsmith.media.loading import Pixels, load_grey_or_rgb
from glyphsmith.modelfile.graph import Floats
from glyphsmith.modelfile.spec import Constraint
from glyphsmith.pipeline.decoding import decoder_for, read_crops
from glyphsmith.training.engine.team import Team
from glyphsmith.training.nets.network import Network, TorchGraph
from glyphsmith.training.tasks.plan import Plan
from glyphsmith.training.tasks.recognition.learnable import has_room

# A round reads half as many crops as it will train on, which takes about a sixth of its time.
_READ_FOR_EACH_TRAINED, _FEWEST_READ, _MOST_READ, _AT_ONCE = 0.5, 64, 20_000, 64
# For each character. Below this a reading is a guess, however the others rank.
_LEAST_SURENESS = 0.7
_EVENING = 0.7
_PASSES_BEFORE, _LATEST_START = 90, 0.45
_ASPECT_MARGIN, _FEWEST_FOR_LENGTH = 1.3, 5


class PseudoLabel(Record):
    """A crop has a `text`, and a whole image `boxes`."""

    file: str
    text: str
    width: int
    height: int
    boxes: tuple[StoredRegion, ...] = ()


class Rounds(BaseModel):
    """What a run remembers of its unlabelled images. The fields' names are part of the checkpoint format."""

    done: int = 0
    # The last step that had learned from labels alone.
    first_step: int | None = None
    # So many files have been opened, counting those that came round again.
    opened: int = 0
    labels: list[PseudoLabel] = []
    # Each file counts once.
    unreadable: int = 0
    copies: int = 0

    def samples(self) -> list[Page]:
        """Without a digest, each is opened when it is needed, and one that has gone costs only itself."""
        return [
            Page(one.file, ImageFile(one.file), [Region(one.text)], "--unlabelled", width=one.width, height=one.height)
            for one in self.labels
        ]


class Tried(Record):
    """A file has a `label` only if its reading is like the true labels."""

    file: str
    is_unreadable: bool = False
    is_copy: bool = False
    label: PseudoLabel | None = None
    sureness: float = 0


def rounds_by(progress: float, starts: Sequence[float]) -> int:
    return sum(start <= progress + 1e-9 for start in starts)


class Teacher(ABC):
    """Each process reads its own share of the files, and all get the same pseudo-labels."""

    # How far the run has come at each round, and the share of the plausible readings that it takes.
    schedule: tuple[tuple[float, float], ...]

    def __init__(self, split: Split, plan: Plan, team: Team, rounds: Rounds) -> None:
        self._files, self._team, self.rounds = split.unlabelled.files, team, rounds
        constraint = plan.constraint
        if not constraint and plan.spec.reads_text:
            constraint = _common_length([item.text for item in split.measured])
        self._spec = plan.spec.model_copy(update={"constraint": constraint})
        labelled = split.images.all if split.images else chain(split.train, split.valid)
        self._labelled = {item.digest for item in labelled}

    @abstractmethod
    def _wanted(self, steps: float) -> int:
        """How many files to read for a round of so many steps."""

    @abstractmethod
    def _try(self, network: Network, files: Sequence[str]) -> Iterator[Tried]: ...

    def _open(self, file: str, load: Callable[[bytes], Pixels]) -> Pixels | Tried:
        """Its pixels, or why it is left out."""
        try:
            content = ImageFile(file).read()
            return Tried(file=file, is_copy=True) if digest_of(content) in self._labelled else load(content)
        except ImageError:
            return Tried(file=file, is_unreadable=True)

    def is_due(self, step: int, progress: float) -> bool:
        return progress < 1 and self._rounds_by(progress) > self.rounds.done

    def relabel(self, network: Network, step: int, progress: float) -> None:
        rounds, (first, _), (second, _) = self.rounds, *self.schedule[:2]
        wanted = self._wanted(step * (second - first) / progress)
        ours = self._next_files(wanted)[self._team.rank :: self._team.size]
        tried = [
            one.model_dump()
            for start in range(0, len(ours), _AT_ONCE)
            for one in self._try(network, ours[start : start + _AT_ONCE])
        ]
        by_file = {fields["file"]: Tried(**fields) for fields in chain(*self._team.gather(tried))}
        self._count_unusable([by_file[file] for file in self._files[rounds.opened :][:wanted] if file in by_file])
        ranked = sorted(by_file.values(), key=lambda one: (-one.sureness, one.file))
        plausible = [one.label for one in ranked if one.label]
        rounds.done, rounds.opened = self._rounds_by(progress), rounds.opened + len(by_file)
        rounds.labels = plausible[: math.ceil(self.schedule[rounds.done - 1][1] * len(plausible))]
        if rounds.labels and rounds.first_step is None:
            rounds.first_step = step
        log.info(
            "Took the %s surest readings of %s.", f"{len(rounds.labels):,}", count(len(ranked), "unlabelled image")
        )

    def _rounds_by(self, progress: float) -> int:
        return rounds_by(progress, [start for start, _ in self.schedule])

    def _next_files(self, wanted: int) -> list[str]:
        total = len(self._files)
        return [self._files[(self.rounds.opened + place) % total] for place in range(min(wanted, total))]

    def _count_unusable(self, first_met: Sequence[Tried]) -> None:
        self.rounds.copies += sum(one.is_copy for one in first_met)
        if unreadable := [one.file for one in first_met if one.is_unreadable]:
            self.rounds.unreadable += len(unreadable)
            log.warning("Unlabelled files that cannot be read, and are left out: %s.", list_names(unreadable, 3))

    def _sureness(self, reading: Reading) -> float:
        return math.pow(reading.confidence, 1 / max(1, self._spec.count_symbols(reading.text)))

    def _is_plausible(self, network: Network, reading: Reading, aspect: float) -> bool:
        """A network can be sure of nonsense in an image of another kind, but seldom with characters as wide."""
        spec, text = self._spec, reading.text
        assert spec.shapes
        if text == spec.blank_label or not text.strip() or self._sureness(reading) < _LEAST_SURENESS:
            return False
        if not (network.head.knows(text) and has_room(spec, text, spec.preprocessing.width_for(aspect))):
            return False
        least, most = spec.shapes.character_aspects
        return least / _ASPECT_MARGIN <= aspect / spec.count_symbols(text) <= most * _ASPECT_MARGIN


class _EvenedGraph(TorchGraph):
    """A network that has seen few labels takes a rare character for a common one, and would teach itself that."""

    def __init__(self, network: Network, uses: Counter[str]) -> None:
        super().__init__(network)
        self._weights = np.array([uses[char] + 0.5 for char in network.spec.alphabet]) ** -_EVENING

    def log_probs(self, crops: Pixels) -> Floats:
        log_probs = super().log_probs(crops)
        characters = np.exp(log_probs[:, :, 1:], dtype=np.float64) + 1e-30
        evened = characters * self._weights
        log_probs[:, :, 1:] = np.log(evened * (characters.sum(axis=2) / evened.sum(axis=2))[:, :, None])
        return log_probs


class CropTeacher(Teacher):
    schedule = ((0.15, 0.5), (0.25, 0.6), (0.35, 0.7), (0.45, 0.8), (0.55, 0.85), (0.7, 0.9), (0.85, 0.9))

    def __init__(self, split: Split, plan: Plan, team: Team, rounds: Rounds) -> None:
        super().__init__(split, plan, team, rounds)
        self._batch_size, self._decoder = plan.settings.batch_size, decoder_for(self._spec)
        self._labels = len(split.train)
        self._uses = Counter("".join(item.text for item in split.measured))

    def is_due(self, step: int, progress: float) -> bool:
        """The first readings' mistakes tend to stay, so the labels have to be learned well before."""
        is_ready = step * self._batch_size >= _PASSES_BEFORE * self._labels or progress >= _LATEST_START
        return is_ready and super().is_due(step, progress)

    def _wanted(self, steps: float) -> int:
        # A network only repeats what it has just been taught, so rounds take turns with the files.
        wanted = min(
            _MOST_READ,
            len(self._files) / 2,
            _READ_FOR_EACH_TRAINED * self._batch_size * steps,
        )
        return max(_FEWEST_READ, math.ceil(wanted))

    def _try(self, network: Network, files: Sequence[str]) -> Iterator[Tried]:
        shape = self._spec.preprocessing
        opened: list[tuple[str, Pixels, tuple[int, ...]]] = []
        for file in files:
            image = self._open(file, load_grey_or_rgb)
            if isinstance(image, Tried):
                yield image
            else:
                opened.append((file, shape.apply(image), shape.turned(image).shape))
        graph = _EvenedGraph(network, self._uses) if self._spec.output == "ctc" else TorchGraph(network)
        readings = read_crops(self._decoder, graph, [crop for _, crop, _ in opened], PLAIN)
        for (file, _, (height, width, _)), reading in zip(opened, readings, strict=True):
            if self._is_plausible(network, reading, width / height):
                label = PseudoLabel(file=file, text=reading.text, width=width, height=height)
                yield Tried(file=file, label=label, sureness=self._sureness(reading))
            else:
                yield Tried(file=file)


def _common_length(labels: Sequence[str]) -> Constraint | None:
    """A few labels can show that all texts are of one length, but not which characters each place may have."""
    lengths = Counter(map(len, labels))
    if len(lengths) > 1 or len(labels) < _FEWEST_FOR_LENGTH:
        return None
    return Constraint(pattern=f".{{{len(labels[0])}}}")
