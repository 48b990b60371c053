"""Reading sequences from CSV, TSV and NumPy files."""

from __future__ import annotations

import zipfile
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path
from textwrap import shorten
from typing import Any, NamedTuple, cast

import numpy as np

from hpomdp_localizer.errors import HpomdpError, unknown
from hpomdp_localizer.io.delimited import Column, read_columns

MAX_BYTES = 2 * 2**30  # of an npz, unpacked
NUMBERS = "observation"  # the sensor that all columns of numbers make up
_HEADINGS = {
    "sequence": ("sequence", "sequence_id", "seq", "id"),
    "action": ("action", "actions"),
    "label": ("label", "class"),
    "time": ("time", "t", "stamp", "timestamp", "date", "datetime", "step"),
}
_NO_READINGS = ("", "index", "true_state", "true_heading")  # as pandas and `hpomdp sample` write


class Recording(NamedTuple):
    """One sequence, as `discover` takes it."""

    observations: dict[str, Any]  # by sensor: (steps, channels) numbers, or a list of symbols
    channels: tuple[str, ...]  # the names of the columns of numbers
    actions: list[str] | None = None  # one fewer than the steps
    label: str | None = None
    held_out: bool = False

    def as_symbols(self) -> Recording:
        """With each channel of numbers as a categorical sensor."""
        observations = dict(self.observations)
        columns = (
            np.reshape(observations.pop(NUMBERS), (-1, len(self.channels))).T
            if self.channels
            else ()
        )
        for name, column in zip(self.channels, columns, strict=True):
            name = NUMBERS if self.channels == ("1",) else name
            observations[name] = [_symbol(value) for value in column.tolist()]
        return self._replace(observations=observations, channels=())

    def for_sensors(self, sensors: Collection[str]) -> Recording:
        """With the numbers under the name of the one of `sensors` that no column is named for."""
        unmatched = [name for name in sensors if name not in self.observations]
        if NUMBERS in sensors or len(unmatched) != 1:
            return self
        items = self.observations.items()
        return self._replace(
            observations={unmatched[0] if n == NUMBERS else n: v for n, v in items}
        )

    def describe(self) -> str:
        """Which columns were taken for what."""
        symbols = [name for name in self.observations if name != NUMBERS or not self.channels]
        parts = {"channels": self.channels, "symbols": symbols}
        named = [
            f"{kind} {shorten(', '.join(names), 200)}" for kind, names in parts.items() if names
        ]
        return "; ".join(named + ["actions"] * (self.actions is not None))


def read_sequences(
    paths: Iterable[str | Path], ignore: Collection[str] = (), like: Recording | None = None
) -> list[Recording]:
    """The sequences of all the files, less the columns to `ignore`.

    All must have the columns of the first, or of the one to be `like`, in any order.
    """
    recordings: list[Recording] = []
    for path in map(Path, paths):
        try:
            is_numpy = path.suffix.lower() in (".npz", ".npy")
            found = _from_arrays(_arrays(path)) if is_numpy else _from_table(path, ignore)
            recordings += [
                _like(recording, like or (recordings or found)[0]) for recording in found
            ]
        except HpomdpError as error:
            raise HpomdpError(f"{path}: {error}") from error
        except OSError as error:
            raise HpomdpError(f"{path}: {error.strerror or error}") from error
    return recordings


def _symbol(value: Any) -> str | None:
    if not isinstance(value, float):
        return str(value)
    return None if np.isnan(value) else f"{value:.15g}"


def _like(recording: Recording, first: Recording) -> Recording:
    """`recording` with its channels in the order of `first`'s."""

    def columns(one: Recording) -> list[str]:
        symbols = one.observations.keys() - {NUMBERS}
        return sorted([*one.channels, *symbols, *["action"] * (one.actions is not None)])

    if columns(recording) != columns(first):
        raise HpomdpError(
            f"its columns are {columns(recording)}, but earlier ones {columns(first)}"
        )
    if recording.channels == first.channels:
        return recording
    order = [recording.channels.index(name) for name in first.channels]
    observations = {**recording.observations, NUMBERS: recording.observations[NUMBERS][:, order]}
    return recording._replace(observations=observations, channels=first.channels)


def _from_table(path: Path, ignore: Collection[str]) -> list[Recording]:
    columns = _named(read_columns(path), ignore)
    roles = {role: _take(columns, headings) for role, headings in _HEADINGS.items()}
    if not columns:
        raise HpomdpError("it has no column of readings")
    sequences = _rows_by_sequence(roles["sequence"], len(next(iter(columns.values())).cells))
    if roles["time"]:
        _check_order(roles["time"], sequences)
    sensors, channels = _sensors(columns)
    actions, labels = roles["action"], roles["label"]
    return [
        Recording(
            {name: values[rows] for name, values in sensors.items()},
            channels,
            None if actions is None else _actions(actions.only(rows[:-1])),
            None if labels is None else _label(labels.only(rows)),
        )
        for rows in sequences
    ]


def _named(columns: list[Column], ignore: Collection[str]) -> dict[str, Column]:
    """By heading, whatever its case and spacing."""

    def key(heading: str) -> str:
        return "_".join(heading.lower().split())

    named: dict[str, Column] = {}
    for column in columns:
        if named.setdefault(key(column.name), column) is not column:
            raise HpomdpError(f"two columns are headed {column.name!r}")
    for name in ignore:
        if key(name) not in named:
            raise HpomdpError(unknown("column", name, named))
    unwanted = {*map(key, ignore), *_NO_READINGS}
    return {name: column for name, column in named.items() if name not in unwanted}


def _take(columns: dict[str, Column], headings: tuple[str, ...]) -> Column | None:
    """Remove the columns with these headings, and return the one whose heading comes first."""
    return next(iter([columns.pop(name) for name in headings if name in columns]), None)


def _sensors(columns: dict[str, Column]) -> tuple[dict[str, np.ndarray], tuple[str, ...]]:
    """A sensor for each column of words and one for all the numbers, and that one's channels."""
    numbers = {name: v for name, column in columns.items() if (v := column.numbers()) is not None}
    sensors = {
        name: np.array(c.words(), object) for name, c in columns.items() if name not in numbers
    }
    if numbers:
        if NUMBERS in sensors:
            raise HpomdpError(f"beside numbers, words need a heading other than {NUMBERS!r}")
        sensors[NUMBERS] = np.column_stack(list(numbers.values()))
    return sensors, tuple(numbers)


def _check_order(column: Column, sequences: list[list[int]]) -> None:
    try:
        times = column.numbers()
    except HpomdpError:
        return  # dates or times of day, in whatever form
    for rows in sequences if times is not None else ():
        for step in np.flatnonzero(np.diff(cast(np.ndarray, times)[rows]) < 0):
            raise HpomdpError(
                f"line {column.lines[rows[step + 1]]}: {column.name!r} goes back; sort the rows, "
                "add a `sequence` column, or rename the column if it is a reading"
            )


def _rows_by_sequence(names: Column | None, count: int) -> list[list[int]]:
    if names is None:
        return [list(range(count))]
    rows, name = defaultdict(list), None
    for row, word in enumerate(names.words()):
        name = word or name  # it may be written only where it changes
        rows[name].append(row)
    if len(rows) == count > 1:
        raise HpomdpError(f"column {names.name!r} makes each row a sequence of its own; ignore it")
    return list(rows.values())


def _actions(column: Column) -> list[str]:
    words = column.words()
    if None in words:
        line = column.lines[words.index(None)]
        raise HpomdpError(f"line {line} has no action; only a last step may lack one")
    return list(map(str, words))


def _label(column: Column) -> str | None:
    """A sequence's label, if its rows agree on one."""
    labels = set(column.words()) - {None}
    return labels.pop() if len(labels) == 1 else None


def _arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        stored = np.load(path, allow_pickle=False, mmap_mode="r")
        if isinstance(stored, np.ndarray):
            return {"X": stored}
        with stored:
            if sum(member.file_size for member in stored.zip.infolist()) > MAX_BYTES:
                raise ValueError(f"it unpacks to over {MAX_BYTES >> 30} GiB")
            return {name: np.asarray(array) for name, array in stored.items()}
    except (EOFError, MemoryError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        cause = "it holds pickled objects, or is no NumPy file" if "pickle" in str(error) else error
        raise HpomdpError(f"cannot read it: {cause}") from error


def _from_arrays(arrays: dict[str, np.ndarray]) -> list[Recording]:
    """`X` with `lengths`, or else one array a sequence."""
    extras = {name: arrays.pop(name, None) for name in ("lengths", "actions", "labels", "is_train")}
    named = [arrays[name] for name in arrays if name.lower() == "x"]
    parts = [p for a in named or arrays.values() for p in (a if a.ndim == 3 else [a])]
    if not parts or any(
        part.ndim not in (1, 2) or part.dtype.kind not in "biufU" for part in parts
    ):
        raise HpomdpError("it needs `X`, or one array a sequence, of steps by channels")
    if (lengths := extras["lengths"]) is not None:
        whole = lengths.ndim == 1 and lengths.dtype.kind in "iuf" and (lengths % 1 == 0).all()
        if len(parts) > 1 or not whole or (lengths < 1).any() or lengths.sum() != len(parts[0]):
            raise HpomdpError(
                f"`lengths` must be whole numbers that add up to {len(parts[0])} steps"
            )
        parts = np.split(parts[0], lengths.astype(int).cumsum()[:-1])

    ends = np.cumsum([len(part) for part in parts])
    for name, count in ("actions", ends[-1]), ("labels", len(parts)), ("is_train", len(parts)):
        if (values := extras[name]) is not None and values.shape != (count,):
            raise HpomdpError(f"`{name}` has the shape {values.shape}, not ({count},)")
    actions, labels, is_train = extras["actions"], extras["labels"], extras["is_train"]
    return [
        Recording(
            {NUMBERS: part},
            tuple(str(channel + 1) for channel in range(part[:1].size)),
            None if actions is None else [str(a) for a in actions[end - len(part) : end - 1]],
            None if labels is None else str(labels[number]),
            is_train is not None and not is_train[number],
        )
        for number, (part, end) in enumerate(zip(parts, ends, strict=True))
    ]
