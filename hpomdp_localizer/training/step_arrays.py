"""A grid model's steps as plain arrays, and back."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.grid.motion import Motion
from hpomdp_localizer.grid.steps import Step
from hpomdp_localizer.grid.view import View
from hpomdp_localizer.training.subject import Arrays


def pack_steps(steps: Sequence[Step]) -> Arrays:
    """Each part that only some steps have comes with their numbers, under `at/<its name>`."""
    parts: dict[str, dict[int, Any]] = {}
    for at, step in enumerate(steps):
        values: dict[str, Any] = {f"readings/{n}": v for n, v in (step.readings or {}).items()}
        if step.motion:
            values["motions"] = (*step.motion.change, step.motion.travelled, step.motion.turned)
        if step.view:
            values["views"] = len(step.view.rays), step.view.weight
        if step.cue is not None:
            values["cues"] = step.cue
        for name, value in values.items():
            parts.setdefault(name, {})[at] = value
    arrays = {"waited": np.array([step.waited for step in steps])}
    for name, values_at in parts.items():
        arrays[name] = np.array(list(values_at.values()), float)
        arrays[f"at/{name}"] = np.array(list(values_at))
    if "views" in parts:
        arrays["rays"] = np.concatenate([step.view.rays for step in steps if step.view])
    return arrays


def unpack_steps(arrays: Arrays) -> list[Step]:
    """The inverse of `pack_steps`."""
    parts = {
        name: dict(zip(arrays[f"at/{name}"].tolist(), values, strict=True))
        for name, values in arrays.items()
        if f"at/{name}" in arrays
    }
    motions, views, cues = (parts.pop(name, {}) for name in ("motions", "views", "cues"))
    steps, ray = [], 0
    for at, waited in enumerate(arrays["waited"].tolist()):
        motion = view = None
        if at in motions:
            x, y, yaw, travelled, turned = motions[at].tolist()
            motion = Motion(Pose(x, y, yaw), travelled, turned)
        if at in views:
            count, weight = views[at].tolist()
            view, ray = View(arrays["rays"][ray : ray + int(count)], weight), ray + int(count)
        readings = {
            name.partition("/")[2]: heard[at] for name, heard in parts.items() if at in heard
        }
        steps.append(Step(motion, view, readings or None, cues.get(at), waited))
    return steps
