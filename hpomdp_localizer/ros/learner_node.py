"""The learner node: `hpomdp learn`, or with no map `hpomdp discover`, from ROS parameters.

It reads the bags itself, so it needs no topics and no clock. It ends when the model is written.
"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import NoReturn

from rclpy.node import Node

from hpomdp_localizer.cli.bag_options import wiring_from
from hpomdp_localizer.cli.learn import learn_and_report
from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.geometry import Pose, checked_pose
from hpomdp_localizer.io.wiring import Wiring
from hpomdp_localizer.ros.parameters import Parameter, Settings
from hpomdp_localizer.ros.running import run
from hpomdp_localizer.training.learn import check_files
from hpomdp_localizer.training.trainer import Score

PARAMETERS = {
    "bags": Parameter([], "The bags to learn from."),
    "map": Parameter("", "A Nav2 map, building file or model to start from. Empty: discover one."),
    "out": Parameter("", "The model file to write."),
    "report": Parameter("", "The HTML report. Empty: beside the model."),
    "scan_topics": Parameter([], "LaserScan, PointCloud2 or Range topics. None: found by type."),
    "odom_topic": Parameter("", "Odometry to use in place of TF's."),
    "cmd_vel_topic": Parameter("", "For a written model that goes by velocity commands."),
    "sensors": Parameter([], "Topics to learn fingerprints for, or each NAME=TOPIC."),
    "odom_frame_id": Parameter("", "The odometry frame. Empty: found in TF or the odometry."),
    "base_frame_id": Parameter("", "The robot's frame. Empty: found in TF or the odometry."),
    "mount": Parameter("", "The lidar's 'X Y YAW' on the base. Empty: found in TF."),
    "laser_min_range": Parameter(-1.0, "Metres. 0 or less: the scan's own.", (-1, 1e4)),
    "laser_max_range": Parameter(-1.0, "Metres. 0 or less: the scan's own.", (-1, 1e4)),
    "cloud_min_height": Parameter(Wiring.cloud_min_height, "Metres above the base.", (-100, 100)),
    "cloud_max_height": Parameter(Wiring.cloud_max_height, "Metres above the base.", (-100, 100)),
    "use_odometry": Parameter(True, "False: follow the scans alone."),
    "initial_pose": Parameter("", "'X Y YAW' at which each bag starts. Empty: anywhere."),
    "floor": Parameter("", "The floor on which each bag starts. Empty: any."),
    "iterations": Parameter(0, "The most iterations of EM. 0: 10, or 100 for a written model."),
    "jobs": Parameter(0, "Processes to work in. 0: one a core."),
    "dask": Parameter("", "The address of a Dask scheduler, whose workers then do the work."),
}
_INTERRUPTED = 130


class LearnerNode(Node):
    """Holds the parameters, and logs how learning goes."""

    def __init__(self) -> None:
        super().__init__("hpomdp_learner")
        self._settings = Settings(self, PARAMETERS)
        for name in self._settings.ignored:
            self.get_logger().warning(f"ignoring the unknown parameter {name}")

    def learn(self) -> None:
        """Write the model."""
        settings = self._settings
        bags = [Path(bag.strip()).expanduser() for bag in settings["bags"]]
        start, out, report = (
            Path(settings[name]).expanduser() if settings[name] else None
            for name in ("map", "out", "report")
        )
        if out is None:
            raise HpomdpError("set the parameter out to the model file to write")
        for name in ("iterations", "jobs"):
            if settings[name] < 0:
                raise HpomdpError(f"parameter {name} must not be negative")
        if start is None:
            lines = [_discover(bags, out, self._wiring())]
        else:
            lines = learn_and_report(
                bags,
                start,
                out,
                self._wiring(),
                report=report,
                jobs=settings["jobs"] or None,
                dask=settings["dask"],
                iterations=settings["iterations"] or None,
                initial_pose=self._pose("initial_pose"),
                floor=settings["floor"] or None,
                on_score=self._log_score,
            )
        for line in lines:
            self.get_logger().info(line)

    def _wiring(self) -> Wiring:
        settings = self._settings
        return wiring_from(
            scans=settings["scan_topics"],
            odom=settings["odom_topic"],
            cmd_vel=settings["cmd_vel_topic"],
            sensors=settings["sensors"],
            odom_frame=settings["odom_frame_id"],
            base_frame=settings["base_frame_id"],
            mount=self._pose("mount"),
            laser_min_range=settings["laser_min_range"],
            laser_max_range=settings["laser_max_range"],
            cloud_heights=(settings["cloud_min_height"], settings["cloud_max_height"]),
            no_odometry=not settings["use_odometry"],
        )

    def _pose(self, name: str) -> Pose | None:
        numbers = self._settings[name].replace(",", " ").split()
        return checked_pose(numbers, f"parameter {name}") if numbers else None

    def _log_score(self, iteration: int, score: Score) -> None:
        self.get_logger().info(
            f"iteration {iteration}: log-likelihood a step {score.training:.3f}, "
            f"held out {score.held_out:.3f}"
        )


def _discover(bags: list[Path], out: Path, wiring: Wiring) -> str:
    from hpomdp_localizer.training.discovery import discover_from_bags

    check_files(bags, None, [out])
    model = discover_from_bags(bags, wiring).model
    model.save(out)
    return f"With no map, discovered a model of {model.n_states} states. Wrote {out}"


def _learn_and_exit() -> NoReturn:
    node = LearnerNode()
    try:
        node.learn()
    except KeyboardInterrupt:
        node.get_logger().warning("interrupted; started with the same parameters, it resumes")
        sys.exit(_INTERRUPTED)
    except OSError as error:
        raise HpomdpError(str(error)) from error
    finally:
        node.destroy_node()
    sys.exit(0)


def main(args: list[str] | None = None) -> None:
    """The executable `learner`. There is nothing to spin: all is done before `run` would."""
    run(_learn_and_exit, args)


if __name__ == "__main__":
    main()
