"""Which doorway leads to each cell."""

from __future__ import annotations

import numpy as np

from hpomdp_localizer.arrays import Floats, Ints
from hpomdp_localizer.grid.lattice import Lattice
from hpomdp_localizer.maps.building import Building, Floor


def doorway_points(floor: Floor) -> Floats:
    """(doorways, 2) the middle of each, in the grid frame."""
    points = np.array([(doorway.x, doorway.y) for doorway in floor.doorways]).reshape(-1, 2)
    return floor.map.origin.inverse().apply(points)


def entrances(building: Building, lattice: Lattice, cells: Ints) -> Ints:
    """For each of `cells`, the nearest doorway of its place, or -1 if that has none.

    Doorways are numbered through the whole building, floor after floor.
    """
    by_place = np.argsort(lattice.places[cells], kind="stable")
    places, centres = lattice.places[cells][by_place], lattice.centres(cells)
    found, gaps = np.full(len(cells), -1), np.full(len(cells), np.inf)
    number = floor_state = 0
    for floor in building.floors:
        for doorway, point in zip(floor.doorways, doorway_points(floor), strict=True):
            for state in np.add(doorway.places, floor_state + 1):
                within = by_place[slice(*np.searchsorted(places, (state, state + 1)))]
                away = np.hypot(*(centres[within] - point).T)
                nearer = away < gaps[within]
                found[within[nearer]], gaps[within[nearer]] = number, away[nearer]
            number += 1
        floor_state += 1 + len(floor.places)
    return found
