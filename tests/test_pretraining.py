"""The scripts that make the built-in recognisers."""

from dataclasses import replace
from random import Random

import numpy as np
import pytest
import torch
from crops import draw

import glyphsmith
from glyphsmith.data.batch_loader import Batch
from glyphsmith.synth.fonts import Font
from glyphsmith.training.engine.devices import Device
from glyphsmith.training.nets.bases import load_base
from glyphsmith.training.nets.network import Network
from pretraining import corpus, feeding, real_lines, recogniser, session, sources, stream
from pretraining.tiny import TINY


def test_each_batch_comes_again_but_not_at_once():
    order = list(feeding.repeated(iter(range(1000)), 3, seed=0, remembered=500))
    assert (set(order), order[:50]) == (set(range(1000)), list(range(50)))
    assert 2.7 < len(order) / 1000 <= 3


@pytest.mark.filterwarnings("ignore:.*fork")
def test_workers_batches_are_joined_by_shape_and_keep_their_labels():
    def numbered(worker):
        for number in range(100 * worker, 100 * worker + 100):
            yield Batch(np.full((1, 8, 8 + 8 * (number % 2), 1), number, np.uint8), [str(number)])

    batches = list(feeding.joined(feeding.from_workers(numbered, 2), 4))
    assert {batch.crops.shape for batch in batches} == {(4, 8, 8, 1), (4, 8, 16, 1)}
    assert all([str(crop.max()) for crop in batch.crops] == batch.labels for batch in batches)
    assert sorted(int(label) for batch in batches for label in batch.labels) == list(range(200))


def test_varied_crops_differ_and_still_say_the_same():
    torch.manual_seed(0)
    crop = np.asarray(draw("Harbour 4071").convert("L").resize((192, 32)))
    varied = feeding.varied(torch.tensor(crop).expand(12, -1, -1)[..., None]).clamp(0, 255).byte().numpy()
    assert len({one.tobytes() for one in varied}) > 6
    assert {glyphsmith.Reader("mini").read(one[:, :, 0]).text for one in varied} == {"Harbour 4071"}


@pytest.mark.parametrize(
    ("transcription", "label"),
    [
        ("M^me  Dupre\u0301 l’a vu¬", "Mme Dupré l'a vu-"),
        ("5 ..... Bail", "5 Bail"),
        ("Paris [illisible]", None),
        ("ἀλλά", None),
        ("^", None),
    ],
)
def test_a_transcription_loses_its_editorial_marks_or_is_left_out(transcription, label):
    assert sources.plain_label(transcription) == label


def test_real_lines_are_cut_from_their_pages_and_held_out_by_page(tmp_path, monkeypatch):
    source = sources.Source("someone/letters", "", "alto/*.xml", "print", "", "")
    monkeypatch.setattr(sources, "FOLDER", tmp_path)
    monkeypatch.setattr(real_lines, "sources", lambda: [source])
    monkeypatch.setattr(real_lines, "_is_held_out", lambda page: page == "Market.xml")
    for folder in ("alto", "jpg"):
        (source.clone / folder).mkdir(parents=True)
    for word in ("Harbour", "Market"):
        (page := draw(word)).save(source.clone / f"jpg/{word}.jpg")
        line = f'<TextLine HPOS="0" VPOS="0" WIDTH="{page.width}" HEIGHT="{page.height}"><String CONTENT="{word}"/>'
        (source.clone / f"alto/{word}.xml").write_text(f"<alto><Layout><Page>{line}</TextLine></Page></Layout></alto>")
    sources.prepare(source)
    for held_out, word in ((False, "Harbour"), (True, "Market")):
        crop, label = real_lines.RealLines("print", (1, 1), held_out).render(32, Random(0))
        assert (len(crop), label, glyphsmith.Reader("mini").read(crop).text) == (32, word, word)


def test_pretraining_goes_on_from_where_it_stopped_also_with_more_characters(tmp_path, monkeypatch):
    monkeypatch.setattr(stream, "load_fonts", lambda: [Font()])
    monkeypatch.setattr(corpus, "load_words", lambda language: ["the", "harbour", "l", "été", "market"])
    monkeypatch.setattr(recogniser, "_HELD_OUT_WORDS", 1)
    schedule = replace(TINY, batch_words=4).schedule()
    network = Network(TINY.spec().model_copy(update={"alphabet": corpus.ALPHABET[:95]}))
    network.weights()["head.classifier.bias"].fill_(3)
    schedule.save(schedule.to_onnx(network, network.weights()), session.Position(step=500, crops=9), tmp_path)
    session.run_session(schedule, tmp_path, 0, session.Machine(Device("cpu", "float32")))
    network, position = load_base(str(schedule.model(tmp_path))).network, schedule.position(tmp_path)
    assert (position.step, position.crops > 9) == (501, True)
    assert 0 < (network.weights()["head.classifier.bias"][:96] - 3).abs().max() < 1e-3
    assert glyphsmith.info(tmp_path / "tiny.onnx")["alphabet"] == list(corpus.ALPHABET)
