import io

import numpy as np
import pytest
from crops import draw
from hypothesis import assume, given
from hypothesis import strategies as st
from PIL import Image

import glyphsmith
from glyphsmith.core.messages import ImageError
from glyphsmith.media.augmentation import Augmentation, as_in_a_video
from glyphsmith.media.loading import load_grey_or_rgb, load_image
from glyphsmith.media.preprocessing import Preprocessing, bucket_width, contrast_preserving_greys

INK = np.asarray(draw("4071")) < 128
GREY = Image.fromarray(np.where(INK, 0, 255).astype(np.uint8))


def saved(image, kind="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def on_transparent(shade):
    return Image.fromarray(np.dstack([np.full(INK.shape, shade), INK * 255]).astype(np.uint8))


def turned():
    exif = Image.Exif()
    exif[0x0112] = 6
    return saved(GREY.transpose(Image.Transpose.ROTATE_90), exif=exif)


@pytest.mark.parametrize(
    "source",
    [
        pytest.param(saved(GREY.convert("P")), id="palette"),
        pytest.param(saved(GREY.convert("1")), id="1-bit"),
        pytest.param(saved(GREY.convert("CMYK"), "TIFF"), id="CMYK"),
        pytest.param(saved(on_transparent(0)), id="black on transparent"),
        pytest.param(turned(), id="EXIF"),
        pytest.param(GREY, id="PIL"),
        pytest.param(np.asarray(GREY), id="array"),
    ],
)
def test_every_form_of_an_image_loads_alike(source):
    assert np.array_equal(load_image(source), np.asarray(GREY.convert("RGB")))


def test_a_crop_reads_the_same_however_it_was_saved(tmp_path):
    forms = [saved(GREY.convert(mode)) for mode in ("RGB", "P", "1")] + [saved(GREY.convert("CMYK"), "JPEG"), turned()]
    forms += [saved(Image.fromarray(np.asarray(GREY).astype(np.uint16) * 257)), saved(on_transparent(0))]
    forms += [saved(on_transparent(255)), saved(GREY, "WEBP"), saved(GREY, "TIFF"), saved(GREY, "BMP")]
    for index, content in enumerate(forms):
        (tmp_path / f"4071_{index}.jpg").write_bytes(content)
    # White ink on a transparent ground is light on dark, so the model must know both polarities.
    readings = glyphsmith.Reader("mini").read_many(sorted(tmp_path.iterdir()))
    assert [reading.text for reading in readings] == ["4071"] * len(forms)


def test_sixteen_bits_are_scaled_not_clipped():
    shades = np.asarray(draw("4071"))
    assert np.array_equal(load_image(saved(Image.fromarray(shades.astype(np.uint16) * 257)))[:, :, 0], shades)


def test_white_ink_on_transparent_stays_visible():
    assert np.array_equal(load_image(saved(on_transparent(255)))[:, :, 0], INK * 255)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (b"", "empty"),
        (b"some text", "not an image"),
        (saved(draw("4071"))[:300], "cannot be decoded"),
        ("no/such/file.png", "does not exist"),
        (np.zeros((4, 4), float), "uint8"),
        (np.zeros((0, 4), np.uint8), "pixels"),
        (7, "not an image"),
    ],
    ids=range(7),
)
def test_an_unusable_image_names_its_cause(source, cause):
    with pytest.raises(ImageError, match=cause):
        load_image(source)


def test_too_many_pixels_are_refused():
    with pytest.raises(ImageError, match="1 to 100 pixels"):
        load_grey_or_rgb(saved(GREY), most_pixels=100)


@given(st.integers(1, 30720))
def test_buckets_round_up_a_little_and_are_stable(width):
    bucket = bucket_width(width)
    assert width <= bucket <= max(width + 7, width * 1.125)
    assert bucket_width(bucket) == bucket


@given(st.integers(1, 200), st.integers(1, 900), st.sampled_from(["grey", "rgb"]), st.sampled_from([0, 1, 3]))
def test_any_shape_is_preprocessed_and_augmented_repeatably(height, width, colour, strength):
    preprocessing = Preprocessing(colour=colour, height=32, stretch=1.5, min_width=16, max_width=512)
    crop = preprocessing.apply(np.random.default_rng(width).integers(0, 256, (height, width, 3), dtype=np.uint8))
    assert crop.shape == (32, preprocessing.width_for(width / height), preprocessing.channels)
    assert 16 <= crop.shape[1] <= 512
    first, second = (Augmentation(strength).apply(crop, 40, np.random.default_rng(height)) for _ in range(2))
    assert (first.shape, first.dtype) == ((32, 40, preprocessing.channels), np.uint8)
    assert np.array_equal(first, second)


@pytest.mark.parametrize("colour", [(200,), (200, 40, 90)])
@pytest.mark.parametrize("size", [(1, 1), (18, 70)])
def test_a_video_frame_loses_its_detail_and_keeps_its_shape_and_colour(size, colour):
    rng = np.random.default_rng(0)
    image = (colour + 40 * (np.indices(size).sum(axis=0) % 2 - 0.5)[:, :, None]).astype(np.uint8)
    frames = np.array([as_in_a_video(image, rng) for _ in range(20)])
    assert frames.shape[1:] == image.shape
    assert frames.mean(axis=(0, 1, 2)) == pytest.approx(image.mean(axis=(0, 1)), abs=6)
    assert frames.mean(axis=0)[:, :, 0].std() <= image[:, :, 0].std() / 2


@pytest.mark.parametrize(
    "grey", [np.asarray(draw("4071")), np.full((1, 1), 77, np.uint8), np.zeros((9, 900), np.uint8)]
)
def test_the_clearest_grey_of_an_image_without_colour_is_that_image(grey):
    np.testing.assert_array_equal(contrast_preserving_greys([np.dstack([grey] * 3)])[0], grey)


@given(*[st.tuples(*[st.integers(0, 255)] * 3)] * 2)
def test_the_clearest_grey_parts_any_two_colours(ink, ground):
    grey = contrast_preserving_greys([np.where(INK[:, :, None], ink, ground).astype(np.uint8)])[0].astype(int)
    gaps = np.subtract(ink, ground)
    # Colours of exactly one brightness give the iteration nothing to start from.
    assume(abs(gaps @ (299, 587, 114)) > 0)
    assert abs(grey[INK][0] - grey[~INK][0]) >= np.abs(gaps).mean() - 1
