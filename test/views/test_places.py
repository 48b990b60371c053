from dataclasses import replace
from itertools import combinations

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text

from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.maps.building import NamedPlace
from hpomdp_localizer.maps.places.floor import divide_floor
from hpomdp_localizer.sim.plan import Plan, enclosure, wall
from hpomdp_localizer.views.places import draw_floor, draw_grid

TWO_ROOMS = Plan((*enclosure(8, 4), *wall(3, 0, 3, 4, 2))).draw()


def drawn(floor, **options):
    canvas = FigureCanvasAgg(Figure())
    axes = canvas.figure.add_subplot()
    draw_floor(axes, floor, **options)
    canvas.draw()
    return axes, np.asarray(canvas.buffer_rgba())[::-1, :, :3]


def test_a_turned_map_is_drawn_in_the_map_frame():
    frame = Pose(10, -4, 0.6)
    floor = divide_floor("ground", replace(TWO_ROOMS, origin=frame.compose(TWO_ROOMS.origin)))
    axes, image = drawn(floor, names=False)
    points = axes.transData.transform(frame.apply(np.array([(1, 1), (2, 3), (7, 3), (3, 0.7)])))
    west, also_west, east, between = (tuple(image[y, x]) for x, y in points.astype(int))
    assert west == also_west != east
    assert max(between) < 100 < min(max(west), max(east))


def test_a_name_is_drawn_as_typed():
    name = r"$\no_such_symbol$"
    axes, _ = drawn(divide_floor("ground", TWO_ROOMS, [NamedPlace(name, ((1, 1),))]))
    assert name in [text.get_text() for text in axes.texts]


def test_names_are_never_printed_over_each_other():
    walls = [box for x in range(2, 16, 2) for box in wall(x, 0, x, 3, 1.5)]
    named = [NamedPlace(f"a_rather_long_name_{x}", ((x, 1),)) for x in range(1, 16, 2)]
    axes, _ = drawn(divide_floor("ground", Plan((*enclosure(16, 3), *walls)).draw(), named))
    boxes = [Text.get_window_extent(text) for text in axes.texts if text.get_visible()]
    assert len(boxes) == len(named)
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))


def test_the_grid_is_ruled_in_round_metres():
    axes, _ = drawn(divide_floor("ground", TWO_ROOMS))
    draw_grid(axes, metres_an_inch=3.0)
    assert set(np.diff(axes.get_xticks())) == {2.0}
    assert np.diff(axes.get_yticks(minor=True)).min() == 0.5
