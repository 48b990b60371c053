"""The sequences that structure is discovered in, checked and laid end to end."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hpomdp_localizer.arrays import Floats, Ints, Mask
from hpomdp_localizer.discovery.channels import standardized
from hpomdp_localizer.model.emission import Emission
from hpomdp_localizer.tables.steps import BEGIN, TableSteps


@dataclass(frozen=True, eq=False)
class Sequences:
    """Several sequences as one run of steps. A *path* is a state for each of these steps."""

    sensors: Mapping[str, Emission]  # one density each, of all the steps
    readings: Mapping[str, np.ndarray]  # (steps, ...) encoded by `sensors`
    lengths: Ints  # (sequences,)
    actions: Ints  # (steps,) the action that led to each step; 0 where there is none
    action_names: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.actions)

    @property
    def n_actions(self) -> int:
        """The number of transition tables: one, if there are no actions."""
        return len(self.action_names) or 1

    @cached_property
    def firsts(self) -> Mask:
        """(steps,) whether each step begins a sequence."""
        firsts = np.zeros(len(self), bool)
        firsts[self.lengths.cumsum() - self.lengths] = True
        return firsts

    @cached_property
    def features(self) -> Floats:
        """(steps, any) the readings as unit-free numbers, for drawing first guesses at splits."""
        columns = [
            standardized(readings)
            if readings.ndim == 2
            else readings[:, None] == np.unique(readings)
            for readings in self.readings.values()
        ]
        return np.hstack(columns).astype(np.float32)

    @cached_property
    def steps(self) -> TableSteps:
        """The sequences, as any model with these sensors and actions takes them."""
        return TableSteps(np.where(self.firsts, BEGIN, self.actions), self.readings)

    @property
    def parameter_cost(self) -> float:
        """What BIC charges for a free parameter, in nats."""
        return 0.5 * float(np.log(max(len(self), 2)))

    def only(self, chosen: Mask) -> Sequences:
        """Only the (sequences,) `chosen`."""
        steps = np.flatnonzero(np.repeat(chosen, self.lengths))
        return replace(self.excerpt(steps), lengths=self.lengths[chosen])

    def excerpt(self, steps: Ints) -> Sequences:
        """Only these steps, joined into one sequence."""
        readings = {name: values[steps] for name, values in self.readings.items()}
        lengths = np.array([len(steps)])
        return replace(self, readings=readings, lengths=lengths, actions=self.actions[steps])
