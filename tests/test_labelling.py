"""labels.tsv under edits from all sides, the order of work, and retraining."""

import asyncio
import json

import httpx
import pytest
from crops import draw, random_labels, write_set
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.settings.schema import DataSettings
from glyphsmith.data.source import read_source
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.web.labelling import retraining
from glyphsmith.web.labelling.label_file import ConflictError, LabelFile
from glyphsmith.web.labelling.retraining import Retrainer
from glyphsmith.web.labelling.review import suspects_in
from glyphsmith.web.labelling.routes import labelling_app
from glyphsmith.web.labelling.session import Session


@pytest.fixture(scope="module")
def mini():
    return ModelFile("mini")


@pytest.fixture
def folder(tmp_path):
    (write_set(tmp_path / "crops", random_labels(4)) / "labels.tsv").unlink()
    return tmp_path / "crops"


def as_train_reads(folder):
    return {row.name.removeprefix(f"{folder}/"): row.label for row in read_source(folder, DataSettings()).rows}


@settings(max_examples=60)
@given(
    st.lists(
        st.tuples(st.sampled_from(["a.png", "b, c.png", "d/é.png"]), st.none() | st.text('"a, ;=رقم\\', max_size=5)),
        max_size=6,
    )
)
def test_train_reads_exactly_what_was_confirmed(tmp_path_factory, changes):
    folder = tmp_path_factory.mktemp("labels")
    (folder / "d").mkdir()
    file, expected = LabelFile(folder), {}
    for name, label in changes:
        (folder / name).touch()
        file.change(name, label, expected.get(name))
        expected = {key: value for key, value in (expected | {name: label}).items() if value is not None}
        assert (as_train_reads(folder) if expected else LabelFile(folder).labels()) == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_existing_rows_stay_as_they_are(folder, encoding):
    rows = "file\ttext\r\n./000.png\told\r\ngone.png\tkept\r\na stray line\r\n001.png\tlast"
    (folder / "labels.tsv").write_bytes(rows.encode(encoding))
    file = LabelFile(folder)
    file.change("002.png", "new", None)
    file.change("000.png", "mended", "old")
    expected = rows.replace("./000.png\told", "000.png\tmended") + "\r\n002.png\tnew\r\n"
    assert (folder / "labels.tsv").read_bytes().decode("utf-8-sig") == expected


def test_a_file_that_cannot_take_a_row_is_left_alone(folder):
    rows = "text\tfile\nold\t000.png\nolder\t001.png\n"
    (folder / "labels.tsv").write_text(rows)
    with pytest.raises(RefusedError, match="two columns"):
        LabelFile(folder).change("002.png", "new", None)
    assert (folder / "labels.tsv").read_text() == rows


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
    session.decide(first, "label", "from a", None, None)
    with pytest.raises(ConflictError, match='now is labelled "from a"'):
        session.decide(first, "label", "from b", None, None)
    stale = (folder / "labels.tsv").read_text()
    session.decide(second, "label", "typed", None, None)
    # An editor saves what it had loaded before that, with a change of its own.
    (folder / "labels.tsv").write_text(stale.replace("from a", "edited"))
    again = Session(folder, mini).offer("c", second)
    assert (again.label, again.suggestion) == (None, "typed")
    session.decide(second, "label", "typed", None, None)
    assert as_train_reads(folder) == {first: "edited", second: "typed"}


def test_skips_and_marks_are_no_labels_and_outlast_a_restart(folder, mini):
    session, seen = Session(folder, mini), []
    for action in ("skip", "unreadable", "label", "label"):
        offer = session.offer("a")
        seen.append(offer.file)
        session.decide(offer.file, action, offer.suggestion, None, offer.suggestion)
    assert session.offer("a") is None
    assert list(as_train_reads(folder)) == seen[2:]
    with (folder / ".labelling.jsonl").open("a") as journal:
        journal.write('{"file": "half a li')
    Session(folder, mini).decide(seen[3], "restore", None, as_train_reads(folder)[seen[3]], None)
    later = Session(folder, mini)
    assert [later.offer(tab).file for tab in "ab"] == [seen[3], seen[0]]
    progress = later.progress()
    assert (progress.labelled, progress.skipped, progress.unreadable, progress.right) == (1, 1, 1, 1)


def test_the_routes_serve_no_file_outside_the_folder(folder, mini, tmp_path):
    draw("1").save(tmp_path / "outside.png")
    (folder / "link.png").symlink_to(tmp_path / "outside.png")
    app = labelling_app(Session(folder, mini))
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
    (tmp_path / "quick.yaml").write_text("{steps: 40, batch_size: 4, validations: 1, learning_rate: 0.003}")
    monkeypatch.setattr(retrainer, "budget_for", lambda _: f"--config={tmp_path / 'quick.yaml'}")
    assert session.offer("a").suggestion == "1023"
    retrainer.train_if_due()
    assert (session.offer("a").suggestion, session.status) == ("1Ж23", "The model has learned from 24 labels.")
    assert "Q" in session.model.spec.alphabet


def test_a_failure_to_learn_is_shown_and_tried_again_but_logged_once(folder, mini, monkeypatch, caplog):
    session = Session(folder, mini)
    retrainer = Retrainer(session, "mini")
    causes = ["The disk is full."] * 3 + ["There is too little memory."]

    def fail():
        if not causes:
            raise SystemExit
        raise RefusedError(causes.pop(0))

    monkeypatch.setattr(retrainer, "train_if_due", fail)
    monkeypatch.setattr(retraining, "_SECONDS_BETWEEN_LOOKS", 0)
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
    session = Session(folder, mini, suspects_in(folder, tmp_path / "audit.jsonl"))
    for expected, answer in zip(rows, ("9912", "1234"), strict=False):
        offer = session.offer("a")
        assert (offer.file, offer.label, offer.suggestion) == expected
        session.decide(offer.file, "label", answer, offer.label, None)
    assert Session(folder, mini, suspects_in(folder, tmp_path / "audit.jsonl")).offer("a") is None
    assert list(as_train_reads(folder).values()) == ["1234", "5678", "9912"]
    with pytest.raises(RefusedError, match="audit --json"):
        suspects_in(folder, folder / "labels.tsv")
