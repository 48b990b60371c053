"""Finding the best leaves of a whole building, from places down to cells, by branch and bound.

A node of the `PlaceTree` holds the shortest and longest ranges from all of its cells, so at each
heading its rough cost is at most that of any of them. Where even that cost leaves the prior under
the threshold, the node is ruled out, and its cells are not visited. The leaves found are therefore
exactly those of a sweep over all cells. Hess et al., "Real-time loop closure in 2D LIDAR SLAM"
(2016), bound a scan match in the same way.

In a building of more than MOST_VISITS cells, only about so many are visited: those with the best
bounds. That keeps the time of a search within limits.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from hpomdp_localizer.arrays import Bytes, Floats, Ints
from hpomdp_localizer.files.kernels import kernel
from hpomdp_localizer.grid.compiling import BLOCKS, PlaceTree, RangeLookup
from hpomdp_localizer.grid.lattice import HEADINGS, Lattice
from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.grid.screening import (
    EVERY_QUADRANT,
    LANES,
    MOST_COST,
    NATS_PER_COST,
    Screened,
    Screener,
    add_up_costs,
    new_screener,
    seed_of,
)
from hpomdp_localizer.grid.view import View

MOST_VISITS = 120_000  # cells, which is 7,500 square metres
_LIKELY = 0.01  # of the highest level: the places that share those visits
_SAMPLED_NODES = 1000
_CELLS_AT_ONCE = 32
_STRIDE = 11  # cells that may be visited, for each in the sample
_TINY = 1e-300
_BIN_SHIFT = 49  # what is left of a double's bits is its logarithm, in eighths of an octave
_BINS = 1024


@kernel
def cutoff(scores: Floats, most: int) -> float:
    """A threshold that at most `most` of the positive `scores` reach, unless they tie for best."""
    if len(scores) <= most:
        return 0.0
    bits, counts = scores.view(np.int64), np.zeros(_BINS, np.int64)
    top = 0
    for each in bits:
        top = max(top, each >> _BIN_SHIFT)
    for each in bits:
        counts[min(top - (each >> _BIN_SHIFT), _BINS - 1)] += 1
    last, passing = 0, counts[0]
    while passing + counts[last + 1] <= most:
        last, passing = last + 1, passing + counts[last + 1]
    return np.full(1, (top - last) << _BIN_SHIFT).view(np.float64)[0]


@kernel(inline="always")
def _cost_limit(prior: float, threshold: float, weight: float) -> int:
    """A cost over which a leaf with this prior cannot reach `threshold`. Negative if none can."""
    if prior < threshold:
        return -1
    nats = math.log(prior / threshold)
    return int(min(nats / max(NATS_PER_COST * weight, 1e-9) + 1e-6, MOST_COST))


class Prior(NamedTuple):
    """A leaf's prior is its value among some listed cells, plus the level of its place."""

    cells: Ints  # with `rows` and `slots`, as in `transitions.Rows`
    rows: Floats
    slots: Ints
    levels: Floats  # (states,)
    factors: Floats  # (cells of the lattice,) at most 1, on each one's level; or empty


class _Found(NamedTuple):
    """Room for leaves, as in `Screened`, with each one's prior times its rough likelihood."""

    leaves: Ints
    priors: Floats
    costs: Bytes
    seeds: Bytes
    scores: Floats


@kernel
def _new_found(size: int) -> _Found:
    costs, seeds = np.empty(size, np.uint8), np.empty(size, np.uint8)
    return _Found(np.empty(size, np.int32), np.empty(size), costs, seeds, np.empty(size))


@kernel(_nrt=False)
def _keep(found: _Found, count: int, threshold: float, into: _Found) -> int:
    """Copy those of the first `count` leaves that reach `threshold`, and return their number."""
    kept = 0
    for at in range(count):
        into.leaves[kept], into.priors[kept] = found.leaves[at], found.priors[at]
        into.costs[kept], into.seeds[kept] = found.costs[at], found.seeds[at]
        into.scores[kept] = score = found.scores[at]
        kept += score >= threshold
    return kept


@kernel(_nrt=False)
def _descend(
    root: int, limit: int, tree: PlaceTree, screener: Screener, stack: Ints, reached: Ints
) -> int:
    """Fill `reached` with each row under `root` that no bound rules out, and its quadrants.

    Returns their number. `stack` holds a range of nodes for each depth, and their quadrants.
    """
    _, children, envelopes = tree
    count = depth = 0
    stack[0, 0], stack[0, 1], stack[0, 2] = root, root + 1, EVERY_QUADRANT
    while depth >= 0:
        node = stack[depth, 0]
        if node == stack[depth, 1]:
            depth -= 1
            continue
        stack[depth, 0] += 1
        quadrants = add_up_costs(screener, envelopes, node, stack[depth, 2], limit, True)
        if quadrants and depth < len(BLOCKS):
            depth += 1
            stack[depth, 0], stack[depth, 1] = children[node, 0], children[node, 1]
            stack[depth, 2] = quadrants
        elif quadrants:
            for row in range(children[node, 0], children[node, 1]):
                reached[count, 0], reached[count, 1] = row, quadrants
                count += 1
    return count


@kernel(inline="always")
def _live_quadrants(rows: Floats, slot: int, level: float, threshold: float) -> tuple[int, float]:
    """Those in which a prior of `rows[slot]` plus `level` reaches `threshold`, and its greatest."""
    quadrants, greatest = 0, 0.0
    for quadrant in range(4):
        bits = np.int32(0)  # floats that are not negative are in the order of their bits
        for lane in range(LANES):
            bits = max(bits, np.float32(rows[slot, quadrant * LANES + lane]).view(np.int32))
        prior = np.int32(bits).view(np.float32) + level
        if prior >= threshold:
            quadrants, greatest = quadrants + (1 << quadrant), max(greatest, float(prior))
    return quadrants, greatest


@kernel(_nrt=False)
def _collect(
    visits: Ints,
    prior: Prior,
    screener: Screener,
    lattice: Lattice,
    lookup: RangeLookup,
    threshold: float,
    found: _Found,
    count: int,
) -> tuple[int, float]:
    """Add the leaves that reach `threshold` to the `count` found, from (cells, 2) with quadrants.

    Returns the new count, and the best score added.
    """
    (_, rows, slots, levels, factors), costs = prior, screener.costs
    top, bounded, limit = 0.0, 0.0, -1
    for visit in range(len(visits)):
        cell, quadrants = visits[visit, 0], int(visits[visit, 1])
        level = levels[lattice.places[cell]] * (factors[cell] if len(factors) else 1.0)
        slot, greatest = slots[cell], float(level)
        if slot >= 0:
            quadrants, greatest = _live_quadrants(rows, slot, level, threshold)
        if greatest != bounded:
            bounded, limit = greatest, _cost_limit(greatest, threshold, screener.weight)
        if limit < 0:
            continue
        row = cell - lookup.offsets[lattice.sites[cell, 0]]
        quadrants = add_up_costs(screener, lookup.ranges, row, quadrants, limit, False)
        for quadrant in range(4):
            for lane in range(LANES if quadrants >> quadrant & 1 else 0):
                heading = quadrant * LANES + lane
                if costs[heading] > limit:
                    continue
                own = level + (rows[slot, heading] if slot >= 0 else 0.0)
                score = own * screener.likelihoods[costs[heading]]
                if score >= threshold:
                    found.leaves[count], found.priors[count] = cell * HEADINGS + heading, own
                    found.costs[count], found.seeds[count] = costs[heading], seed_of(costs, heading)
                    found.scores[count], top, count = score, max(top, score), count + 1
    return count, top


@kernel
def _search(
    cells: Ints,
    loosest: int,
    prior: Prior,
    screener: Screener,
    threshold: float,
    margin: float,
    most: int,
    lattice: Lattice,
    lookup: RangeLookup,
    tree: PlaceTree,
) -> tuple[Screened, float]:
    """The best leaves of `cells`, then of the other cells under bounds up to `loosest`.

    The `threshold` rises to `margin` times the best score, and to where `most` leaves reach it.
    Returns those leaves, and the threshold in the end.
    """
    visits = np.empty((len(prior.slots), 2), np.int32)  # only the pages written take memory
    for visit in range(len(cells)):
        visits[visit, 0], visits[visit, 1] = cells[visit], EVERY_QUADRANT
    found = _new_found(2 * min(most, 2**16) + 2 * _CELLS_AT_ONCE * HEADINGS)
    stack, count, due = np.empty((1 + len(BLOCKS), 3), np.int64), 0, len(cells)
    for state in range(-1, len(prior.levels) if loosest >= 0 else 0):
        if state >= 0:
            floor, root = tree.roots[state, 0], tree.roots[state, 1]
            limit, due = _cost_limit(prior.levels[state], threshold, screener.weight), 0
            if root < 0 or limit < 0:
                continue
            for visit in range(_descend(root, min(limit, loosest), tree, screener, stack, visits)):
                cell = visits[visit, 0] + lookup.offsets[floor]
                visits[due, 0], visits[due, 1] = cell, visits[visit, 1]
                due += prior.slots[cell] < 0
        for first in range(0, due, _CELLS_AT_ONCE):
            batch = visits[first : min(first + _CELLS_AT_ONCE, due)]
            count, top = _collect(batch, prior, screener, lattice, lookup, threshold, found, count)
            threshold, size = max(threshold, margin * top), len(found.scores)
            if count > size - _CELLS_AT_ONCE * HEADINGS:
                threshold = max(threshold, cutoff(found.scores[:count], most))
                count = _keep(found, count, threshold, found)
                if count > size // 2:
                    smaller, found = found, _new_found(2 * size)
                    _keep(smaller, count, threshold, found)
    threshold = max(threshold, cutoff(found.scores[:count], most))
    count = _keep(found, count, threshold, found)
    leaves, priors, costs, seeds, _ = found
    return Screened(leaves[:count], priors[:count], costs[:count], seeds[:count]), threshold


@kernel
def _bounds(screener: Screener, envelopes: Bytes, nodes: Ints) -> Bytes:
    """The least cost of each of `nodes`, over all headings."""
    bounds = np.empty(len(nodes), np.uint8)
    for at in range(len(nodes)):
        add_up_costs(screener, envelopes, nodes[at], EVERY_QUADRANT, MOST_COST, True)
        bounds[at] = screener.costs.min()
    return bounds


def _loosest_bound(model: GridModel, levels: Floats, screener: Screener, visits: int) -> int:
    """The bound up to which about `visits` cells are visited, of the likely places."""
    tree = model.tree
    likely = tree.roots[(levels >= _LIKELY * levels.max()) & (tree.roots[:, 1] >= 0), 1]
    first, last = tree.children[likely].T
    for _ in BLOCKS[1:]:  # down to the lowest nodes of each place, which are consecutive
        first, last = tree.children[first, 0], tree.children[last - 1, 1]
    cells = (tree.children[last - 1, 1] - tree.children[first, 0]).sum()
    if cells <= visits:
        return MOST_COST
    ends = np.cumsum(last - first)
    drawn = np.linspace(0, ends[-1] - 1, _SAMPLED_NODES, dtype=np.int64)
    places = np.searchsorted(ends, drawn, side="right")
    bounds = _bounds(screener, tree.envelopes, last[places] - ends[places] + drawn)
    return int(np.quantile(bounds, visits / cells))


def best_leaves(
    model: GridModel, prior: Prior, view: View, margin: float, most: int, visits: int = MOST_VISITS
) -> Screened:
    """All leaves whose prior times rough likelihood reaches a threshold.

    That is `margin` times the best, or as much more as leaves about `most` of them. A bound rules
    out more under a high threshold, so a sample of the cells first shows where it will end.
    """
    cells, slots, screener = prior.cells, prior.slots, new_screener(*view)
    tables = model.lattice, model.lookup, model.tree
    everywhere = prior.levels.any()
    loosest = _loosest_bound(model, prior.levels, screener, visits) if everywhere else -1
    population = len(slots) if everywhere else len(cells)
    stride = max(population * _STRIDE // visits, _STRIDE)
    sample = (
        np.arange(0, population, stride, dtype=np.int32) if everywhere else cells[::stride].copy()
    )
    slots[cells] = np.arange(len(cells))
    try:
        _, least = _search(sample, -1, prior, screener, _TINY, margin, most // stride, *tables)
        return _search(cells, loosest, prior, screener, least, margin, most, *tables)[0]
    finally:
        slots[cells] = -1
