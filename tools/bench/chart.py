"""The README's chart: for each row, Ferrule's speed over that of the fastest peer."""

from __future__ import annotations

import math
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from catalog import AGAINST_PEERS
from peers import title
from report import Report, amount
from result import Result

WIDTH, TOP, ROW_HEIGHT, BAR_HEIGHT = 880, 92, 22, 12
# Where the columns are. The bars' axis is logarithmic, and longer bars are cut short.
NAMES_END, BARS_START, BARS_END, OURS_END, RIVAL_END, LIMIT_END = 200, 236, 536, 646, 716, 868
TICKS = (0.5, 1, 2, 4, 8)
# With a background of its own, it is readable on a page of either kind, whatever the reader's mode.
STYLE = """
svg { font: 12px system-ui, -apple-system, 'Segoe UI', Helvetica, Arial, sans-serif }
text { fill: #1f2328 } .page { fill: #ffffff } .faint { fill: #59636e }
.title { font-size: 15px; font-weight: 600 } .end { text-anchor: end } .mid { text-anchor: middle }
.grid { stroke: #d1d9e0 } .axis { stroke: #59636e } .target { stroke: #1f2328; stroke-width: 2 }
.ahead { fill: #3d8fe0 } .behind { fill: #e08a2e }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } .page { fill: #0d1117 } .faint { fill: #9198a1 }
  .grid { stroke: #30363d } .axis { stroke: #9198a1 } .target { stroke: #e6edf3 }
}
"""


def _add(parent: Element, tag: str, style: str, text: str | None = None, **place: float) -> None:
    attributes = {name: f"{value:.5g}" for name, value in place.items()}
    SubElement(parent, tag, attributes | {"class": style}).text = text


def _x(ratio: float) -> float:
    share = math.log(ratio / TICKS[0], TICKS[-1] / TICKS[0])
    return BARS_START + (BARS_END - BARS_START) * min(max(share, 0), 1)


def _add_row(svg: Element, row: Result, y: float) -> None:
    """`y` is the row's middle."""
    baseline = y + 4
    _add(svg, "text", "end", row.name, x=NAMES_END, y=baseline)
    if row.ratio is None or row.rival is None:
        _add(svg, "text", "faint", "failed" if row.error else "no peer", x=_x(1) + 6, y=baseline)
        return
    left, right = sorted([_x(1), _x(row.ratio)])
    style = "ahead" if row.ratio >= 1 else "behind"
    _add(svg, "rect", style, x=left, y=y - BAR_HEIGHT / 2, width=right - left, height=BAR_HEIGHT)
    if row.target:
        x = _x(row.target)
        _add(svg, "line", "target", x1=x, x2=x, y1=y - 8, y2=y + 8)
        right = max(right, x)
    _add(svg, "text", "", f"{row.ratio:.{1 + (row.ratio < 10)}f}", x=right + 6, y=baseline)
    _add(svg, "text", "end", amount(row.best("ferrule"), row.unit), x=OURS_END, y=baseline)
    _add(svg, "text", "end", amount(row.best(row.rival), row.unit), x=RIVAL_END, y=baseline)
    _add(svg, "text", "faint", title(row.rival), x=RIVAL_END + 8, y=baseline)
    if row.share is not None:
        _add(svg, "text", "end", f"{row.share:.0%}", x=LIMIT_END, y=baseline)


def draw(report: Report) -> str:
    rows = [row for row in report.rows if row.group in AGAINST_PEERS]
    bottom = TOP + ROW_HEIGHT * len(rows)
    size = {"width": str(WIDTH), "height": str(bottom + 34)}
    view = f"0 0 {size['width']} {size['height']}"
    svg = Element("svg", size, xmlns="http://www.w3.org/2000/svg", viewBox=view, role="img")
    heading = "Ferrule's speed over the fastest peer's"
    SubElement(svg, "title").text = heading
    SubElement(svg, "style").text = STYLE
    _add(svg, "rect", "page", width=WIDTH, height=bottom + 34, rx=6)
    _add(svg, "text", "title", heading, x=12, y=24)
    rivals = ", ".join(title(peer) for peer in report.versions if peer != "ferrule")
    _add(svg, "text", "faint", f"Peers: {rivals}", x=12, y=44)
    _add(svg, "text", "faint", f"{report.setting}: {report.limits}", x=12, y=60)
    for tick in TICKS:
        x = _x(tick)
        _add(svg, "line", "axis" if tick == 1 else "grid", x1=x, x2=x, y1=TOP, y2=bottom)
        _add(svg, "text", "faint mid", f"{tick:g}" + "+" * (tick == TICKS[-1]), x=x, y=TOP - 6)
    for x, label in [(OURS_END, "Ferrule"), (RIVAL_END, "Peer"), (LIMIT_END, "Of limit")]:
        _add(svg, "text", "faint end", label, x=x, y=TOP - 6)
    for number, row in enumerate(rows):
        _add_row(svg, row, TOP + ROW_HEIGHT * (number + 0.5))
    key = "Best round of each. A tick marks the target. The limit is the FMA peak or the bandwidth."
    _add(svg, "text", "faint", key, x=12, y=bottom + 22)
    indent(svg, " ")
    return tostring(svg, "unicode") + "\n"
