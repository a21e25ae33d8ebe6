"""The former home of `ImageFile`."""

from glyphsmith.data.image_paths import ImageFile

__all__ = ["ImageFile"]
