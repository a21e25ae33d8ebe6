import dataclasses
import itertools

import numpy as np
import pytest
import torch
from crops import draw, images_of
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import glyphsmith
from glyphsmith.media.preprocessing import Preprocessing
from glyphsmith.modelfile.spec import Architecture, ModelSpec
from glyphsmith.pipeline.decoding import decoder_for

SPEC = ModelSpec(
    architecture=Architecture(name="any"),
    output="ctc",
    alphabet=("a", "b"),
    direction="ltr",
    preprocessing=Preprocessing(colour="grey", height=32, stretch=1, min_width=8, max_width=64),
)


def test_repeats_merge_unless_a_blank_parts_them():
    frames = np.log(np.eye(3, dtype=np.float32)[[[1, 1, 0, 1, 2, 2], [0, 0, 0, 0, 0, 0]]] * 0.97 + 0.01)
    assert [reading.text for reading in decoder_for(SPEC).decode(frames)] == ["aab", ""]


@given(st.integers(0, 10**6), st.integers(1, 12))
def test_confidence_is_the_ctc_probability_of_the_whole_text(seed, frames):
    log_probs = (3 * torch.randn(4, frames, 3, generator=torch.Generator().manual_seed(seed))).log_softmax(2)
    for row, reading in zip(log_probs, decoder_for(SPEC).decode(log_probs.numpy()), strict=True):
        ids = torch.tensor([" ab".index(char) for char in reading.text], dtype=torch.long)
        loss = torch.nn.functional.ctc_loss(row, ids, (frames,), (len(ids),), reduction="sum")
        assert reading.confidence == pytest.approx(float(torch.exp(-loss)), rel=1e-4)


def test_neither_certain_blanks_at_the_end_nor_a_broken_neighbour_change_a_confidence():
    frames = np.log(np.array([[[0.3, 0.6, 0.1], [0.4, 0.5, 0.1]]], np.float32))
    longer = np.concatenate([frames, np.tile(np.float32([0, -30, -30]), (1, 5, 1))], axis=1)
    batches = (frames, longer, np.concatenate([longer * np.nan, longer]))
    readings = [decoder_for(SPEC).decode(batch)[-1] for batch in batches]
    assert [(own.text, own.confidence) for own in readings] == [("a", pytest.approx(0.6 * 0.9 + 0.3 * 0.5))] * 3
    assert decoder_for(SPEC).decode(longer[:, 2:])[0].confidence == 1


@pytest.mark.parametrize("run", ["digit_run", "ppocr_run"])
def test_a_reading_does_not_depend_on_its_neighbours(run, request):
    reader = glyphsmith.Reader(request.getfixturevalue(run))
    crop = draw("4071", (60, 32))
    alone = reader.read(crop)
    _, beside, _ = reader.read_many([draw("12" * 70, (2000, 32)), crop, draw("8", (60, 32))])
    assert alone.text == beside.text == "4071"
    assert beside.confidence == pytest.approx(alone.confidence, abs=1e-4)


def test_a_reading_is_frozen(digit_run):
    with pytest.raises(dataclasses.FrozenInstanceError):
        glyphsmith.Reader(digit_run).read(draw("12")).text = "34"


def test_one_bad_image_does_not_stop_the_rest(digit_run):
    reader = glyphsmith.Reader(digit_run)
    first, bad, last = reader.read_many([draw("1234"), "absent.png", draw("5678")])
    assert (first.text, first.error, last.text) == ("1234", None, "5678")
    assert (bad.text, bad.confidence) == ("", 0)
    assert "does not exist" in bad.error
    with pytest.raises(glyphsmith.GlyphsmithError, match=r"absent\.png: the file does not exist"):
        reader.read("absent.png")
    with pytest.raises(glyphsmith.GlyphsmithError, match=r"Found no image at absent\.png"):
        reader.read_many("absent.png")


def test_an_endless_input_streams_in_order(digit_run, digits):
    reader, files = glyphsmith.Reader(digit_run), images_of(digits)[:7]
    streamed = itertools.islice(reader.read_many(itertools.cycle(files)), 280)
    assert [reading.text for reading in streamed] == [reader.read(file).text for file in files] * 40


def test_a_box_is_read_alone(digit_run):
    crop, page = draw("4071"), Image.new("L", (300, 200))
    page.paste(crop, (50, 70))
    reader = glyphsmith.Reader(digit_run)
    assert reader.read(page, crop=(50, 70, *crop.size)) == reader.read(crop)
    with pytest.raises(glyphsmith.GlyphsmithError, match="does not lie within the 300x200 image"):
        reader.read(page, crop=(290, 70, 20, 20))


@pytest.mark.parametrize("size", [(1, 1), (1, 5000), (60000, 1)])
def test_extreme_shapes_are_read(digit_run, size):
    assert 0 <= glyphsmith.Reader(digit_run).read(Image.new("L", size)).confidence <= 1
