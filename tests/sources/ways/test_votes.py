import openpyxl
import pytest
from datasets import Dataset, Image
from hypothesis import given, settings
from hypothesis import strategies as st

import hf_clsp
from hf_clsp import InputError
from tests.sources.reading import features_of
from tests.support.data import image_bytes, named_labels, named_sets, pictures, written

SETS = [["cat", "dog"], ["emu"], ["cat"]]
LONG = "task,worker,label\nb,ann,cat\na,ann,emu\nb,bo,dog\nc,bo,cat\na,bo,\nb,cy,Cat\na,cy,emu\n"


def load(text, **options):
    return hf_clsp.load(written("t.csv", text), **options)["train"]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (LONG, {}),
        (LONG.replace("task,worker,label", "Question ID;Annotator;Answer").replace(",", ";"), {"votes": True}),
        (
            LONG.replace("task,worker,label", "photo,who,said"),
            {"votes": True, "item_column": "photo", "candidates_column": "said"},
        ),
        ("id,annotator_1,annotator_2,annotator_3\n1,cat,dog,cat\n2,,emu,n/a\n3,cat,,\n", {"votes": True}),
        ("id,note,ann,bo,cy\n1,big,cat,dog,dog\n2,odd,emu,emu,\n3,tiny,,cat,cat\n", {"votes": True}),
        ("a,b,c\ncat|dog,,1\nemu,,2\n,cat,3\n", {"vote_columns": ["a", "b"]}),
    ],
)
def test_the_set_is_the_union(text, options):
    train = load(text, **options)
    assert named_sets(train) == SETS
    assert "label" not in train.column_names


@settings(max_examples=25)
@given(
    st.lists(
        st.lists(st.none() | st.integers(0, 3), min_size=3, max_size=3).filter(lambda row: row != [None] * 3),
        min_size=1,
        max_size=6,
    )
)
def test_rows_and_columns_of_votes_agree(table):
    wide = Dataset.from_list([{f"rater {number}": vote for number, vote in enumerate(row)} for row in table])
    long = Dataset.from_list(
        [{"item": item, "rater": rater, "vote": row[rater]} for rater in range(3) for item, row in enumerate(table)]
    )
    expected = [[str(vote) for vote in sorted(set(row) - {None})] for row in table]
    assert named_sets(hf_clsp.load(wide, votes=True)["train"]) == expected
    assert named_sets(hf_clsp.load(long, votes=True)["train"]) == expected


def test_an_items_own_columns_stay_and_the_votes_become_lists():
    train = load("item,rater,vote,text,gold\n7,a,cat,Purrs,\n7,b,dog,,cat\n8,a,emu,Runs,\n9,a,cat,x,cat\n", limit=2)
    assert train.select_columns(["item", "rater", "vote", "text"])[:] == {
        "item": [7, 8],
        "rater": [["a", "b"], ["a"]],
        "vote": [["cat", "dog"], ["emu"]],
        "text": ["Purrs", "Runs"],
    }
    assert named_labels(train) == ["cat", None]


def test_a_limit_counts_items_where_the_reader_could_stop_early():
    Dataset.from_dict({"task": list("aabba"), "worker": list("vwvwx"), "answer": list("ppqqr")}).to_parquet("t.parquet")
    assert named_sets(hf_clsp.load("t.parquet", limit=2)["train"]) == [["p", "r"], ["q"]]


def test_an_items_picture_is_kept_once():
    first, second = ({"bytes": content, "path": None} for content in image_bytes(pictures(2)))
    votes = {"item": [1, 2, 1], "worker": list("vvw"), "answer": list("pqr"), "image": [first, second, first]}
    train = hf_clsp.load(Dataset.from_dict(votes).cast_column("image", Image(decode=False)))["train"]
    assert (named_sets(train), train["image"][:]) == ([["p", "r"], ["q"]], [first, second])


def test_the_item_is_the_same_with_and_without_the_flag():
    text = "task,photo,worker,label\npets,p1,a,cat\npets,p1,b,dog\npets,p2,a,emu\npets,p3,a,cat\n"
    assert named_sets(load(text)) == named_sets(load(text, votes=True)) == SETS


def test_true_labels_in_a_file_of_their_own():
    written("crowd/answer.csv", LONG)
    written("crowd/truth.csv", "Task;truth\nc;cat\nb;dog\nz;cat\n")
    for train in (hf_clsp.load("crowd")["train"], load(LONG, truth="crowd/truth.csv")):
        assert (named_sets(train), named_labels(train)) == (SETS, ["dog", None, "cat"])
    with pytest.raises(InputError, match=r"line 3 of g\.csv\) gives its item a second true label"):
        load(LONG, truth=written("g.csv", "task,gold\nb,cat\nb,dog\n"))
    with pytest.raises(InputError, match="No value of 'task'"):
        load(LONG, truth=written("g.csv", "task,gold\nq,cat\n"))


def test_a_file_of_true_labels_inside_the_source_is_no_data_however_its_path_is_written():
    written("crowd/answer.csv", LONG)
    truth = written("crowd/checked.csv", "task,truth\nb,dog\n")
    assert named_labels(hf_clsp.load("crowd", truth=truth.absolute())["train"]) == ["dog", None, None]


def test_numeric_votes_are_not_features():
    train = load("size,r1,r2\n1.5,0,1\n2.5,1,1\n", votes=True)
    assert features_of(train) == ["size"]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (LONG, {"classes": "cat,emu"}, r"line 4 of t\.csv\) holds 'dog', which is outside"),
        (LONG + ",ann,cat\n", {}, r"line 9 of t\.csv\) names no item"),
        ("item,rater,vote,gold\n1,a,cat,cat\n1,b,cat,dog\n", {}, "another true label than an earlier row"),
        ("id,a,b,smokes,drinks\n1,x,y,no,no\n2,y,x,no,yes\n", {"votes": True}, "Cannot tell where the votes are"),
        ("id,worker,a,b\n1,w,x,y\n1,v,z,y\n", {"votes": True}, "which column has the votes"),
        ("id,a,b\n1,x,y\n2,z,w\n", {"votes": True}, "Cannot tell where the votes are.*--vote-columns"),
    ],
)
def test_bad_votes(text, options, message):
    with pytest.raises(InputError, match=message):
        load(text, **options)


@pytest.mark.parametrize(
    "text",
    [
        """id,annotator_labels\n1,"['cat', 'dog', 'cat']"\n2,"[""emu""]"\n3,"cat, cat"\n""",
        "tweet_id,annotator,species\n1,a,cat\n1,b,dog\n2,a,emu\n3,b,cat\n",
        "task,photo,worker,label\npets,p1,a,cat\npets,p1,b,dog\npets,p2,a,emu\npets,p3,a,cat\n",
        "id,rater_1,rater_2,rater1_confidence,answer_time,Annotator notes\n"
        "1,cat,dog,3,12,hard\n2,emu,,5,8,\n3,cat,cat,1,2,\n",
        "id,worker_1,answer_1,worker_2,answer_2\n1,ann,cat,bo,dog\n2,bo,emu,,\n3,ann,cat,cy,cat\n",
        "id,annotator_1,annotator_2,alice\n1,cat,cat,dog\n2,emu,emu,emu\n3,cat,,cat\n",
        "id,ann,bo,cy\n1,cat,cat,dog\n2,,,emu\n3,cat,cat,cat\n",
    ],
)
def test_votes_are_told_from_the_columns_around_them(text):
    assert named_sets(load(text, votes=True)) == SETS


def test_counts_of_votes():
    text = "id,cat,dog,emu\n1,2,1,0\n2,0,0,3\n3,3,0,0\n4,3,0,0\n"
    assert named_sets(load(text, votes=True)) == [*SETS, ["cat"]]


def test_minus_one_is_a_vote_only_as_a_listed_class():
    text = "id,rater_1,rater_2\n1,-1,0\n2,1,1\n"
    assert named_sets(load(text, votes=True)) == [["0"], ["1"]]
    assert named_sets(load(text, votes=True, classes="-1,0,1")) == [["-1", "0"], ["1"]]


def test_an_item_cell_merged_over_its_votes():
    book = openpyxl.Workbook()
    for row in [
        [],
        [None, "item", "rater", "vote"],
        [None, 1, "a", "cat"],
        [None, None, "b", "dog"],
        [None, 2, "a", "emu"],
    ]:
        book.active.append(row)
    book.active.merge_cells("B3:B4")
    book.save("t.xlsx")
    assert named_sets(hf_clsp.load("t.xlsx", votes=True)["train"]) == SETS[:2]
