"""Real drives, the seven tasks that are set on them, and their scores."""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hpomdp_localizer import Pose, Scan
from hpomdp_localizer.robot.frame import Frame

FOUND_M, FOUND_RAD = 0.5, np.radians(15)
HOLD_M = 5.0  # a find counts once it has held over this much driving
GIVE_UP_M = 25.0  # what a trial that never finds the robot costs
WRONG_M = 1.0
GRACE_M = 1.0  # driving allowed for noticing a kidnap
TASKS = ("track", "wake", "kidnap", "crowd", "sparse", "stand", "misled")
CLICK = (0.2, 0.2, np.radians(5))  # how far a pose given by hand is off


@dataclass(frozen=True)
class Drive:
    odom: np.ndarray
    reference: np.ndarray
    ranges: np.ndarray
    angle_min: float
    angle_increment: float
    range_max: float

    def rows(self, rows: Any) -> Drive:
        return replace(
            self, odom=self.odom[rows], reference=self.reference[rows], ranges=self.ranges[rows]
        )

    def scan(self, ranges: np.ndarray) -> Scan:
        return Scan(ranges, self.angle_min, self.angle_increment, 0.05, self.range_max)

    def frames(self) -> Iterator[Frame]:
        for odom, ranges in zip(self.odom.tolist(), self.ranges, strict=True):
            yield Frame(0, Pose(*odom), (self.scan(ranges),))

    def driven(self) -> np.ndarray:
        steps = np.hypot(*np.diff(self.reference[:, :2], axis=0).T)
        return np.concatenate([[0.0], np.cumsum(steps)])

    def stretch(self, start: int, metres: float) -> Drive:
        driven = self.driven()
        return self.rows(slice(start, np.searchsorted(driven, driven[start] + metres) + 1))


class Trial(NamedTuple):
    drive: Drive  # the stretch that is scored
    hint: tuple[float, ...] | None = None  # the initial pose
    lead_in: Drive | None = None


def load(folder: Path) -> Drive:
    log = np.load(folder / "log.npz")
    range_max = float(log["range_max"])
    ranges = np.where(log["ranges"] < range_max, log["ranges"], np.inf).astype(np.float32)
    angles = float(log["angle_min"]), float(log["angle_increment"])
    return Drive(log["odom"], log["reference"], ranges, *angles, range_max)


def wrap(angle: np.ndarray) -> np.ndarray:
    return (angle + np.pi) % (2 * np.pi) - np.pi


def rebased(poses: np.ndarray, onto: np.ndarray) -> np.ndarray:
    """The same path, moved rigidly so that it starts at `onto`."""
    turn = onto[2] - poses[0, 2]
    xy = ((poses[:, :2] - poses[0, :2]) @ [1, 1j]) * np.exp(1j * turn)
    return np.column_stack([onto[0] + xy.real, onto[1] + xy.imag, wrap(poses[:, 2] + turn)])


def miscalibrated(odom: np.ndarray, scale: float, veer: float) -> np.ndarray:
    """Odometry that multiplies distance by `scale` and veers left by `veer` rad a true metre."""
    steps = (np.diff(odom[:, :2], axis=0) @ [1, 1j]) * np.exp(-1j * odom[:-1, 2])
    yaw = np.unwrap(odom[:, 2]) + veer * np.concatenate([[0], np.cumsum(steps.real)])
    xy = np.concatenate([[0], np.cumsum(scale * steps * np.exp(1j * yaw[:-1]))])
    return np.column_stack([xy.real, xy.imag, yaw])


def crowded(drive: Drive, rng: np.random.Generator) -> Drive:
    """Put four people-sized obstacles, 0.6 to 2.5 m away, into every scan."""
    ranges = drive.ranges.copy()
    angles = drive.angle_increment * np.arange(ranges.shape[1])
    for scan in ranges:
        for bearing, distance in zip(rng.choice(angles, 4), rng.uniform(0.6, 2.5, 4), strict=True):
            hidden = np.abs(angles - bearing) < np.arctan(0.25 / distance)
            scan[hidden] = np.minimum(scan[hidden], distance)
    return replace(drive, ranges=ranges)


def sparse(drive: Drive) -> Drive:
    """Keep eight beams that see 5 m, as a ring of cheap range sensors would."""
    stride = (drive.ranges.shape[1] - 1) // 7
    ranges = drive.ranges[:, ::stride][:, :8]
    return replace(
        drive,
        ranges=np.where(ranges < 5.0, ranges, np.inf).astype(np.float32),
        angle_increment=drive.angle_increment * stride,
        range_max=5.0,
    )


def trials(log: Drive, task: str, count: int, seed: int) -> Iterator[Trial]:
    if task == "track":
        yield Trial(log, tuple(log.reference[0]))
        return
    driven = log.driven()
    marks = np.linspace(0, max(driven[-1] - GIVE_UP_M - HOLD_M - 3, driven[-1] / 2), count)
    rng = np.random.default_rng(seed)
    if seed:
        marks = rng.uniform(0, marks[-1], count)
    for start in np.searchsorted(driven, marks) | 1:  # odd scans are not in the map
        drive = log.stretch(start, GIVE_UP_M + HOLD_M)
        if task in ("kidnap", "misled"):
            apart = np.hypot(*(log.reference[:, :2] - drive.reference[0, :2]).T)
            apart[driven >= driven[-1] - HOLD_M] = 0
            far = rng.choice(np.flatnonzero(apart > min(10 + HOLD_M + 2, 0.9 * apart.max())))
            lead_in = log.stretch(far, HOLD_M) if task == "kidnap" else None
            odom = rebased(drive.odom, lead_in.odom[-1]) if lead_in else drive.odom
            yield Trial(replace(drive, odom=odom), tuple(log.reference[far]), lead_in)
        elif task == "stand":
            yield Trial(drive.rows([0] * 10), tuple(rng.normal(drive.reference[0], CLICK)))
        elif task == "crowd":
            yield Trial(crowded(drive, rng))
        else:
            yield Trial(sparse(drive) if task == "sparse" else drive)


def follow(localizer: Any, drive: Drive) -> dict[str, np.ndarray]:
    """For each scan: the error, whether it counts as found, the claims, and the CPU time."""
    estimates, cpu = [], []
    for odom, ranges in zip(drive.odom.tolist(), drive.ranges, strict=True):
        began = time.process_time()
        estimates.append(localizer.update(tuple(odom), drive.scan(ranges)))
        cpu.append(time.process_time() - began)
    error = np.array([estimate.pose for estimate in estimates]) - drive.reference
    metres = np.hypot(error[:, 0], error[:, 1])
    return {
        "metres": metres,
        "near": (metres < FOUND_M) & (np.abs(wrap(error[:, 2])) < FOUND_RAD),
        "floor": np.array([estimate.floor for estimate in estimates]),
        "sure": np.array([estimate.localized for estimate in estimates]),
        "confidence": np.array([estimate.confidence for estimate in estimates]),
        "cpu": np.array(cpu),
    }


def metres_to_find(drive: Drive, near: np.ndarray) -> float:
    driven = drive.driven()
    for first in np.flatnonzero(near & (driven < GIVE_UP_M)):
        if near[first : np.searchsorted(driven, driven[first] + HOLD_M) + 1].all():
            return float(driven[first])
    return GIVE_UP_M


def run_task(
    localizer: Any, log: Drive, task: str, seed: int = 0, count: int = 20, floor: str = "ground"
) -> dict[str, np.ndarray]:
    """What `follow` gives for all of a task's trials, joined, and each one's metres to find."""
    runs = []
    for drive, hint, lead_in in trials(log, task, count, seed):
        localizer.reset(hint, floor=hint and floor)
        if lead_in is not None:
            follow(localizer, lead_in)
        run, driven = follow(localizer, drive), drive.driven()
        run["near"] &= run["floor"] == floor
        run["metres"][run["floor"] != floor] = np.inf
        if lead_in is not None:
            run["metres"][driven < GRACE_M] = 0.0
        if task != "track":
            run["to_find"] = np.array([metres_to_find(drive, run["near"])])
            run["to_be_sure"] = np.array([driven[run["near"] & run["sure"]].min(initial=GIVE_UP_M)])
        runs.append(run)
    return {key: np.concatenate([run[key] for run in runs]) for key in runs[0]}


def figures(run: dict[str, np.ndarray]) -> dict[str, float]:
    """The scores of one task in one building."""
    if "to_find" in run:
        first = {"found %": 100 * np.mean(run["to_find"] < GIVE_UP_M), "m": run["to_find"].mean()}
        first["m until sure"] = run["to_be_sure"].mean()
    else:
        unseen = run["metres"][1::2]  # the map was drawn from the even scans
        first = {"median cm": 100 * np.median(unseen), "lost %": 100 * np.mean(~run["near"])}
    return first | {
        "usable %": 100 * np.mean(run["sure"] & run["near"]),
        "sure and wrong %": 100 * np.mean(run["sure"] & ~(run["metres"] < WRONG_M)),
        "CPU ms": 1e3 * run["cpu"].mean(),
    }
