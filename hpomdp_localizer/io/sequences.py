"""Reading sequences from CSV, TSV and NumPy files."""

from __future__ import annotations

import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path
from textwrap import shorten
from typing import Any, NamedTuple

import numpy as np

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.errors import HpomdpError, unknown
from hpomdp_localizer.files.archive import archive_kind
from hpomdp_localizer.io.delimited import Column, read_columns
from hpomdp_localizer.model.categorical import symbol_of

MAX_BYTES = 2 * 2**30  # of an npz, unpacked
NUMBERS = "observation"  # the sensor that all columns of numbers make up
_HEADINGS = {
    "sequence": ("sequence", "sequence_id", "seq", "id"),
    "action": ("action", "actions"),
    "label": ("label", "class"),
    "time": ("time", "t", "stamp", "timestamp", "date", "datetime", "step"),
}
# As pandas and `hpomdp sample` write them.
_NO_READINGS = ("", "unnamed:_0", "index", "true_state", "true_heading")
_TIME_WITH_UNIT = re.compile(r"(t|time|stamp|timestamp)[_/(\[]+([mnuµ]?s|sec|seconds|min|h)[)\]]?")
_CLOCK_TICKS = 30  # this many even rises, and no other, make a column a clock
_CLOCK_JITTER = 0.2  # of a tick


class Recording(NamedTuple):
    """One sequence, as `discover` takes it."""

    observations: dict[str, Any]  # by sensor: (steps, channels) numbers, or a list of symbols
    channels: tuple[str, ...]  # the names of the columns of numbers
    actions: list[str | None] | None = None  # one fewer than the steps
    label: str | None = None
    held_out: bool = False

    def as_symbols(self) -> Recording:
        """With each channel of numbers as a categorical sensor."""
        if not self.channels:
            return self
        observations = dict(self.observations)
        columns = np.reshape(observations.pop(NUMBERS), (-1, len(self.channels))).T
        names = (NUMBERS,) if self.channels == ("1",) else self.channels
        for name, column in zip(names, columns, strict=True):
            observations[name] = [symbol_of(value) for value in column]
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
        return "; ".join(named if self.actions is None else [*named, "actions"])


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
            like = like or found[0]
            recordings += [_like(recording, like) for recording in found]
        except HpomdpError as error:
            raise HpomdpError(f"{path}: {error}") from error
        except OSError as error:
            raise HpomdpError(f"{path}: {error.strerror or error}") from error
    return recordings


def _like(recording: Recording, first: Recording) -> Recording:
    """`recording` with its channels in the order of `first`'s."""

    def columns(one: Recording) -> list[str]:
        symbols = one.observations.keys() - {NUMBERS}
        actions = [] if one.actions is None else ["action"]
        return sorted([*one.channels, *symbols, *actions])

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
    with_unit = _take(columns, list(filter(_TIME_WITH_UNIT.fullmatch, columns)))
    if not columns:
        raise HpomdpError("it has no column of readings")
    sequences = _rows_by_sequence(roles["sequence"], len(next(iter(columns.values())).cells))
    if times := roles["time"] or with_unit:
        _check_order(times, sequences)
    sensors, channels = _sensors(columns, sequences)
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


def _take(columns: dict[str, Column], headings: Iterable[str]) -> Column | None:
    """Remove the columns with these headings, and return the one whose heading comes first."""
    taken = [columns.pop(name) for name in headings if name in columns]
    return taken[0] if taken else None


def _sensors(
    columns: dict[str, Column], sequences: list[list[int]]
) -> tuple[dict[str, np.ndarray], tuple[str, ...]]:
    """A sensor for each column of words and one for all the numbers, and that one's channels."""
    numbers = {name: v for name, column in columns.items() if (v := column.numbers()) is not None}
    for name, values in numbers.items():
        _check_channel(columns[name], values, sequences)
    sensors = {
        name: np.array(c.words(), object) for name, c in columns.items() if name not in numbers
    }
    if numbers:
        if NUMBERS in sensors:
            raise HpomdpError(f"beside numbers, words need a heading other than {NUMBERS!r}")
        sensors[NUMBERS] = np.column_stack(list(numbers.values()))
    return sensors, tuple(numbers)


def _check_channel(column: Column, values: Floats, sequences: list[list[int]]) -> None:
    """Refuse infinities, and a clock, which would only cut the sequences into stretches of time."""
    if np.isinf(values).any():
        line = column.lines[np.isinf(values).argmax()]
        raise HpomdpError(f"line {line}, column {column.name!r} is infinite; leave a gap empty")
    rises = np.concatenate([np.diff(values[rows]) for rows in sequences])
    if len(rises) >= _CLOCK_TICKS:
        tick = np.median(rises)
        if (np.abs(rises - tick) < _CLOCK_JITTER * tick).all():
            raise HpomdpError(
                f"column {column.name!r} rises evenly, as a clock does; head it `time` or ignore it"
            )


def _check_order(column: Column, sequences: list[list[int]]) -> None:
    try:
        times = column.numbers()
    except HpomdpError:
        return  # dates or times of day, in whatever form
    if times is None:
        return
    for rows in sequences:
        back = np.flatnonzero(np.diff(times[rows]) < 0)
        if len(back):
            raise HpomdpError(
                f"line {column.lines[rows[back[0] + 1]]}: {column.name!r} goes back; sort the "
                "rows, add a `sequence` column, or rename the column if it is a reading"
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


def _actions(column: Column) -> list[str | None]:
    words = column.words()
    if None in words:
        line = column.lines[words.index(None)]
        raise HpomdpError(f"line {line} has no action; only a last step may lack one")
    return words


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
            if archive_kind(path):
                raise ValueError("it is a model, not sequences; `hpomdp sample` draws some from it")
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
    names = None if actions is None else [symbol_of(action) for action in actions]
    return [
        Recording(
            {NUMBERS: part},
            tuple(str(channel + 1) for channel in range(part[:1].size)),
            None if names is None else names[end - len(part) : end - 1],
            None if labels is None else str(labels[number]),
            is_train is not None and not is_train[number],
        )
        for number, (part, end) in enumerate(zip(parts, ends, strict=True))
    ]
