"""What pip puts on the PATH for each native tool. It is outside the package, to import no NumPy."""

import os
import signal
import sys


def _become(name: str) -> None:
    # Python ignores these, and the tool would inherit that.
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    tool = os.path.join(os.path.dirname(__file__), "ferrule", "bin", f"ferrule-{name}")
    os.execv(tool, [tool, *sys.argv[1:]])


def __getattr__(name: str) -> object:
    if name.startswith("_"):
        raise AttributeError(name)
    return lambda: _become(name)
