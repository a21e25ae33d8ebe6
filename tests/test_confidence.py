"""Calibrated confidence, thresholds for accepting readings, and the audit."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from crops import draw, random_labels, scene, without_boxes, write_scenes, write_set
from frames import decoder, frames
from PIL import ImageFilter
from trained import QUICK, json_lines

import glyphsmith
from glyphsmith.core.messages import RefusedError
from glyphsmith.evaluation.acceptance import Answer, acceptance, coverage_of, threshold_for
from glyphsmith.modelfile.calibration import fit_calibration
from glyphsmith.modelfile.scorer import Scorer


def test_one_doubtful_character_makes_the_whole_reading_doubtful():
    doubtful = {"C": 0.12} | dict.fromkeys("EFGHIJKL", 0.11)
    seen = frames("ABCDEFGHIJKL", {"A": 0.99, "B": 0.01}, {"B": 0.98, "A": 0.02}, doubtful, {"D": 0.99, "A": 0.01})
    (reading,) = decoder("ABCDEFGHIJKL", calibration=fit_calibration([0.99] * 50, [True] * 50)).decode(seen)
    assert (reading.text, reading.confidence < 0.3) == ("ABCD", True)


def test_sure_readings_are_mostly_right(digit_run, digits, tmp_path):
    def worn(name, seed):
        labels = random_labels(300, seed=seed)
        blurs = np.linspace(0, 3.5, 300)
        drawn = [
            draw(label, seed=seed).filter(ImageFilter.GaussianBlur(blur))
            for label, blur in zip(labels, blurs.tolist(), strict=True)
        ]
        return write_set(tmp_path / name, labels, drawn)

    summary = glyphsmith.train(digits, tmp_path / "run", valid=worn("valid", 1), base=digit_run, steps=0)
    glyphsmith.evaluate(summary.model, worn("test", 2), predictions=tmp_path / "read.jsonl")
    rows = json_lines((tmp_path / "read.jsonl").read_text())
    confidences, right = (np.array([row[key] for row in rows], float) for key in ("confidence", "right"))
    assert 0.2 < right.mean() < 0.95
    assert confidences.mean() == pytest.approx(right.mean(), abs=0.06)
    assert (confidences >= 0.9).sum() > 50
    assert right[confidences >= 0.9].mean() >= 0.9
    threshold = summary.acceptance[1].threshold
    assert right[confidences >= threshold].mean() >= 0.93


@pytest.mark.parametrize(("slope", "bias"), [(0.4, -1), (1.3, 1)])
def test_the_fit_recovers_a_known_curve(slope, bias):
    rng = np.random.default_rng(0)
    odds = rng.normal(2, 3, 5000)
    fitted = fit_calibration(1 / (1 + np.exp(-odds)), rng.random(5000) < 1 / (1 + np.exp(-slope * odds - bias)))
    assert (fitted.slope, fitted.bias) == pytest.approx((slope, bias), abs=0.15)


@pytest.mark.parametrize(
    ("probabilities", "right"),
    [
        ([], []),
        ([0.999], [False]),
        ([0.3] * 3, [True] * 3),
        ([0.999] * 500, [True] * 500),
        ([0, 1] * 5, [True, False] * 5),
    ],
)
def test_the_fit_stays_sensible_on_tiny_or_one_sided_data(probabilities, right):
    curve = fit_calibration(probabilities, right)
    confidences = [curve.apply(probability) for probability in (0, 1e-3, 0.5, 0.99, 1)]
    assert confidences == sorted(confidences)
    assert (confidences[0] < 1e-6, confidences[1] < 0.3, 0.5 < confidences[-1] < 1) == (True, True, True)


def coverage(*groups):
    rows = [(confidence, right) for count, confidence, right in groups for _ in range(count)]
    return coverage_of([Answer(*row, number) for number, row in enumerate(rows)], "crops")


@pytest.mark.parametrize(
    ("groups", "thresholds", "said"),
    [
        ([(298, 0.9, True)], [None, 0.9], "99% precision. That takes about 299 labelled images, or 1 more"),
        ([(299, 0.9, True), (101, 0.2, False)], [0.9, 0.9], "At 99% precision, 75% of crops"),
        # Clopper and Pearson's bound allows 4 mistakes in 1,000 at 99%, and 38 at 95%.
        ([(996, 0.9, True), (4, 0.9, False)], [0.9, 0.9], "100% of crops"),
        ([(995, 0.9, True), (5, 0.9, False)], [None, 0.9], "about 1,584 labelled images, or 584 more"),
        ([(980, 0.9, True), (20, 0.9, False)], [None, 0.9], "No confidence is high enough"),
        # Fewer, where a second threshold is a second chance.
        ([(500, 0.99999, True), (464, 0.6, True), (36, 0.6, False)], [0.9999, 0.6], "--min-confidence 0.9999"),
        ([(500, 0.99, True), (462, 0.6, True), (38, 0.6, False)], [0.99, 0.99], "50% of crops"),
    ],
)
def test_a_threshold_is_stated_only_when_a_lower_bound_bears_it_out(groups, thresholds, said):
    found = acceptance(coverage(*groups))
    assert [own.threshold for own in found] == thresholds
    assert said in found[0].describe()


def simulated(chances_of_error, trials, texts_in_image=1):
    """The result for 95% in each trial. The surest reading comes first, and an image's texts fail together."""
    rng, images = np.random.default_rng(0), len(chances_of_error)
    confidences = np.linspace(0.999, 0.3, images).tolist()
    either = [
        [[Answer(confidence, right, at)] * texts_in_image for right in (True, False)]
        for at, confidence in enumerate(confidences)
    ]
    for are_wrong in (rng.random((trials, images)) < chances_of_error).tolist():
        answers = [row for rows, is_wrong in zip(either, are_wrong, strict=True) for row in rows[is_wrong]]
        yield acceptance(coverage_of(answers, "lines"))[1]


@pytest.mark.parametrize(
    ("chances_of_error", "texts_in_image"),
    [
        pytest.param(np.full(600, 0.051), 1, id="94.9% at every threshold"),
        pytest.param(np.tile([0.2, 0.002, 0.001, 0.001], 50), 1, id="mistakes in bursts"),
        pytest.param(np.full(80, 0.051), 5, id="pages whose lines fail together"),
    ],
)
def test_a_precision_that_does_not_hold_is_vouched_for_in_at_most_one_trial_of_20(chances_of_error, texts_in_image):
    vouched = [own.threshold is not None for own in simulated(chances_of_error, 1500, texts_in_image)]
    assert np.mean(vouched) <= 0.05


@pytest.mark.parametrize(
    ("chances_of_error", "least_share"),
    [(np.full(600, 0.02), 0.95), (np.linspace(0, 1, 300) ** 8, 0.75)],
    ids=["98% at every threshold", "95% holds for the surest 90%"],
)
def test_a_precision_that_holds_is_vouched_for_with_most_readings(chances_of_error, least_share):
    assert np.mean([own.share for own in simulated(chances_of_error, 100)]) >= least_share


def test_the_lines_of_a_few_pages_are_too_few_samples():
    (found,) = simulated(np.zeros(3), 1, texts_in_image=124)
    assert (found.threshold, found.samples) == (None, 3)
    assert "about 59 labelled images" in found.describe()


@pytest.mark.parametrize(
    ("groups", "said"),
    [([(66, 0.9, True)], "Label 233 more.*valid_samples=299"), ([(380, 0.9, True), (20, 0.9, False)], "not 99% right")],
)
def test_a_precision_that_cannot_be_vouched_for_is_refused_with_what_it_needs(groups, said):
    with pytest.raises(RefusedError, match=said):
        threshold_for(Scorer(coverage=coverage(*groups)), 0.99)


def test_a_run_with_300_labels_names_a_threshold_that_reading_then_uses(digit_run, tmp_path, cli):
    data = write_set(tmp_path / "data", random_labels(300, seed=3))
    summary = glyphsmith.train(data, tmp_path / "run", base=digit_run, steps=0, progress=False)
    threshold = summary.acceptance[1].threshold
    assert (len(summary.validation_files), threshold > 0) == (66, True)
    draw("4071").filter(ImageFilter.GaussianBlur(4)).save(tmp_path / "blurred.png")
    rows = json_lines(cli("read", "run", "blurred.png", data, "--json", "--precision", 0.95).stdout)
    assert [row["review"] for row in rows] == [row["confidence"] < threshold for row in rows]
    assert (rows[0]["review"], sum(row["review"] for row in rows) < 40) == (True, True)
    with pytest.raises(RefusedError, match="Label 233 more"):
        glyphsmith.Reader(summary.model).read(draw("4071"), precision=0.99)
    for reader in (glyphsmith.Reader(summary.model, pattern="[0-9]+"), glyphsmith.Reader("mini")):
        with pytest.raises(RefusedError, match="no stored thresholds"):
            reader.read(draw("4071"), precision=0.95)


def test_copies_of_a_few_images_do_not_count_as_300(digit_run, tmp_path):
    data = write_set(tmp_path / "data", random_labels(75, seed=3))
    (data / "labels.tsv").write_text((data / "labels.tsv").read_text() * 4)
    summary = glyphsmith.train(data, tmp_path / "run", base=digit_run, steps=0, progress=False)
    assert len(set(summary.validation_files)) < 20


def test_the_thresholds_of_whole_images_count_a_missed_text(whole_run, tmp_path, cli):
    data = write_scenes(tmp_path / "data", 4, seed=2)
    rows = json_lines((data / "labels.jsonl").read_text())
    rows[0]["regions"].append({"text": "77", "points": [[200, 5], [230, 5], [230, 25], [200, 25]]})
    (data / "labels.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    result = glyphsmith.evaluate(whole_run, data)
    every = result.thresholds[-1]
    assert (every.unit, every.threshold, every.accepted, every.wrong, result.whole.missed) == ("images", 0, 4, 1, 1)
    assert "accepted images" in cli("eval", whole_run, data).stdout


def test_crops_without_text_are_not_read_with_confidence(digit_run):
    rng = np.random.default_rng(0)
    blanks = [rng.normal(rng.uniform(0, 255), spread, (32, 80)).clip(0, 255).astype(np.uint8) for spread in range(50)]
    readings = glyphsmith.Reader(digit_run).read_many(blanks)
    assert sum(bool(own.text) and own.confidence > 0.5 for own in readings) <= 1


@pytest.mark.parametrize("is_trained", [False, True])
def test_finding_nothing_is_doubted_where_no_label_was_empty(is_trained, whole_run, tmp_path, cli):
    photo = scene([("4825", (70, 45, 0))], size=(240, 180))
    photo.filter(ImageFilter.GaussianBlur(30)).save(tmp_path / "blurred.png")
    photo.point(lambda grey: grey // 250).save(tmp_path / "dark.png")
    result = cli("read", whole_run if is_trained else "mini", ".", "--whole", "--json", "--min-confidence", 0.1)
    assert [(row["text"], row["confidence"], row["review"]) for row in json_lines(result.stdout)] == [("", 0, True)] * 2


def calibrated_on(valid, scenes, whole_run):
    """A model with the weights of that run."""
    options = {"whole": True, "base": whole_run, "steps": 0, "settings": QUICK, "progress": False}
    return glyphsmith.train(scenes, valid.with_name("run"), valid=valid, **options).model


def test_finding_nothing_is_trusted_where_labelled_images_were_empty(whole_run, scenes, tmp_path):
    valid = write_scenes(tmp_path / "valid", 8, seed=1)
    with (valid / "labels.jsonl").open("a") as labels:
        for number in range(12):
            scene([], size=(240 + number, 180)).save(valid / f"empty{number}.png")
            labels.write(json.dumps({"file": f"empty{number}.png", "regions": []}) + "\n")
    reading = glyphsmith.Reader(calibrated_on(valid, scenes, whole_run)).read(scene([], size=(240, 180)))
    assert (reading.text, 0.8 < reading.confidence < 0.95) == ("", True)


def test_texts_without_boxes_count_for_the_calibration_also_where_they_were_misread(whole_run, scenes, tmp_path):
    misread = dict(enumerate(random_labels(8, seed=5)))
    valid = without_boxes(write_scenes(tmp_path / "boxed", 16, seed=1), tmp_path / "valid", relabel=misread)
    model = calibrated_on(valid, scenes, whole_run)
    assert glyphsmith.info(model)["calibration"]["samples"] == 16
    assert glyphsmith.Reader(model, whole=False).read(draw("4071")).confidence < 0.8


def test_a_run_suggests_the_pattern_that_its_labels_share(digit_run):
    summary = json.loads((digit_run / "summary.json").read_text(encoding="utf-8"))
    assert summary["suggested_pattern"] == "[0-9]{4}"
    assert "--pattern '[0-9]{4}'" in summary["next_steps"][0]


def test_an_audit_ranks_wrong_labels_first_even_in_identical_copies(tmp_path, cli):
    drawn = random_labels(40)
    labels = ["<script>", drawn[1][::-1], drawn[2][:3], *drawn[3:]]
    data = write_set(tmp_path / "data", labels, drawn)
    for copy in range(3):
        shutil.copy(data / "001.png", data / f"copy{copy}.png")
    with (data / "labels.tsv").open("a") as file:
        file.writelines(f"copy{copy}.png\t{labels[1]}\n" for copy in range(3))
    before = sorted(data.iterdir())
    rows = json_lines(cli("audit", data, "--base", "mini", "--steps", 30, "--set", "batch_size=8", "--json").stdout)
    assert (len(rows), list(rows[0])) == (43, ["file", "label", "text", "score"])
    assert {(row["label"], row["text"]) for row in rows[:6]} == set(zip(labels[:3], drawn[:3], strict=True))
    assert [row["score"] for row in rows] == sorted((row["score"] for row in rows), reverse=True)
    page = (tmp_path / "audit.html").read_text(encoding="utf-8")
    assert (page.count("<img") >= 6, "<script" in page, sorted(data.iterdir())) == (True, False, before)


def test_an_audit_refuses_too_few_images_and_spares_other_files(digits, tmp_path):
    with pytest.raises(RefusedError, match="10 or more images"):
        glyphsmith.audit(write_set(tmp_path / "data", random_labels(5)))
    (tmp_path / "mine.html").write_text("mine")
    with pytest.raises(RefusedError, match="was not written by `audit`"):
        glyphsmith.audit(digits, page=tmp_path / "mine.html")


def test_eval_writes_the_report_for_any_data(digit_run, tmp_path):
    labels, drawn = ["1234", "1284", "5878", "`<script>`=1+1", "رقم 12"], ["1234", "1234", "5678", "00", "12"]
    data = write_set(tmp_path / "data", labels, drawn)
    for _ in range(2):
        glyphsmith.evaluate(digit_run, data, report=tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "20.0% of 5 crops read exactly" in page
    assert "<bdi>12<mark>8</mark>4</bdi>" in page
    assert ("<script" in page, "script&gt;" in page, "://" in page) == (False, True, False)
    for heading in (
        "What to try next",
        "Coverage against precision",
        "Confusions",
        "Errors by length",
        "Using the model",
    ):
        assert f"<h2>{heading}</h2>" in page


def test_an_audit_takes_a_path_named_like_a_built_in_model_for_the_users_own(digits, tmp_path):
    (tmp_path / "tiny").write_bytes(b"no model")
    with pytest.raises(RefusedError, match="tiny"):
        glyphsmith.audit(digits, base=Path("tiny"), steps=2)
