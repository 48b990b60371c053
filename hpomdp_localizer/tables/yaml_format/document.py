"""Reading a whole written model."""

from __future__ import annotations

from dataclasses import replace
from typing import TypeVar

import numpy as np

from hpomdp_localizer.arrays import Ints
from hpomdp_localizer.files.fields import Field
from hpomdp_localizer.model.emission import Emission
from hpomdp_localizer.tables.definition import Definition
from hpomdp_localizer.tables.submodel import Orientation, SubModel
from hpomdp_localizer.tables.table import Table, Tie
from hpomdp_localizer.tables.yaml_format import corridors
from hpomdp_localizer.tables.yaml_format.floor_plan import DIRECTIONS
from hpomdp_localizer.tables.yaml_format.parts import Parts
from hpomdp_localizer.tables.yaml_format.rows import (
    ANY,
    Controls,
    Tied,
    normalized,
    read_chances,
    read_names,
)
from hpomdp_localizer.tables.yaml_format.sensors import Sensors, read_flag

MAX_CONTROLS = 10_000
_TOP_KEYS = (
    *("levels", "actions", "sensors", "orientation", "models", "start"),
    *("carried_off", "robot", "success", "parameters", "cell_size"),
)

_Model = TypeVar("_Model", bound=Definition)


def read_document(top: Field, kind: type[_Model]) -> _Model:
    """The model that a YAML file describes, as a `Model` or as its bare `Definition`."""
    controls, orientation = _read_controls(top)
    sensors = Sensors(top.get("sensors", {}), controls.headings)
    root, emissions = _densities_in_use(Parts(top, controls, sensors).root(_TOP_KEYS), sensors)
    levels = read_names(top.get("levels", []), "level")
    if levels and len(levels) != root.depth:
        raise top.get("levels").error(f"has {len(levels)} names for {root.depth} levels")
    carried_off = top.get("carried_off", 0).number(0, 0.999)
    robot = {key: field.value for key, field in top.get("robot", {}).entries().items()}
    with top.blamed():
        model = kind(
            root,
            emissions,
            tuple(controls.actions),
            levels=tuple(levels),
            orientation=orientation,
            carried_off=carried_off,
            robot=robot,
        )
    return replace(model, start=_read_start(top.get("start"), model)) if "start" in top else model


def _read_controls(top: Field) -> tuple[Controls, Orientation | None]:
    field = top.get("orientation", False)
    spelled_out = isinstance(field.value, dict)
    usual: list[str] = []
    headings: dict[str, int] = {}
    if spelled_out:
        field.allow("headings", "turns", "fixed")
        headings = read_names(field.get("headings"), "heading")
    elif read_flag(field):
        usual = [corridors.FORWARD, *corridors.TURNS]
        headings = {name: n for n, name in enumerate(DIRECTIONS)}
    elif any("corridors" in part for part in (top, *top.get("models", {}).entries().values())):
        usual = list(corridors.MOVES)
    controls = Controls(
        read_names(top.get("actions", usual), "action", ANY), headings, _read_parameters(top)
    )
    if len(controls.actions) * (len(headings) or 1) > MAX_CONTROLS:
        raise top.error(f"a model may have {MAX_CONTROLS:,} actions, each heading counted")
    if not headings:
        return controls, None
    if not controls.actions:
        raise field.error("needs the model to have `actions`")
    if not spelled_out:
        return controls, corridors.compass(controls, controls.parameters["success"])
    yaws = tuple(yaw.number() for yaw in field.get("headings").entries().values())
    turns = controls.moves(field.get("turns", {}), headings, "heading")
    turns = replace(turns, fixed=read_flag(field.get("fixed", False)))
    return controls, Orientation(tuple(headings), yaws, turns)


def _read_parameters(top: Field) -> dict[str, Tied]:
    """`success` is always one, and may stand at the top by itself."""
    written = top.get("parameters", {}).entries()
    if "success" in written and "success" in top:
        raise top.error("`success` is given twice: by itself, and among the `parameters`")
    written.setdefault("success", top.get("success", corridors.SUCCESS))
    return {name: Tied(field.number(0, 1), Tie(name)) for name, field in written.items()}


def _densities_in_use(root: SubModel, sensors: Sensors) -> tuple[SubModel, dict[str, Emission]]:
    """Drop the densities that no leaf has, and number the rest afresh."""
    parts, in_use = root.walk(), {}
    for name in sensors:
        numbers = np.unique(np.concatenate([p.emits[name] for p in parts if name in p.emits]))
        in_use[name] = numbers[numbers >= 0]

    def renumber(name: str, used: Ints) -> Ints:
        return np.where(used < 0, used, np.searchsorted(in_use[name], used))

    emissions = {name: sensor.emission(in_use[name].tolist()) for name, sensor in sensors.items()}
    return root.map_densities(renumber), emissions


def _read_start(field: Field, model: Definition) -> Table:
    """Each state's probability is spread evenly over its leaves, or those of a `path/heading`."""
    chances, start = read_chances(field), np.zeros(model.n_states)
    for path, chance in zip(chances, normalized(field, chances.values()), strict=True):
        cell, _, heading = path.rpartition("/")
        facing = heading in model.headings and path not in model.hierarchy.index
        with field.blamed():
            model.root.callee(path := cell if facing else path)
        leaves = start[model.tree.leaves_within(model.hierarchy.index[path])]
        if facing:
            leaves = leaves[model.headings.index(heading) :: len(model.headings)]
        leaves += chance / len(leaves)
    return Table.from_dense(start)
