"""The same votes in the layouts that public datasets and people's own tables have."""

import numpy as np
import pandas as pd
import pytest

import hf_clsp
from hf_clsp import InputError
from tests.sources.reading import features_of, named_votes, read
from tests.support.data import named_labels, named_sets, written

VOTES = [{"ann": "cat", "bo": "dog"}, {"ann": "emu", "bo": "emu"}, {"bo": "cat"}]
NAMED = ["ann:cat bo:dog", "ann:emu bo:emu", "bo:cat"]
COUNTS = np.array([[7, 3, 0], [0, 0, 4], [2, 0, 0], [0, 9, 1], [0, 0, 0]])
TALLIES = ["cat=7 dog=3", "emu=4", "cat=2", "dog=9 emu=1", ""]
CLASSES = ["cat", "dog", "emu"]


@pytest.mark.parametrize(
    "layout",
    [
        lambda votes: {"votes": votes},
        lambda votes: {
            "annotations": [{"annotator": by, "label": pet, "confidence": 0.5} for by, pet in votes.items()]
        },
        lambda votes: {"work": [{"worker_id": by, "pet": pet} for by, pet in votes.items()]},
        lambda votes: {"annotators": {"label": [*votes.values()], "annotator_id": [*votes]}},
        lambda votes: {"annotators": [*votes], "labels": [*votes.values()], "majority_label": "cat"},
        lambda votes: {"annotators": ",".join(votes), "annotations": ",".join(votes.values()), "hard_label": "cat"},
        lambda votes: {
            "responses": [{"user": by, "value": [pet]} for by, pet in votes.items()]
            + [{"user": "cy", "value": ["fox"], "status": "rejected"}]
        },
        lambda votes: {"worker_1": "ann", "answer_1": votes.get("ann"), "worker_2": "bo", "answer_2": votes["bo"]},
        lambda votes: {"ann": votes.get("ann"), "bo": votes["bo"], "label": "cat", "label_text": "cat", "gt": "cat"},
        lambda votes: {"task": "pets", "user_id": 7, "ann": votes.get("ann"), "bo": votes["bo"], "label": votes["bo"]},
    ],
)
@pytest.mark.parametrize("saved", ["frame", "csv"])
def test_voters_keep_their_names(layout, saved):
    frame = pd.DataFrame([{"id": number} | layout(votes) for number, votes in enumerate(VOTES)])
    train = read(frame.to_csv(index=False), votes=True) if saved == "csv" else hf_clsp.load(frame, votes=True)["train"]
    assert named_votes(train) == NAMED


@pytest.mark.parametrize(
    "text",
    [
        "id,rater,unclear,cat,dog,emu\n1,ann,False,1,0,0\n1,bo,False,1,1,0\n2,ann,False,0,0,1\n2,bo,False,0,1,0\n"
        "3,ann,True,0,0,0\n3,bo,False,1,0,0\n",
        "id,rater_id,cat,dog,emu\n1,ann,1,0,0\n1,bo,1,1,0\n2,ann,0,0,1\n2,bo,0,1,0\n3,ann,0,0,0\n3,bo,1,0,0\n",
        "id,rater,labels\n1,ann,['cat']\n1,bo,\"['cat', 'dog']\"\n2,ann,[emu]\n2,bo,['dog']\n3,ann,[]\n3,bo,['cat']\n",
        'id,rater,label\n1,ann,cat\n1,bo,"cat, dog"\n2,ann,emu\n2,bo,dog\n3,ann,\n3,bo,cat\n',
        "id,rater,vote,status\n1,ann,cat,ok\n1,bo,cat|dog,ok\n2,ann,emu,\n2,bo,dog,\n3,ann,fox,Rejected\n3,bo,cat,ok\n",
    ],
)
def test_ticks_or_a_list_in_a_row_per_vote(text):
    assert named_votes(read(text, votes=True)) == ["ann:cat bo:cat bo:dog", "ann:emu bo:dog", "bo:cat"]


def test_json_in_some_cells_of_some_voters():
    text = 'rater_1,rater_2\n"{""choices"": [""cat"", ""dog""]}",cat\ncat|emu,\n'
    assert named_votes(read(text, votes=True)) == ["rater_1:cat rater_1:dog rater_2:cat", "rater_1:cat rater_1:emu"]


def test_a_file_for_each_annotator():
    written("crowd/ann.csv", "id,size,label\n1,1.5,cat\n2,2.5,emu\n")
    written("crowd/bo.csv", "id,size,label\n1,1.5,dog\n2,2.5,emu\n3,0.5,cat\n")
    assert named_votes(hf_clsp.load("crowd", votes=True)["train"]) == NAMED


@pytest.mark.parametrize(
    ("data", "classes"),
    [
        (pd.DataFrame(COUNTS, columns=CLASSES), None),
        (pd.DataFrame(COUNTS, columns=CLASSES).add_suffix("_votes").assign(total=COUNTS.sum(axis=1)), None),
        (pd.DataFrame(COUNTS, columns=CLASSES).replace(0, np.nan).assign(age=[30, 41, 52, 63, 74]), CLASSES),
        (COUNTS, CLASSES),
        ({"votes": list(map(str, COUNTS))}, CLASSES),
        ({"label_count": COUNTS}, CLASSES),
        ({"votes": [{name: int(n) for name, n in zip(CLASSES, row, strict=True) if n} for row in COUNTS]}, CLASSES),
        (
            {"label_counter": [{name: int(n) for name, n in zip(CLASSES, row, strict=True) if n} for row in COUNTS]},
            None,
        ),
    ],
)
def test_counts_are_stored_as_tallies(data, classes):
    train = hf_clsp.load(data, votes=True, classes=classes)["train"]
    assert (named_votes(train), named_sets(train)[4]) == (TALLIES, CLASSES)


def test_noisy_voters_under_plain_names_are_no_counts():
    rng = np.random.default_rng(0)
    votes = np.where(rng.random((400, 4)) < 0.4, rng.integers(6, size=(400, 1)), rng.integers(6, size=(400, 4)))
    train = hf_clsp.load(pd.DataFrame(votes, columns=["ann", "bo", "cy", "di"]), votes=True)["train"]
    assert train["candidates"][:] == [sorted(set(row)) for row in votes.tolist()]


def test_a_matrix_of_class_numbers_is_no_table_of_counts():
    matrix = np.array([[0, 0, 1], [2, 2, 2], [1, 1, 1], [0, 0, 0], [2, 1, 2]])
    assert named_votes(hf_clsp.load(matrix, votes=True, classes=CLASSES)["train"])[0] == "0:cat 1:cat 2:dog"
    assert named_votes(hf_clsp.load(np.array([[0, -1], [-1, 2]]), votes=True, classes=CLASSES)["train"]) == [
        "0:cat",
        "1:emu",
    ]
    assert named_sets(hf_clsp.load(pd.DataFrame(matrix, columns=["ann", "bo", "cy"]), votes=True)["train"])[4] == [
        "1",
        "2",
    ]


MIXED = [
    {"size": 1.5, "annotator_1": "cat", "annotator_2": "dog", "llm": {"emu": 0.6, "cat": 0.3, "dog": 0.1}},
    {"size": 2.5, "annotator_1": None, "annotator_2": "fox", "llm": {"dog": 0.9, "cat": 0.1, "emu": 0.0}},
]


def test_votes_and_scores_in_one_table():
    both = ["annotator_1:cat annotator_2:dog llm:emu=0.6", "annotator_2:fox llm:dog=0.9"]
    assert named_votes(read(MIXED, votes=True, top_k=1)) == both
    assert (
        named_votes(read(MIXED, vote_columns=["annotator_1", "annotator_2"], scores_column="llm", threshold=0.3))
        == both
    )
    assert named_votes(read(MIXED, any_labels=True))[1] == "annotator_2:fox llm:cat=0.1 llm:dog=0.9"
    assert named_votes(read(MIXED, votes=True))[1] == "annotator_2:fox"
    columns = "size,rater_1,rater_2,p_cat,p_dog\n1.5,cat,cat,0.2,0.8\n2.5,dog,,0.6,0.4\n"
    assert named_votes(read(columns, votes=True, top_k=1))[1] == "model:cat=0.6 rater_1:dog"
    for options in ({"votes": True}, {"top_k": 1}, {"any_labels": True}):
        assert features_of(read(columns, **options)) == ["size"]
    rows = "item,voter,label,score\n1,ann,cat,\n1,llm,dog,0.7\n1,llm,emu,0.3\n2,ann,emu,\n"
    assert named_votes(read(rows, votes=True, top_k=1)) == ["ann:cat llm:dog=0.7", "ann:emu"]


def test_scores_where_items_have_several_rows():
    text = "item,worker,answer,p_cat,p_dog,p_emu\n1,ann,cat,.5,.3,.2\n1,bo,emu,.5,.3,.2\n"
    assert named_votes(read(text, votes=True, top_k=2)) == ["ann:cat bo:emu model:cat=0.5 model:dog=0.3"]
    rows = [
        {"id": 1, "model": "a", "scores": {"cat": 0.9, "dog": 0.1}},
        {"id": 1, "model": "b", "scores": {"dog": 0.6}},
    ]
    assert named_votes(read(rows, top_k=1)) == ["a:cat=0.9 b:dog=0.6"]


def test_without_a_flag_the_best_five_scores_are_kept(capsys):
    shares = np.array([[1, 2, 3, 4, 5, 6, 7], [0, 0, 0, 0, 0, 14, 14]]) / 28
    train = read(pd.DataFrame(shares, columns=list("abcdefg")).to_csv(index=False), any_labels=True)
    assert named_sets(train) == [list("cdefg"), list("fg")]
    assert "the best 5 of each row are kept" in capsys.readouterr().err


@pytest.mark.parametrize(
    "text",
    [
        "id,top1_label,top1_score,top2_label,top2_score\n1,dog,0.6,cat,0.3\n2,emu,0.9,,\n",
        "id,scores\n1,\"[('dog', 0.6), ('cat', 0.3)]\"\n2,\"[('emu', 0.9)]\"\n",
        "id,out\n1,\"[{'label': 'dog', 'score': 0.6}, {'label': 'cat', 'score': 0.3}]\"\n"
        "2,\"{'label': 'emu', 'score': 0.9}\"\n",
        "id,labels,probs\n1,\"['dog', 'cat']\",\"[0.6, 0.3]\"\n2,['emu'],[0.9]\n",
        "id,first,conf1,second,conf2\n1,dog,0.6,cat,0.3\n2,emu,0.9,,\n",
        "id,label,score\n1,dog,0.6\n1,cat,0.3\n1,emu,0.1\n2,emu,0.9\n",
    ],
)
def test_ranked_labels_with_their_scores(text):
    votes = named_votes(read(text, top_k=2))
    assert [sorted(vote.split(":")[1] for vote in row.split()) for row in votes] == [
        ["cat=0.3", "dog=0.6"],
        ["emu=0.9"],
    ]


@pytest.mark.parametrize("options", [{"candidates_column": "said", "any_labels": True}, {"vote_columns": ["said"]}])
def test_one_noisy_label_in_each_row(options):
    train = read("said,label\nsea lion,sea lion\nsea otter,sea lion\n,cat\n", **options)
    assert named_votes(train) == ["said:sea lion", "said:sea otter", ""]
    assert named_labels(train) == ["sea lion", "sea lion", "cat"]


def test_bare_sets_have_no_votes():
    for text in ("candidates\ncat|dog\nemu\n", "cat,dog,emu\n1,1,0\n0,0,1\n", "cat,dog,emu\nx,x,\n,,x\n"):
        train = read(text, any_labels=True)
        assert (named_sets(train), "candidate_votes" in train.column_names) == ([["cat", "dog"], ["emu"]], False)


def test_a_row_with_no_vote_gets_every_class_and_never_its_true_label(capsys):
    train = read("label,rater_1,rater_2\ncat,,\ndog,dog,emu\n", votes=True)
    assert named_sets(train) == [CLASSES, ["dog", "emu"]]
    assert "1 of 2 rows have no vote, and get every class" in capsys.readouterr().err


def test_answers_outside_the_classes(capsys):
    text = "model_a,model_b,label\ncat,Cat.,cat\nI cannot tell from this text.,fox,dog\n"
    assert named_votes(read(text, votes=True, classes="cat,dog", skip_unknown_labels=True)) == [
        "model_a:cat model_b:cat",
        "",
    ]
    assert "read as no vote: 2" in capsys.readouterr().err
    with pytest.raises(InputError, match=r"line 3 .* outside the classes.*--skip-unknown-labels"):
        read(text, vote_columns=["model_a", "model_b"], classes="cat,dog")
    with pytest.raises(InputError, match="needs to know the classes"):
        read("rater_1,rater_2\ncat,dog\n", votes=True, skip_unknown_labels=True)
    with pytest.raises(InputError, match=r"'label', row 1 .* 'dog', which is outside"):
        read(text, votes=True, classes="cat,fox", skip_unknown_labels=True)


@pytest.mark.parametrize(
    ("text", "sets"),
    [
        ("rater_1,rater_2\n3,3.0\n10,\n", [["3"], ["10"]]),
        ("rater_1,rater_2\n1.1,1.2\n2.0,1.1\n", [["1.1", "1.2"], ["1.1", "2.0"]]),
        ("rater_1,rater_2\n250,250.0\n250.0,250\n", [["250", "250.0"]] * 2),
        ("rater_1,rater_2\n12E3,007\n7,+49\n", [["007", "12E3"], ["+49", "7"]]),
        ("rater_1,rater_2\n-1,1\n1,1\n", [["-1", "1"], ["1"]]),
        ('rater_1,rater_2\n"[0, 5)","[5, 9)"\n"[5, 9)",\n', [["[0, 5)", "[5, 9)"], ["[5, 9)"]]),
        ('rater_1,rater_2\n"Food, drink",Food\nRent,Rent\n', [["Food", "Food, drink"], ["Rent"]]),
    ],
)
def test_class_names_as_written(text, sets):
    assert named_sets(read(text, votes=True)) == sets


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ('candidates\n"{""cat"": 0.7, ""dog"": 0.3}"\n', {}, "object"),
        ("candidates\ncat:0.7|dog:0.3\n", {}, "a label with a score"),
        ('candidates\n"Series([1, 2])"\n1\n', {}, "piece of a list"),
        ('candidates\n"[[1, 2], [3]]"\n', {}, "list"),
        ('id,votes\n1,"[{""annotator"": 1, ""label"": ""cat"""\n', {"votes": True}, r"line 2 .*(cut short|piece of)"),
        ('id,labels\n1,"[[0, 5, ""PET""]]"\n', {"votes": True}, "Only labels of whole rows"),
        ('id,votes\n1,"[{""by_whom"": ""ann"", ""pet"": ""cat""}]"\n', {"votes": True}, "no key names the label"),
        ("rater_1,rater_2\n0.25,0.75\n0.5,0.5\n", {"votes": True}, "score or a measurement"),
        ("rater_1,rater_2\ncat,dog\ncat/dog,dog\n", {"votes": True}, "several labels.*--separator"),
        ("rater_1,rater_2\ncat,dog\nI cannot tell what this is.,dog\n", {"votes": True}, "sentence"),
        ("cat,dog,emu\n2,1,0\n0,0,5\n", {"votes": True}, "count the votes for a class"),
        ("cat,dog,emu,label\n2,1,0,cat\n0,0,5,emu\n", {"votes": True}, "count the votes for a class"),
        ("votes\ncat:2|dog:1\n", {"votes": True}, "pairs such as 'cat:2'"),
        ([{"votes": [["ann", "cat"], ["bo", "dog"]]}] * 2, {"votes": True}, "pairs such as"),
        ("candidates\ncat#dog\n", {}, "one label or several"),
        ("annotators,labels\na|b,cat|dog|emu\n", {"votes": True}, "need the same length"),
        ("rater_1,rater_2,id\n,,1\n", {"votes": True}, "no vote at all"),
    ],
)
def test_what_is_not_understood_is_never_a_class(text, options, message):
    with pytest.raises(InputError, match=message):
        read(text, **options)


def test_the_decision_is_printed(capsys):
    read("id,text,rater_1,rater_2,agreement,gold\n1,Purrs,cat,dog,0.5,cat\n", votes=True)
    assert capsys.readouterr().err.splitlines() == [
        "Columns:",
        "  votes: 'rater_1', 'rater_2' (by name; --vote-columns names others)",
        "  true labels: 'gold' (by name)",
        "  2 classes: 'cat', 'dog' (the labels that occur)",
        "  about the labelling, so kept but never used as features: 'agreement'",
        "  other columns, kept as they are: 'id', 'text'",
        "The training rows' labels are taken as the truth. They only measure the result.",
    ]
