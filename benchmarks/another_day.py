"""A building that no longer matches its map: furniture has moved, and doors are shut or open."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from drives import Drive
from scipy import ndimage

from hpomdp_localizer.maps.building import Floor
from hpomdp_localizer.maps.occupancy import FREE, OCCUPIED, OccupancyMap

SHARE = 0.2  # of the furniture, and of the doors in each way
LARGEST_FURNITURE = 2.0  # metres
WIDEST_DOOR = 1.5


def changed(floor: Floor, log: Drive, seed: int) -> tuple[OccupancyMap, Drive]:
    """The map as drawn on one day, and the drive as made on another.

    On the map, furniture stands up to 1.5 m from where the scans see it, and some doors that the
    drive finds open are drawn shut. In the scans, other doors, off the robot's path, are shut.
    """
    rng, grid = np.random.default_rng(seed), floor.map
    pixels = grid.pixels.copy()
    blobs, _ = ndimage.label(grid.occupied, np.ones((3, 3)))
    for number, box in enumerate(ndimage.find_objects(blobs), 1):
        if max(blobs[box].shape) * grid.resolution < LARGEST_FURNITURE and rng.random() < SHARE:
            at = np.argwhere(blobs[box] == number) + [side.start for side in box]
            pixels[tuple(at.T)] = FREE
            at += np.rint(rng.uniform(-1, 1, 2) / grid.resolution).astype(int)
            pixels[tuple(at.clip(0, np.array(pixels.shape) - 1).T)] = OCCUPIED

    path, shut = log.reference[:, :2], np.zeros(pixels.shape, bool)
    for door in (door for door in floor.doorways if door.width < WIDEST_DOOR):
        draw, unused = rng.random(), np.hypot(*(path - (door.x, door.y)).T).min() > door.width
        leaf = _door_leaf(floor, door)
        if draw < SHARE:
            pixels[leaf] = OCCUPIED
        elif draw < 2 * SHARE and unused:
            shut[leaf] = True
    return replace(grid, pixels=pixels), _cut_short(log, grid, shut)


def _door_leaf(floor: Floor, door) -> tuple[np.ndarray, ...]:
    """The pixels on both sides of the border between a doorway's two places."""
    reach = round(door.width / floor.map.resolution)
    corner = np.maximum(floor.map.to_pixels(np.array([door.x, door.y]))[::-1] - reach, 0).astype(
        int
    )
    labels = floor.labels[corner[0] : corner[0] + 2 * reach, corner[1] : corner[1] + 2 * reach]
    one, other = (ndimage.binary_dilation(labels == place) for place in door.places)
    return tuple((np.argwhere(one & other) + corner).T)


def _cut_short(log: Drive, grid: OccupancyMap, shut: np.ndarray) -> Drive:
    ranges = log.ranges.copy()
    bearings = log.angle_min + log.angle_increment * np.arange(ranges.shape[1])
    doors = grid.to_map(np.argwhere(shut)[:, ::-1] + 0.5)
    for scan, (x, y, yaw) in zip(ranges, log.reference, strict=True):
        near = ((doors - (x, y)) @ [1, 1j]) * np.exp(-1j * yaw)
        seen = near[abs(near) < 15, None] * np.exp(-1j * bearings)
        in_the_way = (seen.real > 0) & (abs(seen.imag) < grid.resolution)
        scan[:] = np.minimum(
            scan, np.where(in_the_way, seen.real, np.inf).min(axis=0, initial=np.inf)
        )
    return replace(log, ranges=ranges)
