"""A hierarchical POMDP with table leaves, as users see it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.inference import em
from hpomdp_localizer.inference.filtering import Filter
from hpomdp_localizer.inference.smoothing import expected_counts, smooth
from hpomdp_localizer.inference.viterbi import trace_back
from hpomdp_localizer.model.emission import Emission
from hpomdp_localizer.tables.definition import Definition
from hpomdp_localizer.tables.encoding import Action, Encoder
from hpomdp_localizer.tables.operator import Posteriors, Route, TableCounts
from hpomdp_localizer.tables.parameters import split_vector
from hpomdp_localizer.tables.results import Beliefs, Sample, StatePath
from hpomdp_localizer.tables.sampling import draw
from hpomdp_localizer.tables.steps import TableSteps, batches
from hpomdp_localizer.tables.storage import save_definition
from hpomdp_localizer.tables.submodel import UNSET, SubModel
from hpomdp_localizer.tables.table import Table, pooled

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Actions = Sequence[Action] | None
PRIOR_WEIGHT = 0.1  # enough that what one data set lacks stays possible in the next


class Model(Definition):
    """Inference, sampling and learning.

    The methods that take `observations, actions, **evidence` take what `steps` does.
    """

    @classmethod
    def flat(
        cls,
        transitions: ArrayLike,
        sensors: Emission | Mapping[str, Emission] | None = None,
        start: ArrayLike | None = None,
        actions: Sequence[str] = (),
        states: Sequence[str] | None = None,
        poses: Floats | None = None,
        spreads: Floats | None = None,
    ) -> Model:
        """An ordinary HMM, from (states, states) transitions or one such matrix an action.

        State i emits from density i of each sensor. What has no name is named by its number.
        """
        matrices = np.array(transitions, float, ndmin=3)
        numbers = np.arange(matrices.shape[-1])
        if not isinstance(sensors, Mapping):
            sensors = {} if sensors is None else {"observation": sensors}
        if not len(actions) and len(matrices) > 1:
            actions = [str(number) for number in range(len(matrices))]
        names = tuple(map(str, numbers.tolist() if states is None else states))
        emits = dict.fromkeys(sensors, numbers)
        horizontal = Table.from_dense(matrices)
        root = SubModel(names, horizontal, emits=emits, poses=poses, spreads=spreads)
        first = UNSET if start is None else Table.from_dense(start)
        return cls(root, sensors, tuple(actions), first, levels=("state",))

    @cached_property
    def _encoder(self) -> Encoder:
        return Encoder(self.tree, self.sensors, self.actions, self.levels)

    def steps(self, observations: Any, actions: Actions = None, **evidence: Any) -> TableSteps:
        """Check and encode a sequence.

        Args:
            observations: The sensor's value at each step, or a mapping from sensors to theirs.
                None and NaN are missing readings. A `Sample`, or a result of this method, stands
                for the actions too.
            actions: What the robot did after each step but the last; None for not moving at all.
            lengths: The steps are several sequences of these lengths, laid end to end.
            within: `{step: place or places}` that the robot is known to be in.
            finished: `{level: {step: bool}}`, whether the state at that level ended after the step.
            complete: All levels finish after the last step: by the action that follows it, if
                `actions` has one, and otherwise by any.
            likelihoods: (steps, leaves) P(any further evidence | leaf).
        """
        if isinstance(observations, Sample):
            taken = observations.actions if actions is None else actions
            return self._encoder.sequence(observations.observations, taken, **evidence)
        if not isinstance(observations, TableSteps):
            return self._encoder.sequence(observations, actions, **evidence)
        if actions is not None or evidence:
            raise HpomdpError("encoded steps take no more actions or evidence: give all to `steps`")
        self._encoder.check(observations)
        return observations

    def step(
        self, action: Action, observation: Any = None, likelihoods: ArrayLike | None = None
    ) -> TableSteps:
        """One action and the observation after it, for a live `Filter` on `operator`."""
        return self._encoder.step(action, observation, likelihoods)

    def log_likelihood(self, observations: Any, actions: Actions = None, **evidence: Any) -> float:
        """log P(evidence | actions), which is -inf if the evidence is impossible."""
        steps = self.steps(observations, actions, **evidence)
        blocks = Filter(self.operator.summing).run(steps, self.operator.chunk_size)
        return sum(float(block.log_evidence.sum()) for block in blocks)

    def log_likelihoods(
        self, observations: Any, actions: Actions = None, **evidence: Any
    ) -> Floats:
        """(sequences,) the log-likelihood of each of the sequences that `lengths` marks."""
        steps = self.steps(observations, actions, **evidence)
        blocks = Filter(self.operator.summing).run(steps, self.operator.chunk_size)
        return np.add.reduceat(np.concatenate([b.log_evidence for b in blocks]), steps.firsts)

    def filter(
        self,
        observations: Any,
        actions: Actions = None,
        *,
        down_to: str | None = None,
        **evidence: Any,
    ) -> Beliefs:
        """P(leaf | evidence so far) at each step. To save memory, keep levels `down_to` one."""
        return self._filter(None, self.steps(observations, actions, **evidence), down_to)

    def predict(self, belief: ArrayLike | Beliefs, actions: Sequence[Action] | int = 1) -> Beliefs:
        """P(leaf) after each of `actions`, or of so many steps, from a (leaves,) belief.

        Of `Beliefs`, it starts from the last.
        """
        if isinstance(belief, Beliefs):
            belief = belief.leaves[-1]
        belief = np.asarray(belief, float)
        if belief.shape != (self.n_states,) or belief.min() < 0 or not 0 < belief.sum() < np.inf:
            raise HpomdpError(f"a belief is a probability for each of the {self.n_states} leaves")
        return self._filter(belief / belief.sum(), self._encoder.moves(actions))

    def _filter(
        self, belief: Floats | None, steps: TableSteps, down_to: str | None = None
    ) -> Beliefs:
        beliefs, done = Beliefs(self, len(steps), down_to), 0
        for block in Filter(self.operator, belief).run(steps, self.operator.chunk_size):
            for step in done + np.flatnonzero(np.isneginf(block.log_evidence)):
                raise HpomdpError(f"the evidence at step {step} is impossible under the model")
            beliefs.record(done, block.beliefs, block.log_evidence)
            done += len(block.steps)
        return beliefs

    def smooth(
        self,
        observations: Any,
        actions: Actions = None,
        *,
        down_to: str | None = None,
        **evidence: Any,
    ) -> Beliefs:
        """P(leaf | all evidence) at each step, and the probabilities of the finish flags.

        With `down_to`, only the levels down to that one are kept, and nothing of the size of steps
        times leaves is ever held.
        """
        steps = self.steps(observations, actions, **evidence)
        beliefs = Beliefs(self, len(steps), down_to)
        for start, posteriors, log_evidence in smooth(self.operator.summing, steps):
            assert isinstance(posteriors, Posteriors)
            beliefs.record(start, posteriors.leaves, log_evidence, posteriors.crossings)
        self._check_possible(steps, beliefs.log_likelihood)
        return beliefs

    def _check_possible(self, steps: TableSteps, log_probability: float) -> None:
        """If the evidence is impossible, let the filter say from which step."""
        if log_probability == -np.inf:
            self._filter(None, steps, down_to=self.levels[0])

    def most_likely_path(
        self, observations: Any, actions: Actions = None, **evidence: Any
    ) -> StatePath:
        """The likeliest leaves and finish flags, taken together."""
        steps = self.steps(observations, actions, **evidence)
        leaves, crossings = np.empty(len(steps), np.int64), np.empty(len(steps), np.int8)
        log_probability = 0.0
        for span, route, share in trace_back(self.operator, steps):
            assert isinstance(route, Route)
            leaves[span], crossings[span] = route.leaves, route.crossings
            log_probability += share
        self._check_possible(steps, log_probability)
        return StatePath(leaves, log_probability, self, crossings[1:])

    def sample(
        self,
        steps: int,
        actions: Actions = None,
        *,
        controller: Callable[[Any], Action] | None = None,
        policy: Callable[[Beliefs], Action] | None = None,
        seed: int | np.random.Generator | None = None,
    ) -> Sample:
        """Draw a sequence. With no `actions`, controller or policy, actions are drawn evenly.

        A `controller` gives the next action for each observation, and a `policy` for the filter's
        belief after it, as `Beliefs` of one step.
        """
        if steps < 1 or sum(given is not None for given in (actions, controller, policy)) > 1:
            raise HpomdpError(
                "a sample needs one step or more, and at most one of actions, controller and policy"
            )
        rng = np.random.default_rng(seed)
        return draw(self, self._encoder, steps, actions, controller or policy, bool(policy), rng)

    def flattened(self) -> list[csr_array]:
        """For each action, the sparse (leaves, leaves) transition matrix of the equivalent HMM."""
        return self.structure.network.flattened(self.operator.weights)

    def fit(
        self,
        sequences: Any,
        actions: Actions = None,
        *,
        lengths: ArrayLike | None = None,
        prior: float | None = None,
        **options: Any,
    ) -> em.Fit[Model]:
        """Learn by EM from a list of samples, results of `steps` or sequences of observations.

        One of those by itself will do, and so will the arguments of `steps` with `lengths`.
        The present values count for `prior` observations in each row and density; with 0, learning
        is by maximum likelihood. By default each table and sensor has its own prior or else a weak
        one. The `options` are those of `inference.em.iterate`.
        """
        if lengths is not None:
            encoded = [self.steps(sequences, actions, lengths=lengths)]
        elif actions is not None or self._is_one_sequence(sequences):
            encoded = [self.steps(sequences, actions)]
        else:
            encoded = self.batches(sequences)
        model = self.with_default_prior() if prior is None else self.with_prior(prior)
        try:
            return em.fit(model, encoded, **options)
        except em.ImpossibleSequenceError:  # its number is that of a batch
            scores = np.concatenate([self.log_likelihoods(batch) for batch in encoded])
            raise em.ImpossibleSequenceError(scores.argmin()) from None

    def _is_one_sequence(self, given: Any) -> bool:
        """Whether `given` is steps, or steps by channels, and not a collection of sequences."""
        if isinstance(given, Sample | TableSteps | Mapping | str):
            return True
        if hasattr(given, "__array__"):
            array = np.asarray(given)
            return array.ndim < 3 and (array.dtype != object or any(map(np.isscalar, array.flat)))
        symbols = {s for sensor in self.sensors.values() for s in getattr(sensor, "symbols", ())}
        items = given if isinstance(given, Collection) else ()
        single = [item in symbols if isinstance(item, str) else _is_number(item) for item in items]
        return bool(single) and all(single)

    def batches(self, sequences: Collection[Any]) -> list[TableSteps]:
        """The sequences encoded, with short ones laid end to end so that few calls take them."""
        encoded = [self.steps(sequence) for sequence in sequences]
        plain = not any(isinstance(sequence, Sample | TableSteps) for sequence in sequences)
        if plain and len(encoded) > 1 and max(map(len, encoded)) == 1:
            raise HpomdpError(
                f"this is a list of {len(encoded)} sequences of one step each, which show no move; "
                "if it is one sequence, put it in brackets or make it an array"
            )
        return list(batches(encoded, self.operator.chunk_size))

    def with_prior(self, weight: float) -> Model:
        """The model with its present values as a prior, worth `weight` observations of each row."""
        if not 0 <= weight < np.inf:
            raise HpomdpError("a prior's weight must be finite and not negative")
        sensors = {name: emission.with_prior(weight) for name, emission in self.sensors.items()}
        return self._revalued(lambda table: table.with_prior(weight, self.ties), sensors)

    def with_default_prior(self, weight: float = PRIOR_WEIGHT) -> Model:
        """As `with_prior`, for only the tables and sensors that have no prior of their own."""
        sensors = {n: e if e.has_prior else e.with_prior(weight) for n, e in self.sensors.items()}
        return self._revalued(lambda t: t if t.prior else t.with_prior(weight, self.ties), sensors)

    def expect(self, steps: TableSteps) -> tuple[TableCounts, float]:
        """The E-step for one sequence: its expected counts and its log-likelihood."""
        return expected_counts(self.operator.summing, self.steps(steps))

    def table_counts(self, counts: TableCounts) -> dict[Table, Floats]:
        """The expected count of each stored entry of each table, and of `start`."""
        by_table = split_vector(self.tables, counts.parameters)
        by_table[self.start] = by_table.get(self.start, 0) + counts.start[self.start.columns]
        return by_table

    def maximize(self, counts: TableCounts) -> Model:
        """The M-step."""
        by_table = self.table_counts(counts)
        learned = {name: self.sensors[name].maximize(seen) for name, seen in counts.sensors.items()}
        sensors = {**self.sensors, **learned}
        tied = pooled(by_table)
        return self._revalued(lambda table: table.maximize(by_table[table], tied), sensors)

    def _revalued(self, change: Callable[[Table], Table], sensors: Mapping[str, Emission]) -> Model:
        """A model of the same shape, which need not be unfolded and wired again."""
        once, orientation = cache(change), self.orientation
        if orientation:
            orientation = orientation._replace(turns=once(orientation.turns))
        root, start = self.root.map_tables(once), once(self.start)
        model = replace(self, root=root, sensors=sensors, start=start, orientation=orientation)
        vars(model).update(tree=self.tree, structure=self.structure)
        return model

    def save(self, path: str | Path) -> None:
        """Write a file that `load_model` opens: YAML if its name ends so, else a model file."""
        if Path(path).suffix.lower() in (".yaml", ".yml"):
            from hpomdp_localizer.tables.yaml_format.writing import save_document

            save_document(path, self)
        else:
            save_definition(path, self)


def _is_number(item: object) -> bool:
    """Whether it is one number, or the gap that stands for one."""
    return item is None or isinstance(item, Real)
