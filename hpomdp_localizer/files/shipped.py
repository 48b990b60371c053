"""Finding the files of config/, in a checkout and wherever pip or colcon installed them."""

from __future__ import annotations

from pathlib import Path

from hpomdp_localizer.errors import HpomdpError


def shipped(name: str) -> Path:
    """The file config/`name` that came with this copy of the package."""
    above = Path(__file__).resolve().parents[2:]
    # colcon --symlink-install and pip --editable leave the code in the checkout.
    folders = [above[0] / "config", *(prefix / "share/hpomdp_localizer/config" for prefix in above)]
    for folder in folders:
        if (folder / name).exists():
            return folder / name
    raise HpomdpError(f"config/{name} is missing from this installation of hpomdp_localizer")
