from dataclasses import replace

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from hpomdp_localizer.geometry import Pose
from hpomdp_localizer.maps.building import NamedPlace
from hpomdp_localizer.maps.places.floor import divide_floor
from hpomdp_localizer.sim.plan import Plan, enclosure, wall
from hpomdp_localizer.views.places import draw_floor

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
