"""The state of labelling one folder: what to offer next, what a decision does, and how far the work has come."""

import hashlib
import json
import threading
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from random import Random

from glyphsmith.core.errors import ImageError, RefusedError
from glyphsmith.core.messages import list_names, log
from glyphsmith.data.orientation import read_header
from glyphsmith.media.cutting import Point
from glyphsmith.media.finding import images_in
from glyphsmith.media.loading import read_file
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.text.alphabet import normalise
from glyphsmith.text.direction import direction_for_model
from glyphsmith.web.labelling.journal import Entry, Journal
from glyphsmith.web.labelling.label_file import ConflictError, LabelFile
from glyphsmith.web.labelling.labels import (
    UNWRITABLE,
    Label,
    check_regions,
    check_text,
    count_lacking_texts,
    is_model_labelled,
    normalised,
    texts_of,
)
from glyphsmith.web.labelling.list_file import ListFile
from glyphsmith.web.labelling.memory import Memory
from glyphsmith.web.labelling.pages import file_and_page, page_names
from glyphsmith.web.labelling.proposals import Proposal, Proposer
from glyphsmith.web.labelling.region_file import RegionFile
from glyphsmith.web.labelling.worklist import State, Worklist

_RECENT = 50
_MOST_LISTED_CHARACTERS = 200


@dataclass(frozen=True)
class Offer:
    """`label` is what the label file has. A whole image has a `size`, unless it cannot be opened."""

    file: str
    label: Label | None
    suggestion: Label
    confidence: float | None = None
    note: str | None = None
    state: State = "left"
    confidences: Sequence[float | None] = field(default_factory=list)
    size: Point | None = None
    is_suspect: bool = False


@dataclass(frozen=True)
class Progress:
    """`right` of the last `suggested` labels were accepted as the model gave them. The later `moment` is the truer."""

    total: int
    labelled: int
    skipped: int
    unreadable: int
    left: int
    right: int
    suggested: int
    status: str
    review: str | None
    has_label_file: bool
    moment: float


@dataclass(frozen=True)
class Listed:
    file: str
    state: State
    text: str | None
    boxes_without_text: int


class Session:
    """With `suspects`, which are suggestions by file, it walks through those in place of the unlabelled images."""

    def __init__(
        self, folder: Path, model: ModelFile, suspects: Mapping[str, Label] | None = None, file: LabelFile | None = None
    ) -> None:
        self.folder, self.file, self.status = folder, file or open_labels(folder, whole=False), ""
        self.whole = whole = self.file.is_whole
        self.proposer = Proposer(model, whole)
        names = _names_in(folder, whole)
        self.file.check_writable()
        self.memory, self._journal = Memory(folder, whole), Journal(folder, whole)
        with self.file.lock:
            self.identity = self.memory.identity()
        self._names, self._suspects = dict.fromkeys(names), suspects
        self._labels, self._edition = self.file.labels(), self.file.edition
        if suspects is None:
            order = Random(0).sample(names, len(names))
        else:
            order = [name for name in suspects if name in self._names]
        # By this, a page that was opened for other suspects, or for none, knows to start afresh.
        self.review = None if suspects is None else hashlib.sha256(json.dumps(order).encode()).hexdigest()[:16]
        self._worklist = Worklist(order, self._state_of)
        # A copy of a refused decision may still be on its way, and must not take effect when its cause has gone.
        self._refused: dict[str, ConflictError | RefusedError] = {}
        self._changed_at = time.monotonic()
        self._lock = threading.Lock()

    @property
    def model(self) -> ModelFile:
        return self.proposer.model

    @property
    def idle_seconds(self) -> float:
        return time.monotonic() - self._changed_at

    def has(self, name: str) -> bool:
        # Checked again each time: the image may have been replaced by a link since.
        return name in self._names and _is_inside(self.folder / file_and_page(name)[0], self.folder)

    def size_of(self, name: str) -> Point:
        """Upright. Raises `ImageError`."""
        file, page = file_and_page(self.folder / name)
        return read_header(read_file(file), page, lambda _: None).size

    def labels(self) -> dict[str, Label]:
        with self._lock:
            self._catch_up()
            return {name: label for name, label in self._labels.items() if name in self._names}

    def unlabelled(self) -> list[str]:
        with self._lock:
            return [name for name in self._names if name not in self._labels and self._state_of(name) != "unreadable"]

    def files_of(self, names: Iterable[str]) -> list[Path]:
        """Those that `train` can take as unlabelled images, which a TIFF's pages are not."""
        return [file for name in names if (file := self.folder.absolute() / name).is_file()]

    def has_unreadable(self) -> bool:
        with self._lock:
            return any(self._plain_state_of(name) == "unreadable" for name in self._journal.decided)

    def is_rtl(self) -> bool | None:
        """Of most of the latest labels, if there are any."""
        with self._lock:
            texts = [text for label in list(self._labels.values())[-_RECENT:] for text in texts_of(label)]
        return direction_for_model(texts) == "rtl" if texts else None

    def offer(self, tab: str, name: str | None = None, besides: str | None = None) -> Offer | None:
        with self._lock:
            self._catch_up()
            if (name := self._worklist.lease(tab, name, besides)) is None:
                return None
            label, entry, state = self._labels.get(name), self._journal.decided.get(name), self._state_of(name)
        suspect = (self._suspects or {}).get(name)
        if suspect is not None:
            proposal = Proposal(suspect)
        elif isinstance(label, list) and count_lacking_texts(label):
            proposal = self.proposer.fill_in(self.folder / name, label)
        elif label is None and entry and entry.action == "label" and entry.text is not None:
            note = f"You gave this label earlier, and it has left {self.file.path.name} since."
            proposal = Proposal(entry.text, note=note)
        else:
            proposal = self.proposer.propose(self.folder / name)
        size = None
        if self.whole:
            with suppress(ImageError):
                size = self.size_of(name)
        proposed = proposal.label, proposal.confidence, proposal.note
        return Offer(name, label, *proposed, state, proposal.confidences, size, is_suspect=suspect is not None)

    def decide(
        self,
        name: str,
        action: str,
        text: Label | None,
        was: Label | None,
        suggested: Label | None,
        decision_id: str | None = None,
        in_review: bool | None = None,
    ) -> Label | None:
        """The label that the image has afterwards. A decision whose id has been seen gets its first answer again.

        `in_review` says whether it was shown as a suspect, which may have been before a restart.
        """
        was = normalised(was)
        label = {"skip": was, "unreadable": None}.get(action, normalised(text))
        with self._lock:
            if decision_id in self._journal.ids:
                return label
            if decision_id in self._refused:
                raise self._refused[decision_id]
            try:
                removed_row = None if action == "skip" else self._save(name, action, label, was)
            except (ConflictError, RefusedError) as error:
                if decision_id:
                    self._refused[decision_id] = error
                raise
            if in_review is None:
                in_review = name in (self._suspects or ())
            self._journal.add(Entry(name, action, label, was, suggested, decision_id, in_review, removed_row))
            self._catch_up()
            self._worklist.update(name)
            self._changed_at = time.monotonic()
        return label

    def progress(self) -> Progress:
        with self._lock:
            self._catch_up()
            entries = (entry for entry in reversed(self._journal.latest.values()) if not entry.in_review)
            judged = (entry for entry in entries if entry.action == "label" and entry.suggested is not None)
            recent, counts = list(islice(judged, _RECENT)), self._worklist.counts
            return Progress(
                total=counts.total(),
                labelled=counts["labelled"],
                skipped=counts["skipped"],
                unreadable=counts["unreadable"],
                left=counts["left"],
                right=sum(entry.text == entry.suggested for entry in recent),
                suggested=len(recent),
                status=self.status,
                review=self.review,
                has_label_file=self.file.path.exists(),
                moment=time.time(),
            )

    def listing(self, state: State | None, search: str) -> list[Listed]:
        """By name, the images that are in this state and have `search` in their names or labels."""
        with self._lock:
            self._catch_up()
            labels, states = dict(self._labels), self._worklist.states
            # A review's list also has the images that are no suspects.
            states = {name: states.get(name) or self._plain_state_of(name) for name in self._names}
        listed, search = [], normalise(search).casefold()
        for name, own in states.items():
            text = " / ".join(texts_of(labels[name])) if name in labels else None
            if state in (None, own) and (search in normalise(name).casefold() or search in (text or "").casefold()):
                text = text and text[:_MOST_LISTED_CHARACTERS]
                listed.append(Listed(name, own, text, count_lacking_texts(labels.get(name))))
        return listed

    def revisit_skipped(self) -> None:
        with self._lock:
            self._worklist.revisit_skipped()

    def suggest_with(self, model: ModelFile) -> None:
        self.proposer = Proposer(model, self.whole)

    def adopt(self, model: ModelFile) -> None:
        """Suggest with this model from now on, and put first the images that it would learn most from."""
        self.suggest_with(model)
        with self._lock:
            left = self._worklist.names_in("left")
        keys = self.proposer.ranked(self.folder, left)
        with self._lock:
            self._worklist.reorder(keys)

    def _save(self, name: str, action: str, label: Label | None, was: Label | None) -> str | None:
        if action == "label" and label is None:
            raise RefusedError("A label needs a text.")
        if label is not None and isinstance(label, list) != self.whole:
            raise RefusedError(
                f"A label in {self.file.path.name} is {'a list of regions' if self.whole else 'a text'}."
            )
        if isinstance(label, str):
            check_text(label)
        elif label:
            try:
                # What is restored has been in the file before, whatever its faults.
                check_regions(label, self.size_of(name) if action == "label" else None)
            except ImageError as error:
                raise RefusedError(f"{name} cannot be labelled: {error}") from None
        return self.file.change(name, label, was, self._journal.removed_rows.get(name))

    def _catch_up(self) -> None:
        """With what another program has done to the label file."""
        self._labels = self.file.labels()
        if self._edition != self.file.edition:
            self._edition = self.file.edition
            self._worklist.update_all()

    def _state_of(self, name: str) -> State:
        if self._suspects is None or name not in self._suspects:
            return self._plain_state_of(name)
        if self._plain_state_of(name) == "unreadable":
            return "unreadable"
        if self._is_reviewed(name, self._suspects[name]):
            return "labelled"
        latest = self._journal.latest.get(name)
        return "skipped" if latest and latest.action == "skip" and latest.in_review else "left"

    def _is_reviewed(self, name: str, suggestion: Label) -> bool:
        entry = self._journal.decided.get(name)
        if not (entry and entry.in_review and self._is_confirmed(name)):
            return False
        # A review of its texts has not shown the boxes that a run found for them.
        if is_model_labelled(suggestion) and isinstance(entry.text, list):
            return is_model_labelled(entry.suggested or []) or all(region.get("points") for region in entry.text)
        return True

    def _plain_state_of(self, name: str) -> State:
        label, decided, latest = self._labels.get(name), self._journal.decided.get(name), self._journal.latest.get(name)
        if label is None:
            if decided and decided.action == "unreadable":
                return "unreadable"
        elif not is_model_labelled(label) and (not count_lacking_texts(label) or self._is_confirmed(name)):
            return "labelled"
        return "skipped" if latest and latest.action == "skip" else "left"

    def _is_confirmed(self, name: str) -> bool:
        """Whether the label that it has now was accepted on the page."""
        entry = self._journal.decided.get(name)
        return entry is not None and entry.action == "label" and entry.text == self._labels.get(name)


def open_labels(folder: Path, whole: bool) -> LabelFile:
    if not folder.is_dir():
        raise RefusedError(f"{folder} is not a folder. Give the folder that holds the images.")
    file = RegionFile(folder) if whole else ListFile(folder)
    file.labels()
    return file


def _is_inside(file: Path, folder: Path) -> bool:
    return file.resolve().is_relative_to(folder.resolve())


def _names_in(folder: Path, whole: bool) -> list[str]:
    names = {file.relative_to(folder).as_posix(): _is_inside(file, folder) for file in images_in(folder)}
    usable = [name for name, is_inside in names.items() if is_inside and not UNWRITABLE.search(name)]
    if left_out := sorted(names.keys() - usable):
        log.warning(
            "Left out, as links out of the folder or for a tab or broken character in the name: %s.",
            list_names(left_out),
        )
    if not usable:
        raise RefusedError(f"There are no images in {folder}. Give the folder that holds them.")
    return [page for name in usable for page in page_names(name, folder / name)] if whole else usable
