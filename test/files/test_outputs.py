import pytest

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.files.outputs import refuse_overwriting


def test_an_input_is_recognised_behind_a_link(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "map.yaml")
    with pytest.raises(HpomdpError, match="it is an input"):
        refuse_overwriting([tmp_path / "map.yaml"], [None, tmp_path / "link"])


def test_two_outputs_may_not_share_a_path(tmp_path):
    with pytest.raises(HpomdpError, match="it is another output"):
        refuse_overwriting([], [tmp_path / "out", tmp_path / "out"])
