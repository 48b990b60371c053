import numpy as np

from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.grid.motion import Move
from hpomdp_localizer.grid.steps import Step
from hpomdp_localizer.grid.view import COLUMNS, View
from hpomdp_localizer.robot.odometry import Displacement
from hpomdp_localizer.robot.update_policy import IDLE, Tick
from hpomdp_localizer.training.tracking import pack_ticks, unpack_ticks


def test_the_steps_and_displacements_of_ticks_survive_packing():
    rays = np.random.default_rng(0).random((9, COLUMNS), np.float32)
    step = Step(
        Move(0.3, 0.1, -0.2, 0.04, 0.02),
        View(rays[:4], 0.25),
        {"wifi/rssi": np.array([1.0, np.nan]), "wheels": np.array([2.0])},
        np.array([1.0, 0.001]),
        True,
        0.5,
    )
    full = Tick(step, Displacement((0.3, 0.1, -0.2), np.eye(3), Pose(0.4, 0, 0)), rays[2:])
    others = Step(), Step(view=View(rays[4:], 1.0)), Step(waited=True)
    ticks = [IDLE._replace(step=other) for other in others]
    ticks.insert(1, full)
    np.testing.assert_equal(unpack_ticks(pack_ticks(ticks)), ticks)
