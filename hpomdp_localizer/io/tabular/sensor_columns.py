"""Which columns of a table make up which of a model's sensors."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.io.tabular.sequences import Hints, Recording, heading_key
from hpomdp_localizer.model.emission import Emission
from hpomdp_localizer.model.gaussian import Gaussian

NUMBERS = "observation"  # the sensor that all columns of numbers make up in a new model


class SensorColumns(NamedTuple):
    """The headings of each Gaussian sensor's channels, and the heading of each categorical one."""

    channels: Mapping[str, Sequence[str]]
    symbols: Mapping[str, str]

    @classmethod
    def of(cls, recording: Recording) -> SensorColumns:
        """For a new model: one sensor of all the numbers, and one for each column of symbols."""
        numbers = [name for name, values in recording.columns.items() if values.dtype == float]
        symbols = {name: name for name in recording.columns if name not in numbers}
        if numbers and NUMBERS in symbols:
            raise HpomdpError(f"beside numbers, words need a heading other than {NUMBERS!r}")
        if [*recording.columns] == [*symbols] == ["1"]:
            symbols = {NUMBERS: "1"}
        return cls({NUMBERS: numbers} if numbers else {}, symbols)

    @classmethod
    def matching(cls, recording: Recording, sensors: Mapping[str, Emission]) -> SensorColumns:
        """By heading. If one sensor is left, and either side has no names, the rest go in order."""
        wanted = {s: [*map(heading_key, names)] for s, names in sensor_headings(sensors).items()}
        found = {s: names for s, names in wanted.items() if set(names) <= recording.columns.keys()}
        rest = [name for name in recording.columns if not any(name in f for f in found.values())]
        left = [sensor for sensor in sensors if sensor not in found]
        if len(left) == 1 and len(rest) == len(wanted[left[0]]):
            named = getattr(sensors[left[0]], "names", ()) and not _are_numbered(rest)
            if not named and not set(rest) & set(wanted[left[0]]):
                found[left[0]], rest = rest, []
        if rest:
            expected = ", ".join(name for names in wanted.values() for name in names)
            raise HpomdpError(
                f"the model reads the columns {expected}, but the data have "
                f"{', '.join(recording.columns)}; rename them, or --ignore any others"
            )
        channels = {s: names for s, names in found.items() if isinstance(sensors[s], Gaussian)}
        return cls(channels, {s: names[0] for s, names in found.items() if s not in channels})

    def observations(self, recording: Recording) -> dict[str, Any]:
        """By sensor, as a model takes them."""
        columns = recording.columns
        numbers = {
            s: np.column_stack([columns[n] for n in names]) for s, names in self.channels.items()
        }
        return {sensor: columns[name] for sensor, name in self.symbols.items()} | numbers

    def named(self, sensors: Mapping[str, Emission]) -> dict[str, Emission]:
        """A new model's sensors, with the headings as their channels' names, and any slopes'."""
        named = dict(sensors)
        for name, headings in self.channels.items():
            if isinstance(sensor := sensors[name], Gaussian) and not _are_numbered(headings):
                names = (*headings, *(f"{heading} slope" for heading in headings))
                named[name] = replace(sensor, names=names[: sensor.channels])
        return named

    def describe(self) -> str:
        """Which columns were taken for what."""
        channels = [name for names in self.channels.values() for name in names]
        parts = {"channels": channels, "symbols": [*self.symbols.values()]}
        return "; ".join(f"{kind} {', '.join(names)}" for kind, names in parts.items() if names)


def sensor_headings(sensors: Mapping[str, Emission]) -> dict[str, list[str]]:
    """Each sensor's columns: its name or, for channels, their names or `sensor_0`, `sensor_1`..."""
    taken = [*sensors, *(name for one in sensors.values() for name in getattr(one, "names", ()))]
    headings = {}
    for sensor, one in sensors.items():
        if isinstance(one, Gaussian) and one.names:
            shared = any(taken.count(name) > 1 + (name == sensor) for name in one.names)
            headings[sensor] = [f"{sensor}_{name}" if shared else name for name in one.names]
        elif isinstance(one, Gaussian) and one.channels > 1:
            headings[sensor] = [f"{sensor}_{number}" for number in range(one.channels)]
        else:
            headings[sensor] = [sensor]
    return headings


def hints_for(sensors: Mapping[str, Emission], hints: Hints) -> Hints:
    """With these sensors' columns as readings, and as symbols if the sensor is categorical."""
    symbols = [name for name, sensor in sensors.items() if not isinstance(sensor, Gaussian)]
    readings = [name for names in sensor_headings(sensors).values() for name in names]
    only_symbols = len(symbols) == len(sensors)
    return hints._replace(
        readings=[*hints.readings, *readings], symbols=None if only_symbols else symbols
    )


def _are_numbered(headings: Sequence[str]) -> bool:
    """Whether the columns had no headings."""
    return all(map(str.isdecimal, headings))
