"""Small random table models that use every feature."""

from dataclasses import replace

import numpy as np

from hpomdp_localizer.model.categorical import Categorical
from hpomdp_localizer.model.gaussian import Gaussian
from hpomdp_localizer.tables.model import Model
from hpomdp_localizer.tables.submodel import Door, Link, Orientation, SubModel
from hpomdp_localizer.tables.table import Table, exit_table

ACTIONS = ("go", "turn")
DENSITIES = 4


def random_table(rng, *shape, filled=0.6):
    weights = rng.uniform(0.2, 1, shape)
    weights *= (rng.random(shape) < filled) | (weights == weights.max(axis=-1, keepdims=True))
    return Table.from_dense(weights / weights.sum(axis=-1, keepdims=True))


def random_path(rng, part):
    name = part.states[rng.integers(len(part.states))]
    if name in part.children and rng.random() < 0.75:
        return f"{name}/{random_path(rng, part.children[name])}"
    return name


def random_part(rng, depth, headings, made):
    """Branches differ in size and depth, and some share a sub-model or only its tables."""
    if made[depth] and rng.random() < 0.4:
        part = made[depth][rng.integers(len(made[depth]))]
        return (
            part
            if rng.random() < 0.5
            else replace(part, emits=random_emits(rng, part.states, headings))
        )
    states = tuple("abc"[: rng.integers(2, 4) if depth == 1 else 2])
    below = [depth - 1, *rng.integers(depth, size=len(states) - 1)]
    children = {
        s: random_part(rng, d, headings, made) for s, d in zip(states, below, strict=True) if d
    }
    controls = rng.choice([1, len(ACTIONS), len(ACTIONS) * headings], 3).tolist()
    shape = controls[1], len(states)
    part = SubModel(
        states,
        random_table(rng, controls[0], len(states), len(states)),
        exit_table(rng.uniform(0.2, 0.8, shape) * (rng.random(shape) < 0.7)),
        random_table(rng, controls[2], len(states)),
        children,
        random_emits(rng, states, headings),
    )
    made[depth].append(with_passages(rng, part))
    return made[depth][-1]


def random_emits(rng, states, headings):
    return {
        "sign": rng.integers(DENSITIES, size=(len(states), headings)),
        "field": rng.integers(DENSITIES, size=len(states)),
    }


def with_passages(rng, part):
    doors, links = {}, []
    for target in [*part.children] * 3:
        source, action = random_path(rng, part), [None, *ACTIONS][rng.integers(3)]
        arrivals = part.children[target].states[-1], random_path(rng, part.children[target])
        if not arrivals[1].startswith(arrivals[0]):
            doors[source, target, action] = Door(
                source, target, arrivals, random_table(rng, 2), action
            )
    if part.children and rng.random() < 0.5:
        source, arrival, action = random_path(rng, part), random_path(rng, part), ACTIONS[0]
        links.append(Link(source, (arrival,), random_table(rng, 2, filled=1), action))
    return replace(part, doors=tuple(doors.values()), links=tuple(links))


def random_model(seed, depth, headings=1, carried_off=0.0):
    rng = np.random.default_rng(seed)
    root = random_part(rng, depth, headings, [[] for _ in range(depth + 1)])
    if rng.random() < 0.5:
        root = replace(root, exit=exit_table(np.zeros((1, len(root.states)))))
    sensors = {
        "sign": Categorical(("x", "y", "z"), rng.dirichlet(np.ones(3), DENSITIES)),
        "field": Gaussian(rng.normal(size=(DENSITIES, 2)), rng.uniform(0.5, 2, (DENSITIES, 2))),
    }
    orientation = None
    if headings > 1:
        turns = random_table(rng, len(ACTIONS), headings, headings)
        orientation = Orientation(
            tuple("nesw"[:headings]), tuple(map(float, range(headings))), turns
        )
    start = random_table(rng, root.n_leaves * headings, filled=0.4)
    return Model(root, sensors, ACTIONS, start, orientation=orientation, carried_off=carried_off)
