"""Allowed characters, patterns, lexicons and the language model, inside decoding."""

import itertools
import math
import re
from collections import defaultdict

import numpy as np
import pytest
from crops import draw, images_of, random_labels, write_set
from frames import decoder, frames
from hypothesis import given
from hypothesis import strategies as st
from trained import TINY, json_lines

import glyphsmith
from glyphsmith.core.messages import RefusedError
from glyphsmith.document.reading import ReadOptions
from glyphsmith.modelfile.calibration import Calibration
from glyphsmith.modelfile.spec import LanguageModel
from glyphsmith.text.generalising import shared_pattern
from glyphsmith.text.language import CharacterModel, pack_grams
from glyphsmith.text.patterns import compile_pattern


def test_a_pattern_picks_the_digit_and_a_blank_is_flagged():
    generous = Calibration(slope=0.3, bias=3, samples=1000)
    own = decoder("ABO012", pattern="^[A-Z]{2}[0-9]{3}$", calibration=generous)
    (reading,) = own.decode(frames("ABO012", "A", "B", {"O": 0.55, "0": 0.45}, "1", "2"), ReadOptions(characters=True))
    assert (reading.text, reading.constraint, reading.confidence) == ("AB012", "forced", pytest.approx(0.45, abs=1e-3))
    assert [(char.text, round(char.confidence, 2), char.position) for char in reading.characters[1:3]] == [
        ("B", 1, 0.25),
        ("0", 0.45, 0.45),
    ]
    (blank,) = own.decode(frames("ABO012", *[""] * 6))
    assert (blank.constraint, blank.confidence < 1e-6) == ("forced", True)
    (short,) = own.decode(frames("ABO012", "A", "B"))
    assert (short.text, short.confidence, short.constraint) == ("", 0, "unmet")
    assert own.decode(frames("ABO012", *"AB012"))[0].constraint == "met"


ATOMS = st.sampled_from(["a", "b", "1", ".", r"\d", r"\w", r"\D", "[ab]", "[^a]", "[A-z]", "é", "(?i:A)", "z", ""])
REGEXES = st.recursive(
    ATOMS,
    lambda parts: (
        st.tuples(parts, parts).map("".join)
        | st.tuples(parts, parts).map(lambda pair: "(?:{}|{})".format(*pair))
        | st.tuples(parts, st.sampled_from(["*", "+", "?", "{2}", "{1,3}", "*?"])).map(
            lambda pair: "({}){}".format(*pair)
        )
    ),
    max_leaves=6,
)
TEXTS = ["".join(chars) for length in range(4) for chars in itertools.product("ab1é٣", repeat=length)]


@given(REGEXES, st.booleans())
def test_a_pattern_means_what_it_means_to_python(pattern, backwards):
    expected = {text for text in TEXTS if re.fullmatch(pattern, text)}
    try:
        automaton = compile_pattern(pattern, "ab1é٣", backwards)
    except RefusedError:
        assert expected <= {""}
    else:
        assert {text for text in TEXTS if automaton.accepts(text[:: -1 if backwards else 1])} == expected


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", ["pattern", "lexicon", "allow"])
def test_the_search_finds_the_likeliest_allowed_text(seed, kind):
    probabilities = np.random.default_rng(seed).dirichlet(np.full(4, 0.3), 6)
    exact = defaultdict(float)
    for path in itertools.product(range(4), repeat=6):
        text = "".join(" ABC"[symbol] for symbol, _ in itertools.groupby(path) if symbol)
        exact[text] += math.prod(probabilities[range(6), path])
    greedy = decoder("ABC").decode(np.log(probabilities, dtype=np.float32)[None])[0].text
    banned = greedy[0]
    allowed = [text for text in exact if (banned not in text if kind == "allow" else text and text[0] != banned)]
    value = {"pattern": f"[^{banned}].*", "lexicon": allowed, "allow": "ABC".replace(banned, "")}[kind]
    (reading,) = decoder("ABC", **{kind: value}).decode(np.log(probabilities, dtype=np.float32)[None])
    assert reading.text == max(allowed, key=exact.get)
    assert reading.confidence == pytest.approx(exact[reading.text], rel=1e-4)


def test_a_large_lexicon_mends_a_missed_and_an_added_character():
    alphabet = "abcdefghijklmnopqrstuvwxyz"
    own = decoder(alphabet, lexicon=[*random_labels(20_000, alphabet, 7), "glyphsmith", "é"])
    missed, added = frames(alphabet, *"glyph", {"": 0.999, "s": 0.001}, *"mith", ""), frames(alphabet, *"glyphsxmith")
    assert [reading.text for reading in own.decode(np.concatenate([missed, added]))] == ["glyphsmith"] * 2


def test_right_to_left_constraints_are_in_logical_order():
    seen = frames("אבג1", {"ב": 0.6, "ג": 0.4}, "ב", "א")
    for constraint in ({"pattern": "א[בג]ג"}, {"lexicon": ["אבג", "גבא"]}):
        assert decoder("אבג1", direction="rtl", **constraint).decode(seen)[0].text == "אבג"
    with pytest.raises(RefusedError, match="right-to-left"):
        decoder("אבג1", direction="rtl", pattern=r"א\d")


@pytest.mark.parametrize(
    ("constraint", "message"),
    [
        ({"pattern": "[A-"}, "not a regular expression"),
        ({"pattern": r"(A)\1"}, "back-reference"),
        ({"pattern": "(?=A)B"}, "lookaround"),
        ({"pattern": "A^B"}, "within it"),
        ({"pattern": "[AB]*A[AB]{40}"}, "too large"),
        ({"pattern": "((A{999}){999}){999}"}, "too large"),
        ({"pattern": "(){999999999}"}, "too large"),
        ({"pattern": "(" * 900 + "A" + ")" * 900}, "too large|not a regular"),
        ({"pattern": "A[a-z]"}, "matches no text"),
        ({"pattern": ""}, "matches no text"),
        ({"pattern": "B", "allow": "A"}, "matches no text"),
        ({"allow": "xyz"}, "none of the allowed"),
        ({"lexicon": [" ", ""]}, "is empty"),
        ({"lexicon": "absent.txt"}, "Cannot read absent.txt"),
        ({"lexicon": ["xyz"]}, "no entry"),
        ({"lexicon": ["AB"], "pattern": "B+"}, "No entry of the lexicon fits"),
    ],
)
def test_a_constraint_that_cannot_work_is_refused_with_its_cause(constraint, message):
    with pytest.raises(RefusedError, match=message):
        decoder("AB", **constraint)


def test_a_constraint_is_given_when_reading_or_stored_in_the_model(digit_run, tmp_path, cli):
    data = write_set(tmp_path / "data", ["1234", "5678"])
    (tmp_path / "words.txt").write_text("1234\r\n5878\n9x\n", encoding="utf-8-sig")
    result = cli("read", digit_run, data, "--lexicon", "words.txt", "--min-confidence", 0.4, "--json", "--characters")
    met, forced = json_lines(result.stdout)
    assert "cannot give: 1 (9x)" in result.stderr
    assert (met["text"], met["constraint"], met["review"]) == ("1234", "met", False)
    assert (forced["text"], forced["constraint"], forced["review"]) == ("5878", "forced", True)
    assert [char["position"] for char in met["characters"]] == pytest.approx([0.2, 0.4, 0.6, 0.8], abs=0.15)

    stored = glyphsmith.export(digit_run, tmp_path / "stored.onnx", pattern=r"[0-4A-Z]{4}")
    first, second = cli("read", stored, data, "--min-confidence", 0.4).stdout.splitlines()
    assert (first.split("\t")[1::2], second.split("\t")[3]) == (["1234"], "forced, review")
    assert glyphsmith.evaluate(stored, data).pooled.accuracy == 0.5
    assert glyphsmith.evaluate(stored, data, pattern=".*").pooled.accuracy == 1


def test_a_run_stores_its_constraint_and_refuses_a_bad_one_at_once(digit_run, digits, tmp_path):
    with pytest.raises(RefusedError, match="matches no text"):
        glyphsmith.train(digits, tmp_path / "run", settings={"pattern": "[a-z]+"})
    summary = glyphsmith.train(digits, tmp_path / "run", base=digit_run, steps=0, settings={"pattern": r"\d{4}"})
    assert len(glyphsmith.Reader(summary.model).read(draw("12345")).text) == 4
    assert glyphsmith.export(tmp_path / "run", tmp_path / "again.onnx").read_bytes() == summary.model.read_bytes()


@pytest.mark.parametrize("recipe", ["satrn", "classifier"])
def test_other_heads_keep_to_a_lexicon_and_say_what_they_cannot_do(recipe, words, tmp_path):
    model = glyphsmith.train(words, tmp_path / "run", recipe=recipe, steps=0, settings=TINY[recipe]).model
    readings = glyphsmith.Reader(model, lexicon=["256", "17"]).read_many(images_of(words)[:4], top=3)
    assert [{own.text for own in (first, *first.alternatives)} for first in readings] == [{"256", "17"}] * 4
    if recipe == "classifier":
        with pytest.raises(RefusedError, match="in a lexicon"):
            glyphsmith.Reader(model, pattern=r"\d")
    else:
        assert re.fullmatch(r"8\d7", glyphsmith.Reader(model, pattern=r"8\d7").read(draw("4")).text)
        assert glyphsmith.Reader(model, pattern=r"\d{50}").read(draw("4")).constraint == "unmet"


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        (lambda digits, letters: f"{letters[:2]}-{digits}", r"[A-Z]{2}\-[0-9]{4}"),
        (
            lambda digits, letters: f"皖{letters[0]}{digits[0] if digits < '5' else letters[1]}",
            "[^0-9A-Za-z][A-Z][0-9A-Z]",
        ),
        (lambda digits, letters: f"{digits[: 1 + int(digits) % 3]}.{digits[3]}", r"[0-9]{1,3}\.[0-9]"),
        (lambda digits, letters: digits[: 1 + int(digits) % 4], None),
        (lambda digits, letters: " ".join(letters[: 1 + int(digits) % 4]), None),
    ],
)
def test_a_pattern_is_suggested_when_the_labels_share_a_shape(shape, expected):
    labels = list(map(shape, random_labels(100), random_labels(100, "ABCDEFG")))
    assert shared_pattern(labels) == expected
    assert all(re.fullmatch(expected or ".*", label) for label in labels)


def test_the_language_model_is_a_distribution_and_decides_a_close_call():
    alphabet, grams = "acehnost ", pack_grams(["the cat sat on the hat", "he sent the cats"] * 3)
    model = CharacterModel(grams, alphabet)
    assert [model.following(history).sum() for history in (model.start, "c eht", "sssss")] == pytest.approx([1] * 3)
    seen = frames(alphabet, *"the c", {"o": 0.6, "a": 0.4}, "t")
    language = LanguageModel(grams=grams, weight=0.5, bonus=1)
    assert decoder(alphabet).decode(seen)[0].text == "the cot"
    (reading,) = decoder(alphabet, language=language).decode(seen)
    assert (reading.text, reading.confidence) == ("the cat", pytest.approx(0.4, abs=1e-3))
    assert decoder(alphabet, allow="thecot ", language=language).decode(seen)[0].text == "the cot"


def test_a_language_model_that_allows_for_codes_leaves_a_doubtful_one_alone():
    alphabet, grams = "acehnostqxz ", pack_grams(["the cat sat on the hat", "he sent the cats"] * 3)
    word, code = frames(alphabet, *"the c", {"o": 0.6, "a": 0.4}, "t"), frames(alphabet, *"zxq", {"z": 0.6, "e": 0.4})
    for symbols, texts in ((None, ["the cat", "zxqe"]), (12, ["the cat", "zxqz"])):
        language = LanguageModel(grams=grams, weight=0.5, bonus=1, code_symbols=symbols)
        for allowed in ({}, {"allow": alphabet}):
            assert [
                decoder(alphabet, language=language, **allowed).decode(own)[0].text for own in (word, code)
            ] == texts


def test_a_run_keeps_a_language_model_only_when_it_wins(tmp_path):
    rng = np.random.default_rng(0)
    lines = [" ".join(rng.choice(["minimum", "illicit", "million", "nominal"], 3)) for _ in range(50)]
    train = write_set(tmp_path / "train", lines[:40])
    blurred = [draw(line).resize((90, 10)).resize((330, 32)) for line in lines[40:]]
    # Words that training never had can only be spoilt by it.
    for name, labels, drawn, wins in (
        ("new", ["mama anna tacna nomal"] * 9, None, False),
        ("blurred", lines[40:], blurred, True),
    ):
        valid = write_set(tmp_path / name, labels, drawn)
        summary = glyphsmith.train(train, tmp_path / f"{name}-run", valid=valid, base="mini", steps=0)
        assert bool(glyphsmith.info(summary.model)["language"]) == wins
        assert summary.after.cer < summary.before.cer if wins else summary.after == summary.before
