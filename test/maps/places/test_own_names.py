import pytest

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.maps.building import NamedPlace
from hpomdp_localizer.maps.places.floor import divide_floor
from hpomdp_localizer.sim.plan import Box, Plan, enclosure, wall

TWO_ROOMS = Plan((*enclosure(12, 5), *wall(5, 0, 5, 5, 2), Box(0, 4.4, 1, 5))).draw()


def named(**outlines):
    return divide_floor("ground", TWO_ROOMS, [NamedPlace(*item) for item in outlines.items()])


def rectangle(left, bottom, right, top):
    return (left, bottom), (right, bottom), (right, top), (left, top)


@pytest.mark.parametrize("point", [(2, 2), (0.5, 4.6)], ids=["on the floor", "on a cupboard"])
def test_a_point_names_its_whole_room_and_no_other(point):
    floor = named(kitchen=(point,))
    assert floor.place_at(4.5, 0.5) == "kitchen"
    assert floor.places == ("kitchen", named().place_at(8, 2))


def test_two_points_share_a_room():
    floor = named(desks=((6, 2.5),), sofas=((11, 2.5),))
    assert (floor.place_at(8, 4), floor.place_at(9, 4)) == ("desks", "sofas")


def test_a_polygon_takes_what_it_covers_and_gets_a_doorway():
    floor = named(dock=rectangle(10, -9, 99, 9))
    assert floor.place_at(10.1, 2) == "dock"
    assert floor.place_at(9.9, 2) == named().place_at(9.9, 2)
    (doorway,) = (d for d in floor.doorways if floor.places.index("dock") in d.places)
    assert doorway[1:] == pytest.approx((10, 2.5, 4.9), abs=0.1)


def test_the_smaller_of_two_polygons_wins_and_covered_rooms_vanish():
    floor = named(dock=rectangle(1, 1, 2, 2), everything=rectangle(0, 0, 12, 5))
    assert floor.places == ("dock", "everything")
    assert floor.place_at(1.5, 1.5) == "dock"


def test_a_name_that_another_room_would_get_stays_the_users():
    name = named().place_at(8, 2)
    floor = named(**{name: ((2, 2),)})
    assert floor.place_at(2, 2) == name != floor.place_at(8, 2)


@pytest.mark.parametrize(
    ("outlines", "cause"),
    [
        ({"a": ((-3, 2),)}, r"the point of 'a', \[-3, 2\], is off the floor"),
        ({"a": rectangle(20, 0, 21, 1)}, "'a' holds no floor"),
        ({"a": ((2, 2),), "b": ((2, 2),)}, "'a' holds no floor"),
        ({"a": ((2, 2),), "b": rectangle(1, 1, 3, 3)}, "'a' lies in the polygon of 'b'"),
    ],
)
def test_a_name_that_cannot_be_placed_is_refused(outlines, cause):
    with pytest.raises(HpomdpError, match=cause):
        named(**outlines)
