"""The one tensor class: concrete outside a graph, and a traced value inside one."""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import numpy.typing as npt

import ferrule
from ferrule import _advice, _runtime
from ferrule._buffer import Buffer
from ferrule._context import current_trace, defaults, dtype_on
from ferrule._devices import CPU, Device, DeviceRef
from ferrule._dim import Dim, ShapeLike, Size, SizeLike, trip_count
from ferrule._source import located
from ferrule._types import TensorType, shape_text
from ferrule.dtype import DType, DTypeLike
from ferrule.errors import DTypeError, TraceError

if TYPE_CHECKING:
    from ferrule._model import Model
    from ferrule._trace import Trace

TensorLike: TypeAlias = "Tensor | Buffer | Dim | npt.ArrayLike"
_Operator: TypeAlias = "Callable[[Tensor, TensorLike], Tensor]"


def is_array(value: object) -> bool:
    return isinstance(value, np.generic) or hasattr(type(value), "__dlpack__")


def has_device(value: object) -> bool:
    """False for NumPy arrays and lists, which go to the device of the tensors that they meet."""
    return is_array(value) and not isinstance(value, np.ndarray | np.generic)


def to_buffer(data: object, dtype: DType | None = None, floats: DType | None = None) -> Buffer:
    """Arrays are shared unless `dtype` differs. Python floats become `floats`, by default as on
    the CPU."""
    if is_array(data):
        buffer = _runtime.view(data, "an operand")
        if dtype is None or dtype is buffer.dtype:
            return buffer
        return Buffer.from_numpy(buffer.to_numpy().astype(dtype.to_numpy())).to(buffer.device)
    try:
        array = np.array(data)
        if array.dtype.kind in "OSU":
            raise TypeError("it must hold numbers of up to 64 bits")
        if dtype is None and array.dtype == np.float64:
            dtype = floats or dtype_on(CPU())
        if dtype is not None:
            array = np.array(data, dtype.to_numpy())
    except TraceError:
        raise
    except (TypeError, ValueError, OverflowError) as error:
        raise located(DTypeError, f"cannot make a tensor from {data!r:.60}: {error}") from None
    return Buffer.from_numpy(array)


def _operator(name: str, *, reflected: bool = False) -> _Operator:
    def apply(self: Tensor, other: TensorLike) -> Tensor:
        if not (isinstance(other, int | float | Dim | list | tuple) or is_array(other)):
            return NotImplemented  # type: ignore[no-any-return]
        function: Callable[..., Tensor] = getattr(ferrule.functional, name)
        return function(other, self) if reflected else function(self, other)

    return apply


def _operators(name: str) -> tuple[_Operator, _Operator, _Operator]:
    """The plain, reflected and augmented forms. The last writes only to a mutable input."""
    plain = _operator(name)

    def augmented(self: Tensor, other: TensorLike) -> Tensor:
        result = plain(self, other)
        if not self._mutable_input or result is NotImplemented:
            return result
        self[...] = result
        return self

    return plain, _operator(name, reflected=True), augmented


def _method(name: str) -> Callable[..., Tensor]:
    def call(self: Tensor, /, *args: Any, **options: Any) -> Tensor:
        # numpy.sum(tensor) and its kin come here, and pass out=None.
        given = {option: value for option, value in options.items() if value is not None}
        function: Callable[..., Tensor] = getattr(ferrule.functional, name)
        return function(self, *args, **given)

    call.__doc__ = f"See `ferrule.functional.{name}`."
    return call


def _creator(name: str) -> staticmethod[..., Tensor]:
    return staticmethod(
        lambda *args, **options: getattr(ferrule.functional, name)(*args, **options)
    )


class Tensor:
    """An array with NumPy's operators, indexing and usual methods.

    Inside a graph, ops on it are recorded. Outside one they run at once.

    >>> (Tensor([1.0, 2.0]) * 3).tolist()
    [3.0, 6.0]
    """

    # Makes `array + tensor` ours.
    __array_priority__ = 100

    # A concrete tensor has a buffer, or a type and a way to make one.
    _buffer: Buffer | None = None
    _initializer: Callable[[], Buffer] | None = None
    # The models that have it as a weight, and under which name.
    _bindings: weakref.WeakKeyDictionary[Model, str] | None = None

    # A traced one is a value in a graph.
    _trace: Trace | None = None
    _value = 0
    _mutable_input = 0
    # How many loops and branches were open when it was made.
    _depth = 0

    _type: TensorType | None = None
    # NumPy would write through it to another array, which we cannot.
    _is_view = False

    def __init__(
        self,
        data: Tensor | Buffer | npt.ArrayLike,
        dtype: DTypeLike | None = None,
        device: Device | DeviceRef | None = None,
    ) -> None:
        """Copy `data`. An array keeps its dtype; Python floats get that of `defaults()`."""
        element = None if dtype is None else DType.from_numpy(dtype)
        floats, device = defaults(device=device)
        self._buffer = Buffer(to_buffer(data, element, floats), device)

    @staticmethod
    def from_dlpack(array: object) -> Tensor:
        """A Tensor that shares the memory of a Buffer, a NumPy array or any DLPack producer."""
        return concrete(Buffer.from_dlpack(array))

    from_numpy = from_dlpack
    constant = _creator("asarray")
    zeros = _creator("zeros")
    ones = _creator("ones")
    full = _creator("full")
    arange = _creator("arange")

    @property
    def type(self) -> TensorType:
        if self._type is None:
            if self._trace is not None:
                self._type = self._trace.type_of(self._value)
            else:
                buffer = self._to_buffer()
                self._type = TensorType(buffer.dtype, buffer.shape, buffer.device)
        return self._type

    @property
    def dtype(self) -> DType:
        return self.type.dtype

    @property
    def shape(self) -> tuple[Size, ...]:
        """An int for each size that is known now, and a Dim for each other."""
        return self.type.shape

    @property
    def device(self) -> DeviceRef:
        return self.type.device

    @property
    def ndim(self) -> int:
        return len(self.shape)

    rank = ndim

    @property
    def size(self) -> Size:
        """The number of elements."""
        return math.prod(self.shape)

    @property
    def T(self) -> Tensor:
        return ferrule.functional.transpose(self)

    @property
    def mT(self) -> Tensor:
        return ferrule.functional.matrix_transpose(self)

    def to(self, device: Device | DeviceRef) -> Tensor:
        """This tensor on `device`: itself if it is there already."""
        from ferrule._ops.creation import transfer_to

        if self.device == DeviceRef.from_device(device):
            return self
        return transfer_to(self, device)

    def reshape(self, shape: ShapeLike = (), *rest: SizeLike) -> Tensor:
        """`x.reshape(2, 3)` or `x.reshape((2, 3))`."""
        return ferrule.functional.reshape(self, (shape, *rest) if rest else shape)  # type: ignore[arg-type]

    def transpose(self, axes: int | Sequence[int] | None = None, *rest: int) -> Tensor:
        """`x.transpose(1, 0, 2)` or `x.transpose((1, 0, 2))`. Without axes, reverses them."""
        return ferrule.functional.transpose(self, (axes, *rest) if rest else axes)  # type: ignore[arg-type]

    all = _method("all")
    any = _method("any")
    argmax = _method("argmax")
    argmin = _method("argmin")
    astype = cast = _method("astype")
    broadcast_to = _method("broadcast_to")
    clip = _method("clip")
    copy = _method("copy")
    cumsum = _method("cumsum")
    flatten = ravel = _method("ravel")
    max = _method("max")
    mean = _method("mean")
    min = _method("min")
    prod = _method("prod")
    squeeze = _method("squeeze")
    std = _method("std")
    sum = _method("sum")
    swapaxes = _method("swapaxes")
    var = _method("var")

    __abs__ = _method("abs")
    __invert__ = _method("bitwise_invert")
    __neg__ = _method("negative")
    __pos__ = _method("positive")

    __eq__ = _operator("equal")  # type: ignore[assignment]
    __ne__ = _operator("not_equal")  # type: ignore[assignment]
    __lt__ = _operator("less")
    __le__ = _operator("less_equal")
    __gt__ = _operator("greater")
    __ge__ = _operator("greater_equal")

    @property
    def _is_number(self) -> bool:
        """Whether it stands for a Python number in the current graph."""
        trace = self._trace
        if trace is None or trace is not current_trace.get() or self.shape:
            return False
        return self._depth <= trace.depth and trace.builder.is_weak(self._value)

    def _stands_in_for_a_number(self) -> None:
        """As a key or as text it would silently differ from that, so `jit` must trace again."""
        if self._trace is not None and self._trace.can_fix_sizes and self._is_number:
            self._trace.needs_numbers = True
            self._trace.needs_floats |= self._value in self._trace.float_inputs

    def __hash__(self) -> int:
        self._stands_in_for_a_number()
        return id(self) >> 4

    __add__, __radd__, __iadd__ = _operators("add")
    __sub__, __rsub__, __isub__ = _operators("subtract")
    __mul__, __rmul__, __imul__ = _operators("multiply")
    __truediv__, __rtruediv__, __itruediv__ = _operators("divide")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _operators("floor_divide")
    __mod__, __rmod__, __imod__ = _operators("remainder")
    __pow__, __rpow__, __ipow__ = _operators("pow")
    __matmul__, __rmatmul__, __imatmul__ = _operators("matmul")
    __and__, __rand__, __iand__ = _operators("bitwise_and")
    __or__, __ror__, __ior__ = _operators("bitwise_or")
    __xor__, __rxor__, __ixor__ = _operators("bitwise_xor")
    __lshift__, __rlshift__, __ilshift__ = _operators("bitwise_left_shift")
    __rshift__, __rrshift__, __irshift__ = _operators("bitwise_right_shift")

    def __getitem__(self, key: object) -> Tensor:
        from ferrule._ops.indexing import read

        return read(self, key)

    def __setitem__(self, key: object, value: TensorLike) -> None:
        from ferrule._ops.indexing import write

        write(self, key, value)

    def __len__(self) -> int:
        if not self.shape:
            raise located(DTypeError, "a tensor of rank 0 has no length")
        return trip_count(self.shape[0], 0)

    def __iter__(self) -> Iterator[Tensor]:
        return (self[row] for row in range(len(self)))

    def __reversed__(self) -> Iterator[Tensor]:
        return (self[row] for row in reversed(range(len(self))))

    def _has_no_value(self, advice: str) -> TraceError:
        return located(TraceError, f"{self!r} has no value until its graph runs{advice}")

    def _to_buffer(self) -> Buffer:
        if self._buffer is None:
            if self._initializer is None:
                raise self._has_no_value("; use ferrule's ops on it")
            self._buffer = self._initializer()
        return self._buffer

    @property
    def _is_frozen(self) -> bool:
        """Whether nothing but `_replace` changes this concrete tensor."""
        return self._buffer is None or self._buffer.read_only

    def _replace(self, buffer: Buffer) -> None:
        """Take a frozen buffer of the same type, here and in every model that has this weight."""
        self._buffer = buffer
        for model, name in list(self._bindings.items()) if self._bindings else ():
            model._set_weight(name, buffer)

    def _move(self, device: Device) -> None:
        """Put this concrete tensor on `device`. Compiled models keep their own devices."""
        initializer, old = self._initializer, self._buffer
        self._type = TensorType(self.dtype, self.shape, device)
        if old is not None:
            self._buffer = old.to(device)._as_read_only() if old.read_only else old.to(device)
        elif initializer is not None:
            self._initializer = lambda: initializer().to(device)._as_read_only()

    def to_numpy(self) -> npt.NDArray[Any]:
        """A NumPy array that shares this memory, or from a GPU a copy."""
        return self._to_buffer().to_numpy()

    def tolist(self) -> Any:
        return self.to_numpy().tolist()

    def item(self) -> Any:
        """The only element, as a Python number."""
        return self._to_buffer().item()

    def __bool__(self) -> bool:
        if self._trace is not None:
            raise self._has_no_value(f", so Python cannot branch on it. {_advice.cond()}")
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec else repr(self)

    def __contains__(self, value: TensorLike) -> bool:
        return bool((self == value).any())

    def __index__(self) -> int:
        if not self.dtype.is_integral() or self.shape:
            raise located(DTypeError, f"a tensor of {self.type} is not an integer scalar")
        if self._trace is not None:
            raise self._has_no_value(f"; ops.bind_size makes a size of it. {_advice.scan()}")
        return int(self)

    def __array__(
        self, dtype: npt.DTypeLike | None = None, copy: bool | None = None
    ) -> npt.NDArray[Any]:
        return self._to_buffer().__array__(dtype, copy)

    def __dlpack__(self, **options: Any) -> object:
        return self._to_buffer().__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._to_buffer().__dlpack_device__()

    def __reduce__(self) -> tuple[Any, ...]:
        return Tensor, (self.to_numpy(), None, self.device)

    def __repr__(self) -> str:
        if self._trace is not None:
            self._stands_in_for_a_number()
            return f"Tensor({self.dtype}{shape_text(self.shape)} in graph {self._trace.name!r})"
        elements = np.array2string(self.to_numpy(), separator=", ", prefix="Tensor(")
        where = "" if self.device._gpu < 0 else f", device={self.device}"
        return f"Tensor({elements}, dtype={self.dtype}{where})"


def concrete(buffer: Buffer) -> Tensor:
    tensor = Tensor.__new__(Tensor)
    tensor._buffer = buffer
    return tensor


def deferred(type: TensorType, initializer: Callable[[], Buffer]) -> Tensor:
    """A concrete tensor whose read-only buffer is made when it is first needed."""
    tensor = Tensor.__new__(Tensor)
    tensor._type, tensor._initializer = type, initializer
    return tensor


def traced(trace: Trace, value: int) -> Tensor:
    tensor = Tensor.__new__(Tensor)
    tensor._trace, tensor._value, tensor._depth = trace, value, trace.depth
    return tensor
