"""The one step function, from a tick to an estimate, of the node, replay, smoother and learner.

Two candidates can stand for the robot. The *held* one was given or has been confirmed, and is
followed by a Kalman filter wherever it goes. The *leader* is the likeliest mode of a search, which
is the hierarchical filter over the whole building. A search starts with the robot, or when the
held pose falls into doubt, and runs until that is settled.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.grid.least_squares import Triple, compose, deviation, turned
from hpomdp_localizer.grid.operator import CARRIED_OFF, GridOperator
from hpomdp_localizer.grid.starts import is_on_floor, start_near, start_on
from hpomdp_localizer.grid.steps import GridBelief, Step
from hpomdp_localizer.robot import floors, integrity
from hpomdp_localizer.robot.candidate import Candidate
from hpomdp_localizer.robot.estimate import Estimate, Status
from hpomdp_localizer.robot.global_localization import GlobalSearch
from hpomdp_localizer.robot.integrity import ASTRAY, LOOK_ALIKE, RATES, STILL_SURE, SURE
from hpomdp_localizer.robot.map_scale import rescaled
from hpomdp_localizer.robot.novelty import whole_view
from hpomdp_localizer.robot.pose_cue import Fix
from hpomdp_localizer.robot.tracking import MAP_ERROR, Track
from hpomdp_localizer.robot.update_policy import Tick

MAX_DEVIATION = 1.5  # metres: by default, the most with which a robot stays localized
SETTLED = 1e5  # the odds from which a held pose needs no search for rivals
COASTING = 2.0  # metres of driving that the map has not checked
CUE_MEMORY = 0.9  # what a step of driving leaves of the place cues, so false ones do not add up
_RIGHT_WITHIN = 0.5  # metres, for the confidence
FATAL: tuple[Status, ...] = ("frozen_lidar", "reversed_mount")  # no pose is trusted with these


class Verdict(NamedTuple):
    """The likeliest candidate after a step, and what is thought of it."""

    candidate: Candidate
    odds: float  # that it is right, with the other candidates taken into account
    trusted: bool
    floors_tied: bool = False  # another floor's rival alone would keep it from being trusted


class Estimator:
    """Follows the robot from tick to tick."""

    def __init__(self, operator: GridOperator, max_deviation: float = MAX_DEVIATION):
        self._operator, self._model, self._max_deviation = operator, operator.model, max_deviation
        self._anywhere, self._rides = operator.start, operator.transitions.rides
        self._held: list[Candidate] = []  # one for each floor that it may be on; see `floors`
        self._hinted = False  # a hint awaits its first view
        self._held_steps = 0  # since a pose was given or found, or may have changed floors
        self._cues: Floats | None = None  # the product of those since a pose was held, by state
        self._against = CARRIED_OFF  # the odds, by the pose cues, that the held pose is wrong
        self.given_floor: int | None = None  # what the lift said, until another ride
        self._in_cabin: Triple | None = None  # the way since then, while it cannot have left
        self.start_from(operator.start)

    def start_from(self, belief: GridBelief) -> None:
        """Before any tick: search from `belief`, and not from anywhere."""
        self._search: GlobalSearch | None = GlobalSearch(self._operator, belief)
        self.verdict = Verdict(self._search.leader, 0.0, False)

    def start_at(
        self, poses: Mapping[int, Triple], covariance: Floats, trust: float, was_sure: bool = False
    ) -> None:
        """Before any tick: the robot is at one of `poses`, by floor, with probability `trust`.

        If it `was_sure` of that pose when it last looked, only a carry since then puts it in doubt.
        """
        model, anywhere = self._model, self._anywhere
        poses = {
            floor: pose
            for floor, pose in poses.items()
            if is_on_floor(model, floor, pose, covariance) or self._rides.in_lift(floor, pose)
        }
        self._hinted = trust == 1 and bool(poses)
        if self._hinted and deviation(covariance) <= self._max_deviation:
            tracks = [Track(floor, pose, covariance + MAP_ERROR) for floor, pose in poses.items()]
            states = integrity.supported(RATES.hinted, SURE if was_sure else 1.0)
            self._held = [Candidate(t, states, t.pose, 1 / len(tracks)) for t in tracks]
            self.verdict = Verdict(self._held[0], self._held[0].odds, False)
        elif poses:
            self.start_from(start_near(model, anywhere, poses, covariance, trust))
            if self._search and self._hinted:
                self._search.trust_as_hint()

    @property
    def held(self) -> list[Candidate]:
        """The held pose on each floor that it may be on, unless a search's leader is likelier."""
        return self._held if self._held and self.verdict.candidate is self._held[0] else []

    @property
    def belief(self) -> GridBelief:
        """The search's, or the held pose laid on the lattice while that is the likelier."""
        return self._search.belief if self._search and not self.held else self._on_lattice()

    @property
    def wants_view(self) -> bool:
        """Whether a hint, or most of the search's belief, has yet to meet a view."""
        spread = self._search.belief.spread if self._search else None
        return self._hinted or (spread is not None and float(spread.sum()) > 0.5)

    def step(self, tick: Tick) -> Estimate:
        """Take a tick. Only one that completes a step changes anything."""
        if tick.step is None:
            return self.estimate(self.verdict, tick)
        if tick.floor is not None:
            self._take_floor(tick.floor)
        if tick.fix is not None:
            self._take_fix(tick.fix)
        step = self._allow_for_lifts(tick.step, tick)
        if self._hinted:  # a hint has seen nothing yet
            step = step._replace(view=whole_view(tick.rays))
        if self._cues is not None and step.motion:
            self._cues **= CUE_MEMORY
        if self._held and step.cue is not None:
            step = self._take_cue(step)
        if self._held and self._is_lost(self._held[0], step):
            self._release(self._on_lattice())
        if self._held:
            self._follow_held(tick._replace(step=step))
        if self._search:
            self._search.advance(step, tick)
        self.verdict = self._decide(step)
        return self.estimate(self.verdict, tick)

    def follow(self, candidate: Candidate, tick: Tick, rescale: bool = False) -> Candidate:
        """A candidate after the step that `tick` completes, which may also `rescale` the map."""
        assert tick.step
        moved = candidate.moved(tick.displacement)
        if rescale and tick.step.view:
            moved = rescaled(self._model, moved, tick.rays)
        fitted = moved.fitted(self._model, tick.rays, thorough=True)
        states = integrity.doubted(candidate.states, ASTRAY, tick.step.carried)
        return fitted.with_states(states).checked(self._model, tick.step.view)

    def is_cut_loose(self, candidate: Candidate, step: Step) -> bool:
        """Whether one Gaussian can no longer stand for the robot."""
        return self._is_lost(candidate, step) or self._may_ride(candidate, step)

    def estimate(self, verdict: Verdict, tick: Tick) -> Estimate:
        """What the robot is told at `tick`, if `verdict` is that of the last step up to there."""
        (candidate, odds, trusted, floors_tied), model = verdict, self._model
        if tick.step is None:
            candidate = candidate.moved(tick.displacement).fitted(model, tick.rays)
        floor, pose = model.building.floors[candidate.track.floor], candidate.in_map_frame(model)
        covariance = candidate.track.covariance + MAP_ERROR
        if candidate.ridge is not None:
            covariance += candidate.ridge
        metres = deviation(covariance)
        localized = trusted and metres <= self._max_deviation and tick.fault not in FATAL
        confidence = odds / (1 + odds) * math.erf(_RIGHT_WITHIN / metres / math.sqrt(2))
        status = tick.fault if localized or tick.fault in FATAL else None
        return Estimate(
            pose,
            turned(covariance, float(floor.map.origin.yaw)),
            model.place_near(candidate.track.floor, pose),
            0.0 if tick.fault in FATAL else confidence,
            localized,
            status or _status(candidate, localized, floors_tied, len(tick.rays) > 0),
        )

    def _is_lost(self, candidate: Candidate, step: Step) -> bool:
        return (
            step.carried > 1
            or deviation(candidate.track.covariance) > self._max_deviation
            or (step.readings is not None and step.view is None and step.motion is not None)
        )

    def _may_ride(self, candidate: Candidate, step: Step) -> bool:
        if not step.may_ride:
            return False
        trips = self._rides.trips(candidate.track.floor, candidate.pose, step.waited)
        return sum(trip.probability for trip in trips) > 1 / SURE

    def _allow_for_lifts(self, step: Step, tick: Tick) -> Step:
        """In a cabin, doors and passengers change the view, and the lift's word bars a ride."""
        if not self._model.building.links:
            return step
        best = self.verdict.candidate
        in_lift = self._rides.in_lift(best.track.floor, best.pose)
        if self._in_cabin is not None:
            way = compose(self._in_cabin, tick.displacement.pose)
            left = not in_lift if self.held else math.hypot(*way[:2]) > self._rides.widest_cabin
            self._in_cabin = None if left else way
        carried = min(step.carried, CARRIED_OFF) if in_lift and self.held else step.carried
        step = step._replace(carried=carried, floor_known=self._in_cabin is not None)
        if self.given_floor is not None and self._may_ride(best, step):
            self.given_floor = None
            self._expect(self._anywhere)
        return step

    def _follow_held(self, tick: Tick) -> None:
        assert tick.step
        step, held = tick.step, self._held
        if any(self._may_ride(candidate, step) for candidate in held):
            held, self._held_steps = floors.after_ride(self._rides, held, step.waited), 0
        self._held_steps += step.view is not None
        rescale = self._held_steps.bit_count() == 1  # at every doubling, since a map's scale stays
        held = [self.follow(candidate, tick, rescale) for candidate in held]
        self._held = (
            floors.after_view(self._model, held, step.view) if held[1:] and step.view else held
        )
        if self._search is None and integrity.recognition(self._held[0].states) < SURE:
            self._search = GlobalSearch(self._operator, self._operator.start)

    def _take_floor(self, floor: int) -> None:
        """The held pose moves to that floor. After a ride that was missed, it is only a hint."""
        self.given_floor, self._in_cabin, self._held_steps = floor, (0.0, 0.0, 0.0), 0
        name = self._model.building.floors[floor].name
        self._expect(start_on(self._model, self._anywhere, name, 1 - floors.LEAST_SHARE))
        best, there = self.verdict.candidate, [c for c in self._held if c.track.floor == floor]
        if not there and (self._held or self.verdict.trusted):
            there = [best.on_floor(floor, self._rides.nearest(best.track.floor, best.pose, floor))]
            if not self._rides.in_lift(best.track.floor, best.pose):
                there, self._hinted = [there[0].with_states(RATES.hinted)], True
        self._held = [candidate._replace(share=1.0, ridge=None) for candidate in there]
        if self._held:
            self._search = (
                GlobalSearch(self._operator, self._operator.start) if self._hinted else None
            )
            self.verdict = self.verdict._replace(candidate=self._held[0])
        elif self._search:
            self._search.keep_to(floor)

    def _expect(self, anywhere: GridBelief) -> None:
        """Say where a robot that is lost may be."""
        self._operator = self._operator.starting_at(anywhere)
        if self._search:
            self._search.operator = self._operator

    def _take_fix(self, fix: Fix) -> None:
        """Pose cues correct a held pose, until together they make it likelier that it is wrong."""
        if self._held:
            ratios = [fix.ratio(candidate.track) for candidate in self._held]
            ratio = float(np.dot(ratios, [candidate.share for candidate in self._held]))
            self._against = max(self._against / ratio, CARRIED_OFF)
            self._held = [
                Candidate(
                    fix.corrected(c.track), integrity.supported(c.states, max(ratio, 1.0)), *c[2:]
                )
                for c in floors.weighed(self._held, ratios)
            ]
            if self._against > 1:
                self._held, self._against = [], CARRIED_OFF
                self.start_from(self._operator.start)
        if self._search:
            self._search.take_fix(fix)

    def _take_cue(self, step: Step) -> Step:
        """Place cues leave a held pose alone, until together they say that it was carried."""
        assert step.cue is not None and self._operator.start.spread is not None
        index, model = self._model.hierarchy.index, self._model
        self._held = floors.weighed(
            self._held, [step.cue[index[c.place(model)]] for c in self._held]
        )
        cues = step.cue if self._cues is None else self._cues * step.cue
        cues = cues / cues[index[self._held[0].place(model)]]
        elsewhere = CARRIED_OFF * cues * self._operator.start.spread
        self._cues = np.maximum(cues, 1.0)
        if elsewhere.sum() < 1:
            return step
        near, total = self._on_lattice(), 1 + elsewhere.sum()
        spread = elsewhere if near.spread is None else elsewhere + near.spread
        self._release(GridBelief(near.leaves, near.probabilities / total, spread / total))
        return step._replace(cue=None)

    def _release(self, belief: GridBelief) -> None:
        self._search = GlobalSearch(self._operator, belief, self._held[0])
        self._held, self._cues = [], None

    def _decide(self, step: Step) -> Verdict:
        """Choose the likeliest candidate, and hold it if it is sure enough."""
        search, was_trusted = self._search, self.verdict.trusted
        if self._held and search:
            best, rival, continues = self._contest(self._held[0], search.leader)
        elif search:
            best, rival, continues = search.leader, 0.0, not search.is_new
        else:
            best, rival, continues = self._held[0], 0.0, True
        odds = best.odds / (1 + rival)
        if not self._held and odds >= SURE:
            best = self._hold(best)
        if self._held and best is self._held[0] and _is_settled(best, rival, step):
            self._search = None
        needed = STILL_SURE if continues and (was_trusted or self._hinted) else SURE
        self._hinted = self._hinted and step.view is None
        if odds >= needed and not self._hinted:
            return Verdict(best, odds, True)
        floor_share = search.floor_share if search and best is search.leader else best.share
        return Verdict(best, odds, False, 0 < floor_share < 1 - 1 / SURE)

    def _contest(self, held: Candidate, leader: Candidate) -> tuple[Candidate, float, bool]:
        """The likelier of the two, its rival's odds, and whether it is at the held pose.

        The held pose is dropped once it is beaten.
        """
        own, other = integrity.odds(held.states), leader.odds
        agree = any(candidate.is_near(leader) for candidate in self._held)
        rival = 0.0 if agree else min(own, other)
        if own >= other or (agree and own >= SURE):
            return held, rival, True
        if agree or other > SURE * own or own < 1 / SURE:
            self._held = []
        return leader, rival, agree

    def _hold(self, leader: Candidate) -> Candidate:
        """Follow a search's leader from now on. Its rivals become the odds that it looks alike."""
        states = integrity.doubted(leader.states, LOOK_ALIKE, leader.rival_odds)
        self._held, self._held_steps = [Candidate(leader.track, states, leader.pose)], 0
        return self._held[0]

    def _on_lattice(self) -> GridBelief:
        return floors.on_lattice(self._model, self._held, self._anywhere)


def _is_settled(held: Candidate, rival: float, step: Step) -> bool:
    """Whether a held pose needs no search beside it.

    It does for as long as the scans are too poor to show that one continues the last. The Kalman
    filter may then slip, where the lattice keeps every way that the robot may have gone.
    """
    witnessed = step.motion is None or step.carried < 1 / SETTLED
    confirmed = integrity.odds(held.states) > SETTLED * (1 + rival)
    return witnessed and confirmed and integrity.recognition(held.states) > SURE


def _status(candidate: Candidate, localized: bool, floors_tied: bool, has_view: bool) -> Status:
    if localized:
        observed = has_view and math.hypot(*candidate.track.unchecked[:2]) < COASTING
        return "tracking" if observed else "coasting"
    if integrity.odds(candidate.states) < 1:
        return "searching"
    return "ambiguous_floor" if floors_tied else "ambiguous"
