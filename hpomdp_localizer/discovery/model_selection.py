"""Choosing a classifier's settings by cross-validation on its training recordings.

BIC cannot: it takes steps as independent given their state, so it rewards states that memorise
what each recording has of its own, such as an offset.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy.special import log_softmax

from hpomdp_localizer.arrays import Floats, Ints, Mask
from hpomdp_localizer.discovery.discover import Discovery
from hpomdp_localizer.discovery.preprocessing import VARIANCE_FLOOR, with_channels
from hpomdp_localizer.discovery.sequences import Sequences

_FOLDS = 4
_BUDGET = 20_000  # steps that a candidate is trained on, over all folds; but two classes at least
_MOST_FULL = 40  # channels: with more, full covariances are slow and not tried
_PRIOR_READINGS = 10  # times the floor, and at most one: what each density sees of all classes
_TEMPERATURES = np.geomspace(0.01, 100, 41)
_WORTHWHILE = 1e-3  # nats a recording: a smaller gain is no reason to change a setting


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
_CHOICES: dict[str, tuple[Any, ...]] = {  # the first of each is where the search begins
    "features": tuple(FEATURES),
    "emission": ("diagonal", "full"),
    "variance_floor": (0.1, 0.3, 0.03, VARIANCE_FLOOR),
}


def features_of(readings: Floats, lengths: Ints, features: str) -> Floats:
    """The named features of recordings that are laid end to end."""
    return np.vstack([*map(FEATURES[features], np.split(readings, lengths.cumsum()[:-1]))])


class Settings(NamedTuple):
    """What the models of all classes have in common."""

    features: str = "readings"
    emission: str = "diagonal"
    variance_floor: float = VARIANCE_FLOOR

    def applied_to(self, data: Sequences) -> Sequences:
        """The data with these features, and with densities of this form and floor."""
        channels = {
            name: features_of(readings, data.lengths, self.features)
            for name, readings in data.readings.items()
            if readings.ndim == 2
        }
        data = with_channels(data, channels, self.emission, self.variance_floor)
        weight = min(_PRIOR_READINGS * self.variance_floor, 1.0)
        sensors = {name: data.sensors[name].with_prior(weight) for name in channels}
        return replace(data, sensors={**data.sensors, **sensors})


def choose_settings(
    data: Sequences,
    classes: Ints,
    fixed: Mapping[str, Any],
    discovery: Discovery,
    on_model: Callable[[], object],
) -> Settings:
    """Improve one setting after another, other than the `fixed`. `classes` is (sequences,).

    With no channels, or too few recordings to hold any out, they are the defaults of `discover`.
    """
    rng = np.random.default_rng(discovery.seed)
    folds = list(_folds(classes, data.lengths, rng))
    widths = [readings.shape[1] for readings in data.readings.values() if readings.ndim == 2]
    if not folds or not widths:
        return Settings(**fixed)

    @cache
    def losses(settings: Settings) -> Floats:
        seen, scores, truths = settings.applied_to(data), [], []
        for training, held_out in folds:
            tried, unseen, row = np.unique(classes[training]), seen.only(held_out), []
            for number in tried:
                model = discovery.run(seen.only(training & (classes == number)))
                row.append(model.log_likelihoods(unseen.steps) / unseen.lengths)
                on_model()
            scores.append(np.transpose(row))
            truths.append(np.searchsorted(tried, classes[held_out]))
        return _cross_entropies(np.vstack(scores), np.concatenate(truths))

    best = Settings(**{name: values[0] for name, values in _CHOICES.items()} | dict(fixed))
    for name, values in _CHOICES.items():
        if name in fixed or (name == "emission" and 2 * max(widths) > _MOST_FULL):
            continue
        for candidate in [best._replace(**{name: value}) for value in values[1:]]:
            if losses(best).mean() > _WORTHWHILE and _is_gain(losses(best) - losses(candidate)):
                best = candidate
    return best


def _folds(classes: Ints, lengths: Ints, rng: np.random.Generator) -> Iterator[tuple[Mask, Mask]]:
    """The recordings to train on and to hold out: as many classes and folds as the budget buys."""
    order = rng.permutation(np.flatnonzero(np.bincount(classes) > 1))
    if len(order) < 2:
        return
    costs = np.bincount(classes, lengths)[order].cumsum() * (_FOLDS - 1) / _FOLDS
    tried = order[: max(int(np.searchsorted(costs, _BUDGET)), 2)]
    folds = np.full(len(classes), -1)
    for number in tried:
        folds[classes == number] = rng.permutation(np.sum(classes == number)) % _FOLDS
    for fold in range(min(max(int(_BUDGET / costs[len(tried) - 1]), 1), folds.max() + 1)):
        yield (folds >= 0) & (folds != fold), folds == fold


def _is_gain(gains: Floats) -> bool:
    """Whether the mean of the recordings' gains exceeds its standard error."""
    return bool(gains.mean() > max(gains.std() / np.sqrt(len(gains)), _WORTHWHILE))


def _cross_entropies(scores: Floats, truths: Ints) -> Floats:
    """-log P(true class) for each row of (recordings, classes) scores, at their best temperature.

    Unlike the share of errors, this tells apart settings that err as often on a few recordings.
    """
    rows = np.arange(len(truths))
    return min((-log_softmax(scores / t, axis=1)[rows, truths] for t in _TEMPERATURES), key=np.sum)
