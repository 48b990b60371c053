"""`hpomdp replay`: localise the robot of a recorded bag."""

from __future__ import annotations

from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import click

from hpomdp_localizer.cli.bag_options import bag_options
from hpomdp_localizer.errors import HpomdpError, unknown
from hpomdp_localizer.files.atomic import replacing
from hpomdp_localizer.files.outputs import check_picture, refuse_overwriting

if TYPE_CHECKING:
    from hpomdp_localizer.io.pose_files import Row
    from hpomdp_localizer.io.wiring import Wiring
    from hpomdp_localizer.robot.opening import AnyLocalizer

_PATH = click.Path(path_type=Path)


@click.command()
@click.argument("bag", type=_PATH)
@click.option("--map", "map_", type=_PATH, required=True, help="Map, building file or model.")
@click.option("--out", type=_PATH, required=True, help="The poses: CSV, or TUM if *.tum or *.txt.")
@click.option(
    "--format", "form", type=click.Choice(["csv", "tum"]), help="Default: by OUT's suffix."
)
@click.option("--picture", type=_PATH, help="The path on the map. Default: OUT_path.png.")
@click.option("--no-picture", is_flag=True, help="Skip the picture.")
@click.option("--smooth", is_flag=True, help="Use later scans too for each pose.")
@click.option(
    "--initial-pose", type=(float, float, float), metavar="X Y YAW", help="Default: anywhere."
)
@click.option("--floor", help="The floor that the robot starts on.")
@click.option(
    "--max-deviation",
    type=click.FloatRange(0, min_open=True),
    metavar="METRES",
    help="The greatest standard deviation at which a pose is still localized. Default: 1.5.",
)
@bag_options
def command(
    bag: Path,
    map_: Path,
    out: Path,
    form: str | None,
    picture: Path | None,
    no_picture: bool,
    smooth: bool,
    initial_pose: tuple[float, float, float] | None,
    floor: str | None,
    max_deviation: float | None,
    wiring: Wiring,
) -> None:
    """Localise the robot of BAG, and write its pose at each scan."""
    from hpomdp_localizer.io.bags import bag_files
    from hpomdp_localizer.io.pose_files import write_csv, write_tum
    from hpomdp_localizer.maps.loading import source_files
    from hpomdp_localizer.robot.opening import open_localizer

    picture = None if no_picture else check_picture(picture or out.parent / f"{out.stem}_path.png")
    refuse_overwriting([*bag_files(bag), *source_files(map_)], [out, picture])
    tum = form == "tum" if form else out.suffix.lower() in (".tum", ".txt")
    with ExitStack() as outputs:
        poses = outputs.enter_context(replacing(out))
        drawing = picture and outputs.enter_context(replacing(picture))
        localizer = open_localizer(map_, max_deviation)
        if initial_pose or floor:
            localizer.reset(initial_pose, floor=floor)
        rows = _replay(bag, localizer, wiring, smooth)
        (write_tum if tum else write_csv)(poses, rows)
        if drawing:
            _draw(drawing, rows, localizer, bag.resolve().name)
    click.echo(_summary(rows))
    click.echo(f"Wrote {out}" + (f" and {picture}" if picture else ""))


def _replay(path: Path, localizer: AnyLocalizer, wiring: Wiring, smooth: bool) -> list[Row]:
    from hpomdp_localizer.io.bag_frames import BagFrames
    from hpomdp_localizer.io.bags import Bag
    from hpomdp_localizer.io.feeding import filtered, smoothed

    suited = wiring.suited_to(localizer)
    if strangers := wiring.reading_topics.keys() - suited.reading_topics.keys():
        raise HpomdpError(f"--sensor: {unknown('sensor', min(strangers), suited.reading_topics)}")
    with Bag(path) as bag:
        frames = BagFrames(bag, suited, progress=True)
        rows = list((smoothed if smooth else filtered)(localizer, frames))
        if not rows:
            raise frames.nothing_usable()
    for cause, count in frames.path.skipped.most_common():
        click.echo(f"Skipped {count} x {cause}", err=True)
    return rows


def _draw(path: Path, rows: list[Row], localizer: AnyLocalizer, title: str) -> None:
    from hpomdp_localizer.views.path import save_path
    from hpomdp_localizer.views.scenery import scenery_of

    building = localizer.building
    save_path(path, rows, building if building.floors else scenery_of(localizer).outline, title)


def _summary(rows: list[Row]) -> str:
    from hpomdp_localizer.io.health import ADVICE, FAULTS

    localized, last = sum(row.localized for row in rows), rows[-1]
    faults = Counter(row.status for row in rows if row.status in FAULTS)
    return (
        f"{len(rows)} poses, {localized} of them localized. "
        f"Ends {'localized' if last.localized else 'not localized'} in {last.place} "
        f"at x {last.pose.x:.2f}, y {last.pose.y:.2f}, yaw {last.pose.yaw:.2f}."
    ) + "".join(f"\n{count} x {status}: {ADVICE[status]}" for status, count in faults.items())
