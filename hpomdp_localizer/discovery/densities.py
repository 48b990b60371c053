"""Densities in the making, with the readings of the few steps that they are fitted to."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from hpomdp_localizer.arrays import Floats, Ints
from hpomdp_localizer.discovery.sequences import Sequences
from hpomdp_localizer.model.emission import Emission
from hpomdp_localizer.model.gaussian import Gaussian
from hpomdp_localizer.tables.model import Model


class Densities(NamedTuple):
    """Some densities of each sensor, and some steps' readings."""

    sensors: Mapping[str, Emission]
    readings: Mapping[str, np.ndarray]

    @classmethod
    def of(cls, model: Model, data: Sequences, state: int, steps: Ints) -> Densities:
        """One state's density, over `steps`."""
        readings = {name: values[steps] for name, values in data.readings.items()}
        return cls(model.sensors, readings).take(np.array([state]))

    @property
    def parameters_each(self) -> int:
        """How many free parameters one more density brings."""
        one, two = np.zeros(1, int), np.zeros(2, int)
        return sum(
            e.take(two).n_parameters - e.take(one).n_parameters for e in self.sensors.values()
        )

    def take(self, densities: Ints) -> Densities:
        """The chosen densities, which may repeat."""
        return self._replace(sensors={name: e.take(densities) for name, e in self.sensors.items()})

    def refitted(self, weights: Floats) -> Densities:
        """The M-step for (steps, densities) weights. A tied covariance is not ours to change."""
        sensors = {}
        for name, before in self.sensors.items():
            after = before.maximize(before.collect(self.readings[name], weights))
            if isinstance(before, Gaussian) and before.form == "tied":
                after = replace(before, means=cast(Gaussian, after).means)
            sensors[name] = after
        return self._replace(sensors=sensors)

    def log_likelihoods(self) -> Floats:
        """(steps, densities) log P(all sensors' readings | density)."""
        first, *others = (
            e.log_likelihoods(self.readings[name]) for name, e in self.sensors.items()
        )
        return np.ascontiguousarray(sum(others, first))

    def best_score(self) -> float:
        """The log-likelihood of all the steps under the one density that suits them best."""
        steps = len(next(iter(self.readings.values())))
        return float(self.refitted(np.ones((steps, 1))).log_likelihoods().sum())
