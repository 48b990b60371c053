"""The search on repetitive plans, against a blind one and a driver who knows the true pose.

Each trial wakes the robot where one view does not find it. The blind search turns once, then
creeps and turns away from what it meets. The driver who knows takes the shortest route to the
nearest spot from which the localiser is then sure, of those that it has tried.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from measuring import heading, options, row
from skimage.graph import MCP_Geometric

from hpomdp_localizer import Localizer, Pose, Search
from hpomdp_localizer.behaviors import search as searching
from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.maps.loading import building_from_map
from hpomdp_localizer.sim.plan import Box, Plan, enclosure, wall
from hpomdp_localizer.sim.simulator import Lidar, Simulator, Snapshot

RADIUS = 0.25  # metres
PERIOD = 0.4  # seconds


def twin_wings() -> list[Box]:
    """Two wings of three rooms each, off a hall whose two ends differ."""
    boxes = [
        *enclosure(26, 16),
        Box(4, 5.95, 26, 10.05, 2.4),
        Box(0, 0, 1.2, 1.5),
        Box(0, 12, 0.6, 15),
    ]
    for y in (0, 10):
        boxes += [*wall(4, y + 2, 26, y + 2, 13, 18, 23), *wall(4, y + 2, 4, y + 6)]
        for x in (11, 16, 21):
            boxes += [*wall(x, y + 2, x, y + 6), Box(x + 3, y + 5, x + 5, y + 6)]
    return boxes


def like_aisles() -> list[Box]:
    """Six aisles of 20 m between racks, with a dock in one corner."""
    racks = [Box(3, y, 23, y + 1.2, 2.4) for y in np.arange(2, 18, 3.2).tolist()]
    return [*enclosure(27, 18), *racks, Box(25.5, 0, 27, 4), Box(0, 8, 0.8, 10.5)]


def hotel() -> list[Box]:
    """Twelve like rooms along a 50 m corridor, with a cupboard at one end."""
    doors = np.arange(1, 48, 4).tolist()
    boxes = [*enclosure(50, 7), *wall(0, 2, 50, 2, *doors), Box(49, 0, 50, 0.7)]
    for door in doors:
        boxes += [*wall(door + 3, 2, door + 3, 7), Box(door + 1, 4.5, door + 3, 6.5)]
    return boxes


def ring() -> list[Box]:
    """A square corridor, alike on all four sides but for a lobby off one."""
    core = Box(2, 5, 16, 16, 2.4), Box(2, 2, 7, 5, 2.4), Box(11, 2, 16, 5, 2.4)
    return [*enclosure(18, 18), *core]


PLANS = {"twin wings": twin_wings, "like aisles": like_aisles, "hotel": hotel, "ring": ring}
LIDAR = Lidar(range_max=6.0)


class Outcome(NamedTuple):
    found: bool  # localized, and within 0.5 m
    metres: float
    seconds: float
    clearance: float  # the least, from the robot's centre
    slowest: float = 0.0  # CPU seconds of a command


def drive(localizer: Localizer, robot: Simulator, command: Callable[[Snapshot], tuple]) -> Outcome:
    """Until the robot is localized, or the search's time is up."""
    localizer.reset()
    now, metres, clearance, slowest = robot.frame(), 0.0, math.inf, 0.0
    while now.time < searching.TIME_LIMIT:
        estimate = localizer.update(now.odometry, now.scan)
        if estimate.localized:
            break
        began = time.process_time()
        velocity = command(now)
        slowest = max(slowest, time.process_time() - began)
        before, now = now, robot.step(*velocity)
        metres += math.dist(before.pose[:2], now.pose[:2])
        clearance = min(clearance, robot.terrain.clearance(*now.pose[:2]))
    found = estimate.localized and math.dist(estimate.pose[:2], now.pose[:2]) < 0.5
    return Outcome(found, metres, now.time, clearance, slowest)


def by_belief(localizer: Localizer, robot: Simulator) -> Outcome:
    search = Search(localizer, RADIUS)
    return drive(localizer, robot, lambda now: search.command(now.time, now.odometry, now.scan))


def blindly(localizer: Localizer, robot: Simulator) -> Outcome:
    creeper = searching.Creeper(RADIUS)
    looking = searching.PATIENCE + math.tau / searching.TURN_RATE
    last = searching.Velocity()

    def command(now: Snapshot) -> tuple:
        nonlocal last
        if now.time < looking:
            return 0.0, searching.TURN_RATE * (now.time > searching.PATIENCE)
        last = creeper.command(searching.Surroundings.of([now.scan]), abs(last.turn_rate) * PERIOD)
        return last

    return drive(localizer, robot, command)


def knowing(localizer: Localizer, new_robot: Callable[[], Simulator]) -> float:
    """The fewest metres to being found, over shortest routes to goals all over the floor."""
    terrain = new_robot().terrain
    step = round(0.1 / terrain.map.resolution)
    walkable = terrain.map.free[::step, ::step]
    column, line = (terrain.map.to_pixels(np.array(new_robot().pose[:2])) / step).astype(int)
    ways = MCP_Geometric(np.where(walkable, 1.0, np.inf)).find_costs([(line, column)])[0]
    goals = terrain.open_points[np.random.default_rng(0).permutation(len(terrain.open_points))]
    goals = goals[np.unique(goals // 4, axis=0, return_index=True)[1]]
    columns, lines = (terrain.map.to_pixels(goals) / step).astype(int).T
    best, tried = math.inf, np.empty((0, 2))
    for goal in goals[np.argsort(-ways[lines, columns])]:
        robot = new_robot()
        robot.period = 0.7  # a scan for each step of the filter
        route = terrain.route(np.array(robot.pose[:2]), goal)
        end = route[min(len(route) - 1, int(min(best, 1000) / 0.1))]
        if np.hypot(*(tried - end).T).min(initial=math.inf) < 1:
            continue  # as far as it matters, this route has been driven
        localizer.reset()
        metres, passed = 0.0, [robot.pose[:2]]
        for now in robot.go_to(*goal.tolist()):
            metres += math.dist(passed[-1], now.pose[:2])
            passed.append(now.pose[:2])
            estimate = localizer.update(now.odometry, now.scan)
            if estimate.localized or metres >= best:
                right = estimate.localized and math.dist(estimate.pose[:2], now.pose[:2]) < 0.5
                best = min(best, metres) if right else best
                break
        tried = np.vstack([tried, passed])
    return best


def lost_starts(localizer: Localizer) -> Iterator[tuple[int, Pose]]:
    """Seeds and poses at which one view does not find the robot."""
    for seed in range(1000):
        now = Simulator(localizer.building, seed=seed, lidar=LIDAR).frame()
        localizer.reset()
        if not localizer.update(now.odometry, now.scan).localized:
            yield seed, now.pose


def main() -> None:
    parser = options(__doc__, needs_data=False)
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--alone", action="store_true", help="leave out the other two drivers")
    parser.add_argument("plans", nargs="*", default=list(PLANS))
    given = parser.parse_args()
    costs = "Least clearance, m", "Slowest command, s"
    heading("Plan", "Found", "m", "s", *costs, "Blind: found", "m", "Knowing the pose, m")
    for name in given.plans:
        localizer = Localizer(GridModel(building_from_map(Plan(tuple(PLANS[name]())).draw())))
        ours, blind, known = [], [], []
        for seed, pose in islice(lost_starts(localizer), given.trials):

            def new_robot(seed: int = seed, pose: Pose = pose, world=localizer.building):
                return Simulator(world, pose, seed=seed, lidar=LIDAR, period=PERIOD)

            ours.append(by_belief(localizer, new_robot()))
            if not given.alone:
                blind.append(blindly(localizer, new_robot()))
                known.append(knowing(localizer, new_robot))
        found, metres, seconds, clearance, slowest = np.array(ours).T
        cells = [f"{found.mean():.0%}", f"{metres.mean():.1f}", f"{seconds.mean():.0f}"]
        cells += [f"{clearance.min():.2f}", f"{slowest.max():.2f}"]
        if blind:
            found, metres = np.mean(blind, axis=0)[:2]
            cells += [f"{found:.0%}", f"{metres:.1f}", f"{np.mean(known):.1f}"]
        row(name, *cells)


if __name__ == "__main__":
    main()
