"""Discovering a model of a building from bags, with no map."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from hpomdp_localizer.arrays import Floats, Ints
from hpomdp_localizer.discovery.assembly import placed
from hpomdp_localizer.discovery.discover import Discovery, discover
from hpomdp_localizer.discovery.elsewhere import ELSEWHERE, with_elsewhere
from hpomdp_localizer.discovery.entropic import prune
from hpomdp_localizer.discovery.estimation import fit_densities
from hpomdp_localizer.discovery.preprocessing import prepare_sequences, with_channels
from hpomdp_localizer.discovery.sequences import Sequences
from hpomdp_localizer.discovery.splitting import steps_by_state
from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.io.bag_frames import read_frames
from hpomdp_localizer.io.wiring import Wiring
from hpomdp_localizer.model.gaussian import Gaussian
from hpomdp_localizer.robot.frame import Frame
from hpomdp_localizer.robot.written.binding import encode, spec_of
from hpomdp_localizer.robot.written.spec import RobotSpec, read_spec
from hpomdp_localizer.robot.written.steps import Step, sequences_of
from hpomdp_localizer.tables.model import Model
from hpomdp_localizer.tables.steps import TableSteps

ROBOT: dict[str, Any] = {
    "actions": {
        "source": "odometry",
        "moves": {
            "forward": {"ahead": 0.5},
            "backward": {"ahead": -0.5},
            "turn_left": {"turn": 45},
            "turn_right": {"turn": -45},
        },
    },
    "sensors": {"ranges": {"sectors": 16, "log": True, "turned": False}},
    "elsewhere": ELSEWHERE,
    "schematic": True,  # the layout is drifting odometry, and no map to drive on
}
VARIANCE_FLOOR = 0.5  # wide, as a state has few scans, and the next drive passes by other poses
_SEARCH_FLOOR = 1.0  # of the scans while states are sought, so that the pose counts for more
PATCH = 2.0  # metres: by default, a state for each such square and quarter turn driven through
MOST_STATES = 500  # by default
MIN_MOVES = 10
_STEPS_A_STATE = 3  # at least, by default
_FAINT_ARC = 0.02  # of a row's likeliest: a predicted arc that is fainter is left out
_POSE_FLOOR = np.array([0.25, 0.25, 0.1, 0.1])  # the least variance of x, y, cos(yaw), sin(yaw)


class Discovered(NamedTuple):
    """A model, and the drives that it was found in."""

    model: Model
    steps: list[TableSteps]


def discover_from_bags(
    bags: Sequence[str | Path],
    wiring: Wiring | None = None,
    *,
    initial: Model | None = None,
    progress: bool = False,
    **options: Any,
) -> Discovered:
    """A model that the localiser runs, from the scans and odometry of `bags`.

    Given an `initial` model, the bags are read as its `robot:` mapping says, and it is split where
    it has merged places. The `options` are those of `discover`.
    """
    wiring = (wiring or Wiring()).for_spec(_spec(initial))
    drives = (read_frames(bag, wiring, progress) for bag in bags)
    return discover_from_frames(drives, initial=initial, progress=progress, **options)


def discover_from_frames(
    drives: Iterable[Iterable[Frame]], *, initial: Model | None = None, **options: Any
) -> Discovered:
    """As `discover_from_bags`, from the frames of each drive."""
    spec = _spec(initial)
    sequences = [steps for frames in drives for steps in sequences_of(frames, spec)]
    if (moves := sum(len(steps) - 1 for steps in sequences)) < MIN_MOVES:
        raise HpomdpError(
            f"the robot makes {moves} moves, and discovery needs at least {MIN_MOVES}"
        )
    model = _split(initial, sequences, options) if initial else _from_nothing(sequences, **options)
    return Discovered(model, [encode(model, spec, steps) for steps in sequences])


def _spec(initial: Model | None) -> RobotSpec:
    return spec_of(initial) if initial else read_spec(ROBOT)


def _actions(sequences: list[list[Step]]) -> list[list[str | None]]:
    return [[step.action for step in steps[1:]] for steps in sequences]


def _split(model: Model, sequences: list[list[Step]], options: dict[str, Any]) -> Model:
    encoded = (encode(model, _spec(model), steps).readings for steps in sequences)
    observations = [{n: model.sensors[n].decode(v) for n, v in seen.items()} for seen in encoded]
    actions = _actions(sequences) if model.actions else None
    return discover(observations, actions, initial=model, **options)


def _from_nothing(
    sequences: list[list[Step]],
    emission: str = "diagonal",
    variance_floor: float = VARIANCE_FLOOR,
    states: int | None = None,
    places: bool = True,
    **options: Any,
) -> Model:
    """From scans alone, and at BIC's size, states would be kinds of view that occur everywhere.

    So the search sees the odometry pose too, and goes on until the states cover the drive. The
    model keeps only the scans: a robot that wakes has no odometry in the frame of these drives.
    It is not trained further, as with scans alone a state would take in places that look like it.
    """
    if emission == "categorical":
        raise HpomdpError("ranges are numbers: the emission must be diagonal, full or tied")
    scans = [{"ranges": [step.observation.get("ranges") for step in steps]} for steps in sequences]
    data = prepare_sequences(
        scans, _actions(sequences), emission, variance_floor, tuple(_spec(None).moves)
    )
    poses = np.vstack([_poses(steps) for steps in sequences])
    discovery = Discovery(
        states=_covering(poses) if states is None else states, places=places, **options
    )
    searched = _with_poses(with_channels(data, data.readings, emission, _SEARCH_FLOOR), poses)
    path = discovery.find_states(searched)
    model, path = discovery.assembled(data, path, _predicted_arcs(searched, path))
    model = _laid_out(prune(model, [data.steps]) if discovery.prune else model, path, poses)
    return replace(with_elsewhere(model, data.sensors), robot=ROBOT)


def _poses(steps: list[Step]) -> Floats:
    """(steps, 4) odometry as x, y, cos(yaw) and sin(yaw). Only a first step can have none."""
    known = [step.odometry for step in steps if step.odometry is not None] or [Pose()]
    x, y, yaw = np.transpose(known[:1] * (len(steps) - len(known)) + known)
    return np.column_stack([x, y, np.cos(yaw), np.sin(yaw)])


def _covering(poses: Floats) -> int:
    quarters = np.rint(np.arctan2(poses[:, 3], poses[:, 2]) / (np.pi / 2)) % 4
    patches = np.unique(np.column_stack([poses[:, :2] // PATCH, quarters]), axis=0)
    return min(len(patches), len(poses) // _STEPS_A_STATE, MOST_STATES)


def _with_poses(data: Sequences, poses: Floats) -> Sequences:
    sensor = Gaussian(poses.mean(axis=0)[None], poses.var(axis=0)[None], floor=_POSE_FLOOR)
    sensors, readings = {**data.sensors, "pose": sensor}, {**data.readings, "pose": poses}
    return replace(data, sensors=sensors, readings=readings)


def _predicted_arcs(searched: Sequences, path: Ints) -> Floats:
    """(actions, states, states) where each move would lead from a state's poses; rows sum to 1.

    One pass shows a state under only a move or two, and the next pass is cut into other steps.
    These arcs count for one more visit, so that it can still be followed.
    """
    densities, poses = fit_densities(searched, path)["pose"], searched.readings["pose"]
    arcs = np.zeros((searched.n_actions, len(densities), len(densities)))
    for action, (axis, size) in enumerate(_spec(None).moves.values()):
        ahead, turn = (0.0, size) if axis == "turn" else (size, 0.0)
        yaws = np.arctan2(poses[:, 3], poses[:, 2]) + turn
        moved = np.column_stack([poses[:, :2] + ahead * poses[:, 2:], np.cos(yaws), np.sin(yaws)])
        for state, steps in enumerate(steps_by_state(path)):
            arrivals = softmax(densities.log_likelihoods(moved[steps]), axis=1)
            arcs[action, state] = arrivals.mean(axis=0)
    arcs[arcs < _FAINT_ARC * arcs.max(axis=2, keepdims=True)] = 0.0
    return arcs / arcs.sum(axis=2, keepdims=True)


def _laid_out(model: Model, path: Ints, poses: Floats) -> Model:
    """Each leaf at the median odometry pose of the steps that `path` gives it."""
    layout, spreads = np.empty((model.n_states, 3)), np.empty(model.n_states)
    for leaf, steps in enumerate(steps_by_state(path)):
        x, y, cos, sin = np.median(poses[steps], axis=0)
        layout[leaf] = x, y, np.arctan2(sin, cos)
        spreads[leaf] = np.sqrt(np.mean(poses[steps, :2].var(axis=0) + _POSE_FLOOR[:2]))
    return placed(model, layout, spreads)
