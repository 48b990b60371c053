"""Following one pose on the map with an iterated Kalman filter, finer than the lattice and off it.

The odometry's scale error is a consider state (Schmidt, 1966): it widens the covariance in
proportion to the way that the map has not checked, and is not itself estimated.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from hpomdp_localizer.arrays import Floats, Ints
from hpomdp_localizer.files.kernels import kernel
from hpomdp_localizer.grid.compiling import RangeLookup
from hpomdp_localizer.grid.least_squares import (
    SETTLED,
    Triple,
    add_information,
    compose,
    gauss_newton,
    inverse,
    posterior,
    squared_distance,
    times,
    turned,
    without_spurious,
)
from hpomdp_localizer.grid.likelihood_field import (
    WEIGHT,
    Field,
    field_of,
    mean_miss,
    measure,
    new_probe,
    normal_equations,
)
from hpomdp_localizer.grid.view import Rays

# What a scan's rays are worth at most, however many it has: to a fit, and to the choice between
# fits, in which all the rays on one thing err together.
FIT_RAYS, CHOICE_RAYS = 75, 10
BASIN = (0.3, 0.3, 0.1)  # metres and radians from which a fit finds its way
PULL = 1.6  # times the range noise: the miss at which a ray keeps a quarter of its weight in a fit
WARP = (0.03, 0.03, 0.015)  # metres and radians by which a map departs from 1 m or 1 rad of motion
SCALE_ERROR = 0.01  # the deviation of the odometry's scale
MAP_ERROR = np.diag([0.02, 0.02, 0.005]) ** 2  # which no fit can undercut
_ITERATIONS = 10
_REACH, _STARTS = 2.5, 4  # deviations that starts cover, and their most to either side of an axis


class Track(NamedTuple):
    """A Gaussian on poses, in the grid frame of a floor."""

    floor: int
    pose: Triple  # its heading is not wrapped
    covariance: Floats  # (3, 3)
    unchecked: Triple = (0.0, 0.0, 0.0)  # the pose's derivative by the odometry's scale
    scale: float = 1.0  # the map's metres to one of the robot's; see `map_scale`


class _Fit(NamedTuple):
    pose: Triple
    covariance: Floats
    height: float  # of the log-posterior


@kernel(fastmath=True)
def predict(
    pose: Triple, covariance: Floats, unchecked: Triple, change: Triple, noise: Floats
) -> tuple[Triple, Floats, Triple]:
    """Those fields of a track after a `change` of covariance `noise`, as seen from its pose."""
    after, spread = compose(pose, change), covariance.copy()
    east, north = after[0] - pose[0], after[1] - pose[1]
    for at in range(3):
        spread[0, at] -= north * spread[2, at]
        spread[1, at] += east * spread[2, at]
    for at in range(3):
        spread[at, 0] -= north * spread[at, 2]
        spread[at, 1] += east * spread[at, 2]
    old = unchecked[0] - north * unchecked[2], unchecked[1] + east * unchecked[2], unchecked[2]
    new = old[0] + east, old[1] + north, old[2]
    added, way = turned(noise, pose[2]), math.hypot(east, north) + abs(change[2])
    for row in range(3):
        spread[row, row] += WARP[row] ** 2 * way
        for column in range(3):
            by_scale = new[row] * new[column] - old[row] * old[column]
            spread[row, column] += added[row, column] + SCALE_ERROR**2 * by_scale
    return after, spread, new


@kernel(fastmath=True, error_model="numpy")
def correct(
    pose: Triple,
    covariance: Floats,
    unchecked: Triple,
    rays: Rays,
    noise: float,
    lookup: RangeLookup,
    floor: int,
    thorough: bool,
) -> tuple[Triple, Floats, Triple, Triple]:
    """Those fields of a track, given the rays that were seen from it; and a sharper pose.

    If `thorough`, a track that is wider than a fit's BASIN is fitted from a grid of starts. The
    best fit is the mean, and the others add to the covariance by how well they did.

    The sharper pose comes of narrowing the loss to the misses that remain, which shuts out what
    has moved by a few centimetres. It is not carried on, as it would lock on to a warped map.
    """
    (probe, pixels), field = new_probe(rays), field_of(lookup, floor)
    gain = min(FIT_RAYS / max(probe[WEIGHT].sum(), 1.0), 1.0) / noise**2
    ground, prior = (probe, pixels, field, gain, PULL * noise), (pose, covariance)
    pull = min(2 * math.sqrt(covariance[0, 0] + covariance[1, 1] + 25 * covariance[2, 2]), BASIN[0])
    best = _fit(*ground, pose, pull, *prior)
    starts = _starts(pose, covariance) if thorough else np.empty((0, 3))
    heights = np.empty(len(starts))
    for at in range(len(starts)):
        other = _fit(*ground, (starts[at, 0], starts[at, 1], starts[at, 2]), BASIN[0], *prior)
        (starts[at, 0], starts[at, 1], starts[at, 2]), heights[at] = other.pose, other.height
        best = other if other.height > best.height else best
    unchecked = times(best.covariance, times(inverse(covariance), unchecked))
    if len(starts):
        measure(probe, pixels, field, best.pose)
    narrow = min(max(3 * mean_miss(probe, 2 * noise), 0.8 * noise), 2 * noise)
    sharper = best.pose
    if narrow < 2 * noise:
        sharper = _fit(probe, pixels, field, gain, narrow, best.pose, narrow, *prior).pose
    _add_scatter(best.covariance, best.pose, starts, heights, best.height)
    return best.pose, best.covariance, unchecked, sharper


@kernel(fastmath=True, error_model="numpy")
def _fit(
    probe: Floats,
    pixels: Ints,
    field: Field,
    gain: float,
    last_pull: float,
    pose: Triple,
    pull: float,
    prior: Triple,
    spread: Floats,
) -> _Fit:
    """The posterior's mode nearest `pose`, with a loss that narrows from `pull` to `last_pull`."""
    known = inverse(spread)
    for _ in range(_ITERATIONS):
        pull = max(pull, last_pull)
        measure(probe, pixels, field, pose)
        equations, gained = normal_equations(probe, pull, gain)
        equations, open_direction = without_spurious(equations)
        pose, size = gauss_newton(equations, pose, prior, known)
        if size < SETTLED and pull == last_pull:
            break
        pull *= 0.6
    gained *= CHOICE_RAYS / min(max(probe[WEIGHT].sum(), CHOICE_RAYS), FIT_RAYS)
    height = gained - 0.5 * squared_distance(pose, prior, known)
    information = add_information(known, equations)
    pose, covariance = posterior(pose, information, prior, spread, open_direction)
    return _Fit(pose, covariance, height)


@kernel(fastmath=True)
def _starts(pose: Triple, covariance: Floats) -> Floats:
    """(n, 3) a grid of poses round `pose`, a BASIN apart along the axes of Cholesky's factor."""
    root, counts = np.zeros((3, 3)), np.zeros(3, np.int64)
    for column in range(3):
        for row in range(column, 3):
            rest = covariance[row, column]
            for at in range(column):
                rest -= root[row, at] * root[column, at]
            on_diagonal = math.sqrt(max(rest, 1e-12))
            root[row, column] = on_diagonal if row == column else rest / root[column, column]
            needed = int(_REACH * abs(root[row, column]) / BASIN[row])
            counts[column] = min(max(counts[column], needed), _STARTS)
    sides = 2 * counts[0] + 1, 2 * counts[1] + 1, 2 * counts[2] + 1
    starts, found = np.empty((sides[0] * sides[1] * sides[2], 3)), 0
    for i, j, k in np.ndindex(sides):
        a, b, c = (2 * i + 1) / sides[0] - 1, (2 * j + 1) / sides[1] - 1, (2 * k + 1) / sides[2] - 1
        if 1e-9 < a * a + b * b + c * c < 1:
            for axis, off in enumerate(times(root, (a, b, c))):
                starts[found, axis] = pose[axis] + _REACH * off
            found += 1
    return starts[:found]


@kernel(fastmath=True)
def _add_scatter(covariance: Floats, mean: Triple, poses: Floats, logs: Floats, top: float) -> None:
    """Add that of `poses` about `mean`, which have the log-weights `logs` and `top`."""
    total = 1.0
    for log in logs:
        total += math.exp(log - top)
    for at in range(len(poses)):
        share = math.exp(logs[at] - top) / total
        for row, column in np.ndindex(3, 3):
            off = (poses[at, row] - mean[row]) * (poses[at, column] - mean[column])
            covariance[row, column] += share * off
