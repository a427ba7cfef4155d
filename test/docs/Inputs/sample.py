"""Prints a sample of the manual. The arguments are a page, a language, and which of those it is."""

import re
import sys
from pathlib import Path

page, language, number = sys.argv[1:]
text = (Path(__file__).parents[3] / "docs" / f"{page}.md").read_text(encoding="utf-8")
print(re.findall(rf"^```{language}\n(.*?)^```", text, re.S | re.M)[int(number) - 1], end="")
