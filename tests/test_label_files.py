"""The labelling page's changes to labels.tsv and labels.jsonl: each reads back as meant, and touches nothing else."""

import json

import pytest
from crops import draw
from folders import put
from hypothesis import given, settings
from hypothesis import strategies as st
from loaded import crops_of, whole_images_of

from glyphsmith.core.messages import RefusedError
from glyphsmith.web.labelling.list_file import ListFile
from glyphsmith.web.labelling.region_file import RegionFile

BOX = [[2, 2], [30, 2], [30, 20], [2, 20]]
LONG = "".join(f"{number}.png\t{number}\n" for number in range(400))


@pytest.fixture
def folder(tmp_path):
    return put(tmp_path, {name: draw("17") for name in ("a.png", "b.png", "c.png")})


def as_train_reads(folder):
    return {row.name.removeprefix(f"{folder}/"): row.text for row in crops_of(folder).pages}


@settings(max_examples=100)
@given(
    st.sampled_from(["", LONG, "text\tfile\tnote\nx\tx.png\ty\n", 'file,text\nx.png,"1,5"\n']),
    st.lists(
        st.tuples(st.sampled_from(["a.png", "b, c.png", "d/é.png"]), st.none() | st.text('"a, ;=رقم\\', max_size=5)),
        max_size=6,
    ),
)
def test_train_reads_exactly_what_was_confirmed(tmp_path_factory, rows, changes):
    folder = put(tmp_path_factory.mktemp("labels"), {"labels.tsv": rows, "x.png": "", "d/é.png": ""})
    file = ListFile(folder)
    expected = dict(file.labels())
    for name, label in changes:
        (folder / name).touch()
        file.change(name, label, expected.get(name))
        expected = {key: value for key, value in (expected | {name: label}).items() if value is not None}
        assert (as_train_reads(folder) if expected else ListFile(folder).labels()) == file.labels() == expected


@pytest.mark.parametrize(
    ("rows", "added"),
    [
        ("file\ttext\r\n./a.png\told\r\ngone.png\tkept\r\na stray line\r\nb.png\tlast", "\r\nc.png\tnew\r\n"),
        ("text\tfile\nold\ta.png\nother\tb.png\n", "new\tc.png\n"),
        ("id\tfile\ttext\tcamera\n1\ta.png\told\tgate\r\n\n2\tb.png\tother\tyard\n", "\tc.png\tnew\t\n"),
        ('"file"\t"text"\t"note"\n"a.png"\t"old"\t"a ""b"""\n"b.png"\t"x"\t""\n', "c.png\tnew\t\n"),
        ('file,note,text\na.png,"two\nlines",old\nb.png,"1,5",x\n', "c.png,,new\n"),
        ("a.png, old\nb.png, other\n", "c.png, new\n"),
        ("a.png old\nb.png two words\n", "c.png new\n"),
        ("a.png\told\nb.png\tother\na.png\told\n", "c.png\tnew\n"),
        (LONG + "a.png\told\n", "c.png\tnew\n"),
    ],
    ids=["stray", "reversed", "columns", "quoted", "line break", "spaced", "spaces", "twice", "long"],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_correction_changes_its_own_cell_alone(folder, rows, added, encoding):
    (folder / "labels.tsv").write_bytes(rows.encode(encoding))
    file = ListFile(folder)
    file.change("a.png", "mended", "old")
    file.change("c.png", "new", None)
    assert (folder / "labels.tsv").read_bytes() == (rows.replace("old", "mended") + added).encode(encoding)


def test_a_list_that_cannot_take_a_row_is_left_alone(folder):
    put(folder, {"labels.tsv": "a.png\told\n", " b.png": ""})
    with pytest.raises(RefusedError, match="plainer name"):
        ListFile(folder).change(" b.png", "new", None)
    assert (folder / "labels.tsv").read_text() == "a.png\told\n"


def test_new_regions_leave_the_rest_of_their_record_and_all_others_alone(folder):
    first = '{ "note": "\\"regions\\": 1", "regions":%s , "file": "./a.png", "weight": 1.50 }\r\n'
    others = '\r\n{"file":"b.png","regions":[{"text":"\\u00e9"}]}\r\n{"file": "a.png", "page": 2, "regions": []}'
    (folder / "labels.jsonl").write_bytes((first % '[{"text": "old"}]' + others).encode("utf-8-sig"))
    file, regions = RegionFile(folder), [{"text": "é", "points": BOX, "class": "plate"}]
    file.change("a.png", regions, [{"text": "old"}])
    file.change("c.png", [], None)
    expected = first % json.dumps(regions, ensure_ascii=False) + others + '\r\n{"file": "c.png", "regions": []}\r\n'
    assert (folder / "labels.jsonl").read_bytes() == expected.encode("utf-8-sig")
    assert RegionFile(folder).labels() == {"a.png": regions, "b.png": [{"text": "é"}], "a.png#2": [], "c.png": []}


@pytest.mark.parametrize(
    "row",
    [
        '{"file": "b.png", "text": "17"}',
        '{"file": "b.png", "regions": [{"text": "17", "bbox": [1, 2, 30, 20]}]}',
        '{"file": "b.png", "regions": [{"points": [[1, 2], [NaN, 3], [4, 5]]}]}',
        '{"file": "b.png", "regio',
    ],
)
def test_a_record_that_the_page_would_misread_is_refused_by_its_line(folder, row):
    (folder / "labels.jsonl").write_text('{"file": "a.png", "regions": []}\n' + row)
    with pytest.raises(RefusedError, match=r"line 2: .* Correct the line"):
        RegionFile(folder).labels()


@pytest.mark.parametrize("files", [{"labels.tsv": "a.png\t17\n"}, {"a.txt": "17"}, {"a.txt": "2,2,30,2,30,20,2,20,17"}])
def test_labels_in_another_format_are_not_hidden_by_the_first_whole_label(folder, files):
    file = RegionFile(put(folder, files))
    assert [region["text"] for region in file.labels()["a.png"]] == ["17"]
    assert not file.path.exists()
    file.change("b.png", [{"text": "18", "points": BOX}], None)
    assert [image.texts for image in whole_images_of(folder).pages] == [["17"], ["18"]]
