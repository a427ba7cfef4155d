"""Prints a gpu.module with a kernel for each type, which has every op that can reach a back end."""


def names(pattern, stems):
    return [pattern.format(stem) for stem in stems.split()]


EXPANDED = names("math.{}", "exp log sin tanh erf rsqrt")
FLOAT_UNARY = names("math.{}", "absf sqrt floor ceil trunc round roundeven")
FLOAT_BINARY = names("arith.{}f", "add sub mul div maximum minimum maxnum minnum")
FLOAT_BINARY.append("math.copysign")
INT_UNARY = names("math.{}", "absi ctlz cttz ctpop")
INT_BINARY = names("arith.{}i", "mul divs divu rems remu floordivs ceildivs maxs minu shl shrs")
FLOATS = ["f16", "f32", "f64"]
INTS = ["i8", "i16", "i32", "i64"]


def ops_on(element, shaped):
    """Yields (op, result type), on the operands %x, %y and %z."""
    own = shaped(element)

    def cast(name, to):
        return f"arith.{name} %x : {own} to {shaped(to)}", shaped(to)

    is_float = element in FLOATS
    for name in FLOAT_UNARY if is_float else INT_UNARY:
        yield f"{name} %x : {own}", own
    for name in FLOAT_BINARY if is_float else INT_BINARY:
        yield f"{name} %x, %y : {own}", own
    if own != element:
        for kind in ["add", "maximumf", "minnumf"] if is_float else ["add", "maxsi", "or"]:
            yield f"vector.reduction <{kind}>, %x : {own} into {element}", element
    if not is_float:
        yield from (cast(name, to) for name in ("sitofp", "uitofp") for to in FLOATS)
        return
    yield f"math.fma %x, %y, %z : {own}", own
    yield from (cast(name, to) for name in ("fptosi", "fptoui") for to in INTS)
    for to in FLOATS:
        if to != element:
            yield cast("extf" if to > element else "truncf", to)
    if element != "f16" and own == element:
        yield from ((f"{name} %x : {own}", own) for name in EXPANDED)
        yield f"arith.remf %x, %y : {own}", own


def print_kernel(element, lanes):
    def shaped(name):
        return f"vector<{lanes}x{name}>" if lanes > 1 else name

    print(f"gpu.func @{element}_{lanes}(%p: !llvm.ptr<1>) kernel {{")
    for name in "xyz":
        print(f"  %{name} = llvm.load volatile %p : !llvm.ptr<1> -> {shaped(element)}")
    for i, (op, result) in enumerate(ops_on(element, shaped)):
        print(f"  %r{i} = {op}\n  llvm.store volatile %r{i}, %p : {result}, !llvm.ptr<1>")
    print("  gpu.return\n}")


print("gpu.module @kernels {")
for element in FLOATS + INTS:
    for lanes in (1, 2):
        print_kernel(element, lanes)
print("}")
