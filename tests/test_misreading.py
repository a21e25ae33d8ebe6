"""Data is read as its author meant it. What is guessed or passed over is said, and what is ambiguous is refused."""

import gzip
import io
import json
import logging
import os
import re
import subprocess
import sys
import types
import zlib
from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest
import typer
from crops import draw, random_labels, write_set
from folders import put
from loaded import crops_of
from PIL import Image
from shards import encoded, record

import glyphsmith
from glyphsmith import GlyphsmithError
from glyphsmith.data.splitting import split_by_hash

HEIC = Path(__file__).parent / "stored" / "heic" / "4071.heic"
LINE, OTHER = draw("1234", (80, 30)), draw("5678", (80, 30))
CORNERS = [(20, 10), (100, 10), (100, 40), (20, 40)]
SIZE = {"original_width": 200, "original_height": 100}
BOX = {"x": 10, "y": 10, "width": 40, "height": 30, "rotation": 0}


def page_with(line=LINE):
    page = Image.new("L", (200, 100), 0)
    page.paste(line, (20, 10))
    return page


def saved(image, kind, **options):
    # Pillow leaves one format's options on an image, where they trip the next.
    copies = [other.copy() for other in options.pop("append_images", ())]
    for other in copies:
        other.encoderinfo = options.get("of_the_others", {})
    image.copy().save(content := io.BytesIO(), kind, append_images=copies, **options)
    return content.getvalue()


@pytest.fixture
def samples(tmp_path_factory):
    """Each sample's label and pixels, as `convert` writes them."""

    def convert(data, **settings):
        result = glyphsmith.convert(data, tmp_path_factory.mktemp("converted"), settings=settings)
        assert result.problems == []
        rows = (line.split("\t") for line in (result.out / "labels.tsv").read_text(encoding="utf-8").splitlines())
        return [(label, np.asarray(Image.open(result.out / name).convert("L")).tolist()) for name, label in rows]

    return convert


@pytest.fixture
def labels(samples):
    return lambda data, **settings: [label for label, _ in samples(data, **settings)]


def sample(label, image=LINE):
    return label, np.asarray(image).tolist()


def notes_on(data, **settings):
    return " ".join(glyphsmith.check(data, settings=settings).sets[0].notes)


def problems_in(data, **settings):
    return [problem.message for problem in glyphsmith.check(data, settings=settings).problems]


@pytest.mark.parametrize(("name", "separator"), [("labels.tsv", "\t"), ("gt.txt", "\t"), ("a.csv", ",")])
def test_a_typed_label_wins_over_the_files_name(tmp_path, labels, name, separator):
    put(tmp_path, {"20240105_cam2_04821.jpg": LINE, name: f"20240105_cam2_04821.jpg{separator}04821\n"})
    assert labels(tmp_path) == ["04821"]


def test_a_list_that_may_be_mjsynths_names_both_readings(tmp_path, labels):
    put(tmp_path, {"7_cam_4821.jpg": LINE, "gt.txt": "7_cam_4821.jpg 4821\n"})
    with pytest.raises(GlyphsmithError, match=r"label_column=2.*--format mjsynth"):
        labels(tmp_path)
    assert (labels(tmp_path, label_column="2"), labels(tmp_path, format="mjsynth")) == (["4821"], ["cam"])


def test_a_cameras_name_in_the_shape_of_mjsynths_is_no_label(tmp_path, labels):
    with pytest.raises(GlyphsmithError, match="label_regex"):
        labels(put(tmp_path, {"20240105_front_04821.jpg": LINE, "20240105_rear_00007.jpg": OTHER}))


def test_two_folders_that_fit_the_names_are_refused(tmp_path, samples):
    put(tmp_path, {"images/1.png": OTHER, "test/1.png": LINE, "test.txt": "1.png\t1234\n"})
    with pytest.raises(GlyphsmithError, match=r"images/1\.png or .*test/1\.png.*--set images="):
        samples(tmp_path / "test.txt")
    assert samples(tmp_path / "test.txt", images=tmp_path / "test") == [sample("1234")]
    (tmp_path / "images" / "1.png").unlink()
    assert f"taken from {tmp_path / 'test'}" in notes_on(tmp_path / "test.txt")


def test_names_that_fit_two_files_or_share_one_are_problems(tmp_path):
    put(tmp_path, {"1.png": LINE, "1.jpg": OTHER, "a.txt": "1\tA\n", "b.txt": "/mon/1.png\tA\n/tue/1.png\tB\n"})
    assert "with its extension" in problems_in(tmp_path / "a.txt")[0]
    assert ["would be this one file" in message for message in problems_in(tmp_path / "b.txt")] == [True, True]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a.png,yes,\nb.png,no\n", ["yes,", "no"]),
        ("file,text\na.png,yes,\n", ["yes,"]),
        ("a.png;yes;;\nb.png;;\n", ["yes;", ""]),
        ("a.png,yes,,\nb.png,no,\n", ["yes,", "no"]),
    ],
)
def test_a_separator_that_ends_only_some_rows_is_text(tmp_path, labels, content, expected):
    assert labels(put(tmp_path, {"a.png": LINE, "b.png": OTHER, "a.csv": content})) == expected


def test_a_separator_that_ends_every_row_is_an_empty_column_and_said_to_be(tmp_path, labels):
    put(tmp_path, {"a.png": LINE, "b.png": OTHER, "a.csv": "a.png,yes,\nb.png,no,\n"})
    assert (labels(tmp_path), labels(tmp_path, label_column="rest")) == (["yes", "no"], ["yes,", "no,"])
    assert "label_column=rest" in notes_on(tmp_path)


@pytest.mark.parametrize("first", ["a\tAB", "a.png AB", "a.pgn\tAB"])
def test_a_first_row_with_a_slip_is_not_taken_for_a_title(tmp_path, first):
    result = glyphsmith.check(put(tmp_path, {"a.png": LINE, "b.png": OTHER, "labels.tsv": f"{first}\nb.png\tCD\n"}))
    assert result.samples + len(result.problems) == 2


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "file,text,x,y,w,h\np.png,1234,20,10,80,30\n"),
        ("a.csv", "Xmin;Ymin;Xmax;Ymax;Filename;Reading\n20;10;100;40;p.png;1234\n"),
        ("a.csv", f'file,text,points\np.png,1234,"{json.dumps(CORNERS)}"\n'),
        ("a.jsonl", json.dumps({"file": "p.png", "text": "1234", "points": CORNERS})),
        ("a.jsonl", json.dumps({"file": "p.png", "regions": [{"text": "1234", "points": CORNERS}]})),
        (
            "a.json",
            json.dumps(
                {"data_list": [{"img_path": "p.png", "instances": [{"text": "1234", "bbox": [20, 10, 100, 40]}]}]}
            ),
        ),
    ],
)
def test_boxes_in_columns_are_cut_out(tmp_path, samples, name, content):
    put(tmp_path, {"p.png": page_with(), name: content})
    assert samples(tmp_path) == [sample("1234")]
    assert samples(tmp_path, boxes="ignore") == [sample("1234", page_with())]


def test_a_box_of_four_bare_numbers_needs_its_meaning(tmp_path, samples):
    table = pyarrow.table({"image": [saved(page_with(), "PNG")], "text": ["1234"], "bbox": [[20, 10, 80, 30]]})
    pyarrow.parquet.write_table(table, tmp_path / "a.parquet")
    with pytest.raises(GlyphsmithError, match="boxes=xywh or --set boxes=xyxy"):
        samples(tmp_path)
    assert samples(tmp_path, boxes="xywh") == [sample("1234")]


def test_boxes_that_cannot_be_cut_are_named_and_those_that_were_cut_already_are_not(tmp_path):
    rows = "a.png,A,500,300,80,30\na.png,B,500,300,70,20\na.png,C,0.1,0.1,0.5,0.5\n"
    result = glyphsmith.check(put(tmp_path, {"a.png": LINE, "a.csv": f"file,text,x,y,w,h\n{rows}"}))
    assert [(problem.label, "boxes=ignore" in problem.message) for problem in result.problems] == [
        ("B", True),
        ("C", True),
    ]


def test_linked_folders_are_followed_once(tmp_path, labels, cli):
    put(tmp_path, {"data/cat/1.png": LINE, "data/dog/1.png": LINE, "elsewhere/1.png": OTHER})
    (tmp_path / "data" / "owl").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "data" / "cat" / "up").symlink_to(tmp_path / "data")
    assert labels(tmp_path / "data") == ["cat", "dog", "owl"]
    result = cli("read", "mini", put(tmp_path / "data", {"scan.pdf": "x", "labels.txt": ""}), "--no-whole")
    assert len(result.stdout.splitlines()) == 3
    assert re.findall(r"cat/up|scan\.pdf|labels\.txt", result.stderr) == ["cat/up", "scan.pdf"]


def test_shards_are_found_at_any_depth(tmp_path, labels):
    for name, label in (("ST", "1"), ("MJ/a/b/c", "2")):
        glyphsmith.convert(write_set(tmp_path / label, [label]), tmp_path / "all" / name, to="lmdb")
    assert labels(tmp_path / "all") == ["2", "1"]


def test_files_about_one_image_and_a_tools_bookkeeping_are_no_lists(tmp_path, labels):
    files = {"0.png": LINE, "0.txt": "0 0.5 0.5 0.2 0.1\n", "fileState.txt": "0.png\t1\n", "a.csv": "0.png,1234\n"}
    assert labels(put(tmp_path, files)) == labels(tmp_path / "*") == ["1234"]


def test_label_files_that_are_passed_over_are_named(tmp_path):
    put(
        tmp_path,
        {"a/AB.png": LINE, "a/labels.xlsx": "x", "b/a.png": LINE, "b/labels.tsv": "a.png\t1", "b/c.csv": "a.png,2"},
    )
    assert "labels.xlsx" in notes_on(tmp_path / "a")
    assert "c.csv" in notes_on(tmp_path / "b")


def test_heic_is_read_upright(tmp_path, cli):
    put(tmp_path, {"data/4071.HEIC": HEIC.read_bytes()})
    assert cli("read", "mini", "data").stdout.split("\t")[1] == "4071"
    assert [file.suffix for file in sorted(glyphsmith.convert(tmp_path / "data", tmp_path / "out").out.iterdir())] == [
        ".heic",
        ".tsv",
    ]


def test_heic_without_its_extra_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "pi_heif", None)
    with pytest.raises(GlyphsmithError, match=r'pip install "\.\[heic\]"'):
        glyphsmith.Reader("mini").read(HEIC)


def test_several_pages_are_refused_a_thumbnail_is_no_page_and_an_animation_is_said():
    reader = glyphsmith.Reader("mini")
    with pytest.raises(GlyphsmithError, match="has 2 pages"):
        reader.read(saved(LINE, "TIFF", save_all=True, append_images=[OTHER]))
    as_thumbnail = {"tiffinfo": {254: 1}}
    assert reader.read(saved(LINE, "TIFF", append_images=[OTHER], of_the_others=as_thumbnail)).text == "1234"
    assert "first frame" in reader.read(saved(LINE, "GIF", save_all=True, append_images=[OTHER])).hint


@pytest.mark.parametrize(("scale", "offset", "kind"), [(1 / 230, 0, "f4"), (1 / 128, -1, "f4"), (0.5, 7000, "u2")])
def test_an_unusual_range_of_values_is_stretched_and_said(tmp_path, scale, offset, kind):
    content = saved(Image.fromarray((np.asarray(LINE) * scale + offset).astype(kind)), "TIFF")
    reading = glyphsmith.Reader("mini").read(content)
    assert reading.text == "1234"
    assert "is taken for black" in reading.hint
    assert "is taken for black" in notes_on(put(tmp_path, {"a.tif": content, "labels.tsv": "a.tif\t1\n"}))


@pytest.mark.parametrize(
    "files",
    [
        {"Line.png": LINE, "line.GT.TXT": "1234"},
        {"a.png": LINE, "a.png.gt.txt": "1234"},
        {"a.png": LINE, "labels.json": '{"a": "1234"}'},
        {"a.bmp": LINE, "labels.jsonl": '{"file": "a", "text": "1234"}'},
        {"a.png": LINE, "gt.txt": "a 1234\n"},
    ],
    ids=lambda files: list(files)[1],
)
def test_every_format_makes_the_same_allowances_for_names(tmp_path, samples, files):
    assert samples(put(tmp_path, files)) == [sample("1234")]


def alto(line, page='WIDTH="200" HEIGHT="100"', block="", unit="pixel", image="p.png"):
    return (
        f"<alto><Description><MeasurementUnit>{unit}</MeasurementUnit><fileName>{image}</fileName></Description>"
        f"<Page {page}><TextBlock {block}>{line}</TextBlock></Page></alto>"
    )


def alto_line(parts='<String CONTENT="1234"/>', box='HPOS="20" VPOS="10" WIDTH="80" HEIGHT="30"'):
    return f"<TextLine {box}>{parts}</TextLine>"


def page_xml(text="<TextEquiv><Unicode>1234</Unicode></TextEquiv>", corners=CORNERS, region="", image="p.png"):
    return (
        f'<PcGts><Page imageFilename="{image}" imageWidth="200" imageHeight="100"><TextRegion {region}><TextLine>'
        f'<Coords points="{" ".join(f"{x},{y}" for x, y in corners)}"/>{text}</TextLine></TextRegion></Page></PcGts>'
    )


def strings(*parts):
    return "".join(part if part.startswith("<") else f'<String CONTENT="{part}"/>' for part in parts)


@pytest.mark.parametrize(
    ("content", "label"),
    [
        (alto(alto_line(strings("Yes", ",", "<SP/>", "sir"))), "Yes, sir"),
        (alto(alto_line(strings("a", "exam", '<HYP CONTENT="\u00ad"/>'))), "a exam-"),
        (
            alto(
                alto_line(
                    '<String CONTENT="12" HPOS="20" VPOS="10" WIDTH="30" HEIGHT="20"/>'
                    '<String CONTENT="34" HPOS="60" VPOS="15" WIDTH="40" HEIGHT="25"/>',
                    box="",
                )
            ),
            "12 34",
        ),
        (
            page_xml(
                '<Word><TextEquiv index="10"><Unicode>no</Unicode></TextEquiv>'
                '<TextEquiv index="2"><Unicode>yes</Unicode></TextEquiv></Word>'
            ),
            "yes",
        ),
        (page_xml(image="file:///old/a%20folder/%70.png"), "1234"),
    ],
    ids=["SP", "HYP", "geometry on strings", "index of a word", "URL"],
)
def test_a_lines_text_and_place_follow_the_formats_spec(tmp_path, samples, content, label):
    assert samples(put(tmp_path, {"p.png": page_with(), "a.xml": content})) == [sample(label)]


def test_alto_in_tenths_of_millimetres_needs_the_pages_size(tmp_path):
    put(tmp_path, {"p.png": page_with(), "a.xml": alto(alto_line(), page="", unit="mm10")})
    assert "measures in mm10" in problems_in(tmp_path)[0]


@pytest.mark.parametrize(
    "content",
    [
        alto(alto_line(box='HPOS="20" VPOS="10" WIDTH="30" HEIGHT="80"'), block='ROTATION="90"'),
        page_xml(corners=[(20, 10), (50, 10), (50, 90), (20, 90)], region='orientation="90"'),
        page_xml(corners=[(20, 10), (50, 10), (50, 90), (20, 90)], region='orientation="-90" readingOrientation="180"'),
    ],
    ids=["ROTATION", "orientation", "readingOrientation"],
)
def test_a_blocks_angle_turns_its_lines(tmp_path, samples, content):
    put(tmp_path, {"p.png": page_with(LINE.rotate(90, expand=True)), "a.xml": content})
    assert samples(tmp_path) == [sample("1234")]


def test_alto_gets_the_page_of_a_tiff_that_it_describes(tmp_path, samples):
    book = saved(page_with(OTHER), "TIFF", save_all=True, append_images=[page_with()])
    put(tmp_path, {"book.tif": book, "a.xml": alto(alto_line(), 'PHYSICAL_IMG_NR="2"', image="book.tif")})
    assert samples(tmp_path) == [sample("1234")]
    assert "has 2 pages" in problems_in(put(tmp_path, {"a.xml": page_xml(image="book.tif")}))[0]


def test_pages_find_their_images_in_a_folder_beside_theirs(tmp_path, samples):
    assert samples(put(tmp_path, {"images/p.png": page_with(), "page/a.xml": page_xml()})) == [sample("1234")]


def test_what_lies_outside_four_corners_is_painted_over(tmp_path, samples):
    put(tmp_path, {"p.png": page_with(), "a.xml": page_xml(corners=[(20, 10), (100, 10), (100, 50), (20, 35)])})
    ((_, pixels),) = samples(tmp_path)
    assert np.min(np.array(pixels)[33:, :20]) > 200


def test_pages_of_two_splits_are_not_pooled(tmp_path, labels):
    for split in ("train", "test"):
        put(tmp_path / split, {"p.png": page_with(), "page/p.xml": page_xml().replace("1234", split)})
    with pytest.raises(GlyphsmithError, match="several splits") as raised:
        labels(tmp_path)
    assert labels(re.search("'(.*)'", str(raised.value))[1]) == ["train"]


def test_the_glob_that_a_refusal_suggests_matches(tmp_path, labels):
    for split in ("train", "test"):
        glyphsmith.convert(write_set(tmp_path / split, [split]), tmp_path / "hub" / "data" / f"{split}-00000.parquet")
    with pytest.raises(GlyphsmithError, match="several splits") as raised:
        labels(tmp_path / "hub")
    assert labels(re.search("'(.*)'", str(raised.value))[1]) == ["train"]


def test_a_page_that_is_described_twice_is_refused(tmp_path, labels):
    put(tmp_path, {"p.png": page_with(), "page/p.xml": page_xml(), "alto/p.xml": alto(alto_line())})
    with pytest.raises(GlyphsmithError, match=r"same lines.*--format alto"):
        labels(tmp_path)
    assert labels(tmp_path, format="alto") == labels(tmp_path, format="page") == ["1234"]


def test_copies_of_one_line_stay_on_one_side_of_the_split(tmp_path):
    for number, text in enumerate(random_labels(20)):
        page, wider = (
            page_with(draw(text, (80, 30))),
            alto_line(strings(text), 'HPOS="18" VPOS="9" WIDTH="84" HEIGHT="32"'),
        )
        put(tmp_path, {f"{number}.png": page, f"alto/{number}.xml": alto(wider, image="")})
        put(tmp_path, {f"page/{number}.xml": page_xml(image="").replace("1234", text)})
        put(tmp_path / "pairs", {f"{number}.bin.png": draw(text), f"{number}.nrm.png": draw(text, seed=1)})
        put(tmp_path / "pairs", {f"{number}.gt.txt": text})
    data = [tmp_path / name for name in ("page", "alto", "pairs")]
    samples = [page for path in data for page in crops_of(path, opened="all").pages]
    for by_page in (False, True):
        held_out = split_by_hash(samples, 0.4, by_page=by_page).valid_pages
        lines = [re.sub(r"\.(bin|nrm)", "", item.name) for item in held_out]
        assert {lines.count(line) for line in lines} == {2}


def task(name, *texts):
    results = [{**SIZE, "id": str(key), "value": BOX | {"text": [text]}} for key, text in enumerate(texts)]
    return {"annotations": [{"result": results}], "data": {"ocr": name}}


def flat(number, text=None, control="region", **fields):
    labelled = {control: [BOX | SIZE], "words": text} if text else {}
    return {"ocr": "/data/upload/1/p.png", "id": number, "annotator": 1, "annotation_id": 1, **labelled, **fields}


def test_an_export_is_found_however_much_its_first_task_holds(tmp_path, labels):
    put(tmp_path, {"p.png": page_with(), "export.json": json.dumps([task("p.png", *["1234"] * 80)], indent=4)})
    assert labels(tmp_path) == ["1234"] * 80


@pytest.mark.parametrize(
    ("tasks", "note"),
    [
        ([flat(1, "1234")], ""),
        ([{"ocr": "/data/upload/1/p.png", "id": 1}, flat(2, "1234", "bbox")], "tasks without a text"),
        ([flat(1), flat(2, "1234")], "tasks without a text"),
        ([flat(1, "1234", annotation_id=10), flat(1, "old", annotation_id=9), flat(1, annotation_id=11)], "older"),
        ([task("p.png", "1234\n")], "line break"),
    ],
    ids=["another control", "unlabelled first", "cancelled", "older annotation", "trailing newline"],
)
def test_label_studios_exports_give_the_newest_boxes(tmp_path, samples, tasks, note):
    put(tmp_path, {"p.png": page_with(), "export.json": json.dumps(tasks)})
    assert samples(tmp_path) == [sample("1234")]
    assert note in notes_on(tmp_path)


def test_two_uploads_of_one_name_are_not_cut_from_one_file(tmp_path):
    tasks = [task(f"/data/upload/1/{prefix * 8}-p.png", prefix) for prefix in "ab"]
    problems = problems_in(put(tmp_path, {"p.png": page_with(), "export.json": json.dumps(tasks)}))
    assert ["would be this one file" in message for message in problems] == [True, True]


def test_a_ppocrlabel_folder_is_read_as_that_tool_cuts_it(tmp_path, samples):
    page = page_with()
    page.paste(LINE.rotate(-90, expand=True), (150, 10))
    boxes = [
        {"transcription": "anticlockwise", "points": [CORNERS[0], *CORNERS[:0:-1]]},
        {"transcription": "tall", "points": [(150, 10), (180, 10), (180, 90), (150, 90)]},
        {"transcription": "difficult", "points": CORNERS, "difficult": True},
        *({"transcription": mark, "points": CORNERS} for mark in ("NULL", "无法识别")),
    ]
    listed = f"{tmp_path.name}/p.png\t{json.dumps(boxes, ensure_ascii=False)}\n"
    put(tmp_path, {"p.png": page, "Label.txt": listed, "Cache.cach": listed, "fileState.txt": "D:\\a\\p.png\t1\n"})
    put(tmp_path, {"rec_gt.txt": "crop_img/p_crop_0.jpg\tanticlockwise\n"})
    assert samples(tmp_path) == [sample("anticlockwise"), sample("tall")]
    assert "passed over: 3" in notes_on(tmp_path)


def test_paddleocrs_rows_of_several_images_give_a_sample_each(tmp_path, samples):
    put(tmp_path, {"a.png": LINE, "b.png": OTHER, "rec.txt": '["a.png", "b.png"]\t1 2\na.png\t3\n'})
    assert samples(tmp_path) == [sample("1 2"), sample("1 2", OTHER), sample("3")]


def test_a_tfrecord_label_of_several_codes_needs_their_table(tmp_path, labels):
    put(tmp_path, {"data/shard": record({"image": encoded("1"), "label": [7, 11, 3, 0]})})
    assert "--set charset=FILE" in problems_in(tmp_path / "data")[0]
    put(tmp_path, {"codes.txt": "0\t<nul>\n3\tC\n7\tA\n11\tB\n"})
    assert labels(tmp_path / "data", charset=str(tmp_path / "codes.txt")) == ["ABC"]


@pytest.mark.parametrize(
    "compress", [gzip.compress, zlib.compress, lambda whole: gzip.compress(whole[:99]) + gzip.compress(whole[99:])]
)
def test_compressed_shards_are_read_as_far_as_they_are_whole(tmp_path, labels, compress):
    texts = random_labels(30)
    whole = compress(b"".join(record({"image": encoded(text), "label": text}) for text in texts))
    assert labels(put(tmp_path, {"shard-00000": whole})) == texts
    result = glyphsmith.check(put(tmp_path, {"shard-00000": whole[: len(whole) // 2]}))
    assert result.samples > 5
    assert ["cut short" in problem.message for problem in result.problems] == [True]


def test_threads_get_their_own_images_and_leave_no_spool(tmp_path):
    """In a process of its own, whose temporary files are then all from this."""
    for text in ("12", "345678", "90", "2468"):
        table = pyarrow.table({"image": [encoded(text)] * 300, "text": [text] * 300})
        pyarrow.parquet.write_table(table, tmp_path / f"{text}.parquet")
    program = """
import concurrent.futures, gc, glob, glyphsmith, sys
sys.setswitchinterval(1e-5)
with concurrent.futures.ThreadPoolExecutor(4) as pool:
    results = pool.map(glyphsmith.evaluate, ["mini"] * 4, glob.glob("*.parquet"))
print([result.pooled.accuracy for result in results])
gc.collect()
print(glob.glob("glyphsmith-*"))
"""
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    result = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert result.stdout.splitlines() == [str([1.0] * 4), "[]"], result.stderr


def test_a_quoted_glob_is_not_expanded_on_windows(tmp_path, monkeypatch):
    from glyphsmith.cli.main import main

    put(tmp_path, {"test/0": "", "test/1": ""})
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(typer.core, "os", types.SimpleNamespace(**{**vars(os), "name": "nt"}))
    monkeypatch.setattr(sys, "argv", ["glyphsmith", "train", "data", "--valid", "test/*", "--out", "run"])
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr(logging.getLogger("glyphsmith"), "handlers", [])

    def train(data, out, valid, **_):
        raise SystemExit((data, valid))

    monkeypatch.setattr(glyphsmith, "train", train, raising=False)
    with pytest.raises(SystemExit) as raised:
        main()
    assert raised.value.code == ([Path("data")], [Path("test/*")])
