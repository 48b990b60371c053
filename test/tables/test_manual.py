"""Every example in docs/written-models.md works as it stands."""

import re
from pathlib import Path

import numpy as np
import pytest
from support.written import written

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "written-models.md").read_text(encoding="utf-8")


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


@pytest.mark.parametrize("text", blocks("yaml"), ids=lambda text: str(len(text)))
def test_a_model_loads_and_explains_its_own_sample(tmp_path, text):
    model = written(tmp_path, text)
    assert np.isfinite(model.log_likelihood(*model.sample(20, seed=0)[:2]))


def test_the_python_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "config").symlink_to(ROOT / "config")
    exec("\n".join(blocks("python")), {})
    assert (tmp_path / "corridors.npz").is_file()
