"""Random programs with loops: a random step, repeated in Python or given to `scan` or `while_loop`.

Some repetitions have a flaw, such as another operand or offset, which re-rolling has to respect.
"""

import re
from dataclasses import replace

from random_graphs import (
    FAMILIES,
    Program,
    Unsuitable,
    count,
    fits_into,
    mutate,
    require,
    search,
)

STEP_FAMILIES = {family: x for family, x in FAMILIES.items() if family not in (mutate, search)}


def listed(values):
    return f"[{', '.join(map(str, values))}]"


class Loop:
    def __init__(self, p):
        self.p = p
        self.length = p.rng.randint(8, 13)
        self.is_scan = p.rng.random() < 0.25
        self.is_while = self.is_scan and p.data.random() < 0.4
        self.axis = p.rng.choice([0, 0, 1])
        self.stride = p.rng.choice([1, 1, -1] if self.is_scan else [1, 1, 1, -1, -1, 2, -3])
        self.flaw_rate = 0 if self.is_scan else p.rng.choice([0, 0, 0.03, 0.15])
        if self.flaw_rate or p.rng.random() < 0.2:
            self.length *= 2

        def suits(x):
            return (
                x.rank in (1, 2, 3) and x.dtype != "bool" and 100 * count(x.shape) < p.max_elements
            )

        self.first = [p.pick(suits) for _ in range(p.rng.choice([1, 1, 2]))]
        like = self.first[0]
        extent = (self.length * abs(self.stride),) * len(p.states)
        self.sequence = p.new_input(
            like.dtype, (*like.shape[: self.axis], extent, *like.shape[self.axis :])
        )

    def row(self, step):
        position = step * self.stride - (self.stride < 0)
        if self.p.rng.random() < self.flaw_rate / 2:
            position = self.p.rng.randrange(self.length)
        return self.p.add(f"{self.sequence}[{':, ' * self.axis}{position}]", self.sequence)

    def invent_step(self):
        """The first step, which the others copy."""
        p = self.p
        # Later steps have rounded carries, so the first must not count on exact ones.
        self.carries = [p.add(f"F.copy({x})", x, rounds=True) for x in self.first]
        self.start = len(p.steps)
        self.entry = self.row(0)
        outer = len(p.values)
        p.add(f"{self.carries[0]} - {self.entry}", self.carries[0], self.entry, rounds=True)
        p.extend(p.rng.randint(1, 4), STEP_FAMILIES)
        self.next = [self.next_carry(x, p.values[outer:]) for x in self.carries]
        self.template = p.steps[self.start + 1 :]
        self.made = {x.name: x for x in p.values[outer:] if x.name.startswith("v")}
        self.kept = p.rng.choice([*self.next, *self.next, *self.made.values()])

    def next_carry(self, carry, candidates):
        p = self.p
        found = [
            x for x in candidates if x.dtype == carry.dtype and fits_into(x.shape, carry.shape)
        ]
        x = found[-1] if found else carry
        other = p.pick(lambda y: y.dtype == carry.dtype and y.shape == carry.shape)
        total = p.add(f"{x} + {other}", x, other, rounds=True)
        return p.add(f"F.tanh({total})", total, rounds=True) if carry.is_float else total

    def stand_in(self, x):
        """`x`, or now and then another value of its type."""
        if self.p.rng.random() >= self.flaw_rate / len(self.template):
            return x
        kind = x.dtype, x.shape, x.is_exact
        return self.p.rng.choice(
            [x, *(y for y in self.p.values if (y.dtype, y.shape, y.is_exact) == kind)][-8:]
        )

    def repeat_step(self, number, carries):
        names = {x.name: y for x, y in zip(self.carries, carries, strict=True)}
        names[self.entry.name] = self.row(number)
        for step in self.template:
            operands = [names.get(x.name, x) for x in step.operands]
            given = dict(names)
            # Indices have to stay in range, so their steps get no flaws.
            if re.fullmatch(r"\w+ = (\w+ [-+*] \w+|F\.(tanh|sin|maximum)\(.*)", step.text):
                given |= {
                    x.name: self.stand_in(y) for x, y in zip(step.operands, operands, strict=True)
                }
                operands = [given[x.name] for x in step.operands]
            text = re.sub(
                r"\b[vxc]\d+\b",
                lambda m, given=given: str(given.get(m[0], m[0])),
                step.text.partition(" = ")[2],
            )
            dtype = self.made[step.target].dtype
            names[step.target] = self.p.add(
                text, *operands, rounds=bool(step.rounding), dtype=dtype
            )
            require(names[step.target].is_exact or not self.made[step.target].is_exact)
        return [names[x.name] for x in self.next], names[self.kept.name]

    def gather(self, kept):
        """The steps' values, in one of the ways that programs collect them."""
        p = self.p
        if not self.is_scan:
            kept = p.rng.choice(
                [kept, kept, kept, kept[::-1], kept[1:], kept[::2], kept[3:4], kept[-2:]]
            )
        axis = p.rng.randint(0, kept[0].rank)
        if self.is_scan or axis == kept[0].rank or p.rng.random() < 0.5:
            order = kept[:: self.stride] if self.is_scan else kept
            axis = 0 if self.is_scan else axis
            return p.add(f"F.stack([{', '.join(map(str, order))}], axis={axis})", *kept)
        grown, appends = kept[0], p.rng.random() < 0.7
        for x in kept[1:]:
            parts = (grown, x) if appends else (x, grown)
            grown = p.add(f"F.concat([{parts[0]}, {parts[1]}], axis={axis})", *parts)
        return grown

    def scan_lines(self, last, stacked):
        return [
            f"{listed(last)}, {stacked} = F.scan(step, {listed(self.carries)}, rows, "
            f"reverse={self.stride < 0})"
        ]

    def while_lines(self, last):
        """It goes round more often than there are rows, and a `cond` skips the extra rounds."""
        row = "i" if self.stride > 0 else "-1 - i"
        return [
            "def guarded(state):",
            "    i, carries = state",
            f"    return i + 1, F.cond(i < {self.length}, "
            f"lambda: step(carries, rows[{row}])[0], lambda: carries)",
            f"_, {listed(last)} = F.while_loop(lambda state: state[0] < {self.length + 2}, "
            f"guarded, (0, {listed(self.carries)}))",
        ]

    def trace_as_loop(self, last, stacked):
        lines = [f"def step(carries, {self.entry}):", f"    {listed(self.carries)} = carries"]
        lines += [f"    {step.text}" for step in self.template]
        lines += [f"    return {listed(self.next)}, {self.kept}"]
        lines += [f"rows = F.moveaxis({self.sequence}, {self.axis}, 0)"]
        lines += self.while_lines(last) if self.is_while else self.scan_lines(last, stacked)
        steps = self.p.steps
        steps[self.start :] = [replace(step, traced="") for step in steps[self.start :]]
        steps[-1].traced = "\n".join(lines)

    def unroll(self):
        p, outer = self.p, list(self.p.values)
        self.invent_step()
        carries, kept = self.next, [self.kept]
        for number in range(1, self.length):
            carries, value = self.repeat_step(number, carries)
            kept.append(value)
        results = [*carries]
        if not self.is_while and (self.is_scan or p.rng.random() < 0.8):
            results.append(self.gather(kept))
        if self.is_scan:
            self.trace_as_loop(carries, results[-1])
        p.values = outer + results
        p.outputs.append(results[-1])


def loop(p):
    values, outputs, steps = list(p.values), list(p.outputs), len(p.steps)
    try:
        Loop(p).unroll()
    except Unsuitable:
        p.values, p.outputs, p.steps = values, outputs, p.steps[:steps]
        raise


class LoopProgram(Program):
    def generate(self):
        self.max_elements = 60_000
        self.new_input(
            self.main_dtype.replace("bool", "int8"), self.rng.choices(self.sizes[3:], k=1)
        )
        for _ in range(self.rng.choice([1, 1, 2])):
            self.extend(self.rng.randint(1, 3), FAMILIES)
            self.extend(1, {loop: 1, **{family: x / 500 for family, x in FAMILIES.items()}})
        self.extend(self.rng.randint(0, 3), FAMILIES)
