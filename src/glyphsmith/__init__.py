"""Glyphsmith turns a folder of labelled images into one small ONNX file that reads them.

What this module exports is the whole public Python surface. Each name loads on first use,
so reading never imports torch.
"""

import lazy_loader

# The names stand in __init__.pyi, where type checkers read them too.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
