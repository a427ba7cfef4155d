"""Ctrl-C ends a long call or compilation, and the process goes on working."""

import os
import signal
import threading
from contextlib import contextmanager

import numpy as np
import pytest

import ferrule
import ferrule.functional as F
from ferrule import _compiler
from ferrule.engine import InferenceSession
from ferrule.graph import Graph
from harness import assert_same, build, call, f32, floats, python


@contextmanager
def interrupted():
    timer = threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT])
    # A job in the background starts with the signal ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            yield
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, before)


ENDLESS_UNLESS_ZERO = {
    "a step that computes": lambda x: F.while_loop(lambda y: y > 0, lambda y: y + 1, x),
    "a step that swaps": lambda x: F.while_loop(lambda c: c[0] > 0, lambda c: c[::-1], (x, 2 * x))[
        0
    ],
    "the inner loop": lambda x: F.scan(
        lambda c, _: (F.while_loop(lambda y: y > 0, F.sqrt, c), c), x, F.arange(3)
    )[0],
}


@pytest.mark.parametrize("function", ENDLESS_UNLESS_ZERO.values(), ids=ENDLESS_UNLESS_ZERO)
def test_an_endless_loop_is_interrupted(function):
    model = build(function, f32())
    with interrupted():
        model(floats(1))
    assert_same(call(model, floats(0))[0], floats(0))


@pytest.mark.cpu_only
def test_one_long_kernel_is_interrupted():
    model = build(lambda x: F.sum(F.sin(x[:, None] * x), axis=1), f32("n"))
    with interrupted():
        model(np.ones(5_000_000, np.float32))
    assert_same(call(model, floats([0, 0]))[0], floats([0, 0]))


@pytest.mark.cpu_only
def test_a_handler_that_raises_nothing_runs_during_the_call():
    model, flag = build(lambda x: F.while_loop(lambda _: x[0] > 0, abs, x[0]), f32(1)), floats([1])
    seen = []

    def handler(*_):
        seen.append(call(model, floats([0]))[0].item())
        if len(seen) == 2:
            raise TimeoutError

    before = signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
    try:
        with pytest.raises(TimeoutError):
            model(flag)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
    assert seen == [0, 0]


def many_kernels(x):
    for width in range(2, 1000):
        x = x + F.sum(F.exp(F.broadcast_to(x[:, None], (4, width)) * F.arange(width)), axis=1)
    return x


def test_a_compilation_is_interrupted():
    graph, before = Graph("slow", many_kernels, [f32(4)]), ferrule.stats()["compiles"]
    with interrupted():
        InferenceSession().load(graph)
    assert ferrule.stats()["compiles"] == before
    assert "graph.exp" in str(graph)
    assert_same(call(build(lambda x: -x, f32(1)), floats([1]))[0], floats([-1]))


@pytest.mark.cpu_only
def test_parsing_is_interrupted():
    steps = "".join(f"%v{i + 1} = graph.exp %v{i} : !t -> !t\n" for i in range(100_000))
    text = f"!t = tensor<4xf32> func.func @f(%v0: !t) {{ {steps} return }}"
    parsed = []
    with interrupted():
        # In one call of C, which would end before Python saw the signal if parsing held it up.
        parsed.extend(map(_compiler.Builder.parse, [text.encode()], [b"long.mlir"]))
    assert not parsed


@pytest.mark.cpu_only
def test_a_process_exits_cleanly_after_an_interrupted_compilation():
    source = (
        "import sys; sys.path.insert(0, sys.argv[1]); from test_interrupts import *\n"
        "graph = Graph('slow', many_kernels, [f32(4)])\n"
        "with interrupted(): InferenceSession().load(graph)\n"
        "sys.exit(7)"
    )
    python("-c", source, os.path.dirname(__file__), status=7)


@pytest.mark.cpu_only
def test_a_child_that_is_forked_after_an_interrupt_can_use_the_graph():
    source = (
        "import sys; sys.path.insert(0, sys.argv[1]); from test_interrupts import *\n"
        "graph = Graph('slow', many_kernels, [f32(4)])\n"
        "with interrupted(): InferenceSession().load(graph)\n"
        "if os.fork(): sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))\n"
        "signal.alarm(60)\n"
        "sys.exit(7 if 'graph.exp' in str(graph) else 1)"
    )
    python("-c", source, os.path.dirname(__file__), status=7)
