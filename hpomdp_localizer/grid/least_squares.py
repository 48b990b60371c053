"""Kernels for least squares in x, y and yaw, shared by all that fits rays to something.

They are written out for 3 x 3 matrices, since a call to LAPACK would cost as much as a whole fit.
"""

from __future__ import annotations

import math

import numpy as np

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.files.kernels import kernel

# Noisy normals make even a bare corridor seem to hold a pose along its length, with about this
# share of the information that it has across.
SPURIOUS = 0.01
SETTLED = 1e-3  # metres or radians: a fit ends once its step is smaller

Triple = tuple[float, float, float]
# The normal equations of some rays: information xx, xy, xt, yy, yt, tt, then the gradient x, y, t.
Equations = tuple[float, float, float, float, float, float, float, float, float]


@kernel(fastmath=True, error_model="numpy")
def inverse(matrix: Floats) -> Floats:
    """Of a symmetric 3 x 3 matrix, by cofactors."""
    a, b, c = matrix[0, 0], matrix[0, 1], matrix[0, 2]
    d, e, f = matrix[1, 1], matrix[1, 2], matrix[2, 2]
    scale, result = 1 / determinant(matrix), np.empty((3, 3))
    result[0, 0], result[1, 1] = scale * (d * f - e * e), scale * (a * f - c * c)
    result[2, 2] = scale * (a * d - b * b)
    result[0, 1] = result[1, 0] = scale * (c * e - b * f)
    result[0, 2] = result[2, 0] = scale * (b * e - c * d)
    result[1, 2] = result[2, 1] = scale * (b * c - a * e)
    return result


@kernel(fastmath=True)
def determinant(matrix: Floats) -> float:
    """Of a symmetric 3 x 3 matrix."""
    a, b, c = matrix[0, 0], matrix[0, 1], matrix[0, 2]
    d, e, f = matrix[1, 1], matrix[1, 2], matrix[2, 2]
    return a * (d * f - e * e) + b * (c * e - b * f) + c * (b * e - c * d)


@kernel(fastmath=True)
def times(matrix: Floats, vector: Triple) -> Triple:
    """The product of a 3 x 3 matrix and a vector."""
    x, y, t = vector
    return (
        matrix[0, 0] * x + matrix[0, 1] * y + matrix[0, 2] * t,
        matrix[1, 0] * x + matrix[1, 1] * y + matrix[1, 2] * t,
        matrix[2, 0] * x + matrix[2, 1] * y + matrix[2, 2] * t,
    )


@kernel(fastmath=True)
def squared_distance(pose: Triple, centre: Triple, information: Floats) -> float:
    """Mahalanobis's, with headings as they are given and not wrapped."""
    off, total = (pose[0] - centre[0], pose[1] - centre[1], pose[2] - centre[2]), 0.0
    for row in range(3):
        for column in range(3):
            total += off[row] * information[row, column] * off[column]
    return total


@kernel(fastmath=True, error_model="numpy")
def weakest_direction(xx: float, xy: float, yy: float) -> tuple[float, float, float, float]:
    """The x and y of a symmetric 2 x 2 matrix's lesser eigenvector, then both eigenvalues."""
    half, root = (xx + yy) / 2, math.sqrt((xx - yy) ** 2 / 4 + xy * xy)
    x, y = (xy, half - root - xx) if xx > yy else (half - root - yy, xy)
    length = math.sqrt(x * x + y * y)
    if length == 0:
        return 1.0, 0.0, half, half
    return x / length, y / length, max(half - root, 0.0), half + root


@kernel(fastmath=True, error_model="numpy")
def without_spurious(equations: Equations) -> tuple[Equations, Triple]:
    """Take the SPURIOUS information out of the direction that the rays hold least.

    Also returns that direction's x and y, and how open it is: 1 if nothing is left of it.
    """
    xx, xy, xt, yy, yt, tt, x, y, t = equations
    u, v, least, most = weakest_direction(xx, xy, yy)
    openness = min(SPURIOUS * most / least, 1.0) ** 2 if least > 0 else 1.0
    lost, turning, slope = (
        openness * least,
        openness * (u * xt + v * yt),
        openness * (u * x + v * y),
    )
    xx, xy, yy = xx - lost * u * u, xy - lost * u * v, yy - lost * v * v
    xt, yt, x, y = xt - turning * u, yt - turning * v, x - slope * u, y - slope * v
    return (xx, xy, xt, yy, yt, tt, x, y, t), (u, v, openness)


@kernel(fastmath=True, error_model="numpy")
def gauss_newton(
    equations: Equations, pose: Triple, prior: Triple, known: Floats
) -> tuple[Triple, float]:
    """One step from `pose`, under a Gaussian prior of information `known`. Also gives its size."""
    xx, xy, xt, yy, yt, tt, x, y, t = equations
    off_x, off_y, off_t = pose[0] - prior[0], pose[1] - prior[1], pose[2] - prior[2]
    x += known[0, 0] * off_x + known[0, 1] * off_y + known[0, 2] * off_t
    y += known[1, 0] * off_x + known[1, 1] * off_y + known[1, 2] * off_t
    t += known[2, 0] * off_x + known[2, 1] * off_y + known[2, 2] * off_t
    a, b, c = xx + known[0, 0], xy + known[0, 1], xt + known[0, 2]
    d, e = yy + known[1, 1] - b * b / a, yt + known[1, 2] - b * c / a
    y -= b * x / a
    step_t = (t - c * x / a - e * y / d) / (tt + known[2, 2] - c * c / a - e * e / d)
    step_y = (y - e * step_t) / d
    step_x = (x - b * step_y - c * step_t) / a
    size = max(abs(step_x), abs(step_y), abs(step_t))
    return (pose[0] - step_x, pose[1] - step_y, pose[2] - step_t), size


@kernel(fastmath=True)
def add_information(known: Floats, equations: Equations) -> Floats:
    """The information of a prior and of some rays together."""
    total = known.copy()
    for at, (row, column) in enumerate(((0, 0), (0, 1), (0, 2), (1, 1), (1, 2), (2, 2))):
        total[row, column] = total[column, row] = known[row, column] + equations[at]
    return total


@kernel(fastmath=True)
def posterior(
    pose: Triple, information: Floats, prior: Triple, spread: Floats, open_direction: Triple
) -> tuple[Triple, Floats]:
    """The mean and covariance of a fit, left at the prior's along an open direction.

    That direction wavers from scan to scan, which a Kalman filter would take for triangulation.
    `spread` is the prior's covariance.
    """
    (u, v, openness), covariance = open_direction, inverse(information)
    slide = openness * (u * (pose[0] - prior[0]) + v * (pose[1] - prior[1]))
    gained = u * u * (spread[0, 0] - covariance[0, 0]) + v * v * (spread[1, 1] - covariance[1, 1])
    gained = openness * max(gained + 2 * u * v * (spread[0, 1] - covariance[0, 1]), 0.0)
    covariance[0, 0] += gained * u * u
    covariance[1, 1] += gained * v * v
    covariance[0, 1] = covariance[1, 0] = covariance[0, 1] + gained * u * v
    return (pose[0] - slide * u, pose[1] - slide * v, pose[2]), covariance


@kernel(fastmath=True)
def compose(pose: Triple, change: Triple) -> Triple:
    """As `Pose.compose`, but with the heading not wrapped."""
    cos, sin = math.cos(pose[2]), math.sin(pose[2])
    x, y = cos * change[0] - sin * change[1], sin * change[0] + cos * change[1]
    return pose[0] + x, pose[1] + y, pose[2] + change[2]


@kernel(fastmath=True)
def between(pose: Triple, other: Triple) -> Triple:
    """As `Pose.to`, but with the heading not wrapped."""
    cos, sin = math.cos(pose[2]), math.sin(pose[2])
    x, y = other[0] - pose[0], other[1] - pose[1]
    return cos * x + sin * y, cos * y - sin * x, other[2] - pose[2]


@kernel(fastmath=True)
def turned(covariance: Floats, yaw: float) -> Floats:
    """A covariance of x, y and yaw, as seen from a frame in which its own is turned by `yaw`."""
    result, cos, sin = covariance.copy(), math.cos(yaw), math.sin(yaw)
    for at in range(3):
        x, y = result[0, at], result[1, at]
        result[0, at], result[1, at] = cos * x - sin * y, sin * x + cos * y
    for at in range(3):
        x, y = result[at, 0], result[at, 1]
        result[at, 0], result[at, 1] = cos * x - sin * y, sin * x + cos * y
    return result


@kernel(fastmath=True)
def deviation(covariance: Floats) -> float:
    """Metres: the standard deviation of a position, in the direction in which it is greatest."""
    return math.sqrt(weakest_direction(covariance[0, 0], covariance[0, 1], covariance[1, 1])[3])
