"""The floor space of a map: where a robot could be, on a grid coarse enough to work on."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from hpomdp_localizer.arrays import Floats, Ints, Mask
from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.maps.occupancy import OccupancyMap

MAX_AREA = 250_000  # square metres of free space on one floor

_STEP = 0.1  # metres; the working grid is the multiple of the map's resolution nearest to this
_NARROWEST = 0.3  # metres; what a small robot passes through
_SMALLEST = 1.0  # square metres of connected floor
_CLUTTER = 0.7  # metres; a free-standing thing no longer than this is furniture, not wall
_FARTHEST = 5.0  # metres; clearance is measured up to here
_TILE = 512  # squares
_AROUND = np.ones((3, 3), bool)


@dataclass(frozen=True, eq=False)
class FloorSpace:
    """A map's floor as squares of several pixels, with a closed border and no small furniture."""

    occupancy: OccupancyMap
    inside: Mask  # (rows, columns) the squares that are floor
    scale: int  # pixels along a square's side
    corner: tuple[int, int]  # the pixel, as (row, column), at which square (1, 1) starts

    @property
    def step(self) -> float:
        """Metres along a square's side."""
        return self.scale * self.occupancy.resolution

    def to_map(self, squares: Floats) -> Floats:
        """The centres of squares (..., 2), given as (row, column), in the map frame."""
        return self.occupancy.to_map(((squares - 0.5) * self.scale + self.corner)[..., ::-1])

    def clearance(self) -> Floats:
        """(rows, columns) metres from each square to the edge of the floor; 0 outside it."""
        clearance = np.zeros(self.inside.shape, np.float32)
        halo = int(_FARTHEST / self.step) + 1
        for top in range(0, len(clearance), _TILE):
            for left in range(0, clearance.shape[1], _TILE):
                tile = np.s_[top : top + _TILE, left : left + _TILE]
                if not self.inside[tile].any():
                    continue
                above, before = min(top, halo), min(left, halo)
                wider = self.inside[
                    top - above : top + _TILE + halo, left - before : left + _TILE + halo
                ]
                distance = np.inf if wider.all() else ndimage.distance_transform_edt(wider)
                metres = np.broadcast_to((distance - 0.5) * self.step, wider.shape)
                clearance[tile] = metres[above:, before:][:_TILE, :_TILE].clip(0, _FARTHEST)
        return clearance

    def to_pixels(self, labels: Ints) -> Ints:
        """Labels of squares as labels of the map's free pixels, spread up to the walls."""
        free = np.pad(self.occupancy.free, 1)
        pixels = np.full(free.shape, -1, np.int16)
        enlarged = labels[1:-1, 1:-1].astype(np.int16).repeat(self.scale, 0).repeat(self.scale, 1)
        window = pixels[self.corner[0] + 1 :, self.corner[1] + 1 :]
        window[: len(enlarged), : enlarged.shape[1]] = enlarged
        pixels[~free] = -1
        flat, width = pixels.ravel(), pixels.shape[1]
        left_out = np.flatnonzero(free & (pixels < 0))
        for _ in range(self.scale + 1):
            flat[left_out] = np.max([flat[left_out + way] for way in (-width, -1, 1, width)], 0)
            left_out = left_out[flat[left_out] < 0]
        return pixels[1:-1, 1:-1]


def find_floor_space(occupancy: OccupancyMap) -> FloorSpace:
    """Keep the free space that is wide and large enough for a robot, unlike rays and specks."""
    free = occupancy.free
    area = np.count_nonzero(free) * occupancy.resolution**2
    if area > MAX_AREA:
        raise HpomdpError(f"the map has {area:,.0f} m2 of free space; the limit is {MAX_AREA:,}")
    if area < _SMALLEST:
        raise _no_room()
    scale = max(round(_STEP / occupancy.resolution), 1)
    step = scale * occupancy.resolution
    rows, columns = (np.flatnonzero(free.any(axis=axis)) for axis in (1, 0))
    # Squares are aligned with the image, so that an edit at its edge does not shift them.
    top, left = rows[0] // scale * scale, columns[0] // scale * scale
    clear = np.pad(_all_free(free[top : rows[-1] + 1, left : columns[-1] + 1], scale), 1)
    clear |= _clutter(clear, _CLUTTER / step)
    inside = _large_parts(_wide_parts(clear, max(round(_NARROWEST / step), 1)), _SMALLEST / step**2)
    if not inside.any():
        raise _no_room()
    return FloorSpace(occupancy, inside, scale, (int(top), int(left)))


def _no_room() -> HpomdpError:
    return HpomdpError(
        f"the map has no room for a robot: no {_SMALLEST:g} m2 of connected free space is "
        f"{_NARROWEST:g} m wide; check its resolution, negate and free_thresh"
    )


def _all_free(free: Mask, scale: int) -> Mask:
    """The squares of `scale` pixels that are wholly free, so that no thin wall is lost."""
    for _ in range(2):
        whole = len(free) // scale * scale
        free = np.logical_and.reduce([free[row:whole:scale] for row in range(scale)]).T
    return free


def _clutter(clear: Mask, longest: float) -> Mask:
    things, _ = ndimage.label(~clear, _AROUND)
    extents = [max(side.stop - side.start for side in box) for box in ndimage.find_objects(things)]
    small = np.array([np.inf, *extents]) <= longest
    small[things[0, 0]] = False
    return small[things]


def _wide_parts(clear: Mask, width: int) -> Mask:
    return ndimage.grey_opening(clear, width)


def _large_parts(clear: Mask, smallest: float) -> Mask:
    parts, count = ndimage.label(clear)
    return (np.bincount(parts[clear], minlength=count + 1) >= smallest)[parts]
