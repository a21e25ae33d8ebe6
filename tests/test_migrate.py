from pathlib import Path

import pytest
import yaml
from trained import TINY, json_lines

import glyphsmith
from glyphsmith.core.messages import RefusedError

SATRN = """
network: {network}
charset: ./elsewhere/letters.txt
resize_hw: {{height: 32, width: 64}}
label_maxlen: 12
hidden_size: 32
filter_size: 32
enc_layers: 1
dec_layers: 1
num_heads: 2
dropout_rate: 0.75
rot_stddev: 0.6
novelty: 3
train:
  dataset_paths: ["{data}", "{data}/*.tsv"]
  dataset_portions: [0.75, 0.25]
  batch_size: 4
  tune_from: old/model
  optimizer: {{optimizer: RMSProp, learning_rate: 1e-4, use_clr: True, clr_step: 99}}
valid:
  dataset_paths: ["absent/gt.txt"]
  lowercase: True
"""
CAPTCHA = """
System: {{TrainsPath: ["{data}"], TrainRegex: '(\\d)+(?=_)', TestSetNum: 3}}
NeuralNet: {{CNNNetwork: CNN5, RecurrentNetwork: BSRU, HiddenNum: 16, KeepProb: 0.9}}
Trains: {{EndAcc: 0.9, BatchSize: 4, CTCBeamWidth: 3}}
"""
CAPTCHA_MODEL = """
Model: {ModelName: gate, CharSet: NUMERIC, CharExclude: ['3', '9'], ImageWidth: 300, ImageHeight: 80}
Pretreatment: {Binaryzation: 120, Smoothing: 2, Blur: -1, Resize: [96, 32]}
"""


def has(config, **expected):
    values = yaml.safe_load(config)
    assert {key: values.get(key) for key in expected} == expected


def names(result, *keys):
    assert [key for key in keys if not any(note.startswith(f"`{key}` has no") for note in result.notes)] == []


def test_a_satrn_file_is_carried_over_and_trains(words, tmp_path):
    (tmp_path / "old.yaml").write_text(SATRN.format(network="SATRN", data=words))
    (tmp_path / "letters.txt").write_text("0123456789ab\n")
    result = glyphsmith.migrate(tmp_path / "old.yaml", tmp_path / "new.yaml")
    has(result.config, recipe="satrn", dropout=0.25, rotation=34.4, max_length=11, shares=[0.75, 0.25], valid=None)
    has(result.config, optimiser="rmsprop", schedule="cyclic", cycle_steps=100, ignore_case=True)
    names(result, "novelty", "train.tune_from")
    assert '# valid: ["absent/gt.txt"]' in result.config
    summary = glyphsmith.train(out=tmp_path / "run", config=tmp_path / "new.yaml", steps=1)
    assert glyphsmith.info(summary.model)["alphabet"] == list("0123456789ab")


def test_satrns_other_networks(words, tmp_path):
    (tmp_path / "old.yaml").write_text(SATRN.format(network="CRNN", data=words))
    result = glyphsmith.migrate(tmp_path / "old.yaml")
    has(result.config, recipe="crnn", cnn="vgg", hidden_size=256, max_length=None, charset=None)
    names(result, "label_maxlen", "enc_layers")
    (tmp_path / "old.yaml").write_text(SATRN.format(network="GRCNN", data=words))
    with pytest.raises(RefusedError, match="GRCNN has no recipe"):
        glyphsmith.migrate(tmp_path / "old.yaml")


def test_captcha_trainers_two_files_are_carried_over_and_train(words, tmp_path, cli, monkeypatch):
    (tmp_path / "crops").mkdir()
    for name, label in (line.split("\t") for line in (words / "labels.tsv").read_text().splitlines()):
        (tmp_path / "crops" / f"{label}_{name}").write_bytes((words / name).read_bytes())
    (tmp_path / "config.yaml").write_text(CAPTCHA.format(data="crops"))
    (tmp_path / "model.yaml").write_text(CAPTCHA_MODEL)
    assert "model.yaml is missing" in cli("migrate", "config.yaml", status=2).stderr
    assert "`NeuralNet.KeepProb`" in cli("migrate", "model.yaml", "config.yaml", "--out", "new.yaml").stderr
    config = (tmp_path / "new.yaml").read_text()
    has(config, rnn="bsru", width=96, height=32, threshold=120, median_blur=3, gaussian_blur=0, alphabet="01245678")
    monkeypatch.chdir(tmp_path)
    summary = glyphsmith.train(out="run", config="new.yaml", steps=1)
    assert (summary.train_samples, summary.after.samples, summary.problems) == (21, 3, [])
    validated = json_lines((tmp_path / "run" / "validation-held-out.jsonl").read_text())
    assert all(Path(row["file"]).name.startswith(f"{row['label']}_") for row in validated)
    assert summary.exported_as.match("out/gate_*.onnx")


@pytest.mark.parametrize(
    ("command", "expected", "unmapped"),
    [
        (
            "attention-ocr python3 train.py --optimizer adam --nouse_attention --use_augment_input=False "
            "--max_number_of_steps=2e3 --crop_width=400 --sync_replicas --checkpoint_inception=inception.ckpt",
            {"optimiser": "adam", "attention": False, "augment": 0, "steps": 2000, "crop_width": 400, "width": 400},
            ["sync_replicas", "checkpoint_inception"],
        ),
        ("aon --single_seq --batch_size 8 --exp_dir=x", {"single_seq": True, "batch_size": 8}, ["exp_dir"]),
        ("classifier --input_size=64 --logdir l", {"width": 64, "none_class": True, "steps": 5001}, ["logdir"]),
    ],
)
def test_flags_are_carried_over_and_train(command, expected, unmapped, words, tmp_path, cli):
    printed = cli("migrate", *command.split())
    has(printed.stdout, **expected)
    assert all(f"`{key}` has no equivalent" in printed.stderr for key in unmapped)
    (tmp_path / "new.yaml").write_text(printed.stdout)
    smaller = TINY[command.split()[0]] | {"endpoint": "MaxPool_3a_3x3" if "attention" in command else None}
    assert glyphsmith.train(words, tmp_path / "run", config=tmp_path / "new.yaml", steps=1, settings=smaller).steps == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["aon", "--batch_size=many"], "`batch_size` cannot be carried over"),
        (["attention-ocr", "--optimizer=lion"], "`optimizer` cannot be carried over.*adamw"),
        (["attention-ocr", "--use_augment_input=perhaps"], "`use_augment_input` cannot be"),
        (["aon", "stray"], "not a flag"),
        (["absent.yaml"], "There is no file absent.yaml"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises(RefusedError, match=message):
        glyphsmith.migrate(arguments)


def test_a_file_is_not_replaced_and_a_note_cannot_become_a_setting(tmp_path):
    (tmp_path / "mine.yaml").write_text("mine")
    with pytest.raises(RefusedError, match="--overwrite"):
        glyphsmith.migrate(["aon"], tmp_path / "mine.yaml")
    has(glyphsmith.migrate(["aon", "--x\nseed: 5\n#=1"]).config, seed=None)
