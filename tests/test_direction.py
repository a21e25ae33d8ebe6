import pytest
from crops import draw, images_of, write_set
from hypothesis import given
from hypothesis import strategies as st

import glyphsmith
from glyphsmith.text.direction import direction_of, to_logical, to_visual


@pytest.mark.parametrize(
    "label",
    [
        "שלום 123",
        "שלום 12-34",
        "שלום 50%",
        "رقم 12-34",
        "رقم 50%",
        "رقم 1,250.75",
        "قال (نعم) [12]",
        "رقم (AB) هنا",
        "سنة ١٢٣ و٤٥",
        "مُحَمَّد 7",
        "می\u200cخواهم 12",
        "هذا the quick fox هنا.",
        "12 شارع",
        "Plain Latin, (12).",
        "12 34",
        "",
    ],
)
def test_right_to_left_labels_come_back_code_point_for_code_point(label):
    assert to_logical(to_visual(label, "rtl"), "rtl") == label


@pytest.mark.parametrize("label", ["Say שלום now", "Say שלום עולם.", "A (שלום) B", "No. رقم 50 هنا", "(رقم) שלום"])
def test_a_right_to_left_phrase_in_a_left_to_right_line_comes_back(label):
    assert to_logical(to_visual(label, "ltr"), "ltr") == label


def test_visual_order_keeps_digits_unreversed_and_brackets_unmirrored():
    # Stored models depend on this order, so a python-bidi that changed it must not pass.
    assert list(to_visual("אב (ג) 12", "rtl")) == ["1", "2", " ", ")", "ג", "(", " ", "ב", "א"]


def test_labels_that_look_the_same_give_one_form():
    forms = ["رقم 45 AB", "رقم AB 45"]
    (visual,) = {to_visual(form, "rtl") for form in forms}
    assert to_logical(visual, "rtl") in forms


WORDS = ["שלום", "رقم", "AB", "x", "12", "٣٤", "50%", "1.5", "3-4", "(رقم)", "(AB)", "[7]", ":", "-", "$5"]


@given(st.lists(st.sampled_from(WORDS), max_size=6).map(" ".join), st.sampled_from(["rtl", "ltr"]))
def test_the_line_that_comes_back_looks_like_the_label(label, direction):
    visual = to_visual(label, direction)
    assert to_visual(to_logical(visual, direction), direction) == visual


@given(st.text("אبaZ1٢ .,-%()\u064e\u200c\u202b\u2067", max_size=25), st.sampled_from(["rtl", "ltr"]))
def test_a_garbled_reading_keeps_its_characters(visual, direction):
    assert sorted(to_logical(visual, direction)) == sorted(visual)


def test_direction_follows_the_lines_that_have_right_to_left_letters():
    assert direction_of(["12", "34", "AB", "12 שלום"]) == "rtl"
    assert direction_of(["Say שלום", "and رقم", "שלום"]) == "ltr"
    assert direction_of(["abc"]) == "ltr"


def test_logical_order_survives_training_and_export(tmp_path):
    # Pillow's font has no Hebrew or Arabic, so Latin capitals stand in for their letters, drawn in visual order.
    looks = {"שלום 123": "123 MWLS", "رقم 12-34": "34-12 NQR", "رقم 50%": "%50 NQR", "(שלום) 4": "4 (MWLS)"}
    data = write_set(tmp_path / "data", list(looks), drawn=[draw(look, (128, 32)) for look in looks.values()])
    glyphsmith.train(
        data,
        tmp_path / "run",
        steps=80,
        settings={"augment": 0, "learning_rate": 0.003, "synth_share": 0, "validations": 1},
    )
    assert glyphsmith.info(tmp_path / "run")["direction"] == "rtl"
    assert [reading.text for reading in glyphsmith.Reader(tmp_path / "run").read_many(images_of(data))] == list(looks)


def test_composed_and_decomposed_accents_are_one_label(tmp_path):
    data = write_set(tmp_path / "data", ["caf\u00e9", "cafe\u0301"])
    glyphsmith.train(data, tmp_path / "run", steps=0)
    assert glyphsmith.info(tmp_path / "run")["alphabet"] == ["a", "c", "f", "\u00e9"]
