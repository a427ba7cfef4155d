"""Sum 1024 numbers, with a graph that is built from a function."""

import numpy as np

from ferrule.driver import CPU, Accelerator, Buffer, accelerator_count
from ferrule.dtype import DType
from ferrule.engine import InferenceSession
from ferrule.graph import DeviceRef, Graph, TensorType, ops


def main() -> None:
    device = Accelerator() if accelerator_count() else CPU()
    vector = TensorType(DType.float32, (1024,), DeviceRef.from_device(device))
    graph = Graph("s", lambda x: ops.sum(x), input_types=[vector])
    print(graph)

    model = InferenceSession(devices=[device]).load(graph)
    (total,) = model.execute(Buffer(np.arange(1024, dtype=np.float32), device))
    print("0 + 1 + ... + 1023 =", total.to_numpy())


if __name__ == "__main__":
    main()
