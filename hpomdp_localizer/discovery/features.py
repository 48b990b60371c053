"""What a classifier's models see of a recording's channels, beyond the readings as they are."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from hpomdp_localizer.arrays import Floats, Ints


def _slopes(readings: Floats) -> Floats:
    return np.gradient(readings, axis=0) if len(readings) > 1 else np.zeros_like(readings)


def _mean(readings: Floats) -> Floats:
    """Of each channel, leaving out gaps; NaN if it has only those."""
    counts = np.count_nonzero(~np.isnan(readings), axis=0)
    return np.nansum(readings, axis=0) / np.where(counts, counts, np.nan)


# Each takes one recording's (steps, channels). All but the first double the channels.
FEATURES: dict[str, Callable[[Floats], Floats]] = {
    "readings": lambda x: x,
    "slopes": lambda x: np.hstack([x, _slopes(x)]),
    "centred": lambda x: np.hstack([x - _mean(x), _slopes(x)]),
}


def features_of(readings: Floats, lengths: Ints, features: str) -> Floats:
    """The named features of recordings that are laid end to end."""
    return np.vstack([*map(FEATURES[features], np.split(readings, lengths.cumsum()[:-1]))])
