import numpy as np
from support.worlds import office

from hpomdp_localizer.grid.sensors.lidar import CLUTTERS, NOISES, maximize
from hpomdp_localizer.inference.tally import Tally

BUSY, NOISY, GLIMPSED, UNVISITED, KNOWN = 1, 2, 3, 4, 5


def test_a_place_gets_its_own_noise_only_where_the_data_allow():
    profiles = np.zeros((len(office().range_noise), len(NOISES) + len(CLUTTERS)))
    for place, noise, rays in ((BUSY, 0.02, 50_000), (NOISY, 0.1, 2000), (GLIMPSED, 0.1, 1)):
        scales = np.array(NOISES)
        profiles[place, : len(NOISES)] = -rays * np.log(scales / noise) ** 2
    tally, before = Tally(), office().range_noise.copy()
    tally.add(("views",), profiles)
    before[KNOWN] = 0.09
    noise = maximize(office().replace(range_noise=before), tally)["range_noise"]
    shared = noise[0]
    assert shared < 0.045 and noise[NOISY] > 0.1
    assert shared < noise[GLIMPSED] < 1.1 * shared
    assert noise[UNVISITED] == shared and noise[KNOWN] == 0.09
