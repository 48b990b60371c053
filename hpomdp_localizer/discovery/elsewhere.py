"""A place for all the ground that a discovered model does not know.

New ground looks much like known ground, so one broad density would seldom beat the nearest known
view. As with the filler model of keyword spotting, `elsewhere` therefore has every known view too,
but in a looser order. A known place wins only while the views keep coming in its own order.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.model.emission import Emission
from hpomdp_localizer.model.gaussian import Gaussian
from hpomdp_localizer.tables.floors import joined_emissions
from hpomdp_localizer.tables.model import Model
from hpomdp_localizer.tables.submodel import Link, SubModel
from hpomdp_localizer.tables.table import Table, exit_table

ELSEWHERE = "elsewhere"
# Elsewhere, the next view is the one that follows on known ground, the same, a similar one or any.
_FOLLOWING, _SAME, _SIMILAR, _ANY = 0.5, 0.1, 0.3, 0.1
_NEIGHBOURS = 8  # views that count as similar
_BORDER = 0.02  # the chance that a move leaves known ground, or comes back to it
_CARRIED_OFF = 0.05


def with_elsewhere(model: Model, overall: Mapping[str, Emission]) -> Model:
    """The model with one more place, whose cells have no poses, starting anywhere.

    It has a cell for each known one, with the same densities, and a last for views unlike any,
    which has the `overall` density of each sensor. Its own moves are not learned.
    """
    size, root = model.n_states, model.root
    cells = (*map(str, range(1, size + 1)), "unlike")
    moves = np.zeros((len(model.actions) or 1, size + 1, size + 1))
    known = [matrix.toarray() for matrix in replace(model, carried_off=0.0).flattened()]
    moves[:, :size, :size] = _FOLLOWING * np.array(known) + _SIMILAR * _similar(model)
    moves += _SAME * np.eye(size + 1)
    place = SubModel(
        cells,
        Table.from_dense(moves / moves.sum(axis=2, keepdims=True), fixed=True),
        exit_table([[*[_ANY] * size, 0.5]], fixed=True),
        Table.from_dense([[*[0.5 / size] * size, 0.5]], fixed=True),
        emits={name: np.append(model.densities[name], len(e)) for name, e in model.sensors.items()},
    )
    border = Table.from_dense([1 - _BORDER, _BORDER], fixed=True)
    pairs = [(path, f"{ELSEWHERE}/{cell}") for path, cell in zip(model.states, cells, strict=False)]
    links = (Link(a, (b,), border) for pair in pairs for a, b in (pair, pair[::-1]))
    count = len(root.states) + 1
    horizontal = np.pad(root.horizontal.dense(), [(0, 0), (0, 1), (0, 1)])
    horizontal[:, -1, -1] = 1
    root = SubModel(
        (*root.states, ELSEWHERE),
        Table.from_dense(horizontal),
        entry=replace(Table.uniform(1, count), fixed=True),
        children={**root.children, ELSEWHERE: place},
        emits={name: np.append(used, -1) for name, used in root.emits.items()},
        links=(*links, *root.links),
        poses=None if root.poses is None else np.vstack([root.poses, np.full(3, np.nan)]),
        spreads=None if root.spreads is None else np.append(root.spreads, np.nan),
    )
    sensors = {name: joined_emissions([e, overall[name]]) for name, e in model.sensors.items()}
    return Model(root, sensors, model.actions, levels=("place", "cell"), carried_off=_CARRIED_OFF)


def _similar(model: Model) -> Floats:
    """(leaves, leaves) even chances of the leaves that best explain each one's mean reading."""
    fits = np.zeros((model.n_states, model.n_states))
    for name, sensor in model.sensors.items():
        if isinstance(own := sensor.take(model.densities[name]), Gaussian):
            fits += own.log_likelihoods(own.means)
    nearest = np.argsort(-fits, axis=1, kind="stable")[:, :_NEIGHBOURS]
    similar = np.zeros_like(fits)
    np.put_along_axis(similar, nearest, 1 / nearest.shape[1], axis=1)
    return similar
