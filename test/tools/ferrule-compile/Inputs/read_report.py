"""Check that a report is self-contained, and print which ops lie in which kernel's box."""

import re
import sys
from pathlib import Path
from xml.etree import ElementTree

page = Path(sys.argv[1]).read_text(encoding="utf-8")
assert not re.search(r"<(script|link|img|iframe)\b|url\(|@import", page)
for target in re.findall(r'href=(?:"([^"]*)"|([^">]*)>)', page):
    name = "".join(target).removeprefix("#")
    assert re.search(rf'id="?{name}\b', page), target

svg = ElementTree.fromstring(re.search(r"<svg.*</svg>", page, re.DOTALL)[0])


def shapes(kind):
    """The first line of text and the outline's extent, for each of that kind."""
    for group in svg.iterfind(f".//{{*}}g[@class='{kind}']"):
        numbers = [float(x) for x in re.findall(r"-?[\d.]+", group.find(".//{*}path").get("d"))]
        xs, ys = numbers[::2], numbers[1::2]
        yield group, group.find(".//{*}text").text, (min(xs), min(ys), max(xs), max(ys))


nodes = list(shapes("node"))
for group, name, (left, top, right, bottom) in shapes("cluster"):
    inside = [n for n in nodes if left < n[2][0] < right and top < n[2][1] < bottom]
    nodes = [node for node in nodes if node not in inside]
    link = group.find(".//{*}a").get("{http://www.w3.org/1999/xlink}href")
    print(f"{link[1:]} {name}:", *sorted(node[1] for node in inside))
print("outside:", *sorted((node[1] for node in nodes), key=lambda text: text.replace("<", " ")))
