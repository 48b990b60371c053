"""Whether a pose is right: a hidden Markov model of how its views agree with the map.

A right pose is where the map is FITTING, where things that it lacks make the view CLUTTERED, or
where a door, glass or a mirror has OPENED a wall. Driving switches between these, so misfit that
goes on is one surprise. Rarely a place has changed so much that it is UNRECOGNISED: its views are
those of a pose that is ASTRAY, and only the continuity of the way there speaks for it. A wrong pose
may start as a LOOK_ALIKE, and sooner or later goes astray.
docs/model.md gives the equations, and benchmarks/fit_integrity.py fits the rates in integrity.json.
"""

from __future__ import annotations

import json
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.files.kernels import kernel

STATES = 6
FITTING, CLUTTERED, OPENED, UNRECOGNISED, LOOK_ALIKE, ASTRAY = range(STATES)  # the last two: wrong
SURE, STILL_SURE = 100.0, 10.0  # the odds that make a robot localized, and that keep it so
RATES_FILE = Path(__file__).with_suffix(".json")
# Of each state's probability. A pose can go astray unnoticed, but does not turn into a look-alike.
_LEAST = np.array([1e-12, 1e-12, 1e-12, 0.0, 1e-100, 1e-12])


class Rates(NamedTuple):
    """The parameters of the model."""

    hinted: Floats  # (STATES,) the states' probabilities for a pose that was given
    found: Floats  # (STATES,) the same for one that a search has come up with
    switching: Floats  # (STATES, STATES) the odds, for each ray, of going from one to another
    retry: Floats  # (1,) the probability that a search's new leader is no heir to the last's misfit
    emissions: Floats  # (STATES, kinds) nats over ASTRAY, for a ray of each of `verifying.KINDS`


def _load() -> Rates:
    stored = json.loads(RATES_FILE.read_bytes())
    return Rates(*(np.array(stored[name], float) for name in Rates._fields))


RATES = _load()


@kernel(fastmath=True)
def odds(states: Floats) -> float:
    """That the pose is right."""
    return float(states[:LOOK_ALIKE].sum() / states[LOOK_ALIKE:].sum())


@kernel(fastmath=True)
def recognition(states: Floats) -> float:
    """The odds that the pose is right and that its views bear it out."""
    return float(states[:UNRECOGNISED].sum() / states[UNRECOGNISED:].sum())


@kernel(fastmath=True)
def weigh(
    states: Floats, counts: Floats, rays: float, switching: Floats, emissions: Floats
) -> Floats:
    """One step of the forward algorithm, on `rays` independent rays with these `counts`."""
    after = np.zeros(STATES)
    for state in range(STATES):
        staying = states[state] / (1 + rays * switching[state].sum())
        after[state] += staying
        for other in range(STATES):
            after[other] += staying * rays * switching[state, other]
    for state in range(STATES):
        nats = 0.0
        for kind in range(len(counts)):
            nats += emissions[state, kind] * counts[kind]
        after[state] *= math.exp(min(max(nats, -200.0), 200.0))
    total = after.sum()
    for state in range(STATES):
        after[state] = after[state] / total + _LEAST[state]
    return after


@kernel(fastmath=True)
def doubted(states: Floats, state: int, against: float) -> Floats:
    """After something that leads to the wrong `state`, and has happened at the odds `against`."""
    after = np.empty(STATES)
    for at in range(STATES):
        after[at] = (states[at] + against * (at == state)) / (1 + against)
    return after


def supported(states: Floats, ratio: float) -> Floats:
    """After evidence that is `ratio` times as likely if the pose is right."""
    after = states * np.where(np.arange(STATES) < LOOK_ALIKE, ratio, 1.0)
    return after / after.sum() + _LEAST


@kernel(fastmath=True)
def restarted(states: Floats, found: Floats, share: float) -> Floats:
    """With the probability `share`, the pose is one that a search has only just come up with."""
    after = np.empty(STATES)
    for state in range(STATES):
        after[state] = share * found[state] + (1 - share) * states[state]
    return after


@kernel(fastmath=True)
def inherited(states: Floats, found: Floats, retry: float) -> Floats:
    """For a new leader of a search, which gets none of the last one's credit but most of its debt.

    On a wrong map one look-alike follows another, and each would otherwise have a fresh chance.
    """
    return restarted(states, found, retry + (1 - retry) * min(odds(states) / odds(found), 1.0))
