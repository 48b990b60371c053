"""Opening whatever stands for a MAP as the right kind of localiser."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.maps.loading import is_written, load_written

if TYPE_CHECKING:
    from hpomdp_localizer.robot.localizer import Localizer
    from hpomdp_localizer.robot.written.localizer import TableLocalizer

AnyLocalizer: TypeAlias = "Localizer | TableLocalizer"


def open_localizer(path: str | Path) -> AnyLocalizer:
    """From a Nav2 map, a building file, a written model or a model file of either kind."""
    # Each kind imports its own kernels, and only one of them is needed.
    if not is_written(path):
        from hpomdp_localizer.robot.localizer import Localizer

        return Localizer.from_map(path)

    from hpomdp_localizer.robot.written.localizer import TableLocalizer

    model = load_written(path)
    try:
        return TableLocalizer(model)
    except HpomdpError as error:
        raise HpomdpError(f"{path}: {error}") from error
