"""What to write in place of Python's control flow, when that depends on run-time values."""


def scan(axis: int = 0) -> str:
    along = f", axis={axis}" if axis else ""
    return (
        "To loop over a symbolic size, write\n"
        "    def step(carry, row):\n"
        "        ...\n"
        "        return new_carry, output\n"
        f"    last_carry, outputs = ops.scan(step, first_carry, x{along})"
    )


def cond(predicate: str = "predicate") -> str:
    return (
        "In place of `if`, `and` or `or`, write ops.where(predicate, a, b) or\n"
        f"    y = ops.cond({predicate}, lambda x: ..., lambda x: ..., x)\n"
        "In place of `while`, write\n"
        "    state = ops.while_loop(lambda state: predicate, lambda state: new_state, state)"
    )
