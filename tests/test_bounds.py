"""Work and memory have bounds, and signals always arrive. benchmarks/bounds.py measures how they grow."""

import http.client
import io
import json
import math
import os
import resource
import signal
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from urllib.parse import urlsplit

import httpx
import numpy as np
import pytest
from crops import draw
from folders import put
from frames import decoder
from PIL import Image
from servers import started
from shards import encoded
from trained import json_lines

import glyphsmith
from glyphsmith.document.reading import ReadOptions

LONG_TEXT = "0123456789" * 60


@pytest.fixture
def capped(tmp_path):
    """Runs a command with 1.5 GB of address space."""

    def run(*arguments, status=0):
        result = subprocess.run(
            [sys.executable, "-m", "glyphsmith", *map(str, arguments)],
            cwd=tmp_path,
            capture_output=True,
            encoding="utf-8",
            timeout=120,
            # Each thread reserves addresses, and their number follows the machine's cores.
            preexec_fn=lambda: (
                resource.setrlimit(resource.RLIMIT_AS, (1500 << 20,) * 2),
                os.sched_setaffinity(0, list(os.sched_getaffinity(0))[:2]),
            ),
        )
        assert result.returncode == status, result.stderr
        return result

    return run


@pytest.fixture(scope="module")
def server():
    with started("serve", "mini", "--port", 0) as (_, url):
        yield url


def connected(url):
    return socket.create_connection((urlsplit(url).hostname, urlsplit(url).port), timeout=60)


def multipart(contents):
    request = httpx.Request("POST", "http://localhost", files=[("images", ("a.png", own)) for own in contents])
    return request.headers["content-type"], request.read()


def test_a_long_line_with_a_long_entry_or_many_alternatives_fits_in_memory(tmp_path, capped):
    lexicon = [*map(str, range(199)), "12" * 2000]
    put(tmp_path, {"line.png": draw(LONG_TEXT, (8192, 32)), "words.txt": "\n".join(lexicon)})
    (row,) = json_lines(capped("read", "mini", "line.png", "--lexicon", "words.txt", "--json").stdout)
    assert row["constraint"] in ("forced", "unmet")
    (row,) = json_lines(capped("read", "mini", "line.png", "--top", 20, "--characters", "--json").stdout)
    assert (len(row["alternatives"]), len(row["characters"])) == (19, len(row["text"]))
    assert len(row["text"]) > 500


@pytest.mark.parametrize("length", [78, 79, 700])
def test_following_only_a_band_of_states_gives_the_whole_sum_and_the_right_places(length):
    import torch

    rng = np.random.default_rng(length)
    ids = rng.integers(1, 4, length)
    logits = rng.normal(0, 0.5, (3 * length + 40, 4)) + np.array([7, 0, 0, 0])
    logits[3 * np.arange(length) + 20, ids] += 14
    log_probs = torch.tensor(logits).log_softmax(1)
    loss = torch.nn.functional.ctc_loss(log_probs, torch.tensor(ids), [len(logits)], [length], reduction="sum")
    (reading,) = decoder("abc").decode(log_probs.float().numpy()[None], ReadOptions(characters=True))
    assert math.log(reading.confidence) == pytest.approx(-float(loss), abs=1e-3)
    assert [round(own.position * len(logits) - 0.5) for own in reading.characters] == list(
        range(20, 3 * length + 20, 3)
    )


def test_a_pipe_and_a_huge_file_are_named_without_being_read(tmp_path, capped):
    put(tmp_path / "data", {"a.png": draw("17"), "huge.png": "", "vast.png": encoded("1")})
    os.mkfifo(tmp_path / "data" / "z.png")
    for name in ("huge.png", "vast.png"):
        os.truncate(tmp_path / "data" / name, 2 << 30)
    rows = json_lines(capped("read", "mini", "data", "/dev/zero", "--json", status=3).stdout)
    causes = ["17", "not an image", "over 500 MB", "a pipe", "a device"]
    assert [cause in row.get("error", row.get("text")) for row, cause in zip(rows, causes, strict=True)] == [True] * 5


def test_labels_and_models_that_are_pipes_or_huge_are_refused(tmp_path, capped):
    put(tmp_path, {"huge.bin": "", "a.png": draw("17")})
    os.truncate(tmp_path / "huge.bin", 2 << 30)
    os.mkfifo(tmp_path / "pipe")
    assert "is not UTF-8 text" in capped("check", "huge.bin", status=2).stderr
    assert "is a pipe" in capped("check", "pipe", status=2).stderr
    for model in ("huge.bin", "pipe"):
        assert "not an ONNX model" in capped("read", model, "a.png", status=2).stderr


def test_an_image_can_still_be_piped_in():
    command = [sys.executable, "-m", "glyphsmith", "read", "mini", "/dev/stdin"]
    assert subprocess.run(command, input=encoded("17"), capture_output=True).stdout.split(b"\t")[1] == b"17"


def test_the_service_drops_the_work_of_a_client_that_has_left():
    Image.new("LA", (5000, 5000)).save(large := io.BytesIO(), "PNG")
    kind, body = multipart([large.getvalue()] * 200)
    head = f"POST /read HTTP/1.1\r\nHost: localhost\r\nContent-Type: {kind}\r\nContent-Length: {len(body)}\r\n\r\n"
    with started("serve", "mini", "--port", 0) as (process, url):
        with connected(url) as client:
            client.sendall(head.encode() + body)
            while not httpx.get(f"{url}health", trust_env=False, timeout=60).json()["waiting"]:
                time.sleep(0.05)
        process.terminate()
        # Decoding them all would take minutes.
        assert process.wait(20) in (0, 143, -signal.SIGTERM)


def test_a_connection_with_half_a_header_is_closed():
    impatient = "from glyphsmith.web import server; server.HEADER_SECONDS = 2"
    with (
        started("serve", "mini", "--port", 0, prelude=impatient) as (_, url),
        connected(url) as first,
        connected(url) as later,
        connected(url) as silent,
    ):
        later.sendall(b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n")
        answer = http.client.HTTPResponse(later)
        answer.begin()
        answer.read()
        for client in (first, later):
            client.sendall(b"POST /read HTTP/1.1\r\nHo")
        assert [client.recv(1) for client in (first, later, silent)] == [b""] * 3


@pytest.mark.parametrize(("path", "status"), [("read?whole=false", 413), ("read?top=0", 422), ("elsewhere", 404)])
def test_an_early_answer_reaches_a_client_that_sends_its_whole_body_first(server, path, status):
    with pytest.raises(urllib.error.HTTPError) as raised:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(server + path, bytes(21_000_000), timeout=60)
    assert (raised.value.code, "error" in json.load(raised.value)) == (status, True)


def test_a_multipart_body_that_is_cut_short_is_refused(server):
    kind, body = multipart([encoded("1"), encoded("2")])
    answer = httpx.post(f"{server}read", content=body[:-200], headers={"content-type": kind}, trust_env=False)
    assert (answer.status_code, "cut short" in answer.text) == (400, True)


def test_an_unexpected_failure_is_answered_in_json(monkeypatch):
    from starlette.testclient import TestClient

    from glyphsmith.modelfile.opening import ModelFile
    from glyphsmith.web.service import reading_app

    def exhausted(*_, **__):
        raise MemoryError

    monkeypatch.setattr("glyphsmith.pipeline.pipeline.Pipeline.read", exhausted)
    with TestClient(reading_app(ModelFile("mini")), raise_server_exceptions=False) as client:
        answer = client.post("/read", content=encoded("1"))
    assert (answer.status_code, "MemoryError" in answer.json()["error"]) == (500, True)


@pytest.mark.parametrize("moment", ["step 2", "The validation set"], ids=["last validation", "while finishing"])
def test_a_signal_after_the_last_step_arrives_once_the_files_are_written(words, tmp_path, signal_at, moment):
    signal_at(moment, words, tmp_path / "run", steps=2, settings={"validations": 1})
    assert json.loads((tmp_path / "run" / "summary.json").read_text())["steps"] == 2
    assert glyphsmith.info(tmp_path / "run")["calibration"]
