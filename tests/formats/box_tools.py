"""One photograph's boxes, as each labelling tool writes them. None of the product's code helps.

The photograph is 200 by 100. A level box holds `AB 1,2`, and a tilted one `007`. A second image shows no text.
"""

import json

from crops import draw
from folders import put
from PIL import Image

LINE = draw("1234", (80, 30))
LEVEL = ((20, 10), (100, 10), (100, 40), (20, 40))
# It is 50 by 20, and turned by the angle of a 3-4-5 triangle about (150, 60).
TILTED = ((136, 37), (176, 67), (164, 83), (124, 53))
DEGREES = 36.8699
TEXTS = ["AB 1,2", "007"]


def photo():
    image = Image.new("L", (200, 100), 0)
    image.paste(LINE, (20, 10))
    return image


def photos(folder):
    return put(folder, {"img_1.png": photo(), "img_2.png": Image.new("L", (200, 100), 90)})


def flat(corners):
    return [number for corner in corners for number in corner]


def json_lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def own(folder):
    regions = [{"text": text, "points": corners} for text, corners in zip(TEXTS, (LEVEL, TILTED), strict=True)]
    labels = json_lines({"file": "img_1.png", "regions": regions}, {"file": "img_2.png", "regions": []})
    return put(photos(folder), {"labels.jsonl": labels})


def coco_text(annotations, size=(200, 100), names=("img_1.png", "img_2.png")):
    images = [{"id": key, "file_name": name, "width": size[0], "height": size[1]} for key, name in enumerate(names)]
    annotations = [{"image_id": 0, "category_id": 1, "iscrowd": 0} | item for item in annotations]
    classes = [{"id": 1, "name": "plate"}, {"id": 2, "name": "car"}]
    return json.dumps({"images": images, "annotations": annotations, "categories": classes})


def coco(folder):
    """Its polygon starts at the bottom right."""
    photos(folder / "train2017")
    polygon = flat(TILTED[2:] + TILTED[:2])
    annotations = [
        {"bbox": [20, 10, 80, 30], "segmentation": [], "attributes": {"text": TEXTS[0], "occluded": False}},
        {"bbox": [124, 37, 52, 46], "segmentation": [polygon], "attributes": {"text": TEXTS[1]}},
    ]
    return put(folder, {"annotations/instances_train2017.json": coco_text(annotations)})


def yolo(folder):
    photos(folder / "images")
    oriented = " ".join(f"{x / 200} {y / 100}" for x, y in TILTED)
    labels = {"labels/img_1.txt": f"0 0.3 0.25 0.4 0.3\n0 {oriented}\n", "labels/img_2.txt": ""}
    return put(folder, labels | {"data.yaml": "names: [plate]\n", "train.txt": "images/img_1.png\nimages/img_2.png\n"})


def voc_object(name, box=(20, 10, 100, 40), **attributes):
    sides = "".join(f"<{key}>{v}</{key}>" for key, v in zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True))
    listed = "".join(f"<attribute><name>{k}</name><value>{v}</value></attribute>" for k, v in attributes.items())
    return f"<object><name>{name}</name><bndbox>{sides}</bndbox><attributes>{listed}</attributes></object>"


def voc_text(*objects):
    size = "<size><width>200</width><height>100</height></size>"
    return f"<annotation><filename>before-renaming.jpg</filename>{size}{''.join(objects)}</annotation>"


def voc(folder):
    photos(folder / "JPEGImages")
    level = voc_object("plate", plate_text=TEXTS[0])
    tilted = voc_object("plate", (125, 50, 175, 70), plate_text=TEXTS[1], rotation=DEGREES)
    return put(folder, {"Annotations/img_1.xml": voc_text(level, tilted), "Annotations/img_2.xml": voc_text()})


def labelme_text(shapes, name="img_1.png", data=None):
    document = {"version": "5.4.1", "flags": {}, "shapes": shapes, "imagePath": name, "imageData": data}
    return json.dumps(document | {"imageHeight": 100, "imageWidth": 200}, indent=2)


def labelme(folder):
    """Its rectangle was dragged upwards."""
    shapes = [
        {"label": "plate", "description": TEXTS[0], "points": [LEVEL[2], LEVEL[0]], "shape_type": "rectangle"},
        {"label": "plate", "description": TEXTS[1], "points": TILTED[::-1], "shape_type": "polygon"},
    ]
    return put(photos(folder), {"img_1.json": labelme_text(shapes), "img_2.json": labelme_text([], "img_2.png")})


def cvat(folder):
    photos(folder / "images")
    first, second = (f'<attribute name="text">{text}</attribute>' for text in TEXTS)
    content = f"""<?xml version="1.0" encoding="utf-8"?>
    <annotations><version>1.1</version><image id="0" name="img_1.png" width="200" height="100"><tag label="day"/>
    <polygon label="plate" points="20,10;60,11;100,10;100,40;20,40">{first}</polygon>
    <box label="plate" xtl="125" ytl="50" xbr="175" ybr="70" rotation="{DEGREES}">{second}</box></image>
    <image id="1" name="img_2.png" width="200" height="100"></image></annotations>"""
    return put(folder, {"annotations.xml": content})


def icdar(folder, script=""):
    photos(folder / "training_images")
    rows = [f"{','.join(map(str, flat(c)))},{script}{t}\r\n" for t, c in zip(TEXTS, (LEVEL, TILTED), strict=True)]
    return put(folder, {"training_gt/gt_img_1.txt": "\ufeff" + "".join(rows), "training_gt/gt_img_2.txt": ""})


def paddleocr(folder):
    boxes = [{"transcription": t, "points": c} for t, c in zip(TEXTS, (LEVEL, TILTED), strict=True)]
    return put(photos(folder), {"det.txt": f"img_1.png\t{json.dumps(boxes)}\nimg_2.png\t[]\n"})


def label_studio(folder):
    shapes = [{"x": 10, "y": 10, "width": 40, "height": 30}, {"x": 68, "y": 37, "width": 25, "height": 20}]
    shapes[1]["rotation"] = DEGREES
    results = [
        {"id": text, "original_width": 200, "original_height": 100, "value": shape | {"text": [text]}}
        for text, shape in zip(TEXTS, shapes, strict=True)
    ]
    tasks = [{"data": {"ocr": f"img_{n}.png"}, "annotations": [{"result": r}]} for n, r in ((1, results), (2, []))]
    return put(photos(folder), {"export.json": json.dumps(tasks)})


def table(folder):
    """The rows of its first image do not follow each other."""
    first, second = (f'img_1.png,"{t}","{json.dumps(c)}"' for t, c in zip(TEXTS, (LEVEL, TILTED), strict=True))
    return put(photos(folder), {"boxes.csv": f"file,text,points\n{first}\nimg_2.png,,\n{second}\n"})


# Each writer, with its format's name.
TOOLS = {
    "labels.jsonl": (own, "json"),
    "COCO": (coco, "coco"),
    "YOLO": (yolo, "yolo"),
    "Pascal VOC": (voc, "voc"),
    "LabelMe": (labelme, "labelme"),
    "CVAT": (cvat, "cvat"),
    "ICDAR 2015": (icdar, "icdar"),
    "ICDAR MLT": (lambda folder: icdar(folder, "Latin,"), "icdar"),
    "PaddleOCR": (paddleocr, "ppocrlabel"),
    "Label Studio": (label_studio, "json"),
    "CSV": (table, "list"),
}
