"""Rows for GPT-2 with weights in fewer bits, against Ferrule's own float32."""

from __future__ import annotations

from functools import partial
from pathlib import Path

import numpy as np

from race import Bench, Row
from result import Result
from workloads import DECODED_TOKENS, Generation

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


def _storages(storage: str) -> dict[str, str]:
    return {"ferrule": storage, "float32": "float32"}


def _decoding_step(storage: str, bench: Bench) -> Result:
    entrants = {
        label: ("ferrule", Generation(bench.gpt2_folder, decoding=True, storage=each).load)
        for label, each in _storages(storage).items()
    }
    # The logits differ by design; the perplexity's row says by how much.
    return bench.race(entrants, rounding=None).per(DECODED_TOKENS)


def _perplexity_of(_: object, folder: Path, storage: str) -> float:
    from gpt2 import GPT2, Decoder, load_tokenizer

    tokens = load_tokenizer(folder / "tokenizer.json")[0].encode(" ".join(TEXT.split())).ids
    decoder = Decoder(GPT2.from_folder(folder, all_logits=True).store_weights_as(storage))
    logits = decoder.prefill(tokens[:-1]).astype(np.float64)
    losses = np.logaddexp.reduce(logits, axis=1) - logits[np.arange(len(logits)), tokens[1:]]
    return float(np.exp(losses.mean()))


def _perplexity(storage: str, bench: Bench) -> Result:
    if not (worker := bench.workers.get("ferrule")):
        return Result()
    measure = partial(worker.call, _perplexity_of, bench.gpt2_folder)
    return Result({label: [measure(each)] for label, each in _storages(storage).items()})


ROWS = [
    Row("gpt2 bfloat16 weights, step", partial(_decoding_step, "bfloat16")),
    Row("gpt2 int8 weights, step", partial(_decoding_step, "int8"), target=2.5),
    Row("gpt2 int8, perplexity", partial(_perplexity, "int8"), unit=""),
]
