"""Diagonal Gaussians in one pass over the readings, which beats BLAS when the densities are few."""

from numpy import uint64

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.files.kernels import kernel

_FAST = {"reassoc", "contract"}  # NaN marks a gap, so it must be kept


@kernel(fastmath=_FAST)
def log_densities(
    unrolled: tuple[int, ...],
    readings: Floats,
    means: Floats,
    precisions: Floats,
    constants: Floats,
    logs: Floats,
) -> None:
    """Fill (steps, densities) `logs`. `constants` is log(2 pi variance), shaped as `means`.

    If `unrolled` has an item for each channel, the kernel is compiled for that many.
    """
    for step in range(uint64(len(readings))):
        for density in range(uint64(len(means))):
            total = 0.0
            for channel in range(uint64(len(unrolled) or readings.shape[1])):
                offset = readings[step, channel] - means[density, channel]
                cost = offset * offset * precisions[density, channel] + constants[density, channel]
                total += cost if cost == cost else 0.0
            logs[step, density] = -0.5 * total


@kernel(fastmath=_FAST)
def add_moments(readings: Floats, centre: Floats, weights: Floats, moments: Floats) -> None:
    """Add the weighted powers 0, 1 and 2 about `centre` to (densities, 3, channels) `moments`."""
    for step in range(uint64(len(readings))):
        for density in range(uint64(len(moments))):
            weight = weights[step, density]
            for channel in range(uint64(readings.shape[1])):
                offset = readings[step, channel] - centre[channel]
                share, offset = (weight, offset) if offset == offset else (0.0, 0.0)
                moments[density, 0, channel] += share
                moments[density, 1, channel] += share * offset
                moments[density, 2, channel] += share * offset * offset
