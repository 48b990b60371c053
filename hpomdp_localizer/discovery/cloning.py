"""Doubling one state of a hierarchy, so that the model explains any data exactly as before.

The twin has the state's ways out, and half of each way in. It stands wherever the state's sub-model
is called, so what was shared stays shared. Only the tables that name the state are replaced.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from hpomdp_localizer.arrays import Floats, Ints, Mask
from hpomdp_localizer.model.emission import Emission
from hpomdp_localizer.tables.model import Model
from hpomdp_localizer.tables.submodel import UNSET, Door, Link, SubModel, fresh_name
from hpomdp_localizer.tables.table import Dirichlet, Table, TiedRows


class Cloned(NamedTuple):
    """A model with a twin of one state."""

    model: Model
    originals: Mask  # (leaves,) those within the state
    twins: Mask  # (leaves,) those within its twin


def clone_state(model: Model, path: str) -> Cloned:
    """Give the state at `path` a twin, such as `hall.2`.

    A place's twin calls the same sub-model. A cell's has copies of the densities that may learn.
    """
    above, _, name = path.rpartition("/")
    owner = model.root.callee(above) if above else model.root
    assert owner is not None
    cloner = _Cloner(owner, name, dict(model.sensors))
    changed: dict[SubModel, SubModel] = {}
    for part in model.root.walk():
        children = {state: changed[child] for state, child in part.children.items()}
        holds_owner = part is owner or children != part.children
        changed[part] = cloner.part(part, children) if holds_owner else part

    headings = len(model.headings) or 1
    cells = {
        new: (number, new != old)
        for number, old in enumerate(model.states[::headings])
        for new in cloner.paths(model.root, old)
    }
    unfolded = replace(model, root=changed[model.root], sensors=cloner.sensors, start=UNSET)
    numbers, is_twin = np.repeat(
        [cells[cell] for cell in unfolded.states[::headings]], headings, 0
    ).T
    origins = numbers * headings + np.arange(len(numbers)) % headings
    doubled = np.bincount(origins)[origins] > 1
    start = _reindexed(model.start, None, tuple(origins))
    return Cloned(replace(unfolded, start=start), doubled & (is_twin == 0), is_twin == 1)


class _Cloner:
    def __init__(self, owner: SubModel, name: str, sensors: dict[str, Emission]):
        self._owner, self._name, self._twin = owner, name, fresh_name(name, owner.index)
        self.sensors = sensors
        self._reindexed = cache(_reindexed)  # so that a table with several uses stays one

    def paths(self, part: SubModel | None, path: str) -> list[str]:
        """`path`, from `part`, and the same through the twin if it passes the state."""
        names = path.split("/")
        for depth, name in enumerate(names):
            if part is self._owner and name == self._name:
                return [path, "/".join([*names[:depth], self._twin, *names[depth + 1 :]])]
            part = part.children.get(name) if part else None
        return [path]

    def part(self, part: SubModel, children: dict[str, SubModel]) -> SubModel:
        """The owner, or a sub-model above it, with these children."""
        fields: dict[str, Any] = {
            "children": children,
            "doors": tuple(new for door in part.doors for new in self._doors(part, door)),
            "links": tuple(new for link in part.links for new in self._links(part, link)),
        }
        return replace(part, **(fields | self._with_twin() if part is self._owner else fields))

    def _with_twin(self) -> dict[str, Any]:
        """The owner's fields that have an item for each state."""
        part, at = self._owner, self._owner.index[self._name]
        order = (*range(at + 1), *range(at, len(part.states)))
        fields: dict[str, Any] = {
            "states": (*part.states[: at + 1], self._twin, *part.states[at + 1 :]),
            "horizontal": _reindexed(part.horizontal, order, order),
            "exit": _reindexed(part.exit, order, None),
            "entry": _reindexed(part.entry, None, order),
            "emits": {sensor: np.take(used, order, axis=0) for sensor, used in part.emits.items()},
        }
        for key in "poses", "spreads", "elevations":
            values = getattr(part, key)
            fields[key] = None if values is None else np.take(values, order, axis=0)
        if self._name in part.children:
            fields["children"] = {**part.children, self._twin: part.children[self._name]}
        else:
            for sensor, used in fields["emits"].items():
                used[at + 1] = self._copies(sensor, used[at])
        return fields

    def _copies(self, name: str, densities: Ints) -> Ints:
        """The numbers of new densities like these. One that is fixed stands for itself."""
        sensor = self.sensors[name]
        distinct = np.unique(densities)
        learning = distinct[[sensor.take(one).n_parameters > 0 for one in distinct[:, None]]]
        self.sensors[name] = sensor.take(np.r_[: len(sensor), learning])
        copies = len(sensor) + np.searchsorted(learning, densities)
        return np.where(np.isin(densities, learning), copies, densities)

    def _doors(self, part: SubModel, door: Door) -> list[Door]:
        within = part.children.get(door.target)
        arrivals, table = self._arrivals(within, door.arrivals, door.table, skipped=0)
        ends = product(self.paths(part, door.source), self.paths(part, door.target))
        return [
            Door(source, target, arrivals, replace(table) if number else table, door.action)
            for number, (source, target) in enumerate(ends)
        ]

    def _links(self, part: SubModel, link: Link) -> list[Link]:
        arrivals, table = self._arrivals(part, link.arrivals, link.table, skipped=1)
        return [
            link._replace(source=source, arrivals=arrivals, table=replace(table) if n else table)
            for n, source in enumerate(self.paths(part, link.source))
        ]

    def _arrivals(
        self, part: SubModel | None, arrivals: tuple[str, ...], table: Table, skipped: int
    ) -> tuple[tuple[str, ...], Table]:
        """The arrivals with their twins, and their table, whose first `skipped` are no arrivals."""
        pairs = [
            (n, new) for n, old in enumerate(arrivals, skipped) for new in self.paths(part, old)
        ]
        if len(pairs) == len(arrivals):
            return arrivals, table
        columns, paths = zip(*pairs, strict=True)
        return paths, self._reindexed(table, None, (*range(skipped), *columns))


def _reindexed(
    table: Table, rows: tuple[int, ...] | None, columns: tuple[int, ...] | None
) -> Table:
    """The table of these rows and columns, or of all. Repeats of a column share its probability.

    A tied row stays tied, unless one of its entries is divided.
    """
    numbered = table.dense(1.0 + np.arange(len(table.rows))).astype(np.int64)
    chosen = np.arange(table.shape[-1]) if columns is None else np.array(columns)
    numbered = (numbered if rows is None else numbered.take(rows, axis=-2)).take(chosen, axis=-1)
    new_rows, new_columns = np.nonzero(numbered.reshape(-1, len(chosen)))
    origins = numbered[numbered > 0] - 1

    def shared(values: Floats) -> Floats:
        return values[origins] / np.bincount(chosen)[chosen[new_columns]]

    in_pair, tied = np.bincount(new_rows)[new_rows] == 2, []
    for tie, entries in table.tied:
        kept = [np.flatnonzero(in_pair & np.isin(origins, side)) for side in entries.T]
        tied += [TiedRows(tie, np.column_stack(kept))] if len(kept[0]) else []
    prior = table.prior
    prior = Dirichlet(shared(prior.pseudo_counts)) if isinstance(prior, Dirichlet) else prior
    stored = new_rows, new_columns, shared(table.probabilities)
    return Table(numbered.shape, *stored, table.fixed, prior, tuple(tied))
