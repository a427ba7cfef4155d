"""PyTorch's dtypes, devices and tensors as Ferrule's."""

from __future__ import annotations

from collections.abc import Sequence

import torch

from ferrule._devices import DeviceRef
from ferrule._model import Model
from ferrule.dtype import DType

DTYPES: dict[torch.dtype, DType] = {getattr(torch, dtype.name): dtype for dtype in DType}


def device_of(device: torch.device) -> DeviceRef:
    return DeviceRef.GPU(device.index or 0) if device.type == "cuda" else DeviceRef.CPU()


def obstacle(tensor: torch.Tensor) -> str | None:
    """What keeps Ferrule from holding a tensor like this one, if anything does."""
    if tensor.dtype not in DTYPES:
        return f"the dtype {tensor.dtype}"
    if tensor.device.type not in ("cpu", "cuda"):
        return f"the device {tensor.device}"
    if tensor.layout != torch.strided or tensor.is_nested:
        return "a sparse or nested tensor"
    if tensor.is_neg() or tensor._is_zerotensor():
        return "a tensor whose memory does not hold its values"
    return None


def call_model(
    model: Model,
    tensors: Sequence[torch.Tensor],
    others: Sequence[object],
    gpu: torch.device | None,
) -> list[torch.Tensor]:
    """Neither arguments nor results are copied. On a GPU it runs on PyTorch's current stream."""
    if gpu is None:
        results = model(*map(torch._C._to_dlpack, tensors), *others)
    else:
        stream = torch.cuda.current_stream(gpu).cuda_stream
        arguments = (*(tensor.detach() for tensor in tensors), *others)
        results = [x for x in model._execute_on(stream, arguments, None) if x is not None]
    return [torch._C._from_dlpack(result._to_capsule(False)) for result in results]
