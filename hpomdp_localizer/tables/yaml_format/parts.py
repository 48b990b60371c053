"""Reading sub-models: in the long form, in the short form, or like another."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from hpomdp_localizer.arrays import Ints
from hpomdp_localizer.errors import unknown
from hpomdp_localizer.files.fields import Field
from hpomdp_localizer.tables.submodel import MAX_DEPTH, Door, Link, SubModel
from hpomdp_localizer.tables.table import Table, Tie
from hpomdp_localizer.tables.yaml_format import rows
from hpomdp_localizer.tables.yaml_format.corridors import Corridors
from hpomdp_localizer.tables.yaml_format.sensors import Sensors, read_flag

MAX_COPIES = 100_000  # sub-models that `like` may make
TABLE_KEYS = ("horizontal", "exit", "entry", "doors", "links")
_FORM_KEYS = {
    "states": ("states", *TABLE_KEYS),
    "corridors": ("corridors", "joins", "success", "cell_size", "exit", "entry", "doors", "links"),
    "like": ("like", "share", "emits", *TABLE_KEYS),
}
_SHAREABLE = ("transitions", "emissions")


class Parts:
    """The sub-models of one file. One with a name is built once, and so is shared."""

    def __init__(self, top: Field, controls: rows.Controls, sensors: Sensors):
        self._top, self._controls, self._sensors = top, controls, sensors
        self._written = top.get("models", {}).entries()
        self._built: dict[str, SubModel] = {}
        self._passage_tables: dict[str, Table] = {}  # by the name of their tie
        self._open: list[str] = []  # the names being read, each within the one before
        self._copies = self._nesting = 0

    def root(self, top_keys: tuple[str, ...]) -> SubModel:
        """The top sub-model, beside which the file may have `top_keys`. Unused ones are checked."""
        root = self._read(self._top, top_keys)
        for name, field in self._written.items():
            self._called(replace(field, value=name))
        return root

    def _called(self, field: Field) -> SubModel:
        """The sub-model that `field` names or spells out."""
        if isinstance(field.value, dict):
            return self._read(field)
        name = field.text()
        if name not in self._written:
            raise field.error(unknown("sub-model", name, self._written))
        if name in self._open:
            cycle = [*self._open[self._open.index(name) :], name]
            raise field.error(f"a cycle of sub-models: {' -> '.join(cycle)}")
        if name not in self._built:
            self._open.append(name)
            self._built[name] = self._read(self._written[name])
            self._open.pop()
        return self._built[name]

    def _read(self, field: Field, other_keys: tuple[str, ...] = ()) -> SubModel:
        forms = [form for form in _FORM_KEYS if form in field]
        if len(forms) > 1:
            raise field.error(f"a model has `{forms[0]}` or `{forms[1]}`, not both")
        if not forms:
            field.allow(*sum(_FORM_KEYS.values(), ()), "fixed", *other_keys)
            raise field.error("a model needs `states` or `corridors`")
        (form,) = forms
        field.allow(*_FORM_KEYS[form], "fixed", *other_keys)
        self._nesting += 1
        if self._nesting > 2 * MAX_DEPTH:
            raise field.error(f"a model may have {MAX_DEPTH} levels")
        if form == "states":
            part = self._read_states(field)
        elif form == "corridors":
            part = Corridors(field, self._top, self._controls, self._sensors).build()
        else:
            part = self._read_like(field)
        self._nesting -= 1
        return _with_fixed(field.get("fixed", []), self._with_tables(field, part))

    def _read_states(self, field: Field) -> SubModel:
        written = field.get("states")
        names = rows.read_names(written, "state")
        if not names:
            raise written.error("there must be at least one")
        states = {name: Field({}, field.file, f"{written.key}.{name}") for name in names}
        if isinstance(written.value, dict):
            states |= {name: s for name, s in written.entries().items() if s.value is not None}
        children = {}
        for name, state in states.items():
            state.allow("model", "emits", "pose", "spread", "elevation")
            if "model" in state and "emits" in state:
                raise state.error("only a cell emits, and this state calls a `model`")
            if "model" in state:
                children[name] = self._called(state.get("model"))
        emits = [
            {} if name in children else self._sensors.of_state(state.get("emits", None))
            for name, state in states.items()
        ]
        placements = np.array([_read_placement(state) for state in states.values()])
        stay = rows.table_of((1, len(names), len(names)), ({n: 1.0} for n in names.values()))
        with written.blamed():
            return SubModel(
                tuple(names),
                stay,
                children=children,
                emits=self._sensors.stacked(emits),
                poses=placements[:, :3],
                spreads=placements[:, 3],
                elevations=placements[:, 4],
            )

    def _read_like(self, field: Field) -> SubModel:
        """Another sub-model, of which what is not shared is copied, to be learned apart."""
        part = self._called(field.get("like"))
        shared = _keywords(field.get("share", list(_SHAREABLE)), "part to share", _SHAREABLE)
        self._copies += len(part.walk())
        if self._copies > MAX_COPIES:
            raise field.error(f"`like` may copy {MAX_COPIES:,} sub-models in all")
        if "transitions" not in shared:
            part = _learned_apart(part)
        if "emissions" not in shared:
            copy = cache(lambda sensor, n: self._sensors[sensor].copy(n) if n >= 0 else n)
            part = part.map_densities(np.vectorize(copy))
        for path, emits in field.get("emits", {}).entries().items():
            with field.get("emits").blamed():
                is_leaf = part.callee(path) is None
            if not is_leaf:
                raise emits.error("only a cell emits")
            part = _emitting(part, path, self._sensors.named(emits))
        return part

    def _with_tables(self, field: Field, part: SubModel) -> SubModel:
        """Tables take the place of those that `part` has. Doors and links add to its own."""
        controls, changes = self._controls, dict[str, Any]()
        readers = {"horizontal": controls.moves, "exit": controls.exits, "entry": controls.entries}
        for key, read in readers.items():
            if key in field and self._names_model(field.get(key, {}), key, part):
                changes[key] = getattr(self._called(field.get(key)), key)
            elif key in field:
                changes[key] = read(field.get(key, {}), part.index)  # type: ignore[operator]
        doors = (self._read_door(door, part) for door in field.get("doors", []).items())
        links = (self._read_link(link, part) for link in field.get("links", []).items())
        changes |= {"doors": (*part.doors, *doors), "links": (*part.links, *links)}
        with field.blamed():
            return replace(part, **changes)

    def _names_model(self, table: Field, key: str, part: SubModel) -> bool:
        """Whether a table is that of another sub-model. An entry may name a state instead."""
        is_state = key == "entry" and not self._controls.actions and str(table.value) in part.index
        return isinstance(table.value, str) and table.value in self._written and not is_state

    def _passage_table(self, field: Field, chances: list[float]) -> Table:
        """A door's or a link's table, which is that of any earlier one with the same `tie`."""
        table = replace(rows.table_of_row(chances), fixed=read_flag(field.get("fixed", False)))
        if "tie" not in field:
            return table
        first = self._passage_tables.setdefault(field.get("tie").text(), table)
        if first.fixed != table.fixed or not np.array_equal(first.dense(), table.dense()):
            raise field.error("its probabilities differ from the others' that have this `tie`")
        return first

    def _read_door(self, field: Field, part: SubModel) -> Door:
        field.allow("action", "from", "to", "at", "tie", "fixed")
        target, at = field.get("to").text(), field.get("at")
        rows.position(field.get("to"), target, part.index, "state")
        chances = rows.read_chances(at, self._controls.parameters)
        _check_paths(field.get("from"), part, [field.get("from").text()])
        _check_paths(at, part, [f"{target}/{arrival}" for arrival in chances])
        table = self._passage_table(field, rows.normalized(at, chances.values()))
        action = self._controls.action(field.get("action", rows.ANY))
        return Door(field.get("from").text(), target, tuple(chances), table, action)

    def _read_link(self, field: Field, part: SubModel) -> Link:
        field.allow("action", "heading", "from", "to", "tie", "fixed")
        to = field.get("to")
        chances = rows.read_chances(to, self._controls.parameters)
        _check_paths(field.get("from"), part, [field.get("from").text()])
        _check_paths(to, part, list(chances))
        tied = [chance for chance in chances.values() if isinstance(chance, rows.Tied)]
        not_taken = 1 - tied[0] if len(tied) == 1 else max(round(1 - sum(chances.values()), 12), 0)
        table = self._passage_table(field, rows.normalized(to, [not_taken, *chances.values()]))
        action = self._controls.action(field.get("action", rows.ANY))
        heading = None
        if "heading" in field:
            name = field.get("heading")
            heading = rows.position(name, name.text(), self._controls.headings, "heading")
        return Link(field.get("from").text(), tuple(chances), table, action, heading)


def _learned_apart(part: SubModel) -> SubModel:
    """A copy with tables and ties of its own."""
    copy = cache(lambda tie: Tie(tie.name))
    return part.map_tables(
        lambda table: replace(table, tied=tuple(r._replace(tie=copy(r.tie)) for r in table.tied))
    )


def _check_paths(field: Field, part: SubModel, paths: list[str]) -> None:
    with field.blamed():
        for path in paths:
            part.callee(path)


def _keywords(field: Field, kind: str, keywords: tuple[str, ...]) -> set[str]:
    """One keyword, or a list of them."""
    items = field.items() if isinstance(field.value, list) else [field]
    return {item.choice(kind, keywords) for item in items}


def _read_placement(state: Field) -> list[float]:
    """x, y, yaw, spread and elevation; NaN where not given."""
    pose = state.get("pose").numbers("x", "y", "yaw", optional=1) if "pose" in state else []
    spread = state.get("spread").number(1e-6) if "spread" in state else math.nan
    return [*pose, *[math.nan] * (3 - len(pose)), spread, state.get("elevation", 0).number()]


def _emitting(part: SubModel, path: str, densities: Mapping[str, Ints]) -> SubModel:
    """`part` with new densities for the one leaf at `path`, and all else still shared."""
    name, _, rest = path.partition("/")
    if rest:
        child = _emitting(part.children[name], rest, densities)
        return replace(part, children={**part.children, name: child})
    emits = {sensor: used.copy() for sensor, used in part.emits.items()}
    for sensor, used in densities.items():
        emits[sensor][part.index[name]] = used
    return replace(part, emits=emits)


def _with_fixed(field: Field, part: SubModel) -> SubModel:
    """`part` with the tables that `field` names kept from learning."""
    changes: dict[str, Any] = {}
    for key in _keywords(field, "table", TABLE_KEYS):
        old = getattr(part, key)
        if isinstance(old, Table):
            changes[key] = replace(old, fixed=True)
        else:
            changes[key] = tuple(one._replace(table=replace(one.table, fixed=True)) for one in old)
    return replace(part, **changes)
