"""Global localisation: the hierarchical filter over the whole building, and its leading mode."""

from __future__ import annotations

import math

import numpy as np

from hpomdp_localizer.arrays import Floats, Ints
from hpomdp_localizer.files.kernels import kernel
from hpomdp_localizer.grid.lattice import CELL_SIZE, HEADING_STEP, HEADINGS
from hpomdp_localizer.grid.modes import leading_modes
from hpomdp_localizer.grid.operator import CARRIED_OFF, GridOperator
from hpomdp_localizer.grid.steps import GridBelief, Step
from hpomdp_localizer.grid.verifying import MISFITS
from hpomdp_localizer.grid.view import NO_RAYS, View
from hpomdp_localizer.robot import integrity
from hpomdp_localizer.robot.candidate import Candidate
from hpomdp_localizer.robot.integrity import RATES, SURE
from hpomdp_localizer.robot.novelty import whole_view
from hpomdp_localizer.robot.pose_cue import Fix
from hpomdp_localizer.robot.update_policy import Tick

FLANKS = (1.3, 0.45)  # metres and radians from the leader, within which leaves are its own error
FRESH_MISFIT = 0.13  # the share of rays that are MISFITS at the true pose, on a map of the same day
MOST_DISPERSION = 3.0  # with more, the leader is at fault and not the map
MEMORY = 50.0  # independent rays over which the dispersion is estimated
REDO = 1.5  # a step that raises it by this factor, and changes the leader, is filtered again
RESEED = 0.1  # times the odds against the leader: those at which all leaves are weighed again
RESEED_WAY = 1.0  # metres or radians between two such sweeps


class GlobalSearch:
    """A belief over leaves, and the integrity of its leader."""

    def __init__(self, operator: GridOperator, belief: GridBelief, leader: Candidate | None = None):
        """`leader` is the pose that `belief` came of, if it has a record."""
        self.operator, self.belief = operator, belief
        self.leader = leader or self._lead(RATES.found)
        self.is_new = False  # whether the last step changed the leader
        self.view: View | None = None  # by which the last step weighed the leader
        self._rays = NO_RAYS  # those of the last step that was no cue
        self._misfit = self._seen = 0.0  # independent rays of the recent leaders
        self._hinted, self._unswept = False, 0.0

    def trust_as_hint(self) -> None:
        """The belief was given: whichever mode leads after its first view is a hinted pose."""
        self._hinted, self.leader = True, self.leader.with_states(RATES.hinted)

    @property
    def floor_share(self) -> float:
        """The probability of the leader's floor."""
        floors = self.operator.model.lattice.sites[self.belief.leaves // HEADINGS, 0]
        return float(self.belief.probabilities[floors == self.leader.track.floor].sum())

    def keep_to(self, floor: int) -> None:
        """Bayes' rule, on the word that the robot is on a floor. `operator.start` is that floor."""
        leaves, probabilities, spread = self.belief
        on_it = self.operator.model.lattice.sites[leaves // HEADINGS, 0] == floor
        share = probabilities[on_it].sum()
        if spread is None and share > CARRIED_OFF:
            self.belief = GridBelief(leaves[on_it], probabilities[on_it] / share)
        else:
            self.belief = self.operator.start

    def take_fix(self, fix: Fix) -> None:
        """Weigh the belief, and the leader's integrity, by a pose cue."""
        missed = min(1 / integrity.odds(self.leader.states), 1.0) + CARRIED_OFF
        self.belief = fix.weighed(self.operator.model, self.belief, self.operator.start, missed)
        ratio = max(fix.ratio(self.leader.track), 1.0)  # against it, the belief has spoken
        self.leader = self.leader.with_states(integrity.supported(self.leader.states, ratio))

    def advance(self, step: Step, tick: Tick) -> None:
        """Filter one step. The less that the leader is borne out, the more is weighed anew."""
        model, last, unseen = self.operator.model, self.leader, self.belief.spread is not None
        carried = step.carried if step.carried > CARRIED_OFF else 0.0
        states = integrity.restarted(last.states, RATES.found, carried / (1 + carried))
        carried = carried if carried > 1 / SURE else 0.0  # less is not worth a sweep
        self._unswept += math.hypot(*tick.displacement.pose)
        if self._unswept >= RESEED_WAY and integrity.odds(states) < 1:
            carried = max(carried, min(RESEED / integrity.odds(states), 1.0))
        if carried or unseen:
            self._unswept = 0.0
        view = whole_view(tick.rays) if unseen else step.view
        self._rays = self._rays if tick.is_cue else tick.rays
        before, step = self.belief, step._replace(view=view, carried=carried)
        if unseen or step.carried > 1:
            self._misfit = self._seen = 0.0
        dispersion = self._dispersion
        leader, expected = self._filter(before, step, states), last.moved(tick.displacement)
        if view:
            fading = math.exp(-view.worth / MEMORY)
            misfit = float(leader.evidence(model, view)[MISFITS].sum())
            self._misfit = fading * self._misfit + misfit
            self._seen = fading * self._seen + view.worth
        if self._dispersion > REDO * dispersion and (unseen or not leader.is_near(expected)):
            leader = self._filter(before, step, states)

        self.is_new = not self._hinted and not leader.is_near(expected)
        self._hinted = self._hinted and view is None
        if self.is_new:
            leader = leader.with_states(
                integrity.inherited(states, RATES.found, RATES.retry.item())
            )
        self.view = (view or whole_view(self._rays)) if self.is_new else step.view
        self.leader = leader.checked(model, self.view)

    @property
    def _dispersion(self) -> float:
        """The factor by which the map misfits more than a fresh one, going by the leaders."""
        return min(max(self._misfit / FRESH_MISFIT / (self._seen or 1.0), 1.0), MOST_DISPERSION)

    def _filter(self, before: GridBelief, step: Step, states: Floats) -> Candidate:
        """Set the belief by quasi-likelihood (Wedderburn, 1974), and return its leader.

        Where the building has changed, a wrong pose often fits a view better by chance.
        """
        view = step.view and step.view._replace(weight=step.view.weight / self._dispersion)
        self.belief = self.operator.push(before, [step._replace(view=view)]).beliefs[0]
        return self._lead(states).fitted(self.operator.model, self._rays)

    def _lead(self, states: Floats) -> Candidate:
        """The likeliest mode, with its flanks: in a corridor they are long, but no rivals."""
        model, (leaves, probabilities, _) = self.operator.model, self.belief
        mode = leading_modes(self.belief, model.lattice, 1)[0]
        if len(leaves):
            share, covariance = _hill(
                leaves, probabilities, model.lattice.sites, mode.cell, mode.pose
            )
            mode = mode._replace(probability=share, covariance=covariance)
        return Candidate.of(model, mode, states)


@kernel(fastmath=True)
def _hill(
    leaves: Ints, probabilities: Floats, sites: Ints, cell: int, pose: Floats
) -> tuple[float, Floats]:
    """The probability within FLANKS of a pose on the floor of `cell`, and its second moment."""
    share, moments, off = 0.0, np.zeros((3, 3)), np.empty(3)
    for at in range(len(leaves)):
        site, heading = leaves[at] // HEADINGS, leaves[at] % HEADINGS
        off[0] = (sites[site, 2] + 0.5) * CELL_SIZE - pose[0]
        off[1] = (sites[site, 1] + 0.5) * CELL_SIZE - pose[1]
        if sites[site, 0] == sites[cell, 0] and off[0] ** 2 + off[1] ** 2 < FLANKS[0] ** 2:
            off[2] = (heading * HEADING_STEP - pose[2] + math.pi) % math.tau - math.pi
            if abs(off[2]) < FLANKS[1]:
                share += probabilities[at]
                for row, column in np.ndindex(3, 3):
                    moments[row, column] += probabilities[at] * off[row] * off[column]
    return share, moments / max(share, 1e-300)
