"""Labelling crops in a browser, with a server that fails at the worst moments."""

import json
import random
import re
import shutil

import pytest
from crops import draw, random_labels, write_set
from labelling import Person, failing_server
from PIL import Image
from playwright.sync_api import expect
from servers import started

from glyphsmith.web.labelling.list_file import ListFile

TEXTS = random_labels(6)


@pytest.fixture
def folder(tmp_path):
    (write_set(tmp_path / "crops", TEXTS) / "labels.tsv").unlink()
    return tmp_path / "crops"


@pytest.fixture
def server(folder):
    with failing_server() as server:
        yield server.start(folder)


@pytest.fixture
def person(page, server):
    return Person(page, server.url)


def saved(folder):
    return dict(ListFile(folder).labels())


def test_labels_outlast_a_killed_server_and_the_page_goes_on_by_itself(page, folder):
    with started("label", folder) as (process, url):
        person = Person(page, url)
        accepted = person.press("Enter")
        marked_up = person.press("Enter", '<b>"رقم" 12')
        person.sees("#message", '<b>"رقم" 12')
        person.look()
        process.kill()
        process.wait()
        late = person.press("Enter", "late")
        person.sees("#saving", f"Waiting for the server to confirm {late}. Your work is kept")
    with started("label", folder) as (_, again):
        assert again == url
        person.sees("#counts", "3 of 6 labelled")
        person.sees("#hits", "1 of the last 3 suggestions were right")
    assert saved(folder) == {accepted: TEXTS[int(accepted[:3])], marked_up: '<b>"رقم" 12', late: "late"}


@pytest.mark.parametrize("fault", ["stopped", "hung", "cut off"])
def test_a_fault_at_any_step_of_a_save_loses_nothing_and_is_told_truly(person, server, folder, fault):
    for route, once_done in (("decide", False), ("decide", True), ("crop", False), ("image", False)):
        person.look()
        person.page.wait_for_function("() => window.decoded >= 2")
        server.fail(fault, route, once_done)
        first = person.press("Enter", "first")
        while not server.fault:
            person.page.wait_for_timeout(10)
        second = person.press("Enter", "second")
        person.sees("#saving", "Waiting for the server to confirm")
        person.sees("#saving", second)
        is_confirmed = route != "decide"
        assert (f"Saved {first}" in person.page.inner_text("#message")) == is_confirmed
        assert (first in person.page.inner_text("#saving")) != is_confirmed
        assert (first in saved(folder)) == (is_confirmed or once_done)

        expect(person.page.locator("#file")).to_be_empty()
        person.page.keyboard.type("third")
        person.page.keyboard.press("Enter")
        person.sees("#notice", "aiting for")
        if fault == "stopped":
            server.start(folder)
        server.mend()
        third = person.look()
        person.has_typed("third")
        person.waits_until_saved()
        assert saved(folder) == {first: "first", second: "second"}

        person.page.keyboard.press("ArrowUp")
        person.has_typed("second")
        person.page.keyboard.press("ArrowUp")
        person.has_typed("first")
        assert person.look() == first
        assert saved(folder) == {}
        assert third not in (first, second)
        person.page.evaluate("localStorage.clear()")
        person.page.reload()


def test_a_picture_that_cannot_be_shown_takes_no_label(person, folder):
    person.look()
    broken = next(name for name in ("000.png", "001.png") if name != person.look())
    (folder / broken).write_text("no image")
    person.opens(broken)
    person.press("Enter", "guess")
    person.sees("#notice", f"Cannot show {broken}")
    person.press("Shift+ArrowDown")
    person.sees("#counts", "0 of 6 labelled · 1 unreadable")
    assert saved(folder) == {}


@pytest.mark.also_narrow
def test_undoing_three_labels_after_a_reload_brings_each_back_as_it_was_typed(person, folder):
    files = [person.press("Enter", text) for text in ("wrong", "two", "three")]
    person.look()
    person.type("half")
    person.page.reload()
    person.has_typed("half")
    for _ in files:
        person.page.keyboard.press("ArrowUp")
    person.has_typed("wrong")
    assert [person.press("Enter", "one"), person.press("Enter"), person.press("Enter")] == files
    person.has_typed("half")
    person.waits_until_saved()
    assert saved(folder) == dict(zip(files, ("one", "two", "three"), strict=True))


def test_any_image_can_be_found_and_corrected_without_undoing_others(person, folder):
    page = person.page
    wrong, unreadable = person.press("Enter", "Wrong"), person.press("Shift+ArrowDown")
    other, in_hand = person.press("Enter", "other"), person.look()
    page.click("#list")
    page.fill("#search", "wron")
    expect(page.locator("#images button")).to_contain_text([wrong])
    expect(page.locator("#images button")).to_have_count(1)
    page.click("#images button")
    person.has_typed("Wrong")
    person.press("Enter", "right")
    assert person.look() == in_hand
    page.click("#list")
    page.fill("#search", "")
    page.select_option("#state", "unreadable")
    expect(page.locator("#images button")).to_have_text([re.compile(unreadable)])
    page.click("#images button")
    assert person.press("Enter", "after all") == unreadable
    person.sees("#counts", "3 of 6 labelled")
    assert saved(folder) == {wrong: "right", other: "other", unreadable: "after all"}


@pytest.mark.parametrize(
    "act",
    ["document.body.dispatchEvent(new KeyboardEvent('keydown', { key: 'Enter', bubbles: true }))", "label.click()"],
)
def test_a_second_enter_or_tap_labels_nothing_unseen(person, folder, act):
    file = person.look()
    # The page's clock stands still, so that a slow machine makes no difference.
    person.page.evaluate("{ const now = performance.now(); window.later = 0; performance.now = () => now + later; }")
    person.page.evaluate(act)
    assert person.look() != file
    person.page.evaluate(f"later = 250; {act}")
    person.sees("#notice", "too soon")
    person.waits_until_saved()
    assert list(saved(folder)) == [file]


def test_an_input_methods_enter_is_left_to_it(person, folder):
    file = person.look()
    for event in ("{ isComposing: true }", "{ keyCode: 229 }"):
        init = f"{{ key: 'Enter', bubbles: true, ...{event} }}"
        person.page.evaluate(f"text.dispatchEvent(new KeyboardEvent('keydown', {init}))")
    assert (person.look(), person.page.inner_text("#saving"), saved(folder)) == (file, "", {})


@pytest.mark.also_narrow
def test_a_review_counts_skips_marks_differences_and_keeps_typed_text(page, server, folder):
    rows = "text\tfile\tcamera\n12845\t000.png\tgate\n777\t001.png\tyard\n"
    (folder / "labels.tsv").write_text(rows)
    person = Person(page, server.start(folder, suspects={"000.png": "12345", "001.png": "7777"}).url)
    expect(page.locator("#other mark")).to_have_text(["8", "3"])
    person.type("half")
    for text in ("12845", "12345", "half"):
        page.keyboard.press("Shift+ArrowUp")
        person.has_typed(text)
    person.press("Shift+Enter")
    person.declines("This removes the saved label of 000.png")
    assert [person.press("ArrowDown"), person.press("ArrowDown")] == ["000.png", "001.png"]
    person.sees("#counts", "0 of 2 reviewed · 2 skipped")
    person.sees("#done", "2 of them are skipped")
    page.click("#revisit")
    person.has_typed("half")
    person.press("Enter", "12345")
    person.press("Enter")
    person.sees("#done", "Nothing is left to do")
    assert (folder / "labels.tsv").read_text() == rows.replace("12845", "12345")


def test_a_label_that_was_changed_elsewhere_is_replaced_only_when_confirmed_again(person, folder):
    file = person.look()
    (folder / "labels.tsv").write_text(f"{file}\ttheirs\n")
    person.press("Enter", "mine")
    person.sees("#refusals", f'Not saved: {file}. {file} was changed elsewhere, and now is labelled "theirs"')
    person.page.get_by_role("button", name="Open it").click()
    person.has_typed("mine")
    assert saved(folder) == {file: "theirs"}
    person.press("Enter")
    person.sees("#message", f"Saved {file}")
    expect(person.page.locator("#refusals")).to_be_empty()
    assert saved(folder) == {file: "mine"}


@pytest.mark.also_narrow
def test_an_old_tab_writes_nothing_into_another_folder(person, server, folder, tmp_path):
    person.look()
    other = shutil.copytree(folder, tmp_path / "other")
    server.start(other)
    file = person.press("Enter", "mine")
    person.sees("#saving", "now serves other work")
    server.start(folder)
    person.sees("#message", f"Saved {file}")
    assert (saved(folder), saved(other)) == ({file: "mine"}, {})


@pytest.mark.also_narrow
def test_a_long_line_can_be_read_and_a_hopeless_suggestion_is_typed_over(page, screen, server, tmp_path):
    line = "The harbour market opens at seven and the garden closes after dark " * 2
    smeared = Image.blend(draw("4071 9823", (140, 32)), draw("WXKZ QPRM", (140, 32)), 0.5)
    folder = write_set(tmp_path / "lines", [line], [draw(line), smeared])
    person = Person(page, server.start(folder).url)
    assert page.input_value("#text") or person.look()
    page.keyboard.type("ab")
    person.has_typed("ab")
    person.opens("000.png")
    person.has_typed(line)
    assert min(strip.bounding_box()["height"] for strip in page.locator("#crop canvas").all()) >= 36
    assert page.evaluate("text.scrollWidth <= text.clientWidth && text.scrollHeight <= text.clientHeight")
    assert page.evaluate("document.documentElement.scrollWidth") <= screen.width


def test_the_button_trains_the_final_model_and_links_to_its_report(person, server, folder, tmp_path):
    page = person.page
    page.click("#train")
    person.sees("#training", "nothing to train on")
    with page.expect_response("**/progress*"):
        pass
    person.sees("#training", "nothing to train on")
    (folder / "labels.tsv").write_text("".join(f"{number:03}.png\t{text}\n" for number, text in enumerate(TEXTS)))
    (tmp_path / "run").mkdir()
    page.click("#train")
    expect(page.locator("#training-bar")).to_be_visible()
    person.sees("#training", f"The model is {tmp_path / 'run-2' / 'model.onnx'}")
    page.goto(page.locator("#report").evaluate("link => link.href"))
    person.sees("body", "What to try next")
    assert page.evaluate("getComputedStyle(document.body).maxWidth") != "none"


# Notes in the browser each thing that a page says of a decision, by the decision's place in their order.
LISTEN = """new MutationObserver(() => {
    const message = document.getElementById("message");
    if (message?.dataset.decision) localStorage.setItem(`said/${message.dataset.decision}`, message.textContent);
    for (const item of document.querySelectorAll("#refusals li")) localStorage[`refused/${item.textContent}`] = "";
}).observe(document, { subtree: true, childList: true, attributes: true });"""
STEPS = (
    ["Enter"] * 4 + ["type"] * 4 + ["ArrowUp"] * 2 + ["ArrowDown", "Shift+ArrowDown", "Shift+ArrowUp", "Shift+Enter"]
)
STEPS += ["reload", "other tab", "open", "restart", "restart", "stop", "lose an answer"]


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.full_size) for seed in range(1, 6))])
def test_after_any_steps_the_file_holds_exactly_what_the_page_said(page, server, folder, seed):
    rng = random.Random(seed)
    page.context.add_init_script(LISTEN)
    people = [Person(own, server.url) for own in (page, page.context.new_page())]
    confirmed = set()
    for number in range(60):
        step, person = rng.choice(STEPS), people[0]
        page = person.page
        page.bring_to_front()
        is_up = not (server.fault or server.planned)
        ready = "label.ariaDisabled === 'false' || !done.hidden" + ("" if is_up else " || !file.textContent")
        page.wait_for_function(f"() => document.getElementById('label').ariaDisabled !== null && ({ready})")
        if step == "type":
            page.keyboard.type(f"t{number}")
        elif step == "reload":
            page.reload()
        elif step == "other tab":
            people.reverse()
        elif step == "open" and is_up:
            person.opens(f"00{rng.randrange(2)}.png")
        elif step == "restart":
            server.start(folder)
        elif step == "stop":
            server.fail("stopped")
        elif step == "lose an answer":
            server.fail("stopped", "decide", once_done=True)
        elif step != "open":
            file, text, is_shown = page.evaluate("[file.textContent, text.value, label.ariaDisabled === 'false']")
            if step == "Enter" and is_shown and text:
                confirmed.add((file, text))
            page.keyboard.press(step)
            if page.locator("#asking").is_visible():
                page.click("#confirm")
    server.start(folder)
    for person in people:
        person.page.bring_to_front()
        person.waits_until_saved()

    noted = dict(sorted(page.evaluate("Object.entries(localStorage)")))
    said, told = {}, set()
    for message in (text for key, text in noted.items() if key.startswith("said/")):
        verb, file, text = re.fullmatch(r"(\w+) .*?(\d+\.png)(?:: \u2068(.*)\u2069|.*)", message).groups()
        if verb in ("Saved", "Restored"):
            said[file] = text or ""
            told.add((file, text))
        elif verb != "Skipped":
            said.pop(file, None)
    assert saved(folder) == said
    assert len(told) > 2
    refusals = json.dumps([key for key in noted if key.startswith("refused/")])
    assert [file for file, _ in confirmed - told if f"Not saved: {file}" not in refusals] == []
