"""Measurements that need a process of their own: `fresh.py WHAT PEER [FOLDER]` prints one."""

from __future__ import annotations

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import peers
from workloads import MLP, Checkpoint, Recurrence


def _duration(build: Callable[[], object]) -> float:
    start = time.perf_counter()
    compiled = build()
    seconds = time.perf_counter() - start
    del compiled  # only now, so that freeing it is not timed
    return seconds


def _peak_bytes() -> int:
    # Not getrusage, whose peak includes that of the parent before the exec.
    (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kibibytes) * 1024


def compile_mlp(peer: peers.Peer) -> float:
    return _duration(peer.operator(MLP))


def compile_gpt2(peer: peers.Peer, folder: str) -> float:
    return _duration(peer.gpt2(Checkpoint(Path(folder))))


def peak_memory(peer: peers.Peer, folder: str) -> float:
    checkpoint = Checkpoint(Path(folder))
    feed = peer.gpt2(checkpoint)()
    checkpoint.prefill(feed)
    checkpoint.decode(feed)
    return _peak_bytes()


def compile_scan(peer: peers.Peer) -> float:
    return _duration(peer.rnn(Recurrence()))


def first_result_of_loop(peer: peers.Peer, steps: str) -> float:
    build = peer.rnn(Recurrence(int(steps), unrolled=True))

    def first_call() -> object:
        run = build()
        return run, run()

    return _duration(first_call)


def peak_memory_of_loop(peer: peers.Peer) -> float:
    peer.rnn(Recurrence(unrolled=True))()()
    return _peak_bytes()


def cold_torch_compile(_: peers.Peer, backend: str, name: str) -> float:
    from torch_models import MODELS, compiled

    return _duration(compiled(MODELS[name](), backend))


def in_fresh_process(what: Callable[..., float], peer: str, *arguments: object) -> float:
    command = [sys.executable, __file__, what.__name__, peer, *map(str, arguments)]
    with tempfile.TemporaryDirectory() as empty:
        environment = {
            **os.environ,
            "FERRULE_CACHE_DIR": empty,
            "TORCHINDUCTOR_CACHE_DIR": empty,
            "PYTHONPATH": os.pathsep.join(sys.path),
        }
        return float(subprocess.check_output(command, env=environment))


if __name__ == "__main__":
    print(globals()[sys.argv[1]](peers.load(sys.argv[2]), *sys.argv[3:]))
