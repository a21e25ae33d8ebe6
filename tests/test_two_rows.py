"""A model that learned from single rows of text doubts a crop that has two."""

import pytest
from crops import draw
from PIL import Image
from test_standalone import opened
from test_stored import STORED

import glyphsmith
from glyphsmith.media.loading import load_image
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.pipeline.confidence.shapes import measure_shapes

EIGHT_DIGITS = measure_shapes([(*draw("40715623").size, 8)])


def stacked(upper, lower):
    crop = Image.new("L", (draw(lower).width, 64), 233)
    crop.paste(draw(upper), (0, 0))
    crop.paste(draw(lower), (0, 32))
    return crop


@pytest.fixture(scope="module")
def readers(tmp_path_factory):
    """Of a stored model, since what a new one makes of two rows depends on the CPU that trained it."""
    file = tmp_path_factory.mktemp("one-row") / "eight.onnx"
    file.write_bytes(ModelFile(STORED / "version-6").changed(shapes=EIGHT_DIGITS, scorer=None).to_bytes())
    return glyphsmith.Reader(file), opened(glyphsmith.export(file, standalone=True))


@pytest.mark.parametrize("size", [(80, 40), (124, 32)], ids=["compact", "squeezed"])
def test_two_rows_are_doubted_also_by_a_standalone_graph(readers, size):
    reader, graph = readers
    crop = stacked("4071", "5623").resize(size)
    reading, (region,) = reader.read(crop), graph.read(load_image(crop))
    assert "two rows" in reading.hint
    assert max(reading.confidence, region.confidence) <= 0.1


def test_a_model_that_can_read_two_rows_is_doubted_only_where_it_gives_one():
    mini, crop = ModelFile("mini").changed(shapes=EIGHT_DIGITS), stacked("4071", "5623").resize((80, 40))
    whole = glyphsmith.Reader(mini).read(crop)
    assert (len(whole.text) > 6, "two_rows" in whole.reasons) == (True, False)
    assert "two rows" in glyphsmith.Reader(mini, pattern=r"\d{4}").read(crop).hint


@pytest.mark.parametrize("text", ["4071", "40715"])
def test_a_shorter_text_in_one_row_is_not(readers, text):
    reader, graph = readers
    reading, (region,) = reader.read(draw(text)), graph.read(load_image(draw(text)))
    assert (reading.text, reading.hint) == (text, None)
    assert region.confidence == pytest.approx(reading.confidence, abs=0.02)
