"""The likelihood of a view, at a pose and over a leaf's window.

A ray ends on the mapped surface, with Student-t noise; or is cut short by something that the map
lacks; or passes something that the map has and the building no longer does. Which of the three
is hidden, and a Markov chain along the scan, for one person or one door covers many rays.
docs/model.md gives the equations.
"""

from __future__ import annotations

import math

import numpy as np

from hpomdp_localizer.arrays import Bytes, Floats, Ints
from hpomdp_localizer.files.kernels import kernel
from hpomdp_localizer.grid.compiling import RangeLookup
from hpomdp_localizer.grid.lattice import (
    CELL_SIZE,
    HEADING_STEP,
    HEADINGS,
    WINDOW,
    Lattice,
    cell_under,
)
from hpomdp_localizer.grid.least_squares import Triple, gauss_newton
from hpomdp_localizer.grid.likelihood_field import (
    MISS,
    SHARPNESS,
    SURROUNDING,
    UNKNOWN,
    WEIGHT,
    field_of,
    measure,
    new_probe,
    normal_equations,
    read_overshoots,
)
from hpomdp_localizer.grid.view import BEARING, RANGE, RETURNED, Rays

DROPOUT = 0.03  # the probability of no return from a surface within reach
CLUTTER_RANGE = 2.0  # metres: the mean range of a ray that is cut short
RUN_WIDTH = 0.25  # radians: the mean width of a run of rays in one hidden state
GONE = 0.1  # the share of rays that pass something which is no longer there
GONE_DENSITY = 0.1  # a metre, of where such a ray ends
STRAY_DENSITY = 0.03  # a metre, of a ray that ends on something unmapped, however far away
PASSING_DENSITY = 1.0  # a metre, of a ray that ends among things that come and go
GONE_UNSEEN = 0.2  # the probability that a ray which passes something finds nothing
PAST = 0.15  # metres beyond the longest expected range at which a ray has passed something

# Metres by which a ray may miss and still pull at each iteration of a fit, down to twice its noise.
PULLS = (0.25, 0.15, 0.09)
HEADING_LEEWAY = 2.5 * HEADING_STEP  # how far a leaf's fit may turn from where it starts

_PEAK = 2 / (math.pi * math.sqrt(3))  # of Student's t with three degrees of freedom


@kernel
def compare(
    rays: Rays, lattice: Lattice, lookup: RangeLookup, floor: int, pose: Triple
) -> tuple[Floats, Floats]:
    """How the rays from `pose` differ from the map: their measured probe, and their overshoots."""
    (probe, pixels), overshoots = new_probe(rays), np.empty(len(rays))
    measure(probe, pixels, field_of(lookup, floor), pose)
    cell = cell_under(lattice.cell_at, floor, pose[0], pose[1])
    read_overshoots(rays, lookup, floor, cell, pose[2], overshoots)
    return probe, overshoots


@kernel(fastmath=True)
def _clutter_chain(rays: Rays) -> Floats:
    """(rays, 2) how likely each ray shares its neighbour's state, and its density if cut short."""
    chain = np.zeros((len(rays), 2))
    for ray in range(len(rays)):
        if ray:
            gap = (rays[ray, BEARING] - rays[ray - 1, BEARING]) % math.tau
            chain[ray, 0] = math.exp(-gap / RUN_WIDTH)
        chain[ray, 1] = math.exp(-rays[ray, RANGE] / CLUTTER_RANGE) / CLUTTER_RANGE
    return chain


@kernel(fastmath=True, error_model="numpy")
def _log_density(
    rays: Rays, chain: Floats, probe: Floats, overshoots: Floats, noise: float, clutter: float
) -> float:
    """The forward algorithm along the scan, over the three hidden states of a ray."""
    peak, width = _PEAK / noise, 3 * noise**2
    clear, cut, gone = 1 - clutter - GONE, clutter, GONE
    for ray in range(np.uint64(len(rays))):
        same = chain[ray, 0]
        fresh = (1 - same) * (clear + cut + gone)
        clear = same * clear + fresh * (1 - clutter - GONE)
        cut, gone = same * cut + fresh * clutter, same * gone + fresh * GONE
        passed = overshoots[ray] > PAST
        if rays[ray, RETURNED]:
            weight = probe[WEIGHT, ray]
            hit = peak * (width / (width + probe[SHARPNESS, ray] * probe[MISS, ray] ** 2)) ** 2
            surrounding = probe[SURROUNDING, ray]
            body = (1 - surrounding) * peak + (surrounding - weight) * PASSING_DENSITY
            clear *= body + weight * (hit + probe[UNKNOWN, ray] * STRAY_DENSITY)
            cut *= body + weight * (0.0 if passed else chain[ray, 1] + STRAY_DENSITY)
            gone *= body + weight * (hit / 2 + GONE_DENSITY if passed else 0.0)
        else:
            clear *= DROPOUT if passed else 1.0
            cut *= DROPOUT
            gone *= GONE_UNSEEN
    return math.log(clear + cut + gone)


@kernel
def log_density(
    rays: Rays, probe: Floats, overshoots: Floats, noise: float, clutter: float
) -> float:
    """log p(rays | the pose at which `compare` saw them), summed over their hidden states."""
    return _log_density(rays, _clutter_chain(rays), probe, overshoots, noise, clutter)


@kernel(fastmath=True, error_model="numpy")
def fitted_log_densities(
    leaves: Ints,
    rays: Rays,
    noises: Floats,
    clutters: Floats,
    lattice: Lattice,
    lookup: RangeLookup,
) -> Floats:
    """log p(rays | the pose near each leaf that fits them best), whatever the lattice."""
    (cell_at, sites, places), result = lattice, np.empty(len(leaves))
    known = np.diag(np.array([CELL_SIZE**-2, CELL_SIZE**-2, HEADING_LEEWAY**-2]))
    (probe, pixels), chain, overshoots = new_probe(rays), _clutter_chain(rays), np.empty(len(rays))
    for at in range(len(leaves)):
        cell = leaves[at] // HEADINGS
        floor, noise, clutter = sites[cell, 0], noises[places[cell]], clutters[places[cell]]
        x, y = (sites[cell, 2] + 0.5) * CELL_SIZE, (sites[cell, 1] + 0.5) * CELL_SIZE
        pose, field = (x, y, leaves[at] % HEADINGS * HEADING_STEP), field_of(lookup, floor)
        measure(probe, pixels, field, pose)
        for pull in PULLS + PULLS[-1:] + PULLS[-1:]:
            equations, _ = normal_equations(probe, max(pull, 2 * noise), 1 / (len(rays) * noise**2))
            pose, _ = gauss_newton(equations, pose, pose, known)
            measure(probe, pixels, field, pose)
        reached = cell_under(cell_at, floor, pose[0], pose[1])
        read_overshoots(rays, lookup, floor, cell if reached < 0 else reached, pose[2], overshoots)
        result[at] = _log_density(rays, chain, probe, overshoots, noise, clutter)
    return result


@kernel(fastmath=True, error_model="numpy")
def log_likelihoods(
    leaves: Ints,
    seeds: Bytes,
    rays: Rays,
    weight: float,
    noises: Floats,
    clutters: Floats,
    lattice: Lattice,
    lookup: RangeLookup,
) -> Floats:
    """log p(view | leaf): the density of the rays over the leaf's window, by Laplace's method.

    Consecutive leaves of one cell with the same seed heading share a fit. `noises` and `clutters`
    have a value for each state of the hierarchy.
    """
    cell_at, sites, places = lattice
    window, heading_window = (WINDOW * CELL_SIZE) ** -2, (WINDOW * HEADING_STEP) ** 2
    known, result = np.zeros((3, 3)), np.empty(len(leaves))
    known[0, 0], known[1, 1], known[2, 2] = window, window, HEADING_LEEWAY**-2
    (probe, pixels), chain = new_probe(rays), _clutter_chain(rays)
    overshoots, pose = np.empty(len(rays)), (0.0, 0.0, 0.0)
    peak = heading_information = 0.0
    for at in range(len(leaves)):
        cell = leaves[at] // HEADINGS
        if at == 0 or seeds[at] != seeds[at - 1] or cell != leaves[at - 1] // HEADINGS:
            floor, noise, clutter = sites[cell, 0], noises[places[cell]], clutters[places[cell]]
            field = field_of(lookup, floor)
            x, y = (sites[cell, 2] + 0.5) * CELL_SIZE, (sites[cell, 1] + 0.5) * CELL_SIZE
            pose = centre = (x, y, seeds[at] * HEADING_STEP)
            measure(probe, pixels, field, pose)
            for pull in PULLS:
                equations, _ = normal_equations(probe, max(pull, 2 * noise), weight / noise**2)
                pose, _ = gauss_newton(equations, pose, centre, known)
                measure(probe, pixels, field, pose)

            reached = cell_under(cell_at, floor, pose[0], pose[1])
            read_overshoots(
                rays, lookup, floor, cell if reached < 0 else reached, pose[2], overshoots
            )
            peak = weight * _log_density(rays, chain, probe, overshoots, noise, clutter)

            # Integrate out the position; `held` is what the rays then know of the heading.
            xx, xy, xt, yy, yt, tt = equations[:6]
            xx, yy = xx + window, yy + window
            determinant = xx * yy - xy * xy
            held = tt - (yy * xt**2 - 2 * xy * xt * yt + xx * yt**2) / determinant
            narrowing = 1 + max(held, 0.0) * heading_window
            heading_information = max(held, 0.0) / narrowing
            peak -= 0.5 * window * ((pose[0] - x) ** 2 + (pose[1] - y) ** 2)
            peak -= 0.5 * math.log(narrowing * determinant / window**2)
        turned = leaves[at] % HEADINGS * HEADING_STEP - pose[2]
        result[at] = peak - 0.5 * heading_information * turned**2
    return result
