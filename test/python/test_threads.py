import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ferrule
from ferrule.engine import InferenceSession
from ferrule.graph import Graph
from ferrule.nn import Linear
from ferrule.tensor import Tensor
from harness import assert_same, build, call, compiles, f32, floats, script

THREADS = 4


def together(work):
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(work, range(THREADS)))


def test_each_thread_has_its_own_current_graph():
    barrier = threading.Barrier(THREADS, timeout=60)

    def work(number):
        with Graph(f"g{number}", input_types=[f32(1)]) as graph:
            barrier.wait()
            y = graph.inputs[0] + number
            barrier.wait()
            graph.output(y * 2)
        return InferenceSession().load(graph)(floats([1]))[0].item()

    assert together(work) == [2, 4, 6, 8]


def test_other_threads_stay_eager_while_one_builds():
    with Graph("g"):
        assert together(lambda number: (Tensor([1]) + number).item()) == [1, 2, 3, 4]


def test_threads_compile_and_print_one_graph():
    graph = Graph("g", lambda x: x * 2, [f32(1)])
    text = str(graph)

    def work(number):
        model = InferenceSession().load(graph)
        return model(floats([number]))[0].item(), str(graph)

    assert together(work) == [(2 * number, text) for number in range(THREADS)]


def test_threads_share_a_model_and_a_jitted_function():
    model, function = build(lambda x: x @ x, f32("n", "n")), ferrule.jit(lambda x: x + 1)

    def work(number):
        for size in (2, 200) * 10:
            x = np.full((size, size), number, np.float32)
            assert_same(call(model, x)[0], np.full_like(x, size * number**2))
            assert function(floats([number])).item() == number + 1

    with compiles(1):
        together(work)


@pytest.mark.cpu_only
def test_weights_change_while_others_call():
    layer, x = Linear(200, 200, bias=False), np.ones((200, 200), np.float32)
    layer.load_state_dict({"weight": x})
    compiled = layer.compile(f32(200, 200))

    def work(number):
        for step in range(30):
            if number == 0:
                layer.load_state_dict(
                    {"weight": np.frombuffer(bytes(x * step), "f").reshape(x.shape)}
                )
            assert np.unique(np.asarray(compiled(x))).size == 1

    together(work)
    assert np.asarray(compiled(x))[0, 0] == 200 * 29


def lets_others_run(work):
    """Whether a waiting thread gets the GIL, when only `work` can give it up."""
    go, ran, interval = threading.Event(), [], sys.getswitchinterval()
    thread = threading.Thread(target=lambda: (go.wait(), ran.append(True)))
    sys.setswitchinterval(1000)
    try:
        thread.start()
        go.set()
        for _ in range(200):
            if not ran:
                work()
        return bool(ran)
    finally:
        sys.setswitchinterval(interval)
        thread.join()


@pytest.mark.cpu_only
def test_long_work_releases_the_gil_and_short_work_keeps_it():
    graph = Graph("g", lambda x: x @ x, [f32("n", "n")])
    model, large, small = InferenceSession().load(graph), np.ones((700, 700), "f"), floats([[1]])
    assert lets_others_run(lambda: graph._trace.builder.compile(None, True, "auto", 32, True))
    assert lets_others_run(lambda: model(large))
    assert not lets_others_run(lambda: model(small))


@pytest.mark.cpu_only
def test_a_child_can_call_what_another_thread_was_tracing_or_compiling():
    source = """
        import os, signal, threading, time, warnings
        import numpy as np
        import ferrule
        import ferrule.functional as F

        warnings.simplefilter("ignore", DeprecationWarning)
        x, statuses = np.zeros(4, np.float32), []
        for delay in (0, 0.02, 0.05):
            traced = threading.Event()

            @ferrule.jit
            def count(x):
                for width in range(1, 40):
                    x = F.sum(x[:, None] + F.arange(width) * 0.0, axis=1) * 0 + width
                traced.set()
                time.sleep(0.005)
                return x

            thread = threading.Thread(target=count, args=[x])
            thread.start()
            traced.wait()
            time.sleep(delay)
            if not (child := os.fork()):
                signal.alarm(60)
                os._exit(count(x).tolist() != [39] * 4)
            thread.join()
            statuses.append(os.waitpid(child, 0)[1])
        print(statuses)
    """
    assert script(source) == "[0, 0, 0]\n"


@pytest.mark.cpu_only
def test_a_child_can_use_a_graph_that_another_thread_keeps_compiling():
    source = """
        import os, signal, threading, warnings
        import numpy as np
        from ferrule.engine import InferenceSession
        from ferrule.graph import Graph, TensorType

        warnings.simplefilter("ignore", DeprecationWarning)
        graph = Graph("square", lambda x: x * x, [TensorType("int32", ["n"])])
        statuses = []

        def squares():
            return InferenceSession().load(graph)(np.int32([2, 3]))[0].to_numpy().tolist()

        def keep_compiling():
            while len(statuses) < 10:
                squares()

        squares()
        threading.Thread(target=keep_compiling).start()
        while len(statuses) < 10:
            if not (child := os.fork()):
                signal.alarm(60)
                os._exit(squares() != [4, 9])
            statuses.append(os.waitpid(child, 0)[1])
        print(set(statuses))
    """
    assert script(source) == "{0}\n"


@pytest.mark.cpu_only
def test_a_fork_may_wait_for_a_lock_that_a_compiling_thread_holds():
    source = """
        import os, signal, threading, time, warnings
        import ferrule

        warnings.simplefilter("ignore", DeprecationWarning)
        signal.alarm(60)
        lock, forking = threading.Lock(), threading.Event()
        os.register_at_fork(before=lock.acquire)
        os.register_at_fork(before=forking.set)
        ferrule.jit(lambda x: x + 1)(1.0)

        def compile_and_release():
            forking.wait()
            print(ferrule.jit(lambda x: x * 2)(1.0).item(), flush=True)
            lock.release()

        lock.acquire()
        threading.Thread(target=compile_and_release).start()
        if not os.fork():
            os._exit(0)
    """
    assert script(source) == "2.0\n"
