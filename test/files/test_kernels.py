"""A small package's kernel, run in a new process each time, as after a robot's restart."""

import os
import subprocess
import sys

import pytest

SOURCES = {
    "__init__.py": "",
    "constants.py": "GAIN = 2\n",
    "unrelated.py": "",
    "inner.py": "from toy import (\n    constants,\n)\n\nSCALE = 10 * constants.GAIN\n",
    "outer.py": (
        "from hpomdp_localizer.files.kernels import kernel\n"
        "from toy.inner import SCALE\n\n"
        "@kernel(fastmath=True)\n"
        "def scaled(value):\n"
        "    return SCALE * value\n"
    ),
}
PROGRAM = "from toy.outer import scaled; print(scaled(3), len(scaled.stats.cache_misses))"
FULL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)); "


@pytest.fixture
def package(tmp_path):
    (tmp_path / "toy").mkdir()
    for name, source in SOURCES.items():
        (tmp_path / "toy" / name).write_text(source)
    return tmp_path / "toy"


def start(package, preamble=""):
    """The kernel's result, whether it was compiled, and the log."""
    environment = os.environ | {"XDG_CACHE_HOME": str(package.parent / "home")}
    environment.pop("NUMBA_CACHE_DIR", None)
    command = [sys.executable, "-B", "-c", preamble + PROGRAM]
    run = subprocess.run(
        command, cwd=package.parent, env=environment, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    result, misses = map(int, run.stdout.split())
    return result, bool(misses), run.stderr


def test_a_kernel_is_compiled_again_only_when_source_that_it_imports_changes(package):
    assert start(package) == (60, True, "")
    (package / "unrelated.py").write_text("NEWS = 1\n")
    assert start(package) == (60, False, "")
    (package / "constants.py").write_text("GAIN = 3\n")
    assert start(package) == (90, True, "")
    assert len(list(package.rglob("*.kernel"))) == 1


def test_a_damaged_file_costs_one_compile_and_a_read_only_install_uses_the_home(package):
    (package / "__pycache__").write_text("a file in the folder's place")
    start(package)
    (file,) = (package.parent / "home").rglob("*.kernel")
    content = bytearray(file.read_bytes())
    content[content.index(b"\x7fELF") + 100] ^= 1
    file.write_bytes(content)
    assert [start(package), start(package)] == [(60, True, ""), (60, False, "")]


@pytest.mark.parametrize("trouble", ["read-only", "full"])
def test_with_nowhere_to_write_a_kernel_runs_and_one_line_says_so(package, trouble):
    if trouble == "read-only":
        for folder in (package / "__pycache__", package.parent / "home"):
            folder.write_text("a file in the folder's place")
    result, _, log = start(package, FULL_DISK if trouble == "full" else "")
    assert (result, len(log.splitlines())) == (60, 1)
    assert "NUMBA_CACHE_DIR" in log
    assert not list(package.parent.rglob("*.kernel"))
