"""Counters for the whole process."""

from ferrule import _runtime

counters = {"compiles": 0, "cache_hits": 0}


def stats() -> dict[str, int]:
    """Counts so far in this process.

    `compiles` is the number of graphs compiled, `cache_hits` the number of times that compiled
    code was found instead, in memory or on disk, and `launches` the number of kernels run.
    """
    return {**counters, "launches": _runtime.launch_count()}
