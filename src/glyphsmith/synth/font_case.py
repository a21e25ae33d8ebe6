"""Former names, kept until their last importers have changed."""

from glyphsmith.synth.fonts import FontPicker as FontCase
from glyphsmith.synth.fonts import UndrawableError

__all__ = ["FontCase", "UndrawableError"]
