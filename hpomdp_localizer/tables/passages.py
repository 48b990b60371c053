"""The doors and links of an unfolded hierarchy, with their paths resolved to states."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from hpomdp_localizer.arrays import Ints
from hpomdp_localizer.errors import HpomdpError, unknown
from hpomdp_localizer.tables.parameters import Control
from hpomdp_localizer.tables.table import Table
from hpomdp_localizer.tables.tree import Tree

NOWHERE = -1


class PlacedDoor(NamedTuple):
    arrivals: list[int]  # states
    table: Table


class PlacedLink(NamedTuple):
    depth: int  # of the sub-model that has it
    cells: Ints  # that it can be taken from
    arrivals: Ints  # states
    table: Table


class Passages:
    """Finds the doors and links that apply to a move."""

    def __init__(self, tree: Tree, actions: Sequence[str]):
        self._tree = tree
        self._actions = {action: number for number, action in enumerate(actions)}
        self._doors: dict[tuple[int, int, int | None], PlacedDoor] = {}
        self._links: list[tuple[int | None, int | None, PlacedLink]] = []
        for caller, number in tree.calls.items():
            for door in tree.parts[number].doors:
                source, target = tree.find(caller, door.source), tree.find(caller, door.target)
                arrivals = [tree.find(target, path) for path in door.arrivals]
                key = source, target, self._number(door.action)
                self._doors[key] = PlacedDoor(arrivals, door.table)
            for link in tree.parts[number].links:
                cells = np.array(tree.cells_within(tree.find(caller, link.source)))
                states = np.array([tree.find(caller, path) for path in link.arrivals], np.int64)
                placed = PlacedLink(tree.prefix(caller).count("/"), cells, states, link.table)
                self._links.append((self._number(link.action), link.heading, placed))
        self.door_sources = self._innermost([source for source, _, _ in self._doors])

    def _number(self, action: str | None) -> int | None:
        if action is not None and action not in self._actions:
            raise HpomdpError(unknown("action", action, self._actions))
        return None if action is None else self._actions[action]

    def _innermost(self, marked: list[int]) -> Ints:
        """(states,) the innermost of `marked` that each state is or lies within, or `NOWHERE`."""
        found = np.full(len(self._tree.paths) + 1, NOWHERE)
        found[marked] = marked
        for states in self._tree.hierarchy.levels:
            unmarked = states[found[states] == NOWHERE]
            found[unmarked] = found[self._tree.parents[unmarked]]
        return found

    def links(self, control: Control) -> Iterator[PlacedLink]:
        """The links that may be taken under `control`, those of outer sub-models first."""
        for action, heading, link in self._links:
            if action in (None, control.action) and heading in (None, control.heading):
                yield link

    def doors(self, sources: Ints, targets: Ints, action: int) -> dict[int, PlacedDoor]:
        """The door, if any, of each crossing from within one of `door_sources` to a target."""
        candidates = np.flatnonzero((sources != NOWHERE) & (self._tree.called[targets] >= 0))
        found = ((n, self._door(int(sources[n]), int(targets[n]), action)) for n in candidates)
        return {int(crossing): door for crossing, door in found if door is not None}

    def _door(self, source: int, target: int, action: int) -> PlacedDoor | None:
        while source != NOWHERE:
            for key in (source, target, action), (source, target, None):
                if key in self._doors:
                    return self._doors[key]
            source = int(self.door_sources[self._tree.parents[source]])
        return None
