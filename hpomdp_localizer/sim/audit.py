"""A forecast of how well a robot will localise in a building, from simulated wakes all over it.

At each spot a scan is cast in the map, and the global search weighs it against every other pose.
The robot is found at once where its own pose then has the odds that make it `localized`. It coasts
where the scan leaves a direction open. Tags are placed greedily, each where it most shortens the
ways from such spots to good ones.
"""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from hpomdp_localizer.arrays import Floats, Ints, Mask
from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.grid.compiling import identical_floors
from hpomdp_localizer.grid.global_search import Prior, best_leaves
from hpomdp_localizer.grid.lattice import CELL_SIZE, HEADING_STEP, HEADINGS
from hpomdp_localizer.grid.least_squares import weakest_direction
from hpomdp_localizer.grid.likelihood_field import normal_equations
from hpomdp_localizer.grid.matching import compare, log_likelihoods
from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.grid.survey import BORDER
from hpomdp_localizer.grid.view import BEARING, NORMAL_X, NORMAL_Y, RANGE, Rays, View
from hpomdp_localizer.maps.occupancy import OCCUPIED, OccupancyMap
from hpomdp_localizer.robot.candidate import Candidate
from hpomdp_localizer.robot.global_localization import FLANKS
from hpomdp_localizer.robot.integrity import RATES, SURE
from hpomdp_localizer.robot.novelty import whole_view
from hpomdp_localizer.robot.rays import rays_of
from hpomdp_localizer.robot.tracking import Track
from hpomdp_localizer.sim.sensors import Lidar
from hpomdp_localizer.sim.simulator import Simulator
from hpomdp_localizer.sim.terrain import terrain_of

CLEARANCE = 0.25  # metres from anything, of the floor that is audited
WAKES = 400, 2500  # in the largest buildings, where each takes longest, and in small ones
SEARCHED_CELLS = 7e7  # by all wakes together, between those two
# The limits of each wake's search. They can be tight, as a rival that matters fits next to as well.
RIVAL_MARGIN, RIVAL_LEAVES, RIVAL_CELLS = 1e-9, 1200, 12_000
WEAK = 0.2  # of the information in the direction that is held best
LEAST_SURFACE = 0.2  # metres
TAGS = 5
TAG_RANGE = 2.0  # metres from which a tag is read
LONGEST_WAY = 30.0  # metres; a longer way to a good spot counts as this
_TAG_SITES = 60  # that are tried on each floor
_NEIGHBOURS = 6  # wakes that vote on a pose
_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))  # between successive headings, which spreads them


class Wake(NamedTuple):
    """What became of one simulated wake."""

    found: bool
    rival: int  # the place of the likeliest other pose, if that is what kept it lost; or -1
    coasts: bool


class Tag(NamedTuple):
    """A spot at which a tag would help."""

    floor: int
    x: float  # in the map frame
    y: float
    area: float  # square metres from which it shortens the way to a fix
    metres: float  # by how much, on average


@dataclass(frozen=True, eq=False)
class FloorAudit:
    """The wakes on one floor."""

    model: GridModel
    lidar: Lidar
    number: int  # its position in the building
    cells: Ints  # all in which a robot fits
    spots: Ints  # (wakes,) positions among `cells`
    yaws: Floats  # (wakes,) in the grid frame
    found: Mask  # (wakes,) and likewise the other fields of `Wake`
    rivals: Ints
    coasts: Mask

    @property
    def area(self) -> float:
        """Square metres of `cells`."""
        return len(self.cells) * CELL_SIZE**2

    def share(self, outcomes: Mask, points: Floats, yaws: Floats | None = None) -> Floats:
        """(points,) how many of the wakes near each point of the grid frame had an outcome.

        That is over all headings, unless `yaws` are given. Those in another place count for less.
        """
        lattice, woken = self.model.lattice, self.cells[self.spots]
        pitch, known, asked = math.sqrt(self.area / len(woken)), lattice.centres(woken), points
        if yaws is not None:
            lever = 2 * pitch * (1 - self.lidar.field_of_view / math.tau)
            known, asked = (
                np.column_stack([at, lever * np.cos(yaw), lever * np.sin(yaw)])
                for at, yaw in ((known, self.yaws), (points, yaws))
            )
        away, near = KDTree(known).query(asked, range(1, min(_NEIGHBOURS, len(woken)) + 1))
        places = lattice.places[lattice.at(self.number, points)]
        weights = np.where(lattice.places[woken[near]] == places[:, None], 1.0, 0.1)
        weights /= (away + pitch / 2) ** 3
        return (weights * outcomes[near]).sum(axis=1) / weights.sum(axis=1)

    def found_at_once(self, poses: Floats) -> Mask:
        """The forecast for each of `poses`, (n, 3) in the map frame."""
        origin = self.model.building.floors[self.number].map.origin
        points, yaws = origin.inverse().apply(poses[:, :2]), poses[:, 2] - origin.yaw
        return self.share(self.found, points, yaws) > 0.5

    @cached_property
    def graph(self) -> csr_matrix:
        """Metres between neighbouring `cells`."""
        points = self.model.lattice.centres(self.cells)
        one, other = KDTree(points).query_pairs(1.5 * CELL_SIZE, output_type="ndarray").T
        lengths = np.hypot(*(points[one] - points[other]).T)
        return csr_matrix((lengths, (one, other)), shape=(len(points),) * 2)

    def ways_from(self, spots: Ints) -> Floats:
        """(wakes,) metres of driving to the nearest of `spots`, up to LONGEST_WAY."""
        if not len(spots):
            return np.full(len(self.spots), LONGEST_WAY)
        ways = dijkstra(self.graph, False, spots, limit=LONGEST_WAY, min_only=True)
        return np.minimum(ways[self.spots], LONGEST_WAY)


class Audit(NamedTuple):
    """The forecast for a building. Of floors with the same map, only the first is audited."""

    floors: list[FloorAudit]
    identical: list[list[str]]  # the names of each group of such floors
    tags: list[Tag]

    def look_alikes(self) -> Counter[tuple[int, int]]:
        """Square metres of one state of the hierarchy at which another is the likeliest rival."""
        areas: Counter[tuple[int, int]] = Counter()
        for floor in self.floors:
            places = floor.model.lattice.places[floor.cells[floor.spots]]
            pairs = Counter(zip(places.tolist(), floor.rivals.tolist(), strict=True))
            each = floor.area / len(places)
            areas.update({pair: count * each for pair, count in pairs.items() if pair[1] >= 0})
        return areas


def audit_building(model: GridModel, lidar: Lidar, wakes: int | None = None) -> Audit:
    """Forecast for a robot with this `lidar`, from about so many `wakes`."""
    building, lattice = model.building, model.lattice
    identical = identical_floors(building)
    copies = [building.floor_index(name) for names in identical for name in names[1:]]
    levels = np.where(np.isin(model.tree.roots[:, 0], copies), 0.0, 1.0)
    wakes = wakes or int(np.clip(SEARCHED_CELLS / levels[lattice.places].sum(), *WAKES))
    roomy = {n: _roomy_cells(model, n) for n in range(len(building.floors)) if n not in copies}
    if not (total := sum(map(len, roomy.values()))):
        raise HpomdpError(f"the map has no floor that is {CLEARANCE} m clear of everything")
    side = max(math.sqrt(total / wakes), 1.0)
    floors = [
        _audit_floor(model, lidar, levels, number, cells, side)
        for number, cells in roomy.items()
        if len(cells)
    ]
    tags = [tag for floor in floors for tag in _best_tags(floor)]
    return Audit(floors, identical, sorted(tags, key=lambda t: -t.area * t.metres)[:TAGS])


def _roomy_cells(model: GridModel, number: int) -> Ints:
    grid, cells = model.building.floors[number].map, model.lattice.sites[:, 0] == number
    points, terrain = grid.origin.apply(model.lattice.centres(cells)), terrain_of(grid)
    return np.flatnonzero(cells)[[terrain.clearance(*at) >= CLEARANCE for at in points.tolist()]]


def _walled_map(model: GridModel, number: int) -> OccupancyMap:
    """A floor's map, occupied wherever the localiser expects a surface: grey walls included."""
    grid, (start, rows, columns) = model.building.floors[number].map, model.lookup.extents[number]
    field = model.lookup.distances[start : start + rows * columns].reshape(rows, columns)
    surface = field[BORDER:-BORDER, BORDER:-BORDER] == 0
    return replace(grid, pixels=np.where(surface, np.int8(OCCUPIED), grid.pixels))


def _audit_floor(
    model: GridModel, lidar: Lidar, levels: Floats, number: int, cells: Ints, side: float
) -> FloorAudit:
    """Wake in the cell nearest the middle of each square of `side` cells."""
    squares, within = np.divmod(model.lattice.sites[cells, 1:] + 0.5, side)
    order = np.argsort(np.hypot(*(within - side / 2).T), kind="stable")
    spots = order[np.unique(squares[order], axis=0, return_index=True)[1]]
    yaws = np.arange(len(spots)) * _GOLDEN_ANGLE % math.tau
    grid = _walled_map(model, number)
    robot, slots = (
        Simulator(grid, grid.origin, lidar=lidar),
        np.full(len(model.lattice.sites), -1, np.int32),
    )
    outcomes = []
    for cell, yaw in zip(cells[spots].tolist(), yaws.tolist(), strict=True):
        [(x, y)] = model.lattice.centres(np.array([cell])).tolist()
        pose = Pose(x, y, yaw)
        robot.carry(grid.origin.compose(pose))
        own = np.array([cell], np.int32), np.zeros((1, HEADINGS), np.float32)  # it is tried first
        outcomes.append(
            _wake(model, Prior(*own, slots, levels, np.empty(0)), pose, rays_of(robot.scan()))
        )
    found, rivals, coasts = map(np.array, zip(*outcomes, strict=True))
    return FloorAudit(model, lidar, number, cells, spots, yaws, found, rivals, coasts)


def _wake(model: GridModel, prior: Prior, pose: Pose, rays: Rays) -> Wake:
    floor, view = int(model.lattice.sites[prior.cells[0], 0]), whole_view(rays)
    if view is None:
        return Wake(False, -1, True)
    share, rival = _share_of_belief(model, prior, floor, pose, view)
    own = Candidate(Track(floor, pose[:], np.zeros((3, 3))), RATES.found, pose[:], share)
    own = own.checked(model, view)
    return Wake(
        own.odds >= SURE,
        rival if own.rival_odds > 1 / SURE else -1,
        _coasts(model, floor, pose, rays),
    )


def _coasts(model: GridModel, floor: int, pose: Pose, rays: Rays) -> bool:
    """Whether the fit holds one direction weakly, and next to no straight surface faces that way.

    The first alone would not do: a scan that is cast in a map also fits its walls' raggedness.
    """
    probe, _ = compare(rays, model.lattice, model.lookup, floor, pose[:])
    (xx, xy, _, yy, *_), _ = normal_equations(probe, 2 * model.range_noise.item(0), 1.0)
    x, y, least, most = weakest_direction(xx, xy, yy)
    normals = Pose(yaw=pose.yaw).apply(rays[:, [NORMAL_X, NORMAL_Y]])
    facing = np.abs(normals @ (x, y)) > math.sqrt(0.5)
    metres = rays[facing, RANGE].sum() * np.median(np.abs(np.diff(rays[:, BEARING])))
    return bool(least <= WEAK * most and metres < LEAST_SURFACE)


def _share_of_belief(
    model: GridModel, prior: Prior, floor: int, pose: Pose, view: View
) -> tuple[float, int]:
    """That of the true `pose` and its flanks, and the place of the likeliest leaf beyond them."""
    lattice = model.lattice
    leaves, _, _, seeds = best_leaves(model, prior, view, RIVAL_MARGIN, RIVAL_LEAVES, RIVAL_CELLS)
    step = -(-len(leaves) // RIVAL_LEAVES)  # over 1 if more than that tie for best
    leaves, seeds = leaves[::step].copy(), seeds[::step].copy()
    logs = log_likelihoods(
        leaves, seeds, *view, model.range_noise, model.clutter, lattice, model.lookup
    )
    cells, headings = np.divmod(leaves, HEADINGS)
    own = (
        (lattice.sites[cells, 0] == floor)
        & (np.hypot(*(lattice.centres(cells) - pose[:2]).T) < FLANKS[0])
        & (np.cos(headings * HEADING_STEP - pose.yaw) > math.cos(FLANKS[1]))
    )
    belief = np.exp(logs - logs.max())
    return belief[own].sum() / belief.sum(), int(lattice.places[cells[np.argmax(belief * ~own)]])


def _best_tags(floor: FloorAudit) -> list[Tag]:
    """Greedy facility location: each tag saves the most driving that those before it leave."""
    needs = np.maximum(*(floor.ways_from(floor.spots[ok]) for ok in (floor.found, ~floor.coasts)))
    needy = np.flatnonzero(needs > TAG_RANGE)
    if not len(needy):
        return []
    sites = floor.spots[needy[:: -(-len(needy) // _TAG_SITES)]]
    ways = np.array([np.maximum(floor.ways_from(site[None]) - TAG_RANGE, 0) for site in sites])
    ways[ways >= LONGEST_WAY - TAG_RANGE] = LONGEST_WAY
    origin, tags = floor.model.building.floors[floor.number].map.origin, []
    for _ in range(TAGS):
        savings = np.maximum(needs - ways, 0)
        best = savings.sum(axis=1).argmax()
        helped = savings[best][savings[best] > 0]
        if helped.max(initial=0) <= TAG_RANGE:
            break
        [(x, y)] = origin.apply(floor.model.lattice.centres(floor.cells[sites[best, None]]))
        area = floor.area * len(helped) / len(needs)
        tags.append(Tag(floor.number, float(x), float(y), area, float(helped.mean())))
        needs = np.minimum(needs, ways[best])
    return tags
