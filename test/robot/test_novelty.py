"""How much a view counts: by the surface that it shows, and once."""

import math

import numpy as np
import pytest

from hpomdp_localizer import Scan
from hpomdp_localizer.grid.view import BEARING
from hpomdp_localizer.robot.novelty import Novelty, whole_view
from hpomdp_localizer.robot.rays import rays_of

HERE = 0.0, 0.0, 0.0


def ring(metres, beams=360):
    return rays_of(Scan(np.broadcast_to(metres, beams), -3.14, math.tau / beams, 0.05, 12.0))


def worth(view):
    return 0.0 if view is None else view.weight * len(view.rays)


def test_more_beams_on_the_same_surface_count_for_no_more():
    assert worth(whole_view(ring(3.0, 3600))) == pytest.approx(worth(whole_view(ring(3.0))), 0.1)


def test_no_beam_counts_for_more_than_one_ray():
    assert 0 < worth(whole_view(ring(8.0, 8))) <= 8


def test_the_same_view_counts_for_nothing_again_even_after_a_turn():
    novelty = Novelty()
    assert worth(novelty.view(ring(3.0), HERE, 0.0)) > 10
    assert worth(novelty.view(ring(3.0), HERE, 0.0)) == 0
    assert worth(novelty.view(ring(3.0), (0.0, 0.0, 1.0), 0.0)) < 1


def test_a_surface_that_stays_in_sight_counts_for_less_and_less():
    novelty = Novelty()
    worths = [worth(novelty.view(ring(3.0), HERE, 0.7)) for _ in range(6)]
    assert worths == sorted(worths, reverse=True)
    assert 0 < worths[-1] < worths[0] / 4


def test_only_what_has_come_into_sight_is_drawn():
    novelty = Novelty()
    novelty.view(ring(2.0), HERE, 0.0)
    opened = novelty.view(ring(np.where(np.arange(360) < 90, 5.0, 2.0)), HERE, 0.0)
    assert (opened.rays[:, BEARING] < -1.5).all()
