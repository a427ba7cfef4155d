"""The rows for Ferrule inside PyTorch: as a back end of torch.compile, and as a custom op."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from probes import compile_time
from race import Bench, Entrants, Row
from result import Result
from workloads import Run


def _compiled(name: str, backend: str, peer: Any) -> Callable[[], Run]:
    from torch_models import MODELS, compiled

    run = compiled(MODELS[name](), backend)

    def build() -> Run:
        run()
        if backend == "inductor":
            peer.require_vector_code()
        return run

    return build


def _backends(name: str) -> Entrants:
    return {
        "ferrule": ("torch", partial(_compiled, name, "ferrule")),
        "inductor": ("inductor", partial(_compiled, name, "inductor")),
    }


def _torch_compiled(name: str, bench: Bench) -> Result:
    return bench.race(_backends(name))


def _cold(bench: Bench) -> Result:
    # Inductor takes up to a minute.
    return bench.race_cold(compile_time, _backends("gpt2"), rounds=3)


def _op(kind: str, _: object) -> Callable[[], Run]:
    import custom_op

    if kind == "ferrule":
        return custom_op.ferrule_op
    return partial(custom_op.torch_op, decorated=kind == "custom_op")


def _custom_op(registration: str, bench: Bench) -> Result:
    kinds = {"ferrule": "ferrule", "torch": registration}
    return bench.race({label: ("torch", partial(_op, kind)) for label, kind in kinds.items()})


ROWS = [
    Row("torch.compile gpt2, cold", _cold, target=3),
    Row("torch.compile gpt2", partial(_torch_compiled, "gpt2"), target=1),
    Row("torch.compile minilm", partial(_torch_compiled, "minilm")),
    Row("torch.compile resnet18", partial(_torch_compiled, "resnet18")),
    Row("custom op, Library.impl", partial(_custom_op, "Library.impl"), target=1 / 1.5),
    Row("custom op, custom_op", partial(_custom_op, "custom_op"), target=1 / 1.5),
]
