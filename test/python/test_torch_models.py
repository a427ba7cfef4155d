"""Published models under `strict`, and a fixed share of PyTorch's OpInfo entries."""

import re

import pytest

from harness import ROOT, compiles, python

pytestmark = pytest.mark.cpu_only
torch = pytest.importorskip("torch")

from test_torch_compile import assert_close, fresh_start, strict  # noqa: E402, F401


@pytest.fixture(autouse=True)
def inference():
    with torch.no_grad():
        yield


def download(load, name, **options):
    try:
        return load(name, **options).eval()
    except OSError as error:
        pytest.skip(f"{name} is not available: {error}")


def test_gpt2():
    loader = pytest.importorskip("transformers").AutoModelForCausalLM
    model = download(loader.from_pretrained, "openai-community/gpt2")
    tokens = torch.tensor([[36235, 39141, 18765, 1143, 326, 9061, 561, 530, 1110, 1716]])
    with compiles(1):
        actual, expected = strict(model)(tokens), model(tokens)
    assert_close(actual.logits, expected.logits)
    assert_close(actual.past_key_values.layers[11].keys, expected.past_key_values.layers[11].keys)


def test_minilm_for_every_batch_and_length():
    loader = pytest.importorskip("transformers").AutoModel
    model = download(loader.from_pretrained, "sentence-transformers/all-MiniLM-L6-v2")
    compiled = strict(model, dynamic=True)
    with compiles(1):
        for shape in (2, 9), (3, 40):
            tokens, mask = torch.randint(1000, 9000, shape), torch.ones(shape, dtype=torch.long)
            mask[1, 5:] = 0
            assert_close(dict(compiled(tokens, mask)), dict(model(tokens, mask)))


def test_resnet():
    model = download(pytest.importorskip("timm").create_model, "resnet18.a1_in1k", pretrained=True)
    images = torch.randn(2, 3, 224, 224)
    with compiles(1):
        assert_close(strict(model)(images), model(images))


def test_a_share_of_opinfo():
    pytest.importorskip("expecttest")
    report = python(ROOT / "tools" / "opinfo.py", "--share", "1/16", "--samples", 3).stdout
    assert int(re.search(r"entries: passed (\d+)", report)[1]) >= 25
