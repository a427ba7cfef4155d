"""examples/gpt2.py against a forward pass in NumPy, with small random weights and the real ones."""

import dataclasses
import json
import runpy
import shutil
import textwrap
import types

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import ferrule
from harness import ROOT, compiles, python, script

EXAMPLE = ROOT / "examples" / "gpt2.py"
gpt2 = types.SimpleNamespace(**runpy.run_path(str(EXAMPLE)))

# "Alan Turing theorized that computers would one day become"
PROMPT = [36235, 39141, 18765, 1143, 326, 9061, 561, 530, 1110, 1716]


def numpy_logits(w, tokens, heads):
    """Every position's logits, in float64, with no cache."""

    def norm(x, name):
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
        return x * w[f"{name}.weight"] + w[f"{name}.bias"]

    def linear(x, name):
        return x @ w[f"{name}.weight"] + w[f"{name}.bias"]

    x = w["wte.weight"][tokens].astype(np.float64) + w["wpe.weight"][: len(tokens)]
    for layer in range(sum(name.endswith("ln_1.bias") for name in w)):
        h = f"h.{layer}"
        qkv = linear(norm(x, f"{h}.ln_1"), f"{h}.attn.c_attn").reshape(len(x), 3, heads, -1)
        scores = np.einsum("ihd,jhd->hij", qkv[:, 0], qkv[:, 1]) / np.sqrt(qkv.shape[-1])
        scores = np.exp(scores - scores.max(-1, keepdims=True)) * np.tri(len(x))
        mixed = np.einsum("hij,jhd->ihd", scores / scores.sum(-1, keepdims=True), qkv[:, 2])
        x = x + linear(mixed.reshape(x.shape), f"{h}.attn.c_proj")
        u = linear(norm(x, f"{h}.ln_2"), f"{h}.mlp.c_fc")
        u = 0.5 * u * (1 + np.tanh(np.sqrt(2 / np.pi) * (u + 0.044715 * u**3)))
        x = x + linear(u, f"{h}.mlp.c_proj")
    return norm(x, "ln_f") @ w["wte.weight"].T


def small_model(folder, **sizes):
    config = gpt2.Config(n_positions=12, n_embd=24, n_head=3, n_layer=2, **sizes)
    rng = np.random.default_rng(0)
    parameters = gpt2.GPT2(config).named_parameters()
    weights = {name: rng.normal(0, 0.3, x.shape).astype(np.float32) for name, x in parameters}
    save_file({f"transformer.{k}": x for k, x in weights.items()}, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(dataclasses.asdict(config)))
    return weights


def run_measured(source, *arguments):
    """The output of a program that is given the example's path, and its peak memory in bytes."""
    report = "\nprint(open('/proc/self/status').read().partition('VmHWM:')[2].split()[0], end='')"
    text, _, peak = script(textwrap.dedent(source) + report, EXAMPLE, *arguments).rpartition("\n")
    return text, int(peak) * 1024


@pytest.fixture(scope="module")
def folder():
    pytest.importorskip("huggingface_hub")
    try:
        return gpt2.find_model()
    except OSError as error:
        pytest.skip(f"GPT-2 is not available: {error}")


@pytest.mark.parametrize("all_logits", [False, True])
def test_any_split_of_the_text_gives_the_same_logits(tmp_path, all_logits, fusion):
    weights, tokens = small_model(tmp_path, vocab_size=50), list(range(3, 39, 3))
    expected = numpy_logits(weights, tokens, 3)
    with compiles(1):
        model = gpt2.GPT2.from_folder(tmp_path, all_logits=all_logits)
        decoder = gpt2.Decoder(model, fusion=fusion)
        for start, end in [(0, 5), (5, 6), (6, 7), (7, 12)]:
            wanted = expected[start if all_logits else end - 1 : end]
            np.testing.assert_allclose(decoder.feed(tokens[start:end]), wanted, atol=1e-4)
    with pytest.raises(ferrule.ShapeError, match=r"gpt2.py.*12"):
        decoder.feed([1])
    assert len(list(decoder.generate(tokens[:10]))) == 3


@pytest.mark.parametrize("storage", ["bfloat16", "int8"])
def test_narrow_weights_change_the_logits_a_little(tmp_path, storage):
    weights, tokens = small_model(tmp_path, vocab_size=50), list(range(3, 39, 3))
    decoder = gpt2.Decoder(gpt2.GPT2.from_folder(tmp_path).store_weights_as(storage))
    error = np.abs(decoder.feed(tokens) - numpy_logits(weights, tokens, 3)[-1]).max()
    assert 1e-4 < error < 0.05


def test_a_step_touches_only_the_used_part_of_the_cache():
    # Each part of this cache has 800 MB, so a copy would show in the resident memory.
    source = """
        import runpy, sys
        example = runpy.run_path(sys.argv[1])
        config = example["Config"](vocab_size=9, n_positions=2**21, n_embd=96, n_head=2, n_layer=2)
        model = example["GPT2"](config)
        model.wpe = example["Embedding"](16, 96)
        decoder = example["Decoder"](model)
        for tokens in ([1, 2, 3], [4], [5]):
            decoder.feed(tokens)
        for part in decoder.cache:
            assert part.to_numpy()[:, :6].any(2).tolist() == [[1, 1, 1, 1, 1, 0]] * 2
    """
    assert run_measured(source)[1] < 2**29


@pytest.mark.cpu_only
def test_real_logits_and_greedy_tokens(folder):
    with compiles(1):
        decoder = gpt2.Decoder(gpt2.GPT2.from_folder(folder))
        logits, tokens = [decoder.prefill(PROMPT)[-1]], []
        for _ in range(32):
            tokens.append(int(logits[-1].argmax()))
            logits.append(decoder.feed(tokens[-1:])[-1])
    # Attention is causal, so one pass over the whole text gives what each step should have seen.
    weights = load_file(folder / "model.safetensors")
    expected = numpy_logits(weights, PROMPT + tokens, 12)[len(PROMPT) - 1 :]
    assert tokens == expected[:32].argmax(-1).tolist()
    np.testing.assert_allclose(logits, expected, rtol=0, atol=1e-3)


@pytest.mark.cpu_only
def test_the_program_streams_text_in_bounded_memory(folder):
    pytest.importorskip("tokenizers")
    source = """
        import runpy, sys
        runpy.run_path(sys.argv.pop(1), run_name="__main__")
    """
    text, peak = run_measured(source, "猫 犬 猫 犬 猫 犬 猫", "--tokens", 12, "--model", folder)
    assert text.startswith("猫 犬 猫 犬 猫 犬 猫 犬 猫")
    assert "\N{REPLACEMENT CHARACTER}" not in text
    weights = sum(x.size * 4 for _, x in gpt2.GPT2(gpt2.Config()).named_parameters())
    assert peak < 2 * weights + 300e6


@pytest.mark.cpu_only
def test_the_programs_limits(folder, tmp_path):
    pytest.importorskip("tokenizers")
    small_model(tmp_path)
    assert "lacks tokenizer.json" in python(EXAMPLE, "--model", tmp_path, status=1).stderr
    shutil.copy(folder / "tokenizer.json", tmp_path)
    result = python(EXAMPLE, "", "--model", tmp_path)
    assert result.stdout.strip()
    assert "tokens/s; stopped at the model's limit of 12" in result.stderr
    assert "13 tokens" in python(EXAMPLE, "a" + " a" * 12, "--model", tmp_path, status=1).stderr
