"""Give the running interpreter conda-forge's CPU build of PyTorch, with torchvision.

It is a download of 340 MB. PyPI's build for Linux brings several GB of CUDA libraries, and cannot
be imported without them. pip then finds both packages installed.
"""

import asyncio
import compileall
import re
import shutil
import sys
import sysconfig
import tempfile
from pathlib import Path

import rattler

PREFIX = Path(sys.prefix) / "pytorch"
PYTHON = sysconfig.get_python_version()


async def download() -> None:
    wanted = [f"python {PYTHON}.*", "pytorch-cpu", "torchvision"]
    system = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], wanted, virtual_packages=system)
    with tempfile.TemporaryDirectory(dir=sys.prefix) as cache:
        await rattler.install(records, PREFIX, Path(cache), show_progress=sys.stderr.isatty())


def expose() -> None:
    """Make up for conda's own interpreter, through which its packages find their files."""
    libraries = PREFIX / "lib"
    packages = libraries / f"python{PYTHON}" / "site-packages"
    shutil.rmtree(packages / "torch" / "lib")
    (packages / "torch" / "lib").symlink_to(libraries)
    for headers in (PREFIX / "include").iterdir():  # for Inductor
        if not (link := packages / "torch" / "include" / headers.name).exists():
            link.symlink_to(headers)
    # Packages of plain Python come without bytecode, and SymPy takes seconds to import like that.
    for name in "sympy", "networkx":
        compileall.compile_dir(packages / name, rx=re.compile("/tests/"), quiet=2)
    # A process has one C++ library, and the system's may be too old for PyTorch.
    newer = str(libraries / "libstdc++.so.6")
    hook = Path(sysconfig.get_path("purelib")) / "pytorch.pth"
    hook.write_text(f"{packages}\nimport ctypes; ctypes.CDLL({newer!r})\n")


if __name__ == "__main__":
    shutil.rmtree(PREFIX, ignore_errors=True)
    asyncio.run(download())
    expose()
