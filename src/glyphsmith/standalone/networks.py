"""A trained network's graph, called from within another graph."""

import onnx

from glyphsmith.standalone.values import FLOAT, Value, open_scope


class Network:
    """Each call copies its nodes. Its weights are stored once."""

    def __init__(self, content: bytes) -> None:
        self._graph = onnx.load_model_from_string(content).graph
        self._weights: dict[str, str] = {}

    def __call__(self, batch: Value) -> Value:
        scope = open_scope()
        outermost, is_first = scope.outermost or scope, not self._weights
        if is_first:
            for tensor in self._graph.initializer:
                stored = outermost.constants[id(self), tensor.name] = onnx.TensorProto()
                stored.CopyFrom(tensor)
                stored.name = self._weights[tensor.name] = scope.new_name()
        # The empty name stands for an input that is left out.
        names = {"": "", self._graph.input[0].name: batch.name, **self._weights}
        for original in self._graph.node:
            names |= {name: scope.new_name() for name in original.output if name}
            inputs, outputs = ([names[name] for name in side] for side in (original.input, original.output))
            scope.nodes.append(onnx.NodeProto(op_type=original.op_type, input=inputs, output=outputs))
            scope.nodes[-1].attribute.extend(original.attribute)
        output = self._graph.output[0]
        return Value(names[output.name], FLOAT, len(output.type.tensor_type.shape.dim))
