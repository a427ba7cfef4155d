"""NumPy and DLPack, in and out, without copies."""

import gc
import sys
import weakref

import numpy as np
import pytest

import ferrule
from ferrule import driver
from ferrule.driver import CPU, Buffer, DeviceSpec, load_devices
from ferrule.tensor import Tensor
from harness import DTYPES, assert_same, build, call, f32, floats, sample


class Producer:
    """Has DLPack and nothing else."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


class LegacyProducer(Producer):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("producer", [Producer, LegacyProducer])
def test_memory_is_shared_both_ways(dtype, producer):
    base = sample(dtype, 4, 6)
    for array in (base, base.T, base[::-1, 1::2], base[0, 0, ...], base[:0]):
        buffer = Buffer.from_numpy(array)
        assert (buffer.dtype.name, buffer.shape, buffer.device) == (dtype, array.shape, CPU())
        views = [buffer.to_numpy(), np.asarray(Buffer.from_dlpack(producer(buffer)))]
        if dtype != "bfloat16":  # NumPy's DLPack lacks it
            views += [np.from_dlpack(producer(buffer)), Buffer.from_dlpack(producer(array))]
        for view in views:
            assert_same(view, array)
            assert np.shares_memory(view, base) == bool(array.size)


def test_read_only_memory_stays_read_only():
    buffer = Buffer.from_dlpack(Producer(np.frombuffer(b"\1\2", np.uint8)))
    assert not buffer.to_numpy().flags.writeable
    assert not np.from_dlpack(buffer).flags.writeable
    assert np.from_dlpack(buffer, copy=True).flags.writeable
    with pytest.raises(BufferError, match="read-only"):
        buffer.__dlpack__()
    with pytest.raises(ferrule.Error, match="read-only"):
        buffer.inplace_copy_from(np.zeros(2, np.uint8))


def test_strides_that_dlpack_cannot_express():
    records = np.array([(1, 2.5), (3, 4.5)], [("tag", "u1"), ("value", "f4")])
    buffer = Buffer.from_numpy(records["value"])
    assert np.from_dlpack(buffer.copy()).tolist() == [2.5, 4.5]
    with pytest.raises(BufferError, match="strides"):
        np.from_dlpack(buffer)


@pytest.mark.parametrize(
    "hold",
    [
        Buffer.from_numpy,
        lambda x: Buffer.from_numpy(x).__dlpack__(),
        lambda x: Buffer.from_numpy(x).__dlpack__(max_version=(1, 0)),
        lambda x: np.from_dlpack(Buffer.from_dlpack(LegacyProducer(x))),
        lambda x: Tensor.from_dlpack(Producer(x)).to_numpy(),
    ],
)
def test_memory_lives_exactly_as_long_as_its_users(hold):
    array = np.ones(3)
    alive, holder = weakref.ref(array), hold(array)
    del array
    gc.collect()
    assert alive() is not None
    del holder
    assert alive() is None


def test_the_constructor_copies():
    array = floats([1, 2])
    buffer = driver.Tensor(array, *load_devices([DeviceSpec.cpu()]))
    array[0] = 9
    buffer.device.synchronize()
    assert buffer.to_numpy().tolist() == [1, 2]
    assert repr(buffer) == "Buffer(float32, shape=(2,), device=CPU())"


def test_a_model_takes_every_kind_of_array():
    model, x = build(lambda x, s: x * s, f32(2), f32()), floats([1, 2])
    kinds = x, Buffer(x), Tensor(x), Producer(x), LegacyProducer(x), x.astype(">f4")
    before = sys.getrefcount(x)
    for array in kinds:
        for scale in (3, 3.0, np.float32(3), floats(3)):
            assert call(model, array, scale)[0].tolist() == [3, 6]
    assert sys.getrefcount(x) == before


def test_results_go_where_the_caller_says():
    model, x = build(lambda x: (x + 1, x.sum(), x), f32("n")), floats([1, 2])
    wide, total = np.zeros(4, np.float32), Buffer.zeros((), "float32")
    results = model(x, out=[wide[::2], total, None])
    assert (wide.tolist(), total.item()) == ([2, 0, 3, 0], 3)
    assert np.shares_memory(results[0], wide)
    assert not np.shares_memory(results[2], x)
    with pytest.raises(ferrule.ShapeError, match=r"4|2"):
        model.execute(x, out=[wide, None, None])
    with pytest.raises(ferrule.ArgumentError, match="3 results"):
        model.execute(x, out=[wide])


def test_many_arguments_and_results():
    arrays = [floats([n]) for n in range(40)]
    results = call(build(lambda *xs: xs[::-1], *[f32(1)] * 40), *arrays)
    assert [each.item() for each in results] == list(range(39, -1, -1))
