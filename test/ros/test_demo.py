import re
import subprocess
import sys

import pytest
from PIL import Image


def demo(folder, *arguments):
    command = [sys.executable, "-c", "from hpomdp_localizer.cli.main import main; main()", "demo"]
    return subprocess.run([*command, *arguments], cwd=folder, capture_output=True, text=True)


def test_the_real_node_finds_the_robot_twice_and_the_animation_is_saved(tmp_path):
    run = demo(tmp_path)
    assert run.returncode == 0, run.stderr
    outcomes = re.findall(r"found after (\S+) m, and then (\S+) cm off", run.stdout)
    assert len(outcomes) == 2
    assert all(float(driven) < 10 and float(error) < 15 for driven, error in outcomes)
    assert [path.name for path in tmp_path.iterdir()] == ["demo.gif"]
    with Image.open(tmp_path / "demo.gif") as animation:
        assert animation.n_frames > 20


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["--map", "nowhere.yaml"], "nowhere.yaml"), (["--out", "map.yaml"], "must end in .gif")],
)
def test_bad_input_is_one_line_and_leaves_nothing(tmp_path, arguments, cause):
    run = demo(tmp_path, *arguments)
    (line,) = run.stderr.splitlines()
    assert run.returncode == 1 and cause in line
    assert list(tmp_path.iterdir()) == []
