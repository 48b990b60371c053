import numpy as np
import pytest
from scipy.stats import multivariate_normal, norm

from hpomdp_localizer import HpomdpError
from hpomdp_localizer.model.gaussian import FORMS, Gaussian

MEANS = np.array([[1e4, 2.0, 3.0], [1e4 + 2, -1.0, 0.0]])
MATRIX = np.array([[2.0, 0.8, 0.3], [0.8, 1.0, -0.2], [0.3, -0.2, 0.5]])
SPREADS = {
    "diagonal": np.array([[2, 1, 0.5], [1, 3, 2]]),
    "full": [MATRIX, 2 * MATRIX],
    "tied": MATRIX,
}

pytestmark = pytest.mark.filterwarnings("error")
every_form = pytest.mark.parametrize("form", FORMS)


def with_gaps(sensor, count):
    """Readings of both densities in turn, with a third of the values missing; and their weights."""
    rng, densities = np.random.default_rng(0), np.arange(count) % 2
    readings = sensor.sample(densities, rng)
    return np.where(rng.random(readings.shape) < 1 / 3, np.nan, readings), np.eye(2)[densities]


@every_form
def test_missing_channels_are_marginalised(form):
    sensor = Gaussian(MEANS, SPREADS[form], form)
    readings, _ = with_gaps(sensor, 60)
    for reading, logs in zip(readings, sensor.log_likelihoods(readings), strict=True):
        seen = ~np.isnan(reading)
        wanted = [
            multivariate_normal.logpdf(reading[seen], mean[seen], matrix[seen][:, seen])
            if seen.any()
            else 0
            for mean, matrix in zip(MEANS, sensor.matrices, strict=True)
        ]
        assert logs == pytest.approx(wanted)


@every_form
def test_em_with_gaps_climbs_to_the_true_densities(form):
    truth = Gaussian(MEANS, SPREADS[form], form)
    readings, weights = with_gaps(truth, 8000)
    sensor, scores = Gaussian(MEANS + 1, 3 * truth.covariances, form).with_prior(1), []
    for _ in range(12):
        scores.append((weights * sensor.log_likelihoods(readings)).sum() + sensor.log_prior)
        sensor = sensor.maximize(sensor.collect(readings, weights))
    assert np.diff(scores).min() > -1e-6
    assert sensor.means == pytest.approx(MEANS, abs=0.1)
    assert sensor.covariances == pytest.approx(truth.covariances, abs=0.25)


@every_form
def test_constant_readings_stop_at_the_floor_and_an_unseen_density_stays(form):
    sensor = Gaussian(MEANS, SPREADS[form], form, floor=np.array([0.1, 0.01, 0.02]))
    learned = sensor.maximize(sensor.collect(np.ones((9, 3)), np.tile([1.0, 0], (9, 1))))
    assert learned.matrices[0] == pytest.approx(np.diag([0.1, 0.01, 0.02]), abs=1e-6)
    assert learned.means == pytest.approx(np.array([np.ones(3), MEANS[1]]))


@every_form
def test_a_fixed_density_is_left_alone(form):
    sensor = Gaussian(MEANS, SPREADS[form], form, fixed=np.array([True, False]))
    learned = sensor.maximize(sensor.collect(*with_gaps(sensor, 50))).take(np.array([1, 0]))
    assert learned.means[1].tolist() == MEANS[0].tolist()
    assert learned.matrices[1] == pytest.approx(sensor.matrices[0])
    assert learned.means[0].tolist() != MEANS[1].tolist()


def test_wide_readings_are_scored_as_narrow_ones_are():
    rng = np.random.default_rng(0)
    sensor = Gaussian(rng.normal(size=(2, 20)), np.ones((2, 20)))
    readings, _ = with_gaps(sensor, 9)
    wanted = np.nansum(norm.logpdf(readings[:, None], sensor.means), axis=2)
    assert sensor.log_likelihoods(readings) == pytest.approx(wanted)


def test_narrow_densities_far_apart_keep_their_precision():
    sensor = Gaussian([[0.0], [1e9]], [[1.0], [1.0]])
    assert sensor.log_likelihoods(np.array([[0.5]]))[0, 0] == pytest.approx(norm.logpdf(0.5))


@pytest.mark.parametrize("values", [[[1, 2]], [[1, 2, np.inf]], ["text"], np.zeros((2, 4))])
def test_bad_readings_are_refused(values):
    with pytest.raises(HpomdpError, match="reading"):
        Gaussian(MEANS, SPREADS["diagonal"]).encode(values)


@pytest.mark.parametrize("channels", [1, 3, 20])
@pytest.mark.parametrize("gaps", [0, 0.1])
def test_many_steps_at_once_give_what_a_few_at_a_time_do(channels, gaps):
    rng = np.random.default_rng(0)
    sensor = Gaussian(rng.normal(size=(3, channels)), rng.uniform(0.5, 2, (3, channels)))
    readings, weights = rng.normal(size=(600, channels)), rng.random((600, 3))
    readings[rng.random(readings.shape) < gaps] = np.nan
    parts = list(zip(np.split(readings, 6), np.split(weights, 6), strict=True))
    logs = np.vstack([sensor.log_likelihoods(part) for part, _ in parts])
    assert sensor.log_likelihoods(readings) == pytest.approx(logs)
    assert sensor.collect(readings, weights) == pytest.approx(
        sum(sensor.collect(*p) for p in parts)
    )


@pytest.mark.parametrize("steps", [40, 600])  # the longer goes through the kernels
@pytest.mark.parametrize(
    ("form", "channels"), [("diagonal", 1), ("diagonal", 7), ("full", 1), ("tied", 1)]
)
def test_each_fast_path_gives_the_plain_densities_and_moments(form, channels, steps):
    rng = np.random.default_rng(0)
    means, variances = rng.normal(size=(2, channels)), np.full((2, channels), 2.0)
    spreads = {"diagonal": variances, "full": variances[:, :, None], "tied": variances[:1]}
    sensor = Gaussian(means, spreads[form], form)
    readings, weights = with_gaps(sensor, steps)
    wanted = np.nansum(norm.logpdf(readings[:, None], means, np.sqrt(variances)), axis=2)
    assert sensor.log_likelihoods(readings) == pytest.approx(wanted)

    learned = sensor.maximize(sensor.collect(readings, weights))
    parts = readings[::2], readings[1::2]
    assert learned.means == pytest.approx(np.nanmean(parts, axis=1))
    if form != "tied":
        assert learned.matrices.diagonal(0, 1, 2) == pytest.approx(np.nanvar(parts, axis=1))
