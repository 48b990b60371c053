"""Writing a model's samples as a table of sequences."""

from __future__ import annotations

import csv
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TextIO

import numpy as np

from hpomdp_localizer.io.pose_files import as_text
from hpomdp_localizer.tables.model import Model
from hpomdp_localizer.tables.results import Sample


def write_samples(file: TextIO, model: Model, samples: Iterable[Sample], delimiter: str) -> None:
    """One row a step: its hidden state, its readings, and the action that follows."""
    writer = csv.writer(file, delimiter=delimiter, lineterminator="\n")
    for number, sample in enumerate(samples):
        names, columns = zip(*_columns(model, sample), strict=True)
        if number == 0:
            writer.writerow(["sequence", "step", *map(as_text, names)])
        writer.writerows(
            (number, step, *row) for step, row in enumerate(zip(*columns, strict=True))
        )


def _columns(model: Model, sample: Sample) -> Iterator[tuple[str, Sequence[Any]]]:
    yield "true_state", _words(sample.states)
    if headings := model.headings:
        yield "true_heading", _words(headings[leaf % len(headings)] for leaf in sample.leaves)
    for sensor in model.sensors:
        values = sample.observations if len(model.sensors) == 1 else sample.observations[sensor]
        if not isinstance(values, np.ndarray):
            yield sensor, _words(values)
        elif values.shape[1] == 1:
            yield sensor, values[:, 0].tolist()
        else:
            yield from ((f"{sensor}_{n}", column) for n, column in enumerate(values.T.tolist()))
    if sample.actions is not None:
        yield "action", _words([*sample.actions, None])


def _words(words: Iterable[str | None]) -> list[str]:
    return [as_text(word or "") for word in words]
