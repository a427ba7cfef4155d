"""What is public stays, and nothing becomes public by accident."""

import re

import pytest

import surface


def test_the_surface_is_the_recorded_one():
    pytest.importorskip("torch")
    pytest.importorskip("onnx")
    recorded = (surface.ROOT / "test" / "python" / "surface.txt").read_text()
    assert surface.describe() == recorded, surface.__doc__


def test_the_public_symbols_are_those_of_the_public_headers():
    headers = "".join(path.read_text() for path in (surface.ROOT / "include").rglob("*.h"))
    declared = set(re.findall(r"^FR_API [^;(]*\b(fr_\w+)\(", headers, re.MULTILINE))
    exported = {name for each in surface.LIBRARIES for name in surface.public_symbols(each)}
    assert exported == declared, "a private export belongs under FERRULE_PRIVATE, in exports.map"


def test_the_manual_names_every_variable():
    manual = "".join(path.read_text() for path in (surface.ROOT / "docs").glob("*.md"))
    assert surface.variables() - set(re.findall(r"\w+", manual)) == set()
