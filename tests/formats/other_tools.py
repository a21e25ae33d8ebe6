"""Small data sets, laid out as other tools write theirs. Images are drawn here, and none of the product's code helps.

Each writer fills a folder, and returns the path within it that a user would name.
"""

import json
import unicodedata

import lmdb
import pyarrow
import pyarrow.parquet
from crops import draw
from folders import put
from PIL import Image
from shards import encoded, record

# Spaces, a comma, leading zeros, brackets, accents, Arabic-Indic digits and ideographs.
LABELS = ["North Gate", "12,50", "007", "[4]", "crème", "٤٠٧", "水表"]
WORDS = ["Kettle", "marmot", "ZINC"]
LINES = ["Première ligne, au crayon", "$folio:2"]
# Where each of the `LINES` lies on the page: left, top, right, bottom.
BOXES = [(20, 10, 180, 40), (20, 50, 120, 80)]


def crops(folder, pattern):
    """The images of the `LABELS`, and each one's path within `folder` with its label."""
    rows = [(pattern.format(number), label) for number, label in enumerate(LABELS, 1)]
    put(folder, {name: draw(label) for name, label in rows})
    return rows


def listed(rows, template):
    return "".join(template.format(*row) for row in rows)


def json_lines(rows, name_key):
    return "".join(json.dumps({name_key: name, "text": label}) + "\n" for name, label in rows)


def page():
    image = Image.new("L", (200, 100), 230)
    for text, (left, top, right, bottom) in zip(LINES, BOXES, strict=True):
        image.paste(draw(text, (right - left, bottom - top)), (left, top))
    return image


def database(folder, with_images=True):
    with lmdb.open(str(folder), map_size=1 << 20) as environment, environment.begin(write=True) as transaction:
        for number, label in enumerate(LABELS, 1):
            transaction.put(b"label-%09d" % number, label.encode())
            if with_images:
                transaction.put(b"image-%09d" % number, encoded(label, "JPEG"))
        transaction.put(b"num-samples", b"%d" % len(LABELS))


def mmocr(folder, name):
    """Four descriptions of one set, with names that leave out the images' folder."""
    rows = crops(folder / "imgs", "90{}.jpg")
    data_list = [{"instances": [{"text": label}], "img_path": name} for name, label in rows]
    document = {"metainfo": {"dataset_type": "TextRecogDataset", "task_name": "textrecog"}, "data_list": data_list}
    put(folder, {"labels.json": json.dumps(document, indent=4), "old_label.jsonl": json_lines(rows, "filename")})
    put(folder, {"old_label.txt": listed(rows, "{} {}\n")})
    database(folder / "imgs.lmdb")
    database(folder / "label.lmdb", with_images=False)
    return folder / name


def paddleocr(folder):
    return put(folder, {"rec_gt_train.txt": listed(crops(folder, "train/word_{}.png"), "{}\t{}\n")})


def icdar2015(folder):
    rows = crops(folder, "word_{}.png")
    corners = listed(rows, "{},0,0,60,0,61,30,1,30\r\n")
    return put(folder, {"gt.txt": "\ufeff" + listed(rows, '{}, "{}"\r\n'), "coords.txt": "\ufeff" + corners})


def icdar2013(folder):
    return put(folder, {"icdar2013_annotation.txt": listed(crops(folder, "images/word_{}.png"), '{}, "{}"\n').strip()})


def mjsynth(folder):
    rows = [(f"images/{number}_{word}_{number}1234.jpg", f"{number}1234") for number, word in enumerate(WORDS, 1)]
    put(folder, {name: draw(word) for (name, _), word in zip(rows, WORDS, strict=True)})
    return put(folder, {"mjsynth_annotation.txt": listed(rows, "{} {}\n").strip()})


def text_recognition_benchmark(folder):
    return put(folder, {"gt.txt": listed(crops(folder, "test/word{}.jpg"), "{}\t{}\n")})


def text_recognition_benchmark_lmdb(folder):
    database(folder / "result")
    return folder / "result"


def csv_list(folder, name, header, pattern):
    rows = [(file, f'"{label}"' if "," in label else label) for file, label in crops(folder, pattern)]
    return put(folder, {name: f"{header}\n" + listed(rows, "{},{}\n")})


def calamari(folder):
    rows = crops(folder, "01000{}.bin.png")
    return put(folder, {name.replace(".bin.png", ".gt.txt"): f"{label}\n" for name, label in rows})


def captcha_trainer(folder):
    shard = b"".join(record({"input": encoded(label), "label": label}) for label in LABELS)
    return put(folder, {"codes_test.tfrecords": shard, "model.yaml": "Model: {}\n"}) / "codes_test.tfrecords"


def doctr(folder):
    return put(folder, {"labels.json": json.dumps(dict(crops(folder / "images", "90{}.jpg")), indent=4)})


def image_folder(folder):
    return put(folder / "train", {"metadata.jsonl": json_lines(crops(folder / "train", "90{}.jpg"), "file_name")})


def hub_parquet(folder):
    images = [{"bytes": encoded(label, "JPEG"), "path": f"{number}.jpg"} for number, label in enumerate(LABELS)]
    (folder / "data").mkdir()
    table = pyarrow.table({"image": images, "text": LABELS})
    pyarrow.parquet.write_table(table, folder / "data" / "train-00000-of-00001.parquet")
    return folder / "data"


def ppocrlabel(folder):
    """Its names count from the folder above."""
    rows = []
    for text, (left, top, right, bottom) in zip(LINES, BOXES, strict=True):
        points = [[left, top], [right, top], [right, bottom], [left, bottom]]
        box = {"transcription": text, "points": points, "difficult": False}
        rows.append((f"photos/{top}.jpeg", json.dumps([box])))
    put(folder, {name: page() for name, _ in rows})
    return put(folder / "photos", {"Label.txt": listed(rows, "{}\t{}\n")})


def label_studio(folder):
    """Its OCR template gives each region three results: the shape, a class and the text."""
    results = []
    for text, (left, top, right, bottom) in zip(LINES, BOXES, strict=True):
        shape = {"x": left / 2, "y": top, "width": (right - left) / 2, "height": bottom - top, "rotation": 0}
        common = {"original_width": 200, "original_height": 100, "image_rotation": 0, "id": f"r{top}"}
        for kind, value in (("rectangle", {}), ("labels", {"labels": ["Text"]}), ("textarea", {"text": [text]})):
            results.append({**common, "to_name": "image", "from_name": kind, "type": kind, "value": shape | value})
    task = {"id": 1, "data": {"ocr": "/data/upload/note.png"}, "annotations": [{"id": 1, "result": results}]}
    return put(folder, {"note.png": page(), "export.json": json.dumps([task], indent=1)})


def outline(box, between):
    """With a notch and a repeated point, as a segmenter draws it."""
    left, top, right, bottom = box
    points = [(left, top), (left + 40, top + 3), (right, top), (right, top), (right, bottom), (left, bottom)]
    return " ".join(f"{x}{between}{y}" for x, y in points)


def alto(folder, page_number):
    """eScriptorium numbers its pages, from 0 or 1, also where the image has only one. Its accents are decomposed."""
    lines = "".join(
        f"""<TextLine ID="line_{box[1]}" TAGREFS="LT1" BASELINE="{box[0]} {box[3] - 8} {box[2]} {box[3] - 4}"
        HPOS="{box[0]}" VPOS="{box[1]}" WIDTH="{box[2] - box[0]}" HEIGHT="{box[3] - box[1]}">
        <Shape><Polygon POINTS="{outline(box, " ")}"/></Shape>
        <String CONTENT="{unicodedata.normalize("NFD", text)}"></String></TextLine>"""
        for text, box in zip([*LINES, ""], [*BOXES, (20, 82, 90, 98)], strict=True)
    )
    content = f"""<?xml version="1.0" encoding="UTF-8"?>
    <alto xmlns="http://www.loc.gov/standards/alto/ns-v4#"><Description><MeasurementUnit>pixel</MeasurementUnit>
    <sourceImageInformation><fileName>leaf.jpg</fileName></sourceImageInformation></Description>
    <Tags><OtherTag ID="LT1" LABEL="DefaultLine"/></Tags>
    <Layout><Page WIDTH="200" HEIGHT="100" PHYSICAL_IMG_NR="{page_number}" ID="page"><PrintSpace>
    <TextBlock ID="block"><Shape><Polygon POINTS="0 0 200 0 200 100"/></Shape>{lines}</TextBlock>
    </PrintSpace></Page></Layout></alto>"""
    return put(folder, {"leaf.jpg": page(), "leaf.xml": content})


def transkribus(folder, name):
    """A region repeats the text of its lines."""
    regions = "".join(
        f"""<TextRegion orientation="0.0" id="r{box[1]}" custom="readingOrder {{index:0;}}">
        <Coords points="{outline(box, ",")}"/><TextLine id="r{box[1]}l1"><Coords points="{outline(box, ",")}"/>
        <Baseline points="{box[0]},{box[3] - 4} 70,{box[3] - 5} {box[2]},{box[3] - 8}"/>
        <TextEquiv><Unicode>{text}</Unicode></TextEquiv></TextLine>
        <TextEquiv><Unicode>{text}</Unicode></TextEquiv></TextRegion>"""
        for text, box in zip(LINES, BOXES, strict=True)
    )
    content = f"""<?xml version="1.0" encoding="UTF-8" standalone="yes"?>
    <PcGts xmlns="http://schema.primaresearch.org/PAGE/gts/pagecontent/2013-07-15">
    <Metadata><Creator>a test</Creator><TranskribusMetadata pageNr="1" status="DONE"/></Metadata>
    <Page imageFilename="{name}.jpg" imageWidth="200" imageHeight="100">
    <ReadingOrder><OrderedGroup id="order"><RegionRefIndexed index="0" regionRef="r10"/></OrderedGroup></ReadingOrder>
    {regions}</Page></PcGts>"""
    return put(folder, {f"{name}.jpg": page(), f"{name}.xml": content})


# Each writer, with the labels that its data must give.
TOOLS = {
    "MMOCR JSON": (lambda folder: mmocr(folder, "labels.json"), LABELS),
    "MMOCR JSON Lines": (lambda folder: mmocr(folder, "old_label.jsonl"), LABELS),
    "MMOCR list": (lambda folder: mmocr(folder, "old_label.txt"), LABELS),
    "MMOCR LMDB": (lambda folder: mmocr(folder, "imgs.lmdb"), LABELS),
    "PaddleOCR": (paddleocr, LABELS),
    "ICDAR 2015": (icdar2015, LABELS),
    "ICDAR 2013": (icdar2013, LABELS),
    "MJSynth": (mjsynth, WORDS),
    "deep-text-recognition-benchmark list": (text_recognition_benchmark, LABELS),
    "deep-text-recognition-benchmark LMDB": (text_recognition_benchmark_lmdb, LABELS),
    "EasyOCR": (lambda folder: csv_list(folder, "labels.csv", "filename,words", "{}.jpg"), LABELS),
    "fast-plate-ocr": (lambda folder: csv_list(folder, "all.csv", "image_path,plate_text", "images/{}.jpg"), LABELS),
    "Calamari": (calamari, LABELS),
    "captcha_trainer": (captcha_trainer, LABELS),
    "docTR": (doctr, LABELS),
    "Hugging Face image folder": (image_folder, LABELS),
    "Hugging Face Parquet": (hub_parquet, LABELS),
    "PPOCRLabel": (ppocrlabel, LINES),
    "Label Studio": (label_studio, LINES),
    "ALTO with page 0": (lambda folder: alto(folder, 0), LINES),
    "ALTO with page 1": (lambda folder: alto(folder, 1), LINES),
    "PAGE": (lambda folder: transkribus(folder, "letter_001"), LINES),
    "PAGE with a comma in its name": (lambda folder: transkribus(folder, "1700,0074"), LINES),
}
