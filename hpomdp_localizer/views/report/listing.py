"""A table of the report."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hpomdp_localizer.arrays import Floats, Ints

MOST_ROWS = 25


class Listing(NamedTuple):
    """A title, column headings and rows, all plain text."""

    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]


def largest(sizes: Floats | Ints, least: float = 0.005) -> list[int]:
    """The positions of the MOST_ROWS largest of `sizes`, of those over `least`."""
    order = np.argsort(-sizes, kind="stable")[:MOST_ROWS]
    return order[sizes[order] > least].tolist()
