"""Every command, node and Python call, on a small simulated input and on one ten times larger.

Commands and nodes are timed whole, start-up included. Cold is with no compiled map in the cache;
a first run has no compiled kernels either. The nodes and the demo need ROS.
"""

from __future__ import annotations

import itertools
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import yaml
from measuring import HPOMDP, PYTHON, cost_of, least_seconds, options, table

from hpomdp_localizer import Localizer, load_model
from hpomdp_localizer.maps.nav2 import read_map, write_map
from hpomdp_localizer.sim.example import OFFICE
from hpomdp_localizer.sim.plan import Box, Plan
from hpomdp_localizer.sim.simulator import Simulator

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "test"))
from support import bags

SCANS = 1_200  # two minutes of driving
STEPS = 10_000  # of the small table of sequences, and of the small sample
FIRST_ESTIMATE = """
import sys, numpy
from hpomdp_localizer import Localizer, Scan
scan = Scan(numpy.load(sys.argv[2]), -numpy.pi, numpy.pi / 180, 0.1, 12.0)
Localizer.from_map(sys.argv[1]).update((0, 0, 0), scan)
"""
FIRST_BELIEF = """
import sys
from hpomdp_localizer import load_model
load_model(sys.argv[1]).filter(["plain"])
"""
LOCALIZER_NODE = """
import rclpy
from hpomdp_localizer.ros.localizer_node import LocalizerNode
rclpy.init()
LocalizerNode().start().destroy_node()
"""
SIMULATOR_NODE = """
import rclpy
from hpomdp_localizer.ros.simulator_node import SimulatorNode
rclpy.init()
node = SimulatorNode()
for _ in range(100):
    rclpy.spin_once(node)
"""


class Inputs:
    """Files in `folder` whose sizes grow with `scale`, but for the bag `drive`."""

    def __init__(self, folder, scale):
        folder.mkdir()
        self.folder, self.scale = folder, scale
        self.map, self.model = folder / "map.yaml", folder / "corridors.yaml"
        self.scan, self.table = folder / "scan.npy", folder / "table.csv"
        write_map(self.map, offices(scale).draw())
        self.model.write_text(yaml.safe_dump(corridors(10 * scale, 100)))
        np.savetxt(self.table, sequence(STEPS * scale), "%.4f", ",")
        robot = Simulator(OFFICE.draw(), seed=1)
        moments = list(itertools.islice(robot.wander(), SCANS * scale))
        self.frames = [bags.as_frame(moment) for moment in moments[:SCANS]]
        self.drive = bags.write_bag(folder / "drive", self.frames)
        self.growing_drive = bags.write_bag(folder / "growing_drive", moments)
        np.save(self.scan, moments[0].scan.ranges)

    def new_folder(self):
        return Path(tempfile.mkdtemp(dir=self.folder))


def offices(count):
    """The example office, and east of it copies that are narrower and wider in turn."""
    boxes, west = [], 0.0
    for number in range(count):
        width = 1 + 0.02 * number * (-1) ** number
        boxes += [Box(west + width * a, b, west + width * c, d) for a, b, c, d, _ in OFFICE.boxes]
        west += width * max(box.right for box in OFFICE.boxes)
    return Plan(tuple(boxes))


def corridors(count, length):
    """A written model: a row of corridors."""
    names = [f"corridor_{number}" for number in range(count)]
    return {
        "actions": ["left", "right"],
        "sensors": {"sign": {"symbols": ["plain", "door"], "default": [0.8, 0.2]}},
        "corridors": dict.fromkeys(names, length),
        "joins": [list(pair) for pair in itertools.pairwise(names)],
    }


def sequence(steps):
    """Ten states of four channels in a ring."""
    rng = np.random.default_rng(0)
    means = rng.normal(0, 3, (10, 4))
    return rng.normal(means[np.cumsum(rng.random(steps) < 0.1) % 10])


def programs(inputs):
    """Command lines by (name, what grows). Their outputs go to a new folder."""
    out, area, cells = inputs.new_folder(), "map", "cells"
    model, on_map = ("--out", out / "model.npz"), (inputs.drive, "--map", inputs.map)
    sample = "--steps", STEPS * inputs.scale, "--seed", 0
    commands = {
        ("compile", area): (inputs.map, *model),
        ("replay", area): (*on_map, "--out", out / "poses.csv"),
        ("learn", area): (*on_map, *model, "--jobs", 1),
        ("discover", "bag"): (inputs.growing_drive, *model),
        ("discover", "table"): (inputs.table, *model),
        ("compile", cells): (inputs.model, *model),
        ("show", cells): (inputs.model, "--out", out / "model.png"),
        ("sample", "cells and steps"): (inputs.model, *sample),
    }
    lines = {
        (f"`hpomdp {name}`", grows): (*HPOMDP, name, *arguments)
        for (name, grows), arguments in commands.items()
    }
    lines["Python, to a first `Estimate`", area] = *PYTHON, FIRST_ESTIMATE, inputs.map, inputs.scan
    lines["Python, to a first belief", cells] = *PYTHON, FIRST_BELIEF, inputs.model
    if find_spec("rclpy"):
        learner = sys.executable, "-m", "hpomdp_localizer.ros.learner_node"
        learning = ros(bags=inputs.drive, map=inputs.map, out=out / "model.npz", jobs=1)
        localizing = ros(map=inputs.map, save_pose=False)
        lines |= {
            ("Localiser node, until active", area): (*PYTHON, LOCALIZER_NODE, *localizing),
            ("Simulator node, 10 s", area): (*PYTHON, SIMULATOR_NODE, *ros(world=inputs.map)),
            ("Learner node", area): (*learner, *learning),
        }
        if inputs.scale == 1:  # its short lidar cannot tell the copies of the office apart
            lines["`hpomdp demo`", area] = *HPOMDP, "demo", "--out", out / "demo.gif"
    return lines


def ros(**parameters):
    pairs = (("-p", f"{name}:={value}") for name, value in parameters.items())
    return "--ros-args", *itertools.chain(*pairs)


def commands(small, large):
    yield "Program", "What grows", "Small, cold", "Small, warm", "Large, cold", "Large, warm"
    cost_of(*HPOMDP, "--help")
    yield "`hpomdp --help`", "", "", cost_of(*HPOMDP, "--help"), "", ""
    for key, line in programs(small).items():
        cost_of(*line)  # compiles the kernels
        yield *key, *cold_and_warm(small, key), *cold_and_warm(large, key)


def cold_and_warm(inputs, key):
    if key not in programs(inputs):
        return "", ""
    cache = inputs.new_folder()
    cold = cost_of(*programs(inputs)[key], XDG_CACHE_HOME=cache) if "map" in key else ""
    return cold, cost_of(*programs(inputs)[key], XDG_CACHE_HOME=cache)


def first_runs(small, _):
    yield "Program", "Input", "First run", "Of which compiling kernels"
    for key in programs(small):
        kernels = small.new_folder()
        first, second = (
            cost_of(
                *programs(small)[key], NUMBA_CACHE_DIR=kernels, XDG_CACHE_HOME=small.new_folder()
            )
            for _ in range(2)
        )
        yield *key, first, f"{max(first.seconds - second.seconds, 0):.1f} s"


def localizer_calls(inputs):
    """Calls by name. The belief is first that of one scan, and then that of a robot once found."""
    localizer, (first, *frames) = Localizer.from_map(inputs.map), inputs.frames
    saved = inputs.folder / "grid.npz"

    def wake():
        localizer.reset()
        return localizer.update(first.odometry, first.scans)

    def queries(when):
        for query in localizer.place_belief, localizer.cell_belief, localizer.hypotheses:
            yield f"`{query.__name__}`, {when}", query
        yield f"`cue`, {when}", lambda: localizer.cue({"ground": 0.9})

    yield "`Localizer.from_map`", lambda: Localizer.from_map(inputs.map)
    yield "`model.save`", lambda: localizer.model.save(saved)
    yield "`Localizer.from_map`, of that file", lambda: Localizer.from_map(saved)
    yield "`reset` and a first `update`", wake
    yield from queries("after one scan")
    yield f"the same and {len(frames):,} more", lambda: [wake(), *map(localizer.advance, frames)]
    yield from queries("once found")
    yield "`place_at`", lambda: localizer.place_at(11, 5)
    yield "`smooth` of that drive", lambda: (localizer.reset(), localizer.smooth(inputs.frames))


def model_calls(inputs):
    """Calls by name, on 1,000 steps."""
    model, saved = load_model(inputs.model), inputs.folder / "tables.npz"
    sample = model.sample(1000, seed=0)
    steps = model.steps(sample.observations, sample.actions)
    yield "`Model.save`", lambda: model.save(saved)
    yield "`load_model`, of that file", lambda: load_model(saved)
    yield "`Model.sample`", lambda: model.sample(1000, seed=0)
    yield "`Model.steps`", lambda: model.steps(sample.observations, sample.actions)
    for method in model.log_likelihood, model.filter, model.smooth, model.most_likely_path:
        yield f"`Model.{method.__name__}`", lambda method=method: method(steps)
    yield "`Model.predict`", lambda: model.predict(model.start.dense(), sample.actions)
    yield "`Model.fit`, 3 iterations", lambda: model.fit([steps], iterations=3)


def calls(small, large):
    yield "Call", "Small, ms", "Large, ms"
    for calls_on in localizer_calls, model_calls:
        for (name, one), (_, other) in zip(calls_on(small), calls_on(large), strict=True):
            yield name, *(f"{1e3 * least_seconds(call, 0.1):,.2f}" for call in (one, other))


def main():
    parts = {part.__name__: part for part in (commands, calls, first_runs)}
    parser = options(__doc__, needs_data=False)
    parser.add_argument("--only", choices=parts, nargs="+", default=parts)
    names = parser.parse_args().only
    with tempfile.TemporaryDirectory() as folder:
        sizes = Inputs(Path(folder, "small"), 1), Inputs(Path(folder, "large"), 10)
        maps = (read_map(inputs.map) for inputs in sizes)
        print("Maps:", " and ".join(f"{m.free.sum() * m.resolution**2:,.0f} m2" for m in maps))
        for name in names:
            table(parts[name](*sizes))


if __name__ == "__main__":
    main()
