"""`export --standalone`: one graph that reads as `Reader` does."""

import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np
import onnx
import pytest
from crops import SENTENCES, draw, images_of, page_of, photograph, scene, write_set
from PIL import Image
from programs import EXAMPLES, PREFIX, program
from test_order import PAGES, column, texts_for
from trained import TINY

import glyphsmith
from glyphsmith.core.messages import RefusedError
from glyphsmith.core.tracing import each, loop, when
from glyphsmith.media.loading import load_image
from glyphsmith.media.preprocessing import Preprocessing
from glyphsmith.media.rectangles import Rectangle, cut_level, looking_at, resized
from glyphsmith.modelfile.graph import open_session
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.modelfile.spec import Constraint, LanguageModel, OrderRules
from glyphsmith.pipeline.confidence.shapes import fineness
from glyphsmith.pipeline.decoding.ctc import probabilities_of
from glyphsmith.pipeline.detection.cells import Detection
from glyphsmith.pipeline.detection.order import order_by_lengths, reading_order
from glyphsmith.pipeline.detection.search import parted_at_gutters
from glyphsmith.standalone.building import standalone_graph, traced
from glyphsmith.standalone.checking import StandaloneReader
from glyphsmith.standalone.control import Rows
from glyphsmith.standalone.decoding import code_points, decoded
from glyphsmith.text.direction import to_visual
from glyphsmith.text.language import pack_shared_beginnings
from glyphsmith.training.nets.checkpoint import Checkpoint

IMAGE, ROW, TABLE = (np.uint8, [None, None, 3]), (np.float32, [5]), (np.float32, [None, 5])
WHOLE_NUMBERS = np.int64, [None]


def compiled(function, *types_and_shapes):
    """Traced, and run by ONNX Runtime."""
    inputs = {f"input{number}": pair for number, pair in enumerate(types_and_shapes)}
    session = open_session(traced(lambda *given: [function(*given)], inputs, {"output": None}), Path("part"))
    return lambda *arrays: session.run(
        None, {name: np.asarray(array, inputs[name][0]) for name, array in zip(inputs, arrays, strict=True)}
    )[0]


def opened(path):
    return StandaloneReader(path.read_bytes(), path)


def assert_alike(graph, reader, image):
    pixels = load_image(image)
    expected, regions = reader.read(pixels).regions, graph.read(pixels)
    assert [region.text for region in regions] == [region.text for region in expected]
    for ours, theirs in zip(regions, expected, strict=True):
        assert ours.confidence == pytest.approx(theirs.confidence, abs=0.02)
        np.testing.assert_allclose(ours.points, theirs.points, atol=0.3)
    return [region.text for region in regions]


def in_two_colours(size):
    """The mix that suits the first half loses the second."""
    ink = np.asarray(draw("4071 2816", size))[:, :, None] < 128
    colours = np.where(np.arange(size[0])[:, None] < 0.7 * size[0], (255, 120, 120), (120, 230, 20))
    return np.where(ink, colours, 120).astype(np.uint8)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"clearest_grey": True, "stretch": 0.8},
        {"clearest_grey": True, "keep_marks": True, "crop_width": 301},
        {"colour": "rgb", "turn": 90},
        {"colour": "rgb", "width": 64, "views": 2, "crop_width": 40, "crop_height": 20},
        {"median_blur": 3, "gaussian_blur": 5, "turn": 180},
        {"threshold": 100, "turn": 270},
        {"min_width": 80, "most_widening": 1.5},
        {"straighten": True},
        {"straighten": True, "colour": "rgb", "turn": 90},
    ],
    ids=str,
)
def test_the_networks_input_is_that_of_reading(options):
    shape = Preprocessing(**{"colour": "grey", "height": 32, "stretch": 1, "min_width": 24, "max_width": 700} | options)
    prepare = compiled(lambda image: shape.fitted(shape.turned(image)), IMAGE)
    for size in ((2, 1), (46, 13), (94, 24), (300, 20), (60, 70), (410, 97), (1500, 45)):
        colourful = np.stack([np.asarray(photograph("47", (1600, 100), seed).resize(size)) for seed in range(3)], 2)
        for image in (colourful, in_two_colours(size)):
            ours, theirs = prepare(image).astype(int), shape.apply(image)
            assert ours.shape == theirs.shape
            # A pixel that rounds the other way may pass a threshold.
            assert np.quantile(np.abs(ours - theirs), 0.99) <= 1, size


@pytest.mark.parametrize(
    ("direction", "text"),
    [
        *(("rtl", text) for text in ("رقم", "رقم 50%", "سنة 1420 هـ", "ص 12 34", "ج ١٢/٣ (ب)", "ص 12-34", "رقم 3.5")),
        *(("rtl", text) for text in ("שלום 50% עוד", "דף 12-34", "קוד New York כאן", "דגם AB 12 חדש", "12 AB", "")),
        *(("ltr", text) for text in ("see שלום עולם now", "a אב 12 גד b", "12 אב", "plain")),
        ("visual", "12 אב"),
    ],
)
def test_texts_come_in_the_order_in_which_they_are_typed(direction, text):
    alphabet = tuple(sorted(set(text + "א")))
    spec = ModelFile("mini").spec.model_copy(update={"alphabet": alphabet, "direction": direction})
    seen = [alphabet.index(char) + 1 for char in to_visual(text, direction)]
    assert "".join(map(chr, compiled(lambda symbols: code_points(symbols, spec), WHOLE_NUMBERS)(seen))) == text + "\0"


@pytest.mark.parametrize(("drawn", "is_open"), [("7180", False), ("387180", True)])
def test_a_mix_of_directions_whose_order_is_open_is_doubted_as_in_reading(drawn, is_open, tmp_path):
    mini = ModelFile("mini")
    # Here a 0 is a Hebrew letter, a 3 a Latin one, and an 8 a space.
    alphabet = tuple({"0": "א", "3": "Ꞵ", "8": " "}.get(char, char) for char in mini.spec.alphabet)
    (model := tmp_path / "a.onnx").write_bytes(
        mini.changed(alphabet=alphabet, direction="rtl", language=None).to_bytes()
    )
    (region,) = opened(glyphsmith.export(model, standalone=True)).read(load_image(draw(drawn)))
    reading = glyphsmith.Reader(model).read(draw(drawn))
    assert (region.confidence, reading.confidence == 0.5) == (pytest.approx(reading.confidence, abs=0.01), is_open)


@pytest.mark.parametrize(
    "step",
    [
        lambda image, text: resized(image, 8 / text.height),
        lambda image, text: cut_level(image, text, 16),
        lambda image, text: np.rint(100 * np.copy(fineness(image))),
    ],
    ids=["resized", "cut", "fineness"],
)
def test_images_are_resampled_as_opencv_does(step):
    in_graph = compiled(lambda image, row: step(image, Rectangle(*row)), IMAGE, ROW)
    for size in ((301, 203), (120, 85)):
        image = load_image(photograph("47", (640, 480)).resize(size))
        for row in ((100, 60, 70, 7, 0.1), (10, 80, 90, 25, 2), (150, 100, 250, 90, -0.4)):
            ours, theirs = in_graph(image, row), step(image, Rectangle(*row))
            assert ours.shape == theirs.shape
            assert np.abs(ours - theirs.astype(int)).max() <= 1


def test_a_texts_probability_is_that_of_reading():
    spec, rng = ModelFile("mini").spec, np.random.default_rng(0)
    symbols, probability = (
        compiled(lambda log_probs, at=at: decoded(log_probs, spec)[at], (np.float32, [1, None, 4])) for at in (0, 1)
    )
    for frames in (1, 2, 9, 30):
        log_probs = np.log(rng.dirichlet([0.3] * 4, (1, frames)), dtype=np.float32)
        likeliest = tuple(symbol for symbol, _ in groupby(log_probs[0].argmax(axis=1).tolist()) if symbol)
        assert tuple(symbols(log_probs)) == likeliest
        assert probability(log_probs) == pytest.approx(probabilities_of(log_probs, [likeliest])[0], rel=1e-4)


def with_a_change_from_outside(row):
    def change():
        row[0] = 1
        return row

    return when(row[1] > 0, change, row)


@pytest.mark.parametrize(
    ("step", "remedy"),
    [
        (lambda row: max(row[0], 1), "`clamp`"),
        (lambda row: list(row[row > 0]), "`loop`"),
        (with_a_change_from_outside, "Change a copy"),
        (lambda row: loop(5, lambda at, total: total + row[at], 0), "not its type"),
        (np.tan, "Give it a version"),
    ],
)
def test_what_cannot_be_traced_is_refused_rather_than_traced_wrongly(step, remedy):
    with pytest.raises(TypeError, match=remedy):
        compiled(step, ROW)


def test_shared_areas_are_opencvs():
    area = compiled(lambda own, many: Rectangle(*own).shared_area(Rectangle(*many.T)), ROW, TABLE)
    table = np.random.default_rng(0).uniform((3000, 3000, 5, 5, -4), (3060, 3060, 90, 30, 4), (40, 5))
    table[:10, 4] = 0
    for own in table:
        expected = [Rectangle(*own).shared_area(Rectangle(*other)) for other in table]
        np.testing.assert_allclose(area(own, table), expected, rtol=0.01, atol=0.5)


@pytest.mark.parametrize(
    ("is_right_to_left", "rules"),
    [
        (False, OrderRules()),
        (True, OrderRules(flow="columns", notes="before", page_numbers="last")),
        (False, OrderRules(notes="beside")),
        (True, OrderRules(flow="rows", page_numbers="last")),
    ],
)
def test_the_reading_order_is_that_of_reading(is_right_to_left, rules):
    in_order = compiled(
        lambda table, characters: order_by_lengths(Rows(Rectangle(*table.T)), characters, is_right_to_left, rules),
        TABLE,
        WHOLE_NUMBERS,
    )
    rng = np.random.default_rng(0)
    for page in PAGES.values():
        for kept in (1, 1, 0.9, 0.7, 0.5, 0.3, 0.1):
            turn = looking_at(300, 250, rng.uniform(-3, 3), 1, (600, 500))
            some = rng.permutation(np.array([own[:5] for own in page]))[: max(1, round(kept * len(page)))]
            texts = [Rectangle(*row).moved(turn) for row in some + rng.normal(0, (3, 2, 9, 1, 0.01), some.shape)]
            expected = reading_order(texts, texts_for(texts), is_right_to_left, rules)
            assert in_order([own[:5] for own in texts], list(map(len, texts_for(texts)))).tolist() == expected


def test_a_ruled_table_is_read_by_rows_as_in_reading():
    in_order = compiled(
        lambda table, lengths, image: order_by_lengths(Rows(Rectangle(*table.T)), lengths, False, OrderRules(), image),
        TABLE,
        WHOLE_NUMBERS,
        IMAGE,
    )
    cells = [own[:5] for row in range(2, 14, 2) for left in (20, 320) for own in column(left, [row])]
    image = np.full((300, 600, 3), 240, np.uint8)
    assert in_order(cells, [26] * 12, image).tolist() == [*range(0, 12, 2), *range(1, 12, 2)]
    image[20::40] = 60
    assert in_order(cells, [26] * 12, image).tolist() == list(range(12))


@pytest.mark.parametrize(("has_ink_in_gutter", "count"), [(False, 14), (True, 13)])
def test_a_detection_across_a_gutter_is_parted_as_in_reading(has_ink_in_gutter, count):
    lines = [*(own for left in (0, 212) for own in column(left, (1, 2, 3, 5, 6, 7), 200)), *column(0, [4], 412)]
    image = np.full((160, 412, 3), 255, np.uint8)
    image[:, 0:200:4] = image[:, 212::4] = 0
    image[70:90, 200:212:4] = 0 if has_ink_in_gutter else 255

    def in_graph(table, image):
        detections = Rows(Detection(Rectangle(*table.T), 0 * table[:, 0] + 5, 0 * table[:, 0] + 1))
        return each(fields, parted_at_gutters(detections, image))

    def fields(detection):
        return *detection.rectangle[:5], detection.score, detection.upright

    expected = each(fields, parted_at_gutters([Detection(own, 5, 1) for own in lines], image))
    parted = compiled(in_graph, TABLE, IMAGE)([own[:5] for own in lines], image)
    assert len(parted) == count
    np.testing.assert_allclose(parted, expected, atol=0.1)


@pytest.mark.parametrize("is_trained", [False, True])
def test_an_image_unlike_the_training_crops_is_doubted_as_in_reading(is_trained, digit_run, tmp_path):
    model = digit_run if is_trained else "mini"
    graph = opened(glyphsmith.export(model, tmp_path / "a.onnx", standalone=True, language_model=False))
    reader, doubted = glyphsmith.Reader(model, language_model=False, whole=False), []
    for size in ((66, 32), (20, 70), (150, 100), (264, 128), (330, 170), (640, 480), (900, 30)):
        for image in (draw("4071", size), photograph("47", (640, 480)).resize(size), scene([], size)):
            (region,), reading = graph.read(load_image(image)), reader.read(image)
            assert region.confidence == pytest.approx(reading.confidence, rel=0.3), size
            doubted.append(reading.hint is not None)
    assert 4 <= sum(doubted) <= len(doubted) - 2


def test_a_runs_graph_is_standard_checked_and_alike_in_text_and_confidence(mini_run, digits, tmp_path, cli):
    run = shutil.copytree(mini_run, tmp_path / "run")
    result = cli("export", "run", "--standalone")
    path = tmp_path / result.stdout.strip()
    assert path == run / "model-standalone.onnx"
    assert re.search(r"reads (\d+) of \1 validation images", result.stderr)
    model = onnx.load(path)
    onnx.checker.check_model(model, full_check=True)
    assert [entry.domain for entry in model.opset_import] == [""]
    assert [(value.name, value.type.tensor_type.elem_type) for value in (*model.graph.input, *model.graph.output)] == [
        ("image", onnx.TensorProto.UINT8),
        ("text", onnx.TensorProto.INT32),
        ("confidence", onnx.TensorProto.FLOAT),
        ("points", onnx.TensorProto.FLOAT),
    ]
    graph, reader = opened(path), glyphsmith.Reader(run)
    blank = np.full((32, 70, 3), 200, np.uint8)
    for image in (*map(load_image, images_of(digits)[:9]), load_image(draw("1100").resize((20, 9))), blank):
        (region,), reading, (height, width, _) = graph.read(image), reader.read(image), image.shape
        assert (region.text, region.confidence) == (reading.text, pytest.approx(reading.confidence, abs=0.01))
        assert region.points == ((0, 0), (width, 0), (width, height), (0, height))
    assert "standalone graph" in cli("read", path, images_of(digits)[0], status=2).stderr
    assert "--overwrite" in cli("export", "run", "--standalone", status=2).stderr
    assert (
        "the run's own model"
        in cli("export", "run", "--standalone", "--out", run / "model.onnx", "--overwrite", status=2).stderr
    )
    assert (run / "model.onnx").read_bytes() == (mini_run / "model.onnx").read_bytes()


def test_an_interrupted_runs_best_model_is_taken(digit_run, digits, tmp_path):
    run = shutil.copytree(digit_run, tmp_path / "run")
    (run / "model.onnx").unlink()
    image = load_image(images_of(digits)[0])
    assert (
        opened(glyphsmith.export(run, standalone=True)).read(image)[0].text
        == glyphsmith.Reader(digit_run).read(image).text
    )


def test_a_trained_detector_finds_the_same_also_in_images_of_other_sizes(whole_run, scenes, tmp_path):
    graph = opened(glyphsmith.export(whole_run, tmp_path / "a.onnx", standalone=True))
    reader = glyphsmith.Reader(whole_run)
    assert all(assert_alike(graph, reader, image) for image in images_of(scenes)[:6])
    assert assert_alike(graph, reader, scene([("2816", (900, 300, 5))], size=(1400, 1000))) == ["2816"]


def test_the_embedded_detector_finds_the_same_in_the_same_order(tmp_path):
    graph = opened(glyphsmith.export("mini", tmp_path / "a.onnx", standalone=True, whole=True, language_model=False))
    reader = glyphsmith.Reader("mini", whole=True, language_model=False)
    fields = [("4 0 7 1 5", (160, 160, 0)), ("Market", (230, 60, 0)), ("Harbour", (80, 62, 0))]
    assert assert_alike(graph, reader, scene(fields))[:2] == ["Harbour", "Market"]
    for degrees in (25, 90, 180):
        assert assert_alike(graph, reader, scene([("Garden 47", (150, 120, degrees))])) == ["Garden 47"]
    assert len(assert_alike(graph, reader, page_of())) == 3
    columns = page_of(SENTENCES[:3], (760, 130))
    columns.paste(page_of(SENTENCES[3:], (380, 130)), (380, 0))
    assert [own.text for own in graph.read(load_image(columns))] == reader.read(columns).text.split("\n") == SENTENCES
    for size in ((1, 1), (3, 400), (200, 150)):
        assert assert_alike(graph, reader, scene([], size=size)) == []


def test_a_classifier_gives_its_class_and_an_attention_decoder_is_refused(tmp_path):
    names = ["seventeen", "ochenta ñ", "四", "😀"]
    data = write_set(tmp_path / "data", names * 6, ["17", "80", "4", "256"] * 6)
    glyphsmith.train(data, tmp_path / "classes", recipe="classifier", steps=10, settings=TINY["classifier"])
    graph, reader = (
        opened(glyphsmith.export(tmp_path / "classes", standalone=True)),
        glyphsmith.Reader(tmp_path / "classes"),
    )
    for image in map(load_image, images_of(data)[:4]):
        (region,), reading = graph.read(image), reader.read(image)
        assert (region.text, region.confidence) == (reading.text, pytest.approx(reading.confidence, abs=0.01))
    with pytest.raises(RefusedError, match="attention decoder"):
        standalone_graph(ModelFile("mini").changed(output="steps"), whole=False)


def test_what_a_graph_cannot_hold_is_refused_unless_its_loss_is_asked_for(digit_run, digits, tmp_path, cli):
    overbearing = LanguageModel(grams=pack_shared_beginnings(["8888 1", "8888 2", "8888 3"]), weight=10, bonus=10)
    model = ModelFile(digit_run).changed(language=overbearing, constraint=Constraint(pattern="1.*"))
    (tmp_path / "a.onnx").write_bytes(model.to_bytes())
    both = "--no-language-model", "--no-constraint"
    for given, lacking in (((), both), (both[:1], both[1:]), (both[1:], both[:1])):
        for target in (["--standalone"], ["--web", "site"]):
            assert f"add {' '.join(lacking)}." in cli("export", "a.onnx", *target, *given, status=2).stderr
    assert [file.name for file in tmp_path.iterdir()] == ["a.onnx"]
    said = cli("export", "a.onnx", "--standalone", "--data", digits, *both).stderr
    before, after = re.search(r"left out of it takes the CER from (.*?)% to (.*?)%", said).groups()
    assert float(before) > float(after) + 5

    (tmp_path / "b.onnx").write_bytes(model.changed(constraint=None).to_bytes())
    draw("4071").resize((10, 5)).resize((66, 32)).save(image := tmp_path / "blurred.png")
    plain = glyphsmith.Reader(digit_run).read(image).text
    assert glyphsmith.Reader(tmp_path / "b.onnx").read(image).text != plain
    assert glyphsmith.Reader(tmp_path / "b.onnx", language_model=False).read(image).text == plain
    assert json.loads(cli("read", "b.onnx", image, "--json", "--no-language-model").stdout)["text"] == plain
    labelled = write_set(tmp_path / "labelled", [plain], [Image.open(image)])
    for options, accuracy in (((), 0), (("--no-language-model",), 1)):
        assert json.loads(cli("eval", "b.onnx", labelled, "--json", *options).stdout)["pooled"]["accuracy"] == accuracy

    checkpoint = tmp_path / "c.safetensors"
    stored = Checkpoint.load(digit_run / "checkpoints" / "best.safetensors")
    checkpoint.write_bytes(replace(stored, spec=stored.spec.model_copy(update={"language": overbearing})).to_bytes())
    without = glyphsmith.export(checkpoint, language_model=False)
    assert (without.name, ModelFile(without).spec.language) == ("c-no-language-model.onnx", None)
    assert ModelFile(glyphsmith.export(checkpoint)).spec.language == overbearing


def test_rapidocr_gets_no_model_that_would_lose_its_pattern_unasked(digit_run, tmp_path, cli):
    glyphsmith.export(shutil.copytree(digit_run, tmp_path / "run"), pattern="[0-9]{4}")
    assert "add --no-constraint" in cli("export", "run", "--rapidocr", status=2).stderr
    assert (tmp_path / cli("export", "run", "--rapidocr", "--no-constraint").stdout.strip()).is_file()


@pytest.mark.parametrize(
    "spoilt",
    [lambda text: text.replace("mill", "mall").replace("tide", "tile"), lambda text: " ".join(reversed(text.split()))],
    ids=["a letter in two lines of six", "the order of the words"],
)
def test_a_graph_that_disagrees_is_written_only_if_that_is_asked_for(spoilt, tmp_path, monkeypatch, cli):
    read = StandaloneReader.read
    monkeypatch.setattr(
        StandaloneReader, "read", lambda *given: [replace(own, text=spoilt(own.text)) for own in read(*given)]
    )
    command = "export", "mini", "--standalone", "--no-language-model", "--data", write_set(tmp_path / "data", SENTENCES)
    said = cli(*command, status=2).stderr
    assert ("disagrees with `read`" in said, list(tmp_path.glob("*.onnx"))) == (True, [])
    cli(*command, "--max-loss", re.search(r"--max-loss (\d+\.\d)", said)[1])
    assert (tmp_path / "mini-standalone.onnx").is_file()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"standalone": True, "pattern": "1"}, "cannot hold a constraint"),
        ({"standalone": True, "int8": True}, "Choose one"),
        ({"web": "site", "out": "a.onnx"}, "Leave --out unset"),
        ({"runtime": "package"}, "Add --web"),
        ({"constraint": False}, "--no-constraint is for"),
        ({"whole": True}, "are for --standalone"),
    ],
)
def test_options_that_do_not_go_together_are_refused(options, cause):
    with pytest.raises(RefusedError, match=cause):
        glyphsmith.export("run", **options)


@pytest.fixture
def example_inputs(made_once):
    def make(folder):
        glyphsmith.export("mini", folder / "graph.onnx", standalone=True, whole=True, language_model=False)
        scene([("Harbour", (160, 60, 0)), ("4071", (160, 160, 10))]).save(folder / "photo.jpg")

    folder = made_once("example", make)
    return folder / "graph.onnx", folder / "photo.jpg"


def texts_printed(*command):
    lines = subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout.splitlines()
    assert all(0.5 < float(line.split("\t")[1]) <= 1 for line in lines)
    return [line.split("\t")[0] for line in lines]


def test_the_documented_program_needs_no_glyphsmith(example_inputs):
    page = (EXAMPLES.parent / "docs" / "guides" / "standalone.md").read_text(encoding="utf-8")
    code = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    for name, file in zip(("run/model-standalone.onnx", "photo.jpg"), example_inputs, strict=True):
        code = code.replace(name, file.as_posix())
    blocked = "import sys; sys.modules.update(glyphsmith=None, torch=None, cv2=None)\n"
    assert subprocess.check_output([sys.executable, "-c", blocked + code], text=True).split()[::2] == [
        "Harbour",
        "4071",
    ]


def test_the_node_example(example_inputs):
    assert texts_printed(program("node"), EXAMPLES / "read.mjs", *example_inputs) == ["Harbour", "4071"]


def test_the_cpp_example(example_inputs, tmp_path):
    headers = [
        f"-I{next(PREFIX.glob(f'include/**/{name}')).parent}" for name in ("onnxruntime_cxx_api.h", "turbojpeg.h")
    ]
    library = [f"-L{PREFIX / 'lib'}", f"-Wl,-rpath,{PREFIX / 'lib'}", "-lonnxruntime", "-lturbojpeg"]
    subprocess.run(
        [program("c++"), "-std=c++17", EXAMPLES / "read.cpp", *headers, *library, "-o", tmp_path / "read"], check=True
    )
    assert texts_printed(tmp_path / "read", *example_inputs) == ["Harbour", "4071"]


def test_the_graph_keeps_clear_of_what_openvino_gets_wrong():
    """After a loop of no rounds it gives the texts of the image before, and an empty constant it takes for a number."""

    def graphs(graph, within):
        yield graph, within
        for attribute in (attribute for node in graph.node for attribute in node.attribute if attribute.HasField("g")):
            yield from graphs(attribute.g, attribute.name)

    nested = list(graphs(onnx.load_model_from_string(standalone_graph(ModelFile("mini"), whole=True)).graph, "main"))
    assert {within for graph, within in nested for node in graph.node if node.op_type == "Loop"} == {"then_branch"}
    assert all(0 not in constant.dims for graph, _ in nested for constant in graph.initializer)
