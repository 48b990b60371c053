"""All of a model's tables as one vector, with each tied table in it once."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from hpomdp_localizer.arrays import Floats, Ints
from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.tables.table import Table

ZERO, ONE = -2, -1  # the positions of two constants, after the tables' entries


def parameter_vector(tables: Sequence[Table]) -> Floats:
    """The entries of `tables` end to end, and then `ZERO` and `ONE`."""
    return np.concatenate([*(table.probabilities for table in tables), np.array([0.0, 1.0])])


def split_vector(tables: Sequence[Table], vector: Floats) -> dict[Table, Floats]:
    """Each table's part of `vector`."""
    spans = pairwise(accumulate((len(table.rows) for table in tables), initial=0))
    return {table: vector[first:end] for table, (first, end) in zip(tables, spans, strict=True)}


class Control(NamedTuple):
    """What picks an item on a table's first axis."""

    action: int
    n_actions: int
    heading: int
    n_headings: int

    def item(self, table: Table) -> int:
        """The position on `table`'s first axis that applies."""
        items = {
            self.n_actions * self.n_headings: self.action * self.n_headings + self.heading,
            self.n_actions: self.action,
            1: 0,
        }
        if table.shape[0] not in items:
            raise HpomdpError(f"a table has {table.shape[0]} actions, the model {self.n_actions}")
        return items[table.shape[0]]


class Rows:
    """The rows of many tables, numbered through, for looking up many entries at once."""

    def __init__(self, tables: Sequence[Table]):
        firsts = np.cumsum([0, *(table.n_rows for table in tables)]).tolist()
        self._firsts = dict(zip(tables, firsts, strict=False))
        rows = np.concatenate([table.rows + self._firsts[table] for table in tables])
        self._starts = np.searchsorted(rows, np.arange(firsts[-1] + 1))
        self._columns = np.concatenate([table.columns for table in tables])

    def first(self, table: Table, control: Control | None = None) -> int:
        """The first row of `table`, or of its part for `control`."""
        item = 0 if control is None else control.item(table)
        return self._firsts[table] + item * (table.n_rows // table.shape[0])

    def entries(self, rows: Ints) -> tuple[Ints, Ints, Ints]:
        """For each entry of `rows`: which of them it is in, its parameter, and its column."""
        sizes = self._starts[rows + 1] - self._starts[rows]
        which = np.repeat(np.arange(len(rows)), sizes)
        parameters = np.arange(len(which)) + (self._starts[rows] + sizes - sizes.cumsum())[which]
        return which, parameters, self._columns[parameters]
