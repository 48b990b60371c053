"""Time the message path, on its own and through `hpomdp replay`."""

from __future__ import annotations

import math
import sys
import tempfile
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from measuring import HPOMDP, Cost, cost_of, heading, options, row, timed

from hpomdp_localizer import Localizer
from hpomdp_localizer.files.shipped import shipped
from hpomdp_localizer.io.bag_frames import read_frames
from hpomdp_localizer.io.message_path import MessagePath
from hpomdp_localizer.io.wiring import Input, Wiring
from hpomdp_localizer.sim.example import example_building
from hpomdp_localizer.sim.simulator import Lidar, Simulator

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "test"))
from support import bags


def drive(seconds: int, beams: int, scan_rate: int, odometry_rate: int) -> Iterator[Any]:
    """The messages of a simulated drive, with the odometry on both /odom and /tf."""
    robot = Simulator(example_building(), lidar=Lidar(beams=1), period=1 / odometry_rate)
    yield "/tf_static", bags.EPOCH, bags.tf(bags.EPOCH, "base_link", "laser")
    for tick, snapshot in zip(range(seconds * odometry_rate), robot.wander(), strict=False):
        frame = bags.as_frame(snapshot)
        yield from bags.recording([replace(frame, scans=())])
        if tick * scan_rate % odometry_rate < scan_rate:
            scan = bags.laser_scan(frame.nanoseconds, robot.scan(Lidar(beams=beams)))
            yield "/scan", frame.nanoseconds, scan


def share_of_a_core(seconds: int = 60) -> float:
    """Of the message path alone, with messages that are already decoded."""
    records = list(drive(seconds, 1080, 40, 100))
    inputs = {"/" + source.topic.lstrip("/"): source for source in Wiring().inputs()}
    path, start = MessagePath(Wiring()), time.process_time()
    for topic, received, message in records:
        path.receive(inputs[topic], message, received)
    return (time.process_time() - start) / seconds


def clouds_beside_scans(seed: int) -> tuple[float, float]:
    """Mean errors in metres on one drive: with a planar lidar, and with one of 16 rings."""
    robot, random = Simulator(example_building(), seed=seed), np.random.default_rng(seed)
    drive, clouds = [], []
    for snapshot in robot.wander(40):
        drive.append(snapshot)
        exact = robot.scan(Lidar(beams=1800, noise=0.0))
        clouds.append(bags.rings(exact, noise=robot.lidar.noise, random=random).astype("f4"))
    errors = []
    for records in (bags.recording(drive), bags.as_clouds(bags.recording(drive), clouds)):
        localizer = Localizer.from_map(shipped("office/map.yaml"))
        with tempfile.TemporaryDirectory() as folder:
            frames = read_frames(bags.write_recording(Path(folder, "bag"), records))
            pairs = zip(map(localizer.advance, frames), drive, strict=True)
            misses = [math.dist(e.pose[:2], s.pose[:2]) for e, s in pairs if e.localized]
        errors.append(float(np.mean(misses)))
    return errors[0], errors[1]


def cloud_seconds(scans: int = 300) -> float:
    """Mean CPU time from a decoded Ouster cloud of 128 x 1,024 to the estimate, while tracking."""
    robot, path = Simulator(example_building()), MessagePath(Wiring())
    localizer, seconds = Localizer.from_map(shipped("office/map.yaml")), []
    localizer.reset(robot.pose)
    mount = bags.tf(0, "base_link", "laser")
    mount.transforms[0].transform.translation.z = 0.5
    path.receive(Input("tf_static", "/tf_static"), mount, 0)
    times = np.linspace(0, 1e8, 1024, endpoint=False)
    for snapshot in islice(robot.wander(), scans):
        stamp = bags.as_frame(snapshot).nanoseconds
        points = bags.rings(robot.scan(Lidar(beams=1024)), count=128, degrees=22.5)
        cloud = bags.point_cloud(stamp, points, bags.OUSTER, t=times)
        start = time.process_time()
        frames = path.receive(
            Input("odometry", "odom"), bags.odometry(stamp, snapshot.odometry), stamp
        )
        for frame in frames + path.receive(Input("scan", "points"), cloud, stamp):
            localizer.advance(frame)
        seconds.append(time.process_time() - start)
    return float(np.mean(seconds[20:]))


def measure_clouds() -> Iterator[tuple[str, object]]:
    planar, rings = 100 * np.mean([clouds_beside_scans(seed) for seed in range(3)], axis=0)
    yield "Mean error, planar lidar and 16 rings", f"{planar:.2f} cm and {rings:.2f} cm"
    yield "A cloud of 128 x 1,024, from message to estimate", f"{1000 * cloud_seconds():.2f} ms"


def reading_seconds(bag: Path) -> float:
    return timed(deque, read_frames(bag), maxlen=0)[1]


def replaying(bag: Path, map_file: Path, folder: Path, *flags: str) -> Cost:
    """Of the whole command, start-up included."""
    return cost_of(*HPOMDP, "replay", bag, "--map", map_file, "--out", folder / "poses.csv", *flags)


def measure(data: Path | None, folder: Path) -> Iterator[tuple[str, object]]:
    office = shipped("office/map.yaml")
    if data:
        bag = data / "bags/olin_macfirst_floor_take_2"
        map_file = data / "maps/olin_mac_1st_floor_9_23/mac_1st_floor_9_23.yaml"
        replaying(bag, map_file, folder)  # fills the caches
        yield "`hpomdp replay`, TurtleBot 4 bag of 46 s", replaying(bag, map_file, folder)
        yield "the same with `--no-picture`", replaying(bag, map_file, folder, "--no-picture")
    for minutes in (6, 60):
        bag = bags.write_recording(folder / f"{minutes}", drive(60 * minutes, 360, 10, 50))
        yield f"Reading {minutes} minutes, MCAP", f"{reading_seconds(bag):.1f} s"
        yield f"`hpomdp replay`, {minutes} minutes", replaying(bag, office, folder)
        yield "the same with `--smooth`", replaying(bag, office, folder, "--smooth")
    bag = bags.write_recording(folder / "sqlite3", drive(3600, 360, 10, 50), "sqlite3")
    yield "Reading 60 minutes, sqlite3", f"{reading_seconds(bag):.1f} s"
    yield (
        "Message path, 1,080 beams at 40 Hz, odometry at 100 Hz",
        f"{share_of_a_core():.2%} of a core",
    )
    yield from measure_clouds()


def main() -> None:
    data = options(__doc__, needs_data=False).parse_args().data
    heading("Task", "CPU time, peak memory")
    with tempfile.TemporaryDirectory() as folder:
        for task, figure in measure(data, Path(folder)):
            row(task, figure)


if __name__ == "__main__":
    main()
