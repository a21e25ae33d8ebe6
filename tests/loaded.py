"""One data set, as the tests of label files read it."""

from glyphsmith.core.settings.schema import DataSettings
from glyphsmith.data.dataset import load_datasets


def crops_of(path, opened="none", **settings):
    return load_datasets([path], DataSettings(**settings), opened=opened)[0]


def whole_images_of(path, **settings):
    return load_datasets([path], DataSettings(**settings), whole=True)[0]
