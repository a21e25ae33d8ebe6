"""A model file gives away no text that stands in fewer than three labels."""

import base64
import json
import shutil
import zlib
from dataclasses import replace

import numpy as np
import onnx
import pytest
from crops import draw, write_scenes, write_set

import glyphsmith
from glyphsmith.core.messages import RefusedError
from glyphsmith.modelfile.opening import EMBEDDED, ModelFile
from glyphsmith.modelfile.spec import LanguageModel
from glyphsmith.text.language import pack_grams, pack_shared_beginnings
from glyphsmith.training.nets.checkpoint import Checkpoint

rng = np.random.default_rng(0)
LINES = [" ".join(rng.choice(["minimum", "illicit", "million", "nominal"], 3)) for _ in range(36)]
RECORDS = [
    *["pay DE8937 today"] * 3,
    "Pay  DE8937 today.",
    "pay GB5544 to GB5544 or GB5544",
    "call 0612 soon",
    "ring 0612 later",
]


def unpacked(grams):
    """As docs/reference/model-file.md describes them."""
    text = zlib.decompress(base64.b64decode(grams)).decode()
    return {text[start : start + 5].rstrip("\0")[::-1] + text[start + 5] for start in range(0, len(text), 7)}


def grams_in(file):
    stored = {entry.key: entry.value for entry in onnx.load(file).metadata_props}
    language = json.loads(stored["glyphsmith"])["language"]
    return language and unpacked(language["grams"])


def assert_private(file):
    grams = grams_in(file)
    assert {" minim", "inimum"} <= grams
    for gram in grams:
        assert sum(gram in f"\t{label}\t" for label in {*LINES[:30], *RECORDS}) >= 3
    assert not set("".join(grams)) & set("DEGB0123456789")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("private")
    blurred = [draw(line).resize((90, 10)).resize((330, 32)) for line in LINES[30:]]
    train, valid = write_set(folder / "train", LINES[:30] + RECORDS), write_set(folder / "valid", LINES[30:], blurred)
    made = write_set(folder / "made", [f"{word} DE8937 today" for word in ("pay", "bay", "lay")])
    glyphsmith.train(train, folder / "run", valid=valid, steps=0, settings={"train_only": [made]}, progress=False)
    return folder / "run"


@pytest.fixture
def released(run, tmp_path):
    """With the language model that earlier releases stored."""
    copy = shutil.copytree(run, tmp_path / "run")
    language = LanguageModel(grams=pack_grams(LINES[:30] + RECORDS), weight=0.5, bonus=1.2)
    stored = Checkpoint.load(best := copy / "checkpoints" / "best.safetensors")
    best.write_bytes(replace(stored, spec=stored.spec.model_copy(update={"language": language})).to_bytes())
    (copy / "model.onnx").write_bytes(ModelFile(run).changed(language=language).to_bytes())
    assert "DE8937" in grams_in(copy / "model.onnx")
    return copy


def test_copies_of_a_label_and_crops_made_from_it_count_as_one(run):
    assert_private(run / "model.onnx")


def test_a_rare_text_cannot_be_chained_from_pieces_that_other_labels_have():
    secret = "XQ7Z4KW9VJ"
    others = [f"{word}{secret[start : start + 7]}" for start in range(4) for word in ("a", "b", "c")]
    assert unpacked(pack_shared_beginnings([*others, secret])) == unpacked(pack_shared_beginnings(others))
    assert not any("9VJ" in gram for gram in unpacked(pack_shared_beginnings([*others, secret])))


def test_counts_tell_nothing_of_how_a_rare_word_goes_on_or_of_the_order_of_words():
    common = ["one Martin two", "two Martin one", "one two Martin one", "two one Martin two"]
    files = {pack_shared_beginnings([*common, f"one {rare} two"]) for rare in ("Martinez Martin", "Martin Martini")}
    assert len(files) == 1


def test_export_makes_a_released_runs_language_model_anew(released, tmp_path):
    assert_private(glyphsmith.export(released, tmp_path / "shared.onnx"))


def test_info_tells_a_file_that_holds_whole_labels(released, run, caplog):
    for model in (run, *EMBEDDED, released):
        glyphsmith.info(model)
        assert ("holds whole labels" in caplog.text) == (model == released)


def test_export_leaves_it_out_where_the_labels_are_gone(released, tmp_path):
    alone = shutil.copy(released / "checkpoints" / "best.safetensors", tmp_path / "alone.safetensors")
    assert grams_in(glyphsmith.export(alone)) is None


def test_export_of_the_file_alone_names_the_ways_to_a_clean_one(released, tmp_path):
    with pytest.raises(RefusedError, match=r"its run's folder, or train again with the model as --base"):
        glyphsmith.export(released / "model.onnx", tmp_path / "shared.onnx")


def test_a_run_that_keeps_its_bases_reader_does_not_hand_it_on(released, tmp_path):
    boxes = write_scenes(tmp_path / "boxes", 2, with_texts=False)
    summary = glyphsmith.train(boxes, tmp_path / "whole", base=released, whole=True, steps=0, progress=False)
    assert grams_in(summary.model) is None
