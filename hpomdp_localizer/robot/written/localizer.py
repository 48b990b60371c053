"""The localiser for written and discovered models."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from hpomdp_localizer.arrays import Floats, Ints
from hpomdp_localizer.errors import HpomdpError, unknown
from hpomdp_localizer.geometry import Pose, checked_pose
from hpomdp_localizer.grid.view import NO_RAYS
from hpomdp_localizer.maps.building import Building
from hpomdp_localizer.model.hierarchy import FALSE_CUE, Hierarchy
from hpomdp_localizer.robot.estimate import Estimate, Hypothesis, Status
from hpomdp_localizer.robot.frame import Frame, Reading
from hpomdp_localizer.robot.pose_cue import PoseCue
from hpomdp_localizer.robot.rays import rays_of
from hpomdp_localizer.robot.scan import Scan
from hpomdp_localizer.robot.written.binding import spec_of
from hpomdp_localizer.robot.written.filtering import FilteredStep, StepFilter, smoothed_leaders
from hpomdp_localizer.robot.written.layout import Layout, Leader
from hpomdp_localizer.robot.written.moves import Residual
from hpomdp_localizer.robot.written.steps import Segmenter
from hpomdp_localizer.tables.model import Model

_log = logging.getLogger(__name__)

SURE = 0.95
_VISIBLE = 1e-6  # less probability than this is not reported
_MOST_CELLS = 20_000


class TableLocalizer:
    """Follows a robot through a model with table leaves, from the model's start distribution.

    The model's `robot:` mapping says how frames become actions and observations.
    """

    building = Building(())  # it has no metric map
    view = NO_RAYS  # and keeps no scan
    given_floor = None  # `set_floor` is evidence for one step, as the model has its own lifts

    def __init__(self, model: Model) -> None:
        self.model, self.spec = model, spec_of(model)
        self._layout = Layout(model, self.spec.elsewhere)
        self.sensors = tuple(model.sensors)
        self.odometry = Pose()  # the sum of the odometry's motions, without its jumps
        self._wheels: Pose | None = None
        self._begin(model.start.dense())

    @property
    def hierarchy(self) -> Hierarchy:
        """Every named state, down to the cells."""
        return self.model.hierarchy

    @property
    def layout(self) -> Floats:
        """(leaves, 3) x, y and z in the map frame."""
        return self._layout.points

    @property
    def belief(self) -> Floats:
        """(leaves,) P(leaf | evidence so far)."""
        return self._filter.belief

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

        A `view` is not used, as there is no map to hold it against.
        """
        if not 0 <= trust <= 1:
            raise HpomdpError(f"trust is a probability, not {trust}")
        if pose is None:
            known = self._layout.on_floor(floor)
        else:
            known = self._layout.near(checked_pose(pose, "the pose"), covariance, floor)
        self._begin(trust * known / known.sum() + (1 - trust) / len(known))

    def _begin(self, belief: Floats) -> None:
        self._segmenter = Segmenter(self.spec)
        self._filter = StepFilter(self.model, self.spec, belief, self._segmenter.open)

    def update(
        self,
        odometry: Sequence[float] | None = None,
        scan: Scan | Sequence[Scan] | None = None,
        readings: Mapping[str, Reading] | None = None,
        action: str | None = None,
    ) -> Estimate:
        """Take what has happened: a named action or an odometry pose, then scans or readings."""
        scans = (scan,) if isinstance(scan, Scan) else tuple(scan or ())
        pose = None if odometry is None else checked_pose(odometry, "odometry")
        return self.advance(Frame(0, pose, scans, readings or {}, action))

    def advance(self, frame: Frame) -> Estimate:
        """Take a frame. If it raises HpomdpError, the belief is as it was."""
        self._take(frame)
        leader = self._layout.leader(self.belief)
        return self._estimate(leader, self._segmenter.residual, self._filter.open.fits)

    def cue(self, likelihoods: Mapping[str, float]) -> None:
        """Take a hint: how likely it is in each named place, floor or cell."""
        self._take(Frame(0, None, cue=likelihoods))

    def observe_pose(
        self, pose: Sequence[float], covariance: ArrayLike, floor: str | None = None
    ) -> None:
        """Take a measured pose as evidence, which may be false. The cells must have positions."""
        self._take(
            Frame(0, None, pose_cue=PoseCue(checked_pose(pose, "a pose cue"), covariance, floor))
        )

    def set_floor(self, floor: str) -> None:
        """Rule out all but the named state. If it held no belief, all within it are as likely."""
        self._take(Frame(0, None, floor=floor))

    def restart_odometry(self) -> None:
        """Do not take the jump to the next odometry pose for motion."""
        self._take(Frame(0, None, restarted=True))

    def refresh(self) -> None:
        """Weigh the next readings in place of the last, even if the robot has not moved."""
        self._segmenter.refresh()

    def warm_up(self) -> None:
        """Compile the kernels now, rather than at the first step. The belief is kept."""
        rays_of(Scan([1.0], 0.0, 0.0, 0.0, 2.0))
        StepFilter(self.model, self.spec, self.belief, self._segmenter.open).move_on(
            self._segmenter.open
        )

    def smooth(self, frames: Iterable[Frame]) -> list[Estimate]:
        """The estimate at each frame given them all. Refused frames are left out, and logged."""
        start, steps, marks, refusals = self._filter.before, [], [], []
        for frame in frames:
            try:
                steps += self._take(frame)
            except HpomdpError as error:
                refusals.append(str(error))
            marks.append((len(steps), self._segmenter.residual))
        if refusals:
            _log.warning("skipped %d messages; the first: %s", len(refusals), refusals[0])
        steps.append(self._filter.open)
        leaders = smoothed_leaders(self.model, self.spec, self._layout, start, steps)
        return [self._estimate(leaders[at], residual, steps[at].fits) for at, residual in marks]

    def place_at(self, x: float, y: float, floor: str | None = None) -> str | None:
        """The path of the place whose cell is nearest to a point, if cells have positions."""
        if not (self._layout.placed.any() and np.isfinite([x, y]).all()):
            return None
        return self._layout.place(int(self._layout.near(Pose(x, y), None, floor).argmax()))

    def place_belief(self) -> dict[str, float]:
        """The probability of each floor, place and cell that has any, likeliest first."""
        totals = self.hierarchy.marginals(self.belief)
        return {self.hierarchy.paths[state]: float(totals[state]) for state in _likeliest(totals)}

    def cell_belief(self) -> Floats:
        """(cells, 4) x, y and z in the map frame, and probability, of each likely cell."""
        headings = self.model.tree.n_headings
        totals = self.belief.reshape(-1, headings).sum(axis=1)
        cells = _likeliest(totals)
        return np.column_stack([self.layout[cells * headings], totals[cells]])

    def hypotheses(self, count: int = 5) -> list[Hypothesis]:
        """The likeliest leaves on known ground, likeliest first."""
        residual = self._segmenter.residual
        known = np.flatnonzero(self._layout.known)
        leaves = known[_likeliest(self.belief[known])[:count]].tolist()
        return [self._layout.hypothesis(leaf, self.belief[leaf], residual) for leaf in leaves]

    def _take(self, frame: Frame) -> list[FilteredStep]:
        """Returns the steps that the frame closes."""
        self._check(frame)
        hint = self._cue_likelihoods(frame)
        steps = [*self._segmenter.advance(frame), self._segmenter.open]
        closed = [self._filter.move_on(step) for step in steps[1:]]
        self._filter.revise(steps[-1], hint)
        self._follow_odometry(frame)
        return closed

    def _follow_odometry(self, frame: Frame) -> None:
        if frame.restarted:
            self._wheels = None
        if frame.odometry is not None:
            if self._wheels is not None:
                self.odometry = self.odometry.compose(self._wheels.to(frame.odometry))
            self._wheels = frame.odometry

    def _cue_likelihoods(self, frame: Frame) -> Floats | None:
        """(leaves,) the likelihood of the frame's place cue, floor and pose cue, if it has any."""
        factors = []
        if frame.cue is not None:
            factors.append(self.hierarchy.cue_likelihoods(frame.cue)[self.hierarchy.owners])
        if frame.floor is not None:
            factors.append(self._layout.on_floor(frame.floor))
        if (cue := frame.pose_cue) is not None:
            pose = checked_pose(cue.pose, "a pose cue")
            distances = self._layout.distances(pose, cue.covariance, cue.floor)
            factors.append(np.maximum(np.exp(-distances / 2), FALSE_CUE))
        return np.prod(factors, axis=0) if factors else None

    def _check(self, frame: Frame) -> None:
        if frame.odometry is not None:
            checked_pose(frame.odometry, "odometry")
        if frame.action is not None and frame.action not in self.model.actions:
            raise HpomdpError(unknown("action", frame.action, self.model.actions))
        for scan in frame.scans:
            scan.checked_ranges()
        if frame.readings:
            self.model.step(None, frame.readings)

    def _estimate(self, leader: Leader, residual: Residual, fits: bool) -> Estimate:
        guess = self._layout.best_guess(leader, residual)
        sure = leader.probability >= SURE and not self.spec.schematic
        status: Status = "tracking" if sure else "ambiguous"
        if leader.is_elsewhere or not fits:
            status = "searching"
        return Estimate(*guess, status == "tracking", status)


def _likeliest(probabilities: Floats) -> Ints:
    visible = np.flatnonzero(probabilities >= min(_VISIBLE, float(probabilities.max())))
    return visible[np.argsort(-probabilities[visible], kind="stable")[:_MOST_CELLS]]
