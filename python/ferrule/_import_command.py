"""Turn an ONNX model, or a .pt2 file of torch.export, into Ferrule's IR or a compiled artifact."""

from __future__ import annotations

import argparse
import itertools
import sys
from pathlib import Path

from ferrule import __version__
from ferrule._graph import Graph
from ferrule._session import InferenceSession
from ferrule.errors import ArgumentError, Error


def _show(progress: str = "") -> None:
    """Replace the last line of progress, on a terminal."""
    if sys.stderr.isatty():
        print(f"\r\x1b[K{progress}", end="", file=sys.stderr, flush=True)


def _size(text: str) -> tuple[str, int]:
    name, _, number = text.rpartition("=")
    if not name or not number.isdecimal():
        raise argparse.ArgumentTypeError(f"expected NAME=SIZE, as in batch=1, not {text!r}")
    return name, int(number)


def _parse(argv: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="ferrule-import", description=__doc__)
    add = parser.add_argument
    add("model", type=Path, help="an .onnx or a .pt2 file")
    add(
        "-o",
        "--output",
        type=Path,
        required=True,
        help="a .fer file; or a .mlir file, which gets its weights beside it as .safetensors",
    )
    add(
        "--dim",
        type=_size,
        action="append",
        default=[],
        metavar="NAME=SIZE",
        help="fix a symbolic size",
    )
    add("--target", help="for a .fer file: as for ferrule-compile (default: this machine)")
    add("--version", action="version", version=f"%(prog)s {__version__}")
    arguments = parser.parse_args(argv)
    if arguments.output.suffix not in (".fer", ".mlir"):
        parser.error(f"the output must end in .fer or .mlir, unlike {arguments.output}")
    if arguments.target and arguments.output.suffix != ".fer":
        parser.error("--target is for a .fer file; IR has no target")
    return arguments


def _import_onnx(path: Path, dims: dict[str, int]) -> Graph:
    from ferrule.onnx._files import Source
    from ferrule.onnx._load import build
    from ferrule.onnx._request import make_request
    from ferrule.onnx._specializing import UnspecializedGraph

    source, done = Source.read(path), itertools.count(1)
    total = len(source.model.graph.node)
    graph = build(
        make_request(source, dims), lambda: _show(f"importing node {next(done)} of {total}")
    )
    if isinstance(graph, UnspecializedGraph):
        raise ArgumentError(
            f"{path} {graph.problem}, so it has no single graph. --dim fixes a size; in Python, "
            "ferrule.onnx.load also takes the values of inputs"
        )
    return graph


def _import_exported(path: Path, dims: dict[str, int]) -> Graph:
    from ferrule.torch._export import import_program

    return import_program(path, path.stem, dims)


def _run(arguments: argparse.Namespace) -> None:
    _show(f"reading {arguments.model}")
    read = _import_exported if arguments.model.suffix == ".pt2" else _import_onnx
    graph = read(arguments.model, dict(arguments.dim))
    if arguments.output.suffix == ".mlir":
        from ferrule._ir_files import write_ir  # it needs an extra

        _show(f"writing {arguments.output}")
        write_ir(graph, arguments.output)
        return
    _show("compiling")
    model = InferenceSession().load(graph, target=arguments.target)
    _show(f"writing {arguments.output}")
    model.save(arguments.output)


def main(argv: list[str] | None = None) -> int:
    arguments = _parse(argv)
    try:
        _run(arguments)
    except (Error, ModuleNotFoundError, OSError) as error:
        _show()
        print(f"ferrule-import: error: {error}", file=sys.stderr)
        return 1
    _show()
    return 0


if __name__ == "__main__":
    sys.exit(main())
