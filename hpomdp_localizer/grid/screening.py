"""A rough likelihood of a view, cheap enough for every leaf of a building.

Each ray is compared with the shortest and longest range from within the cell, in bytes, for LANES
headings at once. It costs MISS if it lies outside them. Within them it costs more the wider they
are apart, since a cell from which any range may be seen explains none. The rough log-likelihood
is the sum of the costs times -NATS_PER_COST. They add up in one byte, so a view may have at most
85 rays.

The costs are rounded from a conditional logit of the true pose against all others, over first
views of real drives, crowded or on old maps, and of restocked warehouses.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from hpomdp_localizer.arrays import Bytes, Floats, Ints
from hpomdp_localizer.files.kernels import kernel
from hpomdp_localizer.grid.compiling import RangeLookup
from hpomdp_localizer.grid.lattice import HEADING_STEP, HEADINGS, Lattice
from hpomdp_localizer.grid.likelihood_field import BODY_RADIUS
from hpomdp_localizer.grid.survey import FARTHEST, UNKNOWN_BIT
from hpomdp_localizer.grid.view import BEARING, RANGE, RETURNED, Rays

NATS_PER_COST = 1.3
TOLERANCE = 0.08  # metres
MISS = 3
WIDE, VERY_WIDE = 18, 48  # codes from shortest to longest, from which a ray costs 1 and 2
GROUP = 4  # neighbouring headings that share one scan match
LANES = 32  # headings in a quadrant, which are tested together
EVERY_QUADRANT = 0b1111
MOST_COST = 255

_BATCH = 8  # rays between two looks at whether a quadrant has already cost too much
# The rows of a ray's test. See `_add_batch`.
_DIRECTION, _AT_MOST, _AT_LEAST, _MISS, _EXCUSE, _WIDTH_MASK = range(_ROWS := 6)
_RING = HEADINGS + LANES  # ranges that go on past a full turn, so that any rotation is a slice
_INDEX, _VECTOR = ir.IntType(64), ir.VectorType(ir.IntType(8), LANES)


class Screened(NamedTuple):
    """The leaves that pass, those of one cell together."""

    leaves: Ints
    priors: Floats
    costs: Bytes
    seeds: Bytes  # the heading from which to match each


class Screener(NamedTuple):
    """One view, laid out for `add_up_costs`, with that function's scratch and its result."""

    tests: Bytes
    weight: float
    likelihoods: Floats  # (MOST_COST + 1,) the rough likelihood of each cost
    rings: Bytes  # (3 * _RING,) the shortest ranges, the longest, and the cost of lying between
    costs: Bytes  # (HEADINGS,)


@kernel
def new_screener(rays: Rays, weight: float) -> Screener:
    """For rays that each count for `weight`."""
    likelihoods, each = np.ones(MOST_COST + 1), math.exp(-NATS_PER_COST * weight)
    for cost in range(1, len(likelihoods)):
        likelihoods[cost] = likelihoods[cost - 1] * each
    rings, costs = np.empty(3 * _RING, np.uint8), np.empty(HEADINGS, np.uint8)
    return Screener(_ray_tests(rays), weight, likelihoods, rings, costs)


@kernel
def _ray_tests(rays: Rays) -> Bytes:
    """(batches, _BATCH, _ROWS, LANES) what each ray is compared with, the same in every lane.

    Each batch holds rays from all round the view, so that a wrong heading shows early.
    """
    batches = -(-len(rays) // _BATCH)
    tests = np.zeros((batches, _BATCH, _ROWS, LANES), np.uint8)
    for ray in range(len(rays)):
        length, returned = rays[ray, RANGE], rays[ray, RETURNED]
        if returned and length <= BODY_RADIUS:
            continue
        at_most = 255 * math.sqrt((length + TOLERANCE) / FARTHEST) if returned else 255.0
        at_least = 255 * math.sqrt(max(length - TOLERANCE, 0) / FARTHEST)
        test = tests[ray % batches, ray // batches]
        test[_DIRECTION] = round(rays[ray, BEARING] / HEADING_STEP) % HEADINGS
        test[_AT_MOST], test[_AT_LEAST] = min(int(at_most), 255), min(math.ceil(at_least), 255)
        if returned:
            test[_MISS], test[_WIDTH_MASK] = MISS, 255
        else:  # lidars do miss things, and unknown space may well be empty
            test[_MISS], test[_EXCUSE] = MISS - 1, UNKNOWN_BIT
    return tests


def _vector_code(write: Callable[..., Any]) -> Any:
    """Make `write(builder, *arguments)`, which emits LLVM code, a function that kernels can call.

    It gets each array of bytes as the address of its data, and returns one truth value.
    """

    def typed(_: Any, *kinds: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, packed: Any) -> Any:
            values = (builder.extract_value(packed[0], at) for at in range(len(kinds)))
            arguments = [
                context.make_array(kind)(context, builder, value).data
                if isinstance(kind, types.Array)
                else context.cast(builder, value, kind, types.int64)
                for value, kind in zip(values, kinds, strict=True)
            ]
            return write(builder, *arguments)

        return types.boolean(types.StarArgTuple(kinds)), generate

    return intrinsic(typed)


def _lanes(builder: Any, start: Any, offset: Any) -> Any:
    offset = _INDEX(offset) if isinstance(offset, int) else offset
    return builder.bitcast(builder.gep(start, [offset]), _VECTOR.as_pointer())


@_vector_code
def _copy_lanes(builder: Any, source: Any, first: Any, target: Any, at: Any) -> Any:
    """`target.flat[at : at + LANES] = source.flat[first : first + LANES]`"""
    values = builder.load(_lanes(builder, source, first), align=1)
    builder.store(values, _lanes(builder, target, at), align=1)
    return ir.IntType(1)(True)


@_vector_code
def _add_batch(
    builder: Any, rings: Any, tests: Any, batch: Any, first: Any, costs: Any, limit: Any
) -> Any:
    """For each of the LANES headings from `first`, and each ray of `tests[batch]`:

        shortest, longest, if_within = rings[:, (direction + heading) % HEADINGS]
        outside = shortest > at_most or longest < at_least
        costs[heading] += miss - (longest & excuse) if outside else if_within & width_mask

    Returns whether any of these costs is still within `limit`. As plain loops this would take
    several times as long, for the compiler then keeps the sums in memory.
    """

    def load(start: Any, offset: Any) -> Any:
        return builder.load(_lanes(builder, start, offset), align=1)

    tests = builder.gep(tests, [builder.mul(batch, _INDEX(_BATCH * _ROWS * LANES))])
    total = load(costs, first)
    for ray in range(_BATCH):
        test = builder.gep(tests, [_INDEX(ray * _ROWS * LANES)])
        direction = builder.add(builder.zext(builder.load(test), _INDEX), first)
        ring = builder.gep(rings, [builder.and_(direction, _INDEX(HEADINGS - 1))])
        shortest, longest, if_within = (load(ring, row * _RING) for row in range(3))
        at_most, at_least, miss, excuse, mask = (load(test, row * LANES) for row in range(1, _ROWS))
        is_short = builder.icmp_unsigned(">", shortest, at_most)
        outside = builder.or_(is_short, builder.icmp_unsigned("<", longest, at_least))
        miss = builder.sub(miss, builder.and_(longest, excuse))
        total = builder.add(total, builder.select(outside, miss, builder.and_(if_within, mask)))
    builder.store(total, _lanes(builder, costs, first), align=1)
    limits = builder.insert_element(_VECTOR(None), builder.trunc(limit, _VECTOR.element), _INDEX(0))
    limits = builder.shuffle_vector(limits, limits, ir.VectorType(ir.IntType(32), LANES)(None))
    within = builder.bitcast(builder.icmp_unsigned("<=", total, limits), ir.IntType(LANES))
    return builder.icmp_unsigned("!=", within, ir.IntType(LANES)(0))


@kernel(inline="always")
def add_up_costs(
    screener: Screener, ranges: Bytes, row: int, quadrants: int, limit: int, bound: bool
) -> int:
    """Fill in `screener.costs` for some `quadrants`, given as bits, at one row of `ranges`.

    Returns those in which some heading costs at most `limit`. The costs of the others are void.
    A `bound` counts misses only, so that of an envelope is at most the cost of any cell in it.
    """
    tests, _, _, rings, costs = screener
    for side in range(2):
        for first in range(0, _RING, LANES):
            source = (2 * row + side) * HEADINGS + first % HEADINGS
            _copy_lanes(ranges, source, rings, side * _RING + first)
    for at in range(_RING):
        shortest, longest = rings[at], rings[_RING + at]
        width, unknown = np.uint8(longest - shortest), np.uint8(longest & UNKNOWN_BIT)
        wide = np.uint8(np.uint8(width >= WIDE) + np.uint8(width >= VERY_WIDE))
        rings[2 * _RING + at] = np.uint8(0) if bound else np.uint8(1) if unknown else wide
    for heading in range(HEADINGS):
        costs[heading] = 0
    for quadrant in range(4):
        for batch in range(len(tests) if quadrants >> quadrant & 1 else 0):
            if not _add_batch(rings, tests, batch, quadrant * LANES, costs, limit):
                quadrants -= 1 << quadrant
                break
    return quadrants


@kernel(inline="always")
def seed_of(costs: Bytes, heading: int) -> int:
    """The cheapest heading of the GROUP that holds `heading`."""
    first = heading - heading % GROUP
    seed = first + GROUP // 2
    for other in range(first, first + GROUP):
        seed = other if costs[other] < costs[seed] else seed
    return seed


@kernel(fastmath=True)
def screen(
    cells: Ints,
    rows: Floats,
    slots: Ints,
    rays: Rays,
    weight: float,
    margin: float,
    lattice: Lattice,
    lookup: RangeLookup,
) -> Screened:
    """The leaves of a few `cells` whose prior times rough likelihood is `margin` times the best.

    `cells`, `rows` and `slots` are the prior, as `transitions.Rows`. A leaf's window reaches into
    the next cell, so each takes the lowest cost among its neighbours.
    """
    cell_at, sites, _ = lattice
    screener = new_screener(rays, weight)
    likelihoods, costs = screener.likelihoods, screener.costs
    for slot in range(len(cells)):
        slots[cells[slot]] = slot
    shared, top = np.full((len(cells), HEADINGS), MOST_COST, np.uint8), 0.0
    for slot in range(len(cells)):
        floor, row, column = sites[cells[slot], 0], sites[cells[slot], 1], sites[cells[slot], 2]
        own_row = cells[slot] - lookup.offsets[floor]
        add_up_costs(screener, lookup.ranges, own_row, EVERY_QUADRANT, MOST_COST, False)
        for heading in range(HEADINGS):
            top = max(top, rows[slot, heading] * likelihoods[costs[heading]])
        for near_row in range(max(row - 1, 0), min(row + 2, cell_at.shape[1])):
            for near_column in range(max(column - 1, 0), min(column + 2, cell_at.shape[2])):
                near = cell_at[floor, near_row, near_column]
                if near >= 0 and slots[near] >= 0:
                    target = slots[near]
                    for heading in range(HEADINGS):
                        shared[target, heading] = min(shared[target, heading], costs[heading])

    size, count = len(cells) * HEADINGS, 0
    leaves, priors = np.empty(size, np.int32), np.empty(size)
    kept, seeds = np.empty(size, np.uint8), np.empty(size, np.uint8)
    for slot in range(len(cells)):
        slots[cells[slot]], lowest = -1, shared[slot]
        for heading in range(HEADINGS):
            if rows[slot, heading] * likelihoods[lowest[heading]] > margin * top:
                leaves[count], priors[count] = cells[slot] * HEADINGS + heading, rows[slot, heading]
                kept[count], seeds[count] = lowest[heading], seed_of(lowest, heading)
                count += 1
    return Screened(leaves[:count], priors[:count], kept[:count], seeds[:count])
