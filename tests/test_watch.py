"""`watch`: files, and a real stream server and broker on loopback."""

import errno
import json
import math
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from fractions import Fraction
from http.server import SimpleHTTPRequestHandler
from itertools import cycle
from pathlib import Path
from queue import SimpleQueue

import av
import numpy as np
import pytest
from crops import scene
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from programs import program
from servers import served
from trained import json_lines
from videos import DISPLAY, PASSWORD, RATE, display, frame_of, texts_in

import glyphsmith
from benchmarks.streams import camera, free_port, listening, write_video
from glyphsmith.core.messages import RefusedError
from glyphsmith.media.image_formats import as_jpeg
from glyphsmith.media.loading import parse_box
from glyphsmith.media.video.sources import LiveFrames, VideoSource
from glyphsmith.output.watching.mqtt import Publisher


def test_each_passing_text_is_one_event_with_its_picture_and_a_drawn_video(whole_run, tmp_path, cli):
    first, second = ([frame_of((text, (60 + 12 * at, 60, 0))) for at in range(8)] for text in ("2816", "4071"))
    write_video(tmp_path / "gate: north.mp4", first + [frame_of()] * 12 + second, RATE)
    (tmp_path / "best").mkdir()
    (tmp_path / "best" / "000007.jpg").write_text("earlier")
    arguments = "watch", whole_run, "gate: north.mp4", "--json", "--pictures", "best", "--video", "drawn.mp4"
    events = json_lines(cli(*arguments).stdout)
    assert [(event["text"], event["start"], event["end"], event["frames"]) for event in events] == [
        ("2816", 0, 0.7, 8),
        ("4071", 2, 2.7, 8),
    ]
    assert list(events[0]) == ["text", "confidence", "start", "end", "frames", "points", "picture"]
    assert [event["picture"] for event in events] == ["best/000008.jpg", "best/000009.jpg"]
    ((region,),) = (row["regions"] for row in json_lines(cli("read", whole_run, events[1]["picture"], "--json").stdout))
    np.testing.assert_allclose(region["points"], events[1]["points"], atol=2)
    with av.open(tmp_path / "drawn.mp4") as drawn:
        frames = list(drawn.decode())
    assert (len(frames), frames[-1].time) == (28, pytest.approx(2.7, abs=0.01))
    assert [np.ptp(frames[at].to_ndarray(format="rgb24"), axis=2).max() > 60 for at in (3, 12)] == [True, False]
    assert "already exists" in cli(*arguments, status=2).stderr


def test_a_small_text_in_frames_of_an_unusual_size_is_followed_once_it_is_found(whole_run, tmp_path, cli):
    empty, shown = (
        np.asarray(scene(texts, size=(1400, 1000)).convert("RGB")) for texts in ([], [("2816", (900, 300, 5))])
    )
    write_video(tmp_path / "a.mp4", [empty] * 2 + [shown] * 7, RATE)
    (event,) = json_lines(cli("watch", whole_run, "a.mp4", "--json").stdout)
    assert (event["text"], event["start"], event["frames"]) == ("2816", 0.5, 4)


def test_an_empty_view_is_quiet_and_a_camera_that_goes_dark_is_warned_of_once(whole_run, tmp_path, cli):
    view = frame_of(("market", (111, 133, 0)))
    write_video(tmp_path / "empty.mp4", [view] * 3 * RATE, RATE)
    quiet = cli("watch", whole_run, "empty.mp4")
    assert (quiet.stdout, "Warning" in quiet.stderr) == ("", False)
    write_video(tmp_path / "dark.mp4", [view] * RATE + [view // 250] * 4 * RATE + [view] * RATE, RATE)
    first, second = (line for line in cli("watch", whole_run, "dark.mp4").stderr.splitlines() if "Warning" in line)
    assert ("nothing can be read: the image is too dark" in first, "the picture is back" in second) == (True, True)


def test_a_model_of_crops_follows_a_display_in_a_box(tmp_path, cli):
    write_video(tmp_path / "a.mkv", display("4071", "4072", "", "", "4072"), RATE)
    lines = cli("watch", "mini", "a.mkv", *DISPLAY, "--min-confidence", 1).stdout.splitlines()
    assert [[*line.split("\t")[:3], line.split("\t")[4]] for line in lines] == [
        ["0.00", "0.90", "4071", "review"],
        ["1.00", "1.90", "4072", "review"],
        ["4.00", "4.90", "4072", "review"],
    ]
    assert "240x180" in cli("watch", "mini", "a.mkv", "--crop", "300,0,9,9", status=2).stderr


@pytest.mark.parametrize("ending", ["stop", "close", "drop"])
def test_python_can_end_a_watch_early_and_loses_no_text_that_is_in_view(tmp_path, ending):
    source, seen = write_video(tmp_path / "a.mkv", display("4071", "4072", "4073"), RATE), tmp_path / "seen"
    events = glyphsmith.watch("mini", source, crop=parse_box(DISPLAY[1]), pictures=seen, video=tmp_path / "drawn.mp4")
    first = next(events)
    assert (first.text, first.picture, first.review) == ("4071", seen / "000001.jpg", None)
    if ending == "drop":
        del events
    else:
        getattr(events, ending)()
        assert [event.text for event in events] == (["4072"] if ending == "stop" else [])
    assert len(list(seen.iterdir())) == 2
    with av.open(tmp_path / "drawn.mp4") as drawn:
        assert RATE < len(list(drawn.decode())) < 2 * RATE


def test_python_is_refused_before_it_asks_for_an_event():
    with pytest.raises(glyphsmith.GlyphsmithError, match="no video at absent"):
        glyphsmith.watch("mini", "absent.mp4")
    with pytest.raises(glyphsmith.GlyphsmithError, match="not a box"):
        glyphsmith.watch("mini", "absent.mp4", crop=(1, 2, 3))
    with pytest.raises(glyphsmith.GlyphsmithError, match="from 0 to 1"):
        glyphsmith.watch("mini", "absent.mp4", min_confidence=90)
    with pytest.raises(glyphsmith.GlyphsmithError, match="model comes first") as refused:
        glyphsmith.watch(f"rtsp://gate:{PASSWORD}@127.0.0.1/door", "mini")
    assert PASSWORD not in str(refused.value)


@pytest.mark.parametrize("rate", [Fraction(1, 10), 1, 2])
def test_a_slow_recording_gives_every_value(tmp_path, cli, rate):
    write_video(tmp_path / "a.mkv", display("4071", "4072", "4073", "4072", frames=math.ceil(rate)), rate)
    assert texts_in(cli("watch", "mini", "a.mkv", *DISPLAY, "--json")) == ["4071", "4072", "4073", "4072"]


def test_what_was_seen_too_briefly_is_counted(tmp_path, cli):
    frames = display("4071", frames=30) + display("2816", frames=2) + display("4072", frames=30)
    frames += display("", frames=40) + display("9935", frames=1) + display("", frames=2)
    write_video(tmp_path / "a.mkv", frames, 30)
    result = cli("watch", "mini", "a.mkv", *DISPLAY, "--json")
    assert texts_in(result) == ["4071", "4072"]
    assert 'too briefly for an event: 2 texts, ending with "2816", "9935".' in result.stderr


def test_two_cameras_that_share_a_folder_keep_each_others_pictures(tmp_path, cli, monkeypatch):
    def take_the_name_first(path, *arguments):
        if not taken and str(path).endswith(".jpg"):
            taken.append(path)
            Path(path).write_text("the other camera's")
        return real_open(path, *arguments)

    taken, real_open = [], os.open
    write_video(tmp_path / "a.mkv", display("4071"), RATE)
    monkeypatch.setattr(os, "open", take_the_name_first)
    (event,) = json_lines(cli("watch", "mini", "a.mkv", *DISPLAY, "--json", "--pictures", "seen").stdout)
    assert event["picture"] == "seen/000002.jpg"
    assert (tmp_path / "seen" / "000001.jpg").read_text() == "the other camera's"


def test_a_full_disk_costs_the_pictures_and_no_event(whole_run, tmp_path, cli, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    write_video(tmp_path / "a.mkv", [frame_of(("2816", (70, 50, 0)), ("4071", (160, 130, 0)))] * 4, RATE)
    monkeypatch.setattr(Path, "write_bytes", fail)
    result = cli("watch", whole_run, "a.mkv", "--json", "--pictures", "seen", status=1)
    assert (sorted(texts_in(result)), "Free some space" in result.stderr) == (["2816", "4071"], True)
    assert not list((tmp_path / "seen").iterdir())


@pytest.mark.parametrize(("name", "options"), [("a.mp4", {"movflags": "faststart"}), ("a.mkv", {}), ("a.avi", {})])
def test_a_cut_off_video_gives_the_events_so_far_and_the_cause(tmp_path, cli, name, options):
    video = write_video(tmp_path / name, display("4071", "4072", "4073", "4074"), RATE, **options)
    assert len(texts_in(cli("watch", "mini", video, *DISPLAY, "--json"))) == 4
    with av.open(video) as container:
        cut = [packet.pos for packet in container.demux()][2 * RATE] + 40
    video.write_bytes(video.read_bytes()[:cut])
    result = cli("watch", "mini", video, *DISPLAY, "--json", status=3)
    assert texts_in(result) == ["4071", "4072"]
    assert "is damaged or cut off" in result.stderr


def test_reading_goes_on_after_damage_in_the_middle(tmp_path, cli):
    video = write_video(tmp_path / "a.mp4", display("4071", "", "", "4074"), RATE)
    with av.open(video) as container:
        start, size = [(packet.pos, packet.size) for packet in container.demux()][RATE + 5]
    content = video.read_bytes()
    video.write_bytes(content[:start] + b"\xff" * size + content[start + size :])
    result = cli("watch", "mini", video, *DISPLAY, "--json", status=3)
    assert texts_in(result) == ["4071", "4074"]
    assert "could not be decoded" in result.stderr


def test_what_is_no_video_is_refused(tmp_path, cli):
    (tmp_path / "cut.mp4").write_bytes(write_video(tmp_path / "a.mp4", display("1"), RATE).read_bytes()[:500])
    for source, cause in (("cut.mp4", "index is missing"), ("b.mp4", "no video at b.mp4"), ("9999", "camera 9999")):
        assert cause in cli("watch", "mini", source, status=2).stderr


@pytest.mark.parametrize(
    "address",
    [
        "rtsp://gate:{}@127.0.0.1:{}/door",
        "rtsp://gate:a@{}@127.0.0.1:{}/door",
        "http://127.0.0.1:{1}/video?user=gate&pwd={0}",
        "http://127.0.0.1:{1}/video?pwd=a@{0}",
        "rtsp://127.0.0.1:{1}/user=gate&password={0}",
        "rtsp:/gate:{}@127.0.0.1:{}/door",
        "rstp://gate:{}@127.0.0.1:{}/door",
        "gate:{}@127.0.0.1:{}/door",
        "mqtt://gate:{}@127.0.0.1:{}/door",
    ],
)
def test_a_password_is_never_printed(tmp_path, cli, address):
    address = address.format(PASSWORD, free_port())
    (tmp_path / "a.mp4").touch()
    for command in (
        *("watch mini {}", "watch {} mini", "watch mini a.mp4 {}", "watch mini a.mp4 --mqtt {}", "{}"),
        *("watch mini a.mp4 --pictures {}", "watch mini --video={}", "watch mini a.mp4 --min-confidence {}"),
        *("read mini {} --json", "serve {}", "train {} --out run", "train . --out run --set base={}"),
    ):
        result = cli(*command.format(address).split(), status=2)
        assert PASSWORD not in result.stdout + result.stderr
    assert [file.name for file in tmp_path.iterdir()] == ["a.mp4"]


def test_a_pattern_for_addresses_and_a_file_with_an_odd_name_are_not_taken_for_one(tmp_path, cli):
    (tmp_path / "12:30@gate.jpg").write_bytes(as_jpeg(display("4071")[0]))
    assert "4071" in cli("read", "mini", "12:30@gate.jpg", *DISPLAY, "--pattern", r"https://\w+\?id=\d+|\d+").stdout


@contextmanager
def broker(folder, port):
    (folder / "rights").write_text("user gate\ntopic yard/#\n")
    (folder / "accounts").touch(0o644)
    subprocess.run([program("mosquitto_passwd"), "-b", folder / "accounts", "gate", PASSWORD], check=True)
    # Started by root, it would otherwise change to a user who cannot open the folder.
    settings = f"listener {port} 127.0.0.1\npassword_file accounts\nacl_file rights\nuser root\n"
    (folder / "broker.conf").write_text(settings)
    with listening([program("mosquitto"), "-c", "broker.conf"], port, folder):
        yield f"mqtt://gate:{PASSWORD}@127.0.0.1:{port}/yard/door"


@contextmanager
def subscribed(port):
    client, messages = Client(CallbackAPIVersion.VERSION2), SimpleQueue()
    client.username_pw_set("gate", PASSWORD)
    client.on_connect = lambda *_: client.subscribe("yard/door", qos=1)
    client.on_subscribe = lambda *_: messages.put("subscribed")
    client.on_message = lambda _client, _data, message: messages.put(json.loads(message.payload))
    client.connect("127.0.0.1", port)
    client.loop_start()
    assert messages.get(timeout=60) == "subscribed"
    yield messages
    client.disconnect()
    client.loop_stop()


def test_a_stream_is_cut_and_comes_back_and_its_events_reach_a_broker(tmp_path):
    before = write_video(tmp_path / "before.mp4", display("4071", "4072"), RATE)
    after = write_video(tmp_path / "after.mp4", display("2816", "2817"), RATE)
    port, broker_port, events = free_port(), free_port(), []

    def wait_for(text):
        while not events or events[-1]["text"] != text:
            events.append(json.loads(watcher.stdout.readline()))

    with broker(tmp_path, broker_port) as url, subscribed(broker_port) as messages, ExitStack() as stack:
        with camera(program("mediamtx"), before, port, PASSWORD) as address:
            with pytest.raises(RefusedError, match=r"Cannot open rtsp://127\.0\.0\.1:\d+: .*Check the user name"):
                VideoSource.of(address.replace(PASSWORD, "wrong")).open()
            command = [sys.executable, "-m", "glyphsmith", "watch", "mini", address, *DISPLAY, "--json", "--mqtt", url]
            watcher = stack.enter_context(subprocess.Popen(command, stdout=-1, stderr=-1, encoding="utf-8"))
            stack.callback(watcher.kill)
            wait_for("4071")
        with camera(program("mediamtx"), after, port, PASSWORD):
            wait_for("2816")
            watcher.send_signal(signal.SIGTERM)
            rest, said = watcher.stdout.read(), watcher.stderr.read()
        assert watcher.wait() == 143
        # What was in view at the end is given too.
        assert json_lines(rest)
        events += json_lines(rest)
        assert [messages.get(timeout=60) for _ in events] == events
    assert {event["text"] for event in events} == {"4071", "4072", "2816", "2817"}
    assert all(words in said for words in ("Lost rtsp://127.0.0.1", "is back"))
    assert PASSWORD not in said


def test_a_cameras_jpegs_over_http_are_live_and_a_file_there_is_a_recording(tmp_path, cli):
    jpegs = [as_jpeg(frame) for frame in display("4071", "4072")]

    class Camera(SimpleHTTPRequestHandler):
        def do_GET(self):
            if self.path != "/live":
                return super().do_GET()
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            with suppress(ConnectionError):
                for jpeg in cycle(jpegs):
                    self.wfile.write(b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(jpeg))
                    self.wfile.write(jpeg + b"\r\n")
                    time.sleep(1 / RATE)
            return None

    texts = set()
    write_video(tmp_path / "a.mkv", display("2816", "2817"), RATE)
    with served(tmp_path, Camera) as root:
        assert texts_in(cli("watch", "mini", f"{root}a.mkv", *DISPLAY, "--json")) == ["2816", "2817"]
        with glyphsmith.watch("mini", f"{root}live", crop=parse_box(DISPLAY[1])) as events:
            for event in events:
                texts.add(event.text)
                if len(texts) == 2:
                    threading.Thread(target=events.stop).start()
    assert texts == {"4071", "4072"}


def test_a_slow_reader_gets_the_newest_frame(tmp_path):
    shades = [np.full((64, 64, 3), 2 * number, np.uint8) for number in range(100)]
    with camera(program("mediamtx"), write_video(tmp_path / "a.mp4", shades, 25), free_port(), PASSWORD) as address:
        source = VideoSource.of(address)
        live = LiveFrames(source, source.open(), threading.Event())
        frames = (frame for frame in live.frames() if frame)
        first, wanted = next(frames), live.dropped + 10
        while live.dropped < wanted:
            time.sleep(0.01)
        second = next(frames)
        frames.close()
    assert (int(second.pixels[0, 0, 0]) - int(first.pixels[0, 0, 0])) % 200 >= 18


def test_events_wait_for_a_broker_that_is_away(tmp_path, caplog):
    port = free_port()
    with broker(tmp_path, port) as url:
        for wrong in (url.replace("gate", "other"), url.replace(PASSWORD, f"1/{PASSWORD}"), url.replace("mqtt", "mq")):
            with pytest.raises(RefusedError, match="broker") as refused:
                Publisher(wrong)
            assert PASSWORD not in str(refused.value)
        publisher = Publisher(url)
    while "Lost the broker" not in caplog.text:
        time.sleep(0.01)
    publisher.publish('"late"')
    with broker(tmp_path, port):
        while "is back" not in caplog.text:
            time.sleep(0.01)
        publisher.close()


def test_events_that_the_broker_forbids_are_an_error(tmp_path, cli):
    write_video(tmp_path / "a.mkv", display("4071", "4072"), RATE)
    with broker(tmp_path, free_port()) as url:
        result = cli("watch", "mini", "a.mkv", *DISPLAY, "--json", f"--mqtt={url.replace('yard', 'house')}", status=1)
    assert texts_in(result) == ["4071", "4072"]
    assert all(words in result.stderr for words in ("Not authorized", "2 events did not reach"))


@pytest.mark.parametrize("confirms", [True, False])
def test_an_older_broker_is_used_too_and_events_that_it_never_takes_are_an_error(tmp_path, cli, confirms):
    def answer():
        for version in (5, 4):
            with server.accept()[0] as connection, connection.makefile("rb") as stream:
                assert stream.read(stream.read(2)[1])[6] == version
                connection.sendall(b"\x20\x02\x00" + bytes([version == 5]))
                # A message's head, whose length takes two bytes, its topic and its number.
                if version == 4 and (head := stream.read(8)) and confirms:
                    connection.sendall(b"\x40\x02" + head[-2:])
                    stream.read()

    write_video(tmp_path / "a.mkv", display("4071"), RATE)
    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=answer, daemon=True).start()
        address = f"mqtt://127.0.0.1:{server.getsockname()[1]}/t"
        said = cli("watch", "mini", "a.mkv", *DISPLAY, "--mqtt", address, status=0 if confirms else 1).stderr
    assert ("has no MQTT 5" in said, "1 event did not reach" in said) == (True, not confirms)
