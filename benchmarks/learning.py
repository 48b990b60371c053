"""What learning from bags gains, on real drives and in simulation, and what it costs."""

from __future__ import annotations

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import drives
import numpy as np
from measuring import HPOMDP, Cost, cost_of, options, table

from hpomdp_localizer import Localizer
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.grid.loading import load_grid_model
from hpomdp_localizer.maps.nav2 import read_map, write_map
from hpomdp_localizer.robot.frame import SECOND, Frame
from hpomdp_localizer.sim.example import FIRST_FLOOR, OFFICE
from hpomdp_localizer.sim.plan import Box, Plan
from hpomdp_localizer.sim.simulator import Simulator, Wheels
from hpomdp_localizer.training.learn import Outcome, learn

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "test"))
from support import bags, learning

Rows = Iterator[tuple[object, ...]]


def learned(building: Path, log: drives.Drive, folder: Path, **options: Any) -> Outcome:
    """From a bag of `log`."""
    frames = (
        Frame(bags.EPOCH + at * SECOND, Pose(*odom), (log.scan(ranges),))
        for at, (odom, ranges) in enumerate(zip(log.odom.tolist(), log.ranges, strict=True))
    )
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        bag = bags.write_bag(Path(scratch, "bag"), frames)
        return learn([bag], building / "map.yaml", Path(scratch, "model.npz"), **options)


def spoiled(log: drives.Drive, scale: float, veer: float) -> drives.Drive:
    return replace(log, odom=drives.miscalibrated(log.odom, scale, veer))


def halves(log: drives.Drive) -> tuple[drives.Drive, drives.Drive]:
    middle = len(log.odom) // 4 * 2
    return log.rows(slice(middle)), log.rows(slice(middle, None))


def odometry(buildings: list[Path], folder: Path) -> Rows:
    yield "Building", "Scale", "Veer", "Scale added: 0.1", "Veer added: 0.03"
    for building in buildings:
        log = drives.load(building)
        plain, off = (
            learned(building, d, folder).model.motion for d in (log, spoiled(log, 1.1, 0.03))
        )
        values = plain.scale, plain.veer, off.scale - plain.scale, off.veer - plain.veer
        yield building.name, *(f"{value:.4f}" for value in values)


def tasks(buildings: list[Path], folder: Path) -> Rows:
    """Learn on the first half of each drive, and score on the second."""
    scores: dict[tuple[str, str], list[dict[str, float]]] = {}
    for building in buildings:
        log = drives.load(building)
        (first, second), (bad_first, bad_second) = halves(log), halves(spoiled(log, 1.2, 0.08))
        outcome = learned(building, first, folder)
        before, after = (outcome.scores[at].held_out for at in (0, outcome.chosen))
        print(f"{building.name}: held out {before:.2f} to {after:.2f} nats a step", file=sys.stderr)
        runs = [(task, "map", outcome.start, second) for task in drives.TASKS]
        runs += [(task, "learned", outcome.model, second) for task in drives.TASKS]
        runs.append(("sparse", "map, bad wheels", outcome.start, bad_second))
        model = learned(building, bad_first, folder).model
        runs.append(("sparse", "learned, bad wheels", model, bad_second))
        for task, name, model, half in runs:
            with suppress(ValueError):  # half a drive may have nowhere far enough for a kidnap
                run = drives.run_task(Localizer(model), half, task)
                scores.setdefault((task, name), []).append(drives.figures(run))
    yield "Task", "Model", "Means over the buildings"
    for (task, name), rows in sorted(scores.items(), key=lambda row: drives.TASKS.index(row[0][0])):
        yield (
            task,
            name,
            ", ".join(f"{np.mean([r[key] for r in rows]):.2f} {key}" for key in rows[0]),
        )


def simulation(_: list[Path], folder: Path) -> Rows:
    yield "In the office, after two rounds", "Before", "After"
    for metres in (-0.3, -0.15, 0.0, 0.15, 0.3, 0.5):
        world = learning.office_with_moved_wall(metres)
        robot = learning.robot_in(world, people=2)
        frames = learning.with_wifi(robot, learning.laps(robot, 2))
        bag = bags.write_bag(folder / f"wall_{metres}", frames)
        outcome = learn([bag], learning.OFFICE_MAP, folder / f"wall_{metres}.npz", learning.WIFI)
        errors = (learning.error_along_moved_wall(m, world) for m in (outcome.start, outcome.model))
        yield f"Error by a wall moved {metres:+} m", *(f"{100 * error:.1f} cm" for error in errors)
        if not metres:
            robots = [learning.robot_in(world, None, seed=seed) for seed in range(1, 11)]
            right = [
                learning.share_of_places_right(outcome.model, r, learning.laps(r)) for r in robots
            ]
            yield "Place right with Wi-Fi and no lidar, 10 wakes", "", f"{np.mean(right):.1%}"


def old_maps(buildings: list[Path], folder: Path) -> Rows:
    """Learn on one drive, or the first half of one, and wake on the other."""
    sets = buildings[0].parents[1] / "old_maps"
    pairs = [(f"{m}_{a}", f"{m}_{b}") for m in ("wean", "wean2002") for a, b in ("12", "21")]
    yield "Learned on", "Woken on", "Usable before", "After", "Sure and wrong before", "After"
    for one, other in (*pairs, ("fr079_old", "fr079_old")):
        first, second = drives.load(sets / one), drives.load(sets / other)
        if one == other:
            first, second = halves(first)
        outcome = learned(sets / one, first, folder, initial_pose=first.reference[0])
        runs = [
            drives.run_task(Localizer(m), second, "wake") for m in (outcome.start, outcome.model)
        ]
        usable = (f"{np.mean(run['near'] & run['sure']):.1%}" for run in runs)
        wrong = (f"{np.mean(run['sure'] & (run['metres'] > drives.WRONG_M)):.2%}" for run in runs)
        yield one, other, *usable, *wrong


def month(_: list[Path], folder: Path) -> Rows:
    """Go on learning from one bag a day, in an office that was rebuilt before the first."""
    yield (
        "Day",
        "Model, kB",
        "Places",
        "New walls' middles, worst",
        "Old walls, worst",
        "Stray",
        "Moved",
    )
    given, model, first = read_map(learning.OFFICE_MAP), learning.OFFICE_MAP, None
    built = learning.middle_lines((*learning.PARTITION, *learning.ANNEX))
    worlds = [learning.rebuilt_office(day) for day in range(30)]
    true = learning.surface_points(replace(worlds[0], pixels=np.min([w.pixels for w in worlds], 0)))
    old = learning.surface_points(given)
    old = old[learning.metres_from(old, true) < 0.01]
    for day in range(30):
        bag = learning.visit(folder / f"day_{day}", day)
        outcome = learn([bag], model, folder / f"day_{day}.npz")
        model, floor = outcome.out, outcome.model.building.floors[0]
        walls = learning.surface_points(floor.map)
        if day == 2:
            first = walls[learning.metres_from(walls, true) < 0.1]
        if day in (2, 9, 19, 29):
            worst = (learning.metres_from(points, walls).max() for points in (built, old))
            stray = np.count_nonzero(learning.metres_from(walls, true) > 0.1)
            moved = learning.metres_from(first, walls).max()
            size = model.stat().st_size // 1000
            centimetres = [f"{100 * metres:.1f} cm" for metres in (*worst, moved)]
            yield (
                day + 1,
                size,
                len(floor.places),
                *centimetres[:2],
                f"{stray} pixels",
                centimetres[2],
            )


def large_map(folder: Path) -> Path:
    """The office and another floor side by side, stretched to 1,000 m2, with doors between."""
    east = [Box(26 + b.left, b.bottom, 26 + b.right, b.top) for b in FIRST_FLOOR.boxes]
    grid = Plan(tuple(Box(*np.multiply(box[:4], 1.15)) for box in (*OFFICE.boxes, *east))).draw()
    (left, bottom), (right, top) = grid.to_pixels(
        1.15 * np.array([[25.5, 4.4], [26.5, 5.6]])
    ).astype(int)
    grid.pixels[bottom:top, left:right] = 0
    write_map(folder / "large.yaml", grid)
    return folder / "large.yaml"


def drive(map_file: Path, minutes: int) -> Iterator[Any]:
    """Messages: 360 beams at 10 Hz, and odometry at 50 Hz on both /odom and /tf."""
    robot = Simulator(read_map(map_file), wheels=Wheels(1.05, 0.02), people=3)
    yield "/tf_static", bags.EPOCH, bags.tf(bags.EPOCH, "base_link", "laser")
    for _, (before, now) in zip(range(600 * minutes), pairwise(robot.wander()), strict=False):
        stamp, change = bags.as_frame(now).nanoseconds, np.array(before.odometry.to(now.odometry))
        for tick in range(1, 6):
            pose = before.odometry.compose(Pose(*(change * tick / 5).tolist()))
            yield from bags.recording([Frame(stamp - (5 - tick) * SECOND // 50, pose)])
        yield "/scan", stamp, bags.laser_scan(stamp, now.scan)


def command(*arguments: object) -> Cost:
    """Of `hpomdp learn` in one process, start-up and report included."""
    return cost_of(*HPOMDP, "learn", *arguments, "--jobs", 1)


def fleet(_: list[Path], folder: Path) -> Rows:
    map_file = large_map(folder)
    bag = bags.write_recording(folder / "bag", drive(map_file, 12))
    copies = [shutil.copytree(bag, folder / f"{n}", copy_function=os.link) for n in range(10)]
    command(bag, "--map", map_file, "--out", folder / "warm.npz")  # fills the caches
    yield "Bags of 12 minutes", "CPU time, peak memory"
    for count in (1, 10):
        files = "--map", map_file, "--out", folder / f"{count}.npz"
        yield count, command(*copies[:count], *files)


def hour(_: list[Path], folder: Path) -> Rows:
    map_file = large_map(folder)
    bag = bags.write_recording(folder / "hour", drive(map_file, 60))
    yield f"An hour's bag on {read_map(map_file).free.sum() * 0.05**2:,.0f} m2", "CPU time"
    command(
        learning.short_bag(folder / "short"),
        "--map",
        learning.OFFICE_MAP,
        "--out",
        folder / "a.npz",
    )
    load_grid_model(map_file)  # the kernels and the map are now in their caches
    yield "`hpomdp learn`, all told", command(bag, "--map", map_file, "--out", folder / "model.npz")


def main() -> None:
    parts = {
        part.__name__: part for part in (odometry, tasks, old_maps, simulation, month, fleet, hour)
    }
    parser = options(__doc__, needs_data=False)
    parser.add_argument("--only", choices=parts)
    arguments = parser.parse_args()
    buildings = sorted((arguments.data / "buildings").iterdir()) if arguments.data else []
    for name in [arguments.only] if arguments.only else parts:
        if not buildings and parts[name] in (odometry, tasks, old_maps):
            print(f"Skipping {name}, which needs --data.", file=sys.stderr)
            continue
        with tempfile.TemporaryDirectory() as folder:
            table(parts[name](buildings, Path(folder)))


if __name__ == "__main__":
    main()
