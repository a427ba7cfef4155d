"""Compiled code, by its graph and options. Source lines are brought up to date on the way out."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ferrule import _runtime
from ferrule._cache import answers, origin
from ferrule._cache.store import Store, current_store, encode
from ferrule._stats import counters

# A file, a line and a column.
Place = tuple[bytes, int, int]

# In place of an artifact that has GPU code. That depends on the GPUs, which only then are asked
# for, and holds source lines of its own.
_SEE_GPU_ENTRY = "gpu"


class Source(NamedTuple):
    graph: bytes
    # What the graph's numbered locations stand for.
    places: tuple[Place, ...] = ()
    can_move: bool = False


def _key(source: Source, options: object) -> object:
    places: object = source.places
    # The width report names lines without columns, and ends each of its own with a line break.
    if source.can_move and not any(b"\n" in file for file, _, _ in source.places):
        lines = {(b"", 0): 0}
        places = tuple([lines.setdefault(place[:2], len(lines)) for place in source.places])
    return "artifact", origin.host(), origin.settings(), options, source.graph, places


def _gpu_key(key: object, source: Source) -> object:
    return key, origin.gpus(), source.places


def _find(store: Store, key: object, source: Source) -> bytes | None:
    entry = store.get(key)
    if entry == _SEE_GPU_ENTRY:
        entry = store.get(_gpu_key(key, source))
    if entry is None:
        return None
    places, artifact = entry
    moves = tuple([pair for pair in zip(places, source.places, strict=True) if pair[0] != pair[1]])
    return _runtime.move_sites(artifact, moves) if moves else bytes(artifact)


def _keep(store: Store, key: object, source: Source, artifact: bytes) -> None:
    if _runtime.has_gpu_code(artifact):
        store.put(key, _SEE_GPU_ENTRY)
        key = _gpu_key(key, source)
    store.put(key, (source.places, artifact))


def _compiled(compile: Callable[[], bytes]) -> bytes:
    artifact = compile()
    counters["compiles"] += 1
    return artifact


def find_or_compile(
    store: Store | None, source: Source | None, options: object, compile: Callable[[], bytes]
) -> bytes:
    if store is None or source is None:
        return _compiled(compile)
    try:
        key = _key(source, encode(options))
    except ValueError:
        return _compiled(compile)
    answers.save()
    if artifact := _find(store, key, source):
        counters["cache_hits"] += 1
        return artifact
    plugins = origin.plugins()
    artifact = _compiled(compile)
    # Another thread may have loaded one meanwhile.
    if plugins == origin.plugins():
        _keep(store, key, source, artifact)
    return artifact


def compile_texts(sources: tuple[tuple[bytes, bytes], ...], target: str | None) -> bytes:
    def compile() -> bytes:
        from ferrule import _compiler

        return _compiler.compile_texts(sources, target)

    return find_or_compile(current_store(), Source(encode(sources)), target, compile)
