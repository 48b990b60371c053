"""Summing the finish flags out of a network, for drawing it or for other HMM libraries."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.tables.network import Network

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def flatten(network: Network, weights: Floats) -> list[csr_array]:
    """For each action, P(new leaf | old leaf)."""
    from scipy.sparse import csr_array

    size, matrices = network.n_leaves, []
    for first, last in network.stages[:, [0, -1]]:
        ends = network.sources[first:last], network.targets[first:last]
        arcs = csr_array((weights[first:last], ends), shape=(network.n_nodes, network.n_nodes))
        reached, matrix = arcs[:size], csr_array((size, size))
        while reached.nnz:
            reached, matrix = reached @ arcs, matrix + reached[:, size : 2 * size]
        matrices.append(matrix)
    return matrices
