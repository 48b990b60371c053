"""The geometry of the short form: straight corridors, and which cells are next to which."""

from __future__ import annotations

from collections import deque
from typing import NamedTuple

import numpy as np

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.errors import unknown
from hpomdp_localizer.files.fields import Field
from hpomdp_localizer.tables.submodel import MAX_STATES
from hpomdp_localizer.tables.yaml_format.rows import read_names
from hpomdp_localizer.tables.yaml_format.sensors import read_count

DIRECTIONS = ("east", "north", "west", "south")  # a direction is a position in this
OFFSETS = np.array([[1.0, 0.0], [0.0, 1.0], [-1.0, 0.0], [0.0, -1.0]])


def opposite(direction: int) -> int:
    """The direction that faces the other way."""
    return (direction + 2) % 4


class Corridor(NamedTuple):
    """A straight run of cells, which are named 1, 2, ... along `direction`."""

    length: int
    direction: int
    field: Field  # a mapping, with whatever else was written


class Cell(NamedTuple):
    corridor: str
    position: int  # from 0

    @property
    def name(self) -> str:
        return str(self.position + 1)

    @property
    def path(self) -> str:
        return f"{self.corridor}/{self.name}"


class FloorPlan:
    """The `corridors` and `joins` of a sub-model."""

    def __init__(self, field: Field):
        written = field.get("corridors")
        self.index = read_names(written, "corridor")
        self.corridors = {name: _read_corridor(one) for name, one in written.entries().items()}
        if not 0 < sum(corridor.length for corridor in self.corridors.values()) <= MAX_STATES:
            raise written.error(f"there must be from 1 to {MAX_STATES:,} cells")
        self.joins: dict[tuple[Cell, int], Cell] = {}  # from a cell in a direction; both ways
        for join in field.get("joins", []).items():
            self._read_join(join)

    def neighbour(self, cell: Cell, direction: int) -> Cell | None:
        """The next cell in `direction`, or None if there is a wall."""
        length, along, _ = self.corridors[cell.corridor]
        step = {along: 1, opposite(along): -1}.get(direction)
        if step and 0 <= cell.position + step < length:
            return Cell(cell.corridor, cell.position + step)
        return self.joins.get((cell, direction))

    def _read_join(self, join: Field) -> None:
        items = join.items()
        if len(items) not in (2, 3):
            raise join.error("expected [from, to] or [from, to, direction]")
        first, second = self._read_cell(items[0], last=True), self._read_cell(items[1], last=False)
        direction = _read_direction(items[2]) if len(items) == 3 else self._way(first, second)
        if direction is None:
            raise join.error("neither cell ends its corridor, so add a direction, such as north")
        for cell, way, other in (first, direction, second), (second, opposite(direction), first):
            if taken := self.neighbour(cell, way):
                raise join.error(f"{cell.path} already leads {DIRECTIONS[way]}, to {taken.path}")
            self.joins[cell, way] = other

    def _read_cell(self, field: Field, last: bool) -> Cell:
        name, _, number = field.text().partition("/")
        if name not in self.corridors:
            raise field.error(unknown("corridor", name, self.corridors))
        length = self.corridors[name].length
        if not number:
            return Cell(name, length - 1 if last else 0)
        if not (number.isdecimal() and len(number) < 10 and 1 <= int(number) <= length):
            raise field.error(f"{name!r} has the cells 1 to {length}, and no {number!r}")
        return Cell(name, int(number) - 1)

    def _way(self, first: Cell, second: Cell) -> int | None:
        """In by an end of the second corridor or, failing that, out by an end of the first."""
        leaving, entering = self.corridors[first.corridor], self.corridors[second.corridor]
        ways = (
            (second.position == 0, entering.direction),
            (second.position == entering.length - 1, opposite(entering.direction)),
            (first.position == leaving.length - 1, leaving.direction),
            (first.position == 0, opposite(leaving.direction)),
        )
        return next((direction for applies, direction in ways if applies), None)

    def origins(self, cell_size: float) -> Floats:
        """(corridors, 2) metres: the middle of each one's first cell.

        A corridor lies `at` its given point, or else next to one that it joins. A group with no
        given point starts at the origin, or south of the others.
        """
        joined: dict[str, list[tuple[str, Floats]]] = {name: [] for name in self.corridors}
        for (cell, direction), other in self.joins.items():
            offset = self._offset(cell) + OFFSETS[direction] - self._offset(other)
            joined[cell.corridor].append((other.corridor, cell_size * offset))
        given = {name: c.field.get("at") for name, c in self.corridors.items() if "at" in c.field}
        origins = {name: np.array(at.numbers("x", "y")) for name, at in given.items()}
        waiting, unplaced, south = deque(origins), iter(self.corridors), 2 * cell_size
        while len(origins) < len(self.corridors):
            if not waiting:
                waiting.append(next(name for name in unplaced if name not in origins))
                origins[waiting[0]] = np.array([0.0, south - 2 * cell_size])
            name = waiting.popleft()
            far_end = self._offset(Cell(name, self.corridors[name].length - 1))
            south = min(south, origins[name][1] + cell_size * min(far_end[1], 0))
            for joined_name, offset in joined[name]:
                if joined_name not in origins:
                    origins[joined_name] = origins[name] + offset
                    waiting.append(joined_name)
        return np.array([origins[name] for name in self.corridors])

    def _offset(self, cell: Cell) -> Floats:
        return cell.position * OFFSETS[self.corridors[cell.corridor].direction]


def _read_corridor(field: Field) -> Corridor:
    if not isinstance(field.value, dict):
        return Corridor(read_count(field, MAX_STATES), 0, Field({}, field.file, field.key))
    field.allow("length", "direction", "at", "emits")
    length = read_count(field.get("length"), MAX_STATES)
    return Corridor(length, _read_direction(field.get("direction", "east")), field)


def _read_direction(field: Field) -> int:
    return DIRECTIONS.index(field.choice("direction", DIRECTIONS))
