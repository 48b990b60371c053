"""Floors that are written models: where their stops are, and a whole building of them."""

from __future__ import annotations

from functools import cache

import numpy as np

from hpomdp_localizer.files.fields import Field
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.maps.building_file import BuildingFile, FloorEntry, LinkEntry, StopEntry
from hpomdp_localizer.tables.floors import Ride, stack_floors
from hpomdp_localizer.tables.loading import load_model
from hpomdp_localizer.tables.model import Model

_WHEN_ASKED = 0.9  # the probability that the action which takes a lift leads to another floor
_CELL_REACH = 2.0  # deviations of the position within a cell, from its middle to its edge


def stack_models(entries: BuildingFile) -> Model:
    """One model of all floors. Floors that name the same file share its tables."""
    load_once = cache(load_model)
    models = {}
    for floor in entries.floors:
        with floor.field.blamed():
            models[floor.name] = load_once(floor.path.resolve())
    rides = [_ride(link, list(models.items())) for link in entries.links]
    with entries.field.blamed():
        return stack_floors(
            models, rides, {floor.name: floor.elevation for floor in entries.floors}
        )


def stop_pose(stop: StopEntry, floor: FloorEntry) -> Pose:
    """The middle of the state that a stop names."""
    model = load_model(floor.path)
    leaves = model.tree.leaves_within(model.hierarchy.index[_named_state(stop.field, model)])
    return Pose(*model.poses[leaves, :2].mean(axis=0).tolist())


def _ride(link: LinkEntry, floors: list[tuple[str, Model]]) -> Ride:
    stops = []
    for stop in link.stops:
        name, model = floors[stop.floor]
        if isinstance(stop.where, Pose):
            state = _cell_at(stop.where, link.radius, model, stop.field)
        else:
            state = _named_state(stop.field, model)
        stops.append(f"{name}/{state}")
    ride = Ride(link.name, tuple(stops))
    return ride._replace(action=link.action, probability=_WHEN_ASKED) if link.action else ride


def _cell_at(point: Pose, radius: float, model: Model, field: Field) -> str:
    """The path of the cell nearest to a point, which must reach to within `radius` of it."""
    distances = np.hypot(*(model.poses[:, :2] - point[:2]).T)
    if np.isnan(distances).all():
        raise field.error("this floor's cells have no positions: name a state instead")
    leaf = np.nanargmin(distances)
    if distances[leaf] > radius + _CELL_REACH * np.nan_to_num(model.spreads[leaf]):
        raise field.error(f"{list(point[:2])} is {distances[leaf]:.1f} m from the nearest cell")
    return model.hierarchy.paths[model.hierarchy.owners[leaf]]


def _named_state(name: Field, model: Model) -> str:
    """The path of the one state of that name."""
    with name.blamed():
        paths = [model.hierarchy.paths[state] for state in model.hierarchy.find(name.text())]
    if len(paths) > 1:
        raise name.error(f"{name.text()!r} could be {paths[0]!r} or {paths[1]!r}")
    return paths[0]
