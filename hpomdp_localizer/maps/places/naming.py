"""Names for places that outlast edits to the map."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import count

import numpy as np

from hpomdp_localizer.arrays import Floats

_SQUARE = 3.0  # metres
_OFFSET = 0.37  # metres; rooms of drawn plans are centred on round numbers, so the squares are not


def name_places(
    kinds: Sequence[str], centres: Floats, areas: Floats, taken: Iterable[str] = ()
) -> list[str]:
    """A name such as `room_417` for each place, given its centre (x, y) in the map frame.

    The number comes from the square of the map frame that holds the centre. Counting places in
    order would pass every later name on to a neighbour whenever one room came or went. Where
    two places draw the same number, the larger keeps it and the other gets a longer one.
    """
    squares = np.floor((centres + _OFFSET) / _SQUARE).astype(int)
    names, used = [""] * len(kinds), set(taken)
    for place in np.argsort(-areas, kind="stable"):
        candidates = (f"{kinds[place]}_{number}" for number in _numbers(*squares[place]))
        names[place] = next(name for name in candidates if name not in used)
        used.add(names[place])
    return names


def _numbers(column: int, row: int) -> Iterator[int]:
    for attempt in count():
        lowest = 100 * 10**attempt
        yield lowest + zlib.crc32(f"{column} {row} {attempt}".encode()) % (9 * lowest)
