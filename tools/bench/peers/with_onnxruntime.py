"""ONNX Runtime, with its fused operators.

Models are loaded from files, and `onnx` is imported only to write those, so that neither counts
towards ONNX Runtime's memory.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

import store
from models import MiniLM, Published
from workloads import CACHE_TOKENS, Array, Checkpoint, Feed, Operator, Recurrence, Run

VERSION = onnxruntime.__version__


def _session(model: bytes | Path, sizes: Mapping[str, int] | None = None) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    for name, size in (sizes or {}).items():
        options.add_free_dimension_override_by_name(name, size)
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def _run(session: Any, inputs: Sequence[Array]) -> Run:
    feeds = {each.name: x for each, x in zip(session.get_inputs(), inputs, strict=True)}
    return partial(session.run, [session.get_outputs()[0].name], feeds)


def operator(work: Operator) -> Callable[[], Run]:
    from peers import onnx_graphs

    if work.dtype != "float32":
        raise NotImplementedError(f"its CPU provider has no {work.function} in {work.dtype}")
    inputs, weights = work.arrays()
    return lambda: _run(_session(onnx_graphs.operator(work, weights).SerializeToString()), inputs)


def _with_fused_attention(work: MiniLM) -> Path:
    """A session does not find the attention by itself; the optimizer for transformers does."""
    plain = work.onnx_file()

    def write(path: Path) -> None:
        from onnxruntime.transformers.optimizer import optimize_model

        model = optimize_model(str(plain), "bert", work.HEADS, work.WIDTH)
        model.save_model_to_file(str(path))

    return store.kept("minilm.onnx", (plain, VERSION), write)


def published(work: Published) -> Callable[[], Run]:
    path = _with_fused_attention(work) if isinstance(work, MiniLM) else work.onnx_file()
    inputs = work.inputs()
    return lambda: _run(_session(path, work.sizes()), inputs)


def gpt2(checkpoint: Checkpoint) -> Callable[[], Feed]:
    shape = (1, checkpoint.heads, CACHE_TOKENS, checkpoint.head_width)
    caches = [f"cache{i}" for i in range(2 * checkpoint.layers)]

    def write(path: Path) -> None:
        import onnx

        from peers import onnx_graphs

        onnx.save(onnx_graphs.gpt2(checkpoint, caches, shape), path, save_as_external_data=True)

    source = Path(__file__).with_name("onnx_graphs.py").read_text(encoding="utf-8")
    path = store.kept("gpt2.onnx", (checkpoint.identity, shape, source), write)

    def build() -> Feed:
        session = _session(path)
        binding = session.io_binding()
        buffers = {
            name: onnxruntime.OrtValue.ortvalue_from_numpy(np.zeros(shape, np.float32))
            for name in caches
        }
        scores = np.empty((1, checkpoint.vocabulary), np.float32)
        binding.bind_ortvalue_output(
            session.get_outputs()[0].name, onnxruntime.OrtValue.ortvalue_from_numpy(scores)
        )
        for name, buffer in buffers.items():
            binding.bind_ortvalue_input(name, buffer)
            binding.bind_ortvalue_output(f"new_{name}", buffer)

        # The binding does not keep the caches' memory alive, so this does.
        def feed(tokens: Array, position: int, _caches: object = buffers) -> Any:
            end = position + len(tokens)
            binding.bind_cpu_input("tokens", tokens[None])
            binding.bind_cpu_input("positions", np.arange(position, end)[None])
            binding.bind_cpu_input("last", np.array([end - 1], np.int32))
            binding.bind_cpu_input("total", np.array(end, np.int32))
            session.run_with_iobinding(binding)
            return scores

        return feed

    return build


def rnn(work: Recurrence) -> Callable[[], Run]:
    from peers import onnx_graphs

    x = work.input()
    return lambda: _run(_session(onnx_graphs.rnn(work).SerializeToString()), [x])
