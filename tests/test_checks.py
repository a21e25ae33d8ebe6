"""Check digits: their rules, and how the decoder holds readings to them."""

import pytest
from crops import draw, random_labels, write_set
from frames import decoder, frames
from stdnum import luhn
from trained import json_lines

import glyphsmith
from glyphsmith.core.messages import RefusedError
from glyphsmith.document.reading import ReadOptions
from glyphsmith.text.checks import check_named, shared_check

DIGITS = "0123456789"
CARDS = [own + luhn.calc_check_digit(own) for own in random_labels(40, length=3)]


@pytest.mark.parametrize(
    ("name", "text", "place"),
    [
        ("iso6346", "CSQU 305438 3", 6),
        ("ISO 6346", "CSQU3054383", 10),
        ("iban", "GB82 WEST 1234 5698 7654 32", 11),
        ("vin", "1M8GDM9AXKP042788", 13),
        ("luhn", "79927398713", 0),
        ("ean", "4006381333931", 3),
        ("de.vat", "DE136695976", 4),
        ("in.aadhaar", "234123412346", 4),
        # The specimens of ICAO Doc 9303: a passport's, a large card's and a small card's.
        *(("mrz", "L898902C36UTO7408122F1204159ZE184226B<<<<<10", place) for place in (1, 14, 22, 31, 43)),
        *(("mrz", "D231458907UTO7408122F1204159<<<<<<<6", place) for place in (2, 35)),
        ("mrz", "I<UTOD231458907<<<<<<<<<<<<<<<", 7),
        ("mrz", "7408122F1204159UTO<<<<<<<<<<<6", 9),
    ],
)
def test_a_valid_text_passes_and_fails_with_another_digit(name, text, place):
    check, slip = check_named(name), f"{text[:place]}{(int(text[place]) + 1) % 10}{text[place + 1 :]}"
    assert (bool(check(text)), bool(check(slip)), bool(check("")), bool(check("é٣ <"))) == (True, False, False, False)


def test_a_passports_names_pass_by_their_shape():
    names = "P<UTOERIKSSON<<ANNA<MARIA<<<<<<<<<<<<<<<<<<<"
    assert [check_named("mrz")(own) for own in (names, names[:-1], names.replace("O", "0"))] == [True, False, False]


@pytest.mark.parametrize(
    ("name", "said"), [("ibn", "Did you mean"), ("util", "no check"), ("../os", "no check"), ("", "no")]
)
def test_an_unknown_check_is_refused(name, said):
    with pytest.raises(RefusedError, match=said):
        glyphsmith.Reader("mini", check=name)


def read(last, check="luhn", **options):
    (region,) = decoder(DIGITS, check=check).decode(frames(DIGITS, "1", "2", last), ReadOptions(**options))
    return region


def test_a_repair_is_as_sure_as_the_network_finds_it_likely():
    near, far, guessed = (read({"6": 1 - share, "5": share}) for share in (0.4, 0.002, 1e-6))
    assert [(own.text, own.constraint) for own in (near, far)] == [("125", "forced")] * 2
    assert (near.confidence > 0.95, 0.1 < far.confidence < 0.5) == (True, True)
    assert (guessed.text, guessed.constraint, guessed.confidence) == ("", "unmet", 0)


def test_a_text_that_passes_gains_confidence_unless_another_passes_too():
    alone, rivalled = read({"5": 0.6, "6": 0.4}), read({"5": 0.6, "6": 0.4}, check=lambda text: text[-1] in "56", top=2)
    assert (alone.text, alone.constraint, alone.confidence > 0.95) == ("125", "met", True)
    assert (rivalled.confidence < 0.6, [own.text for own in rivalled.alternatives]) == (True, ["126"])


@pytest.mark.parametrize(
    ("labels", "name"),
    [
        (CARDS, "luhn"),
        ([*CARDS, "1234"], None),
        (CARDS[:3], None),
        (random_labels(40, length=5), None),
        (["a"] * 20, None),
    ],
)
def test_a_check_is_suggested_only_if_all_of_enough_labels_pass_it(labels, name):
    assert shared_check(labels) == name


def test_a_run_notices_the_check_and_export_stores_it(digit_run, tmp_path, cli):
    summary = glyphsmith.train(write_set(tmp_path / "data", CARDS), tmp_path / "run", base=digit_run, steps=0)
    assert (summary.suggested_check, "--check luhn" in summary.next_steps[0]) == ("luhn", True)
    draw("1234").save(tmp_path / "invalid.png")
    assert cli("export", "run", "--check", "luhn").returncode == 0
    valid, invalid = json_lines(cli("read", "run", "data/000.png", "invalid.png", "--json").stdout)
    assert (valid["text"], valid["constraint"], valid["confidence"] > 0.9) == (CARDS[0], "met", True)
    assert (invalid["text"] != "1234", invalid["confidence"] < 0.9, "constraint" in invalid["reasons"]) == (True,) * 3
    with pytest.raises(RefusedError, match="the check `luhn`"):
        glyphsmith.export(summary.model.parent, standalone=True)


def test_a_function_reads_but_cannot_be_stored(digit_run, digits, tmp_path):
    result = glyphsmith.evaluate(digit_run, digits, check=lambda text: text[0] != "0", report=tmp_path / "report.html")
    assert 0.8 < result.pooled.accuracy < 0.95
    with pytest.raises(RefusedError, match="cannot be stored"):
        glyphsmith.export(digit_run, tmp_path / "model.onnx", check=str.isdigit)
    with pytest.raises(RefusedError, match="cannot be stored"):
        glyphsmith.train(digits, tmp_path / "run", check=str.isdigit)
