"""The ONNX importer on small models, against ONNX Runtime."""

import os
import pickle
import pty
import subprocess

import numpy as np
import pytest
from safetensors.numpy import save_file

import ferrule
from ferrule.engine import InferenceSession
from harness import ROOT, call, compiles, floats, sample

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")
pytest.importorskip("ferrule.onnx")

BIN = ROOT / "build" / "bin"


def model_of(text, opset=18, **weights):
    header = f'<ir_version: 9, opset_import: ["" : {opset}, "own" : 1]>\n'
    model = onnx.parser.parse_model(header + text)
    model.graph.initializer.extend(onnx.numpy_helper.from_array(x, k) for k, x in weights.items())
    return model


def check(model, *calls, compilations=1):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    peer = onnxruntime.InferenceSession(model.SerializeToString(), options)
    with compiles(compilations):
        loaded = InferenceSession().load(ferrule.onnx.load(model))
        for arrays in calls:
            feeds = {x.name: np.asarray(a) for x, a in zip(peer.get_inputs(), arrays, strict=True)}
            for actual, expected in zip(
                call(loaded, *feeds.values()), peer.run(None, feeds), strict=True
            ):
                np.testing.assert_allclose(actual, expected, 1e-4, 1e-5, strict=True)


def normal(*shape, seed=0):
    return sample("float32", *shape, seed=seed)


def test_a_share_of_onnxs_node_tests():
    import onnx_node_tests

    counts, failures = onnx_node_tests.run(onnx_node_tests.cases()[::13])
    assert not failures
    assert counts["passed"] > 0.8 * counts.total()


def test_shape_arithmetic_stays_symbolic():
    model = model_of(
        """heads (float[batch, seq, 8] x, float[rows, seq] mask) => (float[batch, 2, ?] y) {
            zero = Constant<value_ints = [0]>()  one = Constant<value_ints = [1]>()
            two = Constant<value_ints = [2]>()  open = Constant<value_ints = [-1]>()
            shape = Shape(x)  batch = Gather(shape, zero)  seq = Slice(shape, one, two)
            width = Gather(shape, two)  half = Div(width, two)
            split = Concat<axis = 0>(batch, seq, two, half)  parts = Reshape(x, split)
            like = Concat<axis = 0>(open, seq)  unset = Equal(like, open)
            spread = Where(unset, one, like)  wide = Expand(mask, spread)
            known = Slice(positions, zero, seq)  total = Add(wide, known)
            axes = Constant<value_ints = [2, 3]>()  lifted = Unsqueeze(total, axes)
            scaled = Mul(parts, lifted)  turned = Transpose<perm = [0, 2, 1, 3]>(scaled)
            flat = Concat<axis = 0>(zero, two, open)  y = Reshape(turned, flat)
        }""",
        positions=normal(100),
    )
    check(model, *[(normal(b, n, 8), normal(b, n)) for b, n in [(1, 1), (3, 7), (2, 100)]])
    assert str(ferrule.onnx.load(model, dims={"batch": 4, "rows": 4})).count("sizes<4, seq, 8>") > 0
    with pytest.raises(
        ferrule.ArgumentError, match=r"no size 'bath'; it has \['batch', 'rows', 'seq'\]"
    ):
        ferrule.onnx.load(model, dims={"bath": 4})


RESHAPE = "g (float[n] x, int64[2] shape) => (float[?, ?] y) { y = Reshape(x, shape) }"


def test_a_shape_that_is_an_input_is_specialised_and_cached():
    calls = [(normal(6), [2, 3]), (normal(6), [3, -1]), (normal(12), [3, -1]), (normal(6), [2, 3])]
    check(model_of(RESHAPE), *calls, compilations=2)
    with pytest.raises(ferrule.ArgumentError, match="from the input 'shape'"):
        str(ferrule.onnx.load(model_of(RESHAPE)))
    assert "graph.reshape" in str(ferrule.onnx.load(model_of(RESHAPE), values={"shape": [3, -1]}))


def test_sizes_that_depend_on_data_compile_once():
    model = model_of("""g (float[n] x) => (float[?, 1] y) {
        zero = Constant<value_float = 0.0>()  one = Constant<value_ints = [1]>()
        positive = Greater(x, zero)  counted = Cast<to = 7>(positive)  k = ReduceSum(counted)
        best, where = TopK(x, k)  shape = Concat<axis = 0>(k, one)  y = Reshape(best, shape)
    }""")
    check(model, [floats([1, -1, 3])], [normal(20)])


def test_resizing_is_compiled_for_each_size_unless_it_repeats():
    text = "g (float[n, 1, h, w] x) => (float[?, ?, ?, ?] y) { y = Resize<mode = %s>(x, , scales) }"
    calls = [[normal(1, 1, 3, 4)], [normal(2, 1, 5, 2)]]
    check(model_of(text % '"nearest"', scales=floats([1, 1, 2, 3])), *calls)
    check(model_of(text % '"linear"', scales=floats([1, 1, 1.5, 2])), *calls, compilations=2)


def test_sizes_with_other_names_may_be_equal():
    text = "g (float[n, c] x, float[m] s) => (float[?, ?] y) { y = LayerNormalization(x, s) }"
    check(model_of(text), (normal(2, 3), normal(3)), (normal(2, 3, seed=1), normal(3)))


def test_a_branch_on_data():
    model = model_of(
        """g (float[n, 9] x, bool flag) => (float[n, 9] y) {
            y = If<then_branch = a () => (float[n, 9] p) { p = MatMul(x, w) },
                   else_branch = b () => (float[n, 9] q) { q = Neg(x) }>(flag)
        }""",
        w=normal(9, 9),
    )
    check(model, (normal(2, 9), True), (normal(3, 9), False))


LOOP = """g (float[3] x, int64 limit, bool go) => (float[?] last, float[?, ?] all) {
    last, all = Loop<body = step (int64 i, bool on, float[?] h)
            => (bool more, float[?] next, float[?] out) {
        %s
    }>(limit, go, x)
}"""


def test_a_loop_that_stops_on_data():
    body = """next = Add(h, h)  out = Sin(h)  top = ReduceMax<keepdims = 0>(next)
        bound = Constant<value_float = 100.0>()  more = Less(top, bound)"""
    check(model_of(LOOP % body), *[(floats([1, 2, 3]), limit, True) for limit in (2, 2**63 - 1)])


def test_a_loop_whose_state_grows_is_unrolled():
    body = "next = Concat<axis = 0>(h, x)  out = ReduceSum(h)  more = Identity(on)"
    check(model_of(LOOP % body), (normal(3), 3, True), (normal(3, seed=1), 3, True))


@pytest.mark.parametrize(("op", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
def test_recurrences_in_both_directions_with_lengths(op, gates):
    model = model_of(
        f"""g (float[steps, batch, 3] x, int32[batch] lengths)
                => (float[?, ?, ?, ?] y, float[?, ?, ?] h) {{
            y, h = {op}<direction = "bidirectional", hidden_size = 5>(x, w, r, b, lengths)
        }}""",
        w=normal(2, gates * 5, 3),
        r=normal(2, gates * 5, 5) / 2,
        b=normal(2, gates * 10),
    )
    check(model, (normal(6, 2, 3), np.int32([6, 2])), (normal(2, 1, 3), np.int32([1])))


def test_einsum_sequences_and_a_models_own_functions():
    model = model_of("""g (float[b, 4, 4] x, float[4, 3] w) => (float[?, ?] y, float[?, ?] z) {
            y = Einsum<equation = "...ii,ij,kj->k...">(x, w, w)
            rows = SplitToSequence<axis = 1, keepdims = 0>(x)
            at = Constant<value_int = -1>()  row = SequenceAt(rows, at)
            z = own.Leak<slope = 0.25>(row)
        }
        <domain: "own", opset_import: ["" : 18]>
        Leak <slope> (x) => (y) { y = LeakyRelu<alpha: float = @slope>(x) }""")
    check(model, (normal(2, 4, 4), normal(4, 3)), (normal(1, 4, 4), normal(4, 3)))


def test_long_integer_products_are_exact():
    model = model_of(
        "g (uint8[n, 1100] a) => (int32[n, 2] y) { y = MatMulInteger(a, b, , zero) }",
        b=np.full((1100, 2), [-128, 127], np.int8),
        zero=np.int8(127),
    )
    a = np.full((2, 1100), 255, np.uint8)
    a[1, 0] = 254
    (y,) = call(InferenceSession().load(ferrule.onnx.load(model)), a)
    assert y.tolist() == [[-255 * 255 * 1100, 0], [-255 * 255 * 1100 + 255, 0]]


def test_an_old_opset_is_converted_and_old_softmax_spans_the_later_axes():
    text = "g (float[2, 3, 4] x) => (float[2, 3, 4] y) { c = Clip<min = -0.5>(x)  y = Softmax(c) }"
    check(model_of(text, opset=9), [normal(2, 3, 4)])


def test_the_back_end():
    backend, node = ferrule.onnx.backend, onnx.helper.make_node("Sub", ["a", "b"], ["c"])
    assert backend.run_node(node, [floats([3]), floats([1])])["c"].tolist() == [2]
    assert backend.supports_device("CPU")
    assert not backend.supports_device("TPU")
    # A symbolic size that turns out to be 1 broadcasts.
    model = model_of("g (float[n] a, float[m] b) => (float[?] c) { c = Sub(a, b) }")
    assert backend.run_model(model, {"b": floats([1]), "a": floats([3, 4])})[0].tolist() == [2, 3]
    assert not backend.is_compatible(model_of("g (float[2, 2] a) => (float c) { c = Det(a) }"))


def test_one_error_lists_all_that_is_missing():
    model = model_of(
        """g (float[2, 2] x, string[1] s, bool c) => (float y, float8e4m3fn[2, 2] z, float r) {
        ["first"] d = Det(x)  ["second"] e = own.Mystery(d)  ["third"] z = Cast<to = 17>(x)
        ["fourth"] y = Det(e)  ["fifth"] p = Pad<mode = "mirror">(x, pads)
        r = If<then_branch = a () => (float u) { ["inner"] u = Unique(y) },
               else_branch = b () => (float v) { v = Neg(y) }>(c)
    }""",
        opset=19,
        pads=np.int64([1, 1, 1, 1]),
    )
    with pytest.raises(ferrule.UnsupportedError) as caught:
        ferrule.onnx.load(model)
    assert str(caught.value).splitlines() == [
        "g has unsupported ops or types:",
        "  type string: input 's'",
        "  type float8e4m3fn: output 'z', node 'third'",
        "  Det: node 'first', node 'fourth'",
        "  own.Mystery: node 'second'",
        "  Pad with the mode 'mirror': node 'fifth'",
        "  Unique: node 'inner'",
    ]


@pytest.mark.parametrize(
    ("nodes", "error", "message"),
    [
        ("y = MatMul(x, x)", ferrule.ShapeError, r"\(MatMul\): graph.matmul: inner sizes differ"),
        ("y = Add(x, nowhere)", ferrule.FormatError, "nothing before it defines 'nowhere'"),
        ("y = Add(x)", ferrule.FormatError, "cannot have 1 inputs"),
        ("y = Concat(x, x)", ferrule.FormatError, "lacks the attribute 'axis'"),
    ],
)
def test_a_mistake_names_its_node(nodes, error, message):
    with pytest.raises(error, match=f"^g: node 'culprit'.*{message}"):
        ferrule.onnx.load(model_of(f'g (float[2, 3] x) => (float y) {{ ["culprit"] {nodes} }}'))


def test_a_run_time_error_names_its_node():
    text = 'g (float[3] x, int64[100] i) => (float[?] y) { ["lookup"] y = Gather(x, i) }'
    model = InferenceSession().load(ferrule.onnx.load(model_of(text)))
    with pytest.raises(ferrule.BoundsError, match=r"^g\[lookup\]:1:"):
        model.execute(normal(3), np.arange(100))


WEIGHT = normal(10, 10)


@pytest.fixture
def saved(tmp_path):
    model = model_of(
        "g (float[batch, 10] x) => (float[batch, 10] y) { y = MatMul(x, w) }", w=WEIGHT
    )
    (tmp_path / "model").mkdir()
    path = tmp_path / "model" / "net.onnx"
    onnx.save(model, path, save_as_external_data=True, location="net.data", size_threshold=0)
    return path


def assert_multiplies(model):
    np.testing.assert_allclose(call(model, normal(2, 10))[0], normal(2, 10) @ WEIGHT, atol=1e-5)


def test_external_data(saved):
    assert_multiplies(InferenceSession().load(saved))
    data = saved.with_suffix(".data")
    data.write_bytes(data.read_bytes()[:-1])
    with pytest.raises(ferrule.FormatError, match=r"'net.data' is truncated"):
        ferrule.onnx.load(saved)
    data.unlink()
    with pytest.raises(ferrule.FileError, match=r"'net.data' is missing"):
        ferrule.onnx.load(saved)


@pytest.mark.parametrize(
    ("key", "value", "error", "message"),
    [
        ("length", "8", ferrule.FormatError, "damaged: it needs 400 bytes, and has 8"),
        ("offset", "-4", ferrule.FormatError, "damaged: .* at offset -4"),
        ("location", "itself", ferrule.FileError, "'itself' is missing"),
        ("location", "x" * 300, ferrule.FileError, "cannot read the data|is missing"),
    ],
    ids=["length", "offset", "link", "name"],
)
def test_external_data_that_is_described_wrongly(saved, key, value, error, message):
    saved.with_name("itself").symlink_to("itself")
    model = onnx.load(saved, load_external_data=False)
    model.graph.initializer[0].external_data.add(key=key, value=value)
    saved.write_bytes(model.SerializeToString())
    with pytest.raises(error, match=message):
        ferrule.onnx.load(saved)


def test_external_data_stays_in_the_models_folder(saved):
    outside = saved.with_suffix(".data").rename(saved.parent.parent / "net.data")
    saved.with_suffix(".data").symlink_to(outside)
    for location in ("net.data", "../net.data", str(outside)):
        model = onnx.load(saved, load_external_data=False)
        model.graph.initializer[0].external_data[0].value = location
        saved.write_bytes(model.SerializeToString())
        with pytest.raises(ferrule.FormatError, match="outside its folder"):
            ferrule.onnx.load(saved)


def test_a_file_is_named_for_what_it_is(saved):
    InferenceSession().load(saved).save(saved.with_suffix(".fer"))
    whole = saved.read_bytes()
    for content, message in [
        (whole[: len(whole) // 2], "truncated"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b"PK\x03\x04", "zip archive"),
        (saved.with_suffix(".fer").read_bytes(), "Ferrule artifact"),
        (b"hello", "not an ONNX model"),
        (b"", "empty"),
    ]:
        saved.write_bytes(content)
        with pytest.raises(ferrule.FormatError, match=f"net.onnx is .*{message}"):
            InferenceSession().load(saved)
    saved.with_suffix(".bin").write_bytes(whole)
    with pytest.raises(ferrule.FormatError, match="ONNX"):
        InferenceSession().load(saved.with_suffix(".bin"))


def command(capsys, *arguments):
    from ferrule._import_command import main

    return main(list(map(str, arguments))), capsys.readouterr().err


def test_the_command(saved, capsys):
    text, artifact = saved.with_suffix(".mlir"), saved.with_suffix(".fer")
    assert command(capsys, saved, "-o", text) == (0, "")
    assert_multiplies(InferenceSession().load(text, weights=saved.with_suffix(".safetensors")))
    assert command(capsys, saved, "-o", artifact, "--dim", "batch=2") == (0, "")
    assert InferenceSession().load(artifact).input_types[0].shape == (2, 10)
    assert_multiplies(InferenceSession().load(artifact))

    assert command(capsys, saved, "-o", text) == (0, "")
    assert saved.with_suffix(".safetensors").stat().st_mode == text.stat().st_mode
    status, message = command(capsys, saved, "-o", saved / "inside.mlir")
    assert (status, "cannot write" in message) == (1, True)

    model = model_of(RESHAPE)
    model.graph.input[0].name = "a\0b"
    onnx.save(model, saved)
    status, message = command(capsys, saved, "-o", artifact)
    assert (status, "null character" in message) == (1, True)

    onnx.save(model_of(RESHAPE), saved)
    status, message = command(capsys, saved, "-o", artifact)
    assert (status, "from the input 'shape'" in message) == (1, True)


def test_the_command_leaves_a_checkpoint_alone(saved, capsys):
    text, checkpoint = saved.with_suffix(".mlir"), saved.with_suffix(".safetensors")
    save_file({"precious": np.ones(3)}, checkpoint)
    before = checkpoint.read_bytes()
    status, message = command(capsys, saved, "-o", text)
    assert (status, "did not write" in message, text.exists()) == (1, True, False)
    onnx.save(model_of("f (float[2] x) => (float[2] y) { y = Neg(x) }"), saved)
    assert command(capsys, saved, "-o", text) == (0, "")
    assert checkpoint.read_bytes() == before


def test_a_model_that_is_specialised_for_each_call_does_not_pickle():
    with pytest.raises(ferrule.ArgumentError, match="specialize"):
        pickle.dumps(InferenceSession().load(ferrule.onnx.load(model_of(RESHAPE))))


def test_the_command_shows_progress_on_a_terminal(saved):
    reader, terminal = pty.openpty()
    arguments = [BIN / "ferrule-import", saved, "-o", saved.with_suffix(".fer")]
    subprocess.run(arguments, stderr=terminal, check=True, timeout=120)
    shown = os.read(reader, 4096)
    os.close(terminal)
    os.close(reader)
    assert b"importing node 1 of 1" in shown
    assert b"compiling" in shown


def test_the_command_takes_exported_programs(tmp_path, capsys):
    torch = pytest.importorskip("torch")
    layer, x = torch.nn.Linear(10, 10).requires_grad_(False), torch.ones(3, 10)
    program = torch.export.export(layer, (x,), dynamic_shapes=({0: torch.export.Dim("batch")},))
    torch.export.save(program, tmp_path / "net.pt2")
    arguments = tmp_path / "net.pt2", "-o", tmp_path / "net.fer"
    assert command(capsys, *arguments, "--dim", "input_0=3")[0] == 0
    model = InferenceSession().load(tmp_path / "net.fer")
    assert model.input_types[0].shape == (3, 10)
    np.testing.assert_allclose(call(model, x)[0], layer(x), atol=1e-5)
    assert "it has ['input_0']" in command(capsys, *arguments, "--dim", "rows=3")[1]
    for content, message in [
        (arguments[0].read_bytes()[:500], "truncated"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b"hello", "not a file of torch.export.save"),
    ]:
        arguments[0].write_bytes(content)
        assert message in command(capsys, *arguments)[1]


def test_on_a_gpu(saved, gpu):
    from ferrule.driver import Buffer

    (y,) = InferenceSession([gpu]).load(saved).execute(Buffer(normal(2, 10), gpu))
    assert y.device == gpu
    np.testing.assert_allclose(y.to_numpy(), normal(2, 10) @ WEIGHT, atol=1e-5)
