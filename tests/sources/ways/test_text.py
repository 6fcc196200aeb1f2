import pytest
from datasets import Dataset

import hf_clsp
from hf_clsp import InputError
from tests.support.data import named_sets, written


def sets_of(cells, labels=None, **options):
    columns = {"candidates": cells} | ({"label": labels} if labels else {})
    return named_sets(hf_clsp.load(Dataset.from_dict(columns), **options)["train"])


@pytest.mark.parametrize(
    "cell",
    [
        *("cat|dog", "cat;dog", "cat, dog", " dog | cat|cat|", "cat\ndog", "Cat|dog.", "cat dog"),
        *("['cat', 'dog']", '["dog","cat"]', "['cat' 'dog']", "[cat, dog]", "{'cat', 'dog'}", "('cat', 'dog',)"),
        "[np.str_('cat'), np.str_('dog')]",
    ],
)
def test_spellings_of_one_set(cell):
    assert sets_of([cell, "cat", "dog"], ["cat", "cat", "dog"]) == [["cat", "dog"], ["cat"], ["dog"]]


@pytest.mark.parametrize(
    "cell", ["0|2", "2, 0", "0 2", "[0, 2]", "[0 2]", "[0. 2.]", "0.0;2.0", "[np.int64(0), np.int64(2)]"]
)
def test_class_numbers(cell):
    assert sets_of([cell, "1"]) == [["0", "2"], ["1"]]
    assert sets_of([cell, "1"], classes=["z", "y", "x"]) == [["z", "x"], ["y"]]


def test_numbers_that_could_count_from_0_or_1():
    with pytest.raises(InputError, match=r"from 0 or from 1.*--count-from"):
        sets_of(["1|2"], classes="a,b,c")
    with pytest.raises(InputError, match=r"row 1 .* holds 3, which is outside the 3 classes.*--count-from 1"):
        sets_of(["1|2", "3"], classes="a,b,c")
    assert sets_of(["1|2", "3"], classes="a,b,c", count_from=1) == [["a", "b"], ["c"]]
    assert sets_of(["1|2", "3"], classes="3,2,1") == [["2", "1"], ["3"]]


def test_mixed_separators_and_names_that_hold_one():
    assert sets_of(["cat|dog", "cat; emu", "dog, emu"]) == [["cat", "dog"], ["cat", "emu"], ["dog", "emu"]]
    cells, expected = ["Doe, Jo|Roe, Al", "Roe, Al"], [["Doe, Jo", "Roe, Al"], ["Roe, Al"]]
    with pytest.raises(InputError, match=r"row 0 .* could be part of a name.*--separator"):
        sets_of(cells)
    assert sets_of(cells, separator="|") == sets_of(cells, ["Doe, Jo", "Roe, Al"]) == expected
    assert sets_of(['["Doe, Jo", "Roe, Al"]', '["Roe, Al"]']) == expected


def test_spaces_inside_a_name_or_between_two():
    assert sets_of(["sea lion|cat", "sea lion"]) == [["cat", "sea lion"], ["sea lion"]]
    assert sets_of(["sea lion", "cat"]) == [["sea lion"], ["cat"]]
    with pytest.raises(InputError, match=r"one label or several.*--separator"):
        sets_of(["cat dog", "cat"])
    assert sets_of(["cat dog", "cat"], separator="space") == [["cat", "dog"], ["cat"]]


def test_a_list_that_was_cut_short():
    with pytest.raises(InputError, match=r"row 1 .* cut short"):
        sets_of(["['cat']", "['cat', 'do"])


def test_other_marks_between_labels():
    assert sets_of(["猫\uff0c鸟", "鸟"]) == [["猫", "鸟"], ["鸟"]]
    assert sets_of(["AC/DC", "Queen"]) == [["AC/DC"], ["Queen"]]
    with pytest.raises(InputError, match=r"one label or several.*--separator"):
        sets_of(["cat/dog", "dog"])


def test_alike_spellings_merge_unless_they_are_listed_or_single_letters(capsys):
    assert sets_of(["caf\u00e9|Tea", "cafe\u0301|tea", "tea"]) == [["café", "tea"], ["café", "tea"], ["tea"]]
    assert "Read 'Tea' as 'tea'." in capsys.readouterr().err
    assert sets_of(["Polish|polish"], classes="polish,Polish") == [["polish", "Polish"]]
    assert sets_of(["a|A"]) == [["A", "a"]]


def test_a_placeholder_is_a_class_only_when_listed(capsys):
    assert sets_of(["EU|NA"]) == [["EU"]]
    assert "'NA' is read as no label" in capsys.readouterr().err
    assert sets_of(["EU|NA"], classes="EU,NA") == [["EU", "NA"]]


@pytest.mark.parametrize(
    "content", ["dog\ncat\n\nemu\n", "\ufeffdog\r\n cat\r\nemu", '["dog", "cat", "emu"]', "dog, cat, emu"]
)
def test_a_class_list_in_a_file(content):
    assert sets_of(["cat|dog"], classes=str(written("classes.txt", content))) == [["dog", "cat"]]


def test_names_beside_numbers_need_a_class_list():
    with pytest.raises(InputError, match=r"holds class numbers, but 'candidates' .* holds names.*--classes"):
        sets_of(["cat|dog"], [1])
    assert sets_of(["cat|dog", "cat"], [1, 0], classes="cat,dog") == [["cat", "dog"], ["cat"]]


def test_labels_ruled_out():
    table = written("t.csv", "id,not\n1,cat\n2,cat|dog\n3,\n")
    data = hf_clsp.load(table, ruled_out_column="not", classes="cat,dog,emu")
    assert named_sets(data["train"]) == [["dog", "emu"], ["emu"], ["cat", "dog", "emu"]]
    assert data["train"]["not"][:] == ["cat", "cat|dog", None]
    with pytest.raises(InputError, match=r"line 3 of t\.csv\) rules out every class"):
        hf_clsp.load(table, ruled_out_column="not")
    assert named_sets(hf_clsp.load(written("u.csv", "id,Ruled out\n1,0\n2,1\n3,2\n"))["train"])[1] == ["0", "2"]
