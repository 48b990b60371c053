"""One floor as the simulator knows it: what stops a beam, and where a robot can drive."""

from __future__ import annotations

from functools import cached_property, lru_cache

import numpy as np
from scipy import ndimage

from hpomdp_localizer.arrays import Floats, Ints
from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.maps.occupancy import OccupancyMap
from hpomdp_localizer.sim.rays import cast_rays

ROBOT_RADIUS = 0.15  # metres; the robot stops this far from anything
_ROUTE_CLEARANCE = 0.28  # metres that a route keeps at least
_COMFORTABLE = 0.7  # metres that a route keeps where it can
_ROUTE_STEP = 0.1  # metres between a route's points
_SHORTEST_TRIP = 0.09  # metres; a robot is as good as at any nearer goal


class Terrain:
    """Geometric questions about one map. Points are in the map frame."""

    def __init__(self, occupancy: OccupancyMap) -> None:
        self.map = occupancy
        self._occupied = occupancy.occupied
        distance = ndimage.distance_transform_edt(np.pad(occupancy.free, 1))[1:-1, 1:-1]
        self._clearance = (distance * occupancy.resolution).astype(np.float32)
        self._stride = max(round(_ROUTE_STEP / occupancy.resolution), 1)  # pixels between nodes

    def clearance(self, x: float, y: float) -> float:
        """Metres from a point to the nearest pixel that is not free."""
        pixel = self.map.pixel_at(x, y)
        return 0.0 if pixel is None else float(self._clearance[pixel])

    def ranges(self, starts: Floats, bearings: Floats, reach: float) -> Floats:
        """(beams,) metres from `starts`, (beams, 2), to a surface, or inf beyond about `reach`."""
        pixels, angles = self.map.to_pixels(starts), bearings - self.map.origin.yaw
        resolution = self.map.resolution
        return cast_rays(self._occupied, pixels, angles, reach / resolution) * resolution

    @cached_property
    def open_points(self) -> Floats:
        """(points, 2) spots with room to spare, in the largest part that a robot can drive."""
        return self._roomy_points(np.bincount(self._parts[self._parts > 0]).argmax())

    def destinations(self, x: float, y: float) -> Floats:
        """(points, 2) spots to which a robot can drive from a point, some of them a trip away."""
        try:
            part = self._parts[self._node_near(np.array([x, y]))]
        except ValueError as error:
            raise HpomdpError(f"no route passes {x:.2f}, {y:.2f}") from error
        points = self._roomy_points(part)
        if np.hypot(*(points - (x, y)).T).max() < _SHORTEST_TRIP:  # a small room has one such spot
            points = self._points(np.argwhere(self._parts == part))
        if np.hypot(*(points - (x, y)).T).max() < _SHORTEST_TRIP:
            raise HpomdpError(f"the simulated robot has no room to drive at {x:.2f}, {y:.2f}")
        return points

    def route(self, start: Floats, goal: Floats) -> Floats:
        """(points, 2) a way from `start` to `goal` that keeps clear of the walls."""
        from skimage.graph import route_through_array

        clearance = self._node_clearance
        crowding = np.maximum(1 - clearance / _COMFORTABLE, 0)
        costs = np.where(clearance >= _ROUTE_CLEARANCE, 1 + 20 * crowding**2, np.inf)
        try:
            nodes, _ = route_through_array(costs, self._node_near(start), self._node_near(goal))
        except ValueError as error:
            raise HpomdpError(f"no route from {start.round(2)} to {goal.round(2)}") from error
        return np.vstack([self._points(np.array(nodes)), goal])

    @property
    def _node_clearance(self) -> Floats:
        return self._clearance[:: self._stride, :: self._stride]

    @cached_property
    def _parts(self) -> Ints:
        """For each node, the number of the part within which a robot can drive, or 0."""
        parts, count = ndimage.label(self._node_clearance >= _ROUTE_CLEARANCE)
        if not count:
            raise HpomdpError("the map has no room for the simulated robot")
        return parts

    def _roomy_points(self, part: int | np.integer) -> Floats:
        clearance = self._node_clearance * (self._parts == part)
        return self._points(np.argwhere(clearance >= min(clearance.max(), 0.5)))

    def _points(self, nodes: np.ndarray) -> Floats:
        return self.map.to_map(nodes[:, ::-1] * self._stride + 0.5)

    def _node_near(self, point: Floats) -> tuple[int, int]:
        if self.clearance(*point) < ROBOT_RADIUS:
            raise ValueError("the robot does not fit there")
        nodes = np.argwhere(self._node_clearance >= _ROUTE_CLEARANCE)
        distances = np.hypot(*(self._points(nodes) - point).T)
        if distances.min() > _ROUTE_CLEARANCE + self.map.resolution:
            raise ValueError("no route passes there")
        return tuple(nodes[distances.argmin()])


@lru_cache(maxsize=4)
def terrain_of(occupancy: OccupancyMap) -> Terrain:
    """The terrain of a map, shared by the simulators that run on it."""
    return Terrain(occupancy)
