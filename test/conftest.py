import os
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support.worlds")

ROOT = Path(__file__).resolve().parent.parent


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def real_data():
    """The folder of public maps, logs and bags, which is not part of the repository."""
    folder = Path(os.environ.get("HPOMDP_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("no real data: set HPOMDP_DATA to its folder")
    return folder
