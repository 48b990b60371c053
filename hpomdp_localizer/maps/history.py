"""What each pixel of a map held on the robot's last visits, and what follows: which surfaces last.

A pixel's *history* is one 16-bit number: UNSEEN, CLEAR or SOLID for each of the last VISITS visits
that saw it, the latest in the lowest two bits. It starts as if every visit had agreed with the map.
So old visits are forgotten, and a floor's `History` lists only where one disagreed.

That is all the localiser needs. The map for a planner also goes by a floor's `traversals`, as rays
pass through glass and keep-out lines, where a robot must not.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from hpomdp_localizer.arrays import Bytes, Floats, Ints, Mask
from hpomdp_localizer.maps.occupancy import FREE, OCCUPIED, UNKNOWN, OccupancyMap

VISITS = 8
LASTING = 3  # visits in a row that make a change part of the map
UNSEEN, CLEAR, SOLID = range(3)
# Each change of a pixel cuts its permanence by this share, which FADES with each later visit.
CHANGE, FADES = 0.5, 0.8

SURROUNDINGS = 1.0  # metres to each side within which other changes say what a change is
RESTLESS_SHARE = 0.25  # of those; if more have also changed back, things come and go here
GAP = 0.15  # metres to each side across which surfaces are one thing
# Metres. A new thing under the first length is a door or a person; one under the second is a parked
# vehicle or a load, unless it is thinner than the third.
SMALL, PARKED, THIN = 1.2, 3.0, 0.3

History = Ints  # (pixels, 3) the row, the column and the history of each
NO_HISTORY: History = np.empty((0, 3), np.int32)

_ALWAYS = (4**VISITS - 1) // 3  # times a state: the history that holds nothing else
_OCCUPANCY = np.array([UNKNOWN, FREE, OCCUPIED], np.int8)


def states(grid: OccupancyMap) -> Ints:
    """(rows, columns) UNSEEN, CLEAR or SOLID."""
    return grid.free * np.uint16(CLEAR) + grid.occupied * np.uint16(SOLID)


def unfolded(grid: OccupancyMap, history: History) -> Ints:
    """(rows, columns) the history of every pixel."""
    image = states(grid) * np.uint16(_ALWAYS)
    image[history[:, 0], history[:, 1]] = history[:, 2]
    return image


def folded(grid: OccupancyMap, image: Ints) -> History:
    """The inverse of `unfolded`."""
    listed = image != states(grid) * np.uint16(_ALWAYS)
    return np.column_stack([np.argwhere(listed), image[listed]]).astype(np.int32)


def after_visit(histories: Ints, seen: Ints) -> Ints:
    """With the state that one more visit has `seen`. UNSEEN adds nothing."""
    return np.where(seen == UNSEEN, histories, histories << 2 | seen).astype(np.uint16)


def visits(histories: Ints) -> Ints:
    """(n, VISITS) the states of n histories, the latest first."""
    return histories[:, None] >> 2 * np.arange(VISITS) & 3


def streaks(histories: Ints) -> Ints:
    """(n,) how many visits in a row have seen what the latest saw."""
    seen = visits(histories)
    return np.cumprod(seen == seen[:, :1], axis=1).sum(axis=1)


def flips(histories: Ints) -> Mask:
    """(n, VISITS - 1) where a visit saw CLEAR after SOLID, or the reverse. The latest is first."""
    seen = visits(histories)
    return seen[:, :-1] * seen[:, 1:] == CLEAR * SOLID


def permanence(grid: OccupancyMap, history: History) -> Floats:
    """(n,) the weight of each listed pixel: how likely the next visit finds it as the last did.

    A single change counts in full once it is drawn into the map, or rays have lastingly passed.
    """
    flipped = flips(history[:, 2])
    weights = (1 - flipped * CHANGE * FADES ** np.arange(VISITS - 1)).prod(axis=1)
    passed = (history[:, 2] & 3 == CLEAR) & (streaks(history[:, 2]) >= LASTING)
    settled = passed | ~is_pending(grid, history)
    return np.where(settled & (flipped.sum(axis=1) == 1), 1.0, weights)


def is_pending(grid: OccupancyMap, history: History) -> Mask:
    """(n,) which of the listed pixels were last seen otherwise than the map has them."""
    return history[:, 2] & 3 != states(grid)[history[:, 0], history[:, 1]]


def is_seen_through(grid: OccupancyMap, history: History) -> Mask:
    """(n,) which of the listed pixels the map has as occupied, though rays last passed them."""
    return (history[:, 2] & 3 == CLEAR) & grid.occupied[history[:, 0], history[:, 1]]


def as_last_seen(grid: OccupancyMap, history: History) -> OccupancyMap:
    """The map that the localiser uses: each pixel as last seen, with its permanence."""
    if not len(history):
        return grid
    weights = np.full(grid.pixels.shape, 255, np.uint8)
    weights[history[:, 0], history[:, 1]] = np.rint(255 * permanence(grid, history))
    return replace(_drawn(grid, history[is_pending(grid, history)]), permanence=weights)


def with_lasting_changes(
    grid: OccupancyMap, history: History, traversals: Bytes | None, least: int = LASTING
) -> OccupancyMap:
    """The map for a planner: with each change drawn in that `least` visits in a row have seen.

    Left out are changes among things that come and go, new things that may be parked, and any
    floor that the robot has not traversed on `least` visits.
    """
    lasting = is_pending(grid, history) & (streaks(history[:, 2]) >= least)
    if not lasting.any():
        return grid
    restless, points = is_restless(grid, history), history[:, :2] * grid.resolution
    for state in (CLEAR, SOLID):
        alike = np.flatnonzero(history[:, 2] & 3 == state)
        alike = alike if state == SOLID else alike[lasting[alike]]
        for members in connected(points[alike], max(GAP, grid.resolution)):
            thing = alike[members]
            if lasting[thing].any():
                is_parked = state == SOLID and _may_be_parked(points[thing])
                lasting[thing] &= not is_parked and restless[thing].mean() < 0.5
    allowed = (history[:, 2] & 3 == SOLID) | _is_passable(grid, history, traversals, least)
    return _drawn(grid, history[lasting & allowed])


def _is_passable(
    grid: OccupancyMap, history: History, traversals: Bytes | None, least: int
) -> Mask:
    """(n,) which of the listed pixels were traversed, on a way that `least` visits have taken.

    No two visits take quite the same pixels, so those that touch are one way.
    """
    passable = np.zeros(len(history), bool)
    if traversals is None:
        return passable
    at = history[:, 0], history[:, 1]
    counts, drawn = traversals[at], states(grid)[at]
    for state in (UNSEEN, SOLID):
        taken = np.flatnonzero((drawn == state) & (counts > 0))
        for way in connected(history[taken, :2].astype(float), 1):
            passable[taken[way]] = counts[taken[way]].max() >= least
    return passable


def is_restless(grid: OccupancyMap, history: History) -> Mask:
    """(n,) which of the listed pixels lie where things come and go, as stock and chairs do."""
    from scipy.ndimage import uniform_filter

    counts = flips(history[:, 2]).sum(axis=1)
    squares = tuple((history[:, :2] * grid.resolution // (SURROUNDINGS / 2)).astype(int).T)
    excess = np.zeros(np.max(squares, axis=1, initial=0) + 1)
    np.add.at(excess, squares, (counts > 1) - RESTLESS_SHARE * (counts > 0))
    return uniform_filter(excess, 5, mode="constant")[squares] > 1e-9


def connected(points: Floats, gap: float) -> list[Ints]:
    """The positions in `points`, (n, 2), of each group that gaps of over `gap` or so set apart."""
    from scipy.ndimage import label

    if not len(points):
        return []
    squares = tuple(((points - points.min(axis=0)) // gap).astype(int).T)
    filled = np.zeros(np.max(squares, axis=1) + 1, bool)
    filled[squares] = True
    groups = label(filled, np.ones((3, 3)))[0][squares]
    order = np.argsort(groups, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)


def principal_coordinates(points: Floats) -> Floats:
    """(n, 2) `points` along and across their longest axis, from their mean."""
    centred = points - points.mean(axis=0)
    return centred @ np.linalg.eigh(centred.T @ centred)[1][:, ::-1]


def extents(points: Floats) -> tuple[float, float]:
    """The length and the width of `points`, (n, 2), along their principal axes."""
    length, width = np.ptp(principal_coordinates(points), axis=0)
    return float(length), float(width)


def _may_be_parked(points: Floats) -> bool:
    """Whether a new thing is too short or too stout for a wall."""
    length, width = extents(points)
    return length < SMALL or (length < PARKED and width > THIN)


def _drawn(grid: OccupancyMap, history: History) -> OccupancyMap:
    pixels = grid.pixels.copy()
    pixels[history[:, 0], history[:, 1]] = _OCCUPANCY[history[:, 2] & 3]
    return replace(grid, pixels=pixels)
