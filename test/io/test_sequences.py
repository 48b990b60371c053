import numpy as np
import pytest

from hpomdp_localizer import HpomdpError, discover
from hpomdp_localizer.io.sequences import read_sequences

CLEAN = """\
sequence,time,front,left,door,action,label
a,0.0,1.25,2.5,open,go,hall
a,0.1,,-3.5,shut,stop,hall
a,0.2,4.5,0.75,open,,hall
b,0.0,0.5,1.5,shut,go,lab
"""
HEADER, *ROWS = CLEAN.splitlines(keepends=True)


@pytest.fixture
def read(tmp_path):
    def read(*texts, **options):
        paths = [tmp_path / f"{number}.csv" for number in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_bytes(text.encode())
        return read_sequences(paths, **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", " , "),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        HEADER.upper() + "".join(ROWS),
        CLEAN.replace("time", "Time (s)"),
        CLEAN.replace("time", "t_ms"),
        "Sonar, run 3\n" + CLEAN,
        "Sonar runs,,,,,,\n\n# exported on Monday\n" + CLEAN.replace("\n", "\n\n") + ",,,,,,\n",
        HEADER + ",s,m,m,,,\n" + "".join(ROWS) + "Total,,6.25,1.25,,,\n",
        CLEAN.replace("0.1,,", "0.1,#N/A,"),
        "".join([HEADER, ROWS[0], ROWS[3], *ROWS[1:3]]),
        "," + HEADER + "".join(f"{number},{row}" for number, row in enumerate(ROWS)),
    ],
)
def test_a_table_is_read_however_it_was_saved(read, text):
    first, second = read(text)
    np.testing.assert_equal(
        first.observations["observation"], [[1.25, 2.5], [np.nan, -3.5], [4.5, 0.75]]
    )
    assert list(first.observations["door"]) == ["open", "shut", "open"]
    assert first[1:] == (("front", "left"), ["go", "stop"], "hall", False)
    assert (second.actions, second.label) == ([], "lab")


@pytest.mark.parametrize("text", ["1.5,2\n3,4\n", "1.5 2\n  3   4\n", "0,1\n1.5,2\n3,4\n"])
def test_headings_are_optional(read, text):
    assert read(text)[0].observations["observation"].tolist() == [[1.5, 2], [3, 4]]


@pytest.mark.parametrize("text", ["a\nb\na\n", "symbol\na\nb\na\n"])
def test_a_lone_column_of_words_is_symbols(read, text):
    assert [list(words) for words in read(text)[0].observations.values()] == [["a", "b", "a"]]


def test_a_gap_in_a_lone_column_of_words_costs_no_other_step(read):
    (recording,) = read("symbol\na\nb\nNA\na\n")
    assert list(recording.observations["symbol"]) == ["a", "b", None, "a"]


@pytest.mark.parametrize("top", ["", "level\n", "Run 3\nlevel\n"])
def test_a_lone_column_may_have_decimal_commas(read, top):
    (recording,) = read(top + "1,25\n-2,05\n3\n")
    assert recording.observations["observation"].tolist() == [[1.25], [-2.05], [3]]


def test_files_may_order_their_columns_differently(read):
    recordings = read("x,y,note\n1,2,ok\n", "note,Y,X\nok,2,1\n", ignore=["Note"])
    assert [r.observations["observation"].tolist() for r in recordings] == [[[1, 2]]] * 2


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        ([""], "no rows"),
        (["x,y\n1,2\n3\n4,5\n"], "line 3 has 1 cells"),
        (["x,y\n1,2\n3,oops\n4,5\n"], "line 3, column 'y': 'oops' is not a number"),
        (["1,2\n#DIV/0!,3\n4,5\n"], "line 2, column '1'"),
        (["x;y\n1,200;2\n"], "'1,200' is ambiguous"),
        (["level\n1,5\n2,5\n"], "'1,5' is ambiguous"),
        (["x,y\n1,2\n3,inf\n"], "line 3, column 'y' is infinite"),
        (["Zeit,x\n" + "".join(f"{n / 10},1\n" for n in range(40))], "'Zeit' rises evenly"),
        (["level\nabout 1.5\n2.5\n3\n"], "line 2, column 'level': 'about 1.5' is not a number"),
        (["x,X\n1,2\n"], "two columns"),
        (["time,x\n1,2\n0,3\n"], "line 3: 'time' goes back"),
        (["id,x\n1,2\n2,3\n"], "each row a sequence"),
        (["x,action\n1,\n2,go\n"], "line 2 has no action"),
        (["x\n1\n", "y\n1\n"], r"1\.csv: its columns"),
    ],
)
def test_a_bad_table_names_its_cause(read, texts, cause):
    with pytest.raises(HpomdpError, match=cause):
        read(*texts)


def test_an_npz_is_cut_by_its_lengths_or_has_an_array_a_sequence(tmp_path):
    readings, path = np.arange(10.0).reshape(5, 2), tmp_path / "data.npz"
    np.savez(
        path, X=readings, lengths=[3, 2], labels=[7, 8], is_train=[1, 0], actions=list("abcde")
    )
    assert [r[2:] for r in read_sequences([path])] == [(["a", "b"], "7", False), (["d"], "8", True)]
    np.savez(path, readings, readings[:2])
    assert [len(r.observations["observation"]) for r in read_sequences([path])] == [5, 2]


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"X": np.ones((5, 2)), "lengths": [3, 3]}, "add up to 5"),
        ({"X": np.ones((5, 2)), "labels": [1, 2]}, "`labels` has the shape"),
        ({"X": np.array([None, 1])}, "pickled"),
        ({}, "it needs `X`"),
    ],
)
def test_a_bad_npz_names_its_cause(tmp_path, arrays, cause):
    np.savez(tmp_path / "data.npz", **arrays)
    with pytest.raises(HpomdpError, match=cause):
        read_sequences([tmp_path / "data.npz"])


def test_a_model_file_is_not_taken_for_sequences(tmp_path):
    discover([1.0]).save(tmp_path / "model.npz")
    with pytest.raises(HpomdpError, match="it is a model"):
        read_sequences([tmp_path / "model.npz"])
