"""Opening a table model, whether written or saved."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.files.archive import is_archive, load_archive
from hpomdp_localizer.files.fields import Field
from hpomdp_localizer.tables.model import Model
from hpomdp_localizer.tables.storage import KIND, unpack_definition
from hpomdp_localizer.tables.yaml_format.document import read_document


def is_written_model(document: Any) -> bool:
    """Whether the content of a YAML file is meant as a written model."""
    return any(key in Field(document, Path()) for key in ("states", "corridors", "models"))


def load_model(path: str | Path) -> Model:
    """Open a model that is written in YAML, or a file that `Model.save` wrote."""
    if is_archive(path):
        return _load_saved(path)
    top = Field.read(path)
    if not is_written_model(top.value) and "image" in top:
        raise top.error("this is a map, not a written model; `hpomdp compile` draws its places")
    if not is_written_model(top.value) and "floors" in top:
        raise top.error("this is a whole building, where a single written model is needed")
    model = read_document(top, Model)
    with top.blamed():
        return _wired(model)


def _load_saved(path: str | Path) -> Model:
    archive = load_archive(path)
    if archive.kind != KIND:
        raise HpomdpError(f"{path}: holds a {archive.kind} model, not a written or discovered one")
    try:
        return _wired(Model(**unpack_definition(archive)))
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise HpomdpError(f"{path}: the model in it is damaged ({error})") from error


def _wired(model: Model) -> Model:
    """Wire the model now, so that what is wrong with it is laid to its file."""
    _ = model.structure
    return model
