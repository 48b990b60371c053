from types import SimpleNamespace

import pytest
from support.bags import write_bag
from support.learning import OFFICE_MAP, WIFI, laps, office_with_moved_wall, robot_in, with_wifi

from hpomdp_localizer.sim.simulator import Wheels
from hpomdp_localizer.training.learn import learn


@pytest.fixture(scope="session")
def learned(tmp_path_factory):
    """Two rounds among people, on bad wheels, past a wall that has moved; and what they taught."""
    folder, world = tmp_path_factory.mktemp("learned"), office_with_moved_wall(0.3)
    wheels = Wheels(scale=1.15, veer=0.05)
    robot = robot_in(world, wheels=wheels, people=2)
    bag = write_bag(folder / "drive", with_wifi(robot, laps(robot, 2)))
    outcome = learn([bag], OFFICE_MAP, folder / "model.npz", WIFI)
    return SimpleNamespace(
        world=world, wheels=wheels, bag=bag, outcome=outcome, model=outcome.model
    )
