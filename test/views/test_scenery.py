import numpy as np
import pytest

from hpomdp_localizer.files.shipped import shipped
from hpomdp_localizer.robot.opening import open_localizer
from hpomdp_localizer.views.scenery import scenery_of


def test_floors_are_stacked_with_their_walls_labels_and_lifts():
    localizer = open_localizer(shipped("tower/building.yaml"))
    scenery, floors = scenery_of(localizer), localizer.model.building.floors
    heights = [floor.elevation for floor in floors]

    assert np.unique(scenery.outline[:, 2]).tolist() == heights
    assert scenery.labels.keys() == set(localizer.hierarchy.paths)
    for floor in floors:
        for name in floor.places:
            x, y, z = scenery.labels[f"{floor.name}/{name}"]
            assert (floor.place_at(x, y), z) == (name, floor.elevation)
    assert len(scenery.doorways) == sum(len(floor.doorways) for floor in floors)
    assert {tuple(move[:, 2]) for move in scenery.moves} == {(*heights[:2],), (*heights[1:],)}


@pytest.mark.parametrize("name", ["tower/building.yaml", "three_floors.yaml"])
def test_only_the_floors_that_the_robot_may_be_on_are_lit(name):
    localizer = open_localizer(shipped(name))
    scenery, anywhere = scenery_of(localizer), localizer.place_belief()
    assert len(scenery.likely_elevations(anywhere)) == 3

    top = localizer.hierarchy.paths[localizer.hierarchy.levels[0][-1]]
    upstairs = {path: p if path.startswith(top) else p / 100 for path, p in anywhere.items()}
    points = scenery.outline_lit_at(scenery.likely_elevations(upstairs))
    assert (points[:, 3] == (points[:, 2] == points[:, 2].max())).all()


def test_a_written_model_shows_its_cells_and_the_moves_between_them():
    localizer = open_localizer(shipped("murphy_corridors.yaml"))
    scenery, hierarchy = scenery_of(localizer), localizer.hierarchy

    assert len(scenery.outline) == localizer.model.n_states
    assert scenery.labels.keys() == {hierarchy.paths[state] for state in hierarchy.levels[0]}
    assert len(scenery.moves) == localizer.model.n_states - 1  # the cells form one chain
    assert len(scenery.doorways) == 1
    assert scenery.elevation(hierarchy.paths[-1]) == pytest.approx(0)
