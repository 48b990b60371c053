import numpy as np
import pytest
from support.written import move, shipped_model, written

from hpomdp_localizer import HpomdpError, load_model

SHARING = """
    sensors: {sign: {symbols: [x, y], accuracy: 0.8}}
    states: {first: {model: hall}, second: {model: other}}
    models:
      hall:
        states: {1: {emits: x}, 2: {emits: y}}
        horizontal: {1: [0.5, 0.5]}
      other: {like: hall, %s}
"""


@pytest.mark.parametrize(
    ("change", "transitions", "densities"),
    [
        ("", True, [0, 1, 0, 1]),
        ("share: transitions", True, [0, 1, 2, 3]),
        ("share: emissions", False, [0, 1, 0, 1]),
        ("share: []", False, [0, 1, 2, 3]),
        ("emits: {2: x}", True, [0, 1, 0, 2]),
        ("horizontal: {1: 2}", False, [0, 1, 0, 1]),
    ],
)
def test_a_sub_model_like_another_shares_what_it_is_told_to(
    tmp_path, change, transitions, densities
):
    model = written(tmp_path, SHARING % change)
    first, second = model.root.children.values()
    assert (first.horizontal is second.horizontal) == transitions
    assert model.densities["sign"].tolist() == densities
    assert len(model.sensors["sign"]) == max(densities) + 1


def test_rows_may_be_lists_mappings_or_names_and_the_most_specific_wins(tmp_path):
    model = written(
        tmp_path,
        """
        actions: [go, wait]
        states: [a, b, c]
        horizontal:
          any: {a: [0.333, 0.333, 0.333], b: c}
          go: {b: {a: 0.25, b: 0.75}}
        fixed: horizontal
        """,
    )
    go, wait = model.root.horizontal.dense()
    assert go == pytest.approx(np.array([[1 / 3] * 3, [0.25, 0.75, 0], [0, 0, 1]]))
    assert wait[1].tolist() == [0, 0, 1]
    assert model.root.horizontal.fixed


def test_branches_may_differ_in_depth_and_poses_compose(tmp_path):
    model = written(
        tmp_path,
        """
        states:
          dock: {pose: [1, 2, 0.5], spread: 0.1}
          wing:
            pose: [10, 0, 1.5707963]
            elevation: 3
            spread: 2
            model: {states: {near: {pose: [1, 0]}, vague: }}
        start: {wing: 1}
        """,
    )
    assert model.states == ["dock", "wing/near", "wing/vague"]
    wanted = np.array([[1, 2, 0.5], [10, 1, np.nan], [10, 0, np.nan]])
    assert model.poses == pytest.approx(wanted, nan_ok=True)
    assert (model.spreads.tolist(), model.elevations.tolist()) == ([0.1, 2, 2], [0, 3, 3])
    assert model.start.dense().tolist() == [0, 0.5, 0.5]


def test_vector_sensors_and_looks(tmp_path):
    model = written(
        tmp_path,
        """
        sensors:
          wifi: {channels: 2, deviation: [3, 4], looks: {far: [-80, -80]}, default: far, fixed: yes}
          field: {channels: 2, form: full, covariance: [[2, 1], [1, 2]], default: [0, 0]}
        states:
          a: {emits: {wifi: {mean: [-40, -50], deviation: 1}}}
          b:
          c:
        """,
    )
    wifi, field = model.sensors.values()
    assert wifi.means[model.densities["wifi"]].tolist() == [[-40, -50], [-80, -80], [-80, -80]]
    assert sorted(wifi.covariances.tolist()) == [[1, 1], [9, 16]]
    assert wifi.n_parameters == 0
    assert field.covariances.tolist() == [[[2, 1], [1, 2]]] * 3


def test_orientation_may_be_spelled_out(tmp_path):
    model = written(
        tmp_path,
        """
        actions: [go, turn]
        orientation: {headings: {out: 0, back: 3.14}, turns: {turn: {out: back, back: out}}}
        sensors: {view: {symbols: [door, wall]}}
        states: {a: {emits: {out: door, back: wall}}, b: {emits: wall}}
        horizontal: {go/out: {a: b}, go/back: {b: a}}
        """,
    )
    path = model.most_likely_path(["door", "wall", "wall", "wall"], ["go", "turn", "go"])
    assert path.leaves.tolist() == [0, 2, 3, 1]


def test_the_short_form_moves_along_and_between_corridors(tmp_path):
    model = written(
        tmp_path,
        """
        corridors:
          hall: {length: 5, at: [10, 20]}
          east_hall: 5
          lab: {length: 2, direction: north}
          store: {length: 2, direction: north}
          shed: 1
        joins: [[hall, east_hall], [hall/2, lab], [hall/4, store]]
        success: 0.8
        cell_size: 2
        """,
    )
    for old, action, new in [
        ("hall/1", "right", "hall/2"),
        ("hall/5", "right", "east_hall/1"),
        ("east_hall/1", "left", "hall/5"),
        ("hall/2", "up", "lab/1"),
        ("hall/4", "up", "store/1"),
        ("store/1", "down", "hall/4"),
    ]:
        assert move(model, old, action, new) == pytest.approx(0.8)
        assert move(model, old, action, old) == pytest.approx(0.2)
    for cell, action in ("hall/1", "left"), ("hall/3", "up"), ("lab/2", "up"), ("shed/1", "right"):
        assert move(model, cell, action, cell) == pytest.approx(1)
    where = dict(zip(model.states, model.poses[:, :2].tolist(), strict=True))
    assert [where[cell] for cell in ("hall/1", "east_hall/1", "store/2")] == [
        [10, 20],
        [20, 20],
        [16, 24],
    ]
    assert len(set(map(tuple, where.values()))) == len(where)
    assert model.root.children["hall"].horizontal is model.root.children["east_hall"].horizontal


def test_walls_are_seen_from_the_robots_heading():
    model = shipped_model("three_floors")
    walls, first = model.sensors["walls"], model.states.index("floor_7/hall/3")
    likeliest = walls.probabilities[model.densities["walls"][first : first + 4]].argmax(axis=1)
    assert walls.decode(likeliest) == ["ooow", "oowo", "owoo", "wooo"]


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    path = tmp_path / "model.yaml"
    path.write_bytes(b"\xef\xbb\xbfStates: [a, b]\r\n\r\nHORIZONTAL:\r\n  a: {b: '1'}\r\n")
    assert load_model(path).root.horizontal.dense().tolist() == [[[0, 1], [0, 1]]]


def test_load_model_opens_a_building_of_written_floors(tmp_path):
    (tmp_path / "floor.yaml").write_text("corridors: {hall: 2}")
    model = written(tmp_path, "floors: {low: {map: floor.yaml}, high: {map: floor.yaml}}")
    assert model.states == ["low/hall/1", "low/hall/2", "high/hall/1", "high/hall/2"]


def test_a_name_that_looks_like_a_number_stays_as_typed(tmp_path):
    model = written(tmp_path, "states: [2.1, 2.10]\nhorizontal: {2.1: 2.10}")
    assert model.states == ["2.1", "2.10"]
    assert model.root.horizontal.dense().tolist() == [[[0, 1], [0, 1]]]


TWO = "states: {hall: {model: {states: [near, far]}}, dock: }\n"
GAUSSIAN = "states: [a]\nsensors: {s: {channels: 2, %s}}"
DOUBLING = "".join(
    f"\n  m{n}: {{states: {{a: {{model: m{n + 1}}}, b: {{model: m{n + 1}}}}}}}" for n in range(30)
)
CHAIN = "".join(f"\n  m{n}: {{like: m{n + 1}}}" for n in range(500))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            TWO + "horizontal: {hall: {hall: 0.5, dock: 0.4}}",
            "horizontal.hall: the probabilities sum to 0.9",
        ),
        (
            TWO + "horizontal: {hall: {dokc: 1}}",
            "horizontal.hall: unknown state 'dokc'; did you mean 'dock'",
        ),
        (TWO + "horizontal: {hall: [1]}", "has 1 values for 2 states"),
        (
            TWO + "horizontal: {hall: {hall: 1.5, dock: -0.5}}",
            "hall.hall: expected a number from 0 to 1",
        ),
        (TWO + "actions: [go]\nexit: {og: {dock: 1}}", "exit: unknown action 'og'"),
        (TWO + "start: hall/naer", "start: unknown state 'hall/naer'; did you mean 'hall/near'"),
        (
            TWO + "doors: [{from: dock, to: hall, at: fra}]",
            r"doors\[0\].at: unknown state 'hall/fra'",
        ),
        (TWO + "doors: [{from: hall, to: dock, at: 1}]", "'dock' is a leaf"),
        (
            TWO + "links: [{from: dock, to: {hall: 0.7, dock: 0.7}}]",
            r"links\[0\].to: .* sum to 1.4",
        ),
        (TWO + "levels: [cell]", "levels: has 1 names for 2 levels"),
        (TWO + "horizontl: {}", "unknown key 'horizontl'; did you mean 'horizontal'"),
        (
            TWO + "sensors: {s: {symbols: [x]}}",
            "states.near.emits: nothing is given for sensor 's'",
        ),
        (
            "states: {a: {model: m}}\nmodels: {m: {states: {b: {model: n}}}, n: {like: m}}",
            "n.like: a cycle of sub-models: m -> n -> m",
        ),
        (
            "states: {a: {model: hal}}\nmodels: {hall: {states: [b]}}",
            "states.a.model: .* mean 'hall'",
        ),
        (
            "states: [a]\nmodels: {unused: {states: [b, b]}}",
            "unused.states: the state 'b' is given twice",
        ),
        ("states: [a/b]", "no state can be named 'a/b'"),
        ("states: [a]\ncorridors: {b: 2}", "`states` or `corridors`, not both"),
        ("states: {a: {model: {states: [b]}, emits: x}}", "states.a: only a cell emits"),
        ("states: []", "at least one"),
        ("actions: [go]", "needs `states` or `corridors`"),
        ("- a list", "expected lines of"),
        ("image: map.png", "this is a map"),
        (GAUSSIAN % "default: [0, 0]", "needs a `deviation`"),
        (GAUSSIAN % "deviation: 1, default: [0]", "has 1 values for 2 channels"),
        (GAUSSIAN % "form: full, covariance: [[1, 2], [2, 1]]", "positive definite"),
        ("corridors: {a: 2.5}", "corridors.a: expected a whole number"),
        ("corridors: {a: 2, b: 2}\njoins: [[a/3, b]]", "'a' has the cells 1 to 2"),
        ("corridors: {a: 3, b: 2}\njoins: [[a/2, b]]", "a/2 already leads east, to a/3"),
        ("corridors: {a: 3}\nactions: [go]", "need 'right' among"),
        ("corridors: {a: 1000000}\norientation: true", "may describe 5,000,000"),
        ("states: {a: {model: m0}}\nmodels:\n  m30: {states: [a]}" + DOUBLING, "2,000,000 states"),
        ("like: m0\nmodels:\n  m500: {states: [a]}" + CHAIN, "32 levels"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_wrong_file_is_named_with_the_key_and_the_cause(tmp_path, text, message):
    with pytest.raises(HpomdpError, match=rf"model\.yaml: .*{message}"):
        written(tmp_path, text)
