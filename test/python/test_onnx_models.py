"""Real ONNX models against ONNX Runtime, each compiled once for all sizes."""

import re
import subprocess
import sys
import warnings

import numpy as np
import pytest

from ferrule.engine import InferenceSession
from harness import ROOT, call, compiles, python, sample, script

pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")
sys.path.append(str(ROOT / "examples"))
from embed_sentences import REPOSITORY, find_file  # noqa: E402

pytestmark = pytest.mark.cpu_only


def results(path, model, calls):
    """Ferrule's first result and ONNX Runtime's, for each call."""
    peer = onnxruntime.InferenceSession(path)
    names = [each.name for each in peer.get_inputs()]
    return [
        (call(model, *x)[0], peer.run(None, dict(zip(names, x, strict=True)))[0]) for x in calls
    ]


def tokens(batch, length):
    ids = np.random.default_rng(length).integers(1000, 2000, (batch, length))
    mask = np.ones_like(ids)
    mask[-1, length // 2 + 1 :] = 0
    return ids, mask, np.zeros_like(ids)


TEXTS = [tokens(1, 1), tokens(3, 17), tokens(2, 40)]


def minilm(name):
    pytest.importorskip("huggingface_hub")
    try:
        return find_file(REPOSITORY, f"onnx/{name}")
    except OSError as error:
        pytest.skip(f"MiniLM is not available: {error}")


def test_minilm_becomes_an_artifact_in_bounded_memory(tmp_path):
    path, artifact = minilm("model.onnx"), tmp_path / "minilm.fer"
    source = """
        import sys
        from ferrule._import_command import main
        assert main([sys.argv[1], "-o", sys.argv[2]]) == 0
        print(open("/proc/self/status").read())
    """
    (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", script(source, path, artifact))
    assert int(kibibytes) * 1024 < 3 * path.stat().st_size + 300e6
    pairs = results(path, InferenceSession().load(artifact), TEXTS)
    for actual, expected in pairs:
        np.testing.assert_allclose(actual, expected, atol=1e-4)

    files = [tmp_path / f"{name}.npy" for name in ("ids", "mask", "types", "states")]
    for file, array in zip(files, TEXTS[-1], strict=False):
        np.save(file, array)
    command = [
        ROOT / "build/bin/ferrule-run",
        artifact,
        "--input",
        *files[:3],
        "--output",
        files[3],
    ]
    run = subprocess.run(
        command, env={"LD_DEBUG": "files"}, capture_output=True, text=True, check=True
    )
    assert "libc.so" in run.stderr
    assert not re.search("libLLVM|libMLIR|libpython", run.stderr)
    np.testing.assert_allclose(np.load(files[3]), pairs[-1][1], atol=1e-4)


def test_quantised_minilm():
    path = minilm("model_quantized.onnx")
    with compiles(1):
        texts = [tokens(1 + length % 2, length) for length in range(1, 10)]
        pairs = results(path, InferenceSession().load(path), texts)
    # Now and then a last bit tips a rounding to 8 bits, as it does between the peer's own settings.
    errors = [np.linalg.norm(x - expected) / np.linalg.norm(expected) for x, expected in pairs]
    assert np.median(errors) < 1e-5
    assert max(errors) < 0.2


def test_the_example_finds_the_sentences_that_are_alike():
    minilm("model.onnx")
    pytest.importorskip("tokenizers")
    first = python(ROOT / "examples" / "embed_sentences.py").stdout.split()
    itself, alike, unrelated = map(float, first[:3])
    assert (itself, alike > 0.5, unrelated < 0.2) == (1, True, True)


def check_export(module, path, example, axes, calls):
    import torch

    names = [f"x{i}" for i in range(len(example))]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        arguments = tuple(map(torch.from_numpy, example))
        dynamic = dict.fromkeys(names, axes)
        torch.onnx.export(
            module.eval(), arguments, path, input_names=names, dynamic_axes=dynamic, dynamo=False
        )
    with compiles(1):
        for actual, expected in results(path, InferenceSession().load(path), calls):
            np.testing.assert_allclose(actual, expected, atol=1e-4)


def test_resnet18_from_pytorch(tmp_path):
    resnet = pytest.importorskip("timm").create_model("resnet18", zero_init_last=False)
    calls = [[sample("float32", 2, 3, 64, 64)], [sample("float32", 1, 3, 64, 64)]]
    check_export(resnet, tmp_path / "resnet.onnx", calls[0], {0: "batch"}, calls)


def test_gpt2_from_pytorch(tmp_path):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")

    class Logits(torch.nn.Module):
        def __init__(self):
            super().__init__()
            config = transformers.GPT2Config(n_layer=2, n_embd=64, n_head=4)
            self.model = transformers.GPT2LMHeadModel(config)

        def forward(self, ids, mask):
            return self.model(ids, attention_mask=mask, use_cache=False).logits

    calls = [text[:2] for text in TEXTS]
    check_export(Logits(), tmp_path / "gpt2.onnx", calls[1], {0: "batch", 1: "length"}, calls)
