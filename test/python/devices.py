"""Where the tests run. FERRULE_TEST_DEVICE chooses:

    cpu      the default. Tests that ask for the fixture `gpu` get a simulated sm_86.
    sm_NN    the simulator
    gfxNNN   the HIP test double
    gpu      this machine's first GPU

With a GPU, a test of the CPU runs unchanged: all that it compiles is placed on the GPU, and its
arguments and results are copied there and back. Programs that a test starts see no GPU.
"""

import contextvars
import ctypes
import itertools
import os
from pathlib import Path
from unittest import mock

import numpy as np

import ferrule
from ferrule import _compiler, _context, _model, _runtime
from ferrule._tensor import is_array
from ferrule.driver import CPU, Accelerator, Buffer, accelerator_count
from ferrule.engine import Model

DEVICE = os.environ.get("FERRULE_TEST_DEVICE") or "cpu"
BUILD = Path(ferrule.__file__).parents[2]
NO_GPUS = {"FERRULE_SIM": "", "CUDA_VISIBLE_DEVICES": "", "HIP_VISIBLE_DEVICES": ""}


def settings_for(*chips, hip_version=6):
    """An environment in which a program finds these GPUs and no others."""
    settings = {name: value for name, value in os.environ.items() if name not in NO_GPUS}
    if chips[0].startswith("sm_"):
        return {**settings, "FERRULE_SIM": ",".join(chips)}
    return {
        **settings,
        "CUDA_VISIBLE_DEVICES": "",
        "HIP_DOUBLE_CHIPS": ",".join(chips),
        "LD_LIBRARY_PATH": str(BUILD / "test" / "hip" / str(hip_version)),
    }


def find_gpus():
    """Drivers read their settings once, so this comes before any test."""
    settings = dict(os.environ)
    if DEVICE != "gpu":
        settings = settings_for(*(("sm_86", "sm_90a") if DEVICE == "cpu" else (DEVICE, DEVICE)))
    if DEVICE.startswith("gfx"):
        ctypes.CDLL(f"{settings['LD_LIBRARY_PATH']}/libamdhip64.so.6")
    with mock.patch.dict(os.environ, settings, clear=True):
        if accelerator_count() == 0:
            Accelerator()  # says why
    os.environ.update(NO_GPUS)
    _context._default_device = contextvars.ContextVar("device", default=CPU())  # noqa: B039


def _copies_on_gpu(operands, written):
    """They are read-only where the originals are, and overlap where a written one does."""
    hosts = [Buffer.from_dlpack(each) if is_array(each) else None for each in operands]
    copies = list(operands)
    for index, host in enumerate(hosts):
        if host is not None:
            copy = host.to(Accelerator())
            copies[index] = copy._as_read_only() if host.read_only else copy
    for index, other in itertools.product(written, range(len(hosts))):
        pair = hosts[index], hosts[other]
        if None not in pair and np.shares_memory(*map(np.asarray, pair)):
            copies[other] = copies[index]
    return hosts, copies


def _through_gpu(model, *inputs, out=None):
    # An op of ferrule.lang is compiled for where its arrays are.
    if not any(spec[3] for spec in (*model._argument_specs(), *model._result_specs())):
        return _runtime.Executable.execute(model, *inputs, out=out)
    outputs = [] if out is None else out if isinstance(out, list | tuple) else [out]
    count, specs = len(inputs), model._argument_specs()
    written = [index for index, spec in enumerate(specs[:count]) if spec[-1]]
    written += range(count, count + len(outputs))
    hosts, copies = _copies_on_gpu([*inputs, *outputs], written)
    results = _runtime.Executable.execute(model, *copies[:count], out=copies[count:] or None)
    for index in written:
        if hosts[index] is not None:
            hosts[index].inplace_copy_from(copies[index])
    supplied = hosts[count:] or [None] * len(results)
    return [host or result.to(CPU()) for host, result in zip(supplied, results, strict=True)]


def redirect_to_gpu(monkeypatch):
    compile_as_asked, architecture = _compiler.Builder.compile, Accelerator().architecture

    def compile_for_gpu(builder, target, *options):
        return compile_as_asked(builder, ",".join(filter(None, [target, architecture])), *options)

    monkeypatch.setattr(_compiler.Builder, "compile", compile_for_gpu)
    monkeypatch.setattr(_model, "KINDS", ("cpu", "cpu"))  # for the types that a model reports
    monkeypatch.setattr(Model, "execute", _through_gpu)
    monkeypatch.setattr(Model, "__call__", _through_gpu)
