"""Writing tables: a model's samples, or any other rows."""

from __future__ import annotations

import csv
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click
import numpy as np

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.files.atomic import replacing
from hpomdp_localizer.io.pose_files import as_text
from hpomdp_localizer.io.sensor_columns import sensor_headings
from hpomdp_localizer.tables.model import Model
from hpomdp_localizer.tables.results import Sample

_SEPARATORS = {"": ",", ".csv": ",", ".tsv": "\t", ".txt": ","}  # by the file's suffix


def write_table(path: Path | None, rows: Iterable[Sequence[Any]]) -> None:
    """Write CSV or TSV atomically, or with no `path` CSV on standard output."""
    separator = _SEPARATORS.get(path.suffix.lower() if path else "")
    if separator is None:
        raise HpomdpError(f"{path}: the table is written as text; end the name in .csv or .tsv")
    with ExitStack() as stack:
        file = click.open_file("-", "w", encoding="utf-8")
        if path is not None:
            scratch = stack.enter_context(replacing(path))
            file = stack.enter_context(scratch.open("w", newline="", encoding="utf-8"))
        csv.writer(file, delimiter=separator, lineterminator="\n").writerows(rows)


def sample_rows(model: Model, samples: Iterable[Sample]) -> Iterator[Sequence[Any]]:
    """Headings, then a row a step: its hidden state, its readings, and the action that follows."""
    for number, sample in enumerate(samples):
        names, columns = zip(*_columns(model, sample), strict=True)
        if number == 0:
            yield ["sequence", "step", *map(as_text, names)]
        yield from ((number, step, *row) for step, row in enumerate(zip(*columns, strict=True)))


def _columns(model: Model, sample: Sample) -> Iterator[tuple[str, Sequence[Any]]]:
    yield "true_state", _words(sample.states)
    if facings := model.headings:
        yield "true_heading", _words(facings[leaf % len(facings)] for leaf in sample.leaves)
    for sensor, headings in sensor_headings(model.sensors).items():
        values = sample.observations if len(model.sensors) == 1 else sample.observations[sensor]
        columns = values.T.tolist() if isinstance(values, np.ndarray) else [_words(values)]
        yield from zip(headings, columns, strict=True)
    if sample.actions is not None:
        yield "action", _words([*sample.actions, None])


def _words(words: Iterable[str | None]) -> list[str]:
    return [as_text(word or "") for word in words]
