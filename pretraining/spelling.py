"""The language model with which a built-in model reads when it has not been trained."""

from functools import cache
from random import Random

from glyphsmith.modelfile.spec import LanguageModel
from glyphsmith.synth.texts import Texts
from glyphsmith.text.language import pack_grams
from pretraining import corpus
from pretraining.labels import label_for

# These give about as many n-grams as a language model keeps.
_TEXTS = 50_000
_WEIGHT, _BONUS = 0.3, 0.9
# With more, doubtful codes are turned into words. With fewer, rare words are no longer helped.
_CODE_SYMBOLS = 45


@cache
def spelling() -> LanguageModel:
    latin, cyrillic, greek = map(corpus.Corpus, (corpus.LATIN, corpus.CYRILLIC, corpus.GREEK))
    shares: dict[Texts, float] = {
        latin.word: 55,
        latin.line: 8,
        cyrillic.word: 4,
        cyrillic.line: 1,
        greek.word: 2,
        greek.line: 0.5,
        corpus.registration: 10,
        corpus.serial: 8,
        corpus.number: 3,
        corpus.reading: 3,
        corpus.short: 3,
    }
    rng = Random(0)
    texts = [label_for(draw(rng)) for draw in rng.choices(list(shares), list(shares.values()), k=_TEXTS)]
    return LanguageModel(grams=pack_grams(texts), weight=_WEIGHT, bonus=_BONUS, code_symbols=_CODE_SYMBOLS)
