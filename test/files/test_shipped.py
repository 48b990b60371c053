import pytest

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.files import shipped as module
from hpomdp_localizer.files.shipped import shipped


def test_a_checkout_has_its_config_beside_the_package():
    assert shipped("office/map.yaml").read_text().startswith("image:")


@pytest.mark.parametrize("packages", ["lib/python3.12/site-packages", "lib/python3/dist-packages"])
def test_an_installation_has_it_under_its_prefix(tmp_path, monkeypatch, packages):
    installed = tmp_path / "share/hpomdp_localizer/config/localizer.yaml"
    installed.parent.mkdir(parents=True)
    installed.touch()
    monkeypatch.setattr(module, "__file__", tmp_path / packages / "hpomdp_localizer/files/x.py")
    assert shipped("localizer.yaml") == installed


def test_a_missing_file_is_named():
    with pytest.raises(HpomdpError, match=r"config/nothing\.yaml is missing"):
        shipped("nothing.yaml")
