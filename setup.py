"""Metadata for both pip and colcon. package.xml lists the same dependencies for rosdep."""

from pathlib import Path

from setuptools import find_packages, setup

NAME = "hpomdp_localizer"


def shared(folder: str) -> list[tuple[str, list[str]]]:
    """The files of `folder`, at any depth, as entries that install them under share/."""
    return [
        (f"share/{NAME}/{path.parent}", [str(path)])
        for path in sorted(Path(folder).rglob("*.*"))
        if "__pycache__" not in path.parts
    ]


setup(
    name=NAME,
    version="0.1.0",
    description="Tells an indoor robot which floor, corridor and cell it is in",
    maintainer="Hpomdplocalizer maintainers",
    maintainer_email="maintainers@users.noreply.hpomdplocalizer.example",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    package_data={NAME: ["py.typed", "robot/integrity.json", "views/report/*.html"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml", "resource/path.dsv"]),
        *shared("config"),
        *shared("launch"),
    ],
    # The lowest versions are Ubuntu 22.04's or, where those have no wheel, the next that has.
    # A robot takes numba, rosbags and, if its own is too old, networkx from pip.
    install_requires=[
        "backports.zstd>=1.0; python_version < '3.14'",
        "click>=8.0.3",
        "jinja2>=3.0.3",
        "llvmlite",  # numba pins its version
        "lz4>=4.0",
        "matplotlib>=3.5.1",
        "networkx>=2.8",
        "numba>=0.57,!=0.58.0",  # that one installs beside numpy 1.21, and does not import
        "numpy>=1.21.5",
        "pillow>=9.0.1",
        "pyyaml>=6.0",
        "rosbags>=0.11.7",
        "scikit-image>=0.19",
        "scipy>=1.8",
        "tqdm>=4.57",
    ],
    extras_require={
        "dask": ["distributed"],
        "test": ["distributed", "hmmlearn", "hypothesis", "pytest", "pytest-xdist"],
        "lint": ["import-linter", "mypy", "ruff", "types-pyyaml", "types-tqdm"],
        "benchmarks": ["dynamax", "hmmlearn", "psutil", "scikit-learn"],
    },
    entry_points={
        "console_scripts": [
            f"hpomdp = {NAME}.programs:hpomdp",
            f"localizer = {NAME}.programs:localizer",
            f"learner = {NAME}.programs:learner",
            f"simulator = {NAME}.programs:simulator",
        ]
    },
)
