"""Estimates for a recorded drive, each from the scans after it as well as those before.

This is a two-filter smoother. The forward pass is the live one. The backward pass follows each
trusted pose back in time, by the same steps, until the view breaks off or its integrity fails.
"""

from __future__ import annotations

from collections.abc import Sequence

from hpomdp_localizer.grid.least_squares import between, deviation, turned
from hpomdp_localizer.grid.view import thin
from hpomdp_localizer.robot.candidate import Candidate
from hpomdp_localizer.robot.estimating import FATAL, Estimator, Verdict
from hpomdp_localizer.robot.integrity import STILL_SURE
from hpomdp_localizer.robot.odometry import Displacement
from hpomdp_localizer.robot.update_policy import Tick

KEPT_SECTORS = 240  # of each scan until the backward pass is done: 240 MB for an hour at 10 Hz
DRIFTS = 3.0  # deviations within which the two passes agree on a position


def compact(tick: Tick) -> Tick:
    """The same tick, with no more rays than its pose needs."""
    return tick._replace(rays=thin(tick.rays, KEPT_SECTORS).copy())


def smoothed(estimator: Estimator, ticks: Sequence[Tick], live: Sequence[Verdict]) -> list[Verdict]:
    """The verdict at each of `ticks`, which are all steps, given the `live` ones after each.

    A trusted pose is never replaced. Where later views say otherwise, it is no longer trusted.
    """
    if sum(tick.fault == "reversed_mount" for tick in ticks) > len(ticks) / 2:
        return [verdict._replace(trusted=False) for verdict in live]  # it was so from the start
    verdicts = list(live)
    back: Candidate | None = None
    for at in reversed(range(len(ticks))):
        if back:
            back = _step_back(estimator, back, ticks[at + 1], ticks[at])
        forward = live[at]
        if back and not forward.trusted:
            verdicts[at] = Verdict(back, back.odds, True)
        elif back and back.odds > forward.odds and _contradict(back, forward.candidate):
            verdicts[at] = Verdict(back, back.odds / (1 + forward.odds), False)
        elif forward.trusted and not (back and back.odds > forward.odds):
            back = forward.candidate
    return verdicts


def _contradict(one: Candidate, other: Candidate) -> bool:
    """Whether they are two modes, and further apart than both may have drifted while coasting."""
    drift = deviation(one.track.covariance + other.track.covariance)
    return not one.is_near(other, DRIFTS * drift)


def _step_back(estimator: Estimator, later: Candidate, leg: Tick, tick: Tick) -> Candidate | None:
    """A candidate at `tick`, from that at the end of the next `leg`, if it is still trusted."""
    assert leg.step and tick.step
    if leg.fault in FATAL or estimator.is_cut_loose(later, leg.step):
        return None
    pose, covariance, _ = leg.displacement
    # The leg's error is added where the leg ends, so that its heading swings the way back.
    spread = later.track.covariance + turned(covariance, later.pose[2] - pose[2])
    later = later._replace(track=later.track._replace(covariance=spread))
    step = tick.step._replace(carried=leg.step.carried)
    earlier = estimator.follow(
        later, Tick(step, Displacement(between(pose, (0.0, 0.0, 0.0))), tick.rays)
    )
    return earlier if earlier.odds >= STILL_SURE else None
