"""Rows for GPT-2 with weights in fewer bits, against Ferrule's own float32."""

from __future__ import annotations

from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from measure import interleave, time_calls
from rows import Bench, Row, Samples
from workloads import DECODED_TOKENS

# Written for this purpose, so that no model has it by heart.
TEXT = """
The ferry left the harbour a little after six, when the light was still grey and the market stalls
were only half built. Most of the passengers knew each other. They worked at the cannery or the
school on the far side of the bay, and they had long ago settled who sat by the window and who stood
near the engine, where it was warm. In winter the crossing took forty minutes, and in summer nearly
an hour, because the pilot had to steer around the boats of visitors who did not understand the
tide. For years the council had talked about a bridge. Engineers came with instruments, measured the
depth of the channel, and went away to write reports. Each report said that a bridge was possible,
that it would be expensive, and that more study was needed. Meanwhile the price of diesel rose, the
old boat was repainted twice, and the children who had first heard about the plan grew up and found
jobs in the city. Some of them came back. They said that they had missed the sound of the water
against the hull, and the short time each morning in which nobody could ask them to do anything.
"""


@cache
def _decoder(folder: Path, storage: str, all_logits: bool = False) -> Any:
    from gpt2 import GPT2, Decoder

    return Decoder(GPT2.from_folder(folder, all_logits=all_logits).store_weights_as(storage))


def _feed(decoder: Any, tokens: Any, position: int) -> Any:
    decoder.length = position
    return decoder.feed(tokens.tolist())


def _decoding_step(storage: str, bench: Bench) -> Samples:
    if "ferrule" not in bench.peers:
        return {}

    def probe(storage: str) -> float:
        feed = partial(_feed, _decoder(bench.checkpoint.folder, storage))
        bench.checkpoint.prefill(feed)
        return time_calls(partial(bench.checkpoint.decode, feed), bench.seconds) / DECODED_TOKENS

    probes = {"ferrule": partial(probe, storage), "float32": partial(probe, "float32")}
    return interleave(probes, bench.rounds)


def _perplexity(storage: str, bench: Bench) -> Samples:
    if "ferrule" not in bench.peers:
        return {}
    from gpt2 import load_tokenizer

    tokenizer, _ = load_tokenizer(bench.checkpoint.folder / "tokenizer.json")
    tokens = tokenizer.encode(" ".join(TEXT.split())).ids

    def measure(storage: str) -> list[float]:
        decoder = _decoder(bench.checkpoint.folder, storage, all_logits=True)
        logits = decoder.prefill(tokens[:-1]).astype(np.float64)
        losses = np.logaddexp.reduce(logits, axis=1) - logits[np.arange(len(logits)), tokens[1:]]
        return [float(np.exp(losses.mean()))]

    return {"ferrule": measure(storage), "float32": measure("float32")}


ROWS = [
    Row("gpt2 bfloat16 weights, step", partial(_decoding_step, "bfloat16")),
    Row("gpt2 int8 weights, step", partial(_decoding_step, "int8"), target=2.5),
    Row("gpt2 int8, perplexity", partial(_perplexity, "int8"), unit=""),
]
