"""What a reader could take for classes, voters or items ends in the right reading, or in a message with the cause."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

import hf_clsp
from hf_clsp import InputError
from hf_clsp.sources.people import find_people
from tests.sources.reading import features_of, named_votes, read
from tests.support.data import named_labels, named_sets, written

PETS = np.array(["cat", "dog", "emu"])


def with_answer(answer, **options):
    frame = pd.DataFrame({"model_a": ["cat", "dog", "emu", "cat"], "model_b": [answer, "dog", "emu", answer]})
    return read(frame.to_csv(index=False), votes=True, **options)


@pytest.mark.parametrize("classes", [None, "cat,dog,emu"])
@pytest.mark.parametrize(
    "answer",
    [
        "**dog**",
        "'Dog'",
        "`dog`.",
        "2. dog",
        "dog!",
        "**Label:** dog",
        "The answer is dog.",
        "<label>dog</label>",
        "\xa0dog\xa0",
        "dog\u200b",
    ],
)
def test_marks_around_an_answer_are_no_part_of_the_class(answer, classes):
    assert named_sets(with_answer(answer, classes=classes))[0] == ["cat", "dog"]


def test_marks_are_also_taken_off_a_class_that_only_occurs_with_them():
    assert named_sets(read("rater_1,rater_2\ncat,**cat**\ncat,**fox**\n", votes=True)) == [["cat"], ["cat", "fox"]]
    assert named_sets(read("rater_1,rater_2\n*,**\nType: a,Type: b\n", votes=True))[1] == ["Type: a", "Type: b"]


@pytest.mark.parametrize("answer", ["NO_LABEL", "[ABSTAIN]", "n.a.", "N/a", "#REF!", "parse error"])
def test_words_for_no_answer_are_no_votes(answer):
    assert named_votes(with_answer(answer))[0] == "model_a:cat"


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ("ERROR", "no answer"),
        ("unknown", "no answer"),
        ("<none>", "no answer"),
        ("I'm not able to say", "sentence"),
        ("This one is hard to tell.", "sentence"),
        ("Cannot determine", "no answer"),
        ("cat dog", "several labels"),
        ("cat / kitten", "a class below 'cat'"),
        ("cat and dog", "several labels"),
        ("Ã©mu", "wrong encoding"),
    ],
)
def test_a_doubtful_class_is_refused_unless_it_is_listed(answer, cause):
    with pytest.raises(InputError, match=rf"row 0 .*{cause}.*--classes"):
        with_answer(answer)
    assert named_sets(with_answer(answer, classes=[*PETS, answer]))[0] == ["cat", answer]


def test_classes_that_only_look_doubtful():
    assert named_sets(read("rater_1,rater_2\nunknown,cat\ndog,unknown\n", votes=True))[0] == ["cat", "unknown"]
    yes, no = "The text supports the claim.", "The text goes against the claim."
    assert named_sets(read(f"a,b\n{yes},{no}\n{no},{yes}\n", vote_columns=["a", "b"]))[0] == [no, yes]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,votes\n1,worker_1|worker_2\n2,worker_2|worker_3\n", "voters' names"),
        ("rater_1,rater_2\n" + "0,0\n" * 5, "one class"),
        ("Timestamp,Purrs,Barks\n1,cat,dog\n2,cat,cat\n", "Swap rows"),
        ("ResponseId,Q1,Q2\nR1,cat,dog\nR2,cat,cat\n", "Swap rows"),
        ("label,rater_1,rater_2\n" + "left,cat,dog\nright,cat,cat\n" * 5, "no vote names any of its values"),
        ("id,text,rater,label\n1,Purrs,ann,cat\n1,Barks,bo,dog\n2,Runs,ann,emu\n", "differ in 'text'.*--item-column"),
    ],
)
def test_tables_that_make_no_sense_as_they_are_read(text, cause):
    with pytest.raises(InputError, match=cause):
        read(text, votes=True)


def test_two_common_spellings_of_one_class_may_be_two_classes():
    rows = ["Polish", "polish", "wax", "soap"] * 5
    with pytest.raises(InputError, match=r"'Polish' occurs 5 times and 'polish' 5 times.*--classes"):
        hf_clsp.load({"candidates": rows})
    habit = hf_clsp.load({"candidates": rows + ["Wax", "Soap"] * 5})["train"]
    assert habit.features["candidates"].feature.names == ["polish", "soap", "wax"]


def crowd(extra):
    """Three voters who are right in 65% of the rows, and a fourth column made from their votes and the truth."""
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=200)
    votes = PETS[np.where(rng.random((200, 3)) < 0.5, truth[:, None], rng.integers(3, size=(200, 3)))].tolist()
    frame = pd.DataFrame(votes, columns=["ann", "bo", "cy"])
    return frame.assign(
        di=[extra(Counter(row).most_common(), PETS[true]) for row, true in zip(votes, truth, strict=True)]
    )


@pytest.mark.parametrize(
    ("extra", "voters"),
    [
        (lambda counts, truth: counts[0][0], 3),
        (lambda counts, truth: counts[0][0] if counts[0][1] > 1 else "tie", 3),
        (lambda counts, truth: truth, 4),
    ],
)
def test_a_column_that_repeats_the_majority_is_no_voter_but_an_expert_is(extra, voters):
    train = hf_clsp.load(crowd(extra), votes=True)["train"]
    assert set(map(len, train["candidate_votes"])) == {voters}
    assert train.features["candidates"].feature.names == list(PETS)


def test_a_majority_whose_ties_follow_no_rule_is_left_to_the_user():
    frame = crowd(lambda counts, truth: counts[0][0] if counts[0][1] > 1 else truth)
    with pytest.raises(InputError, match=r"'di' always agrees with the majority.*--vote-columns"):
        hf_clsp.load(frame, votes=True)
    assert len(hf_clsp.load(frame, vote_columns=list(frame))["train"]["candidate_votes"][0]) == 4
    assert named_votes(read("item,worker,answer\n1,ann,cat\n1,majority,cat\n", votes=True)) == ["ann:cat"]


def test_a_gold_annotator_gives_the_true_labels():
    train = read("annotator_1,annotator_2,annotator_gold\ncat,dog,cat\ndog,dog,\n", votes=True)
    assert (named_votes(train)[0], named_labels(train)) == ("annotator_1:cat annotator_2:dog", ["cat", None])
    assert "label" not in read("rater_1,rater_2,is_gold\ncat,dog,yes\ndog,dog,no\n", votes=True).column_names


@pytest.mark.parametrize("name", ["winner", "label", "class", "top"])
@pytest.mark.parametrize(
    "counts", [[[2, 1, 0], [0, 1, 0], [3, 2, 1], [1, 2, 1]], [[5, 4, 4], [1, 2, 1], [3, 2, 2], [0, 1, 0]]]
)
def test_counts_beside_their_winner(name, counts):
    frame = pd.DataFrame(counts, columns=PETS).assign(**{name: ["cat", "dog"] * 2}, age=[30, 41, 52, 63])
    expected = [" ".join(f"{pet}={n}" for pet, n in zip(PETS, row, strict=True) if n) for row in counts]
    assert named_votes(train := hf_clsp.load(frame, votes=True)["train"]) == expected
    assert features_of(train) == ["age"]
    if name != "top":
        numbered = frame.drop(columns="age").assign(**{name: [0, 1, 0, 1]})
        assert named_votes(hf_clsp.load(numbered, votes=True)["train"]) == expected


@pytest.mark.parametrize("options", [{"votes": True}, {"any_labels": True}, {"top_k": 5}])
def test_several_models_scores_in_one_list(options):
    scores = [("a", "cat", 0.2), ("a", "dog", 0.8), ("b", "cat", 0.4), ("b", "dog", 0.6)]
    rows = [{"annotator": by, "label": pet, "score": score} for by, pet, score in scores]
    lists = dict(zip(["annotators", "labels", "scores"], zip(*scores, strict=True), strict=True))
    for records in ([{"id": 1, "votes": rows}], [{"id": 1} | row for row in rows], [lists] * 2):
        assert named_votes(read(records, **options))[0] == "a:cat=0.2 a:dog=0.8 b:cat=0.4 b:dog=0.6"


@pytest.mark.parametrize(
    ("text", "votes"),
    [
        ("id,text,a,b\n1,Purrs,cat,dog\n2,Runs,emu,cat\n1,Purrs,cat,dog\n", ["a:cat b:dog", "a:emu b:cat"]),
        ("id,rater_1,rater_2\n1,cat,dog\n1,cat,dog\n", ["rater_1:cat rater_2:dog"]),
        ("id,text,votes\n1,Purrs,cat|cat|dog\n1,Purrs,cat|cat|dog\n", ["cat cat dog"]),
        ("item,worker,answer\n1,ann,cat\n1,bo,cat\n1,ann,cat\n", ["ann:cat bo:cat"]),
        ("id,text,rater,label\n1,Purrs,ann,cat\n1,<b>Purrs</b>,bo,cat\n", ["ann:cat bo:cat"]),
        # These only look alike.
        ("item,worker,answer,day\n1,ann,cat,1\n1,ann,cat,2\n", ["ann:cat ann:cat"]),
        ("item,model,answer\n1,m,cat\n1,m,cat\n", ["m:cat m:cat"]),
        ("id,text,part,rater_1,rater_2\n1,Purrs,head,cat,cat\n1,Purrs,tail,cat,cat\n", ["rater_1:cat rater_2:cat"] * 2),
    ],
)
def test_a_task_that_appears_twice_counts_once(text, votes):
    assert named_votes(read(text, votes=True)) == votes


@pytest.mark.parametrize("step", [" / ", " > ", "/"])
def test_a_vote_for_a_parent_means_one_of_its_children(step):
    cat, dog, oak = (step.join(path) for path in [("animal", "cat"), ("animal", "dog"), ("plant", "oak")])
    train = read(f"rater_1,rater_2,label\nanimal,{cat},{cat}\nanimal|{dog},{oak},animal\n", votes=True)
    assert named_votes(train) == [f"rater_1:{cat} rater_1:{dog} rater_2:{cat}", f"rater_1:{dog} rater_2:{oak}"]
    assert (named_labels(train), train["source_label"][:]) == ([cat, None], [cat, "animal"])
    sets = f"id,candidates\n1,animal\n2,{cat}\n3,{dog}\n"
    assert named_sets(read(sets)) == [[cat, dog], [cat], [dog]]
    assert named_sets(read("id,candidates\n1,animal\n2,oak\n", classes=[cat, dog, oak])) == [[cat, dog], [oak]]
    assert named_sets(read(sets, classes=["animal", cat, dog]))[0] == ["animal"]


def test_deeper_trees_scores_and_names_that_are_no_tree():
    assert named_sets(read("id,candidates\n1,a\n2,a / b\n3,a / b / c\n4,a / b / d\n5,a / e\n"))[:2] == [
        ["a / b / c", "a / b / d", "a / e"],
        ["a / b / c", "a / b / d"],
    ]
    scores = [{"scores": {"pet": 0.8, "fish": 0.2}}, {"scores": {"pet / cat": 0.7, "pet / dog": 0.3}}]
    assert named_votes(read(scores, top_k=2))[0] == "scores:pet / cat=0.4 scores:pet / dog=0.4"
    assert named_sets(read("rater_1,rater_2\n1,1/2\n1/4,1\n", votes=True)) == [["1", "1/2"], ["1", "1/4"]]


def test_rows_inside_stray_quotation_marks_are_not_lost(capsys):
    with pytest.raises(InputError, match=r"line 3 of t\.csv goes on over lines that look like rows"):
        read('text,candidates\nPurrs,cat\n"Loud,cat\nBarks,dog\nIs 5",emu\n')
    assert len(read('text,candidates\nPurrs,cat\n"It barks, and bites.\n.",dog\n')) == 2
    assert "quoted cell" not in capsys.readouterr().err


def test_rows_in_a_file_that_names_no_split_are_not_lost(capsys):
    written("pets/train.csv", "id,candidates\n1,cat\n")
    written("pets/owners.csv", "id,town\n1,Rome\n")
    assert len(hf_clsp.load("pets")["train"]) == 1
    assert "not read: 'owners.csv'" in capsys.readouterr().err
    written("pets/more.csv", "id,candidates\n2,dog\n")
    with pytest.raises(InputError, match=r"more\.csv has the columns of train\.csv"):
        hf_clsp.load("pets")


def test_an_underscore_or_a_hyphen_for_a_space():
    text = "rater_1,rater_2\nsea_lion,Sea-lion\nB-,B\n"
    assert named_sets(read(text, votes=True)) == [["sea_lion"], ["B", "B-"]]
    assert named_sets(read(text, votes=True, classes="sea lion,B,B-"))[0] == ["sea lion"]


@pytest.mark.parametrize(("cell", "options"), [("cat, dog", {}), ("cat|dog", {}), ("cat+dog", {"separator": "+"})])
def test_two_labels_in_a_listed_vote(cell, options):
    records = [{"worker_ids": ["a", "b"], "votes": votes} for votes in ([cell, "cat"], ["dog", "dog"])]
    assert named_votes(read(records, votes=True, **options))[0] == "a:cat a:dog b:cat"


@pytest.mark.parametrize(
    "record",
    [
        {"raters": ["kim", "lee"], "pets": ["cat", "dog"]},
        {"annotator_1": "kim", "pet_1": "cat", "annotator_2": "lee", "pet_2": "dog"},
        {"votes": {"annotator": ["kim", "lee"], "label": ["cat", "dog"], "confidence": [3, 5]}},
    ],
)
def test_voters_names_beside_answers_under_any_name(record):
    assert named_votes(read([record] * 2, votes=True)) == ["kim:cat lee:dog"] * 2


def test_classes_that_are_called_like_the_parts_of_a_vote():
    records = [{"scores": {"user": 1.0, "label": 0.0, "pet": 0.0}}, {"scores": {"user": 0.2, "label": 0.5, "pet": 0.3}}]
    assert named_sets(read(records, top_k=1)) == [["user"], ["label"]]


def test_the_id_and_text_of_a_repeated_task_are_not_taken_for_people():
    train = read("id,text,ann,bo\n1,Purrs,cat,dog\n2,Runs,dog,cat\n1,Purrs,cat,dog\n", votes=True)
    assert find_people({"train": train}).names == ["ann", "bo"]


def sure_workers(answer="answer", number="confidence"):
    rng = np.random.default_rng(0)
    votes = {"item": np.repeat(range(8), 3), "worker": ["w0", "w1", "w2"] * 8, answer: rng.choice(PETS, 24)}
    return pd.DataFrame(votes | {number: rng.uniform(0.3, 1, 24).round(2)})


@pytest.mark.parametrize("options", [{"any_labels": True}, {"votes": True}])
@pytest.mark.parametrize("names", [("answer", "confidence"), ("answer", "score"), ("prediction", "confidence")])
def test_how_sure_a_worker_is_makes_no_model_of_the_answers(names, options):
    frame = sure_workers(*names)
    expected = (frame["worker"] + ":" + frame[names[0]]).groupby(frame["item"]).agg(" ".join)
    assert named_votes(read(frame.to_csv(index=False), **options)) == list(expected)


def test_a_column_of_voters_names_beside_real_labels_is_refused():
    with pytest.raises(InputError, match=r"'worker' holds 'w0'.*voters' names"):
        read(sure_workers().drop(columns="item").to_csv(index=False), any_labels=True)
