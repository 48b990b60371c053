"""Where a model's parts lie in space, with floors stacked: all that a 3-D display needs of it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from hpomdp_localizer.arrays import Floats, Ints
from hpomdp_localizer.maps.building import Building, Floor
from hpomdp_localizer.robot.written.layout import Layout

if TYPE_CHECKING:
    from hpomdp_localizer.robot.opening import AnyLocalizer
    from hpomdp_localizer.tables.model import Model

WALL_PITCH = 0.1  # metres between the points of a wall
MAX_WIRED_LEAVES = 2000  # the moves of a larger model would take too long to list
LIKELY_FLOOR = 0.1  # of the likeliest floor's probability
LIKELY_MOVE = 0.05  # a rarer move is not drawn


@dataclass(frozen=True, eq=False)
class Scenery:
    """Points are x, y and z in the map frame."""

    outline: Floats  # (n, 3) walls, or the cells of a model that has no map
    doorways: Floats  # (n, 3)
    moves: Floats  # (n, 2, 3) both ends of each lift, stair, or move between cells
    labels: Mapping[str, Floats]  # by path, (3,) where a place or a floor has its name

    def elevation(self, path: str) -> float:
        """That of the place at `path`, or of the nearest one above it."""
        while path and path not in self.labels:
            path = path.rpartition("/")[0]
        return float(self.labels[path][2]) if path else 0.0

    def likely_elevations(self, places: Mapping[str, float]) -> set[float]:
        """Those of the floors that the robot may well be on, given the belief over places."""
        shares: defaultdict[float, float] = defaultdict(float)
        for path in places.keys() & self.labels.keys():
            if path.rpartition("/")[0] not in self.labels:  # else its floor's label counts it
                shares[round(self.elevation(path), 2)] += places[path]
        least = LIKELY_FLOOR * max(shares.values(), default=0)
        return {elevation for elevation, share in shares.items() if share >= least}

    def outline_lit_at(self, elevations: Collection[float]) -> Floats:
        """(n, 4) `outline`, with 1 for each point at one of `elevations` and 0 for the others."""
        lit = np.isin(self.outline[:, 2].round(2), list(elevations))
        return np.column_stack([self.outline, lit])


def scenery_of(localizer: AnyLocalizer) -> Scenery:
    """Of a compiled map, or of a written or discovered model."""
    if spec := localizer.spec:
        return _of_tables(localizer.model, Layout(localizer.model, spec.elsewhere).points)
    return _of_building(localizer.building)


def _of_building(building: Building) -> Scenery:
    floors = building.floors
    labels: dict[str, Floats] = {}
    for floor in floors:
        centres = _raised(floor.centres, floor)
        labels.update(zip((f"{floor.name}/{name}" for name in floor.places), centres, strict=True))
        if len(floors) > 1:
            labels[floor.name] = centres.min(axis=0) - (2, 3, 0)  # off its south-west corner
    doorways = [(way.x, way.y, floor.elevation) for floor in floors for way in floor.doorways]
    rides = [
        [(*stop.pose[:2], floors[stop.floor].elevation) for stop in ends]
        for link in building.links
        for ends in pairwise(link.stops)
    ]
    outline = np.concatenate([_raised(_walls(floor), floor) for floor in floors])
    return Scenery(outline, np.reshape(doorways, (-1, 3)), np.reshape(rides, (-1, 2, 3)), labels)


def _walls(floor: Floor) -> Floats:
    """(n, 2) the middle of each square of about `WALL_PITCH` that holds a wall."""
    stride = max(round(WALL_PITCH / floor.map.resolution), 1)
    rows, columns = np.nonzero(floor.map.occupied)
    squares = np.zeros(np.floor_divide(floor.map.pixels.shape, stride) + 1, bool)
    squares[rows // stride, columns // stride] = True
    return floor.map.to_map((np.argwhere(squares)[:, ::-1] + 0.5) * stride)


def _raised(points: Floats, floor: Floor) -> Floats:
    return np.column_stack([points, np.full(len(points), floor.elevation)])


def _of_tables(model: Model, leaves: Floats) -> Scenery:
    """`leaves` is (leaves, 3). A place is what holds cells or, in a flat model, a cell."""
    hierarchy = model.hierarchy
    cells = hierarchy.owners
    places = np.where(hierarchy.parents[cells] < 0, cells, hierarchy.parents[cells])
    sizes = np.bincount(places)
    sums = np.column_stack([np.bincount(places, axis) for axis in leaves.T])
    labels = {hierarchy.paths[place]: sums[place] / sizes[place] for place in np.unique(places)}
    ends = _likely_moves(model)
    between_places = (places[ends[:, 0]] != places[ends[:, 1]]) & (places != cells)[ends[:, 0]]
    doorways = np.unique(leaves[ends[between_places]].mean(axis=1), axis=0)
    return Scenery(np.unique(leaves, axis=0), doorways, leaves[ends], labels)


def _likely_moves(model: Model) -> Ints:
    """(n, 2) the leaves at both ends, once for each pair of cells."""
    if model.n_states > MAX_WIRED_LEAVES:
        return np.empty((0, 2), int)
    ends = np.hstack([(matrix >= LIKELY_MOVE).nonzero() for matrix in model.flattened()]).T
    cells, first = np.unique(np.sort(model.hierarchy.owners[ends]), axis=0, return_index=True)
    return ends[first[cells[:, 0] != cells[:, 1]]]
