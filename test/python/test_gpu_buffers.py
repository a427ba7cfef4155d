"""Devices, memory on them, and DLPack. Nothing here is compiled."""

import ctypes
import json
import pickle
import subprocess

import numpy as np
import pytest

import ferrule
from devices import BUILD, settings_for
from ferrule.driver import CPU, Accelerator, Buffer, DeviceSpec, accelerator_count, load_devices
from ferrule.dtype import DType
from ferrule.graph import DeviceRef
from ferrule.tensor import Tensor, default_device, defaults
from harness import DTYPES, assert_same, floats, sample, script


class Foreign:
    """Another library's view of a Buffer. It notes the stream that it is asked to order."""

    def __init__(self, buffer, edit=None):
        self.buffer, self.edit, self.streams = buffer, edit, []

    def __dlpack_device__(self):
        return self.buffer.__dlpack_device__()

    def __dlpack__(self, stream=None):
        self.streams.append(stream)
        capsule = self.buffer.__dlpack__(stream=stream)
        if self.edit:
            signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
            pointer = signature(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
            self.edit(DLTensor.from_address(pointer))
        return capsule


class DLTensor(ctypes.Structure):
    _fields_ = [
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("rank_and_dtype", ctypes.c_int32 * 2),
        ("sizes", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    ]


def view_on_gpu(buffer, sizes, strides, offset=0):
    """A view with as many axes as `buffer`. The strides and the offset count elements."""

    def edit(tensor):
        for axis, (size, stride) in enumerate(zip(sizes, strides, strict=True)):
            tensor.sizes[axis], tensor.strides[axis] = size, stride
        tensor.byte_offset = offset * buffer.dtype.size_in_bytes

    return Foreign(buffer, edit)


def query(*options, env):
    command = [BUILD / "bin" / "ferrule-query", *options]
    return subprocess.run(command, env=env, check=True, capture_output=True, text=True).stdout


def test_devices(gpu):
    assert load_devices([DeviceSpec.cpu(), DeviceSpec.accelerator(0)]) == [CPU(), gpu]
    assert (repr(gpu), gpu.is_host, str(DeviceRef.from_device(gpu))) == (
        "Accelerator(id=0)",
        False,
        "gpu:0",
    )
    assert gpu.architecture.startswith({"cuda": "sm_", "hip": "gfx"}[gpu.api])
    assert pickle.loads(pickle.dumps(gpu)).uuid == gpu.uuid
    with pytest.raises(ferrule.DeviceError, match=r"test_gpu_buffers.py.*there is no gpu:\d+: the"):
        Accelerator(accelerator_count())
    with default_device(gpu):
        assert defaults() == (DType.bfloat16, gpu)
        assert defaults(device=CPU()) == (DType.float32, CPU())
        assert repr(Tensor([1.0, 2.5])) == "Tensor([1, 2.5], dtype=bfloat16, device=gpu:0)"


@pytest.mark.parametrize("dtype", DTYPES)
def test_there_and_back(dtype, gpu):
    for array in (
        sample(dtype),
        sample(dtype, 0, 3),
        sample(dtype, 3),
        sample(dtype, 5, 7).T[::-1],
    ):
        for buffer in (Buffer(array, gpu), Buffer.from_numpy(array).to(gpu)):
            assert (buffer.device, buffer.shape) == (gpu, array.shape)
            assert_same(buffer.to_numpy(), array)


def test_copies_are_independent(gpu):
    array = floats([1, 2, 3])
    buffer = Buffer(array, gpu)
    array[0] = 9
    buffer.to_numpy()[1] = 9
    copy = buffer.copy()
    assert buffer.to(gpu) is buffer
    buffer.inplace_copy_from(floats([6, 5, 4])[::-1])
    assert (copy.device, np.asarray(copy).tolist()) == (gpu, [1, 2, 3])
    restored = pickle.loads(pickle.dumps(buffer))
    assert (restored.device, restored.to_numpy().tolist()) == (gpu, [4, 5, 6])
    assert Buffer.zeros([2], "int8", gpu).to_numpy().tolist() == [0, 0]
    with pytest.raises(ferrule.DeviceError, match="cannot share"):
        np.asarray(buffer, copy=False)


def test_between_gpus(gpu, other_gpu):
    moved = Buffer(np.arange(100), gpu).to(other_gpu)
    assert (moved.device, moved.to_numpy().tolist()) == (other_gpu, list(range(100)))
    assert Buffer.from_dlpack(Foreign(moved)).device == other_gpu


def test_dlpack_shares_memory_and_passes_the_stream(gpu):
    buffer = Buffer(np.arange(6).reshape(2, 3), gpu)
    assert buffer.__dlpack_device__()[0] == {"cuda": 2, "hip": 10}[gpu.api]
    producer = view_on_gpu(buffer, sizes=(2, 2), strides=(1, 3), offset=1)
    view = Buffer.from_dlpack(producer)
    assert len(producer.streams) == 1
    assert producer.streams[0] > 2
    assert (view.is_contiguous, view.to_numpy().tolist()) == (False, [[1, 4], [2, 5]])
    view.inplace_copy_from(np.array([[10, 40], [20, 50]]))
    assert buffer.to_numpy().tolist() == [[0, 10, 20], [3, 40, 50]]
    assert np.from_dlpack(buffer, device="cpu").tolist() == [[0, 10, 20], [3, 40, 50]]


def test_bad_dlpack_requests(gpu):
    buffer = Buffer(floats([1, 2, 3]), gpu)
    for stream in (-2, "1", 0 if gpu.api == "cuda" else 1):
        with pytest.raises(BufferError, match="stream"):
            buffer.__dlpack__(stream=stream)
    with pytest.raises(BufferError, match="without a copy"):
        buffer.__dlpack__(dl_device=(1, 0), copy=False)
    host = floats([1, 2, 3])
    with pytest.raises(ferrule.DeviceError, match="its memory is the host's"):
        Buffer.from_dlpack(Foreign(buffer, lambda x: setattr(x, "data", host.ctypes.data)))
    with pytest.raises(ferrule.DeviceError, match="number 99"):
        Buffer.from_dlpack(Foreign(buffer, lambda x: x.device.__setitem__(1, 99)))


@pytest.mark.parametrize("chip, hip_version", [("sm_86", 6), ("gfx90a", 5), ("gfx1100", 6)])
def test_a_buffer_outlives_everything_else(chip, hip_version):
    source = """
        import gc, numpy as np
        from ferrule.driver import Accelerator, Buffer
        from ferrule.engine import InferenceSession
        device = Accelerator()
        session = InferenceSession(devices=[device])
        ones = Buffer(np.ones(1000, np.float32), device)
        capsule, queued = ones.__dlpack__(), ones.copy()
        print(device.architecture)
        del device, session
        gc.collect()
        print(ones.to_numpy().sum())
        still_queued = ones.copy()
    """
    env = settings_for(chip, hip_version=hip_version)
    assert script(source, env=env).split() == [chip, "1000.0"]


def test_query():
    found = json.loads(query("--json", env=settings_for("sm_86", "sm_90a")))
    assert [each["architecture"] for each in found["gpus"]] == ["sm_86", "sm_90a"]
    assert len({each["uuid"] for each in found["gpus"]}) == 2
    assert all(each["simulated"] and each["memory_bytes"] > 0 for each in found["gpus"])
    assert {"sse2", "neon"} & set(found["cpu"]["features"])
    text = query(env=settings_for("gfx942"))
    assert "gpu:0: HIP test double\n  architecture: gfx942\n  uuid: GPU-" in text
    assert "driver: HIP 6." in text
    hidden = query(env={**settings_for("sm_86"), "CUDA_VISIBLE_DEVICES": ""})
    assert (
        "no GPU was found:\n  CUDA: the driver finds no GPU with CUDA_VISIBLE_DEVICES=''" in hidden
    )
