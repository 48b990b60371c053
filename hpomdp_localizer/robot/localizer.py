"""The localiser for maps: call it with every scan."""

from __future__ import annotations

import logging
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.errors import HpomdpError, unknown
from hpomdp_localizer.geometry import Pose, checked_covariance, checked_pose
from hpomdp_localizer.grid.lattice import HEADINGS
from hpomdp_localizer.grid.least_squares import Triple
from hpomdp_localizer.grid.loading import load_grid_model
from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.grid.modes import leading_modes
from hpomdp_localizer.grid.operator import GridOperator
from hpomdp_localizer.grid.starts import start_on
from hpomdp_localizer.grid.view import Rays
from hpomdp_localizer.maps.building import Building
from hpomdp_localizer.model.hierarchy import Hierarchy
from hpomdp_localizer.robot.candidate import Candidate
from hpomdp_localizer.robot.estimate import Estimate, Hypothesis
from hpomdp_localizer.robot.estimating import MAX_DEVIATION, Estimator, Verdict
from hpomdp_localizer.robot.frame import Frame
from hpomdp_localizer.robot.integrity import recognition
from hpomdp_localizer.robot.novelty import whole_view
from hpomdp_localizer.robot.odometry import Displacement, Odometer
from hpomdp_localizer.robot.pose_cue import PoseCue
from hpomdp_localizer.robot.rays import Scans, checked_rays, listed
from hpomdp_localizer.robot.scan import Scan
from hpomdp_localizer.robot.smoothing import compact, smoothed
from hpomdp_localizer.robot.update_policy import IDLE, Tick, UpdatePolicy

HINT_COVARIANCE = np.diag([0.25, 0.25, 0.1]) ** 2  # of a pose that is given with none

logger = logging.getLogger(__name__)


class Localizer:
    """Finds a robot in a building from its range scans, and its odometry if it has any."""

    spec = None  # a map asks for scans and odometry, and for nothing else

    def __init__(self, model: GridModel, max_deviation: float = MAX_DEVIATION):
        """A pose that the map does not check stays `localized` up to `max_deviation` metres."""
        if not max_deviation > 0:
            raise HpomdpError(f"max_deviation must be over 0 metres, not {max_deviation}")
        self.model, self.max_deviation = model, max_deviation
        self._operator = GridOperator(model)
        self.reset()

    @classmethod
    def from_map(cls, path: str | Path, max_deviation: float = MAX_DEVIATION) -> Localizer:
        """Open a Nav2 map, a building file or a learned model."""
        return cls(load_grid_model(path), max_deviation)

    @property
    def odometry(self) -> Pose:
        """The robot's pose by its scans and wheels, in a frame that never jumps."""
        return self._odometry_origin.compose(self._policy.odometer.pose)

    @property
    def view(self) -> Rays:
        """The last scan, in the form in which `reset` takes it."""
        return self._policy.odometer.view

    @property
    def given_floor(self) -> str | None:
        """What `set_floor` said, for as long as it holds."""
        number = self._estimator.given_floor
        return None if number is None else self.model.building.floors[number].name

    @property
    def building(self) -> Building:
        """The maps, lifts and stairs."""
        return self.model.building

    @property
    def hierarchy(self) -> Hierarchy:
        """The floors and places."""
        return self.model.hierarchy

    @property
    def sensors(self) -> tuple[str, ...]:
        """The names of the sensors whose fingerprints have been learned."""
        return tuple(self.model.fingerprints)

    def reset(
        self,
        pose: Sequence[float] | None = None,
        *,
        covariance: ArrayLike | None = None,
        floor: str | None = None,
        trust: float = 1.0,
        view: ArrayLike | None = None,
    ) -> None:
        """Forget everything. The robot is near `pose` with probability `trust`, else anywhere.

        With no `floor`, the pose is tried on each. With no `pose`, all of `floor` stands for it.
        If `view` is what the robot saw from `pose`, the next scan shows whether it is still there.
        """
        if not 0 <= trust <= 1:
            raise HpomdpError(f"trust is a probability, not {trust}")
        estimator, odometer = Estimator(self._operator, self.max_deviation), None
        if pose is not None:
            if view is not None and trust > 0 and len(rays := checked_rays(view)):
                odometer, trust = Odometer(self.model.motion, rays, 1 / trust - 1 + 1e-4), 1.0
            hint = self._hint(checked_pose(pose, "the pose"), covariance, floor)
            estimator.start_at(*hint, trust, was_sure=odometer is not None)
        elif floor is not None:
            estimator.start_from(start_on(self.model, self._operator.start, floor, trust))
        self._odometry_origin: Pose = self.odometry if hasattr(self, "_policy") else Pose()
        self._policy: UpdatePolicy = UpdatePolicy(self.model, odometer)
        self._estimator, self._tick = estimator, IDLE
        self.estimate: Estimate | None = None  # the last, since the reset

    def update(
        self,
        odometry: Sequence[float] | None,
        scan: Scans,
        readings: Mapping[str, ArrayLike] | None = None,
    ) -> Estimate:
        """Take a scan, and the odometry pose (x, y, yaw) at which it was made, if there is one.

        `scan` may be several, from sensors with different mounts, or None. `readings` are from
        sensors whose fingerprints have been learned. Bad input raises, and changes nothing.
        """
        wheels = None if odometry is None else checked_pose(odometry, "odometry")
        heard = self._checked(readings) if readings else {}
        return self._take(self._policy.tick(wheels, listed(scan), heard))

    def cue(self, likelihoods: Mapping[str, float]) -> None:
        """Take a hint, such as a tag seen: how likely it is in each named place or floor."""
        self._take(self._policy.cue(likelihoods))

    def observe_pose(
        self, pose: Sequence[float], covariance: ArrayLike, floor: str | None = None
    ) -> None:
        """Take a measurement of the pose at the last scan, such as a tag's, as evidence.

        `covariance` is of x, y and yaw. For a position alone, make the yaw's variance infinite.
        """
        cue = PoseCue(checked_pose(pose, "a pose cue"), covariance, floor)
        self._take(self._policy.pose_cue(cue))

    def set_floor(self, floor: str) -> None:
        """Take a lift's word for the floor. It holds until another ride."""
        self._take(self._policy.floor(floor))

    def advance(self, frame: Frame) -> Estimate | None:
        """Take all that a frame holds. One with neither odometry nor scans gives no estimate."""
        estimates = [self._take(tick) for tick in self._ticks(frame)]
        return estimates[-1] if frame.odometry is not None or frame.scans else None

    def smooth(self, frames: Iterable[Frame]) -> list[Estimate]:
        """The estimate at each frame, given them all, from the present belief. Ends with a reset.

        A frame that is refused adds nothing.
        """
        estimator = self._estimator
        steps: list[Tick] = []
        live, moments = [estimator.verdict], []  # each moment is a tick, and the steps up to it
        refused: Counter[str] = Counter()
        tick = IDLE
        for frame in frames:
            try:
                for whole in self._ticks(frame):
                    tick = compact(whole)
                    if tick.step:
                        self._take(whole)
                        steps.append(tick)
                        live.append(estimator.verdict)
            except HpomdpError as error:
                refused[str(error)] += 1
            moments.append((tick, len(steps)))
        for cause, count in refused.most_common(3):
            logger.warning("skipped %d frame(s): %s", count, cause)
        verdicts = [live[0], *smoothed(estimator, steps, live[1:])]
        self.reset()
        return [estimator.estimate(verdicts[number], tick) for tick, number in moments]

    def restart_odometry(self) -> None:
        """Do not take the jump to the next odometry pose for motion."""
        self._policy.restart()

    def refresh(self) -> None:
        """Look at the next scan even if the robot has not moved. Only what is new in it counts."""
        self._policy.refresh()

    def place_at(self, x: float, y: float, floor: str | None = None) -> str | None:
        """The path of the place at a point of a floor's map, by default the robot's floor."""
        building = self.model.building
        number = (
            self._estimator.verdict.candidate.track.floor
            if floor is None
            else building.floor_index(floor)
        )
        found = building.floors[number]
        place = found.place_at(x, y)
        return place and f"{found.name}/{place}"

    def place_belief(self) -> dict[str, float]:
        """The probability of each floor and place that has any, likeliest first."""
        belief = self._estimator.belief
        totals = self.hierarchy.marginals(belief.probabilities, belief.leaves // HEADINGS)
        if belief.spread is not None:
            totals += self.hierarchy.totals(belief.spread)
        order = np.argsort(-totals, kind="stable")[: np.count_nonzero(totals)]
        return {self.hierarchy.paths[state]: float(totals[state]) for state in order}

    def cell_belief(self) -> Floats:
        """(cells, 4) x, y and z in the map frame, and probability, of each live cell."""
        belief, lattice = self._estimator.belief, self.model.lattice
        cells, slots = np.unique(belief.leaves // HEADINGS, return_inverse=True)
        points = np.empty((len(cells), 4))
        points[:, 3] = np.bincount(slots, belief.probabilities)
        for number in np.unique(lattice.sites[cells, 0]):
            floor, on_it = self.model.building.floors[number], lattice.sites[cells, 0] == number
            points[on_it, :2] = floor.map.origin.apply(lattice.centres(cells[on_it]))
            points[on_it, 2] = floor.elevation
        return points

    def hypotheses(self, count: int = 5) -> list[Hypothesis]:
        """The leading modes of the belief, likeliest first."""
        estimator, model, tick = self._estimator, self.model, self._tick
        since_step = tick._replace(step=None, displacement=Displacement()) if tick.step else tick
        candidates = estimator.held[:count] or [
            Candidate.of(model, mode, estimator.verdict.candidate.states)
            for mode in leading_modes(estimator.belief, model.lattice, count)
        ]
        return [
            Hypothesis(*estimator.estimate(Verdict(c, 0.0, False), since_step)[:3], c.share)
            for c in candidates
        ]

    def warm_up(self) -> None:
        """Compile or load every kernel before a robot depends on it. Ends with a reset."""
        # Made-up scans, first to search the building and then to track a pose.
        ranges = np.full(360, 2.0, np.float32)
        scan = Scan(ranges, -math.pi, math.tau / 360, 0.1, 10.0, time_increment=1e-4, scan_time=0.1)
        self.reset()
        for x, yaw in (0.0, 0.0), (0.01, 0.4), (0.5, 0.5):  # a view that goes on, then a break
            estimate = self.update((x, 0.0, yaw), replace(scan, ranges=ranges + x))
        self.hypotheses()
        self.reset(estimate.pose, floor=estimate.floor)
        for x in (0.0, 0.1, 0.5):
            self.update((x, 0.0, x), replace(scan, ranges=ranges + x))
        if view := whole_view(self.view):  # as a ride needs
            self._estimator.verdict.candidate.on_floor(0, Pose()).log_likelihood(self.model, view)
        recognition(self._estimator.verdict.candidate.states)
        self.cell_belief()
        self.reset()
        self._odometry_origin = Pose()

    def _hint(
        self, pose: Pose, covariance: ArrayLike | None, floor: str | None
    ) -> tuple[dict[int, Triple], Floats]:
        floors = self.model.building.floors
        numbers = range(len(floors)) if floor is None else [self.model.building.floor_index(floor)]
        poses = {number: floors[number].map.origin.to(pose)[:] for number in numbers}
        spread = HINT_COVARIANCE
        if covariance is not None:  # its shape is dropped, as the floors' frames may differ
            xx, yy, turning = checked_covariance(covariance).diagonal().tolist()
            spread = np.diag([max(xx, yy), max(xx, yy), min(turning, 10.0)])
        return poses, spread

    def _ticks(self, frame: Frame) -> Iterator[Tick]:
        vectors = {name: v for name, v in frame.readings.items() if not isinstance(v, str)}
        return self._policy.ticks(frame, self._checked(vectors))

    def _checked(self, readings: Mapping[str, ArrayLike]) -> dict[str, Floats]:
        fingerprints = self.model.fingerprints
        for name in readings.keys() - fingerprints.keys():
            raise HpomdpError(unknown("sensor", name, fingerprints))
        return {name: fingerprints[name].check(reading) for name, reading in readings.items()}

    def _take(self, tick: Tick) -> Estimate:
        estimate = self._estimator.step(tick)
        if not tick.is_cue:
            self._tick, self.estimate = tick, estimate
        elif self._estimator.wants_view:
            self.refresh()
        return estimate
