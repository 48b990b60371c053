import numpy as np
import pytest

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.files import archive
from hpomdp_localizer.files.archive import Archive, archive_kind, load_archive, save_archive

CONTENT = Archive("grid", {"name": "Küche"}, {"a/b": np.arange(1000.0)})


@pytest.fixture
def path(tmp_path):
    save_archive(tmp_path / "any.name", CONTENT)
    return tmp_path / "any.name"


def test_an_archive_comes_back_as_saved(path):
    kind, header, arrays = load_archive(path)
    assert (kind, archive_kind(path), header) == ("grid", "grid", CONTENT.header)
    np.testing.assert_equal(arrays, CONTENT.arrays)


def test_an_archive_cut_short_anywhere_is_refused(path):
    whole = path.read_bytes()
    for size in range(0, len(whole), 97):
        path.write_bytes(whole[:size])
        with pytest.raises(HpomdpError, match="model file"):
            load_archive(path)


def test_pickled_objects_are_never_loaded(path):
    save_archive(path, Archive("grid", {}, {"objects": np.array([{}], object)}))
    with pytest.raises(HpomdpError, match="pickle"):
        load_archive(path)


def test_a_newer_format_asks_for_a_newer_release(path, monkeypatch):
    monkeypatch.setattr(archive, "FORMAT_VERSION", 0)
    with pytest.raises(HpomdpError, match="needs a newer"):
        load_archive(path)


def test_an_archive_that_unpacks_past_the_limit_is_refused(path, monkeypatch):
    monkeypatch.setattr(archive, "MAX_BYTES", 4000)
    with pytest.raises(HpomdpError, match="unpacks to over"):
        load_archive(path)
