"""The parts that a hierarchical model is written in."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from hpomdp_localizer.arrays import Floats, Ints
from hpomdp_localizer.errors import HpomdpError, unknown
from hpomdp_localizer.tables.table import CERTAIN, Table, exit_table

MAX_DEPTH = 32
MAX_STATES = 2_000_000
UNSET = Table.from_dense([1.0])  # stands for a default that depends on the number of states


def fresh_name(name: str, taken: Container[str]) -> str:
    """`name` if it is free, and else the first of `name.2`, `name.3`, ... that is."""
    numbered = (f"{name}.{number}" for number in itertools.count(2))
    return next(new for new in itertools.chain([name], numbered) if new not in taken)


class Door(NamedTuple):
    """An entry that depends on where the robot left (Murphy, 4.3.2).

    It takes the place of the target's own entry table. Of several that apply, the one with the
    longest source wins, and then the one that names the action.
    """

    source: str  # a path from the sub-model that has the door, such as "corridor_1/3"
    target: str  # the state that the horizontal table chose, such as "corridor_2"
    arrivals: tuple[str, ...]  # paths within the target, such as "1"
    table: Table = CERTAIN  # (arrivals,)
    action: str | None = None  # None: any


class Link(NamedTuple):
    """A lift or a stair: from within `source`, all levels below may finish at once."""

    source: str  # this and the arrivals are paths from the sub-model that has the link
    arrivals: tuple[str, ...]
    table: Table  # (1 + arrivals,) the first is the chance that the link is not taken
    action: str | None = None  # None: any
    heading: int | None = None  # a position in `Orientation.headings`; None: any


class Orientation(NamedTuple):
    """The robot's heading, as a factor of its own. It turns after the position has moved."""

    headings: tuple[str, ...]
    yaws: tuple[float, ...]  # radians, in the map frame
    turns: Table  # (actions or 1, headings, headings)


@dataclass(frozen=True, eq=False)
class SubModel:
    """Some states and the moves between them. A state is a leaf or calls a child sub-model.

    A table's first axis has one item for all actions, one an action, or one for each heading of
    each action. To share a whole sub-model, use the same object in several places; to share only
    transitions, the same tables; to share only emissions, the same `emits`.
    """

    states: tuple[str, ...]
    horizontal: Table  # (actions, states, states) the next state, if this sub-model goes on
    exit: Table = UNSET  # (actions, states, 2) going on or finishing; by default it goes on
    entry: Table = UNSET  # (actions, states) the first state; by default any
    children: Mapping[str, SubModel] = field(default_factory=dict)
    emits: Mapping[str, Ints] = field(default_factory=dict)  # (states[, headings]) densities
    doors: tuple[Door, ...] = ()
    links: tuple[Link, ...] = ()
    poses: Floats | None = None  # (states, 3) in the calling state's frame; NaN where unknown
    spreads: Floats | None = None  # (states,) metres: the deviation of the robot's position
    elevations: Floats | None = None  # (states,) metres above the calling state

    def __post_init__(self) -> None:
        count = len(self.states)
        object.__setattr__(self, "states", tuple(self.states))
        sound = {name for name in self.states if name and "/" not in name}
        if not count or len(sound) < count:
            raise HpomdpError("a sub-model needs states with different names, and no '/' in them")
        if self.exit is UNSET:
            object.__setattr__(self, "exit", exit_table(np.zeros((1, count))))
        if self.entry is UNSET:
            object.__setattr__(self, "entry", Table.uniform(1, count))
        self._check_shapes()
        for state in self.children.keys() - self.index.keys():
            raise HpomdpError(unknown("state", state, self.states))
        if self.depth > MAX_DEPTH or self._n_states > MAX_STATES:
            raise HpomdpError(f"a model may have {MAX_DEPTH} levels and {MAX_STATES:,} states")

    def _check_shapes(self) -> None:
        count = len(self.states)
        shapes = {"horizontal": (count, count), "exit": (count, 2), "entry": (count,)}
        for name, shape in shapes.items():
            if getattr(self, name).shape[1:] != shape:
                raise HpomdpError(f"the {name} table needs the shape {shape} for each action")
        sized = [(door.table, len(door.arrivals)) for door in self.doors]
        sized += [(link.table, len(link.arrivals) + 1) for link in self.links]
        if any(table.shape != (size,) for table, size in sized):
            raise HpomdpError("the table of a door or link does not match its arrivals")
        for values in (*self.emits.values(), self.poses, self.spreads, self.elevations):
            if values is not None and len(values) != count:
                raise HpomdpError(f"{count} states, but densities or poses for {len(values)}")

    @cached_property
    def index(self) -> dict[str, int]:
        """The position of each name in `states`."""
        return {name: state for state, name in enumerate(self.states)}

    @cached_property
    def depth(self) -> int:
        """The number of levels in the longest branch."""
        return 1 + max((child.depth for child in self.children.values()), default=0)

    @cached_property
    def n_leaves(self) -> int:
        """The number of leaves, with each call of a shared child counted."""
        below = sum(child.n_leaves for child in self.children.values())
        return len(self.states) - len(self.children) + below

    @cached_property
    def _n_states(self) -> int:
        return len(self.states) + sum(child._n_states for child in self.children.values())

    def callee(self, path: str) -> SubModel | None:
        """The sub-model that the state at `path` calls, or None for a leaf."""
        part: SubModel | None = self
        names = path.split("/")
        for depth, name in enumerate(names):
            if part is None:
                raise HpomdpError(f"unknown state {path!r}: {'/'.join(names[:depth])!r} is a leaf")
            if name not in part.index:
                near = ("/".join([*names[:depth], state]) for state in part.states)
                raise HpomdpError(unknown("state", "/".join(names[: depth + 1]), near))
            part = part.children.get(name)
        return part

    @property
    def tables(self) -> Iterator[Table]:
        """This sub-model's own tables."""
        yield from (self.horizontal, self.exit, self.entry)
        yield from (door.table for door in self.doors)
        yield from (link.table for link in self.links)

    def walk(self) -> list[SubModel]:
        """This sub-model and all below it, each once, children before their callers."""
        found: dict[SubModel, None] = {}

        def visit(part: SubModel) -> None:
            if part not in found:
                for child in part.children.values():
                    visit(child)
                found[part] = None

        visit(self)
        return list(found)

    def map_parts(self, change: Callable[[SubModel], SubModel]) -> SubModel:
        """The hierarchy with `change` made to each sub-model, from the bottom. Sharing is kept."""
        changed: dict[SubModel, SubModel] = {}
        for part in self.walk():
            children = {state: changed[child] for state, child in part.children.items()}
            changed[part] = change(replace(part, children=children) if children else part)
        return changed[self]

    def map_densities(self, change: Callable[[str, Ints], Ints]) -> SubModel:
        """The hierarchy with each sensor's densities renumbered by `change`."""
        return self.map_parts(
            lambda part: replace(part, emits={s: change(s, used) for s, used in part.emits.items()})
        )

    def map_tables(self, change: Callable[[Table], Table]) -> SubModel:
        """The hierarchy with `change` made to each table. Ties are kept."""
        once = cache(change)
        return self.map_parts(
            lambda part: replace(
                part,
                horizontal=once(part.horizontal),
                exit=once(part.exit),
                entry=once(part.entry),
                doors=tuple(door._replace(table=once(door.table)) for door in part.doors),
                links=tuple(link._replace(table=once(link.table)) for link in part.links),
            )
        )
