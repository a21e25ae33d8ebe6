"""The errors that Glyphsmith raises on purpose. Each message gives a cause and a remedy."""

# The name for a thread that may be waiting in a library when the program ends.
UNSTOPPABLE_THREAD = "glyphsmith-unstoppable"


class GlyphsmithError(Exception):
    """A job could not be done. The command line prints the message and exits with `exit_status`."""

    exit_status = 1


class RefusedError(GlyphsmithError):
    """The request was turned down before any work was done."""

    exit_status = 2


class ImageError(GlyphsmithError):
    """One image cannot be used. The message leaves out its name, which the caller knows better."""

    exit_status = 3


class ImageSizeError(ImageError):
    """An image has too many pixels, or none."""


class NotAnImageError(ImageError):
    """A file is empty, or in no known format."""


class VideoError(GlyphsmithError):
    """A video is damaged or cut off. What could be read of it has been."""

    exit_status = 3
