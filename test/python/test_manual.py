"""The Python samples of the README and the manual run, each page's in order."""

import re
import runpy

import pytest

import devices
from harness import ROOT


def samples_of(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


# test/docs/c.test runs the sample that needs a plugin, once it has built that.
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
WITH_SAMPLES = [page for page in PAGES if samples_of(page) and page.name != "plugins.md"]


@pytest.mark.parametrize("page", WITH_SAMPLES, ids=lambda page: page.name)
def test_samples(page, gpu, tmp_path, monkeypatch):
    if page.name == "simulator.md" and devices.DEVICE.startswith(("gfx", "gpu")):
        pytest.skip("the GPU is not the simulator")
    # From a file, since a kernel's source is read back.
    (tmp_path / "samples.py").write_text("\n".join(samples_of(page)), encoding="utf-8")
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    runpy.run_path("samples.py")


# Commands that install, build, test or time the project itself, or need a real GPU.
NOT_RUN = """
    README sh 1, README sh 2, benchmark sh 1, benchmark sh 2, contributing sh 1, gpus sh 2,
    installing sh 1, installing sh 2, installing sh 3, numerics sh 1, onnx sh 2,
    pytorch sh 1, simulator sh 1, tensor-cores sh 2
"""


def test_the_other_samples_are_run_by_lit():
    tests = "".join(path.read_text() for path in (ROOT / "test/docs").glob("*.test"))
    covered = {*re.findall(r"%sample (\S+ \S+ \d+)", tests), *map(str.strip, NOT_RUN.split(","))}
    samples = {
        f"{page.stem} {language} {number + 1}"
        for page in PAGES
        # The tutorial's listings are compared with its example instead.
        for language in (["sh"] if page.stem == "tutorial" else ["sh", "c", "mlir"])
        for number in range(page.read_text(encoding="utf-8").count(f"```{language}\n"))
    }
    assert samples == {each for each in covered if " python " not in each}


def anchors_of(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(encoding="utf-8"), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    broken = []
    for page in PAGES:
        prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.S)
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert not broken


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
