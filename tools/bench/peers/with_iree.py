"""IREE, on the StableHLO of JAX's programs, with its inputs already on the device."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import iree.compiler
import iree.runtime
import jax
import numpy as np

import store
from machine import processor
from models import Published
from peers import with_jax
from workloads import CACHE_TOKENS, Array, Checkpoint, Feed, Operator, Recurrence, Run

VERSION = version("iree-base-compiler")
# GPT-2's prefill needs more than the usual limit.
STACK_BYTES = 4 << 20
FLAGS = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
    "--iree-opt-level=O3",
    "--iree-opt-data-tiling",
    f"--iree-llvmcpu-stack-allocation-limit={STACK_BYTES // 2}",
]

iree.runtime.flags.parse_flags(
    f"--task_topology_cpu_ids={','.join(map(str, sorted(os.sched_getaffinity(0))))}",
    f"--task_worker_stack_size={STACK_BYTES}",
    "--task_worker_spin_us=100",  # as the others' threads do, rather than sleep between kernels
)
THREADED, INLINE = iree.runtime.Config("local-task"), iree.runtime.Config("local-sync")
# Work on fewer bytes than this is done sooner than another thread wakes.
SMALL_BYTES = 1 << 13


def _resident(config: Any, x: Array) -> Any:
    x = x.astype(jax.dtypes.canonicalize_dtype(x.dtype), copy=False)
    return iree.runtime.asdevicearray(config.device, x)


def _compile(config: Any, weights: object, function: Callable[..., Any], *inputs: Any) -> Any:
    """`weights` stands for the function's constants in the key of the compiled file."""
    module = jax.jit(function).lower(*inputs).compiler_ir().operation

    def write(path: Path) -> None:
        source = path.with_suffix(".mlirbc")
        with source.open("wb") as file:
            module.write_bytecode(file)
        try:
            iree.compiler.compile_file(
                str(source), input_type="stablehlo", output_file=str(path), extra_args=FLAGS
            )
        except iree.compiler.CompilerToolError as error:
            causes = re.findall(r"error: (.*)", str(error)) or [" ".join(str(error).split())]
            raise NotImplementedError(f"iree-compile fails: {causes[0]}") from error
        source.unlink()

    key = module.get_asm(large_elements_limit=16), weights, FLAGS, VERSION, processor()
    loaded = iree.runtime.VmModule.mmap(
        config.vm_instance, str(store.kept("iree.vmfb", key, write))
    )
    return iree.runtime.load_vm_module(loaded, config).main


def _compiler(work: object, program: with_jax.Program, config: Any = THREADED) -> Callable[[], Run]:
    function, inputs = program
    resident = [_resident(config, x) for x in inputs]
    return lambda: partial(_compile(config, work, function, *inputs), *resident)


def operator(work: Operator) -> Callable[[], Run]:
    config = INLINE if work.cost().read < SMALL_BYTES else THREADED
    return _compiler(work, with_jax.operator_program(work), config)


def published(work: Published) -> Callable[[], Run]:
    return _compiler(work, with_jax.published_program(work))


def rnn(work: Recurrence) -> Callable[[], Run]:
    return _compiler(work, with_jax.rnn_program(work))


def gpt2(checkpoint: Checkpoint) -> Callable[[], Feed]:
    forward = partial(with_jax.forward, checkpoint, jax.device_put(checkpoint.weights()))
    empty = np.zeros((checkpoint.heads, CACHE_TOKENS, checkpoint.head_width), np.float32)

    @cache
    def step(count: int) -> Any:
        shapes = [(empty, empty)] * checkpoint.layers, checkpoint.tokens[:count], 0
        return _compile(THREADED, checkpoint.identity, forward, *shapes)

    def build() -> Feed:
        step(1)  # as in JAX, only the decoding step counts as compile time
        caches = [_resident(THREADED, empty) for _ in range(2 * checkpoint.layers)]

        def feed(tokens: Array, position: int) -> Any:
            logits, *caches[:] = step(len(tokens))(
                *caches, tokens.astype(np.int32), np.int32(position)
            )
            return logits

        return feed

    return build
