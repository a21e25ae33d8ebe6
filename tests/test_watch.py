"""`watch`: files, and a real stream server and broker on loopback."""

import json
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from http.server import SimpleHTTPRequestHandler
from itertools import cycle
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

from benchmarks.streams import camera, free_port, listening, write_video
from glyphsmith.core.errors import RefusedError
from glyphsmith.jobs.watch import WatchOptions, watch
from glyphsmith.media.encoding import as_jpeg
from glyphsmith.media.loading import parse_box
from glyphsmith.media.video.live import LiveFrames
from glyphsmith.media.video.sources import Source
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.output.watching.mqtt import Publisher

RATE, PASSWORD = 10, "s3cret"
# The box of a display, for a model of crops.
DISPLAY = "--crop", "80,72,80,36"


def frame_of(*texts):
    return np.asarray(scene(list(texts), size=(240, 180)).convert("RGB"))


def display(*values):
    """Each for a second."""
    return [frame for value in values for frame in [frame_of((value, (120, 90, 0)))] * RATE]


def texts_in(result):
    return [event["text"] for event in json_lines(result.stdout)]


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


def test_a_model_of_crops_follows_a_display_in_a_box(tmp_path, cli):
    write_video(tmp_path / "a.mkv", display("4071", "4072", "", "", "4072"), RATE)
    lines = cli("watch", "mini", "a.mkv", *DISPLAY, "--min-confidence", 1).stdout.splitlines()
    assert [[*line.split("\t")[:3], line.split("\t")[4]] for line in lines] == [
        ["0.00", "0.90", "4071", "review"],
        ["1.00", "1.90", "4072", "review"],
        ["4.00", "4.90", "4072", "review"],
    ]
    assert "240x180" in cli("watch", "mini", "a.mkv", "--crop", "300,0,9,9", status=2).stderr


def test_a_phones_video_is_read_upright(tmp_path, cli):
    video = write_video(tmp_path / "a.mp4", [np.ascontiguousarray(np.rot90(frame)) for frame in display("4071")], RATE)
    content, matrix = bytearray(video.read_bytes()), np.array([0, 1 << 16, 0, -1 << 16, 0, 0, 0, 0, 1 << 30], ">i4")
    start = content.index(b"tkhd") + 44
    content[start : start + 36] = matrix.tobytes()
    video.write_bytes(content)
    assert texts_in(cli("watch", "mini", video, *DISPLAY, "--json")) == ["4071"]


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
    ],
)
def test_a_password_is_never_printed(cli, address):
    address = address.format(PASSWORD, free_port())
    for arguments in (("mini", address), (address, "mini"), ("mini", "a.mp4", address)):
        result = cli("watch", *arguments, status=2)
        assert PASSWORD not in result.stdout + result.stderr


@contextmanager
def broker(folder, port):
    (folder / "accounts").touch(0o644)
    subprocess.run([program("mosquitto_passwd"), "-b", folder / "accounts", "gate", PASSWORD], check=True)
    # Started by root, it would otherwise change to a user who cannot open the folder.
    (folder / "broker.conf").write_text(f"listener {port} 127.0.0.1\npassword_file accounts\nuser root\n")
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
                Source.of(address.replace(PASSWORD, "wrong")).open()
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

    def note(event):
        texts.add(event["text"])
        if len(texts) == 2:
            raise InterruptedError

    texts = set()
    write_video(tmp_path / "a.mkv", display("2816", "2817"), RATE)
    with served(tmp_path, Camera) as root:
        assert texts_in(cli("watch", "mini", f"{root}a.mkv", *DISPLAY, "--json")) == ["2816", "2817"]
        with pytest.raises(InterruptedError):
            watch(ModelFile("mini"), f"{root}live", WatchOptions(parse_box(DISPLAY[1])), note)
    assert texts == {"4071", "4072"}


def test_a_slow_reader_gets_the_newest_frame(tmp_path):
    shades = [np.full((64, 64, 3), 2 * number, np.uint8) for number in range(100)]
    with camera(program("mediamtx"), write_video(tmp_path / "a.mp4", shades, 25), free_port(), PASSWORD) as address:
        source = Source.of(address)
        live = LiveFrames(source, source.open())
        frames = (frame for frame in live.frames() if frame.pixels is not None)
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
    assert "did not reach" not in caplog.text
