"""Table models in model files. What is shared is stored once, and is shared again on loading."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import Any

import numpy as np

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.files.archive import Archive, save_archive
from hpomdp_localizer.model.categorical import Categorical
from hpomdp_localizer.model.emission import Emission
from hpomdp_localizer.model.gaussian import Gaussian, GaussianPrior
from hpomdp_localizer.tables.definition import Definition
from hpomdp_localizer.tables.submodel import Door, Link, Orientation, SubModel
from hpomdp_localizer.tables.table import Dirichlet, Table, Tie, TiedRows

_log = logging.getLogger(__name__)

KIND = "tables"
_TABLES = ("horizontal", "exit", "entry")
_PLACEMENT = ("poses", "spreads", "elevations")
_DTYPES = {"f": np.float64, "i": np.int64}


class _Arrays:
    """Many small arrays as two long ones. The header holds a reference to each."""

    def __init__(self) -> None:
        self._chunks: dict[str, list[np.ndarray]] = {kind: [] for kind in _DTYPES}
        self._sizes = dict.fromkeys(_DTYPES, 0)

    def put(self, values: Any) -> list[Any] | None:
        if values is None:
            return None
        array = np.asarray(values)
        kind = "f" if array.dtype.kind == "f" else "i"
        self._chunks[kind].append(array.ravel().astype(_DTYPES[kind]))
        self._sizes[kind] += array.size
        return [kind, self._sizes[kind] - array.size, self._sizes[kind], array.shape]

    def joined(self) -> dict[str, np.ndarray]:
        return {kind: np.concatenate(chunks) for kind, chunks in self._chunks.items()}


def _get(archive: Archive, reference: list[Any] | None) -> Any:
    if reference is None:
        return None
    kind, start, stop, shape = reference
    return archive.arrays[kind][start:stop].astype(_DTYPES[kind]).reshape(shape)


def save_definition(path: str | Path, model: Definition) -> None:
    """Write `model` atomically."""
    arrays, orientation = _Arrays(), model.orientation
    tables = {table: n for n, table in enumerate(dict.fromkeys([*model.tables, model.start]))}
    parts = {part: n for n, part in enumerate(model.root.walk())}
    ties = {tie: n for n, tie in enumerate(model.tie_names)}
    if not all(isinstance(table.prior, Dirichlet | None) for table in tables):
        _log.warning("%s: a model file keeps no prior of a table but a Dirichlet one", path)
    header = {
        "ties": [tie.name for tie in ties],
        "tables": [_pack_table(table, ties, arrays) for table in tables],
        "parts": [_pack_part(part, tables, parts, arrays) for part in parts],
        "sensors": {name: _pack_sensor(sensor, arrays) for name, sensor in model.sensors.items()},
        "actions": model.actions,
        "start": tables[model.start],
        "levels": model.levels,
        "orientation": orientation and _pack_record(orientation, "turns", tables),
        "carried_off": model.carried_off,
        "robot": dict(model.robot),
    }
    save_archive(path, Archive(KIND, header, arrays.joined()))


def unpack_definition(archive: Archive) -> dict[str, Any]:
    """The fields of the model in `archive`. If it is damaged, any error may be raised."""
    header = archive.header
    ties = [Tie(str(name)) for name in header.get("ties", [])]
    tables = [_unpack_table(table, ties, archive) for table in header["tables"]]
    parts: list[SubModel] = []
    for part in header["parts"]:
        parts.append(_unpack_part(part, tables, parts, archive))
    orientation = header["orientation"]
    return {
        "root": parts[-1],
        "sensors": {name: _unpack_sensor(one, archive) for name, one in header["sensors"].items()},
        "actions": header["actions"],
        "start": tables[header["start"]],
        "levels": header["levels"],
        "orientation": orientation and Orientation(**_unpack_record(orientation, "turns", tables)),
        "carried_off": header["carried_off"],
        "robot": header["robot"],
    }


def _pack_table(table: Table, ties: dict[Tie, int], arrays: _Arrays) -> dict[str, Any]:
    entries = [arrays.put(values) for values in (table.rows, table.columns, table.probabilities)]
    packed = {"shape": list(map(int, table.shape)), "entries": entries, "fixed": table.fixed}
    if isinstance(table.prior, Dirichlet):
        packed["prior"] = arrays.put(table.prior.pseudo_counts)
    if table.tied:
        packed["tied"] = [[ties[tie], arrays.put(positions)] for tie, positions in table.tied]
    return packed


def _unpack_table(packed: dict[str, Any], ties: list[Tie], archive: Archive) -> Table:
    rows, columns, probabilities = (_get(archive, values) for values in packed["entries"])
    prior = Dirichlet(_get(archive, packed["prior"])) if "prior" in packed else None
    tied = tuple(TiedRows(ties[n], _get(archive, at)) for n, at in packed.get("tied", []))
    return Table(tuple(packed["shape"]), rows, columns, probabilities, packed["fixed"], prior, tied)


def _pack_record(record: Any, key: str, tables: dict[Table, int]) -> dict[str, Any]:
    """A named tuple, with the number of its table `key` in that table's place."""
    return record._asdict() | {key: tables[getattr(record, key)]}


def _unpack_record(packed: dict[str, Any], key: str, tables: list[Table]) -> dict[str, Any]:
    fields = {name: tuple(v) if isinstance(v, list) else v for name, v in packed.items()}
    return fields | {key: tables[packed[key]]}


def _pack_part(
    part: SubModel, tables: dict[Table, int], parts: dict[SubModel, int], arrays: _Arrays
) -> dict[str, Any]:
    return {
        "states": part.states,
        "children": {state: parts[child] for state, child in part.children.items()},
        "emits": {sensor: arrays.put(used) for sensor, used in part.emits.items()},
        "doors": [_pack_record(door, "table", tables) for door in part.doors],
        "links": [_pack_record(link, "table", tables) for link in part.links],
        **{name: tables[getattr(part, name)] for name in _TABLES},
        **{name: arrays.put(getattr(part, name)) for name in _PLACEMENT},
    }


def _unpack_part(
    packed: dict[str, Any], tables: list[Table], parts: list[SubModel], archive: Archive
) -> SubModel:
    fields: dict[str, Any] = {name: tables[packed[name]] for name in _TABLES}
    fields |= {name: _get(archive, packed[name]) for name in _PLACEMENT}
    return SubModel(
        packed["states"],
        children={state: parts[child] for state, child in packed["children"].items()},
        emits={sensor: _get(archive, used) for sensor, used in packed["emits"].items()},
        doors=tuple(Door(**_unpack_record(door, "table", tables)) for door in packed["doors"]),
        links=tuple(Link(**_unpack_record(link, "table", tables)) for link in packed["links"]),
        **fields,
    )


def _pack_sensor(sensor: Emission, arrays: _Arrays) -> dict[str, Any]:
    if isinstance(sensor, Categorical):
        packed: dict[str, Any] = {"symbols": sensor.symbols}
        names = ["fixed", "probabilities", "pseudo_counts"]
    elif isinstance(sensor, Gaussian):
        packed = {"form": sensor.form, "names": sensor.names}
        names = ["fixed", "means", "covariances", "floor"]
        if sensor.prior is not None:
            packed["prior"] = [float(sensor.prior.weight), *map(arrays.put, sensor.prior[1:])]
    else:
        raise HpomdpError(f"a model file cannot hold a {type(sensor).__name__}")
    return packed | {"arrays": {name: arrays.put(getattr(sensor, name)) for name in names}}


def _unpack_sensor(packed: dict[str, Any], archive: Archive) -> Emission:
    fields = {name: _get(archive, values) for name, values in packed["arrays"].items()}
    fields["fixed"] = fields["fixed"].astype(bool)
    if "symbols" in packed:
        return Categorical(packed["symbols"], **fields)
    if "prior" in packed:
        weight, *moments = packed["prior"]
        fields["prior"] = GaussianPrior(weight, *(_get(archive, values) for values in moments))
    return Gaussian(form=packed["form"], names=packed.get("names", ()), **fields)
