"""Following a recorded drive with the localiser's step function, and keeping it as plain arrays.

A drive is tracked once, as it is read. Each pass of EM then only fits its poses to the newest map.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from hpomdp_localizer.arrays import Floats, Ints, Mask
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.grid.least_squares import deviation
from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.grid.motion import Move
from hpomdp_localizer.grid.operator import GridOperator
from hpomdp_localizer.grid.starts import start_on
from hpomdp_localizer.grid.steps import Step
from hpomdp_localizer.grid.trajectory import Trajectory
from hpomdp_localizer.grid.view import NO_RAYS, View
from hpomdp_localizer.robot import integrity
from hpomdp_localizer.robot.candidate import Candidate
from hpomdp_localizer.robot.estimating import Estimator, Verdict
from hpomdp_localizer.robot.localizer import HINT_COVARIANCE
from hpomdp_localizer.robot.odometry import Displacement
from hpomdp_localizer.robot.smoothing import smoothed
from hpomdp_localizer.robot.tracking import Track
from hpomdp_localizer.robot.update_policy import Tick
from hpomdp_localizer.training.learner import Arrays, Hint

PIECE = 500  # steps: some 170 m
LOOK_AHEAD = 250  # steps after a piece that help to smooth it, so the last piece is no scrap
REFIT_COVARIANCE = np.diag([0.1, 0.1, 0.03]) ** 2  # how far a new map may move a tracked pose
ALONE_COVARIANCE = np.diag([0.1, 0.1, 0.15]) ** 2


class Tracked(NamedTuple):
    """Smoothed poses in the map frame, where they stay valid as the map grows."""

    floors: Ints  # (steps,)
    poses: Floats  # (steps, 3)
    deviations: Floats  # (steps,) metres
    found: Mask  # (steps,) see `Trajectory`
    trusted: Mask


def track(
    model: GridModel, ticks: Iterable[Tick], hint: Hint
) -> Iterator[tuple[list[Tick], Tracked]]:
    """Cut `ticks`, which are all steps, into pieces, each with its smoothed poses.

    Readings are left out, or a fingerprint would confirm itself.
    """
    estimator = _started(model, hint)
    waiting: list[Tick] = []
    live: list[Verdict] = []

    def piece(length: int) -> tuple[list[Tick], Tracked]:
        settled = all(verdict.trusted for verdict in live[:length])
        verdicts = live if settled else smoothed(estimator, list(map(_unheard, waiting)), live)
        done = waiting[:length], _tracked(model, verdicts[:length])
        del waiting[:length], live[:length]
        return done

    for tick in ticks:
        estimator.step(_unheard(tick))
        waiting.append(tick)
        live.append(estimator.verdict)
        if len(waiting) == PIECE + LOOK_AHEAD:
            yield piece(PIECE)
    if waiting:
        yield piece(len(waiting))


def refitted(
    model: GridModel, ticks: Sequence[Tick], tracked: Tracked, widely: bool = False
) -> Trajectory:
    """Each found pose moved to where its scan best fits `model`, whatever the wheels say.

    It is sought `widely` for a sensor that may disagree with the others.
    """
    spread = ALONE_COVARIANCE if widely else REFIT_COVARIANCE
    poses, covariances = np.empty((len(ticks), 3)), np.tile(spread, (len(ticks), 1, 1))
    cells = np.empty(len(ticks), np.int64)
    for at, (floor, pose) in enumerate(zip(tracked.floors.tolist(), tracked.poses, strict=True)):
        x, y, yaw = model.building.floors[floor].map.origin.to(Pose(*pose.tolist()))
        prior = Track(floor, (x, y, yaw), spread)
        candidate = Candidate(prior, integrity.RATES.found, prior.pose)
        if tracked.found[at]:
            candidate = candidate.fitted(model, ticks[at].rays, widely)
        poses[at], covariances[at] = candidate.pose, candidate.track.covariance
        cells[at] = candidate.cell(model)
    steps = [tick.step or Step() for tick in ticks]
    places = np.where(cells >= 0, model.lattice.places[cells], 0)
    return Trajectory(
        steps, tracked.floors, poses, covariances, cells, places, tracked.found, tracked.trusted
    )


def _started(model: GridModel, hint: Hint) -> Estimator:
    operator, floors = GridOperator(model), model.building.floors
    estimator = Estimator(operator)
    if hint.pose is not None:
        chosen = [model.building.floor_index(hint.floor)] if hint.floor else range(len(floors))
        poses = {number: floors[number].map.origin.to(hint.pose)[:] for number in chosen}
        estimator.start_at(poses, HINT_COVARIANCE, 1.0)
    elif hint.floor:
        estimator.start_from(start_on(model, operator.start, hint.floor, 1.0))
    return estimator


def _unheard(tick: Tick) -> Tick:
    return tick._replace(step=tick.step and tick.step._replace(readings=None))


def _tracked(model: GridModel, verdicts: Sequence[Verdict]) -> Tracked:
    candidates = [verdict.candidate for verdict in verdicts]
    trusted = np.array([verdict.trusted for verdict in verdicts])
    fitting = np.array([integrity.odds(each.states) >= integrity.SURE for each in candidates])
    return Tracked(
        np.array([each.track.floor for each in candidates]),
        np.array([each.in_map_frame(model) for each in candidates]),
        np.array([deviation(each.track.covariance) for each in candidates]),
        trusted | fitting,
        trusted,
    )


def pack_ticks(ticks: Sequence[Tick]) -> dict[str, Any]:
    """Each part that only some steps have comes with their numbers, under `at/<its name>`."""
    parts: dict[str, dict[int, Any]] = {}
    rays = []
    for at, (step, (pose, covariance, wheels), scan, *_) in enumerate(ticks):
        assert step
        view = step.view or View(NO_RAYS, 0.0)
        rays += [scan, view.rays]
        values = {f"readings/{name}": value for name, value in (step.readings or {}).items()} | {
            "numbers": (len(scan), len(view.rays), view.weight, step.waited, step.carried, *pose),
            "covariances": covariance,
            "wheels": wheels,
            "motions": step.motion,
            "cues": step.cue,
        }
        for name, value in values.items():
            if value is not None:
                parts.setdefault(name, {})[at] = value
    arrays = {"rays": np.concatenate(rays)}
    for name, values_at in parts.items():
        arrays[name] = np.array(list(values_at.values()), float)
        arrays[f"at/{name}"] = np.array(list(values_at))
    return arrays


def unpack_ticks(arrays: Arrays) -> list[Tick]:
    """The inverse of `pack_ticks`."""
    parts = {
        name: dict(zip(arrays[f"at/{name}"].tolist(), values, strict=True))
        for name, values in arrays.items()
        if f"at/{name}" in arrays
    }
    wheels, motions, cues = (parts.get(name, {}) for name in ("wheels", "motions", "cues"))
    sensors = [name for name in parts if name.startswith("readings/")]
    rays = np.split(arrays["rays"], np.cumsum(arrays["numbers"][:, :2], dtype=int))
    ticks = []
    for at, (_, _, weight, waited, carried, x, y, yaw) in enumerate(arrays["numbers"].tolist()):
        readings = {
            name.partition("/")[2]: parts[name][at] for name in sensors if at in parts[name]
        }
        step = Step(
            Move(*motions[at].tolist()) if at in motions else None,
            View(rays[2 * at + 1], weight) if weight else None,
            readings or None,
            cues.get(at),
            bool(waited),
            carried,
        )
        reported = Pose(*wheels[at].tolist()) if at in wheels else None
        displacement = Displacement((x, y, yaw), arrays["covariances"][at], reported)
        ticks.append(Tick(step, displacement, rays[2 * at]))
    return ticks
