"""Table models beside hmmlearn and dynamax, and how time grows with steps and leaves.

Name the parts to run, or none for all. Every library gets one thread and the same model and data.
Times are the least CPU time of several runs, after a first that compiles.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import logging
import tempfile
from importlib.util import find_spec
from itertools import product
from pathlib import Path

import numpy as np
import yaml
from breadth import corridors
from hmmlearn.hmm import CategoricalHMM, GaussianHMM
from measuring import heading, least_seconds, options, row, timed

from hpomdp_localizer import Model, load_model
from hpomdp_localizer.inference.filtering import Filter
from hpomdp_localizer.model.categorical import Categorical
from hpomdp_localizer.model.gaussian import Gaussian
from hpomdp_localizer.tables.submodel import SubModel
from hpomdp_localizer.tables.table import Table, exit_table

STEPS = 10_000
EM_ITERATIONS = 5
SYMBOLS = 8
SENSORS = {  # the form, and the channels
    "symbols": ("symbols", 1),
    "diagonal, 1": ("diagonal", 1),
    "diagonal, 12": ("diagonal", 12),
    "full, 2": ("full", 2),
    "full, 12": ("full", 12),
}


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


def twins(states, form, channels):
    """A flat model, and a function that makes the same one in hmmlearn."""
    rng, model = np.random.default_rng(0), flat_model(states, channels)
    (sensor,), transitions = model.sensors.values(), model.flattened()[0].toarray()
    if form == "symbols":
        sensor = Categorical(tuple(range(SYMBOLS)), rng.dirichlet(np.ones(SYMBOLS), states))
    elif form == "full":
        sensor = Gaussian(sensor.means, sensor.matrices + 0.2, "full")

    def peer():
        common = {"n_iter": EM_ITERATIONS, "tol": -np.inf, "implementation": "scaling"}
        if form == "symbols":
            made = CategoricalHMM(states, init_params="", **common)
            made.emissionprob_ = sensor.probabilities
        else:
            made = GaussianHMM(states, form[:4], init_params="", **common)
            made.means_, made.covars_ = sensor.means, sensor.covariances
        made.startprob_, made.transmat_ = model.start.dense(), transitions
        return made

    return Model.flat(transitions, sensor), peer


def speed_ups(model, peer, readings, lengths):
    """hmmlearn's time over ours for each call, from the same array to the result."""
    given, learning = {"lengths": lengths}, {"iterations": EM_ITERATIONS, "tolerance": 0}
    pairs = (
        (lambda: model.log_likelihood(readings, **given), "score"),
        (lambda: model.most_likely_path(readings, **given).leaves, "decode"),
        (lambda: model.smooth(readings, **given).leaves, "predict_proba"),
        (lambda: model.fit(readings, **given, **learning), "fit"),
    )
    for own, name in pairs:

        def call(name=name):
            return getattr(peer(), name)(readings, lengths)

        other = timed(call)[1]
        other = other if other > 1 else min(other, least_seconds(call, 0.1))
        yield other / least_seconds(own, 0.1)


def shapes():
    calls = "Score", "Best path", "Smoothing", "EM"
    heading("States", "Sensor, channels", "Steps", *(f"{call}: long, short" for call in calls))
    sizes = {3: 200_000, 10: 50_000, 40: 20_000, 200: 10_000}
    for (states, steps), sensor in product(sizes.items(), SENSORS):
        model, peer = twins(states, *SENSORS[sensor])
        readings = np.reshape(model.sample(steps, seed=0).observations, (steps, -1))
        readings = readings.astype(int) if sensor == "symbols" else readings
        long = speed_ups(model, peer, readings, [steps])
        short = speed_ups(model, peer, readings[:STEPS], [10] * (STEPS // 10))
        cells = (f"{one:.1f}, {many:.0f}" for one, many in zip(long, short, strict=True))
        row(states, sensor, f"{steps:,}", *cells)


def iteration():
    peers = [hmmlearn, dynamax] if find_spec("dynamax") else [hmmlearn]
    heading(
        f"Model, {STEPS:,} steps", "Ours, ms", "hmmlearn", "dynamax", "Times faster than the best"
    )
    for states, channels in (10, 1), (40, 4), (235, 35):
        compare(f"{states} states x {channels} channels", flat_model(states, channels), peers)
    compare("10 x 10 x 10 leaves x 4 channels", hierarchy(), [hmmlearn])


def growth():
    heading("Steps", "40 states, us a step", "1,000 leaves, us a step")
    for steps in 1_000, 10_000, 100_000:
        models = flat_model(40, 4), hierarchy()
        times = [ours(model, model.sample(steps, seed=0).observations) for model in models]
        row(f"{steps:,}", *(f"{1e6 * one / steps:.2f}" for one in times))

    heading("Corridors x cells", "Loading, s", "A filter step, ms")
    for count, length in (100, 100), (1_000, 100), (10_000, 10):
        loading, step = filter_step(count, length)
        row(f"{count:,} x {length}", f"{loading:.2f}", f"{1e3 * step:.3f}")


def main():
    parts = {part.__name__: part for part in (shapes, iteration, growth)}
    parser = options(__doc__, needs_data=False)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # JAX has no setting for its threads
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    for name in parser.parse_args().parts or parts:
        parts[name]()


if __name__ == "__main__":
    main()
