import json

import numpy as np
import pytest
from datasets import ClassLabel, Dataset, DatasetDict, load_dataset

import hf_clsp
from hf_clsp.dataset.label_tables import is_resolved
from hf_clsp.sources.class_descriptions import read_class_descriptions
from tests.support.data import blobs, written
from tests.support.votes import CLASSES, Crowd


def voted(rows=200, separation=4):
    crowd = Crowd(rows)
    return hf_clsp.load(crowd.dataset(list(map(crowd.voter, [0.8, 0.6, 0.3])), separation), votes=True)["train"]


def test_a_column_of_our_name_that_is_empty_or_has_other_classes_is_not_a_resolution():
    train = hf_clsp.resolve(voted(40)).dataset
    assert is_resolved(train)
    assert not is_resolved(train.map(lambda _: {"resolved_label": None}, features=train.features))
    assert not is_resolved(train.cast_column("resolved_label", ClassLabel(names=list("abcd"))))


def test_the_command_needs_no_flag_and_writes_a_folder_that_datasets_reads(cli):
    crowd = Crowd(200)
    crowd.dataset(list(map(crowd.voter, [0.8, 0.6, 0.3])), 4).to_json("votes.jsonl")
    facts = cli("resolve", "votes.jsonl", "--out", "out")
    train = load_dataset("out")["train"].to_dict()
    labels = np.array(train["resolved_label"])
    assert facts["accuracy"] == np.mean(labels == train["label"]) > 0.95 > 0.8 > facts["majority_accuracy"]
    outside = [label not in held for label, held in zip(labels, train["candidates"], strict=True)]
    assert (facts["rows"], facts["outside_sets"], facts["calibrated"]) == (200, sum(outside), False)
    assert 0 < facts["outside_sets"] < facts["overruled"]
    estimates = {voter["name"]: voter["accuracy"] for voter in facts["voters"]}
    assert [estimates[f"annotator_{number}"] for number in range(3)] == pytest.approx([0.8, 0.6, 0.3], abs=0.08)

    text = cli.text("explain", "out", "--row", outside.index(True))
    assert "Nobody proposed it" in text
    assert "annotator_2" in text
    assert cli("resolve", "out", "--within-sets", "--out", "within")["outside_sets"] == 0


@pytest.mark.parametrize("data", [voted, blobs], ids=["votes", "bare sets"])
def test_true_labels_change_nothing_but_the_metrics(data):
    train = data()
    lying = train.map(lambda row: {"label": (row["label"] + 1) % 4})
    first, *others = (hf_clsp.resolve(each) for each in (train, lying, train.remove_columns("label")))
    assert all(np.array_equal(first.probabilities, other.probabilities) for other in others)
    assert first.metrics["accuracy"] > 0.9 > 0.1 > others[0].metrics["accuracy"]
    assert (others[1].metrics["accuracy"], others[1].metrics["majority_accuracy"]) == (None, None)
    assert hf_clsp.prune(train).dataset["candidates"][:] == hf_clsp.prune(lying).dataset["candidates"][:]


def test_bare_sets_get_the_adaptive_methods_best_label():
    best = hf_clsp.prune(blobs(), coverage=1, ties="exact").dataset["candidates"]
    assert [[label] for label in hf_clsp.resolve(blobs()).dataset["resolved_label"]] == best[:]


def test_single_labels_may_be_overruled():
    crowd = Crowd(200)
    sets = [[CLASSES[label]] for label in crowd.voter(0.75)]
    data = crowd.dataset([], 5).add_column("candidates", sets)
    result = hf_clsp.resolve(data)
    assert result.metrics["accuracy"] > 0.97
    assert result.outside_sets == result.overruled != []


def test_it_takes_a_frame_without_features_and_says_what_it_cannot_know():
    crowd = Crowd(100)
    voters = [np.append(crowd.voter(0.9)[:-1], -1) for _ in range(3)]
    frame = crowd.dataset(voters).to_pandas()
    before, result = frame.copy(), hf_clsp.resolve(frame)
    assert frame.equals(before)
    assert result.metrics["accuracy"] > 0.93
    assert "no vote and there are no features" in str(result)
    assert "is an estimate" in str(result)
    assert result.dataset["resolved_confidence"][99] < 0.25
    assert (result.explain(99).reason, result.explain(99).votes) == ("Nobody voted on this row.", [])


def test_only_the_training_split_is_resolved_and_a_users_column_is_kept():
    train = voted(60).add_column("resolved_confidence", ["mine"] * 60)
    result = hf_clsp.resolve(DatasetDict(train=train, test=train.select(range(5)))).dataset
    assert result["test"]["resolved_label"][:] == [None] * 5
    assert result["train"]["source_resolved_confidence"][:] == ["mine"] * 60
    assert hf_clsp.resolve(result).dataset["train"].to_dict() == result["train"].to_dict()


def test_prune_counts_the_voters_and_points_to_resolve():
    crowd = Crowd(300)
    lazy = [np.zeros(300, int), np.ones(300, int)]
    data = hf_clsp.load(crowd.dataset([crowd.voter(0.75), crowd.voter(0.6), *lazy], 4), votes=True)
    result = hf_clsp.prune(data)
    assert result.metrics["beta"] > 0.5
    assert result.metrics["alpha"] < 0.01
    assert "`hf-clsp resolve`" in result.warnings[0]
    assert result.choice["missing_truth"] == pytest.approx(result.metrics["missing_before"], abs=0.02)
    bare = data.remove_columns("candidate_votes")
    by_the_paper = [hf_clsp.prune(each, k=5, tau=0.5).dataset["train"]["candidates"][:] for each in (data, bare)]
    assert by_the_paper[0] == by_the_paper[1]


def test_descriptions_stand_in_for_names_that_say_nothing(monkeypatch):
    crowd, meanings = Crowd(200), {f"about {name}": np.eye(8)[number] for number, name in enumerate(CLASSES)}
    monkeypatch.setattr(
        "hf_clsp.embedding.class_names.embed_like_the_rows",
        lambda splits, texts: np.float32([meanings.get(text, np.eye(8)[7]) for text in texts]),
    )
    data = hf_clsp.load(crowd.dataset([crowd.voter(0.5)], 2), vote_columns=["annotator_0"])
    plain = hf_clsp.resolve(data)
    described = hf_clsp.resolve(data, class_descriptions={name: f"about {name}" for name in CLASSES})
    assert "The class names say nothing" in str(plain)
    assert described.metrics["accuracy"] > plain.metrics["accuracy"] + 0.1
    assert np.array_equal(hf_clsp.resolve(described.dataset).probabilities, described.probabilities)


DESCRIBED = {"cat": "It purrs, often", "no": "Not an animal"}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("d.csv", 'class,description\ncat,"It purrs, often"\nno,Not an animal\n'),
        ("d.csv", "My classes\n\nLabel;Description;Note\nCAT;It purrs, often;x\n\nno;Not an animal;y\n"),
        ("d.tsv", "cat\tIt purrs, often\nno\tNot an animal\n"),
        ("d.txt", "\ufeffCat: It purrs, often\r\n\r\nno - Not an animal\r\n"),
        ("d.txt", "It purrs, often\nNot an animal\n"),
        ("d.json", json.dumps(DESCRIBED, indent="\t")),
        ("d.json", json.dumps([{"name": name, "description": text} for name, text in DESCRIBED.items()])),
        ("d.yaml", "cat: It purrs, often\nno: Not an animal\n"),
    ],
)
def test_descriptions_are_read_as_people_write_them(name, content):
    assert read_class_descriptions(written(name, content), ["cat", "no"]) == DESCRIBED


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"class_descriptions": {"cow": "It moos"}}, "'cow' is not one of the classes"),
        ({"class_descriptions": {"cat": "a", "Cat": "b"}}, "described twice"),
        ({"class_descriptions": "nowhere.csv"}, "no file nowhere.csv"),
        ({"class_descriptions": {"cat": "It purrs"}}, "texts that hf_clsp embeds"),
        ({"min_accuracy": 0.9}, "needs an audit"),
        ({"index": "nonsense"}, "nonsense"),
        ({"seed": -1}, "The seed"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(hf_clsp.InputError, match=message):
        hf_clsp.resolve(voted(20), **options)


def test_too_many_rows_and_classes_are_refused(monkeypatch):
    monkeypatch.setattr("hf_clsp.resolving.settings.MOST_CELLS", 40)
    with pytest.raises(hf_clsp.InputError, match="at most 10 rows"):
        hf_clsp.resolve(voted(20))


def test_one_row_is_enough():
    result = hf_clsp.resolve(Dataset.from_dict({"embedding": [[1.0, 2.0]], "votes": [["a", "b", "a"]]}))
    assert result.explain(0).resolved_label == "a"


@pytest.mark.parametrize(("name", "best_peer"), [("music", 0.779), ("llm-persuasion", 0.604)])
def test_real_votes_are_resolved_as_well_as_by_the_best_peer(real_data, name, best_peer):
    assert (
        hf_clsp.resolve(hf_clsp.load(real_data / "real-votes" / name, votes=True)).metrics["accuracy"]
        > best_peer - 0.02
    )
