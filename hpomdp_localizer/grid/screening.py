"""A rough likelihood of a view, cheap enough for every leaf of a building.

Each ray is compared with the shortest and longest range from within the cell, in bytes, for all
headings at once. The leaves that pass go on to `matching`.
"""

from __future__ import annotations

import math

import numpy as np
from numba import njit

from hpomdp_localizer.arrays import Bytes, Floats, Ints
from hpomdp_localizer.grid.lattice import HEADING_STEP, HEADINGS
from hpomdp_localizer.grid.survey import FARTHEST
from hpomdp_localizer.grid.view import BEARING, RANGE, RETURNED, Rays

MAX_RAYS = 85  # so that the costs of a leaf add up in one byte
NATS_PER_COST = 1.3
TOLERANCE = 0.08  # metres
NEARBY = 2.5  # metres within which people and furniture often cut a ray short
GROUP = 4  # neighbouring headings that share one scan match


@njit(cache=True)
def tests_of(rays: Rays) -> Bytes:
    """(rays, 5) direction, coded range plus and minus tolerance, costs of being short and long."""
    tests = np.empty((len(rays), 5), np.uint8)
    for ray in range(len(rays)):
        length, returned = rays[ray, RANGE], rays[ray, RETURNED]
        tests[ray, 0] = round(rays[ray, BEARING] / HEADING_STEP) % HEADINGS
        tests[ray, 1] = min(255 * math.sqrt((length + TOLERANCE) / FARTHEST), 255)
        tests[ray, 2] = min(math.ceil(255 * math.sqrt(max(length - TOLERANCE, 0) / FARTHEST)), 255)
        tests[ray, 3] = (2 if length < NEARBY else 3) if returned else 0
        tests[ray, 4] = 3 if returned else 2
    return tests


@njit(cache=True, inline="always")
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
        at_most, at_least, if_short, if_long = (
            tests[ray, 1],
            tests[ray, 2],
            tests[ray, 3],
            tests[ray, 4],
        )
        for heading in range(headings):
            short = if_short if doubled[shortest + heading] > at_most else np.uint8(0)
            long = if_long if doubled[longest + heading] < at_least else np.uint8(0)
            costs[heading] = np.uint8(costs[heading] + short + long)


@njit(cache=True, fastmath=True)
def screen(
    cells: Ints,
    rows: Floats,
    levels: Floats,
    tests: Bytes,
    weight: float,
    ranges: Bytes,
    margin: float,
    most_cells: int,
) -> tuple[Ints, Floats, Floats, Bytes]:
    """The leaves whose prior times rough likelihood is at least `margin` times the best.

    The prior of `cells[i]` is `levels[i]` at every heading, plus `rows[i]` where there is one.
    Returns the leaves, their priors, their rough log-likelihoods, and the heading from which to
    match each. Of more than `most_cells` cells, the best are kept.
    """
    nats = -NATS_PER_COST * weight
    likelihoods = np.empty(256)
    for cost in range(256):
        likelihoods[cost] = likelihoods[cost - 1] * math.exp(nats) if cost else 1.0
    doubled, costs = np.empty(4 * HEADINGS, np.uint8), np.empty(HEADINGS, np.uint8)
    peaks, top = np.zeros(len(cells)), 0.0
    for at in range(len(cells)):
        prior = np.float32(0)
        if at < len(rows):
            for heading in range(HEADINGS):
                prior += rows[at, heading]
        if prior + levels[at] <= margin * top:
            continue  # not even a perfect fit would save it
        _add_up_costs(ranges, cells[at], tests, doubled, costs)
        lowest = np.uint8(255)
        for heading in range(HEADINGS):
            lowest = min(lowest, costs[heading])
        peak = (prior + levels[at]) * likelihoods[lowest]
        if at < len(rows) and peak > margin * top:
            peak = 0.0
            for heading in range(HEADINGS):
                peak = max(peak, (rows[at, heading] + levels[at]) * likelihoods[costs[heading]])
        peaks[at], top = peak, max(top, peak)

    threshold = margin * top
    while (peaks > threshold).sum() > most_cells and threshold < top / 2:
        threshold = max(2 * threshold, 1e-300)
    passed = np.flatnonzero(peaks > threshold)[:most_cells]
    leaves = np.empty(len(passed) * HEADINGS, np.int32)
    priors, rough = np.empty(len(leaves)), np.empty(len(leaves))
    seeds = np.empty(len(leaves), np.uint8)
    count = 0
    for at in passed:
        _add_up_costs(ranges, cells[at], tests, doubled, costs)
        for heading in range(HEADINGS):
            prior = levels[at] + (rows[at, heading] if at < len(rows) else 0.0)
            if prior * likelihoods[costs[heading]] > threshold:
                first = heading - heading % GROUP
                seed = first + GROUP // 2
                for other in range(first, first + GROUP):
                    seed = other if costs[other] < costs[seed] else seed
                leaves[count], seeds[count] = cells[at] * HEADINGS + heading, seed
                priors[count], rough[count] = prior, nats * costs[heading]
                count += 1
    return leaves[:count], priors[:count], rough[:count], seeds[:count]
