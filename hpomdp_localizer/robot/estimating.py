"""From the modes of a belief to what the robot is told."""

from __future__ import annotations

from collections.abc import Sequence

from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.grid.modes import Mode
from hpomdp_localizer.grid.view import View
from hpomdp_localizer.robot.estimate import Estimate, Hypothesis
from hpomdp_localizer.robot.pacing import IDLE, Tick
from hpomdp_localizer.robot.tracking import Track
from hpomdp_localizer.robot.trust import MOST_DEBT, WORST_VIEW, Trust, Verdict

LONG_MISFIT = 0.95 * MOST_DEBT
HELD = 0.8  # the share of the belief from which a mode is more than the first among rivals


class Estimator:
    """Follows the leading mode with every scan, and keeps the record of how well it fits."""

    def __init__(self, model: GridModel, leader: Mode):
        self.trust = Trust()
        self.verdict = Verdict()  # of the last step
        self._model = model
        self._track = Track(model, leader)
        self._tick = IDLE
        self._last_fit = 0.0  # of the last step that had a view

    @property
    def floor(self) -> int:
        """The number of the floor that the leading mode is on."""
        return self._track.floor

    def update(self, tick: Tick, leader: Mode | None = None) -> Estimate:
        """The estimate after `tick`. If that was a step, `leader` is the new belief's."""
        if leader is not None:
            self._track = Track(self._model, leader, self._track)
        track, self._tick = self._track, tick
        pose, covariance, place = track.follow(tick.motion, tick.change, tick.rays)
        if tick.step is not None:
            view, jumped = tick.step.view, track.jumped
            self.verdict = Verdict(
                track.fit_log_odds(view, self.trust.localized and not jumped) if view else 0.0,
                track.mode.probability,
                jumped,
                overthrew=jumped and view is not None and self.verdict.probability > HELD,
                standing=view is not None and tick.standing,
                cued=tick.step.cue is not None,
            )
            self.trust = self.trust.after(self.verdict)
            self._last_fit = self.verdict.fit if view else self._last_fit
        confidence = self.trust.confidence(track.mode.probability)
        return Estimate(pose, covariance, place, confidence, self.trust.localized)

    def should_start_anew(self) -> bool:
        """Whether a view has just fitted after a long run of views that fitted nowhere.

        Those chose the live leaves, and their choice among look-alikes is worth nothing.
        """
        return self.verdict.fit > 0 and self.trust.log_odds - self.verdict.fit < LONG_MISFIT

    def should_weigh(self, glance: View) -> bool:
        """Whether a standing robot's changed view says more than that people are passing.

        It does if it does not fit at all, as after a carry, or if the last view did not.
        """
        if self.trust.log_odds < 0 or self._last_fit <= WORST_VIEW:
            return True
        return self._track.fit_log_odds(glance, self.trust.localized) <= WORST_VIEW

    def hypotheses(self, modes: Sequence[Mode]) -> list[Hypothesis]:
        """Each of `modes`, moved on to the last tick and fitted to its scan."""
        motion, rays = self._tick.motion, self._tick.rays
        return [
            Hypothesis(*Track(self._model, mode).follow(motion, Pose(), rays), mode.probability)
            for mode in modes
        ]
