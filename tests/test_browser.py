"""The pages, in headless Chromium."""

import json
import shutil
from urllib.parse import urlsplit

import pytest
from crops import SENTENCES, page_of, random_labels, scene, write_set
from playwright.sync_api import expect, sync_playwright
from servers import started

import glyphsmith

expect.set_options(timeout=60_000)


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium") or shutil.which("google-chrome"))
        page, errors = browser.new_page(), []
        page.on("pageerror", errors.append)
        yield page
        browser.close()
    assert errors == []


def test_labels_typed_by_keyboard_outlast_a_killed_server(page, tmp_path):
    texts = random_labels(7)
    folder = write_set(tmp_path / "crops", texts)
    (folder / "labels.tsv").write_text(f"006.png\t{texts[6]}\n")
    expected = {"006.png": texts[6]}

    def press(key, typed=None):
        """The file that was shown, once the next one is."""
        expect(page.locator("#text")).to_be_editable()
        file = page.inner_text("#file")
        if typed:
            page.keyboard.press("Control+a")
            page.keyboard.insert_text(typed)
        page.keyboard.press(key)
        expect(page.locator("#file")).not_to_have_text(file)
        return file

    with started("label", folder) as (process, url):
        page.goto(url)
        expect(page.locator("#counts")).to_have_text("1 of 7 labelled")
        accepted = press("Enter")
        expected[accepted] = texts[int(accepted[:3])]
        expected[press("Enter", '<b>"رقم" 12')] = '<b>"رقم" 12'
        skipped = press("ArrowDown")
        press("Shift+ArrowDown")
        mistyped = press("Enter", "oops")
        press("ArrowUp")
        expect(page.locator("#file")).to_have_text(mistyped)
        assert "oops" not in (folder / "labels.tsv").read_text(encoding="utf-8")

        expect(page.locator("#text")).to_be_editable()
        page.keyboard.press("Control+a")
        keys = page.context.new_cdp_session(page)
        keys.send("Input.imeSetComposition", {"text": "jing", "selectionStart": 4, "selectionEnd": 4})
        keys.send("Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": "Enter", "windowsVirtualKeyCode": 229})
        keys.send("Input.insertText", {"text": "京"})
        expected[press("Enter")] = "京"
        expect(page.locator("#counts")).to_have_text("4 of 7 labelled · 1 skipped · 1 unreadable")
        expect(page.locator("#hits")).to_have_text("1 of the last 3 suggestions were right")

        process.kill()
        process.wait()
        expect(page.locator("#text")).to_be_editable()
        page.keyboard.press("Enter")
        expect(page.locator("#message")).to_contain_text("Not saved")
    assert (
        dict(line.split("\t") for line in (folder / "labels.tsv").read_text(encoding="utf-8").splitlines()) == expected
    )
    assert glyphsmith.check(folder).samples == 4

    with started("label", folder, "--port", urlsplit(url).port):
        press("Enter")
        expect(page.locator("#counts")).to_have_text("5 of 7 labelled · 1 skipped · 1 unreadable")
        expect(page.locator("#file")).to_have_text(skipped)


def test_a_review_shows_a_long_suggestion_whole_and_saves_it(page, tmp_path):
    folder, suggestion = write_set(tmp_path / "crops", ["4071"]), "4071 " * 23 + "end"
    suspect = {"file": str(folder / "000.png"), "label": "4071", "text": suggestion, "score": 9}
    (tmp_path / "audit.jsonl").write_text(json.dumps(suspect))
    with started("label", folder, "--suspects", tmp_path / "audit.jsonl") as (_, url):
        page.goto(url)
        expect(page.locator("#text")).to_have_value("4071")
        page.keyboard.press("Shift+ArrowUp")
        expect(page.locator("#text")).to_have_value(suggestion)
        assert page.eval_on_selector("#text", "input => input.scrollWidth <= input.clientWidth")
        page.keyboard.press("Enter")
        expect(page.locator("#counts")).to_have_text("1 of 1 suspects reviewed")
    assert (folder / "labels.tsv").read_text() == f"000.png\t{suggestion}\n"


def test_the_services_page_reads_chosen_files(page, tmp_path):
    folder = write_set(tmp_path / "crops", ["4071"])
    (folder / "<i>.png").write_text("no image")
    with started("serve", "mini", "--port", 0, "--token", "a-token-for-this-test") as (_, url):
        page.goto(url)
        expect(page.locator("#model")).to_contain_text("mini.onnx")
        page.set_input_files("#files", [folder / "000.png", folder / "<i>.png"])
        expect(page.locator(".result .text")).to_have_text("4071")
        expect(page.locator(".result .bad")).to_contain_text("<i>.png: Cannot read the image")


def test_the_services_page_draws_the_regions_of_a_whole_image(page, tmp_path):
    scene([("4071", (200, 150, 0))], size=(400, 300)).save(tmp_path / "a.png")
    with started("serve", "mini", "--port", 0, "--whole") as (_, url):
        page.goto(url)
        expect(page.locator("#whole")).to_be_checked()
        page.set_input_files("#files", [tmp_path / "a.png"])
        expect(page.locator(".regions .text")).to_have_text("4071")
        box, picture = (page.locator(f".whole {part}").bounding_box() for part in ("polygon", "img"))
    for start, side in (("x", "width"), ("y", "height")):
        assert abs(box[start] + box[side] / 2 - picture[start] - picture[side] / 2) < 6


def test_the_services_page_shows_a_pdfs_pages_and_saves_their_text(page, tmp_path):
    first, second = (page_of([line], (400, 64)) for line in SENTENCES[:2])
    first.save(tmp_path / "a.pdf", save_all=True, append_images=[second], resolution=200)
    with started("serve", "mini", "--port", 0, "--token", "a-token-for-this-test") as (_, url):
        page.goto(url)
        expect(page.locator("#model")).to_contain_text("mini.onnx")
        page.set_input_files("#files", [tmp_path / "a.pdf"])
        expect(page.locator(".page")).to_have_text(SENTENCES[:2])
        with page.expect_download() as download:
            page.get_by_role("button", name="Text").click()
        assert download.value.path().read_text() == "\n\f".join(SENTENCES[:2]) + "\n"


def test_a_report_fits_a_narrow_screen_with_any_script(page, digit_run, tmp_path):
    labels = ["رقم 12-34 " * 12, "皖A" * 60, "<img src=x onerror=alert(1)>", "1234"]
    glyphsmith.evaluate(
        digit_run, write_set(tmp_path / "data", labels, random_labels(4)), report=tmp_path / "report.html"
    )
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto((tmp_path / "report.html").as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert set(labels[:3]) <= set(page.locator("dd bdi").all_text_contents())
