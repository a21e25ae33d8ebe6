from glyphsmith.media.outlines import *  # noqa: F403
