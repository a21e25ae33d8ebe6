import asyncio
import io
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from crops import images_of
from fastapi import FastAPI
from fastapi.testclient import TestClient
from PIL import Image
from servers import started
from shards import encoded

import glyphsmith
from glyphsmith.core.messages import RefusedError
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.pipeline.pipeline import Pipeline
from glyphsmith.web.server import token_for
from glyphsmith.web.service import Limits, reading_app

TOKEN = "a-token-for-this-test"


@pytest.fixture(scope="module")
def client():
    with (
        started("serve", "mini", "--port", 0) as (_, url),
        httpx.Client(base_url=url, trust_env=False, timeout=60) as own,
    ):
        yield own


def test_concurrent_answers_are_the_readers(client, digits):
    images = images_of(digits)[:64]
    with ThreadPoolExecutor(16) as pool:
        answers = list(pool.map(lambda image: client.post("read", content=image.read_bytes()).json(), images))
    expected = glyphsmith.Reader("mini").read_many(images)
    assert [(own["text"], own["confidence"], tuple(own.get("reasons", ()))) for own in answers] == [
        (own.text, pytest.approx(own.confidence, abs=1e-4), own.reasons) for own in expected
    ]


def test_several_images_with_constraints_and_a_bad_one_among_them(client):
    files = [("images", ("a.png", encoded("1234"))), ("images", ("图.png", b"junk")), ("x", ("c.png", encoded("5678")))]
    options = {"lexicon": ["1234", "5878"], "min_confidence": 0.5, "top": 2}
    first, bad, forced = client.post("read", files=files, params=options).json()
    assert (first["file"], first["text"], first["review"], first["alternatives"][0]["text"]) == (
        "a.png",
        "1234",
        False,
        "5878",
    )
    assert (bad["file"], "not an image" in bad["error"]) == ("图.png", True)
    assert (forced["text"], forced["constraint"], forced["review"]) == ("5878", "forced", True)


def test_it_describes_itself(client):
    assert client.get("health").json()["status"] == "ok"
    limits = {"bytes": 500_000_000, "bytes_of_crops": 20_000_000, "pages": 256}
    assert client.get("info").json() == glyphsmith.info("mini") | {
        "file": "mini.onnx",
        "general": True,
        "limits": limits,
    }
    assert "pattern" in [
        own["name"] for own in client.get("openapi.json").json()["paths"]["/read"]["post"]["parameters"]
    ]


def many_pixels():
    content = io.BytesIO()
    Image.new("1", (6000, 6000)).save(content, "PNG")
    return content.getvalue()


@pytest.mark.parametrize(
    ("request_parts", "status", "message"),
    [
        ({"content": b"junk"}, 415, "not an image"),
        ({"content": b""}, 415, "empty"),
        ({"content": encoded("12")[:-99]}, 422, "cannot be decoded"),
        ({"content": many_pixels(), "params": {"whole": False}}, 413, "6000x6000"),
        ({"content": bytes(20_000_001), "params": {"whole": False}}, 413, "over 20 MB"),
        ({"content": [bytes(10**6)] * 21, "params": {"whole": False}}, 413, "over 20 MB"),
        ({"params": {"pattern": "[A-"}}, 400, "not a regular expression"),
        ({"params": {"pattern": ".*a.{40}"}}, 400, "too large"),
        ({"params": {"top": 0}}, 422, "`top`"),
        ({"params": {"patern": "a"}}, 422, "`patern`"),
        ({"params": {"crop": "0,0,999,9"}}, 422, "does not lie within"),
        ({"headers": {"content-type": "multipart/form-data"}}, 400, "multipart"),
        ({"headers": {"content-type": "multipart/form-data; boundary=x"}}, 400, "multipart"),
        ({"headers": {"host": "other.invalid"}}, 403, "--allow-host"),
        ({"headers": {"origin": "http://other.invalid"}}, 403, "Other websites"),
        ({"headers": {"origin": "null"}}, 403, "Other websites"),
        ({"headers": {"sec-fetch-site": "cross-site"}}, 403, "Other websites"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_gets_its_status_and_the_server_carries_on(request_parts, status, message, client):
    answer = client.post("read", **({"content": encoded("12")} | request_parts))
    assert (answer.status_code, message in answer.json()["error"]) == (status, True), answer.text
    assert client.post("read", content=encoded("1234")).json()["text"] == "1234"


def test_a_wrong_route_or_method_gets_a_remedy(client):
    lost, misused = client.get("docs"), client.get("read")
    assert (lost.status_code, "Open /" in lost.json()["error"]) == (404, True)
    assert (misused.status_code, misused.headers["allow"], "`Allow`" in misused.json()["error"]) == (405, "POST", True)


def test_waiting_requests_are_batched_and_a_full_queue_is_refused(monkeypatch):
    model, may_read, sizes = ModelFile("mini", threads=1), threading.Event(), []
    read = Pipeline.read

    def held_back(pipeline, crops, options, **further):
        sizes.append(len(crops))
        may_read.wait(60)
        return read(pipeline, crops, options, **further)

    monkeypatch.setattr(Pipeline, "read", held_back)
    app = reading_app(model, Limits(images_in_all=5), threads=1)

    async def scenario():
        transport = httpx.ASGITransport(app)
        async with (
            app.router.lifespan_context(app),
            httpx.AsyncClient(transport=transport, base_url="http://localhost") as own,
        ):
            sent = [asyncio.create_task(own.post("/read", content=encoded("1234"))) for _ in range(5)]
            while not sizes or sizes[0] + (await own.get("/health")).json()["waiting"] < 5:
                await asyncio.sleep(0.01)
            refused = await own.post("/read", content=encoded("1234"))
            may_read.set()
            return refused, [*await asyncio.gather(*sent), await own.post("/read", content=encoded("1234"))]

    refused, answered = asyncio.run(scenario())
    assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
    assert [own.json()["text"] for own in answered] == ["1234"] * 6
    assert len(sizes) <= 3


def test_any_address_but_loopback_gets_a_token():
    assert (token_for("127.0.0.1", None), token_for("::1", None), token_for("0.0.0.0", TOKEN)) == (None, None, TOKEN)
    assert len({token_for("0.0.0.0", None), token_for("::", None)} - {None}) == 2
    with pytest.raises(RefusedError, match="16 or more"):
        token_for("0.0.0.0", "")


def test_a_token_guards_every_route_and_the_server_ends_cleanly(cli):
    with started("serve", "mini", "--port", 0, "--token", TOKEN, "--allow-host", "ocr.invalid") as (process, url):
        with httpx.Client(base_url=url.partition("?")[0], trust_env=False, timeout=60) as own:
            paths = ("", "health", "info", "static/read.js", "?token=wrong", f"info?token={TOKEN}")
            assert {own.get(path).status_code for path in paths} == {401}
            assert own.post("read", headers={"authorization": "Bearer wrong"}).status_code == 401
            assert (
                own.get("health", headers={"authorization": f"Bearer {TOKEN}", "host": "ocr.invalid"}).status_code
                == 200
            )
            assert "token" not in str(own.get(url, follow_redirects=True).url)
            assert own.post("read", content=encoded("1234")).json()["text"] == "1234"
            assert "Give another --host or --port" in cli("serve", "mini", "--port", own.base_url.port, status=2).stderr
        process.send_signal(signal.SIGTERM)
        assert (len(process.stderr.readlines()), process.wait()) == (1, 143)


def test_python_serves_in_the_background_even_beside_an_event_loop():
    async def as_in_a_notebook():
        with glyphsmith.serve("mini", port=0, pattern="[0-9]+", wait=False) as server:
            return server, httpx.post(server.url + "read", content=encoded("1234"), trust_env=False, timeout=60).json()

    server, answer = asyncio.run(as_in_a_notebook())
    assert (answer["text"], answer["constraint"]) == ("1234", "met")
    glyphsmith.serve("mini", port=server.port, wait=False).stop()
    with pytest.raises(RefusedError, match="no port 80000"):
        glyphsmith.serve("mini", port=80000, wait=False)


def test_the_app_can_be_mounted_in_another():
    app = FastAPI()
    app.mount("/ocr", glyphsmith.asgi_app("mini"))
    client = TestClient(app)
    assert client.post("/ocr/read", content=encoded("1234")).json()["text"] == "1234"
    assert {client.get(f"/ocr/{path}").status_code for path in ("", "token", "static/read.js", "openapi.json")} == {200}
