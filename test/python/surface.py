"""All that Ferrule shows its users. After a deliberate change, bring the record up to date:

python test/python/surface.py > test/python/surface.txt
"""

import importlib
import inspect
import pkgutil
import re
import subprocess
import textwrap
from pathlib import Path

import ferrule

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(ferrule.__file__).parents[2]
LIBRARIES = ("libferrule.so", "libferrule-rt.so")
TOOLS = sorted(path.name for path in (BUILD / "bin").glob("ferrule-*"))


def output_of(*command):
    return subprocess.check_output(command, text=True)


def public_symbols(library):
    listing = output_of("nm", "--dynamic", "--defined-only", BUILD / "lib" / library)
    return re.findall(r" (fr_\w+)@@FERRULE_1$", listing, re.MULTILINE)


def flags(tool):
    text = output_of(BUILD / "bin" / tool, "--help")
    text = text.partition("All the options, dialects and passes of mlir-opt")[0]
    rows = re.findall(r"^  (-.*?)(?:  |$)", text, re.MULTILINE)
    return re.findall(r"--[\w-]+", " ".join(rows))


def variables():
    sources = [
        path
        for folder in ("lib", "python")
        for path in (ROOT / folder).rglob("*")
        if path.suffix in (".c", ".py")
    ]
    found = re.findall(r'"(FERRULE_\w*[^\W_])"', "".join(path.read_text() for path in sources))
    return set(found)


def own_members(kind):
    ours = [base for base in kind.__mro__ if base.__module__.startswith("ferrule")]
    names = {name for base in ours for name in (*vars(base), *inspect.get_annotations(base))}
    return {name for name in names if not name.startswith("_")}


def python_sections():
    listed = pkgutil.walk_packages(ferrule.__path__, "ferrule.")
    names = [each.name for each in listed if not re.search(r"\.(_|lib)", each.name)]
    seen = set()
    for module in map(importlib.import_module, ["ferrule", *names]):
        yield module.__name__, dir(module) if module is ferrule.functional else module.__all__
        for name in sorted(module.__all__):
            kind = getattr(module, name)
            if inspect.isclass(kind) and kind not in seen and (members := own_members(kind)):
                seen.add(kind)
                yield f"{module.__name__}.{name}", members


def sections():
    yield "include/ferrule", [path.name for path in (ROOT / "include" / "ferrule").iterdir()]
    for library in LIBRARIES:
        yield library, public_symbols(library)
    for tool in TOOLS:
        yield tool, flags(tool)
    yield "environment", variables()
    yield from python_sections()


def describe():
    return "".join(
        f"[{title}]\n{textwrap.fill(' '.join(sorted(names)), 100, break_on_hyphens=False)}\n"
        for title, names in sections()
    )


if __name__ == "__main__":
    print(describe(), end="")
