from pathlib import Path

import pytest

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.files.fields import Field

DOCUMENT = Field({"Size": "2.5", "at": [1, True], "mode": "Raw", "empty": None}, Path("in/a.yaml"))


def test_keywords_match_in_any_case_and_numbers_may_be_quoted():
    assert DOCUMENT.get("size").number() == 2.5
    assert DOCUMENT.get("mode").choice("mode", ["raw"]) == "raw"


def test_an_empty_value_counts_as_left_out():
    assert DOCUMENT.get("empty", 7).number() == 7


def test_a_path_is_relative_to_the_document():
    assert DOCUMENT.get("mode").path() == Path("in/Raw")


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda: DOCUMENT.get("name"), "'name' is missing"),
        (lambda: DOCUMENT.get("at").numbers("x", "y"), "at[1]: expected a number, found True"),
        (lambda: DOCUMENT.get("at").numbers("x"), "at: expected [x], found [1, True]"),
        (lambda: DOCUMENT.get("size").number(0, 1), "size: expected a number from 0 to 1"),
        (lambda: DOCUMENT.allow("sizes"), "unknown key 'Size'"),
    ],
)
def test_errors_name_the_file_and_the_key(use, message):
    with pytest.raises(HpomdpError) as error:
        use()
    assert str(error.value).startswith(f"in/a.yaml: {message}")
