"""The scale of each channel of (steps, channels) readings, so that their units do not matter."""

from __future__ import annotations

import numpy as np

from hpomdp_localizer.arrays import Floats, Ints
from hpomdp_localizer.errors import HpomdpError

_TAILS = (0.01, 0.99)
_WILD = 3.0  # times the range between the tails, beyond them
_SAME = 1e-9  # of a channel's range: values as close differ only by floating point's rounding
_RARE = 0.002  # of the readings
_LEAST_RANGE = 1e-100  # squares of much less are not numbers


def winsorized(readings: Floats) -> Floats:
    """With outliers clipped, so that one spike does not set a channel's scale."""
    readings = readings.copy()
    for channel in readings.T:
        if len(given := channel[~np.isnan(channel)]):
            low, high = np.sort(given)[np.rint(np.multiply(_TAILS, len(given) - 1)).astype(int)]
            if high > low:
                channel.clip(low - _WILD * (high - low), high + _WILD * (high - low), out=channel)
    return readings


def moments(readings: Floats) -> tuple[Floats, Floats]:
    """Each channel's mean and variance, leaving out gaps. A constant channel gets variance 1."""
    given = np.ma.masked_invalid(readings)
    highest = given.max(axis=0).filled(0)
    extent = highest - given.min(axis=0).filled(0)
    if ((extent > 0) & (extent < _LEAST_RANGE)).any():
        raise HpomdpError("a channel varies by too little for floating point; rescale it")
    mean = np.where(extent > 0, given.mean(axis=0).filled(0), highest)
    return mean, np.where(extent > 0, given.var(axis=0).filled(1), 1.0)


def resolution(readings: Floats) -> Floats:
    """(channels,) the step to which each is rounded. It is negligible for one that is not.

    It is the lower quartile of the gaps between neighbouring values, each counted as often as the
    rarer of its two occurs. The very rarest values are left out, as they may lie off the grid.
    """
    steps = np.zeros(readings.shape[1])
    for number, channel in enumerate(readings.T):
        given = np.sort(channel[~np.isnan(channel)])
        if len(given):
            firsts = np.flatnonzero(np.diff(given, prepend=-np.inf) > _SAME * np.ptp(given))
            counts = np.diff(firsts, append=len(given))
            common = counts >= _lower_quantile(np.repeat(counts, counts), _RARE)
            values, counts = given[firsts[common]], counts[common]
            gaps = np.repeat(np.diff(values), np.minimum(counts[:-1], counts[1:]))
            steps[number] = _lower_quantile(gaps, 0.25) if len(gaps) else 0.0
    return steps


def _lower_quantile(values: np.ndarray, share: float) -> float:
    """The quantile, rounded down to one of `values`. NumPy 1.21 lacks `method="lower"`."""
    return float(np.sort(values)[int(share * (len(values) - 1))])


def standardized(readings: Floats) -> Floats:
    """Each channel, winsorized, with mean 0 and variance 1. Gaps and constant channels are 0."""
    readings = winsorized(readings)
    mean, variance = moments(readings)
    return np.nan_to_num(readings - mean) / np.sqrt(variance)


def informative(readings: Floats) -> Ints:
    """The channels that vary and are no copy of an earlier one, in any units; or else the first."""
    scores = standardized(readings)
    products = scores.T @ scores
    norms = np.sqrt(products.diagonal())
    copies = np.triu(np.abs(products) > (1 - 1e-9) * np.outer(norms, norms), 1).any(axis=0)
    kept = np.flatnonzero((norms > 0) & ~copies)
    return kept if len(kept) else np.array([0])
