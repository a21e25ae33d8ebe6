"""From a torch network to a checked ONNX file."""
