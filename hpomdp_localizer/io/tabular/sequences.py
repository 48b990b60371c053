"""Reading sequences from CSV, TSV and NumPy files."""

from __future__ import annotations

import logging
import re
from collections.abc import Collection, Iterable
from datetime import datetime, timezone
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hpomdp_localizer.arrays import Floats, Ints
from hpomdp_localizer.errors import HpomdpError, unknown
from hpomdp_localizer.files.archive import archive_kind, check_members
from hpomdp_localizer.io.tabular.delimited import Column, read_columns
from hpomdp_localizer.model.categorical import symbol_of
from hpomdp_localizer.tables.encoding import checked_lengths

_log = logging.getLogger(__name__)

MAX_BYTES = 2 * 2**30  # of an npz, unpacked
_ROLES = {  # by heading; any other column is a reading
    "sequence": r"(sequence|seq|trial|run|episode|recording|session|subject)(_?(id|no|number))?|id",
    "action": r"actions?",
    "label": r"label|class",
    "time": r"date|datetime|step|(t|time|(time)?stamp)([_/(\[]+([mnuµ]?s|sec|seconds|min|h)\W?)?",
    "unclear": r"notes|remarks?|comments?",
    "none": r"|unnamed:_0|index|true_state|true_heading",  # as pandas and `hpomdp sample` write
}
_DATED = re.compile(r"\d[-/:]\d|\d\.\d+\.|[a-zA-Z]{3}\W+\d+,? \d|\d\W[a-zA-Z]{3}").search
_TOTALS = ("total", "sum", "mean", "average")
_CLOCK_TICKS, _CLOCK_JITTER = 30, 0.2  # so many steps, even within this share, make a clock


class Hints(NamedTuple):
    """What the user, or a model, says of a table's columns."""

    ignore: Collection[str] = ()
    readings: Collection[str] = ()  # these are readings, whatever their headings or values
    gaps: Collection[str] = ()  # cells that stand for no reading
    symbols: Collection[str] | None = ()  # these hold symbols, even if numbers; None: all do


class Recording(NamedTuple):
    """One sequence."""

    columns: dict[str, np.ndarray]  # by heading: (steps,) floats, or else symbols
    actions: list[str | None] | None = None  # one fewer than the steps
    label: str | None = None
    held_out: bool = False
    name: str = ""  # in its file


def heading_key(heading: str) -> str:
    """A heading, whatever its case and spacing."""
    return "_".join(heading.lower().split())


def read_sequences(
    paths: Iterable[str | Path], hints: Hints | None = None, held_out: Iterable[str | Path] = ()
) -> list[Recording]:
    """The sequences of all the files, which must have the same columns, in any order."""
    recordings: list[Recording] = []
    hints, spellings = hints or Hints(), dict[tuple[str, str], str]()
    for path, out in [(Path(p), False) for p in paths] + [(Path(p), True) for p in held_out]:
        try:
            is_numpy = path.suffix.lower() in (".npz", ".npy")
            found = _from_arrays(_arrays(path), hints) if is_numpy else _from_table(path, hints)
            own, first = _contents(found[0]), _contents((recordings or found)[0])
            if own != first:
                raise HpomdpError(f"its columns are {own}, but earlier ones {first}")
            for recording in found:
                _check_spelling(recording, spellings, hints)
        except (HpomdpError, OSError) as error:
            raise HpomdpError(f"{path}: {getattr(error, 'strerror', None) or error}") from error
        recordings += [one._replace(held_out=out or one.held_out) for one in found]
    return recordings


def _contents(one: Recording) -> list[str]:
    names = (name if v.dtype == float else f"{name} (words)" for name, v in one.columns.items())
    return sorted([*names, *["action"] * (one.actions is not None)])


def _check_spelling(one: Recording, seen: dict[tuple[str, str], str], hints: Hints) -> None:
    """Refuse names that differ only in case, except single letters and hinted readings."""
    exempt = set(map(heading_key, hints.readings))
    words: dict[str, Any] = {n: v for n, v in one.columns.items() if v.dtype == object}
    for name, values in (words | {"action": one.actions or (), "label": [one.label]}).items():
        for word in () if name in exempt else filter(None, dict.fromkeys(values)):
            other = seen.setdefault((name, word.lower()), word)
            if other != word and (len(word) > 1 or name not in words):
                raise HpomdpError(f"column {name!r} has {other!r} and {word!r}; spell them alike")


def _from_table(path: Path, hints: Hints) -> list[Recording]:
    roles = _by_role(read_columns(path), hints)
    if not roles["reading"]:
        raise HpomdpError("it has no column of readings; --reading makes one of any column")
    for column in roles["unclear"]:
        raise HpomdpError(f"--ignore the column {column.name!r}, or make it a --reading")
    for role in "action", "label":
        if len(roles[role]) > 1:
            raise HpomdpError(f"two columns give the {role}; --ignore one")
    sequences = _rows_by_sequence(roles)
    _check_order(sorted(roles["time"], key=lambda c: heading_key(c.name) != "date"), sequences)
    readings = {heading_key(c.name): _values(c, sequences, hints) for c in roles["reading"]}
    actions, labels = (roles[r][0].words() if roles[r] else None for r in ("action", "label"))
    for row in (row for rows in sequences for row in rows[:-1] if actions and not actions[row]):
        raise roles["action"][0].error(row, "is no action; only a last step may lack one")
    return [
        Recording(
            {name: values[rows] for name, values in readings.items()},
            actions and [actions[row] for row in rows[:-1]],
            labels[rows[0]] if labels else None,
            name=" ".join(column.cells[rows[0]] for column in roles["sequence"]),
        )
        for rows in sequences
    ]


def _by_role(columns: list[Column], hints: Hints) -> dict[str, list[Column]]:
    keys = [heading_key(column.name) for column in columns]
    for name in hints.ignore:
        if heading_key(name) not in keys:
            raise HpomdpError(unknown("column", name, keys))
    hinted = {heading_key(name): "reading" for name in hints.readings}
    hinted |= {heading_key(name): "none" for name in hints.ignore}
    roles: dict[str, list[Column]] = {role: [] for role in (*_ROLES, "reading")}
    for key, column in zip(keys, columns, strict=True):
        if keys.count(key) > 1:
            raise HpomdpError(f"two columns are headed {column.name!r}")
        usual = next((role for role in _ROLES if re.fullmatch(_ROLES[role], key)), "reading")
        roles[hinted.get(key, usual)].append(column)
    *others, last = columns[0].cells
    if len(columns) > 1 and last.strip(": ").lower() in _TOTALS and last not in others:
        raise columns[0].error(-1, "looks like a row of totals; remove it")
    return roles


def _rows_by_sequence(roles: dict[str, list[Column]]) -> list[Ints]:
    """The rows that agree in their sequence columns and their label, in the file's order."""
    names, first = [*roles["sequence"], *roles["label"]], roles["reading"][0]
    keys = list(zip(*(column.cells for column in names), strict=True)) or [()] * len(first.cells)
    rows: dict[tuple[str, ...], list[int]] = {}
    ongoing: dict[tuple[str, ...], tuple[str, ...]] = {}  # by sequence, its key with its label
    count, columns = len(roles["sequence"]), list(chain(*roles.values()))
    for row, key in enumerate(keys):
        if len(columns) > 1 and not any(column.cells[row] for column in columns):
            if count or roles["time"]:
                continue
            raise first.error(row, "is in an empty row; remove it, or write NaN if it is a step")
        before = ongoing.get(key[:count], key)
        if "" in key[:count] or (before != key and "" in (before[-1], key[-1])):
            blank = names[(key + before).index("") % len(key)]
            raise blank.error(row, "leaves the sequence unclear; fill each row in")
        if key in rows and before != key:
            raise names[-1].error(row, "comes back in a sequence; if it labels steps, --ignore it")
        if key in rows and key != keys[row - 1] and not roles["time"]:
            raise names[0].error(row, "comes back; number sequences apart, or add a `time` column")
        if count and before != key and before == keys[row - 1]:
            _log.warning("line %d: the label changes, so a new sequence begins", first.lines[row])
        ongoing[key[:count]] = key
        rows.setdefault(key, []).append(row)
    if len(rows) == len(keys) > 1:
        raise HpomdpError(f"column {names[0].name!r} makes each row a sequence; --ignore it")
    return [np.array(own) for own in rows.values()]


def _check_order(columns: list[Column], sequences: list[Ints]) -> None:
    """Refuse rows that go back in time, by all the columns of time taken together."""
    times = list(zip(*(_times(column).tolist() for column in columns), strict=True))
    for before, row in (pair for rows in sequences if times for pair in pairwise(rows.tolist())):
        if times[row] < times[before]:
            cure = "sort the rows oldest first, add a `sequence` column, or make it a --reading"
            raise columns[0].error(row, f"goes back; {cure}")


def _times(column: Column) -> Floats:
    """Numbers as they are, and ISO dates and times of day as seconds."""
    if not any(map(_DATED, column.cells[:10])):
        return column.numbers()
    seconds = np.full(len(column.cells), np.nan)
    for row, cell in ((row, cell) for row, cell in enumerate(column.cells) if cell):
        text = re.sub(r"^(\d\d?):", lambda hour: f"2000-01-01 {hour[1]:0>2}:", cell)
        text, fraction = re.sub(r"\.\d+|Z$", "", text), re.findall(r"\.\d+", text)
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            cure = "--ignore it if the rows are oldest first"
            raise column.error(row, f"is not like 2024-01-31 23:59:00; {cure}") from None
        seconds[row] = moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp()
        seconds[row] += sum(map(float, fraction))
    return seconds


def _values(column: Column, sequences: list[Ints], hints: Hints) -> np.ndarray:
    """Symbols or numbers. A clock or a counter is refused: states would be stretches of time."""
    key = heading_key(column.name)
    column = column._replace(cells=["" if cell in hints.gaps else cell for cell in column.cells])
    if hints.symbols is None or key in map(heading_key, hints.symbols) or not column.is_numeric:
        whole = (word and re.sub(r"^(-?\d+)\.0$", r"\1", word) for word in column.words(hints.gaps))
        return np.array([*whole], object)
    values = column.numbers()
    if np.isinf(values).any():
        raise column.error(int(np.isinf(values).argmax()), "is infinite; leave a gap empty")
    rises = np.concatenate([np.diff(values[rows]) for rows in sequences])
    if key not in map(heading_key, hints.readings) and len(rises) >= _CLOCK_TICKS:
        tick = np.median(rises)
        is_clock = (np.abs(rises - tick) < _CLOCK_JITTER * abs(tick)).all()
        if is_clock or set(rises) == {0, 1}:
            role = "time" if is_clock else "sequence"
            cure = f"head it `{role}`, --ignore it, or make it a --reading"
            raise HpomdpError(f"column {column.name!r} only counts; {cure}")
    return values


def _arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        stored = np.load(path, allow_pickle=False, mmap_mode="r")
        if isinstance(stored, np.ndarray):
            return {"X": stored}
        with stored:
            check_members(stored.zip)
            if archive_kind(path):
                raise ValueError("it is a model, not sequences; `hpomdp sample` draws some from it")
            if sum(member.file_size for member in stored.zip.infolist()) > MAX_BYTES:
                raise ValueError(f"it unpacks to over {MAX_BYTES >> 30} GiB")
            return {name: np.asarray(array) for name, array in stored.items()}
    except OSError:
        raise
    except Exception as error:  # zipfile and numpy have a dozen kinds for damaged bytes
        cause = "it holds pickled objects, or is no NumPy file" if "pickle" in str(error) else error
        raise HpomdpError(f"cannot read it: {cause}") from error


def _from_arrays(arrays: dict[str, np.ndarray], hints: Hints) -> list[Recording]:
    """`X` with `lengths`, or else one array a sequence."""
    extras = {name: arrays.pop(name, None) for name in ("lengths", "actions", "labels", "is_train")}
    named = [arrays[name] for name in arrays if name.lower() == "x"]
    parts = [p for a in named or arrays.values() for p in (a if a.ndim == 3 else [a])]
    if not parts or any(p.ndim not in (1, 2) or p.dtype.kind not in "biufU" for p in parts):
        raise HpomdpError("it needs `X`, or one array a sequence, of steps by channels")
    if (lengths := extras["lengths"]) is not None:
        if len(parts) > 1:
            raise HpomdpError("`lengths` goes with one array `X`, of steps by channels")
        parts = np.split(parts[0], checked_lengths(lengths, len(parts[0])).cumsum()[:-1])
    if len({part[:1].size for part in parts} | {parts[0][:1].size or -1}) > 1:
        raise HpomdpError("its sequences must have steps, and the same number of channels")

    ends = np.cumsum([len(part) for part in parts])
    for name, count in ("actions", ends[-1]), ("labels", len(parts)), ("is_train", len(parts)):
        if (values := extras[name]) is not None and values.shape != (count,):
            raise HpomdpError(f"`{name}` has the shape {values.shape}, not ({count},)")
    actions, labels, is_train = extras["actions"], extras["labels"], extras["is_train"]
    names = None if actions is None else [symbol_of(action) for action in actions]
    return [
        Recording(
            {str(n): _column(values, hints) for n, values in enumerate(np.c_[part].T, 1)},
            None if names is None else names[end - len(part) : end - 1],
            None if labels is None else str(labels[number]),
            is_train is not None and not is_train[number],
        )
        for number, (part, end) in enumerate(zip(parts, ends, strict=True))
    ]


def _column(values: np.ndarray, hints: Hints) -> np.ndarray:
    if values.dtype.kind == "U" or hints.symbols is None:
        return np.array([*map(symbol_of, values)], object)
    return values.astype(float)
