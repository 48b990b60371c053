"""Tell an indoor robot which floor, corridor and cell it is in."""

from __future__ import annotations

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Imported on first use, so that `hpomdp --help` does not wait for numba.
_HOMES = {
    "Estimate": "robot.estimate",
    "HpomdpError": "errors",
    "Localizer": "robot.localizer",
    "Model": "tables.model",
    "Pose": "geometry",
    "Scan": "robot.scan",
    "discover": "discovery.discover",
    "load_model": "tables.loading",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
