import csv
import io
import json
import unicodedata

import pytest
from crops import draw, write_set
from hypothesis import given
from hypothesis import strategies as st
from loaded import crops_of

import glyphsmith
from glyphsmith.core.messages import RefusedError
from glyphsmith.document.page import Page, Problem
from glyphsmith.text.alphabet import normalise

LABELS = ["007", "NA", "1,50", 'say "hi"', "café; x"]
ROWS = [(f"{index:03}.png", label) for index, label in enumerate(LABELS)]


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    folder = write_set(tmp_path_factory.mktemp("lists") / "data", LABELS)
    (folder / "labels.tsv").unlink()
    return folder


def table(rows, separator=",", **options):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, **options).writerows(rows)
    return text.getvalue()


def rows_from(images, name, content, **settings):
    (images / name).write_bytes(content.encode() if isinstance(content, str) else content)
    try:
        return crops_of(images / name, **settings).rows
    finally:
        (images / name).unlink()


def plain(template):
    return "".join(template.format(*row) + "\n" for row in ROWS)


FORMS = {
    "tab.txt": plain("{}\t{}"),
    "space.txt": plain("{} {}"),
    "bar.txt": plain("{}|{}"),
    "unquoted.csv": plain("{},{}"),
    "backslashes.txt": plain("..\\data\\{}\t{}"),
    "from-windows.txt": plain("C:\\Users\\me\\crops\\{}\t{}"),
    "other-case.txt": "".join(f"{name.upper()}\t{label}\n" for name, label in ROWS),
    "no-suffix.csv": table([("Image", "Text"), *((name[:-4], label) for name, label in ROWS)]),
    "icdar.txt": "".join(f'{name}, "' + label.replace('"', '\\"') + '"\r\n' for name, label in ROWS),
    "spaced.csv": table(ROWS).replace(",0", ", 0").replace(",N", ", N").replace(",c", ", c"),
    "comma.csv": table(ROWS),
    "semicolon.csv": "sep=;\n" + table([("Datei", "Kennzeichen"), *ROWS], ";"),
    "excel.tsv": table([("file", "text"), *ROWS], "\t"),
    "all-quoted.tsv": table(ROWS, "\t", quoting=csv.QUOTE_ALL),
    "label-first.csv": table([row[::-1] for row in ROWS], ";"),
    "titled.csv": "My crops, 2024,\n,,\n"
    + table([(" LABEL ", "Notes", "File Name")] + [(t, "a\nb", n) for n, t in ROWS]),
    "indexed.csv": table([("", "filename", "words", ""), *((index, *row, "") for index, row in enumerate(ROWS))]),
    "blank-rows.csv": "\n" + table(ROWS, lineterminator="\r\n,\r\n\r\n"),
    "doctr.json": json.dumps(dict(ROWS), indent=1),
    "records.json": json.dumps({"items": [{"Text": label, "id": 3, "Path": name} for name, label in ROWS]}),
    "pairs.json": json.dumps(ROWS),
    "mmocr.json": json.dumps({"data_list": [{"img_path": n, "instances": [{"text": t}]} for n, t in ROWS]}),
    "metadata.jsonl": "\n\n".join(json.dumps({"file_name": n, "text": t}, ensure_ascii=False) for n, t in ROWS),
}


@pytest.mark.parametrize("name", FORMS)
@pytest.mark.parametrize("saved", ["utf-8", "utf-8-sig", "utf-16", "cp1252", "decomposed"])
def test_a_list_gives_the_same_samples_however_it_was_saved(images, name, saved):
    text = unicodedata.normalize("NFD", FORMS[name]) if saved == "decomposed" else FORMS[name]
    content = text.encode("utf-8" if saved == "decomposed" else saved)
    if saved == "cp1252" and not text.isascii():
        with pytest.raises(RefusedError, match="--set encoding=cp1252"):
            rows_from(images, name, content)
    (images / name).write_bytes(content)
    try:
        rows = crops_of(images, encoding="cp1252" if saved == "cp1252" else None).rows
    finally:
        (images / name).unlink()
    assert [(row.image.read(), row.text) for row in rows] == [((images / n).read_bytes(), t) for n, t in ROWS]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_awkward_labels_survive_a_windows_file_and_bad_rows_are_named(tmp_path, cli, encoding):
    labels = ["007", "NA", "1,50", 'say "hi"', "TARİH"]
    folder = write_set(tmp_path / "data", [*labels, "gone", "void"])
    (folder / "005.png").unlink()
    (folder / "006.png").write_bytes(b"")
    listed = folder / "labels.tsv"
    listed.write_bytes(listed.read_text(encoding="utf-8").replace("\n", "\r\n").encode(encoding))
    result = json.loads(cli("check", folder, "--json", status=3).stdout)
    assert result["samples"] == 5
    assert [(problem["file"], problem["line"]) for problem in result["problems"]] == [
        (str(listed), 6),
        (str(listed), 7),
    ]
    assert result["causes"] == {"the file does not exist": 1, "the file is empty": 1}
    assert "line 7" in cli("convert", folder, "out", status=3).stderr
    assert [row.text for row in crops_of(tmp_path / "out").rows] == labels


@pytest.mark.parametrize(("on_disk", "listed"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_accents_in_file_names_match_in_either_form(tmp_path, on_disk, listed):
    image = tmp_path / unicodedata.normalize(on_disk, "été/café 1.png")
    image.parent.mkdir()
    draw("1").save(image)
    (tmp_path / "gt.txt").write_text(unicodedata.normalize(listed, "été/café 1.png a b"), encoding="utf-8")
    (row,) = crops_of(tmp_path).rows
    assert (row.text, row.image.read()) == ("a b", image.read_bytes())


@pytest.mark.parametrize(
    ("content", "setting", "label"),
    [
        ("file,text,label\n000.png,AB,3\n", {"label_column": "TEXT"}, "AB"),
        ("000.png\tcar\tAB\n", {"label_column": "3"}, "AB"),
        ("000.png,1,50\n001.png,2,75\n", {"label_column": "rest"}, "1,50"),
    ],
)
def test_an_ambiguous_list_names_the_option_that_settles_it(images, content, setting, label):
    with pytest.raises(RefusedError, match="--set label_column="):
        rows_from(images, "a.csv", content)
    assert rows_from(images, "a.csv", content, **setting)[0].text == label


def test_quotes_in_a_tab_list_are_kept_with_a_note(images, caplog):
    assert rows_from(images, "a.tsv", '000.png\t"1,50"\n')[0].text == '"1,50"'
    assert "--set quoting=true" in caplog.text
    assert rows_from(images, "a.tsv", '000.png\t"1,50"\n', quoting=True)[0].text == "1,50"


@pytest.mark.parametrize(
    ("name", "content", "layout"),
    [
        ("labels.tsv", "000.png\tAB\n", None),
        ("labels.tsv", "000.png,AB\n", "comma-separated, images in column 1, labels in column 2"),
        ("a.csv", "Text;File\nAB;000.png\n", "semicolon-separated, images in column `File`, labels in column `Text`"),
        ("a.jsonl", '{"path": "000.png", "gt": "AB"}', "images in column `path`, labels in column `gt`"),
    ],
)
def test_a_layout_is_said_unless_it_is_the_standard_one(images, caplog, name, content, layout):
    assert [row.text for row in rows_from(images, name, content)] == ["AB"]
    assert caplog.messages == ([f"Layout of {images / name}: {layout}."] if layout else [])


def test_a_standard_list_is_not_read_otherwise_for_what_its_labels_hold(images):
    (row,) = rows_from(images, "labels.tsv", "gone.png\tsee,000.png\n")
    assert (row.name, row.text) == (str(images / "gone.png"), "see,000.png")


def test_an_open_quote_does_not_swallow_the_next_rows(images):
    first, second = rows_from(images, "a.csv", '000.png,"AB\n001.png,C"D\n')
    assert (type(first), first.line, second.text) == (Problem, 1, 'C"D')


def test_half_of_a_quoted_cell_is_no_label(images):
    first, second = rows_from(images, "a.tsv", '000.png\t"AB\nCD"\n001.png\t"EF\n')
    assert "line break" in first.message
    assert second.text == '"EF'


def test_json_keeps_numbers_as_written_and_repeated_names(images):
    rows = rows_from(images, "a.json", '{"000.png": 1.50, "000.png": 7, "001.png": null, "002.png": "\\ud800"}')
    assert [row.text if isinstance(row, Page) else None for row in rows] == ["1.50", "7", None, None]


def test_a_bad_json_line_is_named_and_the_rest_go_on(images):
    rows = rows_from(images, "a.jsonl", FORMS["metadata.jsonl"].replace('"NA"}', '"NA'))
    assert [row.line for row in rows if isinstance(row, Problem)] == [3]
    assert len(rows) == 5


def test_limits_on_nesting_and_label_length(images):
    with pytest.raises(RefusedError, match="nested more than 100 deep"):
        rows_from(images, "a.json", "[" * 10**6)
    long, brackets = rows_from(images, "a.json", json.dumps({"000.png": "a" * 10_001, "001.png": "[" * 500}))
    assert "the limit is 10,000" in long.message
    assert brackets.text == "[" * 500


def test_an_mjsynth_list_takes_labels_from_its_names(tmp_path):
    draw("1").save(tmp_path / "12_Word_345.jpg")
    for content in ("./12_Word_345.jpg 345\n", "12_Word_345.jpg\n"):
        assert [row.text for row in rows_from(tmp_path, "annotation.txt", content)] == ["Word"]
    assert rows_from(tmp_path, "annotation.txt", "12_Word_345.jpg other\n")[0].text == "other"


TEXTS = st.text(st.sampled_from("ab7 ,;|\"'\\é\u2028=#") | st.characters(exclude_categories=["Cs", "Cc"]), max_size=8)


@given(st.lists(TEXTS, min_size=1, max_size=4), st.sampled_from(",;"), st.booleans())
def test_csv_round_trips(images, labels, separator, has_header):
    rows = [("file", "text")] * has_header + [(f"{index:03}.png", label) for index, label in enumerate(labels)]
    # Where every unquoted label starts with a space, only quotes can tell it from a space after the separator.
    quoting = (
        csv.QUOTE_ALL
        if all(label[:1] == " " or {separator, '"'} & set(label) for label in labels)
        else csv.QUOTE_MINIMAL
    )
    read = rows_from(images, "a.csv", table(rows, separator, quoting=quoting))
    assert [row.text for row in read] == list(map(normalise, labels))


@given(st.lists(TEXTS, min_size=1, max_size=4))
def test_labels_round_trip_through_convert(images, tmp_path_factory, labels):
    out = tmp_path_factory.mktemp("converted")
    listed = out.with_suffix(".json")
    listed.write_text(json.dumps([{"file": str(images / "000.png"), "text": label} for label in labels]))
    glyphsmith.convert(listed, out)
    assert [row.text for row in crops_of(out).rows] == list(map(normalise, labels))


@given(
    st.sampled_from(list(FORMS)), st.integers(0, 200), st.integers(0, 9), st.binary(max_size=4) | TEXTS.map(str.encode)
)
def test_a_damaged_list_gives_only_our_own_errors(images, name, place, cut, inserted):
    content = FORMS[name].encode()
    try:
        rows = rows_from(images, name, content[:place] + inserted + content[place + cut :])
    except RefusedError as error:
        assert name in str(error)  # noqa: PT017 - Either outcome is right.
    else:
        assert all(isinstance(row, Page | Problem) for row in rows)
