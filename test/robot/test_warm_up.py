"""This file is also a script, for in pytest's process other tests have compiled the kernels."""

import gc
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from numba.core.dispatcher import Dispatcher
from support.worlds import identical_floors
from support.written import shipped_model

from hpomdp_localizer import Localizer, Pose
from hpomdp_localizer.behaviors.search import Surroundings
from hpomdp_localizer.robot.opening import warmed_up
from hpomdp_localizer.robot.written.localizer import TableLocalizer
from hpomdp_localizer.sim.simulator import Lidar, Simulator


def compiled():
    kernels = (each for each in gc.get_objects() if isinstance(each, Dispatcher))
    return {
        f"{kernel.py_func.__module__}.{kernel.__name__}{signature}"
        for kernel in kernels
        for signature in kernel.signatures
    }


def eventful_drive(building):
    """With a lift ride, a carry, a few sonars for a lidar, a slow lidar and a wild one."""
    robot = Simulator(building, (3.0, 1.0, 0.0), period=0.3)
    snapshots = [*robot.wander(5), *robot.take_lift(1), *robot.wander(2)]
    robot.carry((3.5, 1.5, 2.0))
    for robot.lidar in (Lidar(), Lidar(beams=4), Lidar(duration=0.2), Lidar(noise=1.0)):
        snapshots += robot.wander(4)
    return snapshots


def kernels_missed_on_a_map():
    model = identical_floors()
    snapshots = eventful_drive(model.building)
    localizer = warmed_up(Localizer(model))
    ready = compiled()
    for _, odometry, scan, *_ in snapshots:
        as_sent = replace(scan, ranges=np.asarray(scan.ranges, np.float32))
        estimate = localizer.update(odometry, (as_sent,))
        Surroundings.of([as_sent])
        localizer.hypotheses()
    localizer.cue({"first": 0.9})
    localizer.update(odometry, None)
    localizer.reset(estimate.pose, covariance=np.eye(3), trust=0.5)
    localizer.update(odometry, (as_sent, as_sent))
    localizer.reset((1, 1, 0), trust=0.9, view=localizer.view.tolist())
    for _, _, scan, *_ in snapshots[:10]:  # on both floors, with no wheels
        localizer.update(None, replace(scan, sweep=Pose(0, 0, 0), time_increment=1e-4))
        localizer.observe_pose((3, 1, 0), np.diag([0.1, 0.1, np.inf]))
    localizer.set_floor("first")
    localizer.observe_pose((3, 1, 0), np.eye(3), "first")
    localizer.update(None, as_sent)
    localizer.place_belief()
    localizer.cell_belief()
    return compiled() - ready


def kernels_missed_on_a_written_model():
    localizer = warmed_up(TableLocalizer(shipped_model("murphy_corridors")))
    ready = compiled()
    for symbol in "cdea":
        localizer.update(action="right", readings={"symbol": symbol})
    localizer.cue({"corridor_1": 0.9})
    localizer.place_belief()
    localizer.hypotheses()
    return compiled() - ready


def test_a_running_robot_never_waits_for_the_compiler():
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    missed = subprocess.check_output([sys.executable, __file__], env=environment, text=True)
    assert missed.split() == []


def test_a_written_model_keeps_its_start_distribution():
    model = shipped_model("murphy_corridors")
    assert warmed_up(TableLocalizer(model)).belief == pytest.approx(model.start.dense())


if __name__ == "__main__":
    print(*kernels_missed_on_a_written_model(), *kernels_missed_on_a_map(), sep="\n")
