"""Choosing where a lost robot should go: the view that best tells its hypotheses apart.

This is the greedy rule of Fox, Burgard and Thrun's active Markov localisation. A move is relative
to the robot, so each hypothesis predicts what would be seen at its end. Its gain is the entropy
that the belief is expected to lose there, and the move with the most gain a metre is taken. A route
keeps to floor that is clear under every hypothesis.

Moves are laid out on the cells of the likeliest hypothesis. Its places are opened in order of
their distance over the graph of doorways, until one holds a view that tells something.
"""

from __future__ import annotations

import heapq
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import binary_dilation
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from hpomdp_localizer.arrays import Bytes, Floats, Ints, Mask
from hpomdp_localizer.files.kernels import kernel
from hpomdp_localizer.geometry import Pose, wrap
from hpomdp_localizer.grid.lattice import CELL_SIZE, HEADING_STEP, HEADINGS
from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.grid.survey import BORDER, CODED_RANGES, DISTANCE_UNIT, UNKNOWN_BIT
from hpomdp_localizer.maps.history import is_seen_through
from hpomdp_localizer.robot.estimate import Hypothesis
from hpomdp_localizer.robot.global_localization import FLANKS

LEAST_PROBABILITY = 1e-4  # of a hypothesis that counts: a few such keep a robot from being sure
HORIZONS = (10.0, 30.0, 90.0)  # metres within which places are opened, in turn
COMFORT = 0.3  # metres beside the robot that a route keeps free where it can
TURN_COST = 1.0  # metres a radian of turning to set off, which keeps a robot from dithering
OVERHEAD = 4.0  # metres that any move costs, so that a decisive view is worth a longer way
VIEW_PITCH = 2  # cells between the viewpoints that are compared
NATS_A_METRE = 2.0  # of evidence, for surface that one hypothesis expects and another does not
LEAST_GAIN = 0.02  # nats
_FIRST_STEP = 0.6  # metres from the robot to the cell by which it joins the lattice
_FIELD_LIMIT = 250 * DISTANCE_UNIT


class Plan(NamedTuple):
    """A move, in the robot's frame."""

    route: Floats  # (points, 2)
    gain: float  # nats that the belief is expected to lose at its end; 0 if it only explores


class _Guess(NamedTuple):
    """A hypothesis, in the grid frame of its floor."""

    floor: int
    pose: Pose
    probability: float


def plan_move(
    model: GridModel,
    hypotheses: Sequence[Hypothesis],
    radius: float,
    reach: float,
    obstacles: Floats,
    inspected: Floats,
) -> Plan | None:
    """The best move for a disc of `radius` whose lidar has this `reach`. None if none is safe.

    `obstacles`, and the floor that it has `inspected` from nearby, are (points, 2) in its frame.
    Whatever differs there has had its say. If no view tells the hypotheses apart, the move leads to
    the nearest spot that is new.
    """
    guesses = _distinct(model, hypotheses)
    if not guesses:
        return None
    floor, pose, _ = guesses[0]
    lattice, exploring, known = model.lattice, None, _raster(inspected)
    distances = _place_distances(model, floor, pose, radius)
    unseen = {floor: _unseen_surfaces(model, floor) for floor in {each.floor for each in guesses}}
    for horizon in HORIZONS:
        cells = lattice.near(floor, pose.x, pose.y, horizon)
        cells = cells[distances[lattice.places[cells]] <= horizon]
        points = pose.inverse().apply(lattice.centres(cells))
        room = KDTree(obstacles).query(points, distance_upper_bound=radius + COMFORT)[0]
        for guess in guesses:
            open_ = room >= radius
            clearance = _clearance(model, guess, points[open_], unseen[guess.floor])
            room[open_] = np.minimum(room[open_], clearance)
        cells, points, room = (each[room >= radius] for each in (cells, points, room))
        ways, previous = _ways(lattice.sites[cells, 1:], points, room - radius)
        viewpoints = np.flatnonzero(
            np.isfinite(ways)
            & (np.hypot(*points.T) > _FIRST_STEP)
            & (lattice.sites[cells, 1:].sum(axis=1) % VIEW_PITCH == 0)
        )
        gains = _gains(model, guesses, points[viewpoints], reach, known)
        gains[gains < LEAST_GAIN] = 0
        if gains.any():
            best = np.argmax(gains / (ways[viewpoints] + OVERHEAD))
            return Plan(points[_route(previous, viewpoints[best])], float(gains[best]))
        new = viewpoints[KDTree(inspected).query(points[viewpoints])[0] > 2 * CELL_SIZE]
        if exploring is None and len(new):
            exploring = Plan(points[_route(previous, new[ways[new].argmin()])], 0.0)
        if (exploring and len(guesses) == 1) or not (ways[np.isfinite(ways)] > horizon / 2).any():
            break
    return exploring


def warm_up(model: GridModel) -> None:
    """Compile the planner's kernel, which must not happen while a robot is moving."""
    nowhere = np.empty((0, 2))
    _gains(model, [_Guess(0, Pose(), 1.0)], nowhere, 1.0, _raster(nowhere))


def _distinct(model: GridModel, hypotheses: Sequence[Hypothesis]) -> list[_Guess]:
    """The hypotheses that count, without those that are only the flank of a likelier one."""
    guesses: list[_Guess] = []
    for pose, _, place, probability in hypotheses:
        floor = model.building.floor_index(place.partition("/")[0])
        pose = model.building.floors[floor].map.origin.to(pose)
        is_flank = any(
            other.floor == floor
            and math.dist(other.pose[:2], pose[:2]) < FLANKS[0]
            and abs(wrap(other.pose.yaw - pose.yaw)) < FLANKS[1]
            for other in guesses
        )
        if probability >= LEAST_PROBABILITY and not is_flank:
            guesses.append(_Guess(floor, pose, probability))
    return guesses


def _place_distances(model: GridModel, number: int, pose: Pose, radius: float) -> Floats:
    """(states,) metres from `pose` to each place of its floor, from doorway to doorway."""
    floor = model.building.floors[number]
    first = model.hierarchy.index[floor.name] + 1
    exits: dict[int, list[tuple[int, tuple[float, float]]]] = {}
    for (low, high), x, y, width in floor.doorways:
        if width > 2 * radius:
            exits.setdefault(first + low, []).append((first + high, (x, y)))
            exits.setdefault(first + high, []).append((first + low, (x, y)))
    here = floor.map.origin.compose(pose)
    queue = [(0.0, model.hierarchy.index[model.place_near(number, here)], here[:2])]
    distances = np.full(len(model.hierarchy.paths), np.inf)
    while queue:
        metres, place, entrance = heapq.heappop(queue)
        if metres < distances[place]:
            distances[place] = metres
            for beyond, doorway in exits.get(place, ()):
                heapq.heappush(queue, (metres + math.dist(entrance, doorway), beyond, doorway))
    return distances


def _unseen_surfaces(model: GridModel, floor: int) -> KDTree:
    """In the grid frame, what the map has and the model's lidar tables lack, such as glass."""
    grid, listed = model.building.floors[floor].map, model.histories[floor]
    return KDTree((listed[is_seen_through(grid, listed), 1::-1] + 0.5) * grid.resolution)


def _clearance(model: GridModel, guess: _Guess, points: Floats, unseen: KDTree) -> Floats:
    """Metres from each of `points` to the nearest surface, seen or `unseen`, under one hypothesis.

    It is 0 off the floor, and in any lift or on any stairs in which the robot does not stand.
    """
    lookup, (floor, pose, _) = model.lookup, guess
    points = pose.apply(points)
    cells = model.lattice.at(floor, points)
    start, _, width = lookup.extents[floor]
    columns, rows = (points[cells >= 0] / lookup.resolutions[floor]).astype(int).T + BORDER
    codes = lookup.distances[start + rows * width + columns]
    metres = codes * DISTANCE_UNIT * (codes & UNKNOWN_BIT == 0)
    far = metres > _FIELD_LIMIT  # the field ends there, and the cell's own ranges go on
    shortest = lookup.ranges[cells[cells >= 0][far] - lookup.offsets[floor], 0].min(axis=1)
    metres[far] = np.maximum(metres[far], CODED_RANGES[shortest] - CELL_SIZE / 2)
    clearance = np.zeros(len(points))
    clearance[cells >= 0] = np.minimum(metres, unseen.query(points[cells >= 0])[0])
    origin = model.building.floors[floor].map.origin
    for link in model.building.links:
        for centre in (origin.to(stop.pose)[:2] for stop in link.stops if stop.floor == floor):
            if math.dist(pose[:2], centre) > link.radius:
                clearance[np.hypot(*(points - centre).T) <= link.radius] = 0
    return clearance


def _ways(sites: Ints, points: Floats, spare: Floats) -> tuple[Floats, Ints]:
    """The cost in metres of the way from the robot to each cell, and the cell before it.

    `spare` is the room beside the robot in each. The robot itself is the cell after the last.
    """
    count = len(points)
    one, other = KDTree(sites).query_pairs(1.5, output_type="ndarray").T
    crowding = 1 + 4 * np.maximum(1 - spare / COMFORT, 0) ** 2
    lengths = np.hypot(*(points[one] - points[other]).T) * (crowding[one] + crowding[other]) / 2
    away = np.hypot(*points.T)
    first = np.flatnonzero((away <= _FIRST_STEP) & (away > _FIRST_STEP / 2))
    turns = np.abs(np.arctan2(points[first, 1], points[first, 0]))
    costs = np.append(lengths, away[first] * crowding[first] + TURN_COST * turns)
    ends = np.append(one, np.full(len(first), count)), np.append(other, first)
    graph = csr_matrix((costs, ends), shape=(count + 1, count + 1))
    ways, previous = dijkstra(graph, directed=False, indices=count, return_predecessors=True)
    return ways[:count], previous[:count]


def _route(previous: Ints, goal: int) -> list[int]:
    route = [goal]
    while previous[route[-1]] < len(previous):
        route.append(int(previous[route[-1]]))
    return route[::-1]


def _raster(points: Floats) -> Mask:
    """A square of cells round the robot, true at and next to `points`."""
    sites = np.rint(points / CELL_SIZE).astype(int)
    half = np.abs(sites).max(initial=0) + 2
    raster = np.zeros((2 * half + 1,) * 2, bool)
    raster[tuple((sites + half).T)] = True
    return binary_dilation(raster)


def _gains(
    model: GridModel, guesses: Sequence[_Guess], points: Floats, reach: float, inspected: Mask
) -> Floats:
    """(points,) the entropy that the belief is expected to lose by a view from each."""
    lookup = model.lookup
    rows = [model.lattice.at(f, pose.apply(points)) - lookup.offsets[f] for f, pose, _ in guesses]
    turns = np.array([round(guess.pose.yaw / HEADING_STEP) % HEADINGS for guess in guesses])
    weights = np.sqrt([guess.probability for guess in guesses])  # a filter overstates its odds
    farthest = min(int(np.searchsorted(CODED_RANGES, reach)), 255)
    weights /= weights.sum()
    return _expected_gains(
        lookup.ranges, np.array(rows), turns, weights, points, farthest, inspected
    )


@kernel(fastmath=True)
def _expected_gains(
    ranges: Bytes,
    rows: Ints,
    turns: Ints,
    weights: Floats,
    points: Floats,
    farthest: int,
    inspected: Mask,
) -> Floats:
    """For each column of `rows`, (hypotheses, points), minus the expected log of what is left.

    If one hypothesis is true, another keeps a share of its weight that falls with the length of
    surface at which their ranges cannot be the same, even if turned by a heading.
    """
    count, half = len(weights), len(inspected) // 2
    low, high = np.empty((count, HEADINGS), np.float32), np.empty((count, HEADINGS), np.float32)
    angles = np.arange(HEADINGS) * HEADING_STEP
    cos, sin = np.cos(angles), np.sin(angles)
    gains, left = np.zeros(len(points)), np.empty(count)
    for point in range(len(points)):
        for one in range(count):
            left[one], row = weights[one], rows[one, point]
            for direction in range(HEADINGS):
                shortest, longest = farthest, 0
                for turn in range(turns[one] - 1, turns[one] + 2):
                    code = ranges[row, 1, (direction + turn) % HEADINGS]
                    shortest = min(shortest, ranges[row, 0, (direction + turn) % HEADINGS])
                    longest = max(longest, 255 if code & UNKNOWN_BIT else code)
                nearest = CODED_RANGES[shortest]
                x = round((points[point, 0] + nearest * cos[direction]) / CELL_SIZE)
                y = round((points[point, 1] + nearest * sin[direction]) / CELL_SIZE)
                spent = max(abs(x), abs(y)) <= half and inspected[x + half, y + half]
                low[one, direction] = nearest
                high[one, direction] = CODED_RANGES[255 if spent else longest]
            for other in range(one):
                differing = np.float32(0)  # the sum of the nearer ranges
                for direction in range(HEADINGS):
                    nearer = min(high[one, direction], high[other, direction])
                    apart = max(low[one, direction], low[other, direction]) > nearer
                    differing += nearer if apart else np.float32(0)
                kept = math.exp(-NATS_A_METRE * HEADING_STEP * differing)
                left[one] += weights[other] * kept
                left[other] += weights[one] * kept
        for one in range(count):
            gains[point] -= weights[one] * math.log(left[one])
    return gains
