"""Character sets as other trainers give them: by name, as one line, or as a table of codes."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from string import ascii_letters, ascii_lowercase, ascii_uppercase, digits

from glyphsmith.core.files import lines_of, read_text
from glyphsmith.core.messages import RefusedError, list_characters

_ARITHMETIC = digits + "()+-×÷="
_NAMED = {
    "numeric": digits,
    "float": digits + ".",
    "arithmetic": _ARITHMETIC,
    "alphabet": ascii_letters,
    "alphabet_lower": ascii_lowercase,
    "alphabet_upper": ascii_uppercase,
    "alphanumeric": digits + ascii_letters,
    "alphanumeric_lower": digits + ascii_lowercase,
    "alphanumeric_upper": digits + ascii_uppercase,
    "alphanumeric_lower_mix_arithmetic": ascii_lowercase + _ARITHMETIC,
    "alphanumeric_lower_mix_chinese_3500": digits + ascii_lowercase,
    "chinese_3500": "",
}
_CASES = {"_lower": str.lower, "_upper": str.upper}
_IDEOGRAPH = re.compile("[\u4e00-\u9fff]")
_TABLE_ROW = re.compile(r"([0-9]{1,9})\t(.+)")
_PADDING = "<nul>"


@dataclass(frozen=True)
class Charset:
    """`rewrite` brings a label to the set's case, or to its one form of characters that share a code."""

    characters: str
    rewrite: Callable[[str], str] = str
    # The Chinese sets are taken to allow any ideograph, and a model gets those that its labels have.
    has_ideographs: bool = False
    codes: dict[int, str] = field(default_factory=dict)

    def missing(self, label: str) -> list[str]:
        outside = set(label).difference(self.characters)
        return sorted(char for char in outside if not (self.has_ideographs and _IDEOGRAPH.match(char)))

    def objection(self, label: str, setting: str = "charset") -> str | None:
        if missing := self.missing(label):
            return (
                f"the label has characters outside the `{setting}` setting: {list_characters(missing)}. "
                "Add them, correct the label, or leave the alphabet to be derived."
            )
        return None

    def decode(self, codes: Iterable[int]) -> str:
        """Raises `KeyError` for a code that the table lacks."""
        return "".join(self.codes[code] for code in codes)


def is_named(charset: str) -> bool:
    return charset.lower() in _NAMED


def load_charset(charset: str) -> Charset:
    if is_named(charset):
        name = charset.lower()
        case = next((case for word, case in _CASES.items() if word in name), str)
        return Charset(_NAMED[name], case, has_ideographs="chinese" in name)
    path = Path(charset)
    if not path.is_file():
        raise RefusedError(f"There is no charset `{charset}`. Give a file, or one of: {', '.join(_NAMED)}.")
    if path.suffix in (".pkl", ".cp"):
        raise RefusedError(f"{path} is a pickle, which can run code. Write its characters on one line of a text file.")
    lines = [(number, line) for number, line in enumerate(lines_of(read_text(path)), 1) if line]
    if not lines:
        raise RefusedError(f"The charset {path} is empty. Write its characters on one line.")
    if any(_TABLE_ROW.fullmatch(line) for _, line in lines):
        return _table(path, lines)
    characters = lines[0][1]
    if all(len(line) == 1 for _, line in lines):
        characters = "".join(line for _, line in lines)
    return Charset("".join(dict.fromkeys(characters)))


def _table(path: Path, lines: list[tuple[int, str]]) -> Charset:
    forms: dict[int, list[str]] = defaultdict(list)
    for number, line in lines:
        if not (row := _TABLE_ROW.fullmatch(line)):
            raise RefusedError(
                f"{path}, line {number}: this is not one code, a tab and its text. Correct or remove it."
            )
        forms[int(row[1])].append("" if row[2] == _PADDING else row[2])
    # Of a hyphen and a dash that share a code, the one that people type.
    codes = {code: next((text for text in texts if text.isascii()), texts[0]) for code, texts in forms.items()}
    aliases = {ord(text): codes[code] for code, texts in forms.items() for text in texts if len(text) == 1}
    return Charset("".join(dict.fromkeys("".join(codes.values()))), lambda label: label.translate(aliases), codes=codes)
