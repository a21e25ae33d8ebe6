"""What a model's mistakes have in common."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

from rapidfuzz.distance import Levenshtein

from glyphsmith.evaluation.predictions import Prediction, score_predictions
from glyphsmith.modelfile.spec import ModelSpec
from glyphsmith.text.metrics import Protocol, Scores

# A text in pieces, each with whether it differs from the other text.
Marked = list[tuple[str, bool]]

_MOST_LENGTH_ROWS = 8


@dataclass(frozen=True)
class Confusion:
    """An empty side means a character that was added or missed. `occurrences` are of `label` in all labels."""

    label: str
    text: str
    times: int
    occurrences: int


def lacked_symbols(wrong: Iterable[Prediction], spec: ModelSpec, protocol: Protocol) -> dict[str, set[str]]:
    """For each misread label that the model could never give, the characters or the class that it lacks."""
    known = {protocol.apply(symbol) for symbol in spec.alphabet} | {""}
    lacked = {
        label: {
            symbol for symbol in ([label] if protocol.are_classes else label) if protocol.apply(symbol) not in known
        }
        for label in {row.label for row in wrong}
    }
    return {label: symbols for label, symbols in lacked.items() if symbols}


def differences(label: str, text: str, protocol: Protocol) -> tuple[Marked, Marked]:
    """Only what is scored is marked."""
    if protocol.are_classes:
        differs = not protocol.agree(label, text)
        return [(label, differs)], [(text, differs)]
    # Each scored character, with its place in the text as it was written.
    ours, theirs = (
        [(place, scored) for place, char in enumerate(side) for scored in protocol.apply(char)]
        for side in (label, text)
    )
    edits = Levenshtein.editops([char for _, char in ours], [char for _, char in theirs])
    in_label = {ours[edit.src_pos][0] for edit in edits if edit.tag != "insert"}
    in_text = {theirs[edit.dest_pos][0] for edit in edits if edit.tag != "delete"}
    return _marked(label, in_label), _marked(text, in_text)


def _marked(text: str, places: set[int]) -> Marked:
    runs = groupby(enumerate(text), key=lambda pair: pair[0] in places)
    return [("".join(char for _, char in run), differs) for differs, run in runs]


def confusions(usable: Sequence[Prediction], protocol: Protocol) -> list[Confusion]:
    """The commonest first."""
    pairs: Counter[tuple[str, str]] = Counter()
    occurrences: Counter[str] = Counter()
    for row in usable:
        label, text = (
            [side] if protocol.are_classes else list(protocol.apply(side)) for side in (row.label, row.text or "")
        )
        occurrences.update(label)
        for edit in Levenshtein.editops(label, text) if not row.right else ():
            was = "" if edit.tag == "insert" else label[edit.src_pos]
            pairs[was, "" if edit.tag == "delete" else text[edit.dest_pos]] += 1
    return [Confusion(label, text, times, occurrences[label]) for (label, text), times in pairs.most_common()]


def by_length(predicted: Sequence[Prediction], protocol: Protocol) -> dict[str, Scores]:
    """Scores for each length of label, or for spans of lengths if there are many."""
    lengths = sorted(len(row.label) for row in predicted)
    is_few = len(set(lengths)) <= _MOST_LENGTH_ROWS
    ends = {lengths[(len(lengths) - 1) * part // _MOST_LENGTH_ROWS] for part in range(1, _MOST_LENGTH_ROWS + 1)}
    ends = set(lengths) if is_few else ends
    groups = defaultdict(list)
    for row in predicted:
        groups[min(end for end in ends if end >= len(row.label))].append(row)
    spans = {}
    for end, rows in sorted(groups.items()):
        start = min(len(row.label) for row in rows)
        spans[f"{start} to {end}" if start < end else str(end)] = score_predictions(rows, protocol)
    return spans
