"""Building an ONNX graph one expression at a time."""

from typing import Any

import numpy as np

from headstart.extras import import_extra

onnx = import_extra("onnx", "onnx")

ML = "ai.onnx.ml"


class Graph:
    """Nodes and constants. A value in the graph is known by its name, a string."""

    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def __call__(self, operator: str, *inputs: Any, name: str = "", **attributes: Any) -> str:
        """Apply an operator, and return its output. Inputs that are not names are constants."""
        names = [given if isinstance(given, str) else self._constant(given) for given in inputs]
        for key, value in attributes.items():
            if isinstance(value, np.ndarray):
                attributes[key] = onnx.numpy_helper.from_array(value)
        output = name or f"headstart/node{len(self.nodes)}"
        self.nodes.append(onnx.helper.make_node(operator, names, [output], **attributes))
        return output

    def cast(self, value: str, dtype: type) -> str:
        """Convert a value to a NumPy type."""
        return self("Cast", value, to=onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def _constant(self, value: Any) -> str:
        name = f"headstart/constant{len(self.constants)}"
        self.constants.append(onnx.numpy_helper.from_array(np.asarray(value), name))
        return name
