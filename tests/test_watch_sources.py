"""`watch` on what cameras and web servers really give: snapshots, playlists, accounts and certificates."""

import hashlib
import io
import re
import socket
import ssl
import subprocess
import threading
import time
from base64 import b64encode
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice
from types import SimpleNamespace

import av
import numpy as np
import pytest
from PIL import Image
from programs import program
from trained import json_lines
from videos import DISPLAY, PASSWORD, RATE, display, stopped, texts_in, watching

from benchmarks.streams import camera, free_port, write_video
from glyphsmith.media.image_formats import as_jpeg


@contextmanager
def web(answer, tls=None):
    """Its address, and the paths that were asked for."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            with suppress(OSError):
                answer(self)

        def start(self, status=200, **headers):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name.replace("_", "-"), value)
            self.end_headers()

        def give(self, content, status=200, **headers):
            self.start(status, Content_Length=len(content), **headers)
            self.wfile.write(content)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}", asked
        server.shutdown()


def files_in(folder):
    def answer(request):
        if not (file := folder / request.path[1:]).is_file():
            return request.give(b"", 404)
        content, start = file.read_bytes(), int(re.findall(r"\d+", request.headers["Range"])[0])
        return request.give(content[start:], 206)

    return answer


def write_playlist(path, *values, **options):
    return write_video(path, display(*values), RATE, hls_time="1", hls_playlist_type="vod", **options)


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    """Three servers' contexts, and a file that trusts two of them. One of those has another's name."""
    folder, made = tmp_path_factory.mktemp("tls"), {}
    for name, host in (("good", "IP:127.0.0.1"), ("misnamed", "DNS:other.invalid"), ("stranger", "IP:127.0.0.1")):
        command = f"req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {name}.key -out {name}.pem"
        names = "-subj", f"/CN={name}", "-addext", f"subjectAltName={host}"
        subprocess.run([program("openssl"), *command.split(), *names], cwd=folder, check=True, capture_output=True)
        made[name] = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        made[name].load_cert_chain(folder / f"{name}.pem", folder / f"{name}.key")
    (folder / "trusted").write_text((folder / "good.pem").read_text() + (folder / "misnamed.pem").read_text())
    return SimpleNamespace(trusted=str(folder / "trusted"), **made)


@pytest.fixture
def tls(certificates, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", certificates.trusted)
    return certificates


def test_a_certificate_is_checked_unless_that_is_turned_off(tmp_path, cli, tls):
    write_video(tmp_path / "a.mp4", display("4071"), RATE)
    with web(files_in(tmp_path), tls.good) as (root, _):
        assert texts_in(cli("watch", "mini", f"{root}/a.mp4", *DISPLAY, "--json")) == ["4071"]
    for context in (tls.misnamed, tls.stranger):
        with web(files_in(tmp_path), context) as (root, asked):
            assert "certificate is not trusted" in cli("watch", "mini", f"{root}/a.mp4", status=2).stderr
            assert not asked
            assert texts_in(cli("watch", "mini", "--insecure", f"{root}/a.mp4", *DISPLAY, "--json")) == ["4071"]


def test_the_certificate_for_a_playlists_pieces_is_checked_too(tmp_path, cli, tls):
    with web(files_in(tmp_path), tls.good) as (root, _), web(files_in(tmp_path), tls.stranger) as (other, asked):
        write_playlist(tmp_path / "a.m3u8", "4071")
        assert texts_in(cli("watch", "mini", f"{root}/a.m3u8", *DISPLAY, "--json")) == ["4071"]
        write_playlist(tmp_path / "b.m3u8", "4071", hls_base_url=f"{other}/")
        assert "certificate is not trusted" in cli("watch", "mini", f"{root}/b.m3u8", status=2).stderr
        assert not asked


@pytest.mark.parametrize("scheme", ["rtsps", "rtmps"])
def test_nothing_is_said_to_a_stream_server_that_is_not_trusted(cli, tls, scheme):
    def is_spoken_to(context, *options):
        heard = []

        def listen():
            with suppress(OSError), context.wrap_socket(server.accept()[0], server_side=True) as connection:
                heard.append(connection.recv(1))

        with socket.create_server(("127.0.0.1", 0)) as server:
            (thread := threading.Thread(target=listen)).start()
            result = cli("watch", "mini", f"{scheme}://127.0.0.1:{server.getsockname()[1]}/a/b", *options, status=2)
            thread.join()
        assert any(heard) or "certificate" in result.stderr
        return any(heard)

    assert is_spoken_to(tls.good)
    assert not is_spoken_to(tls.stranger)
    assert not is_spoken_to(tls.misnamed)
    assert is_spoken_to(tls.stranger, "--insecure")


def test_of_a_playlist_the_largest_size_is_read_and_the_others_are_not_downloaded(tmp_path, cli):
    small = [frame[::2, ::2].copy() for frame in display("1", "2", "3", "4")]
    write_video(tmp_path / "low.m3u8", small, RATE, hls_time="1", hls_playlist_type="vod")
    write_playlist(tmp_path / "high.m3u8", "4071", "4072", "4073", "4074")
    (tmp_path / "all.m3u8").write_text(
        "#EXTM3U\n#EXT-X-STREAM-INF:BANDWIDTH=1\nlow.m3u8\n#EXT-X-STREAM-INF:BANDWIDTH=2\nhigh.m3u8\n"
    )
    with web(files_in(tmp_path)) as (root, asked):
        arguments = "watch", "mini", f"{root}/all.m3u8", *DISPLAY, "--json"
        assert texts_in(cli(*arguments)) == ["4071", "4072", "4073", "4074"]
        assert "/low3.ts" not in asked
        (tmp_path / "high2.ts").unlink()
        result = cli(*arguments, status=3)
    assert texts_in(result) == ["4071", "4072", "4074"]
    assert "status 404" in result.stderr


@pytest.mark.parametrize(
    "options", [{"hls_enc": "1", "hls_enc_key_url": "key"}, {"hls_flags": "single_file"}, {"hls_segment_type": "fmp4"}]
)
def test_a_playlists_pieces_may_be_encrypted_or_parts_of_a_file_or_mp4(tmp_path, cli, monkeypatch, options):
    monkeypatch.chdir(tmp_path)
    write_playlist(tmp_path / "a.m3u8", "4071", "4072", **options)
    with web(files_in(tmp_path)) as (root, _):
        assert texts_in(cli("watch", "mini", f"{root}/a.m3u8", *DISPLAY, "--json")) == ["4071", "4072"]


def test_a_playlist_on_the_web_cannot_name_a_file_here(tmp_path, cli):
    write_playlist(tmp_path / "a.m3u8", "4071", hls_base_url=f"file:{tmp_path}/")
    with web(files_in(tmp_path)) as (root, _):
        assert "not on the web" in cli("watch", "mini", f"{root}/a.m3u8", status=2).stderr


@pytest.mark.parametrize("name", ["a.mp4", "a.ts", "a.h264"])
def test_a_file_on_the_web_is_read_once_and_whole_or_said_to_be_cut_off(tmp_path, cli, name):
    noise = np.random.default_rng(0).integers(0, 255, (3 * RATE, 60, 240, 3), np.uint8)
    frames = [np.vstack(parts) for parts in zip(display("4071", "4072", "4073"), noise, strict=True)]
    # So large that an MP4's index, at its end, has to be asked for.
    content = write_video(tmp_path / name, frames, RATE).read_bytes()
    with web(files_in(tmp_path)) as (root, _):
        assert texts_in(cli("watch", "mini", f"{root}/{name}", *DISPLAY, "--json")) == ["4071", "4072", "4073"]

    def breaking(request):
        request.start(Content_Length=len(content))
        request.wfile.write(content[: len(content) // 2])

    with web(breaking) as (root, _):
        assert "the connection broke" in cli("watch", "mini", root, status=2 if name == "a.mp4" else 3).stderr


@pytest.mark.parametrize("scheme", ["Basic", "Digest"])
def test_an_account_is_given_as_the_camera_asks_and_a_wrong_one_is_tried_once(tmp_path, cli, scheme):
    content, password = write_video(tmp_path / "a.mkv", display("4071"), RATE).read_bytes(), f"{PASSWORD}/@"

    def md5(*parts):
        return hashlib.md5(":".join(parts).encode()).hexdigest()

    def answer(request):
        proof = b64encode(f"gate:{password}".encode()).decode()
        if scheme == "Digest":
            proof = md5(md5("gate", "camera", password), str(len(asked) - 1), md5("GET", request.path))
        if proof in request.headers.get("Authorization", ""):
            return request.give(content)
        return request.give(b"", 401, WWW_Authenticate=f'{scheme} realm="camera", nonce="{len(asked)}"')

    with web(answer) as (root, asked):
        address = root.replace("//", f"//gate:{PASSWORD}%2F%40@") + "/video?channel=1"
        assert texts_in(cli("watch", "mini", address, *DISPLAY, "--json")) == ["4071"]
        said = cli("watch", "mini", address.replace("%2F", ""), status=2).stderr
        assert ("Check the user name" in said, PASSWORD in said, len(asked)) == (True, False, 4)


@pytest.mark.parametrize("kind", ["image/jpeg", pytest.param("application/octet-stream", marks=pytest.mark.full_size)])
def test_a_snapshot_is_asked_for_again_and_again(kind):
    jpegs = [as_jpeg(frame) for frame in display("4071", "4072", "4073", frames=4)]
    with (
        web(lambda request: request.give(jpegs[min(len(asked), 12) - 1], Content_Type=kind)) as (root, asked),
        watching(f"{root}/snapshot.jpg") as (process, events),
    ):
        assert [event["text"] for event in islice(events, 2)] == ["4071", "4072"]
        rest, said = stopped(process)
    assert [event["text"] for event in rest] == ["4073"]
    assert "Warning" not in said


def slow_camera(values, seconds):
    """The last value stays. A new connection goes on where the one before ended."""
    jpegs, connections = [as_jpeg(frame) for frame in display(*values, frames=1)], []

    def answer(request):
        request.start(Content_Type="multipart/x-mixed-replace; boundary=f")
        connections.append(request)
        while request is connections[-1]:
            jpeg = jpegs.pop(0) if len(jpegs) > 1 else jpegs[0]
            request.wfile.write(b"--f\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(jpeg))
            request.wfile.write(jpeg + b"\r\n")
            time.sleep(seconds)

    return answer


@pytest.mark.parametrize("seconds", [1.5, pytest.param(17, marks=pytest.mark.full_size)])
def test_a_slow_stream_gives_each_value_once(seconds):
    with web(slow_camera(["4071", "4071", "4072", "4073"], seconds)) as (root, _), watching(root) as (process, events):
        assert [(event["text"], event["frames"]) for event in islice(events, 2)] == [("4071", 2), ("4072", 1)]
        rest, said = stopped(process)
    assert [event["text"] for event in rest] == ["4073"]
    assert said.count("Lost") == (seconds > 15)


@pytest.mark.full_size
def test_a_slow_rtsp_streams_first_frames_keep_their_distance_though_they_come_together(tmp_path):
    values = [str(value) for value in range(4071, 4080)]
    video = write_video(tmp_path / "a.mp4", display(*values, frames=1), 1)
    with camera(program("mediamtx"), video, free_port(), PASSWORD) as address, watching(address) as (process, events):
        first = list(islice(events, 4))
        stopped(process)
    start = values.index(first[0]["text"])
    assert [(event["text"], event["frames"]) for event in first] == [(text, 1) for text in (values * 2)[start:][:4]]


def test_a_live_mp4_is_opened_again_and_a_text_that_stays_is_still_one_event(tmp_path):
    flags = "frag_keyframe+empty_moov+skip_trailer"
    before, after = (
        write_video(tmp_path / f"{len(values)}.mp4", display(*values), RATE, movflags=flags).read_bytes()
        for values in (["4071"], ["4071", "4072"])
    )

    def answer(request):
        request.start(Content_Type="video/mp4")
        request.wfile.write(before if len(asked) == 1 else after)

    with web(answer) as (root, asked), watching(f"{root}/stream.mp4") as (process, events):
        event = next(events)
        said = stopped(process)[1]
    # A fragment's frames come all at once, and are spread out again.
    assert (event["text"], event["frames"] > RATE, event["end"] - event["start"] > 1.5) == ("4071", True, True)
    assert "is back" in said


@pytest.mark.parametrize("has_length", [True, False])
def test_a_watch_can_be_stopped_while_the_server_is_silent(tmp_path, has_length):
    content, is_over = write_video(tmp_path / "a.mkv", display(*"123"), RATE, live="1").read_bytes(), threading.Event()

    def answer(request):
        request.start(**{"Content_Length": 10**6} if has_length else {})
        request.wfile.write(content)
        is_over.wait()

    with web(answer) as (root, _), watching(root) as (process, events):
        try:
            assert [event["text"] for event in islice(events, 2)] == ["1", "2"]
            rest, said = stopped(process)
        finally:
            is_over.set()
    assert [event["text"] for event in rest] == ["3"]
    assert "Traceback" not in said


@pytest.mark.full_size
def test_what_was_in_view_is_printed_when_the_source_stays_away():
    jpeg = as_jpeg(display("4071")[0])
    with (
        web(lambda request: request.give(jpeg, 200 if len(asked) < 4 else 503)) as (root, asked),
        watching(root) as (process, events),
    ):
        assert next(events)["text"] == "4071"
        rest, said = stopped(process)
    assert (rest, said.count("status 503")) == ([], 1)


_MAC = """
import av, sys, time, glyphsmith.jobs.watch
from glyphsmith.media.video import sources
real_open = av.open

class Camera:
    def __init__(self):
        self.file = real_open(%r)
        self.packets = self.file.demux()
    def __getattr__(self, name):
        return getattr(self.file, name)
    def __enter__(self):
        return self
    def __exit__(self, *_):
        pass
    def demux(self):
        time.sleep(0.1)
        if (packet := next(self.packets, None)) is not None:
            yield packet
        raise av.error.BlockingIOError(35, "Resource temporarily unavailable")

def open_camera(name, mode, format, container_options, **_):
    if (name, format, container_options) != ("0", "avfoundation", {"framerate": "25"}):
        raise av.error.OSError(5, "Input/output error")
    return Camera()

av.open, sources.sys = open_camera, type("System", (), {"platform": "darwin"})
"""


def test_a_camera_on_macos_is_opened_at_a_rate_that_it_has_and_waited_for_between_frames(tmp_path):
    video = write_video(tmp_path / "a.mkv", display("4071", "4072"), RATE)
    with watching("0", prelude=_MAC % str(video)) as (process, events):
        assert next(events)["text"] == "4071"
        assert "Lost" not in stopped(process)[1]


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("is_mirrored", [False, True])
def test_a_video_is_read_turned_and_mirrored_as_a_player_shows_it(tmp_path, cli, turns, is_mirrored):
    stored = [np.rot90(frame[:, ::-1] if is_mirrored else frame, turns).copy() for frame in display("4071", frames=3)]
    video = write_video(tmp_path / "a.mp4", stored, RATE)
    matrix = np.diag([1 << 16, 1 << 16, 1 << 30])
    matrix[:2, :2] = matrix[:2, :2] @ np.linalg.matrix_power([[0, 1], [-1, 0]], turns)
    matrix[:, 0] *= -1 if is_mirrored else 1
    content = bytearray(video.read_bytes())
    start = content.index(b"tkhd") + 44
    content[start : start + 36] = matrix.astype(">i4").tobytes()
    video.write_bytes(content)
    assert texts_in(cli("watch", "mini", video, *DISPLAY, "--json")) == ["4071"]


@pytest.mark.parametrize(("colours", "corner"), [(8, (200, 40, 80)), (10, None), (14, None)])
def test_unusual_colour_matrices_and_a_title_that_is_not_utf8_are_read(tmp_path, cli, colours, corner):
    rgb = display("4071", frames=1)[0].astype(float)
    rgb[:32, :32] = corner or 0
    planes = rgb @ np.array([(1, 2, 1), (-1, 2, -1), (2, 0, -2)]).T / 4 * 219 / 255 + (16, 128, 128)
    picture = av.VideoFrame.from_ndarray(np.moveaxis(planes, -1, 0).round().astype(np.uint8).copy(), "yuv444p")
    with av.open(file := io.BytesIO(), "w", "matroska") as container:
        container.metadata["title"] = "caf-title"
        stream = container.add_stream("h264", RATE, width=240, height=180, pix_fmt="yuv444p")
        stream.codec_context.colorspace = picture.colorspace = colours
        container.mux([*stream.encode(picture), *stream.encode(None)])
    (tmp_path / "a.mkv").write_bytes(file.getvalue().replace(b"caf-title", b"caf\xe9title"))
    (event,) = json_lines(cli("watch", "mini", "a.mkv", *DISPLAY, "--json", "--pictures", "seen").stdout)
    assert event["text"] == "4071"
    np.testing.assert_allclose(Image.open(tmp_path / event["picture"]).getpixel((12, 12)), corner or (0, 0, 0), atol=5)
