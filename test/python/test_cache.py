"""The cache on disk. Tests that are about what a process loads start processes."""

import enum
import gc
import os
import shutil
import stat
import textwrap
import warnings

import numpy as np
import pytest

import devices
import ferrule
from ferrule import _runtime
from ferrule._cache import origin, store
from ferrule.engine import InferenceSession
from ferrule.graph import Graph, TensorType, ops
from harness import ROOT, assert_same, build, call, compiles, f32, floats, python, sample, script

pytestmark = pytest.mark.cpu_only

REPORT = """
maps = open("/proc/self/maps").read()
print("LLVM" if "libLLVM" in maps or "libferrule.so" in maps else "runtime", end=" ")
print(ferrule.stats()["compiles"])
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("FERRULE_CACHE_DIR", str(tmp_path / "a cache" / "é"))
    monkeypatch.delenv("FERRULE_CACHE_SIZE")
    monkeypatch.setattr(store, "_warned", set())
    yield tmp_path / "a cache" / "é"
    gc.collect(1)


def entries(folder):
    return sorted(folder.glob("*.ferrule"))


def run_program(path, source, *arguments, **options):
    """The lines that it prints. The last says what it loaded and how much it compiled."""
    path.write_text(textwrap.dedent(source) + REPORT)
    return python(path, *arguments, **options).stdout.splitlines()


def times(factor, **options):
    return call(build(lambda x: x * factor, f32(2), **options), floats([1, 2]))[0].tolist()


def test_a_second_process_runs_gpt2_without_llvm_and_names_the_current_lines(tmp_path):
    source = """
        import numpy as np
        import ferrule
        from gpt2 import GPT2, Config, Decoder

        model = GPT2(Config(vocab_size=50, n_positions=16, n_embd=32, n_head=2, n_layer=2))
        rng = np.random.default_rng(0)
        model.load_state_dict({k: rng.random(v.shape, "f") for k, v in model.named_parameters()})
        decoder = Decoder(model)
        print(decoder.prefill([1, 2, 3]).tolist(), decoder.feed([4]).tolist())
        try:
            decoder.feed([50])
        except ferrule.BoundsError as error:
            print(error)
    """
    example = (ROOT / "examples" / "gpt2.py").read_text()
    line = example[: example.index("x = self.wte(tokens)")].count("\n") + 1
    outputs = []
    for name, shift in ("first", 0), ("moved", 7):
        (tmp_path / name).mkdir()
        (tmp_path / name / "gpt2.py").write_text("\n" * shift + example)
        outputs.append(run_program(tmp_path / name / "main.py", source))
        assert outputs[-1][1].startswith(f"{tmp_path / name / 'gpt2.py'}:{line + shift}:")
    assert outputs[0][0] == outputs[1][0]
    assert [output[2] for output in outputs] == ["LLVM 1", "runtime 0"]


def test_every_front_end_is_served(tmp_path):
    onnx = pytest.importorskip("onnx")
    model = 'ir_version: 10, opset_import: ["": 20]> g (float[n] x) => (float[n] y) { y = Neg(x) }'
    onnx.save(onnx.parser.parse_model(f"<{model}"), tmp_path / "m.onnx")
    (tmp_path / "m.mlir").write_text(str(Graph("g", lambda x: x + 5, [f32("n")])))
    source = """
        import sys
        import numpy as np
        import ferrule
        import ferrule.functional as F
        import ferrule.lang as fl
        from ferrule.engine import InferenceSession
        from ferrule.tensor import Tensor

        @fl.op
        def double(out: fl.Out, x: fl.In):
            for i in fl.foreach(out.shape):
                out[i] = 2 * x[i]

        @ferrule.jit
        def clear(x):  # traced twice, since it assigns
            x[0] = 0

        x, y = np.float32([1, 2]), np.float32([3, 4])
        clear(y)
        results = [y.copy(), F.exp(Tensor(x) * 0)]
        results += [F.while_loop(lambda n: n < 9, lambda n: n * 2, 3)]
        results += [InferenceSession().load(path)(x)[0] for path in sys.argv[1:]]
        double(y, x)
        print([np.asarray(each).tolist() for each in (*results, y)])
    """
    files = tmp_path / "m.onnx", tmp_path / "m.mlir"
    values = "[[0.0, 4.0], [1.0, 1.0], 12, [-1.0, -2.0], [6.0, 7.0], [2.0, 4.0]]"
    assert run_program(tmp_path / "main.py", source, *files) == [values, "LLVM 7"]
    assert run_program(tmp_path / "main.py", source, *files) == [values, "runtime 0"]


def test_every_kind_of_op_can_be_kept():
    def function(x):
        y = ops.max_pool(ops.conv(x, x), (1,))[..., None][0, :, ops.argmax(x) * 0]
        return ops.sort(ops.cumulative_sum(ops.concat(ops.split(y, 1)), axis=0))

    with compiles(1):
        build(function, f32(1, 1, 4))
        build(function, f32(1, 1, 4))


def test_weights_are_no_part_of_the_key():
    x = sample("float32", 100)
    with compiles(1):
        for seed in 1, 2:
            weight = sample("float32", 100, seed=seed)
            assert_same(call(build(lambda x, w=weight: x * w, f32(100)), x)[0], x * weight)


def test_graphs_that_start_alike_are_told_apart():
    factors = [1, 1.0, True, 0.0, -0.0, 2, 2.5, np.int8(2), np.int32([2, 3]), np.int32([2, 4])]
    x = np.int32([1, 2])
    for count in len(factors), 0:
        with compiles(count):
            for factor in factors:
                model = build(lambda x, by=factor: ops.abs(x) * by, TensorType("int32", [2]))
                result, expected = call(model, x)[0], x * factor
                assert result.tolist() == expected.tolist()
                assert result.dtype.kind == expected.dtype.kind
                assert np.signbit(result).tolist() == np.signbit(expected).tolist()


def test_options_variables_the_cpu_and_plugins_are_part_of_the_key(monkeypatch):
    with compiles(4):
        for options in [{}, {"fusion": False}, {"index_width": 64}, {"reroll": False}] * 2:
            assert times(3, **options) == [3, 6]
    with compiles(1):
        for name in "FERRULE_SYNC", "FERRULE_TF32":
            monkeypatch.setenv(name, "0")
            times(3)
    monkeypatch.setattr(origin, "host", lambda: "another CPU")
    with compiles(1):
        times(3)
    monkeypatch.setattr(origin, "_plugins", {})
    plugin = devices.BUILD / "test" / "lib" / "points.so"
    with origin.adding_plugin(os.fsencode(plugin)):
        assert plugin.exists()
    with compiles(1):
        times(3)


def test_another_build_of_the_compiler_starts_afresh(tmp_path):
    source = "import ferrule; print((ferrule.tensor.Tensor([1]) + 1).item())"
    assert run_program(tmp_path / "main.py", source) == ["2", "LLVM 1"]
    copy = tmp_path / "lib" / "libferrule.so"
    copy.parent.mkdir()
    shutil.copy(devices.BUILD / "lib" / "libferrule.so", copy)
    settings = {**os.environ, "LD_LIBRARY_PATH": str(copy.parent)}
    assert run_program(tmp_path / "main.py", source, env=settings) == ["2", "runtime 0"]
    build_id = bytes.fromhex(_runtime.build_of_file(os.fsencode(copy)))
    copy.write_bytes(copy.read_bytes().replace(build_id, build_id[::-1]))
    assert run_program(tmp_path / "main.py", source, env=settings) == ["2", "LLVM 1"]


def graph_at(file, blank_lines, device=None):
    names = {"ops": ops}
    source = (
        "def f(x, i):\n y = ops.exp(x)[i]\n" + "\n" * blank_lines + " return y.sum() + x[i - 1]"
    )
    exec(compile("\n" * blank_lines + source, file, "exec"), names)
    types = [TensorType("float32", ["n"], device), TensorType("int64", ["m"], device)]
    return Graph("g", names["f"], types)


def test_moved_code_is_the_same_as_if_it_were_compiled_there(tmp_path, monkeypatch):
    session = InferenceSession()
    with compiles(1):
        session.load(graph_at("old.py", 0))
        session.load(graph_at('new "ü".py', 1)).save(tmp_path / "moved.fer")
    monkeypatch.setenv("FERRULE_CACHE_SIZE", "0")
    fresh = session.load(graph_at('new "ü".py', 1))
    fresh.save(tmp_path / "fresh.fer")
    assert 'new "ü".py:5: ' in fresh.explain_widths()
    assert (tmp_path / "moved.fer").read_bytes() == (tmp_path / "fresh.fer").read_bytes()


def test_gpu_code_is_for_its_chips_and_its_lines(gpu, monkeypatch):
    session = InferenceSession()
    with compiles(2):
        for lines in 0, 1, 0, 1:
            session.load(graph_at("net.py", lines, gpu))
    monkeypatch.setattr(origin, "gpus", lambda: ("sm_120",))
    with compiles(1):
        session.load(graph_at("net.py", 0, gpu))


def test_a_recalled_graph_prints_and_refuses_as_a_new_one_does():
    def attempt():
        with Graph("g", input_types=[f32(2, 3)]) as graph:
            x = graph.inputs[0] + 1
            with pytest.raises(ferrule.ShapeError, match=r"test_cache\.py:\d+") as caught:
                x @ x
            graph.output(x * 2)
        result = InferenceSession().load(graph)(np.ones((2, 3), "f"))[0].to_numpy().tolist()
        return str(caught.value), graph.to_text(locations=True), result

    with compiles(1):
        first, second = attempt(), attempt()
    assert first == second


def test_an_argument_that_cannot_be_stored_only_costs_the_cache():
    class Factor(enum.IntEnum):
        TWO = 2

    assert [times(Factor.TWO), times(Factor.TWO)] == [[2, 4]] * 2


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-9], lambda data: data[:-9] + b"\xff" + data[-8:]],
    ids=["empty", "cut", "changed"],
)
def test_damaged_entries_are_rebuilt(folder, damage):
    times(3)
    for entry in entries(folder):
        entry.write_bytes(damage(entry.read_bytes()))
    for count in 1, 0:
        with compiles(count):
            assert times(3) == [3, 6]


def test_an_entry_under_the_name_of_another_is_no_hit(folder):
    cache = store.current_store()
    cache.put("one", 1)
    (first,) = entries(folder)
    cache.put("two", 2)
    (second,) = set(entries(folder)) - {first}
    shutil.copy(first, second)
    assert (cache.get("one"), cache.get("two")) == (1, None)


def test_the_least_recently_used_entries_go_and_other_files_stay(folder, monkeypatch):
    monkeypatch.setenv("FERRULE_CACHE_SIZE", "200k")
    cache, value = store.current_store(), bytes(15_000)
    cache.put("favourite", value)
    (folder / "notes.txt").write_text("mine")
    for number in range(60):
        for entry in entries(folder):  # the clock of a file system is coarse
            os.utime(entry, (0, entry.stat().st_mtime - 1))
        assert cache.get("favourite") == value
        cache.put(number, value)
        assert sum(entry.stat().st_size for entry in entries(folder)) <= 200 * 1024
    cache.put("too large", bytes(300_000))
    assert [cache.get(key) for key in (0, 59, "too large")] == [None, value, None]
    assert (folder / "notes.txt").read_text() == "mine"


def test_the_folder_is_private_and_follows_xdg(tmp_path, monkeypatch):
    monkeypatch.delenv("FERRULE_CACHE_DIR")
    monkeypatch.setenv("HOME", str(tmp_path))
    for setting, place in (str(tmp_path / "xdg"), "xdg"), ("relative", ".cache"):
        monkeypatch.setenv("XDG_CACHE_HOME", setting)
        times(3)
        made = tmp_path / place / "ferrule"
        assert stat.S_IMODE(made.stat().st_mode) == 0o700
        assert {stat.S_IMODE(entry.stat().st_mode) for entry in entries(made)} == {0o600}


def test_a_size_of_zero_turns_it_off_and_nonsense_is_refused(folder, monkeypatch):
    monkeypatch.setenv("FERRULE_CACHE_SIZE", "0")
    with compiles(2):
        assert times(3) == times(3)
    assert not folder.exists()
    monkeypatch.setenv("FERRULE_CACHE_SIZE", "lots")
    with pytest.raises(ferrule.ArgumentError, match="FERRULE_CACHE_SIZE is a size such as"):
        times(3)


def give_away(path):
    if os.geteuid() != 0:
        pytest.skip("only root can give a file away")
    os.chown(path, 12345, -1)


@pytest.mark.parametrize(
    "expose",
    [lambda path: path.chmod(0o720), lambda path: path.chmod(0o1702), give_away],
    ids=["group", "others", "owner"],
)
def test_what_others_can_write_to_is_not_trusted(folder, expose):
    times(3)
    for entry in entries(folder):
        expose(entry)
    with compiles(1):
        times(3)
    expose(folder)
    with compiles(2), pytest.warns(RuntimeWarning, match="another user can write") as caught:
        assert times(3) == times(3) == [3, 6]
    assert [each.filename for each in caught if "cache" in str(each.message)] == [
        str(ROOT / "test" / "python" / "harness.py")
    ]


def test_a_folder_that_cannot_be_made_costs_a_warning(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    for path, reason in (tmp_path / "file", "Not a directory"), ("/proc/ferrule", "cannot create"):
        monkeypatch.setenv("FERRULE_CACHE_DIR", str(path))
        with pytest.warns(RuntimeWarning, match=reason):
            assert times(3) == [3, 6]
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            assert times(4) == [4, 8]


def test_a_full_disk_costs_a_warning_and_leaves_no_part_of_a_file(folder):
    source = """
        import resource
        from ferrule._cache.store import current_store

        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        current_store().put("key", bytes(5000))
    """
    assert "cannot write to the cache" in python("-c", textwrap.dedent(source)).stderr
    assert [path.name for path in folder.iterdir()] == ["ferrule-tally"]


def test_many_processes_share_one_cache(tmp_path):
    source = """
        import os, sys, warnings
        import numpy as np
        import ferrule
        from ferrule import _compiler  # once, to save time

        def start(gate, most_compiles):
            if child := os.fork():
                return child
            os.read(gate, 1)
            result = ferrule.jit(lambda x: x * 2 + 1)(np.arange(3)).tolist()
            os._exit(result != [1, 3, 5] or ferrule.stats()["compiles"] > most_compiles)

        warnings.simplefilter("error", RuntimeWarning)
        statuses = []
        for number in range(20):
            os.environ["FERRULE_CACHE_DIR"] = f"{sys.argv[1]}/{number}/cache"
            for count, most_compiles in (8, 1), (1, 0):
                gate, opener = os.pipe()
                children = [start(gate, most_compiles) for _ in range(count)]
                os.write(opener, bytes(count))
                statuses += [os.waitpid(child, 0)[1] for child in children]
        print(statuses.count(0))
    """
    assert script(source, tmp_path) == "180\n"
    assert not list(tmp_path.glob("*/cache/*.ferrule.*"))


def test_flags_with_equal_bytes_are_told_apart():
    for flag, expected in (np.float16(-0.0), [1, 2]), (np.int16(-32768), [2, 1]):
        model = build(lambda x, flag=flag: ops.sort(x, descending=flag), f32(2))
        assert call(model, floats([1, 2]))[0].tolist() == expected
