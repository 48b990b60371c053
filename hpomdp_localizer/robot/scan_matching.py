"""Kernels that compare one scan with an earlier one, with no map.

Matching is iterative closest point under the Geman-McClure loss: point to line where a surface has
a normal, and point to point among clutter.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from hpomdp_localizer.arrays import Floats, Ints
from hpomdp_localizer.files.kernels import kernel
from hpomdp_localizer.grid.least_squares import (
    SETTLED,
    Equations,
    Triple,
    add_information,
    between,
    determinant,
    deviation,
    gauss_newton,
    inverse,
    posterior,
    squared_distance,
    without_spurious,
)
from hpomdp_localizer.grid.likelihood_field import DISTORTION_RANGE
from hpomdp_localizer.grid.view import (
    BEARING,
    CHORD,
    NORMAL_X,
    NORMAL_Y,
    RANGE,
    RETURNED,
    Rays,
    X,
    Y,
    beyond,
    thin,
)

SECTORS = 512  # of a full turn, each with one ray at most
POINTS = 100  # of a scan that are matched, at most
POINT_WIDTH = 0.04  # radians of view that count as one independent point
POINT_NOISE = 0.025  # metres: of a return from the line through an earlier one
COMPANY_RADIUS = 2.0  # metres: a return this near is as likely to move as to stand
CONFLICT = 0.25  # metres by which a return must lie within space that was seen to be empty
# Nats for a point that the keyframe could not have seen. It is what a matched one usually gains,
# or standing still, which keeps all in view, would be the best match of a narrow scan.
OUT_OF_VIEW = 1.6
_ITERATIONS = 8
_HOLE = 4  # sectors across which a ray stands in for a missing neighbour
_BUCKET, _BUCKETS = 0.2, 128  # metres, and how many lie along each side of a grid that wraps round
_GATES = 3.0  # deviations of a prior that are searched

# The rows of a scan's points: x, y, the normal's x and y, range, and what each counts for.
_X, _Y, _NORMAL_X, _NORMAL_Y, _RANGE, _WEIGHT = range(6)
f32 = np.float32


class PolarScan(NamedTuple):
    """A scan, laid out for matching."""

    rays: Rays  # at most one a sector, in order of bearing
    by_sector: Ints  # (SECTORS,) the ray in each direction, or -1
    points: Floats  # (6, points) an even sample of the returns
    weight: float  # of them all


class Keyframe(NamedTuple):
    """A scan against which later ones are matched."""

    rays: Rays
    by_sector: Ints
    buckets: Ints  # (_BUCKETS * _BUCKETS,) a return near each square of the plane, or -1


# Where a scan was taken as seen from a keyframe, the covariance of that, and the scan's
# log-evidence under the prior that the match was given.
Match = tuple[Triple, Floats, float]


def polar_scan(rays: Rays) -> PolarScan:
    """Lay out the rays of one moment."""
    return PolarScan(*_lay_out(rays))


def keyframe_of(scan: PolarScan) -> Keyframe:
    """Prepare a scan for later ones to be matched against."""
    return Keyframe(scan.rays, scan.by_sector, _fill_buckets(scan.rays))


@kernel(fastmath=True)
def _lay_out(all_rays: Rays) -> tuple[Rays, Ints, Floats, float]:
    """The fields of a `PolarScan`."""
    rays = thin(all_rays, SECTORS)
    by_sector, gaps = np.full(SECTORS, -1, np.int32), np.full(SECTORS, _HOLE + 1, np.int32)
    returns = 0
    for ray in range(len(rays)):
        middle = int((rays[ray, BEARING] / math.tau + 0.5) * SECTORS + 0.5)
        returns += rays[ray, RETURNED] > 0
        for off in range(-_HOLE, _HOLE + 1):
            sector = (middle + off) & (SECTORS - 1)
            if abs(off) < gaps[sector]:
                by_sector[sector], gaps[sector] = ray, abs(off)
    count, covered = min(returns, POINTS), 0
    for sector in range(SECTORS):
        covered += int(by_sector[sector] >= 0 and rays[by_sector[sector], RETURNED] > 0)
    worth = min(covered * math.tau / SECTORS / POINT_WIDTH / max(count, 1), 1.0)
    points, seen, taken = np.zeros((6, count), f32), 0, 0
    for ray in range(len(rays)):
        seen += rays[ray, RETURNED] > 0
        if seen * count > taken * returns:
            for row, column in enumerate((X, Y, NORMAL_X, NORMAL_Y, RANGE)):
                points[row, taken] = rays[ray, column]
            points[_WEIGHT, taken] = worth * beyond(rays[ray, RANGE], COMPANY_RADIUS)
            taken += 1
    return rays, by_sector, points, points[_WEIGHT].sum()


@kernel(fastmath=True, error_model="numpy")
def _project(points: Floats, pose: Triple, ends: Floats, sectors: Ints) -> None:
    """Fill in the x and y of each point from `pose`, (2, points), and the sector that holds it."""
    x0, y0, cos, sin = f32(pose[0]), f32(pose[1]), f32(math.cos(pose[2])), f32(math.sin(pose[2]))
    xs, ys, easts, norths = points[_X], points[_Y], ends[0], ends[1]
    for at in range(np.uint64(len(sectors))):
        x, y = x0 + cos * xs[at] - sin * ys[at], y0 + sin * xs[at] + cos * ys[at]
        easts[at], norths[at] = x, y
        # atan2 to within 0.002 rad, in a form that compiles to vector code
        ratio = (abs(y) - abs(x)) / (abs(y) + abs(x) + f32(1e-9))
        square = ratio * ratio
        angle = f32(math.pi / 4) + ratio * (
            f32(0.9954) + square * (f32(0.0793) * square - f32(0.2887))
        )
        angle = f32(math.pi) - angle if x < 0 else angle
        angle = -angle if y < 0 else angle
        sectors[at] = np.int32(angle * f32(SECTORS / math.tau) + f32(SECTORS / 2 + 0.5))


@kernel(fastmath=True, inline="always")
def _bucket(x: float, y: float) -> np.uint32:
    row, column = np.int32(y * f32(1 / _BUCKET) + 8192), np.int32(x * f32(1 / _BUCKET) + 8192)
    return np.uint32((row & (_BUCKETS - 1)) * _BUCKETS + (column & (_BUCKETS - 1)))


@kernel(fastmath=True)
def _fill_buckets(rays: Rays) -> Ints:
    """`Keyframe.buckets`. A return without a normal is left out if its neighbours are far from it.

    Such returns, of a ring of sonars for one, would seem to move along a wall with the robot.
    """
    buckets = np.full(_BUCKETS * _BUCKETS, -1, np.int16)
    for reach in (1, 0):  # a square's own returns are written last
        last = np.uint32(len(buckets))
        for ray in range(len(rays)):
            gap = abs(rays[ray, BEARING] - rays[ray - 1, BEARING])
            flat = rays[ray, NORMAL_X] != 0 or rays[ray, NORMAL_Y] != 0
            own = _bucket(rays[ray, X], rays[ray, Y])
            if own != last and rays[ray, RETURNED] and (flat or 0 < gap * rays[ray, RANGE] < CHORD):
                last = own
                for up in range(-reach, reach + 1):
                    for right in range(-reach, reach + 1):
                        buckets[(own + up * _BUCKETS + right) & (_BUCKETS * _BUCKETS - 1)] = ray
    return buckets


@kernel(fastmath=True, inline="always")
def _nearest(rays: Rays, ray: int, x: float, y: float) -> tuple[int, float]:
    """Walk along the returns from `ray` while that nears a point. Also gives the squared gap."""
    least = (rays[ray, X] - x) ** 2 + (rays[ray, Y] - y) ** 2
    for way in (1, -1):
        while 0 <= ray + way < len(rays) and rays[ray + way, RETURNED]:
            squared = (rays[ray + way, X] - x) ** 2 + (rays[ray + way, Y] - y) ** 2
            if squared >= least:
                break
            ray, least = ray + way, squared
    return ray, least


@kernel(fastmath=True, error_model="numpy")
def _normal_equations(
    points: Floats, keyframe: Keyframe, pose: Triple, slack: tuple[float, float]
) -> tuple[Equations, float]:
    """Those of the points from `pose`, and the log-likelihood that they gain over matching nothing.

    `slack` is the metres and radians by which `pose` may still be off, and widens the loss.
    """
    rays, _, buckets = keyframe
    x0, y0, cos, sin = f32(pose[0]), f32(pose[1]), f32(math.cos(pose[2])), f32(math.sin(pose[2]))
    xx = xy = xt = yy = yt = tt = x = y = t = gained = 0.0
    for at in range(points.shape[1]):
        east = cos * points[_X, at] - sin * points[_Y, at]
        north = sin * points[_X, at] + cos * points[_Y, at]
        ray = buckets[_bucket(x0 + east, y0 + north)]
        if ray < 0:
            continue
        ray, squared = _nearest(rays, ray, x0 + east, y0 + north)
        if squared > (2 * _BUCKET) ** 2:
            continue
        off_x, off_y = x0 + east - rays[ray, X], y0 + north - rays[ray, Y]
        own_x = cos * points[_NORMAL_X, at] - sin * points[_NORMAL_Y, at]
        own_y = sin * points[_NORMAL_X, at] + cos * points[_NORMAL_Y, at]
        by_x, by_y, weight = rays[ray, NORMAL_X], rays[ray, NORMAL_Y], points[_WEIGHT, at]
        if by_x == 0 and by_y == 0:
            scale = f32(1) / math.sqrt(squared + f32(1e-4))
            by_x, by_y = off_x * scale, off_y * scale
        elif own_x != 0 or own_y != 0:
            weight *= (by_x * own_x + by_y * own_y) ** 4
        miss, by_t = by_x * off_x + by_y * off_y, by_y * east - by_x * north
        variance = POINT_NOISE**2 * (1 + (points[_RANGE, at] / DISTORTION_RANGE) ** 2)
        pull = 4 * (variance + slack[0] ** 2 + (slack[1] * by_t) ** 2)
        near = pull / (pull + miss * miss)
        gained += 2 * weight * near
        trust = weight * near * near / variance
        xx, xy, xt = xx + trust * by_x * by_x, xy + trust * by_x * by_y, xt + trust * by_x * by_t
        yy, yt, tt = yy + trust * by_y * by_y, yt + trust * by_y * by_t, tt + trust * by_t * by_t
        x, y, t = x + trust * by_x * miss, y + trust * by_y * miss, t + trust * by_t * miss
    return (xx, xy, xt, yy, yt, tt, x, y, t), gained


@kernel(fastmath=True, error_model="numpy")
def _best_heading(points: Floats, keyframe: Keyframe, prior: Triple, spread: float) -> Triple:
    """`prior`, turned to where most points lie near the keyframe's, given its deviation `spread`.

    A wrong heading that is found late also bends the way there, by half as much.
    """
    (rays, _, buckets), step = keyframe, 0.06
    best, top, turns = prior, -math.inf, int(min(_GATES * spread, math.pi) / step)
    for turn in range(-turns, turns + 1):
        bend = turn * step / 2
        tried = prior[0] - bend * prior[1], prior[1] + bend * prior[0], prior[2] + turn * step
        x0, y0 = f32(tried[0]), f32(tried[1])
        cos, sin = f32(math.cos(tried[2])), f32(math.sin(tried[2]))
        score = -0.5 * (turn * step / spread) ** 2
        for at in range(0, points.shape[1], 2):
            x = x0 + cos * points[_X, at] - sin * points[_Y, at]
            y = y0 + sin * points[_X, at] + cos * points[_Y, at]
            ray = buckets[_bucket(x, y)]
            squared = (rays[ray, X] - x) ** 2 + (rays[ray, Y] - y) ** 2 if ray >= 0 else f32(1)
            score += 2 * points[_WEIGHT, at] * max(1 - squared / (2 * _BUCKET) ** 2, 0)
        if score > top:
            best, top = tried, score
    return best


@kernel(fastmath=True)
def _out_of_view(points: Floats, keyframe: Keyframe, pose: Triple) -> float:
    """The weight of the points that lie outside the keyframe's field of view or reach."""
    rays, by_sector, buckets = keyframe
    ends, sectors = np.empty((2, points.shape[1]), f32), np.empty(points.shape[1], np.int32)
    _project(points, pose, ends, sectors)
    total = 0.0
    for at in range(len(sectors)):
        ray, squared = by_sector[sectors[at] & (SECTORS - 1)], ends[0, at] ** 2 + ends[1, at] ** 2
        if ray < 0 or (not rays[ray, RETURNED] and squared > rays[ray, RANGE] ** 2):
            total += points[_WEIGHT, at] * (buckets[_bucket(ends[0, at], ends[1, at])] < 0)
    return total


@kernel(fastmath=True, error_model="numpy")
def match(
    points: Floats,
    keyframe: Keyframe,
    start: Triple,
    slack: tuple[float, float],
    prior: Triple,
    spread: Floats,
) -> Match:
    """Fit the points to an earlier scan from `start`, under a prior of covariance `spread`."""
    known, pose = inverse(spread), start
    for iteration in range(_ITERATIONS):
        final = slack[0] + slack[1] == 0
        equations, gained = _normal_equations(points, keyframe, pose, slack)
        equations, open_direction = without_spurious(equations)
        pose, size = gauss_newton(equations, pose, prior, known)
        if final and size < 2 * SETTLED:
            break
        share = 0.4 if max(slack) > POINT_NOISE and iteration < _ITERATIONS - 3 else 0.0
        slack = share * slack[0], share * slack[1]
    information = add_information(known, equations)
    volume = math.log(determinant(information) * determinant(spread))
    gained += OUT_OF_VIEW * _out_of_view(points, keyframe, pose)
    log_evidence = gained - 0.5 * (squared_distance(pose, prior, known) + volume)
    pose, covariance = posterior(pose, information, prior, spread, open_direction)
    return pose, covariance, log_evidence


@kernel(fastmath=True, error_model="numpy")
def match_both_ways(
    points: Floats,
    rays: Rays,
    by_sector: Ints,
    buckets: Ints,
    wheels: Triple,
    variances: Triple,
    guess: Triple,
    guess_spread: Floats,
) -> tuple[Match, Match]:
    """The match if the wheels are right, and the match if all that is known is a rough guess.

    The keyframe comes as its fields, which cost less to pass.
    """
    keyframe, wheel_spread = Keyframe(rays, by_sector, buckets), np.zeros((3, 3))
    for axis in range(3):
        wheel_spread[axis, axis] = variances[axis]
    start = _best_heading(points, keyframe, guess, math.sqrt(guess_spread[2, 2]))
    slack = min(deviation(guess_spread), CONFLICT) / 2, 0.02
    free = match(points, keyframe, start, slack, guess, guess_spread)
    if squared_distance(free[0], wheels, inverse(wheel_spread)) < _GATES**2:
        return match(points, keyframe, free[0], (0.0, 0.0), wheels, wheel_spread), free
    slack = deviation(wheel_spread), math.sqrt(wheel_spread[2, 2])
    return match(points, keyframe, wheels, slack, wheels, wheel_spread), free


@kernel(fastmath=True)
def _count_conflicts(
    points: Floats, rays: Rays, by_sector: Ints, pose: Triple, skew: float
) -> tuple[float, float]:
    ends, sectors = np.empty((2, points.shape[1]), f32), np.empty(points.shape[1], np.int32)
    _project(points, pose, ends, sectors)
    agreeing = conflicting = 0.0
    for at in range(len(sectors)):
        ray = by_sector[sectors[at] & (SECTORS - 1)]
        if ray < 0 or not rays[ray, RETURNED]:
            continue
        shortest = longest = rays[ray, RANGE]
        for way in (-1, 1):  # its neighbours, and any further rays within the skew
            other = ray + way
            while 0 <= other < len(rays):
                shortest, longest = (
                    min(shortest, rays[other, RANGE]),
                    max(longest, rays[other, RANGE]),
                )
                if abs(rays[other, BEARING] - rays[ray, BEARING]) >= skew:
                    break
                other += way
        length = math.sqrt(ends[0, at] ** 2 + ends[1, at] ** 2)
        margin = CONFLICT * (1 + length / DISTORTION_RANGE)
        if length < shortest - margin:
            conflicting += points[_WEIGHT, at]
        elif length < longest + margin:
            agreeing += points[_WEIGHT, at]
    return agreeing, conflicting


@kernel
def overlap(scan: PolarScan, earlier: PolarScan, pose: Triple, skew: float) -> tuple[float, float]:
    """How many points of either scan the other confirms, and how many lie where it saw nothing.

    `pose` is that of `scan` as seen from `earlier`, and bearings may be out by `skew` radians. A
    point that is hidden from the other scan is neither, and a near one counts for little.
    """
    back = between(pose, (0.0, 0.0, 0.0))
    forwards = _count_conflicts(scan.points, earlier.rays, earlier.by_sector, pose, skew)
    backwards = _count_conflicts(earlier.points, scan.rays, scan.by_sector, back, skew)
    return (forwards[0] + backwards[0]) / 2, forwards[1] + backwards[1]
