"""Learning a compiled map's model from frames: hard EM on the smoothed poses."""

from __future__ import annotations

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from hpomdp_localizer.arrays import Floats, Mask
from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.grid.model import SENSORS, GridModel
from hpomdp_localizer.grid.sensors.fingerprint import MAX_CHANNELS
from hpomdp_localizer.grid.sensors.lidar import Calibration
from hpomdp_localizer.grid.trajectory import Trajectory
from hpomdp_localizer.grid.view import NO_RAYS, Rays, thin
from hpomdp_localizer.inference.tally import Tally
from hpomdp_localizer.io.wiring import Wiring
from hpomdp_localizer.robot.calibration import OdometryHistory
from hpomdp_localizer.robot.frame import Frame
from hpomdp_localizer.robot.rays import rays_of
from hpomdp_localizer.robot.scan import Scan
from hpomdp_localizer.robot.smoothing import KEPT_SECTORS, compact
from hpomdp_localizer.robot.update_policy import Tick, UpdatePolicy
from hpomdp_localizer.training import calibration, mapping, passages
from hpomdp_localizer.training.learner import HELD_OUT, Arrays, Expectation, Hint
from hpomdp_localizer.training.likeness import on_another_floor
from hpomdp_localizer.training.tracking import Tracked, pack_ticks, refitted, track, unpack_ticks

WORST = -30.0  # nats: the most that one step can cost
STRETCH = 20  # steps that are held out together, so that their neighbours say little of them
LEAST_BEAMS = 30  # of a sensor whose scans alone give a pose, so that it can be calibrated
# Metres. A scan is mapped if it pins its pose down to the first, or was tracked to the second.
SHARP, TRACKED = 0.08, 0.15
LONGEST_LEG = 1.0  # metres between two steps; the way between any further apart is not known
VAGUE = 0.3  # metres of deviation from which a pose is reported as unsure
_WHOLE = -1  # for a number of rays: the sensor's are all those of the tick


class _Lidar(NamedTuple):
    """One range sensor's part of a piece."""

    name: str | None  # None: all together, as none of them can be calibrated
    as_given: Calibration
    path: Trajectory  # by its own scans
    scans: list[Rays]


class MapLearner:
    """A `Learner` with grid leaves."""

    iterations, tolerance, slack = 10, 0.1, 1.0

    def __init__(self, model: GridModel):
        self.model = model

    def wiring(self, given: Wiring) -> Wiring:
        topics = {name: name for name in self.model.fingerprints} | dict(given.reading_topics)
        return replace(given, reading_topics=topics, cmd_vel_topic="")

    def pieces(
        self, frames: Iterable[Frame], hint: Hint, skip: Callable[[str], object]
    ) -> Iterator[Arrays]:
        model, reader = self.model, _Reader(self.model, skip)
        for ticks, tracked in track(model, reader.ticks(frames), hint):
            scans = [tick.rays for tick in ticks]
            here = ~on_another_floor(model.building, refitted(model, ticks, tracked), scans)
            tracked = tracked._replace(found=tracked.found & here, trusted=tracked.trusted & here)
            notes = {"refused": ~here, "faults": np.array([tick.fault or "" for tick in ticks])}
            yield pack_ticks(ticks) | tracked._asdict() | notes | reader.take(len(ticks))

    def expect(self, piece: Arrays, holding_out: bool, visit: int) -> Expectation:
        model, ticks, tally = self.model, unpack_ticks(piece), Tally()
        tracked = Tracked(*(piece[name] for name in Tracked._fields))
        held_out = _held_out(len(ticks))
        counted = ~held_out if holding_out else np.ones_like(held_out)

        path = refitted(model, ticks, tracked)
        logs = np.sum([sensor.log_likelihoods(model, path) for sensor in SENSORS], axis=0)
        taught = path.only(counted)
        for sensor in SENSORS:
            sensor.count(tally, model, taught)
        passages.count_doorways(tally, model, taught._replace(found=path.trusted))
        passages.count_rides(tally, model, taught)

        followed = tracked.deviations < TRACKED
        self._count_path(tally, visit, path, followed)

        wheels = [tick.displacement.wheels for tick in ticks]
        for lidar in self._lidars(piece, ticks, tracked, path):
            legs, usable = calibration.legs_of(lidar.path, wheels, piece["lags"])
            known = _calibration_of(model, lidar.name, lidar.as_given)
            logs += usable * calibration.log_likelihoods(model.motion, known, legs)
            tally.add(("legs", lidar.name, lidar.as_given), int((usable & counted).sum()))
            tally.offer(repr((lidar.name, lidar.as_given)), legs[usable & counted])
            self._count_rays(tally, visit, lidar, counted, followed)
        _count_troubles(tally, piece, tracked)
        points = np.column_stack([path.floors.astype(float), tracked.poses[:, :2]])
        return Expectation(tally, np.maximum(logs, WORST), held_out, path.found, points)

    def maximize(self, start: GridModel, tally: Tally) -> GridModel:
        """The counts are on this model's places and pixels, which may have outgrown the start's."""
        prior = self.model.inheriting(start.as_sources())
        parameters: dict[str, Any] = _calibrated(start, tally) | {
            "doorways": passages.best_doorways(prior, tally),
            "rides": passages.best_rides(prior, tally),
        }
        for sensor in SENSORS:
            parameters |= sensor.maximize(prior, tally)
        noise = parameters["range_noise"][0]
        maps = mapping.revised(start.building, start.histories, prior.building, tally, noise)
        return GridModel(*maps).inheriting(prior.replace(**parameters).as_sources())

    def traffic(self, piece: Arrays) -> Counter[tuple[int, int]]:
        tracked = Tracked(*(piece[name] for name in Tracked._fields))
        path = refitted(self.model, unpack_ticks(piece), tracked)
        return passages.count_traffic(self.model, path)

    def _lidars(
        self, piece: Arrays, ticks: list[Tick], tracked: Tracked, path: Trajectory
    ) -> Iterator[_Lidar]:
        whole = [tick.rays for tick in ticks]
        if not len(piece["lidars"]):
            yield _Lidar(None, Calibration(), path, whole)
        for number, name in enumerate(piece["lidars"].tolist()):
            x, y, yaw, flipped = piece["mounts"][number].tolist()
            as_given = Calibration(Pose(x, y, yaw), Pose(x, y, yaw), 0.0, bool(flipped))
            counts = piece[f"lidars/{number}/counts"]
            if (counts == _WHOLE).all():
                yield _Lidar(name, as_given, path, whole)
                continue
            own = np.split(piece[f"lidars/{number}/rays"], np.cumsum(counts.clip(0)))
            scans = [whole[at] if count == _WHOLE else own[at] for at, count in enumerate(counts)]
            alone = [tick._replace(rays=rays) for tick, rays in zip(ticks, scans, strict=True)]
            own_path = refitted(self.model, alone, tracked, widely=True).only(counts != 0)
            yield _Lidar(name, as_given, own_path, scans)

    def _count_rays(
        self, tally: Tally, visit: int, lidar: _Lidar, counted: Mask, followed: Mask
    ) -> None:
        path = lidar.path
        mapped = counted & _is_mapped(path, followed)
        for floor in np.unique(path.floors[mapped]).tolist():
            here = np.flatnonzero(mapped & (path.floors == floor))
            resolution = float(self.model.building.floors[floor].map.resolution)
            scans = [lidar.scans[at] for at in here.tolist()]
            mapping.count_rays(tally, visit, floor, resolution, path.poses[here], scans)

    def _count_path(self, tally: Tally, visit: int, path: Trajectory, followed: Mask) -> None:
        """Held-out steps count too: the path bears on no likelihood."""
        mapped, points = _is_mapped(path, followed), path.poses[:, :2]
        unbroken = np.array([step.carried < 1 for step in path.steps[1:]], bool)
        driven = mapped[:-1] & mapped[1:] & unbroken & (np.diff(path.floors) == 0)
        driven &= np.hypot(*np.diff(points, axis=0).T) < LONGEST_LEG
        for floor in np.unique(path.floors[1:][driven]).tolist():
            here = np.flatnonzero(driven & (path.floors[1:] == floor))
            resolution = float(self.model.building.floors[floor].map.resolution)
            mapping.count_path(tally, visit, floor, resolution, points[here], points[here + 1])


class _Reader:
    """Turns frames into the ticks of their steps, and keeps beside them what calibration needs.

    No learned calibration is applied, so each run estimates the whole of it.
    """

    def __init__(self, model: GridModel, skip: Callable[[str], object]):
        self._policy, self._skip = UpdatePolicy(model.replace(calibrations={})), skip
        self._channels = {name: known.channels for name, known in model.fingerprints.items()}
        self._wheels = OdometryHistory()
        self._kept: deque[tuple[list[Pose], tuple[Scan, ...]]] = deque()
        # A scan that is older than its frame has some motion in its mount. The usual has none.
        self._mounts: dict[str, Counter[tuple]] = defaultdict(Counter)

    def ticks(self, frames: Iterable[Frame]) -> Iterator[Tick]:
        for frame in frames:
            try:
                readings = _usable_readings(frame, self._channels, self._skip)
                steps = [tick for tick in self._policy.ticks(frame, readings) if tick.step]
            except HpomdpError as error:
                self._skip(f"a message: {error}")
                continue
            if frame.restarted:
                self._wheels.clear()
            if frame.scans:
                self._wheels.add(frame.odometry, frame.scans, frame.stamp)
            for scan in filter(_is_lidar, frame.scans):
                self._mounts[scan.frame][(*scan.mount, scan.upside_down)] += 1
            for tick in steps:
                lags = [self._wheels.before(delay) for delay in calibration.DELAYS.tolist()]
                self._kept.append((lags, frame.scans if len(tick.rays) else ()))
                yield compact(tick)

    def take(self, steps: int) -> dict[str, Any]:
        """The arrays for the oldest steps that have not been taken."""
        lags, sweeps = zip(*(self._kept.popleft() for _ in range(steps)), strict=True)
        usual = {name: mounts.most_common(1) for name, mounts in sorted(self._mounts.items())}
        self._mounts.update({name: Counter(dict(mount)) for name, mount in usual.items()})
        arrays = {
            "lags": np.array(lags),
            "lidars": np.array(list(usual), str),
            "mounts": np.array([mount for ((mount, _),) in usual.values()], float),
        }
        for number, name in enumerate(usual):
            rays, counts = [NO_RAYS], []
            for scans in sweeps:
                own = [scan for scan in scans if scan.frame == name and _is_lidar(scan)]
                if len(own) < len(scans):
                    rays.append(thin(rays_of(own), KEPT_SECTORS))
                counts.append(len(rays[-1]) if len(own) < len(scans) else _WHOLE)
            arrays[f"lidars/{number}/rays"] = np.concatenate(rays)
            arrays[f"lidars/{number}/counts"] = np.array(counts)
        return arrays


def _is_mapped(path: Trajectory, followed: Mask) -> Mask:
    """(steps,) those whose pose is good enough to draw from."""
    sharp = path.covariances[:, 0, 0] + path.covariances[:, 1, 1] < SHARP**2
    return path.trusted & (sharp | followed)


def _is_lidar(scan: Scan) -> bool:
    return np.size(scan.ranges) >= LEAST_BEAMS


def _calibration_of(model: GridModel, name: str | None, as_given: Calibration) -> Calibration:
    """What the model knows of a sensor. Of one that has been given another mount, its delay."""
    known = model.calibrations.get(name, as_given) if name is not None else as_given
    return known if known.given == as_given.given else as_given._replace(delay=known.delay)


def _calibrated(start: GridModel, tally: Tally) -> dict[str, Any]:
    """Each sensor on the mount of the latest bag. The odometry goes by that with the most legs."""
    latest = {name: (as_given, legs) for (name, as_given), legs in tally.of_kind("legs") if legs}
    motion, calibrations = start.motion, dict(start.calibrations)
    for name, (as_given, _) in sorted(latest.items(), key=lambda item: item[1][1]):
        legs, known = tally.sample(repr((name, as_given))), _calibration_of(start, name, as_given)
        motion, sensor = calibration.maximize(start.motion, known, legs)
        if name is not None:
            calibrations.pop(name, None)
            calibrations |= {name: sensor} if sensor != as_given else {}
    return {"motion": motion, "calibrations": calibrations}


def _count_troubles(tally: Tally, piece: Arrays, tracked: Tracked) -> None:
    """For the report: the steps with each fault, and where the robot was not sure of its pose.

    A row of the sample "unsure" is a floor, x and y, and 1 if the robot was not localized at all.
    Such a step is put where it last was, or else next.
    """
    for fault, steps in Counter(filter(None, piece["faults"].tolist())).items():
        tally.add(("fault", fault), steps)
    tally.add(("refused",), int(piece["refused"].sum()))
    tally.add(("ambiguous",), int((tracked.found & ~tracked.trusted).sum()))
    found = np.flatnonzero(tracked.trusted)
    unsure = np.flatnonzero((~tracked.trusted | (tracked.deviations > VAGUE)) & (len(found) > 0))
    at = found[np.maximum(np.searchsorted(found, unsure, "right") - 1, 0)]
    rows = tracked.floors[at], tracked.poses[at, :2], ~tracked.trusted[unsure]
    tally.offer("unsure", np.column_stack(rows))


def _usable_readings(
    frame: Frame, channels: dict[str, int], skip: Callable[[str], object]
) -> dict[str, Floats]:
    """Those as long as their sensor's first, whose length is noted in `channels`."""
    readings = {}
    for name, reading in frame.readings.items():
        if len(reading) > MAX_CHANNELS:
            skip(f"a reading of {name}: it has over {MAX_CHANNELS} numbers")
        elif len(reading) != channels.setdefault(name, len(reading)):
            skip(f"a reading of {name}: it does not have {channels[name]} numbers")
        else:
            readings[name] = np.asarray(reading, float)
    return readings


def _held_out(steps: int) -> Mask:
    """Stretches spread evenly along the piece, so that every place that was visited teaches."""
    stretches = HELD_OUT * max(round(steps / STRETCH / HELD_OUT), 1)
    return np.arange(steps) * stretches // steps % HELD_OUT == HELD_OUT // 2
