"""Labels are read as their tool meant them, or are refused by their true name."""

import json
import tempfile
from pathlib import Path

import pytest
from folders import put
from formats.box_tools import LEVEL, TILTED, coco_text, flat, photo, photos, voc_text
from formats.workbooks import excel, open_document, zipped
from PIL import Image

import glyphsmith
from glyphsmith.core.messages import RefusedError

BOX = "0.3 0.25 0.4 0.3"
CORNERS = [f"{x / 200} {y / 100}" for x, y in LEVEL]
ORIENTED = " ".join(f"{x / 200} {y / 100}" for x, y in TILTED)
LOW = "0.7 0.7 0.2 0.2", ((120, 60), (160, 60), (160, 80), (120, 80))


def joined(separator, corners):
    return separator.join(map(str, flat(corners)))


def converted(data, whole=False, **settings):
    """The lines that `convert` writes, and the rows that it names."""
    with tempfile.TemporaryDirectory() as out:
        problems = glyphsmith.convert(data, out, whole=whole, settings=settings).problems
        return Path(out, "labels.jsonl" if whole else "labels.tsv").read_text("utf-8").splitlines(), problems


def regions(data, **settings):
    """Each as its text, its corners, and True if it is ignored."""
    lines, problems = converted(data, whole=True, **settings)
    assert not problems
    found = [region for line in lines for region in json.loads(line)["regions"]]
    return [(r["text"], tuple(map(tuple, r.get("points", ()))), *[True] * r.get("ignore", False)) for r in found]


def texts(data, **settings):
    lines, problems = converted(data, **settings)
    assert not problems
    return [line.split("\t")[1] for line in lines]


def with_photo(folder, name, content):
    return put(folder, {"img_1.png": photo(), name: content})


def coco(*annotations, **document):
    return json.dumps(json.loads(coco_text(annotations, names=["img_1.png"])) | document)


@pytest.mark.parametrize(
    ("row", "corners"),
    [
        (f"{BOX} 0.91", LEVEL),
        (f"{BOX} 3", LEVEL),
        (f"{BOX} 0.91 1", LEVEL),
        (f"{BOX} 0.91 17", LEVEL),
        (BOX.replace(".", ","), LEVEL),
        ("3.0e-01 2.5e-01 4.0e-01 3.0e-01", LEVEL),
        (f"{BOX} {' 2 '.join(CORNERS)} 2", LEVEL),
        (f"{LOW[0]} 0.6 0.6 1 0.8 0.6 1 0 0 0 0.6 0.8 1", LOW[1]),
        (f"{LOW[0]} 0.6 0.6 0.98 0.8 0.8 0.97 0.91 5", LOW[1]),
        (f"{LOW[0]} 0.6 0.6 0.8 0.8", LOW[1]),
        (f"{ORIENTED} 0.91", TILTED),
        (f"{ORIENTED} 0.91 1", TILTED),
        (f"{ORIENTED} 0.91 2", TILTED),
        ("0.1 0.7 0.5 0.7 0.5 1 0.1 1", ((20, 70), (100, 70), (100, 100), (20, 100))),
    ],
)
def test_what_follows_a_yolo_shape_is_no_part_of_it(tmp_path, row, corners):
    assert regions(with_photo(tmp_path, "img_1.txt", f"0 {row}\n")) == [(None, corners)]


def test_a_polygon_that_looks_like_a_pose_or_a_track_goes_by_the_other_rows(tmp_path):
    rows = [ORIENTED] * 3 + ["0.535 0.5 0.595 0.28 0.95 0.38 0.89 0.6", "0.1 0.5 0.4 0.3 0.6 0.8 0.3 1"]
    found = regions(with_photo(tmp_path, "img_1.txt", "".join(f"0 {row}\n" for row in rows)))
    assert {*found[3][1], *found[4][1]} >= {(107, 50), (190, 38), (20, 50), (60, 100)}


STUDIO = json.dumps([{"x": 10, "y": 10, "width": 40, "height": 30, "original_width": 200, "original_height": 100}])
ROTATED = "<robndbox><cx>150</cx><cy>60</cy><w>50</w><h>20</h><angle>0.643501</angle></robndbox>"
MASK = (
    '<mask label="a" rle="0, 9" left="20" top="10" width="80" height="30"><attribute name="text">A</attribute></mask>'
)
MEANT = {
    "DOTA": ("labelTxt/img_1.txt", f"imagesource:x\ngsd:1\n{joined(' ', TILTED)} plate 0\n", [(None, TILTED)]),
    "difficult DOTA": ("img_1.txt", f"{joined(' ', LEVEL)} plate 1\n", [(None, LEVEL, True)]),
    "corners and a code": ("gt_img_1.txt", f"{joined(' ', LEVEL)} AB 123\n", [("AB 123", LEVEL)]),
    "YOLO for Keras": ("_annotations.txt", "img_1.png 20,10,100,40,0 20,10,100,40,0\n", [(None, LEVEL)] * 2),
    "OpenALPR": ("img_1.txt", "img_1.png\t20\t10\t80\t30\t007\n", [("007", LEVEL)]),
    "roLabelImg": ("img_1.xml", voc_text(f"<object><name>plate</name>{ROTATED}</object>"), [(None, TILTED)]),
    "docTR": ("labels.json", json.dumps({"img_1.png": {"img_hash": "ab", "polygons": [LEVEL]}}), [(None, LEVEL)]),
    "LSVT": (
        "a.json",
        json.dumps({"img_1": [{"transcription": t, "points": LEVEL, "illegibility": t == "B"} for t in "AB"]}),
        [("A", LEVEL), ("B", LEVEL, True)],
    ),
    "Label Studio's CSV": (
        "a.csv",
        'annotation_id,ocr,bbox,transcription\n1,img_1.png,"{}",007\n'.format(STUDIO.replace('"', '""')),
        [("007", LEVEL)],
    ),
    "CVAT's ICDAR": (
        "gt_img_1.txt",
        f'20 10 100 40 "A"\n{joined(",", TILTED[2:] + TILTED[:2])},"1,5"\n20,10,60,11,{joined(",", LEVEL[1:])},"B"',
        [("A", LEVEL), ("1,5", TILTED), ("B", LEVEL)],
    ),
    "a quotation in ICDAR": (
        "gt_img_1.txt",
        f'{joined(",", LEVEL)},"A"\n{joined(",", LEVEL)},B\n{joined(",", LEVEL)},21,50',
        [('"A"', LEVEL), ("B", LEVEL), ("21,50", LEVEL)],
    ),
    "CVAT's numbers and masks": (
        "a.json",
        coco(
            {"bbox": [20, 10, 80, 30], "attributes": {"text": 1234.0}, "iscrowd": 1, "segmentation": {"counts": [1]}},
            *({"bbox": [20, 10, 80, 30], "attributes": {"text": text}} for text in ("12.0", 12.5, "__undefined__")),
        ),
        [("1234", LEVEL), ("12.0", LEVEL), ("12.5", LEVEL), (None, LEVEL)],
    ),
    "CVAT's mask": ("a.xml", f'<annotations><image name="img_1.png">{MASK}</image></annotations>', [("A", LEVEL)]),
    "centres": ("a.csv", "file,text,x_center,y_center,width,height\nimg_1.png,A,60,25,80,30", [("A", LEVEL)]),
    "two sizes": (
        "a.csv",
        "file,text,width,height,centerX,centerY,box_width,box_height\nimg_1.png,A,200,100,60,25,80,30",
        [("A", LEVEL)],
    ),
    "decimal commas": ("a.csv", "file;text;cx;cy;w;h\nimg_1.png;1,5;60,0;25,00;80;30", [("1,5", LEVEL)]),
    "a cell of two lines": ("labels.tsv", 'img_1.png\t"A\nB"\n', [("A", ()), ("B", ())]),
    "PaddleOCR's star": (
        "Label.txt",
        "img_1.png\t" + json.dumps([{"transcription": "*", "points": LEVEL}]),
        [(None, LEVEL, True)],
    ),
    "TextOCR's point": ("a.json", coco({"bbox": [20, 10, 80, 30], "utf8_string": "."}), [(".", LEVEL, True)]),
    "marks in a table": (
        "a.csv",
        "file,text,x,y,w,h,difficult\nimg_1.png,###,20,10,80,30,0\nimg_1.png,A,20,10,80,30,1",
        [(None, LEVEL, True), ("A", LEVEL, True)],
    ),
    "a transcript with numbers": (
        "img_1.txt",
        "Score\n1 0 0 1 1\nEnd",
        [("Score", ()), ("1 0 0 1 1", ()), ("End", ())],
    ),
    "a card's number": ("img_1.txt", "4111 1111 1111 1111", [("4111 1111 1111 1111", ())]),
    "a long transcript": ("img_1.txt", "word " * 9000, [("word " * 9000, ())]),
}


@pytest.mark.parametrize("case", MEANT)
def test_labels_are_read_as_their_tool_meant_them(tmp_path, case):
    name, content, expected = MEANT[case]
    assert regions(with_photo(tmp_path, name, content)) == expected


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("img_1.txt", "plate 20 10 100 40\n", "seem to hold boxes.*--format pairs"),
        ("img_1.txt", "0 60 25 80 30\n", "seem to hold boxes"),
        ("img_1.txt", "20,10,100,40,AB 123\n", "seem to hold boxes"),
        ("img_1.txt", f"0 {BOX} -0.4\n", "angle"),
        ("gt_img_1.txt", f"20,10,60,11,{joined(',', LEVEL[1:])},AB", "more corners and a quoted text"),
        ("a.txt", "img_1.png 20 10 100 40\n", "seem to hold boxes.*add a header"),
        ("a.csv", "img_1.png,20,10,100,40,plate\n", "seem to hold boxes.*add a header"),
        ("a.csv", "file,text,start_x,start_y,end_x,end_y\nimg_1.png,A,20,10,100,40", "`start_x`.*seem to give boxes"),
        ("a.csv", "file,cx,cy,w,h,angle\nimg_1.png,60,25,80,30,12", "turned by an angle"),
        ("a.csv", "file;x;y;w;h\nimg_1.png;1,234;10;80;30", "decimal comma"),
        ("a.json", '[{"image": "img_1.png", "annotations": [{"coordinates": {"x": 1}}]}]', "CreateML"),
        ("a.json", '{"img_1.png9": {"regions": [{"shape_attributes": {}}]}}', "VGG Image Annotator"),
        ("a.xml", "<dataset><images><image file='img_1.png'/></images></dataset>", "dlib"),
        ("img_1.hocr", "<div class='ocr_page'>", "hOCR"),
        ("export.zip", zipped({"labels.tsv": "img_1.png\tA"}), "an archive.*Unpack"),
        ("a.xlsx", excel(S=[["nothing", "here"]])[:-99], "workbook.*cannot be read"),
        ("a.xlsx", excel(S=[["nothing", "here"]]), "No sheet of the workbook"),
        ("a.xlsx", excel(train=[["img_1.png", "A"]], test=[["img_1.png", "A"]]), "several splits"),
        ("a.xlsx", excel(S=[['<c r="XFD1"><v>1</v></c>']] * 2000), "the limit is 20,000,000 cells"),
        ("img_1.txt", "word " * 10_001, "the limit is 50,000"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_what_is_not_understood_is_refused_by_its_true_name(tmp_path, name, content, cause):
    with pytest.raises(RefusedError, match=cause):
        regions(with_photo(tmp_path, name, content))


def test_numbers_are_texts_where_the_user_says_so(tmp_path):
    assert regions(with_photo(tmp_path / "a", "img_1.txt", "1 20 30 40"), format="pairs") == [("1 20 30 40", ())]
    assert texts(with_photo(tmp_path / "b", "a.txt", "img_1.png 1 20 30 40"), label_column="rest") == ["1 20 30 40"]
    assert texts(with_photo(tmp_path / "c", "labels.tsv", "img_1.png\t1 20 30 40")) == ["1 20 30 40"]


@pytest.mark.parametrize("x", ["1.200,5", "1,200.5", "1 200,5", "１２００.５"])
def test_a_coordinate_may_have_its_thousands_marked(tmp_path, x):
    put(tmp_path, {"a.png": Image.new("L", (1400, 50)), "a.csv": f"file;x;y;w;h\na.png;{x};10;80;30"})
    assert regions(tmp_path)[0][1][0] == (1200.5, 10)


def test_a_crops_text_may_be_in_a_plain_txt(tmp_path):
    assert texts(put(photos(tmp_path / "a"), {"img_1.txt": "A\n", "img_2.txt": "007"})) == ["A", "007"]
    named = put(tmp_path / "b", {"a01-u.png": photo(), "a01-u.txt": "A"})
    with pytest.raises(RefusedError, match="--format pairs or --format names"):
        texts(named)
    assert (texts(named, format="pairs"), texts(named, format="names")) == (["A"], ["a01-u"])


def test_an_archive_that_is_named_is_not_called_text(tmp_path, cli):
    put(tmp_path, {"export.zip": zipped({"labels.tsv": "a.png\tA"})})
    assert "is an archive" in cli("check", "export.zip", status=2).stderr


def test_label_studios_coco_boxes_are_on_the_upright_image(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    photo().rotate(90, expand=True).save(tmp_path / "img_1.png", exif=exif)
    images = [{"id": 0, "file_name": "img_1.png", "width": 100, "height": 200}]
    labels = coco({"bbox": [20, 10, 80, 30], "text": "A"}, images=images, info={"contributor": "Label Studio"})
    put(tmp_path, {"result.json": labels})
    assert (regions(tmp_path), texts(tmp_path)) == ([("A", LEVEL)], ["A"])


SHOWN = {
    "007": "007",
    ' say "hi", 1,50 ': ' say "hi", 1,50 ',
    1234: "1234",
    12.5: "12.5",
    (123, "00000"): "00123",
    (123456, "000"): "123456",
    (12.5, "0000.00"): "0012.50",
    (2.345, "0.00"): "2.35",
    (12, "0_);[Red]\\(0\\)"): "12",
    (-12, "0_);[Red]\\(0\\)"): "(12)",
    (-1.5, "0.00"): "-1.50",
    (7, "[$-409]0000"): "0007",
    0.00001: "0.00001",
    (1234, '"SN-"000\\-000'): "SN-001-234",
}


def test_a_workbooks_cells_are_read_as_they_are_shown(tmp_path):
    rows = [["My plates"], [], ["Checked by", "Plate", "File name"], *(["Kim", cell, "img_1.png"] for cell in SHOWN)]
    with_photo(tmp_path, "labels.xlsx", excel(Notes=[["Read me"]], Plates=rows, Later=[["img_1.png"]]))
    assert texts(tmp_path) == texts(tmp_path / "labels.xlsx") == list(SHOWN.values())
    put(tmp_path, {"labels.csv": "img_1.png,exported"})
    assert texts(tmp_path) == ["exported"]


def test_an_open_document_says_what_its_cells_show(tmp_path):
    rows = [["img_1.png", "007"], ["img_1.png", (123, "00123")], [(1, "0001"), (12.5, "12,50")]]
    rows = [["", *row] for row in rows]
    put(with_photo(tmp_path, "labels.ods", open_document(rows)), {"0001.png": photo()})
    assert texts(tmp_path) == ["007", "00123", "12,50"]


def test_a_number_that_an_open_document_shows_rounded_is_no_label(tmp_path):
    rows = [["img_1.png", "A"], ["img_1.png", (1234567890123456789, "1.23456789012346E+018")]]
    lines, (problem,) = converted(with_photo(tmp_path, "a.ods", open_document(rows)))
    assert (len(lines), "more digits" in problem.message) == (1, True)


def test_a_merged_cell_holds_for_each_of_its_rows(tmp_path):
    name, covered = "img_1.png", "<table:covered-table-cell/>"
    rows = [["My plates"], ["file", "text"], [name, (7, "000")], [name], [], [name], [name, "B"]]
    assert texts(with_photo(tmp_path / "a", "a.xlsx", excel(["A1:B1", "B3:B5"], S=rows))) == ["007", "007", "", "B"]
    tall = '<table:table-cell table:number-rows-spanned="2" office:value-type="string"><text:p>A</text:p>'
    rows = [[name, tall + "</table:table-cell>"], [name, covered], [name, "B"]]
    assert texts(with_photo(tmp_path / "b", "a.ods", open_document(rows))) == ["A", "A", "B"]


def test_a_workbook_gives_boxes(tmp_path):
    rows = [["file", "text", "x", "y", "w", "h"], ["img_1.png", (7, "000"), 20, 10, 80.0, (30, "#,##0")]]
    assert regions(with_photo(tmp_path, "a.xlsx", excel(S=rows))) == [("007", LEVEL)]


def test_a_cell_whose_look_is_unknown_is_named_with_its_row(tmp_path):
    cells = {
        "date": (45000, "d-mmm"),
        "format": (1234, "#,##0"),
        "more digits": 1.23456789012346e17,
        "#N/A": '<c t="e"><v>#N/A</v></c>',
        "formula": "<c><f>A1</f></c>",
    }
    rows = [["img_1.png", cell] for cell in ("A", *cells.values())]
    lines, problems = converted(with_photo(tmp_path, "a.xlsx", excel(S=rows)))
    assert (len(lines), [problem.line for problem in problems]) == (1, [2, 3, 4, 5, 6])
    assert all(cause in problem.message for cause, problem in zip(cells, problems, strict=True))


def test_a_workbook_of_something_else_hides_no_labels(tmp_path):
    assert texts(put(tmp_path, {"AB12.png": photo(), "costs.xlsx": excel(S=[["Camera", 120]])})) == ["AB12"]


@pytest.mark.parametrize("first", ["b.pn\tCT 5678", "b\tCT 5678", "b.p\tHELLO", "0007\tHELLO"])
def test_a_first_row_with_a_slip_is_no_header(tmp_path, cli, first):
    put(photos(tmp_path), {"labels.tsv": f"{first}\nimg_1.png\tA\nimg_2.png\tB\n"})
    assert "line 1" in cli("check", ".", status=3).stdout


@pytest.mark.parametrize("header", ["file,text", "Datei,Text", "image,plate_number", "0,1", "Datei,Kennzeichen"])
def test_a_header_with_a_known_name_draws_no_warning(tmp_path, header):
    result = glyphsmith.check(with_photo(tmp_path, "a.csv", f"{header}\nimg_1.png,A\n"))
    assert (result.samples, result.problems) == (1, [])
    assert bool(result.sets[0].notes) == (header in ("0,1", "Datei,Kennzeichen"))


def test_a_header_may_have_another_separator_than_the_rows(tmp_path):
    result = glyphsmith.check(with_photo(tmp_path, "labels.tsv", "file,text\nimg_1.png\tA\n"))
    assert (result.samples, result.problems, result.sets[0].notes) == (1, [], [])


LINE = '<TextLine HPOS="20" VPOS="10" WIDTH="80" HEIGHT="30"><String CONTENT="A"/></TextLine>'


@pytest.mark.parametrize(
    ("images", "labels", "content", "corners"),
    [
        ("jpg", "alto/a.xml", f"<alto><fileName>a.png</fileName><Page>{LINE}</Page></alto>", LEVEL),
        ("scans", "xml/a.xml", f"<alto><Page>{LINE}</Page></alto>", LEVEL),
        ("images", "gt/a.gt.txt", "A", ()),
        ("png", "txt/a.txt", "A", ()),
    ],
    ids=["ALTO", "nameless ALTO", "gt", "transcripts"],
)
def test_labels_and_images_in_sibling_folders_are_paired(tmp_path, images, labels, content, corners):
    put(tmp_path, {f"{images}/a.png": photo(), labels: content})
    for path in [tmp_path, tmp_path / images] + [(tmp_path / labels).parent, tmp_path / "*"] * bool(corners):
        assert regions(path) == [("A", corners)]


def test_an_export_gives_each_command_its_split(tmp_path, whole_run):
    for split, count in (("train", 3), ("valid", 2), ("test", 1)):
        for number in range(count):
            image = photo().point(lambda value, light=10 * count + number: value + light)
            put(tmp_path / split, {f"images/{number}.png": image, f"labels/{number}.txt": f"0 {BOX}"})
    described = "train: ../train/images\nval: ../valid/images\ntest: ../test/images\nnames: [plate]\n"
    data = put(tmp_path, {"data.yaml": described})
    assert regions(data) == regions(data / "data.yaml") == [(None, LEVEL)] * 3
    assert [found.samples for found in glyphsmith.check(data, whole=True).sets] == [3, 2, 1]
    assert [found.data for found in glyphsmith.evaluate(whole_run, data).sets] == [str(tmp_path / "test/images")]
    summary = glyphsmith.train(data, tmp_path / "run", whole=True, steps=0, progress=False)
    assert summary.validation_files == [str(tmp_path / f"valid/images/{number}.png") for number in range(2)]


def test_roboflows_folder_gives_its_splits_in_any_format_unless_it_has_labels_of_its_own(tmp_path):
    for split in ("train", "valid"):
        with_photo(tmp_path / split, "_annotations.csv", f"img_1.png,{split}")
    assert texts(put(tmp_path, {"README.roboflow.txt": ""})) == ["train"]
    assert [found.data for found in glyphsmith.check(tmp_path).sets] == [str(tmp_path / n) for n in ("train", "valid")]
    assert texts(put(tmp_path, {"labels.tsv": "valid/img_1.png\town"})) == ["own"]


def test_labels_that_name_the_pages_of_a_tiff_draw_no_warning(tmp_path):
    photo().save(tmp_path / "a.tif", save_all=True, append_images=[photo().rotate(180)])
    records = [{"file": "a.tif", "page": page, "regions": [{"text": "A", "points": LEVEL}]} for page in (1, 2)]
    put(tmp_path, {"labels.jsonl": "\n".join(map(json.dumps, records))})
    boxes = glyphsmith.check(tmp_path, whole=True).boxes
    assert (boxes.images, boxes.notes) == (2, [])
