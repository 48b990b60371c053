import click
import numpy as np
import pytest
from PIL import Image

from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.sim.example import example_building
from hpomdp_localizer.sim.simulator import Simulator
from hpomdp_localizer.views.demo.animation import save_animation
from hpomdp_localizer.views.demo.moment import Moment
from hpomdp_localizer.views.demo.terminal import Terminal


@pytest.fixture(scope="module")
def floor():
    return example_building().floors[0]


def moment(floor, localized=False):
    """The robot is in the north-east, and is believed to be in the south-west."""
    truth = Simulator(floor.map, Pose(24, 15, 0)).frame()
    places = {"ground": 1.0, f"ground/{floor.place_at(2, 3)}": 1.0}
    return Moment("Lost", truth, Pose(2, 3, 0), localized, places, np.array([[2, 3, 0, 1.0]]))


def test_the_text_map_fits_the_terminal_with_north_up(floor, monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    monkeypatch.setenv("LINES", "24")
    picture = np.array([list(click.unstyle(row)) for row in Terminal(floor).picture(moment(floor))])

    assert picture.shape[0] <= 20 and picture.shape[1] < 60
    robot, belief = (np.argwhere(picture == mark)[0] / picture.shape for mark in "@O")
    assert robot == pytest.approx((1 / 16, 24 / 26), abs=0.07)
    assert belief == pytest.approx((13 / 16, 2 / 26), abs=0.07)


def test_a_log_gets_one_line_for_each_change(floor, capsys):
    terminal = Terminal(floor)
    for localized in (False, False, True, True):
        terminal.show(moment(floor, localized))
    caption, *changes = capsys.readouterr().out.splitlines()
    assert caption == "Lost"
    assert [line.split()[2] for line in changes] == ["searching", "localized"]


def test_each_frame_of_the_animation_is_drawn_afresh(floor, tmp_path):
    lost, found = moment(floor), moment(floor, localized=True)
    save_animation(floor, [lost, found, lost], tmp_path / "demo.gif")
    with Image.open(tmp_path / "demo.gif") as animation:
        frames = []
        for number in range(animation.n_frames):
            animation.seek(number)
            frames.append(animation.convert("RGB").tobytes())
    assert frames[0] == frames[2] != frames[1]
