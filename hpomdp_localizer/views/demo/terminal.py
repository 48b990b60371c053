"""The demo as text: a live map on a terminal, and a line for each change anywhere else."""

from __future__ import annotations

import shutil
import sys

import click
import numpy as np

from hpomdp_localizer.arrays import Floats, Ints
from hpomdp_localizer.maps.building import Floor
from hpomdp_localizer.views.demo.moment import Moment

_WALL, _ROBOT = click.style("#", dim=True), click.style("@", fg="blue", bold=True)
_BELIEF = np.array([click.style(mark, fg="red") for mark in ".:oO"], object)
_LEGEND = f"{_ROBOT} the robot   {''.join(_BELIEF)} where the localiser believes it is"
_TALLNESS = 2  # a character's height over its width


class Terminal:
    """Shows moments on one floor."""

    def __init__(self, floor: Floor) -> None:
        self._floor = floor
        self._live = sys.stdout.isatty()
        self._lines_drawn = 0
        self._last: tuple[str, bool] | None = None
        columns, rows = shutil.get_terminal_size()
        self._width = columns - 1
        walls = floor.map.to_map(np.argwhere(floor.map.occupied)[:, ::-1] + 0.5)
        inside = floor.map.to_map(np.argwhere(floor.labels >= 0)[:, ::-1] + 0.5)
        self._corner = np.array([inside[:, 0].min(), inside[:, 1].max()])
        spans = np.ptp(inside, axis=0) / (1, _TALLNESS)
        metres = (spans / np.maximum((min(columns, 110) - 2, rows - 7), 1)).max()
        self._pitch = metres * np.array([1, -_TALLNESS])
        self._size = np.rint(spans / metres).astype(int) + 1
        self._ground = np.full(self._size[::-1], " ", object)
        self._ground[self._characters(walls)] = _WALL

    def show(self, moment: Moment) -> None:
        """Draw `moment` over the one before."""
        if self._live:
            lines = [*self.picture(moment), _LEGEND, moment.caption, self._summary(moment)]
            rewind = f"\x1b[{self._lines_drawn}F" if self._lines_drawn else ""
            click.echo(rewind + "".join(f"{line}\x1b[K\n" for line in lines), nl=False)
            self._lines_drawn = len(lines)
        elif (moment.caption, moment.localized) != self._last:
            if self._last is None or self._last[0] != moment.caption:
                click.echo(moment.caption)
            click.echo(self._summary(moment))
        self._last = moment.caption, moment.localized

    def picture(self, moment: Moment) -> list[str]:
        """The floor with the belief and the robot on it, from north to south."""
        canvas = self._ground.copy()
        points, strengths = moment.cells_on(self._floor)
        canvas[self._characters(points)] = _BELIEF[
            np.ceil(strengths * len(_BELIEF)).astype(int) - 1
        ]
        canvas[self._characters(np.array([moment.truth.pose[:2]]))] = _ROBOT
        return ["".join(row) for row in canvas]

    def _summary(self, moment: Moment) -> str:
        places = list(moment.places_on(self._floor).items())[:3]
        shares = ", ".join(f"{name} {share:.0%}" for name, share in places if share >= 0.005)
        line = f"{moment.truth.time:6.1f} s  {moment.status}  {shares}"[: self._width]
        return click.style(line, fg="green" if moment.localized else "yellow")

    def _characters(self, points: Floats) -> tuple[Ints, Ints]:
        """The rows and columns of (n, 2) points; those outside are on the border."""
        columns, rows = np.rint((points - self._corner) / self._pitch).clip(0, self._size - 1).T
        return rows.astype(int), columns.astype(int)
