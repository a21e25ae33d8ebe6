"""Whole images with their boxes: the formats, what is mended or named, and `check` and `convert` on them."""

import base64
import io
import json
import pickle

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest
from folders import put
from formats import box_tools
from formats.box_tools import (
    LEVEL,
    LINE,
    TEXTS,
    TILTED,
    TOOLS,
    coco_text,
    json_lines,
    labelme_text,
    photo,
    photos,
    voc_object,
    voc_text,
)
from hypothesis import given
from hypothesis import strategies as st
from loaded import crops_of, whole_images_of
from PIL import Image

import glyphsmith
from glyphsmith.core.messages import RefusedError
from glyphsmith.document.page import Region
from glyphsmith.media.loading import load_image
from glyphsmith.media.outlines import quad_of

ROW = "0 0.3 0.25 0.4 0.3\n"


def boxes_in(path, **values):
    return [image.regions for image in whole_images_of(path, **values).pages]


def notes_on(path, **values):
    return " ".join(whole_images_of(path, **values).notes)


def crops_in(path, **values):
    return [row.text for row in crops_of(path, **values).rows]


def with_regions(folder, *regions):
    return put(photos(folder), {"labels.jsonl": json_lines({"file": "img_1.png", "regions": regions})})


def saved(image, kind, **options):
    image.save(content := io.BytesIO(), kind, **options)
    return content.getvalue()


@pytest.mark.parametrize("tool", TOOLS)
def test_each_tools_boxes_are_found_and_survive_conversion(tmp_path, tool):
    write, name = TOOLS[tool]
    data = write(tmp_path / "data")
    texts = ["", ""] if name == "yolo" else TEXTS
    expected = [[Region(texts[0], points=LEVEL), Region(texts[1], points=TILTED)], []]
    found = pickle.loads(pickle.dumps(whole_images_of(data)))
    assert (found.format, found.problems, [image.regions for image in found.pages]) == (name, [], expected)
    assert found.pages[0].load().shape == (found.pages[0].height, found.pages[0].width, 3) == (100, 200, 3)
    assert boxes_in(data, format=name) == expected
    again = whole_images_of(glyphsmith.convert(data, tmp_path / "out", whole=True).out)
    assert [(i.digest, i.regions) for i in again.pages] == [(i.digest, i.regions) for i in found.pages]
    assert again.notes == []


@pytest.mark.parametrize("tool", ["COCO", "Pascal VOC", "LabelMe", "CVAT", "ICDAR 2015"])
def test_boxes_with_texts_give_level_crops(tmp_path, tool):
    rows = crops_of(TOOLS[tool][0](tmp_path)).rows
    assert [(row.text, load_image(row.image.read()).shape[:2]) for row in rows] == [
        (TEXTS[0], (30, 80)),
        (TEXTS[1], (20, 50)),
    ]
    assert np.array_equal(load_image(rows[0].image.read())[5:, :, 0], np.array(LINE)[5:])


SHAPE = {"original_width": 200, "original_height": 100, "value": {"x": 10, "y": 10, "width": 40, "height": 30}}
WITHOUT_TEXTS = {
    "img_1.txt": ROW,
    "gt_img_1.txt": "20,10,100,10,100,40,20,40\n",
    "img_1.xml": voc_text(voc_object("plate")),
    "coco.json": coco_text([{"bbox": [20, 10, 80, 30]}], names=["img_1.png"]),
    "plain.csv": "file,x,y,w,h\nimg_1.png,20,10,80,30\n",
    "tensorflow.csv": "filename,width,height,class,xmin,ymin,xmax,ymax\nimg_1.png,200,100,plate,20,10,100,40\n",
    "labels.jsonl": json_lines({"file": "img_1.png", "regions": [{"points": LEVEL}]}),
    "null.jsonl": json_lines({"file": "img_1.png", "regions": [{"text": None, "points": LEVEL}]}),
    "export.json": json.dumps([{"data": {"ocr": "img_1.png"}, "annotations": [{"result": [SHAPE]}]}]),
    "det.txt": "img_1.png\t" + json.dumps([{"transcription": "", "points": LEVEL}]),
}


@pytest.mark.parametrize("name", WITHOUT_TEXTS)
def test_boxes_without_texts_need_whole_and_can_be_checked(tmp_path, name):
    put(tmp_path, {"img_1.png": photo(), name: WITHOUT_TEXTS[name]})
    assert boxes_in(tmp_path) == [[Region(points=LEVEL)]]
    with pytest.raises(RefusedError, match="--whole"):
        crops_in(tmp_path)
    result = glyphsmith.check(tmp_path)
    assert (result.samples, result.problems, result.boxes.boxes_without_text) == (1, [], 1)


def test_a_parquet_table_repeats_its_image_for_each_box(tmp_path):
    table = pyarrow.table({"image": [saved(photo(), "PNG")] * 2, "points": [LEVEL, TILTED], "class": ["a", "b"]})
    pyarrow.parquet.write_table(table, tmp_path / "a.parquet")
    assert boxes_in(tmp_path, box_classes="all") == [[Region(points=LEVEL), Region(points=TILTED)]]
    assert boxes_in(tmp_path, box_classes="b") == [[Region(points=TILTED)]]


def test_our_format_keeps_all_that_it_can_say(tmp_path):
    regions = [{"text": "A"}, {"text": "B"}, {"points": LEVEL}, {"text": "C", "points": TILTED, "ignore": True}]
    pages = saved(photo(), "TIFF", save_all=True, append_images=[Image.new("L", (60, 50))])
    labels = json_lines(
        {"file": "img_1.png", "group": "gate", "regions": regions},
        {"file": "img_2.png", "group": 7, "regions": []},
        {"file": "not-yet.png"},
        *({"file": "a.tif", "page": page, "regions": [{"text": "D"}]} for page in (1, 2)),
    )
    data = put(photos(tmp_path / "data"), {"labels.jsonl": labels, "a.tif": pages, "labels.tsv": "img_1.png\tX\n"})
    assert "not labelled yet" in notes_on(data)
    for path in (data, glyphsmith.convert(data, tmp_path / "out", whole=True).out):
        images = whole_images_of(path).pages
        assert images[0].regions == [
            Region("A"),
            Region("B"),
            Region(points=LEVEL),
            Region("C", points=TILTED, ignored=True),
        ]
        assert [(i.line, i.group) for i in images[:2]] == [(1, "gate"), (2, "7")]
        assert [(i.number, i.width, i.load().shape[1]) for i in images[2:]] == [(1, 200, 200), (2, 60, 60)]
        assert len({image.digest for image in images}) == 4
    assert len(list((tmp_path / "out").glob("*.tif"))) == 1


def test_a_list_or_a_transcript_gives_texts_without_boxes(tmp_path):
    put(photos(tmp_path / "list"), {"labels.tsv": "img_1.png\tA\nimg_2.png\t\nimg_1.png\tB\n"})
    put(tmp_path / "pairs", {"page.png": photo(), "page.gt.txt": "A \r\n  \r\n\tB\r\n"})
    texts = [Region("A"), Region("B")]
    assert (boxes_in(tmp_path / "list"), boxes_in(tmp_path / "pairs")) == ([texts, []], [texts])


def test_texts_follow_the_rules_of_labels(tmp_path):
    with_regions(tmp_path, *({"text": text, "points": LEVEL} for text in (" e\u0301\n", "a\tb", "x")))
    put(tmp_path, {".charset": "É"})
    found = whole_images_of(tmp_path, trim_labels=True, label_case="upper", charset=str(tmp_path / ".charset"))
    assert [box.text for box in found.pages[0].regions] == ["É", "", ""]
    assert [problem.label for problem in found.problems] == ["a\tb", "X"]


@pytest.mark.parametrize(
    ("points", "corners", "said"),
    [
        (LEVEL[2:] + LEVEL[:2], LEVEL[2:] + LEVEL[:2], ""),
        ([(20, 10), (100, 14), (98, 36), (22, 40)], ((20, 10), (100, 14), (98, 36), (22, 40)), ""),
        ([LEVEL[0], *LEVEL[:0:-1]], LEVEL, "clockwise"),
        ([LEVEL[index] for index in (0, 1, 3, 2)], LEVEL, "crossed"),
        ([LEVEL[index] for index in (0, 3, 1, 2)], LEVEL, "crossed"),
        ([(-5, 10), (100, 10), (100, 40), (-5, 40)], ((0, 10), (100, 10), (100, 40), (0, 40)), "edge"),
        ([*TILTED[2:], (140, 55), *TILTED[:2]], TILTED, ""),
        ([(20, 10), (25, 11), (30, 10), (30, 90), (20, 90)], ((20, 10), (30, 10), (30, 90), (20, 90)), ""),
    ],
    ids=["upside down", "convex", "anticlockwise", "by rows", "by columns", "past the edge", "polygon", "tall"],
)
def test_outlines_become_four_corners(tmp_path, points, corners, said):
    found = whole_images_of(with_regions(tmp_path, {"text": "A", "points": points}))
    assert found.pages[0].regions == [Region("A", points=corners)]
    assert [said in note for note in found.notes] == [True] * bool(said)


@given(st.lists(st.tuples(st.floats(-30, 230), st.floats(-30, 130)), max_size=6))
def test_corners_lie_in_the_image_and_stay_when_they_are_read_again(outline):
    try:
        quad = quad_of(outline, None, (200, 100))
    except ValueError:
        return
    assert all(0 <= x <= 200 and 0 <= y <= 100 for x, y in quad)
    assert quad_of(quad, quad[:2], (200, 100), pytest.fail) == quad


def test_a_baseline_turns_its_line(tmp_path):
    line = '<Coords points="20,10 60,12 100,10 100,40 20,40"/><Baseline points="100,15 20,15"/>'
    page = f'<PcGts><Page imageFilename="img_1.png"><TextLine>{line}</TextLine></Page></PcGts>'
    assert boxes_in(put(photos(tmp_path), {"a.xml": page})) == [[Region(points=LEVEL[2:] + LEVEL[:2])]]


@pytest.mark.parametrize(
    ("points", "cause"),
    [
        ([(x + 300, y) for x, y in LEVEL], "outside the 200x100 image"),
        ([(20, 10), (50, 10), (90, 10), (20, 10)], "no area"),
        ([(20, float("nan")), *LEVEL[1:]], "not finite"),
        ([(20, "x"), *LEVEL[1:]], "other than numbers"),
    ],
)
def test_a_bad_box_is_named_and_its_text_stays(tmp_path, points, cause):
    found = whole_images_of(with_regions(tmp_path, {"text": "A", "points": points}, {"text": "B", "points": LEVEL}))
    assert found.pages[0].regions == [Region("A"), Region("B", points=LEVEL)]
    assert [(cause in problem.message, problem.label) for problem in found.problems] == [(True, "")]
    assert whole_images_of(with_regions(tmp_path, {"points": points})).pages == []


@pytest.mark.parametrize(
    ("tool", "good", "bad"),
    [
        ("COCO", "[20, 10, 80, 30]", "[20, 10, null]"),
        ("YOLO", "0.3 0.25 0.4 0.3", "0.3 0.25"),
        ("Pascal VOC", "<xmin>20</xmin>", ""),
        ("LabelMe", '"rectangle"', '"circle"'),
        ("CVAT", "60,11;", "60;"),
        ("ICDAR 2015", "20,10,100", "20,ten,100"),
        ("PaddleOCR", "[20, 10]", "[20]"),
        ("Label Studio", '"x": 10', '"x": null'),
        ("CSV", "[20, 10]", "[20]"),
    ],
)
def test_no_bad_box_loses_the_others(tmp_path, tool, good, bad):
    for file in TOOLS[tool][0](tmp_path).rglob("*.*"):
        if file.suffix != ".png":
            file.write_bytes(file.read_bytes().replace(good.encode(), bad.encode()))
    found = whole_images_of(tmp_path)
    assert [box.points for box in found.pages[0].regions if box.points] == [TILTED]
    assert found.pages[0].texts == {"YOLO": [], "ICDAR 2015": TEXTS[1:]}.get(tool, TEXTS)
    assert len(found.problems) == 1


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_an_image_that_is_cut_short_is_a_problem_for_each_text(tmp_path, kind):
    put(box_tools.own(tmp_path), {"img_1.png": saved(photo(), kind)[:-200]})
    (tmp_path / "img_2.png").unlink()
    found = whole_images_of(tmp_path)
    assert (found.pages, [problem.label for problem in found.problems]) == ([], [*TEXTS, ""])


def stored_with(orientation, kind="JPEG"):
    """The photograph as a camera would store it, with the box that its line has there."""
    turns = ["FLIP_LEFT_RIGHT", "ROTATE_180", "FLIP_TOP_BOTTOM", "TRANSPOSE", "ROTATE_90", "TRANSVERSE", "ROTATE_270"]
    stored, exif = photo().transpose(Image.Transpose[turns[orientation - 2]]), Image.Exif()
    exif[0x0112] = orientation
    left, top, right, bottom = stored.point(lambda value: 255 * (value > 0)).getbbox()
    return saved(stored, kind, exif=exif), [left, top, right - left, bottom - top]


@pytest.mark.parametrize(("orientation", "kind"), [*((n, "JPEG") for n in range(2, 9)), (6, "PNG"), (8, "TIFF")])
def test_boxes_that_were_drawn_before_the_exif_rotation_are_turned(tmp_path, orientation, kind):
    """The first image's stated size tells how the tool works, which a flipped image's own cannot."""
    (first, box), (second, other) = stored_with(6), stored_with(orientation, kind)
    document = json.loads(coco_text([{"bbox": box}, {"bbox": other, "image_id": 1}], size=(100, 200)))
    if orientation < 5:
        document["images"][1] |= {"width": 200, "height": 100}
    found = whole_images_of(put(tmp_path, {"img_1.png": first, "img_2.png": second, "coco.json": json.dumps(document)}))
    assert [(i.width, i.height, i.regions) for i in found.pages] == [(200, 100, [Region(points=LEVEL)])] * 2
    assert "drawn without their EXIF rotation" in found.notes[0]


def test_without_a_stated_size_the_boxes_tell_the_rotation_or_a_note_does(tmp_path):
    content, box = stored_with(6)
    for numbers, note in ((box, "are turned"), ([20, 10, 80, 30], "taken to have applied")):
        put(tmp_path, {"a.jpg": content, "a.csv": f"file,text,x,y,w,h\na.jpg,A,{','.join(map(str, numbers))}\n"})
        assert boxes_in(tmp_path) == [[Region("A", points=LEVEL)]]
        assert note in notes_on(tmp_path)


def test_boxes_of_a_resized_image_are_scaled_and_those_of_another_shape_are_not(tmp_path):
    annotations = [{"bbox": [40, 20, 160, 60], "utf8_string": "A"}]
    put(photos(tmp_path), {"coco.json": coco_text(annotations, (400, 200), ["img_1.png"])})
    assert (boxes_in(tmp_path), "scaled" in notes_on(tmp_path)) == ([[Region("A", points=LEVEL)]], True)
    found = whole_images_of(put(tmp_path, {"coco.json": coco_text(annotations, (400, 400), ["img_1.png"])}))
    assert (found.pages, [problem.label for problem in found.problems]) == ([], ["A"])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("gt_img_1.txt", "20,10,100,10,100,40,20,40,###"),
        ("coco.json", coco_text([{"bbox": [20, 10, 80, 30], "iscrowd": 1, "segmentation": {}}], names=["img_1.png"])),
        ("img_1.xml", voc_text(voc_object("plate").replace("<bndbox>", "<difficult>1</difficult><bndbox>"))),
    ],
    ids=["ICDAR", "COCO", "VOC"],
)
def test_unreadable_texts_are_ignored(tmp_path, name, content):
    assert boxes_in(put(tmp_path, {"img_1.png": photo(), name: content})) == [[Region(points=LEVEL, ignored=True)]]


@pytest.mark.parametrize("row", ['20, 10, 100, 40, "1,5 \\"a\\""', '20 10 100 40 "1,5 "a""'])
def test_icdar_2013_quotes_its_texts(tmp_path, row):
    assert boxes_in(put(photos(tmp_path), {"gt_img_1.txt": row})) == [[Region('1,5 "a"', points=LEVEL)]]


def test_names_are_texts_only_where_that_is_evident_or_set(tmp_path):
    def named(*names):
        return put(tmp_path, {"img_1.png": photo(), "img_1.xml": voc_text(*map(voc_object, names))})

    assert crops_in(named("AB123", "CD456")) == ["AB123", "CD456"]
    assert "taken for their texts" in notes_on(tmp_path)
    assert whole_images_of(tmp_path, label_column="none", box_classes="all").pages[0].texts == []
    assert whole_images_of(named("plate", "7", "r7"), box_classes="all").pages[0].texts == []
    assert crops_in(tmp_path, label_column="name") == ["plate", "7", "r7"]
    with pytest.raises(RefusedError, match=r"label_column=class.*--whole"):
        crops_in(tmp_path)


def test_an_attribute_of_an_unusual_name_is_offered(tmp_path):
    put(photos(tmp_path), {"img_1.xml": voc_text(voc_object("meter", shown="0042"))})
    assert "`label_column`: 1 (shown)" in notes_on(tmp_path)
    assert crops_in(tmp_path, label_column="shown") == ["0042"]
    with pytest.raises(RefusedError, match="Choose from: shown, class, none"):
        whole_images_of(tmp_path, label_column="shwon")


def test_a_column_of_class_names_is_not_taken_for_texts_in_silence(tmp_path):
    put(photos(tmp_path), {"a.csv": "file,label,x,y,w,h\n" + "img_1.png,plate,20,10,80,30\n" * 3})
    for read in (whole_images_of, crops_in):
        with pytest.raises(RefusedError, match="label_column=none"):
            read(tmp_path)
    assert crops_in(tmp_path, label_column="label") == ["plate"] * 3
    assert boxes_in(tmp_path, box_classes="plate") == [[Region(points=LEVEL)] * 3]
    assert boxes_in(tmp_path, label_column="none", box_classes="plate") == [[Region(points=LEVEL)] * 3]


@pytest.mark.parametrize("names", [{"data.yaml": "names:\n  0: 007\n  1: car"}, {"classes.txt": "007\r\ncar\r\n"}])
def test_the_wanted_classes_are_chosen_by_name(tmp_path, names):
    put(photos(tmp_path), {"img_1.txt": ROW + "1 0.5 0.5 1 1", "img_2.txt": "1 0.5 0.5 1 1", **names})
    with pytest.raises(RefusedError, match=r"several classes.* 2 \(car, 007\).*box_classes=all"):
        whole_images_of(tmp_path)
    assert list(map(len, boxes_in(tmp_path, box_classes="all"))) == [2, 1]
    assert boxes_in(tmp_path, box_classes="007") == [[Region(points=LEVEL)], []]
    assert crops_in(tmp_path, box_classes="007", label_column="class") == ["007"]
    with pytest.raises(RefusedError, match="Choose from its classes"):
        whole_images_of(tmp_path, box_classes="plate")


def test_a_class_that_never_has_a_text_is_no_target(tmp_path):
    plates = [{"bbox": [20, 10, 80, 30], "text": "A"}, {"bbox": [20, 10, 80, 30]}]
    cars = [{"bbox": [0, 0, 150, 90], "category_id": 2, "image_id": image} for image in (0, 1)]
    put(photos(tmp_path), {"coco.json": coco_text(plates + cars)})
    assert boxes_in(tmp_path) == [[Region("A", points=LEVEL), Region(points=LEVEL)], []]
    assert "left out: 1 (car)" in notes_on(tmp_path)


def test_key_points_are_no_polygon(tmp_path):
    files = {"img_1.txt": f"{ROW.strip()} 0.1 0.1 0.9 0.9", "data.yaml": "names: [plate]\nkpt_shape: [2, 2]"}
    assert boxes_in(put(photos(tmp_path), files)) == [[Region(points=LEVEL)]]


def test_an_image_without_a_label_file_is_left_out_with_a_note(tmp_path):
    found = whole_images_of(put(photos(tmp_path), {"img_1.txt": ROW, "notes.txt": ""}))
    assert (len(found.pages), found.problems) == (1, [])
    assert "img_2.png" in found.notes[0]


@pytest.mark.parametrize("layout", ["{kind}/{split}", "{split}/{kind}"])
def test_splits_are_refused_together_and_read_apart(tmp_path, layout):
    for split, row in (("train", ROW), ("val", "0 0.5 0.5 1 1")):
        put(tmp_path / layout.format(kind="images", split=split), {"img_1.png": photo()})
        put(tmp_path / layout.format(kind="labels", split=split), {"img_1.txt": row})
    for path in (put(tmp_path, {"data.yaml": "names: [plate]"}), tmp_path / "data.yaml"):
        with pytest.raises(RefusedError, match="several splits") as refusal:
            whole_images_of(path)
    suggested = str(refusal.value).split("'")[1]
    for path in (suggested, *(layout.format(kind=kind, split="train") for kind in ("images", "labels", "*"))):
        assert boxes_in(tmp_path / path) == [[Region(points=LEVEL)]]


def test_two_descriptions_of_the_same_images_are_refused(tmp_path):
    put(photos(tmp_path), {"img_1.txt": ROW, "img_1.xml": voc_text(voc_object("plate"))})
    for path in (tmp_path, tmp_path / "*"):
        with pytest.raises(RefusedError, match="--format"):
            whole_images_of(path)
        assert boxes_in(path, format="voc") == [[Region(points=LEVEL)]]


def test_labelme_holds_a_copy_of_a_missing_image(tmp_path):
    shapes = [{"label": "AB123", "points": LEVEL}]
    put(tmp_path, {"a.json": labelme_text(shapes, data=base64.b64encode(saved(photo(), "PNG")).decode())})
    put(tmp_path, {"b.json": labelme_text(shapes, data="damaged"), "c.json": labelme_text(shapes)[:-9]})
    found = whole_images_of(tmp_path, label_column="label")
    assert np.array_equal(found.pages[0].load()[:, :, 0], photo())
    assert [problem.label for problem in found.problems] == ["", "AB123"]


def test_data_that_gave_crops_without_its_boxes_still_does(tmp_path):
    put(tmp_path, {"AB12.png": photo(), "AB12.txt": ROW})
    for path in (tmp_path, tmp_path / "*"):
        assert (crops_in(path), boxes_in(path)) == (["AB12"], [[Region(points=LEVEL)]])
    result = glyphsmith.check(tmp_path)
    assert (result.sets[0].format, "--whole" in result.sets[0].notes[0], result.boxes.boxes) == ("names", True, 1)
    put(tmp_path, {"a.json": json.dumps({"images": [{"file_name": "AB12.png", "text": "X"}]})})
    assert crops_in(tmp_path) == ["X"]
    assert "--format yolo" in notes_on(tmp_path)


def test_check_reports_on_boxes(tmp_path, cli, digits):
    regions = [
        {"text": "A", "points": LEVEL},
        {"points": TILTED},
        {"text": "B", "points": LEVEL[1:] + LEVEL[:1]},
        {"text": "C", "points": LEVEL[2:] + LEVEL[:2]},
        {"text": "D", "points": [(x + 300, y) for x, y in LEVEL]},
        {"points": LEVEL, "ignore": True},
    ]
    labels = json_lines({"file": "img_1.png", "regions": regions}, {"file": "img_2.png", "regions": []})
    put(photos(tmp_path / "data"), {"labels.jsonl": labels})
    result = json.loads(cli("check", "data", "--whole", "--json", status=3).stdout)
    assert (result["samples"], "".join(result["alphabet"]), result["empty_labels"]) == (2, "ABCD", 0)
    assert len(result["boxes"].pop("problems")) == 1
    assert result["boxes"] == {
        "images": 2,
        "images_without_target": 1,
        "boxes": 4,
        "boxes_without_text": 1,
        "texts_without_box": 1,
        "ignored": 1,
        "boxes_per_image": {"least": 0, "median": 2, "most": 4},
        "text_heights": {"least": 20, "median": 30, "most": 80},
        "tilted_share": 0.25,
        "sideways_share": 0.25,
        "upside_down_share": 0.25,
        "notes": [],
    }
    printed = cli("check", "data", status=3).stdout
    assert all(part in printed for part in ("4, of which 1 without a text", "25% tilted", "outside the 200x100"))
    assert glyphsmith.check(digits).boxes is None


def test_convert_cuts_crops_unless_it_is_told_to_keep_the_boxes(tmp_path, cli):
    box_tools.cvat(tmp_path / "data")
    assert "--whole" in cli("convert", "data", "crops").stderr
    assert crops_in(tmp_path / "crops") == TEXTS
    assert "Wrote 2 images" in cli("convert", "data", "whole", "--whole").stdout
    assert (tmp_path / "whole" / "0000001.png").read_bytes() == (tmp_path / "data/images/img_1.png").read_bytes()
    for arguments in (["a.lmdb"], ["a", "--to", "parquet"]):
        assert "Only a folder" in cli("convert", "data", *arguments, "--whole", status=2).stderr


def test_a_box_without_a_text_is_written_with_null(tmp_path):
    glyphsmith.convert(with_regions(tmp_path / "data", {"points": LEVEL}), tmp_path / "out", whole=True)
    assert '{"text": null, "points"' in (tmp_path / "out" / "labels.jsonl").read_text()
