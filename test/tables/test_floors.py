import numpy as np
import pytest
from support.written import move, shipped_model, written

from hpomdp_localizer import HpomdpError
from hpomdp_localizer.tables.floors import Ride, stack_floors

ANNEX = """
    actions: [left, right]
    sensors: {symbol: {symbols: [z, a]}}
    states: {lobby: {emits: z}}
"""


def test_floors_keep_their_own_moves_and_a_ride_joins_them(tmp_path):
    floor = shipped_model("murphy_corridors")
    lift = Ride("lift", ("ground/corridor_1/1", "first/corridor_1/1", "roof/lobby"), 0.4, "left")
    floors = {"ground": floor, "first": floor, "roof": written(tmp_path, ANNEX)}
    model = stack_floors(floors, [lift], {"first": 3})
    assert model.levels == ("floor", "corridor", "cell")
    assert model.root.children["ground"] is model.root.children["first"]
    assert move(model, "first/corridor_1/3", "right", "first/corridor_2/1") == pytest.approx(0.81)
    assert move(model, "ground/corridor_1/1", "left", "roof/lobby") == pytest.approx(0.2)
    assert np.exp(model.log_likelihood("za", ["left"])) == pytest.approx(0.4 / 3)
    assert model.elevations.tolist() == [0] * 5 + [3] * 5 + [0]


def test_vector_sensors_of_different_floors_are_joined(tmp_path):
    text = "sensors: {s: {channels: 1, form: tied, deviation: %d}}\nstates: {a: {emits: %d}}"
    floors = {f"floor_{n}": written(tmp_path, text % (n, 10 * n)) for n in (1, 2)}
    wanted = np.mean([np.exp(floor.log_likelihood([13.0])) for floor in floors.values()])
    assert np.exp(stack_floors(floors).log_likelihood([13.0])) == pytest.approx(wanted)


def test_floors_that_disagree_and_unknown_stops_are_refused():
    floor = shipped_model("murphy_corridors")
    with pytest.raises(HpomdpError, match="'a' and 'b' differ in their actions"):
        stack_floors({"a": floor, "b": shipped_model("murphy_four_corridors")})
    with pytest.raises(HpomdpError, match=r"lift: unknown state .* mean 'b/corridor_2'"):
        stack_floors({"a": floor, "b": floor}, [Ride("lift", ("a/corridor_1", "b/coridor_2"))])
