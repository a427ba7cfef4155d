"""Locks that a forked child can take, though a thread that it lacks held them."""

from __future__ import annotations

import os
import threading
import weakref

_all: weakref.WeakSet[threading.RLock] = weakref.WeakSet()


def new_lock() -> threading.RLock:
    lock = threading.RLock()
    _all.add(lock)
    return lock


def _free_abandoned_locks() -> None:
    for lock in _all:
        if lock.acquire(blocking=False):
            lock.release()
        else:
            lock._at_fork_reinit()  # type: ignore[attr-defined]


os.register_at_fork(after_in_child=_free_abandoned_locks)
