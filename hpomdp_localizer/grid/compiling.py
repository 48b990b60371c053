"""From a building to the arrays that the filter's kernels read."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from hpomdp_localizer.arrays import Bytes, Floats, Ints, Mask
from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.files.cache import cached
from hpomdp_localizer.files.kernels import kernel
from hpomdp_localizer.grid.lattice import CELL_SIZE, HEADINGS, Lattice
from hpomdp_localizer.grid.survey import UNKNOWN_BIT, survey_floor
from hpomdp_localizer.maps.building import MAX_AREA, Building, Floor
from hpomdp_localizer.model.hierarchy import Hierarchy

BLOCKS = (4, 2)  # cells along the side of a node, at each level between a place and its cells


class RangeLookup(NamedTuple):
    """The lookup tables of what a range sensor should see. Floors of one map share theirs."""

    ranges: Bytes  # (rows, 2, HEADINGS) shortest and longest, as positions in `CODED_RANGES`
    offsets: Ints  # (floors,) the number of each of its cells, less that cell's row of `ranges`
    distances: Bytes  # every map's distance field, flattened and joined
    weights: Bytes  # like `distances`, in 255ths, for rays that end there; empty if all are full
    extents: Ints  # (floors, 3) where each field starts in `distances`, its rows and its columns
    resolutions: Floats  # (floors,) metres a pixel


class PlaceTree(NamedTuple):
    """Each place, divided into ever smaller BLOCKS. Floors of one map share their nodes."""

    roots: Ints  # (states, 2) each place's floor and node; the node is -1 for any other state
    children: Ints  # (nodes, 2) a range of nodes or, at the last level, of rows of `ranges`
    envelopes: Bytes  # (nodes, 2, HEADINGS) like `ranges`, over all cells of the node


class Compiled(NamedTuple):
    """All that follows from a building's maps and places. The hierarchy's leaves are the cells."""

    hierarchy: Hierarchy
    lattice: Lattice
    lookup: RangeLookup
    tree: PlaceTree


def compile_building(building: Building) -> Compiled:
    """Lay cells over every place and cast their rays, or read both from the cache."""
    floors = building.floors
    area = sum(np.count_nonzero(floor.labels >= 0) * floor.map.resolution**2 for floor in floors)
    if area > MAX_AREA:
        raise HpomdpError(f"the building has {area:,.0f} m2 of floor; the limit is {MAX_AREA:,}")
    originals, copies = np.unique(_first_equals(floors, _same_places), return_inverse=True)
    tables = [_tables_of(floors[number]) for number in originals]
    first_rows, first_nodes, first_pixels = (
        _starts([math.prod(table[name].shape[:axes]) for table in tables])
        for name, axes in (("sites", 1), ("children", 1), ("distances", 2))
    )
    for table, first_row, first_node in zip(tables, first_rows, first_nodes, strict=True):
        table["children"] += np.where(table["lowest"], first_row, first_node)[:, None]

    sizes = [len(tables[copy]["sites"]) for copy in copies]
    sites, places = np.empty((sum(sizes), 3), np.int32), np.empty(sum(sizes), np.int32)
    paths: list[str] = []
    roots = []
    for number, (floor, copy, first) in enumerate(zip(floors, copies, _starts(sizes), strict=True)):
        table, cells = tables[copy], slice(first, first + sizes[number])
        sites[cells, 0], sites[cells, 1:] = number, table["sites"]
        places[cells] = table["labels"].astype(np.int32) + len(paths) + 1
        paths += [floor.name, *(f"{floor.name}/{place}" for place in floor.places)]
        roots.append(np.full((1 + len(floor.places), 2), (number, -1)))
        with_cells = np.unique(table["labels"]).astype(int)
        roots[-1][1 + with_cells, 1] = first_nodes[copy] + np.arange(len(with_cells))

    shapes = np.array([table["distances"].shape for table in tables])
    if any(table["weights"].size for table in tables):
        for table in (table for table in tables if not table["weights"].size):
            table["weights"] = np.full_like(table["distances"], 255)
    lookup = RangeLookup(
        ranges=_join(tables, "ranges").reshape(-1, 2, HEADINGS),
        offsets=_starts(sizes) - first_rows[copies],
        distances=_join(tables, "distances"),
        weights=_join(tables, "weights"),
        extents=np.column_stack([first_pixels, shapes])[copies],
        resolutions=np.array([floor.map.resolution for floor in floors], float),
    )
    tree = PlaceTree(
        roots=np.concatenate(roots),
        children=np.concatenate([table["children"] for table in tables]),
        envelopes=_join(tables, "envelopes").reshape(-1, 2, HEADINGS),
    )
    return Compiled(Hierarchy(tuple(paths), places), _lattice(sites, places), lookup, tree)


def identical_floors(building: Building) -> list[list[str]]:
    """The names of each group of floors that have the same map, which no scan tells apart."""
    groups: dict[int, list[str]] = {}
    for floor, first in zip(
        building.floors, _first_equals(building.floors, _same_map), strict=True
    ):
        groups.setdefault(first, []).append(floor.name)
    return [names for names in groups.values() if len(names) > 1]


def _same_map(one: Floor, other: Floor) -> bool:
    return one.map.resolution == other.map.resolution and _equal(one.map.pixels, other.map.pixels)


def _same_places(one: Floor, other: Floor) -> bool:
    alike = _same_map(one, other) and one.map.permanence is other.map.permanence
    return alike and _equal(one.labels, other.labels)


def _equal(one: np.ndarray, other: np.ndarray) -> bool:
    return one is other or np.array_equal(one, other)


def _first_equals(floors: Sequence[Floor], same: Callable[[Floor, Floor], bool]) -> list[int]:
    """For each floor, the number of the first that is the `same`."""
    return [next(at for at, other in enumerate(floors) if same(floor, other)) for floor in floors]


def _tables_of(floor: Floor) -> dict[str, np.ndarray]:
    grid = floor.map
    inputs = grid.free, grid.occupied, floor.labels, float(grid.resolution), grid.permanence
    tables = cached(_compile_floor, *inputs)
    if not len(tables["sites"]):
        raise HpomdpError(f"floor {floor.name!r} has no room for a robot: no {CELL_SIZE} m cell")
    return tables


def _compile_floor(
    free: Mask, occupied: Mask, labels: Ints, resolution: float, permanence: Bytes | None
) -> dict[str, np.ndarray]:
    """A floor's survey, with its cells in the order of its tree, and that tree, roots first."""
    survey = survey_floor(free, occupied, labels, resolution, permanence)
    if not len(survey["sites"]):
        return survey
    keys = np.column_stack([survey["labels"], *(survey["sites"] // side for side in BLOCKS)])
    order = np.lexsort(keys.T[::-1])
    for name in ("sites", "labels", "ranges"):
        survey[name] = survey[name][order]
    keys, below = keys[order], survey["ranges"].view(np.uint8)
    children: list[Ints] = []
    envelopes: list[Bytes] = []
    for depth in reversed(range(1 + len(BLOCKS))):
        keys = keys[:, : 1 + 2 * depth]
        firsts = np.flatnonzero(np.append(True, np.diff(keys, axis=0).any(axis=1)))
        children.insert(0, np.column_stack([firsts, np.append(firsts[1:], len(keys))]))
        keys, below = keys[firsts], _envelopes(below, firsts)
        envelopes.insert(0, below)
    starts = _starts([len(level) for level in children])
    for level, first_child in zip(children[:-1], starts[1:], strict=True):
        level += first_child
    joined = np.concatenate(children, dtype=np.int32)
    lowest = np.arange(len(joined)) >= starts[-1]
    return survey | {"children": joined, "lowest": lowest, "envelopes": np.concatenate(envelopes)}


@kernel  # numpy's `reduceat` holds the GIL, for long enough to stop a node's heartbeats
def _envelopes(ranges: Bytes, firsts: Ints) -> Bytes:
    """The shortest and the longest of each run of `ranges`, with any UNKNOWN_BIT in it."""
    envelopes = np.zeros((len(firsts), 2, ranges.shape[2]), np.uint8)
    for run, first in enumerate(firsts):
        for heading in range(ranges.shape[2]):
            shortest, longest, unknown = 255, 0, 0
            for row in range(first, firsts[run + 1] if run + 1 < len(firsts) else len(ranges)):
                shortest = min(shortest, int(ranges[row, 0, heading]))
                longest = max(longest, int(ranges[row, 1, heading]))
                unknown |= int(ranges[row, 1, heading]) & UNKNOWN_BIT
            envelopes[run, 0, heading], envelopes[run, 1, heading] = shortest, longest | unknown
    return envelopes


def _starts(sizes: Sequence[int]) -> Ints:
    """Where each of some parts starts, once they are joined."""
    return np.cumsum([0, *sizes[:-1]], dtype=np.int64)


def _join(tables: list[dict[str, np.ndarray]], name: str) -> Bytes:
    """Take one array out of each of `tables`. Each is freed once copied, which halves the peak."""
    ends = np.cumsum([table[name].size for table in tables])
    joined = np.empty(ends[-1], np.uint8)
    for table, part in zip(tables, np.split(joined, ends[:-1]), strict=True):
        part[:] = table.pop(name).ravel()
    return joined


def _lattice(sites: Ints, places: Ints) -> Lattice:
    cell_at = np.full(sites.max(axis=0) + 1, -1, np.int32)
    cell_at[tuple(sites.T)] = np.arange(len(sites), dtype=np.int32)
    return Lattice(cell_at, sites, places)
