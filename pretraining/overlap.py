"""Check that no page of the real data stands in a benchmark.

python -m pretraining.overlap SETS...

It looks for each page's long lines in all the label files below those folders, going by their letters alone. Formulas
recur, so a page counts only if a good part of it is found. It exits with 1 if any does.
"""

import argparse
import sys
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from pretraining import cutting
from pretraining.sources import read_rows, sources

_LETTERS, _LEAST_SHARE, _FEWEST_LINES = 24, 0.3, 2
_LABEL_FILES = (".tsv", ".csv", ".jsonl", ".txt")


def _letters(text: str) -> str:
    return "".join(filter(str.isalpha, unicodedata.normalize("NFKD", text.casefold())))


def shared_pages(folders: Sequence[Path]) -> Iterator[tuple[str, str, float]]:
    """Each with its repository, and the share of its long lines that were found."""
    files = (file for folder in folders for file in folder.rglob("*") if file.suffix in _LABEL_FILES)
    texts = (_letters(file.read_text(encoding="utf-8", errors="replace")) for file in files)
    known = {text[start : start + _LETTERS] for text in texts for start in range(len(text))}
    for source in (own for own in sources("hand", "print", "unlabelled") if own.lines.exists()):
        pages = defaultdict(list)
        for row in read_rows(source.lines):
            if len(letters := _letters(row["text"])) >= _LETTERS:
                pages[row["page"]].append(letters[:_LETTERS] in known)
        for page, found in pages.items():
            if (share := sum(found) / len(found)) >= _LEAST_SHARE and sum(found) >= min(_FEWEST_LINES, len(found)):
                yield source.repository, page, share


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sets", nargs="+", type=Path)
    folders = parser.parse_args().sets
    cutting.prepare_all()
    for repository, page, share in (shared := list(shared_pages(folders))):
        print(f"{repository}\t{page}\t{share:.0%}")
    print(f"{len(shared)} pages stand in these sets.")
    sys.exit(bool(shared))


if __name__ == "__main__":
    main()
