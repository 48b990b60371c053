"""Writing a table model in the long form, with all that it shares and fixes but not its priors."""

from __future__ import annotations

import json
import math
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from hpomdp_localizer.arrays import Ints
from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.files.atomic import replacing
from hpomdp_localizer.files.fields import Field
from hpomdp_localizer.model.categorical import Categorical
from hpomdp_localizer.model.emission import Emission
from hpomdp_localizer.model.gaussian import Gaussian
from hpomdp_localizer.tables.definition import Definition
from hpomdp_localizer.tables.submodel import Door, Link, SubModel, fresh_name
from hpomdp_localizer.tables.table import Table
from hpomdp_localizer.tables.yaml_format.document import read_document
from hpomdp_localizer.tables.yaml_format.rows import ANY

Row = dict[int, float | str]  # by column: a probability, or the parameter that it is tied to


def save_document(path: str | Path, model: Definition) -> None:
    """Write `model` atomically, unless YAML files cannot hold it."""
    document = _Writer(model).document()
    text = yaml.dump(
        document,
        Dumper=yaml.CSafeDumper,
        default_flow_style=None,
        sort_keys=False,
        allow_unicode=True,
        width=100,
    )
    with replacing(path) as scratch:
        scratch.write_text(text, "utf-8")
        try:
            read_document(Field.read(scratch), Definition)
        except HpomdpError as error:
            cause = str(error).removeprefix(f"{scratch}: ")
            raise HpomdpError(f"{path}: YAML cannot hold this model ({cause}); use .npz") from error


class _Writer:
    def __init__(self, model: Definition):
        self._model, self._parts = model, model.root.walk()
        self._names: dict[SubModel, str] = {}
        self._owners: dict[tuple[str, Table], str] = {}  # the first sub-model to have each table
        self._ties: dict[Table, str] = {}  # of the tables that several doors or links have
        # No sub-model is named as a state is, since an `entry` may name either.
        taken = {state for part in self._parts for state in part.states}
        for part in self._parts:
            for state, child in part.children.items():
                if child not in self._names:
                    self._names[child] = fresh_name(f"{state}_model", taken)
                    taken.add(self._names[child])
        uses = Counter(door.table for part in self._parts for door in part.doors)
        uses += Counter(link.table for part in self._parts for link in part.links)
        for table in uses:
            if uses[table] > 1 and table.n_parameters:
                self._ties[table] = f"tie_{len(self._ties) + 1}"

    def document(self) -> dict[str, Any]:
        model = self._model
        models = {self._names[part]: self._part(part) for part in self._parts[:-1]}
        document = {
            "levels": list(model.levels),
            "actions": list(model.actions),
            "orientation": self._orientation(),
            "carried_off": _number(model.carried_off),
            "parameters": {name: _number(value) for name, value in model.parameters.items()},
            "robot": json.loads(json.dumps(dict(model.robot))),
            "sensors": {name: _sensor(name, sensor) for name, sensor in model.sensors.items()},
            **self._part(model.root),
            "start": self._start(),
            "models": models,
        }
        return _without_empty(document)

    def _orientation(self) -> dict[str, Any] | None:
        if self._model.orientation is None:
            return None
        headings, yaws, turns = self._model.orientation
        written = {
            "headings": dict(zip(headings, map(float, yaws), strict=True)),
            "turns": self._by_control(turns, lambda rows: _moves(rows, headings)),
            "fixed": turns.fixed,
        }
        return _without_empty(written)

    def _start(self) -> Any:
        start, model = self._model.start, self._model
        if len(start.columns) == model.n_states and np.ptp(start.probabilities) == 0:
            return None
        facings = [f"/{heading}" for heading in model.headings] or [""]
        paths = [path + facings[leaf % len(facings)] for leaf, path in enumerate(model.states)]
        return _distribution(self._rows(start)[0], paths)

    def _part(self, part: SubModel) -> dict[str, Any]:
        names = part.states
        writers: dict[str, Callable[[list[Row]], Any]] = {
            "entry": lambda rows: _entry(rows[0], names),
            "horizontal": lambda rows: _moves(rows, names),
            "exit": lambda rows: {
                n: row[1] for n, row in zip(names, rows, strict=True) if 1 in row
            },
        }
        written: dict[str, Any] = {"states": {name: self._state(part, name) for name in names}}
        fixed = []
        for key, write in writers.items():
            table = getattr(part, key)
            if (key, table) in self._owners:
                written[key] = self._owners[key, table]
                continue
            self._owners[key, table] = self._names.get(part, "")
            written[key] = self._by_control(table, write)
            fixed += [key] * table.fixed
        doors, links = [*map(self._door, part.doors)], [*map(self._link, part.links)]
        return _without_empty(written | {"doors": doors, "links": links, "fixed": fixed})

    def _state(self, part: SubModel, name: str) -> dict[str, Any]:
        at, written = part.index[name], dict[str, Any]()
        if name in part.children:
            written["model"] = self._names[part.children[name]]
        else:
            written["emits"] = {s: self._looks(s, part.emits[s][at]) for s in self._model.sensors}
        if part.poses is not None and np.isfinite(part.poses[at][0]):
            written["pose"] = [_number(value) for value in part.poses[at] if math.isfinite(value)]
        for key, values in ("spread", part.spreads), ("elevation", part.elevations):
            if values is not None and np.isfinite(values[at]):
                written[key] = _number(values[at])
        return _without_empty(written)

    def _looks(self, sensor: str, densities: Ints) -> Any:
        looks = [_look(sensor, density) for density in np.ravel(densities)]
        if len(set(looks)) == 1:
            return looks[0]
        return dict(zip(self._model.headings, looks, strict=True))

    def _door(self, door: Door) -> dict[str, Any]:
        at = _distribution(self._rows(door.table)[0], door.arrivals)
        return self._passage(door, {"to": door.target, "at": at})

    def _link(self, link: Link) -> dict[str, Any]:
        (row,) = self._rows(link.table)
        to = {path: row.get(column, 0.0) for column, path in enumerate(link.arrivals, 1)}
        heading = None if link.heading is None else self._model.headings[link.heading]
        return self._passage(link, {"heading": heading, "to": to})

    def _passage(self, one: Door | Link, own: dict[str, Any]) -> dict[str, Any]:
        common = {"tie": self._ties.get(one.table), "fixed": one.table.fixed}
        return _without_empty({"action": one.action, "from": one.source, **own, **common})

    def _by_control(self, table: Table, write: Callable[[list[Row]], Any]) -> Any:
        """A table by `any`, by action or by `action/heading`, as its first axis has it."""
        model, rows = self._model, self._rows(table)
        if not model.actions:
            return write(rows)
        keys = [f"{action}/{heading}" for action in model.actions for heading in model.headings]
        keys = {len(keys): keys, len(model.actions): [*model.actions], 1: [ANY]}[table.shape[0]]
        size = len(rows) // len(keys)
        written = {key: write(rows[n * size : (n + 1) * size]) for n, key in enumerate(keys)}
        return _without_empty(written)

    def _rows(self, table: Table) -> list[Row]:
        values: list[float | str] = [*map(_number, table.probabilities)]
        for tie, entries in table.tied:
            name = self._model.tie_names[tie]
            for own, rest in entries.tolist():
                values[own], values[rest] = name, f"1 - {name}"
        bounds = np.searchsorted(table.rows, np.arange(table.n_rows + 1)).tolist()
        columns = table.columns.tolist()
        return [dict(zip(columns[a:b], values[a:b], strict=True)) for a, b in pairwise(bounds)]


def _distribution(row: Row, names: Sequence[str]) -> Any:
    named = {names[column]: chance for column, chance in row.items()}
    return next(iter(named)) if len(named) == 1 else named


def _moves(rows: list[Row], names: Sequence[str]) -> dict[str, Any]:
    """What stays as it is needs no row."""
    return {names[n]: _distribution(row, names) for n, row in enumerate(rows) if [*row] != [n]}


def _entry(row: Row, names: Sequence[str]) -> Any:
    is_even = len(row) == len(names) and len(set(row.values())) == 1
    return None if is_even else _distribution(row, names)


def _sensor(name: str, sensor: Emission) -> dict[str, Any]:
    """Each density is a look, so that the cells which have it stay tied."""
    written: dict[str, Any]
    densities: list[Any]
    if isinstance(sensor, Categorical):
        written = {"symbols": list(sensor.symbols)}
        rows = _numbers(sensor.probabilities)
        densities = [{s: p for s, p in zip(sensor.symbols, row, strict=True) if p} for row in rows]
    elif isinstance(sensor, Gaussian):
        written = {"channels": list(sensor.names) or sensor.channels, "form": sensor.form}
        written["min_deviation"] = _numbers(np.sqrt(np.asarray(sensor.floor)))
        densities = [{"mean": mean} for mean in _numbers(sensor.means)]
        diagonal = sensor.form == "diagonal"
        spreads = _numbers(np.sqrt(sensor.covariances) if diagonal else sensor.covariances)
        if sensor.form == "tied":
            written["covariance"] = spreads
        else:
            for density, spread in zip(densities, spreads, strict=True):
                density["deviation" if diagonal else "covariance"] = spread
    else:
        raise HpomdpError(f"a YAML file cannot hold a {type(sensor).__name__}")
    fixed = [_look(name, n) for n in np.flatnonzero(np.broadcast_to(sensor.fixed, len(sensor)))]
    written["fixed"] = len(fixed) == len(sensor) or fixed
    written["looks"] = {_look(name, n): density for n, density in enumerate(densities)}
    return _without_empty(written)


def _look(sensor: str, density: int | np.integer) -> str:
    return f"{sensor}_{density + 1}"


def _number(value: Any) -> float:
    """To 15 digits, so that 1 - 0.9 is written 0.1."""
    return float(f"{value:.15g}")


def _numbers(array: np.ndarray) -> list[Any]:
    return [_numbers(part) if np.ndim(part) else _number(part) for part in array]


def _without_empty(mapping: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in mapping.items() if value}
