"""Several models as the floors of one, joined by lifts and stairs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from hpomdp_localizer.errors import HpomdpError, unknown
from hpomdp_localizer.model.categorical import Categorical
from hpomdp_localizer.model.emission import Emission
from hpomdp_localizer.model.gaussian import Gaussian
from hpomdp_localizer.tables.model import Model
from hpomdp_localizer.tables.submodel import Link, SubModel
from hpomdp_localizer.tables.table import Table


class Ride(NamedTuple):
    """A lift or a stair."""

    name: str
    stops: tuple[str, ...]  # paths, such as "ground/hall/1"
    probability: float = 0.3  # that a step at one stop ends at another
    action: str | None = None  # the action that takes it; None: any


def stack_floors(
    floors: Mapping[str, Model],
    rides: Sequence[Ride] = (),
    elevations: Mapping[str, float] | None = None,
) -> Model:
    """The model of a building. A `Model` that stands for several floors is shared among them.

    The floors must agree in their actions, headings and sensors. The robot starts on any alike.
    """
    first_name, first = next(iter(floors.items()))
    for name, floor in floors.items():
        for what, value in _vocabulary(floor).items():
            if value != _vocabulary(first)[what]:
                raise HpomdpError(f"floors {first_name!r} and {name!r} differ in their {what}")
    distinct = list(dict.fromkeys(floors.values()))
    roots, offsets = {}, dict.fromkeys(first.sensors, 0)
    for floor in distinct:
        roots[floor] = floor.root.map_densities(lambda s, n: np.where(n < 0, n, n + offsets[s]))
        offsets.update({name: offsets[name] + len(one) for name, one in floor.sensors.items()})
    root = SubModel(
        tuple(floors),
        Table.from_dense(np.eye(len(floors))[None]),
        children={name: roots[floor] for name, floor in floors.items()},
        elevations=np.array([(elevations or {}).get(name, 0.0) for name in floors]),
    )
    links = tuple(link for ride in rides for link in _links(ride, root, first.actions))
    start = np.concatenate([floor.start.dense() for floor in floors.values()]) / len(floors)
    below = max((floor.levels for floor in distinct), key=len)
    return Model(
        replace(root, links=links),
        {
            name: joined_emissions([floor.sensors[name] for floor in distinct])
            for name in first.sensors
        },
        first.actions,
        Table.from_dense(start),
        () if "floor" in below else ("floor", *below),
        first.orientation,
        max(floor.carried_off for floor in distinct),
        next((floor.robot for floor in distinct if floor.robot), {}),
    )


def _vocabulary(model: Model) -> dict[str, object]:
    """What all floors must have in common."""
    sensors = {
        name: (one.channels, one.form) if isinstance(one, Gaussian) else "symbols"
        for name, one in model.sensors.items()
    }
    turns = model.orientation and model.orientation.turns.dense().tolist()
    return {
        "actions": model.actions,
        "headings": model.headings,
        "turns": turns,
        "sensors": sensors,
    }


def _links(ride: Ride, root: SubModel, actions: Sequence[str]) -> Iterator[Link]:
    try:
        if len(ride.stops) < 2 or not 0 <= ride.probability <= 1:
            raise HpomdpError("it needs two stops or more, and a probability from 0 to 1")
        if ride.action not in (None, *actions):
            raise HpomdpError(unknown("action", ride.action, actions))
        for stop in ride.stops:
            root.callee(stop)
    except HpomdpError as error:
        raise HpomdpError(f"{ride.name}: {error}") from error
    for number, stop in enumerate(ride.stops):
        others = (*ride.stops[:number], *ride.stops[number + 1 :])
        chances = [1 - ride.probability, *[ride.probability / len(others)] * len(others)]
        yield Link(stop, others, Table.from_dense(chances), ride.action)


def joined_emissions(emissions: Sequence[Emission]) -> Emission:
    """One emission with the densities of all, which are of one kind."""
    if len(emissions) == 1:
        return emissions[0]
    if isinstance(emissions[0], Gaussian):
        return _joined_gaussians(cast(Sequence[Gaussian], emissions))
    tables = cast(Sequence[Categorical], emissions)
    symbols = tuple(dict.fromkeys(symbol for one in tables for symbol in one.symbols))
    blocks = [np.zeros((len(one), len(symbols))) for one in tables]
    for block, one in zip(blocks, tables, strict=True):
        block[:, [symbols.index(symbol) for symbol in one.symbols]] = one.probabilities
    return Categorical(symbols, np.vstack(blocks), _fixed(tables))


def _joined_gaussians(parts: Sequence[Gaussian]) -> Gaussian:
    means = np.vstack([one.means for one in parts])
    floor = np.min([np.asarray(one.floor) for one in parts], axis=0)
    form, covariances = parts[0].form, parts[0].covariances
    if form == "diagonal":
        covariances = np.vstack([one.covariances for one in parts])
    elif form == "full" or any((one.covariances != covariances).any() for one in parts):
        form, covariances = "full", np.vstack([one.matrices for one in parts])
    return Gaussian(means, covariances, form, floor, _fixed(parts), names=parts[0].names)


def _fixed(emissions: Sequence[Categorical] | Sequence[Gaussian]) -> np.ndarray:
    return np.concatenate([np.broadcast_to(one.fixed, len(one)) for one in emissions])
