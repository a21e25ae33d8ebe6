"""Opening every image before the first step, and saying what cannot be used."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from glyphsmith.data.formats import read_rows
from glyphsmith.data.sample import Problem, Sample
from glyphsmith.errors import ImageError, RefusedError
from glyphsmith.images.loading import load_image
from glyphsmith.messages import list_characters, log
from glyphsmith.text.alphabet import Alphabet

_MOST_NAMED = 20


@dataclass(frozen=True, slots=True)
class CheckedSample:
    """A sample whose image loads. `digest` is the first 64 bits of the SHA-256 of its encoded bytes."""

    sample: Sample
    width: int
    height: int
    digest: int

    @property
    def aspect(self) -> float:
        return self.width / self.height


@dataclass(frozen=True)
class CheckedData:
    samples: list[CheckedSample]
    problems: list[Problem]


def check_data(paths: Sequence[Path], alphabet: Alphabet | None = None) -> CheckedData:
    """Check each data set, and refuse one that is mostly unusable. Given an alphabet, labels must keep to it."""
    data = CheckedData([], [])
    for path in paths:
        rows = [row if isinstance(row, Problem) else _check(row, alphabet) for row in read_rows(path)]
        problems = [row for row in rows if isinstance(row, Problem)]
        if 2 * len(problems) > len(rows):
            raise RefusedError(
                f"{len(problems):,} of the {len(rows):,} rows of {path} cannot be used. The first is {problems[0]}"
            )
        data.problems.extend(problems)
        data.samples.extend(row for row in rows if isinstance(row, CheckedSample))
    return data


def _check(sample: Sample, alphabet: Alphabet | None) -> CheckedSample | Problem:
    if alphabet and (missing := alphabet.missing(sample.label)):
        return sample.problem(
            f"the label has characters outside the `alphabet` setting: {list_characters(missing)}. "
            "Add them, or leave the alphabet to be derived."
        )
    try:
        content = sample.image.read()
        height, width, _ = load_image(content).shape
    except ImageError as error:
        return sample.problem(str(error))
    return CheckedSample(sample, width, height, int.from_bytes(hashlib.sha256(content).digest()[:8]))


def name_problems(problems: Sequence[Problem], rest_are_in: str) -> None:
    for problem in problems[:_MOST_NAMED]:
        log.warning("%s", problem)
    if len(problems) > _MOST_NAMED:
        log.warning("%s more rows cannot be used; %s lists them all.", f"{len(problems) - _MOST_NAMED:,}", rest_are_in)
