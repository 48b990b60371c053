import numpy as np

from hpomdp_localizer.inference.tally import SAMPLE_SIZE, Tally


def test_sums_add_by_key_and_leave_their_terms_alone():
    one, other = Tally(), Tally()
    one.add(("hits", 0), np.array([1, 2]))
    other.add(("hits", 0), np.array([10, 20]))
    other.add(("hits", 1), np.array([5, 5]))
    other.add(("rides",), np.array([7]))
    np.testing.assert_equal(dict((one + other).of_kind("hits")), {(0,): [11, 22], (1,): [5, 5]})
    np.testing.assert_equal(one.sums, {("hits", 0): [1, 2]})


def test_a_sample_stays_bounded_and_fair_to_early_and_late_driving():
    total = Tally()
    for drive in range(10):
        part = Tally()
        part.offer("legs", np.full((SAMPLE_SIZE // 2, 1), drive))
        total += part
    shares = np.bincount(total.sample("legs")[:, 0].astype(int))
    np.testing.assert_allclose(shares, SAMPLE_SIZE / 10, rtol=0.05)
