import random
import shutil

import numpy as np
import pytest
from crops import random_labels, write_set
from folders import put
from loaded import crops_of
from PIL import Image

import glyphsmith
from glyphsmith.core.messages import RefusedError
from glyphsmith.core.settings.schema import Settings
from glyphsmith.data import checking, splitting
from glyphsmith.data.dataset import opened_for_training
from glyphsmith.data.splitting import folds_by_hash, split_by_hash
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.training.runs.checkpointing import Resumed
from glyphsmith.training.runs.run_data import reload_data
from glyphsmith.training.runs.run_folder import RunFolder

AWKWARD = ["007", "NA", "1,50", 'say "hi"', "TARİH", " two  spaces ", "a\u2028b", ""]


def check_data(path):
    checked = crops_of(path, opened="all")
    checked.refuse_if_mostly_bad()
    return checked


def labels_in(folder):
    return [item.text for item in check_data(folder).pages]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r", "\t\n\n"])
def test_labels_survive_exactly(tmp_path, encoding, line_end):
    file = write_set(tmp_path / "data", AWKWARD) / "labels.tsv"
    file.write_bytes(file.read_text(encoding="utf-8").replace("\n", line_end).encode(encoding))
    assert labels_in(file.parent) == labels_in(file) == AWKWARD


def test_bad_rows_are_named_with_their_lines(tmp_path):
    folder = write_set(tmp_path / "data", random_labels(8))
    (folder / "001.png").write_bytes(b"")
    (folder / "002.png").unlink()
    with (folder / "labels.tsv").open("a") as file:
        file.write("003.png 1234\n003.png\t12\t34\n")
    data = check_data(folder)
    assert len(data.pages) == 6
    causes = {2: "empty", 3: "does not exist", 9: "no tab", 10: "more than 2 columns"}
    assert [problem.line for problem in data.problems] == list(causes)
    assert all(causes[problem.line] in problem.message for problem in data.problems)


def test_labels_outside_a_given_alphabet_are_named(tmp_path):
    data = write_set(tmp_path / "data", ["12", "1x", "21"])
    (problem,) = glyphsmith.train(data, tmp_path / "run", steps=0, settings={"alphabet": "12"}).problems
    assert problem.line == 2
    assert "1 (x)" in problem.message


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "is empty"), (b"000.png\tok\n000.png\tcaf\xe9\n", "not UTF-8 .*line 2"), (b"a,1\nb,2\n", "2 of the 2 rows")],
)
def test_a_hopeless_list_is_refused(tmp_path, content, cause):
    folder = write_set(tmp_path / "data", ["1"])
    (folder / "labels.tsv").write_bytes(content)
    with pytest.raises(RefusedError, match=cause):
        check_data(folder)


def test_a_folder_above_the_data_points_to_it(tmp_path):
    write_set(tmp_path / "train", ["1"])
    with pytest.raises(RefusedError, match=r"inside it have some: .*train"):
        check_data(tmp_path)


def test_the_split_is_stable_as_labels_are_added_and_reordered(digits):
    samples = check_data(digits).pages
    fewer = split_by_hash(samples[:100], 0.1)
    more = split_by_hash(random.Random(0).sample(samples, len(samples)), 0.1)
    assert set(fewer.valid_pages) < set(more.valid_pages)
    assert set(fewer.train_pages) < set(more.train_pages)
    assert 8 <= len(more.valid_pages) <= 35


def test_identical_images_stay_on_one_side(digits, tmp_path):
    copy = shutil.copytree(digits, tmp_path / "copy")
    split = split_by_hash(check_data(digits).pages + check_data(copy).pages, 0.1)
    assert len(split.train_pages) + len(split.valid_pages) == 400
    assert split.shared == 0


@pytest.mark.parametrize(("share", "held_out"), [(1e-9, 1), (0.5, 30), (1 - 1e-9, 30)])
def test_validation_is_never_empty_and_is_capped(digits, monkeypatch, share, held_out):
    monkeypatch.setattr(splitting, "MOST_HELD_OUT", 30)
    assert len(split_by_hash(check_data(digits).pages, share).valid_pages) == held_out


def write_pages(folder, pages, lines=5):
    """Pages of noise, with a table of boxes. Every page has its own writer for its first line, and shares another."""
    rows = ["file,text,writer,x,y,w,h"]
    for page in range(pages):
        pixels = np.random.default_rng(page).integers(0, 256, (10 * lines, 40), np.uint8)
        put(folder, {f"{page}.png": Image.fromarray(pixels)})
        rows += [f"{page}.png,{line},{'other' if line else page},0,{10 * line},30,8" for line in range(lines)]
    return put(folder, {"boxes.csv": "\n".join(rows)})


def pages_of(samples):
    return {item.name.partition("#")[0] for item in samples}


def test_a_run_holds_out_whole_pages_and_a_run_that_never_had_the_setting_keeps_its_split(tmp_path):
    def validated_pages_that_are_trained_on(run):
        split = reload_data(RunFolder(run), (), ModelFile(run).spec).split
        return pages_of(split.train_pages) & pages_of(split.valid_pages)

    pages, run = write_pages(tmp_path / "pages", 30), tmp_path / "run"
    glyphsmith.train(pages, run, steps=0, progress=False)
    assert not validated_pages_that_are_trained_on(run)
    config = (run / "config.yaml").read_text("utf-8")
    (run / "config.yaml").write_text(config.replace("split_pages: true\n", ""), "utf-8")
    assert validated_pages_that_are_trained_on(run)

    identity = Resumed.newest(RunFolder(run)).identity
    assert identity.continued(Settings()).split_pages
    del identity.settings["split_pages"]
    assert not identity.continued(Settings()).split_pages


def test_a_pages_lines_stay_on_one_side_and_in_one_fold(tmp_path, caplog):
    samples = check_data(write_pages(tmp_path, 30)).pages
    caplog.clear()
    by_line, by_page = (split_by_hash(samples, 0.3, by_page=choice) for choice in (False, True))
    assert (by_line.by_page, by_page.by_page, caplog.text) == (False, True, "")
    assert pages_of(by_line.train_pages) & pages_of(by_line.valid_pages)
    assert not pages_of(by_page.train_pages) & pages_of(by_page.valid_pages)
    assert 3 <= len(pages_of(by_page.valid_pages)) <= 15
    assert [(len(pages_of(fold)), len(fold)) for fold in folds_by_hash(samples, 3, by_page=True)] == [(10, 50)] * 3


def test_a_page_keeps_its_side_as_lines_and_pages_are_added(tmp_path):
    samples = check_data(write_pages(tmp_path, 30)).pages
    fewer, more = (split_by_hash(part, 0.3, by_page=True) for part in (samples[:100:2], samples))
    assert set(fewer.valid_pages) < set(more.valid_pages)
    assert set(fewer.train_pages) < set(more.train_pages)


def test_a_copy_of_a_line_goes_with_its_page(tmp_path):
    pages = write_pages(tmp_path / "pages", 12)
    copies = glyphsmith.convert(pages, tmp_path / "lines").out
    split = split_by_hash(check_data(copies).pages + check_data(pages).pages, 0.3, by_page=True)
    assert (split.by_page, split.shared) == (True, 0)


def test_too_few_pages_are_split_by_line_with_a_warning(tmp_path, caplog):
    samples = check_data(write_pages(tmp_path, 9)).pages
    assert split_by_hash(samples, 0.3, by_page=True) == split_by_hash(samples, 0.3)
    assert folds_by_hash(samples, 3, by_page=True) == folds_by_hash(samples, 3)
    assert caplog.text.count("only 9 pages") == 2


def test_crops_and_given_groups_are_split_alike_with_and_without_by_page(digits, tmp_path, caplog):
    grouped = crops_of(write_pages(tmp_path, 12), opened="all", group_column="writer")
    caplog.clear()
    for samples in (check_data(digits).pages, grouped.pages):
        assert split_by_hash(samples, 0.3, by_page=True) == split_by_hash(samples, 0.3)
        assert folds_by_hash(samples, 3, by_page=True) == folds_by_hash(samples, 3)
    assert not caplog.text


def test_of_large_data_whole_pages_are_opened_so_that_none_is_on_both_sides(tmp_path, monkeypatch):
    monkeypatch.setattr(checking, "LARGE", 200)
    monkeypatch.setattr(checking, "OPENED_OF_LARGE", 100)
    (checked,) = opened_for_training([crops_of(write_pages(tmp_path, 50))], by_page=True, keep_together="none")
    split = split_by_hash(checked.pages, 0.1, by_page=True)
    assert sum(not item.digest for item in split.train_pages) == 150
    assert not pages_of(split.train_pages) & pages_of(split.valid_pages)
