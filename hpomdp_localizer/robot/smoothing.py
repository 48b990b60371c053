"""Estimates for a recorded drive, each from the scans after it as well as those before."""

from __future__ import annotations

from collections.abc import Sequence

from hpomdp_localizer.grid.modes import Mode, leading_modes
from hpomdp_localizer.grid.operator import GridOperator
from hpomdp_localizer.grid.steps import GridBelief
from hpomdp_localizer.grid.view import thin
from hpomdp_localizer.inference.smoothing import smooth
from hpomdp_localizer.robot.estimate import Estimate
from hpomdp_localizer.robot.estimating import Estimator
from hpomdp_localizer.robot.pacing import Tick
from hpomdp_localizer.robot.trust import Trust, Verdict

KEPT_SECTORS = 240  # of each scan until the backward pass is done: 170 MB for an hour at 10 Hz


def compact(tick: Tick) -> Tick:
    """The same tick, with no more rays than its pose needs."""
    return tick._replace(rays=thin(tick.rays, KEPT_SECTORS).copy())


def smoothed_estimates(
    operator: GridOperator, start: GridBelief, ticks: Sequence[Tick]
) -> list[Estimate]:
    """One estimate for each of `ticks`, for a robot that was believed at `start` before them."""
    model, steps = operator.model, [tick.step for tick in ticks if tick.step is not None]
    leaders: dict[int, Mode] = {}
    for first, posteriors, _ in smooth(operator.starting_at(start), steps):
        for number, posterior in enumerate(posteriors, first):
            leaders[number] = leading_modes(posterior, model.lattice, 1)[0]

    estimator = Estimator(model, leading_modes(start, model.lattice, 1)[0])
    estimates, step_numbers = [], []
    verdicts: list[Verdict] = []
    for tick in ticks:
        estimates.append(estimator.update(tick, leaders[len(verdicts)] if tick.step else None))
        if tick.step is not None:
            verdicts.append(estimator.verdict)
        step_numbers.append(len(verdicts) - 1)

    # Later views vouch for a pose as well as earlier ones do, unless the path jumps between them.
    hindsight, trust, jumped = {}, Trust(), False
    for number, verdict in reversed(list(enumerate(verdicts))):
        trust = trust.after(verdict._replace(jumped=jumped, overthrew=jumped))
        hindsight[number] = trust.confidence(verdict.probability), trust.localized
        jumped = verdict.jumped
    for at, (estimate, number) in enumerate(zip(estimates, step_numbers, strict=True)):
        confidence, localized = hindsight.get(number, (0.0, False))
        estimates[at] = estimate._replace(
            confidence=max(estimate.confidence, confidence),
            localized=estimate.localized or localized,
        )
    return estimates
