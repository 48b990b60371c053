"""Typed access to a parsed document, with errors that name the file and the key."""

from __future__ import annotations

import math
import reprlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hpomdp_localizer.errors import HpomdpError, unknown
from hpomdp_localizer.files.yaml_file import read_yaml

_REQUIRED: Any = object()


@dataclass(frozen=True)
class Field:
    """A value and where it stands. Keywords match in any letter case; names are kept as typed."""

    value: Any
    file: Path
    key: str = ""  # such as "floors.ground.map"

    @classmethod
    def read(cls, path: str | Path) -> Field:
        """The whole of a YAML file."""
        return cls(read_yaml(path), Path(path))

    def error(self, cause: str) -> HpomdpError:
        """An error about this value, to raise."""
        return HpomdpError(": ".join(filter(None, (str(self.file), self.key, cause))))

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Make the errors of a block name this value as their source."""
        try:
            yield
        except HpomdpError as error:
            raise self.error(str(error)) from error

    def __contains__(self, keyword: str) -> bool:
        return isinstance(self.value, dict) and keyword in map(_keyword, self.value)

    def get(self, keyword: str, default: Any = _REQUIRED) -> Field:
        """The value under `keyword`. Without a default it must be there."""
        values = [value for key, value in self._mapping().items() if _keyword(key) == keyword]
        if len(values) > 1:
            raise self.error(f"the key {keyword!r} is given twice")
        value = values[0] if values and values[0] is not None else default
        if value is _REQUIRED:
            raise self.error(f"{keyword!r} is missing")
        return self._child(value, keyword)

    def allow(self, *keywords: str) -> None:
        """Refuse any other key."""
        for key in self._mapping():
            if _keyword(key) not in keywords:
                raise self.error(unknown("key", str(key), keywords))

    def entries(self) -> dict[str, Field]:
        """The values of a mapping, by name."""
        return {str(key): self._child(value, str(key)) for key, value in self._mapping().items()}

    def items(self) -> list[Field]:
        """The values of a list."""
        if not isinstance(self.value, list):
            raise self._expected("a list")
        return [Field(item, self.file, f"{self.key}[{i}]") for i, item in enumerate(self.value)]

    def text(self) -> str:
        """The value as text."""
        if isinstance(self.value, bool) or not isinstance(self.value, (str, int, float)):
            raise self._expected("text")
        return str(self.value)

    def choice(self, kind: str, keywords: Collection[str]) -> str:
        """The value as one of `keywords`."""
        if _keyword(self.value) not in keywords:
            raise self.error(unknown(kind, self.value, keywords))
        return _keyword(self.value)

    def path(self) -> Path:
        """The value as a file name, relative to the document's folder."""
        try:
            return self.file.parent / Path(self.text()).expanduser()
        except RuntimeError as error:
            raise self.error(f"no home folder for {self.value!r}") from error

    def number(self, lowest: float = -1e9, highest: float = 1e9) -> float:
        """The value as a number within bounds. It may stand in quotes."""
        try:
            number = float(self.text())
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            raise self._expected("a number")
        if not lowest <= number <= highest:
            raise self._expected(f"a number from {lowest:g} to {highest:g}")
        return number

    def numbers(self, *names: str, optional: int = 0) -> list[float]:
        """A list of one number for each of `names`, of which the last few may be left out."""
        lengths = range(len(names) - optional, len(names) + 1)
        if not isinstance(self.value, list) or len(self.value) not in lengths:
            raise self._expected(f"[{', '.join(names)}]")
        return [item.number() for item in self.items()]

    def _mapping(self) -> dict[Any, Any]:
        if not isinstance(self.value, dict):
            raise self._expected("lines of `key: value`")
        return self.value

    def _child(self, value: Any, key: str) -> Field:
        return Field(value, self.file, f"{self.key}.{key}" if self.key else key)

    def _expected(self, what: str) -> HpomdpError:
        found = "nothing" if self.value is None else reprlib.repr(self.value)
        return self.error(f"expected {what}, found {found}")


def _keyword(key: object) -> str:
    return str(key).strip().lower()
