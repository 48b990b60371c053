"""A sensor that reports one of a few symbols."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from hpomdp_localizer.arrays import Floats, Ints, Mask
from hpomdp_localizer.errors import HpomdpError, unknown

MISSING = -1
_UNKNOWN = -2
_MOST_WHOLE = 2**16  # symbols that are whole numbers up to this are looked up in a table


def symbol_of(value: Any) -> str | None:
    """A value's name, which is the same for 1 and 1.0; or None for a gap."""
    if not isinstance(value, float | np.floating):
        return None if value is None else str(value)
    return None if np.isnan(value) else str(value).removesuffix(".0")


@dataclass(frozen=True, eq=False)
class Categorical:
    """An `Emission` over symbols. A reading is a position in `symbols`, or `MISSING`."""

    symbols: tuple[str, ...]
    probabilities: Floats  # (densities, symbols); a zero stays zero under learning
    fixed: Mask | bool = False  # (densities,) or one for all
    pseudo_counts: Floats | None = None  # (densities, symbols) of a Dirichlet prior

    def __post_init__(self) -> None:
        rows = np.asarray(self.probabilities, float)
        if rows.ndim != 2 or rows.shape[1] != len(self.symbols):
            raise HpomdpError(f"{len(self.symbols)} symbols, but probabilities of {rows.shape}")
        if not ((rows >= 0).all() and (abs(rows.sum(axis=1) - 1) < 1e-5).all()):
            raise HpomdpError("each density's probabilities must be positive or 0, and sum to 1")
        object.__setattr__(self, "symbols", tuple(map(str, self.symbols)))
        object.__setattr__(self, "probabilities", rows)

    def __len__(self) -> int:
        return len(self.probabilities)

    @property
    def domain(self) -> tuple[str, ...]:
        return self.symbols

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {symbol: code for code, symbol in enumerate(self.symbols)}

    @cached_property
    def _logs(self) -> Floats:
        """(symbols + 1, densities), with a last row of zeros for `MISSING` to pick."""
        with np.errstate(divide="ignore"):
            return np.vstack([np.log(self.probabilities.T), np.zeros(len(self))])

    @property
    def n_parameters(self) -> int:
        free = np.count_nonzero(self.probabilities, axis=1) - 1
        return int(np.where(self.fixed, 0, free).sum())

    @property
    def has_prior(self) -> bool:
        return self.pseudo_counts is not None

    @property
    def log_prior(self) -> float:
        if self.pseudo_counts is None:
            return 0.0
        used = self.pseudo_counts > 1e-200  # or else the probability itself may underflow
        return float(self.pseudo_counts[used] @ np.log(self.probabilities[used]))

    @cached_property
    def _whole_codes(self) -> Ints:
        """The code of each whole number from 0 up, as far as any is a symbol."""
        numbers = [int(s) for s in self.symbols if s.isascii() and s.isdecimal() and len(s) < 9]
        count = 1 + min(max(numbers, default=0), _MOST_WHOLE)
        return np.array([self._codes.get(str(number), _UNKNOWN) for number in range(count)])

    def encode(self, values: Any) -> Ints:
        if hasattr(values, "__array__"):
            gaps, values = np.ma.getmask(values), np.asarray(values)
            if gaps.any():
                values = values.astype(object)
                values[gaps] = None
            values = values[:, 0] if values.shape[1:] == (1,) else values
            if values.ndim != 1:
                raise HpomdpError(f"expected a symbol for each step, not the shape {values.shape}")
            if values.dtype != object and len(values):
                return self._encode_array(values)
        if not isinstance(values, Iterable):
            raise HpomdpError(f"expected a symbol for each step, not {values!r}")
        return np.fromiter(map(self._code, values), np.int64)

    def _encode_array(self, values: np.ndarray) -> Ints:
        if values.dtype.kind in "iu" and 0 <= values.min() <= values.max() < len(self._whole_codes):
            codes = self._whole_codes.take(values)
            if self._whole_codes.min() != _UNKNOWN or codes.min() != _UNKNOWN:
                return codes
        distinct, which = np.unique(values, return_inverse=True)
        return np.array([self._code(value) for value in distinct], np.int64)[which]

    def _code(self, value: Any) -> int:
        code = self._codes.get(str(value))
        if code is not None:
            return code
        symbol = symbol_of(value)
        if symbol is None:
            return MISSING
        if symbol not in self._codes:
            raise HpomdpError(unknown("symbol", symbol, self.symbols))
        return self._codes[symbol]

    def decode(self, readings: Ints) -> list[str | None]:
        names = (*self.symbols, None)
        return [names[code] for code in readings.tolist()]

    def log_likelihoods(self, readings: Ints) -> Floats:
        return self._logs.take(readings, axis=0)

    def collect(self, readings: Ints, weights: Floats) -> Floats:
        rows, count = readings - MISSING, len(self.symbols) + 1
        return np.array([np.bincount(rows, column, count)[1:] for column in weights.T])

    def maximize(self, statistics: Floats) -> Categorical:
        counts = statistics if self.pseudo_counts is None else statistics + self.pseudo_counts
        totals = counts.sum(axis=1)
        learned = (totals > 0) & np.logical_not(self.fixed)
        probabilities = self.probabilities.copy()
        probabilities[learned] = counts[learned] / totals[learned, None]
        return replace(self, probabilities=probabilities)

    def with_prior(self, weight: float) -> Categorical:
        return replace(self, pseudo_counts=weight * self.probabilities if weight else None)

    def take(self, densities: Ints) -> Categorical:
        fixed = np.broadcast_to(self.fixed, len(self))[densities]
        prior = None if self.pseudo_counts is None else self.pseudo_counts[densities]
        return Categorical(self.symbols, self.probabilities[densities], fixed, prior)

    def mixture(self, weights: Floats) -> dict[str, Floats]:
        return dict(zip(self.symbols, (weights @ self.probabilities).T, strict=True))

    def sample(self, densities: Ints, rng: np.random.Generator) -> Ints:
        cumulative = self.probabilities[densities].cumsum(axis=1)
        return (cumulative <= rng.random((len(densities), 1)) * cumulative[:, -1:]).sum(axis=1)
