"""What the pretraining crops show: words, lines, codes and numbers. `labels.label_for` gives their labels."""

import re
import string
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from itertools import accumulate
from random import Random

from glyphsmith.synth.texts import Texts, from_pattern
from pretraining.materials import CYRILLIC_LANGUAGES, GREEK_LANGUAGES, LANGUAGES, load_words

_WESTERN = "ÀÁÂÃÄÅÆÇÈÉÊËÌÍÎÏÐÑÒÓÔÕÖØÙÚÛÜÝÞßàáâãäåæçèéêëìíîïðñòóôõöøùúûüýþÿŒœŸ"
_CENTRAL = (
    "ĀāĂăĄąĆćĈĉĊċČčĎďđĒēĖėĘęĚěĜĝĞğĠġĢģĤĥĦħĪīĮįİıĴĵĶķĹĺĻļĽľŁłŃńŅņŇňŊŋŌōŐőŔŕŘřŚśŜŝŞşŠšȘșŢţŤťŦŧȚțŪūŬŭŮůŰűŲųŴŵŶŷŹźŻżŽžĐſ"
)
_SIGNS = "€£¥₹§°«»¡¿•©®±½"
_CYRILLIC = "абвгдеёжзийклмнопрстуфхцчшщъыьэюяєіїґўђјљњћџѓѕќ"
_GREEK = "αβγδεζηθικλμνξοπρσςτυφχψωάέήίόύώϊϋ"


@dataclass(frozen=True)
class Script:
    """The first language gives most single words. A font that has `letter` is taken to have the script."""

    languages: list[str]
    beyond_ascii: str
    letter: str


LATIN = Script(["en", *(name for name in LANGUAGES if name != "en")], _WESTERN + _CENTRAL + _SIGNS, "e")
CYRILLIC = Script(CYRILLIC_LANGUAGES, _CYRILLIC + _CYRILLIC.upper() + "№", "ж")
GREEK = Script(GREEK_LANGUAGES, _GREEK + _GREEK.upper(), "ξ")
_ASCII = string.ascii_letters + string.digits + string.punctuation + " "
ALPHABET = tuple(sorted(set(_ASCII + LATIN.beyond_ascii + CYRILLIC.beyond_ascii + GREEK.beyond_ascii)))
_KNOWN = frozenset(ALPHABET)

# By about how much material there is to be read in each. The others count 1.
_LANGUAGE_WEIGHTS = {"en": 30, "fr": 14, "de": 8, "es": 6, "it": 4, "pt": 3, "nl": 2, "pl": 2, "ru": 6, "uk": 2}

number = from_pattern(
    r"\d{1,4}|\d{3,9}|[1-9]\d{0,2}([.,]\d{3}){1,2}|[$€£]?[1-9]\d{0,3}[.,]\d\d|(19|20)\d\d|\d{1,2}[%°]"
    r"|[0-3]\d[-./][01]\d[-./](19|20)?\d\d|[0-2]?\d:[0-5]\d|[#+-]?\d{2,5}([- ]\d{2,4}){0,2}"
)
reading = from_pattern(
    r"0{0,3}\d{2,6}(\.\d{1,2})?|\d{4,8}|\d{3,6}\.\d|-?\d{1,3}\.\d{1,3}|[0-2]\d:[0-5]\d|[ACEFHLPU]\d{1,3}"
)
registration = from_pattern(
    r"[A-Z]{1,3}[ -]?\d{2,4}[A-Z]{0,2}|\d{1,4}[ -]?[A-Z]{2,3}\d{0,3}|[A-Z0-9]{5,8}|[A-Z0-9]{2,4}[ -][A-Z0-9]{3,4}"
    r"|[A-Z] [A-Z0-9]\d{2}[A-Z0-9]\d|[A-Z]{2}\d\d [A-Z]{3}"
)
serial = from_pattern(r"[a-z0-9]{4,7}|[A-Za-z0-9]{4,8}|[A-Z0-9]{3,6}([-/.: ][A-Z0-9]{2,5}){0,2}")
short = from_pattern(r"\d|\d{2,3}|[1-9]\d?[A-D]?|[A-Za-z]|[A-Z]{2,3}")
initial = from_pattern("[A-Z]")
wheels = from_pattern(r"0{0,3}\d{3,5}|\d{4,8}")
amount = from_pattern(r"[1-9]\d{1,5}|[1-9]\d{0,2}[.,]?\d{3}|[1-9]\d{0,2}[.,]?\d?00[.-]{0,2}|\d{1,4}[.,]\d\d")
stencilled = from_pattern(r"[A-Z]{4} ?\d{3,6}|\d\d[A-Z]\d|[A-Z]{3,6}|\d{3,7}|[A-Z0-9]{3,7}")
figure = from_pattern(
    r"([-+−–] ?|[$$€£₹] ?|x ?|±)?\d{1,3}[.,]\d\d|\d{1,2}|\d{1,2}[%½]|\(\d{1,3}(\.\d\d)?\)|\d{6,13}|[-+−] ?\d{1,4}"
    r"|\d{0,2}[·.]\d{1,3}|\d{1,2}·\d{2,3}|\$\d{1,3}\.\d\d|\d{1,2}\.\d\d ?[-A-F*]|\d{3,5}"
)
moment = from_pattern(
    r"([01]?\d/[0-3]?\d/(20)?[0-3]\d|[0-3]\d[-./][01]\d[-./](20)?[0-3]\d|20[0-3]\d-[01]\d-[0-3]\d)"
    r"( [0-2]?\d:[0-5]\d(:[0-5]\d)?( ?[AP]M)?)?|[0-2]?\d:[0-5]\d(:[0-5]\d)?( ?([AP]M|[ap]m))?"
    r"|[*X#]{4,9}\d{4}|\(\d{3}\) ?\d{3}-\d{4}"
)
filler = from_pattern(r"\.{5,30}|(\. ){4,14}\.|-{5,20}|(- ){4,9}-|={5,16}|_{5,12}")
# Each stands round a word.
_MARKS = (
    *("_,", "_,", "_,", "_.", "_.") * 5,
    *("_;", "_:", "_!", "_?", "_-", "(_)", "_)", "(_", "_'s", "_’s") * 2,
    *('"_"', "“_”", "“_", "_.”", "‘_’", "_...", "_…", "_ -", "_ –", "_ —", "_ &", "_!!", "_®", "_/"),
)
_END_MARKS = *["- _"] * 6, "– _", "− _", "-_", "+ _", "$ _", "€ _", "* _", "._", "1 _", "_ -", "_ :", "_ %", "_ €", "_."
_END_MARKS_SHARE = 0.2
_jumble = from_pattern(r"[!-~]{1,8}|[a-zA-Z]{1,3}|[A-Z0-9]{1,2}")


def with_end_marks(texts: Texts) -> Texts:
    """Some get a small sign at one end, which is easily overlooked and may change the meaning."""

    def text(rng: Random) -> str:
        return rng.choice(_END_MARKS).replace("_", texts(rng)) if rng.random() < _END_MARKS_SHARE else texts(rng)

    return text


class Corpus:
    """Words come by their frequency, so lines look like a language although they make no sense."""

    def __init__(self, script: Script = LATIN) -> None:
        self._script, known = script, set(_ASCII + script.beyond_ascii)
        self._words = {
            language: [_spelt(word) for word in load_words(language) if known.issuperset(word) and "00" not in word]
            for language in script.languages
        }
        self._commonest = self._words[script.languages[0]]
        self._borrowed = [word for word in load_words("en")[:20_000] if word.isascii() and word.isalpha()]
        self._languages = list(accumulate(_LANGUAGE_WEIGHTS.get(language, 1) for language in script.languages))
        self._with_letter: dict[str, list[str]] = defaultdict(list)
        for words in self._words.values():
            for word in words[:8000]:
                for char in set(word) - set(string.printable):
                    self._with_letter[char].append(word)

    def _language(self, rng: Random) -> list[str]:
        return self._words[rng.choices(self._script.languages, cum_weights=self._languages)[0]]

    def _rare(self, rng: Random) -> str:
        """Text with any one character beyond ASCII, so that each of them is learned."""
        char = rng.choice(self._script.beyond_ascii)
        word = rng.choice(self._with_letter.get(char) or self._commonest)
        if char in word:
            return word
        place = rng.randint(0, len(word))
        return char + word if char.isupper() else word[:place] + char + word[place:]

    def word(self, rng: Random) -> str:
        kind = rng.random()
        if kind < 0.2:
            return (self._rare if kind < 0.04 else _jumble if kind < 0.11 else number)(rng)
        words = self._commonest if rng.random() < 0.4 else self._language(rng)
        # Flatter than running text: signs and labels are mostly nouns and names.
        word = _cased(words[int(len(words) * rng.random() ** 2.5)], rng, capitals=0.45, initial=0.27)
        return _punctuated(word, rng) if rng.random() < 0.13 else word

    def phrase(self, rng: Random) -> str:
        return f"{self.word(rng)} {self.word(rng)}"

    def line(self, rng: Random) -> str:
        words, length, capitals = self._language(rng), rng.randint(8, 42), rng.random() < 0.04
        parts: list[str] = []
        while sum(map(len, parts)) + len(parts) < length:
            kind = rng.random()
            if kind < 0.05:
                parts.append((self._rare if kind < 0.008 else _jumble if kind < 0.016 else number)(rng))
                continue
            # A rank that is even on a log scale follows Zipf's law.
            word = words[int(3 * (len(words) / 3) ** rng.random()) - 3]
            if kind > 0.9 and self._script is not LATIN:
                word = rng.choice(self._borrowed)
            if words is self._words.get("fr") and word in ("l", "d", "qu", "n", "s", "c", "j", "m"):
                # The list has elided articles and pronouns as words of their own.
                vowelled = (other for other in rng.choices(words[:3000], k=30) if other[0] in "aeéiouh")
                word += rng.choice("'’") + next(vowelled, "un")
            word = _cased(word, rng, capitals=1 if capitals else 0.01, initial=0.13 if parts else 0.35)
            parts.append(_punctuated(word, rng) if rng.random() < 0.15 else word)
        return " ".join(parts)

    def entry(self, rng: Random) -> str:
        """A line of a receipt, a form or a screen."""
        names = [rng.choice(self._commonest[:5000]) for _ in range(rng.randint(1, 3))]
        if rng.random() < 0.35:
            start = rng.choice(["", "", "/", "C:\\", "\\", "www.", "https://", "_", "--", "<", "[", "{", "~/", "#"])
            joint = rng.choice("__\\\\//.-@=|")
            return start + joint.join(names) + rng.choice(["", "", ".com", ".txt", "()", ">", "]", "}", ";", "_2"])
        name = _cased(" ".join(names), rng, capitals=0.55, initial=0.35) + rng.choice(["", "", ":", " :", " #", " *"])
        if rng.random() < 0.12:
            return name + rng.choice(["", " "]) + filler(rng) + rng.choice(["", f" {rng.randint(1, 400)}", figure(rng)])
        values = [rng.choice([figure, figure, number, moment])(rng) for _ in range(rng.randint(1, 2))]
        return " ".join([rng.choice(["", "", "", "", "", "• ", "- ", "1 ", "2 x ", "© "]) + name, *values])

    def old_line(self, rng: Random) -> str:
        """With the long s, where it does not end a word."""
        line = self.line(rng)
        if rng.random() < 0.5:
            return line
        following = line[1:] + " "
        return "".join(
            "ſ" if char == "s" and after.isalpha() else char for char, after in zip(line, following, strict=True)
        )


def _spelt(word: str) -> str:
    """The lists have no final sigma."""
    return word[:-1] + "ς" if word.endswith("σ") else word


def _in_capitals(word: str) -> str:
    """Greek capitals lose their accents."""
    return unicodedata.normalize("NFC", re.sub("(?<=[Α-Ω])\u0301", "", unicodedata.normalize("NFD", word.upper())))


def _cased(word: str, rng: Random, capitals: float, initial: float) -> str:
    roll = rng.random()
    cased = _in_capitals(word) if roll < capitals else word.capitalize() if roll < capitals + initial else word
    return cased if _KNOWN.issuperset(cased) else word


def _punctuated(word: str, rng: Random) -> str:
    return rng.choice(_MARKS).replace("_", word)
