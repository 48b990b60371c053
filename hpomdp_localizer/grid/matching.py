"""Kernels that fit rays to the map's distance field, and the likelihood of a view that follows.

A ray either ends on the mapped surface, with Student-t noise, or is cut short by something that
the map lacks, or is a stray. Whether it is cut short is hidden, and a Markov chain along the
scan, for one person hides many neighbouring rays.
"""

from __future__ import annotations

import math

import numpy as np
from numba import njit

from hpomdp_localizer.arrays import Bytes, Floats, Ints
from hpomdp_localizer.grid.compiling import Sight
from hpomdp_localizer.grid.lattice import CELL_SIZE, HEADING_STEP, HEADINGS, WINDOW, Lattice
from hpomdp_localizer.grid.survey import CODED_RANGES, DISTANCE_UNIT
from hpomdp_localizer.grid.view import BEARING, RANGE, RETURNED, Rays, X, Y

STRAY_DENSITY = 0.002  # a metre, of a reading that nothing explains
DROPOUT = 0.03  # the probability of no return from a surface within reach
CLUTTER_RANGE = 2.0  # metres: the mean range of a ray that is cut short
CLUTTER_WIDTH = 0.25  # radians: the mean width of what cuts it short
WIDEST_PULL = 0.25  # metres: how far off a ray may be and still pull, when a fit begins
PAST = 0.15  # metres beyond the longest expected range at which a ray has gone through a wall
HEADING_LEEWAY = 2.5 * HEADING_STEP  # how far a leaf's fit may turn from where it starts
_OFF_THE_FIELD = 255 * DISTANCE_UNIT


@njit(cache=True, fastmath=True, inline="always")
def _distance(
    distances: Bytes, start: int, rows: int, columns: int, u: float, v: float
) -> tuple[float, float, float]:
    """The field at pixel coordinates (u, v), in metres, and its slope in metres a pixel."""
    if not (0 <= u < columns - 1 and 0 <= v < rows - 1):
        return _OFF_THE_FIELD, 0.0, 0.0
    column, row = int(u), int(v)
    at = np.uint64(start + row * columns + column)
    above = at + np.uint64(columns)
    low_left, low_right = float(distances[at]), float(distances[at + np.uint64(1)])
    up_left, up_right = float(distances[above]), float(distances[above + np.uint64(1)])
    low = low_left + (u - column) * (low_right - low_left)
    rise = up_left + (u - column) * (up_right - up_left) - low
    run = low_right - low_left + (v - row) * (up_right - up_left - low_right + low_left)
    return (low + (v - row) * rise) * DISTANCE_UNIT, run * DISTANCE_UNIT, rise * DISTANCE_UNIT


@njit(cache=True, fastmath=True, error_model="numpy")
def fit(
    rays: Rays,
    weight: float,
    noise: float,
    sight: Sight,
    floor: int,
    pose: Floats,
    prior: Floats,
    prior_information: Floats,
    iterations: int,
    information: Floats,
) -> None:
    """Move `pose` to where the rays and a Gaussian prior agree best, by robust Gauss-Newton.

    `information`, (3, 3), is filled with the inverse covariance that the rays alone give.
    """
    start, rows, columns = sight.extents[floor, 0], sight.extents[floor, 1], sight.extents[floor, 2]
    scale, distances, known = 1 / sight.resolutions[floor], sight.distances, prior_information
    pull = WIDEST_PULL
    for _ in range(iterations):
        cos, sin = math.cos(pose[2]) * scale, math.sin(pose[2]) * scale
        u, v = pose[0] * scale - 0.5, pose[1] * scale - 0.5
        xx = xy = xt = yy = yt = tt = x = y = t = 0.0
        for ray in range(len(rays)):
            du = cos * rays[ray, X] - sin * rays[ray, Y]
            dv = sin * rays[ray, X] + cos * rays[ray, Y]
            miss, by_u, by_v = _distance(distances, start, rows, columns, u + du, v + dv)
            by_x, by_y, by_t = by_u * scale, by_v * scale, by_v * du - by_u * dv
            trust = rays[ray, RETURNED] * (pull * pull / (pull * pull + miss * miss)) ** 2
            xx, xy, xt = xx + trust * by_x**2, xy + trust * by_x * by_y, xt + trust * by_x * by_t
            yy, yt, tt = yy + trust * by_y**2, yt + trust * by_y * by_t, tt + trust * by_t**2
            x, y, t = x + trust * by_x * miss, y + trust * by_y * miss, t + trust * by_t * miss
        gain = weight / noise**2
        information[0, 0], information[1, 1], information[2, 2] = gain * xx, gain * yy, gain * tt
        information[0, 1] = information[1, 0] = gain * xy
        information[0, 2] = information[2, 0] = gain * xt
        information[1, 2] = information[2, 1] = gain * yt

        off_x, off_y, off_t = pose[0] - prior[0], pose[1] - prior[1], pose[2] - prior[2]
        x = gain * x + known[0, 0] * off_x + known[0, 1] * off_y + known[0, 2] * off_t
        y = gain * y + known[1, 0] * off_x + known[1, 1] * off_y + known[1, 2] * off_t
        t = gain * t + known[2, 0] * off_x + known[2, 1] * off_y + known[2, 2] * off_t
        xx, xy, xt = gain * xx + known[0, 0], gain * xy + known[0, 1], gain * xt + known[0, 2]
        yy, yt, tt = gain * yy + known[1, 1], gain * yt + known[1, 2], gain * tt + known[2, 2]
        # Gaussian elimination, written out: a call to LAPACK would cost as much as the fit.
        yy, yt, y = yy - xy * xy / xx, yt - xy * xt / xx, y - xy * x / xx
        step_t = (t - xt * x / xx - yt * y / yy) / (tt - xt * xt / xx - yt * yt / yy)
        step_y = (y - yt * step_t) / yy
        pose[0] -= (x - xy * step_y - xt * step_t) / xx
        pose[1] -= step_y
        pose[2] -= step_t
        pull = max(0.6 * pull, 2 * noise)


@njit(cache=True, fastmath=True)
def compare(
    rays: Rays,
    sight: Sight,
    floor: int,
    cell: int,
    pose: Floats,
    misses: Floats,
    overshoots: Floats,
) -> None:
    """How each ray from `pose`, which lies in `cell`, differs from the map.

    Fills `misses` with the metres from its end to the nearest surface, and `overshoots` with the
    metres by which it is longer than any that the map allows in its direction.
    """
    start, rows, columns = sight.extents[floor, 0], sight.extents[floor, 1], sight.extents[floor, 2]
    scale, distances, ranges = 1 / sight.resolutions[floor], sight.distances, sight.ranges
    cos, sin = math.cos(pose[2]) * scale, math.sin(pose[2]) * scale
    for ray in range(len(rays)):
        u = pose[0] * scale - 0.5 + cos * rays[ray, X] - sin * rays[ray, Y]
        v = pose[1] * scale - 0.5 + sin * rays[ray, X] + cos * rays[ray, Y]
        misses[ray] = _distance(distances, start, rows, columns, u, v)[0]
        direction = math.floor((pose[2] + rays[ray, BEARING]) / HEADING_STEP + 0.5) % HEADINGS
        longest = CODED_RANGES[ranges[cell, 1, direction]]
        overshoots[ray] = min(rays[ray, RANGE], CODED_RANGES[-1]) - longest


@njit(cache=True, fastmath=True)
def _clutter_chain(rays: Rays) -> Floats:
    """(rays, 2) how likely each ray shares its neighbour's state, and its density if cut short."""
    chain = np.zeros((len(rays), 2))
    for ray in range(len(rays)):
        if ray:
            chain[ray, 0] = math.exp((rays[ray - 1, BEARING] - rays[ray, BEARING]) / CLUTTER_WIDTH)
        chain[ray, 1] = math.exp(-rays[ray, RANGE] / CLUTTER_RANGE) / CLUTTER_RANGE
    return chain


@njit(cache=True, fastmath=True, error_model="numpy")
def _log_density(
    rays: Rays, chain: Floats, misses: Floats, overshoots: Floats, noise: float, clutter: float
) -> float:
    """log p(rays | pose), summed over which of them are cut short."""
    peak, width = 2 / (math.pi * math.sqrt(3) * noise), 3 * noise**2
    clear, cut = 1 - clutter, clutter
    for ray in range(len(rays)):
        same = chain[ray, 0]
        fresh = (1 - same) * (clear + cut)
        clear, cut = same * clear + fresh * (1 - clutter), same * cut + fresh * clutter
        through = overshoots[ray] > PAST
        if rays[ray, RETURNED]:
            on_surface = peak * (width / (width + misses[ray] ** 2)) ** 2
            clear *= (0.1 if through else 1.0) * on_surface + STRAY_DENSITY
            cut *= 0.0 if through else chain[ray, 1]
        else:
            clear, cut = clear * (DROPOUT if through else 1.0), cut * DROPOUT
    return math.log(clear + cut)


@njit(cache=True, fastmath=True, error_model="numpy")
def log_likelihoods(
    leaves: Ints,
    seeds: Bytes,
    rays: Rays,
    weight: float,
    noises: Floats,
    clutters: Floats,
    lattice: Lattice,
    sight: Sight,
) -> Floats:
    """log p(view | leaf): the density of the rays over the leaf's window, by Laplace's method.

    Consecutive leaves of one cell with the same seed heading share a fit. `noises` and `clutters`
    have a value for each state of the hierarchy.
    """
    index, sites, places = lattice
    window, heading_window = (WINDOW * CELL_SIZE) ** -2, (WINDOW * HEADING_STEP) ** 2
    known, information = np.zeros((3, 3)), np.empty((3, 3))
    known[0, 0], known[1, 1], known[2, 2] = window, window, HEADING_LEEWAY**-2
    centre, pose = np.empty(3), np.empty(3)
    misses, overshoots, chain = np.empty(len(rays)), np.empty(len(rays)), _clutter_chain(rays)
    result = np.empty(len(leaves))
    peak = heading_information = 0.0
    for at in range(len(leaves)):
        cell = leaves[at] // HEADINGS
        if at == 0 or seeds[at] != seeds[at - 1] or cell != leaves[at - 1] // HEADINGS:
            floor, noise, clutter = sites[cell, 0], noises[places[cell]], clutters[places[cell]]
            pose[0] = centre[0] = (sites[cell, 2] + 0.5) * CELL_SIZE
            pose[1] = centre[1] = (sites[cell, 1] + 0.5) * CELL_SIZE
            pose[2] = centre[2] = seeds[at] * HEADING_STEP
            fit(rays, weight, noise, sight, floor, pose, centre, known, 3, information)

            row, column = math.floor(pose[1] / CELL_SIZE), math.floor(pose[0] / CELL_SIZE)
            inside = 0 <= row < index.shape[1] and 0 <= column < index.shape[2]
            reached = index[floor, row, column] if inside else -1
            compare(rays, sight, floor, reached if reached >= 0 else cell, pose, misses, overshoots)

            xx, yy = information[0, 0] + window, information[1, 1] + window
            xy, xt, yt = information[0, 1], information[0, 2], information[1, 2]
            determinant = xx * yy - xy * xy
            held = (
                information[2, 2] - (yy * xt * xt - 2 * xy * xt * yt + xx * yt * yt) / determinant
            )
            narrowing = 1 + max(held, 0.0) * heading_window
            heading_information = max(held, 0.0) / narrowing
            peak = weight * _log_density(rays, chain, misses, overshoots, noise, clutter)
            peak -= 0.5 * window * ((pose[0] - centre[0]) ** 2 + (pose[1] - centre[1]) ** 2)
            peak -= 0.5 * math.log(narrowing * determinant / window**2)
        turned = leaves[at] % HEADINGS * HEADING_STEP - pose[2]
        result[at] = peak - 0.5 * heading_information * turned**2
    return result
