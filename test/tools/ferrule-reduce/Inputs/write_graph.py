"""Print a random graph of COUNT ops, in the middle of which OP is applied to the result of INNER.

usage: write_graph.py COUNT TYPE INNER OP
"""

import random
import sys

count, type, inner, outer = int(sys.argv[1]), *sys.argv[2:]
choose = random.Random(0).choice
values = ["%x", "%y"]


def add(op, *operands, types=None, result="!t"):
    name = f"%{len(values)}"
    types = types or ["!t"] * len(operands)
    print(f"  {name} = graph.{op} {', '.join(operands)} : {', '.join(types)} -> {result}")
    values.append(name)


print(f"!t = {type}")
print('func.func @main(%x: !t {graph.name = "x"}, %y: !t {graph.name = "y"}) -> (!t, !t) {')
print('  %w = graph.weight name = "w" : tensor<8x8xf32>')
for step in range(count - 1):
    if step == count // 2:
        add(inner, values[-1], "%y")
    elif step == count // 2 + 1:
        add(outer, values[-1])
        planted = values[-1]
    elif step == count - 2:
        add("add", values[-1], planted)
    elif step % 150 == 30:
        add("matmul", values[-1], "%w", types=["!t", "tensor<8x8xf32>"])
    elif step % 2:
        add(choose(["abs", "sign", "round"]), values[-1])
    else:
        add(choose(["add", "multiply", "subtract", "maximum"]), values[-1], choose(values[-9:]))
print(f"  return {values[-1]}, {values[count // 4]} : !t, !t\n}}")
