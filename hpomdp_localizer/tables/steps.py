"""Actions and evidence, in the form that the table operator takes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from hpomdp_localizer.arrays import Floats, Ints, Mask

NO_MOVE = -1


@dataclass(frozen=True, eq=False)
class TableSteps:
    """A run of steps. Each is an action, and then evidence."""

    actions: Ints  # (steps,) the action that leads into each step, or NO_MOVE
    readings: Mapping[str, np.ndarray]  # by sensor, one a step
    gates: Ints | None = None  # (steps, 2) the stages, as a range, in which each action may cross
    likelihoods: Floats | None = None  # (steps, leaves) of any further evidence
    within: Mapping[int, Mask] = field(default_factory=dict)  # by step, the leaves allowed
    ending: tuple[int, ...] = ()  # the actions by which all levels may finish after the last step
    # What its numbers stand for, such as "actions": their names. A model must agree to take it.
    legend: Mapping[str, object] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.actions)

    def __getitem__(self, span: slice) -> TableSteps:
        start, stop, _ = span.indices(len(self))
        return TableSteps(
            self.actions[span],
            {sensor: readings[span] for sensor, readings in self.readings.items()},
            None if self.gates is None else self.gates[span],
            None if self.likelihoods is None else self.likelihoods[span],
            {step - start: mask for step, mask in self.within.items() if start <= step < stop},
            self.ending if stop == len(self) else (),
            self.legend,
        )
