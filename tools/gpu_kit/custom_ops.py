"""Custom ops on PyTorch's tensors, from a library that was compiled ahead of time.

Arguments: the library, and "cpu" or "cuda". check.py runs this with the kit's Python package.
"""

import sys

import torch

from ferrule.torch import CustomOpLibrary


def check(library: CustomOpLibrary, device: str) -> None:
    """Slow work comes before and after each op, so one on another stream would read too early."""
    size = 1 << (22 if device == "cuda" else 10)
    x = torch.zeros(size, device=device)
    for turn in range(1, 9):
        for _ in range(20):
            x = x + 1
        out = torch.empty_like(x)
        library.add_const[{"const": 10}](out, x)
        x = library.add_const_foreach.functional(out.flip(0)[:, None].T, const=10)[0] - 20
        if not bool((x == 20 * turn).all()):
            sys.exit(f"a custom op gave wrong values on {device}")


def check_capture(library: CustomOpLibrary) -> None:
    x, graph = torch.zeros(1, 1024, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = library.add_const_foreach.functional(x * 2, const=10)
    for value in (1, 2):
        x.fill_(value)
        graph.replay()
        if not bool((y == 2 * value + 10).all()):
            sys.exit("a custom op gave wrong values in a CUDA graph of PyTorch's")


def main() -> None:
    library, device = CustomOpLibrary(sys.argv[1]), sys.argv[2]
    check(library, device)
    if device == "cuda":
        with torch.cuda.stream(torch.cuda.Stream()):
            check(library, device)
        check_capture(library)


if __name__ == "__main__":
    main()
