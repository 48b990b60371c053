"""The installed executables, which first move to a Python that has the libraries from pip.

colcon writes its own Python into each executable. That is the system's, and Ubuntu packages neither
rosbags nor a recent numba, so a robot keeps them in a virtual environment.
"""

from __future__ import annotations

import os
import sys
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

DEFAULT_ENVIRONMENT = "~/.venvs/hpomdp"
FROM_PIP = ("numba", "rosbags")


def _start(module: str, needed: tuple[str, ...]) -> None:
    """Call the module's `main`, or say in one line how to get the `needed` libraries."""
    if missing := [name for name in FROM_PIP if not find_spec(name)]:
        folder = os.path.expanduser(os.environ.get("HPOMDP_VENV") or DEFAULT_ENVIRONMENT)  # noqa: PTH111
        python = Path(folder, "bin/python")
        if os.access(python, os.X_OK) and Path(sys.prefix).resolve() != Path(folder).resolve():
            os.execv(python, [str(python), *sys.argv])
        if lacking := [name for name in missing if name in needed]:
            sys.exit(f"Error: no {' and no '.join(lacking)}; run: {_installation(folder)}")
    import_module(f"hpomdp_localizer.{module}").main()


def _installation(folder: str) -> str:
    """The command that makes the environment. It keeps the numpy that ROS was built with."""
    from shlex import quote

    numpy = f"numpy=={import_module('numpy').__version__}" if find_spec("numpy") else "numpy"
    return (
        f"python3 -m venv --system-site-packages {quote(folder)} && {quote(folder)}/bin/pip "
        f"install {numpy} 'numba>=0.57,!=0.58.0' 'rosbags>=0.11.7' "
        "'networkx>=2.8' 'coverage>=7.6.1'"
    )


hpomdp = partial(_start, "cli.main", FROM_PIP)
learner = partial(_start, "ros.learner_node", FROM_PIP)
localizer = partial(_start, "ros.localizer_node", ("numba",))
simulator = partial(_start, "ros.simulator_node", ("numba",))
