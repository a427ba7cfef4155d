"""Fail unless each C, CMake and MLIR listing of a page is part of some file under a folder."""

import re
import sys
from pathlib import Path

page, folder = map(Path, sys.argv[1:])
sources = [path.read_text() for path in folder.rglob("*") if path.is_file()]
listings = re.findall(
    r"^```(?:c|cmake|mlir)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE
)
assert listings
for listing in listings:
    assert any(listing in source for source in sources), f"out of date:\n{listing}"
