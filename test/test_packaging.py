"""setup.py and package.xml against each other, and against what the code imports."""

import ast
import re
import sys
from pathlib import Path
from xml.etree import ElementTree

import hpomdp_localizer

ROOT = Path(__file__).parent.parent
MANIFEST = ElementTree.parse(ROOT / "package.xml")
SETUP = {
    node.arg: node.value
    for node in ast.walk(ast.parse((ROOT / "setup.py").read_text()))
    if isinstance(node, ast.keyword)
}
PIP_NAMES = {
    "PIL": "pillow",
    "backports": "backports.zstd",
    "skimage": "scikit-image",
    "yaml": "pyyaml",
}
PIP_ONLY = {"backports", "llvmlite", "lz4", "numba", "rosbags"}
# The dask extra, Python 3.14's own, and the services that only Nav2's users call.
OPTIONAL = {"distributed", "compression", "nav2_msgs"}


def libraries():
    names = set()
    for path in (ROOT / "hpomdp_localizer").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                names.add(node.module)
    tops = {name.partition(".")[0] for name in names}
    return tops - set(sys.stdlib_module_names) - OPTIONAL - {"hpomdp_localizer"}


def rosdep_keys():
    return {element.text for element in MANIFEST.iter("exec_depend")}


def test_pip_installs_every_library_that_is_imported_apart_from_ros():
    required = {re.match(r"[\w.-]+", r)[0] for r in ast.literal_eval(SETUP["install_requires"])}
    assert required >= {PIP_NAMES.get(name, name) for name in libraries() - rosdep_keys()}


def test_rosdep_installs_every_library_that_ubuntu_has():
    provided = {key.removeprefix("python3-") for key in rosdep_keys()}
    assert {name.lower() for name in libraries()} - provided == PIP_ONLY


def test_the_three_statements_of_the_version_agree():
    assert SETUP["version"].value == MANIFEST.findtext("version") == hpomdp_localizer.__version__
