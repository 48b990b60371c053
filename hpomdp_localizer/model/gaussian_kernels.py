"""Diagonal Gaussians in compiled loops, which beat BLAS when the densities are few.

The innermost loop is over the channels or, if there is only one, over the steps.
"""

from numpy import uint64

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.files.kernels import kernel

_FAST = {"reassoc", "contract"}  # NaN marks a gap, so it must be kept


@kernel(inline="always")
def _log_density(offset: float, precision: float, constant: float) -> float:
    log = -0.5 * (offset * offset * precision + constant)
    return log if log == log else 0.0


@kernel(inline="always")
def _moments(offset: float, weight: float) -> tuple[float, float, float]:
    weight, offset = (weight, offset) if offset == offset else (0.0, 0.0)
    return weight, weight * offset, weight * offset * offset


@kernel(fastmath=_FAST)
def log_densities(
    readings: Floats, means: Floats, precisions: Floats, constants: Floats, logs: Floats
) -> None:
    """Fill (steps, densities) `logs`. `constants` is log(2 pi variance), shaped as `means`."""
    if readings.shape[1] == 1:
        for density in range(uint64(len(means))):
            mean, scale, constant = means[density, 0], precisions[density, 0], constants[density, 0]
            for step in range(uint64(len(readings))):
                logs[step, density] = _log_density(readings[step, 0] - mean, scale, constant)
        return
    for step in range(uint64(len(readings))):
        for density in range(uint64(len(means))):
            total = 0.0
            for at in range(uint64(readings.shape[1])):
                offset = readings[step, at] - means[density, at]
                total += _log_density(offset, precisions[density, at], constants[density, at])
            logs[step, density] = total


@kernel(fastmath=_FAST)
def add_moments(readings: Floats, centre: Floats, weights: Floats, moments: Floats) -> None:
    """Add the weighted powers 0, 1 and 2 about `centre` to (densities, 3, channels) `moments`."""
    if readings.shape[1] == 1:
        for density in range(uint64(len(moments))):
            count = total = squares = 0.0
            for step in range(uint64(len(readings))):
                terms = _moments(readings[step, 0] - centre[0], weights[step, density])
                count, total, squares = count + terms[0], total + terms[1], squares + terms[2]
            for power, moment in enumerate((count, total, squares)):
                moments[density, power, 0] += moment
        return
    for step in range(uint64(len(readings))):
        for density in range(uint64(len(moments))):
            weight = weights[step, density]
            for at in range(uint64(readings.shape[1])):
                terms = _moments(readings[step, at] - centre[at], weight)
                moments[density, 0, at] += terms[0]
                moments[density, 1, at] += terms[1]
                moments[density, 2, at] += terms[2]
