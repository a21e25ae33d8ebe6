"""`export --web`: a static site, in a real browser."""

import csv
import io
import shutil
from functools import partial

import numpy as np
import pytest
from crops import draw, photograph, scene
from hands import USES, saved
from PIL import Image
from playwright.sync_api import expect
from programs import EXAMPLES
from servers import served

import glyphsmith
from glyphsmith.core.messages import RefusedError
from glyphsmith.standalone.site import runtime_files

PACKAGE = EXAMPLES / "node_modules" / "onnxruntime-web"
export_mini = partial(glyphsmith.export, "mini", language_model=False)


@pytest.fixture
def sites(made_once):
    """The first downloads the pinned runtime."""

    def make(folder):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
            export_mini(web=folder / "whole", whole=True)
        export_mini(web=folder / "crops", runtime=PACKAGE)

    return made_once("sites", make)


@pytest.mark.also_narrow
def test_it_reads_chosen_images_and_asks_nothing_of_other_sites(page, sites, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    photo = scene([("Harbour", (160, 60, 0)), ("4071", (160, 160, 0))])
    photo.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "<b>a.jpg", exif=exif, quality=95)
    (tmp_path / "junk.png").write_text("no image")
    scene([]).save(tmp_path / "empty.png")
    requests = []
    page.context.on("request", lambda request: requests.append(request.url))
    with served(sites) as root:
        page.goto(f"{root}whole/")
        expect(page.locator("#camera")).to_be_enabled()
        page.set_input_files("#files", [tmp_path / name for name in ("junk.png", "empty.png", "<b>a.jpg")])
        expect(page.locator("#results bdi")).to_have_text(["Harbour", "4071"])
    for words in ("<b>a.jpg", "No text was found", "cannot open it as an image"):
        expect(page.locator("#results")).to_contain_text(words)
    corners = page.locator("#results polygon").first.get_attribute("points").replace(",", " ").split()
    assert np.array(corners, float).reshape(4, 2).mean(axis=0) == pytest.approx((160, 60), abs=4)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert requests
    assert all(url.startswith((f"{root}whole/", "data:")) for url in requests)


def test_the_module_reads_as_python_does_also_light_ink_on_nothing(page, sites, tmp_path):
    ink = draw("Harbour 47").point(lambda level: 255 * (level < 128))
    Image.merge("LA", [Image.new("L", ink.size, 255), ink]).save(tmp_path / "a.png")
    script = """async (bytes) => {
        const reader = await (await import("./glyphsmith.js")).Reader.load(), file = new Blob([new Uint8Array(bytes)]);
        const readings = await Promise.all([reader.read(file), reader.read(file)]);
        await reader.close();
        return readings;
    }"""
    with served(sites / "crops") as root:
        page.goto(root)
        (first,), (second,) = page.evaluate(script, list((tmp_path / "a.png").read_bytes()))
    expected = glyphsmith.Reader("mini").read(tmp_path / "a.png")
    assert first == second
    assert (first["text"], first["confidence"]) == ("Harbour 47", pytest.approx(expected.confidence, abs=0.01))
    assert first["points"] == [[0, 0], [ink.width, 0], [ink.width, 32], [0, 32]]


@pytest.mark.parametrize("use", USES)
def test_it_shows_what_it_is_reading_doubts_a_photograph_and_saves_all(page, use, sites, tmp_path):
    draw("4071").save(tmp_path / "crop.png")
    photograph("47").save(tmp_path / "photo.png")
    with served(sites / "crops") as root:
        page.goto(root)
        expect(page.locator("#camera")).to_be_enabled()
        page.evaluate("""() => {
            const [decode, gate] = [createImageBitmap, new Promise((open) => (window.goOn = open))];
            window.createImageBitmap = (...given) => gate.then(() => decode(...given));
        }""")
        page.set_input_files("#files", [tmp_path / "crop.png", tmp_path / "photo.png"])
        expect(page.locator(".result")).to_have_text(["crop.pngReading…", "photo.pngWaiting…"])
        page.evaluate("goOn()")
        expect(page.locator("#counts")).to_have_text("2 of 2 done, 1 to check")
        expect(page.locator(".result").last).to_contain_text("one text that fills the image")
        crop, photo = csv.DictReader(io.StringIO(saved(page.get_by_role("button", name="CSV"), use)))
    assert (crop["file"], crop["text"], float(crop["confidence"]) > 0.9) == ("crop.png", "4071", True)
    assert float(photo["confidence"]) <= 0.1
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_it_reads_a_phones_50_megapixels(page, sites, tmp_path):
    scene([("4071", (6000, 1500, 0))], size=(8160, 6144), type_size=400).save(tmp_path / "a.jpg")
    with served(sites / "whole") as root:
        page.goto(root)
        page.set_input_files("#files", [tmp_path / "a.jpg"])
        expect(page.locator("#results bdi")).to_have_text(["4071"])
    corners = page.locator("#results polygon").get_attribute("points").replace(",", " ").split()
    assert np.array(corners, float).reshape(4, 2).mean(axis=0) == pytest.approx((6000, 1500), abs=60)


@pytest.mark.parametrize(
    "name",
    [
        "onnxruntime.wasm",
        *(
            pytest.param(name, marks=pytest.mark.full_size)
            for name in ("model.json", "model-standalone.onnx", "glyphsmith.js")
        ),
    ],
)
def test_a_site_that_lacks_a_file_names_it(page, sites, tmp_path, name):
    site = shutil.copytree(sites / "crops", tmp_path / "site", ignore=shutil.ignore_patterns(name))
    draw("4071").save(tmp_path / "a.png")
    said = f"The model did not load. The site lacks {name}. Copy the whole exported folder again, and reload."
    with served(site) as root:
        page.goto(root)
        expect(page.locator("#status")).to_have_text(said)
        page.set_input_files("#files", [tmp_path / "a.png"])
        expect(page.locator(".result .bad")).to_have_text(said)


@pytest.mark.parametrize(("site", "type_size"), [("whole", 24), pytest.param("crops", 52, marks=pytest.mark.full_size)])
def test_it_reads_the_camera(screen, sites, tmp_path, site, type_size):
    """In Chromium whatever the screen, since Firefox's simulated camera takes no picture of ours."""
    picture = scene([("Harbour", (160, 120, 0))], type_size=type_size).tobytes() + b"\x80" * (320 * 120)
    (video := tmp_path / "camera.y4m").write_bytes(b"YUV4MPEG2 W320 H240 F5:1 C420\n" + 2 * (b"FRAME\n" + picture))
    flags = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
    with (
        served(sites / site) as root,
        screen.chromium_with(*flags, f"--use-file-for-fake-video-capture={video}") as other,
        other.new_page() as page,
    ):
        page.goto(root)
        page.click("#camera")
        expect(page.locator("#live bdi")).to_have_text(["Harbour"])
        page.get_by_text("Stop the camera").click()
        expect(page.locator("#live")).to_be_hidden()


def test_a_site_is_written_again_but_never_over_other_files(tmp_path):
    options = {"web": tmp_path, "runtime": PACKAGE}
    (tmp_path / "notes.txt").write_text("mine")
    for _ in range(2):
        assert export_mini(**options) == tmp_path
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(RefusedError, match=r"index\.html already exists"):
        export_mini(**options)
    assert (tmp_path / "index.html").read_text() == (tmp_path / "notes.txt").read_text() == "mine"


def test_the_runtime_is_the_pinned_one_or_the_users_own(sites, tmp_path, monkeypatch):
    (archive,) = sites.glob("cache/glyphsmith/*.tgz")
    assert runtime_files(archive) == runtime_files(PACKAGE)
    forged = tmp_path / "onnxruntime-web" / "-" / archive.name
    forged.parent.mkdir(parents=True)
    forged.write_bytes(archive.read_bytes()[:1000])
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    with served(tmp_path) as root:
        for registry, cause in ((root, "wrong checksum"), (f"{root}elsewhere", "Cannot download.*--runtime")):
            monkeypatch.setenv("NPM_CONFIG_REGISTRY", registry)
            with pytest.raises(RefusedError, match=cause):
                export_mini(web=tmp_path / "site")
    for wrong in (forged, tmp_path):
        with pytest.raises(RefusedError, match="no whole copy of onnxruntime-web"):
            export_mini(web=tmp_path / "site", runtime=wrong)
    assert not (tmp_path / "site").exists()
    assert not (tmp_path / "cache").exists()
