"""Fit the rates of the integrity model, and with --write save them as the package's.

Candidates are followed on real drives and simulated sites: the leader of a search, on the right map
and on a wrong one, and hints that are right and wrong. The rates maximise the conditional
likelihood of each candidate's being right at each step, under a scoring rule that is proper, and
sharpest at the odds that decide `localized`. A search depends a little on the rates, so the fit
starts from the present ones.
"""

from __future__ import annotations

import json
import math
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from another_day import changed
from drives import CLICK, FOUND_M, FOUND_RAD, WRONG_M, Drive, load, trials, wrap
from measuring import heading, options, row
from numba import njit
from scipy.optimize import minimize
from scipy.special import softmax
from sites.driving import tour
from sites.recording import Lidar, record
from sites.scenarios import SCENARIOS
from sites.worlds import Map, flat, furnished, office

from hpomdp_localizer import Pose
from hpomdp_localizer.grid.loading import load_grid_model
from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.grid.operator import CARRIED_OFF, GridOperator
from hpomdp_localizer.grid.steps import Step
from hpomdp_localizer.grid.verifying import KINDS
from hpomdp_localizer.maps.loading import building_from_map
from hpomdp_localizer.robot.candidate import Candidate
from hpomdp_localizer.robot.estimating import Estimator
from hpomdp_localizer.robot.frame import Frame
from hpomdp_localizer.robot.global_localization import GlobalSearch
from hpomdp_localizer.robot.integrity import (
    ASTRAY,
    RATES,
    RATES_FILE,
    STILL_SURE,
    SURE,
    Rates,
    doubted,
    inherited,
    odds,
    restarted,
    weigh,
)
from hpomdp_localizer.robot.localizer import HINT_COVARIANCE
from hpomdp_localizer.robot.novelty import whole_view
from hpomdp_localizer.robot.odometry import Displacement
from hpomdp_localizer.robot.tracking import Track
from hpomdp_localizer.robot.update_policy import Tick, UpdatePolicy

SEED = 100  # the benchmarks' own seeds are below it
FOCUS = 30.0  # the odds at which the scoring rule is sharpest
RIDGE = 20.0  # the precision of a Gaussian prior on the emissions
PARKED = 8.0  # steps that the first view of a hint counts for, since the robot may stand there
STALE = 0.5  # the share of right hints that are given where the building has changed
RIGHT_HINTS = 0.98  # not fitted: a hint is to be accepted unless its view contradicts it
WRONG_HINTS = 0.015  # the weight of each step of one, where that of a right one is 0.3
SILENT = "near short", "open"  # kinds that say nothing of the pose: people, and an empty hall
HITS = "near hit", "far hit", "pinning"
THROUGH = -0.4  # nats at most for a ray through a wall, which restocked racks would make free
FAR_SHORT = -2.5  # nats at least, for a ray that a passing crowd may cut short on a fitting map
LOGARITHMS = 10  # at the start of the vector that is fitted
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
    """Until the view breaks off, or a right hint has gone wrong: that is no fault of integrity."""
    model, estimator, rows = operator.model, Estimator(operator), []
    pose = model.building.floors[0].map.origin.to(Pose(*hint))[:]
    candidate = Candidate(Track(0, pose, HINT_COVARIANCE), RATES.hinted, pose)
    for tick, truth in zip(*run, strict=True):
        candidate = estimator.follow(candidate, tick)
        cells = step_row(model, candidate, tick.step.view, truth, slack)
        if rows and (estimator.is_cut_loose(candidate, tick.step) or cells[WRONG] > rows[0][WRONG]):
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
            yield "right hint", hinted(operator, run, rng.normal(run.truth[0], CLICK), 0.3)
    for trial in trials(log, "misled", 50, SEED):
        run = steps(trial.drive.stretch(0, 3))
        yield "right hint", hinted(operator, run, rng.normal(run.truth[0], CLICK), 0.3)
        yield "wrong hint", hinted(operator, run, trial.hint, WRONG_HINTS)
    yield "right hint", hinted(operator, steps(log), log.reference[0], 0.3)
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
        yield "right hint", hinted(operator, later, rng.normal(later.truth[0], CLICK), 0.3)
        yield "wrong hint", hinted(operator, later, rng.choice(truth), WRONG_HINTS)
    for model in (compiled(Map(flat(seed + 1))), others[seed % len(others)]):
        yield from on_wrong_map(GridOperator(model), run, truth, rng)


def from_floor_plan(seed: int) -> Iterator[tuple[str, np.ndarray]]:
    """A furnished floor, on a map of its bare walls."""
    world, plan, rng = furnished(seed), Map(flat(seed, 0)), np.random.default_rng(seed)
    recording = record(world, tour(world, seed, 35), seed, LIDARS[3 + seed % 3])
    operator, truth = GridOperator(compiled(plan)), plan.poses(recording.poses[recording.at])
    run = run_of(operator.model, recording.frames(), truth)
    yield "wake", searched(operator, run)
    for start in range(0, len(run.ticks) - 20, 8):
        later = run.afresh(start, 20)
        yield "right hint", hinted(operator, later, rng.normal(later.truth[0], CLICK), 0.3)
        yield "wrong hint", hinted(operator, later.afresh(0, 8), rng.choice(truth), WRONG_HINTS)


def compiled(site: Map) -> GridModel:
    with tempfile.TemporaryDirectory() as folder:
        return load_grid_model(site.save(Path(folder)))


def from_site(name: str, seed: int) -> Iterator[tuple[str, np.ndarray]]:
    trial, rng = SCENARIOS[name](seed), np.random.default_rng(seed)
    model = compiled(trial.map)
    operator, recording = GridOperator(model), trial.recording
    truth = trial.map.poses(recording.poses[recording.at])
    whole = run_of(model, recording.frames(), truth)
    yield "right hint", hinted(operator, whole, truth[0], 0.3, trial.slack)
    for start in rng.integers(len(whole.ticks) - 60, size=4 if name in SEARCHED_SITES else 0):
        run = whole.afresh(start, 60)
        yield "wake", searched(operator, run)
        yield "right hint", hinted(operator, run, run.truth[0], 0.3)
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
    sources += [(f"{seed % 3}_plan", from_floor_plan(seed)) for seed in range(SEED, SEED + 18, 2)]
    records: dict[str, list[np.ndarray]] = {}
    for source, found in sources:
        for task, rows in found:
            records.setdefault(f"{source}/{task}", []).append(rows)
    return {name: np.concatenate(rows) for name, rows in records.items()}


@njit
def forward(records: np.ndarray, rates: Rates) -> np.ndarray:
    """The odds of being right at each step, as `Estimator.follow` and `GlobalSearch` have them."""
    result, states = np.empty(len(records)), rates.found
    for at, cells in enumerate(records):
        if cells[FIRST]:
            states = rates.hinted if cells[HINTED] else rates.found
        if cells[HINTED]:
            states = doubted(states, ASTRAY, cells[CARRIED])
        elif cells[CARRIED] > CARRIED_OFF:
            states = restarted(states, rates.found, cells[CARRIED] / (1 + cells[CARRIED]))
        if cells[IS_NEW]:
            states = inherited(states, rates.found, rates.retry[0])
        states = weigh(states, cells[COUNTS:], cells[RAYS], rates.switching, rates.emissions)
        result[at] = 1 / (1 / odds(states) + cells[RIVALS])
    return result


def rates_of(vector: np.ndarray) -> Rates:
    """From a vector of logarithms and emissions. Those of LOOK_ALIKE are the zero of the others."""
    hints, found, switching, retry, emissions = np.split(vector, [2, 6, 9, LOGARITHMS])
    hints = np.append(
        [RIGHT_HINTS * (1 - STALE), RIGHT_HINTS * STALE], softmax(hints) * (1 - RIGHT_HINTS)
    )
    switching = np.insert(np.exp(switching), ASTRAY, 0.0)
    beyond_stale, stale, astray = emissions.reshape(3, -1)
    emissions = np.array([stale + beyond_stale, stale, 0 * stale, astray])
    return Rates(
        np.append(hints, 0), np.append(softmax(found), 0), switching, np.exp(retry), emissions
    )


def start_and_bounds() -> tuple[np.ndarray, np.ndarray]:
    """Hits can only speak for the states in their order, and all else only against it."""
    logarithms = np.log(
        [*RATES.hinted[2:4], *RATES.found[:4], *RATES.switching[:ASTRAY], *RATES.retry]
    )
    fitting, stale, _, astray = RATES.emissions
    start = np.concatenate([logarithms, fitting - stale, stale, astray])
    right = [(0, 10) if kind in HITS else (-10, 0) for kind in KINDS]
    astray = [(-10, 0) if kind in HITS else (0, 10) for kind in KINDS]
    for kind in SILENT:
        right[KINDS.index(kind)] = astray[KINDS.index(kind)] = (0, 0)
    stale = [
        (-10, THROUGH) if k == "through" else both for k, both in zip(KINDS, right, strict=True)
    ]
    right[KINDS.index("far short")] = (FAR_SHORT, 0)
    bounds = np.array([*[(-10, 0)] * 6, *[(-5, 0)] * 3, (-10, 0), *right, *stale, *astray])
    return start.clip(*bounds.T), bounds


def fit(records: np.ndarray, iterations: int) -> Rates:
    def loss(vector: np.ndarray) -> float:
        found = forward(records, rates_of(vector)) / FOCUS
        score = records[:, RIGHT] @ np.log1p(1 / found) + FOCUS * records[:, WRONG] @ np.log1p(
            found
        )
        return (score + RIDGE / 2 * vector[LOGARITHMS:] @ vector[LOGARITHMS:]) / 1000

    start, bounds = start_and_bounds()
    return rates_of(
        minimize(loss, start, bounds=bounds, options={"maxiter": iterations, "ftol": 1e-13}).x
    )


def report(title: str, records: dict[str, np.ndarray], rates: dict[str, Rates]) -> None:
    """The share of right and of wrong steps that are trusted, each source under its `rates`."""
    heading(title, "right steps", "trusted %", "wrong steps", "trusted %")
    for task in dict.fromkeys(name.partition("/")[2] for name in records):
        names = [name for name in records if name.endswith(f"/{task}")]
        rows = np.concatenate([records[name] for name in names])
        found = np.concatenate([forward(records[name], rates[name]) for name in names])
        trusted = found >= np.where(rows[:, HINTED], STILL_SURE, SURE)
        cells = []
        for steps in (rows[:, RIGHT] > 0, rows[:, WRONG] > 0):
            cells += [steps.sum(), f"{100 * trusted[steps].sum() / max(steps.sum(), 1):.2f}"]
        row(task, *cells)


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--records", type=Path, help="an .npz file that keeps what was gathered")
    parser.add_argument("--iterations", type=int, default=80)
    parser.add_argument("--left-out", action="store_true", help="also score unseen buildings")
    parser.add_argument("--write", action="store_true")
    args = parser.parse_args()
    kept = args.records and args.records.exists()
    records = dict(np.load(args.records)) if kept else gather(args.data)
    if args.records:
        np.savez(args.records, **records)
    report("present rates", records, dict.fromkeys(records, RATES))
    rates = fit(np.concatenate(list(records.values())), args.iterations)
    report("fitted rates", records, dict.fromkeys(records, rates))
    if args.left_out:
        buildings, unseen = sorted({name[:4] for name in records}), {}
        for fold in (buildings[first::3] for first in range(3)):
            others = [rows for name, rows in records.items() if name[:4] not in fold]
            fitted = fit(np.concatenate(others), args.iterations)
            unseen |= {name: fitted for name in records if name[:4] in fold}
        report("fitted on other buildings", records, unseen)
    if args.write:
        rounded = np.vectorize(lambda value: float(f"{value:.3g}"))
        lines = [f' "{k}": {json.dumps(rounded(v).tolist())}' for k, v in rates._asdict().items()]
        RATES_FILE.write_text("{\n" + ",\n".join(lines).replace("], [", "],\n  [") + "\n}\n")


if __name__ == "__main__":
    main()
