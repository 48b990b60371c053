"""Writing a replayed path as CSV or in the TUM trajectory format."""

from __future__ import annotations

import csv
import math
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.robot.frame import SECOND


class Row(NamedTuple):
    """The estimate at one scan."""

    nanoseconds: int
    pose: Pose
    place: str
    confidence: float
    localized: bool
    status: str


def write_csv(path: Path, rows: Iterable[Row]) -> None:
    """One line a row, under a header."""
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(("stamp", "x", "y", "yaw", "place", "confidence", "localized", "status"))
        for row in rows:
            pose = (f"{value:.4f}" for value in row.pose)
            verdict = as_text(row.place), f"{row.confidence:.4f}", int(row.localized)
            writer.writerow((_seconds(row.nanoseconds), *pose, *verdict, row.status))


def write_tum(path: Path, rows: Iterable[Row]) -> None:
    """`stamp x y z qx qy qz qw` a row, as evo reads it."""
    with path.open("w", encoding="utf-8") as file:
        for nanoseconds, (x, y, yaw), *_ in rows:
            rotation = f"0 0 {math.sin(yaw / 2):.6f} {math.cos(yaw / 2):.6f}"
            file.write(f"{_seconds(nanoseconds)} {x:.4f} {y:.4f} 0 {rotation}\n")


def _seconds(nanoseconds: int) -> str:
    whole, part = divmod(abs(nanoseconds), SECOND)
    return f"{'-' if nanoseconds < 0 else ''}{whole}.{part:09d}"


def as_text(name: str) -> str:
    """A name that a spreadsheet will not run as a formula."""
    return f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name
