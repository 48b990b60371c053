"""The range sensor: its likelihood along a path, and its noise and clutter, shared and by place.

`grid.matching` has the density of a view. The counts are its value for each place's views at a few
values of either parameter, so what is maximised is the very density that the filter uses.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from hpomdp_localizer.arrays import Floats, Mask
from hpomdp_localizer.files.archive import Archive, checked_numbers
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.grid.matching import compare, log_density
from hpomdp_localizer.grid.sensors.sensor import Model, Parameters, Source
from hpomdp_localizer.grid.trajectory import Trajectory
from hpomdp_localizer.grid.view import RANGE, RETURNED, View
from hpomdp_localizer.inference.tally import Tally
from hpomdp_localizer.maps.building import Building

RANGE_NOISE = 0.05  # metres: the scale of a ray's miss, the map's own error included
PIXEL_NOISE = 0.7  # pixels: the same, at the least, on a coarse map
CLUTTER = 0.15  # the share of rays cut short by things that the map lacks
MOST_DELAY = 0.4  # seconds by which a scan's stamp can be found to be late; early, half that
USUAL_RANGE = 4.0  # metres: the mean of the exponential ranges that a robot with no map expects
LONGEST_RANGE = 10.0  # metres: to that robot, a longer range is no less likely

NOISES = (0.01, 0.018, 0.032, 0.056, 0.1, 0.18)  # metres
CLUTTERS = (0.01, 0.04, 0.1, 0.2, 0.35)  # given more, the filter explains anything by people
# The filter fits each leaf less carefully than learning fits a pose, so this share of the default
# noise is added in quadrature. And as people may come any day, the default clutter is added whole.
NOISE_MARGIN = 0.7
SHARED_DEVIATION = 0.5  # of the log of the shared value from what it was
PLACE_DEVIATION = 0.1  # of the log of a place's value from the shared one


class Calibration(NamedTuple):
    """Where a range sensor sits on the base, and how late it stamps its scans."""

    given: Pose = Pose()  # its mount by the robot's description, when this was learned
    true: Pose = Pose()
    delay: float = 0.0  # seconds from a scan to its stamp, by the odometry's clock
    upside_down: bool = False


def default_range_noise(building: Building) -> float:
    """In metres, for a sensor of which nothing has been learned."""
    return max(RANGE_NOISE, _pixel_noise(building))


def _pixel_noise(building: Building) -> float:
    """What a map's pixels add, where no ray has shown them to be right."""
    return PIXEL_NOISE * max(floor.map.resolution for floor in building.floors)


def log_likelihoods(model: Model, path: Trajectory) -> Floats:
    """See `Sensor`."""
    logs = np.zeros(len(path.steps))
    for at, view, compared, noise, clutter in _compared(model, path, path.found):
        metres = view.rays[:, RANGE].clip(max=LONGEST_RANGE).sum()
        without_map = -metres / USUAL_RANGE - view.rays[:, RETURNED].sum() * math.log(USUAL_RANGE)
        logs[at] = view.weight * (log_density(view.rays, *compared, noise, clutter) - without_map)
    return logs


def count(tally: Tally, model: Model, path: Trajectory) -> None:
    """For each place, the log-likelihood at each of NOISES and then at each of CLUTTERS."""
    profiles = np.zeros((len(model.hierarchy.paths), len(NOISES) + len(CLUTTERS)))
    for at, view, compared, noise, clutter in _compared(model, path, path.trusted):
        if path.cells[at] >= 0:
            logs = [log_density(view.rays, *compared, other, clutter) for other in NOISES]
            logs += [log_density(view.rays, *compared, noise, other) for other in CLUTTERS]
            profiles[path.places[at]] += view.weight * np.array(logs)
    tally.add(("views",), profiles)


def maximize(start: Model, tally: Tally) -> Parameters:
    """(states,) noise and clutter, each with its margin."""
    by_noise, by_clutter = np.hsplit(tally.sums["views",], [len(NOISES)])
    visited = by_noise[:, 0] != 0
    noises = np.hypot(NOISES, NOISE_MARGIN * default_range_noise(start.building))
    clutters = CLUTTER + (1 - CLUTTER) * np.array(CLUTTERS)
    noise = _shrunk(start.range_noise, noises, by_noise, visited)
    unvisited = ~visited & (start.range_noise == start.range_noise[0]) & (np.arange(len(noise)) > 0)
    noise[unvisited] = np.maximum(noise[unvisited], _pixel_noise(start.building))
    return {
        "range_noise": noise,
        "clutter": _shrunk(start.clutter, clutters, by_clutter, visited),
    }


def inherit(model: Model, sources: Mapping[int, Source]) -> Parameters:
    """A place takes after its namesake, or the place at its centre. The robot is the first's."""
    first = next(iter(sources.values())).model
    parameters = {
        name: np.full(len(model.hierarchy.paths), getattr(first, name)[0])
        for name in ("range_noise", "clutter")
    }
    for number, (source, source_floor) in sources.items():
        floor, old = model.building.floors[number], source.building.floors[source_floor]
        for at, place in enumerate(floor.places):
            was = place if place in old.places else old.place_at(*floor.centres[at])
            for name, values in parameters.items() if was else ():
                value = getattr(source, name)[source.hierarchy.index[f"{old.name}/{was}"]]
                values[model.hierarchy.index[f"{floor.name}/{place}"]] = value
    return {**parameters, "calibrations": first.calibrations}


def pack(model: Model, archive: Archive) -> None:
    """See `Sensor`."""
    archive.arrays.update(range_noise=model.range_noise, clutter=model.clutter)
    archive.header["calibrations"] = {n: c._asdict() for n, c in model.calibrations.items()}


def unpack(model: Model, archive: Archive) -> Parameters:
    """See `Sensor`."""
    return {
        "range_noise": archive.numbers("range_noise", model.range_noise.shape, 1e-3, 10),
        "clutter": archive.numbers("clutter", model.clutter.shape, 1e-6, 0.99),
        "calibrations": {
            name: _calibration(**entry)
            for name, entry in archive.header.get("calibrations", {}).items()
        },
    }


def _calibration(given: list, true: list, delay: float, upside_down: bool) -> Calibration:
    mounts = checked_numbers([given, true], "a sensor's mount", (2, 3), -1e3, 1e3).tolist()
    seconds = checked_numbers(delay, "a sensor's delay", (), -MOST_DELAY, 1.01 * MOST_DELAY)
    return Calibration(Pose(*mounts[0]), Pose(*mounts[1]), float(seconds), bool(upside_down))


def _compared(
    model: Model, path: Trajectory, chosen: Mask
) -> Iterator[tuple[int, View, tuple[Floats, Floats], float, float]]:
    """Each chosen step that has a view: that view, `compare`d, and its place's parameters."""
    for at in np.flatnonzero(chosen).tolist():
        if view := path.steps[at].view:
            floor, pose, place = path.floors.item(at), path.poses[at].tolist(), path.places[at]
            compared = compare(view.rays, model.lattice, model.lookup, floor, tuple(pose))
            yield at, view, compared, model.range_noise.item(place), model.clutter.item(place)


def _shrunk(start: Floats, values: Floats, profiles: Floats, visited: Mask) -> Floats:
    """The best of `values`, or between them, for all places and then for each.

    A place that was not visited keeps a value of its own if it had one, and else shares.
    """
    from scipy.interpolate import CubicSpline, PchipInterpolator

    if not visited.any():
        return start.copy()
    knots, between = np.arange(len(values)), np.linspace(0, len(values) - 1, 400)
    logs, before = PchipInterpolator(knots, np.log(values))(between), np.log(start)
    likelihoods = CubicSpline(knots, profiles[visited], axis=1)(between)
    log_prior = -0.5 * ((logs - before[0]) / SHARED_DEVIATION) ** 2
    shared = logs[np.argmax(likelihoods.sum(axis=0) + log_prior)]
    expected = shared + before[visited] - before[0]
    log_priors = -0.5 * ((logs - expected[:, None]) / PLACE_DEVIATION) ** 2
    learned = np.where(start == start[0], np.exp(shared), start)
    learned[visited] = np.exp(logs[np.argmax(likelihoods + log_priors, axis=1)])
    return learned
