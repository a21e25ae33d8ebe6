"""The state of labelling one folder: what to offer next, what a decision does, and how far the work has come."""

import math
import re
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from random import Random

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.messages import list_names, log
from glyphsmith.data.discovery import label_files_in
from glyphsmith.data.source import MOST_LABEL_CHARACTERS
from glyphsmith.media.finding import images_in
from glyphsmith.media.loading import Pixels, load_image
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.reading.reader import Reader
from glyphsmith.text.alphabet import normalise
from glyphsmith.web.labelling.journal import Entry, Journal
from glyphsmith.web.labelling.label_file import LabelFile

# A crop that one tab shows is kept from the others for so long.
_LEASE_SECONDS = 300
_MOST_RANKED = 3000
_LEAST_DOUBT = 0.01
_RECENT = 50
_UNWRITABLE = re.compile("[\t\n\r\x00\ud800-\udfff]")


@dataclass(frozen=True)
class Offer:
    """`label` is what labels.tsv has. `note` says where a suggestion came from, if not from the model."""

    file: str
    label: str | None
    suggestion: str
    confidence: float | None = None
    note: str | None = None


@dataclass(frozen=True)
class Progress:
    """`right` of the last `suggested` labels were accepted as the model read them."""

    total: int
    labelled: int
    skipped: int
    unreadable: int
    left: int
    right: int
    suggested: int
    status: str
    is_review: bool


class Session:
    """With `suspects`, which are suggested texts by file, it walks through those in place of the unlabelled crops."""

    def __init__(self, folder: Path, model: ModelFile, suspects: Mapping[str, str] | None = None) -> None:
        self.folder, self.model, self.status = folder, model, ""
        self._reader = Reader(model, whole=False)
        self._file, self._journal = open_labels(folder), Journal(folder)
        self._order = _names_in(folder)
        self._names = set(self._order)
        self._file.check_writable()
        self._suspects = (
            None if suspects is None else {name: text for name, text in suspects.items() if name in self._names}
        )
        self._order = (
            Random(0).sample(self._order, len(self._order)) if self._suspects is None else list(self._suspects)
        )
        self._leases: dict[str, tuple[str, float]] = {}
        # Crops that were skipped at an earlier start come last. Those skipped now wait for the next.
        self._passed: set[str] = set()
        self._lock = threading.Lock()

    def has(self, name: str) -> bool:
        # Checked again each time: the image may have been replaced by a link since.
        return name in self._names and _is_inside(self.folder / name, self.folder)

    def picture(self, name: str) -> Pixels:
        return load_image(self.folder / name)

    def labels(self) -> dict[str, str]:
        with self._lock:
            return {name: label for name, label in self._file.labels().items() if name in self._names}

    def offer(self, tab: str, name: str | None = None) -> Offer | None:
        with self._lock:
            labels, now = self._file.labels(), time.monotonic()
            self._leases = {other: lease for other, lease in self._leases.items() if other != tab and lease[1] > now}
            leased, left = {file for file, _ in self._leases.values()}, self._left(labels)
            if (name := name or next((file for file in left if file not in leased), left[0] if left else None)) is None:
                return None
            self._leases[tab] = name, now + _LEASE_SECONDS
            entry = self._journal.latest.get(name)
        if self._suspects and name in self._suspects:
            return Offer(name, labels.get(name), self._suspects[name])
        if name not in labels and entry and entry.action == "label" and entry.text is not None:
            return Offer(name, None, entry.text, note="You gave this label earlier, and it has left labels.tsv since.")
        (reading,) = self._reader.read_many([self.folder / name])
        if reading.error:
            return Offer(name, labels.get(name), "", note=f"This cannot be read: {reading.error}")
        return Offer(name, labels.get(name), reading.text, reading.confidence, reading.hint and f"Note: {reading.hint}")

    def decide(self, name: str, action: str, text: str | None, was: str | None, suggested: str | None) -> str | None:
        """The label that the crop has afterwards."""
        if action == "label" and text is None:
            raise RefusedError("A label needs a text.")
        if text is not None and (_UNWRITABLE.search(text) or len(text) > MOST_LABEL_CHARACTERS):
            raise RefusedError("A label is one line of plain text, with no tab. Correct it.")
        label = None
        if action == "skip":
            label = was
        elif action != "unreadable" and text is not None:
            label = normalise(text)
        with self._lock:
            if action != "skip":
                self._file.change(name, label, was)
            self._journal.add(Entry(name, action, label, was, suggested))
            self._passed = self._passed | {name} if action == "skip" else self._passed - {name}
        return label

    def progress(self) -> Progress:
        with self._lock:
            labels, entries = self._file.labels(), list(self._journal.latest.values())
            left = len(self._left(labels))
        marks = [entry.action for entry in entries if entry.file in self._names and entry.file not in labels]
        recent = [entry for entry in entries if entry.action == "label" and entry.suggested is not None][-_RECENT:]
        return Progress(
            total=len(self._order),
            labelled=len(self._names.intersection(labels)),
            skipped=marks.count("skip"),
            unreadable=marks.count("unreadable"),
            left=left,
            right=sum(entry.text == entry.suggested for entry in recent),
            suggested=len(recent),
            status=self.status,
            is_review=self._suspects is not None,
        )

    def adopt(self, model: ModelFile) -> None:
        """Suggest with this model from now on, and put first the crops that it would learn most from."""
        labels = self.labels()
        rng = Random(len(labels))
        unlabelled = [name for name in self._order if name not in labels]
        ranked = rng.sample(unlabelled, min(_MOST_RANKED, len(unlabelled)))
        reader = Reader(model, whole=False)
        readings = reader.read_many(self.folder / name for name in ranked)
        # A random draw, weighted by doubt. The most doubtful alone would be all alike, and often unreadable.
        keys = {
            name: rng.expovariate(_LEAST_DOUBT - math.log(max(reading.confidence, 1e-4)))
            for name, reading in zip(ranked, readings, strict=True)
            if not reading.error
        }
        with self._lock:
            self.model, self._reader = model, reader
            self._order = sorted(self._order, key=lambda name: keys.get(name, math.inf))

    def _left(self, labels: Mapping[str, str]) -> list[str]:
        action_on = self._journal.action_on
        if self._suspects is None:
            left = [name for name in self._order if name not in labels and action_on(name) != "unreadable"]
        else:
            left = [name for name in self._order if name in labels and not self._was_reviewed(name, labels[name])]
        return sorted((name for name in left if name not in self._passed), key=lambda name: action_on(name) == "skip")

    def _was_reviewed(self, name: str, label: str) -> bool:
        entry = self._journal.latest.get(name)
        return entry is not None and entry.action == "label" and entry.was is not None and entry.text == label


def open_labels(folder: Path) -> LabelFile:
    """A new labels.tsv would hide labels in any other form from `train`."""
    if not folder.is_dir():
        raise RefusedError(f"{folder} is not a folder. Give the folder that holds the crops.")
    file = LabelFile(folder)
    if not file.path.exists() and (others := label_files_in(folder)):
        listed = list_names([str(other.relative_to(folder)) for other in others], most=3)
        raise RefusedError(
            f"{folder} has labels in another form, which a labels.tsv would hide. Their files: {listed}. "
            "`glyphsmith convert` writes them to a new folder, to which you can add the unlabelled crops."
        )
    file.labels()
    return file


def _is_inside(file: Path, folder: Path) -> bool:
    return file.resolve().is_relative_to(folder.resolve())


def _names_in(folder: Path) -> list[str]:
    names = {file.relative_to(folder).as_posix(): _is_inside(file, folder) for file in images_in(folder)}
    usable = [name for name, is_inside in names.items() if is_inside and not _UNWRITABLE.search(name)]
    if left_out := sorted(names.keys() - usable):
        log.warning(
            "Left out, as links out of the folder or for a tab or broken character in the name: %s.",
            list_names(left_out),
        )
    if not usable:
        raise RefusedError(f"There are no images in {folder}. Give the folder that holds the crops.")
    return usable
