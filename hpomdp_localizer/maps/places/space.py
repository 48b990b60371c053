"""The floor space of a map: where a robot could be, on a grid coarse enough to work on."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from skimage.morphology import disk

from hpomdp_localizer.arrays import Floats, Ints, Mask
from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.maps.building import MAX_AREA
from hpomdp_localizer.maps.occupancy import OccupancyMap

_STEP = 0.1  # metres; the working grid is the multiple of the map's resolution nearest to this
_NARROWEST = 0.3  # metres; what a small robot passes through
_SEEN = 0.75  # the share of a square that must be free, where the rest is unknown
_SMALLEST = 1.0  # square metres of connected floor
_PATCH = 3.0  # square metres; a smaller part needs walls round it to count as floor
_CLUTTER = 0.85  # metres; a free-standing thing no longer than this is no wall
_FURNITURE, _STOUT = 2.0, 0.5  # nor is one up to this long and at least this deep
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

    @property
    def offset(self) -> Ints:
        """The row and column of the first square, counted from the origin of the map frame."""
        origin = self.occupancy.to_pixels(np.zeros(2))[::-1]
        return np.rint((self.corner - origin) / self.scale + 0.01).astype(int)

    def to_map(self, squares: Floats) -> Floats:
        """The centres of squares (..., 2), given as (row, column), in the map frame."""
        return self.occupancy.to_map(((squares - 0.5) * self.scale + self.corner)[..., ::-1])

    def clearance(self) -> Floats:
        """(rows, columns) metres from each square to the edge of the floor; 0 outside it."""
        rows, columns = self.inside.shape
        clearance = np.zeros((rows, columns), np.float32)
        halo = int(_FARTHEST / self.step) + 1
        for top in range(0, rows, _TILE):
            for left in range(0, columns, _TILE):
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
        flat, width = pixels.ravel(), len(pixels[0])
        left_out = np.flatnonzero(free & (pixels < 0))
        for _ in range(2 * self.scale):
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
    window = np.s_[top : rows[-1] + 1, left : columns[-1] + 1]
    walls = _count(occupancy.occupied[window], scale) > 0
    clear = ~walls & (_count(free[window], scale) >= _SEEN * scale**2)
    clear |= _clutter(clear, step)
    robot = disk(round((_NARROWEST / step - 1) / 2))
    wide = ndimage.grey_opening(clear, footprint=robot, mode="constant")
    inside = _real_parts(wide, walls, step)
    if not inside.any():
        raise _no_room()
    return FloorSpace(occupancy, inside, scale, (int(top), int(left)))


def _no_room() -> HpomdpError:
    return HpomdpError(
        f"the map has no room for a robot: no {_SMALLEST:g} m2 of connected free space is "
        f"{_NARROWEST:g} m wide; check its resolution, negate and free_thresh"
    )


def _count(mask: Mask, scale: int) -> Ints:
    """How many pixels of `mask` each square holds, within a border of empty squares."""
    rows, columns = (side // scale for side in mask.shape)
    counts = np.zeros((rows + 2, columns + 2), np.int16)
    for row, column in np.ndindex(scale, scale):
        counts[1:-1, 1:-1] += mask[row::scale, column::scale][:rows, :columns]
    return counts


def _clutter(clear: Mask, step: float) -> Mask:
    """The free-standing things that are too short, or too stout, to be a piece of wall."""
    things, count = ndimage.label(~clear, _AROUND)
    boxes = ndimage.find_objects(things)
    small = np.zeros(count + 1, bool)
    for number, box in enumerate(boxes[1:], 2):  # the first is the outside
        extent = max(side.stop - side.start for side in box) * step
        if extent <= _CLUTTER:
            small[number] = True
        elif extent <= _FURNITURE:
            points = np.argwhere(things[box] == number) * step
            small[number] = 12 * np.linalg.eigvalsh(np.cov(points.T))[0] >= _STOUT**2
    return small[things]


def _real_parts(clear: Mask, walls: Mask, step: float) -> Mask:
    """The connected parts that hold a robot, without the patches that stray rays leave."""
    parts, count = ndimage.label(clear)
    areas = np.bincount(parts[clear], minlength=count + 1) * step**2
    rim = clear & ~ndimage.minimum_filter(clear, 3)
    walled = rim & ndimage.maximum_filter(walls, 5)
    rims, walled_rims = (np.bincount(parts[mask], minlength=count + 1) for mask in (rim, walled))
    plausible = (areas >= min(_PATCH, float(areas.max()))) | (walled_rims > rims / 2)
    return (plausible & (areas >= _SMALLEST))[parts]
