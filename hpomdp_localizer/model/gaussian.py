"""A sensor that reports a vector."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from hpomdp_localizer.arrays import Floats, Ints, Mask
from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.model.gaussian_kernels import add_moments, log_densities

Form = Literal["diagonal", "full", "tied"]
FORMS = ("diagonal", "full", "tied")
DEFAULT_FLOOR = 1e-4  # of each channel's smallest variance at the outset
MAX_READING = 1e100  # its square must be a number too
_UNSEEN = 1e-10  # readings: with less weight than this, moments are rounding noise
_CANCELLING = 1e6  # a polynomial with larger terms would lose its value to rounding
_LOPSIDED = 1e-5  # of the largest covariance: more asymmetry than this is no rounding error
_WIDE = 16  # channels
_FEW, _MANY_STEPS = 6, 500  # up to so many densities, and from so many steps, use kernels
_LOG_TAU = math.log(math.tau)


class GaussianPrior(NamedTuple):
    """Imagined readings: `weight` of them from each of these densities."""

    weight: float
    means: Floats
    covariances: Floats


class Moments(NamedTuple):
    """Of the reading at each step."""

    mean: Floats  # (steps, channels)
    covariance: Floats  # (steps, channels, channels)


@dataclass(frozen=True, eq=False)
class Gaussian:
    """An `Emission` over vectors. Readings are (steps, channels), NaN where missing.

    Covariances are raised to the floor on construction, so that no density can collapse.
    """

    means: Floats  # (densities, channels)
    covariances: Floats  # diagonal: as `means`; full: a matrix a density; tied: one matrix
    form: Form = "diagonal"
    floor: Floats | float | None = None  # (channels,) the least variance
    fixed: Mask | bool = False  # (densities,) or one for all
    prior: GaussianPrior | None = None
    names: tuple[str, ...] = ()  # of the channels, by which a table's columns are matched to them

    def __post_init__(self) -> None:
        means, covariances = np.asarray(self.means, float), np.asarray(self.covariances, float)
        variances = _checked_variances(means, covariances, self.form)
        floor = DEFAULT_FLOOR * variances.min(axis=0) if self.floor is None else self.floor
        floor = np.broadcast_to(np.asarray(floor, float), means.shape[1])
        if not (floor > 0).all():
            raise HpomdpError("variances and their floor must be positive")
        if self.names and not len(set(self.names)) == len(self.names) == means.shape[1]:
            raise HpomdpError(f"the {means.shape[1]} channels need a different name each, or none")
        object.__setattr__(self, "names", tuple(self.names))
        object.__setattr__(self, "means", means)
        object.__setattr__(self, "floor", floor)
        object.__setattr__(self, "covariances", _floored(covariances, floor, self.form))

    def __len__(self) -> int:
        return len(self.means)

    @property
    def channels(self) -> int:
        """The length of a reading."""
        return self.means.shape[1]

    @property
    def domain(self) -> int:
        return self.channels

    @property
    def n_parameters(self) -> int:
        free = int(self._free.sum())
        pairs = self.channels * (self.channels + 1) // 2
        spread = {
            "diagonal": free * self.channels,
            "full": free * pairs,
            "tied": pairs if free == len(self) else 0,
        }
        return free * self.channels + spread[self.form]

    @property
    def has_prior(self) -> bool:
        return self.prior is not None

    @property
    def log_prior(self) -> float:
        if self.prior is None:
            return 0.0
        weight, means, covariances = self.prior
        offsets = means - self.means
        if self.form == "diagonal":
            cost = np.log(self.covariances) + (covariances + offsets**2) / self.covariances
        else:
            misfit = np.linalg.solve(self.matrices, covariances + _outer(offsets))
            cost = np.linalg.slogdet(self.matrices)[1] + np.trace(misfit, axis1=1, axis2=2)
        return -0.5 * weight * float(cost.sum())

    @property
    def _free(self) -> Mask:
        return ~np.broadcast_to(self.fixed, len(self))

    @property
    def matrices(self) -> Floats:
        """(densities, channels, channels) the covariances, whatever their form."""
        if self.form == "diagonal":
            return self.covariances[:, None] * np.eye(self.channels)
        return np.broadcast_to(self.covariances, (len(self), self.channels, self.channels))

    @cached_property
    def _centre(self) -> Floats:
        """Moments are taken about the median mean, so that a large offset costs no precision."""
        return np.sort(self.means, axis=0)[len(self) // 2]

    def encode(self, values: Any) -> Floats:
        try:
            if isinstance(values, np.ma.MaskedArray):
                values = np.ma.filled(values.astype(float), np.nan)
            readings = self._stacked(values)
        except (TypeError, ValueError) as error:
            raise HpomdpError(f"each reading must be {self.channels} number(s)") from error
        if (readings > MAX_READING).any() or (readings < -MAX_READING).any():
            raise HpomdpError("a reading is infinite or huge; give NaN for a missing one")
        return readings

    def _stacked(self, values: Any) -> Floats:
        try:
            return np.asarray(values, float).reshape(len(values), self.channels)
        except (TypeError, ValueError):  # None may stand for a whole reading
            gap = np.full(self.channels, np.nan)
            rows = [gap if value is None else np.ravel(value) for value in values]
            return np.asarray(rows, float).reshape(len(rows), self.channels)

    def decode(self, readings: Floats) -> Floats:
        return readings

    def log_likelihoods(self, readings: Floats) -> Floats:
        if self.form == "diagonal":
            return self._diagonal_log_likelihoods(readings)
        if self.channels == 1:
            return self._as_diagonal.log_likelihoods(readings)
        result = np.zeros((len(self), len(readings)))  # steps innermost, as channels may be few
        for steps, seen in _patterns(readings):
            values = np.ascontiguousarray(readings[steps].T[seen])
            whiteners, constants = self._whitening if seen.all() else self._whitening_of(seen)
            for density, mean in enumerate(self.means[:, seen, None]):
                white = whiteners[density] @ (values - mean)
                result[density, steps] = np.einsum("ct,ct->t", white, white) + constants[density]
        return np.multiply(result.T, -0.5, order="C")

    @cached_property
    def _as_diagonal(self) -> Gaussian:
        """The same densities of one channel, in the form that is fastest."""
        return Gaussian(self.means, self.matrices[:, 0], floor=self.floor)

    @cached_property
    def _whitening(self) -> tuple[Floats, Floats]:
        return self._whitening_of(np.ones(self.channels, bool))

    def _whitening_of(self, seen: Mask) -> tuple[Floats, Floats]:
        """Over these channels, each inverse Cholesky factor and log det(2 pi covariance)."""
        roots = np.linalg.cholesky(self.matrices[:, seen][:, :, seen])
        constants = 2 * np.log(roots.diagonal(0, 1, 2)).sum(axis=1) + seen.sum() * _LOG_TAU
        return np.linalg.inv(roots), constants

    def _suits_kernels(self, readings: Floats) -> bool:
        return len(self) <= _FEW and len(readings) >= _MANY_STEPS

    def _diagonal_log_likelihoods(self, readings: Floats) -> Floats:
        if self._suits_kernels(readings):
            logs = np.empty((len(readings), len(self)))
            constants = np.log(math.tau * self.covariances)
            log_densities(readings, self.means, 1 / self.covariances, constants, logs)
            return logs
        if (self._coefficients[: self.channels] > -_CANCELLING).all():
            powers = self._powers(readings)
            has_gaps = len(powers) == len(self._coefficients)
            return powers.T @ (self._coefficients if has_gaps else self._gapless_coefficients)
        costs = (
            np.nansum((readings - mean) ** 2 / variance + np.log(variance) + _LOG_TAU, axis=1)
            for mean, variance in zip(self.means, self.covariances, strict=True)
        )
        return -0.5 * np.column_stack(list(costs))

    def _powers(self, readings: Floats) -> Floats:
        """(rows, steps) centred readings to the powers 0, 1 and 2; zero where missing.

        Each power has a row for each channel but, if nothing is missing, the power 0 has one.
        """
        missing, size = np.isnan(readings), self.channels
        ones = size if missing.any() else 1
        # Loops are slow over a short innermost axis, and so is transposing a wide one.
        powers = np.empty((ones + 2 * size, len(readings)), order="F" if size >= _WIDE else "C")
        centred = np.subtract(readings.T, self._centre[:, None], out=powers[ones:-size])
        powers[:ones] = 1.0
        if missing.any():
            powers[:ones][missing.T] = centred[missing.T] = 0.0
        np.square(centred, out=powers[-size:])
        return powers

    @cached_property
    def _coefficients(self) -> Floats:
        """(3 * channels, densities) a diagonal log density, as a polynomial in `_powers`."""
        means, variances = self.means - self._centre, self.covariances
        constant = -0.5 * (_LOG_TAU + np.log(variances) + means**2 / variances)
        return np.hstack([constant, means / variances, -0.5 / variances]).T

    @cached_property
    def _gapless_coefficients(self) -> Floats:
        constants, others = np.split(self._coefficients, [self.channels])
        return np.vstack([constants.sum(axis=0), others])

    def collect(self, readings: Floats, weights: Floats) -> Floats:
        """Moments about `_centre`: of each channel if diagonal, else of (1, *channels) jointly."""
        suits = self._suits_kernels(readings) and not 1 < self.channels < _FEW
        if self.form == "diagonal" and suits:
            moments = np.zeros((len(self), 3, self.channels))
            add_moments(readings, self._centre, weights, moments)
            return moments
        if self.form == "diagonal":
            counts, *others = np.split(
                self._powers(readings) @ weights, [-2 * self.channels, -self.channels]
            )
            return np.array(np.broadcast_arrays(counts, *others)).transpose(2, 0, 1)
        if self.channels == 1:
            return self._as_diagonal.collect(readings, weights)[:, [[0, 1], [1, 2]], 0]
        moments = np.zeros((len(self), self.channels + 1, self.channels + 1))
        for steps, seen in _patterns(readings):
            values = np.ones((1 + self.channels, len(readings[steps])))
            np.subtract(readings[steps].T, self._centre[:, None], out=values[1:])
            for density, weight in enumerate(np.ascontiguousarray(weights[steps].T)):
                if not seen.all():
                    remaining = self._fill(values[1:].T, seen, density)
                    moments[density, 1:, 1:] += weight.sum() * remaining
                moments[density] += (values * weight) @ values.T
        return moments

    def _fill(self, centred: Floats, seen: Mask, density: int) -> Floats:
        """Put expectations in the unseen channels; return the covariance that remains."""
        mean, matrix = self.means[density] - self._centre, self.matrices[density]
        gain = np.linalg.solve(matrix[seen][:, seen], matrix[seen])
        centred[:, ~seen] = mean[~seen] + (centred[:, seen] - mean[seen]) @ gain[:, ~seen]
        return matrix - matrix[:, seen] @ gain

    def maximize(self, statistics: Floats) -> Gaussian:
        if self.form == "diagonal":
            weights, sums, squares = statistics.transpose(1, 0, 2)
        else:
            weights, sums = statistics[:, 0, :1], statistics[:, 0, 1:]
            squares = statistics[:, 1:, 1:]
        square = np.square if self.form == "diagonal" else _outer
        if self.prior is not None:
            weight, centred = self.prior.weight, self.prior.means - self._centre
            weights, sums = weights + weight, sums + weight * centred
            squares = squares + weight * (self.prior.covariances + square(centred))
        learned = (weights > _UNSEEN) & self._free[:, None]
        weights = np.where(learned, weights, 1.0)
        means = np.where(learned, sums / weights + self._centre, self.means)
        if self.form == "diagonal":
            variances = squares / weights - square(sums / weights)
            covariances = np.where(learned, variances, self.covariances)
        else:
            scatter = squares - weights[:, None] * square(sums / weights)
            covariances = self._matrices_from(scatter, weights[:, 0], learned[:, 0])
        return replace(self, means=means, covariances=covariances)

    def _matrices_from(self, scatter: Floats, weights: Floats, learned: Mask) -> Floats:
        scatter = (scatter + scatter.swapaxes(1, 2)) / 2
        if self.form == "full":
            matrices = scatter / weights[:, None, None]
            return np.where(learned[:, None, None], matrices, self.covariances)
        if learned.any() and self._free.all():  # one fixed density fixes the matrix that all share
            return scatter[learned].sum(axis=0) / weights[learned].sum()
        return self.covariances

    def with_prior(self, weight: float) -> Gaussian:
        prior = GaussianPrior(weight, self.means, self.covariances) if weight else None
        return replace(self, prior=prior)

    def take(self, densities: Ints) -> Gaussian:
        matrices = slice(None) if self.form == "tied" else densities
        prior = self.prior
        if prior is not None:
            prior = GaussianPrior(prior.weight, prior.means[densities], prior.covariances[matrices])
        means, fixed = self.means[densities], ~self._free[densities]
        covariances = self.covariances[matrices]
        return replace(self, means=means, covariances=covariances, fixed=fixed, prior=prior)

    def mixture(self, weights: Floats) -> Moments:
        centred = self.means - self._centre
        mean = weights @ centred
        squares = np.tensordot(weights, self.matrices + _outer(centred), axes=1)
        return Moments(mean + self._centre, squares - _outer(mean))

    def sample(self, densities: Ints, rng: np.random.Generator) -> Floats:
        noise = rng.standard_normal((len(densities), self.channels))
        if self.form == "diagonal":
            return self.means[densities] + noise * np.sqrt(self.covariances[densities])
        for density in np.unique(densities):
            drawn = densities == density
            noise[drawn] = noise[drawn] @ np.linalg.cholesky(self.matrices[density]).T
        return self.means[densities] + noise


def _checked_variances(means: Floats, covariances: Floats, form: Form) -> Floats:
    """(any, channels) the variances within `covariances`, if these suit `means`."""
    if form not in FORMS or means.ndim != 2 or not means.size:
        raise HpomdpError(f"a Gaussian needs means (densities, channels) and a form of {FORMS}")
    count, channels = means.shape
    matrix = (channels, channels)
    shape = {"diagonal": (count, channels), "full": (count, *matrix), "tied": matrix}[form]
    if covariances.shape != shape:
        raise HpomdpError(f"{form} covariances must be {shape}, not {covariances.shape}")
    if not (np.isfinite(means).all() and np.isfinite(covariances).all()):
        raise HpomdpError("means and covariances must be finite")
    if form == "diagonal":
        return covariances
    if abs(covariances - covariances.swapaxes(-1, -2)).max() > _LOPSIDED * abs(covariances).max():
        raise HpomdpError("a covariance matrix must be symmetric")
    return covariances.diagonal(0, -2, -1).reshape(-1, channels)


def _floored(covariances: Floats, floor: Floats, form: Form) -> Floats:
    """The likeliest covariances that are in no direction narrower than the floor."""
    if form == "diagonal":
        return np.maximum(covariances, floor)
    scale = _outer(np.sqrt(floor))
    values, vectors = np.linalg.eigh(covariances / scale)
    lack = np.maximum(1 - values, 0)
    return covariances + scale * ((vectors * lack[..., None, :]) @ vectors.swapaxes(-1, -2))


def _outer(vectors: Floats) -> Floats:
    return vectors[..., :, None] * vectors[..., None, :]


def _patterns(readings: Floats) -> Iterator[tuple[Ints | slice, Mask]]:
    """Each set of channels that was seen together, with the steps at which it was."""
    seen = ~np.isnan(readings)
    if seen.all():
        yield slice(None), np.ones(readings.shape[1], bool)
        return
    patterns, which = np.unique(seen, axis=0, return_inverse=True)
    for number, pattern in enumerate(patterns):
        if pattern.any():
            yield np.flatnonzero(which.ravel() == number), pattern
