"""A model that is given by its name takes each image for what it is: a crop, or a page or a photograph."""

import csv
import io
import json

import pytest
from crops import SENTENCES, draw, page_of, scene
from fastapi.testclient import TestClient
from PIL import Image

import glyphsmith

SIGN = scene([("Harbour", (150, 90, 0)), ("Gate 47", (420, 330, 8))], size=(640, 480))


def as_file(image, kind="PNG", **options):
    image.save(content := io.BytesIO(), kind, **options)
    return content.getvalue()


def test_pages_and_photographs_are_read_as_with_whole_and_crops_as_without():
    crops = [
        draw("Harbour 47"),
        draw("Harbour", (800, 240)),
        draw(SENTENCES[0], (2400, 130)),
        Image.new("L", (300, 70)),
    ]
    images = [page_of(), SIGN, *crops]
    expected = [glyphsmith.Reader("mini", whole=at < 2).read(image) for at, image in enumerate(images)]
    reader = glyphsmith.Reader("mini")
    for readings in (reader.read_many(images), map(reader.read, images)):
        assert [own.to_dict() for own in readings] == [own.to_dict() for own in expected]
    assert expected[1].text == "Harbour\nGate 47"


def test_a_box_decides_by_what_it_holds():
    reader = glyphsmith.Reader("mini")
    word, part = reader.read(SIGN, crop=(95, 72, 110, 36)), reader.read(SIGN, crop=(240, 180, 400, 300))
    assert (word.text, word.regions, part.text) == ("Harbour", (), "Gate 47")
    assert part.regions[0].points[0][0] > 360


def test_a_trained_model_and_no_whole_keep_to_crops(mini_run):
    for reader in (glyphsmith.Reader(mini_run), glyphsmith.Reader("mini", whole=False)):
        assert "regions" not in reader.read(SIGN).to_dict()


def test_the_command_line_takes_crops_photographs_and_documents_together(tmp_path, cli):
    (folder := tmp_path / "mixed").mkdir()
    draw("4071").save(folder / "a.png")
    SIGN.save(folder / "b.png")
    SIGN.save(folder / "c.pdf", save_all=True, append_images=[SIGN], resolution=150)
    rows = [json.loads(line) for line in cli("read", "mini", "mixed", "--json").stdout.splitlines()]
    assert [(row.get("page"), len(row.get("regions", ()))) for row in rows] == [(None, 0), (None, 2), (1, 2), (2, 2)]
    header, *table = csv.reader(cli("read", "mini", "mixed/a.png", "mixed/b.png", "--csv").stdout.splitlines())
    assert (header, [row[1] for row in table]) == (
        ["file", "text", "confidence", "error"],
        ["4071", "Harbour", "Gate 47"],
    )
    cli("read", "mini", "mixed", "--to", "text", "--out", "out")
    assert [(tmp_path / f"out/{name}.txt").read_text().split() for name in "ab"] == [
        ["4071"],
        ["Harbour", "Gate", "47"],
    ]
    cli("read", "mini", "mixed/b.png", "--draw", "drawn")
    assert len(list((tmp_path / "drawn").glob("b.*"))) == 1


@pytest.mark.parametrize("kind", ["PDF", "TIFF"])
def test_the_service_does_the_same(kind):
    book = as_file(SIGN, kind, save_all=True, append_images=[SIGN], resolution=150)
    with TestClient(glyphsmith.asgi_app("mini")) as client:
        files = [
            ("images", (name, own))
            for name, own in zip("abc", [as_file(draw("4071")), as_file(SIGN), book], strict=True)
        ]
        texts = [answer["text"] for answer in client.post("/read", files=files).json()]
        assert texts == ["4071", *["Harbour\nGate 47"] * 3]
        assert "regions" not in client.post("/read?whole=false", content=as_file(SIGN)).json()
