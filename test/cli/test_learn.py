import base64
import io
import re

import pytest
from click.testing import CliRunner
from PIL import Image
from support.bags import EPOCH, write_bag
from support.learning import OFFICE_MAP, office_with_moved_wall, robot_in, with_wifi

from hpomdp_localizer import Localizer
from hpomdp_localizer.cli.main import main
from hpomdp_localizer.files.shipped import shipped
from hpomdp_localizer.robot.frame import SECOND, Frame
from hpomdp_localizer.sim.simulator import Wheels


def hpomdp(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def pictures(page):
    found = re.findall(r'src="data:image/png;base64,([^"]+)"', page)
    return [Image.open(io.BytesIO(base64.b64decode(text))) for text in found]


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("learned")
    robot = robot_in(office_with_moved_wall(0.5), wheels=Wheels(scale=1.1))
    bag = write_bag(folder / "<b>drive", with_wifi(robot, robot.go_to(22, 5)))
    options = "--map", OFFICE_MAP, "--out", folder / "model.npz", "--sensor", "radio=wifi"
    result = hpomdp("learn", bag, folder / "<i>absent", *options, "--jobs", 1)
    assert result.exit_code == 0, result.output
    return folder, result.output


def test_it_writes_a_model_that_replay_and_the_localiser_load(learned):
    folder, output = learned
    assert "Held-out log-likelihood rose" in output and "absent: no such bag" in output
    assert Localizer.from_map(folder / "model.npz").sensors == ("radio",)
    options = "--map", folder / "model.npz", "--out", folder / "poses.csv", "--no-picture"
    assert "Ends localized" in hpomdp("replay", folder / "<b>drive", *options).output


def test_the_report_stands_alone_and_keeps_names_as_text(learned):
    page = (learned[0] / "model_report.html").read_text()
    assert len(pictures(page)) == page.count("src=") == 2 and "href" not in page
    assert "&lt;b&gt;drive" in page and "<b>" not in page and "<i>" not in page
    assert re.search(r"Odometry scale[^<]*</td><td>1.000</td><td>1.(09|10)", page)
    headings = re.findall("<h2>(.*)</h2>", page)
    assert headings[0].startswith("What changed") and headings[-1] == "Likelihood"
    assert "multiply the wheel radius by 0.9" in page and "seen on 1 of 3 visits" in page
    assert re.search(r"new surface</td><td>[\d.]+</td><td>6\.[45]<", page)


def test_a_written_model_gets_a_report_of_its_tables(tmp_path):
    frames = []
    for step, symbol in enumerate("aabbccddeeeeddccbbaa" * 4):
        stamp, action = EPOCH + step * SECOND, "left" if step // 10 % 2 else "right"
        frames.append(Frame(stamp, None, readings={"observation": symbol}))
        frames.append(Frame(stamp + SECOND // 2, None, action=action))
    options = "--out", tmp_path / "model.npz", "--report", tmp_path / "page.html", "--jobs", 1
    bag = write_bag(tmp_path / "bag", frames)
    assert hpomdp("learn", bag, "--map", shipped("murphy_corridors.yaml"), *options).exit_code == 0
    page = (tmp_path / "page.html").read_text()
    assert re.search(
        r"right</td><td>corridor_1/2</td><td>corridor_1/3</td><td>0.900</td><td>0.5", page
    )
    assert len(pictures(page)) == 2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--map", "absent.yaml"), "absent.yaml"),
        (("--map", OFFICE_MAP), "no such bag"),
        (("--map", OFFICE_MAP, "--report", "model.npz"), "another output"),
        (("--map", OFFICE_MAP, "--report", "page.pdf"), "must end in .html"),
        (("--map", OFFICE_MAP, "--report", "no/page.html"), "no such folder"),
    ],
)
def test_bad_input_is_one_line_and_leaves_nothing(options, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = hpomdp("learn", "bag", "--out", "model.npz", *options)
    assert result.exit_code == 1 and cause in result.output and result.output.count("\n") == 1
    assert not list(tmp_path.iterdir())
