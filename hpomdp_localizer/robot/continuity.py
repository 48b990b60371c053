"""The kidnap detector: whether each scan continues the one before, or the view has broken off."""

from __future__ import annotations

import math

from hpomdp_localizer.grid.operator import CARRIED_OFF

# Of the points that two scans can compare, the share that conflict: after a carry, and the limits
# and first value of what is usual without one.
CARRIED_SHARE = 0.4
LEAST_USUAL, FIRST_USUAL, MOST_USUAL = 0.005, 0.1, 0.3
MISMATCH = 0.04  # what the least grows by for each metre or radian between the scans
RATE = 0.05  # the weight of each scan in what is usual
LASTING = 0.1  # the odds that a robot which was being carried at one scan still is at the next
INDEPENDENCE = 0.7  # what a point counts for
_NATS = (-16.0, 30.0)  # the least and the most that a scan can say


class Continuity:
    """A likelihood ratio between two binomial rates, of which the usual one is estimated."""

    def __init__(self, first_odds: float = CARRIED_OFF):
        """`first_odds` are those of a carry before the first scan."""
        self._usual, self._prior = FIRST_USUAL, first_odds

    def unusual(self, agreeing: float, conflicting: float) -> float:
        """The share of points in conflict, less what is usual of late, as in a crowd."""
        return max(_share(agreeing, conflicting) - self._usual, 0.0)

    def odds_of_carry(self, agreeing: float, conflicting: float, way: float) -> float:
        """Given the `overlap` of a scan with the last, and the `way` between them."""
        usual = min(max(self._usual, LEAST_USUAL + MISMATCH * way), MOST_USUAL)
        nats = conflicting * math.log(CARRIED_SHARE / usual)
        nats += agreeing * math.log((1 - CARRIED_SHARE) / (1 - usual))
        odds = self._prior * math.exp(min(max(INDEPENDENCE * nats, _NATS[0]), _NATS[1]))
        if agreeing + conflicting > 0:
            share = min(_share(agreeing, conflicting), MOST_USUAL)
            self._usual += RATE * (share - self._usual)
            self._prior = CARRIED_OFF + LASTING * odds / (1 + odds)
        return odds


def _share(agreeing: float, conflicting: float) -> float:
    """The share of points in conflict, drawn towards 0 where there are few."""
    return conflicting / (agreeing + conflicting + 5)
