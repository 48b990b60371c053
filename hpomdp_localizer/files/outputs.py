"""Keeping a command's outputs off its inputs."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from hpomdp_localizer.errors import HpomdpError


def refuse_overwriting(inputs: Iterable[Path], outputs: Iterable[Path | None]) -> None:
    """Raise if an output is also an input or another output, under whatever name."""
    taken = {path.resolve(): "an input" for path in inputs}
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise HpomdpError(f"cannot write {path}: it is {taken[path.resolve()]}")
        taken[path.resolve()] = "another output"
