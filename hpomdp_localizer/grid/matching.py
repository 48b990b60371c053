"""Kernels that fit rays to the map's distance field, and the likelihood of a view that follows.

A ray ends on the mapped surface, with Student-t noise; or is cut short by something that the map
lacks; or passes something that the map has and the building no longer does. Which of the three
is hidden, and a Markov chain along the scan, for one person or one door covers many rays.
"""

from __future__ import annotations

import math

import numpy as np
from numba import njit

from hpomdp_localizer.arrays import Bytes, Floats, Ints
from hpomdp_localizer.grid.compiling import Sight
from hpomdp_localizer.grid.lattice import CELL_SIZE, HEADING_STEP, HEADINGS, WINDOW, Lattice
from hpomdp_localizer.grid.survey import BORDER, CODED_RANGES, DISTANCE_UNIT, FARTHEST
from hpomdp_localizer.grid.view import BEARING, RANGE, RETURNED, Rays, X, Y

STRAY_DENSITY = 0.002  # a metre, of a reading that nothing explains
DROPOUT = 0.03  # the probability of no return from a surface within reach
CLUTTER_RANGE = 2.0  # metres: the mean range of a ray that is cut short
RUN_WIDTH = 0.25  # radians: the mean width of a run of rays in one hidden state
GONE = 0.02  # the share of rays that pass something which is no longer there
GONE_DENSITY = 0.05  # a metre, of where such a ray ends
GONE_UNSEEN = 0.2  # the probability that it finds nothing
PAST = 0.15  # metres beyond the longest expected range at which a ray has passed something

# Metres by which a ray may miss and still pull at each iteration of a fit, down to twice its noise.
_PULLS = np.array([0.25, 0.15, 0.09, 0.0])
SETTLED = 5e-4  # metres or radians: a fit ends once its step is smaller
LEAF_ITERATIONS = 3
HEADING_LEEWAY = 2.5 * HEADING_STEP  # how far a leaf's fit may turn from where it starts

# The rows of a probe: each ray's end in the robot's frame, 1 if it has one, and, at the last pose
# probed, its metres from the nearest surface with their slopes in x, y and yaw.
_X, _Y, _ENDS, _MISS, _BY_X, _BY_Y, _BY_YAW = range(7)
_PEAK = 2 / (math.pi * math.sqrt(3))  # of Student's t with three degrees of freedom
_LANES = 8  # a probe is padded to a multiple of this, so that all its loops are vector code
f32, u32 = np.float32, np.uint32


@njit(cache=True)
def _new_probe(rays: Rays) -> tuple[Floats, Ints]:
    size = -(-len(rays) // _LANES) * _LANES
    probe = np.zeros((7, size), f32)
    for ray in range(len(rays)):
        probe[_X, ray], probe[_Y, ray] = rays[ray, X], rays[ray, Y]
        probe[_ENDS, ray] = rays[ray, RETURNED]
    return probe, np.empty(size, u32)


@njit(cache=True, fastmath=True, error_model="numpy")
def _measure(
    probe: Floats, pixels: Ints, field: Bytes, columns: int, resolution: float, pose: Floats
) -> None:
    """Read a floor's distance field, bilinearly, at the end of each ray from `pose`."""
    cos, sin = f32(math.cos(pose[2])), f32(math.sin(pose[2]))
    scale, width, count = f32(1 / resolution), u32(columns), np.uint64(len(pixels))
    u0, v0 = f32(pose[0] * scale + BORDER - 0.5), f32(pose[1] * scale + BORDER - 0.5)
    last_u, last_v = f32(columns - 2), f32(len(field) // columns - 2)
    xs, ys, misses = probe[_X], probe[_Y], probe[_MISS]
    by_x, by_y, by_yaw = probe[_BY_X], probe[_BY_Y], probe[_BY_YAW]
    for ray in range(count):
        u = min(max(u0 + scale * (cos * xs[ray] - sin * ys[ray]), f32(0)), last_u)
        v = min(max(v0 + scale * (sin * xs[ray] + cos * ys[ray]), f32(0)), last_v)
        column, row = np.int32(u), np.int32(v)
        pixels[ray] = u32(row) * width + u32(column)
        by_x[ray], by_y[ray] = u - f32(column), v - f32(row)
    for ray in range(count):  # the only scalar loop: four bytes into one word
        at = np.uint64(pixels[ray])
        above, right = at + np.uint64(columns), np.uint64(1)
        pixels[ray] = (
            field[at] | field[at + right] << 8 | field[above] << 16 | field[above + right] << 24
        )
    unit = f32(DISTANCE_UNIT)
    for ray in range(count):
        word, u, v = pixels[ray], by_x[ray], by_y[ray]
        low, low_right = f32(np.uint8(word)), f32(np.uint8(word >> 8))
        up, up_right = f32(np.uint8(word >> 16)), f32(np.uint8(word >> 24))
        twist = up_right - up - low_right + low
        run, rise = low_right - low + v * twist, up - low + u * twist
        misses[ray] = unit * (low + u * (low_right - low) + v * rise)
        by_x[ray], by_y[ray] = unit * scale * run, unit * scale * rise
    for ray in range(count):
        east, north = cos * xs[ray] - sin * ys[ray], sin * xs[ray] + cos * ys[ray]
        by_yaw[ray] = by_y[ray] * east - by_x[ray] * north


@njit(cache=True, fastmath=True, error_model="numpy")
def _improve(
    probe: Floats,
    pull: float,
    gain: float,
    pose: Floats,
    prior: Floats,
    known: Floats,
    information: Floats,
) -> float:
    """One robust Gauss-Newton step from a measured probe. Returns its size."""
    xx = xy = xt = yy = yt = tt = x = y = t = f32(0)
    squared = f32(pull * pull)
    for ray in range(np.uint64(probe.shape[1])):
        miss, by_x, by_y = probe[_MISS, ray], probe[_BY_X, ray], probe[_BY_Y, ray]
        by_t, near = probe[_BY_YAW, ray], squared / (squared + miss * miss)
        trust = probe[_ENDS, ray] * near * near
        xx, xy, xt = xx + trust * by_x * by_x, xy + trust * by_x * by_y, xt + trust * by_x * by_t
        yy, yt, tt = yy + trust * by_y * by_y, yt + trust * by_y * by_t, tt + trust * by_t * by_t
        x, y, t = x + trust * by_x * miss, y + trust * by_y * miss, t + trust * by_t * miss
    information[0, 0], information[1, 1], information[2, 2] = gain * xx, gain * yy, gain * tt
    information[0, 1] = information[1, 0] = gain * xy
    information[0, 2] = information[2, 0] = gain * xt
    information[1, 2] = information[2, 1] = gain * yt

    off_x, off_y, off_t = pose[0] - prior[0], pose[1] - prior[1], pose[2] - prior[2]
    gx = gain * x + known[0, 0] * off_x + known[0, 1] * off_y + known[0, 2] * off_t
    gy = gain * y + known[1, 0] * off_x + known[1, 1] * off_y + known[1, 2] * off_t
    gt = gain * t + known[2, 0] * off_x + known[2, 1] * off_y + known[2, 2] * off_t
    a, b, c = gain * xx + known[0, 0], gain * xy + known[0, 1], gain * xt + known[0, 2]
    # Gaussian elimination, written out: a call to LAPACK would cost as much as the whole fit.
    d, e = gain * yy + known[1, 1] - b * b / a, gain * yt + known[1, 2] - b * c / a
    gy -= b * gx / a
    step_t = (gt - c * gx / a - e * gy / d) / (gain * tt + known[2, 2] - c * c / a - e * e / d)
    step_y = (gy - e * step_t) / d
    step_x = (gx - b * step_y - c * step_t) / a
    pose[0], pose[1], pose[2] = pose[0] - step_x, pose[1] - step_y, pose[2] - step_t
    return max(abs(step_x), abs(step_y), abs(step_t))


@njit(cache=True, inline="always")
def _field(sight: Sight, floor: int) -> tuple[Bytes, int, float]:
    start, rows, columns = sight.extents[floor, 0], sight.extents[floor, 1], sight.extents[floor, 2]
    return sight.distances[start : start + rows * columns], columns, sight.resolutions[floor]


@njit(cache=True, inline="always")
def _pull(iteration: int, noise: float) -> float:
    return max(_PULLS[min(iteration, len(_PULLS) - 1)], 2 * noise)


@njit(cache=True)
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
    """Move `pose` to where the rays and a Gaussian prior agree best.

    `information`, (3, 3), is filled with the inverse covariance that the rays alone give.
    """
    probe, pixels = _new_probe(rays)
    field, columns, resolution = _field(sight, floor)
    for iteration in range(iterations):
        _measure(probe, pixels, field, columns, resolution, pose)
        pull = _pull(iteration, noise)
        size = _improve(probe, pull, weight / noise**2, pose, prior, prior_information, information)
        if size < SETTLED and pull == 2 * noise:
            break


@njit(cache=True, fastmath=True, inline="always")
def _read(
    rays: Rays,
    probe: Floats,
    ranges: Bytes,
    cell: int,
    yaw: float,
    misses: Floats,
    overshoots: Floats,
) -> None:
    """What `compare` fills in, from a probe that has been measured."""
    first = yaw % math.tau / HEADING_STEP + HEADINGS + 0.5
    for ray in range(np.uint64(len(rays))):
        direction = np.uint64(first + rays[ray, BEARING] / HEADING_STEP) % np.uint64(HEADINGS)
        longest = CODED_RANGES[ranges[cell, 1, direction]]
        misses[ray], overshoots[ray] = probe[_MISS, ray], min(rays[ray, RANGE], FARTHEST) - longest


@njit(cache=True)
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
    probe, pixels = _new_probe(rays)
    field, columns, resolution = _field(sight, floor)
    _measure(probe, pixels, field, columns, resolution, pose)
    _read(rays, probe, sight.ranges, cell, pose[2], misses, overshoots)


@njit(cache=True, fastmath=True)
def _clutter_chain(rays: Rays) -> Floats:
    """(rays, 2) how likely each ray shares its neighbour's state, and its density if cut short."""
    chain = np.zeros((len(rays), 2))
    for ray in range(len(rays)):
        if ray:
            gap = (rays[ray, BEARING] - rays[ray - 1, BEARING]) % math.tau
            chain[ray, 0] = math.exp(-gap / RUN_WIDTH)
        chain[ray, 1] = math.exp(-rays[ray, RANGE] / CLUTTER_RANGE) / CLUTTER_RANGE
    return chain


@njit(cache=True, fastmath=True, error_model="numpy")
def _log_density(
    rays: Rays, chain: Floats, misses: Floats, overshoots: Floats, noise: float, clutter: float
) -> float:
    """The forward algorithm along the scan, over the three hidden states of a ray."""
    peak, width = _PEAK / noise, 3 * noise**2
    clear, cut, gone = 1 - clutter - GONE, clutter, GONE
    for ray in range(np.uint64(len(rays))):
        same = chain[ray, 0]
        fresh = (1 - same) * (clear + cut + gone)
        clear = same * clear + fresh * (1 - clutter - GONE)
        cut, gone = same * cut + fresh * clutter, same * gone + fresh * GONE
        passed = overshoots[ray] > PAST
        if rays[ray, RETURNED]:
            on_surface = peak * (width / (width + misses[ray] ** 2)) ** 2
            clear *= on_surface + STRAY_DENSITY
            cut *= 0.0 if passed else chain[ray, 1]
            gone *= on_surface / 2 + GONE_DENSITY if passed else 0.0
        else:
            clear *= DROPOUT if passed else 1.0
            cut *= DROPOUT
            gone *= GONE_UNSEEN
    return math.log(clear + cut + gone)


def log_perfect_fit(noise: float) -> float:
    """The log-density of a ray that ends exactly on a surface."""
    return math.log(_PEAK / noise)


@njit(cache=True)
def log_density(
    rays: Rays, misses: Floats, overshoots: Floats, noise: float, clutter: float
) -> float:
    """log p(rays | the pose at which `compare` saw them), summed over their hidden states."""
    return _log_density(rays, _clutter_chain(rays), misses, overshoots, noise, clutter)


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
    cell_at, sites, places = lattice
    window, heading_window = (WINDOW * CELL_SIZE) ** -2, (WINDOW * HEADING_STEP) ** 2
    known, information = np.zeros((3, 3)), np.empty((3, 3))
    known[0, 0], known[1, 1], known[2, 2] = window, window, HEADING_LEEWAY**-2
    centre, pose, result = np.empty(3), np.empty(3), np.empty(len(leaves))
    (probe, pixels), chain, ranges = _new_probe(rays), _clutter_chain(rays), sight.ranges
    misses, overshoots = np.empty(len(rays)), np.empty(len(rays))
    peak = heading_information = 0.0
    for at in range(len(leaves)):
        cell = leaves[at] // HEADINGS
        if at == 0 or seeds[at] != seeds[at - 1] or cell != leaves[at - 1] // HEADINGS:
            floor, noise, clutter = sites[cell, 0], noises[places[cell]], clutters[places[cell]]
            field, columns, resolution = _field(sight, floor)
            pose[0] = centre[0] = (sites[cell, 2] + 0.5) * CELL_SIZE
            pose[1] = centre[1] = (sites[cell, 1] + 0.5) * CELL_SIZE
            pose[2] = centre[2] = seeds[at] * HEADING_STEP
            _measure(probe, pixels, field, columns, resolution, pose)
            for iteration in range(LEAF_ITERATIONS):
                pull = _pull(iteration, noise)
                _improve(probe, pull, weight / noise**2, pose, centre, known, information)
                _measure(probe, pixels, field, columns, resolution, pose)

            row, column = math.floor(pose[1] / CELL_SIZE), math.floor(pose[0] / CELL_SIZE)
            inside = 0 <= row < cell_at.shape[1] and 0 <= column < cell_at.shape[2]
            reached = cell_at[floor, row, column] if inside else -1
            reached = cell if reached < 0 else reached
            _read(rays, probe, ranges, reached, pose[2], misses, overshoots)
            peak = weight * _log_density(rays, chain, misses, overshoots, noise, clutter)

            # Integrate out the position; `held` is what the rays then know of the heading.
            xx, yy = information[0, 0] + window, information[1, 1] + window
            xy, xt, yt = information[0, 1], information[0, 2], information[1, 2]
            determinant = xx * yy - xy * xy
            held = information[2, 2] - (yy * xt**2 - 2 * xy * xt * yt + xx * yt**2) / determinant
            narrowing = 1 + max(held, 0.0) * heading_window
            heading_information = max(held, 0.0) / narrowing
            peak -= 0.5 * window * ((pose[0] - centre[0]) ** 2 + (pose[1] - centre[1]) ** 2)
            peak -= 0.5 * math.log(narrowing * determinant / window**2)
        turned = leaves[at] % HEADINGS * HEADING_STEP - pose[2]
        result[at] = peak - 0.5 * heading_information * turned**2
    return result
