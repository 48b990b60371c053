"""When the live leaves fit badly enough that the whole building is worth a sweep.

Had the robot been carried off, one leaf elsewhere would be fitting the views as well as they
usually fit. `Doubt` adds up by how much that leaf would have beaten the live ones (a CUSUM test).
"""

from __future__ import annotations

import math
from typing import NamedTuple

CARRIED_OFF = 1e-4  # the odds, at each step, that the root finishes and the robot starts anywhere
STEP_NATS = 3.0  # what the motion's own uncertainty takes from even a perfect fit
# A view raises no doubt while it falls short by less than this many times the usual, plus SLACK.
TOLERATED, SLACK = 1.8, 0.1
# The weight of each step in what is usual. It worsens slowly, or a wrong pose would become usual.
IMPROVING, WORSENING = 0.1, 0.03
WORST_USUAL = 1.1  # so that a robot which fits nowhere goes on searching
EARLY = 4.0  # nats before a leaf elsewhere could have drawn level, at which it is looked for
CREDITED = 0.5  # of the doubt, to being carried off: a map that is out of date raises doubt too


class Doubt(NamedTuple):
    """The recent record of the live leaves."""

    nats: float = 0.0
    usual: float = 0.7  # nats for each ray by which views fall short of a perfect fit

    def after(self, shortfall: float, rays: float) -> Doubt:
        """The doubt once `rays` independent returns fitted `shortfall` nats worse than perfect."""
        shortfall -= STEP_NATS
        nats = max(self.nats + shortfall - rays * (TOLERATED * self.usual + SLACK), 0.0)
        if rays < 1:
            return Doubt(nats, self.usual)
        each = min(max(shortfall, 0.0) / rays, WORST_USUAL)
        rate = WORSENING if each > self.usual else IMPROVING
        return Doubt(nats, self.usual + rate * (each - self.usual))

    def calls_for_sweep(self, leaves: int) -> bool:
        """A larger building gives each leaf less of the odds, and so takes more doubt."""
        return self.nats > max(math.log(leaves) - EARLY, 0.0)

    def odds_of_being_carried(self) -> float:
        """At this step or, unweighed so far, at those that raised the doubt."""
        return CARRIED_OFF * math.exp(CREDITED * self.nats)

    def settled(self) -> Doubt:
        """After a sweep, which has weighed every leaf."""
        return Doubt(0.0, self.usual)
