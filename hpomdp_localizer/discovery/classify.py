"""Classifying sequences, with one discovered model a class."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from tqdm import tqdm

from hpomdp_localizer.discovery.discover import Discovery
from hpomdp_localizer.discovery.intake import VARIANCE_FLOOR, take_in
from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.tables.model import Model


@dataclass(frozen=True)
class Classifier:
    """A model for each class, all equally likely beforehand."""

    models: Mapping[Any, Model]

    def log_likelihoods(self, sequence: Any, actions: Any = None) -> dict[Any, float]:
        """log P(sequence | class), by class."""
        return {label: m.log_likelihood(sequence, actions) for label, m in self.models.items()}

    def classify(self, sequence: Any, actions: Any = None) -> Any:
        """The likeliest class."""
        scores = self.log_likelihoods(sequence, actions)
        return max(scores, key=scores.__getitem__)


def train_classifier(
    sequences: Sequence[Any],
    labels: Sequence[Hashable],
    actions: Any = None,
    *,
    emission: str = "diagonal",
    variance_floor: float = VARIANCE_FLOOR,
    progress: bool = False,
    **options: Any,
) -> Classifier:
    """Discover a model for each label's sequences. The options are those of `discover`.

    The classes share their symbols, actions and variance floor, so that their scores compare.
    """
    data = take_in(sequences, actions, emission, variance_floor)
    if len(labels) != len(data.lengths):
        raise HpomdpError(f"{len(data.lengths)} sequences, but {len(labels)} labels")
    discovery = Discovery(**options)
    members = {label: np.array([own == label for own in labels]) for label in dict.fromkeys(labels)}
    classes = tqdm(members, unit=" classes", leave=False, disable=None if progress else True)
    return Classifier({label: discovery.run(data.only(members[label])) for label in classes})
