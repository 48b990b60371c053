from itertools import accumulate

from hpomdp_localizer.robot.trust import Trust, Verdict

GOOD = Verdict(fit=6.0, probability=1.0)


def views_until_localized(*history):
    trusts = list(accumulate([*history, *[GOOD] * 40], Trust.after, initial=Trust()))
    return [trust.localized for trust in trusts[len(history) + 1 :]].index(True) + 1


def test_one_good_view_with_no_rival_is_enough():
    assert views_until_localized() == 1


def test_a_rival_of_one_in_a_thousand_holds_it_back_unless_a_cue_gave_those_odds():
    rivalled = GOOD._replace(probability=0.999)
    assert not Trust().after(rivalled).localized
    assert Trust().after(rivalled).after(Verdict(probability=0.999, cued=True)).localized


def test_one_view_that_does_not_fit_ends_it_and_the_next_good_one_restores_it():
    blocked = Verdict(fit=-30.0, probability=1.0)
    assert not Trust().after(GOOD).after(GOOD).after(blocked).localized
    assert views_until_localized(GOOD, GOOD, blocked) == 1


def test_a_long_misfit_is_not_repaid_by_a_short_match():
    assert views_until_localized(*[Verdict(fit=-9.0, probability=1.0)] * 20) > 15


def test_a_search_that_began_with_a_misfit_must_prove_itself_unless_the_robot_stood_still():
    crowded = Verdict(fit=-7.0, probability=0.05)
    assert views_until_localized(crowded) > 5
    assert views_until_localized(crowded, GOOD._replace(standing=True)) == 1
