"""Checking a command's outputs before it starts its work."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from hpomdp_localizer.errors import HpomdpError

_PICTURES = (".png", ".svg", ".pdf")


def refuse_overwriting(inputs: Iterable[Path], outputs: Iterable[Path | None]) -> None:
    """Raise if an output is also an input or another output, under whatever name."""
    taken = {path.resolve(): "an input" for path in inputs}
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise HpomdpError(f"cannot write {path}: it is {taken[path.resolve()]}")
        taken[path.resolve()] = "another output"


def check_picture(path: Path) -> Path:
    """`path`, if its name says in which format to draw."""
    if path.suffix.lower() not in _PICTURES:
        raise HpomdpError(f"{path}: a picture's name must end in one of {', '.join(_PICTURES)}")
    return path


def check_model_name(path: Path) -> Path:
    """`path`, unless its name promises another format than that of a model file."""
    if path.suffix.lower() not in (".npz", ""):
        raise HpomdpError(f"{path}: a model file's name must end in .npz")
    return path
