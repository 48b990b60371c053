"""`hpomdp export`: give a learned model's maps back to Nav2."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import click

from hpomdp_localizer.errors import HpomdpError

_PATH = click.Path(path_type=Path)


@click.command()
@click.argument("model", type=_PATH)
@click.option("--out", type=_PATH, required=True, metavar="FOLDER", help="For the new files.")
@click.option(
    "--visits",
    type=click.IntRange(1, 3),
    default=3,
    show_default=True,
    help="Bags that must have seen a change, and driven on any floor that it frees. "
    "With fewer, check the map.",
)
def command(model: Path, out: Path, visits: int) -> None:
    """Write a Nav2 map of each floor of MODEL, with its lasting changes, and a building file."""
    from hpomdp_localizer.grid.loading import load_grid_model
    from hpomdp_localizer.maps import history
    from hpomdp_localizer.maps.exporting import export, exported_files

    if out.suffix.lower() in (".yaml", ".yml", ".png", ".pgm", ".npz") and not out.is_dir():
        raise HpomdpError(f"--out is a folder for several files, so it cannot be {out}")
    learned = load_grid_model(model)
    floors, lines = [], []
    for floor, listed in zip(learned.building.floors, learned.histories, strict=True):
        grid = floor.map  # as the node serves it
        if visits < history.LASTING:
            grid = history.with_lasting_changes(grid, listed, floor.traversals, visits)
        floors.append(replace(floor, map=grid))
        kept = history.is_seen_through(grid, listed)
        if area := (history.is_pending(grid, listed) & ~kept).sum() * grid.resolution**2:
            lines.append(
                f"{floor.name}: left out {area:,.2f} m2 of changes that may not last, "
                "or of floor that was not driven on"
            )
        if area := kept.sum() * grid.resolution**2:
            lines.append(
                f"{floor.name}: kept {area:,.2f} m2 of surfaces that the lidar sees through"
            )
    building = replace(learned.building, floors=tuple(floors))
    export(building, out)
    names = ", ".join(file.name for file in exported_files(building, out))
    click.echo("\n".join([*lines, f"Wrote {names} in {out}"]))
