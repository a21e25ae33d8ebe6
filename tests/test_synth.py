import re
from collections import Counter
from random import Random

import cv2
import numpy as np
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, features

import glyphsmith
from glyphsmith.core.messages import RefusedError
from glyphsmith.synth.context import RenderContext
from glyphsmith.synth.fonts import Font, FontPicker, system_fonts
from glyphsmith.synth.renderer import STYLES, Renderer
from glyphsmith.synth.texts import from_pattern
from glyphsmith.synth.typesetting import LAYOUTS, Typesetter, arrange
from glyphsmith.text.patterns import random_matches

# Glyphs are bars, told apart by their heights. None is a glyph without an outline.
BARS = {"A": 700, "B": 500, "C": None, "ب": 200, "ا": 700}


def write_font(path, bars=BARS, family="Bars"):
    """The initial form of beh is taller than its isolated one."""
    heights = {".notdef": 650, "space": None, "beh.init": 450} | {f"uni{ord(c):04X}": h for c, h in bars.items()}
    glyphs = {}
    for name, height in heights.items():
        pen = TTGlyphPen(None)
        if height:
            pen.moveTo((100, 0))
            for point in ((100, height), (400, height), (400, 0)):
                pen.lineTo(point)
            pen.closePath()
        glyphs[name] = pen.glyph()
    builder = FontBuilder(1000)
    builder.setupGlyphOrder(list(glyphs))
    builder.setupCharacterMap({32: "space"} | {ord(char): f"uni{ord(char):04X}" for char in bars})
    builder.setupGlyf(glyphs)
    builder.setupHorizontalMetrics(dict.fromkeys(glyphs, (500, 100)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": family, "styleName": "Regular"})
    builder.setupOS2()
    builder.setupPost()
    if "ب" in bars:
        builder.addOpenTypeFeatures("languagesystem arab dflt; feature init { sub uni0628 by beh.init; } init;")
    path.parent.mkdir(parents=True, exist_ok=True)
    builder.save(path)
    return path


pytestmark = pytest.mark.usefixtures("no_fonts_installed")


def labels_of(folder):
    return [line.split("\t")[1] for line in (folder / "labels.tsv").read_text(encoding="utf-8").splitlines()]


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_style_and_layout_draws_with_no_font_installed(style, layout):
    renderer = Renderer(
        from_pattern(r"\d{1,6}|1\.5|-|\.|12 34"), FontPicker(system_fonts()), [style], [layout], height=32
    )
    for number in range(25):
        pixels = renderer.render(number).pixels
        assert (pixels.shape[0], pixels.shape[2], pixels.dtype) == (32, 3, np.uint8)
        assert np.ptp(pixels) > 15


@pytest.mark.parametrize("style", STYLES)
def test_no_crop_clips_its_text(style, monkeypatch):
    """Ink just outside the crop is found by drawing the same view again on a larger canvas."""
    warp, outside = cv2.warpPerspective, []

    def view(ctx, surface, original=RenderContext.view, **options):
        def spy(source, matrix, size):
            moved = np.array([[1, 0, 20], [0, 1, 20], [0, 0, 1]]) @ matrix
            larger = warp(surface.ink, moved, (size[0] + 40, size[1] + 40))
            assert larger.any()
            larger[20:-20, 20:-20] = 0
            outside.append(int(larger.max()))
            return warp(source, matrix, size)

        monkeypatch.setattr(cv2, "warpPerspective", spy)
        return original(ctx, surface, **options)

    monkeypatch.setattr(RenderContext, "view", view)
    texts = from_pattern(r"\d{1,8}" if style == "seven-segment" else r"[fjgQW1|]{1,6}( \w{3}){0,4}")
    renderer = Renderer(texts, FontPicker([Font()]), [style], LAYOUTS)
    for number in range(60):
        renderer.render(number)
    assert len(outside) >= 60
    assert max(outside) == 0


@pytest.mark.parametrize("layout", ["two-row", "curved"])
def test_a_layout_keeps_every_character(layout, tmp_path):
    font = Font(write_font(tmp_path / "bars.ttf"))
    for seed in range(30):
        rng = Random(seed)
        ink, _ = arrange("AB" * (1 + seed % 7), Typesetter([font], "ltr", rng), layout, rng)
        _, _, shapes, _ = cv2.connectedComponentsWithStats((ink > 127).astype(np.uint8))
        assert len(shapes) - 1 == 2 * (1 + seed % 7)
        assert shapes[1:, cv2.CC_STAT_AREA].min() > 0.45 * 0.3 * 0.5 * 48**2


def test_a_seed_gives_the_same_folder_in_another_process(tmp_path, cli_process):
    for name, seed, hashing in (("first", 1, "1"), ("again", 1, "2"), ("other", 2, "1")):
        cli_process(
            "synth", name, "--pattern", r"[^a-z ]{3}\w", "--count", 12, "--seed", seed, env={"PYTHONHASHSEED": hashing}
        )
    assert contents(tmp_path / "first") == contents(tmp_path / "again") != contents(tmp_path / "other")
    assert len(labels_of(tmp_path / "first")) == 12


def test_a_model_learns_from_a_rendered_folder(digit_run, tmp_path):
    data = glyphsmith.render(tmp_path / "data", pattern="[AKX]{4}", styles="print", count=100, height=32)
    assert Image.open(min(data.glob("*.png"))).height == 32
    # It starts from a reader of digits, since the default base reads these crops without any training.
    settings = {"batch_size": 8, "validations": 1, "augment": 0, "learning_rate": 0.003}
    summary = glyphsmith.train(data, tmp_path / "run", base=digit_run, steps=80, settings=settings, progress=False)
    assert summary.before.cer > 0.9
    assert summary.after.cer < 0.15


def test_labels_come_from_the_word_list_or_the_text(tmp_path):
    (tmp_path / "words.txt").write_text("\ufeff007\r\n\r\n  New   York \nNA\n", encoding="utf-8")
    listed = glyphsmith.render(tmp_path / "listed", words=tmp_path / "words.txt", count=30)
    assert set(labels_of(listed)) == {"007", "New York", "NA"}
    prose = " ".join(f"word{number}" for number in range(100))
    (tmp_path / "prose.txt").write_text(prose.replace("7 ", "7\n"), encoding="utf-16")
    lines = labels_of(glyphsmith.render(tmp_path / "lines", text=tmp_path / "prose.txt", count=20))
    assert all(f" {line} " in f" {prose} " for line in lines)
    assert max(line.count(" ") for line in lines) > 2


PARTS = ["A", r"\d", "[B-D]", r"[^\w ]", r"\.", "(x|yz)", "(?:ab)", r"\S", "é", "[א-ג]"]


@given(st.lists(st.tuples(st.sampled_from(PARTS), st.sampled_from(["", "+", "{2}", "{1,3}?"])), min_size=1, max_size=5))
def test_a_patterns_labels_match_it(parts):
    pattern = "^" + "".join(part + repeat for part, repeat in parts) + "$"
    assert re.fullmatch(pattern, from_pattern(pattern)(Random(1)))


@pytest.mark.parametrize("pattern", ["a{1,4}", "a|bc|def|", "[a-d]", "(?i)[ab]"])
def test_a_patterns_alternatives_are_equally_likely(pattern):
    matches, rng = random_matches(pattern), Random(0)
    counts = Counter(matches(rng) for _ in range(2000))
    assert list(counts.values()) == pytest.approx([500] * 4, abs=70)


@pytest.mark.parametrize(
    "pattern", ["[A-", "", " ", r"(a)\1", "(?=a)b", r"[^\s\S]", "a{9999}", "((){999}){99999}", "\t"]
)
def test_a_bad_pattern_is_named(pattern, tmp_path):
    with pytest.raises(RefusedError, match=re.escape(f"The pattern `{pattern}`")):
        glyphsmith.render(tmp_path / "out", pattern=pattern)
    assert not (tmp_path / "out").exists()


def test_a_font_covers_only_what_it_can_truly_draw(tmp_path):
    font = Font(write_font(tmp_path / "bars.ttf", BARS | {"D": 650}))
    assert font.covers("AB A")
    # Without an outline, drawn as the missing-glyph box, and not mapped.
    assert [font.covers(char) for char in "CDE"] == [False] * 3
    assert not Font().covers("漢")


def test_texts_that_a_font_lacks_are_left_out_and_named(tmp_path, cli):
    write_font(tmp_path / "bars.ttf")
    (tmp_path / "words.txt").write_text("AB\nBA\nAA\nBB\nAZ\n")
    result = cli("synth", "out", "--words", "words.txt", "--font", "bars.ttf", "--count", 40)
    assert set(labels_of(tmp_path / "out")) == {"AB", "BA", "AA", "BB"}
    assert all(part in result.stderr for part in ("bars.ttf", '"AZ"', "1 (Z)"))


def test_the_systems_fonts_are_found_and_damaged_ones_passed_over(tmp_path):
    write_font(tmp_path / "share/fonts/deep/bars.ttf", {"漢": 700})
    write_font(tmp_path / "share/fonts/pictures.ttf", family="Bar Dingbats")
    (tmp_path / "share/fonts/damaged.otf").write_bytes(b"OTTO nothing")
    assert [font.family for font in system_fonts()][1:] == ["Bars"]
    assert set(labels_of(glyphsmith.render(tmp_path / "out", pattern="漢", count=5))) == {"漢"}


def test_arabic_is_shaped_and_runs_from_the_right_or_is_refused(tmp_path):
    """Both outcomes are right. Which one is due depends on whether this machine has FriBiDi."""
    ctx = RenderContext("با", "line", 48, "rtl", FontPicker([Font(write_font(tmp_path / "bars.ttf"))]), Random(0))
    if not features.check("raqm"):
        with pytest.raises(RefusedError, match="FriBiDi"):
            ctx.typesetter({"plain": 1})(ctx.text)
        return
    heights = (ctx.typesetter({"plain": 1})(ctx.text) > 127).sum(axis=0)
    assert heights[heights > 0][[0, -1]] == pytest.approx([0.7 * 48, 0.45 * 48], abs=1.5)


def test_text_that_needs_shaping_is_refused_without_the_shaper(tmp_path, monkeypatch):
    monkeypatch.setattr(features, "check", lambda feature: False)
    with pytest.raises(RefusedError, match="Install FriBiDi"):
        glyphsmith.render(tmp_path / "out", pattern="با", fonts=write_font(tmp_path / "bars.ttf"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "exactly one of"),
        (["--pattern", "A", "--words", "empty.txt"], "exactly one of"),
        (["--words", "empty.txt"], "empty.txt is empty"),
        (["--text", "empty.txt"], "empty.txt is empty"),
        (["--words", "missing.txt"], "Cannot read missing.txt"),
        (["--pattern", "Z", "--font", "bars.ttf"], "missing from bars.ttf: 1 (Z)"),
        (["--pattern", "A", "--font", "empty.txt"], "empty.txt is not a font"),
        (["--pattern", "A", "--font", "missing.ttf"], "no font at missing.ttf"),
        (["--pattern", "W", "--style", "seven-segment"], "cannot show: 1 (W)"),
        (["--pattern", "A", "--style", "neon"], "no style `neon`"),
        (["--pattern", "A", "--count", "0"], "at least one"),
    ],
)
def test_a_bad_request_is_refused_before_anything_is_written(arguments, message, tmp_path, cli):
    (tmp_path / "empty.txt").write_text(" \n\n")
    write_font(tmp_path / "bars.ttf")
    assert message in cli("synth", "out", *arguments, status=2).stderr
    assert not (tmp_path / "out").exists()


def test_a_folder_with_files_is_left_alone(tmp_path):
    (tmp_path / "labels.tsv").write_text("mine")
    with pytest.raises(RefusedError, match="not an empty folder"):
        glyphsmith.render(tmp_path, pattern="A")
    assert (tmp_path / "labels.tsv").read_text() == "mine"
