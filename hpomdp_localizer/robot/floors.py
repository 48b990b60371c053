"""One pose on several floors: the candidates that a lift, stairs or a pose with no floor leave.

Each list is likeliest first, and its candidates' shares add up to 1. It is a Gaussian-sum filter
with one component a floor, so a cabin need not be on the map.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from hpomdp_localizer.grid.model import GridModel
from hpomdp_localizer.grid.rides import Rides
from hpomdp_localizer.grid.starts import start_near
from hpomdp_localizer.grid.steps import GridBelief
from hpomdp_localizer.grid.ties import SLIGHT
from hpomdp_localizer.grid.view import View
from hpomdp_localizer.robot.candidate import Candidate

LEAST_SHARE = 1e-6  # with less, a floor is dropped


def weighed(candidates: Sequence[Candidate], likelihoods: Iterable[float]) -> list[Candidate]:
    """Bayes' rule on their shares."""
    joint = [c.share * value for c, value in zip(candidates, likelihoods, strict=True)]
    total = sum(joint)
    after = [c._replace(share=part / total) for c, part in zip(candidates, joint, strict=True)]
    return sorted((c for c in after if c.share > LEAST_SHARE), key=lambda c: -c.share)


def after_view(model: GridModel, candidates: Sequence[Candidate], view: View) -> list[Candidate]:
    """Weighed by the view's likelihood, but for slight evidence (see `grid.ties`)."""
    logs = np.array([candidate.log_likelihood(model, view) for candidate in candidates])
    leads = logs - logs[0]
    leads -= leads.clip(-SLIGHT * view.worth, SLIGHT * view.worth)
    return weighed(candidates, np.exp(leads - leads.max()).tolist())


def after_ride(rides: Rides, candidates: Sequence[Candidate], waited: bool) -> list[Candidate]:
    """After a step at which each may have changed floors. A floor keeps its likeliest arrival."""
    arrivals = []
    for candidate in candidates:
        trips = rides.trips(candidate.track.floor, candidate.pose, waited)
        staying = max(1 - sum(trip.probability for trip in trips), 0.0)
        arrivals.append(candidate._replace(share=candidate.share * staying))
        for floor, motion, probability in trips:
            moved = candidate.on_floor(floor, motion)
            arrivals.append(moved._replace(share=candidate.share * probability))
    by_floor: dict[int, Candidate] = {}
    for arrival in sorted(arrivals, key=lambda candidate: -candidate.share):
        kept = by_floor.get(arrival.track.floor)
        by_floor[arrival.track.floor] = (
            kept._replace(share=kept.share + arrival.share) if kept else arrival
        )
    return weighed(list(by_floor.values()), [1.0] * len(by_floor))


def on_lattice(
    model: GridModel, candidates: Sequence[Candidate], anywhere: GridBelief
) -> GridBelief:
    """As a belief over leaves. One that is off the map is spread over the nearest place."""
    leaves, probabilities, spread = [], [], np.zeros(len(model.hierarchy.paths))
    for candidate in candidates:
        floor, pose, covariance, *_ = candidate.track
        near = start_near(model, anywhere, {floor: pose}, covariance, 1.0)
        leaves.append(near.leaves)
        probabilities.append(candidate.share * near.probabilities)
        if not len(near.leaves):
            spread[model.hierarchy.index[candidate.place(model)]] += candidate.share
    return GridBelief(
        np.concatenate(leaves), np.concatenate(probabilities), spread if spread.any() else None
    )
