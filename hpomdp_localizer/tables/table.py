"""The one kind of transition parameter: sparse rows of probabilities."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from hpomdp_localizer.arrays import Floats, Ints, Mask
from hpomdp_localizer.errors import HpomdpError

SUM_TOLERANCE = 1e-6
_INCOMPLETE = "every row of a table needs probabilities, none of them negative"


class Prior(Protocol):
    """A prior over a table's rows. Arrays have one value for each stored entry."""

    def maximize(self, table: Table, counts: Floats) -> Floats:
        """The probabilities of highest posterior, given expected counts."""

    def log_density(self, table: Table) -> float:
        """The log density of the table's probabilities, up to a constant."""


@dataclass(frozen=True, eq=False)
class Dirichlet:
    """A `Prior` of imagined counts."""

    pseudo_counts: Floats

    def maximize(self, table: Table, counts: Floats) -> Floats:
        return table.normalized(counts + self.pseudo_counts)

    def log_density(self, table: Table) -> float:
        used = self.pseudo_counts > 1e-200  # or else the probability itself may underflow
        return float(self.pseudo_counts[used] @ np.log(table.probabilities[used]))


@dataclass(frozen=True, eq=False)
class Tie:
    """One probability that many rows share, such as the chance that a move succeeds."""

    name: str


class TiedRows(NamedTuple):
    """Rows of two entries, which have a `Tie`'s probability and its complement."""

    tie: Tie
    entries: Ints  # (rows, 2) the positions of those entries, in that order


@dataclass(frozen=True, eq=False)
class Table:
    """Distributions over the last axis of `shape`.

    What is not stored is a structural zero, which learning keeps. To tie parameters, use the same
    `Table` object in several places: it is stored once and learned once. To tie rows, within a
    table or across tables, name one `Tie` in `tied`.
    """

    shape: tuple[int, ...]
    rows: Ints  # (entries,) ascending positions in the flattened leading axes
    columns: Ints  # (entries,)
    probabilities: Floats  # (entries,)
    fixed: bool = False  # learning leaves it alone
    prior: Prior | None = None
    tied: tuple[TiedRows, ...] = ()

    def __post_init__(self) -> None:
        rows, columns = self.rows, self.columns
        if len(rows) < self.n_rows:
            raise HpomdpError(_INCOMPLETE)
        inside = rows[0] >= 0 and rows[-1] < self.n_rows
        inside = inside and columns.min() >= 0 and columns.max() < self.shape[-1]
        if not inside or columns.shape != rows.shape or (rows[1:] < rows[:-1]).any():
            raise HpomdpError(f"a table's entries must lie in order within {self.shape}")
        self._check(self.probabilities)
        for _, entries in self.tied:
            first, second = rows[entries].T
            if (first != second).any() or (np.bincount(rows)[first] != 2).any():
                raise HpomdpError("a tied row must have two entries")

    def _check(self, probabilities: Floats) -> None:
        if not probabilities.min() >= 0:
            raise HpomdpError(_INCOMPLETE)
        sums = self.row_sums(probabilities)
        worst = int(np.abs(sums - 1).argmax())
        if abs(sums[worst] - 1) > SUM_TOLERANCE:
            raise HpomdpError(f"row {worst} of a table sums to {sums[worst]:.7g}, not 1")

    def _with(self, **values: object) -> Table:
        """As `dataclasses.replace`, for the same entries, whose layout is not checked again."""
        table = object.__new__(type(self))
        vars(table).update(vars(self), **values)
        return table

    @classmethod
    def from_dense(cls, array: ArrayLike, fixed: bool = False, prior: Prior | None = None) -> Table:
        """The table of an array whose last axis sums to 1."""
        dense = np.asarray(array, float)
        flat = dense.reshape(-1, dense.shape[-1])
        rows, columns = np.nonzero(flat)
        return cls(dense.shape, rows, columns, flat[rows, columns], fixed, prior)

    @classmethod
    def uniform(cls, *shape: int) -> Table:
        """A table with every row even."""
        return cls.from_dense(np.full(shape, 1 / shape[-1]))

    @property
    def n_rows(self) -> int:
        """How many distributions there are."""
        return math.prod(self.shape[:-1])

    @property
    def n_parameters(self) -> int:
        """How many numbers learning is free to choose, other than those of ties."""
        bound = self.n_rows + sum(len(rows.entries) for rows in self.tied)
        return 0 if self.fixed else len(self.rows) - bound

    @property
    def log_prior(self) -> float:
        """The log density of the probabilities under the prior, up to a constant."""
        return 0.0 if self.prior is None else self.prior.log_density(self)

    def dense(self, values: Floats | None = None) -> Floats:
        """The probabilities, or other `values` of the entries, as an array of `shape`."""
        array = np.zeros((self.n_rows, self.shape[-1]))
        array[self.rows, self.columns] = self.probabilities if values is None else values
        return array.reshape(self.shape)

    def row_sums(self, values: Floats) -> Floats:
        """(rows,) the sum of the entries' `values` in each row."""
        return np.asarray(np.bincount(self.rows, values, self.n_rows), float)

    def normalized(self, values: Floats) -> Floats:
        """The entries' `values` scaled to sum to 1 in each row. A row of zeros stays as it was."""
        sums = self.row_sums(values)[self.rows]
        return np.divide(values, sums, out=self.probabilities.copy(), where=sums > 0)

    def maximize(self, counts: Floats, ties: Mapping[Tie, Floats] | None = None) -> Table:
        """The M-step, from the expected count of each entry and the `pooled` ones of the ties."""
        if self.fixed or len(self.rows) == self.n_rows:
            return self
        best = self.normalized(counts) if self.prior is None else self.prior.maximize(self, counts)
        ties = pooled({self: counts}) if ties is None else ties
        for tie, entries in self.tied:
            total = ties[tie].sum()
            best[entries] = ties[tie] / total if total else self.probabilities[entries]
        self._check(best)
        return self._with(probabilities=best)

    def with_prior(self, weight: float, ties: Mapping[Tie, int] | None = None) -> Table:
        """The same, with the present values counting for `weight` visits to each row.

        The rows of a tie, of which `ties` has the number in all tables, share those visits.
        """
        pseudo_counts = weight * self.probabilities
        for tie, entries in self.tied:
            pseudo_counts[entries] /= (ties or {}).get(tie, len(entries))
        return self._with(prior=Dirichlet(pseudo_counts) if weight else None)

    def keeping(self, kept: Mask) -> Table:
        """The table of only the entries `kept`, scaled up to make good the rest."""
        probabilities = self.normalized(self.probabilities * kept)[kept]
        prior = self.prior
        if isinstance(prior, Dirichlet):
            prior = Dirichlet(prior.pseudo_counts[kept])
        rows, columns = self.rows[kept], self.columns[kept]
        tied = self.tied_at(np.where(kept, kept.cumsum() - 1, -1))
        return Table(self.shape, rows, columns, probabilities, self.fixed, prior, tied)

    def tied_at(self, positions: Ints) -> tuple[TiedRows, ...]:
        """`tied`, with each entry at a new position. A row is set free if one of those is -1."""
        moved = ((tie, positions[entries]) for tie, entries in self.tied)
        whole = (TiedRows(tie, entries[entries.min(axis=1) >= 0]) for tie, entries in moved)
        return tuple(rows for rows in whole if len(rows.entries))


def pooled(counts: Mapping[Table, Floats]) -> dict[Tie, Floats]:
    """(2,) the counts for and against each tie, over all tables that learn, with their priors'."""
    totals: dict[Tie, Floats] = {}
    for table, own in counts.items():
        for tie, entries in () if table.fixed else table.tied:
            imagined = table.prior.pseudo_counts if isinstance(table.prior, Dirichlet) else 0.0
            totals[tie] = totals.get(tie, 0.0) + (own + imagined)[entries].sum(axis=0)
    return totals


CERTAIN = Table.from_dense([1.0])


def exit_table(probabilities: ArrayLike, fixed: bool = False) -> Table:
    """The (actions, states, 2) table of staying or finishing, from the chances of finishing."""
    finish = np.asarray(probabilities, float)
    return Table.from_dense(np.stack([1 - finish, finish], axis=-1), fixed)
