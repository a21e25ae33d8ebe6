"""The reading page and the report, in a browser."""

import base64
import csv
import io
import re
import shlex

import httpx
import pytest
from crops import SENTENCES, draw, page_of, random_labels, scene, write_set
from hands import KEYBOARD_FIRST, USES, saved
from PIL import Image
from playwright.sync_api import expect
from servers import started
from trained import json_lines

import glyphsmith

TOKEN = "a-token-for-this-test"


@pytest.fixture(scope="module")
def url():
    with started("serve", "mini", "--port", 0, "--token", TOKEN) as (_, url):
        yield url


@pytest.fixture
def service(page, url):
    page.goto(url)
    expect(page.locator("#model")).to_contain_text("mini.onnx")
    return page


def test_a_batch_is_listed_in_its_order_and_says_what_it_could_not_read(service, tmp_path):
    texts = random_labels(7)
    folder = write_set(tmp_path / "crops", texts)
    Image.new("L", (80, 32), 230).save(folder / "blank.png")
    (folder / "<i>.png").write_text("no image")
    service.set_input_files("#files", [*sorted(folder.glob("0*.png")), folder / "blank.png", folder / "<i>.png"])
    expect(service.locator(".result .text")).to_have_text(texts)
    expect(service.locator(".result i")).to_have_text("No text")
    expect(service.locator(".result .bad").last).to_contain_text("Cannot read the image")
    expect(service.locator(".result h2").last).to_have_text("<i>.png")
    expect(service.locator("#counts")).to_contain_text(re.compile(r"9 of 9 done, \d to check, 1 failed"))


def test_rows_that_wait_have_their_names(service, tmp_path):
    folder = write_set(tmp_path / "crops", random_labels(6))
    service.evaluate("window.fetch = () => new Promise(() => {}); null")
    service.set_input_files("#files", sorted(folder.glob("*.png")))
    expect(service.locator(".result")).to_contain_text([f"{number:03}.png" for number in range(6)])


def test_tiff_and_transparent_crops_are_shown_as_they_were_read(service, tmp_path):
    draw("4071").save(tmp_path / "a.tif")
    ink = Image.new("RGBA", draw("4071").size)
    ink.putalpha(draw("4071").point(lambda grey: 255 * (grey < 128)))
    ink.save(tmp_path / "b.png")
    service.set_input_files("#files", [tmp_path / "a.tif", tmp_path / "b.png"])
    expect(service.locator(".result .text")).to_have_text(["4071", "4071"])
    for picture in service.locator(".result img").all():
        content = base64.b64decode(picture.get_attribute("src").partition(",")[2])
        assert glyphsmith.Reader("mini").read(content).text == "4071"


DROP = """(tree) => {
    const entryOf = ([name, content]) => {
        const isDirectory = !Array.isArray(content), pages = [[], ...Object.entries(content).map((one) => [one])];
        return {
            name, isDirectory, isFile: !isDirectory,
            file: (resolve) => resolve(new File([new Uint8Array(content)], name)),
            createReader: () => ({ readEntries: (resolve) => resolve(pages.pop().map(entryOf)) }),
        };
    };
    const folder = { kind: "file", webkitGetAsEntry: () => entryOf(["folder", tree]), getAsFile: () => null };
    const items = [tree ? folder : { kind: "string", type: "text/uri-list" }];
    document.dispatchEvent(Object.assign(new Event("drop"), { dataTransfer: { items } }));
}"""


def test_a_dropped_folder_is_read_and_a_dropped_link_is_explained(service, tmp_path):
    def png(text):
        draw(text).save(tmp_path / "a.png")
        return list((tmp_path / "a.png").read_bytes())

    service.evaluate(DROP, None)
    expect(service.locator("#dropped")).to_contain_text("Save the image")
    service.evaluate(DROP, {"notes.txt": [1]})
    expect(service.locator("#dropped")).to_contain_text("no images")
    service.evaluate(DROP, {"10.png": png("4071"), "9.png": png("2358"), "._9.png": [1], "more": {"a.png": png("96")}})
    expect(service.locator(".result .text")).to_have_text(["2358", "4071", "96"])
    expect(service.locator(".result")).to_have_count(3)


def test_a_browser_is_asked_for_the_token_and_the_example_has_it(page, url):
    page.goto(url.partition("?")[0])
    page.get_by_label("The token").fill(TOKEN)
    page.keyboard.press("Enter")
    expect(page.locator("#example")).to_contain_text("curl")
    _, _, header, _, _, address = shlex.split(page.inner_text("#example"))
    content = io.BytesIO()
    draw("4071").save(content, "PNG")
    answer = httpx.post(address, content=content.getvalue(), headers=[header.split(": ")], trust_env=False)
    assert answer.json()["text"] == "4071"


@pytest.mark.parametrize("use", USES)
def test_boxes_lie_on_their_texts_though_a_webp_is_stored_on_its_side(service, use, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    photo = scene([("4071", (100, 75, 0))], size=(400, 300)).transpose(Image.Transpose.ROTATE_90)
    photo.save(tmp_path / "a.webp", exif=exif, quality=95)
    use(service.locator("#whole"))
    service.set_input_files("#files", [tmp_path / "a.webp"])
    expect(service.locator(".regions .text")).to_have_text("4071")
    widths = []
    for _ in range(2):
        box, picture = (service.locator(f".whole {part}").bounding_box() for part in ("polygon", "img"))
        assert picture["width"] / picture["height"] == pytest.approx(4 / 3, abs=0.02)
        for start, side in (("x", "width"), ("y", "height")):
            assert (box[start] + box[side] / 2 - picture[start]) / picture[side] == pytest.approx(0.25, abs=0.02)
        widths.append(picture["width"])
        use(service.get_by_role("button", name="Enlarge the picture"))
    assert widths[1] >= max(widths[0], 0.75 * service.viewport_size["width"])


def test_the_page_starts_with_the_servers_choice_of_whole_images(page):
    with started("serve", "mini", "--port", 0, "--whole") as (_, url):
        page.goto(url)
        expect(page.locator("#whole")).to_be_checked()


@pytest.mark.also_narrow
@pytest.mark.parametrize("use", USES)
def test_a_pdfs_pages_can_be_judged_and_saved_from_the_top(service, use, tmp_path):
    pages = [page_of([line], (400, 64)) for line in SENTENCES[:2]]
    # The reader would turn an upside-down page round.
    pages += [page_of().transpose(Image.Transpose.FLIP_TOP_BOTTOM), scene([], (400, 600))]
    pages[0].save(tmp_path / "a.pdf", save_all=True, append_images=pages[1:], resolution=200)
    service.set_input_files("#files", [tmp_path / "a.pdf"])
    shown = service.locator(".reading")
    expect(shown.locator("img")).to_have_count(4)
    for number, sentence in enumerate(SENTENCES[:2]):
        expect(shown.nth(number)).to_have_text(re.compile(rf"^Page {number + 1}\. .*{sentence} \d+\.\d% sure$"))
    expect(shown.nth(2)).to_contain_text("The characters are unlike those that the model knows")
    expect(shown.nth(3)).to_contain_text("No text was found")
    offer = service.get_by_role("button", name="Text", exact=True)
    assert offer.bounding_box()["y"] < shown.first.bounding_box()["y"] < 800
    assert saved(offer, use).startswith("\n\f".join(SENTENCES[:2]) + "\n")
    assert service.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.mark.parametrize("use", KEYBOARD_FIRST)
def test_a_folder_of_crops_can_be_saved_from_anywhere_in_its_list(service, use, tmp_path):
    texts = random_labels(12)
    folder = write_set(tmp_path / "crops", texts)
    (folder / "=1+1.png").write_text("no image")
    service.set_input_files("#files", [*sorted(folder.glob("0*.png")), folder / "=1+1.png"])
    expect(service.locator("#counts")).to_contain_text("13 of 13 done")
    service.locator(".result").last.scroll_into_view_if_needed()
    as_csv, as_json, as_text = (service.get_by_role("button", name=name) for name in ("CSV", "JSON lines", "TXT"))
    assert 0 <= as_csv.bounding_box()["y"] < 100
    *rows, failed = csv.DictReader(io.StringIO(saved(as_csv, use)))
    assert [(row["file"], row["text"]) for row in rows] == [(f"{at:03}.png", text) for at, text in enumerate(texts)]
    assert (failed["file"], failed["text"], failed["error"][:11]) == ("'=1+1.png", "", "Cannot read")
    expected = glyphsmith.Reader("mini").read(folder / "000.png")
    assert json_lines(saved(as_json, use))[0] == {
        "file": "000.png",
        "text": texts[0],
        "confidence": pytest.approx(expected.confidence, abs=1e-4),
    }
    assert saved(as_text, use).startswith(f"000.png\n{texts[0]}\n\n001.png\n")


@pytest.mark.parametrize("use", KEYBOARD_FIRST)
def test_advice_is_what_can_be_done_on_the_page(service, use, tmp_path):
    result = service.locator(".result").first
    scene([("4071", (200, 150, 0))], size=(640, 480)).save(tmp_path / "photo.png")
    service.set_input_files("#files", [tmp_path / "photo.png"])
    expect(result.locator(".regions .text")).to_have_text("4071")
    service.check("#whole")
    service.uncheck("#whole")
    service.set_input_files("#files", [tmp_path / "photo.png"])
    expect(result).to_contain_text("looks like a whole photograph")
    assert "--" not in result.inner_text()
    use(result.get_by_role("button", name="Find the texts in it"))
    expect(result.locator(".regions .text")).to_have_text("4071")

    draw("2358").save(tmp_path / "crop.png")
    service.fill("#pattern", "[0-9")
    service.set_input_files("#files", [tmp_path / "crop.png"])
    expect(result).to_contain_text("[0-9")
    service.fill("#pattern", "[0-9]+")
    cookies = service.context.cookies()
    service.context.clear_cookies()
    use(result.get_by_role("button", name="Try again"))
    expect(result).to_contain_text("Open the address that it printed")
    assert "Authorization" not in result.inner_text()
    service.context.add_cookies(cookies)
    use(result.get_by_role("button", name="Try again"))
    expect(result.locator(".text")).to_have_text("2358")


def test_a_chosen_folder_is_read_in_order_under_its_paths(screen, url, tmp_path):
    """In Chromium whatever the screen, since Firefox's driver cannot choose a folder."""
    for name, text in (("b/1.png", "96"), ("a/10.png", "4071"), ("a/9.png", "2358"), (".old/1.png", "1")):
        (path := tmp_path / "scans" / name).parent.mkdir(parents=True, exist_ok=True)
        draw(text).save(path)
    (tmp_path / "scans" / "notes.txt").write_text("no image")
    with screen.chromium_with() as other, other.new_page() as page:
        page.goto(url)
        page.set_input_files("#folder", tmp_path / "scans")
        expect(page.locator(".result h2")).to_have_text(["scans/a/9.png", "scans/a/10.png", "scans/b/1.png"])
        expect(page.locator(".result .text")).to_have_text(["2358", "4071", "96"])


def test_a_report_on_whole_images_has_intervals_and_thresholds_and_no_word_of_crops(page, whole_run):
    page.goto((whole_run / "report.html").as_uri())
    scores = page.get_by_role("row", name="End to end")
    expect(scores).to_contain_text(re.compile(r"(%\s\(\d+\.\d% to \d+\.\d%\).*){2}", re.DOTALL))
    expect(page.get_by_role("row", name=re.compile("^any"))).to_contain_text(re.compile(r"\(\d of \d wrong\)"))
    assert "crop" not in page.inner_text("body").replace(str(whole_run), "")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_report_fits_a_narrow_screen_with_any_script(page, digit_run, tmp_path):
    labels = ["رقم 12-34 " * 12, "皖A" * 60, "<img src=x onerror=alert(1)>", "1234"]
    glyphsmith.evaluate(
        digit_run, write_set(tmp_path / "data", labels, random_labels(4)), report=tmp_path / "report.html"
    )
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto((tmp_path / "report.html").as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert set(labels[:3]) <= set(page.locator("dd bdi").all_text_contents())
