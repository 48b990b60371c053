"""Learning from bags: read them once, run EM, and hand over what held-out driving favours."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from pathlib import Path

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.files.atomic import replacing
from hpomdp_localizer.files.outputs import refuse_overwriting
from hpomdp_localizer.io.bags import bag_files
from hpomdp_localizer.io.wiring import Wiring
from hpomdp_localizer.maps.loading import source_files
from hpomdp_localizer.training.candidate import Piece, Score
from hpomdp_localizer.training.course import Course
from hpomdp_localizer.training.outcome import Outcome
from hpomdp_localizer.training.reading import Recording, read_bags
from hpomdp_localizer.training.subject import open_subject, saved_subject
from hpomdp_localizer.training.workspace import name_for, workspace


def learn(
    bags: Sequence[str | Path] | str | Path,
    start: str | Path,
    out: str | Path,
    wiring: Wiring | None = None,
    *,
    iterations: int | None = None,
    executor: Executor | None = None,
    progress: bool = False,
    on_score: Callable[[int, Score], object] = lambda *_: None,
) -> Outcome:
    """Improve the map or model `start` on `bags`, and write the model file `out`.

    If nothing learned beats `start` on held-out driving, an existing `out` is left alone, and a
    new one gets `start`. The workers of `executor` must see the bags and the folder of `out`.
    """
    paths = [Path(bags)] if isinstance(bags, str | Path) else [Path(bag) for bag in bags]
    out, wiring = Path(out), wiring or Wiring()
    check_files(paths, start, [out])
    subject = open_subject(start)
    inputs = subject.wiring(wiring)
    with workspace(out) as folder:
        first = folder / f"{name_for(*source_files(start))}.npz"
        subject.model.save(first)
        recordings = read_bags(paths, first, inputs, executor, progress)
        _check_heard(wiring, recordings)
        pieces = [Piece(file, bag) for bag, read in enumerate(recordings) for file in read.pieces]
        course = Course(first, pieces, executor, progress)
        course.run(iterations, on_score)
        improved = course.chosen > 0
        result = course.finish() if improved else first
        written = improved or not out.exists()
        if written:
            with replacing(out) as scratch:
                shutil.copyfile(result, scratch)
        model = saved_subject(result).model
    saved_subject.cache_clear()
    return Outcome(
        subject.model, model, out, written, course.scores, course.chosen, recordings, course.tally
    )


def check_files(bags: Sequence[Path], start: str | Path | None, outputs: Sequence[Path]) -> None:
    """Refuse, before any work is done, outputs that are inputs or that cannot be written."""
    if not bags:
        raise HpomdpError("there is no bag to learn from")
    inputs = [*bags, *(source_files(start) if start else ())]
    for bag in bags:
        with suppress(HpomdpError, OSError):  # it is named when it is read
            inputs += bag_files(bag)
    refuse_overwriting(inputs, outputs)
    for path in outputs:
        if path.is_dir() or not path.resolve().parent.is_dir():
            cause = "it is a folder" if path.is_dir() else "there is no such folder"
            raise HpomdpError(f"cannot write {path}: {cause}")


def _check_heard(wiring: Wiring, recordings: Sequence[Recording]) -> None:
    for name, topic in wiring.reading_topics.items():
        if not any(name in recording.channels for recording in recordings):
            raise HpomdpError(f"no bag has readings of the sensor {name!r} on the topic {topic}")
