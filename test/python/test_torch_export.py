"""Importing programs of torch.export."""

import numpy as np
import pytest

import ferrule
from ferrule.engine import InferenceSession
from harness import call

pytestmark = pytest.mark.cpu_only
torch = pytest.importorskip("torch")
nn, export, Dim = torch.nn, torch.export.export, torch.export.Dim

from ferrule.torch import from_exported  # noqa: E402


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected.detach().numpy(), atol=1e-5)


def test_from_one_file_to_another(tmp_path):
    model = nn.Sequential(
        nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.MaxPool2d(2), nn.Flatten(2)
    ).eval()
    sizes = {0: Dim("batch", max=8), 3: 2 * Dim("half", min=3, max=99)}
    program = export(model, (torch.randn(2, 3, 6, 8),), dynamic_shapes=[sizes])
    torch.export.save(program, tmp_path / "model.pt2")
    session = InferenceSession()
    session.load(from_exported(tmp_path / "model.pt2")).save(tmp_path / "model.fer")

    loaded = session.load(tmp_path / "model.fer")
    assert {"0.weight", "1.running_var"} <= set(loaded.weight_types)
    for batch, width in (1, 6), (5, 40):
        x = torch.randn(batch, 3, 6, width)
        assert_close(call(loaded, x)[0], model(x))
    for batch, width in (9, 6), (2, 4):
        with pytest.raises(ferrule.ShapeError):
            loaded(torch.randn(batch, 3, 6, width))


class Stateful(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(()))
        self.first, self.second = nn.Linear(3, 3, bias=False), nn.Linear(3, 3, bias=False)
        self.second.weight = self.first.weight

    def forward(self, x, scale, log):
        self.total += x[x > 0].sum()
        log[0] = self.total
        return {"y": self.second(self.first(x)) * scale, "z": x + torch.tensor([1.0, 2, 3])}


def test_buffers_and_inputs_that_change():
    model, x = Stateful(), torch.tensor([[1.0, -2, 3]])
    loaded = InferenceSession().load(from_exported(export(model, (x, 2, torch.zeros(2)))))
    assert sum(name.endswith("weight") for name in loaded.weight_types) == 1
    log, total = np.zeros(2, np.float32), np.zeros((), np.float32)
    for _ in range(2):
        y, z = call(loaded, x, log, total)
    assert (log.tolist(), total) == ([8, 0], 8)
    expected = model(x, 2, torch.zeros(2))
    assert_close(y, expected["y"])
    assert_close(z, expected["z"])


class Special(nn.Module):
    def forward(self, x):
        return x.lgamma() + torch.linalg.inv(x).cumprod(0).digamma()


def test_every_missing_op_is_listed():
    with pytest.raises(
        ferrule.UnsupportedError,
        match=r"(?s)test_torch_export.py.*lgamma.*_linalg_check_errors.*digamma",
    ):
        from_exported(export(Special(), (torch.eye(2),)))


def test_what_is_not_a_program(tmp_path):
    with pytest.raises(ferrule.DTypeError, match=r"torch.export.export, or a path, not Special"):
        from_exported(Special())
    with pytest.raises(ferrule.FileError, match="cannot read"):
        from_exported(tmp_path / "model.pt2")
    (tmp_path / "model.pt2").write_text("text")
    with pytest.raises(ferrule.FormatError, match=r"not a file of torch.export.save"):
        from_exported(tmp_path / "model.pt2")


class Calling(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x, *rest):
        return self.function(x, *rest)


def for_any_sizes(function, *examples, **options):
    sizes = torch.export.ShapesCollection()
    for x in torch.utils._pytree.tree_leaves(examples):
        sizes[x] = dict.fromkeys(range(x.ndim), Dim.AUTO)
    return export(Calling(function), examples, dynamic_shapes=sizes, **options)


@pytest.mark.parametrize("strict", [False, True])
def test_the_conditions_of_the_export_are_checked(tmp_path, strict):
    def choose(x, others):
        return x * 2 if x.shape[0] % 2 == 0 and x.shape[0] > others["y"].shape[0] else -x

    program = for_any_sizes(choose, torch.ones(4), {"y": torch.ones(3)}, strict=strict)
    torch.export.save(program, tmp_path / "model.pt2")
    for source in (program, tmp_path / "model.pt2"):
        loaded = InferenceSession().load(from_exported(source))
        assert call(loaded, torch.ones(6), torch.ones(5))[0].tolist() == [2] * 6
        for sizes, message in ((7, 3), "% 2"), ((6, 6), " > "):
            with pytest.raises(ferrule.ShapeError, match=f"exported for .*{message}"):
                loaded(*map(torch.ones, sizes))


def test_a_condition_that_cannot_be_followed_is_a_warning():
    program = export(Calling(abs), (torch.ones(2),))
    program._guards_code = ["L['x'].numel() > 1"]
    with pytest.warns(RuntimeWarning, match="goes unchecked: L"):
        from_exported(program)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x * x.shape[2] ** -0.5 + x.shape[1] / 2,
        lambda x: nn.functional.interpolate(x, size=5, mode="linear"),
        lambda x: nn.functional.interpolate(x, scale_factor=1.5),
        lambda x: x * (x.sum().item() * 2),
        lambda x: x * (x.long().min().item() + 1),
    ],
)
def test_arithmetic_on_numbers(function):
    loaded = InferenceSession().load(from_exported(for_any_sizes(function, torch.ones(2, 3, 4))))
    x = torch.arange(-20.0, 22).reshape(3, 2, 7) / 4
    assert_close(call(loaded, x)[0], function(x))


def test_assertions_on_data_are_kept():
    program = export(Calling(lambda i: nn.functional.one_hot(i, 3)), (torch.tensor([0, 1]),))
    loaded = InferenceSession().load(from_exported(program))
    assert call(loaded, torch.tensor([0, 2]))[0].tolist() == [[1, 0, 0], [0, 0, 1]]
    with pytest.raises(ferrule.ShapeError, match=r"test_torch_export.py.*smaller than num_classes"):
        loaded(torch.tensor([0, 5]))
