"""Comparing a labelled page with a read one, and what is fitted by that."""

import json
from dataclasses import replace

import pytest
from crops import SENTENCES, draw, page_of, random_labels

import glyphsmith
from glyphsmith.document.page import Page, Region
from glyphsmith.evaluation.predictions import compare_pages
from glyphsmith.evaluation.results import Counts, Rates
from glyphsmith.media.rectangles import Rectangle
from glyphsmith.text.metrics import STRICT, ScoringProtocol


def at(x, text="", **fields):
    return replace(Region.at(Rectangle(x, 50, 60, 20, 0)), text=text, **fields)


def test_each_label_and_region_gets_its_kind_of_prediction():
    labels = {50: "right", 150: "misread", 250: "misplaced", 350: "missed", 450: "", 650: "right"}
    given = {50: "right", 150: "mizread", 280: "placed", 450: "unknown", 550: "ignored", 750: "false"}
    labelled, read = ([at(*pair) for pair in side.items()] for side in (labels, given))
    compared = compare_pages(Page(regions=[*labelled, at(550, ignored=True)]), Page(regions=read), STRICT)
    assert [row.kind for row in compared.predictions] == ["right", "misread", "misplaced", "missed", "missed", "false"]
    texts, boxes = Rates.of([compared.texts]), Rates.of([compared.boxes])
    assert (texts.precision, texts.recall, boxes.precision, boxes.recall) == (1 / 4, 1 / 5, 3 / 5, 3 / 6)


def test_texts_without_boxes_are_scored_and_the_detection_is_not():
    labelled, read = Page(regions=[Region("12"), Region("345")]), Page(regions=[at(50, "346"), at(150, "12")])
    compared = compare_pages(labelled, read, STRICT)
    assert [(row.kind, row.text) for row in compared.predictions] == [("right", "12"), ("misread", "346")]
    assert (Rates.of([compared.texts]).f1, compared.boxes) == (0.5, Counts())


@pytest.mark.parametrize(
    ("labels", "text", "kind"),
    [
        (["AB"], "ab", "right"),
        (["AB"], "XY", "misread"),
        (["AB"], "", "misread"),
        ([""], "", "right"),
        ([], "A", "misread"),
    ],
)
def test_a_crop_has_one_prediction_however_unlike_its_label_the_reading_is(labels, text, kind):
    labelled, read = Page(regions=list(map(Region, labels))), Page(regions=[Region(text, 0.7)], hints=("odd",))
    (row,) = compare_pages(labelled, read, ScoringProtocol(ignore_case=True)).predictions
    assert (row.kind, row.label, row.text, row.confidence, row.hint) == (kind, "".join(labels), text, 0.7, "odd")


def test_each_text_of_a_whole_image_that_cannot_be_decoded_counts_as_wrong(tmp_path):
    page_of(SENTENCES, (400, 230)).save(tmp_path / "cut.png")
    content = (tmp_path / "cut.png").read_bytes()
    (tmp_path / "cut.png").write_bytes(content[: len(content) // 2])
    (tmp_path / "labels.jsonl").write_text(json.dumps({"file": "cut.png", "regions": [{"text": "a"}, {"text": "b"}]}))
    result = glyphsmith.evaluate("mini", tmp_path, whole=True, report=tmp_path / "report.html")
    assert (result.pooled.unusable, result.whole.end_to_end.labelled, result.whole.end_to_end.recall) == (2, 2, 0)
    assert "2 rows could not be used" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_pairs_in_memory_are_scored_and_audited_with_their_pictures(tmp_path):
    shown = random_labels(12)
    pairs = [(draw(text), label) for text, label in zip(shown, ["0", *shown[1:]], strict=True)]
    scores = glyphsmith.evaluate("mini", pairs, report=tmp_path / "report.html").pooled
    options = {"steps": 3, "settings": {"batch_size": 4}, "progress": False}
    worst = glyphsmith.audit(pairs, page=tmp_path / "audit.html", **options).suspects[0]
    assert (scores.samples, scores.accuracy, worst.label, worst.text) == (12, 11 / 12, "0", shown[0])
    assert all("<img" in (tmp_path / name).read_text(encoding="utf-8") for name in ("report.html", "audit.html"))
