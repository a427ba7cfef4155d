"""Which compiler an entry comes from: the builds of its libraries and of its plugins.

Until the compiler is loaded, they are read from the files that it would be loaded from. From then
on they are those in memory, so no entry is written under the name of another build.
"""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from collections.abc import Iterator

from ferrule import _runtime

_NOT_FOR_CODE = ("FERRULE_CACHE_", "FERRULE_NUM_THREADS", "FERRULE_SIM", "FERRULE_SYNC")

# In the order of loading, which is also that of their passes.
_plugins: dict[str, None] = {}


def _build_of_library(path: bytes, loaded: dict[bytes, str]) -> str:
    name = os.path.basename(path)
    if name in loaded:
        return loaded[name]
    preferred = os.environb.get(b"LD_LIBRARY_PATH")
    paths = [os.path.join(folder, name) for folder in preferred.split(b":")] if preferred else []
    return next(filter(None, map(_runtime.build_of_file, [*paths, path])), "")


@functools.lru_cache(maxsize=1)
def _libraries(_is_loaded: bool) -> tuple[str, ...]:
    by_path = _runtime.loaded_libraries()
    by_name = {os.path.basename(path): build for path, build in by_path.items()}
    runtime = next(path for path in by_path if b"libferrule-rt" in os.path.basename(path))
    paths = [runtime, os.path.join(os.path.dirname(runtime), b"libferrule.so")]
    paths += filter(None, _runtime.llvm_libraries().split(b":"))
    module = os.path.join(os.path.dirname(os.fsencode(_runtime.__file__)), b"_compiler.abi3.so")
    return (
        by_path.get(module) or _runtime.build_of_file(module),
        *[_build_of_library(path, by_name) for path in paths],
    )


def plugins() -> tuple[str, ...]:
    return tuple(_plugins)


def compiler() -> object:
    return _libraries("ferrule._compiler" in sys.modules), plugins()


host = functools.cache(_runtime.describe_host)


def settings() -> tuple[tuple[str, str], ...]:
    """Ferrule's variables, but for those that are known to leave the code as it is."""
    names = [name for name in os.environ if name.startswith("FERRULE_")]
    return tuple([(x, os.environ[x]) for x in sorted(names) if not x.startswith(_NOT_FOR_CODE)])


def gpus() -> tuple[str, ...]:
    return tuple([_runtime.describe_gpu(gpu)[1] for gpu in range(_runtime.gpu_count())])


@contextlib.contextmanager
def adding_plugin(path: bytes) -> Iterator[None]:
    """The libraries that it brings count too. So does a plugin that fails half way."""
    _plugins[_runtime.build_of_file(path)] = None
    before = _runtime.loaded_libraries()
    try:
        yield
    finally:
        after = _runtime.loaded_libraries()
        _plugins.update({after[library]: None for library in after if library not in before})
