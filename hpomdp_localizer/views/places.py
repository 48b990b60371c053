"""The picture of a building's places, and of one floor as the ground of other pictures."""

from __future__ import annotations

import math
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from matplotlib.text import Text
from matplotlib.ticker import MultipleLocator
from matplotlib.transforms import Affine2D

from hpomdp_localizer.arrays import Bytes, Floats, Mask
from hpomdp_localizer.files.atomic import replacing
from hpomdp_localizer.maps.building import Building, Floor

_UNKNOWN, _FREE, _WALL = (226, 226, 226), (255, 255, 255), (40, 40, 40)
_TINTS = np.delete(colormaps["Set3"](range(12), bytes=True)[:, :3], 8, axis=0)  # without its grey
_LONGEST = 1500  # pixels along the image of a floor; a larger map is thinned out
_MOST_NAMES = 400  # the largest places; more would not be legible
# Where a name may stand, in its own widths and heights from its place's centre, nearest first.
_SHIFTS = np.array(
    sorted(
        product((0, 0.4, -0.4, 0.8, -0.8), range(-3, 4)),
        key=lambda at: math.hypot(4 * at[0], at[1]),
    )
)
_GRID_STEPS = [factor * 10.0**power for power in range(-1, 7) for factor in (1, 2, 5)]  # metres
_METRES_AN_INCH, _INCHES = 3.0, (9, 24)  # the scale of the places picture, and its longer side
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
        axes.add_artist(_Names(axes, floor))


def draw_grid(axes: Axes, metres_an_inch: float) -> None:
    """Rule the axes in round metres, finely enough to read coordinates from at this scale."""
    step = next(step for step in _GRID_STEPS if step >= metres_an_inch / 2)
    for axis, name in ((axes.xaxis, "x"), (axes.yaxis, "y")):
        axis.set_major_locator(MultipleLocator(step))
        axis.set_minor_locator(MultipleLocator(step / (4 if f"{step:g}"[0] == "2" else 5)))
        axis.set_label_text(f"{name}, m", size=8)
    axes.ticklabel_format(useOffset=False, style="plain")
    axes.tick_params(labelsize=8)
    axes.grid(which="major", color="#204a87", alpha=0.4, linewidth=0.6)
    axes.grid(which="minor", color="#204a87", alpha=0.15, linewidth=0.4)


class _Names(Artist):
    """The names of a floor's places, kept apart at whatever size the figure is drawn.

    The largest places go first. A name that does not fit at its place's centre moves aside, with a
    line to it, and one that fits nowhere near is left out.
    """

    def __init__(self, axes: Axes, floor: Floor) -> None:
        super().__init__()
        self.set_in_layout(False)
        style: dict[str, Any] = {
            "size": 7,
            "ha": "center",
            "va": "center",
            "parse_math": False,
            "in_layout": False,
        }
        line = {"arrowstyle": "-", "linewidth": 0.5, "shrinkA": 0, "shrinkB": 0}
        backing = {"boxstyle": "square,pad=0.1", "color": "white", "alpha": 0.7, "linewidth": 0}
        areas = np.bincount(floor.labels[floor.labels >= 0])
        self._axes = axes
        self._names = [
            axes.annotate(
                floor.places[place],
                floor.centres[place],
                (0, 0),
                textcoords="offset pixels",
                arrowprops=line,
                bbox=backing,
                **style,
            )
            for place in np.argsort(-areas, kind="stable")[:_MOST_NAMES]
        ]

    def draw(self, renderer: RendererBase) -> None:
        """Draws nothing, but comes before the names, and arranges them."""
        axes, gap = self._axes, 1.5 * self._axes.figure.dpi / 72
        others = set(axes.texts) - set(self._names)
        taken: Floats = np.reshape(
            [t.get_window_extent(renderer).padded(3 * gap).extents for t in others], (-1, 4)
        )
        for name in self._names:
            name.set_visible(True)
            size = np.array(Text.get_window_extent(name, renderer).size) + 2 * gap
            centres = axes.transData.transform(name.xy) + _SHIFTS * size
            boxes = np.hstack([centres - size / 2, centres + size / 2])
            overlaps: Mask = (boxes[:, None, :2] < taken[:, 2:]) & (
                boxes[:, None, 2:] > taken[:, :2]
            )
            inside = (boxes[:, :2] >= axes.bbox.min) & (boxes[:, 2:] <= axes.bbox.max)
            free = np.flatnonzero(inside.all(axis=1) & ~np.any(np.all(overlaps, axis=2), axis=1))
            name.set_visible(len(free) > 0)
            if len(free):
                name.xyann, taken = (
                    tuple(_SHIFTS[free[0]] * size),
                    np.vstack([taken, boxes[free[0]]]),
                )
                assert name.arrow_patch
                name.arrow_patch.set_visible(free[0] > 0)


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
    inches = np.clip(metres.max() / _METRES_AN_INCH, *_INCHES) * metres / metres.max()
    for axes in figure.axes:
        draw_grid(axes, metres.max() / inches.max())
    inches += (0.4 + 0.6 * columns, 1.0 * rows)
    figure.set_size_inches(*inches)
    (width, height), pad = inches, 0.65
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
