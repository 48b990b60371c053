"""What a model needs of a sensor."""

from __future__ import annotations

from typing import Any, Protocol

import numpy as np

from hpomdp_localizer.arrays import Floats, Ints


class Emission(Protocol):
    """Several densities over one sensor's readings. Leaves that name the same one are tied."""

    def __len__(self) -> int:
        """The number of densities."""

    @property
    def domain(self) -> object:
        """What it can report. Emissions of equal domains can take each other's readings."""

    @property
    def n_parameters(self) -> int:
        """How many numbers learning is free to choose."""

    @property
    def has_prior(self) -> bool:
        """Whether learning has a prior to weigh the readings against."""

    @property
    def log_prior(self) -> float:
        """The log density of the parameters under their prior, up to a constant."""

    def encode(self, values: Any) -> np.ndarray:
        """Check a user's values, one a step and None where missing, and make readings of them."""

    def decode(self, readings: np.ndarray) -> Any:
        """The values that `readings` stand for."""

    def log_likelihoods(self, readings: np.ndarray) -> Floats:
        """(steps, densities) log P(reading | density); 0 for a missing reading."""

    def collect(self, readings: np.ndarray, weights: Floats) -> Floats:
        """(densities, ...) sufficient statistics, given (steps, densities) posterior weights.

        They add with `+`, and mean something only to the emission that collected them.
        """

    def maximize(self, statistics: Floats) -> Emission:
        """The M-step. A density that is fixed, or that saw nothing, stays as it is."""

    def with_prior(self, weight: float) -> Emission:
        """The same, with the present values counting for `weight` readings in each density."""

    def take(self, densities: Ints) -> Emission:
        """An emission of the chosen densities, which may repeat."""

    def mixture(self, weights: Floats) -> Any:
        """What to expect of a reading, for each row of (steps, densities) probabilities."""

    def sample(self, densities: Ints, rng: np.random.Generator) -> np.ndarray:
        """One reading from each of `densities`."""
