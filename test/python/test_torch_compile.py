"""torch.compile(backend="ferrule"), against eager PyTorch."""

import copy
import pickle
import warnings

import pytest

import ferrule
from harness import compiles, script

pytestmark = pytest.mark.cpu_only
torch = pytest.importorskip("torch")
nn, functional = torch.nn, torch.nn.functional

from ferrule.torch import FallbackWarning  # noqa: E402


@pytest.fixture(autouse=True)
def fresh_start():
    torch.compiler.reset()
    torch.manual_seed(0)


def strict(function, fusion=True, **options):
    settings = {"strict": True, "fusion": fusion}
    return torch.compile(function, backend="ferrule", fullgraph=True, options=settings, **options)


def assert_close(actual, expected, tolerance=1e-4, **options):
    torch.testing.assert_close(actual, expected, rtol=tolerance, atol=tolerance, **options)


def check(function, *inputs, compiled=None, **options):
    """The results, their strides, and the inputs afterwards are eager mode's."""
    copies = copy.deepcopy(inputs)
    assert_close(
        (compiled or strict(function, **options))(*inputs), function(*copies), check_stride=True
    )
    assert_close(inputs, copies)


def check_gradients(function, inputs, parameters=(), compiled=None):
    wanted = [*(x.requires_grad_() for x in inputs if x.is_floating_point()), *parameters]
    found = []
    for each in strict(function) if compiled is None else compiled, function:
        torch.manual_seed(1)
        result = each(*inputs)
        found.append([result, *torch.autograd.grad(result, wanted, torch.randn_like(result))])
    assert_close(*found)


def test_the_name_alone_finds_the_back_end_and_a_second_trace_finds_the_cache(tmp_path):
    source = """
        import os, sys, ferrule
        assert "torch" not in sys.modules
        import torch
        os.environ.update(FERRULE_CACHE_DIR=sys.argv[1], FERRULE_CACHE_SIZE="1M")
        for _ in range(2):
            torch.compiler.reset()
            print(torch.compile(lambda x: x * 2, backend="ferrule")(torch.ones(2)), ferrule.stats())
    """
    first, second = script(source, tmp_path).splitlines()
    assert first.startswith("tensor([2., 2.]) {'compiles': 1, 'cache_hits': 0")
    assert second.startswith("tensor([2., 2.]) {'compiles': 1, 'cache_hits': 1")


def test_a_hundred_sizes_compile_once():
    def function(x, y):
        joined = torch.cat([x, y[1:] * x.shape[0]])
        return functional.pad(joined, (0, 0, 1, 2)).softmax(0)[::2].flatten() + 1, x.shape[0] + 1

    compiled = strict(function, dynamic=True)
    with compiles(1):
        for count in range(5, 105):
            check(function, torch.randn(count, 3), torch.randn(count + 4, 3), compiled=compiled)
    for count in 1, 0:  # PyTorch traces these again
        check(function, torch.randn(count, 3), torch.randn(4, 3), compiled=compiled)


def test_numbers_that_change():
    def function(x, shift, scale):
        return torch.arange(shift, shift + 4) + x.sum() * scale * shift

    compiled = strict(function, dynamic=True)
    with compiles(1):
        for shift, scale in (5, 0.5), (-7, 2.25), (2**40, -3.0):
            check(function, torch.randn(3), shift, scale, compiled=compiled)


def test_a_stride_that_changes_is_traced_again():
    def function(x, weight, stride):
        return functional.conv1d(x, weight, stride=stride)[..., ::stride] + 1

    compiled = strict(function, dynamic=True)
    for stride in 2, 3:
        check(function, torch.randn(2, 3, 30), torch.randn(4, 3, 5), stride, compiled=compiled)


def test_sizes_that_depend_on_data():
    def function(x):
        kept = x[x > 0]
        return kept.exp()[:, None] * kept, x.nonzero().shape[0]

    compiled = strict(function)
    for x in torch.randn(9), torch.zeros(9), torch.eye(3)[0].repeat(3):
        assert_close(compiled(x), function(x))


def test_branches_and_loops():
    def function(x, limit):
        x = torch.cond(x.sum() > 0, lambda x: x.exp(), lambda x: x.flip(0).abs() + 1, (x,))
        return torch.while_loop(lambda y: y.max() < limit, lambda y: (y * x + 1,), (x.clone(),))

    compiled = strict(function, dynamic=True)
    with compiles(1):
        for x in torch.rand(3), -torch.rand(5):
            check(function, x, torch.tensor(50.0), compiled=compiled)


def test_a_dynamic_size_that_is_one(fusion):
    compiled = strict(lambda a, b: a.reshape(-1, 3) * b.reshape(-1, 3), fusion, dynamic=True)
    a, b = torch.tensor([1.0, 2, 3]), torch.tensor([1.0, 1, 1, 2, 2, 2])
    assert compiled(b, b + 1).tolist() == [[2, 2, 2], [6, 6, 6]]
    assert compiled(a, b).tolist() == compiled(b, a).tolist() == [[1, 2, 3], [2, 4, 6]]
    # PyTorch finds this while tracing, and names the sizes by its own expressions.
    with pytest.raises(RuntimeError, match=r"size of tensor a .* must match the size of tensor b"):
        compiled(b, torch.ones(9))


@pytest.mark.parametrize("leading", [(), (1, 1)])
def test_a_fully_masked_row(leading, fusion):
    def function(q, v, keep, scores):
        return functional.scaled_dot_product_attention(q, q, v, keep), scores.softmax(-1)

    v, inf = torch.tensor([[1.0, 2], [3, 4]]).expand(*leading, 2, 2), torch.inf
    keep, scores = torch.tensor([[True] * 2, [False] * 2]), torch.tensor([[-inf] * 3, [-inf, 0, 0]])
    attended, weights = strict(function, fusion)(torch.ones_like(v), v, keep, scores)
    assert attended.reshape(2, 2).tolist() == [[2, 3], [0, 0]]
    assert weights[0].isnan().all() and weights[1].tolist() == [0, 0.5, 0.5]


def test_inputs_that_are_not_contiguous(fusion):
    def function(transposed, gaps, repeated, image, target):
        target.copy_(transposed)
        return transposed + 1, gaps * repeated, functional.max_pool2d(image, 2).relu()

    x = torch.arange(6.0).reshape(2, 3).T
    image = torch.randn(2, 3, 4, 4).to(memory_format=torch.channels_last)
    inputs = x, torch.randn(9)[1::2], torch.randn(1).expand(4), image, torch.zeros(6, 4)[::2, 1:3]
    compiled = strict(function, fusion)
    check(function, *inputs, compiled=compiled)
    assert compiled(*inputs)[0].tolist() == [[1, 4], [2, 5], [3, 6]]


@pytest.mark.parametrize("count", [6, 10**6])
def test_updates_that_read_other_positions(count, fusion):
    x, y = torch.arange(float(count)), torch.arange(float(count))
    strict(lambda x, y: (x.add_(x.flip(0)), y.copy_(y.flip(0))), fusion)(x, y)
    assert (x == count - 1).all() and y.equal(torch.arange(count - 1.0, -1, -1))


def test_updates_through_views():
    def function(cache, new, position, matrix):
        before = cache.sum()
        cache[:, position] = new
        matrix.T[1].mul_(2)
        return before, cache[0], matrix.diagonal().add_(1)

    inputs = torch.zeros(2, 5), torch.randn(2, 2), torch.tensor([3, 1]), torch.randn(3, 3).T
    check(function, *inputs)
    _, row, _ = strict(function)(*inputs)
    assert row.data_ptr() == inputs[0].data_ptr()


def test_arguments_that_share_memory():
    def function(x, y):
        x.mul_(2)
        return x.sum() + y

    for first, second in (slice(4), slice(2, 6)), (slice(0, 8, 2), slice(1, 8, 2)):
        ours, theirs, compiled = torch.arange(8.0), torch.arange(8.0), strict(function)
        assert_close(compiled(ours[first], ours[second]), function(theirs[first], theirs[second]))
        assert_close(ours, theirs)
    # PyTorch does not trace again for an overlap that appears later.
    torch.compiler.reset()
    compiled(torch.ones(4), torch.ones(4))
    with pytest.raises(ferrule.ArgumentError, match=r"test_torch_compile.py.*must not overlap"):
        compiled(ours[:4], ours[2:6])


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float64, torch.int32, torch.uint8])
def test_promotion(dtype):
    def function(x, flags):
        return x * 0.3, x + 300, x / 2, x // 3, x == 2, x.sum(), x * flags, (x * 50).to(torch.int8)

    check(function, torch.arange(7).to(dtype), torch.arange(7) % 2 == 0)


def test_an_op_that_is_lacking_warns_once():
    def function(x):
        x.add_(1)
        return x.exp().lgamma().sin().lgamma() + x

    compiled = torch.compile(function, backend="ferrule")
    with pytest.warns(FallbackWarning, match="aten.lgamma") as caught:
        for count in 3, 4:
            check(function, torch.rand(count), compiled=compiled)
    (warning,) = [each for each in caught if each.category is FallbackWarning]
    assert (warning.filename, warning.lineno) == (__file__, function.__code__.co_firstlineno + 2)


def test_strict_lists_all_that_is_lacking():
    def function(x, index):
        return x.lgamma(), x.scatter_reduce(0, index, x, "prod"), x * 1j

    with pytest.raises(Exception, match="Ferrule lacks") as caught:
        strict(function)(torch.rand(2), torch.tensor([0, 0]))
    assert isinstance(caught.value.inner_exception, ferrule.UnsupportedError)
    for op in (
        "lgamma.default",
        "scatter_reduce.two (reduce='prod')",
        "mul.Tensor (the dtype torch.c",
    ):
        assert f"{__file__}:{function.__code__.co_firstlineno + 1}: aten.{op}" in str(caught.value)


def test_an_unknown_option():
    with pytest.raises(Exception, match=r"no options \['stricter'\]; it has \['strict'"):
        torch.compile(lambda x: x + 1, backend="ferrule", options={"stricter": True})(torch.ones(1))


@pytest.mark.parametrize("index", [3, -1])
def test_a_bad_index_names_the_line(index):
    def function(indices, table):
        return functional.embedding(indices, table)

    compiled, table = strict(function), torch.ones(3, 2)
    line = function.__code__.co_firstlineno + 1
    with pytest.raises(IndexError, match=rf"test_torch_compile.py:{line}:.*out of range.*size 3"):
        compiled(torch.tensor([index]), table)
    assert compiled(torch.tensor([2]), table).tolist() == [[1, 1]]


def test_dropout_draws_the_numbers_of_eager_mode():
    def function(x):
        x = functional.dropout(x, 0.0) + functional.dropout(x, 1.0)
        return functional.dropout(functional.dropout(x.T.exp(), 0.3).sin(), 0.6) + torch.rand(5)

    with warnings.catch_warnings(), compiles(2):
        warnings.simplefilter("ignore", FallbackWarning)
        compiled = torch.compile(function, backend="ferrule")
        check_gradients(function, [torch.randn(5, 8)], compiled=compiled)


class Transformer(nn.Module):
    def __init__(self, words=11):
        super().__init__()
        self.embedding, self.head = nn.Embedding(words, 16), nn.Linear(16, words)
        self.layer = nn.TransformerEncoderLayer(16, 2, 32, 0, "gelu", batch_first=True)

    def forward(self, tokens):
        mask = nn.Transformer.generate_square_subsequent_mask(tokens.shape[1])
        logits = self.head(self.layer(self.embedding(tokens), mask, is_causal=True))
        return functional.cross_entropy(logits[:, :-1].flatten(0, 1), tokens[:, 1:].flatten())


def test_gradients_of_a_transformer():
    model = Transformer()
    compiled = strict(model, dynamic=True)
    with compiles(2):
        for shape in (3, 7), (4, 9):
            check_gradients(model, [torch.randint(11, shape)], model.parameters(), compiled)


def test_gradients_of_attention_with_shared_heads():
    def function(q, k, v, bias):
        return functional.scaled_dot_product_attention(q, k, v, bias < 1, enable_gqa=True)

    inputs = [torch.randn(2, heads, length, 4) for heads, length in [(6, 3), (2, 5), (2, 5)]]
    check_gradients(function, [*inputs, torch.randint(2, (6, 3, 5))])


def test_training_a_convolutional_network():
    model = nn.Sequential(
        nn.Conv2d(3, 8, 3, stride=2, padding=1),
        nn.BatchNorm2d(8),
        nn.ReLU(),
        nn.MaxPool2d(3, 2, 1),
        nn.ConvTranspose2d(8, 4, 3, 2, 1, output_padding=1, groups=2),
        nn.AvgPool2d(3, 2, 1, ceil_mode=True, count_include_pad=False),
        nn.AdaptiveAvgPool2d(2),
    )
    twin, x = copy.deepcopy(model), torch.randn(2, 3, 15, 18)
    for each, call in (model, strict(model)), (twin, twin):
        call(x).square().sum().backward()
        torch.optim.SGD(each.parameters(), 0.1).step()
    assert_close(model.state_dict(), twin.state_dict())


def test_a_compiled_model_pickles():
    model, x = nn.Sequential(nn.Linear(3, 4), nn.Tanh()), torch.randn(2, 3)
    compiled = strict(model)
    expected = compiled(x)
    restored, launches = pickle.loads(pickle.dumps(compiled)), ferrule.stats()["launches"]
    assert_close(restored(x), expected)
    assert ferrule.stats()["launches"] > launches


def test_long_sums_are_as_accurate_as_eager_ones():
    def sums(x, ones, index):
        return x.cumsum(0)[-1], ones.new_zeros(2).scatter_add(0, index, ones)

    arguments = torch.full([10**6], 0.1), torch.ones(1000).bfloat16(), torch.zeros(1000).long()
    compiled = torch.compile(sums, backend="ferrule", options={"strict": True})
    torch.testing.assert_close(compiled(*arguments), sums(*arguments))
