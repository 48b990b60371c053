"""Building the network of a hierarchy, a level at a time and for all its sub-models at once."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hpomdp_localizer.arrays import Ints
from hpomdp_localizer.errors import HpomdpError, unknown
from hpomdp_localizer.tables.network import CROSS, RESTART, RISE, Network
from hpomdp_localizer.tables.parameters import ONE, Control, Rows
from hpomdp_localizer.tables.table import Table
from hpomdp_localizer.tables.tree import ROOT, Tree

MAX_ARCS = 20_000_000
NOWHERE = -1


def wire(
    tree: Tree, rows: Rows, actions: Sequence[str], turns: Table | None, carried_off: float
) -> Network:
    """The network of `tree`, whose tables are in `rows`. `turns` is the orientation's table."""
    passages, n_actions = Passages(tree, actions), len(actions) or 1
    arcs = _Arcs(tree.n_leaves, CROSS + len(tree.hierarchy.levels))
    for action in range(n_actions):
        arcs.begin(action)
        if carried_off:
            arcs.add_carrying()
        for heading in range(tree.n_headings):
            control = Control(action, n_actions, heading, tree.n_headings)
            _Move(tree, rows, passages, control, arcs).wire(turns)
    return arcs.network(n_actions, carried_off)


class _Arcs:
    """The arcs and junctions made so far."""

    def __init__(self, n_leaves: int, descent: int):
        self.n_leaves, self.descent = n_leaves, descent
        self._batches: list[Sequence[Ints]] = []
        self._n_arcs = self._action = 0
        self._next_node = self._n_nodes = 2 * n_leaves

    def begin(self, action: int) -> None:
        """Start on another action, which may use the same junctions again."""
        self._action, self._next_node = action, 2 * self.n_leaves

    def junctions(self, count: int) -> Ints:
        self._next_node += count
        self._n_nodes = max(self._n_nodes, self._next_node)
        return np.arange(self._next_node - count, self._next_node)

    def add(
        self, stage: int, sources: Ints, targets: Ints, first: ArrayLike, second: ArrayLike = ONE
    ) -> None:
        """Add arcs whose weights are the products of two parameters."""
        key = self._action * (self.descent + 1) + stage
        self._batches.append(np.broadcast_arrays(key, sources, targets, first, second))
        self._n_arcs += len(self._batches[-1][0])
        if self._n_arcs > MAX_ARCS:
            raise HpomdpError(f"a model may have {MAX_ARCS:,} arcs, over all its actions")

    def add_carrying(self) -> None:
        """Join every leaf to every other, through the action's first junction."""
        leaves, aloft = np.arange(self.n_leaves), self.junctions(1)
        self.add(RISE, leaves, aloft, ONE)
        self.add(RESTART, aloft, self.n_leaves + leaves, ONE)

    def network(self, n_actions: int, carried_off: float) -> Network:
        batches = sorted((b for b in self._batches if len(b[0])), key=lambda batch: batch[0][0])
        keys, sources, targets, *factors = map(np.concatenate, zip(*batches, strict=True))
        scales = np.where(sources < self.n_leaves, 1 - carried_off, 1.0)
        if carried_off:
            aloft = 2 * self.n_leaves
            scales[targets == aloft], scales[sources == aloft] = carried_off, 1 / self.n_leaves
        n_stages = self.descent + 1
        firsts = n_stages * np.arange(n_actions)[:, None] + np.arange(n_stages + 1)
        return Network(
            self.n_leaves,
            self._n_nodes,
            sources.astype(np.uint32),  # unsigned, so that kernels need not test for wrapping
            targets.astype(np.uint32),
            np.array(factors),
            scales,
            np.searchsorted(keys, firsts),
        )


class _Move:
    """Wires one action under one heading."""

    def __init__(self, tree: Tree, rows: Rows, passages: Passages, control: Control, arcs: _Arcs):
        self._tree, self._rows, self._passages = tree, rows, passages
        self._control, self._arcs = control, arcs
        self._entrances = np.full(len(tree.paths) + 1, NOWHERE)  # the node that enters each state

    def wire(self, turns: Table | None) -> None:
        tree, arcs, heading = self._tree, self._arcs, self._control.heading
        leaves = np.arange(len(tree.cells)) * tree.n_headings + heading
        moved = arcs.n_leaves + leaves if turns is None else arcs.junctions(len(leaves))
        self._entrances[tree.cells] = moved
        self._wire_exits(self._wire_links(leaves))
        self._wire_entries()
        if turns is not None:
            row = self._rows.first(turns, self._control) + heading
            cells, chances, headings = self._rows.entries(np.full(len(leaves), row))
            turned = arcs.n_leaves + cells * tree.n_headings + headings
            arcs.add(arcs.descent, moved[cells], turned, chances)

    def _first_rows(self, name: str) -> Ints:
        """(sub-models,) where the rows of each one's table `name` begin."""
        tables = (getattr(part, name) for part in self._tree.parts)
        return np.array([self._rows.first(table, self._control) for table in tables])

    def _entrance(self, states: Ints) -> Ints:
        new = np.unique(states[self._entrances[states] == NOWHERE])
        self._entrances[new] = self._arcs.junctions(len(new))
        return self._entrances[states]

    def _wire_links(self, leaves: Ints) -> Ints:
        """Returns, for each cell, the node that holds what took no link."""
        arcs, origins = self._arcs, leaves.copy()
        for depth, cells, arrivals, table in self._passages.links(self._control):
            rows = np.full(len(cells), self._rows.first(table))
            which, chances, columns = self._rows.entries(rows)
            before, taken = origins[cells[which]], columns > 0
            origins[cells] = arcs.junctions(len(cells))
            arcs.add(RISE, before[~taken], origins[cells[which[~taken]]], chances[~taken])
            entrances = self._entrance(arrivals[columns[taken] - 1])
            arcs.add(CROSS + depth, before[taken], entrances, chances[taken])
        return origins

    def _wire_exits(self, origins: Ints) -> None:
        """From the bottom up, each state that has finished either crosses or finishes its caller.

        `finished` has three rows: a node, the state that has finished there, and the door source
        that the robot came from, by which probability is kept apart on its way up.
        """
        tree, arcs = self._tree, self._arcs
        exits, horizontals = self._first_rows("exit"), self._first_rows("horizontal")
        cells = np.array([origins, tree.cells, self._passages.door_sources[tree.cells]])
        risen = cells[:, :0]
        for depth in reversed(range(len(tree.hierarchy.levels))):
            finished = np.hstack([cells[:, tree.depths[tree.cells] == depth], risen])
            which, chances, columns = self._rows.entries(tree.rows(exits, finished[1]))
            stays, leaves = columns == 0, columns == 1

            nodes, states, sources = finished[:, which[stays]]
            movers, moves, positions = self._rows.entries(tree.rows(horizontals, states))
            targets = tree.child(tree.parents[states[movers]], positions)
            entrances = self._through_doors(sources[movers], targets)
            arcs.add(CROSS + depth, nodes[movers], entrances, chances[stays][movers], moves)

            nodes, states, sources = finished[:, which[leaves]]
            pairs = [tree.parents[states], sources]
            callers, groups = np.unique(pairs, axis=1, return_inverse=True)
            risen = np.vstack([arcs.junctions(callers.shape[1]), callers])
            arcs.add(RISE, nodes, risen[0][groups.ravel()], chances[leaves])
        arcs.add(RESTART, risen[0], self._entrance(risen[1]), ONE)

    def _through_doors(self, sources: Ints, targets: Ints) -> Ints:
        """The node that each crossing leads to: a door's if one applies, else the target's."""
        nodes = np.full(len(targets), NOWHERE)
        if doors := self._passages.doors(sources, targets, self._control.action):
            nodes[list(doors)] = junctions = self._arcs.junctions(len(doors))
            arrivals, tables = zip(*doors.values(), strict=True)
            rows = np.array([self._rows.first(table) for table in tables])
            which, chances, columns = self._rows.entries(rows)
            states = np.array([arrivals[door][n] for door, n in zip(which, columns, strict=True)])
            self._arcs.add(self._arcs.descent, junctions[which], self._entrance(states), chances)
        plain = nodes == NOWHERE
        nodes[plain] = self._entrance(targets[plain])
        return nodes

    def _wire_entries(self) -> None:
        """From the top down, each caller that is entered chooses its first state."""
        tree, entries = self._tree, self._first_rows("entry")
        for states in [np.array([ROOT]), *tree.hierarchy.levels[:-1]]:
            callers = states[(self._entrances[states] != NOWHERE) & (tree.called[states] >= 0)]
            which, chances, positions = self._rows.entries(entries[tree.called[callers]])
            entered = self._entrance(tree.child(callers[which], positions))
            self._arcs.add(self._arcs.descent, self._entrances[callers[which]], entered, chances)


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
