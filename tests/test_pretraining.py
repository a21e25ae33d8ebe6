"""The scripts that make the built-in recognisers."""

from dataclasses import replace
from pathlib import Path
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
from pretraining import (
    corpus,
    cutting,
    feeding,
    growing,
    labels,
    mix,
    overlap,
    real_lines,
    real_pages,
    recogniser,
    session,
    sources,
    stream,
    styles,
)
from pretraining.distilling import Teacher
from pretraining.tiny import TINY

LINES = "The harbour office opens at seven", "Market"


def test_each_batch_comes_again_but_not_at_once():
    order = list(feeding.repeated(iter(range(1000)), 3, seed=0, remembered=500))
    assert (set(order), order[:50]) == (set(range(1000)), list(range(50)))
    assert 2.7 < len(order) / 1000 <= 3


@pytest.mark.filterwarnings("ignore:.*fork")
def test_workers_batches_are_joined_by_shape_and_keep_their_labels():
    def numbered(worker):
        for number in range(100 * worker, 100 * worker + 100):
            yield Batch(np.full((1, 8, 8 + 8 * (number % 2), 1), number, np.uint8), [str(number)])

    batches = list(feeding.joined(feeding.from_workers(numbered, 2, 30), 4))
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
        ("Bail . . . . . 29·5", "Bail 29.5"),
        ("Paris [illisible]", None),
        ("ἀλλά", None),
        ("^", None),
    ],
)
def test_a_transcription_loses_its_editorial_marks_or_is_left_out(transcription, label):
    assert labels.plain_label(transcription) == label


@pytest.fixture
def letters(tmp_path, monkeypatch):
    """A source of two pages, of which the second is held out."""
    source = sources.Source("someone/letters", "", "alto/*.xml", "print", 1, "", "")
    monkeypatch.setattr(sources, "FOLDER", tmp_path)
    for module in (real_lines, real_pages, overlap):
        monkeypatch.setattr(module, "sources", lambda *kinds: [source] * ("print" in kinds))
        monkeypatch.setattr(module, "is_held_out", lambda page: page == "1.xml", raising=False)
    for folder in ("alto", "jpg"):
        (source.clone / folder).mkdir(parents=True)
    for number, text in enumerate(LINES):
        (page := draw(text)).save(source.clone / f"jpg/{number}.jpg")
        line = f'<TextLine HPOS="0" VPOS="0" WIDTH="{page.width}" HEIGHT="{page.height}"><String CONTENT="{text}"/>'
        (source.clone / f"alto/{number}.xml").write_text(
            f"<alto><Layout><Page>{line}</TextLine></Page></Layout></alto>"
        )
    cutting.prepare(source)


def test_real_lines_are_cut_from_their_pages_and_held_out_by_page(letters):
    for held_out, text in enumerate(LINES):
        crop, label = real_lines.RealLines("print", (1, 1), held_out).render(32, Random(0))
        assert (len(crop), label, glyphsmith.Reader("mini").read(crop).text) == (32, text, text)
        page = real_pages.RealPages("print", [1])(Random(0), held_out)
        rows, columns = np.nonzero(page.pixels[:, :, 0] < 128)
        corners = (columns.min(), rows.min()), (columns.max() + 1, rows.max() + 1)
        assert np.allclose(page.wanted[0, ::2], corners, atol=2)


def test_a_page_that_stands_in_a_benchmark_is_named(letters, tmp_path):
    (folder := tmp_path / "benchmark").mkdir()
    (folder / "labels.tsv").write_text("a.png\tAnother line altogether, and a long one too\n")
    assert not list(overlap.shared_pages([folder]))
    (folder / "more.tsv").write_text(f"b.png\t{LINES[0].upper()}.\n")
    assert list(overlap.shared_pages([folder])) == [("someone/letters", "0.xml", 1)]


def test_every_source_is_credited_in_the_model_card():
    card = (Path(__file__).parents[1] / "docs/models/training-data.md").read_text(encoding="utf-8")
    assert [own.repository for own in sources.sources() if own.repository not in card or own.credit not in card] == []


def test_a_grown_network_starts_out_reading_as_the_small_one_does():
    small = load_base("tiny").network
    size = {"channels": (24, 40, 64), "residuals": (2, 3), "feature_size": 128, "lstm_layers": 2}
    large = Network(replace(TINY, options=size).spec().model_copy(update={"alphabet": small.spec.alphabet})).eval()
    growing.grow(small, large)
    crops = torch.tensor(np.asarray(draw("Harbour 4071").resize((192, 32))))[None, :, :, None]
    assert (large(crops).exp() - small(crops).exp()).abs().mean(dim=1).max() < 0.01
    large(crops, ["Market"]).sum().backward()
    assert large.encoder.context[1].weight_ih_l0.grad.any()
    assert large.encoder.convolutions[-1].branch[0].weight.grad.any()


def test_a_student_is_drawn_towards_its_teachers_frames():
    network = load_base("tiny").network
    crops = [torch.tensor(np.asarray(draw(text).resize((96, 32))))[None, :, :, None] for text in ("4071", "Gate")]
    teacher, own = Teacher(network, remembered=1), [network(one).detach() for one in crops]
    for at in (0, 1, 1, 0):
        assert teacher.loss(crops[at], own[at]) < teacher.loss(crops[at], own[1 - at]) / 3


def test_pretraining_goes_on_from_where_it_stopped_also_with_more_characters(tmp_path, monkeypatch):
    monkeypatch.setattr(stream, "load_fonts", lambda: [Font()])
    monkeypatch.setattr(stream, "real_parts", lambda held_out: [])
    monkeypatch.setattr(mix, "_ON_PHOTOGRAPH_SHARE", 0)
    monkeypatch.setattr(styles, "icon", lambda rng, height: np.full((height, height), 255, np.uint8))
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
