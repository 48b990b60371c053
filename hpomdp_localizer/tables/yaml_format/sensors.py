"""Reading sensors, and what each state emits."""

from __future__ import annotations

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from hpomdp_localizer.arrays import Floats, Ints, Mask
from hpomdp_localizer.errors import unknown
from hpomdp_localizer.files.fields import Field
from hpomdp_localizer.model.categorical import Categorical
from hpomdp_localizer.model.emission import Emission
from hpomdp_localizer.model.gaussian import FORMS, Form, Gaussian
from hpomdp_localizer.tables.yaml_format.rows import ANY, position, read_names, read_row

WALL_SYMBOLS = tuple(map("".join, itertools.product("ow", repeat=4)))  # front, left, back, right
MAX_VALUES = 50_000_000  # over all of a sensor's densities
MAX_CHANNELS = 4096
_KEYS = ("looks", "default", "fixed")


def read_flag(field: Field) -> bool:
    """A value that is true or false."""
    return field.choice("flag", ("true", "false", "yes", "no")) in ("true", "yes")


class Sensor(ABC):
    """One sensor's densities, numbered as they are read. Each named *look* is one density."""

    sees_walls = False

    def __init__(self, field: Field, width: int):
        self.field, self._width = field, width
        self._densities: list[Any] = []
        self._looks: dict[str, int] = {}
        for name, look in field.get("looks", {}).entries().items():
            self._looks[name] = self._add(self._parse(look))
        self.default = field.get("default", None)
        fixed = field.get("fixed", False)
        listed = fixed.items() if isinstance(fixed.value, list) else None
        self._all_fixed = listed is None and read_flag(fixed)
        self._fixed_looks = [position(one, one.text(), self._looks, "look") for one in listed or ()]

    def _fixed(self, densities: Sequence[int]) -> Mask | bool:
        return np.isin(densities, self._fixed_looks) if self._fixed_looks else self._all_fixed

    def density(self, field: Field) -> int:
        """The number of the look that `field` names, or of the new density that it describes."""
        if not isinstance(field.value, dict | list) and field.text() in self._looks:
            return self._looks[field.text()]
        return self._add(self._parse(field))

    def copy(self, density: int) -> int:
        """The number of a new density that starts out the same."""
        return self._add(self._densities[density])

    def _add(self, density: Any) -> int:
        self._densities.append(density)
        if len(self._densities) * self._width > MAX_VALUES:
            raise self.field.error(f"its densities hold more than {MAX_VALUES:,} numbers")
        return len(self._densities) - 1

    @abstractmethod
    def _parse(self, field: Field) -> Any: ...

    @abstractmethod
    def emission(self, densities: Sequence[int]) -> Emission:
        """The emission of the densities that are in use."""


class SymbolSensor(Sensor):
    """A categorical sensor. `accuracy` is how often it reports the symbol that a state shows."""

    def __init__(self, field: Field):
        field.allow("symbols", "percept", "accuracy", *_KEYS)
        self.sees_walls = "percept" in field
        if self.sees_walls:
            field.get("percept").choice("percept", ("walls",))
            self._symbols = {symbol: n for n, symbol in enumerate(WALL_SYMBOLS)}
        else:
            self._symbols = read_names(field.get("symbols"), "symbol")
        self._accuracy = field.get("accuracy", 0.9 if self.sees_walls else 1).number(0, 1)
        super().__init__(field, len(self._symbols))

    def walls(self, symbol: str) -> int:
        """The look of all the cells that have these walls."""
        if symbol not in self._looks:
            self._looks[symbol] = self._add(self._showing(symbol))
        return self._looks[symbol]

    def _parse(self, field: Field) -> Floats:
        count = len(self._symbols)
        if isinstance(field.value, dict | list):
            row = read_row(field, self._symbols, "symbol")
            return np.array([row.get(n, 0.0) for n in range(count)])
        if field.text() == ANY and ANY not in self._symbols:
            return np.ones(count) / count
        if field.text() not in self._symbols:
            raise field.error(unknown("symbol", field.text(), [*self._symbols, *self._looks]))
        return self._showing(field.text())

    def _showing(self, shown: str) -> Floats:
        hit, others = self._accuracy, len(self._symbols) - 1
        if self.sees_walls:  # each side errs by itself
            errors = np.array([sum(map(str.__ne__, shown, symbol)) for symbol in self._symbols])
            return hit ** (4 - errors) * (1 - hit) ** errors
        row = np.full(others + 1, (1 - hit) / max(others, 1))
        row[self._symbols[shown]] = hit if others else 1
        return row

    def emission(self, densities: Sequence[int]) -> Categorical:
        rows = np.array([self._densities[density] for density in densities])
        return Categorical(tuple(self._symbols), rows, self._fixed(densities))


class VectorSensor(Sensor):
    """A Gaussian sensor. Its own `deviation` or `covariance` serves where a state gives none."""

    def __init__(self, field: Field):
        field.allow("channels", "form", "deviation", "covariance", "min_deviation", *_KEYS)
        channels = field.get("channels")
        named = isinstance(channels.value, list)
        self._names = tuple(map(Field.text, channels.items())) if named else ()
        count = replace(channels, value=len(self._names)) if named else channels
        self._channels = read_count(count, MAX_CHANNELS)
        if len(set(self._names)) < len(self._names):
            raise channels.error("the channels need different names")
        self._form = cast(Form, field.get("form", "diagonal").choice("form", FORMS))
        self._usual = self._covariance(field)
        super().__init__(field, self._channels ** (2 if self._form == "full" else 1))

    def _vector(self, field: Field, lowest: float = -1e30) -> Floats:
        """A number for each channel, or one for all."""
        if not isinstance(field.value, list):
            return np.full(self._channels, field.number(lowest, 1e30))
        if len(field.value) != self._channels:
            raise field.error(f"has {len(field.value)} values for {self._channels} channels")
        return np.array([item.number(lowest, 1e30) for item in field.items()])

    def _covariance(self, field: Field) -> Floats | None:
        if "covariance" not in field:
            if "deviation" not in field:
                return None
            variances = self._vector(field.get("deviation"), lowest=1e-30) ** 2
            return variances if self._form == "diagonal" else np.diag(variances)
        written = field.get("covariance")
        if self._form == "diagonal" or "deviation" in field:
            raise written.error("needs `form: full` or `form: tied`, and no `deviation`")
        matrix = np.array([self._vector(row) for row in written.items()])
        square = len(matrix) == self._channels and np.allclose(matrix, matrix.T, atol=0)
        if not square or np.linalg.eigvalsh(matrix).min() <= 0:
            raise written.error("must be a symmetric, positive definite matrix")
        return matrix

    def _parse(self, field: Field) -> tuple[Floats, Floats]:
        own = None
        if isinstance(field.value, dict):
            field.allow("mean", *(() if self._form == "tied" else ("deviation", "covariance")))
            own, field = self._covariance(field), field.get("mean")
        elif isinstance(field.value, str) and self._looks:
            raise field.error(unknown("look", field.value, self._looks))
        covariance = self._usual if own is None else own
        if covariance is None:
            raise field.error("needs a `deviation`, here or with its sensor")
        return self._vector(field), covariance

    def emission(self, densities: Sequence[int]) -> Gaussian:
        means, covariances = zip(*(self._densities[n] for n in densities), strict=True)
        spread = covariances[0] if self._form == "tied" else np.array(covariances)
        floor = None
        if "min_deviation" in self.field:
            floor = self._vector(self.field.get("min_deviation"), lowest=1e-30) ** 2
        fixed = self._fixed(densities)
        return Gaussian(np.array(means), spread, self._form, floor, fixed, names=self._names)


def read_count(field: Field, most: int) -> int:
    """A whole number from 1 to `most`."""
    number = field.number(1, most)
    if number != math.floor(number):
        raise field.error(f"expected a whole number, found {number:g}")
    return int(number)


class Sensors(dict[str, Sensor]):
    """All of a model's sensors, by name."""

    def __init__(self, field: Field, headings: Mapping[str, int]):
        self._headings = headings
        for name, one in field.entries().items():
            if not any(key in one for key in ("symbols", "percept", "channels")):
                raise one.error("a sensor needs `symbols`, `percept` or `channels`")
            self[name] = VectorSensor(one) if "channels" in one else SymbolSensor(one)

    def named(self, emits: Field) -> dict[str, Ints]:
        """(headings,) the densities for the sensors in `emits`. A lone sensor needs no naming."""
        if emits.value is None:
            return {}
        if len(self) == 1 and not (isinstance(emits.value, dict) and emits.entries().keys() & self):
            return {name: self._by_heading(sensor, emits) for name, sensor in self.items()}
        for name in emits.entries().keys() - self.keys():
            raise emits.error(unknown("sensor", name, self))
        return {name: self._by_heading(self[name], one) for name, one in emits.entries().items()}

    def of_state(self, emits: Field, walls: Sequence[str] = ()) -> dict[str, Ints]:
        """As `named`, for all sensors. `walls` is what the cell shows under each heading."""
        densities = self.named(emits)
        for name, sensor in self.items():
            if name in densities:
                continue
            if isinstance(sensor, SymbolSensor) and sensor.sees_walls and walls:
                densities[name] = np.array([sensor.walls(symbol) for symbol in walls])
            elif sensor.default.value is not None:
                densities[name] = self._by_heading(sensor, sensor.default)
            else:
                raise emits.error(f"nothing is given for sensor {name!r}, which has no `default`")
        return densities

    def _by_heading(self, sensor: Sensor, field: Field) -> Ints:
        entries = field.entries() if isinstance(field.value, dict) else {}
        if entries and entries.keys() == self._headings.keys():
            return np.array([sensor.density(entries[name]) for name in self._headings])
        return np.full(len(self._headings) or 1, sensor.density(field))

    def stacked(self, states: Sequence[Mapping[str, Ints]]) -> dict[str, Ints]:
        """By sensor, (states, headings) the densities; -1 for a state that calls a sub-model."""
        none = np.full(len(self._headings) or 1, -1)
        return {name: np.array([state.get(name, none) for state in states]) for name in self}
