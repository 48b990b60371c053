"""What an operator wants of learning on a map: what changed, where it was unsure, what to fix."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from hpomdp_localizer.arrays import Floats, Ints
from hpomdp_localizer.geometry import Pose, wrap
from hpomdp_localizer.maps import history
from hpomdp_localizer.maps.history import CLEAR, LASTING, SOLID, UNSEEN
from hpomdp_localizer.views.report.listing import MOST_ROWS, Listing, largest

if TYPE_CHECKING:
    from hpomdp_localizer.grid.model import GridModel
    from hpomdp_localizer.inference.tally import Tally

NEW, GONE, FLOOR, RESTLESS = "new surface", "surface gone", "new floor", "things come and go"
KEPT = "seen through, but kept"
_GAP = 0.25  # metres between two changes
_LEAST_LENGTH = 0.4  # metres, for a change to be worth listing
_LEAST_SCALE, _LEAST_VEER = 0.02, 0.01  # errors of the odometry that are worth mending
_FAULTS = {
    "bad_odometry": "the wheels and the scans disagreed: look for slip, or odometry that froze",
    "frozen_lidar": "the lidar repeated its last scan while the robot moved: look at its driver",
    "reversed_mount": "the scans moved against the wheels: the lidar's yaw in TF is wrong",
}


class Changed(NamedTuple):
    """The pixels of one floor that differ in one way from the map with which learning began."""

    floor: int
    kind: str
    points: Floats  # (n, 2) in the map frame
    visits: Ints  # (n,) in a row that saw it so; 0 where it has been drawn into the map


def changed(start: GridModel, model: GridModel) -> Iterator[Changed]:
    """Each kind of change on each floor."""
    for number, floor in enumerate(model.building.floors):
        grid, old, listed = floor.map, start.building.floors[number].map, model.histories[number]
        row, column = np.rint(grid.to_pixels(np.array(old.origin[:2]))[::-1]).astype(int)
        before = np.full(grid.pixels.shape, UNSEEN)
        before[row:, column:][: len(old.pixels), : old.pixels.shape[1]] = history.states(old)
        image, restless = history.unfolded(grid, listed), np.zeros(before.shape, bool)
        restless[listed[:, 0], listed[:, 1]] = history.is_restless(grid, listed)
        now, drawn = image & 3, history.states(grid)
        masks = {
            NEW: (now == SOLID) & (before != SOLID) & ~restless,
            GONE: (drawn == CLEAR) & (now == CLEAR) & (before == SOLID) & ~restless,
            KEPT: (drawn == SOLID) & (now == CLEAR) & ~restless,
            FLOOR: (now == CLEAR) & (before == UNSEEN) & ~restless & (floor.labels >= 0),
            RESTLESS: restless,
        }
        for kind, mask in masks.items():
            points = grid.to_map(np.argwhere(mask)[:, ::-1] + 0.5)
            yield Changed(number, kind, points, history.streaks(image[mask]) * (now != drawn)[mask])


def changes(model: GridModel, found: list[Changed]) -> Listing:
    """The largest, each with what the exported map makes of it."""
    rows, lengths = [], []
    for floor, kind, points, visits in (each for each in found if each.kind != KEPT):
        for run in history.connected(points, 4 * _GAP if kind == RESTLESS else _GAP):
            (length, width), (x, y) = history.extents(points[run]), points[run].mean(axis=0)
            if length > _LEAST_LENGTH:
                state = "no" if kind == RESTLESS else _drawn(kind, int(np.median(visits[run])))
                place, size = model.place_near(floor, Pose(x, y)), f"{length:.1f} x {width:.1f}"
                rows.append((place, kind, f"{x:.1f}", f"{y:.1f}", size, state))
                lengths.append(length)
    headings = "In or near", "Change", "x, m", "y, m", "Size, m", "In the exported map"
    return Listing("Largest changes", headings, [rows[at] for at in largest(np.array(lengths))])


def kept(model: GridModel, found: list[Changed]) -> Listing:
    """The longest surfaces that rays pass through, and the exported map still has."""
    rows, lengths = [], []
    for floor, _, points, visits in (each for each in found if each.kind == KEPT):
        for run in history.connected(points, _GAP):
            (length, _), middle = history.extents(points[run]), Pose(*points[run].mean(axis=0))
            spans = (f"{axis.min():.2f} to {axis.max():.2f}" for axis in points[run].T)
            rows.append((model.place_near(floor, middle), *spans, f"{np.median(visits[run]):.0f}"))
            lengths.append(length)
    headings = "In or near", "x, m", "y, m", "Visits in a row"
    longest = largest(np.array(lengths), _LEAST_LENGTH)
    return Listing("Seen through, but kept", headings, [rows[at] for at in longest])


def _drawn(kind: str, visits: int) -> str:
    if visits >= LASTING:
        return "no: it may be parked" if kind == NEW else f"no: not driven on in {LASTING} visits"
    return f"not yet: seen on {visits} of {LASTING} visits" if visits else "yes"


def unsure(model: GridModel, tally: Tally) -> Listing:
    """The places with the most steps at which the robot was not localized, or only vaguely."""
    places = defaultdict(list)
    for floor, x, y, lost in tally.sample("unsure").tolist():
        places[model.place_near(int(floor), Pose(x, y))].append((x, y, lost))
    rows = []
    for place, steps in sorted(places.items(), key=lambda item: -len(item[1])):
        (x, y, _), lost = np.median(steps, axis=0), int(sum(step[2] for step in steps))
        rows.append((place, f"{x:.1f}", f"{y:.1f}", str(lost), str(len(steps) - lost)))
    headings = "In or from", "x, m", "y, m", "Not localized", "Localized, but not to 0.3 m"
    return Listing("Steps of about 0.35 m, before learning", headings, rows[:MOST_ROWS])


def fixes(model: GridModel, tally: Tally) -> Iterator[str]:
    """A sentence for each thing on the robot that is worth mending."""
    for name, (given, true, delay, upside_down) in model.calibrations.items():
        sensor = f"The sensor {name!r}" if name else "The lidar"
        if true != given:
            metres, degrees = (
                math.dist(given[:2], true[:2]),
                math.degrees(wrap(true.yaw - given.yaw)),
            )
            x, y, yaw = np.round(true, 4) + 0.0  # no minus sign on a zero
            roll = f"{math.pi:.4f}" if upside_down else "0"
            yield (
                f"{sensor} sits {100 * metres:.1f} cm and {degrees:+.1f} degrees from where TF "
                "has it. In the robot's description, give its joint from the base "
                f'<origin xyz="{x:.4f} {y:.4f} Z" rpy="{roll} 0 {yaw:.4f}"/>, '
                "with its height for Z. The model corrects the old mount, and only that."
            )
        if delay:
            yield (
                f"{sensor} stamps its scans {1000 * abs(delay):.0f} ms too "
                f"{'late' if delay > 0 else 'early'} for the odometry, which the model corrects. "
                f"If you add {-delay:+.3f} s to the stamps in its driver, learn again."
            )
    scale, veer = model.motion.scale, model.motion.veer
    if abs(scale - 1) > _LEAST_SCALE:
        yield (
            f"The odometry reports {scale:.3f} m for each metre, which the model corrects. "
            f"If you multiply the wheel radius by {1 / scale:.3f}, learn again."
        )
    if abs(veer) > _LEAST_VEER:
        yield (
            f"The odometry veers {'left' if veer > 0 else 'right'} by "
            f"{math.degrees(abs(veer)):.1f} degrees a metre, which the model corrects. Look for "
            "wheels of unequal size, or a gyro's bias; if you mend that, learn again."
        )
    for (fault,), steps in tally.of_kind("fault"):
        yield f"On {steps} steps {_FAULTS.get(fault, fault)}."
