"""An executable as `colcon build` writes it: for a Python without the libraries from pip."""

import ast
import os
import re
import subprocess
import sys
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.fixture
def start(tmp_path):
    venv.create(tmp_path / "system", symlinks=True)
    script = tmp_path / "hpomdp"
    script.write_text("from hpomdp_localizer.programs import hpomdp\nhpomdp()\n")

    def start(**environment):
        environment = {"HOME": str(tmp_path), "PYTHONPATH": str(ROOT)} | environment
        command = [tmp_path / "system/bin/python", script, "--version"]
        return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=90)

    return start


def test_it_moves_to_the_robots_virtual_environment(start, tmp_path):
    (tmp_path / ".venvs").mkdir()
    os.symlink(sys.prefix, tmp_path / ".venvs/hpomdp")  # noqa: PTH211
    assert "version" in start().stdout


def test_another_environment_can_be_named(start):
    assert "version" in start(HPOMDP_VENV=sys.prefix).stdout


@pytest.mark.parametrize("environment", ["none", "empty"])
def test_without_the_libraries_one_line_says_how_to_get_them(start, tmp_path, environment):
    if environment == "empty":
        venv.create(tmp_path / ".venvs/hpomdp", symlinks=True)
    run = start()
    (line,) = run.stderr.splitlines()
    assert run.returncode == 1 and f"{tmp_path}/.venvs/hpomdp/bin/pip install" in line
    constants = ast.walk(ast.parse((ROOT / "setup.py").read_text()))
    required = {node.value for node in constants if isinstance(node, ast.Constant)}
    assert set(re.findall(r"'((?:numba|rosbags|networkx)>=.*?)'", line)) <= required
