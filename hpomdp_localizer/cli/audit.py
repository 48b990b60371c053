"""`hpomdp audit`: forecast how well a robot will localise on a map."""

from __future__ import annotations

import math
from pathlib import Path

import click

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.files.atomic import replacing
from hpomdp_localizer.files.outputs import refuse_overwriting

_PATH = click.Path(path_type=Path)


@click.command()
@click.argument("map_", metavar="MAP", type=_PATH)
@click.option("--out", type=_PATH, help="The HTML page. Default: MAP_audit.html, here.")
@click.option("--reach", default=12.0, show_default=True, help="How far the lidar sees, in metres.")
@click.option("--field-of-view", default=360.0, show_default=True, help="The lidar's, in degrees.")
@click.option("--wakes", type=click.IntRange(10), help="About how many to simulate; more is finer.")
def command(
    map_: Path, out: Path | None, reach: float, field_of_view: float, wakes: int | None
) -> None:
    """Forecast where on MAP a robot is found at once, where it coasts, and where a tag helps."""
    if not 0.5 <= reach <= 1000:
        raise HpomdpError(f"--reach is 0.5 to 1000 metres, not {reach:g}")
    if not 10 <= field_of_view <= 360:
        raise HpomdpError(f"--field-of-view is 10 to 360 degrees, not {field_of_view:g}")
    from hpomdp_localizer.grid.loading import load_grid_model
    from hpomdp_localizer.maps.loading import source_files
    from hpomdp_localizer.sim.audit import audit_building
    from hpomdp_localizer.sim.sensors import Lidar
    from hpomdp_localizer.views.report.audit import save_audit, summary

    out = out or Path(f"{map_.stem}_audit.html")
    refuse_overwriting(source_files(map_), [out])
    lidar = Lidar(max(round(field_of_view), 90), math.radians(field_of_view), reach)
    with replacing(out) as scratch:
        audit = audit_building(load_grid_model(map_), lidar, wakes)
        save_audit(scratch, audit, map_.name)
    for floor in audit.floors:
        click.echo(summary(floor))
    click.echo(f"Wrote {out}")
