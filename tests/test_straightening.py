"""Lines that lean, slope or leave their height empty, from the pixels to every kind of export."""

import json

import numpy as np
import onnx
import pytest
from crops import draw, images_of, random_labels, write_set
from PIL import Image, ImageOps
from test_plan import plan_for

import glyphsmith
from glyphsmith.core.messages import RefusedError
from glyphsmith.media.loading import load_image
from glyphsmith.media.preprocessing import Preprocessing
from glyphsmith.media.straightening import Midline, straightened
from glyphsmith.standalone.checking import StandaloneReader
from glyphsmith.training.nets.bases import load_base
from glyphsmith.training.tasks.recognition.part import Batches

SHAPE = Preprocessing(colour="grey", height=32, stretch=1, min_width=16, max_width=8192, straighten=True)
TEXT = "little hills in Illinois hold hidden mines"
LABELS = random_labels(12, length=20)


def crooked(text, slant=0.0, slope=0.0, height=64):
    """Leaning to the right by `slant`, and sinking by `slope`, about the middle."""
    line = draw(text)
    width = line.width + 16
    across = (1, slant, -8 - slant * height / 2)
    down = (-slope, 1, slope * width / 2 - (height - line.height) / 2)
    return line.transform((width, height), Image.Transform.AFFINE, across + down, Image.Resampling.BICUBIC, 1, 233)


def pixels(image):
    return np.asarray(image)[:, :, None]


@pytest.fixture(scope="module")
def lines(tmp_path_factory):
    return write_set(tmp_path_factory.mktemp("lines") / "data", LABELS, [crooked(label, 0.4, 0.08) for label in LABELS])


@pytest.fixture(scope="module")
def run(lines, tmp_path_factory):
    out = tmp_path_factory.mktemp("straightened") / "run"
    glyphsmith.train(lines, out, steps=0, progress=False)
    return out


@pytest.mark.parametrize("is_light_on_dark", [False, True])
@pytest.mark.parametrize(("slant", "slope"), [(0, 0), (0.5, 0), (-0.4, 0), (0, 0.08), (0.4, -0.06)])
def test_a_line_comes_out_level_upright_and_close(slant, slope, is_light_on_dark):
    image = crooked(TEXT, slant, slope)
    band = straightened(pixels(ImageOps.invert(image) if is_light_on_dark else image))
    midline = Midline.of(band)
    assert 32 <= len(band) < 40
    assert abs(midline.slant) < 0.15
    assert np.abs(midline.middles - len(band) / 2).max() < 4


def test_setting_strokes_upright_keeps_a_full_stop_in_the_corner():
    line = np.array(crooked(TEXT, 0.6, height=32))
    without = straightened(line[:, :, None])
    line[26:29, -3:] = 0
    assert without[:, -8:].min() > 200
    assert straightened(line[:, :, None])[:, -8:].min() < 60


@pytest.mark.parametrize("size", [(1, 1), (1, 500), (60_000, 2), (200, 40)])
def test_an_empty_image_of_any_shape_stays_empty(size):
    result = SHAPE.apply(pixels(Image.new("L", size, 200)))
    assert len(result) == 32
    assert 16 <= result.shape[1] <= 8192
    assert np.unique(result).tolist() == [200]


@pytest.mark.parametrize(
    ("length", "looks", "settings", "expected"),
    [
        (20, {"slant": 0.5, "height": 26}, {}, True),
        (20, {"height": 56}, {}, True),
        (20, {"height": 24}, {}, False),
        (6, {"slant": 0.5, "height": 26}, {}, False),
        (6, {}, {"straighten": True}, True),
        (20, {"slant": 0.5, "height": 26}, {"straighten": False}, False),
        (20, {"slant": 0.5, "height": 26}, {"width": 320}, False),
        (20, {"slant": 0.5, "height": 26}, {"recipe": "crnn"}, False),
    ],
    ids=str,
)
def test_only_lines_that_need_it_are_straightened_unasked(tmp_path, length, looks, settings, expected):
    labels = random_labels(8, "0147", length)
    data = write_set(tmp_path / "data", labels, [crooked(label, **looks) for label in labels])
    plan, _ = plan_for(data, **settings)
    assert plan.spec.preprocessing.straighten == plan.settings.straighten == expected


def test_several_views_cannot_be_straightened(lines):
    with pytest.raises(RefusedError, match="`straighten` is for one line"):
        plan_for(lines, recipe="attention-ocr", views=2, straighten=True)


def test_training_sees_lines_as_wide_as_reading_does(lines):
    plan, crops = plan_for(lines, load_base("mini"), augment=0)
    assert plan.spec.preprocessing.height == 32
    (batch,) = Batches(crops, plan).batch(0)
    widths = [crops.load(index).shape[1] for index in range(len(crops))]
    assert min(widths) > 1.3 * plan.spec.preprocessing.width_for(crops.samples[0].aspect)
    assert min(widths) <= batch.crops.shape[2] <= max(widths)


def test_the_model_straightens_as_it_reads_and_its_file_says_so(run, lines):
    assert [reading.text for reading in glyphsmith.Reader(run).read_many(images_of(lines))] == LABELS
    metadata = {entry.key: entry.value for entry in onnx.load(run / "model.onnx").metadata_props}
    spec = json.loads(metadata["glyphsmith"])
    assert spec["preprocessing"]["straighten"]
    assert "too long" not in (run / "train.log").read_text(encoding="utf-8")


def test_a_run_straightens_if_its_base_did(run, words):
    assert plan_for(words, load_base(str(run)))[0].spec.preprocessing.straighten


def test_a_standalone_graph_straightens_too(run, lines, tmp_path):
    file = glyphsmith.export(run, tmp_path / "alone.onnx", standalone=True)
    graph = StandaloneReader(file.read_bytes(), file)
    assert [graph.read(load_image(image))[0].text for image in images_of(lines)] == LABELS


def test_an_export_for_rapidocr_straightens_too(run, tmp_path):
    from rapidocr import RapidOCR

    model = glyphsmith.export(run, tmp_path / "rec.onnx", rapidocr=True)
    engine = RapidOCR(params={"Rec.model_path": str(model), "Global.use_cls": False})
    texts = [LABELS[0], LABELS[1][:14], LABELS[2] + LABELS[3]]
    images = [np.asarray(crooked(text, 0.7, 0.04).convert("RGB")) for text in texts]
    results = (engine(image, use_det=False) for image in images)
    assert [result.txts[0] for result in results] == texts
