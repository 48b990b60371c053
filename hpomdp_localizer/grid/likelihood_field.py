"""Kernels that read the map's distance field at the ends of rays, and fit a pose to it.

This is the likelihood field of Thrun, Burgard and Fox, *Probabilistic Robotics*, section 6.4, with
Gauss-Newton steps on its bilinear interpolation under the Geman-McClure loss.
"""

from __future__ import annotations

import math

import numpy as np

from hpomdp_localizer.arrays import Bytes, Floats, Ints
from hpomdp_localizer.files.kernels import kernel
from hpomdp_localizer.grid.compiling import RangeLookup
from hpomdp_localizer.grid.lattice import HEADING_STEP, HEADINGS
from hpomdp_localizer.grid.least_squares import Equations, Triple
from hpomdp_localizer.grid.survey import BORDER, CODED_RANGES, DISTANCE_UNIT, FARTHEST, UNKNOWN_BIT
from hpomdp_localizer.grid.view import (
    BEARING,
    NORMAL_X,
    NORMAL_Y,
    RANGE,
    RETURNED,
    Rays,
    X,
    Y,
    beyond,
)

BODY_RADIUS = 0.5  # metres: a return this near is as likely part of the robot as of the building
# Metres of range at which a map's distortion adds as much variance to a miss as its noise has.
DISTORTION_RANGE = 10.0

# The rows of a probe. For each ray: its end and normal in the robot's frame; what it counts for;
# the noise's share of its variance; and, at the last pose measured, its metres from the nearest
# surface, their slopes in x, y and yaw, and 1 if it ends in unknown space.
_X, _Y, _NORMAL_X, _NORMAL_Y, WEIGHT, SHARPNESS, MISS, _BY_X, _BY_Y, _BY_YAW, UNKNOWN = range(11)
SURROUNDING = 11  # the WEIGHT that it has before the permanence of where it ends is allowed for
_LANES = 8  # a probe is padded to a multiple of this, so that all its loops are vector code
_DISTANCE_BITS = 0x01010101 * (255 - UNKNOWN_BIT)
f32, u32 = np.float32, np.uint32

# A floor's flattened distances, its weights if it has any, its columns and its resolution.
Field = tuple[Bytes, Bytes, int, float]


@kernel(inline="always")
def field_of(lookup: RangeLookup, floor: int) -> Field:
    """One floor's distance field."""
    start, columns = lookup.extents[floor, 0], lookup.extents[floor, 2]
    end, resolution = start + lookup.extents[floor, 1] * columns, lookup.resolutions[floor]
    return lookup.distances[start:end], lookup.weights[start:end], columns, resolution


@kernel(fastmath=True)
def new_probe(rays: Rays) -> tuple[Floats, Ints]:
    """The rays laid out for `measure`, and its scratch."""
    size = -(-len(rays) // _LANES) * _LANES
    probe = np.zeros((12, size), f32)
    for ray in range(len(rays)):
        probe[_X, ray], probe[_Y, ray] = rays[ray, X], rays[ray, Y]
        probe[_NORMAL_X, ray], probe[_NORMAL_Y, ray] = rays[ray, NORMAL_X], rays[ray, NORMAL_Y]
        probe[SURROUNDING, ray] = rays[ray, RETURNED] * beyond(rays[ray, RANGE], BODY_RADIUS)
        probe[WEIGHT, ray] = probe[SURROUNDING, ray]
        probe[SHARPNESS, ray] = 1 / (1 + (rays[ray, RANGE] / DISTORTION_RANGE) ** 2)
    return probe, np.empty(size, u32)


@kernel(fastmath=True, error_model="numpy")
def measure(probe: Floats, pixels: Ints, field: Field, pose: Triple) -> None:
    """Read the field, bilinearly, at the end of each ray from `pose`.

    Where a ray has a normal, the slope is taken along it: a wall that runs askew to the pixels is
    a staircase, whose treads would otherwise hold a pose along the wall. It fades as the two
    directions part, or each person who stands by a wall would draw the pose along it. A ray that
    nears a surface from unknown space sees the back of that wall, and so misses the mapped face.
    """
    distances, weights, columns, resolution = field
    cos, sin = f32(math.cos(pose[2])), f32(math.sin(pose[2]))
    scale, width, count = f32(1 / resolution), u32(columns), np.uint64(len(pixels))
    u0, v0 = f32(pose[0] * scale + BORDER - 0.5), f32(pose[1] * scale + BORDER - 0.5)
    last_u, last_v = f32(columns - 2), f32(len(distances) // columns - 2)
    xs, ys, misses, unknown = probe[_X], probe[_Y], probe[MISS], probe[UNKNOWN]
    by_x, by_y, by_yaw = probe[_BY_X], probe[_BY_Y], probe[_BY_YAW]
    normal_xs, normal_ys = probe[_NORMAL_X], probe[_NORMAL_Y]
    for ray in range(count):
        u = min(max(u0 + scale * (cos * xs[ray] - sin * ys[ray]), f32(0)), last_u)
        v = min(max(v0 + scale * (sin * xs[ray] + cos * ys[ray]), f32(0)), last_v)
        column, row = np.int32(u), np.int32(v)
        pixels[ray] = u32(row) * width + u32(column)
        by_x[ray], by_y[ray] = u - f32(column), v - f32(row)
    if len(weights):
        for ray in range(count):
            probe[WEIGHT, ray] = probe[SURROUNDING, ray] * f32(weights[pixels[ray]]) * f32(1 / 255)
    for ray in range(count):  # a scalar loop: four bytes into one word
        at = np.uint64(pixels[ray])
        above, right = at + np.uint64(columns), np.uint64(1)
        lower = distances[at] | distances[at + right] << 8
        pixels[ray] = lower | distances[above] << 16 | distances[above + right] << 24
    for ray in range(count):
        unknown[ray] = f32(np.uint8(pixels[ray] & UNKNOWN_BIT))
    unit = f32(DISTANCE_UNIT)
    for ray in range(count):
        word, u, v = u32(pixels[ray] & _DISTANCE_BITS), by_x[ray], by_y[ray]
        low, low_right = f32(np.uint8(word)), f32(np.uint8(word >> 8))
        up, up_right = f32(np.uint8(word >> 16)), f32(np.uint8(word >> 24))
        twist = up_right - up - low_right + low
        run, rise = low_right - low + v * twist, up - low + u * twist
        misses[ray] = unit * (low + u * (low_right - low) + v * rise)
        by_x[ray], by_y[ray] = unit * scale * run, unit * scale * rise
    for ray in range(count):
        east = cos * normal_xs[ray] - sin * normal_ys[ray]
        north = sin * normal_xs[ray] + cos * normal_ys[ray]
        along = by_y[ray] * east - by_x[ray] * north
        facing = (f32(1) - along**2 / (by_x[ray] ** 2 + by_y[ray] ** 2 + f32(1e-9))) ** 3
        by_x[ray], by_y[ray] = (
            facing * (by_x[ray] + along * north),
            facing * (by_y[ray] - along * east),
        )
    for ray in range(count):
        east, north = cos * xs[ray] - sin * ys[ray], sin * xs[ray] + cos * ys[ray]
        from_behind = unknown[ray] * (by_x[ray] * east + by_y[ray] * north) < 0
        misses[ray] = f32(255) * unit if from_behind else misses[ray]
        by_yaw[ray] = by_y[ray] * east - by_x[ray] * north


@kernel(fastmath=True, error_model="numpy")
def normal_equations(probe: Floats, pull: float, gain: float) -> tuple[Equations, float]:
    """Those of a measured probe, and the log-likelihood that it gains over missing everything.

    A ray that misses by `pull` metres has a quarter of its weight. `gain` is the information of
    one that hits, in 1 / m2.
    """
    xx = xy = xt = yy = yt = tt = x = y = t = hits = f32(0)
    squared = f32(pull * pull)
    for ray in range(np.uint64(probe.shape[1])):
        miss, sharpness = probe[MISS, ray], probe[SHARPNESS, ray]
        by_x, by_y, by_t = probe[_BY_X, ray], probe[_BY_Y, ray], probe[_BY_YAW, ray]
        near = squared / (squared + sharpness * miss * miss)
        hits += probe[WEIGHT, ray] * near
        trust = probe[WEIGHT, ray] * sharpness * near * near
        xx, xy, xt = xx + trust * by_x * by_x, xy + trust * by_x * by_y, xt + trust * by_x * by_t
        yy, yt, tt = yy + trust * by_y * by_y, yt + trust * by_y * by_t, tt + trust * by_t * by_t
        x, y, t = x + trust * by_x * miss, y + trust * by_y * miss, t + trust * by_t * miss
    information = gain * xx, gain * xy, gain * xt, gain * yy, gain * yt, gain * tt
    return (*information, gain * x, gain * y, gain * t), gain * squared / 2 * hits  # type: ignore


@kernel(fastmath=True, error_model="numpy")
def mean_miss(probe: Floats, pull: float) -> float:
    """Metres by which the rays of a measured probe miss, weighted as in `normal_equations`."""
    total, weights, squared = f32(0), f32(1e-9), f32(pull * pull)
    for ray in range(np.uint64(probe.shape[1])):
        miss = probe[MISS, ray] * math.sqrt(probe[SHARPNESS, ray])
        weight = probe[WEIGHT, ray] * (squared / (squared + miss * miss)) ** 2
        total, weights = total + weight * miss, weights + weight
    return float(total / weights)


@kernel(fastmath=True, inline="always")
def read_overshoots(
    rays: Rays, lookup: RangeLookup, floor: int, cell: int, yaw: float, overshoots: Floats
) -> None:
    """Fill in the metres by which each ray is longer than any that the map allows from `cell`.

    Nothing is known of what is seen from the cell -1, which stands for all that has no cell.
    """
    ranges, row = lookup.ranges, cell - lookup.offsets[floor]
    first = yaw % math.tau / HEADING_STEP + HEADINGS + 0.5
    for ray in range(np.uint64(len(rays))):
        direction = np.uint64(first + rays[ray, BEARING] / HEADING_STEP) % np.uint64(HEADINGS)
        code = ranges[row, 1, direction] if cell >= 0 else UNKNOWN_BIT
        longest = FARTHEST if code & UNKNOWN_BIT else CODED_RANGES[code]
        overshoots[ray] = min(rays[ray, RANGE], FARTHEST) - longest
