"""The pipeline's stages, and their batches across pages."""

import gc
import weakref
from itertools import groupby

import numpy as np
import pytest
from crops import draw

from glyphsmith.core.messages import ImageSizeError, NotAnImageError
from glyphsmith.document.given import page_of
from glyphsmith.document.page import Region
from glyphsmith.document.reading import ReadOptions
from glyphsmith.media.rectangles import Rectangle
from glyphsmith.modelfile.metadata import DETECTOR
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.pipeline.decoding.ctc import greedy_texts
from glyphsmith.pipeline.detection import judging
from glyphsmith.pipeline.detection.cells import Detection
from glyphsmith.pipeline.pipeline import Networks, Pipeline
from glyphsmith.pipeline.stages import PageBatch


@pytest.fixture(scope="module")
def model():
    return ModelFile("mini", threads=1)


def photograph(text):
    canvas = np.full((120, 200, 3), 255, np.uint8)
    crop = np.asarray(draw(text).convert("RGB"))
    canvas[40 : 40 + crop.shape[0], 30 : 30 + crop.shape[1]] = crop
    return canvas


class CountingGraph:
    def __init__(self, graph):
        self.graph, self.sizes = graph, []

    def log_probs(self, crops):
        self.sizes.append(len(crops))
        return self.graph.log_probs(crops)


def test_one_call_of_the_recogniser_serves_many_images_and_changes_no_answer(model):
    recogniser = CountingGraph(model.graph())
    pipeline = Pipeline.of(Networks(model.spec, recogniser, model.graph(DETECTOR)), whole=True)
    upright, blank = photograph("4071"), np.full((120, 200, 3), 255, np.uint8)
    pages = [page_of(image) for image in (upright, photograph("harbour")[::-1, ::-1], blank, photograph("2958"))]
    alone = [pipeline.read([page])[0] for page in pages]
    assert [page.text for page in alone] == ["4071", "harbour", "", "2958"]
    calls, recogniser.sizes = len(recogniser.sizes), []
    for own, together in zip(alone * 2, pipeline.read(pages * 2), strict=True):
        assert [(one.text, one.points) for one in together.candidates] == [
            (one.text, one.points) for one in own.candidates
        ]
        assert together.confidence == pytest.approx(own.confidence)
    assert len(recogniser.sizes) <= calls


def test_a_long_stream_of_whole_images_comes_to_be_read_in_batches(model):
    sizes, pipeline = [], Pipeline(model, {"count": lambda batch: sizes.append(len(batch.states))})
    names = [str(number) for number in range(300)]
    read = pipeline.run(page_of(np.zeros((9, 9, 3), np.uint8), name=name) for name in names)
    assert [page.name for page in read] == names
    assert (sizes[0], max(sizes)) == (1, 8)


def test_given_regions_are_read_in_their_order_and_the_label_stays(model):
    pixels = np.hstack([photograph("4071"), photograph("2958")])
    (found,) = Pipeline.of(model, whole=True).read([page_of(pixels)])
    label = page_of(pixels, regions=[Region("old", points=own.points) for own in reversed(found.regions)])
    (read,) = Pipeline.of_regions(model).run([label], ReadOptions(log_probs=True))
    assert [region.text.strip() for region in read.regions] == ["2958", "4071"]
    assert [region.points for region in read.regions] == [region.points for region in label.regions]
    assert label.texts == ["old", "old"]
    assert read.regions[0].evidence.log_probs.shape[1] == len(model.spec.alphabet) + 1


def test_a_bad_image_keeps_its_place_and_its_kind_of_error(model):
    images = [b"no image", draw("4071"), np.zeros((200, 200, 3), np.uint8)]
    bad, good, large = Pipeline.of(model, most_pixels=30_000).read(map(page_of, images))
    assert (type(bad.error), good.text, type(large.error)) == (NotAnImageError, "4071", ImageSizeError)
    assert (bad.text, bad.confidence, bad.regions) == ("", 0, ())


@pytest.mark.parametrize("whole", [False, True])
def test_a_page_that_was_read_keeps_no_pixels(model, whole):
    pixels = photograph("4071")
    gone, pages = weakref.ref(pixels), Pipeline.of(model, whole).read([page_of(pixels)])
    del pixels
    gc.collect()
    assert (gone(), pages[0].width) == (None, 200)


@pytest.mark.parametrize(
    ("readings", "expected"),
    [
        ([("AB12", 0.5), ("A812", 0.3), ("A812", 0.4)], ("A812", 24 * 0.9)),
        ([("AB12", 0.5), ("A812", 0.6), ("AB12", 0.2)], ("AB12", 24)),
        ([("AB12", 0.5), ("A812", 0.1), ("B12", 0.99)], ("AB12", 24)),
        ([("AB12", 0.95), ("A812", 0.99), ("A812", 0.99)], ("AB12", 24)),
    ],
)
def test_other_cuts_of_a_doubtful_text_vote_but_cannot_shorten_it(readings, expected, model, monkeypatch):
    answers = (Region(*pair) for pair in readings)
    monkeypatch.setattr(judging, "search", lambda *_: [Detection(Rectangle(50, 30, 70, 24, 0), 8, 10)])
    monkeypatch.setattr(PageBatch, "recognise", lambda _, crops, *__: [[next(answers) for _ in own] for own in crops])
    (page,) = Pipeline.of(model, whole=True).read([page_of(np.zeros((60, 100, 3), np.uint8))])
    (found,) = page.candidates
    assert (found.text, found.rectangle.height) == (expected[0], pytest.approx(expected[1]))


def test_passing_over_sure_blanks_gives_the_likeliest_class_of_every_frame():
    log_probs = np.log(np.random.default_rng(0).dirichlet([1, 0.5, 0.5], (20, 30))).astype(np.float32)
    merged = [tuple(symbol for symbol, _ in groupby(row) if symbol) for row in log_probs.argmax(axis=2)]
    assert greedy_texts(log_probs) == merged
