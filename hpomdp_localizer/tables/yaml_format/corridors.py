"""The short form: corridors of these lengths, joined like this, where moves succeed so often."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import numpy as np

from hpomdp_localizer.arrays import Ints
from hpomdp_localizer.files.fields import Field
from hpomdp_localizer.tables.submodel import Door, Link, Orientation, SubModel
from hpomdp_localizer.tables.table import Tie
from hpomdp_localizer.tables.yaml_format.floor_plan import (
    DIRECTIONS,
    OFFSETS,
    Cell,
    FloorPlan,
    opposite,
)
from hpomdp_localizer.tables.yaml_format.rows import (
    Controls,
    Row,
    Tied,
    by_name,
    exit_row,
    read_chance,
    table_of,
    table_of_row,
)
from hpomdp_localizer.tables.yaml_format.sensors import Sensors

SUCCESS = 0.9
MOVES = {"left": 2, "right": 0, "up": 1, "down": 3}  # with no orientation: each one's direction
FORWARD, TURNS = "forward", {"turn_left": 1, "turn_right": -1}  # with it: quarter turns


def compass(controls: Controls, success: float) -> Orientation:
    """Four headings, and turns between them that succeed so often."""
    turns = [TURNS.get(action, 0) for action in controls.actions]
    rows = (_attempt(old, (old + turn) % 4, success) for turn in turns for old in range(4))
    yaws = (0.0, math.pi / 2, math.pi, -math.pi / 2)
    return Orientation(DIRECTIONS, yaws, table_of((len(turns), 4, 4), rows))


def _attempt(old: int, new: int, success: float) -> Row:
    return {old: 1.0} if new == old else {old: 1 - success, new: success}


class Corridors:
    """Builds the two levels of one short form.

    As in the paper, moving past either end of a corridor finishes it, and a door leads on into the
    next or back to the same cell. Corridors of one length and direction can then share their
    tables. An opening in a corridor's side is a link.
    """

    def __init__(self, field: Field, top: Field, controls: Controls, sensors: Sensors):
        self._plan, self._sensors, self._headings = FloorPlan(field), sensors, controls.headings
        self._success = controls.parameters["success"]
        if field is not top and "success" in field:
            own = read_chance(field.get("success"), controls.parameters)
            self._success = own if isinstance(own, Tied) else Tied(own, Tie("success"))
        self._size = field.get("cell_size", top.get("cell_size", 1).value).number(1e-3, 1e4)
        controls.reserve(field, sum(corridor.length for corridor in self._plan.corridors.values()))
        self._template = cache(self._make_template)
        if self._headings and tuple(self._headings) != DIRECTIONS:
            raise field.error(f"corridors need the headings {', '.join(DIRECTIONS)}, or none")
        # For each item on a table's first axis: its action, its heading, and where it moves.
        self._controls: list[tuple[str, int | None, int | None]] = []
        for action in controls.actions:
            for heading in self._headings.values():
                self._controls.append((action, heading, heading if action == FORWARD else None))
            if not self._headings:
                self._controls.append((action, None, MOVES.get(action)))
        needed = {corridor.direction for corridor in self._plan.corridors.values()}
        needed |= {direction for _, direction in self._plan.joins}
        for direction in needed - {direction for _, _, direction in self._controls}:
            action = FORWARD if self._headings else {d: a for a, d in MOVES.items()}[direction]
            raise field.error(f"these corridors need {action!r} among the model's actions")

    def build(self) -> SubModel:
        """The sub-model whose states are the corridors."""
        index = self._plan.index
        rows = ({index[self._next(name, way)]: 1.0} for *_, way in self._controls for name in index)
        return SubModel(
            tuple(index),
            table_of((len(self._controls), len(index), len(index)), rows),
            children={name: self._corridor(name) for name in index},
            doors=tuple(self._doors()),
            links=tuple(self._links()),
            poses=np.column_stack([self._plan.origins(self._size), np.zeros(len(index))]),
        )

    def _end(self, name: str, direction: int | None) -> Cell | None:
        """The cell from which a move in `direction` finishes the corridor, if it runs that way."""
        length, along, _ = self._plan.corridors[name]
        ends: dict[int | None, Cell] = {
            along: Cell(name, length - 1),
            opposite(along): Cell(name, 0),
        }
        return ends.get(direction)

    def _beyond(self, name: str, direction: int | None) -> Cell | None:
        """Where a move past an end leads: into another corridor, or back to that end."""
        end = self._end(name, direction)
        if end is None or direction is None:
            return None
        return self._plan.joins.get((end, direction), end)

    def _next(self, name: str, direction: int | None) -> str:
        beyond = self._beyond(name, direction)
        return name if beyond is None else beyond.corridor

    def _doors(self) -> Iterator[Door]:
        for name in self._plan.corridors:
            for action, _, direction in self._controls:
                end, beyond = self._end(name, direction), self._beyond(name, direction)
                if end and beyond:
                    yield Door(end.path, beyond.corridor, (beyond.name,), action=action)

    def _links(self) -> Iterator[Link]:
        table = table_of_row([1 - self._success, self._success])
        for (cell, side), other in self._plan.joins.items():
            for action, heading, direction in self._controls:
                if direction == side and self._end(cell.corridor, side) is None:
                    yield Link(cell.path, (other.path,), table, action, heading)

    def _make_template(self, length: int, along: int) -> SubModel:
        """A corridor that emits nothing."""
        steps: dict[int | None, int] = {along: 1, opposite(along): -1}
        cells, success = range(length), self._success
        aims = [(old, old + steps.get(way, 0)) for *_, way in self._controls for old in cells]
        moves = (_attempt(old, new if new in cells else old, success) for old, new in aims)
        exits = (exit_row(0 if new in cells else success) for _, new in aims)
        points = self._size * np.arange(length)[:, None] * OFFSETS[along]
        return SubModel(
            tuple(str(number + 1) for number in range(length)),
            table_of((len(self._controls), length, length), moves),
            table_of((len(self._controls), length, 2), exits),
            poses=np.column_stack([points, np.full(length, np.nan)]),
            spreads=np.full(length, self._size / math.sqrt(12)),
        )

    def _corridor(self, name: str) -> SubModel:
        length, along, field = self._plan.corridors[name]
        template, emits = self._template(length, along), field.get("emits", None)
        written = {} if emits.value is None else by_name(emits, template.index, "cell")
        nothing = replace(emits, value=None)
        cells = [self._emits(Cell(name, n), written.get(n, nothing)) for n in range(length)]
        return replace(template, emits=self._sensors.stacked(cells))

    def _emits(self, cell: Cell, field: Field) -> dict[str, Ints]:
        walls = "".join("o" if self._plan.neighbour(cell, side) else "w" for side in range(4))
        seen = [walls[front:] + walls[:front] for front in range(len(self._headings) or 1)]
        return self._sensors.of_state(field, seen)
