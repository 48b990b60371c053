"""Reading a CSV or TSV file into named columns of numbers or of words."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice, pairwise, takewhile, zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.errors import HpomdpError

MAX_BYTES = 256 * 2**20
_SEPARATORS = "\t;|, "  # the first that cuts most lines into the same number of cells is taken
_SAMPLE_ROWS = 200
_GAPS = frozenset({"", "-", "?", "na", "n/a", "#n/a", "nan", "null"})
_STARTS_AS_NUMBER = re.compile(r"\W{0,3}\d")
_COMMENT = re.compile(r"sep=|#(?![A-Z][A-Z/0]+[!?]?$)")  # but not a spreadsheet's #DIV/0!
_TOTALS = frozenset({"total", "sum", "mean", "average"})
_COMMA_NUMBER = re.compile(r"[-+]?\d+,\d+")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


class _Row(NamedTuple):
    line: int
    cells: list[str]


class Column(NamedTuple):
    """A column's heading or else its number, its cells, and the line that each stands on."""

    name: str
    cells: tuple[str, ...]
    lines: list[int]

    def only(self, rows: list[int]) -> Column:
        """Only these rows."""
        return Column(self.name, tuple(self.cells[r] for r in rows), [self.lines[r] for r in rows])

    def words(self) -> list[str | None]:
        """The cells as text, and None for a gap."""
        return [None if cell.lower() in _GAPS else cell for cell in map(str.strip, self.cells)]

    def numbers(self) -> Floats | None:
        """The cells as floats, and NaN for a gap; or None if this is a column of words."""
        try:
            return np.array(self.cells, float)
        except ValueError:
            words = self.words()
        given = [word for word in words if word]
        if not _mostly_numeric(given):
            return None
        commas = [word for word in given if "," in word]
        unclear = all(map(_THOUSANDS.fullmatch, commas)) or any("." in word for word in given)
        return np.array([self._number(row, word, unclear) for row, word in enumerate(words)])

    def _number(self, row: int, word: str | None, comma_unclear: bool) -> float:
        if word is None:
            return np.nan
        if "," in word and comma_unclear:
            cause = "is ambiguous; write numbers with a decimal point and no other mark"
        else:
            try:
                return float(word.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
            except ValueError:
                cause = "is not a number; leave a gap empty, or ignore the column"
        raise HpomdpError(f"line {self.lines[row]}, column {self.name!r}: {word!r} {cause}")


def read_columns(path: Path) -> list[Column]:
    """A table's columns. Titles, comments and empty rows are skipped, and a header is optional."""
    if path.stat().st_size > MAX_BYTES:
        raise HpomdpError(f"over {MAX_BYTES >> 20} MiB of text; save it as npz")
    try:
        lines = path.read_text("utf-8-sig").split("\n")
        rows = list(_rows(lines, _separator(lines)))
    except (UnicodeDecodeError, csv.Error) as error:
        raise HpomdpError(f"not a table in UTF-8 text ({error})") from error
    rows = _without_titles(rows)
    if rows and rows[-1].cells[0].strip(" :").lower() in _TOTALS:
        rows.pop()
    if not rows:
        raise HpomdpError("it has no rows of data")
    width = max(number for number, cell in enumerate(rows[0].cells, 1) if cell.strip())
    for line, cells in rows:
        if len(cells) < width or any(cells[len(rows[0].cells) :]):
            raise HpomdpError(f"line {line} has {len(cells)} cells, but the table has {width}")
    names, rows = _take_header(rows)
    numbers = [row.line for row in rows]
    columns = zip(names, zip_longest(*(row.cells for row in rows), fillvalue=""), strict=False)
    return [Column(name, cells, numbers) for name, cells in columns if any(cells)]


def _rows(lines: list[str], separator: str) -> Iterator[_Row]:
    trimmed = map(str.strip, lines) if separator == " " else lines
    reader = csv.reader(trimmed, delimiter=separator, skipinitialspace=True, strict=False)
    for cells in reader:
        if any(map(str.strip, cells)) and not _COMMENT.match(cells[0]):
            yield _Row(reader.line_num, cells)


def _separator(lines: list[str]) -> str:
    if _is_one_column_of_decimal_commas(lines):
        return "\t"
    for separator in _SEPARATORS:
        widths = Counter(len(row.cells) for row in islice(_rows(lines, separator), _SAMPLE_ROWS))
        if 2 * widths[1] < widths.total():
            return separator
    return "\t"  # one column


def _is_one_column_of_decimal_commas(lines: list[str]) -> bool:
    """Whether rows like 1,25 are one number each, as a 1,05 among them shows, and not two."""
    rows = [" ".join(row.cells).strip() for row in islice(_rows(lines, "\t"), _SAMPLE_ROWS)]
    commas = [row for row in rows if "," in row]
    if not commas or not all(map(_COMMA_NUMBER.fullmatch, commas)):
        return False
    if any(re.search(r",0\d", row) for row in commas):
        return True
    if _is_text(rows[0]):
        raise HpomdpError(
            f"under the one heading {rows[0]!r}, {commas[0]!r} is ambiguous; "
            "use a decimal point, or give two headings"
        )
    return False


def _without_titles(rows: list[_Row]) -> list[_Row]:
    """Drop the leading rows of text that are neither the headings nor data."""
    if not any(any(row.cells[1:]) for row in rows[:_SAMPLE_ROWS]):  # one column
        if not _mostly_numeric([row.cells[0] for row in rows[:_SAMPLE_ROWS]]):
            return rows
        texts = list(takewhile(lambda row: _is_text(row.cells[0]), rows))
        if len(texts) > 1 and re.search(r"\d[.,]\d", texts[-1].cells[0]):
            texts.pop()  # a spoilt reading, such as "about 1.5"
        return rows[max(len(texts) - 1, 0) :]  # the last is the heading
    titles = takewhile(lambda pair: _is_title(*pair), pairwise(row.cells for row in rows))
    return rows[len(list(titles)) :]


def _is_title(cells: list[str], below: list[str]) -> bool:
    """A lone piece of text, or text that its commas cut into fewer cells than the headings."""
    above_headings = len(cells) < len(below) and all(map(_is_text, below))
    return _is_text(cells[0]) and (above_headings or not any(cells[1:]))


def _take_header(rows: list[_Row]) -> tuple[list[str], list[_Row]]:
    """The columns' names, and the rows below the headings and any row of units."""
    numbers = [str(number) for number in range(1, len(rows[0].cells) + 1)]
    if not _has_header(rows):
        return numbers, rows
    first, *others = (cell.strip() for cell in rows[0].cells)  # an index has an empty heading
    names = [first, *(name or number for name, number in zip(others, numbers[1:], strict=True))]
    if len(rows) > 2 and len(names) > 1 and not any(map(_is_numeric, rows[1].cells)):
        pairs = zip(rows[1].cells, rows[2].cells, strict=False)
        if any(_is_numeric(value) and (_is_text(unit) or unit == "-") for unit, value in pairs):
            fuller = sum(map(bool, rows[1].cells)) > sum(map(bool, rows[0].cells))
            return _take_header(rows[1:]) if fuller else (names, rows[2:])  # headings, or units
    return names, rows[1:]


def _has_header(rows: list[_Row]) -> bool:
    """Whether the first row is text above numbers, words seen nowhere else, or 0, 1, 2..."""
    first, *rest = ([cell.strip() for cell in row.cells] for row in rows[:_SAMPLE_ROWS])
    columns = list(zip(first, zip_longest(*rest, fillvalue=""), strict=False))
    if not any(map(_is_numeric, first)) and not any(_is_numeric(cells[0]) for _, cells in columns):
        return any(map(_is_text, first)) and not any(top in cells for top, cells in columns if top)
    if any(_is_text(top) and any(map(_is_numeric, cells)) for top, cells in columns):
        return not any(_is_numeric(top) and "." in top for top in first)
    given = [cell for cell in first if cell]
    counting = given == [str(number) for number in range(len(given))]
    return counting and any("." in cell for _, cells in columns for cell in cells[:1])


def _mostly_numeric(cells: list[str]) -> bool:
    """Whether numbers are at least as many as words. Gaps do not count."""
    given = [cell for cell in cells if cell.strip().lower() not in _GAPS]
    return 2 * sum(map(_is_numeric, given)) >= len(given)


def _is_numeric(cell: str) -> bool:
    return _STARTS_AS_NUMBER.match(cell) is not None


def _is_text(cell: str) -> bool:
    if _is_numeric(cell) or cell.startswith("#"):
        return False
    return cell.strip().lower().lstrip("+-") not in _GAPS | {"inf"}
