"""Lifts and stairs: the transitions between floors."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hpomdp_localizer.arrays import Floats, Ints
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.grid.lattice import HEADING_STEP, HEADINGS, Lattice
from hpomdp_localizer.grid.least_squares import Triple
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


def _if_driving(link: Link) -> float:
    return UNSEEN_RIDE if link.kind == "lift" else 1.0


class Trip(NamedTuple):
    """A ride from one stop to another."""

    floor: int  # where it ends
    motion: Pose  # the first floor's grid frame, as seen from that of the second
    probability: float


class _Stop(NamedTuple):
    link: Link
    centre: tuple[float, float]  # in its floor's grid frame
    trips: list[Trip]  # for a robot that waits there


class Rides:
    """The trips from each stop of each link, for a pose and as arcs between cells."""

    def __init__(self, building: Building, lattice: Lattice, tables: Sequence[Floats]):
        self._origins = [floor.map.origin for floor in building.floors]
        self._stops: list[list[_Stop]] = [[] for _ in building.floors]
        self.widest_cabin = 2 * max((link.radius for link in building.links), default=0.0)
        columns = [np.empty((0, 5))]
        for link, table in zip(building.links, tables, strict=True):
            frames = [self._origins[floor].to(pose) for floor, pose in link.stops]
            for start, (floor, _) in enumerate(link.stops):
                back = frames[start].inverse()
                trips = [
                    Trip(stop.floor, frames[end].compose(back), float(table[start, end]))
                    for end, stop in enumerate(link.stops)
                    if end != start
                ]
                self._stops[floor].append(_Stop(link, frames[start][:2], trips))
                sources = lattice.near(floor, *frames[start][:2], link.radius)
                for end, motion, waiting in trips:
                    targets = lattice.at(end, motion.apply(lattice.centres(sources)))
                    turn = round(motion.yaw / HEADING_STEP)
                    values = sources, targets, turn, waiting * _if_driving(link), waiting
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

    def trips(self, floor: int, pose: Triple, waited: bool) -> list[Trip]:
        """Those that a robot at a pose of a floor's grid frame may make in one step."""
        return [
            trip if waited else trip._replace(probability=trip.probability * _if_driving(stop.link))
            for stop in self._stops_at(floor, pose)
            for trip in stop.trips
        ]

    def in_lift(self, floor: int, pose: Triple) -> bool:
        """Whether a pose of a floor's grid frame is in a cabin."""
        return any(stop.link.kind == "lift" for stop in self._stops_at(floor, pose))

    def nearest(self, floor: int, pose: Triple, end: int) -> Pose:
        """The motion of the nearest trip to the floor `end`. With none, the map frames coincide."""
        stops = sorted(self._stops[floor], key=lambda stop: math.dist(stop.centre, pose[:2]))
        motions = (trip.motion for stop in stops for trip in stop.trips if trip.floor == end)
        return next(motions, self._origins[end].to(self._origins[floor]))

    def _stops_at(self, floor: int, pose: Triple) -> list[_Stop]:
        return [s for s in self._stops[floor] if math.dist(s.centre, pose[:2]) <= s.link.radius]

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
