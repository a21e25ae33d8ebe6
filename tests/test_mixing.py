import re
from random import Random

import pytest
import torch
from crops import draw, random_labels, write_set

import glyphsmith
from glyphsmith.synth.texts import Lookalikes
from glyphsmith.training.nets.bases import load_base

pytestmark = pytest.mark.usefixtures("no_fonts_installed")


def test_lookalikes_keep_the_shape_and_bring_up_rare_characters():
    lookalikes = Lookalikes(["皖A-123"] * 99 + ["京Z-456"])
    texts = [lookalikes(Random(seed)) for seed in range(200)]
    assert all(re.fullmatch("[皖京][AZ]-[1-6]{3}", text) for text in texts)
    assert sum("京" in text for text in texts) > 40


def test_lookalikes_of_running_text_keep_its_words():
    lines = ["the cat sat on a mat", "one dog ran to a log"]
    texts = {Lookalikes(lines)(Random(seed)) for seed in range(20)}
    assert len(texts) > 10
    assert set(" ".join(texts).split()) <= set(" ".join(lines).split())


def test_a_run_learns_characters_that_only_rendered_text_shows(tmp_path):
    data = write_set(tmp_path / "data", random_labels(60, "0123"))
    settings = {
        "synth_pattern": "[0-3KX]{4}",
        "synth_styles": "print",
        "synth_share": 0.6,
        "batch_size": 8,
        "validations": 1,
    }
    valid = write_set(tmp_path / "valid", random_labels(12, "0123KX", seed=1))
    glyphsmith.train(data, tmp_path / "run", valid=valid, steps=60, settings=settings, progress=False)
    assert glyphsmith.Reader(tmp_path / "run").read(draw("K2X0")).text == "K2X0"


def test_a_mixed_run_is_repeated_by_its_config(digits, tmp_path):
    # mini reads these too well to be bettered, and would be kept as it is.
    quick = {"batch_size": 4, "validations": 1, "base": "tiny"}
    glyphsmith.train(digits, tmp_path / "plain", steps=12, settings=quick, progress=False)
    glyphsmith.train(digits, tmp_path / "first", steps=12, settings=quick | {"synth_share": 0.5}, progress=False)
    glyphsmith.train(out=tmp_path / "again", config=tmp_path / "first" / "config.yaml", progress=False)
    plain, first, again = (load_base(str(tmp_path / name)).network.weights() for name in ("plain", "first", "again"))
    torch.testing.assert_close(first, again, rtol=0, atol=0)
    assert not all(torch.equal(first[name], plain[name]) for name in first)
