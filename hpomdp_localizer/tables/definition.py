"""A table model's parameters, and what can be read off them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from hpomdp_localizer.arrays import Floats, Ints
from hpomdp_localizer.errors import HpomdpError, unknown
from hpomdp_localizer.model.emission import Emission
from hpomdp_localizer.model.hierarchy import Hierarchy
from hpomdp_localizer.tables.encoding import WHOLE_MODEL
from hpomdp_localizer.tables.operator import TableOperator
from hpomdp_localizer.tables.parameters import parameter_vector
from hpomdp_localizer.tables.structure import Structure
from hpomdp_localizer.tables.submodel import MAX_STATES, UNSET, Orientation, SubModel, fresh_name
from hpomdp_localizer.tables.table import Table, Tie
from hpomdp_localizer.tables.tree import Tree

_USUAL_LEVELS = ("building", "floor", "corridor", "cell")


@dataclass(frozen=True, eq=False, repr=False)
class Definition:
    """The fields of a `Model`. It is immutable: `dataclasses.replace` gives a changed one."""

    root: SubModel
    sensors: Mapping[str, Emission] = field(default_factory=dict)
    actions: tuple[str, ...] = ()
    start: Table = UNSET  # (leaves,) by default any
    levels: tuple[str, ...] = ()  # names, from the top; by default those of a building
    orientation: Orientation | None = None
    carried_off: float = 0.0  # the chance that a move ends at any leaf at all; it is not learned
    robot: Mapping[str, Any] = field(default_factory=dict)  # for whoever runs the model on a robot

    def __post_init__(self) -> None:
        depth, size = self.root.depth, self.n_states
        if size > MAX_STATES:
            raise HpomdpError(f"a model may have {MAX_STATES:,} leaves, each heading counted")
        usual = [*(f"level_{n + 1}" for n in range(depth - len(_USUAL_LEVELS))), *_USUAL_LEVELS]
        object.__setattr__(self, "levels", tuple(self.levels or usual[-depth:]))
        object.__setattr__(self, "actions", tuple(self.actions))
        if self.start is UNSET:
            object.__setattr__(self, "start", Table.uniform(size))
        if len(self.levels) != depth or len({WHOLE_MODEL, *self.levels}) <= depth:
            raise HpomdpError(f"the {depth} levels need different names, none {WHOLE_MODEL!r}")
        if len(set(self.actions)) < len(self.actions):
            raise HpomdpError("the actions need different names")
        if self.start.shape != (size,):
            raise HpomdpError(f"the start distribution must be over {size} leaves")
        if not 0 <= self.carried_off < 1:
            raise HpomdpError("carried_off must be at least 0 and less than 1")

    def __repr__(self) -> str:
        parts = {"levels": self.levels, "actions": self.actions, "sensors": self.sensors}
        named = "".join(f"; {key}: {', '.join(names)}" for key, names in parts.items() if names)
        return f"<{type(self).__name__} of {self.n_states} leaves{named}>"

    @property
    def headings(self) -> tuple[str, ...]:
        """The names of the headings, if orientation is a factor."""
        return self.orientation.headings if self.orientation else ()

    @property
    def n_states(self) -> int:
        """The number of leaves: cells times headings, with the heading changing fastest."""
        return self.root.n_leaves * (len(self.headings) or 1)

    @cached_property
    def tree(self) -> Tree:
        """The hierarchy, unfolded."""
        return Tree(self.root, len(self.headings) or 1)

    @property
    def hierarchy(self) -> Hierarchy:
        """Every named state, and the leaves that it holds."""
        return self.tree.hierarchy

    @cached_property
    def states(self) -> list[str]:
        """The path of each leaf's cell."""
        return [self.tree.paths[state] for state in self.hierarchy.owners.tolist()]

    @cached_property
    def poses(self) -> Floats:
        """(leaves, 3) x, y and yaw in the map frame; NaN where unknown."""
        poses = np.repeat(self.tree.placements[:, :3], self.tree.n_headings, axis=0)
        if self.orientation:
            poses[:, 2] = np.tile(self.orientation.yaws, len(self.tree.cells))
        return poses

    @cached_property
    def spreads(self) -> Floats:
        """(leaves,) metres: the deviation of the robot's position in each; NaN where unknown."""
        return np.repeat(self.tree.placements[:, 3], self.tree.n_headings)

    @cached_property
    def elevations(self) -> Floats:
        """(leaves,) metres."""
        return np.repeat(self.tree.placements[:, 4], self.tree.n_headings)

    @cached_property
    def densities(self) -> dict[str, Ints]:
        """By sensor, (leaves,) the density that each leaf emits from."""
        for sensor in {name for part in self.tree.parts for name in part.emits} - set(self.sensors):
            raise HpomdpError(unknown("sensor", sensor, self.sensors))
        densities = {sensor: self.tree.densities(sensor) for sensor in self.sensors}
        for sensor, used in densities.items():
            for leaf in np.flatnonzero((used < 0) | (used >= len(self.sensors[sensor]))):
                raise HpomdpError(f"{self.states[leaf]!r} has no density for sensor {sensor!r}")
        return densities

    @cached_property
    def tables(self) -> list[Table]:
        """Every table of moves, each once however often it is tied."""
        own = [table for part in self.root.walk() for table in part.tables]
        return list(dict.fromkeys([*own, self.orientation.turns] if self.orientation else own))

    @cached_property
    def ties(self) -> dict[Tie, int]:
        """The ties that learning may change, and how many rows each has."""
        counts: Counter[Tie] = Counter()
        for table in self.tables:
            for tie, entries in () if table.fixed else table.tied:
                counts[tie] += len(entries)
        return dict(counts)

    @cached_property
    def tie_names(self) -> dict[Tie, str]:
        """A name for each tie: its own, with a number added if an earlier tie has that."""
        names: dict[Tie, str] = {}
        taken: set[str] = set()
        for tie in dict.fromkeys(rows.tie for table in self.tables for rows in table.tied):
            names[tie] = fresh_name(tie.name, taken)
            taken.add(names[tie])
        return names

    @property
    def parameters(self) -> dict[str, float]:
        """By name, the probabilities that rows are tied to, such as `success`."""
        tables = sorted(self.tables, key=lambda table: not table.fixed)  # learned values come last
        pairs = ((table, rows) for table in tables for rows in table.tied)
        return {self.tie_names[r.tie]: float(t.probabilities[r.entries[0, 0]]) for t, r in pairs}

    @property
    def _learned(self) -> list[Table | Emission]:
        return [*self.tables, self.start, *self.sensors.values()]

    @property
    def n_parameters(self) -> int:
        """How many numbers learning is free to choose. What is shared counts once."""
        return sum(part.n_parameters for part in self._learned) + len(self.ties)

    @property
    def log_prior(self) -> float:
        """The log density of the parameters under their priors, up to a constant."""
        return sum(part.log_prior for part in self._learned)

    @cached_property
    def structure(self) -> Structure:
        """The network that a step's probability flows through."""
        turns = self.orientation.turns if self.orientation else None
        tree, densities = self.tree, self.densities
        return Structure(tree, self.tables, densities, self.actions, turns, self.carried_off)

    @cached_property
    def operator(self) -> TableOperator:
        """What the filter, the smoother and the most likely path run on."""
        parameters = parameter_vector(self.tables)
        return TableOperator(self.structure, parameters, self.start.dense(), self.sensors)
