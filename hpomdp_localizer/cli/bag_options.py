"""The options that say which of a bag's topics and frames to use, shared by the commands."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from hpomdp_localizer.io.wiring import Wiring

_OPTIONS = (
    click.option(
        "--scan",
        "scans",
        multiple=True,
        metavar="TOPIC",
        help="LaserScan, PointCloud2 or Range topic; may be repeated. Default: found by type.",
    ),
    click.option("--odom", metavar="TOPIC", help="Odometry topic, to use in place of /tf's."),
    click.option("--no-odometry", is_flag=True, help="Take the motion from the scans alone."),
    click.option(
        "--cmd-vel",
        metavar="TOPIC",
        default="",
        help="Velocity commands, for a written model that takes its actions from them.",
    ),
    click.option(
        "--sensor",
        "sensors",
        multiple=True,
        metavar="NAME=TOPIC",
        help="The topic of one of the model's sensors.",
    ),
    click.option("--pose-cue", metavar="TOPIC", default="", help="Default: pose_cue, if any."),
    click.option("--map-frame", metavar="FRAME", default="map", help="That of the pose cues."),
    click.option("--odom-frame", metavar="FRAME", default="", help="Default: found in TF."),
    click.option("--base-frame", metavar="FRAME", default="", help="Default: the odometry's."),
    click.option(
        "--mount",
        type=(float, float, float),
        metavar="X Y YAW",
        help="Where the lidar sits on the base. Default: found in TF.",
    ),
    click.option(
        "--laser-min-range", metavar="METRES", default=-1.0, help="Ignore nearer returns."
    ),
    click.option(
        "--laser-max-range", metavar="METRES", default=-1.0, help="Ignore farther returns."
    ),
    click.option(
        "--cloud-heights",
        type=(float, float),
        metavar="MIN MAX",
        help="Metres above the base frame between which a cloud's points count. Default: 0.15 1.5.",
    ),
)


def bag_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options to a command, which receives them as one argument, `wiring`."""

    @functools.wraps(command)
    def with_wiring(**options: Any) -> None:
        chosen = {name: options.pop(name) for name in inspect.signature(wiring_from).parameters}
        command(wiring=wiring_from(**chosen), **options)

    for option in reversed(_OPTIONS):
        option(with_wiring)
    return with_wiring


def wiring_from(
    scans: Sequence[str],
    odom: str | None,
    cmd_vel: str,
    sensors: Sequence[str],
    odom_frame: str,
    base_frame: str,
    laser_min_range: float,
    laser_max_range: float,
    mount: Sequence[float] | None = None,
    no_odometry: bool = False,
    pose_cue: str = "",
    map_frame: str = "map",
    cloud_heights: Sequence[float] | None = None,
) -> Wiring:
    """The wiring that the options, or a node's parameters of the same meaning, stand for."""
    from hpomdp_localizer.geometry import checked_pose
    from hpomdp_localizer.io.wiring import Wiring

    low, high = cloud_heights or (Wiring.cloud_min_height, Wiring.cloud_max_height)
    return Wiring(
        scan_topics=tuple(scans) or Wiring.scan_topics,
        odom_topic=odom or Wiring.odom_topic,
        odometry_from_tf=not odom,
        motion="scans" if no_odometry else "odometry",
        cmd_vel_topic=cmd_vel,
        reading_topics=dict(map(_name_and_topic, sensors)),
        pose_cue_topic=pose_cue or Wiring.pose_cue_topic,
        map_frame=map_frame,
        odom_frame=odom_frame,
        base_frame=base_frame,
        mount=checked_pose(mount, "--mount") if mount else None,
        laser_min_range=laser_min_range,
        laser_max_range=laser_max_range,
        cloud_min_height=low,
        cloud_max_height=high,
    )


def _name_and_topic(text: str) -> tuple[str, str]:
    name, _, topic = text.replace(":=", "=").partition("=")
    return name, topic or name
