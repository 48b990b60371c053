"""One step of a hierarchical model, as a sparse network that probability flows through.

Probability starts in the old leaves, *rises* through the exits of the levels that finish, *crosses*
by one horizontal arc, and *descends* through entries to the new leaves. Junctions between the arcs
gather it, so a sub-model with m exits and n entries costs m + n arcs and not m * n. The depth at
which a route crosses says which finish flags are on.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from hpomdp_localizer.arrays import Floats, Ints

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# The stages of a step, in order. RESTART is a crossing above the top level, when the whole model
# has finished. Crossing at depth d is stage CROSS + d. The last stage is the descent.
RISE, RESTART, CROSS = 0, 1, 2
_DENSE = 0.1  # a matrix beats a list of arcs once this share of it is filled


@dataclass(frozen=True, eq=False)
class Network:
    """Arcs in order of action and stage, each after all the arcs into its source.

    The nodes are the old leaves, then the new leaves, then the junctions. The weights of the arcs
    out of a node sum to 1.
    """

    n_leaves: int
    n_nodes: int
    sources: Ints  # (arcs,)
    targets: Ints  # (arcs,)
    factors: Ints  # (2, arcs) the parameters whose product, times `scales`, is an arc's weight
    scales: Floats  # (arcs,)
    stages: Ints  # (actions, stages + 1) where each stage's arcs begin, and where the last ends

    @property
    def descent(self) -> int:
        """The number of the last stage."""
        return self.stages.shape[1] - 2

    def weights(self, parameters: Floats) -> Floats:
        """(arcs,) the probability of each arc."""
        return parameters[self.factors[0]] * parameters[self.factors[1]] * self.scales

    def counts(self, flows: Floats, n_parameters: int) -> Floats:
        """(parameters,) how often each was used, from how often each arc was."""
        counts = np.zeros(n_parameters)
        for factor in self.factors:
            np.add.at(counts, factor, flows)
        return counts

    def flattened(self, weights: Floats) -> list[csr_array]:
        """For each action, P(new leaf | old leaf), with the finish flags summed out."""
        from scipy.sparse import csr_array

        size, matrices = self.n_leaves, []
        for first, last in self.stages[:, [0, -1]]:
            ends = self.sources[first:last], self.targets[first:last]
            arcs = csr_array((weights[first:last], ends), shape=(self.n_nodes, self.n_nodes))
            reached, matrix = arcs[:size], csr_array((size, size))
            while reached.nnz:
                reached, matrix = reached @ arcs, matrix + reached[:, size : 2 * size]
            matrices.append(matrix)
        return matrices

    @cached_property
    def matrix_positions(self) -> Ints | None:
        """Each arc's place in flat (actions, leaves, leaves) matrices, if those would be faster."""
        n_actions, size = len(self.stages), self.n_leaves
        if self.n_nodes > 2 * size or self.descent > CROSS + 1:
            return None
        if len(self.sources) < _DENSE * n_actions * size**2:
            return None
        actions = np.repeat(np.arange(n_actions), self.stages[:, -1] - self.stages[:, 0])
        return (actions * size + self.sources) * size + self.targets - size
