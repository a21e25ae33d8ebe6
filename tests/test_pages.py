"""Images with regions, and the lines cut from them: PAGE, ALTO, PPOCRLabel, Label Studio and tables of boxes."""

import json

import numpy as np
import pytest
from crops import draw
from folders import put
from loaded import crops_of, whole_images_of
from PIL import Image

from glyphsmith.core.settings.schema import DataSettings
from glyphsmith.data.dataset import listed_pages
from glyphsmith.formats.context import Context
from glyphsmith.media.loading import load_image

LINE = draw("1234", (80, 30))
# The line lies upright at (20, 10), and again at (150, 10), turned a quarter clockwise.
UPRIGHT = [(20, 10), (100, 10), (100, 40), (20, 40)]
TURNED = [(180, 10), (180, 90), (150, 90), (150, 10)]


@pytest.fixture
def folder(tmp_path):
    page = Image.new("L", (200, 100), 0)
    page.paste(LINE, (20, 10))
    page.paste(LINE.rotate(-90, expand=True), (150, 10))
    page.save(tmp_path / "scan.png")
    return tmp_path


def points(corners, between=",", scale=1):
    return " ".join(f"{x * scale}{between}{y * scale}" for x, y in corners)


def page_xml(prefix=""):
    return f"""{prefix}<PcGts xmlns="http://schema.primaresearch.org/PAGE/gts/pagecontent/2019-07-15">
    <Page imageFilename="scan.png" imageWidth="200" imageHeight="100"><TextRegion>
    <TextLine id="a"><Coords points="{points(UPRIGHT)}"/><Word><TextEquiv><Unicode>no</Unicode></TextEquiv></Word>
    <TextEquiv index="2"><Unicode>no</Unicode></TextEquiv><TextEquiv index="1"><Unicode>é &amp; 1</Unicode></TextEquiv>
    </TextLine><TextLine id="b"><Coords points="{points(TURNED)}"/><Baseline points="155,10 155,90"/>
    <TextEquiv><Unicode>007</Unicode></TextEquiv></TextLine>
    <TextLine id="untranscribed"><Coords points="{points(UPRIGHT)}"/></TextLine>
    </TextRegion></Page></PcGts>"""


ALTO = f"""<alto xmlns="http://www.loc.gov/standards/alto/ns-v4#"><Description><MeasurementUnit>mm10</MeasurementUnit>
<sourceImageInformation><fileName>D:\\old\\scan.png</fileName></sourceImageInformation></Description>
<Layout><Page WIDTH="400" HEIGHT="200"><TextLine HPOS="40" VPOS="20" WIDTH="160" HEIGHT="60" BASELINE="70">
<String CONTENT="é"/><SP/><String CONTENT="&amp;"/><SP/><String CONTENT="1"/></TextLine>
<TextLine BASELINE="310 20 310 180"><Shape><Polygon POINTS="{points(TURNED, " ", 2)}"/></Shape><String CONTENT="007"/>
</TextLine></Page></Layout></alto>"""
SIZE = {"original_width": 200, "original_height": 100}
BOXES = [
    {"x": 10, "y": 10, "width": 40, "height": 30, "rotation": 0},
    {"x": 90, "y": 10, "width": 40, "height": 30, "rotation": 90},
]
TEXTS = ["é & 1", "007"]
RESULTS = [
    {**SIZE, "id": text, "value": box | extra}
    for box, text in zip(BOXES, TEXTS, strict=True)
    for extra in ({}, {"text": [text]})
]
FILES = {
    "scan.xml": page_xml(),
    "alto.xml": ALTO,
    "Label.txt": "elsewhere/scan.png\t"
    + json.dumps(
        [{"transcription": t, "points": p} for t, p in zip([*TEXTS, "###"], (UPRIGHT, TURNED, UPRIGHT), strict=True)]
    ),
    "export.json": json.dumps(
        [
            {
                "data": {"ocr": "/data/upload/3/0a1b2c3d-scan.png"},
                "annotations": [{"result": RESULTS}, {"was_cancelled": True, "result": []}],
            }
        ]
    ),
    "min.json": json.dumps(
        [
            {
                "ocr": "/data/local-files/?d=pages%2Fscan.png",
                "annotation_id": 1,
                "bbox": [box | SIZE for box in BOXES],
                "transcription": TEXTS,
            }
        ]
    ),
}


def rows_of(folder, name, content, **settings):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return crops_of(folder, **settings).rows


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_lines_are_cut_out_upright_and_exactly(folder, name, encoding):
    rows = rows_of(folder, name, FILES[name].replace("\n", "\r\n").encode(encoding), group_column="page")
    assert [(row.text, row.group) for row in rows] == [(text, str(folder / "scan.png")) for text in TEXTS]
    for row in rows:
        assert np.array_equal(load_image(row.image.read())[:, :, 0], LINE)


def test_xml_in_a_declared_code_page_and_a_subfolder_is_read(folder):
    (folder / "page").mkdir()
    content = page_xml('<?xml version="1.0" encoding="windows-1252"?>').encode("cp1252")
    assert [row.text for row in rows_of(folder, "page/scan.xml", content)] == TEXTS


def test_what_lies_outside_a_polygon_is_painted_over(folder):
    notched = points([(0, 10), (100, 10), (100, 40), (22, 40), (22, 12), (0, 12)])
    row, _ = rows_of(folder, "scan.xml", page_xml().replace(points(UPRIGHT), notched))
    assert load_image(row.image.read())[10:, :15].min() > 200


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (page_xml('<!DOCTYPE x [<!ENTITY e "swollen">]>').replace("007", "&e;"), "entities, which are not expanded"),
        (page_xml('<!DOCTYPE x [<!ENTITY e SYSTEM "scan.png">]>').replace("007", "&e;"), "entities"),
        ("<PcGts>" + "<a>" * 10**5, "nested more than 100 deep"),
        (page_xml()[:-20], "not XML that can be read"),
        (page_xml().replace("scan.png", "gone.png"), "does not exist"),
        (page_xml().replace(points(UPRIGHT), "900,900 990,900 990,990"), "outside the 200x100 image"),
        (page_xml().replace(points(UPRIGHT), "1,1 nan,2 3,9"), "not three or more points"),
        (page_xml().replace(points(UPRIGHT), "1,x"), "no valid outline"),
        (page_xml().replace('imageWidth="200"', 'imageWidth="50"'), "another shape"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_page_is_named_with_its_cause(folder, content, cause):
    problem = rows_of(folder, "bad.xml", content)[0]
    assert problem.file == str(folder / "bad.xml")
    assert cause in problem.message


def uncut(folder, name, content, whole=False):
    """For each page, its name and each region's text, outline and whether it is ignored."""
    _, pages = listed_pages(put(folder, {name: content}) / name, Context(DataSettings(), whole))
    return [
        (
            page.name.removeprefix(f"{folder}/"),
            [(r.text if r.listing.has_text else None, list(r.points) or None, r.ignored) for r in page.regions],
        )
        for page in pages
    ]


def json_lines(*records):
    return "\n".join(map(json.dumps, records))


def test_a_page_keeps_all_its_lines_in_order_and_stays_unopened(folder):
    (folder / "scan.png").write_bytes(b"no image")
    regions = [("é & 1", UPRIGHT, False), ("007", TURNED, False), (None, UPRIGHT, False)]
    assert uncut(folder, "scan.xml", page_xml()) == [("scan.png", regions)]


def test_a_line_with_a_damaged_outline_is_named_and_the_page_keeps_its_text(folder):
    put(folder, {"scan.xml": page_xml().replace(points(TURNED), "1,x")})
    crop, problem = crops_of(folder).rows
    assert "line b has no valid outline" in problem.message
    assert (crop.text, problem.label) == ("é & 1", "007")
    assert whole_images_of(folder).pages[0].texts == ["é & 1", "007"]


def test_ppocrlabel_keeps_the_boxes_that_give_no_crop(folder):
    boxes = [{"transcription": text, "points": UPRIGHT} for text in ("###", "TEMPORARY", "A")]
    boxes += [{"transcription": "B", "points": TURNED, "difficult": True}, {"difficult": True}]
    regions = [(None, UPRIGHT, True), (None, UPRIGHT, False), ("A", UPRIGHT, False), ("B", TURNED, True)]
    assert uncut(folder, "Label.txt", f"scan.png\t{json.dumps(boxes)}") == [
        ("scan.png", [*regions, (None, None, True)])
    ]
    assert [row.name for row in crops_of(folder).rows] == [f"{folder / 'scan.png'}#3"]


def test_label_studio_keeps_shapes_without_a_text_and_tasks_without_an_annotation(folder):
    tasks = [{"data": {"ocr": "scan.png"}, "annotations": done} for done in ([{"result": RESULTS[:1]}], [])]
    assert uncut(folder, "export.json", json.dumps(tasks)) == [
        ("scan.png", [(None, UPRIGHT, False)]),
        ("scan.png", [(None, None, False)]),
    ]


def test_a_plain_row_is_an_image_with_one_region_without_a_box(folder):
    assert uncut(folder, "labels.tsv", "scan.png\tA\nscan.png\t\n") == [
        ("scan.png", [("A", None, False)]),
        ("scan.png", [("", None, False)]),
    ]


def test_rows_of_boxes_in_one_image_are_its_regions(folder):
    rows = "file,text,x,y,w,h\nscan.png,A,20,10,80,30\nscan.png,B,,,,\nother.png,C,20,10,80,30\n"
    assert uncut(folder, "a.csv", rows) == [
        ("scan.png", [("A", UPRIGHT, False)]),
        ("scan.png", [("B", None, False)]),
        ("other.png", [("C", UPRIGHT, False)]),
    ]
    assert [(box.text, list(box.points)) for box in whole_images_of(folder / "a.csv").pages[0].regions] == [
        ("A", UPRIGHT),
        ("B", []),
    ]


def test_records_keep_regions_that_lack_a_text_or_a_box_or_are_ignored(folder):
    ignored, untranscribed = {"text": "A", "points": TURNED, "ignore": True}, {"points": TURNED}
    content = json_lines(
        {"file": "scan.png", "regions": [ignored, untranscribed, {"text": "B", "points": UPRIGHT}]},
        {"file": "empty.png", "regions": []},
        {"file": "two.png", "regions": [{"text": "C"}, {"text": "D", "points": UPRIGHT}]},
    )
    assert uncut(folder, "labels.jsonl", content, whole=True) == [
        ("scan.png", [("A", TURNED, True)]),
        ("scan.png", [(None, TURNED, False)]),
        ("scan.png", [("B", UPRIGHT, False)]),
        ("empty.png", []),
        ("two.png", [("C", None, False)]),
        ("two.png", [("D", UPRIGHT, False)]),
    ]
    no_text, crop, two_texts = crops_of(folder).rows
    assert (crop.name, crop.text) == (f"{folder / 'scan.png'}#2", "B")
    assert no_text.message.startswith("record 1 has no single text")
    assert two_texts.message.startswith("record 3 has no single text")


def test_the_text_of_a_whole_image_is_not_the_label_of_each_of_its_boxes(folder):
    regions = [{"points": UPRIGHT, "text": "A"}, {"points": TURNED}]
    put(folder, {"labels.jsonl": json_lines({"file": "scan.png", "text": "A B", "regions": regions})})
    crop, untranscribed = crops_of(folder).rows
    assert crop.text == "A"
    assert "has no single text" in untranscribed.message
