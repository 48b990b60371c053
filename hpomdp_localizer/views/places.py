"""The picture of a building's places, and of one floor as the ground of other pictures."""

from __future__ import annotations

import math
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from matplotlib.transforms import Affine2D

from hpomdp_localizer.arrays import Bytes, Mask
from hpomdp_localizer.files.atomic import replacing
from hpomdp_localizer.maps.building import Building, Floor

_UNKNOWN, _FREE, _WALL = (226, 226, 226), (255, 255, 255), (40, 40, 40)
_TINTS = np.delete(colormaps["Set3"](range(12), bytes=True)[:, :3], 8, axis=0)  # without its grey
_LONGEST = 1500  # pixels along the image of a floor; a larger map is thinned out
_MOST_NAMES = 200  # the largest places; more would not be legible
_DPI = 120


def draw_floor(axes: Axes, floor: Floor, *, colours: bool = True, names: bool = True) -> None:
    """Draw a floor's map in the map frame, in metres, and fit the axes to its places."""
    window, stride = _window(floor.labels >= 0, round(1 / floor.map.resolution))
    image = _image(floor, window, stride, colours)
    bottom, left = window[0].start, window[1].start
    top, right = bottom + image.shape[0] * stride, left + image.shape[1] * stride
    x, y, yaw = floor.map.origin
    to_map = Affine2D().scale(floor.map.resolution).rotate(yaw).translate(x, y)
    extent = left, right, bottom, top
    axes.imshow(image, origin="lower", extent=extent, transform=to_map + axes.transData, zorder=0)
    corners = to_map.transform([(left, bottom), (left, top), (right, bottom), (right, top)])
    (west, south), (east, north) = corners.min(axis=0), corners.max(axis=0)
    axes.set(xlim=(west, east), ylim=(south, north), aspect="equal")
    axes.set_facecolor(tuple(np.divide(_UNKNOWN, 255)))
    if names:
        areas = np.bincount(floor.labels[floor.labels >= 0])
        for place in np.argsort(-areas)[:_MOST_NAMES]:
            x, y = floor.centres[place]
            name = floor.places[place]
            axes.text(x, y, name, size=7, ha="center", va="center", parse_math=False, clip_on=True)


def save_places(building: Building, path: str | Path) -> None:
    """Save a picture of every floor's places and doorways, with the lifts and stairs."""
    columns = math.ceil(math.sqrt(len(building.floors)))
    rows = math.ceil(len(building.floors) / columns)
    figure = Figure()
    for number, floor in enumerate(building.floors):
        axes = figure.add_subplot(rows, columns, number + 1)
        draw_floor(axes, floor)
        axes.plot([d.x for d in floor.doorways], [d.y for d in floor.doorways], "r.", markersize=4)
        axes.set_title(floor.name, parse_math=False)
    for link in building.links:
        style = "solid" if link.kind == "lift" else "dashed"
        for stop in link.stops:
            circle = Circle(stop.pose[:2], link.radius, fill=False, color="navy", linestyle=style)
            figure.axes[stop.floor].add_patch(circle)
    metres = np.max([np.abs(axes.viewLim.size) for axes in figure.axes], axis=0) * (columns, rows)
    inches = np.clip(metres.max() / 4, 9, 13) * metres / metres.max() + (1, 0.8 * rows)
    figure.set_size_inches(*inches)
    (width, height), pad = inches, 0.55
    figure.subplots_adjust(pad / width, pad / height, 1 - 0.2 / width, 1 - 0.4 / height, 0.1, 0.2)
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=_DPI)


def _window(shown: Mask, margin: int) -> tuple[tuple[slice, slice], int]:
    """The part of the map that holds `shown`, and the stride that keeps its image small."""
    rows, columns = (
        slice(max(used[0] - margin, 0), used[-1] + 1 + margin)
        for used in (np.flatnonzero(shown.any(axis=axis)) for axis in (1, 0))
    )
    return (rows, columns), math.ceil(max(shown[rows, columns].shape) / _LONGEST)


def _image(floor: Floor, window: tuple[slice, slice], stride: int, colours: bool) -> Bytes:
    labels = floor.labels[window][::stride, ::stride]
    image = np.full((*labels.shape, 3), _UNKNOWN, np.uint8)
    image[floor.map.free[window][::stride, ::stride]] = _FREE
    if colours:
        image[labels >= 0] = _tints(floor)[labels[labels >= 0]]
    rows, columns = np.nonzero(floor.map.occupied[window])
    image[rows // stride, columns // stride] = _WALL
    return image


def _tints(floor: Floor) -> Bytes:
    """(places, 3) a colour for each place, unlike those of the places that it opens into."""
    chosen = np.arange(len(floor.places)) % len(_TINTS)
    earlier: dict[int, list[int]] = {}
    for (low, high), *_ in floor.doorways:
        earlier.setdefault(high, []).append(low)
    for place, neighbours in sorted(earlier.items()):
        unused = np.setdiff1d(range(len(_TINTS)), chosen[neighbours])
        if len(unused):
            chosen[place] = unused[place % len(unused)]
    return _TINTS[chosen]
