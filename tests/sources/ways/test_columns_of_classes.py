import json

import numpy as np
import pytest

import hf_clsp
from hf_clsp import InputError
from hf_clsp.sources.ways.way import best_scores
from tests.sources.reading import features_of
from tests.support.data import as_lists, named_sets, written

SETS = [["dog", "cat"], ["emu"]]


def load(text, **options):
    return hf_clsp.load(written("t.jsonl" if text.startswith("{") else "t.csv", text), **options)["train"]


@pytest.mark.parametrize(
    "text",
    [
        "id,dog,cat,emu\n0,1,1,0\n1,0,0,1\n",
        "dog,cat,emu,size\nx,X,,2.5\n,,x,7\n",
        "is_dog,is_cat,is_emu,label\nTRUE,TRUE,FALSE,cat\nFALSE,FALSE,TRUE,emu\n",
        "size,dog,cat,emu,label\n3,1.0,1.0,0.0,dog\n4,0.0,0.0,1.0,emu\n",
    ],
)
def test_one_column_per_class(text):
    assert named_sets(load(text)) == SETS


def test_a_yes_or_no_feature_beside_the_classes_needs_the_class_list():
    text = "adult,size,dog,cat,emu\n1,3,1,1,0\n0,4,0,0,1\n"
    with pytest.raises(InputError, match=r"could be a class or something else.*--classes"):
        load(text)
    train = load(text, classes="dog,cat,emu")
    assert named_sets(train) == SETS
    assert features_of(train) == ["adult", "size"]


def test_a_mistyped_tick_is_named():
    with pytest.raises(InputError, match=r"'emu', row 7 .*line 9.* holds 2"):
        load("dog,cat,emu\n" + "1,0,1\n0,1,0\n" * 3 + "1,1,0\n1,0,2\n")


@pytest.mark.parametrize(
    ("top_k", "threshold", "expected"),
    [
        (2, None, [[0, 2], [0, 1]]),
        (9, None, [[0, 1, 2]] * 2),
        (None, 0.1, [[0, 2], [0, 1, 2]]),
        (None, 0.9, [[2], [0]]),
        (2, 0.35, [[2], [0]]),
    ],
)
def test_best_scores(top_k, threshold, expected):
    assert as_lists(best_scores(np.array([[0.3, 0.1, 0.6], [0.34, 0.33, 0.33]]), top_k, threshold)) == expected


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("id,dog,cat,emu\n1,.5,.4,.1\n2,.1,.1,.8\n", {}),
        ("size;p_dog;p_cat;p_emu\n7;0,5;0,4;0,1\n9;0,1;0,1;0,8\n", {}),
        ("size,dog,cat,emu\n7,.5,.4,.1\n9,.1,.1,.8\n", {"classes": "dog,cat,emu"}),
        ('id,scores\n1,"[0.5, 0.4, 0.1]"\n2,[0.1 0.1 0.8]\n', {"classes": "dog,cat,emu"}),
        ("\n".join(json.dumps({"out": s}) for s in [{"dog": 0.5, "cat": 0.4}, {"emu": 0.8}]), {"scores_column": "out"}),
    ],
)
def test_scores_in_columns_lists_or_objects(text, options):
    assert named_sets(load(text, threshold=0.2, **options)) == SETS


def test_scores_are_never_features():
    train = load("size,p_dog,p_cat\n7,.6,.4\n9,.1,.9\n", top_k=1)
    assert features_of(hf_clsp.load(hf_clsp.save(train, "out"))["train"]) == ["size"]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("size,dog,cat\n7,.6,.7\n9,.1,.2\n", {"top_k": 1}, "Cannot tell which of the columns .* --classes"),
        ("dog,cat\n.6,.4\n.1,\n", {"top_k": 1}, r"'cat', row 1 .*line 3.* is empty"),
        ("dog,cat\n.6,.4\n", {"top_k": 0}, "top_k must be"),
        ("dog,cat\n.6,.4\n", {"top_k": 1, "candidates_column": "dog"}, "Choose one"),
        ('scores\n"[1, 2]"\n', {"top_k": 1, "classes": "a,b,c"}, "2 scores a row, but there are 3 classes"),
    ],
)
def test_bad_scores(text, options, message):
    with pytest.raises(InputError, match=message):
        load(text, **options)


@pytest.mark.parametrize("names", ["yes,no,maybe", "gold,silver,bronze", "passport,id_card,number"])
def test_classes_may_be_called_as_ids_and_true_labels_are(names):
    first, second, third = names.split(",")
    for rows, options in [("1,1,0\n2,0,0,1\n3,0,1,0", {}), (".5,.4,.1\n2,.1,.1,.8\n3,.1,.8,.1", {"threshold": 0.2})]:
        for classes in (None, names):
            train = load(f"id,{names}\n1,{rows}\n", classes=classes, **options)
            assert named_sets(train) == [[first, second], [third], [second]]
            assert "label" not in train.column_names


@pytest.mark.parametrize(("first", "second"), [("0.9,0.1", "1e-05,0.99999"), ("2.5,-0.5", "-1.5,0.5")])
def test_gold_is_a_class_whatever_its_scores(first, second):
    train = load(f"gold,silver\n{first}\n{second}\n", top_k=1)
    assert named_sets(train) == [["gold"], ["silver"]]
    assert "label" not in hf_clsp.load(train)["train"].column_names


@pytest.mark.parametrize(
    "text",
    [
        "id,dog,cat,emu\n1,✔,✔,-\n2,-,-,✔\nTotal,1,1,1\n",
        "dog,fox,cat,emu,remark\nx,,x,,\n,,,x,\n",
    ],
)
def test_class_columns_as_people_fill_them_in(text):
    assert named_sets(load(text)) == SETS


def test_a_misspelt_true_label_is_named():
    with pytest.raises(InputError, match=r"line 3 .* holds 'emuu', which is outside the classes"):
        load("dog,cat,emu,label\n1,1,0,dog\n0,0,1,emuu\n")


def test_a_stray_cell_does_not_remove_its_class():
    with pytest.raises(InputError, match=r"'emu', row 2 .* holds 'l'"):
        load("id,cat,dog,emu\n1,1,1,0\n2,1,0,1\n3,0,1,l\n4,1,0,1\n")


def test_scores_are_matched_to_listed_classes_by_name():
    text = "id,cat_score,dog_score,emu_score\n1,80%,15%,5%\n2,10%,20%,70%\n"
    assert (
        named_sets(load(text, threshold=0.5, classes="emu,cat,dog"))
        == named_sets(load(text, top_k=1))
        == [["cat"], ["emu"]]
    )
    with pytest.raises(InputError, match="Cannot tell which"):
        load(text, top_k=1, classes="emus,cat,dog")
    assert named_sets(load("p0,p1\n.9,.1\n", top_k=1, classes="b,a")) == [["b"]]


def test_features_beside_scores():
    assert named_sets(load("x1,x2,dog,cat,emu\n.5,.9,.6,.3,.1\n.2,.95,.1,.1,.8\n", threshold=0.2)) == SETS
    with pytest.raises(InputError, match="Cannot tell which"):
        load("length,dog,cat\n40,-1.5,2.5\n31,3.5,-0.5\n", top_k=1)
