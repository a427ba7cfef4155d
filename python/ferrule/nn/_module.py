"""The Module, and its parameters."""

from __future__ import annotations

import reprlib
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import numpy.typing as npt

from ferrule._buffer import Buffer, FilePath, allocating, frozen
from ferrule._context import current_trace, defaults
from ferrule._devices import Device, DeviceRef, open_device
from ferrule._dim import integer
from ferrule._graph import checked_types, new_trace, parameter_names
from ferrule._source import located
from ferrule._staged import CompiledFunction, run_traced
from ferrule._tensor import Tensor, concrete, deferred, is_array, to_buffer
from ferrule._types import TensorType, shape_text
from ferrule._weight_files import read_weights
from ferrule.dtype import DTypeLike
from ferrule.errors import ArgumentError, DTypeError, ShapeError, UnsupportedError

_M = TypeVar("_M", bound="Module")


def parameter(
    shape: Sequence[int],
    initialize: Callable[[np.random.Generator, tuple[int, ...]], npt.ArrayLike],
    dtype: DTypeLike | None = None,
    device: Device | DeviceRef | None = None,
) -> Tensor:
    """A read-only Tensor that calls `initialize(generator, shape)` when its value is first needed.

    So it takes no memory if a checkpoint is loaded first. `numpy.random.seed` makes it repeatable.
    """
    element, device = defaults(dtype, device)
    sizes = tuple(integer(size, "a parameter's size") for size in shape)
    seed = np.random.randint(2**63, dtype=np.int64)

    def make() -> Buffer:
        with allocating("a parameter's first values"):
            values = np.empty(sizes, element.to_numpy())
            values[...] = initialize(np.random.default_rng(seed), sizes)
        return Buffer.from_numpy(values).to(device)._as_read_only()

    return deferred(TensorType(element, sizes, device), make)


def _members(prefix: str, value: object) -> Iterator[tuple[str, Module | Tensor]]:
    if isinstance(value, Module) or (isinstance(value, Tensor) and value._trace is None):
        yield prefix, value
    elif isinstance(value, list | tuple | dict):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _members(f"{prefix}.{key}" if prefix else str(key), item)


def _snapshot(tensor: Tensor) -> Tensor:
    if tensor._buffer is None and tensor._initializer is not None:
        return deferred(tensor.type, tensor._initializer)
    return concrete(frozen(tensor._to_buffer()))


def _check_replacement(name: str, old: Tensor, new: Buffer) -> None:
    if new.shape != old.shape:
        raise located(
            ShapeError,
            f"load_state_dict: {name} has the shape {shape_text(old.shape)}, not "
            f"{shape_text(new.shape)}",
        )
    if new.dtype.is_float() != old.dtype.is_float():
        raise located(DTypeError, f"load_state_dict: {name} is {old.dtype}, not {new.dtype}")
    if new.dtype is not old.dtype and not new.dtype.is_float():
        values = new.to_numpy()
        if not np.array_equal(values, values.astype(old.dtype.to_numpy())):
            raise located(DTypeError, f"load_state_dict: {name} has values outside {old.dtype}")


class Module:
    """A function with parameters. A subclass defines `forward`.

    Its parameters are its Tensor attributes and those of its Module attributes, also where they
    are inside lists, tuples and dicts.
    """

    if TYPE_CHECKING:
        # Subclasses have any parameters.
        forward: Callable[..., Any]
    else:

        def forward(self, *args, **options):
            raise located(UnsupportedError, f"{type(self).__name__} does not define forward")

    def __call__(self, *args: Any, **options: Any) -> Any:
        trace = current_trace.get()
        if trace is None or trace.captures.inside_module:
            return self.forward(*args, **options)
        trace.captures.suggest_names(self.named_parameters())
        trace.captures.inside_module = True
        try:
            return self.forward(*args, **options)
        finally:
            trace.captures.inside_module = False

    def _named_members(self) -> Iterator[tuple[str, Module | Tensor]]:
        return _members("", vars(self))

    def _walk(self, ancestors: tuple[Module, ...]) -> Iterator[tuple[str, Tensor]]:
        ancestors = (*ancestors, self)
        for name, member in self._named_members():
            if isinstance(member, Tensor):
                yield name, member
            elif not any(member is ancestor for ancestor in ancestors):
                yield from ((f"{name}.{rest}", x) for rest, x in member._walk(ancestors))

    def named_parameters(self) -> Iterator[tuple[str, Tensor]]:
        """Each parameter with its dotted path. A shared one comes once for each path."""
        return self._walk(())

    def state_dict(self) -> dict[str, Tensor]:
        """The parameters' present values, read-only. Loading others does not change them."""
        return {name: _snapshot(tensor) for name, tensor in self.named_parameters()}

    def load_state_dict(
        self, state: Mapping[str, object] | FilePath, *, strict: bool = True
    ) -> None:
        """Set the parameters from arrays, safetensors or .npz, also in compiled models.

        Read-only dense arrays are kept as they are, and the others are copied. Floats are
        converted to the parameter's dtype. With `strict`, missing and unknown names are errors.
        After an error nothing has changed.
        """
        parameters = dict(self.named_parameters())
        if not isinstance(state, Mapping):
            state = read_weights(state, None if strict else parameters, may_have_none=True)
        given = {parameters[name]: name for name in state if name in parameters}
        missing = [name for name, tensor in parameters.items() if tensor not in given]
        unknown = [name for name in state if name not in parameters]
        if strict and (missing or unknown):
            raise located(ArgumentError, f"load_state_dict: missing {missing}, unknown {unknown}")
        buffers: dict[Tensor, Buffer] = {}
        for tensor, name in given.items():
            value = state[name]
            buffers[tensor] = to_buffer(value, None if is_array(value) else tensor.dtype)
            _check_replacement(name, tensor, buffers[tensor])
        for tensor, buffer in buffers.items():
            tensor._replace(frozen(to_buffer(buffer, tensor.dtype), tensor.device))

    def to(self: _M, device: Device | DeviceRef) -> _M:
        """Move the parameters to `device`, and give this module. Compiled models stay put."""
        target = open_device(device)
        for _, tensor in self.named_parameters():
            tensor._move(target)
        return self

    def compile(self, *input_types: TensorType, **options: Any) -> CompiledFunction:
        """Compile `forward` for these inputs. `options` are those of `InferenceSession.load`."""
        trace = new_trace(type(self).__name__)
        trace.add_inputs(checked_types(input_types), parameter_names(self))
        return CompiledFunction(trace, run_traced(trace, self), **options)

    def extra_repr(self) -> str:
        """The settings to show in `repr`. By default, the module's own parameters."""
        own = [(name, x) for name, x in self._named_members() if isinstance(x, Tensor)]
        return ", ".join(f"{name}={x.dtype}{shape_text(x.shape)}" for name, x in own)

    @reprlib.recursive_repr()
    def __repr__(self) -> str:
        lines = [f"({k}): {v!r}" for k, v in self._named_members() if isinstance(v, Module)]
        settings = self.extra_repr()
        if not lines:
            return f"{type(self).__name__}({settings})"
        body = textwrap.indent("\n".join([settings, *lines] if settings else lines), "  ")
        return f"{type(self).__name__}(\n{body}\n)"
