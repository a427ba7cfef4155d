"""Embed sentences with an ONNX export of all-MiniLM-L6-v2, and print how alike they are."""

import argparse
import importlib
import sys
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

import ferrule
from ferrule.engine import InferenceSession, Model

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
MAX_TOKENS = 256
SENTENCES = [
    "A cat is sleeping on the sofa.",
    "The kitten naps on the couch.",
    "Interest rates rose again this quarter.",
]


def find_file(model: str, name: str) -> Path:
    """In the folder `model`, or else downloaded from that Hugging Face repository."""
    if Path(model).is_dir():
        return Path(model) / name

    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(model, name)
        return Path(cached if isinstance(cached, str) else hf_hub_download(model, name))
    except Exception as error:  # the hub's errors have no common base
        raise OSError(f"{model} is not a folder, and downloading it failed: {error}") from error


def tokenize(path: Path, sentences: list[str]) -> list[list[int]]:
    tokenizer: Any = importlib.import_module("tokenizers").Tokenizer.from_file(str(path))
    if hasattr(tokenizer, "compile"):  # from version 1.0
        tokenizer = tokenizer.compile()
    # The file asks for padding, whose id is 0.
    return [[t for t in tokenizer.encode(text).ids if t][:MAX_TOKENS] for text in sentences]


def embed(model: Model, sentences: list[list[int]]) -> npt.NDArray[np.float32]:
    """A unit vector for each list of tokens: the direction of their mean state."""
    tokens = np.zeros((len(sentences), max(map(len, sentences))), np.int64)
    for row, sentence in zip(tokens, sentences, strict=True):
        row[: len(sentence)] = sentence
    mask = tokens != 0
    (states,) = model.execute(tokens, mask.astype(np.int64), np.zeros_like(tokens))
    totals = (states.to_numpy() * mask[..., None]).sum(axis=1)
    return np.asarray(totals / np.linalg.norm(totals, axis=1, keepdims=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sentences", nargs="*", default=SENTENCES)
    parser.add_argument("--model", default=REPOSITORY, help="a folder or a Hugging Face name")
    parser.add_argument("--quantized", action="store_true", help="use the file with 8-bit weights")
    arguments = parser.parse_args()
    name = "onnx/model_quantized.onnx" if arguments.quantized else "onnx/model.onnx"
    try:
        model = InferenceSession().load(find_file(arguments.model, name))
        tokens = tokenize(find_file(arguments.model, "tokenizer.json"), arguments.sentences)
    except (OSError, ferrule.Error) as error:
        sys.exit(str(error))
    vectors = embed(model, tokens)
    for sentence, row in zip(arguments.sentences, vectors @ vectors.T, strict=True):
        print(*(f"{cosine:5.2f}" for cosine in row), "", sentence)


if __name__ == "__main__":
    main()
