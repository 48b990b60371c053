"""Tables of results: a model's samples, and the states or classes that it gives to sequences.

Each function that yields rows begins with the headings.
"""

from __future__ import annotations

import csv
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import numpy as np

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.files.atomic import replacing
from hpomdp_localizer.inference.smoothing import smooth
from hpomdp_localizer.io.pose_files import as_text
from hpomdp_localizer.io.tabular.sensor_columns import SensorColumns, hints_for, sensor_headings
from hpomdp_localizer.io.tabular.sequences import Hints, Recording, read_sequences
from hpomdp_localizer.model.emission import Emission
from hpomdp_localizer.tables.model import Model
from hpomdp_localizer.tables.operator import Posteriors
from hpomdp_localizer.tables.results import Sample

if TYPE_CHECKING:
    from hpomdp_localizer.discovery.classify import Classifier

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


def state_rows(model: Model, paths: Sequence[Path], hints: Hints) -> Iterator[Sequence[Any]]:
    """A row a step: the leaf on the most likely path, and its probability given the sequence."""
    headings = ["heading"] if model.headings else []
    names = [[as_text(state)] for state in model.states]
    for leaf, name in enumerate(names if headings else ()):
        name.append(as_text(model.headings[leaf % len(model.headings)]))
    results = []
    for path, recordings, arguments in _read(paths, model.sensors, hints):
        try:
            steps = model.steps(**arguments)
            leaves = model.most_likely_path(steps).leaves
        except HpomdpError as error:
            raise HpomdpError(f"{path}: {error}") from error
        chances = np.empty(len(steps))
        for start, posteriors, _ in smooth(model.operator, steps):
            assert isinstance(posteriors, Posteriors)
            span = slice(start, start + len(posteriors))
            chances[span] = posteriors.leaves[np.arange(len(posteriors)), leaves[span]]
        results.append((path, recordings, arguments["lengths"], leaves, chances))
    yield ["file", "sequence", "step", "state", *headings, "probability"]
    for path, recordings, lengths, leaves, chances in results:
        found = zip(leaves.tolist(), chances.round(6).tolist(), strict=True)
        for source, length in zip(_sources(path, recordings), lengths, strict=True):
            for step, (leaf, chance) in zip(range(length), found, strict=False):
                yield [*source, step, *names[leaf], chance]


def class_rows(
    classifier: Classifier, paths: Sequence[Path], hints: Hints
) -> Iterator[Sequence[Any]]:
    """A row a sequence: its label, its likeliest class, and that one's lead in nats."""
    classes, rows = [as_text(str(label)) for label in classifier.models], []
    for path, recordings, arguments in _read(paths, classifier.sensors, hints):
        try:
            scores = classifier.scores(**arguments)
        except HpomdpError as error:
            raise HpomdpError(f"{path}: {error}") from error
        for source, one, own in zip(_sources(path, recordings), recordings, scores, strict=True):
            second, best = np.sort(np.r_[-np.inf, own])[-2:].tolist()
            verdict = (
                [classes[own.argmax()], best, best - second] if best > -np.inf else ["", best, ""]
            )
            rows.append([*source, as_text(one.label or ""), *verdict])
    yield ["file", "sequence", "label", "class", "log_likelihood", "margin"]
    yield from rows


def end_to_end(recordings: Sequence[Recording], columns: SensorColumns) -> dict[str, Any]:
    """The `observations`, `actions` and `lengths` that `Model.steps` takes."""
    parts = [columns.observations(recording) for recording in recordings]
    actions = chain.from_iterable(recording.actions or () for recording in recordings)
    return {
        "observations": {name: np.concatenate([p[name] for p in parts]) for name in parts[0]},
        "actions": None if recordings[0].actions is None else list(actions),
        "lengths": [len(next(iter(part.values()))) for part in parts],
    }


def _read(
    paths: Sequence[Path], sensors: Mapping[str, Emission], hints: Hints
) -> Iterator[tuple[Path, list[Recording], dict[str, Any]]]:
    for path in paths:
        recordings = read_sequences([path], hints_for(sensors, hints))
        yield (
            path,
            recordings,
            end_to_end(recordings, SensorColumns.matching(recordings[0], sensors)),
        )


def _sources(path: Path, recordings: Sequence[Recording]) -> list[tuple[str, str]]:
    return [(as_text(str(path)), as_text(one.name or str(n))) for n, one in enumerate(recordings)]
