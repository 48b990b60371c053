import numpy as np
import pytest

from hpomdp_localizer import HpomdpError, discover
from hpomdp_localizer.io.tabular.sequences import Hints, read_sequences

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
        return read_sequences(paths, Hints(**options))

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
        "Sonar run 3\n" + CLEAN,
        "Sonar runs,,,,,,\n\n# exported on Monday\n" + CLEAN.replace("\n", "\n\n") + ",,,,,,\n",
        CLEAN.replace("sequence", "Trial"),
        CLEAN.replace(",0.0,", ",2024-02-29T09:59:59.5Z,")
        .replace(",0.1,", ",2024-02-29 10:00,")
        .replace(",0.2,", ",2024-03-01,"),
        CLEAN.replace(",0.0,", ",9:59,").replace(",0.1,", ",10:00,").replace(",0.2,", ",10:00:01,"),
        CLEAN.replace("0.1,,", "0.1,#N/A,"),
        "".join([HEADER, ROWS[0], ROWS[3], *ROWS[1:3]]),
        "," + HEADER + "".join(f"{number},{row}" for number, row in enumerate(ROWS)),
    ],
)
def test_a_table_is_read_however_it_was_saved(read, text):
    first, second = read(text)
    expected = {
        "front": [1.25, np.nan, 4.5],
        "left": [2.5, -3.5, 0.75],
        "door": ["open", "shut", "open"],
    }
    np.testing.assert_equal(cells(first), expected)
    assert first[1:] == (["go", "stop"], "hall", False, "a")
    assert (second.actions, second.label) == ([], "lab")


def cells(recording):
    return {name: values.tolist() for name, values in recording.columns.items()}


@pytest.mark.parametrize("text", ["1.5,2\n3,4\n", "1.5 2\n  3   4\n", "# x y\n1.5 2\n3 4\n"])
def test_numbers_need_no_headings(read, text):
    assert cells(read(text)[0]) == {"1": [1.5, 3], "2": [2, 4]}


def test_every_symbol_is_kept_as_it_was_written(read):
    symbols = ["#", "a", "-", "# b", "A", "big dog", "|", "#", "mean"]
    assert cells(read("\n".join(["symbol", *symbols]))[0]) == {"symbol": symbols}


def test_a_word_that_may_be_a_gap_is_what_the_user_says(read):
    text = "symbol\na\nNA\n"
    assert cells(read(text, gaps=["NA"])[0]) == {"symbol": ["a", None]}
    assert cells(read(text, gaps=[""])[0]) == {"symbol": ["a", "NA"]}


def test_numbers_among_many_gaps_are_not_taken_for_symbols(read):
    text = "x\n-\n-\n1.5\n-\n"
    np.testing.assert_equal(cells(read(text, gaps=["-"])[0]), {"x": [np.nan, np.nan, 1.5, np.nan]})
    with pytest.raises(HpomdpError, match="'-' is not a number"):
        read(text)


def test_sequence_numbers_may_restart_for_each_label_or_subject(read):
    for heading in "label", "subject":
        text = f"{heading},sequence,x\na,1,1\na,1,2\na,2,3\nb,1,4\nb,1,5\n"
        assert [cells(one)["x"] for one in read(text)] == [[1, 2], [3], [4, 5]]


def test_a_column_is_a_reading_if_the_user_says_so(read):
    (recording,) = read("t,x\n" + "".join(f"{-n},{n}\n" for n in range(40)), readings=["T", "x"])
    assert [*recording.columns] == ["t", "x"]


def test_files_may_order_their_columns_differently(read):
    recordings = read("x,y,note\n1,2,ok\n", "note,Y,X\nok,2,1\n", ignore=["Note"])
    assert [*map(cells, recordings)] == [{"x": [1], "y": [2]}] * 2


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        ([""], "no rows"),
        (["x\n1\n-\n2\n"], "'-' is not a number; name it as a --gap"),
        (["x;y\n1,5;2.499\n"], "'2.499' is ambiguous beside decimal commas"),
        (["x,remarks\n1,fine\n"], "--ignore the column 'remarks'"),
        (["Sonar, run 3\n" + CLEAN], "no title"),
        (["x,y\n1,2\n3\n4,5\n"], "line 3 has 1 cells"),
        (["x,y\n1,2\n3,oops\n4,5\n"], "line 3, column 'y': 'oops' is not a number"),
        (["1,2\n#DIV/0!,3\n4,5\n"], "line 2, column '1'"),
        (["x;y\n1,200;2\n"], "'1,200' is ambiguous"),
        (["level\n1,5\n2,5\n"], "line 2 has 2 cells, not 1"),
        (["1,25\n2,05\n"], "'05' may follow a decimal comma"),
        (["0,1\n1.5,2.5\n"], "may be a heading or a reading"),
        (["a\nb\na\n"], "line 3, column 'a': 'a' is also its heading"),
        (["x\n1\n\n2\n"], "line 3 is empty"),
        (["x,y\n1,2\n,\n3,4\n"], "line 3, .* empty row"),
        (['x,y\n1,"a\n2,b\n'], "line 2 opens a quotation mark"),
        (["door\nopen\nNA\n"], "'NA' is ambiguous; say --gap"),
        (["door,x\nopen,1\nTotal,1\n"], "row of totals"),
        (["date,x\n2024-01-02,1\n2024-01-01,2\n"], "line 3, column 'date': '2024-01-01' goes back"),
        (["date,x\n01/02/2024,1\n"], "is not like 2024-01-31"),
        (["x,action\n1,Left\n2,\n", "x,action\n1,left\n2,\n"], "has 'Left' and 'left'"),
        (["seq,x\n1,1\n2,1\n1,1\n"], "line 4, column 'seq': '1' comes back"),
        (["seq,x\n1,1\n,1\n"], "line 3, column 'seq': '' leaves the sequence unclear"),
        (["label,x\na,1\nb,1\na,1\n"], "if it labels steps"),
        (["Versuch,x\n" + "".join(f"{n // 9},{n % 7}\n" for n in range(40))], "head it `sequence`"),
        (["x,y\n1,2\n3,inf\n"], "line 3, column 'y': 'inf' is infinite"),
        (["Zeit,x\n" + "".join(f"{n / 10},1\n" for n in range(40))], "'Zeit' only counts"),
        (["level\nabout 1.5\n2.5\n3\n"], "line 2, column 'level': 'about 1.5' is not a number"),
        (["x,X\n1,2\n"], "two columns"),
        (["time,x\n1,2\n0,3\n"], "line 3, column 'time': '0' goes back"),
        (["time,x\nsoon,2\n1,3\n"], "line 2, column 'time': 'soon' is not a number"),
        (["date,x\n-,2\n2024-01-02,3\n"], "line 2, column 'date': '-' is not like 2024"),
        (["id,x\n1,2\n2,3\n"], "each row a sequence"),
        (["x,action\n1,\n2,go\n"], "line 2, column 'action': '' is no action"),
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
    assert [r[1:4] for r in read_sequences([path])] == [
        (["a", "b"], "7", False),
        (["d"], "8", True),
    ]
    np.savez(path, readings, readings[:2])
    assert [len(r.columns["2"]) for r in read_sequences([path])] == [5, 2]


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


@pytest.mark.parametrize(
    ("entry", "field", "content"),
    [(0, 10, b"\x63"), (0, 8, b"\x01"), (0, 32, b"\xff"), (1, 42, bytes(4)), (0, 50, b"1")],
    ids=["compression", "encryption", "comment length", "offset", "name"],
)
def test_an_npz_with_a_damaged_list_of_members_is_refused(tmp_path, recwarn, entry, field, content):
    path = tmp_path / "data.npz"
    np.savez(path, np.ones((5, 2)), np.ones((3, 2)))
    whole = bytearray(path.read_bytes())
    start = (whole.index, whole.rindex)[entry](b"PK\x01\x02") + field
    whole[start : start + len(content)] = content
    path.write_bytes(whole)
    with pytest.raises(HpomdpError, match="cannot read it"):
        read_sequences([path])
    assert not [warning for warning in recwarn if warning.category is UserWarning]


def test_a_model_file_is_not_taken_for_sequences(tmp_path):
    discover([1.0]).save(tmp_path / "model.npz")
    with pytest.raises(HpomdpError, match="it is a model"):
        read_sequences([tmp_path / "model.npz"])
