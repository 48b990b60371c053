import numpy as np
import pytest

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.files.shipped import shipped
from hpomdp_localizer.maps.drawing import draw_model
from hpomdp_localizer.sim.simulator import Lidar, Simulator
from hpomdp_localizer.tables.loading import load_model
from hpomdp_localizer.tables.model import Model

TEE = """
orientation: true
carried_off: 1e-3
sensors: {walls: {percept: walls}}
corridors:
  hall: {length: 9}
  wing: {length: 5, direction: north}
joins: [[hall/5, wing]]
"""


def walls_around(floor, x, y):
    """Metres to the south, east, north and west."""
    return Simulator(floor.map, (x, y, np.pi / 4), lidar=Lidar(beams=4, noise=0)).scan().ranges


@pytest.mark.parametrize("width", [1, 2, 3])
def test_corridors_are_drawn_at_their_width_and_open_where_they_join(tmp_path, width):
    (tmp_path / "tee.yaml").write_text(TEE)
    floor = draw_model("ground", load_model(tmp_path / "tee.yaml"), width)
    assert (floor.place_at(0, 0), floor.place_at(4, 5)) == floor.places == ("hall", "wing")
    for dx in (0, 0.4 * width):
        expected = np.array([0, 4 - dx, 5, 4 + dx]) + width / 2
        assert walls_around(floor, 4 + dx, 0) == pytest.approx(expected, abs=0.01)


def test_a_wall_parts_cells_that_lie_side_by_side_and_are_not_joined():
    hairpin = [(x, 0, 0) for x in range(4)] + [(x, 1, 0) for x in reversed(range(4))]
    moves = np.eye(8, k=1)
    moves[-1, -1] = 1
    floor = draw_model("ground", Model.flat(moves, poses=np.array(hairpin, float)))
    assert walls_around(floor, 0, 0)[2] == pytest.approx(0.5, abs=0.06)
    assert walls_around(floor, 3, 0)[2] == pytest.approx(1.5, abs=0.06)


def test_a_model_that_cannot_be_drawn_is_told_why():
    with pytest.raises(HpomdpError, match="has no position"):
        draw_model("ground", Model.flat(np.eye(2)))
    with pytest.raises(HpomdpError, match="not one floor"):
        draw_model("ground", load_model(shipped("three_floors.yaml")))
