"""Statistics that add up over any amount of driving, in bounded memory."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hpomdp_localizer.arrays import Floats

SAMPLE_SIZE = 20_000  # rows: 7 km of driving


@dataclass
class Tally:
    """Named sums, of arrays or whatever else adds with `+`, and named random samples of rows."""

    sums: dict[tuple, Any] = field(default_factory=dict)
    _samples: dict[str, Floats] = field(default_factory=dict)  # each row led by its lot

    def add(self, key: tuple, values: Any) -> None:
        """Add to the sum under `key`, whose first item names its kind."""
        self.sums[key] = self.sums[key] + values if key in self.sums else values

    def of_kind(self, kind: str) -> Iterator[tuple[tuple, Any]]:
        """The sums of one kind, each with the rest of its key."""
        return ((key[1:], values) for key, values in self.sums.items() if key[0] == kind)

    def offer(self, name: str, rows: Floats) -> None:
        """Put rows up for a sample. The lots are seeded, so the same driving gives the same one."""
        self._draw(name, np.column_stack([np.random.default_rng(0).random(len(rows)), rows]))

    def sample(self, name: str) -> Floats:
        """All the rows that were offered, or SAMPLE_SIZE of them, in no order."""
        return self._samples[name][:, 1:]

    def __add__(self, other: Tally) -> Tally:
        total = Tally(dict(self.sums), dict(self._samples))
        for key, values in other.sums.items():
            total.add(key, values)
        for name, rows in other._samples.items():
            total._draw(name, rows)
        return total

    def _draw(self, name: str, rows: Floats) -> None:
        rows = np.concatenate([self._samples.get(name, rows[:0]), rows])
        self._samples[name] = rows[np.argsort(rows[:, 0], kind="stable")[:SAMPLE_SIZE]]
