import pytest

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.files.atomic import replacing


def test_the_old_file_stays_until_the_new_one_is_whole(tmp_path):
    path = tmp_path / "out.txt"
    path.write_text("old")
    with replacing(path) as scratch:
        scratch.write_text("new")
        assert path.read_text() == "old"
    assert path.read_text() == "new"
    assert list(tmp_path.iterdir()) == [path]


def test_an_interruption_leaves_only_the_old_file(tmp_path):
    path = tmp_path / "out.txt"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_private_file_stays_private(tmp_path):
    path = tmp_path / "out.txt"
    path.touch(0o600)
    with replacing(path) as scratch:
        scratch.write_text("new")
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_link_is_written_through(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "real")
    with replacing(tmp_path / "link") as scratch:
        scratch.write_text("new")
    assert (tmp_path / "real").read_text() == "new"


@pytest.mark.parametrize("name", [".", "absent/out.txt"])
def test_an_unwritable_path_is_refused_before_any_work(tmp_path, name):
    with pytest.raises(HpomdpError, match="cannot write"), replacing(tmp_path / name):
        pytest.fail("the block ran")
