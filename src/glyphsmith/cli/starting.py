"""Starting quickly. For one crop, loading the libraries takes far longer than reading does."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def loading_quickly() -> Iterator[None]:
    """Around imports, which make many objects and next to no garbage."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
