"""Videos made of pictures, and an RTSP server on loopback that plays them as a camera would."""

import json
import math
import socket
import subprocess
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from itertools import count
from pathlib import Path

import av

from glyphsmith.media.loading import Pixels


def write_video(path: Path, frames: Iterable[Pixels], rate: int | Fraction, quality: int = 23, **options: str) -> Path:
    """In H.264, from RGB with even sides. `quality` is its CRF, and `options` are the container's."""
    with av.open(f"file:{path}", "w", container_options=options) as container:
        stream = container.add_stream("h264", rate, {"crf": str(quality), "preset": "veryfast", "bf": "0"})
        stream.codec_context.gop_size = math.ceil(rate)
        for number, pixels in enumerate(frames):
            if not number:
                stream.codec_context.height, stream.codec_context.width = pixels.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode(None))
    return path


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def listening(command: list[str], port: int, folder: Path) -> Iterator[None]:
    """Runs a server, and kills it at the end."""
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while True:
                with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
                    break
                if server.poll() is not None:
                    raise RuntimeError(f"{command[0]} ended with status {server.returncode}.")
                time.sleep(0.02)
            yield
        finally:
            server.kill()


@contextmanager
def camera(mediamtx: str, video: Path, port: int, password: str) -> Iterator[str]:
    """Plays the video again and again in real time, at the address that it gives."""
    user = {"user": "gate", "pass": password, "permissions": [{"action": "publish"}, {"action": "read"}]}
    config = {
        "rtspAddress": f"127.0.0.1:{port}",
        "rtspTransports": ["tcp"],
        **dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False),
        "authInternalUsers": [user],
        "paths": {"door": {}},
    }
    (file := video.with_suffix(".yml")).write_text(json.dumps(config), encoding="utf-8")
    address, playing, stopped = f"rtsp://gate:{password}@127.0.0.1:{port}/door", threading.Event(), threading.Event()
    with listening([mediamtx, str(file)], port, video.parent):
        player = threading.Thread(target=_play, args=(video, address, playing, stopped))
        player.start()
        try:
            if not playing.wait(60):
                raise RuntimeError("The stream did not start.")
            yield address
        finally:
            stopped.set()
            player.join()


def _play(video: Path, address: str, playing: threading.Event, stopped: threading.Event) -> None:
    """Its packets are only passed on, which costs next to nothing."""
    with av.open(str(video)) as source, av.open(address, "w", "rtsp", {"rtsp_transport": "tcp"}) as sink:
        original = source.streams.video[0]
        stream, started = sink.add_stream_from_template(original), time.monotonic()
        for turn in count():
            for packet in source.demux(original):
                if packet.pts is None or not packet.time_base:
                    continue
                packet.pts = packet.dts = packet.pts + turn * (original.duration or 0)
                if stopped.wait(max(0, started + float(packet.pts * packet.time_base) - time.monotonic())):
                    return
                packet.stream = stream
                sink.mux(packet)
                playing.set()
            source.seek(0)
