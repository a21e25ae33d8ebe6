"""A command deletes or replaces only what an earlier run of it wrote, and never one of its inputs."""

import json
import random
import shutil
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
from crops import draw
from folders import changed, contents_of, copy_without_record, put
from servers import started

import glyphsmith
from glyphsmith import GlyphsmithError

STORED = Path(__file__).parent / "stored"
QUICK = {"steps": 0, "progress": False}


@pytest.fixture(scope="module")
def finished(words, tmp_path_factory):
    return glyphsmith.train(words, tmp_path_factory.mktemp("finished") / "run", **QUICK).model.parent


@pytest.fixture(params=[shutil.copytree, copy_without_record], ids=["recorded", "released"])
def run(request, finished, tmp_path):
    return request.param(finished, tmp_path / "run")


def assert_refused(folder, message, command, *arguments, **options):
    before = contents_of(folder)
    with pytest.raises(GlyphsmithError, match=message) as raised:
        command(*arguments, **options)
    assert raised.value.exit_status == 2
    assert changed(before) == []


def as_records(data):
    rows = (line.split("\t") for line in (data / "labels.tsv").read_text().splitlines())
    return "".join(json.dumps({"file": str(data / name), "text": label}) + "\n" for name, label in rows)


@pytest.mark.parametrize("flag", ["resume", "overwrite"])
def test_a_migrated_config_does_not_make_a_folder_a_run(words, tmp_path, flag):
    config = tmp_path / "config.yaml"
    glyphsmith.migrate(["classifier"], config)
    put(tmp_path, {"checkpoints/model.ckpt-9000.index": "weeks of training"})
    assert_refused(tmp_path, "is not a run", glyphsmith.train, words, tmp_path, config=config, **{flag: True}, **QUICK)


def test_a_copy_of_a_runs_config_and_model_does_not_either(words, finished, tmp_path):
    for name in ("config.yaml", "model.onnx"):
        shutil.copy(finished / name, tmp_path)
    assert_refused(tmp_path, "is not a run", glyphsmith.train, words, tmp_path, overwrite=True, **QUICK)


def test_eval_never_writes_over_the_labels(words, tmp_path):
    put(tmp_path, {"test.jsonl": as_records(words)})
    assert_refused(tmp_path, "is an input", glyphsmith.evaluate, "mini", tmp_path / "test.jsonl", results=tmp_path)
    data = put(tmp_path / "data", {"a.png": draw("17"), "labels.csv": "a.png,17\n"})
    assert_refused(data, "labels.csv", glyphsmith.evaluate, "mini", data, predictions=data / "labels.csv")
    (tmp_path / "link.csv").symlink_to(data / "labels.csv")
    assert_refused(data, "link.csv", glyphsmith.evaluate, "mini", data, predictions=tmp_path / "link.csv")


def test_eval_replaces_its_own_results_until_they_are_edited_or_are_its_input(words, tmp_path):
    file = tmp_path / "readings.csv"
    for _ in range(2):
        glyphsmith.evaluate("mini", words, predictions=file)
    own = {"predictions": file, "settings": {"label_column": "label"}}
    assert_refused(tmp_path, "is an input", glyphsmith.evaluate, "mini", tmp_path / "*.csv", **own)
    file.write_bytes(file.read_bytes().replace(b",17,", b",71,"))
    assert_refused(tmp_path, "has changed since", glyphsmith.evaluate, "mini", words, predictions=file)


def test_eval_replaces_results_from_before_there_was_a_record(words, finished, tmp_path):
    file = Path(shutil.copy(finished / "validation-held-out.jsonl", tmp_path))
    glyphsmith.evaluate("mini", words, predictions=file, report=shutil.copy(finished / "report.html", tmp_path))
    assert len(file.read_text().splitlines()) == 24


def test_two_outputs_cannot_share_a_file(words, tmp_path):
    both = {"results": tmp_path, "predictions": tmp_path / "data.jsonl"}
    assert_refused(tmp_path, "Two outputs", glyphsmith.evaluate, "mini", words, **both)


def test_results_among_the_images_do_not_become_their_labels(tmp_path):
    data = put(tmp_path, {"AB12.png": draw("AB12"), "ZX.png": draw("77")})
    for _ in range(2):
        assert glyphsmith.evaluate("mini", data, predictions=data / "readings.csv").pooled.accuracy == 0.5


def test_overwriting_takes_the_former_runs_files_and_no_others(words, run):
    derived = glyphsmith.export(run, rapidocr=True)
    named = glyphsmith.export(run, run / "keep.onnx")
    mine = {"validation-mine.jsonl": as_records(words), "checkpoints/mine.safetensors": "x", "tensorboard/a/b": "x"}
    put(run, mine | {".notes.1.partial": "x", "checkpoints/step-100.safetensors": "x"})
    before = {path: path.read_bytes() for path in [named, *(run / name for name in mine), run / ".notes.1.partial"]}
    glyphsmith.train(words, run, valid=run / "validation-mine.jsonl", overwrite=True, **QUICK)
    assert changed(before) == []
    assert (run / "checkpoints" / "step-100.safetensors").read_text() == "x"
    assert not derived.exists()
    assert not (run / "validation-held-out.jsonl").exists()
    assert len(list(run.glob("tensorboard/events*"))) == 1


def test_overwriting_takes_the_former_runs_int8_model(words, finished, tmp_path):
    run = copy_without_record(finished, tmp_path / "run")
    shutil.copy(run / "model.onnx", run / "model-int8.onnx")
    glyphsmith.train(words, run, overwrite=True, **QUICK)
    assert not (run / "model-int8.onnx").exists()


@pytest.mark.parametrize("name", ["", "model.onnx", "checkpoints/best.safetensors"])
def test_a_run_does_not_overwrite_its_base(words, run, name):
    assert_refused(run, "is an input", glyphsmith.train, words, run, base=run / name, overwrite=True, **QUICK)


def test_a_run_does_not_delete_its_labels(run):
    data, own = run / "validation-held-out.jsonl", {"settings": {"label_column": "label"}}
    assert_refused(run, "is an input", glyphsmith.train, data, run, overwrite=True, **own, **QUICK)


def test_a_model_that_the_user_put_in_a_run_is_theirs(words, run):
    (run / "model.onnx").write_bytes(b"another tool's model")
    assert_refused(run, "model.onnx already exists", glyphsmith.train, words, run, overwrite=True, **QUICK)
    assert_refused(run, "model.onnx already exists", glyphsmith.export, run)


def test_an_edited_config_is_obeyed_and_left_as_it_is(run):
    config = run / "config.yaml"
    config.write_text(config.read_text().replace("steps: 0\ns", "steps: 2  # A little more.\ns"))
    before = config.read_bytes()
    assert glyphsmith.train(out=run, config=config, resume=True, progress=False).steps == 2
    assert config.read_bytes() == before
    assert "\nsteps: 2\n" in (run / "config-used.yaml").read_text()


def test_a_released_run_resumes_and_is_overwritten_among_a_users_files(tmp_path):
    run = shutil.copytree(STORED / "version-1-interrupted", tmp_path / "run")
    put(run, {"checkpoints/notes.txt": "x", "validation-2024.jsonl": "x"})
    before = contents_of(run / "crops") | {run / "checkpoints/notes.txt": b"x", run / "validation-2024.jsonl": b"x"}
    assert glyphsmith.train(run / "crops", run, valid=run / "crops", resume=True, progress=False).steps == 12
    glyphsmith.train(run / "crops", run, overwrite=True, **QUICK)
    assert changed(before) == []
    assert [file.name for file in run.glob("checkpoints/step-*")] == ["step-00000000.safetensors"]


def test_a_record_cannot_lead_a_deletion_out_of_its_folder(words, finished, tmp_path):
    run, outside = shutil.copytree(finished, tmp_path / "run"), put(tmp_path, {"mine.txt": "x"}) / "mine.txt"
    with (run / ".glyphsmith-written.jsonl").open("a") as record:
        for name in ("../mine.txt", str(outside)):
            record.write(json.dumps({"file": name, "command": "train", "sha256": "any"}) + "\n")
        record.write('{"file": "half a li')
    for _ in range(2):
        glyphsmith.train(words, run, overwrite=True, **QUICK)
    assert outside.exists()


@pytest.mark.parametrize("overwrite", [False, True])
def test_shrink_leaves_a_users_folder_of_that_name(finished, tmp_path, overwrite):
    put(tmp_path, {"model-labelled/labels.tsv": "0000001.png\t17\n", "model-labelled/0000001.png": draw("17")})
    assert_refused(
        tmp_path, "not written by `shrink`", glyphsmith.shrink, finished, tmp_path, overwrite=overwrite, steps=1
    )


def test_overwrite_does_not_let_export_or_migrate_replace_an_input_or_another_kind_of_file(run, tmp_path):
    put(tmp_path, {"words.txt": "17\n", "satrn.yaml": "network: SATRN\n"})
    for target, message in (
        (run / "checkpoints/best.safetensors", "is an input"),
        (tmp_path / "words.txt", "another kind"),
    ):
        assert_refused(tmp_path, message, glyphsmith.export, run, target, overwrite=True)
    source = tmp_path / "satrn.yaml"
    assert_refused(tmp_path, "is an input", glyphsmith.migrate, source, source, overwrite=True)


@pytest.mark.parametrize("names", [("train.txt", "val.txt"), ("train/a.gt.txt", "test/b.gt.txt")])
def test_label_does_not_hide_other_labels(tmp_path, cli, names):
    put(
        tmp_path / "data",
        {"train/a.png": draw("1"), "test/b.png": draw("2")} | dict.fromkeys(names, "train/a.png\t1\n"),
    )
    said = cli("label", "data", "--no-browser", status=2).stderr
    assert "would hide" in said
    assert all(name in said for name in names)


def test_a_failed_conversion_removes_only_what_it_wrote(words, tmp_path, monkeypatch):
    write = Path.write_bytes

    def fail(path, content):
        if path.name == "0000003.png":
            write(path.with_name("dropped in.txt"), b"x")
            raise OSError(28, "No space left on device")
        return write(path, content)

    monkeypatch.setattr(Path, "write_bytes", fail)
    with pytest.raises(GlyphsmithError, match="No space"):
        glyphsmith.convert(words, tmp_path / "out")
    assert [file.name for file in (tmp_path / "out").iterdir()] == ["dropped in.txt"]


@pytest.mark.usefixtures("small_demo")
def test_the_demo_keeps_labels_that_were_corrected(tmp_path):
    put(tmp_path, {".glyphsmith-demo": "", "train/labels.tsv": "0000.png\tcorrected\n"})
    assert_refused(tmp_path, "labels.tsv already exists", glyphsmith.demo, tmp_path, **QUICK)


# Every name that some command writes, and names that come close.
NAMES = [
    "model.onnx", "model-int8.onnx", "model-rapidocr.onnx", "model-old.onnx", "report.html", "audit.html",
    "summary.json", "config.yaml", "config-used.yaml", "train.log", "validation-held-out.jsonl", "validation-x.jsonl",
    "checkpoints/best.safetensors", "checkpoints/best-x.safetensors", "checkpoints/step-1.safetensors",
    "checkpoints/step-00000001.damaged", "checkpoints/notes.txt", "checkpoints/.a.1.partial", ".b.22.partial",
    "tensorboard/events.out.tfevents.1.host", "model-labelled/labels.tsv", "model-labelled/0000001.png",
    "model-labelled/notes.txt", "labels.tsv", "0000001.png", "0.png", "data.mdb", "data.jsonl", "out.parquet",
    "predictions.jsonl", "readings.csv", "copy.onnx", "train/labels.tsv", "train/0001.png", "run/model.onnx", ".lock",
]  # fmt: skip
COMMANDS = {
    "train": lambda data, run, out: glyphsmith.train(data, out, settings={"export_as": out / "copy.onnx"}, **QUICK),
    "overwrite": lambda data, run, out: glyphsmith.train(data, out, overwrite=True, **QUICK),
    "resume": lambda data, run, out: glyphsmith.train(data, out, resume=True, steps=1, progress=False),
    "export": lambda data, run, out: glyphsmith.export(out, pattern="[0-9]+", overwrite=True),
    "variant": lambda data, run, out: glyphsmith.export(out, rapidocr=True, overwrite=True),
    "named": lambda data, run, out: glyphsmith.export(run, out / "copy.onnx"),
    "eval": lambda data, run, out: glyphsmith.evaluate(
        run, data, results=out, predictions=out / "readings.csv", report=out / "report.html"
    ),
    "audit": lambda data, run, out: glyphsmith.audit(data, page=out / "audit.html", **QUICK),
    "shrink": lambda data, run, out: glyphsmith.shrink(run, out, overwrite=True, steps=1, progress=False),
    "convert": lambda data, run, out: glyphsmith.convert(data, out),
    "lmdb": lambda data, run, out: glyphsmith.convert(data, out, to="lmdb"),
    "parquet": lambda data, run, out: glyphsmith.convert(data, out / "out.parquet"),
    "synth": lambda data, run, out: glyphsmith.render(out, pattern="[0-9]", count=2),
    "migrate": lambda data, run, out: glyphsmith.migrate(["aon"], out / "config.yaml"),
    "demo": lambda data, run, out: glyphsmith.demo(out, **QUICK),
}


@pytest.mark.parametrize("command", COMMANDS)
def test_no_command_changes_a_users_file(words, finished, tmp_path, command):
    """In a plain folder, a run's and a released run's, each strewn by a seeded draw. Refusing is allowed."""
    rng = random.Random(command)
    for number, (copy, share) in enumerate([(None, 0.08), (shutil.copytree, 0.6), (copy_without_record, 0.6)]):
        out = copy(finished, tmp_path / str(number)) if copy else tmp_path / str(number)
        names = [name for name in NAMES if not (out / name).exists() and rng.random() < share] or ["notes.txt"]
        # What the user has written over is theirs too.
        names += rng.sample(["config.yaml", "report.html", "model.onnx", "summary.json"], rng.random() < 0.3)
        put(out, {name: f"format_version: 1\n# {rng.random()}\n" for name in names})
        before = {out / name: (out / name).read_bytes() for name in names} | contents_of(words) | contents_of(finished)
        with suppress(GlyphsmithError):
            COMMANDS[command](words, finished, out)
        assert changed(before) == []


def test_drawings_replace_only_earlier_drawings(cli, tmp_path):
    put(tmp_path, {"in/a.png": draw("17"), "in/b.png": draw("71")})
    for _ in range(2):
        cli("read", "mini", "in", "--whole", "--draw", "drawn")
    before = contents_of(put(tmp_path / "drawn", {"b.png.jpg": "mine"}))
    assert "b.png.jpg" in cli("read", "mini", "in", "--whole", "--draw", "drawn", status=2).stderr
    assert changed(before) == []


def test_labelling_changes_only_its_own_list(tmp_path):
    rng = random.Random(0)
    names = [name for name in NAMES if name not in ("labels.tsv", "data.mdb", "out.parquet") and rng.random() < 0.6]
    before = contents_of(put(tmp_path, {"a.png": draw("17")} | dict.fromkeys(names, "mine\n")))
    with started("label", tmp_path, "--no-browser") as (_, url):
        decision = {"file": "a.png", "action": "label", "text": "17"}
        assert httpx.post(f"{url}api/decide", json=decision, trust_env=False, timeout=60).is_success
    assert (changed(before), (tmp_path / "labels.tsv").read_text()) == ([], "a.png\t17\n")
