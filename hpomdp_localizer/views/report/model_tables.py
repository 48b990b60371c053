"""The report's tables for a written model: the values that learning changed most."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from hpomdp_localizer.views.report.listing import Listing, largest

if TYPE_CHECKING:
    from hpomdp_localizer.tables.model import Model

Row = tuple[str, ...]


def parameters(start: Model, model: Model) -> list[Listing]:
    """Moves from leaf to leaf, each sensor, and the start distribution."""
    headings = [f" {heading}" for heading in model.headings] or [""]
    names = [state + headings[leaf % len(headings)] for leaf, state in enumerate(model.states)]
    before, after = start.start.dense(), model.start.dense()
    starts = [
        (names[at], f"{before[at]:.3f}", f"{after[at]:.3f}") for at in largest(abs(after - before))
    ]
    return [
        Listing("Moves", ("Action", "From", "To", "Before", "After"), _moves(start, model, names)),
        *(
            Listing(
                f"Sensor {sensor}",
                ("State, and those tied to it", "Value", "Before", "After"),
                list(_readings(start, model, sensor, names)),
            )
            for sensor in model.sensors
        ),
        Listing("Start", ("State", "Before", "After"), starts),
    ]


def _moves(start: Model, model: Model, names: Sequence[str]) -> list[Row]:
    rows, sizes = [], []
    matrices = (replace(each, carried_off=0.0).flattened() for each in (start, model))
    for action, before, after in zip(model.actions or ("any",), *matrices, strict=True):
        change = abs(after - before).tocoo()
        for at in largest(change.data):
            source, target = change.row[at], change.col[at]
            values = f"{before[source, target]:.3f}", f"{after[source, target]:.3f}"
            rows.append((action, names[source], names[target], *values))
            sizes.append(change.data[at])
    return [rows[at] for at in largest(np.array(sizes))]


def _readings(start: Model, model: Model, sensor: str, names: Sequence[str]) -> Iterator[Row]:
    old: Any = start.sensors[sensor]
    new: Any = model.sensors[sensor]
    if hasattr(new, "symbols"):
        labels, before, after = (
            [f"P({s})" for s in new.symbols],
            old.probabilities,
            new.probabilities,
        )
        sizes = np.abs(after - before)
    else:
        labels, before, after = [f"mean {c}" for c in range(new.channels)], old.means, new.means
        sizes = np.abs(after - before) / np.maximum(after.std(axis=0), np.sqrt(new.floor))
    for at in largest(sizes.ravel()):
        density, column = divmod(at, len(labels))
        state = names[int(np.argmax(model.densities[sensor] == density))]
        yield state, labels[column], f"{before.flat[at]:.4g}", f"{after.flat[at]:.4g}"
