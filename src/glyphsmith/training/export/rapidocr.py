"""A model as RapidOCR's recogniser.

RapidOCR hands over a batch of BGR floats, each line scaled to one height and padded on the right with zeros.
Glyphsmith's networks never see padding, and have a stretch of their own. So a loop in the graph takes each
line alone, cuts its padding off, and brings it to the size that the network expects.
"""

import math

import numpy as np
import onnx
import onnx.parser

from glyphsmith.core.messages import RefusedError
from glyphsmith.media.preprocessing import WIDTH_STEP
from glyphsmith.media.straightening import DETAIL
from glyphsmith.modelfile.graph import INPUT_NAME, OUTPUT_NAME
from glyphsmith.modelfile.metadata import RAPIDOCR_MARK
from glyphsmith.modelfile.spec import ModelSpec

# From blue, green and red to each kind of input.
_COLOURS = {"grey": [[0.114], [0.587], [0.299]], "rgb": [[0, 0, 1], [0, 1, 0], [1, 0, 0]]}
_FRAME_COLUMNS = 4
_MOST_ROUNDING = 1.25

# No pixel becomes exactly 0 under RapidOCR's scaling, so the zeros are the padding. An all-zero frame is a blank.
_GRAPH = f"""
rapidocr (float[batch, 3, height, width] x) => (float[batch, frames, classes] probabilities) {{
    count = Shape <end = 1> (x)
    given_height = Shape <start = 2, end = 3> (x)
    given_width = Shape <start = 3> (x)
    rows = Cast <to = 1> (given_height)
    scale = Div ({RAPIDOCR_MARK}, rows)
    columns = Cast <to = 1> (given_width)
    most_steps_exact = Mul (columns, scale)
    most_steps_needed = Max (most_steps_exact, least_steps)
    most_steps = Ceil (most_steps_needed)
    most_frames_float = Mul (most_steps, frames_for_each_step)
    most_frames = Cast <to = 7> (most_frames_float)
    trips = Squeeze (count)
    probabilities = Loop (trips, yes) <body = line (int64 number, bool going) => (bool go_on, float[f, c] padded) {{
        go_on = Identity (going)
        planes = Gather (x, number)
        sizes = Abs (planes)
        largest = ReduceMax <axes = [0, 1], keepdims = 0> (sizes)
        used = Sign (largest)
        last = ArgMax <select_last_index = 1> (used)
        end = Add (last, one)
        cut = Slice (planes, zero, end, two)
        own_columns = Cast <to = 1> (end)
        steps_exact = Mul (own_columns, scale)
        steps_needed = Max (steps_exact, least_steps)
        steps_float = Ceil (steps_needed)
        steps = Cast <to = 7> (steps_float)
        new_width = Mul (steps, width_step)
        new_shape = Concat <axis = 0> (three, new_height, new_width)
        resized = Resize <mode = "linear"> (cut, , , new_shape)
        colours_last = Transpose <perm = [1, 2, 0]> (resized)
        coloured = MatMul (colours_last, colours)
        spread = Mul (coloured, half_range)
        levels = Add (spread, half_range)
        rounded = Round (levels)
        pixels = Cast <to = 2> (rounded)
        {INPUT_NAME} = Unsqueeze (pixels, zero)
        own_log_probs = Squeeze ({OUTPUT_NAME}, zero)
        own = Exp (own_log_probs)
        own_frames = Shape <end = 1> (own)
        missing = Sub (most_frames, own_frames)
        pads = Concat <axis = 0> (zero, zero, missing, zero)
        padded = Pad (own, pads)
    }}>
}}
"""


def for_rapidocr(content: bytes, spec: ModelSpec) -> bytes:
    """The `content` of a model that straightens must do its own preprocessing."""
    _refuse_unfit(spec)
    shape, model = spec.preprocessing, onnx.load_model_from_string(content)
    most_frames = WIDTH_STEP / _FRAME_COLUMNS * spec.text_rows
    if shape.straighten:
        # The stretch is then the graph's own, and so is the rounding up of the width.
        most_frames *= math.ceil(_MOST_ROUNDING * max(1, shape.stretch))
        shape = shape.model_copy(update={"colour": "rgb", "height": DETAIL * shape.height, "stretch": 1})
    graph = onnx.parser.parse_graph(_GRAPH)
    body = graph.node[-1].attribute[0].g
    nodes = list(body.node)
    place = 1 + next(index for index, node in enumerate(nodes) if node.output == [INPUT_NAME])
    del body.node[:]
    body.node.extend([*nodes[:place], *model.graph.node, *nodes[place:]])
    floats = {
        RAPIDOCR_MARK: [shape.height * shape.stretch / WIDTH_STEP],
        "least_steps": [shape.min_width / WIDTH_STEP],
        "frames_for_each_step": [most_frames],
        "colours": _COLOURS[shape.colour],
        "half_range": 127.5,
    }
    integers = {"zero": 0, "one": 1, "two": 2, "three": 3, "width_step": WIDTH_STEP, "new_height": shape.height}
    arrays = {name: np.array(value, np.float32) for name, value in floats.items()} | {"yes": np.array(True)}
    arrays |= {name: np.array([value], np.int64) for name, value in integers.items()}
    graph.initializer.extend([*model.graph.initializer, *map(onnx.numpy_helper.from_array, arrays.values(), arrays)])
    wrapped = onnx.helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version)
    onnx.helper.set_model_props(wrapped, {"character": "\n".join(spec.alphabet)})
    return bytes(wrapped.SerializeToString())


def _refuse_unfit(spec: ModelSpec) -> None:
    shape = spec.preprocessing
    causes = {
        "does not read by CTC": spec.output != "ctc",
        "reads right to left": spec.direction in ("rtl", "mixed"),
        "turns its input": shape.turn,
        "has one input width": shape.width is not None,
        "thresholds or blurs its input": shape.threshold or shape.median_blur or shape.gaussian_blur,
        "has a line separator in its alphabet": any(char.splitlines() != [char] for char in spec.alphabet),
    }
    if cause := next((cause for cause, holds in causes.items() if holds), None):
        raise RefusedError(
            f"RapidOCR cannot use a model that {cause}. Let RapidOCR find the lines, and read them with `Reader`."
        )
