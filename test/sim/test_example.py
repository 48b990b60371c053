from xml.etree import ElementTree

import numpy as np

from hpomdp_localizer.files.shipped import shipped
from hpomdp_localizer.maps.nav2 import read_map
from hpomdp_localizer.sim.example import MAPS, write_examples


def test_the_shipped_files_are_what_the_plans_draw(tmp_path):
    write_examples(tmp_path)
    for name in MAPS:
        np.testing.assert_equal(vars(read_map(shipped(name))), vars(read_map(tmp_path / name)))
    model = "office/building.sdf"
    assert shipped(model).read_text() == (tmp_path / model).read_text()


def test_the_gazebo_model_is_solid_exactly_where_the_map_is_not_free():
    occupancy = read_map(shipped("office/map.yaml"))
    points = occupancy.to_map(np.indices(occupancy.pixels.shape).T.swapaxes(0, 1)[..., ::-1] + 0.5)
    indoors = (np.abs(points - (13, 8)) < (13, 8)).all(axis=-1)
    for tag in ("collision", "visual"):
        solid = np.zeros(indoors.shape, bool)
        for part in ElementTree.parse(shipped("office/building.sdf")).iter(tag):
            centre, size = (np.array(part.findtext(k).split(), float) for k in ("pose", ".//size"))
            solid |= (np.abs(points - centre[:2]) <= size[:2] / 2 + 1e-6).all(axis=-1)
        np.testing.assert_equal(solid[indoors], ~occupancy.free[indoors])
