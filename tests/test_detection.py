"""The geometry of finding text, tried with a detector that gives exactly what it is taught."""

import math

import cv2
import numpy as np
import pytest
from crops import draw
from hypothesis import given, settings
from hypothesis import strategies as st

from glyphsmith.media.rectangles import Rectangle, cut_level, inverted, looking_at, view
from glyphsmith.modelfile.spec import Channel, DetectorSpec
from glyphsmith.pipeline.detection import search
from glyphsmith.pipeline.detection.cells import Detection, detections_in
from glyphsmith.training.tasks.detection.patches import Scene, Variety, patch_of, strip_of, targets_for


def found_in(targets):
    maps = targets[: len(Channel)].copy()
    maps[Channel.SCORE] = 12 * maps[Channel.SCORE] - 6
    return [find.rectangle for find in detections_in(maps)]


def assert_found(texts, size=(640, 640)):
    found = sorted(found_in(targets_for(texts, [], size)))
    assert len(found) == len(texts)
    for text in texts:
        assert min(np.abs(find.corners() - text.corners()).max() for find in found) < 0.5


@settings(max_examples=60)
@given(st.floats(6, 60), st.floats(0.4, 40), st.floats(-math.pi, math.pi), st.floats(0, 4))
def test_any_text_comes_back_with_its_corners_in_order(height, aspect, angle, phase):
    assert_found([Rectangle(320 + phase, 320 - phase, min(600, aspect * height), height, angle)])


@pytest.mark.parametrize("degrees", [0, 7, 90])
def test_lines_that_overlap_and_columns_that_are_close_stay_apart(degrees):
    turn = looking_at(320, 320, math.radians(degrees), 1, (640, 640))
    lines = [Rectangle(x, 200 + 14 * row, 240, 18, 0) for x in (190, 450) for row in range(12)]
    assert_found([line.moved(turn) for line in lines])


def test_an_ignored_text_is_taught_neither_as_text_nor_as_background():
    targets = targets_for([], [Rectangle(32, 32, 40, 16, 0)], (64, 64))
    weights = targets[len(Channel)]
    assert (weights[8, 8], weights[0, 0], targets[Channel.SCORE].max()) == (0, 1, 0)


@pytest.mark.parametrize("cut", [patch_of, strip_of])
def test_a_views_boxes_follow_its_pixels(cut):
    text = Rectangle(150, 100, 60, 20, 0.3)
    across, down = np.abs(text.local(np.stack(np.meshgrid(np.arange(300), np.arange(200)), axis=2) + 0.5)).T
    pixels = np.repeat(np.where((across < 30) & (down < 10), 255, 40).T[:, :, None], 3, axis=2).astype(np.uint8)
    scene, checked = Scene(pixels, text.corners()[None], np.empty(0), [1]), 0
    for seed in range(30):
        image, targets = cut(scene, Variety(), np.random.default_rng(seed))
        for found in found_in(targets):
            if (found.corners() > 0).all() and (found.corners() < image.shape[1::-1]).all():
                inside, around = (cut_level(image, found.widened(margin, margin), 20) for margin in (-0.15, 0.5))
                assert np.quantile(inside, 0.1) > around.mean()
                checked += 1
    assert checked > 8


@pytest.mark.parametrize(("degrees", "scale"), [(0, 1), (30, 1), (90, 3), (180, 1), (-100, 5)])
def test_a_cut_gives_back_the_text_that_was_turned_and_enlarged(degrees, scale):
    crop = np.asarray(draw("4071"))[:, :, None]
    height, width, _ = crop.shape
    matrix = inverted(looking_at(300, 250, math.radians(degrees), 1 / scale, (width, height)))
    text = Rectangle(width / 2, height / 2, width, height, 0).moved(matrix)
    cut = cv2.resize(cut_level(view(crop, matrix, (600, 500)), text, height), (width, height))
    assert np.abs(cut - crop[:, :, 0].astype(int)).mean() < 7


def test_tiles_give_the_maps_of_the_whole_image():
    class Averaging:
        def maps(self, images):
            sizes.append(images.shape[1:3])
            return np.repeat(images[:, None, ::4, ::4, 0], len(Channel), axis=1).astype(np.float32)

    sizes, image = [], np.random.default_rng(0).integers(0, 256, (1001, 1700, 3), np.uint8)
    assert np.array_equal(search.maps_of(Averaging(), image)[0], image[::4, ::4, 0])
    assert len(sizes) == 6
    assert all(side <= 900 and side % 32 == 0 for size in sizes for side in size)


def test_a_strip_or_a_large_page_is_not_shrunk_until_it_cannot_be_read():
    assert search.scales_for(DetectorSpec(), 6000, 60)[-1] == 1
    assert search.scales_for(DetectorSpec(), 3000, 4000)[-1] > 0.5


def test_two_lines_that_look_like_one_at_a_small_size_are_not_found_again(monkeypatch):
    lines = [Detection(Rectangle(200, y, 300, 18, 0), 5, 1) for y in (100, 120)]
    by_scale = iter([[Detection(Rectangle(100, 55, 120, 10, 0), 2, 1)], lines])
    monkeypatch.setattr(search, "maps_of", lambda *_: None)
    monkeypatch.setattr(search, "detections_in", lambda _: next(by_scale))
    found = search.first_look(None, np.zeros((200, 400, 3), np.uint8), [0.5, 1])
    assert [find.rectangle.y for find in found] == [100, 120]
