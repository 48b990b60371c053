import errno
import os

import numpy as np
import pytest

from hpomdp_localizer.files import cache
from hpomdp_localizer.files.cache import cache_folder, cached


@pytest.fixture
def scale(tmp_path, monkeypatch):
    """A function to cache, which counts its calls, and an empty cache for it."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))

    def scale(values, factor):
        scale.calls += 1
        return {"scaled": values * factor}

    scale.calls = 0
    return scale


def test_only_new_content_is_computed(scale):
    inputs = [([1, 2], 2), ([1, 2], 2), ([1, 3], 2), ([1, 2], 3)]
    results = [cached(scale, np.array(values), by)["scaled"].tolist() for values, by in inputs]
    assert results == [[2, 4], [2, 4], [2, 6], [3, 6]]
    assert scale.calls == 3


def test_a_damaged_entry_is_computed_again(scale):
    cached(scale, np.ones(2), 2)
    (entry,) = cache_folder().iterdir()
    entry.write_bytes(entry.read_bytes()[:50])
    assert cached(scale, np.ones(2), 2)["scaled"].tolist() == [2, 2]
    assert scale.calls == 2


def test_a_cache_that_cannot_be_written_costs_only_time(scale, tmp_path, caplog):
    (tmp_path / "cache").write_text("a file in the folder's place")
    assert cached(scale, np.ones(2), 2)["scaled"].tolist() == [2, 2]
    assert "not cached" in caplog.text


def test_the_cache_stays_within_its_size(scale, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 20_000)
    for factor in range(5):
        cached(scale, np.ones(1000), factor)
    assert len(list(cache_folder().iterdir())) == 2


def test_a_read_only_cache_is_used(scale, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EROFS, "Read-only file system")

    cached(scale, np.ones(2), 2)
    monkeypatch.setattr(os, "utime", refuse)  # permissions would not stop root
    assert cached(scale, np.ones(2), 2)["scaled"].tolist() == [2, 2]
    assert scale.calls == 1


def test_no_damaged_byte_changes_a_result(scale):
    cached(scale, np.arange(5.0), 2)
    (entry,) = cache_folder().iterdir()
    whole = entry.read_bytes()
    for position in range(len(whole)):
        damaged = bytearray(whole)
        damaged[position] ^= 1 << position % 8
        entry.write_bytes(damaged)
        assert cached(scale, np.arange(5.0), 2)["scaled"].tolist() == [0, 2, 4, 6, 8]
