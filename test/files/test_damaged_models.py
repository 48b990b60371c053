"""Model files of both kinds, with random bytes changed, lost or zeroed."""

from pathlib import Path

import numpy as np
import pytest

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.files.archive import load_archive
from hpomdp_localizer.robot.opening import open_localizer

FILES = sorted(Path(__file__).parents[1].glob("*/format_1.npz"))


def damaged(whole, random):
    content = bytearray(whole)
    # Half of the time in the zip's list of members, which no CRC covers.
    start = random.integers(random.choice([4, whole.index(b"PK\x01\x02")]), len(whole))
    end = start + random.choice([1, 2, 8, 512])
    length = len(content[start:end])
    flipped = bytes([content[start] ^ 1 << random.integers(8)]) + content[start + 1 : end]
    content[start:end] = [flipped, random.bytes(length), bytes(length), b""][random.integers(4)]
    return content


@pytest.mark.parametrize("original", FILES, ids=lambda path: path.parent.name)
def test_a_damaged_model_file_is_refused_in_one_line_or_read_as_it_was_saved(
    original, tmp_path, recwarn
):
    random, path = np.random.default_rng(0), tmp_path / "model.npz"
    whole, saved = original.read_bytes(), load_archive(original)
    refused = 0
    for _ in range(400):
        path.write_bytes(damaged(whole, random))
        try:
            np.testing.assert_equal(tuple(load_archive(path)), tuple(saved))
        except (AssertionError, HpomdpError):
            with pytest.raises(HpomdpError, match=r"\A.*model\.npz.*\Z"):
                open_localizer(path)
            refused += 1
    assert refused > 200
    assert [str(warning.message) for warning in recwarn] == []
