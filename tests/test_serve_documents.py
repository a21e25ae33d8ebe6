"""Large files, previews and the memory that waiting requests hold."""

import asyncio
import base64
import io
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import pikepdf
import pytest
from crops import SENTENCES, draw, page_of
from fastapi.testclient import TestClient
from PIL import Image, TiffImagePlugin

from glyphsmith.document.page import Page
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.pipeline.pipeline import Pipeline
from glyphsmith.web.service import Limits, reading_app

LINES = SENTENCES[:2]


def book(kind, **options):
    first, second = (page_of([line], (400, 64)) for line in LINES)
    first.save(file := io.BytesIO(), kind, save_all=True, append_images=[second], **options)
    return file.getvalue()


@pytest.fixture(scope="module")
def client():
    with TestClient(reading_app(ModelFile("mini", threads=1), whole=True)) as own:
        yield own


def test_a_pdf_of_many_megabytes_is_read_and_leaves_no_file(client, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with pikepdf.open(io.BytesIO(book("PDF", resolution=200))) as pdf:
        pdf.Root.Ballast = pdf.make_stream(bytes(25_000_000))
        pdf.save(file := io.BytesIO(), compress_streams=False)
    content = file.getvalue()
    assert [row["text"] for row in client.post("/read", content=content).json()] == LINES
    assert client.post("/read?to=text", files={"a": ("a.pdf", content)}).text == "\n\f".join(LINES) + "\n"
    assert not list(tmp_path.iterdir())


def shown(row):
    preview = row["preview"]
    image = Image.open(io.BytesIO(base64.b64decode(preview["url"].removeprefix("data:image/jpeg;base64,"))))
    return (preview["width"], preview["height"]), image


def test_a_preview_shows_each_page_or_crop_as_it_was_read(client):
    rows = client.post("/read?preview=true", content=book("PDF", resolution=200)).json()
    for row, line in zip(rows, LINES, strict=True):
        size, image = shown(row)
        assert size == (400, 64)
        assert np.abs(np.asarray(image.convert("L"), int) - np.asarray(page_of([line], size))).mean() < 3
    draw("4071").resize((2400, 600)).save(file := io.BytesIO(), "PNG")
    size, image = shown(client.post("/read?preview=true&whole=false", content=file.getvalue()).json())
    assert (size, image.size) == ((2400, 600), (1200, 300))
    assert client.post("/read?preview=true&to=text", content=file.getvalue()).status_code == 400


def answers_to(app, bodies):
    async def scenario():
        async with (
            app.router.lifespan_context(app),
            httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost") as own,
        ):
            return await asyncio.gather(*(own.post("/read", content=body) for body in bodies))

    return asyncio.run(scenario())


def test_waiting_tiffs_hold_no_decoded_page_and_large_ones_take_turns(monkeypatch):
    monkeypatch.setattr("glyphsmith.web.work_queue.MOST_WHOLE_PIXELS", 2 * 400 * 64)
    tiffs, decoded, readers = [], [], []
    opening = TiffImagePlugin.TiffImageFile._open
    monkeypatch.setattr(TiffImagePlugin.TiffImageFile, "_open", lambda self: (tiffs.append(self), opening(self))[1])

    def counted(pipeline, pages, options):
        readers.append(own := threading.get_ident())
        time.sleep(0.01)
        decoded.append((sum(tiff._im is not None for tiff in tiffs), len(readers)))
        readers.remove(own)
        return [Page()]

    monkeypatch.setattr(Pipeline, "read", counted)
    answers = answers_to(reading_app(ModelFile("mini", threads=1), threads=4, whole=True), [book("TIFF")] * 8)
    assert [len(answer.json()) for answer in answers] == [2] * 8
    assert np.max(decoded) <= 2


def test_a_crop_does_not_wait_behind_pages(monkeypatch):
    has_begun, may_end, read = threading.Event(), threading.Event(), Pipeline.read

    def held_back(pipeline, *given, **further):
        if pipeline.whole:
            has_begun.set()
            assert may_end.wait(20)
        return read(pipeline, *given, **further)

    monkeypatch.setattr(Pipeline, "read", held_back)
    draw("4071").save(crop := io.BytesIO(), "PNG")
    with TestClient(reading_app(ModelFile("mini", threads=1), threads=1)) as own, ThreadPoolExecutor() as pool:
        pages = pool.submit(own.post, "/read?whole=true", content=book("TIFF"))
        assert has_begun.wait(60)
        assert own.post("/read", content=crop.getvalue()).json()["text"] == "4071"
        may_end.set()
        assert [row["text"] for row in pages.result().json()] == LINES


def test_a_long_upload_is_awaited_while_it_keeps_coming():
    content = book("TIFF")

    async def arriving(pause):
        for start in range(0, len(content), 9000):
            await asyncio.sleep(pause)
            yield content[start : start + 9000]

    app = reading_app(ModelFile("mini", threads=1), Limits(body_seconds=1), whole=True)
    steady, stalled = answers_to(app, [arriving(0.25), arriving(60)])
    assert (steady.status_code, stalled.status_code) == (200, 408)
