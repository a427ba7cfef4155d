"""Each peer runs in a process of its own, which is stopped except while it is being asked.

So no peer's spinning threads slow the next, and one that crashes or hangs takes nothing with it.
"""

from __future__ import annotations

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Callable, Mapping
from multiprocessing.connection import Connection, Pipe
from typing import TypeVar, cast

import peers

T = TypeVar("T")

# From malloc.h and prctl.h.
M_TRIM_THRESHOLD, M_MMAP_MAX, M_ARENA_MAX = -1, -4, -8
PR_SET_PDEATHSIG = 1
REASON_LENGTH = 200


class PeerError(Exception):
    """Why a peer has no figure."""


def _first_line(text: str) -> str:
    return text.strip().partition("\n")[0][:REASON_LENGTH]


class Worker:
    """Starts with its first call, and again after a crash."""

    def __init__(
        self,
        peer: str,
        patience: float,
        environment: Mapping[str, str] | None = None,
        *,
        verbose: bool = False,
    ) -> None:
        self._peer, self._patience, self._verbose = peer, patience, verbose
        self._environment = {"PYTHONPATH": os.pathsep.join(sys.path), **(environment or {})}
        self._process: subprocess.Popen[bytes] | None = None

    def _start(self) -> subprocess.Popen[bytes]:
        self._connection, theirs = Pipe()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        with theirs:
            return subprocess.Popen(
                [sys.executable, __file__, self._peer, str(theirs.fileno())],
                env=os.environ | self._environment,
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=sys.stderr if self._verbose else self._log,
                stderr=subprocess.STDOUT,
            )

    def _last_words(self, status: int) -> str:
        self._log.seek(0)
        last = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
        cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        return _first_line(f"its process ended ({cause}) {last}")

    def call(self, function: Callable[..., T], *arguments: object) -> T:
        """`function(peer, *arguments)`, where `peer` is the peer's module."""
        process = self._process = self._process or self._start()
        process.send_signal(signal.SIGCONT)
        try:
            self._connection.send((function, arguments))
            if not self._connection.poll(self._patience):
                self.close()
                raise PeerError(f"took more than {self._patience:g} s")
            failure, answer = self._connection.recv()
        except (EOFError, OSError):
            reason = self._last_words(process.wait())
            self.close()
            raise PeerError(reason) from None
        process.send_signal(signal.SIGSTOP)
        if failure:
            raise PeerError(failure)
        return cast(T, answer)

    def close(self) -> None:
        if process := self._process:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.kill()  # in case it has no group yet
            process.wait()
            self._connection.close()
            self._log.close()
        self._process = None


def keep_freed_memory() -> None:
    """Otherwise rows with large outputs mostly measure page faults."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(M_TRIM_THRESHOLD, 2**31 - 1)
        mallopt(M_MMAP_MAX, 0)
        mallopt(M_ARENA_MAX, 1)


def _serve(peer: str, connection: Connection) -> None:
    # A group of its own takes in the compilers that a peer starts, so that they end with it.
    os.setpgid(0, 0)
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    while True:
        try:
            function, arguments = connection.recv()
        except EOFError:
            return
        try:
            connection.send((None, function(peers.load(peer), *arguments)))
        except Exception as error:  # the peers' errors have no common base
            traceback.print_exc()
            kind = "" if isinstance(error, NotImplementedError) else f"{type(error).__name__}: "
            connection.send((_first_line(f"{kind}{str(error).strip()}") or repr(error), None))


if __name__ == "__main__":
    if not os.environ.get("FERRULE_BENCH_PLAIN_MALLOC"):
        keep_freed_memory()
    _serve(sys.argv[1], Connection(int(sys.argv[2])))
