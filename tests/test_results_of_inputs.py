"""Each result of `read --to` belongs to one input, and other tools accept it."""

import hashlib
import json
import os
import shutil
import sqlite3
import zlib
from contextlib import closing
from importlib.resources import files

import cv2
import numpy as np
import pytest
from crops import SENTENCES, draw, page_of
from lxml import etree
from PIL import Image
from test_documents import layout_of, save_book, valid, written

import glyphsmith
from glyphsmith.pipeline import embedded_text


@pytest.fixture
def put(tmp_path):
    """Crops of one size, with one time of writing, as from an archive."""

    def one(name, text):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        draw(text).save(path, "BMP")
        os.utime(path, (1e9, 1e9))
        return path

    return one


@pytest.fixture
def read(cli, tmp_path):
    """What the output folder holds afterwards."""

    def run(*arguments, status=0):
        run.said = cli("read", "mini", *arguments, "--to", "text", "--out", "out", status=status).stderr
        out = tmp_path / "out"
        return {file.relative_to(out).as_posix(): file.read_text().strip() for file in out.rglob("*.txt")}

    return run


def test_a_second_book_with_the_same_names_gets_a_folder_of_its_own(put, read):
    for name, text in (("A/1.bmp", "1111"), ("B/1.bmp", "2222"), ("B/2.bmp", "3333")):
        put(name, text)
    assert read("A") == {"1.txt": "1111"}
    expected = {"1.txt": "1111", "B/1.txt": "2222", "B/2.txt": "3333"}
    assert read("B") == read("A", "B") == expected
    assert read.said.startswith("Read 0 pages")


@pytest.mark.parametrize(("given", "first"), [("s", "jan/1.txt"), ("s/*/*.bmp", "jan/1.txt"), ("s/jan/1.bmp", "1.txt")])
def test_new_inputs_move_no_result(given, first, put, read, tmp_path):
    put("s/jan/1.bmp", "1111")
    assert read(given) == {first: "1111"}
    (tmp_path / "out" / first).write_text("corrected")
    put("s/feb/1.bmp", "2222")
    put("s/jan/1.png", "3333")
    assert read("s") == {first: "corrected", "feb/1.txt": "2222", first.replace(".txt", ".png.txt"): "3333"}


def test_an_input_is_known_by_its_content_wherever_it_is_moved(put, read, tmp_path):
    put("s/1.bmp", "1111")
    read("s")
    put("s/1.bmp", "2222")
    assert read("s") == {"1.txt": "2222"}
    (tmp_path / "out/1.txt").write_text("corrected")
    shutil.copytree(tmp_path / "s", tmp_path / "moved", copy_function=shutil.copyfile)
    shutil.rmtree(tmp_path / "s")
    assert read("moved") == {"1.txt": "corrected"}


def test_names_outlast_the_page_cache_and_a_job_that_starts_at_the_same_time(put, read, tmp_path, monkeypatch):
    put("A/1.bmp", "1111")
    put("B/1.bmp", "2222")
    digest, others = hashlib.file_digest, ["A"]

    def overtaken(*arguments):
        while others:
            read(others.pop())
        return digest(*arguments)

    monkeypatch.setattr(hashlib, "file_digest", overtaken)
    assert read("B") == {"1.txt": "1111", "B/1.txt": "2222"}
    (tmp_path / "out/.glyphsmith-pages.sqlite").unlink()
    assert read("B") == {"1.txt": "1111", "B/1.txt": "2222"}


def test_a_folder_of_the_first_release_keeps_its_names_its_corrections_and_its_pages(put, read, tmp_path):
    model = (files("glyphsmith") / "mini.onnx").read_bytes()
    method = hashlib.sha256(model + b"None False 0.1.0").hexdigest()
    finished, unfinished = put("s/jan/1.bmp", "1111"), put("s/jan/2.bmp", "2222")
    os.utime(unfinished, (2e9, 2e9))
    line = {"id": "line1", "text": "cached", "confidence": 1, "outline": [], "baseline": [], "words": []}
    layout = {"width": 9, "height": 9, "blocks": [{"id": "block1", "outline": [], "lines": [line]}]}
    (tmp_path / "out").mkdir()
    (tmp_path / "out/1.txt").write_text("corrected")
    with closing(sqlite3.connect(tmp_path / "out/.glyphsmith-pages.sqlite", isolation_level=None)) as cache:
        cache.execute(
            "CREATE TABLE pages (input BLOB, number INTEGER, key TEXT, layout BLOB, PRIMARY KEY (input, number))"
        )
        cache.execute("CREATE TABLE written (output BLOB PRIMARY KEY, key TEXT)")
        for file in (unfinished, finished):
            key = hashlib.sha256(
                f"{method} {[(file.stat().st_size, file.stat().st_mtime_ns)] * 2}".encode()
            ).hexdigest()
            row = bytes(file.resolve()), key, zlib.compress(json.dumps(layout).encode())
            cache.execute("INSERT INTO pages VALUES (?, 1, ?, ?)", row)
        cache.execute("INSERT INTO written VALUES (?, ?)", (b"1.txt", f"{key} text"))
    put("other/1.bmp", "3333")
    assert read("other") == {"1.txt": "corrected", "other/1.txt": "3333"}
    assert read("s") == read("s") == {"1.txt": "corrected", "2.txt": "cached", "other/1.txt": "3333"}


def test_results_in_any_folder_are_no_scans_unless_they_are_asked_for(put, read, cli):
    put("s/1.png", "1111")
    cli("read", "mini", "s", "--to", "alto", "--out", "s/alto")
    cli("read", "mini", "s", "--whole", "--draw", "s/drawn")
    assert read("s") == {"1.txt": "1111"}
    assert cli("read", "mini", "s", "--whole", "--json").stdout.count('"file"') == 1
    assert "1.png.jpg" in cli("read", "mini", "s/drawn", "--whole").stdout


def test_drawings_are_named_as_results_are_and_replace_no_other_inputs(put, read, cli, tmp_path):
    put("A/1.bmp", "1111")
    put("B/1.bmp", "2222")
    cli("read", "mini", "A", "--whole", "--draw", "out")
    first = (tmp_path / "out/1.bmp.jpg").read_bytes()
    for _ in range(2):
        cli("read", "mini", "B", tmp_path / "B/1.bmp", "--whole", "--draw", "out")
    assert (tmp_path / "out/1.bmp.jpg").read_bytes() == first != (tmp_path / "out/B/1.bmp.jpg").read_bytes()
    assert read("B", "A") == {"1.txt": "1111", "B/1.txt": "2222"}


def test_another_option_reads_again(put, read):
    put("1.bmp", "1111")
    read("1.bmp")
    read("1.bmp", "--no-language-model")
    assert read.said.startswith("Read 1 page")


def test_the_longest_names_get_results_that_differ(put, read):
    put(f"s/{'字' * 83}a.bmp", "1111")
    put(f"s/{'字' * 83}b.bmp", "2222")
    assert sorted(read("s").values()) == ["1111", "2222"]
    assert len(read("s")) == 2


@pytest.mark.parametrize("change", ["replaced", "removed"])
def test_an_input_that_changes_during_the_job_is_named_and_gives_no_file(change, cli, tmp_path, monkeypatch):
    (tmp_path / "s").mkdir()
    book, other = save_book(tmp_path / "s/a.pdf", resolution=200), save_book(tmp_path / "other.pdf", resolution=100)
    page_of().save(tmp_path / "s/b.png")
    changes = [book.unlink if change == "removed" else lambda: other.replace(book)]

    def meanwhile(batch):
        while changes:
            changes.pop()()

    monkeypatch.setattr(embedded_text, "extract", meanwhile)
    said = cli("read", "mini", "s", "--whole", "--to", "pdf", "--out", "out", status=3).stderr
    assert "a.pdf: it was changed or removed during the job" in said
    assert [file.name for file in tmp_path.glob("out/*.pdf")] == ["b.pdf"]


def test_a_books_pages_replace_no_other_result_and_go_when_it_loses_them(put, cli, tmp_path):
    put("book-0002.png", "4071")
    save_book(tmp_path / "book.tif", [draw(text) for text in ("1111", "2222", "3333")])
    for name in ("book-0002.png", "book.tif"):
        cli("read", "mini", name, "--to", "alto", "--out", "out")
    save_book(tmp_path / "book.tif", [draw(text) for text in ("1111", "3333")])
    cli("read", "mini", "book.tif", "--to", "alto", "--out", "out")
    texts = [etree.parse(file).xpath("string(//@CONTENT)") for file in tmp_path.rglob("out/**/*.xml")]
    assert sorted(texts) == ["1111", "3333", "4071"]


def test_the_image_lies_beside_its_file_under_the_bare_name_and_upright(cli, tmp_path):
    (tmp_path / "s").mkdir()
    draw("4071").save(tmp_path / "s/a.png")
    exif = Image.Exif()
    exif[0x0112] = 6
    draw("4071").rotate(90, expand=True).save(tmp_path / "s/b.jpg", exif=exif)
    for out in ("out", "s"):
        cli("read", "mini", "s/a.png", "--to", "alto", "--out", out)
    assert sorted(file.name for file in tmp_path.glob("s/a*")) == ["a.png", "a.xml"]
    cli("read", "mini", "s", "--to", "alto", "--out", "out")
    assert [etree.parse(tmp_path / f"out/{name}.xml").findtext(".//{*}fileName") for name in "ab"] == ["a.png", "b.jpg"]
    assert (tmp_path / "out/a.png").read_bytes() == (tmp_path / "s/a.png").read_bytes()
    assert Image.open(tmp_path / "out/b.jpg").size == draw("4071").size


def test_transkribus_gets_its_version_of_page_in_its_folder(cli, tmp_path):
    page_of().save(tmp_path / "a.png")
    cli("read", "mini", "a.png", "--whole", "--to", "transkribus", "--out", "out")
    content = (tmp_path / "out/page/a.xml").read_bytes()
    assert etree.QName(etree.fromstring(content)).namespace.endswith("/2013-07-15")
    assert valid(content.replace(b"2013-07-15", b"2019-07-15")).find("{*}Page").get("imageFilename") == "a.png"
    assert (tmp_path / "out/a.png").is_file()
    assert glyphsmith.evaluate("mini", tmp_path / "out", whole=True).whole.pages.cer == 0


def points_of(element):
    return np.array([own.split(",") for own in element.get("points").split()], np.float32)


def test_each_part_of_a_page_lies_within_its_parent_also_where_the_image_ends(cli, tmp_path):
    page = page_of(SENTENCES, (400, 230)).rotate(5, Image.Resampling.BICUBIC, fillcolor=255).crop((26, 22, 400, 230))
    page.resize((2 * page.width, 2 * page.height), Image.Resampling.BICUBIC).save(tmp_path / "a.png")
    cli("read", "mini", "a.png", "--whole", "--to", "page", "--out", "out")
    root = valid((tmp_path / "out/a.xml").read_bytes())
    assert len(root.findall(".//{*}TextLine")) == 6
    for part in root.iter("{*}TextLine", "{*}Word", "{*}Baseline"):
        own = points_of(part if "points" in part.attrib else part.find("{*}Coords"))
        around = points_of(part.getparent().find("{*}Coords"))
        assert min(cv2.pointPolygonTest(around, point, True) for point in own.tolist()) > -1.5


def test_ocr_d_gets_right_to_left_words_from_the_left():
    line = valid(written("page", layout_of("שלום עולם", True))).find(".//{*}TextLine")
    assert [own.text for own in line.iter("{*}Unicode")] == ["עולם", "שלום", "שלום עולם"]


ALTO = """<alto xmlns="http://www.loc.gov/standards/alto/ns-v4#"><Layout><Page WIDTH="400" HEIGHT="130"><TextBlock>
<TextLine HPOS="15" VPOS="16" WIDTH="90" HEIGHT="28" CS="true">
<String CONTENT="bar" SUBS_TYPE="HypPart1" SUBS_CONTENT="barbonr"/><HYP CONTENT="-"/></TextLine>
<TextLine HPOS="15" VPOS="48" WIDTH="160" HEIGHT="28">
<String CONTENT="bonr" SUBS_TYPE="HypPart2" SUBS_CONTENT="barbonr"/>
<String CONTENT="Dr." SUBS_TYPE="Abbreviation" SUBS_CONTENT="Doctor"/></TextLine></TextBlock></Page></Layout></alto>"""
PAGE = """<PcGts><Page imageFilename="a.png" imageWidth="400" imageHeight="130"><TextRegion id="r">
<TextLine id="l" custom="readingOrder {index:0;} unclear {offset:3; length:4;}">
<Coords points="15,48 175,48 175,76 15,76"/></TextLine></TextRegion></Page></PcGts>"""


def test_filled_lines_keep_nothing_that_describes_their_old_text(cli, tmp_path):
    page_of(["Har-", "bour and the mill"]).save(tmp_path / "a.png")
    for to, content in (("alto", ALTO), ("page", PAGE)):
        (tmp_path / "a.xml").write_text(content)
        cli("read", "mini", "a.xml", "--to", to, "--out", to)
    alto = etree.parse(tmp_path / "alto/a.xml")
    assert alto.xpath("//@SUBS_CONTENT | //@CS") == ["Harbour", "Harbour"]
    assert alto.xpath("//@SUBS_TYPE") == ["HypPart1", "HypPart2"]
    assert etree.parse(tmp_path / "page/a.xml").xpath("//@custom") == ["readingOrder {index:0;}"]


def test_evaluation_reads_the_page_that_a_label_names(tmp_path):
    save_book(tmp_path / "book.tif")
    rows = [{"file": "book.tif", "page": page, "regions": [{"text": SENTENCES[page - 1]}]} for page in (3, 1)]
    (tmp_path / "labels.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    assert glyphsmith.evaluate("mini", tmp_path, whole=True).whole.end_to_end.recall == 1
