"""Starting quickly. For one crop, loading the libraries takes far longer than reading does."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def loading_quickly() -> Iterator[None]:
    """Around the imports of a command that only reads."""
    # numpy's matrices here are tiny, and its idle threads would spin while the rest loads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # It would search every installed package for them.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    # Imports make many objects, and next to no garbage.
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
