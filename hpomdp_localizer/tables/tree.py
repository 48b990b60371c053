"""A hierarchy of sub-models, unfolded so that every call of a shared one has its own states."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from hpomdp_localizer.arrays import Floats, Ints
from hpomdp_localizer.errors import HpomdpError, unknown
from hpomdp_localizer.model.hierarchy import Hierarchy
from hpomdp_localizer.tables.submodel import SubModel

ROOT = -1  # the caller of the top sub-model


class Tree:
    """Every state, numbered depth first. A *cell* is a state that calls nothing.

    A leaf is a cell with a heading, numbered `cell * n_headings + heading`.
    """

    def __init__(self, root: SubModel, n_headings: int = 1):
        self.parts = root.walk()
        self.n_headings = n_headings
        self.paths: list[str] = []
        self.calls: dict[int, int] = {}  # the position in `parts` of what each caller calls
        self._numbers = {part: number for number, part in enumerate(self.parts)}
        parents: list[int] = []
        self._unfold(root, ROOT, parents)
        self.parents = np.array(parents)
        self.cells = np.setdiff1d(np.arange(len(parents)), self.parents)
        self.n_leaves = len(self.cells) * n_headings
        self.hierarchy = Hierarchy(tuple(self.paths), np.repeat(self.cells, n_headings))
        self.depths = np.array([path.count("/") for path in self.paths])

        self._by_parent = np.argsort(self.parents, kind="stable")
        callers = np.append(np.arange(len(parents)), ROOT)  # so that ROOT works as an index
        self._first_child: Ints = np.searchsorted(self.parents[self._by_parent], callers)
        self.called = np.array([self.calls.get(caller, -1) for caller in callers.tolist()])
        self.part_of = self.called[self.parents]  # the sub-model that each state belongs to
        self.positions = np.argsort(self._by_parent) - self._first_child[self.parents]  # in it

    def _unfold(self, part: SubModel, caller: int, parents: list[int]) -> None:
        self.calls[caller] = self._numbers[part]
        prefix = self.prefix(caller)
        for name in part.states:
            self.paths.append(prefix + name)
            parents.append(caller)
            if name in part.children:
                self._unfold(part.children[name], len(parents) - 1, parents)

    def prefix(self, caller: int) -> str:
        """What the paths within `caller` begin with."""
        return "" if caller == ROOT else f"{self.paths[caller]}/"

    def find(self, caller: int, path: str) -> int:
        """The state at `path` from `caller`."""
        full = self.prefix(caller) + path
        if full not in self.hierarchy.index:
            raise HpomdpError(unknown("state", full, self.paths))
        return self.hierarchy.index[full]

    def child(self, callers: Ints, positions: Ints) -> Ints:
        """The states at `positions` in the sub-models that `callers` call."""
        return self._by_parent[self._first_child[callers] + positions]

    def rows(self, firsts: Ints, states: Ints) -> Ints:
        """The rows of `states`, where `firsts` says at which each sub-model's rows begin."""
        return firsts[self.part_of[states]] + self.positions[states]

    def cells_within(self, state: int) -> range:
        """The numbers of the cells that `state` is or holds."""
        part = self.calls.get(state)
        first = int(np.searchsorted(self.cells, state))
        return range(first, first + (1 if part is None else self.parts[part].n_leaves))

    def leaves_within(self, state: int) -> slice:
        """The leaves that `state` holds."""
        cells = self.cells_within(state)
        return slice(cells.start * self.n_headings, cells.stop * self.n_headings)

    def gather(self, values: Callable[[SubModel], ArrayLike | None], width: int) -> Floats:
        """(states, width) each state's row of its sub-model's `values`; NaN if there are none."""
        sizes = np.array([len(part.states) for part in self.parts])
        starts = sizes.cumsum() - sizes
        rows = np.full((sizes.sum(), width), np.nan)
        for part, start, size in zip(self.parts, starts, sizes, strict=True):
            if (given := values(part)) is not None:
                rows[start : start + size] = np.reshape(given, (size, -1))
        return rows[self.rows(starts, np.arange(len(self.paths)))]

    def densities(self, sensor: str) -> Ints:
        """(leaves,) the density of `sensor` in each leaf; -1 where none is given."""
        rows = self.gather(lambda part: part.emits.get(sensor), self.n_headings)
        return np.nan_to_num(rows[self.cells], nan=-1).astype(np.int64).ravel()

    @cached_property
    def placements(self) -> Floats:
        """(cells, 5) x, y, yaw, spread and elevation, in the map frame.

        A cell with no pose has that of the nearest state above it that has one, but no yaw.
        """
        own = self.gather(lambda part: part.poses, 3)
        spreads = np.append(self.gather(lambda part: part.spreads, 1), np.nan)
        heights = np.nan_to_num(np.append(self.gather(lambda part: part.elevations, 1), 0))
        placed = np.append(np.isfinite(own[:, 0]), False)
        frames = np.nan_to_num(np.vstack([own, np.zeros(3)]))
        for states in self.hierarchy.levels[1:]:
            above = self.parents[states]
            (x, y, _), yaw = frames[states].T.copy(), frames[above, 2]
            frames[states, 0] = x * np.cos(yaw) - y * np.sin(yaw)
            frames[states, 1] = x * np.sin(yaw) + y * np.cos(yaw)
            frames[states] += frames[above]
            heights[states] += heights[above]
            placed[states] |= placed[above]
            spreads[states] = np.where(np.isnan(spreads[states]), spreads[above], spreads[states])
        frames[~placed] = np.nan
        frames[:-1, 2][np.isnan(own[:, 2])] = np.nan
        return np.column_stack([frames, spreads, heights])[self.cells]
