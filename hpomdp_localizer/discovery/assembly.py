"""Building a hierarchical model that moves exactly as a flat one does.

An arc between two leaves of one sub-model is horizontal. Any other is a link of the lowest
sub-model that holds both ends, so where the robot arrives depends on where it left.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from hpomdp_localizer.arrays import Floats, Ints
from hpomdp_localizer.discovery.estimation import start_table, transitions_from
from hpomdp_localizer.model.emission import Emission
from hpomdp_localizer.tables.model import Model
from hpomdp_localizer.tables.submodel import Link, SubModel
from hpomdp_localizer.tables.table import Table


@dataclass(frozen=True, eq=False)
class FlatCounts:
    """A flat model whose leaves have paths, such as "place_2/5"."""

    paths: Sequence[str]  # (leaves,)
    counts: Floats  # (actions, leaves, leaves) of arcs
    starts: Floats  # (leaves,) counts
    sensors: Mapping[str, Emission]
    densities: Mapping[str, Ints]  # (leaves,) for each sensor
    actions: tuple[str, ...]
    twins: Mapping[str, str] = field(default_factory=dict)  # the place that each is tied to


def assemble(plan: FlatCounts) -> Model:
    """The hierarchy that the paths spell. Twins, with leaves named alike, share a sub-model."""
    root = _Builder(plan).part("", np.arange(len(plan.paths)))
    model = Model(root, dict(plan.sensors), plan.actions)
    leaves = {path: leaf for leaf, path in enumerate(plan.paths)}
    return replace(model, start=start_table(plan.starts[[leaves[path] for path in model.states]]))


class _Builder:
    def __init__(self, plan: FlatCounts):
        self._plan = plan
        self._leaves = {path: leaf for leaf, path in enumerate(plan.paths)}
        self._moves = transitions_from(plan.counts)
        self._built: dict[str, SubModel] = {}

    def part(self, prefix: str, leaves: Ints) -> SubModel:
        """The sub-model of `leaves`, whose paths all begin with `prefix`."""
        members: dict[str, list[int]] = defaultdict(list)
        for leaf in leaves.tolist():
            members[self._plan.paths[leaf].removeprefix(prefix).partition("/")[0]].append(leaf)
        own = np.array([self._leaves.get(prefix + name, -1) for name in members])
        callers = {
            name: np.array(members[name]) for name in members if prefix + name not in self._leaves
        }
        groups = [*callers.values(), own[own >= 0]]
        return SubModel(
            tuple(members),
            self._horizontal(prefix, list(members)),
            entry=replace(Table.uniform(1, len(members)), fixed=True),  # links name their arrivals
            children={name: self._child(prefix + name, within) for name, within in callers.items()},
            emits={
                name: np.where(own >= 0, d[own], -1) for name, d in self._plan.densities.items()
            },
            links=tuple(link for group in groups for link in self._links(prefix, group, leaves)),
        )

    def _child(self, path: str, leaves: Ints) -> SubModel:
        original = self._plan.twins.get(path, path)
        if original not in self._built:
            self._built[original] = self.part(f"{path}/", leaves)
        return self._built[original]

    def _horizontal(self, prefix: str, names: list[str]) -> Table:
        twins, place = self._plan.twins, prefix[:-1]
        alike = [f"{other}/" for other in twins if twins[other] == twins.get(place)] or [prefix]
        counts = np.zeros((len(self._moves), len(names), len(names)))
        for other in alike:
            own = np.array([self._leaves.get(other + name, -1) for name in names])
            counts += self._plan.counts[:, own[:, None], own] * np.outer(own >= 0, own >= 0)
        return Table.from_dense(transitions_from(counts))

    def _links(self, prefix: str, group: Ints, leaves: Ints) -> Iterator[Link]:
        """The arcs from `group` to the rest of `leaves`."""
        rest = np.setdiff1d(leaves, group)
        paths = self._plan.paths
        for action, moves in zip(self._plan.actions or [None], self._moves, strict=True):
            for source in group[moves[group[:, None], rest].any(axis=1)]:
                arrivals = rest[moves[source, rest] > 0]
                chances = np.r_[moves[source, group].sum(), moves[source, arrivals]]
                names = tuple(paths[leaf].removeprefix(prefix) for leaf in arrivals)
                table = Table.from_dense(chances / chances.sum())
                yield Link(paths[source].removeprefix(prefix), names, table, action)


def placed(model: Model, poses: Floats, spreads: Floats) -> Model:
    """The model with (leaves, 3) poses and (leaves,) spreads, in metres."""

    def place(part: SubModel, first: int) -> SubModel:
        sizes = np.array(
            [part.children[s].n_leaves if s in part.children else 1 for s in part.states]
        )
        firsts = first + sizes.cumsum() - sizes
        is_leaf = np.array([state not in part.children for state in part.states])
        return replace(
            part,
            children={s: place(child, firsts[part.index[s]]) for s, child in part.children.items()},
            poses=np.where(is_leaf[:, None], poses[firsts], np.nan),
            spreads=np.where(is_leaf, spreads[firsts], np.nan),
        )

    return replace(model, root=place(model.root, 0))
