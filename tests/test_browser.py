"""The reading page and the report, in a browser."""

import io
import shlex

import httpx
import pytest
from crops import SENTENCES, draw, page_of, random_labels, scene, write_set
from PIL import Image
from playwright.sync_api import expect
from servers import started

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
    expect(service.locator(".result .bad").last).to_contain_text("<i>.png: Cannot read the image")


def test_rows_that_wait_have_their_names(service, tmp_path):
    folder = write_set(tmp_path / "crops", random_labels(6))
    service.evaluate("window.fetch = () => new Promise(() => {}); null")
    service.set_input_files("#files", sorted(folder.glob("*.png")))
    expect(service.locator(".result")).to_contain_text([f"{number:03}.png" for number in range(6)])


def test_tiff_and_transparent_crops_can_be_seen_in_the_dark(service, tmp_path):
    draw("4071").save(tmp_path / "a.tif")
    ink = Image.new("RGBA", draw("4071").size)
    ink.putalpha(draw("4071").point(lambda grey: 255 * (grey < 128)))
    ink.save(tmp_path / "b.png")
    service.set_input_files("#files", [tmp_path / "a.tif", tmp_path / "b.png"])
    expect(service.locator(".result .text")).to_have_text(["4071", "4071"])
    expect(service.locator(".result img")).to_have_count(2)
    for picture in service.locator(".result img").all():
        assert picture.evaluate("picture => picture.naturalHeight") == 32
        # Black and white ink both show on this, whatever the page's colours.
        expect(picture).to_have_css("background-color", "rgb(170, 170, 170)")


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


def test_the_services_page_shows_a_pdfs_pages_and_saves_their_text(service, screen, tmp_path):
    first, second = (page_of([line], (400, 64)) for line in SENTENCES[:2])
    first.save(tmp_path / "a.pdf", save_all=True, append_images=[second], resolution=200)
    service.set_input_files("#files", [tmp_path / "a.pdf"])
    expect(service.locator(".page")).to_have_text(SENTENCES[:2])
    if screen.name == "chromium":
        with service.expect_download() as download:
            service.get_by_role("button", name="Text").click()
        text = download.value.path().read_text()
    else:
        # Firefox's driver does not report this kind of download.
        service.evaluate("URL.createObjectURL = (blob) => ((window.saved = blob), '#'); null")
        service.get_by_role("button", name="Text").click()
        text = service.wait_for_function("() => window.saved").evaluate("blob => blob.text()")
    assert text == "\n\f".join(SENTENCES[:2]) + "\n"


def test_a_report_fits_a_narrow_screen_with_any_script(page, digit_run, tmp_path):
    labels = ["رقم 12-34 " * 12, "皖A" * 60, "<img src=x onerror=alert(1)>", "1234"]
    glyphsmith.evaluate(
        digit_run, write_set(tmp_path / "data", labels, random_labels(4)), report=tmp_path / "report.html"
    )
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto((tmp_path / "report.html").as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert set(labels[:3]) <= set(page.locator("dd bdi").all_text_contents())
