"""What a row found, and its form in JSON."""

from __future__ import annotations

import statistics
from dataclasses import asdict, dataclass, field, replace
from typing import Any

Samples = dict[str, list[float]]


@dataclass(frozen=True)
class Limit:
    """The least time in which the machine could do a row's work."""

    operations: float
    operations_per_second: float
    bytes: float
    bytes_per_second: float  # for a working set of that size

    @property
    def seconds(self) -> float:
        return max(self.operations / self.operations_per_second, self.bytes / self.bytes_per_second)

    @property
    def bound(self) -> str:
        return "memory" if self.seconds > self.operations / self.operations_per_second else "FMA"


@dataclass(frozen=True)
class Result:
    samples: Samples = field(default_factory=dict)  # for each peer, one for each round
    absent: dict[str, str] = field(default_factory=dict)  # why a peer has none
    limit: Limit | None = None
    name: str = ""
    group: str = ""
    unit: str = "s"  # "s", "B", "lines" or none; less is better
    target: float | None = None  # the least acceptable ratio
    share_target: float | None = None
    error: str | None = None

    def best(self, peer: str) -> float:
        return min(self.samples[peer])

    def spread(self, peer: str) -> float | None:
        """How far the median round is above the best."""
        rounds = self.samples[peer]
        return statistics.median(rounds) / self.best(peer) - 1 if len(rounds) > 1 else None

    @property
    def rival(self) -> str | None:
        """The best of the others."""
        return min(self.samples.keys() - {"ferrule"}, key=self.best, default=None)

    @property
    def ratio(self) -> float | None:
        """Above 1 where Ferrule beats its rival."""
        if self.rival is None or "ferrule" not in self.samples:
            return None
        return self.best(self.rival) / self.best("ferrule")

    @property
    def share(self) -> float | None:
        """Ferrule's speed as a share of the machine's limit."""
        if self.limit is None or "ferrule" not in self.samples:
            return None
        return self.limit.seconds / self.best("ferrule")

    @property
    def misses_target(self) -> bool:
        return self.ratio is not None and self.ratio < (self.target or 0)

    @property
    def misses_share(self) -> bool:
        return self.share is not None and self.share < (self.share_target or 0)

    def per(self, calls: int) -> Result:
        """For one call, where each sample was of several."""
        samples = {peer: [x / calls for x in rounds] for peer, rounds in self.samples.items()}
        return replace(self, samples=samples)

    def against(self, label: str, figure: float) -> Result:
        return replace(self, samples={**self.samples, label: [figure]})

    def as_json(self) -> dict[str, Any]:
        record = {name: getattr(self, name) for name in (*_PLAIN, "ratio", "rival", "share")}
        record["limit"] = self.limit and asdict(self.limit)
        record["peers"] = {
            peer: {"best": self.best(peer), "spread": self.spread(peer), "rounds": rounds}
            for peer, rounds in self.samples.items()
        }
        return record

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> Result:
        return cls(
            {peer: figures["rounds"] for peer, figures in record["peers"].items()},
            limit=record["limit"] and Limit(**record["limit"]),
            **{name: record[name] for name in _PLAIN},
        )


_PLAIN = ("name", "group", "unit", "target", "share_target", "absent", "error")
