"""Fit the rates of the integrity model, and with --write save them as the package's.

The rates maximise the conditional likelihood of each candidate's being right at each step, under a
scoring rule that is proper, and sharpest at the odds that decide `localized`. A search depends a
little on the rates, so the fit starts from the present ones.
"""

from __future__ import annotations

import json
from itertools import permutations
from pathlib import Path

import numpy as np
from integrity_records import (
    CARRIED,
    COUNTS,
    FIRST,
    HINTED,
    IS_NEW,
    RAYS,
    RIGHT,
    RIVALS,
    WRONG,
    gather,
)
from measuring import heading, options, row
from numba import njit
from scipy.optimize import approx_fprime, minimize
from scipy.special import softmax

from hpomdp_localizer.grid.operator import CARRIED_OFF
from hpomdp_localizer.grid.verifying import KINDS
from hpomdp_localizer.robot.integrity import (
    ASTRAY,
    CLUTTERED,
    FITTING,
    LOOK_ALIKE,
    OPENED,
    RATES,
    RATES_FILE,
    STATES,
    STILL_SURE,
    SURE,
    UNRECOGNISED,
    Rates,
    doubted,
    inherited,
    odds,
    restarted,
    weigh,
)

FOCUS = 30.0  # the odds at which the scoring rule is sharpest
RIDGE = 25.0  # the precision of a Gaussian prior on the emissions

# What is not fitted. A hint is to be accepted unless its view contradicts it.
HINT_IS_RIGHT = 0.98
# The odds, for each ray, of becoming UNRECOGNISED and of ceasing to be. The first is under the odds
# of a carry that a weak sensor misses, and over those for a lidar.
ESTRANGING, RECOGNISING = 1e-6, 0.008
# Only hits can speak for a pose. Some kinds say nothing: people and an empty hall in any state, and
# in two states what defines them.
HITS = "near hit", "far hit", "pinning", "detail"
SILENT = "near short", "open"
EXPECTED = {CLUTTERED: ("far short",), OPENED: ("outside", "missing")}

RECOGNISED = [FITTING, CLUTTERED, OPENED]
EMITTING, FOUND = [*RECOGNISED, LOOK_ALIKE], [*RECOGNISED, LOOK_ALIKE, ASTRAY]
SWITCHES = tuple(np.transpose([*permutations(RECOGNISED, 2), (LOOK_ALIKE, ASTRAY)]))
IS_RIGHT = np.arange(STATES) < LOOK_ALIKE


@njit
def forward(records: np.ndarray, rates: Rates) -> tuple[np.ndarray, np.ndarray]:
    """The odds of being right at each step, as `Estimator.follow` and `GlobalSearch` have them.

    Also gives (steps, 3, STATES) the states after a carry, a change of leader, and the view.
    """
    result, stages = np.empty(len(records)), np.empty((len(records), 3, STATES))
    states = rates.found
    for at, cells in enumerate(records):
        if cells[FIRST]:
            states = rates.hinted if cells[HINTED] else rates.found
        if cells[HINTED]:
            states = doubted(states, ASTRAY, cells[CARRIED])
        elif cells[CARRIED] > CARRIED_OFF:
            states = restarted(states, rates.found, cells[CARRIED] / (1 + cells[CARRIED]))
        stages[at, 0] = states
        if cells[IS_NEW]:
            states = inherited(states, rates.found, rates.retry[0])
        stages[at, 1] = states
        states = weigh(states, cells[COUNTS:], cells[RAYS], rates.switching, rates.emissions)
        stages[at, 2], result[at] = states, 1 / (1 / odds(states) + cells[RIVALS])
    return result, stages


@njit
def log_odds_gradient(states: np.ndarray) -> np.ndarray:
    return np.where(IS_RIGHT, 1 / states[:LOOK_ALIKE].sum(), -1 / states[LOOK_ALIKE:].sum())


@njit(fastmath=True)
def backward(records: np.ndarray, rates: Rates, stages: np.ndarray, slopes: np.ndarray) -> Rates:
    """The gradient of a loss by the rates, given its `slopes` by each step's log-odds of states."""
    hinted, found, switching, retry, emissions = rates
    by = Rates(0 * hinted, 0 * found, 0 * switching, 0 * retry, 0 * emissions)
    by_states, leaving = np.zeros(STATES), switching.sum(axis=1)
    for at in range(len(records) - 1, -1, -1):
        cells, carried, before, after = records[at], stages[at, 0], stages[at, 1], stages[at, 2]
        by_states += slopes[at] * log_odds_gradient(after)

        staying = 1 / (1 + cells[RAYS] * leaving)
        switched = before * staying + cells[RAYS] * (before * staying) @ switching
        likelihoods = np.exp((emissions @ cells[COUNTS:]).clip(-200, 200))
        by_switched = (by_states - by_states @ after) * likelihoods / (switched @ likelihoods)
        by_states = staying * (by_switched + cells[RAYS] * switching @ by_switched)
        for state in range(STATES):
            by.emissions[state] += by_switched[state] * switched[state] * cells[COUNTS:]
            weight = cells[RAYS] * before[state] * staying[state]
            by.switching[state] += weight * (by_switched - by_states[state])

        if cells[IS_NEW]:
            ratio, by_share = min(odds(carried) / odds(found), 1.0), by_states @ (found - carried)
            share = retry[0] + (1 - retry[0]) * ratio
            by_log_ratio = by_share * (1 - retry[0]) * ratio * (ratio < 1)
            by.retry[0] += by_share * (1 - ratio)
            by.found[:] += share * by_states - by_log_ratio * log_odds_gradient(found)
            by_states = (1 - share) * by_states + by_log_ratio * log_odds_gradient(carried)
        if cells[HINTED] or cells[CARRIED] > CARRIED_OFF:
            by_states /= 1 + cells[CARRIED]
            by.found[:] += (1 - cells[HINTED]) * cells[CARRIED] * by_states
        if cells[FIRST]:
            (by.hinted if cells[HINTED] else by.found)[:] += by_states
            by_states[:] = 0
    return by


def logarithms_of(rates: Rates) -> list[np.ndarray]:
    """The fitted probabilities and odds, in the groups that `rates_of` takes."""
    hints = rates.hinted[RECOGNISED], rates.hinted[LOOK_ALIKE:]
    return list(map(np.log, (*hints, rates.found[FOUND], rates.switching[SWITCHES], rates.retry)))


def rates_of(vector: np.ndarray) -> Rates:
    """From a vector of logarithms, then the emissions of the EMITTING states."""
    ends = np.cumsum([len(group) for group in logarithms_of(RATES)])
    right, wrong, found, switching, retry, emissions = np.split(vector, ends)
    rates = Rates(*map(np.zeros_like, RATES))
    rates.hinted[RECOGNISED] = HINT_IS_RIGHT * softmax(right)
    rates.hinted[LOOK_ALIKE:] = (1 - HINT_IS_RIGHT) * softmax(wrong)
    rates.found[FOUND], rates.retry[:] = softmax(found), np.exp(retry)
    rates.switching[SWITCHES] = np.exp(switching)
    rates.switching[RECOGNISED, UNRECOGNISED] = ESTRANGING
    rates.switching[UNRECOGNISED, CLUTTERED] = RECOGNISING
    rates.emissions[EMITTING] = emissions.reshape(len(EMITTING), -1)
    return rates


def bounds_of(state: int, kind: str) -> tuple[float, float]:
    if kind in SILENT + EXPECTED.get(state, ()):
        return 0, 0
    return (0, np.inf) if kind in HITS else (-np.inf, 0)


def fit(records: np.ndarray, iterations: int, restarts: int = 0) -> Rates:
    """The best of several local optima: from the present rates, and from others near them."""
    right, wrong = records[:, RIGHT], FOCUS * records[:, WRONG]

    def loss(vector: np.ndarray) -> tuple[float, np.ndarray]:
        rates = rates_of(vector)
        found, stages = forward(records, rates)
        score = right @ np.log1p(FOCUS / found) + wrong @ np.log1p(found / FOCUS)
        slopes = (wrong * found - right * FOCUS) / (FOCUS + found)
        gradient = backward(records, rates, stages, slopes * (1 - found * records[:, RIVALS]))
        gradient.emissions[:] += RIDGE * rates.emissions
        chained = approx_fprime(vector, lambda v: sum(map(np.vdot, gradient, rates_of(v))), 1e-6)
        return (score + RIDGE / 2 * np.sum(rates.emissions**2)) / 1000, chained / 1000

    logarithms = np.concatenate(logarithms_of(RATES))
    bounds = [(-10, 0)] * len(logarithms) + [bounds_of(s, k) for s in EMITTING for k in KINDS]
    start = np.append(logarithms, RATES.emissions[EMITTING])
    limits = {"maxiter": iterations, "maxcor": 30, "ftol": 1e-7}
    scatter = np.random.default_rng(0).normal(0, 0.5, (restarts, len(start)))
    starts = np.clip([start, *start + scatter], *np.transpose(bounds))
    optima = [minimize(loss, each, jac=True, bounds=bounds, options=limits) for each in starts]
    return rates_of(min(optima, key=lambda optimum: optimum.fun).x)


def report(title: str, records: dict[str, np.ndarray], rates: dict[str, Rates]) -> None:
    """The share of right and of wrong steps that are trusted, each source under its `rates`."""
    heading(title, "right steps", "trusted %", "wrong steps", "trusted %")
    for task in dict.fromkeys(name.partition("/")[2] for name in records):
        names = [name for name in records if name.endswith(f"/{task}")]
        rows = np.concatenate([records[name] for name in names])
        found = np.concatenate([forward(records[name], rates[name])[0] for name in names])
        trusted = found >= np.where(rows[:, HINTED], STILL_SURE, SURE)
        cells = []
        for steps in (rows[:, RIGHT] > 0, rows[:, WRONG] > 0):
            cells += [steps.sum(), f"{100 * trusted[steps].sum() / max(steps.sum(), 1):.2f}"]
        row(task, *cells)


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--records", type=Path, help="an .npz file that keeps what was gathered")
    parser.add_argument("--iterations", type=int, default=200)
    parser.add_argument("--restarts", type=int, default=3)
    parser.add_argument("--left-out", action="store_true", help="also score unseen buildings")
    parser.add_argument("--write", action="store_true")
    args = parser.parse_args()
    kept = args.records and args.records.exists()
    records = dict(np.load(args.records)) if kept else gather(args.data)
    if args.records:
        np.savez(args.records, **records)
    report("present rates", records, dict.fromkeys(records, RATES))
    rates = fit(np.concatenate(list(records.values())), args.iterations, args.restarts)
    report("fitted rates", records, dict.fromkeys(records, rates))
    if args.left_out:
        buildings, unseen = sorted({name[:4] for name in records}), {}
        for fold in (buildings[first::4] for first in range(4)):
            others = [rows for name, rows in records.items() if name[:4] not in fold]
            fitted = fit(np.concatenate(others), args.iterations)
            unseen |= {name: fitted for name in records if name[:4] in fold}
        report("fitted on other buildings", records, unseen)
    if args.write:
        rounded = np.vectorize(lambda value: float(f"{value:.3g}"))
        lines = [f' "{k}": {json.dumps(rounded(v).tolist())}' for k, v in rates._asdict().items()]
        RATES_FILE.write_text("{\n" + ",\n".join(lines).replace("], [", "],\n  [") + "\n}\n")


if __name__ == "__main__":
    main()
