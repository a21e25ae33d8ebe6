"""What makes reading fast, and the exports for speed and for other programs. Nothing here is timed."""

import io
import itertools
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
from crops import draw, images_of, random_labels, write_set
from loaded import crops_of
from PIL import ExifTags, Image
from PIL.PngImagePlugin import PngInfo
from trained import TINY

import glyphsmith
from glyphsmith.core.messages import GlyphsmithError, RefusedError
from glyphsmith.evaluation import model_comparison
from glyphsmith.media.image_formats import as_png
from glyphsmith.media.loading import decode_plain, load_grey_or_rgb, load_image, read_file
from glyphsmith.media.preprocessing import Preprocessing
from glyphsmith.modelfile.graph import OnnxGraph


def saved_noise(mode, kind, **options):
    saved = io.BytesIO()
    pixels = np.random.default_rng(0).integers(0, 256, (21, 37, 3), np.uint8)
    Image.fromarray(pixels).convert(mode).save(saved, kind, **options)
    return saved.getvalue()


def chunks(**contents):
    info = PngInfo()
    for kind, content in contents.items():
        info.add(kind.encode(), content)
    return info


@pytest.mark.parametrize(
    ("mode", "kind", "options"),
    [
        ("RGB", "JPEG", {}),
        ("RGB", "JPEG", {"progressive": True, "subsampling": 0}),
        ("L", "JPEG", {}),
        ("RGB", "PNG", {"icc_profile": b"no profile"}),
        ("RGBA", "PNG", {}),
        ("L", "PNG", {"dpi": (300, 300)}),
        ("L", "PNG", {"pnginfo": chunks(gAMA=(10_000).to_bytes(4), tEXt=b"Software\0a scanner")}),
    ],
)
def test_the_quick_decoder_gives_pillows_pixels_and_leaves_damage_to_it(mode, kind, options, capfd):
    content = saved_noise(mode, kind, **options)
    assert np.array_equal(decode_plain(content, 999), load_grey_or_rgb(Image.open(io.BytesIO(content))))
    assert decode_plain(content, 21 * 37 - 1) is None
    assert [cut for cut in range(len(content)) if decode_plain(content[:cut], 999) is not None] == []
    with pytest.raises(GlyphsmithError, match="cannot be decoded"):
        load_image(content[:-200])
    assert capfd.readouterr().err == ""


def test_the_quick_decoder_leaves_transparency_and_orientation_to_pillow():
    turned = Image.Exif()
    turned[ExifTags.Base.Orientation] = 6
    as_text = b"Raw profile type exif\0\nexif\n0\n" + turned.tobytes().hex().encode()
    for options in ({"exif": turned}, {"pnginfo": chunks(tEXt=as_text)}):
        assert load_image(saved_noise("RGB", "PNG", **options)).shape == (37, 21, 3)
    assert decode_plain(saved_noise("L", "PNG", transparency=7), 999) is None
    assert decode_plain(as_png(np.full((4, 4, 4), 254, np.uint8)), 999) is None


@pytest.mark.parametrize(
    "options",
    [{"colour": "rgb"}, {"clearest_grey": True}, {"threshold": 99, "median_blur": 3}, {"height": 8, "crop_height": 9}],
)
def test_a_grey_image_gives_the_same_input_with_one_channel_as_with_three(options):
    usual = {"colour": "grey", "height": 32, "stretch": 1, "min_width": 8, "max_width": 999}
    shape, content = Preprocessing(**usual | options), saved_noise("L", "PNG")
    grey, rgb = load_grey_or_rgb(content), load_image(content)
    for part in (np.s_[:], np.s_[2:13, 3:33], np.s_[:1, :1]):
        assert np.array_equal(shape.apply(grey[part]), shape.apply(rgb[part]))


def test_colour_crops_are_read_alike_together_and_alone():
    rng, reader = np.random.default_rng(0), glyphsmith.Reader("mini", threads=1)
    ink = np.asarray(draw("4071"))[:, :, None] < 128
    # Each half has a colour of its own, which one mix of the channels may lose.
    colours = rng.integers(0, 256, (30, 3, 3), np.uint8)
    is_left = np.arange(ink.shape[1])[:, None] < ink.shape[1] // 2
    crops = [np.where(ink, np.where(is_left, left, right), ground) for left, right, ground in colours]
    for crop, reading in zip(crops, reader.read_many(crops), strict=True):
        alone = reader.read(crop)
        assert (reading.text, reading.confidence) == (alone.text, pytest.approx(alone.confidence, abs=1e-4))


def test_threads_may_share_a_reader_and_readings_keep_their_order(digit_run, digits):
    images = [*images_of(digits), b"no image"] * 2
    alone = list(glyphsmith.Reader(digit_run, threads=1).read_many(images))
    reader = glyphsmith.Reader(digit_run, threads=3)
    with ThreadPoolExecutor(3) as pool:
        for readings in pool.map(lambda _: list(reader.read_many(images)), range(3)):
            assert readings == alone
    assert sum(own.text == label for own, label in zip(alone, random_labels(200), strict=False)) > 180


@pytest.mark.parametrize("threads", [2, 3])
def test_a_network_that_fails_leaves_no_thread_waiting_for_its_turn(threads, digit_run, digits, monkeypatch):
    def fail(*_):
        raise MemoryError

    monkeypatch.setattr(OnnxGraph, "log_probs", fail)
    with pytest.raises(MemoryError):
        list(glyphsmith.Reader(digit_run, threads=threads).read_many(images_of(digits)[:1] * 500))


@pytest.mark.parametrize("stated", [0, 5, 10, 20])
def test_a_file_is_read_whole_whatever_size_it_had_a_moment_before(stated, tmp_path, monkeypatch):
    (file := tmp_path / "growing.png").write_bytes(b"0123456789")
    status = SimpleNamespace(st_mode=file.stat().st_mode, st_size=stated)
    with monkeypatch.context() as patch:
        patch.setattr("os.stat", lambda _: status)
        content = read_file(file)
    assert content == b"0123456789"


def test_an_endless_input_streams_and_its_array_may_be_used_again(digit_run):
    taken, frame = itertools.count(), np.empty((32, 64), np.uint8)
    pictures = [np.array(draw(text, (64, 32))) for text in ("1234", "5678")]

    def camera():
        while True:
            frame[:] = pictures[next(taken) % 2]
            yield frame

    readings = itertools.islice(glyphsmith.Reader(digit_run, threads=2).read_many(camera()), 100)
    assert [own.text for own in readings] == ["1234", "5678"] * 50
    assert next(taken) < 400


@pytest.mark.full_size
def test_memory_is_flat_over_crops_of_random_widths(digit_run):
    program = f"""
import numpy as np, glyphsmith
rng = np.random.default_rng(0)
crops = (rng.integers(0, 256, (32, rng.integers(8, 300)), np.uint8) for _ in range(5000))
for number, _ in enumerate(glyphsmith.Reader({str(digit_run)!r}, threads=2).read_many(crops)):
    if number in (500, 4999):
        print(open("/proc/self/statm").read().split()[1])
"""
    early, late = map(
        int, subprocess.run([sys.executable, "-c", program], capture_output=True, check=True).stdout.split()
    )
    assert late < 1.15 * early


def test_a_provider_that_is_not_there_is_refused():
    assert glyphsmith.Reader("mini", provider="CPU").read(draw("1234")).text == "1234"
    with pytest.raises(RefusedError, match="onnxruntime-gpu"):
        glyphsmith.Reader("mini", provider="abacus")


@pytest.fixture
def speeds(monkeypatch):
    """The crops a second that the two models are taken to have."""
    figures = [100.0, 200.0]
    monkeypatch.setattr(model_comparison, "measure_speeds", lambda *_: figures)
    return figures


def test_each_model_gets_its_own_speed(digits, monkeypatch):
    clock, seconds_for_a_crop = SimpleNamespace(now=0.0), {"slow": 0.01, "fast": 0.002}

    def run(model, samples):
        clock.now += seconds_for_a_crop[model] * len(samples)
        return samples

    monkeypatch.setattr(model_comparison, "time", SimpleNamespace(perf_counter=lambda: clock.now))
    monkeypatch.setattr(model_comparison.Pipeline, "of", lambda model: SimpleNamespace(run=partial(run, model)))
    speeds = model_comparison.measure_speeds(["slow", "fast"], crops_of(digits).rows)
    assert speeds == pytest.approx([100, 500])


def test_int8_prints_its_figures_and_a_damaged_or_slow_one_is_refused(
    digit_run, digits, tmp_path, speeds, monkeypatch, caplog
):
    small = glyphsmith.export(digit_run, tmp_path / "int8.onnx", int8=True, max_loss=2)
    assert len(re.findall(r"(Before|After): [\d.]+ MB, \d+ crops a second, [\d.]+% exact", caplog.text)) == 2
    assert small.stat().st_size < 0.6 * (digit_run / "model.onnx").stat().st_size
    assert glyphsmith.evaluate(small, digits).pooled.accuracy > 0.9
    graph = onnx.load(small).graph
    floats = {own.name for own in graph.initializer if own.data_type == onnx.TensorProto.FLOAT}
    first, *others = (node.input[1] in floats for node in graph.node if node.op_type == "Conv")
    assert (first, set(others)) == (True, {False})
    with pytest.raises(RefusedError, match="quantised copy cannot be trained"):
        glyphsmith.train(digits, tmp_path / "run", base=small)

    speeds[1] = 102
    with pytest.raises(RefusedError, match=r"no faster.*After: .* 102 crops"):
        glyphsmith.export(digit_run, tmp_path / "slow.onnx", int8=True, max_loss=2)
    damaged = onnx.load(small)
    largest = max(
        (own for own in damaged.graph.initializer if own.data_type == onnx.TensorProto.INT8),
        key=lambda own: len(own.raw_data),
    )
    largest.raw_data = bytes(len(largest.raw_data))
    monkeypatch.setattr("glyphsmith.jobs.export.checkpoint.quantised", lambda *_: damaged.SerializeToString())
    with pytest.raises(RefusedError, match=r"loses \d+\.\d+ points"):
        glyphsmith.export(digit_run, tmp_path / "damaged.onnx", int8=True)
    assert [file.name for file in tmp_path.iterdir()] == ["int8.onnx"]


def test_shrink_learns_what_only_unlabelled_crops_show_and_never_trains_on_validation(tmp_path, speeds, capsys):
    data = write_set(tmp_path / "data", random_labels(30, "0123", 5))
    teacher = glyphsmith.train(data, tmp_path / "teacher", steps=0, settings={"alphabet": "0123KX"})
    more = write_set(tmp_path / "more", random_labels(20, "KX12", 5))
    (more / "copy.png").write_bytes(Path(teacher.validation_files[0]).read_bytes())
    (more / "broken.png").write_bytes(b"")
    options = {"steps": 10, "unlabelled": more, "max_loss": 100, "settings": {"batch_size": 8, "validations": 2}}
    result = glyphsmith.shrink(tmp_path / "teacher", tmp_path / "student", **options)
    assert "so small a network already" in capsys.readouterr().err
    assert result.after.scores.samples == teacher.after.samples
    assert glyphsmith.Reader(tmp_path / "student").read(draw("K1X2X")).text == "K1X2X"
    pseudo_labels = glyphsmith.check(tmp_path / "student" / "model-labelled")
    assert pseudo_labels.samples > 40
    assert glyphsmith.evaluate(teacher.model, tmp_path / "student" / "model-labelled").pooled.accuracy == 1
    taught = {file.read_bytes() for file in images_of(tmp_path / "student" / "model-labelled")}
    assert (more / "copy.png").read_bytes() not in taught

    speeds[1] = 50
    with pytest.raises(RefusedError, match=r"no faster.*writes it anyway"):
        glyphsmith.shrink(tmp_path / "teacher", tmp_path / "student", steps=1, max_loss=100, overwrite=True)
    assert not (tmp_path / "student" / "model.onnx").exists()
    assert glyphsmith.export(tmp_path / "student").is_file()


@pytest.mark.usefixtures("speeds")
def test_many_pseudo_labels_do_not_cost_small_text_its_height(tmp_path):
    labels = random_labels(4)
    data = write_set(tmp_path / "data", labels, [draw(label, (96, 64)) for label in labels])
    glyphsmith.train(data, tmp_path / "teacher", steps=0, settings={"alphabet": "0123456789"})
    more = write_set(tmp_path / "more", random_labels(20, seed=1))
    glyphsmith.shrink(
        tmp_path / "teacher", tmp_path / "student", steps=10, unlabelled=more, max_loss=100, settings={"batch_size": 2}
    )
    assert glyphsmith.check(tmp_path / "student" / "model-labelled").samples > 10
    assert glyphsmith.info(tmp_path / "student")["preprocessing"]["height"] == 64


def test_what_cannot_be_made_faster_or_exported_says_so(words, tmp_path):
    run = tmp_path / "run"
    glyphsmith.train(words, run, recipe="attention-ocr", steps=0, settings=TINY["attention-ocr"])
    for job, message in (
        (lambda: glyphsmith.export(run, int8=True), "cannot be quantised"),
        (lambda: glyphsmith.export(run, rapidocr=True), "does not read by CTC"),
        (lambda: glyphsmith.export("tiny", int8=True), "model `tiny` has no run folder"),
        (lambda: glyphsmith.shrink(run, tmp_path / "small"), "from one view"),
        (lambda: glyphsmith.shrink("mini", tmp_path / "small"), "--data"),
        (lambda: glyphsmith.shrink("mini", tmp_path / "small", size="wee"), "mini or tiny"),
    ):
        with pytest.raises(RefusedError, match=message):
            job()


@pytest.mark.parametrize("name", ["ppocr_run", "mini_run"])
def test_rapidocr_reads_a_whole_page_with_the_export(name, request, tmp_path):
    from rapidocr import RapidOCR

    model = glyphsmith.export(request.getfixturevalue(name), tmp_path / "rec.onnx", rapidocr=True)
    lines, page = ["407", "5512093378146620", "88213"], Image.new("RGB", (320, 200), (233,) * 3)
    for number, line in enumerate(lines):
        page.paste(draw(line), (20, 20 + 60 * number))
    engine = RapidOCR(params={"Rec.model_path": str(model), "Global.use_cls": False, "Det.limit_side_len": 200})
    assert list(engine(np.array(page)).txts) == lines
    assert engine.text_rec.postprocess_op.character == ["blank", *"0123456789", " "]
