"""`hpomdp compile`: turn a map into a model, and show the places found in it."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from hpomdp_localizer.files.atomic import replacing
from hpomdp_localizer.files.outputs import check_model_name, refuse_overwriting

if TYPE_CHECKING:
    from hpomdp_localizer.maps.building import Floor

_PATH = click.Path(path_type=Path)


@click.command()
@click.argument("map_", metavar="MAP", type=_PATH)
@click.option("--out", type=_PATH, required=True, help="The model file.")
def command(map_: Path, out: Path) -> None:
    """Compile a Nav2 map or a building file, and draw its places to OUT_places.png."""
    from hpomdp_localizer.maps.loading import is_written, load_written, source_files

    picture = out.parent / f"{out.stem}_places.png"
    refuse_overwriting(source_files(map_), [out, picture])
    check_model_name(out)
    if is_written(map_):
        load_written(map_).save(out)
        click.echo(f"Wrote {out}; `hpomdp show` draws a written model")
        return

    from hpomdp_localizer.grid.compiling import identical_floors
    from hpomdp_localizer.grid.loading import load_grid_model
    from hpomdp_localizer.views.places import save_places

    with replacing(out) as model_scratch, replacing(picture) as picture_scratch:
        model = load_grid_model(map_)
        save_places(model.building, picture_scratch)
        model.save(model_scratch)
    for floor in model.building.floors:
        click.echo(_summary(floor))
    for names in identical_floors(model.building):
        cure = "give the robot its floor (set_floor) or a cue"
        floors = ", ".join(names)
        click.echo(f"Warning: the floors {floors} have the same map: {cure}", err=True)
    click.echo(f"Wrote {out} and {picture}")


def _summary(floor: Floor) -> str:
    area = (floor.labels >= 0).sum() * floor.map.resolution**2
    counts = f"places: {len(floor.places)}, doorways: {len(floor.doorways)}"
    return f"{floor.name}: {area:,.0f} m2, {counts}"
