"""Lifts and stairs: the transitions between floors."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np

from hpomdp_localizer.arrays import Floats, Ints
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.grid.lattice import HEADING_STEP, HEADINGS, Lattice
from hpomdp_localizer.maps.building import Building, Link

# A robot that waits in a lift may end at any of its stops. At other times:
STAIRS_RIDE = 0.1  # the probability of changing floors, at each step on the stairs
UNSEEN_RIDE = 1e-3  # and at each step in a lift where the robot was not seen to wait


class Arcs(NamedTuple):
    """Transitions out of some leaves."""

    origins: Ints  # positions among the leaves that were asked about
    leaves: Ints  # where each arc leads
    probabilities: Floats


def default_rides(link: Link) -> Floats:
    """(stops, stops) where a ride from each stop ends, with staying on the diagonal."""
    stops = len(link.stops)
    ride = 1 - 1 / stops if link.kind == "lift" else STAIRS_RIDE
    return np.where(np.eye(stops, dtype=bool), 1 - ride, ride / max(stops - 1, 1))


class Rides:
    """Arcs from each cell of a stop to the matching cell of every other stop of its link."""

    def __init__(self, building: Building, lattice: Lattice, tables: Sequence[Floats]):
        columns = [np.empty((0, 5))]
        for link, table in zip(building.links, tables, strict=True):
            frames = [building.floors[floor].map.origin.to(pose) for floor, pose in link.stops]
            for start, end in permutations(range(len(frames)), 2):
                sources = lattice.near(link.stops[start].floor, *frames[start][:2], link.radius)
                ride: Pose = frames[end].compose(frames[start].inverse())
                targets = lattice.at(link.stops[end].floor, ride.apply(lattice.centres(sources)))
                driving = table[start, end] * (UNSEEN_RIDE if link.kind == "lift" else 1.0)
                turn = round(ride.yaw / HEADING_STEP)
                values = sources, targets, turn, driving, table[start, end]
                columns.append(np.column_stack(np.broadcast_arrays(*values))[targets >= 0])
        arcs = np.concatenate(columns)
        arcs = arcs[np.argsort(arcs[:, 0], kind="stable")]
        self._sources, self._targets, self._turns = arcs[:, :3].T.astype(np.int32)
        self._if_driving, self._if_waiting = arcs[:, 3:].T
        self._on_a_link = np.zeros(len(lattice.sites), bool)
        self._on_a_link[self._sources] = True

    def possible(self, leaves: Ints) -> bool:
        """Whether any of `leaves` is in a lift or on stairs."""
        return bool(len(self._sources)) and bool(self._on_a_link[leaves // HEADINGS].any())

    def chance(self, cell: int, waited: bool) -> float:
        """The probability that a step takes a robot in `cell` to another floor."""
        if cell < 0 or not self._on_a_link[cell]:
            return 0.0
        return 1 - float(self.arcs(np.array([cell * HEADINGS]), waited).probabilities[0])

    def arcs(self, leaves: Ints, waited: bool) -> Arcs:
        """Every way on from `leaves`, staying put included."""
        cells, headings = np.divmod(leaves, HEADINGS)
        first = np.searchsorted(self._sources, cells)
        counts = np.searchsorted(self._sources, cells, side="right") - first
        origins = np.repeat(np.arange(len(leaves)), counts)
        taken = np.arange(len(origins)) + (first - np.cumsum(counts) + counts)[origins]
        turned = (headings[origins] + self._turns[taken]) % HEADINGS
        arrivals = self._targets[taken] * HEADINGS + turned
        riding = (self._if_waiting if waited else self._if_driving)[taken]
        leaving = np.bincount(origins, riding, len(leaves))
        riding = riding / np.maximum(leaving, 1)[origins]  # where two links overlap
        return Arcs(
            np.concatenate([np.arange(len(leaves)), origins]),
            np.concatenate([leaves, arrivals], dtype=np.int32),
            np.concatenate([np.maximum(1 - leaving, 0), riding]),
        )
