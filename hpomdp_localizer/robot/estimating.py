"""The step function, from a tick to an estimate, for the node, replay, the smoother and the learner.

Two candidates can stand for the robot. The *held* one was given or has been confirmed, and is
followed by a Kalman filter wherever it goes. The *leader* is the likeliest mode of a search, which
is the hierarchical filter over the whole building. A search runs until the held pose is settled.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.grid.lattice import HEADINGS
from hpomdp_localizer.grid.least_squares import Triple, deviation, turned
from hpomdp_localizer.grid.modes import leading_modes
from hpomdp_localizer.grid.operator import CARRIED_OFF, GridOperator
from hpomdp_localizer.grid.starts import start_near
from hpomdp_localizer.grid.steps import GridBelief, Step
from hpomdp_localizer.grid.view import View
from hpomdp_localizer.robot import integrity
from hpomdp_localizer.robot.candidate import Candidate
from hpomdp_localizer.robot.estimate import Estimate, Status
from hpomdp_localizer.robot.integrity import ASTRAY, LOOK_ALIKE, RATES, STILL_SURE, SURE
from hpomdp_localizer.robot.novelty import whole_view
from hpomdp_localizer.robot.tracking import Track
from hpomdp_localizer.robot.update_policy import Tick

MAX_DEVIATION = 1.5  # metres: by default, the most with which a robot stays localized
SETTLED = 1e5  # the odds from which a held pose needs no search for rivals
RESEED = 1e-3  # times the odds against its leader: those at which a search weighs all leaves again
RESEED_WAY = 1.0  # metres or radians between two such sweeps
COASTING = 2.0  # metres of driving that the map has not checked
MAP_ERROR = np.diag([0.02, 0.02, 0.005]) ** 2  # which no fit can undercut
_RIGHT_WITHIN = 0.5  # metres, for the confidence
_FATAL: tuple[Status, ...] = ("frozen_lidar", "reversed_mount")


class Verdict(NamedTuple):
    """The likeliest candidate after a step, and what is thought of it."""

    candidate: Candidate
    odds: float  # that it is right, with the other candidate taken into account
    trusted: bool


class Estimator:
    """Follows the robot from tick to tick."""

    def __init__(self, operator: GridOperator, max_deviation: float = MAX_DEVIATION):
        self._operator, self._model, self._max_deviation = operator, operator.model, max_deviation
        self._search: GridBelief | None = operator.start
        self._held: Candidate | None = None
        self._leader: Candidate | None = None
        self._hinted = False  # a hint awaits its first view
        self._cues: Floats | None = None  # the product of those since a pose was held, by state
        self._unswept = 0.0
        self.verdict = Verdict(self._lead(operator.start, RATES.found), 0.0, False)

    def start_from(self, belief: GridBelief) -> None:
        """Before any tick: search from `belief`, and not from anywhere."""
        self._search = belief
        self.verdict = Verdict(self._lead(belief, RATES.found), 0.0, False)

    def start_at(self, poses: Mapping[int, Triple], covariance: Floats, trust: float) -> None:
        """Before any tick: the robot is at one of `poses`, by floor, with probability `trust`."""
        belief = start_near(self._model, self._operator.start, poses, covariance, trust)
        self.start_from(belief)
        floors = np.unique(self._model.lattice.sites[belief.leaves // HEADINGS, 0]).tolist()
        if trust < 1 or not floors:
            return
        self._hinted, self._leader = True, self.verdict.candidate.with_states(RATES.hinted)
        if len(floors) == 1 and deviation(covariance) <= self._max_deviation:
            track = Track(floors[0], poses[floors[0]], covariance + MAP_ERROR)
            self._held = Candidate(track, RATES.hinted, track.pose)
            self._search, self._leader = self._operator.start, None
            self.verdict = Verdict(self._held, self._held.odds, False)

    @property
    def belief(self) -> GridBelief:
        """The search's, or the held pose laid on the lattice while that is the likelier."""
        if self._search is not None and self.verdict.candidate is not self._held:
            return self._search
        return self._on_lattice(self.verdict.candidate)

    @property
    def wants_view(self) -> bool:
        """Whether most of the search's belief has yet to meet a view, as after persistent cues."""
        spread = None if self._search is None else self._search.spread
        return spread is not None and spread.sum() > 0.5

    def step(self, tick: Tick) -> Estimate:
        """Take a tick. Only one that completes a step changes anything."""
        step = tick.step
        if step is None:
            return self.estimate(self.verdict, tick)
        if self._held and step.cue is not None:
            step = self._take_cue(self._held, step)
        if self._held and self.is_cut_loose(self._held, step):
            self._release(self._held, self._on_lattice(self._held))
        if self._held:
            self._held = self.follow(self._held, tick)
            if self._search is None and self._held.odds < SETTLED:
                self._search = self._operator.start
        if self._search is not None:
            self._advance_search(self._search, step, tick)
        self.verdict = self._decide(step)
        return self.estimate(self.verdict, tick)

    def follow(self, candidate: Candidate, tick: Tick) -> Candidate:
        """A candidate after the step that `tick` completes."""
        assert tick.step
        fitted = candidate.moved(tick.displacement).fitted(self._model, tick.rays, thorough=True)
        states = integrity.doubted(candidate.states, ASTRAY, tick.step.carried)
        return self._weigh(fitted, states, tick.step.view)

    def is_cut_loose(self, candidate: Candidate, step: Step) -> bool:
        """Whether one Gaussian can no longer stand for the robot, so that the lattice must."""
        rides = self._operator.transitions.rides
        return (
            step.carried > 1
            or deviation(candidate.track.covariance) > self._max_deviation
            or (step.readings is not None and step.view is None and step.motion is not None)
            or rides.chance(candidate.cell(self._model), step.waited) > 1 / SURE
        )

    def estimate(self, verdict: Verdict, tick: Tick) -> Estimate:
        """What the robot is told at `tick`, if `verdict` is that of the last step up to there."""
        (candidate, odds, trusted), model = verdict, self._model
        if tick.step is None:
            candidate = candidate.moved(tick.displacement).fitted(model, tick.rays)
        floor, pose = model.building.floors[candidate.track.floor], candidate.in_map_frame(model)
        covariance = candidate.track.covariance + MAP_ERROR
        if candidate.ridge is not None:
            covariance += candidate.ridge
        metres = deviation(covariance)
        localized = trusted and metres <= self._max_deviation and tick.fault not in _FATAL
        confidence = odds / (1 + odds) * math.erf(_RIGHT_WITHIN / metres / math.sqrt(2))
        status = tick.fault if localized or tick.fault in _FATAL else None
        return Estimate(
            pose,
            turned(covariance, float(floor.map.origin.yaw)),
            model.place_near(candidate.track.floor, pose),
            0.0 if tick.fault in _FATAL else confidence,
            localized,
            status or _status(candidate, localized, len(tick.rays) > 0),
        )

    def _take_cue(self, held: Candidate, step: Step) -> Step:
        """Cues leave a held pose alone, until together they make it likelier that it was carried."""
        assert step.cue is not None and self._operator.start.spread is not None
        cues = step.cue if self._cues is None else self._cues * step.cue
        place = self._model.place_near(held.track.floor, held.in_map_frame(self._model))
        cues = cues / cues[self._model.hierarchy.index[place]]
        elsewhere = CARRIED_OFF * cues * self._operator.start.spread
        self._cues = np.maximum(cues, 1.0)
        if elsewhere.sum() < 1:
            return step
        near, total = self._on_lattice(held), 1 + elsewhere.sum()
        self._release(held, GridBelief(near.leaves, near.probabilities / total, elsewhere / total))
        return step._replace(cue=None)

    def _release(self, held: Candidate, belief: GridBelief) -> None:
        self._search, self._leader, self._held, self._cues = belief, held, None, None

    def _advance_search(self, belief: GridBelief, step: Step, tick: Tick) -> None:
        last = self._leader
        carried = step.carried if step.carried > CARRIED_OFF else 0.0
        states = last.states if last else RATES.found
        states = integrity.restarted(states, RATES.found, carried / (1 + carried))
        self._unswept += math.hypot(*tick.displacement.pose)
        if self._unswept >= RESEED_WAY and integrity.odds(states) < 1:
            carried = max(carried, min(RESEED / integrity.odds(states), 1.0))
        if carried or belief.spread is not None:
            self._unswept = 0.0
        view = step.view if belief.spread is None else whole_view(tick.rays)
        pushed = self._operator.push(belief, [step._replace(view=view, carried=carried)])
        self._search = pushed.beliefs[0]

        leader = self._lead(pushed.beliefs[0], states).fitted(self._model, tick.rays)
        is_new = last is None or not leader.is_near(last.moved(tick.displacement))
        if is_new and not (self._hinted and not self._held and belief.spread is None):
            states = integrity.inherited(states, RATES.found, RATES.retry.item())
            if not self._held:
                self.verdict = self.verdict._replace(trusted=False)
        self._leader = self._weigh(leader, states, view if is_new else step.view)

    def _decide(self, step: Step) -> Verdict:
        held, leader = self._held, self._leader
        trusted = self.verdict.trusted or (self._hinted and step.view is not None)
        self._hinted = self._hinted and step.view is None
        if self._cues is not None and step.motion:
            self._cues **= 0.9  # so that false cues do not add up over a day
        rival = 0.0  # the odds of the lesser of two candidates that disagree
        if held and leader:
            own, other, agree = held.odds, leader.odds, held.is_near(leader)
            rival = 0.0 if agree else min(own, other)
            if other > own:
                trusted = trusted and agree
                if agree or other > SURE * own or own < 1 / SURE:
                    self._held = None
                held = None
            elif own > SETTLED * (1 + rival):
                self._search = self._leader = None
        best = held or leader
        assert best
        odds = best.odds / (1 + rival)
        if self._held is None and odds >= SURE:
            states = integrity.doubted(best.states, LOOK_ALIKE, best.rival_odds)
            best = self._held = Candidate(best.track, states, best.pose)
        return Verdict(best, odds, odds >= (STILL_SURE if trusted else SURE) and not self._hinted)

    def _lead(self, belief: GridBelief, states: Floats) -> Candidate:
        return Candidate.of(self._model, leading_modes(belief, self._model.lattice, 1)[0], states)

    def _weigh(self, candidate: Candidate, states: Floats, view: View | None) -> Candidate:
        if view:
            counts, rays = candidate.evidence(self._model, view), view.weight * len(view.rays)
            states = integrity.weigh(states, counts, rays, RATES.switching, RATES.emissions)
        return candidate.with_states(states)

    def _on_lattice(self, candidate: Candidate) -> GridBelief:
        floor, pose, covariance, _ = candidate.track
        return start_near(self._model, self._operator.start, {floor: pose}, covariance, 1.0)


def _status(candidate: Candidate, localized: bool, has_view: bool) -> Status:
    if not localized:
        return "ambiguous" if integrity.odds(candidate.states) >= 1 else "searching"
    observed = has_view and math.hypot(*candidate.track.unchecked[:2]) < COASTING
    return "tracking" if observed else "coasting"
