"""Learning how doorways, lifts and stairs are used, and the traffic between places."""

from __future__ import annotations

from collections import Counter
from itertools import pairwise

import numpy as np

from hpomdp_localizer.arrays import Floats, Ints
from hpomdp_localizer.grid.doorways import doorway_points, entrances
from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.grid.operator import GridOperator
from hpomdp_localizer.grid.starts import start_near
from hpomdp_localizer.grid.trajectory import Trajectory
from hpomdp_localizer.inference.smoothing import expected_counts
from hpomdp_localizer.inference.tally import Tally
from hpomdp_localizer.maps.building import Link

NEARBY = 2.0  # metres from a doorway at which the robot could have taken it
TAKEN = 0.1  # the probability that it then does, if the doorway is one that it ever uses
LEAST_PASSABLE = 0.3  # tomorrow's errand may lead through any doorway
IMAGINED_RIDES = 4.0  # from each stop, as the present values have them


def count_doorways(tally: Tally, model: GridModel, path: Trajectory) -> None:
    """(2, doorways) how often each was crossed, and how often the robot came near it.

    A crossing counts at any step at which the robot was found, so that no doorway which it was
    seen to use is ever taken for unused.
    """
    entering = (np.diff(path.places) != 0) & (np.diff(path.floors) == 0) & (path.cells[1:] >= 0)
    entered = path.cells[1:][entering & path.found[:-1] & path.found[1:]]
    used = entrances(model.building, model.lattice, entered)
    approaches = []
    for number, floor in enumerate(model.building.floors):
        points = path.poses[(path.floors == number) & path.trusted, None, :2]
        near = np.linalg.norm(points - doorway_points(floor), axis=2) < NEARBY
        approaches.append((np.diff(near.astype(int), axis=0, prepend=0) > 0).sum(axis=0))
    crossings = np.bincount(used[used >= 0], minlength=len(model.doorways))
    tally.add(("doorways",), np.array([crossings, np.concatenate(approaches)]))


def best_doorways(start: GridModel, tally: Tally) -> Floats:
    """A doorway that was used is passable; one that was only ever passed by, less so."""
    crossed, approached = tally.sums["doorways",]
    unused = np.maximum(start.doorways * (1 - TAKEN) ** approached, LEAST_PASSABLE)
    return np.where(crossed > 0, 1.0, np.minimum(unused, start.doorways))


def count_rides(tally: Tally, model: GridModel, path: Trajectory) -> None:
    """For each link, (stops, stops) how the chances of a ride from each stop ended.

    Between two steps that are sure of the floor, it does not matter which chance was the ride.
    """
    sure = np.flatnonzero(path.trusted)
    waited, moved = np.array([(step.waited, bool(step.motion)) for step in path.steps]).T
    for number, link in enumerate(model.building.links):
        counts = np.zeros((len(link.stops),) * 2)
        stops = _stops(model, link, path)
        possible = waited if link.kind == "lift" else waited | moved
        chances = np.cumsum(np.append(False, (stops[:-1] >= 0) & possible[1:]))
        for before, after in pairwise(sure):
            span = slice(before, after + 1)
            visited, count = stops[span][stops[span] >= 0], chances[after] - chances[before]
            if count := max(count, len(set(visited)) > 1):
                counts[visited[0], visited[0]] += count - 1
                counts[visited[0], visited[-1]] += 1
        tally.add(("rides", number), counts)


def best_rides(start: GridModel, tally: Tally) -> tuple[Floats, ...]:
    """Each link's table. Every ride that was possible stays so."""
    tables = []
    for number, table in enumerate(start.rides):
        counts = tally.sums["rides", number] + IMAGINED_RIDES * table
        tables.append(counts / counts.sum(axis=1, keepdims=True))
    return tuple(tables)


def count_traffic(model: GridModel, path: Trajectory) -> Counter[tuple[int, int]]:
    """Expected crossings between states of the hierarchy, by the grid operator's own counts."""
    operator, spread = GridOperator(model), np.diag([0.1, 0.1, 0.05]) ** 2
    traffic: Counter[tuple[int, int]] = Counter()
    unbroken = [step.carried < 1 for step in path.steps]
    edges = np.diff(path.trusted & (path.cells >= 0) & unbroken, prepend=False, append=False)
    for first, end in np.flatnonzero(edges).reshape(-1, 2).tolist():
        pose = {path.floors.item(first): tuple(path.poses[first].tolist())}
        start = start_near(model, operator.start, pose, spread, 1.0)
        # The stretch is known to be unbroken, so no step need sweep the building.
        if steps := [s._replace(readings=None, carried=0.0) for s in path.steps[first + 1 : end]]:
            traffic += expected_counts(operator.starting_at(start), steps)[0]
    return traffic


def _stops(model: GridModel, link: Link, path: Trajectory) -> Ints:
    """(steps,) the stop of `link` at which the robot is, or -1."""
    stops = np.full(len(path.cells), -1)
    for number, (floor, pose) in enumerate(link.stops):
        x, y, _ = model.building.floors[floor].map.origin.to(pose)
        stops[np.isin(path.cells, model.lattice.near(floor, x, y, link.radius))] = number
    return stops
