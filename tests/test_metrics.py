import numpy as np
import pytest

from glyphsmith.text.metrics import ScoringProtocol, score


def test_a_missing_space_is_an_error():
    scores = score([("AB 12", "AB12")])
    assert (scores.accuracy, scores.cer, scores.wer) == (0, 0.2, 1)


def test_rates_are_pooled_over_characters_and_words():
    scores = score([("one two three", "one too three"), ("ab", "ab")])
    assert (scores.accuracy, scores.cer, scores.wer) == (0.5, 1 / 15, 1 / 4)


@pytest.mark.parametrize(
    ("protocol", "name", "accuracy"),
    [
        (ScoringProtocol(), "strict", 1 / 4),
        (ScoringProtocol(ignore_case=True), "case ignored", 2 / 4),
        (ScoringProtocol(alnum=True), "letters and digits only", 2 / 4),
        (ScoringProtocol(True, True), "case ignored, letters and digits only", 1),
    ],
)
def test_looser_protocols_are_named(protocol, name, accuracy):
    pairs = [("\u00e9", "e\u0301"), ("Ab", "aB"), ("京-1", "京 1"), ("A.b", "ab")]
    assert (protocol.name, score(pairs, protocol).accuracy) == (name, accuracy)


def test_an_unreadable_sample_is_wrong_even_with_an_empty_label():
    assert score([("", None), ("", "")]).accuracy == 0.5


def test_the_exact_match_interval_is_wilsons():
    scores = score([("a", "a")] * 81 + [("a", "b")] * 19)
    assert scores.accuracy_interval == pytest.approx((0.7222, 0.8749), abs=1e-4)


def test_intervals_keep_a_width_without_errors():
    scores = score([("abcd", "abcd")] * 10)
    assert scores.accuracy_interval[0] < 0.75
    assert scores.cer_interval[0] == pytest.approx(0)
    assert scores.cer_interval[1] > 0.05


def test_a_rate_above_one_lies_inside_its_interval():
    scores = score([("ab", "a b c")] * 5)
    assert 1 < scores.wer_interval[0] < scores.wer < scores.wer_interval[1]


def test_the_cer_interval_covers_the_truth_when_errors_cluster():
    rng = np.random.default_rng(0)
    covered = 0
    for _ in range(300):
        low, high = score(("a" * 10, "b" * 10 if rng.random() < 0.1 else "a" * 10) for _ in range(80)).cer_interval
        covered += low <= 0.1 <= high
    assert 0.9 < covered / 300 < 0.995
