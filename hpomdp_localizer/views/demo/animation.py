"""The demo as an animated GIF."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import EllipseCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.transforms import Affine2D
from PIL import Image

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.behaviors.search import Surroundings
from hpomdp_localizer.maps.building import Floor
from hpomdp_localizer.sim.simulator import Snapshot
from hpomdp_localizer.views import palette
from hpomdp_localizer.views.demo.moment import Moment
from hpomdp_localizer.views.places import draw_floor

_INCHES, _DPI = (9.6, 5.0), 100
_BARS = 6
_HEAT = LinearSegmentedColormap.from_list("belief", ["#ffd98a", "#f07828", "#b4142d"])
_PLACE_TINT, _PLACE_PIXELS = (255, 214, 120), 1000  # their colour, and most pixels across
_RING: dict[str, Any] = {"markeredgewidth": 2.2, "fillstyle": "none"}
_CELL = 0.36  # metres across a cell's disc, so that neighbours touch
_SEARCHING, _TRACKING, _PAUSE = 350, 120, 1400  # milliseconds a frame


def save_animation(floor: Floor, moments: Sequence[Moment], path: Path) -> None:
    """One frame a moment. It lingers on the search, and pauses where the story turns."""
    scene = _Scene(floor)
    frames = [scene.draw(moment) for moment in moments]
    # With one palette and no dithering, only the pixels that change are stored.
    sample = np.vstack([np.asarray(frame)[::4, ::4] for frame in frames[:: len(frames) // 12 + 1]])
    colours = Image.fromarray(sample).quantize(255)
    undithered = getattr(Image, "Dither", Image).NONE  # Pillow 9.0 has no such class
    first, *rest = (frame.quantize(palette=colours, dither=undithered) for frame in frames)
    durations = [_TRACKING if moment.localized else _SEARCHING for moment in moments]
    for number, moment in enumerate(moments):
        if number in (0, len(moments) - 1) or moment.caption != moments[number - 1].caption:
            durations[number] = _PAUSE
    first.save(path, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)


class _Scene:
    """The floor is drawn once, and each moment over a copy of it."""

    def __init__(self, floor: Floor) -> None:
        self._floor = floor
        self._figure = figure = Figure(_INCHES, _DPI, facecolor="white")
        self._canvas = FigureCanvasAgg(figure)
        self._map = figure.add_axes((0.01, 0.015, 0.75, 0.89))
        self._chart = figure.add_axes((0.775, 0.32, 0.21, 0.52), xlim=(0, 1), ylim=(_BARS, 0))
        draw_floor(self._map, floor, colours=False, names=False)
        self._map.set_autoscale_on(False)
        self._map.set_axis_off()
        self._chart.set_axis_off()
        self._chart.set_title("Likeliest places", loc="left", size=11, color=palette.WALL, pad=8)
        self._chart.barh(np.arange(_BARS) + 0.65, 1, height=0.3, color="#eef0f2")
        self._add_legend()
        self._canvas.draw()
        self._background = self._canvas.copy_from_bbox(figure.bbox)

    def draw(self, moment: Moment) -> Image.Image:
        self._canvas.restore_region(self._background)
        colour = palette.FOUND if moment.localized else palette.UNSURE
        for artist in (
            self._places(moment),
            self._cells(moment),
            *self._robot(moment),
            *self._bars(moment, colour),
            *self._headline(moment, colour),
        ):
            self._figure.draw_artist(artist)
            artist.remove()
        return Image.fromarray(np.asarray(self._canvas.buffer_rgba())).convert("RGB")

    def _add_legend(self) -> None:
        plot = self._map.plot
        plot([], "o", color=palette.TEXT, markersize=8, label="the real robot")
        plot([], "o", color=palette.SCAN, markersize=4, label="its scan")
        plot([], "s", color="#ffe7b0", markersize=11, label="belief over places")
        plot([], "o", color=_HEAT(0.7), markersize=9, label="belief over cells")
        plot([], "o", color=palette.FOUND, markersize=11, **_RING, label="trusted pose")
        self._figure.legend(loc=(0.765, 0.04), frameon=False, labelcolor=palette.WALL)

    def _places(self, moment: Moment) -> Artist:
        shares, floor = moment.places_on(self._floor), self._floor
        tints = np.zeros((len(floor.places) + 1, 4), np.uint8)  # the last is for no place
        tints[:-1, :3] = _PLACE_TINT
        tints[:-1, 3] = [150 * shares.get(name, 0) ** 0.4 for name in floor.places]
        stride = max(floor.labels.shape) // _PLACE_PIXELS + 1
        image = tints[floor.labels[::stride, ::stride]]
        x, y, yaw = floor.map.origin
        to_map = Affine2D().scale(floor.map.resolution * stride).rotate(yaw).translate(x, y)
        return self._map.imshow(
            image,
            origin="lower",
            extent=(0, image.shape[1], 0, image.shape[0]),
            transform=to_map + self._map.transData,
            interpolation="nearest",
        )

    def _cells(self, moment: Moment) -> Artist:
        points, strengths = moment.cells_on(self._floor)
        discs = EllipseCollection(
            _CELL, _CELL, 0, units="xy", offsets=points, offset_transform=self._map.transData
        )
        discs.set(array=strengths, cmap=_HEAT, norm=Normalize(0, 1))
        return self._map.add_collection(discs, autolim=False)

    def _robot(self, moment: Moment) -> list[Artist]:
        pose, plot = moment.truth.pose, self._map.plot
        heading = pose.apply(np.array([[0, 0], [0.55, 0]]))
        artists = [
            *plot(*_hits(moment.truth).T, "o", color=palette.SCAN, markersize=2.2),
            *plot(*heading.T, "o-", color=palette.TEXT, markersize=7, markevery=[0], linewidth=2),
        ]
        if moment.localized:
            artists += plot(*moment.pose[:2], "o", color=palette.FOUND, markersize=24, **_RING)
        return [*artists]

    def _bars(self, moment: Moment, colour: palette.Colour) -> list[Artist]:
        artists: list[Artist] = []
        for row, (name, share) in enumerate(list(moment.places_on(self._floor).items())[:_BARS]):
            if share >= 0.005:
                artists += [
                    self._chart.add_artist(
                        Rectangle((0, row + 0.5), share, 0.3, color=colour, lw=0)
                    ),
                    self._chart.text(0, row + 0.4, name, color=palette.TEXT, parse_math=False),
                    self._chart.text(1, row + 0.4, f"{share:.0%}", color=palette.TEXT, ha="right"),
                ]
        return artists

    def _headline(self, moment: Moment, colour: palette.Colour) -> list[Artist]:
        badge = {"boxstyle": "round,pad=0.35", "facecolor": colour, "linewidth": 0}
        write = self._figure.text
        return [
            write(0.02, 0.935, moment.caption, size=14, weight="bold", color=palette.TEXT),
            write(0.782, 0.935, moment.status, size=12, weight="bold", color="white", bbox=badge),
            write(0.985, 0.935, f"{moment.truth.time:.0f} s", size=12, ha="right", color="grey"),
        ]


def _hits(truth: Snapshot) -> Floats:
    """(n, 2) where the beams really ended, in the map frame."""
    return truth.pose.apply(Surroundings.of([truth.scan]).obstacles)
