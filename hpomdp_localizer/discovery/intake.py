"""From the arrays, lists and mappings that users give to `Sequences`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, cast

import numpy as np

from hpomdp_localizer.arrays import Floats, Ints
from hpomdp_localizer.discovery.sequences import Sequences, joined_actions, moments, standardized
from hpomdp_localizer.errors import HpomdpError, unknown
from hpomdp_localizer.model.categorical import Categorical
from hpomdp_localizer.model.emission import Emission
from hpomdp_localizer.model.gaussian import FORMS, Form, Gaussian
from hpomdp_localizer.tables.model import Model

EMISSIONS = (*FORMS, "categorical")
VARIANCE_FLOOR = 1e-3  # of each channel's variance
PRIOR_READINGS = 0.1  # each density also sees this many readings of the data as a whole
MAX_CHANNELS = 2_000
MAX_SYMBOLS = 1_000
MAX_ACTIONS = 100


def take_in(
    sequences: Any,
    actions: Any = None,
    emission: str = "diagonal",
    variance_floor: float = VARIANCE_FLOOR,
    action_names: Sequence[str] = (),
    like: Model | None = None,
) -> Sequences:
    """Check the data, and fit each sensor's one density. A model to be `like` names the sensors,
    symbols and actions."""
    if emission not in EMISSIONS:
        raise HpomdpError(unknown("emission", emission, EMISSIONS))
    if not 0 < variance_floor <= 1:
        raise HpomdpError("the variance floor is a share of a channel's variance: above 0, up to 1")
    if is_one_sequence(sequences):
        sequences, actions = [sequences], None if actions is None else [actions]
    default = next(iter(like.sensors), "observation") if like else "observation"
    parts = [part if isinstance(part, Mapping) else {default: part} for part in sequences]
    lengths = _lengths(parts)
    numbers, names = joined_actions(actions, lengths, like.actions if like else action_names)
    if len(names) > MAX_ACTIONS:
        raise HpomdpError(f"{len(names)} different actions; the limit is {MAX_ACTIONS}")

    sensors, readings = {}, {}
    for name in parts[0]:
        values = [part[name] for part in parts]
        if like and name not in like.sensors:
            raise HpomdpError(unknown("sensor", name, like.sensors))
        blank = _blank_like(like.sensors[name]) if like else _blank(values, emission)
        readings[name] = np.concatenate([_encoded(blank, *pair) for pair in enumerate(values)])
        sensors[name] = _fitted(blank, readings[name], variance_floor)
    return Sequences(sensors, readings, lengths, numbers, names)


def is_one_sequence(data: Any) -> bool:
    """Whether `data` is a sequence by itself: a mapping, an array, or a list of single values."""
    if isinstance(data, np.ndarray) and data.dtype != object:
        return data.ndim < 3
    if not hasattr(data, "__len__"):
        raise HpomdpError("give a list of sequences, each an array of steps by channels")
    return isinstance(data, Mapping) or any(np.isscalar(item) for item in data)


def without_redundant_channels(data: Sequences) -> Sequences:
    """Leave out constant channels and copies, which BIC would charge for or count twice."""
    sensors, readings = dict(data.sensors), dict(data.readings)
    for name, sensor in data.sensors.items():
        if (
            isinstance(sensor, Gaussian)
            and len(kept := _informative(readings[name])) < sensor.channels
        ):
            readings[name] = readings[name][:, kept]
            share = (np.asarray(sensor.floor) / moments(data.readings[name])[1])[kept]
            sensors[name] = _fitted(_unit_gaussian(len(kept), sensor.form), readings[name], share)
    return replace(data, sensors=sensors, readings=readings)


def _informative(readings: Floats) -> Ints:
    scores = standardized(readings)
    products = scores.T @ scores
    norms = np.sqrt(products.diagonal())
    copies = np.triu(np.abs(products) > (1 - 1e-9) * np.outer(norms, norms), 1).any(axis=0)
    kept = np.flatnonzero((norms > 0) & ~copies)
    return kept if len(kept) else np.array([0])


def _lengths(parts: list[Mapping[str, Any]]) -> Ints:
    if not parts:
        raise HpomdpError("there is no sequence to learn from")
    lengths = []
    for number, part in enumerate(parts):
        if part.keys() != parts[0].keys():
            raise HpomdpError(f"sequence {number} has other sensors than the first")
        sizes = {len(values) for values in part.values()}
        if len(sizes) > 1:
            raise HpomdpError(f"the sensors of sequence {number} differ in length")
        if not any(sizes):
            raise HpomdpError(f"sequence {number} is empty")
        lengths.append(sizes.pop())
    return np.array(lengths)


def _blank(values: Sequence[Any], emission: str) -> Emission:
    """An emission that can encode `values`: words are symbols, and numbers are as asked."""
    values = [part if isinstance(part, str | list) else np.asarray(part) for part in values]
    given = (value for value in chain(*values) if not _is_gap(value))
    first = next(given, None)
    if first is None:
        raise HpomdpError("a sensor has no readings, only gaps")
    if emission != "categorical" and not isinstance(first, str):
        if np.size(first) > MAX_CHANNELS or not np.size(first) or np.ndim(first) > 1:
            raise HpomdpError(f"a sequence is steps by channels, with 1 to {MAX_CHANNELS} channels")
        return _unit_gaussian(np.size(first), cast(Form, emission))
    if np.size(first) > 1:
        raise HpomdpError("categorical sequences have one symbol a step")
    symbols = sorted({str(value) for value in chain([first], given)})
    if len(symbols) > MAX_SYMBOLS:
        raise HpomdpError(f"{len(symbols)} different symbols; the limit is {MAX_SYMBOLS}")
    return _even_categorical(symbols)


def _is_gap(value: Any) -> bool:
    return value is None or (isinstance(value, float | np.floating) and np.isnan(value))


def _blank_like(sensor: Emission) -> Emission:
    if isinstance(sensor, Gaussian):
        return _unit_gaussian(sensor.channels, sensor.form)
    return _even_categorical(cast(Categorical, sensor).symbols)


def _unit_gaussian(channels: int, form: Form) -> Gaussian:
    return _independent(np.zeros(channels), np.ones(channels), form, np.ones(channels))


def _independent(mean: Floats, variance: Floats, form: Form, floor: Floats) -> Gaussian:
    matrix = variance if form == "diagonal" else np.diag(variance)
    return Gaussian(mean[None], matrix if form == "tied" else matrix[None], form, floor)


def _even_categorical(symbols: Sequence[str]) -> Categorical:
    return Categorical(tuple(symbols), np.full((1, len(symbols)), 1 / len(symbols)))


def _encoded(sensor: Emission, number: int, values: Any) -> np.ndarray:
    try:
        return sensor.encode(np.asarray(values) if hasattr(values, "__array__") else values)
    except HpomdpError as error:
        raise HpomdpError(f"sequence {number}: {error}") from error


def _fitted(sensor: Emission, readings: np.ndarray, floor_share: float | Floats) -> Emission:
    """The one density of all `readings`, which is also the prior of every density made from it."""
    if isinstance(sensor, Gaussian):
        if np.isnan(readings).all():
            raise HpomdpError("a sensor has no readings, only gaps")
        mean, variance = moments(readings)
        sensor = _independent(mean, variance, sensor.form, floor_share * variance)
    else:
        sensor = sensor.with_prior(PRIOR_READINGS)  # a symbol that is never seen stays possible
    sensor = sensor.maximize(sensor.collect(readings, np.ones((len(readings), 1))))
    return sensor.with_prior(PRIOR_READINGS)
