"""On the labelling page, controls keep their places, and no single slip of the hand removes work."""

import json
import shutil

import numpy as np
import pytest
from crops import draw, page_of, scene, write_set
from folders import put
from labelling import Person
from PIL import Image
from playwright.sync_api import expect

from glyphsmith.web.labelling.session import open_labels

LONG = "The harbour market opens at seven and the garden closes after dark " * 2 + "again"
LINES = [f"line {number}" for number in range(12)]
# Of each button that is not in a dialog. It must be within the window's width, and nothing may lie over it.
PLACES = """() => Object.fromEntries([...document.querySelectorAll("#keys button, #tools button, #train")]
    .filter((button) => button.offsetParent).map((button) => {
        const { x, y, width, height } = button.getBoundingClientRect();
        const ends = [x + 2, x + width - 2].map((end) => document.elementFromPoint(end, y + height / 2));
        const isInSight = ends.every((found) => button.contains(found));
        return [button.id, [x, y, width, height, isInSight && button.scrollWidth <= button.clientWidth]];
    }))"""
# About 200,000 characters.
LEAVE_LITTLE_STORAGE = """() => {
    let filled = 0;
    try {
        for (;; filled++) sessionStorage.setItem(filled, "x".repeat(50_000));
    } catch {
        for (const key of [1, 2, 3, 4]) sessionStorage.removeItem(filled - key);
    }
}"""


@pytest.fixture
def crops(tmp_path):
    (write_set(tmp_path / "crops", ["4071", "2358", "9912", "5566"]) / "labels.tsv").unlink()
    return tmp_path / "crops"


@pytest.fixture
def pages(tmp_path):
    """One has a saved label of twelve lines, and the other none."""
    corners = np.array([[10, 5], [150, 5], [150, 20], [10, 20]])
    regions = [{"text": text, "points": np.add(corners, [0, 18 * row]).tolist()} for row, text in enumerate(LINES)]
    labels = json.dumps({"file": "a.png", "regions": regions})
    images = {"a.png": page_of(["one line"], (200, 230)), "b.png": scene([("4071", (100, 60, 0))])}
    return put(tmp_path / "pages", images | {"labels.jsonl": labels})


def saved(person, folder, whole=False):
    person.waits_until_saved()
    labels = open_labels(folder, whole).labels()
    return {name: [region["text"] for region in label] if whole else label for name, label in labels.items()}


def selected(page):
    return page.evaluate(
        "(({ value, selectionStart: a, selectionEnd: b }) => value.slice(a, b))(document.activeElement)"
    )


def test_the_buttons_of_crops_keep_their_places_and_a_double_click_does_one_thing(page, server, crops):
    put(crops, {"long.png": draw(LONG), "labels.tsv": f"long.png\t{LONG}\n"})
    person = Person(page, server.start(crops).url)
    person.look()
    places = page.evaluate(PLACES)
    assert [place[-1] for place in places.values()] == [True] * 8
    first, second = person.press("Enter", "one"), person.press("Enter", "two")
    person.look()
    page.dblclick("#undo")
    person.has_typed("two")
    assert (person.look(), page.evaluate(PLACES)) == (second, places)
    assert saved(person, crops) == {"long.png": LONG, first: "one"}

    page.click("#list")
    undo = page.locator("#undo").bounding_box()
    x, y = undo["x"] + undo["width"] / 2, undo["y"] + undo["height"] / 2
    row = page.locator("#images button", has_text="long.png")
    # Wherever the list has it, this row comes to lie over Undo.
    row.evaluate(
        "(row, box) => Object.assign(row.style, box)", {"position": "fixed", "left": "0", "top": f"{y - 25}px"}
    )
    page.mouse.dblclick(x, y)
    assert (person.look(), page.evaluate(PLACES)) == ("long.png", places)
    assert saved(person, crops) == {"long.png": LONG, first: "one"}


def test_in_a_text_that_wraps_the_arrows_move_the_cursor(page, server, crops):
    person = Person(page, server.start(crops).url)
    first, second = person.press("Enter", "one"), person.look()
    person.sees("#undo", "↑")
    page.fill("#text", LONG)
    person.sees("#undo", "Page Up")
    for key in ("ArrowUp", "Shift+ArrowDown"):
        page.keyboard.press(key)
    assert len(selected(page)) > 10
    assert (person.look(), saved(person, crops)) == (second, {first: "one"})
    person.press("PageDown")
    person.sees("#counts", "1 of 4 labelled · 1 skipped")


def test_a_saved_label_is_removed_only_when_that_is_confirmed(page, server, crops):
    person = Person(page, server.start(put(crops, {"labels.tsv": "000.png\t4071\n"})).url)
    person.opens("000.png")
    for key, button in (("Shift+ArrowDown", "#unreadable"), ("Shift+Enter", "#empty")):
        person.press(key)
        person.declines("This removes the saved label of 000.png")
        page.dblclick(button)
        person.declines("This removes the saved label of 000.png")
    assert saved(person, crops) == {"000.png": "4071"}
    person.press("Shift+ArrowDown")
    page.click("#confirm")
    person.sees("#counts", "0 of 4 labelled · 1 unreadable")
    page.click("#undo")
    person.has_typed("4071")
    assert saved(person, crops) == {"000.png": "4071"}


def test_no_text_asks_only_about_a_text_that_was_typed(page, server, crops):
    person = Person(page, server.start(crops).url)
    accepted = person.press("Enter")
    person.press("ArrowUp")
    assert person.press("Shift+Enter") == accepted
    person.press("Shift+Enter", "mine")
    person.declines("mine")
    assert saved(person, crops) == {accepted: ""}


def test_typing_replaces_a_doubtful_suggestion_however_it_came_to_be_shown(page, server, tmp_path):
    unclear = Image.blend(draw("4071", (68, 32)), draw("4871", (68, 32)), 0.48)
    person = Person(page, server.start(put(tmp_path / "crops", {"a.png": unclear})).url)
    person.look()
    suggestion = page.input_value("#text")
    assert 45 < float(page.inner_text("#hint").removesuffix("% sure")) < 90
    assert selected(page) == suggestion
    page.click("#list")
    page.click("#close")
    page.keyboard.type("12")
    person.has_typed("12")
    page.click("#swap")
    assert selected(page) == suggestion
    page.keyboard.type("34")
    page.keyboard.press("Control+k")
    page.keyboard.press("Escape")
    page.keyboard.type("5")
    person.has_typed("345")
    page.click("#counts")
    page.keyboard.press("Backspace")
    person.press("Enter")
    assert saved(person, tmp_path / "crops") == {"a.png": "34"}


@pytest.mark.also_narrow
def test_a_saved_page_outlasts_each_slip_and_its_tools_stay_in_sight(page, server, pages):
    person = Person(page, server.start(pages, whole=True).url)
    person.look()
    places = page.evaluate(PLACES)
    assert [place[-1] for place in places.values()] == [True] * 20
    person.press("Enter")
    person.opens("a.png")
    person.press("Shift+Enter")
    person.declines("This removes the 12 saved texts")
    person.press("PageUp")
    person.declines("This takes back what you last saved, for b.png")
    page.dblclick("#delete")
    person.has_texts(LINES[1:])
    person.press("Enter")
    expect(page.locator("#rows textarea").nth(1)).to_be_focused()
    assert page.evaluate(PLACES) == places
    assert saved(person, pages, whole=True) == {"a.png": LINES, "b.png": ["4071"]}

    page.click("#revert")
    page.click("#empty")
    page.click("#confirm")
    assert saved(person, pages, whole=True)["a.png"] == []
    page.click("#undo")
    person.has_texts(LINES)
    assert saved(person, pages, whole=True)["a.png"] == LINES


def test_a_new_page_is_not_saved_as_empty_by_a_slip(page, server, tmp_path):
    folder = put(tmp_path / "new", {"a.png": page_of(["Harbour market 4071"] * 14, size=(400, 640))})
    person = Person(page, server.start(folder, whole=True).url)
    person.press("Shift+Enter")
    person.declines("The model found 14 texts in a.png")
    assert saved(person, folder, whole=True) == {}


def test_corrections_outlast_a_key_on_another_version(page, server, pages):
    person = Person(page, server.start(pages, whole=True).url)
    person.opens("a.png")
    person.type("mended")
    page.click("#swap")
    person.has_texts(LINES)
    page.keyboard.type("x")
    page.reload()
    person.press("Control+Enter")
    person.declines("This drops the corrections")
    page.click("#label")
    page.click("#confirm")
    person.sees("#message", "Saved a.png")
    page.click("#undo")
    person.has_texts(["line 0x", *LINES[1:]])
    page.keyboard.press("Shift+PageUp")
    person.has_texts(["mended", *LINES[1:]])


def test_a_box_is_saved_neither_before_it_is_read_nor_as_a_speck(page, server, pages):
    person = Person(page, server.start(pages, whole=True).url)
    person.has_texts(["4071"])
    person.look()
    page.click("#delete")
    server.fail("hung", "read")
    person.drags((140, 75), (170, 100))
    page.keyboard.press("Enter")
    person.sees("#notice", "before the box was read")
    server.mend()
    person.look()
    page.keyboard.press("Control+a")
    page.keyboard.press("Backspace")
    person.press("Enter")
    person.declines("1 box has no text")
    assert "b.png" not in saved(person, pages, whole=True)
    person.drags((170, 100), (141, 76))
    person.drags((170, 100), (60, 45))
    person.has_texts(["4071"])
    person.press("Enter")
    person.sees("#message", "Saved b.png")
    (region,) = open_labels(pages, whole=True).labels()["b.png"]
    assert np.array(region["points"]) == pytest.approx(np.array([[60, 45], [140, 45], [140, 75], [60, 75]]), abs=2)


def test_dense_pages_never_fill_the_browsers_storage(page, server, tmp_path):
    # A key that the page does not show makes each label as large as a dense page.
    label, names = [{"text": "17", "note": "x" * 40_000}], [f"{number}.png" for number in range(4)]
    folder = put(tmp_path / "pages", dict.fromkeys(names, draw("17")))
    put(folder, {"labels.jsonl": "".join(json.dumps({"file": name, "regions": label}) + "\n" for name in names)})
    person = Person(page, server.start(folder, whole=True, suspects={name: [{"text": "18"}] for name in names}).url)
    page.evaluate(LEAVE_LITTLE_STORAGE)
    assert [person.press("Enter", "19") for _ in names] == names
    person.sees("#counts", "4 of 4 reviewed")
    expect(page.locator("#notice")).to_be_empty()
    page.click("#undo")
    person.sees("#counts", "3 of 4 reviewed")
    assert saved(person, folder, whole=True)["3.png"] == ["17"]


def test_labels_that_wait_are_saved_though_the_models_folder_is_deleted(page, server, crops):
    person = Person(page, server.start(crops).url)
    person.look()
    server.fail("stopped")
    file = person.press("Enter", "waited")
    person.sees("#saving", "Waiting for the server")
    shutil.rmtree(crops / ".labelling", ignore_errors=True)
    server.start(crops)
    assert saved(person, crops) == {file: "waited"}
