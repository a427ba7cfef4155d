"""Random control flow, compiled and compared with Python. A failure prints its program.

FERRULE_LANG_SEEDS=first:end chooses the programs.
"""

import os
import random
import runpy

import numpy as np
import pytest

import ferrule.lang as fl
from launching import launch

SEEDS = range(*map(int, os.environ.get("FERRULE_LANG_SEEDS", "6:12").split(":")))


class Program:
    """`x` differs from thread to thread, `u` does not, and `meet` may hold a barrier."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.loops = 0
        body = self.block(["x", "u", "a", "b"], depth=3, in_loop=False)
        lines = ["a, b = x % 7, u", *body, "return a * 1000 + b"]
        self.text = "def function(x, u, meet):\n" + "".join(f"    {line}\n" for line in lines)

    def number(self, names):
        x, y = self.random.choices([*names, "3", "-5"], k=2)
        forms = [x, f"{x} + {y}", f"{x} * {y} % 11", f"{x} // 3", f"max({x}, {y})", f"{x} ^ {y}"]
        return self.random.choice([*forms, f"{x} if {x} > {y} else {y} - 1"])

    def condition(self, names):
        x, y = self.random.choices(names, k=2)
        return self.random.choice(
            [f"{x} % 3", f"{x} < {y}", f"{x} > 2 and {y} % 2", f"not {x} % 4"]
        )

    def block(self, names, depth, in_loop):
        count = self.random.randint(1, 3) + (depth == 3)
        return [line for _ in range(count) for line in self.statement(names, depth, in_loop)]

    def statement(self, names, depth, in_loop):
        def nested(names, in_loop):
            return [f"    {line}" for line in self.block(names, depth - 1, in_loop)]

        kinds = ["set", "set", "meet", "jump"] + ["if", "if", "range", "while", "tuple"] * (
            depth > 0
        )
        kind, target = self.random.choice(kinds), self.random.choice("ab")
        if kind == "set":
            return [f"{target} = ({self.number(names)}) % 997"]
        if kind == "meet":
            return [f"{target} = meet({target})"]
        if kind == "jump":
            jump = self.random.choice(["break", "continue"] * in_loop + [f"return {target}"])
            return [f"if {self.condition(names)}:", f"    {jump}"]
        if kind == "if":
            otherwise = ["else:", *nested(names, in_loop)] * self.random.randint(0, 1)
            return [f"if {self.condition(names)}:", *nested(names, in_loop), *otherwise]
        self.loops += 1
        i = f"i{self.loops}"
        head = {
            "range": [f"for {i} in range({self.random.choice(names)} % 4):"],
            "tuple": [f"for {i} in (1, 4):"],
            "while": [f"{i} = 0", f"while {i} < {self.random.choice(names)} % 4:", f"    {i} += 1"],
        }
        return head[kind] + nested([*names, i], True)


def alone(value):
    return value


def together(value):
    fl.barrier()
    return fl.shuffle_xor(value, 0)


@fl.kernel
def each_thread(out: fl.Out, u: int, function: fl.Const, meet: fl.Const):
    i = fl.block_idx.x * 32 + fl.thread_idx.x
    out[i] = function(i - 20, u, meet)


@fl.op
def evaluate(by_threads: fl.Out, by_foreach: fl.Out, u: int, function: fl.Const, meet: fl.Const):
    fl.launch(each_thread, grid=2, block=32)(by_threads, u, function, meet)
    for i in fl.foreach(by_foreach):
        by_foreach[i] = function(i - 20, u, alone)


@pytest.mark.parametrize("seed", SEEDS)
def test_it_agrees_with_python(device, seed, tmp_path):
    text = Program(seed).text
    print(text)
    (tmp_path / "program.py").write_text(text)
    function = runpy.run_path(str(tmp_path / "program.py"))["function"]
    # Only a CPU lets threads meet where their paths differ.
    meet = together if device.is_host and seed % 2 else alone
    for u in (-2, 3):
        expected = [function(x, u, alone) for x in range(-20, 44)]
        outputs = np.zeros(64, np.int64), np.zeros(61, np.int64)
        by_threads, by_foreach = launch(device, evaluate, *outputs, u, function, meet)
        assert by_threads.tolist() == expected
        assert by_foreach.tolist() == expected[:61]
