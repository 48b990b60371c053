"""Tell an indoor robot which floor, corridor and cell it is in."""

from __future__ import annotations

from pkgutil import resolve_name
from typing import Any

__version__ = "0.1.0"

# Imported on first use, so that `hpomdp --help` does not wait for numba.
_HOMES = {
    "Estimate": "robot.estimate:Estimate",
    "HpomdpError": "errors:HpomdpError",
    "Localizer": "robot.localizer:Localizer",
    "Model": "tables.model:Model",
    "Pose": "geometry:Pose",
    "Scan": "robot.scan:Scan",
    "Search": "behaviors.search:Search",
    "discover": "discovery.discover:discover",
    "load_model": "maps.loading:load_written",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return resolve_name(f"{__name__}.{_HOMES[name]}")


def __dir__() -> list[str]:
    return __all__
