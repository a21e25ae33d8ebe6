import csv
import html
import json
import re

import pytest
from crops import SENTENCES, page_of, random_labels, write_set
from trained import QUICK

import glyphsmith
from glyphsmith.document.page import Page, Region
from glyphsmith.evaluation.advice import next_steps
from glyphsmith.evaluation.predictions import compare_pages
from glyphsmith.evaluation.scoring import ScoredSet, Scoring
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.report.charts import line_chart
from glyphsmith.text.metrics import STRICT
from glyphsmith.training.runs.summarising import about_learning


def test_sets_are_scored_alone_and_pooled_and_bad_rows_count_as_wrong(digit_run, tmp_path):
    clean = write_set(tmp_path / "clean", ["1234", "5678"])
    mixed = write_set(tmp_path / "mixed", ["1234", "5679", "4071", "2222"], ["1234", "5678", "4071", "2222"])
    (mixed / "002.png").write_text("no image")
    (mixed / "003.png").unlink()
    result = glyphsmith.evaluate(digit_run, [clean, mixed], predictions=tmp_path / "out.jsonl")
    assert [(row.samples, row.accuracy, row.unusable) for row in result.sets] == [(2, 1, 0), (4, 0.25, 2)]
    assert (result.pooled.samples, result.pooled.accuracy, result.pooled.cer) == (6, 0.5, 9 / 24)
    assert result.pooled.seconds_per_image > 0
    assert [(problem.line, "not exist" in problem.message) for problem in result.problems] == [(3, False), (4, True)]
    rows = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert [(row["label"], row["text"], row["right"]) for row in rows[3:5]] == [
        ("5679", "5678", False),
        ("4071", None, False),
    ]


def test_a_formula_stays_text_in_a_spreadsheet(digit_run, tmp_path):
    labels = ["=1+1", " @x", 'a,"b"']
    glyphsmith.evaluate(digit_run, write_set(tmp_path / "data", labels), predictions=tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [row["label"] for row in csv.DictReader(file)] == ["'=1+1", "' @x", 'a,"b"']


def test_the_report_is_one_file_with_curves_and_marked_mistakes(digit_run, digits, tmp_path):
    valid = write_set(tmp_path / "valid", ["1235", "<script>alert(1)</script>", "4071"], ["1234", "5678", "4071"])
    glyphsmith.train(digits, tmp_path / "run", valid=valid, base=digit_run, steps=0)
    page = (tmp_path / "run" / "report.html").read_text(encoding="utf-8")
    assert "33.3% of 3 validation crops" in page
    assert page.count("<svg") == 3
    assert "<script" not in page
    assert "<bdi>123<mark>5</mark></bdi>" in page
    assert "<code>glyphsmith eval</code>" in page
    assert [source[:11] for source in re.findall(r'(?:src|href)="([^"]*)', page)] == ["data:image/"] * 2


def test_the_lines_of_a_page_do_not_pass_for_so_many_images(tmp_path):
    rows = []
    for number in range(2):
        page_of(SENTENCES, (400 + number, 230)).save(tmp_path / f"{number}.png")
        rows.append(json.dumps({"file": f"{number}.png", "regions": [{"text": line} for line in SENTENCES]}) + "\n")
    (tmp_path / "labels.jsonl").write_text("".join(rows))
    result = glyphsmith.evaluate("mini", tmp_path, whole=True)
    rates = result.whole.end_to_end
    assert (rates.right, rates.labelled, result.acceptance[0].samples) == (12, 12, 2)
    # Wilson's interval for 2 of 2.
    assert rates.recall_interval == rates.precision_interval == pytest.approx((0.342, 1), abs=0.001)


@pytest.mark.parametrize("whole", [False, True])
def test_the_report_of_a_run_that_learned_little_says_so_first_and_blames_no_label(whole, digits, scenes, tmp_path):
    options = {"whole": True, "settings": QUICK} if whole else {"settings": {"validations": 1}}
    glyphsmith.train(scenes if whole else digits, tmp_path / "run", base="none", steps=2, progress=False, **options)
    page = html.unescape((tmp_path / "run" / "report.html").read_text(encoding="utf-8"))
    heading, verdict = re.search(r"<body>\s*<h1>(.*?)</h1>\s*<p.*?>(.*?)</p>", page).groups()
    assert (heading, "only 2 steps" in verdict) == ("This run learned little", True)
    assert not re.search(r"Suspect labels|[Cc]heck (that each|the|their) label|add its box", page)


def test_a_chart_leaves_out_what_is_not_finite():
    chart = line_chart("", {"loss": [(0, None), (5, float("nan")), (10, 2.0), (20, 0.0)]}, 20)
    assert chart.lines["loss"] == [(235, 12), (420, 192)]
    assert [text for _, text in chart.y_ticks] == ["0", "0.5", "1", "1.5", "2"]


def scoring_of(model, labels, texts):
    pages = [
        (Page(regions=[Region(label)]), Page(regions=[Region(text, 0.5)]))
        for label, text in zip(labels, texts, strict=True)
    ]
    predictions = [row for pair in pages for row in compare_pages(*pair, STRICT).predictions]
    return Scoring(ModelFile(model), STRICT, [ScoredSet("data", predictions)])


PLATES = [f"AB{label}" for label in random_labels(40)]


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        ([""] * 40, "Most readings are empty"),
        (["AB1234"] * 40, "did not improve to a useful level"),
        ([label[:-1] for label in PLATES], "Many characters are still misread"),
        (PLATES, None),
    ],
)
def test_advice_tells_learning_from_guessing(texts, expected):
    scoring = scoring_of("mini", PLATES, texts)
    advice = about_learning(scoring, kept_start=False, memorised=False, stronger_base="ppocr-v6-small")
    assert [expected in note and "--base ppocr-v6-small" in note for note in advice] == [True] * bool(expected)


def test_a_label_that_the_model_could_never_give_is_no_suspect(digit_run, tmp_path):
    data = write_set(tmp_path / "data", ["123Q", "5679"], ["1234", "5678"])
    glyphsmith.evaluate(digit_run, data, report=tmp_path / "report.html")
    page = html.unescape((tmp_path / "report.html").read_text(encoding="utf-8"))
    suspects, _, mistakes = page.partition("Suspect labels")[2].partition("Worst mistakes")
    assert "Characters that the model lacks: 1 (Q), in 1 label." in page
    assert ("001.png" in suspects, "000.png" in suspects, "000.png" in mistakes) == (True, False, True)


@pytest.mark.parametrize(("epochs", "remedy"), [(2, "--time"), (50, "More labels"), (None, "More labels")])
def test_a_run_that_has_barely_seen_its_crops_is_told_to_train_longer(digit_run, epochs, remedy):
    assert remedy in next_steps(scoring_of(digit_run, ["1234"], ["1284"]), epochs=epochs)[-1]
