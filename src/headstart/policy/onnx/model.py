"""The whole policy as one ONNX model: encoding, values, safety rule, mask and labels."""

import json
from typing import Any

import numpy as np

from headstart.errors import HeadstartError
from headstart.files import PathLike, write_atomically
from headstart.policy.file import stored
from headstart.policy.onnx.functions import add_function
from headstart.policy.onnx.graph import ML, Graph, onnx
from headstart.policy.onnx.labels import add_category
from headstart.policy.policy import Policy

CHOICE, VALUES, MASK = "recommended", "q_values", "allowed_actions"


def write_onnx(policy: Policy, path: PathLike, masked: bool) -> None:
    """Write a model with an input for each state column and, if `masked`, one for the mask."""
    for column in policy.columns:
        if column.name in (CHOICE, VALUES, MASK):
            raise HeadstartError(f'The model needs the name "{column.name}". Rename that column.')
    op, n_actions = Graph(), len(policy.actions_)
    features = _encode(op, policy)
    values = add_function(op, stored(policy.q_function), features)
    if policy.caution is not None:
        values = op("Sub", values, add_function(op, stored(policy.caution), features))
    values = op("Identity", values, name=VALUES)
    best = op(
        "ArgMax", op("Where", MASK, values, -np.inf) if masked else values, axis=1, keepdims=0
    )
    labels = np.array(policy.actions_.tolist())
    op("Gather", labels.astype(object) if labels.dtype.kind == "U" else labels, best, name=CHOICE)

    inputs = [_port(c.name, float if c.categories is None else object) for c in policy.columns]
    inputs += [_port(MASK, bool, n_actions)] * masked
    outputs = [_port(CHOICE, labels.dtype), _port(VALUES, float, n_actions)]
    model = onnx.helper.make_model(
        onnx.helper.make_graph(op.nodes, "policy", inputs, outputs, op.constants),
        opset_imports=[onnx.helper.make_opsetid("", 21), onnx.helper.make_opsetid(ML, 5)],
        ir_version=10,
        producer_name="headstart",
    )
    described = {"actions": labels.tolist(), "preparation": dict(policy.preparation)}
    onnx.helper.set_model_props(model, {key: json.dumps(v) for key, v in described.items()})
    with write_atomically(path) as file:
        file.write(model.SerializeToString())


def _port(name: str, dtype: Any, *width: int) -> Any:
    kind = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return onnx.helper.make_tensor_value_info(name, kind, ["rows", *width])


def _encode(op: Graph, policy: Policy) -> str:
    encoder = policy.encoder
    codes = [c.name if c.categories is None else add_category(op, c) for c in policy.columns]
    states = op("Concat", *(op("Unsqueeze", code, [1]) for code in codes), axis=1)
    taken = op("Gather", states, list(encoder.source), axis=1)
    filled = op("Where", op("IsNaN", taken), np.array(encoder.fill), taken)
    match = np.array(encoder.match)
    flags = op.cast(op("Equal", filled, match), np.float64)
    return op("Where", np.isnan(match), filled, flags)
