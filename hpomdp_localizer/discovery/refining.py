"""Splitting the states and places of a given model, keeping its names and what it knew."""

from __future__ import annotations

import logging
from dataclasses import replace
from itertools import count, cycle

import numpy as np

from hpomdp_localizer.arrays import Floats, Ints, Mask
from hpomdp_localizer.discovery.assembly import Blueprint, assemble, placed
from hpomdp_localizer.discovery.estimation import arc_counts, fitted, path_of, renumbered
from hpomdp_localizer.discovery.places import separate_look_alikes
from hpomdp_localizer.discovery.sequences import Sequences
from hpomdp_localizer.discovery.splitting import steps_by_state
from hpomdp_localizer.discovery.stacs import MAX_STATES
from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.model.emission import Emission
from hpomdp_localizer.tables.model import Model

_log = logging.getLogger(__name__)

_PRIOR_VISITS = 1.0  # what the given model's tables and densities count for, in each leaf


class Refinement:
    """Starts a search from a given model, and makes a model like it of the search's result."""

    def __init__(self, initial: Model, data: Sequences, rng: np.random.Generator):
        if initial.n_states > MAX_STATES:
            raise HpomdpError(
                f"the model has {initial.n_states} leaves; splitting takes {MAX_STATES}"
            )
        # The data may well be impossible under a model that merges two places.
        initial = replace(initial, carried_off=max(initial.carried_off, 1 / (len(data) + 1)))
        self._initial, self._data = initial, data
        self._leaves, score = path_of(initial, data)
        if not np.isfinite(score):
            raise HpomdpError("the data hold a reading that no state of the model can give")
        self._places = np.array([path.rpartition("/")[0] or path for path in initial.states])
        headings = [f"/{heading}" for heading in initial.headings] or [""]
        self._names = [path + heading for path, heading in zip(initial.states, cycle(headings))]
        self._copies = separate_look_alikes(data, self._leaves, renumbered(self._places), rng)
        self.path = renumbered(self._leaves + initial.n_states * self._copies)

    def model(self, path: Ints) -> Model:
        """The given model with a leaf for each state of `path`, and every leaf that it skips."""
        initial = self._initial
        origins, copies, path = self._leaves_for(path)
        paths, split_off = self._paths(origins, copies)
        if len(paths) == initial.n_states:  # nothing was split, so all its ties can stay
            return initial.with_prior(_PRIOR_VISITS)
        _log.warning("the model was split, so any tied or fixed transitions are now free")
        shares = 1 / np.bincount(origins)[origins]
        counts = _PRIOR_VISITS * _transitions(initial)[:, origins[:, None], origins] * shares
        counts[:, : path.max() + 1, : path.max() + 1] += arc_counts(self._data, path)
        starts = initial.start.dense()[origins] * shares
        sensors, densities = self._sensors(origins, split_off, path)

        model = assemble(Blueprint(paths, counts, starts, sensors, densities, initial.actions))
        order = origins[[paths.index(name) for name in model.states]]
        model = placed(
            model, initial.poses[order], initial.spreads[order], initial.elevations[order]
        )
        levels = (*initial.levels, "heading") if initial.headings else initial.levels
        model = replace(model, levels=levels, carried_off=initial.carried_off, robot=initial.robot)
        return model.with_prior(_PRIOR_VISITS)

    def _leaves_for(self, path: Ints) -> tuple[Ints, Ints, Ints]:
        """Each new leaf's given leaf and copy of its place, and `path` through the new leaves.

        A state comes from the leaf that had most of its steps.
        """
        size = self._initial.n_states
        before = self._leaves + size * self._copies
        labels = [np.bincount(before[steps]).argmax() for steps in steps_by_state(path)]
        everything = np.r_[labels, np.setdiff1d(np.arange(size), labels)]
        order = everything.argsort(kind="stable")
        return everything[order] % size, everything[order] // size, order.argsort()[path]

    def _sensors(
        self, origins: Ints, split_off: Mask, path: Ints
    ) -> tuple[dict[str, Emission], dict[str, Ints]]:
        """Leaves keep the densities, and so the ties, that they had. One split off gets its own."""
        sensors, densities = {}, {}
        for name, sensor in self._initial.sensors.items():
            shared = self._initial.densities[name][origins]
            densities[name] = np.where(split_off, len(sensor) + split_off.cumsum() - 1, shared)
            sensor = sensor.take(np.r_[: len(sensor), shared[split_off]]).with_prior(_PRIOR_VISITS)
            readings = self._data.readings.get(name)
            sensors[name] = (
                sensor if readings is None else fitted(sensor, readings, densities[name][path])
            )
        return sensors, densities

    def _paths(self, origins: Ints, copies: Ints) -> tuple[list[str], Mask]:
        """Each leaf's path, and whether it was split off another that has kept the name."""
        taken = set(self._initial.hierarchy.paths)

        def fresh(name: str) -> str:
            name = next(new for number in count(2) if (new := f"{name}.{number}") not in taken)
            taken.add(name)
            return name

        renamed: dict[tuple[str, int], str] = {}
        paths, split_off = [], []
        for origin, copy in zip(origins, copies, strict=True):
            place, path = str(self._places[origin]), self._names[origin]
            if copy:
                renamed[place, copy] = renamed.get((place, copy)) or fresh(place)
                path = renamed[place, copy] + path.removeprefix(place)
            split_off.append(path in paths)
            paths.append(fresh(path) if split_off[-1] else path)
        return paths, np.array(split_off)


def _transitions(model: Model) -> Floats:
    """(actions, leaves, leaves) the model's moves, flattened."""
    return np.array([moves.toarray() for moves in replace(model, carried_off=0.0).flattened()])
