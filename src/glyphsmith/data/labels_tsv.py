"""A folder of images with labels.tsv: on each line a file name, a tab and the text, taken literally."""

import re
from collections.abc import Iterator
from pathlib import Path

from glyphsmith.data.sample import ImageFile, Problem, Sample
from glyphsmith.files import read_text
from glyphsmith.text.alphabet import normalise

FILE_NAME = "labels.tsv"


def recognises(path: Path) -> bool:
    return (path / FILE_NAME).is_file() if path.is_dir() else path.suffix.lower() == ".tsv"


def read(path: Path) -> Iterator[Sample | Problem]:
    file = path / FILE_NAME if path.is_dir() else path
    # Not splitlines, which also breaks at characters that a label may hold.
    for number, line in enumerate(re.split(r"\r\n|\r|\n", read_text(file)), 1):
        if line.strip():
            yield _row(line, file, number)


def _row(line: str, file: Path, number: int) -> Sample | Problem:
    name, *columns = line.split("\t")
    if not columns:
        return Problem(str(file), number, "the line has no tab. Write the file name, a tab, then the text.")
    image = file.parent / name.replace("\\", "/")
    sample = Sample(str(image), normalise(columns[0]), ImageFile(image), str(file), number)
    if any(columns[1:]):
        return sample.problem("the line has more than two columns. Keep only the file name and the text.")
    return sample
