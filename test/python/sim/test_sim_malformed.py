"""Bad PTX is an error that says where it is, and never a crash."""

import contextlib
import os
import random
import re

import numpy as np
import pytest
from simulated import INPUTS, Driver, DriverError, fresh_device, kernel

ROUNDS = int(os.environ.get("FERRULE_FUZZ_ROUNDS", "2000"))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("frobnicate.b32 %r1;", "frobnicate.b32: unknown instruction"),
        ("add.odd.s32 %r1, %r2, %r3;", "the modifier .odd is not supported"),
        ("add.b32 %r1, %r2, %r3;", "its type is missing or not supported"),
        ("div.f32 %r1, %r2, %r3;", "expected one of these modifiers: rn rz rm rp"),
        ("add.s32 %r1, %r2;", "too few operands"),
        ("neg.s32 %r1, %r2, %r3;", "too many operands"),
        ("add.s32 %r1, %r2, %x1;", "%x1 has 64 bits, where 32 are needed"),
        ("add.s32 %r1, %r2, %r16;", "'%r16' is not declared"),
        ("mov.b32 (), %r1;", "cannot be cut into 0 pieces"),
        ("add.s32 1, %r2, %r3;", "operand 1 cannot be written"),
        ("add.s32 %r1, %r2, 1.5;", "a float is given"),
        ("{ .reg .b32 inner; } mov.b32 inner, 0;", "'inner' is not declared"),
        ("{ L: ret; } bra L;", "there is no label 'L'"),
        ("L: L: ret;", "'L' is defined twice"),
        ("@%r1 ret;", "a guard must be a predicate"),
        ("ld.global.v4.b32 {%r1, %r2}, [%x1];", "needs 4 elements"),
        ("ld.global.v4.b64 {%x1, %x2, %x3, %x4}, [%x1];", "needs sm_100"),
        (".local .u32 own; ld.shared.u32 %r1, [own];", "not a variable in this state space"),
        (".reg .b32 %many<99999999>;", "registers at most"),
        (".local .b8 huge[999999][999999];", "up to|too large"),
        ("mov.b64 %x1, 99999999999999999999;", "too large"),
        ("{" * 100000, "nested too deeply"),
        ("/* open", "a comment does not end"),
    ],
    ids=lambda text: text[:24],
)
def test_errors_name_the_line(body, message):
    with pytest.raises(DriverError, match=f"INVALID_PTX: .*PTX line 12: .*({message})"):
        fresh_device().load(kernel(body))


@pytest.mark.parametrize(
    ("ptx", "message"),
    [
        ("", "expected '.version', but the text ends"),
        (kernel("", version="7.8"), "sm_90a needs PTX 8.0"),
        (kernel("call f;", ".extern .func f;"), "'f' is called but not defined"),
        (kernel("", ".global .u32 g[2] = {1, 2, 3};"), "more initial values than elements"),
        (
            kernel("mov.u32 %r1, s;", ".shared .b8 s[49153];", "sm_80"),
            "49153 bytes of static shared",
        ),
    ],
    ids=range(5),
)
def test_errors_of_a_whole_module(ptx, message):
    with pytest.raises(DriverError, match=f"INVALID_PTX: .*{message}"):
        fresh_device().load(ptx)


def mutate(rng, tokens):
    tokens = list(tokens)
    numbers = ["0", "1", "-1", "7", "32", "64", "255", "1024", "65536", "0x7fffffff", "4294967296"]
    for _ in range(rng.randint(1, 3)):
        at, choice = rng.randrange(len(tokens)), rng.random()
        if choice < 0.1:
            del tokens[at : at + rng.choice([1, 2, 9, 9999])]
        elif choice < 0.2:
            tokens.insert(at, rng.choice(tokens))
        elif tokens[at][0].isdigit():
            tokens[at] = rng.choice(numbers)
        else:
            # A token like the one that it replaces gets further.
            alike = [token for token in rng.sample(tokens, 50) if token[0] == tokens[at][0]]
            tokens[at] = rng.choice(alike or tokens)
        if len(tokens) < 50:
            break
    return " ".join(tokens)


@pytest.mark.parametrize("seed", sorted(INPUTS.glob("*.ptx")), ids=lambda path: path.stem)
def test_mutations_load_and_run_or_fail(seed):
    gpu = Driver("sm_90a", FERRULE_SIM_TIMEOUT="20K", FERRULE_SIM_MEMORY="16M")
    gpu.enter()
    text = re.sub("//.*", "", seed.read_text())
    tokens = re.findall(r'"[^"]*"|\d[\w.]*|[.%]?[\w$]+(?:::\w+)*|\S', text)

    def run(ptx):
        gpu.reset()
        pointer = gpu.upload(np.zeros(4096, "u4"))
        # A mutant's parameters may have grown, so the driver is told how many bytes there are.
        gpu.launch_packed(gpu.function(gpu.load(ptx)), np.uint64(pointer).tobytes(), block=160)
        gpu.cuCtxSynchronize()

    run(" ".join(tokens))
    rng, survivors = random.Random(ROUNDS), 0
    for _ in range(ROUNDS):
        with contextlib.suppress(DriverError):
            run(mutate(rng, tokens))
            survivors += 1
    assert 0 < survivors < ROUNDS / 2
