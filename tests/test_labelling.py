"""Decisions from all sides, the order of work, reviews, and retraining."""

import asyncio
import json
import shutil
import signal
import subprocess
import sys
import time

import httpx
import pytest
from crops import draw, random_labels, write_set
from folders import put
from loaded import crops_of
from PIL import Image
from servers import started

import glyphsmith
from glyphsmith.core.messages import RefusedError
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.web.label import labelling_app
from glyphsmith.web.labelling import models
from glyphsmith.web.labelling.folder_state import Decision, FolderState
from glyphsmith.web.labelling.label_file import ConflictError
from glyphsmith.web.labelling.models import FinalModel, Retrainer
from glyphsmith.web.labelling.review import found_boxes_in, suspects_in
from glyphsmith.web.labelling.session import Session, open_labels

QUICK = {"batch_size": 4, "validations": 1}


@pytest.fixture(scope="module")
def mini():
    return ModelFile("mini")


@pytest.fixture
def folder(tmp_path):
    (write_set(tmp_path / "crops", random_labels(4)) / "labels.tsv").unlink()
    return tmp_path / "crops"


def as_train_reads(folder):
    return {row.name.removeprefix(f"{folder}/"): row.text for row in crops_of(folder).pages}


def test_labels_in_another_form_are_not_hidden(folder, mini):
    (folder / "000.gt.txt").write_text("1234")
    with pytest.raises(RefusedError, match="glyphsmith convert"):
        Session(folder, mini)


def test_a_folder_that_cannot_be_written_is_refused_before_any_typing(folder, mini):
    # Permissions would not stop root.
    (folder / ".labelling.lock").mkdir()
    with pytest.raises(RefusedError, match="Make it writable"):
        Session(folder, mini)


def test_two_tabs_and_an_editor_lose_nothing(folder, mini):
    session = Session(folder, mini)
    first, second = (session.offer(tab).file for tab in "ab")
    assert first != second
    session.decide(Decision(first, "label", "from a", None, None))
    with pytest.raises(ConflictError, match='now is labelled "from a"'):
        session.decide(Decision(first, "label", "from b", None, None))
    stale = (folder / "labels.tsv").read_text()
    session.decide(Decision(second, "label", "typed", None, None))
    # An editor saves what it had loaded before that, with a change of its own.
    (folder / "labels.tsv").write_text(stale.replace("from a", "edited"))
    again = Session(folder, mini).offer("c", second)
    assert (again.label, again.suggestion) == (None, "typed")
    session.decide(Decision(second, "label", "typed", None, None))
    assert as_train_reads(folder) == {first: "edited", second: "typed"}


def test_a_decision_that_arrives_again_changes_nothing_even_after_a_restart(folder, mini):
    session = Session(folder, mini)
    first = ("000.png", "label", "first", None, None, "id-1")
    refused = ("000.png", "label", "refused", "second", None, "id-2")
    session.decide(Decision(*first))
    with pytest.raises(ConflictError):
        session.decide(Decision(*refused))
    session.decide(Decision("000.png", "label", "second", "first", None, "id-3"))
    with pytest.raises(ConflictError):
        session.decide(Decision(*refused))
    session.decide(Decision("000.png", "restore", None, "second", None, "id-4"))
    for own in (session, Session(folder, mini)):
        assert (own.decide(Decision(*first)), own.labels()) == ("first", {})


def test_an_image_that_was_marked_unreadable_gets_its_other_columns_back(folder, mini):
    rows = "file\ttext\tcamera\n000.png\told\tgate\n001.png\tother\tyard\n"
    (folder / "labels.tsv").write_text(rows)
    Session(folder, mini).decide(Decision("001.png", "unreadable", None, "other", None))
    Session(folder, mini).decide(Decision("001.png", "label", "new", None, None))
    assert (folder / "labels.tsv").read_text() == rows.replace("other", "new")


def test_a_copy_of_a_folder_is_another_folder(folder, mini, tmp_path):
    identity = Session(folder, mini).identity
    assert Session(folder, mini).identity == identity
    assert Session(shutil.copytree(folder, tmp_path / "copy"), mini).identity != identity
    assert Session(folder, mini, file=open_labels(folder, whole=True)).identity != identity


def test_skips_and_marks_are_no_labels_and_outlast_a_restart(folder, mini):
    session, seen = Session(folder, mini), []
    for action in ("skip", "unreadable", "label", "label"):
        offer = session.offer("a")
        seen.append(offer.file)
        session.decide(Decision(offer.file, action, offer.suggestion, None, offer.suggestion))
    assert session.offer("a") is None
    assert list(as_train_reads(folder)) == seen[2:]
    with (folder / ".labelling.jsonl").open("a") as journal:
        journal.write('{"file": "half a li')
    Session(folder, mini).decide(Decision(seen[3], "restore", None, as_train_reads(folder)[seen[3]], None))
    later = Session(folder, mini)
    assert [later.offer(tab).file for tab in "ab"] == [seen[3], seen[0]]
    progress = later.progress()
    assert [progress[key] for key in ("labelled", "skipped", "unreadable", "right")] == [1, 1, 1, 1]


def test_the_routes_serve_no_file_outside_the_folder(folder, mini, tmp_path):
    draw("1").save(tmp_path / "outside.png")
    (folder / "link.png").symlink_to(tmp_path / "outside.png")
    session = Session(folder, mini)
    app = labelling_app(session, FinalModel(session, "mini", tmp_path / "run"))
    (folder / "003.png").unlink()
    (folder / "003.png").symlink_to(tmp_path / "outside.png")

    async def statuses():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost") as own:
            names = ("000.png", "../outside.png", str(tmp_path / "outside.png"), "link.png", "003.png", "labels.tsv")
            answers = [await own.get("/api/image", params={"file": name}) for name in names]
            for name, text in (("../outside.png", "1"), ("000.png", "1\n001.png\t2")):
                answers.append(await own.post("/api/decide", json={"file": name, "action": "label", "text": text}))
            return [answer.status_code for answer in answers]

    assert asyncio.run(statuses()) == [200, 404, 404, 404, 404, 404, 404, 400]
    assert not (folder / "labels.tsv").exists()


def test_doubtful_crops_come_early(tmp_path, mini):
    labels = random_labels(40)
    drawn = [
        Image.blend(draw(label, (68, 32)), draw(labels[-index - 1], (68, 32)), 0.5 * (index < 8))
        for index, label in enumerate(labels)
    ]
    (write_set(tmp_path / "crops", labels, drawn) / "labels.tsv").unlink()
    session = Session(tmp_path / "crops", mini)
    session.adopt(mini)
    places = [place for place in range(40) if session.offer(str(place)).file < "008"]
    # The draw is random. With no weights, their mean place would be 19.5.
    assert len(places) == 8
    assert sum(places) / 8 < 10, places


def test_the_model_learns_from_the_labels(tmp_path, mini, monkeypatch):
    drawn = random_labels(24, "0123")
    folder = write_set(tmp_path / "crops", [text.replace("0", "Ж") for text in drawn], drawn)
    draw("1023").save(folder / "new.png")
    session = Session(folder, mini)
    retrainer = Retrainer(session, "mini")
    monkeypatch.setattr(retrainer, "budget_for", lambda _: QUICK | {"steps": 40, "learning_rate": 0.003})
    assert session.offer("a").suggestion == "1023"
    retrainer.train_if_due()
    assert (session.offer("a").suggestion, session.status) == ("1Ж23", "The model has learned from 24 labels.")
    assert "Q" in session.model.spec.alphabet

    trainings = []
    monkeypatch.setattr(models, "train_apart", lambda *given: trainings.append(given))
    later = Session(folder, mini)
    retrainer = Retrainer(later, "mini")
    assert later.offer("a").suggestion == "1Ж23"
    later.decide(Decision("000.png", "label", "3210", later.labels()["000.png"], None))
    retrainer.train_if_due()
    assert not trainings
    monkeypatch.setattr(models, "_IDLE_SECONDS", 0)
    retrainer.train_if_due()
    assert len(trainings) == 1
    assert FolderState(folder, whole=False).model(later.model) is None


def test_both_networks_learn_from_whole_images_and_from_the_unlabelled(scenes, tmp_path, mini, monkeypatch):
    folder = shutil.copytree(scenes, tmp_path / "scenes")
    rows = (folder / "labels.jsonl").read_text().splitlines(keepends=True)
    (folder / "labels.jsonl").write_text("".join(rows[:12]))
    session, asked = Session(folder, mini, file=open_labels(folder, whole=True)), []

    def train_here(arguments, *_):
        asked.append(arguments)
        return glyphsmith.train(**arguments, progress=False)

    monkeypatch.setattr(models, "train_apart", train_here)
    retrainer = Retrainer(session, "mini")
    monkeypatch.setattr(retrainer, "budget_for", lambda _: QUICK | {"steps": 30})
    assert len(session.offer("a", "29.png").suggestion) == 2
    retrainer.train_if_due()
    assert sorted(int(file.stem) for file in asked[0]["unlabelled"]) == list(range(12, 30))
    later = Session(folder, mini, file=open_labels(folder, whole=True))
    Retrainer(later, "mini")
    texts = [region["text"] for region in later.offer("a", "29.png").suggestion]
    assert texts == [json.loads(rows[29])["regions"][0]["text"]]


@pytest.mark.parametrize("ending", [signal.SIGKILL, pytest.param(signal.SIGHUP, marks=pytest.mark.full_size)])
def test_the_trainer_and_its_folder_go_with_the_server(digits, tmp_path, monkeypatch, ending):
    folder = shutil.copytree(digits, tmp_path / "crops")
    (tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))
    with started("label", folder) as (process, _):
        while not list((tmp_path / "temporary").glob("glyphsmith-label-*/run")):
            time.sleep(0.1)
        process.send_signal(ending)
        # The pipe ends once every process that has it open has.
        process.stdout.read()
    assert not list((tmp_path / "temporary").glob("glyphsmith-label-*"))


def test_a_script_without_a_main_guard_can_label_and_hears_why_training_failed(folder, tmp_path):
    script = """
import glyphsmith, httpx, os, time
with glyphsmith.label("crops", out="crops/000.png/run", wait=False) as server:
    os.chdir("crops")
    client = httpx.Client(base_url=server.url + "api/", trust_env=False, timeout=60)
    client.post("decide", json={"file": "000.png", "action": "label", "text": "17"})
    client.post("train")
    while (training := client.get("progress").json()["training"])["state"] == "running":
        time.sleep(0.1)
print(training["message"])
"""
    put(tmp_path, {"script.py": script})
    said = subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path, text=True)
    assert (said.startswith("Training failed. "), "ended from outside" in said, said.count("\n")) == (True, False, 1)
    assert as_train_reads(folder) == {"000.png": "17"}


def test_a_failure_to_learn_is_shown_and_tried_again_but_logged_once(folder, mini, monkeypatch, caplog):
    session = Session(folder, mini)
    retrainer = Retrainer(session, "mini")
    causes = ["The disk is full."] * 3 + ["There is too little memory."]

    def fail():
        if not causes:
            raise SystemExit
        raise RefusedError(causes.pop(0))

    monkeypatch.setattr(retrainer, "train_if_due", fail)
    monkeypatch.setattr(models, "_SECONDS_BETWEEN_LOOKS", 0)
    with pytest.raises(SystemExit):
        retrainer.run()
    warnings = [record.message for record in caplog.records if record.levelname == "WARNING"]
    assert [said.rpartition(". ")[2] for said in warnings] == ["The disk is full.", "There is too little memory."]
    assert session.status == warnings[-1]


def test_a_review_walks_through_an_audits_suspects_once(tmp_path, mini):
    folder = write_set(tmp_path / "crops", ["1284", "5678", "9912"])
    rows = [("002.png", "9912", "9012"), ("000.png", "1284", "1234"), ("001.png", "5678", "5678")]
    lines = (
        json.dumps({"file": str(folder / file), "label": label, "text": text, "score": 1}) for file, label, text in rows
    )
    (tmp_path / "audit.jsonl").write_text("\n".join(lines))
    session = Session(folder, mini, suspects_in(open_labels(folder, False), tmp_path / "audit.jsonl"))
    for expected, answer in zip(rows, ("9912", "1234"), strict=False):
        offer = session.offer("a")
        assert (offer.file, offer.label, offer.suggestion) == expected
        session.decide(Decision(offer.file, "label", answer, offer.label, None))
    assert Session(folder, mini, suspects_in(open_labels(folder, False), tmp_path / "audit.jsonl")).offer("a") is None
    assert list(as_train_reads(folder).values()) == ["1234", "5678", "9912"]
    with pytest.raises(RefusedError, match="audit --json"):
        suspects_in(open_labels(folder, False), folder / "labels.tsv")


def test_a_whole_audit_finds_a_wrong_text_and_its_review_mends_only_that(scenes, tmp_path, mini, cli):
    folder = shutil.copytree(scenes, tmp_path / "scenes")
    rows = list(map(json.loads, (folder / "labels.jsonl").read_text().splitlines()))[:12]
    true, rows[5]["regions"][0]["text"] = [dict(rows[5]["regions"][0])], "1000"
    (folder / "labels.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    said = cli("audit", folder, "--whole", "--steps", 9, "--set", "batch_size=4", "--json").stdout
    first = json.loads(said.splitlines()[0])
    assert (first["file"], first["label"], first["text"]) == (str(folder / "5.png"), "1000", true[0]["text"])
    assert len(first["points"]) == 4
    assert "data:image/jpeg" in (tmp_path / "audit.html").read_text(encoding="utf-8")
    (tmp_path / "audit.jsonl").write_text(said.splitlines()[0])
    assert suspects_in(open_labels(folder, whole=True), tmp_path / "audit.jsonl") == {"5.png": true}
    (folder / "labels.jsonl").unlink()
    with pytest.raises(RefusedError, match="Give --whole"):
        suspects_in(open_labels(folder, whole=False), tmp_path / "audit.jsonl")


def test_a_runs_found_boxes_are_reviewed_with_its_failures_first(folder, mini, tmp_path):
    found = {"text": "17", "points": [[2, 2], [30, 2], [30, 20], [2, 20]], "model_labelled": True}
    regions = [[found], [{"text": "18"}], [found | {"model_labelled": False}]]
    rows = [{"file": f"../../crops/00{number}.png", "regions": own} for number, own in enumerate(regions)]
    put(tmp_path, {"run/found-boxes/labels.jsonl": "\n".join(map(json.dumps, rows))})
    file = open_labels(folder, whole=True)
    assert list(found_boxes_in(file, tmp_path / "run").items()) == [("001.png", regions[1]), ("000.png", [found])]
    with pytest.raises(RefusedError, match="finished run"):
        found_boxes_in(file, tmp_path)


def test_a_box_that_train_could_not_use_is_refused(folder, mini):
    session = Session(folder, mini, file=open_labels(folder, whole=True))
    outside = {"text": "17", "points": [[500, 2], [530, 2], [530, 20], [500, 20]]}
    for label, cause in (([outside], "Box 1 .* outside"), ([{"text": "a\tb"}], "no tab"), ("17", "list of regions")):
        with pytest.raises(RefusedError, match=cause):
            session.decide(Decision("000.png", "label", label, None, None))
    assert not (folder / "labels.jsonl").exists()
