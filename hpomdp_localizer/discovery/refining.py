"""Splitting the states and places of a given model, keeping its names and what it knew."""

from __future__ import annotations

from dataclasses import replace
from itertools import count, cycle

import numpy as np

from hpomdp_localizer.arrays import Floats, Ints
from hpomdp_localizer.discovery.assembly import Blueprint, assemble, placed
from hpomdp_localizer.discovery.estimation import arc_counts, path_of, renumbered
from hpomdp_localizer.discovery.places import separate_look_alikes
from hpomdp_localizer.discovery.sequences import Sequences
from hpomdp_localizer.discovery.stacs import MAX_STATES
from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.tables.model import Model

_PRIOR_VISITS = 0.1  # what the given model's tables and densities count for, in each leaf


class Refinement:
    """Starts a search from a given model, and makes a model like it of the search's result."""

    def __init__(self, initial: Model, data: Sequences, rng: np.random.Generator):
        if initial.n_states > MAX_STATES:
            raise HpomdpError(
                f"the model has {initial.n_states} leaves; splitting takes {MAX_STATES}"
            )
        self._initial, self._data = initial, data
        # The data may well be impossible under a model that merges two places.
        lenient = replace(initial, carried_off=max(initial.carried_off, 1 / (len(data) + 1)))
        self._leaves, score = path_of(lenient, data.steps_for(initial))
        if not np.isfinite(score):
            raise HpomdpError("the data hold a reading that no state of the model can give")
        self._places = np.array([path.rpartition("/")[0] or path for path in initial.states])
        headings = [f"/{heading}" for heading in initial.headings] or [""]
        self._names = [path + heading for path, heading in zip(initial.states, cycle(headings))]
        self._copies = separate_look_alikes(data, self._leaves, renumbered(self._places), rng)
        self.path = renumbered(self._leaves + initial.n_states * self._copies)

    def model(self, path: Ints) -> Model:
        """The given model with a leaf for each state of `path`, and every leaf that it skips."""
        initial, size = self._initial, self._initial.n_states
        labels = self._leaves + size * self._copies
        majorities = [
            np.bincount(labels[path == state]).argmax() for state in range(path.max() + 1)
        ]
        labels = np.r_[majorities, np.setdiff1d(np.arange(size), majorities)]
        copies, origins = np.divmod(labels, size)
        paths, split_off = self._paths(origins, copies)

        counts = _PRIOR_VISITS * _transitions(initial)[:, origins[:, None], origins]
        counts /= np.bincount(origins)[origins]
        counts[:, : len(majorities), : len(majorities)] += arc_counts(self._data, path)
        starts = initial.start.dense()[origins] / np.bincount(origins)[origins]
        sensors, densities = {}, {}
        for name, sensor in initial.sensors.items():
            shared = initial.densities[name][origins]
            densities[name] = np.where(split_off, len(sensor) + split_off.cumsum() - 1, shared)
            taken = np.r_[: len(sensor), shared[split_off]]
            sensors[name] = sensor.take(taken).with_prior(_PRIOR_VISITS)
            if name in self._data.readings:
                weights = np.eye(len(taken))[densities[name][path]]
                sensors[name] = sensors[name].maximize(
                    sensors[name].collect(self._data.readings[name], weights)
                )

        model = assemble(Blueprint(paths, counts, starts, sensors, densities, initial.actions))
        order = origins[[paths.index(path) for path in model.states]]
        model = placed(
            model, initial.poses[order], initial.spreads[order], initial.elevations[order]
        )
        levels = (*initial.levels, *["heading"] * bool(initial.headings))
        return replace(model, levels=levels, robot=initial.robot)

    def _paths(self, origins: Ints, copies: Ints) -> tuple[list[str], np.ndarray]:
        """Each leaf's path, and whether it is a further leaf split from one that is named already."""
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
