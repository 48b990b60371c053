"""One EM iteration beside hmmlearn and dynamax, and how time grows with steps and leaves.

Run as `python benchmarks/em.py`. Every library gets one thread and the same model and data.
Times are the least CPU time of several runs, after a first that compiles.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import logging
import tempfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import yaml
from breadth import corridors
from hmmlearn.hmm import GaussianHMM
from measuring import heading, least_seconds, options, row, timed

from hpomdp_localizer import Model, load_model
from hpomdp_localizer.inference.filtering import Filter
from hpomdp_localizer.model.gaussian import Gaussian
from hpomdp_localizer.tables.submodel import SubModel
from hpomdp_localizer.tables.table import Table, exit_table

STEPS = 10_000


def gaussians(rng, count, channels):
    """Overlapping densities, so that no library gains from beliefs that are mostly zero."""
    means = rng.normal(0, 3 / np.sqrt(channels), (count, channels))
    return Gaussian(means, rng.uniform(0.8, 1.2, (count, channels)))


def flat_model(states, channels):
    rng = np.random.default_rng(0)
    transitions = 0.8 * np.eye(states) + 0.2 * rng.dirichlet(np.ones(states), states)
    return Model.flat(transitions, gaussians(rng, states, channels))


def hierarchy(width=10, channels=4):
    """Three levels of `width` states, every table full and nothing shared."""
    rng = np.random.default_rng(0)
    names = tuple(map(str, range(width)))

    def part(finish, **contents):
        horizontal = Table.from_dense(rng.dirichlet(np.ones(width), (1, width)))
        return SubModel(names, horizontal, exit_table(np.full((1, width), finish)), **contents)

    densities = iter(np.arange(width**3).reshape(-1, width))
    floors = {
        floor: part(0.1, children={name: part(0.1, emits={"x": next(densities)}) for name in names})
        for floor in names
    }
    return Model(part(0, children=floors), {"x": gaussians(rng, width**3, channels)})


def ours(model, readings):
    return least_seconds(lambda: model.maximize(model.expect(model.steps(readings))[0]).operator)


def hmmlearn(model, readings):
    (sensor,) = model.sensors.values()
    transitions = model.flattened()[0].toarray()

    def iterate():
        peer = GaussianHMM(model.n_states, n_iter=1, init_params="", implementation="scaling")
        peer.startprob_, peer.transmat_ = model.start.dense(), transitions
        peer.means_, peer.covars_ = sensor.means, sensor.covariances
        return peer.fit(readings)

    return least_seconds(iterate)


def dynamax(model, readings):
    """Its E-step and M-step compiled as one function, in its default single precision."""
    import jax
    import jax.numpy as jnp
    from dynamax.hidden_markov_model import DiagonalGaussianHMM

    (sensor,) = model.sensors.values()
    peer = DiagonalGaussianHMM(model.n_states, sensor.channels)
    parameters, properties = peer.initialize(
        initial_probs=jnp.array(model.start.dense()),
        transition_matrix=jnp.array(model.flattened()[0].toarray()),
        emission_means=jnp.array(sensor.means),
        emission_scale_diags=jnp.sqrt(sensor.covariances),
    )
    state = peer.initialize_m_step_state(parameters, properties)

    @jax.jit
    def iterate(parameters, batch):
        statistics, _ = jax.vmap(lambda sequence: peer.e_step(parameters, sequence))(batch)
        return peer.m_step(parameters, properties, statistics, state)[0]

    batch = jnp.array(readings)[None]
    return least_seconds(lambda: jax.block_until_ready(iterate(parameters, batch)))


def compare(label, model, peers):
    readings = model.sample(STEPS, seed=0).observations
    own, others = ours(model, readings), {peer: peer(model, readings) for peer in peers}
    cells = [f"{1e3 * others[peer]:.1f}" if peer in others else "" for peer in (hmmlearn, dynamax)]
    row(label, f"{1e3 * own:.2f}", *cells, f"{min(others.values()) / own:.1f}")


def filter_step(count, length):
    """Seconds to load a row of corridors, and for one live filter step over all of them."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "corridors.yaml")
        path.write_text(yaml.safe_dump(corridors(count, length)))
        model, loading = timed(load_model, path)
    running = Filter(model.operator, model.start.dense())

    def drive():
        for _ in range(20):
            running.advance(model.step("right", "plain"))

    return loading, least_seconds(drive) / 20


def main():
    options(__doc__, needs_data=False).parse_args()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # JAX has no setting for its threads
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    peers = [hmmlearn, dynamax] if find_spec("dynamax") else [hmmlearn]
    heading(
        f"Model, {STEPS:,} steps", "Ours, ms", "hmmlearn", "dynamax", "Times faster than the best"
    )
    for states, channels in (10, 1), (40, 4), (235, 35):
        compare(f"{states} states x {channels} channels", flat_model(states, channels), peers)
    compare("10 x 10 x 10 leaves x 4 channels", hierarchy(), [hmmlearn])

    heading("Steps", "40 states, us a step", "1,000 leaves, us a step")
    for steps in 1_000, 10_000, 100_000:
        models = flat_model(40, 4), hierarchy()
        times = [ours(model, model.sample(steps, seed=0).observations) for model in models]
        row(f"{steps:,}", *(f"{1e6 * one / steps:.2f}" for one in times))

    heading("Corridors x cells", "Loading, s", "A filter step, ms")
    for count, length in (100, 100), (1_000, 100), (10_000, 10):
        loading, step = filter_step(count, length)
        row(f"{count:,} x {length}", f"{loading:.2f}", f"{1e3 * step:.3f}")


if __name__ == "__main__":
    main()
