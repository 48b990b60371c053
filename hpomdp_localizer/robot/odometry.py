"""How the robot moved, from its wheels and its scans together. No map is needed.

Each scan is matched against a keyframe twice: with the wheels for a prior, and with only a rough
guess. The likelier match is the motion, so each source stands in for the other and exposes it.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.files.kernels import kernel
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.grid.least_squares import Triple, between, compose
from hpomdp_localizer.grid.motion import MotionModel
from hpomdp_localizer.grid.operator import CARRIED_OFF
from hpomdp_localizer.grid.view import NO_RAYS, Rays
from hpomdp_localizer.robot.continuity import Continuity
from hpomdp_localizer.robot.estimate import Status
from hpomdp_localizer.robot.rays import rays_of, swept_turn
from hpomdp_localizer.robot.scan import Scan
from hpomdp_localizer.robot.scan_matching import (
    Keyframe,
    PolarScan,
    keyframe_of,
    match,
    match_both_ways,
    overlap,
    polar_scan,
)
from hpomdp_localizer.robot.wheels import LEAST_NOISE, WheelMonitor

SLIP = 0.003  # the probability that wheels which were right are wrong over the next leg
PATIENCE = 12.0  # nats by which a free match may fit worse than wheels that stand, and be followed
LASTING = 3  # legs in a row after which a slip is a fault, and the wheels are left out
GUESS, GUESS_SHARE = 0.1, 0.3  # a guess is off by so many metres or radians, plus so much of it
DISPUTED = 0.2  # the weight left to the wheels' word, in the covariance, where the scans differ
# Metres between two calls past which odometry may have been reset, and the speed that adds to them.
LONGEST_STRIDE, LONGEST_TO_ORIGIN, TOP_SPEED = 4.0, 1.75, 2.0
_ORDER_PRIOR, _ORDER_KNOWN = -10.0, 60.0  # log-odds that a driver fills its ranges backwards

_STILL: Triple = (0.0, 0.0, 0.0)
_EXACT: Floats = np.zeros((3, 3))


class Displacement(NamedTuple):
    """The robot's pose as seen from the keyframe."""

    pose: Triple = _STILL
    covariance: Floats = _EXACT  # (3, 3)
    wheels: Pose | None = None  # as they report it


class Moved(NamedTuple):
    """What one scan shows of the robot's motion."""

    rays: Rays  # de-skewed, and in order of bearing
    displacement: Displacement
    change: Triple  # since the last scan
    carried: float  # the odds that the robot was carried off since then


class _Sweep(NamedTuple):
    """The scans of one moment, with the velocity by which they were de-skewed."""

    scans: tuple[Scan, ...]
    velocity: Triple
    polar: PolarScan


class Odometer:
    """Fuses wheel odometry, if there is any, with scan matching."""

    _leg: Displacement  # the way since the keyframe
    _reported: Pose  # the same by the wheels
    _last: PolarScan  # the last scan that saw much, and where on the leg
    _last_pose: Triple

    def __init__(self, model: MotionModel, view: Rays = NO_RAYS, carried: float = CARRIED_OFF):
        """The robot saw `view` from where it stands, unless it was `carried`, at these odds."""
        self.pose = Pose()  # in a frame that starts with the robot, and never jumps
        self.view = view  # the rays of the last scan that had any
        self._wheels, self._continuity = WheelMonitor(model), Continuity(carried)
        self._odometry: Pose | None = None  # the last, and its time
        self._seconds = 0.0
        self._change = self._unfelt = _STILL  # at the last scan: all motion, and what wheels missed
        self._speed = _STILL  # the free match's motion at the last scan
        self.slipping = False  # the scans alone gave the last motion
        self._disputed, self._slips = False, 0  # they belied the wheels: last, and legs in a row
        self._frozen, self._ranges = False, b""
        self._backwards = _ORDER_PRIOR
        self._swept = 0.0  # radians that the robot turned during the last scan
        self._sweep = _Sweep((), _STILL, polar_scan(view))
        self._start_leg()

    @property
    def fault(self) -> Status | None:
        """What the wheels and the scans show to be wrong with each other."""
        if self._frozen:
            return "frozen_lidar"
        if self._wheels.misaligned:
            return "reversed_mount"
        return "bad_odometry" if self._slips >= LASTING else None

    def restart(self) -> None:
        """The next odometry pose says nothing of motion."""
        self._odometry = None

    def update(self, odometry: Pose | None, scans: tuple[Scan, ...], seconds: float) -> Moved:
        """Take the scans of one moment, with the wheels' pose then. Bad ones change nothing."""
        felt = Pose() if odometry is None or self._odometry is None else self._odometry.to(odometry)
        velocity = self._change if odometry is None or self.slipping else felt
        if self.slipping:  # a sweep is the wheels' word
            scans = tuple(replace(scan, sweep=None) if scan.sweep else scan for scan in scans)
        scan = polar_scan(rays_of(scans, velocity, self._backwards > 0))
        if odometry is not None and self._was_reset(odometry, felt, scan, seconds):
            felt = Pose()
        self._odometry, self._seconds, self._reported = (
            odometry,
            seconds,
            self._reported.compose(felt),
        )
        expected, variances = self._wheels.expect(self._reported)

        repeated = self._repeats(scans) and odometry is not None
        if not (repeated and self._frozen):
            pose, covariance = self._match(scan, felt[:], expected, variances)
        self._frozen = repeated and (self._frozen or (self._disputed and any(felt)))
        if self._frozen:
            scan, self.slipping, self._disputed = polar_scan(NO_RAYS), False, False
            pose, covariance = expected, np.diag(variances)
        self._sweep = _Sweep(scans, velocity, scan)
        self._change = between(self._leg.pose, pose)
        self.pose = self.pose.compose(Pose(*self._change))
        self._leg = Displacement(pose, covariance, None if odometry is None else self._reported)

        # De-skewing rests on stamps and a beam order that real drivers get wrong.
        skew, self._swept = self._swept, swept_turn(scans, velocity)
        skew += self._swept
        agreeing, conflicting = overlap(scan, self._last, between(self._last_pose, pose), skew)
        if len(scan.rays):
            self.view = scan.rays
        if 2 * scan.weight >= self._last.weight:  # a covered lidar is no witness
            self._last, self._last_pose = scan, pose
        disputed = pose if odometry is None or self._slips >= LASTING else expected
        widened = _widened(
            covariance, pose, disputed, self._continuity.unusual(agreeing, conflicting)
        )
        if self.slipping:  # n guesses that no scan has checked share their error: n^2 GUESS^2
            widened += covariance @ covariance / GUESS**2
        carried = self._continuity.odds_of_carry(agreeing, conflicting, math.hypot(*velocity))
        return Moved(
            scan.rays, Displacement(pose, widened, self._leg.wheels), self._change, carried
        )

    def commit(self, continuous: bool) -> None:
        """End the leg: the last scan becomes the keyframe. Only a `continuous` leg teaches."""
        pose, covariance, reported = self._leg
        if continuous and not self._frozen:
            self._weigh_beam_order()
            if reported is not None:
                self._wheels.learn(reported, pose, covariance)
        self._slips = self._slips + 1 if self._disputed and reported is not None else 0
        if not continuous:
            self._unfelt = self._speed = _STILL
        self._start_leg()

    def _start_leg(self) -> None:
        self._key, self._last, self._last_pose = self._sweep, self._sweep.polar, _STILL
        self._keyframe: Keyframe = keyframe_of(self._last)
        self._leg, self._reported, self._free = Displacement(), Pose(), (_STILL, _EXACT)

    def _match(
        self, scan: PolarScan, felt: Triple, expected: Triple, variances: Triple
    ) -> tuple[Triple, Floats]:
        """The likelier of the two matches. The free one is followed while it fits better.

        Wheels that stand may have frozen. The free match then keeps its own speed for as long as it
        fits at all, since it takes some way for the scans of a corridor to show motion.
        """
        standing = math.hypot(*felt) < LEAST_NOISE
        guess = _guess(*self._free, self._speed if standing else compose(felt, self._unfelt))
        fused, free = match_both_ways(scan.points, *self._keyframe, expected, variances, *guess)
        faulty = self._slips >= LASTING  # until the wheels are right again over a whole leg
        if faulty:
            self._disputed = bool((np.subtract(free[0], expected) ** 2 / variances).max() > 9)
        else:
            self._disputed = free[2] + math.log(SLIP) > fused[2]
        self.slipping = self._odometry is None or faulty or self._disputed
        if self.slipping or free[2] + standing * PATIENCE > fused[2]:
            self._free, self._speed = free[:2], between(self._free[0], free[0])
        else:
            self._free, self._speed = fused[:2], felt
        self._unfelt = between(compose(self._leg.pose, felt), free[0]) if self.slipping else _STILL
        return (free if self.slipping else fused)[:2]

    def _repeats(self, scans: tuple[Scan, ...]) -> bool:
        ranges = b"".join([np.asarray(scan.ranges).tobytes() for scan in scans])
        repeated, self._ranges = bool(ranges) and ranges == self._ranges, ranges
        return repeated

    def _was_reset(self, odometry: Pose, felt: Pose, scan: PolarScan, seconds: float) -> bool:
        """Whether `felt` is too far for the time that has passed, and the view belies it."""
        at_origin = math.hypot(odometry.x, odometry.y) < 0.35
        longest = LONGEST_TO_ORIGIN if at_origin else LONGEST_STRIDE
        if math.hypot(felt.x, felt.y) <= longest + TOP_SPEED * max(seconds - self._seconds, 0):
            return False
        still, moved = (overlap(scan, self._last, way, 0.0) for way in (self._change, felt[:]))
        return moved[0] - moved[1] <= max(still[0] - still[1], 0)

    def _weigh_beam_order(self) -> None:
        """Some drivers fill their ranges against time. Match legs both ways until it is known."""
        ends = self._key, self._sweep
        if abs(self._backwards) > _ORDER_KNOWN or not all(_is_timed(end.scans) for end in ends):
            return
        pose, (_, spread) = self._leg.pose, _guess(_STILL, _EXACT, _STILL)
        evidence = {}
        for backwards in (False, True):
            first, last = (polar_scan(rays_of(*end[:2], backwards)) for end in ends)
            found = match(last.points, keyframe_of(first), pose, (GUESS, GUESS / 4), pose, spread)
            evidence[backwards] = found[2], last
        self._backwards += (
            min(max(evidence[True][0] - evidence[False][0], _ORDER_PRIOR), -_ORDER_PRIOR) / 2
        )
        self._sweep = self._sweep._replace(polar=evidence[self._backwards > 0][1])


def _is_timed(scans: tuple[Scan, ...]) -> bool:
    return any(scan.time_increment for scan in scans)


@kernel(fastmath=True)
def _guess(pose: Triple, covariance: Floats, change: Triple) -> tuple[Triple, Floats]:
    """Where the robot is if it goes on as it did, whatever the wheels say, and how vaguely."""
    spread = covariance.copy()
    stride = math.hypot(change[0], change[1])
    for axis, way in enumerate((stride, stride, abs(change[2]) + stride / 3)):
        spread[axis, axis] += (GUESS + GUESS_SHARE * way) ** 2
    return compose(pose, change), spread


@kernel(fastmath=True)
def _widened(covariance: Floats, pose: Triple, disputed: Triple, conflicts: float) -> Floats:
    """A match's covariance, allowing for its being the wrong match.

    It may be off towards the `disputed` pose, and by as many metres as its share of new conflicts.
    """
    spread = covariance.copy()
    for row in range(3):
        spread[row, row] += conflicts**2 / (1 if row < 2 else 2)
        for column in range(3):
            off = (pose[row] - disputed[row]) * (pose[column] - disputed[column])
            spread[row, column] += DISPUTED * off
    return spread
