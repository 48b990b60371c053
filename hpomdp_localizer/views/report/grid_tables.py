"""The report's tables for a compiled map: its parameters before and after."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np

from hpomdp_localizer.views.report.listing import Listing, largest

if TYPE_CHECKING:
    from hpomdp_localizer.grid.model import GridModel

_MOTION = {
    "scale": "Odometry scale: reported over true distance",
    "veer": "Heading bias: rad of false left turn a metre",
    "position_per_metre": "Position noise: m after 1 m",
    "position_per_radian": "Position noise: m after 1 rad",
    "heading_per_metre": "Heading noise: rad after 1 m",
    "heading_per_radian": "Heading noise: rad after 1 rad",
}


def parameters(start: GridModel, model: GridModel) -> list[Listing]:
    """The robot's parameters, then those of places, doorways, rides and fingerprints."""
    start = model.inheriting(start.as_sources())  # on the same places, which may have grown
    robot = [
        (title, *_numbers(getattr(start.motion, name), getattr(model.motion, name)))
        for name, title in _MOTION.items()
    ]
    robot.append(("Range noise: m", *_numbers(start.range_noise[0], model.range_noise[0])))
    robot.append(("Clutter: share of rays", *_numbers(start.clutter[0], model.clutter[0])))
    return [
        Listing("The robot", ("Parameter", "Before", "After"), robot),
        Listing(
            "Places that differ most from the rest",
            ("Place", "Range noise before", "After", "Clutter before", "After"),
            list(_places(start, model)),
        ),
        Listing("Doorways", ("Between", "Passable before", "After"), list(_doorways(start, model))),
        Listing("Lifts and stairs", ("Ride", "Before", "After"), list(_rides(start, model))),
        Listing(
            "Fingerprints",
            ("Sensor", "Channels", "Patches heard before", "After"),
            list(_fingerprints(start, model)),
        ),
    ]


def traffic(model: GridModel, crossings: Mapping[tuple[int, int], float]) -> Listing:
    """The busiest ways from one place to another."""
    ways, paths = list(crossings), model.hierarchy.paths
    rows = [
        (paths[ways[at][0]], paths[ways[at][1]], f"{crossings[ways[at]]:.1f}")
        for at in largest(np.array(list(crossings.values())), 0.5)
    ]
    title = "Traffic between places, over the last 500 m or so"
    return Listing(title, ("From", "To", "Crossings"), rows)


def _places(start: GridModel, model: GridModel) -> Iterator[tuple[str, ...]]:
    ratios = np.array([model.range_noise / model.range_noise[0], model.clutter / model.clutter[0]])
    for at in largest(np.abs(np.log(ratios)).max(axis=0), 0.05):
        values = start.range_noise[at], model.range_noise[at], start.clutter[at], model.clutter[at]
        yield model.hierarchy.paths[at], *_numbers(*values)


def _doorways(start: GridModel, model: GridModel) -> Iterator[tuple[str, ...]]:
    names = [
        " and ".join(f"{floor.name}/{floor.places[place]}" for place in doorway.places)
        for floor in model.building.floors
        for doorway in floor.doorways
    ]
    for at in largest(np.abs(model.doorways - start.doorways)):
        yield names[at], *_numbers(start.doorways[at], model.doorways[at])


def _rides(start: GridModel, model: GridModel) -> Iterator[tuple[str, ...]]:
    for link, before, after in zip(model.building.links, start.rides, model.rides, strict=True):
        names = [model.building.floors[stop.floor].name for stop in link.stops]
        for at in largest(np.abs(after - before).ravel()):
            source, target = divmod(at, len(names))
            way = (
                f"stays on {names[source]}"
                if source == target
                else f"{names[source]} to {names[target]}"
            )
            yield f"{link.name}: {way}", *_numbers(before.item(at), after.item(at))


def _fingerprints(start: GridModel, model: GridModel) -> Iterator[tuple[str, ...]]:
    for name, fingerprint in model.fingerprints.items():
        before = len(start.fingerprints[name].patches) if name in start.fingerprints else 0
        yield name, str(fingerprint.channels), str(before), str(len(fingerprint.patches))


def _numbers(*values: float) -> list[str]:
    return [f"{value:.3f}" for value in values]
