"""Generate text with GPT-2. One compilation serves the prompt and every step after it.

    python examples/gpt2.py "The capital of France is"

It needs the `gpt2` extra, and downloads 550 MB unless --model names a local folder.
"""

from __future__ import annotations

import argparse
import functools
import importlib
import json
import math
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

import ferrule
import ferrule.functional as F
from ferrule.driver import Buffer, load_safetensors
from ferrule.dtype import DType
from ferrule.graph import BufferType, Dim, TensorType
from ferrule.nn import Embedding, LayerNorm, Module, parameter
from ferrule.tensor import Tensor

REPOSITORY = "openai-community/gpt2"
FILES = ("config.json", "tokenizer.json", "model.safetensors")
STORAGES = ("float32", "bfloat16", "int8")
GROUP = 64  # int8 weights of one column that share a scale


@dataclass(frozen=True)
class Config:
    vocab_size: int = 50257
    n_positions: int = 1024
    n_embd: int = 768
    n_head: int = 12
    n_layer: int = 12
    layer_norm_epsilon: float = 1e-5
    eos_token_id: int = 50256

    @classmethod
    def read(cls, path: Path) -> Config:
        settings = json.loads(path.read_text(encoding="utf-8"))
        return cls(**{f.name: settings[f.name] for f in fields(cls) if f.name in settings})


class Matrix(Module):
    """The right factor of a product, [in, out]. Stored in fewer bits, it is read sooner."""

    def __init__(self, weight: Tensor, storage: str) -> None:
        values, device = np.asarray(weight, np.float32), weight.device
        self.dtype, self.scales = weight.dtype, None
        if storage == "int8":
            groups = values.reshape(-1, math.gcd(len(values), GROUP), values.shape[1])
            scales = np.abs(groups).max(axis=1, keepdims=True).clip(min=1e-30) / 127
            self.scales = Tensor(scales, dtype=self.dtype, device=device)
            values = np.rint(groups / scales)
        self.values = Tensor(values.astype(DType[storage].to_numpy(), order="C"), device=device)

    def forward(self, x: Tensor) -> Tensor:
        weight = F.cast(self.values, self.dtype)
        if self.scales is not None:
            weight = (weight * self.scales).reshape(x.shape[-1], -1)
        return x @ weight


class Projection(Module):
    """A linear layer in the checkpoint's [in, out] layout, so that loading copies nothing."""

    def __init__(self, in_dim: int, out_dim: int) -> None:
        self.weight = parameter((in_dim, out_dim), lambda rng, shape: rng.normal(0, 0.02, shape))
        self.bias = parameter((out_dim,), lambda rng, shape: 0)
        self.narrow: Matrix | None = None

    def forward(self, x: Tensor) -> Any:
        return (self.narrow(x) if self.narrow else x @ self.weight) + self.bias


class Attention(Module):
    def __init__(self, config: Config) -> None:
        self.heads = config.n_head
        self.c_attn = Projection(config.n_embd, 3 * config.n_embd)
        self.c_proj = Projection(config.n_embd, config.n_embd)

    def forward(
        self, x: Tensor, keys: Tensor, values: Tensor, past: int | Dim, mask: Tensor
    ) -> Any:
        seq, width = x.shape
        q, k, v = (
            part.reshape(seq, self.heads, width // self.heads).transpose(1, 0, 2)
            for part in F.split(self.c_attn(x), 3, axis=-1)
        )
        end = past + seq
        keys[..., past:end, :] = k
        values[..., past:end, :] = v
        mixed = F.scaled_dot_product_attention(q, keys[..., :end, :], values[..., :end, :], mask)
        return self.c_proj(mixed.transpose(1, 0, 2).reshape(seq, width))


class FeedForward(Module):
    def __init__(self, config: Config) -> None:
        self.c_fc = Projection(config.n_embd, 4 * config.n_embd)
        self.c_proj = Projection(4 * config.n_embd, config.n_embd)

    def forward(self, x: Tensor) -> Any:
        return self.c_proj(F.gelu(self.c_fc(x), approximate="tanh"))


class Block(Module):
    def __init__(self, config: Config) -> None:
        self.ln_1 = LayerNorm(config.n_embd, config.layer_norm_epsilon)
        self.attn = Attention(config)
        self.ln_2 = LayerNorm(config.n_embd, config.layer_norm_epsilon)
        self.mlp = FeedForward(config)

    def forward(
        self, x: Tensor, keys: Tensor, values: Tensor, past: int | Dim, mask: Tensor
    ) -> Any:
        x = x + self.attn(self.ln_1(x), keys, values, past, mask)
        return x + self.mlp(self.ln_2(x))


class GPT2(Module):
    def __init__(self, config: Config, *, all_logits: bool = False) -> None:
        self.config, self.all_logits = config, all_logits
        self.wte = Embedding(config.vocab_size, config.n_embd)
        self.wpe = Embedding(config.n_positions, config.n_embd)
        self.h = [Block(config) for _ in range(config.n_layer)]
        self.ln_f = LayerNorm(config.n_embd, config.layer_norm_epsilon)
        self.head: Matrix | None = None

    @classmethod
    def from_folder(cls, folder: Path, *, all_logits: bool = False) -> GPT2:
        model = cls(Config.read(folder / "config.json"), all_logits=all_logits)
        stored = load_safetensors(folder / "model.safetensors")
        # Checkpoints also hold causal masks, and some have a prefix and a copy of wte.
        renamed = {name.removeprefix("transformer."): value for name, value in stored.items()}
        names = dict(model.named_parameters())
        model.load_state_dict({name: renamed[name] for name in renamed if name in names})
        return model

    def store_weights_as(self, storage: str) -> GPT2:
        """Keep the products' weights in one of STORAGES. The arithmetic stays as it is."""
        if storage != "float32":
            self.head = Matrix(self.wte.weight.T, storage)
            for block in self.h:
                for layer in block.attn.c_attn, block.attn.c_proj, block.mlp.c_fc, block.mlp.c_proj:
                    layer.narrow = Matrix(layer.weight, storage)
        return self

    def forward(self, tokens: Tensor, position: Tensor, *cache: Tensor) -> Any:
        """The logits after `tokens`, which follow the `position` tokens that the cache holds."""
        past = F.bind_size(position, "past")
        end = past + tokens.shape[0]
        F.bound_size(end, max=self.config.n_positions)
        positions = F.arange(past, end)
        mask = F.arange(end) <= positions[:, None]
        x = self.wte(tokens) + self.wpe(positions)
        for block, keys, values in zip(self.h, cache[::2], cache[1::2], strict=True):
            x = block(x, keys, values, past, mask)
        x = self.ln_f(x if self.all_logits else x[-1][None])
        return self.head(x) if self.head else x @ self.wte.weight.T


class Decoder:
    """A compiled GPT2 with its KV cache, which each call updates in place."""

    def __init__(self, model: GPT2, **options: Any) -> None:
        self.config = config = model.config
        shape = (config.n_head, config.n_positions, config.n_embd // config.n_head)
        dtype, self.device = model.wte.weight.dtype, model.wte.weight.device
        self.cache = [Buffer.zeros(shape, dtype, self.device) for _ in range(2 * config.n_layer)]
        self.length = 0
        self.compiled = model.compile(
            TensorType(DType.int64, [Dim("seq", max=config.n_positions)], self.device),
            TensorType(DType.int64, []),  # on the host, where sizes are worked out
            *[BufferType(dtype, shape, self.device)] * len(self.cache),
            **options,
        )

    def feed(self, tokens: Sequence[int]) -> npt.NDArray[Any]:
        """Append tokens. Gives logits, whose last row scores the next token."""
        placed = Buffer.from_numpy(np.asarray(tokens, np.int64)).to(self.device)
        logits = self.compiled(placed, self.length, *self.cache)
        self.length += len(tokens)
        return np.asarray(logits)

    def prefill(self, tokens: Sequence[int]) -> npt.NDArray[Any]:
        """Forget the text so far, and feed a new one."""
        self.length = 0
        return self.feed(tokens)

    def generate(
        self, prompt: Sequence[int], temperature: float = 0, seed: int | None = None
    ) -> Iterator[int]:
        """Tokens after `prompt`, until the context is full. They are greedy at temperature 0."""
        rng = np.random.default_rng(seed)
        logits = self.prefill(prompt)
        while True:
            scores = logits[-1]
            if temperature:
                scores = scores + temperature * rng.gumbel(size=scores.shape)
            token = int(scores.argmax())
            yield token
            if self.length == self.config.n_positions:
                return
            logits = self.feed([token])


def find_model(name: str = REPOSITORY) -> Path:
    """A folder with FILES: `name` itself, or a download of that Hugging Face repository."""
    if Path(name).is_dir():
        if missing := [file for file in FILES if not (Path(name) / file).is_file()]:
            raise FileNotFoundError(f"{name} lacks {', '.join(missing)}")
        return Path(name)

    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    paths = [try_to_load_from_cache(name, file) for file in FILES]
    if not all(isinstance(path, str) for path in paths):
        try:
            paths = [hf_hub_download(name, file) for file in FILES]
        except Exception as error:  # the hub's errors have no common base
            raise OSError(f"{name} is not a folder, and downloading it failed: {error}") from error
    return Path(str(paths[0])).parent


def load_tokenizer(path: Path) -> tuple[Any, Callable[[int], str | None]]:
    """A tokenizer, and a function that turns each new token into text.

    A character may span tokens; that function holds it back until it is whole.
    """
    tokenizers = importlib.import_module("tokenizers")
    tokenizer = tokenizers.Tokenizer.from_file(str(path))
    if not hasattr(tokenizer, "compile"):  # before version 1.0
        return tokenizer, functools.partial(tokenizers.decoders.DecodeStream().step, tokenizer)
    tokenizer = tokenizer.compile()
    return tokenizer, tokenizer.decode_stream().step


def run(arguments: argparse.Namespace) -> None:
    folder = find_model(arguments.model)
    tokenizer, decode = load_tokenizer(folder / "tokenizer.json")
    config = Config.read(folder / "config.json")
    # GPT-2 was trained with this token between documents.
    prompt = tokenizer.encode(arguments.prompt).ids or [config.eos_token_id]
    if len(prompt) > config.n_positions:
        sys.exit(f"the prompt has {len(prompt)} tokens; the model's limit is {config.n_positions}")

    start = time.perf_counter()
    decoder = Decoder(GPT2.from_folder(folder).store_weights_as(arguments.weights))
    times = [time.perf_counter()]

    print(arguments.prompt, end="", flush=True)
    tokens = decoder.generate(prompt, arguments.temperature, arguments.seed)
    for _, token in zip(range(arguments.tokens), tokens, strict=False):
        times.append(time.perf_counter())
        if token == config.eos_token_id:
            break
        print(decode(token) or "", end="", flush=True)
    print(flush=True)

    report = [f"loaded and compiled in {times[0] - start:.2f} s"]
    if len(times) > 1:
        report.append(f"{len(prompt)} prompt tokens in {times[1] - times[0]:.2f} s")
    if len(times) > 2:
        report.append(f"{(len(times) - 2) / (times[-1] - times[1]):.1f} tokens/s")
    if decoder.length == config.n_positions:
        report.append(f"stopped at the model's limit of {config.n_positions} tokens")
    print("; ".join(report), file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description="Generate text with GPT-2.")
    parser.add_argument("prompt", nargs="?", default="")
    parser.add_argument("--model", default=REPOSITORY, help="a folder or a Hugging Face name")
    parser.add_argument(
        "--weights", choices=STORAGES, default="float32", help="fewer bits decode faster"
    )
    parser.add_argument("--tokens", type=int, default=64, help="how many to generate at most")
    parser.add_argument("--temperature", type=float, default=0, help="0, the default, is greedy")
    parser.add_argument("--seed", type=int, help="for sampling")
    arguments = parser.parse_args()
    if any("\ud800" <= character <= "\udfff" for character in arguments.prompt):
        parser.error("the prompt is not valid text in this terminal's encoding")
    try:
        run(arguments)
    except ModuleNotFoundError as error:
        sys.exit(f"{error}; install Ferrule's gpt2 extra")
    except (ferrule.Error, OSError, json.JSONDecodeError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
