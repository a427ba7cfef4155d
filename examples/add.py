"""Add two vectors on a GPU if there is one, with a graph that is built in a `with` block."""

import numpy as np

from ferrule.driver import Buffer, DeviceSpec, accelerator_count, load_devices
from ferrule.dtype import DType
from ferrule.engine import InferenceSession
from ferrule.graph import DeviceRef, Graph, TensorType


def main() -> None:
    specs = [DeviceSpec.cpu()]
    if accelerator_count():
        specs.append(DeviceSpec.accelerator(0))
    devices = load_devices(specs)
    device = devices[-1]
    vector = TensorType(DType.float32, (4,), DeviceRef.from_device(device))
    with Graph("add", input_types=[vector, vector]) as graph:
        x, y = graph.inputs
        graph.output(x + y)

    model = InferenceSession(devices=devices).load(graph)
    a = Buffer.from_numpy(np.array([1, 2, 3, 4], np.float32)).to(device)
    b = Buffer.from_numpy(np.array([10, 20, 30, 40], np.float32)).to(device)
    (total,) = model.execute(a, b)
    print(total.to_numpy(), "on", DeviceRef.from_device(total.device))


if __name__ == "__main__":
    main()
