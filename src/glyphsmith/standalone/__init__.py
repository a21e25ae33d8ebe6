"""One ONNX graph from pixels to text, made by tracing the steps of reading. Start at `building`."""
