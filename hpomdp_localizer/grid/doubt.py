"""When the live leaves fit badly enough that the whole building is worth a sweep.

Had the robot been carried off, one leaf elsewhere would be fitting the views as well as they
usually fit. `Doubt` adds up by how much that leaf would have beaten the live ones (a CUSUM test).
"""

from __future__ import annotations

import math
from typing import NamedTuple

from hpomdp_localizer.grid.view import View

CARRIED_OFF = 1e-4  # the odds, at each step, that the root finishes and the robot starts anywhere
STEP_NATS = 4.0  # what the motion's own uncertainty takes from even a perfect fit
SLACK = 0.3  # nats a ray by which a view may fit worse than usual, and raise no doubt
PATIENCE = 3.0  # nats
ADAPTING = 0.1  # the weight of each step in what is usual
WORST_USUAL = 3.0  # so that a robot which fits nowhere goes on searching


class Doubt(NamedTuple):
    """The recent record of the live leaves."""

    nats: float = 0.0
    usual: float = 0.8  # nats a ray by which views fall short of a perfect fit

    def after(self, shortfall: float, view: View | None) -> Doubt:
        """The doubt after a step whose evidence was `shortfall` nats under a perfect fit's."""
        rays = view.weight * len(view.rays) if view else 0.0
        nats = max(self.nats + shortfall - STEP_NATS - rays * (self.usual + SLACK), 0.0)
        if not rays:
            return Doubt(nats, self.usual)
        each = min(max(shortfall - STEP_NATS, 0.0) / rays, self.usual + 1, WORST_USUAL)
        return Doubt(nats, self.usual + ADAPTING * (each - self.usual))

    def calls_for_sweep(self, leaves: int) -> bool:
        """A larger building gives each leaf less of the odds, and so takes more doubt."""
        return self.nats > math.log(leaves) + PATIENCE

    def odds_of_being_carried(self) -> float:
        """At this step or, unweighed so far, at those that raised the doubt. At most even."""
        return math.exp(min(math.log(CARRIED_OFF) + self.nats, 0.0))

    def settled(self) -> Doubt:
        """After a sweep, which has weighed every leaf."""
        return Doubt(0.0, self.usual)
