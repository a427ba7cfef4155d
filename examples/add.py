"""Add two vectors, with a graph that is built in a `with` block."""

import numpy as np

from ferrule.driver import CPU, Buffer
from ferrule.dtype import DType
from ferrule.engine import InferenceSession
from ferrule.graph import DeviceRef, Graph, TensorType


def main() -> None:
    device = CPU()
    vector = TensorType(DType.float32, (4,), DeviceRef.from_device(device))
    with Graph("add", input_types=[vector, vector]) as graph:
        x, y = graph.inputs
        graph.output(x + y)

    model = InferenceSession(devices=[device]).load(graph)
    a = Buffer.from_numpy(np.array([1, 2, 3, 4], np.float32)).to(device)
    b = Buffer.from_numpy(np.array([10, 20, 30, 40], np.float32)).to(device)
    (total,) = model.execute(a, b)
    print(total.to_numpy())


if __name__ == "__main__":
    main()
