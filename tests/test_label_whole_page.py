"""Labelling whole images in a browser."""

import json
import math

import numpy as np
import pytest
from crops import SENTENCES, page_of, scene
from folders import put
from labelling import Person
from loaded import whole_images_of
from playwright.sync_api import expect

from glyphsmith.media.rectangles import Rectangle

BOX = [[60, 45], [140, 45], [140, 75], [60, 75]]


@pytest.fixture
def folder(tmp_path):
    return put(tmp_path / "photographs", {"a.png": scene([("4071", (100, 60, 0)), ("2358", (200, 170, 0))])})


@pytest.fixture
def person(page, server, folder):
    return Person(page, server.start(folder, whole=True).url)


def as_train_reads(person, folder):
    person.sees("#message", "Saved a.png")
    person.waits_until_saved()
    found = whole_images_of(folder)
    assert found.problems == []
    return found.pages[0].regions


def centre_of(page, handle):
    box = page.locator(f"[data-handle='{handle}']").evaluate("own => [own.cx.baseVal.value, own.cy.baseVal.value]")
    return tuple(box)


def test_one_key_accepts_the_proposals(person, folder, screen):
    person.has_texts(["4071", "2358"])
    assert person.page.evaluate("document.documentElement.scrollWidth") <= screen.width
    person.press("Enter")
    boxes = as_train_reads(person, folder)
    assert [box.text for box in boxes] == ["4071", "2358"]
    assert Rectangle.of(boxes[0].points)[:2] == pytest.approx((100, 60), abs=4)
    person.sees("#done", "labels.jsonl")


def test_a_box_is_drawn_read_moved_and_resized_at_any_zoom_and_outlasts_a_reload(person, folder):
    page = person.page
    person.has_texts(["4071", "2358"])
    page.click("#delete")
    page.keyboard.press("Alt+x")
    person.press("Enter")
    person.sees("#notice", "Draw a box or type a text")
    person.drags((165, 155), (235, 185))
    person.has_texts(["2358"])
    person.drags((200, 170), (95, 60))
    person.has_texts(["4071"])
    width = page.locator("#stage polygon").bounding_box()["width"]
    page.mouse.move(*person.on_screen((100, 60)))
    page.mouse.wheel(0, -200)
    page.wait_for_function(f"() => stage.querySelector('polygon').getBoundingClientRect().width > {1.2 * width}")
    person.drags(centre_of(page, 2), (140, 75))
    person.type("40-71")
    page.reload()
    person.has_texts(["40-71"])
    person.press("Enter")
    (box,) = as_train_reads(person, folder)
    assert box.text == "40-71"
    assert np.array(box.points) == pytest.approx(np.array(BOX), abs=3)


def test_boxes_are_turned_split_ignored_and_put_in_order(page, server, folder):
    regions = [
        {"text": "40 71", "points": BOX, "class": "plate"},
        {"text": "2358", "points": np.add(BOX, 100).tolist()},
    ]
    put(folder, {"labels.jsonl": json.dumps({"file": "a.png", "regions": regions})})
    person = Person(page, server.start(folder, whole=True).url)
    person.sees("#done", "Nothing is left to do")
    person.opens("a.png")
    page.keyboard.press("Alt+s")
    page.keyboard.press("Alt+x")
    page.keyboard.press("Alt+z")
    person.has_texts(["40", "71", "2358"])
    page.click("#ignore")
    page.keyboard.press("ArrowDown")
    page.click("#turn")
    page.mouse.click(*person.on_screen((200, 160)))
    person.drags(centre_of(page, "turn"), (260, 100))
    page.keyboard.press("Alt+ArrowUp")
    person.press("Enter")
    boxes = as_train_reads(person, folder)
    assert [(box.text, box.ignored) for box in boxes] == [("40", True), ("2358", False), ("71", False)]
    rectangles = [Rectangle.of(box.points) for box in boxes]
    assert [math.degrees(own.angle) for own in rectangles] == pytest.approx([0, 45, 90], abs=3)
    assert (rectangles[0].length, rectangles[2].height) == pytest.approx((32, 48), abs=0.2)
    assert (folder / "labels.jsonl").read_text().count('"class": "plate"') == 2


def test_fingers_draw_and_zoom(person, folder, screen):
    page = person.page
    person.has_texts(["4071", "2358"])
    page.click("#only")
    if screen.name == "chromium":
        device = page.context.new_cdp_session(page)

        def touch(kind, *points):
            fingers = [{"x": x, "y": y, "id": number} for number, (x, y) in enumerate(points)]
            device.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": fingers})
    else:
        # Firefox's driver has no fingers, so their events are made by hand.
        page.evaluate("stage.setPointerCapture = () => {}; null")

        def touch(kind, *points):
            name = {"Start": "pointerdown", "Move": "pointermove", "End": "pointerup"}[kind]
            for number, (x, y) in enumerate(points or [(0, 0)] * 2):
                event = {"pointerId": number, "pointerType": "touch", "clientX": x, "clientY": y}
                page.evaluate("([name, event]) => stage.dispatchEvent(new PointerEvent(name, event))", [name, event])

    x, y = person.on_screen((200, 170))
    before = page.evaluate("stage.getScreenCTM().a")
    touch("Start", (x - 30, y), (x + 30, y))
    touch("Move", (x - 45, y), (x + 45, y))
    touch("End")
    page.wait_for_function(f"() => Math.abs(stage.getScreenCTM().a / {before} - 1.5) < 0.05")
    touch("Start", person.on_screen((165, 155)))
    touch("Move", person.on_screen((235, 185)))
    touch("End")
    person.has_texts(["4071", "2358"])


def test_a_text_alone_is_saved_also_if_the_server_was_away(person, server, folder):
    page = person.page
    person.has_texts(["4071", "2358"])
    server.fail("stopped")
    page.keyboard.press("Alt+n")
    page.keyboard.type("43.01")
    page.keyboard.press("Alt+o")
    person.press("Enter")
    person.sees("#saving", "Waiting for the server")
    server.start(folder, whole=True)
    assert [(box.text, box.points) for box in as_train_reads(person, folder)] == [("43.01", ())]
    page.keyboard.press("PageUp")
    person.has_texts(["43.01"])


def test_on_a_page_enter_goes_from_line_to_line(page, server, tmp_path):
    lines = SENTENCES[:4] * 3
    folder = put(tmp_path / "pages", {"a.png": page_of(lines, (420, 420))})
    person = Person(page, server.start(folder, whole=True).url)
    person.has_texts(lines)
    person.press("Enter")
    page.keyboard.type("!")
    for _ in lines[1:-1]:
        page.keyboard.press("Enter")
    expect(page.locator("#rows textarea").last).to_be_in_viewport()
    assert not (folder / "labels.jsonl").exists()
    page.keyboard.press("Enter")
    assert [box.text for box in as_train_reads(person, folder)] == [lines[0], f"{lines[1]}!", *lines[2:]]


def test_a_found_box_is_no_longer_model_labelled_once_accepted(page, server, folder):
    put(folder, {"labels.tsv": "a.png\t4071\n"})
    found = {"a.png": [{"text": "4071", "points": BOX, "model_labelled": True}]}
    person = Person(page, server.start(folder, whole=True, suspects=found).url)
    expect(page.locator("#stage polygon")).to_have_count(1)
    person.press("Enter")
    person.sees("#counts", "1 of 1 reviewed")
    (box,) = as_train_reads(person, folder)
    assert (box.text, box.is_model_labelled, list(map(list, box.points))) == ("4071", False, BOX)
