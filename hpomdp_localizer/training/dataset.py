"""The data set: each bag is read once, into pieces on disk that each pass of EM goes through."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache, partial
from itertools import chain, islice
from pathlib import Path

import numpy as np
from tqdm import tqdm

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.files.atomic import replacing
from hpomdp_localizer.io.bag_frames import BagFrames
from hpomdp_localizer.io.bags import Bag, bag_files
from hpomdp_localizer.io.wiring import Wiring
from hpomdp_localizer.maps.loading import is_written, load_written
from hpomdp_localizer.robot.frame import SECOND, Frame
from hpomdp_localizer.training.learner import Arrays, Hint, Learner
from hpomdp_localizer.training.workspace import name_for, read_json, write_json

_BATCH = 256  # frames

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Recording:
    """What came of reading one bag."""

    bag: str
    pieces: list[str] = field(default_factory=list)  # their files
    channels: dict[str, int] = field(default_factory=dict)  # of each sensor that was heard
    skipped: dict[str, int] = field(default_factory=dict)  # how often each cause cost something
    began: int = 0  # the minute of its first stamp
    error: str = ""  # why the bag is left out, if it is; names the bag


def read_bags(
    bags: Sequence[Path],
    model: Path,
    wiring: Wiring,
    hint: Hint,
    executor: Executor | None,
    progress: bool,
) -> list[Recording]:
    """Cut `bags` into pieces for the model in the workspace file `model`.

    A bag that cannot be read is warned of, and the others serve. If none can, that is an error.
    """
    bags = list(dict.fromkeys(bag.resolve() for bag in bags))
    several = len(bags) > 1
    executor = executor if several else None
    read = partial(_read_bag, model, wiring, hint, progress and not executor)
    results = executor.map(read, bags) if executor else map(read, bags)
    hidden = None if progress and several else True  # None: shown, but only on a terminal
    shown = tqdm(results, "Reading", len(bags), leave=False, unit=" bags", disable=hidden)
    recordings = _agreeing(list(shown))
    errors = [recording.error for recording in recordings if recording.error]
    if len(errors) == len(bags):
        raise HpomdpError(("no bag can be used: " if several else "") + ". ".join(errors))
    for error in errors:
        _log.warning("leaving out %s", error)
    return recordings


def load_piece(file: str) -> Arrays:
    """One of a recording's pieces."""
    with np.load(file, allow_pickle=False) as arrays:
        return dict(arrays)


def _read_bag(model: Path, wiring: Wiring, hint: Hint, progress: bool, bag: Path) -> Recording:
    learner = saved_learner(model)
    try:
        inputs = replace(wiring, symbol_sensors=frozenset())  # a set's order differs between runs
        files = filter(Path.exists, bag_files(bag))
        note = model.with_name(f"{name_for(str(model), inputs, hint, *files)}.json")
        if done := read_json(note):
            return Recording(**done)
        with Bag(bag) as opened:
            frames = BagFrames(opened, wiring, progress)
            streamed = _in_batches(iter(frames))
            first = next(streamed)
            recording = Recording(str(bag), began=first.nanoseconds // (60 * SECOND))
            pieces = learner.pieces(chain([first], streamed), hint, frames.path.skip)
            for number, piece in enumerate(pieces):
                _keep(piece, note.with_suffix(f".{number}.npz"), recording)
            if not recording.pieces:
                raise frames.nothing_usable()
    except HpomdpError as error:
        return Recording(str(bag), error=str(error))
    except PermissionError as error:
        return Recording(str(bag), error=f"{bag}: {error.strerror}")
    recording.skipped.update(frames.path.skipped)
    write_json(note, asdict(recording))
    return recording


def _in_batches(frames: Iterator[Frame]) -> Iterator[Frame]:
    """The same frames, read ahead, so that decoding and tracking share the CPU's caches less."""
    while batch := list(islice(frames, _BATCH)):
        yield from batch


def _keep(piece: Arrays, file: Path, recording: Recording) -> None:
    with replacing(file) as scratch:
        np.savez(scratch, **piece)
    recording.pieces.append(str(file))
    for key, values in piece.items():
        if key.startswith("readings/"):
            recording.channels[key.removeprefix("readings/")] = values[0].size


def _agreeing(recordings: list[Recording]) -> list[Recording]:
    """Leave out any bag whose readings are not as long as those of the first."""
    channels: dict[str, int] = {}
    for at, recording in enumerate(recordings):
        for name, count in recording.channels.items():
            if channels.setdefault(name, count) != count:
                cause = f"{name} has {count} numbers, but {channels[name]} in an earlier bag"
                recordings[at] = Recording(recording.bag, error=f"{recording.bag}: {cause}")
    return recordings


def open_learner(path: str | Path) -> Learner:
    """From a Nav2 map, a building file, a written model or a model file."""
    # Each kind imports its own kernels, and only one of them is needed.
    if is_written(path):
        from hpomdp_localizer.training.table_learner import TableLearner

        return TableLearner(load_written(path))
    from hpomdp_localizer.grid.loading import load_grid_model
    from hpomdp_localizer.training.map_learner import MapLearner

    return MapLearner(load_grid_model(path))


@lru_cache(maxsize=1)
def saved_learner(file: Path) -> Learner:
    """That of a file which never changes. Workers get models so, once each and not once a task."""
    return open_learner(file)
