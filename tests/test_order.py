"""Reading order, its rules, and lines that are curved or run across a gutter."""

import math

import cv2
import numpy as np
import pytest
from crops import SENTENCES, page_of

import glyphsmith
from glyphsmith.document.page import Page, Region
from glyphsmith.evaluation.calibrating import rules_for
from glyphsmith.media.rectangles import Rectangle, looking_at, view
from glyphsmith.modelfile.spec import OrderRules
from glyphsmith.pipeline.detection.cells import Detection
from glyphsmith.pipeline.detection.order import reading_order
from glyphsmith.pipeline.detection.search import parted_at_gutters
from glyphsmith.pipeline.layout import blocks_of


def text(left, row, length, height=18):
    return Rectangle(left + length / 2, 20 * row, length, height, 0)


def column(left, rows, length=260):
    return [text(left, row, length) for row in rows]


def texts_for(rectangles):
    return ["x" * max(1, round(1.8 * own.length / own.height)) for own in rectangles]


def is_read_in_order(rectangles, is_right_to_left=False, **rules):
    shuffled = np.random.default_rng(0).permutation(len(rectangles))
    given = [rectangles[index] for index in shuffled]
    order = reading_order(given, texts_for(given), is_right_to_left, OrderRules(**rules))
    return shuffled[order].tolist() == list(range(len(rectangles)))


BODY, NOTE = column(100, range(12), 400), column(0, (3, 4), 70)
PAGES = {
    "a heading and a footer": [
        text(100, 2, 400, 30),
        *column(20, range(5, 20)),
        *column(320, range(5, 20)),
        text(200, 22, 200),
    ],
    "four columns": [line for left in range(0, 1200, 300) for line in column(left, range(10))],
    "a heading between bands": [
        *column(0, range(5)),
        *column(300, range(5)),
        text(50, 6, 460),
        *column(0, range(8, 13)),
        *column(300, range(8, 13)),
    ],
    "a heading over two of three": [
        *column(0, range(12)),
        text(320, 0, 520),
        *column(300, range(2, 12)),
        *column(600, range(2, 12)),
    ],
    "boxes that touch across the gutter": [*column(0, range(10)), *column(255, np.arange(10) + 0.4)],
    "a box that overshoots": [*column(0, range(4)), text(0, 4, 340), *column(0, range(5, 10)), *column(280, range(10))],
    "pictures in the columns": [*column(0, (0, 1, *range(12, 20))), *column(300, (*range(6), *range(15, 20)))],
    "a short last column": [*column(0, range(12)), *column(300, range(2))],
    "a running title and a catchword": [
        text(520, 0, 40),
        *column(0, range(3, 12)),
        *column(300, range(3, 12)),
        text(0, 14, 60),
    ],
    "a marginal note": [*BODY, *NOTE],
    "a drop capital": [text(10, 1, 40, 56), *column(55, range(3), 300), *column(0, range(3, 8), 355)],
    "a form": [text(left, row + left % 3 / 20, 60, 16) for row in range(5) for left in (50, 200, 301)],
    "a receipt": [own for row in range(8) for own in (text(0, row, 220 - 10 * (row % 3)), text(300, row, 45))],
}


@pytest.mark.parametrize("name", PAGES)
@pytest.mark.parametrize("is_right_to_left", [False, True])
def test_a_page_is_read_as_people_read_it_however_it_lies(name, is_right_to_left):
    for degrees in (0, 3, -10, 90, 180):
        turn = looking_at(300, 250, math.radians(degrees), 1, (600, 500))
        texts = [own._replace(x=-own.x if is_right_to_left else own.x).moved(turn) for own in PAGES[name]]
        assert is_read_in_order(texts, is_right_to_left), degrees


@pytest.mark.parametrize(
    ("rules", "texts"),
    [
        ({}, PAGES["four columns"]),
        ({"flow": "rows"}, [text(left, row, 260) for row in range(6) for left in (0, 300)]),
        ({"flow": "columns"}, [*column(0, range(6), 60), *column(200, range(6), 60)]),
        ({"notes": "before"}, [*NOTE, *BODY]),
        ({"notes": "beside"}, [*BODY[:3], NOTE[0], BODY[3], NOTE[1], *BODY[4:]]),
        ({"page_numbers": "last"}, [*BODY, text(460, -2, 30)]),
    ],
)
def test_the_labelled_pages_choose_the_rules(rules, texts):
    boxes = [Region(label, points=own.corners().tolist()) for label, own in zip(texts_for(texts), texts, strict=True)]
    assert rules_for([Page(regions=boxes, width=900, height=900)], False) == OrderRules(**rules)
    assert is_read_in_order(texts, **rules)


def test_ragged_lines_are_columns_across_a_wide_gutter_but_prices_are_not():
    verse = [[text(left + 20 * (row % 2), row, 170 + 47 * (row % 4)) for row in range(10)] for left in (0, 600)]
    assert is_read_in_order([*verse[0], *verse[1]])
    assert is_read_in_order([own for row, line in enumerate(verse[0]) for own in (line, text(600, row, 50))])


def test_the_slanted_boxes_of_lone_digits_do_not_tilt_the_rows():
    def row(number):
        digits = (text(200 + 160 * place, 2 * number, 14)._replace(angle=0.25) for place in range(6))
        return [text(0, 2 * number, 70), *digits]

    assert is_read_in_order([own for number in range(8) for own in row(number)])


@pytest.mark.parametrize("degrees", [0, 4, 90])
@pytest.mark.parametrize(
    ("below", "colour", "is_by_rows"), [(20, 90, True), (20, 215, True), (6, 90, False), (20, 235, False)]
)
def test_rules_between_the_rows_make_a_table_but_lined_paper_does_not(below, colour, is_by_rows, degrees):
    cells = [text(left, 5 + 2 * row, 260) for row in range(6) for left in (60, 360)]
    page = np.full((700, 700, 1), 235, np.uint8)
    for own in cells:
        cv2.line(page, (40, round(own.y) + below), (640, round(own.y) + below), (colour,), 2)
    cv2.line(page, (340, 80), (340, 330), (colour,))
    turn = looking_at(350, 350, math.radians(degrees), 1, (700, 700))
    turned = [own.moved(turn) for own in cells]
    order = reading_order(turned, texts_for(cells), image=view(page, turn, (700, 700)))
    assert order == (list(range(12)) if is_by_rows else [*range(0, 12, 2), *range(1, 12, 2)])


def test_blocks_end_with_a_heading_or_a_column():
    assert [len(lines) for lines in blocks_of(PAGES["a heading and a footer"])] == [1, 15, 15, 1]


def test_a_detection_is_parted_at_a_gutter_unless_ink_crosses_it():
    left, right = column(0, range(1, 8), 200), column(212, range(1, 8), 200)
    image = np.full((160, 412, 1), 255, np.uint8)
    image[:, 0:200:4] = image[:, 212::4] = 0
    detections = [Detection(own, 5, 1) for own in (*left[:3], *left[4:], *right[:3], *right[4:], text(0, 4, 412))]
    ends = [(own.x - own.length / 2, own.x + own.length / 2) for own, _, _ in parted_at_gutters(detections, image)[12:]]
    assert np.abs(np.array(ends) - [(0, 198), (211, 412)]).max() < 4
    image[70:90, 200:212:4] = 0
    assert parted_at_gutters(detections, image) == detections


def test_curved_lines_are_read_straight():
    lines = [f"{first} {second}" for first, second in zip(SENTENCES[::2], SENTENCES[1::2], strict=True)]
    columns, rows = np.meshgrid(np.arange(720, dtype=np.float32), np.arange(170, dtype=np.float32))
    curved = cv2.remap(np.asarray(page_of(lines, (720, 170))), columns, rows - 24 * np.sin(columns / 215), 1, None, 1)
    assert glyphsmith.Reader("mini", whole=True).read(curved).text.split("\n") == lines
