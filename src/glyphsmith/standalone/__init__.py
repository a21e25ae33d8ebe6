"""One ONNX graph from pixels to text. Each module repeats a part of `media` or `reading` in standard operators."""
