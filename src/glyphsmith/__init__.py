"""Glyphsmith turns a folder of labelled image crops into one small ONNX file that reads them.

What this module exports is the whole public Python surface. Each name loads on first use,
so reading never imports torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from glyphsmith._version import __version__
from glyphsmith.errors import GlyphsmithError

if TYPE_CHECKING:
    from glyphsmith.reading.info import info
    from glyphsmith.reading.reader import Reader
    from glyphsmith.reading.result import Reading
    from glyphsmith.reports.evaluation import evaluate
    from glyphsmith.reports.survey import check
    from glyphsmith.workflows.audit import audit
    from glyphsmith.workflows.convert import convert
    from glyphsmith.workflows.demo import demo
    from glyphsmith.workflows.export import export
    from glyphsmith.workflows.migrate import migrate
    from glyphsmith.workflows.render import render
    from glyphsmith.workflows.shrink import shrink
    from glyphsmith.workflows.train import train

__all__ = [
    "GlyphsmithError",
    "Reader",
    "Reading",
    "__version__",
    "audit",
    "check",
    "convert",
    "demo",
    "evaluate",
    "export",
    "info",
    "migrate",
    "render",
    "shrink",
    "train",
]

_HOMES = {
    "Reader": "reading.reader",
    "Reading": "reading.result",
    "audit": "workflows.audit",
    "check": "reports.survey",
    "convert": "workflows.convert",
    "demo": "workflows.demo",
    "evaluate": "reports.evaluation",
    "export": "workflows.export",
    "info": "reading.info",
    "migrate": "workflows.migrate",
    "render": "workflows.render",
    "shrink": "workflows.shrink",
    "train": "workflows.train",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
