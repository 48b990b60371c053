import numpy as np

from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.grid.motion import Motion
from hpomdp_localizer.grid.steps import Step
from hpomdp_localizer.grid.view import View
from hpomdp_localizer.training.step_arrays import pack_steps, unpack_steps


def test_every_field_of_a_step_survives_packing():
    rays = np.random.default_rng(0).random((7, 5), np.float32)
    full = Step(
        Motion(Pose(0.3, 0.1, -0.2), 0.4, 0.2),
        View(rays[:4], 0.25),
        {"wifi/rssi": np.array([1.0, np.nan]), "views": np.array([2.0])},
        np.array([1.0, 0.001]),
        True,
    )
    assert all(value is not default for value, default in zip(full, Step(), strict=True))
    steps = [Step(), full, Step(view=View(rays[4:], 1.0)), Step(waited=True)]
    np.testing.assert_equal(unpack_steps(pack_steps(steps)), steps)
