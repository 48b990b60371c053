"""The search over the whole building, when its leader is wrong."""

import numpy as np
from support.worlds import office, robot

from hpomdp_localizer.grid.operator import GridOperator
from hpomdp_localizer.grid.starts import start_near
from hpomdp_localizer.robot import global_localization, integrity
from hpomdp_localizer.robot.global_localization import GlobalSearch
from hpomdp_localizer.robot.update_policy import UpdatePolicy
from hpomdp_localizer.sim.changes import refurnished
from hpomdp_localizer.sim.simulator import Lidar, Simulator

REFUTED = np.array([1e-9, 1e-9, 0.0, 0.0, 0.1, 0.9])


def searched(search, shots):
    """Its leader at the end, with no step that sweeps the building of its own accord."""
    policy = UpdatePolicy(office())
    for shot in shots:
        tick = policy.tick(shot.odometry, (shot.scan,), {})
        if tick.step:
            search.advance(tick.step._replace(carried=0.0), tick)
    return search.leader


def test_a_belief_that_has_lost_the_true_pose_is_seeded_again_once_its_leader_misfits():
    operator, simulator = GridOperator(office()), robot((21.0, 8.0, 0.5))
    wrong = start_near(office(), operator.start, {0: (7.0, 5.5, 0.0)}, 0.01 * np.eye(3), 1.0)
    leader = searched(GlobalSearch(operator, wrong), simulator.go_to(24, 9.5))
    assert np.hypot(*np.subtract(leader.in_map_frame(office()), simulator.pose)[:2]) < 0.3


def test_a_leader_that_follows_a_refuted_one_starts_in_debt():
    operator, shots = (
        GridOperator(office()),
        [robot((21.0, 8.0, 0.5), lidar=Lidar(beams=8)).frame()],
    )
    first = GlobalSearch(operator, operator.start)
    heir = GlobalSearch(operator, operator.start, first.leader.with_states(REFUTED))
    fresh, indebted = (integrity.odds(searched(search, shots).states) for search in (first, heir))
    assert 1e-3 * integrity.odds(REFUTED) < indebted < fresh / 2


def test_a_view_that_misfits_its_leader_counts_for_less(monkeypatch):
    world = refurnished(office().building.floors[0].map, 0.9, 0)
    shots, operator = [Simulator(world, (21.0, 8.0, 0.5)).frame()], GridOperator(office())
    tempered = searched(GlobalSearch(operator, operator.start), shots)
    monkeypatch.setattr(global_localization, "MOST_DISPERSION", 1.0)
    plain = searched(GlobalSearch(operator, operator.start), shots)
    assert tempered.rival_odds > 3 * plain.rival_odds
