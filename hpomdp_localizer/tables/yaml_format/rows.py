"""Reading distributions, and tables of them by action and state."""

from __future__ import annotations

import re
from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hpomdp_localizer.errors import unknown
from hpomdp_localizer.files.fields import Field
from hpomdp_localizer.tables.table import Table, Tie, TiedRows

ANY = "any"
ROUNDING = 0.0011  # lets thirds be typed as 0.333
MAX_ROWS = 5_000_000
Row = Mapping[int, float]  # probability by position
Parameters = Mapping[str, "Tied"]  # by name
_NAME = re.compile(r"(1\s*-\s*)?[^\W\d]")
_COMPLEMENT = re.compile(r"1\s*-\s*(.+)")


class Tied(float):
    """A probability that stands for a `Tie`'s. So does `1 - tied`, as its complement."""

    tie: Tie
    is_complement: bool

    def __new__(cls, value: float, tie: Tie, is_complement: bool = False) -> Tied:
        tied = super().__new__(cls, value)
        tied.tie, tied.is_complement = tie, is_complement
        return tied

    def __rsub__(self, other: float) -> float:
        rest = float(f"{other - float(self):.15g}")  # so that 1 - 0.9 is 0.1
        return Tied(rest, self.tie, not self.is_complement) if other == 1 else rest


def read_chance(field: Field, parameters: Parameters) -> float:
    """A number from 0 to 1, the name of one of `parameters`, or `1 - name`."""
    if not (parameters and isinstance(field.value, str) and _NAME.match(field.value)):
        return field.number(0, 1)
    complement = _COMPLEMENT.fullmatch(field.value)
    name = complement[1] if complement else field.value
    if name not in parameters:
        raise field.error(unknown("parameter", name, parameters))
    return 1 - parameters[name] if complement else parameters[name]


def read_names(field: Field, kind: str, reserved: str = "") -> dict[str, int]:
    """The positions of the names in a list, or of the keys of a mapping."""
    names: dict[str, int] = {}
    listed = field.entries() if isinstance(field.value, dict) else map(Field.text, field.items())
    for name in listed:
        if name in names:
            raise field.error(f"the {kind} {name!r} is given twice")
        if "/" in name or name in ("", reserved):
            raise field.error(f"no {kind} can be named {name!r}")
        names[name] = len(names)
    return names


def position(field: Field, name: str, names: Mapping[str, int], kind: str) -> int:
    """Where `name` stands in `names`. `field` is blamed if it does not."""
    if name not in names:
        raise field.error(unknown(kind, name, names))
    return names[name]


def by_name(field: Field, names: Mapping[str, int], kind: str) -> dict[int, Field]:
    """The values of a mapping from some of `names`, or of a list with one for each."""
    if not isinstance(field.value, list):
        return {position(field, key, names, kind): one for key, one in field.entries().items()}
    if len(field.value) != len(names):
        raise field.error(f"has {len(field.value)} values for {len(names)} {kind}s")
    return dict(enumerate(field.items()))


def read_chances(field: Field, parameters: Parameters | None = None) -> dict[str, float]:
    """Probabilities by name. A name alone is certain."""
    if not isinstance(field.value, dict):
        return {field.text(): 1.0}
    return {name: read_chance(one, parameters or {}) for name, one in field.entries().items()}


def normalized(field: Field, chances: Iterable[float]) -> list[float]:
    """`chances`, which must sum to 1, without their rounding."""
    chances = list(chances)
    if tied := [chance for chance in chances if isinstance(chance, Tied)]:
        paired = len(tied) == 2 and tied[0].tie is tied[1].tie
        others = any(chance for chance in chances if not isinstance(chance, Tied))
        if not paired or others or tied[0].is_complement == tied[1].is_complement:
            name = tied[0].tie.name
            raise field.error(f"beside `{name}`, a distribution has only `1 - {name}`")
        return chances
    if abs((total := sum(chances)) - 1) > ROUNDING:
        raise field.error(f"the probabilities sum to {total:g}, not 1")
    return [chance / total for chance in chances]


def read_row(
    field: Field,
    names: Mapping[str, int],
    kind: str = "state",
    parameters: Parameters | None = None,
) -> Row:
    """A distribution over `names`: a mapping, a list, or one name that is certain."""
    if isinstance(field.value, list):
        listed = by_name(field, names, kind)
        row = {n: read_chance(chance, parameters or {}) for n, chance in listed.items()}
    else:
        chances = read_chances(field, parameters)
        row = {position(field, name, names, kind): chance for name, chance in chances.items()}
    return dict(zip(row, normalized(field, row.values()), strict=True))


def exit_row(finish: float) -> Row:
    """The row of an exit table."""
    return {0: 1 - finish, 1: finish}


def table_of(shape: tuple[int, ...], rows: Iterable[Row]) -> Table:
    """The table with these rows, one after another."""
    entries: list[tuple[int, int, float]] = []
    tied: dict[Tie, list[tuple[int, int]]] = {}
    for number, row in enumerate(rows):
        first = len(entries)
        entries += [(number, column, chance) for column, chance in sorted(row.items()) if chance]
        if len(entries) == first + 2 and isinstance(chance := entries[first][2], Tied):
            pair = (first + 1, first) if chance.is_complement else (first, first + 1)
            tied.setdefault(chance.tie, []).append(pair)
    numbers, columns, probabilities = zip(*entries, strict=True)
    arrays = np.array(numbers), np.array(columns), np.array(probabilities, float)
    return Table(shape, *arrays, tied=tuple(TiedRows(t, np.array(at)) for t, at in tied.items()))


def table_of_row(chances: Sequence[float]) -> Table:
    """The table of one distribution."""
    return table_of((len(chances),), [dict(enumerate(chances))])


@dataclass
class Controls:
    """A model's actions and headings, which tables are written for, and its `parameters`."""

    actions: Mapping[str, int]
    headings: Mapping[str, int]
    parameters: Parameters
    _rows: int = 0

    def reserve(self, field: Field, states: int) -> None:
        """Refuse, before the work is done, a file whose tables would be too large."""
        self._rows += states * (len(self.actions) or 1) * (len(self.headings) or 1)
        if self._rows > MAX_ROWS:
            raise field.error(f"a file may describe {MAX_ROWS:,} states times actions and headings")

    @cached_property
    def keys(self) -> dict[str, int]:
        """What a table's keys may be."""
        pairs = [f"{action}/{heading}" for action in self.actions for heading in self.headings]
        return {key: n for n, key in enumerate([ANY, *self.actions, *pairs])}

    def action(self, field: Field) -> str | None:
        """The action that a door or link names, or None for any."""
        name = field.text()
        position(field, name, {ANY: 0, **self.actions}, "action")
        return None if name == ANY else name

    def table(
        self,
        field: Field,
        read: Callable[[Field], Mapping[int, Row]],
        defaults: Sequence[Row],
        shape: tuple[int, ...],
    ) -> Table:
        """A table from rows by `any`, by action and by `action/heading`; the most specific wins.

        `read` gives the rows under one key. Under `any` alone, all actions share one table.
        """
        written = field.entries() if self.actions or field.value == {} else {ANY: field}
        self.reserve(field, shape[0] if written.keys() - {ANY} else 0)
        for key in written:
            position(field, key, self.keys, "action")
        rows = {key: read(one) for key, one in written.items()}
        items: list[tuple[str, ...]] = [(ANY,)]
        if any("/" in key for key in rows):
            items = [(f"{a}/{heading}", a, ANY) for a in self.actions for heading in self.headings]
        elif rows.keys() - {ANY}:
            items = [(action, ANY) for action in self.actions]
        chosen = (ChainMap(*(dict(rows.get(key, {})) for key in item)) for item in items)
        filled = (given.get(n, default) for given in chosen for n, default in enumerate(defaults))
        return table_of((len(items), *shape), filled)

    def moves(self, field: Field, names: Mapping[str, int], kind: str = "state") -> Table:
        """A horizontal table, or one of turns. What has no row stays as it is."""

        def read(rows: Field) -> dict[int, Row]:
            written = by_name(rows, names, kind).items()
            return {n: read_row(row, names, kind, self.parameters) for n, row in written}

        stay = [{n: 1.0} for n in range(len(names))]
        return self.table(field, read, stay, (len(names), len(names)))

    def exits(self, field: Field, states: Mapping[str, int]) -> Table:
        """An exit table. A state that is not named never finishes its sub-model."""

        def read(row: Field) -> dict[int, Row]:
            written = by_name(row, states, "state").items()
            return {n: exit_row(read_chance(chance, self.parameters)) for n, chance in written}

        return self.table(field, read, [exit_row(0)] * len(states), (len(states), 2))

    def entries(self, field: Field, states: Mapping[str, int]) -> Table:
        """An entry table. By default every state is as likely as any other."""
        even = dict.fromkeys(states.values(), 1 / len(states))

        def read(row: Field) -> dict[int, Row]:
            return {0: read_row(row, states, "state", self.parameters)}

        return self.table(field, read, [even], (len(states),))
