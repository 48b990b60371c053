"""The report's pictures."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.training.trainer import Score
from hpomdp_localizer.views.palette import FOUND, SCAN, TEXT, UNSURE
from hpomdp_localizer.views.places import draw_floor
from hpomdp_localizer.views.report.findings import FLOOR, GONE, KEPT, NEW, RESTLESS, Changed

if TYPE_CHECKING:
    from hpomdp_localizer.grid.model import GridModel
    from hpomdp_localizer.tables.model import Model

_WIDTH = 9.0  # inches
_COLOURS = {
    NEW: FOUND,
    GONE: (0.85, 0.1, 0.45),
    KEPT: (0.55, 0.25, 0.9),
    FLOOR: (0.7, 0.9, 0.75),
    RESTLESS: (0.9, 0.8, 0.3),
}
_MOST_NAMES = 40


def likelihood(scores: Sequence[Score], chosen: int) -> Figure:
    """Training and held-out log-likelihood against the iteration."""
    figure = Figure(figsize=(_WIDTH, 3.2), layout="constrained")
    axes = figure.add_subplot(xlabel="iteration", ylabel="nats a step")
    axes.plot([score.training for score in scores], ".-", color=SCAN, label="training")
    axes.plot([score.held_out for score in scores], ".-", color=UNSURE, label="held out")
    axes.plot(chosen, scores[chosen].held_out, "o", color=TEXT, mfc="none", ms=11, label="chosen")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend()
    return figure


def floors(
    model: GridModel, path: Floats, unsure: Floats, changes: Sequence[Changed]
) -> Iterator[Figure]:
    """Each floor that was driven on, with what has changed, the path, and where it was unsure."""
    for number in np.unique(path[:, 0]).astype(int):
        floor, here = model.building.floors[number], path[path[:, 0] == number]
        figure = Figure(layout="constrained")
        axes = figure.add_subplot()
        draw_floor(axes, floor, colours=False, names=len(floor.places) <= _MOST_NAMES)
        for on, kind, points, _ in reversed(changes):
            if on == number:
                axes.plot(*points.T, "s", ms=1.5, mew=0, color=_COLOURS[kind], label=kind)
        axes.plot(*here[:, 1:3].T, ".", ms=2, color=SCAN, label="path")
        axes.plot(*unsure[unsure[:, 0] == number, 1:3].T, ".", ms=4, color=UNSURE, label="unsure")
        axes.set_title(floor.name, parse_math=False)
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.05), ncol=3, markerscale=4)
        width, height = np.abs(axes.viewLim.size)
        figure.set_size_inches(_WIDTH, np.clip(_WIDTH * height / width, 2, 12) + 1)
        yield figure


def states(model: Model, path: Floats) -> Figure:
    """How many steps the smoothed path spends in each cell: on the layout, if there is one."""
    headings = len(model.headings) or 1
    visits = np.bincount(path[:, 1].astype(int) // headings, minlength=model.n_states // headings)
    x, y, _ = model.poses[::headings].T
    figure = Figure(figsize=(_WIDTH, 5), layout="constrained")
    axes = figure.add_subplot()
    if np.isfinite(x + y).all():
        dots = axes.scatter(x, y, c=visits, marker="s", cmap="Blues", vmin=0, edgecolors="0.6")
        axes.set_aspect("equal", adjustable="datalim")
        figure.colorbar(dots, label="steps")
        return figure
    axes.stairs(visits, np.arange(len(visits) + 1) - 0.5, fill=True, color=SCAN)
    axes.set(xlabel="cell", ylabel="steps")
    if len(visits) <= _MOST_NAMES:
        axes.set_xticks(range(len(visits)), model.states[::headings], rotation=90, parse_math=False)
    return figure
