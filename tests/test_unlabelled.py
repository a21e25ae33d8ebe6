"""Learning with few labels: characters that none of them has, and crops that have no label."""

import json
import shutil
from collections import Counter
from random import Random

import numpy as np
import pytest
from crops import draw, random_labels, write_set
from loaded import crops_of
from PIL import Image
from trained import checkpoints_of, same_weights

import glyphsmith
from glyphsmith.core.messages import RefusedError
from glyphsmith.core.settings.schema import Settings
from glyphsmith.data import unlabelled
from glyphsmith.data.splitting import Split
from glyphsmith.synth.texts import Lookalikes
from glyphsmith.text.generalising import likely_unseen
from glyphsmith.training.engine.devices import Device
from glyphsmith.training.engine.team import ALONE
from glyphsmith.training.nets.bases import load_base
from glyphsmith.training.nets.checkpoint import Checkpoint
from glyphsmith.training.nets.network import TorchGraph
from glyphsmith.training.tasks.plan import derive_plan
from glyphsmith.training.tasks.recognition.mixing import mix_for
from glyphsmith.training.tasks.recognition.part import RecogniserPart
from glyphsmith.training.tasks.reviews import SelfTraining, SelfTrainingState, _RebalancedGraph
from glyphsmith.training.tasks.task import ModelTask

QUICK = {"batch_size": 6, "validations": 1, "synth_share": 0}
KNOWN = "0123456789ABCDEIOabc"


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["A12", "B21"], "CDEO"),
        (["A10", "B01"], "CDE"),
        (["12", "31", "4"], "056789"),
        (["AB12", "BA21"], ""),
        (["12"] * 200 + ["34"], ""),
    ],
)
def test_characters_are_expected_of_a_kind_that_has_rare_ones(labels, expected):
    assert "".join(likely_unseen(labels, KNOWN)) == expected


@pytest.mark.parametrize("label", ["AB-12", "Bread is sold here"])
def test_lookalikes_show_the_characters_that_no_label_has(label):
    texts = [Lookalikes([label], "QZ")(Random(seed)) for seed in range(60)]
    assert set("".join(texts)) == {*label, "Q", "Z"}


def test_a_model_of_few_labels_reads_characters_that_they_lack_unless_an_alphabet_is_set(tmp_path):
    data, options = write_set(tmp_path / "data", ["1223", "3145"]), {"steps": 24, "progress": False}
    glyphsmith.train(data, tmp_path / "run", settings={"validations": 1}, **options)
    assert glyphsmith.Reader(tmp_path / "run").read(draw("1709")).text == "1709"
    glyphsmith.train(data, tmp_path / "set", settings=QUICK | {"alphabet": "12345"}, **options)
    assert set(glyphsmith.Reader(tmp_path / "set").read(draw("1709")).text) <= set("12345")


@pytest.mark.usefixtures("no_fonts_installed")
def test_lookalikes_leave_out_a_character_that_no_font_has():
    mix = mix_for(Settings(synth_share=0.3), ["皖A123", "苏B456"])
    mix.cover(["皖A123", "苏B456"], "皖苏ABQ123456")
    assert "".join(mix.characters) == "123456ABQ"


def test_a_rare_character_wins_a_close_call_and_the_blank_is_left_alone(monkeypatch):
    network = load_base("mini").network
    zero, letter = (network.spec.alphabet.index(char) + 1 for char in "0D")
    frame = np.full((1, 1, len(network.spec.alphabet) + 1), -40, np.float32)
    frame[0, 0, [0, zero, letter]] = np.log([0.2, 0.5, 0.3])
    monkeypatch.setattr(TorchGraph, "log_probs", lambda *_: frame)
    evened = np.exp(_RebalancedGraph(network, Counter("0" * 14 + "D")).log_probs(None)[0, 0])
    assert (evened.argmax(), evened[0], evened.sum()) == (letter, pytest.approx(0.2), pytest.approx(1))


@pytest.fixture
def data(tmp_path):
    return write_set(tmp_path / "data", random_labels(12))


@pytest.fixture
def pool(tmp_path):
    return write_set(tmp_path / "pool", random_labels(20, seed=1))


def pseudo_labels_of(run):
    file = checkpoints_of(run)[-1]
    labels = Checkpoint.from_bytes(file.read_bytes(), file).run["state"]["rounds"]["labels"]
    return {label["file"].rpartition("/")[2]: label["text"] for label in labels}


def test_sure_readings_are_learned_and_junk_copies_and_other_kinds_are_not(data, pool, tmp_path, cli, monkeypatch):
    shutil.copytree(data, pool / "copies")
    (pool / "junk.png").write_text("no image")
    Image.new("L", (70, 32), 200).save(pool / "blank.png")
    draw("4071", size=(400, 32)).save(pool / "wide.png")
    trained, loss = [], RecogniserPart.loss
    monkeypatch.setattr(RecogniserPart, "loss", lambda *given: trained.extend(given[1].labels) or loss(*given))
    settings = [part for pair in QUICK.items() for part in ("--set", "{}={}".format(*pair))]
    done = cli("train", data, "--unlabelled", pool, "--out", "run", "--steps", 20, *settings)
    summary = json.loads((tmp_path / "run" / "summary.json").read_text(encoding="utf-8"))
    counts = [summary["unlabelled"][key] for key in ("found", "opened", "unreadable", "copies", "taught")]
    assert (counts, done.stderr.count("junk.png")) == ([35, 35, 1, 12, 18], 1)
    truth = {f"{index:03}.png": label for index, label in enumerate(random_labels(20, seed=1))}
    assert pseudo_labels_of(tmp_path / "run").items() <= truth.items()
    assert len(set(trained) & set(truth.values())) >= 15
    assert not any("pool" in file for file in summary["validation_files"])


def test_the_model_is_kept_without_them_if_they_do_not_help(data, pool, tmp_path, monkeypatch):
    review = ModelTask.review

    def spoiling(task, *given):
        review(task, *given)
        task.network.head.classifier.bias.data[0] += 50

    monkeypatch.setattr(ModelTask, "review", spoiling)
    summary = glyphsmith.train(data, tmp_path / "run", unlabelled=pool, steps=10, settings=QUICK, progress=False)
    assert (summary.unlabelled.is_in_model, summary.after.accuracy) == (False, 1)
    assert "did not help" in summary.unlabelled.model_copy(update={"taught": 5}).describe()


def test_images_of_another_kind_are_not_said_to_have_been_tried(data, tmp_path):
    (tmp_path / "wide").mkdir()
    draw("4071", size=(400, 32)).save(tmp_path / "wide" / "a.png")
    options = {"unlabelled": tmp_path / "wide", "steps": 6, "settings": QUICK, "progress": False}
    assert "none as a likely text" in glyphsmith.train(data, tmp_path / "run", **options).unlabelled.describe()


def test_a_resumed_run_says_that_the_unlabelled_images_have_changed(data, pool, tmp_path, cli):
    glyphsmith.train(data, tmp_path / "run", unlabelled=pool, steps=2, settings=QUICK, progress=False)
    assert "have changed" not in cli("train", "--out", "run", "--resume").stderr
    (pool / "000.png").unlink()
    assert "unlabelled images have changed" in cli("train", "--out", "run", "--resume", "--steps", 4).stderr


def test_a_crashed_run_ends_with_the_same_weights(data, pool, tmp_path, crash_at):
    options = {"unlabelled": pool, "steps": 20, "settings": QUICK | {"checkpoint_steps": 1}, "progress": False}
    glyphsmith.train(data, tmp_path / "whole", **options)
    crash_at(8, data, tmp_path / "run", **options)
    glyphsmith.train(out=tmp_path / "run", resume=True, progress=False)
    assert same_weights(*(checkpoints_of(tmp_path / name)[-1] for name in ("run", "whole")))


def test_a_large_folder_gives_the_same_few_wherever_it_lies_and_links_do_not_loop(pool, tmp_path, monkeypatch):
    monkeypatch.setattr(unlabelled, "MOST_KEPT", 5)
    shutil.copytree(pool, tmp_path / "moved")
    (pool / "loop").symlink_to(pool)
    here, there = (unlabelled.list_unlabelled([path]) for path in (pool, tmp_path / "moved" / "*.png"))
    assert (here.found, there.found, len(here.files)) == (20, 20, 5)
    assert [file[-7:] for file in here.files] == [file[-7:] for file in there.files]


def test_a_place_without_images_is_refused(data, tmp_path):
    with pytest.raises(RefusedError, match="no unlabelled image at"):
        glyphsmith.train(data, tmp_path / "run", unlabelled=tmp_path / "nowhere")
    assert not (tmp_path / "run").exists()


def test_a_resumed_teacher_goes_by_the_labels_that_its_run_began_with(digits):
    """Alignment adds labels as a run goes on."""
    pages = crops_of(digits, opened="all").pages
    plan, state = derive_plan(Settings(), Split(pages, pages), None, Device("cpu", "float32")), SelfTrainingState()
    first = SelfTraining(Split(pages[:3], []), plan, ALONE, state)
    resumed = SelfTraining(Split(pages, []), plan, ALONE, SelfTrainingState(**state.model_dump()))
    afresh = SelfTraining(Split(pages, []), plan, ALONE, SelfTrainingState())
    assert first._spec.constraint == resumed._spec.constraint != afresh._spec.constraint
