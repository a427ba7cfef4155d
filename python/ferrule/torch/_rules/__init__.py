"""A rule for each ATen op that Ferrule runs."""

from ferrule.torch._rules import (  # noqa: F401 (they fill the table)
    control,
    creation,
    elementwise,
    indexing,
    layers,
    reductions,
    views,
    windows,
)
from ferrule.torch._rules.table import RULES

__all__ = ["RULES"]
