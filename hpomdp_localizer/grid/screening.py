"""A rough likelihood of a view, cheap enough for every leaf of a building.

Each ray is compared with the shortest and longest range from within the cell, in bytes, for all
headings at once. The leaves that pass go on to `matching`. A leaf's costs add up in one byte, so a
view may have at most 85 rays.
"""

from __future__ import annotations

import math

import numpy as np

from hpomdp_localizer.arrays import Bytes, Floats, Ints
from hpomdp_localizer.files.kernels import kernel
from hpomdp_localizer.grid.lattice import HEADING_STEP, HEADINGS, Lattice
from hpomdp_localizer.grid.likelihood_field import BODY_RADIUS
from hpomdp_localizer.grid.survey import FARTHEST, UNKNOWN_BIT
from hpomdp_localizer.grid.view import BEARING, RANGE, RETURNED, Rays

NATS_PER_COST = 1.3
TOLERANCE = 0.08  # metres
NEARBY = 2.5  # metres within which people and furniture often cut a ray short
MOST_CELLS = 80_000  # that pass at one step, which is 5,000 square metres: the best are taken
GROUP = 4  # neighbouring headings that share one scan match


@kernel
def _tests(rays: Rays) -> Bytes:
    """(rays, 5) direction, coded range plus and minus tolerance, costs of being short and long."""
    tests = np.empty((len(rays), 5), np.uint8)
    for ray in range(len(rays)):
        length, returned = rays[ray, RANGE], rays[ray, RETURNED]
        tests[ray, 0] = round(rays[ray, BEARING] / HEADING_STEP) % HEADINGS
        tests[ray, 1] = min(255 * math.sqrt((length + TOLERANCE) / FARTHEST), 255)
        tests[ray, 2] = min(math.ceil(255 * math.sqrt(max(length - TOLERANCE, 0) / FARTHEST)), 255)
        tests[ray, 3] = round(1 + length / NEARBY if length < NEARBY else 3) if returned else 0
        tests[ray, 3] *= length > BODY_RADIUS
        tests[ray, 4] = 3 if returned else 2
    return tests


@kernel(inline="always")
def _add_up_costs(ranges: Bytes, cell: int, tests: Bytes, doubled: Bytes, costs: Bytes) -> None:
    """Fill `costs`, (HEADINGS,). With the cell's ranges doubled, a rotation is a slice."""
    headings = np.uint64(HEADINGS)  # unsigned indices let the loops compile to vector code
    for heading in range(HEADINGS):
        doubled[heading] = doubled[HEADINGS + heading] = ranges[cell, 0, heading]
    for heading in range(HEADINGS):
        doubled[2 * HEADINGS + heading] = doubled[3 * HEADINGS + heading] = ranges[cell, 1, heading]
    for heading in range(HEADINGS):
        costs[heading] = 0
    for ray in range(len(tests)):
        shortest = np.uint64(tests[ray, 0])
        longest = shortest + headings + headings
        at_most, at_least = tests[ray, 1], tests[ray, 2]
        if_short, if_long = tests[ray, 3], tests[ray, 4]
        for heading in range(headings):
            short = if_short if doubled[shortest + heading] > at_most else np.uint8(0)
            code = doubled[longest + heading]
            long = (
                np.uint8(if_long - (code & np.uint8(UNKNOWN_BIT)))
                if code < at_least
                else np.uint8(0)
            )
            costs[heading] = np.uint8(costs[heading] + short + long)


@kernel(fastmath=True, inline="always")
def _row_sum(rows: Floats, at: int) -> np.float32:
    total = np.float32(0)
    for heading in range(HEADINGS if at < len(rows) else 0):
        total += rows[at, heading]
    return total


@kernel(inline="always")
def _lowest(costs: Bytes) -> np.uint8:
    lowest = np.uint8(255)
    for heading in range(HEADINGS):
        lowest = min(lowest, costs[heading])
    return lowest


@kernel(fastmath=True)
def _promising(
    cells: Ints,
    rows: Floats,
    levels: Floats,
    asked: Ints,
    tests: Bytes,
    likelihoods: Floats,
    ranges: Bytes,
    margin: float,
) -> tuple[Ints, Bytes, Floats]:
    """Those `asked` that come within `margin` of the best before them, their costs and scores."""
    doubled, costs = np.empty(4 * HEADINGS, np.uint8), np.empty(HEADINGS, np.uint8)
    found, scores = np.empty(len(asked), np.int64), np.empty(len(asked))
    kept = np.empty((len(asked), HEADINGS), np.uint8)  # only the pages written take memory
    count, top = 0, 0.0
    for at in asked:
        moved = _row_sum(rows, at)
        if moved + levels[at] <= margin * top:
            continue  # not even a perfect fit would save it
        _add_up_costs(ranges, cells[at], tests, doubled, costs)
        score = (moved + levels[at]) * likelihoods[_lowest(costs)]
        if moved > 0 and score > margin * top:
            score = 0.0
            for heading in range(HEADINGS):
                score = max(score, (rows[at, heading] + levels[at]) * likelihoods[costs[heading]])
        if score > margin * top:
            for heading in range(HEADINGS):
                kept[count, heading] = costs[heading]
            found[count], scores[count], top = at, score, max(top, score)
            count += 1
    return found[:count], kept[:count], scores[:count]


@kernel
def _share_with_neighbours(
    cells: Ints,
    found: Ints,
    costs: Bytes,
    scores: Floats,
    threshold: float,
    reach: int,
    lattice: Lattice,
    slots: Ints,
) -> tuple[Ints, Bytes]:
    """Give each of `cells` the lowest costs among the found ones round it that pass `threshold`.

    A leaf's window reaches into the next cell, so the match of a neighbour is nearly its own.
    """
    cell_at, sites, _ = lattice
    for at in range(len(cells)):
        slots[cells[at]] = at
    shared = np.empty((min((2 * reach + 1) ** 2 * len(found), len(cells)), HEADINGS), np.uint8)
    reached, targets = np.empty(len(shared), np.int64), np.full(len(cells), -1, np.int32)
    count = 0
    for source in range(len(found)):
        if scores[source] <= threshold:
            continue
        floor, row, column = sites[cells[found[source]]]
        left, right = max(column - reach, 0), min(column + reach + 1, cell_at.shape[2])
        for near_row in range(max(row - reach, 0), min(row + reach + 1, cell_at.shape[1])):
            for near_column in range(left, right):
                near = cell_at[floor, near_row, near_column]
                if near < 0 or slots[near] < 0:
                    continue
                if targets[slots[near]] < 0:
                    targets[slots[near]], reached[count], shared[count] = count, slots[near], 255
                    count += 1
                target = targets[slots[near]]
                for heading in range(HEADINGS):
                    shared[target, heading] = min(shared[target, heading], costs[source, heading])
    for cell in cells:
        slots[cell] = -1
    return reached[:count], shared[:count]


@kernel
def _threshold(scores: Floats, margin: float) -> float:
    """`margin` times the best score, doubled while more than MOST_CELLS would pass."""
    top = 0.0
    for score in scores:
        top = max(top, score)
    threshold = margin * top
    while threshold < top / 2:
        passing = 0
        for score in scores:
            passing += score > threshold
        if passing <= MOST_CELLS:
            break
        threshold = max(2 * threshold, 1e-300)
    return threshold


@kernel(fastmath=True)
def screen(
    cells: Ints,
    rows: Floats,
    levels: Floats,
    asked: Ints,
    rays: Rays,
    weight: float,
    ranges: Bytes,
    margin: float,
    reach: int,
    lattice: Lattice,
    slots: Ints,
) -> tuple[Ints, Floats, Floats, Bytes]:
    """The leaves whose prior times rough likelihood is at least `margin` times the best.

    The prior of `cells[i]` is `levels[i]` at every heading, plus `rows[i]` where there is one.
    Only the positions `asked` are tested, and each answers for the cells within `reach` of it.
    Returns the leaves, their priors, their rough log-likelihoods, and the heading from which to
    match each. `slots` is scratch, -1 for every cell.
    """
    nats = -NATS_PER_COST * weight
    likelihoods, each = np.ones(256), math.exp(nats)
    for cost in range(1, 256):
        likelihoods[cost] = likelihoods[cost - 1] * each
    found, costs, scores = _promising(
        cells, rows, levels, asked, _tests(rays), likelihoods, ranges, margin
    )
    threshold = _threshold(scores, margin)
    reached, costs = _share_with_neighbours(
        cells, found, costs, scores, threshold, reach, lattice, slots
    )

    leaves = np.empty(len(reached) * HEADINGS, np.int32)
    priors, rough = np.empty(len(leaves)), np.empty(len(leaves))
    seeds = np.empty(len(leaves), np.uint8)
    count = 0
    for slot, at in enumerate(reached):
        if (_row_sum(rows, at) + levels[at]) * likelihoods[_lowest(costs[slot])] <= threshold:
            continue
        for heading in range(HEADINGS):
            prior = levels[at] + (rows[at, heading] if at < len(rows) else 0.0)
            if prior * likelihoods[costs[slot, heading]] > threshold:
                first = heading - heading % GROUP
                seed = first + GROUP // 2
                for other in range(first, first + GROUP):
                    seed = other if costs[slot, other] < costs[slot, seed] else seed
                leaves[count], seeds[count] = cells[at] * HEADINGS + heading, seed
                priors[count], rough[count] = prior, nats * costs[slot, heading]
                count += 1
    return leaves[:count], priors[:count], rough[:count], seeds[:count]
