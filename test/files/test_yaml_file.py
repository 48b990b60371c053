import pytest

from hpomdp_localizer.errors import HpomdpError
from hpomdp_localizer.files import yaml_file
from hpomdp_localizer.files.yaml_file import read_yaml

BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "file.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_yaml(path)

    return read


def test_plain_values_mean_what_was_typed(read):
    values = read("[1e-3, 2, -0.5, true, ~, no, on, 010, 12:30, 2024-01-02]")
    assert values == [0.001, 2, -0.5, True, None, "no", "on", "010", "12:30", "2024-01-02"]


def test_a_key_like_a_decimal_is_a_name(read):
    assert read("{2.10: a, 2.1: b, 3: c}") == {"2.10": "a", "2.1": "b", 3: "c"}


def test_anchors_and_merges_work(read):
    assert read("a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}")["b"] == {"x": 1, "y": 3}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_saved_on_windows_read_the_same(read, encoding):
    assert read("name: Küche\r\n\r\nsize: 2\r\n".encode(encoding)) == {"name": "Küche", "size": 2}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a: 1\nb: 2\na: 3", "line 3: the key 'a' is given twice"),
        ("a: [1, 2\nb: 3", "line 2"),
        ("a: !!python/object/apply:os.getcwd []", "constructor"),
        ("a:\n\tb: 1", "line 2: indent with spaces, not tabs"),
        ("a: 1\n---\nb: 2", "line 2: expected a single document"),
        ("a:\u00a01\nb: 2".encode(), "line 1: replace its no-break space"),
        ("a: !!int seven", "does not fit its type"),
        ("a: &a [*a]", "contains itself"),
        (b"\x89PNG\r\n\x1a\n\x00", "not a YAML file"),
        pytest.param("[" * 100_000, "nest", id="very deep"),
        pytest.param("[" * 101 + "]" * 101, "nested more than", id="deep"),
        pytest.param(BOMB, "aliases included", id="bomb"),
    ],
)
def test_a_bad_file_gets_one_line_with_its_name_and_the_cause(read, content, cause):
    with pytest.raises(HpomdpError, match=rf"^.*file\.yaml: .*{cause}.*$"):
        read(content)


def test_a_file_over_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(yaml_file, "MAX_BYTES", 10)
    with pytest.raises(HpomdpError, match="larger than"):
        read("a: 12345678901")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(HpomdpError, match=r"absent\.yaml: No such file"):
        read_yaml(tmp_path / "absent.yaml")
