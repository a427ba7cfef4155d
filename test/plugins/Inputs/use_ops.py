"""The ops of ops.c from Python, on the default device. A plugin stays loaded, hence the process."""

import sys

import numpy as np
import pytest

import ferrule
from ferrule import ir
from ferrule.driver import CPU, Accelerator, Buffer, accelerator_count
from ferrule.engine import InferenceSession
from ferrule.graph import DeviceRef, Graph, TensorType, ops

device = Accelerator() if accelerator_count() else CPU()
rows = TensorType("float32", ("n", 37), DeviceRef.from_device(device))
x = np.random.default_rng(0).normal(size=(5, 37)).astype(np.float32)
print("on", "gpu" if accelerator_count() else "cpu")


def check(got, expected):
    np.testing.assert_allclose(np.asarray(got), expected, rtol=1e-5, atol=1e-6)


def softsign(x):
    return x / (1 + abs(x))


def unit_rows(x, epsilon=0):
    return x / np.sqrt((x * x).sum(-1, keepdims=True) + epsilon)


# This graph is older than the plugin.
with Graph("g", input_types=[rows]) as graph:
    assert not hasattr(ops, "softsign")
    ferrule.load_plugin(sys.argv[1])
    ferrule.load_plugin(sys.argv[1])
    (given,) = graph.inputs
    graph.output(ops.unit_rows(ops.multiply_add(ops.softsign(given), 2, given), epsilon=1))

assert "graph.unit_rows" in str(graph)
assert ops.softsign.__doc__ == "x / (1 + |x|)."
assert len(list(ir.Module.from_graph(graph).run("lower-to-kernel").walk("kernel.func"))) == 1
for fusion in (True, False):
    model = InferenceSession([device]).load(graph, fusion=fusion)
    (y,) = model.execute(Buffer.from_numpy(x).to(device))
    check(y.to(CPU()).to_numpy(), unit_rows(softsign(x) * 2 + x, 1))

line = TensorType("float32", ("n",), DeviceRef.from_device(device))
twice = Graph("h", lambda v: ops.by_hand(ops.by_hand(v + 1) * v), input_types=[line])
(y,) = InferenceSession([device]).load(twice).execute(Buffer.from_numpy(x[0]).to(device))
check(y.to_numpy(), (x[0] + 1) * x[0, ::-1])

check(ops.unit_rows(x), unit_rows(x))
check(ops.by_name(x, x, op="add"), x + x)
check(ops.multiply_add(np.int8([3, -4]), np.int32(5), 1), [16, -19])
check(ferrule.jit(lambda x: ops.softsign(x) + 1)(x), softsign(x) + 1)

for error, text, misuse in [
    (ferrule.ShapeError, "a scalar has no rows", lambda: ops.unit_rows(np.float32(1))),
    (ferrule.DTypeError, "takes floats", lambda: ops.unit_rows(np.int32([1]))),
    (ferrule.ArgumentError, "needs 1 operand, but has 2", lambda: ops.softsign(x, x)),
    (ferrule.ArgumentError, "has no attribute 'eps'", lambda: ops.unit_rows(x, eps=1)),
    (ferrule.ArgumentError, "must be a 64-bit float", lambda: ops.unit_rows(x, epsilon="1")),
    (ferrule.DTypeError, "cannot be the attribute", lambda: ops.unit_rows(x, epsilon=object())),
]:
    with pytest.raises(error, match=rf"(?s)use_ops\.py:\d+.*{text}"):
        misuse()
with pytest.raises(ferrule.FileError, match="No such file"):
    ferrule.load_plugin("absent.so")
