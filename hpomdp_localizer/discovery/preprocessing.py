"""From the arrays, lists and mappings that users give to `Sequences`."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, cast

import numpy as np

from hpomdp_localizer.arrays import Floats, Ints
from hpomdp_localizer.discovery.channels import informative, moments, resolution, winsorized
from hpomdp_localizer.discovery.sequences import Sequences
from hpomdp_localizer.errors import HpomdpError, unknown
from hpomdp_localizer.model.categorical import Categorical, symbol_of
from hpomdp_localizer.model.emission import Emission
from hpomdp_localizer.model.gaussian import FORMS, Form, Gaussian
from hpomdp_localizer.tables.model import Model

EMISSIONS = (*FORMS, "categorical")
VARIANCE_FLOOR = 1e-3  # of each channel's variance
# The least deviation, in steps of a rounded channel. From here up, a Gaussian's densities at the
# steps sum to the same within 0.2% wherever its mean lies, so sitting on one value gains nothing.
_NARROWEST = 0.6
PRIOR_READINGS = 0.1  # each density also sees this much of a reading like the data as a whole
MAX_CHANNELS = {"diagonal": 2_000, "full": 200, "tied": 200}
MAX_SYMBOLS = 1_000
MAX_ACTIONS = 100
_FILE_SUFFIXES = (".csv", ".tsv", ".txt", ".npz", ".npy")  # any other text is a symbol a letter
_MANY_ROWS = 10  # for each column: so tall a table is seldom a sequence a row
_WILDEST = 1e5  # deviations from the mean: beyond, squares lose the other readings to rounding


def prepare_sequences(
    sequences: Any,
    actions: Any = None,
    emission: str = "diagonal",
    variance_floor: float = VARIANCE_FLOOR,
    action_names: Sequence[str] = (),
    like: Model | None = None,
) -> Sequences:
    """Check the arguments of `discover`, and fit each sensor's one density.

    A model to be `like` fixes the sensors, the symbols and the actions.
    """
    if emission not in EMISSIONS:
        raise HpomdpError(unknown("emission", emission, EMISSIONS))
    if not 0 < variance_floor <= 1:
        raise HpomdpError("the variance floor is a share of a channel's variance: above 0, up to 1")
    if not isinstance(like, Model | None):
        raise HpomdpError("`initial` is a model with table leaves, such as `load_model` returns")
    sequences, actions = _listed(sequences, actions)
    default = next(iter(like.sensors), "observation") if like else "observation"
    parts = [part if isinstance(part, Mapping) else {default: part} for part in sequences]
    parts = [{name: _values(values) for name, values in part.items()} for part in parts]
    lengths = _lengths(parts)
    numbers, names = _joined_actions(actions, lengths, like.actions if like else action_names)

    sensors, readings = {}, {}
    for name in parts[0]:
        values = [part[name] for part in parts]
        if like and name not in like.sensors:
            raise HpomdpError(unknown("sensor", name, like.sensors))
        blank = _blank_like(like.sensors[name]) if like else _blank(values, emission)
        readings[name] = np.concatenate([_encoded(blank, *pair) for pair in enumerate(values)])
        sensors[name] = _fitted(blank, readings[name], variance_floor)
    return Sequences(sensors, readings, lengths, numbers, names)


def with_channels(
    data: Sequences, channels: Mapping[str, Floats], form: str, variance_floor: float
) -> Sequences:
    """The data with other readings for these Gaussian sensors, each fitted afresh."""
    sensors = {
        name: _fitted(_unit_gaussian(values.shape[1], cast(Form, form)), values, variance_floor)
        for name, values in channels.items()
    }
    return replace(
        data, sensors={**data.sensors, **sensors}, readings={**data.readings, **channels}
    )


def without_redundant_channels(data: Sequences) -> Sequences:
    """Leave out constant channels and copies, which BIC would charge for or count twice."""
    sensors, readings = dict(data.sensors), dict(data.readings)
    for name, sensor in data.sensors.items():
        if isinstance(sensor, Gaussian):
            kept = informative(readings[name])
            if len(kept) < sensor.channels:
                sensors[name], readings[name] = marginal(sensor, kept), readings[name][:, kept]
    return replace(data, sensors=sensors, readings=readings)


def marginal(sensor: Gaussian, channels: Ints) -> Gaussian:
    """The sensor of only these channels."""
    covariances = sensor.covariances[..., channels]
    if sensor.form != "diagonal":
        covariances = covariances[..., channels, :]
    floor = np.asarray(sensor.floor)[channels]
    names = tuple(sensor.names[channel] for channel in channels) if sensor.names else ()
    narrowed = Gaussian(sensor.means[:, channels], covariances, sensor.form, floor, names=names)
    return narrowed.with_prior(sensor.prior.weight if sensor.prior else 0)


def _listed(sequences: Any, actions: Any) -> tuple[list[Any], Any]:
    """A mapping, an array of steps, or a list of single values is one sequence by itself."""
    is_file = isinstance(sequences, str) and sequences.lower().endswith(_FILE_SUFFIXES)
    if is_file or not isinstance(sequences, Iterable):
        raise HpomdpError(
            "give a list of sequences, each an array of steps by channels; "
            "`hpomdp discover` reads files"
        )
    if hasattr(sequences, "__array__") and np.asarray(sequences).dtype != object:
        alone = np.asarray(sequences).ndim < 3
    elif not (alone := isinstance(sequences, Mapping)):
        sequences = list(sequences)
        alone = any(map(np.isscalar, sequences))
    if alone:
        return [sequences], None if actions is None else [actions]
    return list(sequences), actions


def refuse_rows(sequences: Any) -> None:
    """Refuse a list that may be one sequence, a row a step, as well as many short sequences."""
    if not isinstance(sequences, list | tuple) or len(sequences) < _MANY_ROWS:
        return
    try:
        table = np.array(sequences)
    except ValueError:
        return  # of several lengths
    if table.ndim == 2 and table.dtype.kind in "iuf" and len(table) >= _MANY_ROWS * table.shape[1]:
        raise HpomdpError(
            f"{len(table)} rows of {table.shape[1]} are ambiguous: give np.array(rows) for one "
            "sequence with a row a step, or np.array(rows)[..., None] for a sequence a row"
        )


def _values(values: Any) -> Any:
    """One sensor's values in one sequence, as a list or an array with no needless axis."""
    if hasattr(values, "__array__"):
        array = np.asarray(values)
        if np.ma.is_masked(values):
            array = array.astype(float if array.dtype.kind in "iuf" else object)
            array[values.mask] = np.nan
        if array.ndim and array.dtype.kind != "c":
            return array[:, 0] if array.shape[1:] == (1,) else array
    elif isinstance(values, Iterable):
        return list(values)
    raise HpomdpError("a sequence is an array of steps by channels of real numbers, or a list")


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


def _joined_actions(
    actions: Any, lengths: Ints, names: Sequence[str]
) -> tuple[Ints, tuple[str, ...]]:
    """The `actions` and `action_names` of `Sequences`, from one list of actions a sequence."""
    if actions is None:
        if len(names) > 1:
            raise HpomdpError(f"the model needs actions: {', '.join(names)}")
        return np.zeros(lengths.sum(), np.int64), tuple(names)
    if not isinstance(actions, Collection) or len(actions) != len(lengths):
        raise HpomdpError(f"give a list of actions for each of the {len(lengths)} sequence(s)")
    taken = [list(map(symbol_of, own)) if isinstance(own, Iterable) else [None] for own in actions]
    for number, (own, length) in enumerate(zip(taken, lengths, strict=True)):
        if len(own) != length - 1 or None in own:
            raise HpomdpError(
                f"sequence {number} needs an action between each two of its {length} steps"
            )
    seen = sorted(set(map(str, chain(*taken))))
    names = tuple(names or seen)
    if len(names) > MAX_ACTIONS:
        raise HpomdpError(f"{len(names)} different actions; the limit is {MAX_ACTIONS}")
    if strangers := [action for action in seen if action not in names]:
        raise HpomdpError(unknown("action", strangers[0], names))
    numbers: dict[str | None, int] = {name: number for number, name in enumerate(names)}
    return np.array([n for own in taken for n in (0, *map(numbers.get, own))]), names


def _blank(values: Sequence[Any], emission: str) -> Emission:
    """An emission that can encode `values`: words are symbols, and numbers are as asked."""
    given = (value for value in chain(*values) if symbol_of(value) is not None)
    first = next(given, None)
    if first is None:
        raise HpomdpError("a sensor has no readings, only gaps")
    if emission != "categorical" and not isinstance(first, str):
        most = MAX_CHANNELS[emission]
        if not 0 < np.size(first) <= most or np.ndim(first) > 1:
            raise HpomdpError(
                f"a sequence is steps by channels, and {emission} Gaussians take 1 to {most}"
            )
        return _unit_gaussian(np.size(first), cast(Form, emission))
    if np.size(first) > 1:
        raise HpomdpError("categorical sequences have one symbol a step")
    symbols = sorted({str(symbol_of(value)) for value in chain([first], given)})
    if len(symbols) > MAX_SYMBOLS:
        raise HpomdpError(f"{len(symbols)} different symbols; the limit is {MAX_SYMBOLS}")
    return _even_categorical(symbols)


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
        return sensor.encode(values)
    except HpomdpError as error:
        raise HpomdpError(f"sequence {number}: {error}") from error


def _fitted(sensor: Emission, readings: np.ndarray, floor_share: float) -> Emission:
    """The one density of all `readings`, which is also the prior of every density made from it."""
    weight = PRIOR_READINGS
    if isinstance(sensor, Gaussian):
        if np.isnan(readings).all():
            raise HpomdpError("a sensor has no readings, only gaps")
        given, readings = readings, winsorized(readings)
        mean, variance = moments(readings)
        wild = given[np.abs(given - mean) > _WILDEST * np.sqrt(variance)]
        if len(wild):
            raise HpomdpError(
                f"the reading {wild[0]:g} dwarfs the others; if it means 'missing', leave a gap"
            )
        floor = np.maximum(floor_share * variance, (_NARROWEST * resolution(readings)) ** 2)
        sensor = _independent(mean, variance, sensor.form, floor)
        weight *= min(floor_share / VARIANCE_FLOOR, 1)  # or it would be a floor of its own
    else:
        sensor = sensor.with_prior(weight)  # a symbol that is never seen stays possible
    return sensor.maximize(sensor.collect(readings, np.ones((len(readings), 1)))).with_prior(weight)
