"""What the pretraining crops say: words, lines, codes and numbers."""

import string
from collections import defaultdict
from itertools import accumulate
from random import Random

from glyphsmith.synth.texts import from_pattern
from pretraining.materials import LANGUAGES, load_words

_WESTERN = "ÀÁÂÃÄÅÆÇÈÉÊËÌÍÎÏÐÑÒÓÔÕÖØÙÚÛÜÝÞßàáâãäåæçèéêëìíîïðñòóôõöøùúûüýþÿŒœŸ"
_CENTRAL = (
    "ĀāĂăĄąĆćĈĉĊċČčĎďđĒēĖėĘęĚěĜĝĞğĠġĢģĤĥĦħĪīĮįİıĴĵĶķĹĺĻļĽľŁłŃńŅņŇňŊŋŌōŐőŔŕŘřŚśŜŝŞşŠšȘșŢţŤťŦŧȚțŪūŬŭŮůŰűŲųŴŵŶŷŹźŻżŽžĐſ"
)
_SIGNS = "€£¥§°«»¡¿"
ALPHABET = tuple(
    sorted(set(string.ascii_letters + string.digits + string.punctuation + " " + _WESTERN + _CENTRAL + _SIGNS))
)

# By about how much Latin-script material there is to be read in each. The others count 1.
_LANGUAGE_WEIGHTS = {"en": 30, "fr": 14, "de": 8, "es": 6, "it": 4, "pt": 3, "nl": 2, "pl": 2}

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
_jumble = from_pattern(r"[!-~]{1,8}|[a-zA-Z]{1,3}|[A-Z0-9]{1,2}")


class Corpus:
    """Words come by their frequency, so lines look like a language although they make no sense."""

    def __init__(self) -> None:
        known = set(ALPHABET)
        self._words = {
            language: [word for word in load_words(language) if known.issuperset(word) and "00" not in word]
            for language in LANGUAGES
        }
        self._languages = list(accumulate(_LANGUAGE_WEIGHTS.get(language, 1) for language in LANGUAGES))
        self._with_letter: dict[str, list[str]] = defaultdict(list)
        for words in self._words.values():
            for word in words[:8000]:
                for char in set(word) - set(string.printable):
                    self._with_letter[char].append(word)

    def _language(self, rng: Random) -> list[str]:
        return self._words[rng.choices(LANGUAGES, cum_weights=self._languages)[0]]

    def _rare(self, rng: Random) -> str:
        """Text with any one character beyond ASCII, so that each of them is learned."""
        char = rng.choice(_WESTERN + _CENTRAL + _SIGNS)
        word = rng.choice(self._with_letter.get(char) or self._words["en"])
        if char in word:
            return word
        place = rng.randint(0, len(word))
        return char + word if char.isupper() else word[:place] + char + word[place:]

    def word(self, rng: Random) -> str:
        kind = rng.random()
        if kind < 0.2:
            return (self._rare if kind < 0.04 else _jumble if kind < 0.11 else number)(rng)
        words = self._words["en"] if rng.random() < 0.4 else self._language(rng)
        # Flatter than running text: signs and labels are mostly nouns and names.
        word = _cased(words[int(len(words) * rng.random() ** 2.5)], rng, capitals=0.45, initial=0.27)
        return _punctuated(word, rng) if rng.random() < 0.1 else word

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
            if words is self._words["fr"] and word in ("l", "d", "qu", "n", "s", "c", "j", "m"):
                # The list has elided articles and pronouns as words of their own.
                vowelled = (other for other in rng.choices(words[:3000], k=30) if other[0] in "aeéiouh")
                word += "'" + next(vowelled, "un")
            word = _cased(word, rng, capitals=1 if capitals else 0.01, initial=0.13 if parts else 0.35)
            parts.append(_punctuated(word, rng) if rng.random() < 0.15 else word)
        return " ".join(parts)

    def old_line(self, rng: Random) -> str:
        """With the long s, where it does not end a word."""
        line = self.line(rng)
        if rng.random() < 0.5:
            return line
        following = line[1:] + " "
        return "".join(
            "ſ" if char == "s" and after.isalpha() else char for char, after in zip(line, following, strict=True)
        )


def _cased(word: str, rng: Random, capitals: float, initial: float) -> str:
    roll = rng.random()
    cased = word.upper() if roll < capitals else word.capitalize() if roll < capitals + initial else word
    return cased if set(cased).issubset(ALPHABET) else word


def _punctuated(word: str, rng: Random) -> str:
    marks = (
        ["_,"] * 9 + ["_."] * 6 + ["_;", "_:", "_!", "_?", "_-", "(_)", '"_"', "_'s", "_...", "_ -", "_ &", "_)", "(_"]
    )
    return rng.choice(marks).replace("_", word)
