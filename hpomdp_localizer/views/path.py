"""The picture of a replayed path."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hpomdp_localizer.arrays import Floats, Mask
from hpomdp_localizer.io.pose_files import Row
from hpomdp_localizer.maps.building import Building
from hpomdp_localizer.views.places import draw_floor

_FOUND, _SEARCHING = "#0b5cad", "#c2185b"
_LEAP = 3.0  # metres: estimates further apart are not joined
_INCHES = 8.0  # the longer side of one floor
_MOST_PANELS_ACROSS = 2  # at full size; more share that width


def save_path(path: Path, rows: Sequence[Row], ground: Building | Floats, title: str) -> None:
    """Draw the path on each floor it visits, or among a written model's (cells, 2+) positions."""
    points = np.array([row.pose[:2] for row in rows])
    localized = np.array([row.localized for row in rows])
    figure = Figure()
    if isinstance(ground, Building):
        on = np.array([row.place.partition("/")[0] for row in rows])
        floors = [floor for floor in ground.floors if floor.name in on] or list(ground.floors[:1])
        columns = math.ceil(math.sqrt(len(floors)))
        for number, floor in enumerate(floors):
            axes = figure.add_subplot(math.ceil(len(floors) / columns), columns, number + 1)
            draw_floor(axes, floor)
            axes.set_title(floor.name, parse_math=False)
            _draw_path(axes, points, localized, on == floor.name)
    else:
        axes = figure.add_subplot()
        axes.plot(ground[:, 0], ground[:, 1], "s", color="0.85", markersize=9)
        axes.set_aspect("equal", adjustable="datalim")
        _draw_path(axes, points, localized, np.ones(len(rows), bool))
    figure.suptitle(title, parse_math=False)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="lower center", ncol=3)
    _fit(figure)
    figure.savefig(path, dpi=130)


def _draw_path(axes: Axes, points: Floats, localized: Mask, here: Mask) -> None:
    """A line where the robot was localized, dots where it was not, and a ring at the end."""
    line = np.where((localized & here)[:, None], points, np.nan)
    leaps = np.flatnonzero(np.hypot(*np.diff(line, axis=0).T) > _LEAP) + 1
    line = np.insert(line, leaps, np.nan, axis=0)
    axes.plot(*points[here & ~localized].T, ".", color=_SEARCHING, ms=4, label="not localized")
    axes.plot(*line.T, ".-", color=_FOUND, linewidth=1.5, ms=2, label="localized")
    axes.plot(*points[-1:][here[-1:]].T, "o", color="black", mfc="none", ms=10, label="end")
    axes.set(xlabel="x, m", ylabel="y, m")


def _fit(figure: Figure) -> None:
    """Shape the figure like its floors, with a strip for the legend."""
    metres = np.max([np.abs(axes.viewLim.size) for axes in figure.axes], axis=0)
    columns = math.ceil(math.sqrt(len(figure.axes)))
    panels = np.array([columns, math.ceil(len(figure.axes) / columns)])
    shape = np.maximum(metres / metres.max(), 0.4) * panels
    width, height = _INCHES * shape * min(1, _MOST_PANELS_ACROSS / columns) + (0.6, 1.4)
    figure.set_size_inches(width, height)
    figure.tight_layout(rect=(0, 0.45 / height, 1, 1))
