"""Former names, kept until their last importers have changed."""

from glyphsmith.synth.texts import Lookalikes

__all__ = ["Lookalikes"]
