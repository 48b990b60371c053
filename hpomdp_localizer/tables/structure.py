"""What follows from a model's shape alone, and so survives learning."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from hpomdp_localizer.arrays import Ints
from hpomdp_localizer.tables.parameters import ONE, ZERO, Control, Rows
from hpomdp_localizer.tables.table import Table
from hpomdp_localizer.tables.tree import ROOT, Tree
from hpomdp_localizer.tables.wiring import wire


class Structure:
    """The network of a model, and which densities its leaves use.

    Leaves that use the same density of every sensor have one *look*, and share its likelihood.
    """

    def __init__(
        self,
        tree: Tree,
        tables: Sequence[Table],
        densities: dict[str, Ints],
        actions: Sequence[str],
        turns: Table | None,
        carried_off: float,
    ):
        self._tree, self._rows = tree, Rows(tables)
        self.network = wire(tree, self._rows, actions, turns, carried_off)
        self.densities = densities
        looks = np.zeros(tree.n_leaves, np.int64)
        examples = looks[:1]
        for used in densities.values():
            combined = looks * (used.max() + 1) + used
            _, examples, looks = np.unique(combined, return_index=True, return_inverse=True)
        if len(examples) == tree.n_leaves:  # each leaf has its own, and kernels need no look-up
            looks = examples = np.arange(tree.n_leaves)
        self.looks = looks.astype(np.uint32)  # (leaves,)
        self.look_densities = {sensor: used[examples] for sensor, used in densities.items()}
        self.n_looks = len(examples)

    @cached_property
    def endings(self) -> Ints:
        """(actions, leaves, levels) the parameters whose product is the chance that all finish.

        A top level that has no exit is not asked to finish.
        """
        tree, n_actions = self._tree, len(self.network.stages)
        lineages = [tree.cells]
        for _ in tree.hierarchy.levels[1:]:
            lineages.append(np.append(tree.parents, ROOT)[lineages[-1]])
        endings = np.empty((n_actions, len(tree.cells), tree.n_headings, len(lineages)), np.int64)
        for action, heading in np.ndindex(n_actions, tree.n_headings):
            exits = self._exits(Control(action, n_actions, heading, tree.n_headings))
            endings[action, :, heading] = exits[np.transpose(lineages)]
        return endings.reshape(n_actions, tree.n_leaves, -1)

    def _exits(self, control: Control) -> Ints:
        """(states + 1,) the parameter that is each state's chance of finishing its sub-model."""
        tree, states = self._tree, np.arange(len(self._tree.paths))
        firsts = np.array([self._rows.first(part.exit, control) for part in tree.parts])
        which, parameters, columns = self._rows.entries(tree.rows(firsts, states))
        exits = np.append(np.full(len(states), ZERO), ONE)
        exits[which[columns == 1]] = parameters[columns == 1]
        if not tree.parts[tree.calls[ROOT]].exit.columns.any():
            exits[tree.hierarchy.levels[0]] = ONE
        return exits
