"""When a robot may drive on the leading pose."""

from __future__ import annotations

import math
from typing import NamedTuple

SURE, STILL_SURE = 0.99, 0.9  # the probability that makes a robot localized, and that keeps it so
# The share of the belief that scans alone must give a pose first. People who stay in the way
# mislead several views alike, which the filter takes for independent. A cue's odds are as given.
UNRIVALLED = 0.9995
# A view that fits nowhere and leaves no clear leader, as in a dense crowd, may have dropped the
# true pose and kept its look-alikes. This much log-odds of good views must follow it.
MISFIT, UNCLEAR, PROBATION = -5.0, 0.3, 50.0
MOST_CREDIT = 10.0  # log-odds; little enough that one view which does not fit at all ends it
MOST_DEBT = -100.0  # after long not fitting, as on a wrong map, a short match is not believed
WORST_VIEW = -8.0  # so that the next good view restores it
AFTER_OVERTHROW = -4.0  # a pose that comes from nowhere must earn its trust
# `localized` is wary, for it must hold on a wrong map too. `confidence` is meant as a probability,
# so it reads the same record with the offset and scale that calibrate it on real drives.
CALIBRATION_OFFSET, CALIBRATION_SCALE = 14.0, 3.0


class Verdict(NamedTuple):
    """What one filter step says of the leading pose."""

    fit: float = 0.0  # its view's log-odds that the pose is right
    probability: float = 0.0  # the share of the belief that the pose holds
    jumped: bool = False  # it is not where the last leader has moved to
    overthrew: bool = False  # and that one had held the belief until this view
    standing: bool = False  # the view changed with the wheels still, as when the robot is carried
    cued: bool = False  # the step was a cue


class Trust(NamedTuple):
    """The record of how well the views have fitted at the leading pose."""

    log_odds: float = 0.0
    localized: bool = False
    cued: bool = False  # a cue has had its say since the last overthrow
    probation: float = 0.0  # log-odds still to be earned

    def after(self, verdict: Verdict) -> Trust:
        """A rival that has kept up with the leader has fitted as well, and inherits the record."""
        before = min(self.log_odds, AFTER_OVERTHROW) if verdict.overthrew else self.log_odds
        if verdict.standing:  # what it saw on the way says nothing against the map
            before = max(before, AFTER_OVERTHROW)
        log_odds = min(max(before + max(verdict.fit, WORST_VIEW), MOST_DEBT), MOST_CREDIT)
        cued = verdict.cued or (self.cued and not verdict.overthrew)
        probation = 0.0 if verdict.standing else max(self.probation - max(verdict.fit, 0.0), 0.0)
        if verdict.fit < MISFIT and verdict.probability < UNCLEAR:
            probation = PROBATION
        right = verdict.probability * _logistic(log_odds)
        if self.localized and not verdict.jumped:
            localized = right >= STILL_SURE
        else:
            unrivalled = verdict.probability >= UNRIVALLED and not probation
            localized = right >= SURE and (cued or unrivalled)
        return Trust(log_odds, localized, cued, probation)

    def confidence(self, probability: float) -> float:
        """How likely it is that a pose which holds `probability` of the belief is right."""
        calibrated = (self.log_odds + CALIBRATION_OFFSET) / CALIBRATION_SCALE
        return min(probability, 1.0) * _logistic(calibrated)


def _logistic(log_odds: float) -> float:
    return 1 / (1 + math.exp(-log_odds))
