"""Former names, kept until their last importers have changed."""

from glyphsmith.synth.renderer import SynthOptions as Request
from glyphsmith.synth.renderer import make_renderer as prepare

__all__ = ["Request", "prepare"]
