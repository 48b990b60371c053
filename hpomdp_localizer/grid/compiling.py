"""From a building to the arrays that the filter's kernels read."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from hpomdp_localizer.arrays import Bytes, Floats, Ints
from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.files.cache import cached
from hpomdp_localizer.grid.lattice import CELL_SIZE, HEADINGS, Lattice
from hpomdp_localizer.grid.survey import survey_floor
from hpomdp_localizer.maps.building import MAX_AREA, Building, Floor
from hpomdp_localizer.model.hierarchy import Hierarchy


class RangeLookup(NamedTuple):
    """The lookup tables of what a range sensor should see. Floors of one map share theirs."""

    ranges: Bytes  # (rows, 2, HEADINGS) shortest and longest, as positions in `CODED_RANGES`
    offsets: Ints  # (floors,) the number of each of its cells, less that cell's row of `ranges`
    distances: Bytes  # every floor's distance field, flattened and joined
    extents: Ints  # (floors, 3) where each field starts in `distances`, its rows and its columns
    resolutions: Floats  # (floors,) metres a pixel


class Compiled(NamedTuple):
    """All that follows from a building's maps and places. The hierarchy's leaves are the cells."""

    hierarchy: Hierarchy
    lattice: Lattice
    lookup: RangeLookup


def compile_building(building: Building) -> Compiled:
    """Lay cells over every place and cast their rays, or read both from the cache."""
    floors = building.floors
    area = sum(np.count_nonzero(floor.labels >= 0) * floor.map.resolution**2 for floor in floors)
    if area > MAX_AREA:
        raise HpomdpError(f"the building has {area:,.0f} m2 of floor; the limit is {MAX_AREA:,}")
    surveys = [_survey(floor) for floor in floors]

    paths: list[str] = []
    sites, places = [], []
    for number, (floor, survey) in enumerate(zip(floors, surveys, strict=True)):
        sites.append(np.insert(survey["sites"], 0, number, axis=1))
        places.append(len(paths) + 1 + survey["labels"].astype(np.int32))
        paths += [floor.name, *(f"{floor.name}/{place}" for place in floor.places)]
    lattice = _lattice(np.concatenate(sites), np.concatenate(places))

    shapes = np.array([survey["distances"].shape for survey in surveys])
    sizes = shapes.prod(axis=1)
    lookup = RangeLookup(
        ranges=_join(surveys, "ranges").reshape(-1, 2, HEADINGS),
        offsets=np.zeros(len(floors), np.int64),
        distances=_join(surveys, "distances"),
        extents=np.column_stack([np.cumsum(sizes) - sizes, shapes]),
        resolutions=np.array([floor.map.resolution for floor in floors], float),
    )
    return Compiled(Hierarchy(tuple(paths), lattice.places), lattice, lookup)


def _survey(floor: Floor) -> dict[str, np.ndarray]:
    grid = floor.map
    survey = cached(survey_floor, grid.free, grid.occupied, floor.labels, float(grid.resolution))
    if not len(survey["sites"]):
        raise HpomdpError(f"floor {floor.name!r} has no room for a robot: no {CELL_SIZE} m cell")
    return survey


def _join(surveys: list[dict[str, np.ndarray]], name: str) -> Bytes:
    """Take one array out of each survey. Each is freed once copied, which halves the peak."""
    ends = np.cumsum([survey[name].size for survey in surveys])
    joined = np.empty(ends[-1], np.uint8)
    for survey, part in zip(surveys, np.split(joined, ends[:-1]), strict=True):
        part[:] = survey.pop(name).ravel()
    return joined


def _lattice(sites: Ints, places: Ints) -> Lattice:
    cell_at = np.full(sites.max(axis=0) + 1, -1, np.int32)
    cell_at[tuple(sites.T)] = np.arange(len(sites))
    return Lattice(cell_at, sites, places)
