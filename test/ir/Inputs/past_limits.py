"""Write programs at and past the limits into the current folder."""

from pathlib import Path

TYPE = "tensor<f32>"


def function(name, body, visibility="private"):
    return (
        f"func.func {visibility} @{name}(%x: {TYPE}) -> {TYPE} {{\n{body}\nreturn %y : {TYPE}\n}}\n"
    )


def call(name, result="%y", operand="%x"):
    return f"{result} = func.call @{name}({operand}) : ({TYPE}) -> {TYPE}\n"


NEGATE = f"%y = graph.negative %x : {TYPE} -> {TYPE}"
LEAF = function("f0", NEGATE)


def chain(depth, body):
    functions = [function(f"f{i + 1}", body(f"f{i}")) for i in range(depth)]
    return "".join([LEAF, *functions, function("main", call(f"f{depth}"), "")])


def nested_conds(depth):
    body = NEGATE.replace("%y", "%y0")
    for i in range(depth):
        result = "%y" if i + 1 == depth else f"%y{i + 1}"
        body = (
            f"{result} = graph.cond %p : tensor<i1> -> {TYPE} then {{\n{body}\n"
            f"graph.yield %y{i} : {TYPE}\n}} otherwise {{\ngraph.yield %x : {TYPE}\n}}"
        )
    return function("main", body, "").replace("(%x:", "(%p: tensor<i1>, %x:")


TEXTS = {
    "regions": "module {\n" * 100_000,
    "lists": "#a = " + "[" * 100_000,
    "types": "!a = " + "tuple<" * 100_000,
    "result": "func.func @f() -> i32 { return %r#2147483648 : i32 }",
    "doubling": chain(60, lambda inner: call(inner, "%z") + call(inner, "%y", "%z")),
    "calls": chain(1001, call),
    "deepest": f'#a = {"[" * 2100}{"]" * 2100}\n#b = "\\"{"{" * 999}" // {"{" * 999}\n'
    + "".join(f"#s{i} = affine_set<(d) : (d <= 0)>\n" for i in range(2200))
    + "module {" * 256
    + "}" * 256,
    "branches": nested_conds(255),
}
for name, text in TEXTS.items():
    Path(f"{name}.mlir").write_text(text)
small = "// é\n" + function("main", NEGATE, "")
Path("utf16.mlir").write_text(small, encoding="utf-16")
Path("windows.mlir").write_text(small, encoding="utf-8-sig", newline="\r\n")
