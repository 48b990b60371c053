"""Actions and evidence, in the form that the table operator takes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hpomdp_localizer.arrays import Floats, Ints, Mask

# In place of an action: the robot stays as it is; or another sequence begins, from the start.
NO_MOVE, BEGIN = -1, -2


@dataclass(frozen=True, eq=False)
class TableSteps:
    """A run of steps, of one sequence or of several. Each is an action, and then evidence."""

    actions: Ints  # (steps,) the action that leads into each step, or NO_MOVE or BEGIN
    readings: Mapping[str, np.ndarray]  # by sensor, one a step
    gates: Ints | None = None  # (steps, 2) the stages, as a range, in which each action may cross
    likelihoods: Floats | None = None  # (steps, leaves) of any further evidence
    within: Mapping[int, Mask] = field(default_factory=dict)  # by step, the leaves allowed
    # By step, the actions by which all levels may finish after it.
    endings: Mapping[int, tuple[int, ...]] = field(default_factory=dict)
    # What its numbers stand for, such as "actions": their names. A model must agree to take it.
    legend: Mapping[str, object] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.actions)

    def __getitem__(self, span: slice) -> TableSteps:
        start, stop, _ = span.indices(len(self))
        if (start, stop) == (0, len(self)):
            return self
        return TableSteps(
            self.actions[span],
            {sensor: readings[span] for sensor, readings in self.readings.items()},
            None if self.gates is None else self.gates[span],
            None if self.likelihoods is None else self.likelihoods[span],
            _between(self.within, start, stop),
            _between(self.endings, start, stop),
            self.legend,
        )

    @property
    def firsts(self) -> Ints:
        """(sequences,) the step at which each sequence begins."""
        return np.append(0, 1 + np.flatnonzero(self.actions[1:] == BEGIN))

    @property
    def is_plain(self) -> bool:
        """Whether its only evidence is its readings."""
        return self.gates is None and self.likelihoods is None and not (self.within or self.endings)


def _between(by_step: Mapping[int, Any], start: int, stop: int) -> dict[int, Any]:
    steps = by_step if len(by_step) < stop - start else range(start, stop)
    return {s - start: by_step[s] for s in steps if start <= s < stop and s in by_step}


def batches(sequences: Iterable[TableSteps], size: int) -> Iterator[TableSteps]:
    """The same sequences in order, with short ones laid end to end in runs of up to `size`."""
    waiting: list[TableSteps] = []
    length = 0
    for steps in sequences:
        if waiting and not (length + len(steps) <= size and _may_join(waiting[0], steps)):
            yield _joined(waiting)
            waiting, length = [], 0
        waiting.append(steps)
        length += len(steps)
    if waiting:
        yield _joined(waiting)


def _may_join(first: TableSteps, second: TableSteps) -> bool:
    return first.is_plain and second.is_plain and first.readings.keys() == second.readings.keys()


def _joined(parts: Sequence[TableSteps]) -> TableSteps:
    if len(parts) == 1:
        return parts[0]
    actions = np.concatenate([part.actions for part in parts])
    actions[np.cumsum([len(part) for part in parts[:-1]])] = BEGIN
    readings = {s: np.concatenate([part.readings[s] for part in parts]) for s in parts[0].readings}
    return TableSteps(actions, readings, legend=parts[0].legend)
