"""The less common parts of Python's syntax mean the same in `--pattern`."""

import re
from random import Random

import pytest

from glyphsmith.core.messages import RefusedError
from glyphsmith.text.patterns import compile_pattern, random_matches


@pytest.mark.parametrize(
    ("pattern", "accepted", "refused"),
    [
        (r"(?x) A \  [ #] {2} # B", "A  #", "A B"),
        (r"(?i)a(?-i:b)(?P<c>c)(?#d\)e){2}", "AbCc", "ABcc"),
        (r"(?a)\d(?u:\d)", "1٣", "٣1"),
        (r"[]a][^]a][\]-a]", "]b^", "]]^"),
        (r"a{}b{,}c{,2}d{2,}?{x", "a{}ccddd{x", "a{}cccdd{x"),
        (r"\A\x41\101\u00e9\N{DIGIT ONE}\0?\.\Z", "AAé1.", "AAé1x"),
        (r"^a$|^(b|)c$", "c", "ac"),
    ],
)
def test_a_pattern_accepts_what_python_does(pattern, accepted, refused):
    automaton = compile_pattern(pattern, sorted(set(accepted + refused)))
    for text, fits in ((accepted, True), (refused, False)):
        assert automaton.accepts(text) == bool(re.fullmatch(pattern, text)) == fits


@pytest.mark.parametrize("pattern", [r"a\b", "a*+", "(?>a)", "(?<=a)b", "(?P<x>a)(?P=x)", "(a)?(?(1)b)"])
def test_what_no_automaton_can_follow_is_refused(pattern):
    with pytest.raises(RefusedError, match="Keep to characters"):
        compile_pattern(pattern, "ab")


def test_random_texts_draw_on_what_a_set_lists_however_it_is_written():
    match = random_matches(r"[\u0430-\N{CYRILLIC SMALL LETTER VE}é\xfc1-]")
    assert "".join(sorted({match(Random(seed)) for seed in range(100)})) == "-1éüабв"
