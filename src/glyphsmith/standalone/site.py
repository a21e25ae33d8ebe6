"""A static site that reads with a standalone graph."""

import json
from pathlib import Path

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.outputs import Outputs
from glyphsmith.modelfile.spec import ModelSpec
from glyphsmith.standalone.runtime import runtime_files

_STATIC = Path(__file__).with_name("static")
# The site takes, shows and saves its images as the service's page does.
_OF_SERVICE = [
    f"static/{name}" for name in ("style.css", "results.css", "dom.js", "files.js", "readings.js", "results.js")
]
_WEB = Path(__file__).parents[1] / "web"
_GRAPH, _FACTS = "model-standalone.onnx", "model.json"
_USUAL_ASPECT, _USUAL_SIZE = 4.0, 480


class Site:
    """All that can be refused is refused when it is made. Other files in its folder are left alone."""

    def __init__(self, folder: Path, runtime: Path | None) -> None:
        if folder.is_file():
            raise RefusedError(f"{folder} is a file. Give a folder for the site.")
        self._outputs = Outputs(folder, "export")
        self._files = {file.name: file.read_bytes() for file in _STATIC.iterdir()} | runtime_files(runtime)
        self._files |= {name: (_WEB / name).read_bytes() for name in _OF_SERVICE}
        for name in (*self._files, _GRAPH, _FACTS):
            self._outputs.claim(folder / name)

    def write(self, graph: bytes, spec: ModelSpec, whole: bool) -> None:
        # For a model of crops, the page shows a frame of this shape to aim the camera with.
        aspect = (spec.shapes.aspects[0] * spec.shapes.aspects[1]) ** 0.5 if spec.shapes else _USUAL_ASPECT
        if spec.preprocessing.turn % 180:
            aspect = 1 / aspect
        facts = json.dumps({"whole": whole, "aspect": round(aspect, 2), "size": _camera_size(spec)}).encode()
        for name, content in (self._files | {_GRAPH: graph, _FACTS: facts}).items():
            self._outputs.write(self._outputs.folder / name, content)


def _camera_size(spec: ModelSpec) -> int:
    """The root of the most pixels that a frame needs. A larger one without text would be searched at several sizes."""
    if spec.detector and spec.detector.trained_size:
        return round(1.5 * spec.detector.trained_size)
    return _USUAL_SIZE
