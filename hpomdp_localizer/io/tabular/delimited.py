"""Reading a CSV or TSV file into named columns. No row or cell is dropped in silence."""

from __future__ import annotations

import csv
import logging
import re
from collections.abc import Collection, Iterator
from itertools import islice, zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.errors import HpomdpError

_log = logging.getLogger(__name__)

MAX_BYTES = 256 * 2**20
_SAMPLE_ROWS = 200
_GAP_WORDS = frozenset({"?", "na", "n/a", "#n/a", "nan", "null"})
_NUMERIC = re.compile(r"\W{0,3}\d").match  # whether a cell starts as a number does
_DECIMAL = re.compile(r"\W?\d*[.,]\d\S*").fullmatch
_NOTE = re.compile(r"# |sep=").match  # a line that may stand above the table
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_ESCAPED = re.compile(r"^'(?=[=+\-@])")  # as text is written that a spreadsheet must not run


class Column(NamedTuple):
    """A column's heading or else its number, its cells, and the line that each stands on."""

    name: str
    cells: list[str]
    lines: list[int]

    def error(self, row: int, cause: str) -> HpomdpError:
        """An error about one cell, to raise."""
        where = f"line {self.lines[row]}, column {self.name!r}"
        return HpomdpError(f"{where}: {self.cells[row]!r} {cause}")

    @property
    def is_numeric(self) -> bool:
        """Whether any cell is a decimal, or half of those that hold anything start as numbers."""
        given = [cell for cell in self.cells[:: 1 + len(self.cells) // 999] if _is_given(cell)]
        most = 2 * sum(map(bool, map(_NUMERIC, given))) >= (len(given) or any(self.cells))
        return most or any(map(_DECIMAL, given))

    def words(self, gaps: Collection[str] = ("",)) -> list[str | None]:
        """The cells as text, and None for an empty one or one of `gaps`, if any are named."""
        unclear = not gaps and not self.is_numeric
        words: dict[str, str | None] = {}
        for cell in dict.fromkeys(self.cells):
            is_gap = not cell or cell in gaps or (not gaps and cell.lower() in _GAP_WORDS)
            if is_gap and cell and unclear:
                cure = f"say --gap '{cell}' if it is a gap, or --gap '' if it is a symbol"
                raise self.error(self.cells.index(cell), f"is ambiguous; {cure}")
            words[cell] = None if is_gap else _ESCAPED.sub("", cell)
        return [words[cell] for cell in self.cells]

    def numbers(self) -> Floats:
        """The cells as floats, and NaN for a gap. A decimal comma is read if it can be no other."""
        cells = [cell or "nan" for cell in self.cells]
        try:
            return np.array(cells, float)
        except ValueError:
            commas = [cell for cell in cells if "," in cell]
        if commas and (all(map(_THOUSANDS.fullmatch, commas)) or "." in "".join(cells)):
            cure = "write numbers with a decimal point and no other mark"
            raise self.error(cells.index(commas[0]), f"is ambiguous; {cure}")
        numbers = np.full(len(cells), np.nan)
        for row, cell in enumerate(cells):
            try:
                if _is_given(cell):
                    numbers[row] = float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
            except ValueError:
                cure = "name it as a --gap, remove the row, or --ignore the column"
                raise self.error(row, f"is not a number; {cure}") from None
        return numbers


def read_columns(path: Path) -> list[Column]:
    """A table's columns. The first row holds their headings, unless it holds only readings."""
    if path.stat().st_size > MAX_BYTES:
        raise HpomdpError(f"over {MAX_BYTES >> 20} MiB of text; save it as npz")
    try:
        lines = path.read_text("utf-8-sig").rstrip("\n").split("\n")
        rows = dict(_rows(lines, _separator(lines)))
    except (UnicodeDecodeError, csv.Error) as error:
        raise HpomdpError(f"not a table in UTF-8 text ({error})") from error
    filled = [line for line, cells in rows.items() if any(cells)]
    plain = [line for line in filled[:_SAMPLE_ROWS] if not _NOTE(lines[line - 1])]
    wide = [line for line in plain if any(rows[line][1:])]
    top = wide[0] if wide and _is_header(rows[wide[0]]) else min(plain, default=len(lines))
    for line in (line for line in filled if line < top):
        _log.warning("%s: line %d is taken for a title, and skipped", path, line)
    first = rows.get(top, [])
    headed = _is_header(first)
    numbers = [n for n, cells in rows.items() if n >= top + headed and (cells or len(first) == 1)]
    while numbers and not any(rows[numbers[-1]]) and rows[numbers[-1]] != [""]:
        numbers.pop()
    if not numbers:
        raise HpomdpError("it has no rows of data")
    width = max(number for number, cell in enumerate(first, 1) if cell or number == 1)
    for line in numbers:
        if not rows[line] or (line == top + 1 and rows[line] == [""]):
            raise HpomdpError(f"line {line} is empty; remove it, or write NaN if it is a gap")
        if len(rows[line]) < width or any(rows[line][width if headed else len(first) :]):
            cure = "the first row must have one heading for each column, and no title"
            raise HpomdpError(f"line {line} has {len(rows[line])} cells, not {width}; {cure}")
    names = first if headed else [str(number + 1) for number in range(len(first))]
    cells = zip_longest(*(rows[line] for line in numbers), fillvalue="")
    columns = [Column(name, list(own), numbers) for name, own in zip(names, cells, strict=False)]
    _check_headings(columns, headed)
    if any(re.fullmatch(r"-?\d+,\d+", cell) for c in columns for cell in c.cells[:_SAMPLE_ROWS]):
        for c in columns:
            if (dots := [x for x in c.cells if "." in x]) and all(map(_THOUSANDS.fullmatch, dots)):
                raise c.error(c.cells.index(dots[0]), "is ambiguous beside decimal commas")
    return [column for column in columns if any(column.cells) or (headed and column.name)]


def _rows(lines: list[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    trimmed = (line.strip(None if separator == " " else " ") for line in lines)
    reader = csv.reader(trimmed, delimiter=separator, skipinitialspace=True)
    for line, cells in enumerate(reader, 1):
        if reader.line_num > line:
            raise HpomdpError(f"line {line} opens a quotation mark that it does not close")
        yield line, [cell.strip() for cell in cells]


def _separator(lines: list[str]) -> str:
    """The first that divides most rows. Spaces divide only rows with numbers in them."""
    for separator in "\t;|, ":
        rows = [cells for _, cells in islice(_rows(lines, separator), _SAMPLE_ROWS) if cells]
        divided = (len(row) > 1 and (separator != " " or any(map(_NUMERIC, row))) for row in rows)
        if 2 * sum(divided) > len(rows):
            return separator
    return ","


def _is_given(cell: str) -> bool:
    return bool(cell) and cell.lower() not in _GAP_WORDS


def _is_header(cells: list[str]) -> bool:
    """Whether a row has text and no decimal number, or counts 0, 1, 2 beside an empty corner."""
    text = any(_is_given(cell) and not _NUMERIC(cell) for cell in cells)
    indexed = len(cells) > 1 and cells == ["", *map(str, range(len(cells) - 1))]
    return indexed or (text and not any(map(_DECIMAL, cells)))


def _check_headings(columns: list[Column], headed: bool) -> None:
    """Refuse a first row that may be headings as well as readings."""
    for number, column in enumerate(columns):
        if headed and column.name and not _NUMERIC(column.name) and column.name in column.cells:
            cure = "the first row, and no other, must hold the headings"
            raise column.error(column.cells.index(column.name), f"is also its heading; {cure}")
        if headed and number and not column.name and any(column.cells):
            raise HpomdpError(f"column {number + 1} has no heading")
    if headed:
        (lone, *others), top = columns, columns[0].cells[0]
        if not (others or lone.is_numeric) and lone.cells.count(top) == 1 and len(lone.cells) > 9:
            _log.warning("line %d: %r is taken for a symbol, not a heading", lone.lines[0], top)
        return
    counting = all(column.cells[0] == str(number) for number, column in enumerate(columns))
    if counting and all("." in "".join(column.cells[1:2]) for column in columns):
        raise columns[0].error(0, "may be a heading or a reading; head the columns with words")
    last = columns[-1]
    if len(columns) == 2 and (
        padded := [cell for cell in last.cells if re.fullmatch(r"0\d+", cell)]
    ):
        cure = "write numbers with a decimal point, or give two headings"
        raise last.error(last.cells.index(padded[0]), f"may follow a decimal comma; {cure}")
