"""What the labelling page shows and says is true."""

import hashlib
import json
import shutil

import httpx
import numpy as np
import pytest
from crops import draw, scene
from folders import put
from labelling import Person, failing_server
from PIL import Image
from playwright.sync_api import expect
from servers import started

from glyphsmith.web.labelling import models
from glyphsmith.web.labelling.review import found_boxes_in, suspects_in
from glyphsmith.web.labelling.session import open_labels

BOX = [[60, 45], [140, 45], [140, 75], [60, 75]]
NEIGHBOURS = {
    "images": {"labels/a.txt": "0 0.3125 0.25 0.25 0.125\n"},
    "JPEGImages": {
        "Annotations/a.xml": "<annotation><filename>a.png</filename><object><name>plate</name><bndbox><xmin>60</xmin>"
        "<ymin>45</ymin><xmax>140</xmax><ymax>75</ymax></bndbox></object></annotation>"
    },
}


@pytest.fixture
def crops(tmp_path):
    return put(tmp_path / "crops", {"000.png": draw("4071"), "001.png": draw("2358"), "002.png": draw("9912")})


def photograph(text="4071"):
    return scene([(text, (100, 60, 0))])


def decide(server, file, action="label", **more):
    server.client.post("/api/decide", json={"file": file, "action": action, **more}).raise_for_status()


def states(server):
    return {image["file"]: image["state"] for image in server.client.get("/api/images").json()["images"]}


def offer(server, file=None):
    return server.client.get("/api/crop", params={"tab": "a"} | ({"file": file} if file else {})).json()["crop"]


def records(folder):
    return list(map(json.loads, (folder / "labels.jsonl").read_text().splitlines()))


def test_a_right_to_left_line_starts_in_the_top_strip_and_what_repeats_is_marked(page, server, tmp_path):
    darker_to_the_right = Image.fromarray(np.tile(np.linspace(250, 0, 2400).astype(np.uint8), (32, 1)))
    folder = put(tmp_path / "lines", dict.fromkeys(["a.png", "b.png"], darker_to_the_right))
    person = Person(page, server.start(folder).url)

    def colours(share):
        pixel = f"[...own.getContext('2d').getImageData({share} * own.width, 5, 1, 1).data]"
        return page.evaluate(f"[...crop.querySelectorAll('canvas')].map((own) => {pixel})")

    person.look()
    greys = [red for red, *_ in colours(0.5)]
    assert greys == sorted(set(greys), reverse=True)
    assert [blue > red for red, _, blue, _ in colours(0.02)] == [False] + [True] * (len(greys) - 1)
    page.fill("#text", "مرحبا")
    assert [red for red, *_ in colours(0.5)] == greys[::-1]
    person.press("Enter")
    person.sees("#counts", "1 of 2")
    for _ in range(2):
        person.look()
        assert [red for red, *_ in colours(0.5)] == greys[::-1]
        assert [blue > red for red, _, blue, _ in colours(0.98)] == [False] + [True] * (len(greys) - 1)
        person.sees("#crop", "from the right")
        page.reload()


def test_one_latin_label_does_not_turn_the_next_line_of_an_arabic_folder(page, server, tmp_path):
    lines = dict.fromkeys(["a.png", "b.png", "c.png"], Image.new("L", (2400, 32), 200))
    person = Person(page, server.start(put(tmp_path / "lines", lines | {"labels.tsv": "a.png\tمرحبا\n"})).url)
    person.look()
    person.type("page 5")
    person.sees("#crop", "from the left")
    person.press("Enter")
    person.sees("#counts", "2 of 3")
    person.look()
    person.sees("#crop", "from the right")


@pytest.mark.parametrize("images", NEIGHBOURS)
def test_labels_in_a_neighbouring_folder_are_shown_and_not_hidden(server, tmp_path, cli, images):
    put(tmp_path, NEIGHBOURS[images] | {f"{images}/{name}": photograph() for name in ("a.png", "b.png")})
    assert "give --whole" in cli("label", images, "--no-browser", status=2).stderr
    server.start(tmp_path / images, whole=True)
    assert states(server) == {"a.png": "left", "b.png": "left"}
    (region,) = offer(server, "a.png")["label"]
    assert np.array(region["points"]) == pytest.approx(np.array(BOX), abs=1)
    decide(server, "b.png", text=[{"text": "4071", "points": BOX}])
    assert [record["file"] for record in records(tmp_path / images)] == ["a.png", "b.png"]


def test_boxes_without_texts_are_still_to_do_and_come_with_readings(page, server, tmp_path):
    folder = put(tmp_path, NEIGHBOURS["images"] | {"images/a.png": photograph()}) / "images"
    person = Person(page, server.start(folder, whole=True).url)
    person.has_texts(["4071"])
    person.sees("#counts", "0 of 1 labelled")
    person.look()
    page.click("#label")
    person.sees("#done", "The labels are in labels.jsonl")
    assert records(folder) == [{"file": "a.png", "regions": [{"text": "4071", "points": BOX}]}]


def test_a_box_that_was_accepted_without_a_text_is_not_offered_again(server, tmp_path):
    server.start(put(tmp_path / "photographs", {"a.png": photograph()}), whole=True)
    decide(server, "a.png", text=[{"text": None, "points": BOX}])
    assert offer(server.start(tmp_path / "photographs", whole=True)) is None


def test_no_label_file_is_named_before_there_is_one(page, server, tmp_path):
    folder = put(tmp_path / "photographs", {"a.png": photograph(), "a.txt": "4071"})
    Person(page, server.start(folder, whole=True).url)
    expect(page.locator("#done-text")).to_have_text("Nothing is left to do.")


def test_a_review_starts_afresh_and_counts_only_what_it_showed(page, server, crops):
    person = Person(page, server.start(put(crops, {"labels.tsv": "000.png\t1\n"})).url)
    person.opens("000.png")
    person.press("Enter", "4011")
    person.look()
    server.fail("stopped")
    waiting = person.press("Enter", "17")
    server.start(crops, suspects={"000.png": "4071", waiting: "18"})
    person.sees("#counts", "0 of 2 reviewed")
    assert person.press("ArrowUp") in ("000.png", waiting)
    person.sees("#notice", "nothing to undo")
    assert {person.press("Enter"), person.press("Enter")} == {"000.png", waiting}
    person.sees("#counts", "2 of 2 reviewed")


def test_a_review_of_texts_is_none_of_the_boxes_that_a_run_found(server, tmp_path):
    label = [{"text": "4071"}]
    folder = put(tmp_path / "photographs", {"a.png": photograph(), "a.txt": "4071"})
    decide(server.start(folder, True, {"a.png": [{"text": "4011"}]}), "a.png", text=label, was=label)
    assert states(server) == {"a.png": "labelled"}
    found = [{"text": "4071", "points": BOX, "model_labelled": True}]
    assert states(server.start(folder, True, {"a.png": found})) == {"a.png": "left"}
    decide(server, "a.png", text=label, was=label, suggested=found)
    assert states(server) == {"a.png": "labelled"}


def test_looking_at_images_changes_nothing(page, server, crops):
    person = Person(page, server.start(crops).url)
    unreadable, in_hand = person.press("Shift+ArrowDown"), person.look()
    person.waits_until_saved()
    (other,) = states(server).keys() - {unreadable, in_hand}
    journal = (crops / ".labelling.jsonl").read_text()
    person.opens(other)
    person.opens(unreadable)
    page.get_by_role("button", name="Leave it").click()
    assert person.look() == in_hand
    for key in ("Escape", "ArrowDown"):
        person.opens(other)
        person.press(key)
        assert person.look() == in_hand
    person.sees("#skip", "Skip")
    assert (crops / ".labelling.jsonl").read_text() == journal


def test_a_skip_drops_neither_an_unreadable_mark_nor_a_review(server, crops):
    server.start(put(crops, {"labels.tsv": "001.png\t17\n"}), suspects={"001.png": "2358"})
    decide(server, "000.png", "unreadable")
    decide(server, "001.png", text="17", was="17")
    for file in ("000.png", "001.png"):
        decide(server, file, "skip")
    assert states(server) == {"000.png": "unreadable", "001.png": "labelled", "002.png": "left"}


def test_the_advice_for_a_restart_is_the_whole_command(page, tmp_path):
    regions = [{"text": "4011", "points": BOX}]
    suspect = {"file": "my photos/a.png", "label": "4011", "text": "4071", "score": 1, "points": BOX}
    files = {"my photos/a.png": photograph(), "audit.jsonl": json.dumps(suspect)}
    put(tmp_path, files | {"my photos/labels.jsonl": json.dumps({"file": "a.png", "regions": regions})})
    with started("label", "my photos", "--whole", "--suspects", "audit.jsonl", cwd=tmp_path) as (_, url):
        person = Person(page, url)
        person.look()
    person.press("Enter")
    port = httpx.URL(url).port
    person.sees("#saving", f"glyphsmith label 'my photos' --whole --suspects audit.jsonl --port {port}")


def test_the_port_and_the_identity_of_an_earlier_release_outlast_their_folder(crops):
    home = crops / ".labelling" / "crops"
    with failing_server() as free:
        port = free.server_port
    put(home, {"folder.json": '{"mark": "abc"}', "address.json": json.dumps({"port": port})})
    identity = hashlib.sha256(f"{home.resolve()}abc".encode()).hexdigest()[:16]
    for _ in range(2):
        with started("label", crops) as (_, url):
            answer = httpx.get(f"{url}api/folder", trust_env=False, timeout=60)
        assert (answer.url.port, answer.json()["id"]) == (port, identity)
        shutil.rmtree(crops / ".labelling", ignore_errors=True)


def test_the_final_model_does_not_learn_from_unreadable_images(server, crops, monkeypatch):
    asked = []
    monkeypatch.setattr(models, "train_apart", lambda arguments, *_: asked.append(arguments))
    decide(server.start(crops), "000.png", text="4071")
    decide(server, "001.png", "unreadable")
    server.client.post("/api/train").raise_for_status()
    server.final.stop()
    assert asked[0]["unlabelled"] == [crops / "002.png"]


def test_each_page_of_a_tiff_is_labelled_by_its_number(server, tmp_path, cli):
    second = {"file": "scan.tif", "page": 2, "regions": [{"text": "2358", "points": BOX}]}
    folder = put(tmp_path / "scans", {"labels.jsonl": json.dumps(second) + "\n"})
    photograph().save(folder / "scan.tif", save_all=True, append_images=[photograph("2358"), draw("9912")])
    server.start(folder, whole=True)
    assert states(server) == {"scan.tif#1": "left", "scan.tif#2": "labelled", "scan.tif#3": "left"}
    assert offer(server, "scan.tif#2")["label"] == second["regions"]
    assert server.client.post("/api/read", json={"file": "scan.tif#2", "points": BOX}).json()["text"] == "2358"
    third = offer(server, "scan.tif#3")
    assert ([region["text"] for region in third["suggestion"]], third["size"]) == (["9912"], list(draw("9912").size))
    put(tmp_path, {"shown.jpg": server.client.get("/api/image", params={"file": "scan.tif#3"}).content})
    assert Image.open(tmp_path / "shown.jpg").size == draw("9912").size
    decide(server, "scan.tif#3", text=third["suggestion"])
    assert records(folder) == [second, {"file": "scan.tif", "page": 3, "regions": third["suggestion"]}]
    checked = json.loads(cli("check", folder, "--whole", "--json").stdout)["boxes"]
    assert (checked["images"], checked["problems"]) == (2, [])


@pytest.fixture
def book(tmp_path):
    """A TIFF of ten pages, of which the third has a wrong label."""
    texts = [str(1234 + 1111 * page) for page in range(1, 11)]
    rows = [
        {"file": "scan.tif", "page": page, "regions": [{"text": "9999" if page == 3 else text, "points": BOX}]}
        for page, text in enumerate(texts, 1)
    ]
    put(tmp_path, {"book/labels.jsonl": "\n".join(map(json.dumps, rows))})
    first, *rest = map(photograph, texts)
    first.save(tmp_path / "book" / "scan.tif", save_all=True, append_images=rest)
    return tmp_path / "book"


def test_a_review_shows_the_page_of_a_tiff_that_is_meant(book, tmp_path):
    suspect = {"file": str(book / "scan.tif"), "page": 3, "label": "9999", "text": "4567", "score": 1, "points": BOX}
    found = {"file": "../../book/scan.tif", "page": 2, "regions": [{"text": "3456"}]}
    put(tmp_path, {"audit.jsonl": json.dumps(suspect), "run/found-boxes/labels.jsonl": json.dumps(found)})
    file = open_labels(book, whole=True)
    assert suspects_in(file, tmp_path / "audit.jsonl") == {"scan.tif#3": [{"text": "4567", "points": BOX}]}
    assert list(found_boxes_in(file, tmp_path / "run")) == ["scan.tif#2"]


@pytest.mark.full_size
def test_an_audit_names_the_page_of_a_tiff(book, cli):
    said = cli("audit", book, "--whole", "--steps", 6, "--set", "batch_size=4", "--json").stdout
    first = json.loads(said.splitlines()[0])
    assert (first["page"], first["label"], first["text"]) == (3, "9999", "4567")
