"""Whether a view really fits at a pose, or the pose is merely the best of a bad lot.

The filter can only compare poses on its map. This compares one pose with the best look-alike that
a wrong place or a wrong map offers. The odds were chosen on real drives, each on its own map and
on those of other buildings.
"""

from __future__ import annotations

from numba import njit

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.grid.matching import PAST
from hpomdp_localizer.grid.screening import NEARBY
from hpomdp_localizer.grid.survey import FARTHEST
from hpomdp_localizer.grid.view import RANGE, RETURNED, Rays

HIT_MISS, CLOSE_MISS = 1.6, 4.0  # times the range noise
LEAST_NOISE = 0.05  # metres: a learned noise may be less, but look-alikes fit no better for that

# Log-odds for the pose, from one independent ray.
HIT = 0.7  # it ends on a surface
CLOSE = -0.6  # near one
OPEN = 0.1  # it finds nothing, and the map has nothing within its reach
MISSING = -1.0  # it finds nothing where the map has a surface nearby; cheap lidars miss far ones
THROUGH = -4.5  # it ends nowhere, beyond what should have stopped it
SHORT_NEARBY = -0.3  # it ends in the open, as on a person
SHORT_FAR = -2.5  # likewise, but farther off than people usually hide much
SHORT_FAR_IF_TRUSTED = -1.0  # a pose that has long been right explains more by people


@njit(cache=True)
def fit_log_odds(
    rays: Rays, misses: Floats, overshoots: Floats, noise: float, trusted: bool
) -> float:
    """The sum over `rays`, as `matching.compare` saw them. Scale it by the view's weight."""
    noise, total = max(noise, LEAST_NOISE), 0.0
    for ray in range(len(rays)):
        passed = overshoots[ray] > PAST
        if not rays[ray, RETURNED]:
            expected = min(rays[ray, RANGE], FARTHEST) - overshoots[ray]
            total += (MISSING if expected < NEARBY else 0.0) if passed else OPEN
        elif misses[ray] < HIT_MISS * noise:
            total += HIT
        elif passed:
            total += THROUGH
        elif misses[ray] < CLOSE_MISS * noise:
            total += CLOSE
        elif rays[ray, RANGE] < NEARBY:
            total += SHORT_NEARBY
        else:
            total += SHORT_FAR_IF_TRUSTED if trusted else SHORT_FAR
    return total
