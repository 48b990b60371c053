"""Classifying sequences, with one discovered model a class."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import numpy as np
from tqdm import tqdm

from hpomdp_localizer.arrays import Floats
from hpomdp_localizer.discovery.discover import Discovery
from hpomdp_localizer.discovery.model_selection import (
    FEATURES,
    Settings,
    choose_settings,
    features_of,
)
from hpomdp_localizer.discovery.preprocessing import marginal, prepare_sequences
from hpomdp_localizer.errors import HpomdpError, unknown
from hpomdp_localizer.files.atomic import replacing
from hpomdp_localizer.files.fields import Field
from hpomdp_localizer.model.emission import Emission
from hpomdp_localizer.model.gaussian import Gaussian
from hpomdp_localizer.tables.loading import load_model
from hpomdp_localizer.tables.model import Model
from hpomdp_localizer.tables.storage import save_definition

INDEX = "classifier.yaml"  # in a classifier's folder, beside its models


@dataclass(frozen=True)
class Classifier:
    """A model for each class, all equally likely beforehand, and the features that they read."""

    models: Mapping[Any, Model]
    features: str = "readings"

    @cached_property
    def sensors(self) -> dict[str, Emission]:
        """The models' sensors, with only the channels that a recording has."""
        sensors = dict(next(iter(self.models.values())).sensors)
        for name, sensor in sensors.items():
            if isinstance(sensor, Gaussian) and self.features != "readings":
                sensors[name] = marginal(sensor, np.arange(sensor.channels // 2))
        return sensors

    def log_likelihoods(self, sequence: Any, actions: Any = None) -> dict[Any, float]:
        """log P(sequence's features | class), by class."""
        return dict(zip(self.models, self.scores(sequence, actions)[0].tolist(), strict=True))

    def classify(self, sequence: Any, actions: Any = None) -> Any:
        """The likeliest class."""
        scores = self.log_likelihoods(sequence, actions)
        if max(scores.values()) == -np.inf:
            raise HpomdpError("the sequence is impossible under every class")
        return max(scores, key=scores.__getitem__)

    def scores(self, observations: Any, actions: Any = None, *, lengths: Any = None) -> Floats:
        """(sequences, classes) the log-likelihoods of sequences that are laid end to end."""
        if self.features != "readings":
            names = next(iter(self.models.values())).actions
            reader = Model.flat([[1]], self.sensors, actions=names)
            steps = reader.steps(observations, actions, lengths=lengths)
            sizes, observations = np.diff(steps.firsts, append=len(steps)), {}
            for name, values in steps.readings.items():
                values = features_of(values, sizes, self.features) if values.ndim == 2 else values
                observations[name] = self.sensors[name].decode(values)
        models = self.models.values()
        return np.transpose(
            [m.log_likelihoods(observations, actions, lengths=lengths) for m in models]
        )

    def save(self, folder: str | Path) -> None:
        """Write a model file for each class, and an index that `load_classifier` reads."""
        import yaml

        files = model_files(Path(folder), self.models)
        index = {"features": self.features, "models": {str(c): f.name for c, f in files.items()}}
        Path(folder).mkdir(exist_ok=True)
        with ExitStack() as outputs:
            for label, file in files.items():
                save_definition(outputs.enter_context(replacing(file)), self.models[label])
            text = yaml.safe_dump(index, allow_unicode=True, sort_keys=False)
            outputs.enter_context(replacing(Path(folder, INDEX))).write_text(text, "utf-8")


def model_files(folder: Path, labels: Any) -> dict[Any, Path]:
    """Where each class's model is saved."""
    return {label: folder / f"{quote(str(label), safe='')}.npz" for label in labels}


def load_classifier(folder: str | Path) -> Classifier:
    """Open the models that a folder's index names or, if it has none, all its npz files."""
    features, files = "readings", {unquote(f.stem): f for f in sorted(Path(folder).glob("*.npz"))}
    if Path(folder, INDEX).exists():
        index = Field.read(Path(folder, INDEX))
        index.allow("features", "models")
        features = index.get("features", features).choice("features", FEATURES)
        files = {label: file.path() for label, file in index.get("models").entries().items()}
    if not files:
        raise HpomdpError(f"{folder}: there is no model in it")
    return Classifier({label: load_model(file) for label, file in files.items()}, features)


def train_classifier(
    sequences: Sequence[Any],
    labels: Sequence[Hashable],
    actions: Any = None,
    *,
    features: str | None = None,
    emission: str | None = None,
    variance_floor: float | None = None,
    progress: bool = False,
    **options: Any,
) -> Classifier:
    """Discover a model for each label's sequences. The options are those of `discover`.

    Whichever of `features`, `emission` and `variance_floor` are not given are chosen by how well
    they classify held-out sequences. The classes share these, and their symbols and actions, so
    that their scores compare.
    """
    if features not in (None, *FEATURES):
        raise HpomdpError(unknown("features", features, FEATURES))
    given = {"features": features, "emission": emission, "variance_floor": variance_floor}
    fixed: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    settings, discovery = Settings(**fixed), Discovery(**options)
    data = prepare_sequences(sequences, actions, settings.emission, settings.variance_floor)
    if len(labels) != len(data.lengths):
        raise HpomdpError(f"{len(data.lengths)} sequences, but {len(labels)} labels")
    numbers = {label: number for number, label in enumerate(dict.fromkeys(labels))}
    classes = np.array([numbers[label] for label in labels])
    hidden = None if progress else True  # None: hidden unless on a terminal
    with tqdm(unit=" models", leave=False, disable=hidden) as bar:
        settings = choose_settings(
            data, classes, fixed, replace(discovery, on_stage=None), bar.update
        )
        data, models = settings.applied_to(data), {}
        for label, number in numbers.items():
            models[label] = discovery.run(data.only(classes == number))
            bar.update()
    return Classifier(models, settings.features)
