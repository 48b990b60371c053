"""What the integrity model is fitted to: how right and wrong poses agree with their maps.

Candidates are followed on real drives and simulated sites: the leader of a search, on the right map
and on a wrong one, and hints that are right and wrong.
"""

from __future__ import annotations

import math
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from another_day import changed
from drives import CLICK, FOUND_M, FOUND_RAD, WRONG_M, Drive, load, trials, wrap
from sites.driving import tour
from sites.recording import Lidar, record
from sites.scenarios import SCENARIOS
from sites.worlds import Map, World, altered, flat, furnished, office, partitioned

from hpomdp_localizer import Pose
from hpomdp_localizer.grid.loading import load_grid_model
from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.grid.operator import GridOperator
from hpomdp_localizer.grid.steps import Step
from hpomdp_localizer.grid.verifying import KINDS
from hpomdp_localizer.maps.loading import building_from_map
from hpomdp_localizer.robot.candidate import Candidate
from hpomdp_localizer.robot.estimating import Estimator
from hpomdp_localizer.robot.frame import Frame
from hpomdp_localizer.robot.global_localization import GlobalSearch
from hpomdp_localizer.robot.integrity import (
    RATES,
)
from hpomdp_localizer.robot.localizer import HINT_COVARIANCE
from hpomdp_localizer.robot.novelty import whole_view
from hpomdp_localizer.robot.odometry import Displacement
from hpomdp_localizer.robot.tracking import Track
from hpomdp_localizer.robot.update_policy import Tick, UpdatePolicy

SEED = 100  # the benchmarks' own seeds are below it
PARKED = 8.0  # steps that the first view of a hint counts for, since the robot may stand there
RIGHT_HINTS, WRONG_HINTS = 0.3, 0.015  # the weight of each step of one; that of a search's is 1
AFTER_SLIP = 10  # steps for which a pose is still followed once it has slipped
LIDARS = (
    *(Lidar(reach=reach) for reach in (2.5, 4, 6, 12)),
    *(Lidar(180, 180, 5), Lidar(270, 270, 10), Lidar(120, 60, 4)),
)
SEARCHED_SITES = "stock_30", "stock_60", "stock_90", "crowd_65", "mirrors", "depth_camera"
HINTED_SITES = (
    *SEARCHED_SITES,
    *("stretched_map", "crowd_80", "cart_80", "unmapped_room", "open_door", "masked_scan"),
    *("bare_corridor", "open_hall"),
)

# A record is a row for each step of a candidate. It ends with the counts of each of KINDS.
FIRST, HINTED, IS_NEW, CARRIED, RIVALS, RIGHT, WRONG, RAYS, COUNTS = range(9)


class Run(NamedTuple):
    """The steps of a drive, and the true pose at each."""

    ticks: list[Tick]
    truth: list[np.ndarray]

    def afresh(self, start: int, steps: int) -> Run:
        """Some steps, as a robot that woke at the first would have had them."""
        first, *rest = self.ticks[start : start + steps]
        first = Tick(Step(view=whole_view(first.rays)), Displacement(), first.rays)
        return Run([first, *rest], self.truth[start : start + steps])


def run_of(model: GridModel, frames: Iterable[Frame], truth: np.ndarray) -> Run:
    policy, run = UpdatePolicy(model), Run([], [])
    for frame, pose in zip(frames, truth, strict=True):
        (tick,) = policy.ticks(frame, {})
        if tick.step:
            run.ticks.append(tick)
            run.truth.append(pose)
    return run


def step_row(model, candidate, view, truth, slack=0.0) -> np.ndarray:
    cells = np.zeros(COUNTS + len(KINDS))
    error = candidate.in_map_frame(model) - truth
    metres, radians = math.hypot(*error[:2]), abs(wrap(error[2]))
    cells[RIGHT] = metres < FOUND_M + slack and radians < FOUND_RAD
    cells[WRONG] = not (metres < WRONG_M + slack and radians < 2 * FOUND_RAD)
    cells[RIVALS] = candidate.rival_odds
    if view:
        cells[RAYS], cells[COUNTS:] = (
            view.worth,
            candidate.evidence(model, view),
        )
    return cells


def searched(operator: GridOperator, run: Run) -> np.ndarray:
    search, rows = GlobalSearch(operator, operator.start), []
    for tick, truth in zip(*run, strict=True):
        search.advance(tick.step, tick)
        rows.append(step_row(operator.model, search.leader, search.view, truth))
        rows[-1][[FIRST, IS_NEW, CARRIED]] = len(rows) == 1, search.is_new, tick.step.carried
    return np.array(rows)


def hinted(operator: GridOperator, run: Run, hint, weight=1.0, slack=0.0) -> np.ndarray:
    """Until the view breaks off, or some steps after a right hint has gone wrong."""
    model, estimator, rows = operator.model, Estimator(operator), []
    pose = model.building.floors[0].map.origin.to(Pose(*hint))[:]
    candidate = Candidate(Track(0, pose, HINT_COVARIANCE), RATES.hinted, pose)
    for tick, truth in zip(*run, strict=True):
        candidate = estimator.follow(candidate, tick, rescale=(len(rows) + 1).bit_count() == 1)
        cells = step_row(model, candidate, tick.step.view, truth, slack)
        went_wrong = len(rows) > AFTER_SLIP and rows[-AFTER_SLIP][WRONG] > rows[0][WRONG]
        if went_wrong or (rows and estimator.is_cut_loose(candidate, tick.step)):
            break
        cells[[FIRST, HINTED, CARRIED]] = not rows, True, tick.step.carried
        rows.append(cells)
    records = np.array(rows)
    records[:, [RIGHT, WRONG]] *= weight
    records[0, [RIGHT, WRONG]] *= PARKED
    return records


def from_drive(
    model: GridModel, log: Drive, foreign: list[Drive]
) -> Iterator[tuple[str, np.ndarray]]:
    operator, rng = GridOperator(model), np.random.default_rng(SEED)

    def steps(drive: Drive) -> Run:
        return run_of(model, drive.frames(), drive.reference)

    for task, count, metres in (("wake", 12, 15), ("crowd", 3, 10), ("sparse", 3, 15)):
        for trial in trials(log, task, count, SEED):
            run = steps(trial.drive.stretch(0, metres))
            yield task, searched(operator, run)
            yield "right hint", hinted(operator, run, rng.normal(run.truth[0], CLICK), RIGHT_HINTS)
    for trial in [*trials(log, "crowd", 6, SEED + 1), *trials(log, "sparse", 6, SEED + 1)]:
        run = steps(trial.drive)
        yield "weak sensor", hinted(operator, run, run.truth[0], RIGHT_HINTS)
    for trial in trials(log, "misled", 50, SEED):
        run = steps(trial.drive.stretch(0, 3))
        yield "right hint", hinted(operator, run, rng.normal(run.truth[0], CLICK), RIGHT_HINTS)
        yield "wrong hint", hinted(operator, run, trial.hint, WRONG_HINTS)
    yield "right hint", hinted(operator, steps(log), log.reference[0], RIGHT_HINTS)
    for other in foreign:
        drive = other.stretch(rng.integers(len(other.odom) // 2), 30)
        yield from on_wrong_map(operator, steps(drive), log.reference, rng)


def on_wrong_map(operator, run: Run, poses: np.ndarray, rng) -> Iterator[tuple[str, np.ndarray]]:
    """A long search, and short ones and hints at `poses` from along the way."""
    run = run._replace(truth=[np.full(3, 1e6)] * len(run.ticks))
    yield "wrong map", searched(operator, run)
    for start in range(0, len(run.ticks) - 8, 8):
        yield "wrong map", searched(operator, run.afresh(start, 4))
        yield "wrong hint", hinted(operator, run.afresh(start, 8), rng.choice(poses), WRONG_HINTS)


def from_flat(seed: int, others: list[GridModel]) -> Iterator[tuple[str, np.ndarray]]:
    """Small floors and weak sensors: on its own map, on that of the next floor, and on `others`."""
    world, rng = flat(seed), np.random.default_rng(seed)
    recording = record(world, tour(world, seed, 35), seed, LIDARS[seed % len(LIDARS)])
    own, truth = compiled(Map(world)), Map(world).poses(recording.poses[recording.at])
    operator, run = GridOperator(own), run_of(own, recording.frames(), truth)
    for start in range(0, len(run.ticks) - 30, 15):
        later = run.afresh(start, 30)
        yield "wake", searched(operator, later)
        yield "right hint", hinted(operator, later, rng.normal(later.truth[0], CLICK), RIGHT_HINTS)
        yield "wrong hint", hinted(operator, later, rng.choice(truth), WRONG_HINTS)
    for model in (compiled(Map(flat(seed + 1))), others[seed % len(others)]):
        yield from on_wrong_map(GridOperator(model), run, truth, rng)


def from_floor_plan(seed: int) -> Iterator[tuple[str, np.ndarray]]:
    """A furnished floor with doors that stand open, on a map of its bare walls and shut doors."""
    plan, rng = Map(partitioned(flat(seed, 0), seed, False)), np.random.default_rng(seed)
    shut, world = (partitioned(furnished(seed), seed, doors_open) for doors_open in (False, True))
    recording = record(world, tour(shut, seed, 35), seed, LIDARS[3 + seed % 3])
    operator, truth = GridOperator(compiled(plan)), plan.poses(recording.poses[recording.at])
    run = run_of(operator.model, recording.frames(), truth)
    yield "wake", searched(operator, run)
    for start in range(0, len(run.ticks) - 20, 8):
        later = run.afresh(start, 20)
        yield "right hint", hinted(operator, later, rng.normal(later.truth[0], CLICK), RIGHT_HINTS)
        yield "wrong hint", hinted(operator, later.afresh(0, 8), rng.choice(truth), WRONG_HINTS)


def from_altered(world: World, seed: int) -> Iterator[tuple[str, np.ndarray]]:
    """Open doors, mirrors, things gone and new, and corners that were never mapped."""
    (then, now), rng = altered(world, seed), np.random.default_rng(seed)
    recording = record(now, tour(now, seed, 60), seed, LIDARS[2 + seed % 4])
    operator, truth = GridOperator(compiled(Map(then))), Map(then).poses(recording.poses)
    run = run_of(operator.model, recording.frames(), truth[recording.at])
    for start in range(0, len(run.ticks) - 30, 10):
        later = run.afresh(start, 30)
        if start % 60 == 0:
            yield "wake", searched(operator, later)
        yield "right hint", hinted(operator, later, rng.normal(later.truth[0], CLICK), RIGHT_HINTS)
        yield "wrong hint", hinted(operator, later.afresh(0, 12), rng.choice(truth), WRONG_HINTS)


def compiled(site: Map) -> GridModel:
    with tempfile.TemporaryDirectory() as folder:
        return load_grid_model(site.save(Path(folder)))


def from_site(name: str, seed: int) -> Iterator[tuple[str, np.ndarray]]:
    trial, rng = SCENARIOS[name](seed), np.random.default_rng(seed)
    model = compiled(trial.map)
    operator, recording = GridOperator(model), trial.recording
    truth = trial.map.poses(recording.poses[recording.at])
    whole = run_of(model, recording.frames(), truth)
    yield "right hint", hinted(operator, whole, truth[0], RIGHT_HINTS, trial.slack)
    for start in rng.integers(len(whole.ticks) - 60, size=4 if name in SEARCHED_SITES else 0):
        run = whole.afresh(start, 60)
        yield "wake", searched(operator, run)
        yield "right hint", hinted(operator, run, run.truth[0], RIGHT_HINTS)
        yield "wrong hint", hinted(operator, run.afresh(0, 10), rng.choice(truth), WRONG_HINTS)


def gather(data: Path) -> dict[str, np.ndarray]:
    """Records, by "source/task"."""
    folders = sorted([*(data / "buildings").iterdir(), *(data / "old_maps").iterdir()])
    logs, sources = {folder.name: load(folder) for folder in folders}, []
    for number, folder in enumerate(folders):
        model, log = load_grid_model(folder / "map.yaml"), logs[folder.name]
        foreign = [other for name, other in logs.items() if name[:4] != folder.name[:4]]
        sources.append((folder.name, from_drive(model, log, foreign[number % 4 :: 4])))
        if folder.name in ("csail", "intel"):
            old_map, log = changed(model.building.floors[0], log, SEED)
            model = GridModel(building_from_map(old_map))
            sources.append((f"{folder.name}_changed", from_drive(model, log, [])))
    sources += [(name, from_site(name, SEED + day)) for name in HINTED_SITES for day in range(2)]
    others = [compiled(Map(office(SEED))), load_grid_model(data / "buildings/intel/map.yaml")]
    sources += [(f"{seed % 3}_flat", from_flat(seed, others)) for seed in range(SEED, SEED + 21)]
    sources += [(f"{seed % 3}_plan", from_floor_plan(seed)) for seed in range(SEED, SEED + 18)]
    for seed in range(SEED, SEED + 12):
        world = (office, furnished, flat)[seed // 4 % 3](seed)
        sources.append((f"{seed % 3}_altered", from_altered(world, seed)))
    records: dict[str, list[np.ndarray]] = {}
    for source, found in sources:
        for task, rows in found:
            records.setdefault(f"{source}/{task}", []).append(rows)
    return {name: np.concatenate(rows) for name, rows in records.items()}
