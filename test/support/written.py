"""Models from YAML text, and the shipped ones."""

from textwrap import dedent

from hpomdp_localizer import load_model
from hpomdp_localizer.files.shipped import shipped


def written(folder, text):
    path = folder / "model.yaml"
    path.write_text(dedent(text))
    return load_model(path)


def shipped_model(name):
    return load_model(shipped(f"{name}.yaml"))


def move(model, old, action, new):
    """P(cell `new` | cell `old`, action), in a model with no headings."""
    matrix = model.flattened()[model.actions.index(action)]
    return matrix[model.states.index(old), model.states.index(new)]
