import pandas as pd
import pytest

import hf_clsp
from hf_clsp.cli.main import main
from hf_clsp.dataset.tables import has_given_labels
from hf_clsp.sources.load import load_splits
from hf_clsp.sources.options import SourceOptions
from tests.support.data import written

TEXTS = ["Where is my parcel now?", "I want my money back", "It has not arrived yet"]
CLASSES = ["refund", "delivery"]


@pytest.mark.parametrize("any_labels", [False, True])
@pytest.mark.parametrize("others", [{}, {"id": [7, 8, 9], "channel": ["mail", "chat", "mail"]}, {"label": [None] * 3}])
def test_rows_without_labels_get_every_class_and_no_vote(any_labels, others):
    options = SourceOptions.of(classes=CLASSES, any_labels=any_labels)
    train = load_splits({"text": TEXTS} | others, options)["train"]
    assert train.features["candidates"].feature.names == CLASSES
    assert list(train["candidates"]) == [[0, 1]] * 3
    assert list(train["candidate_votes"]) == [[]] * 3


def test_held_out_rows_keep_their_true_labels():
    source = {"train": {"text": TEXTS}, "test": {"text": TEXTS[:2], "label": ["delivery", "refund"]}}
    data = hf_clsp.load(source, classes=CLASSES)
    assert list(data["train"]["candidates"]) == [[0, 1]] * 3
    assert list(data["test"]["candidates"]) == [[1], [0]]


def test_true_labels_give_open_sets_only_where_any_labels_are_sought():
    source = {"text": TEXTS, "label": ["delivery", "refund", "delivery"]}
    assert "candidates" not in hf_clsp.load(source, classes=CLASSES)["train"].column_names
    train = load_splits(source, SourceOptions.of(labels_as="truth", any_labels=True))["train"]
    assert list(train["candidates"]) == [[0, 1]] * 3


def test_a_folder_without_labels_opens_again(tmp_path):
    (source := tmp_path / "texts.csv").write_text("\n".join(["text", *TEXTS]))
    assert main(["build", str(source), "--classes", "refund,delivery", "--out", str(tmp_path / "out")]) == 0
    train = load_splits(tmp_path / "out", SourceOptions.of(any_labels=True))["train"]
    assert list(train["candidate_votes"]) == [[]] * 3
    assert "the source has no labels" in (tmp_path / "out" / "README.md").read_text()


@pytest.mark.parametrize("blank", ["", "n/a"])
def test_an_empty_label_column_asks_for_the_classes(cli, blank):
    source = written("texts.csv", "text,label\n" + "".join(f"{text},{blank}\n" for text in TEXTS))
    assert "no labels yet, list the classes with --classes" in cli.fails("resolve", source, "--out", "out")
    assert len(hf_clsp.load(source)["train"]) == 3


def test_one_blank_label_says_that_the_others_are_not_checked(capsys):
    source = {"x": range(20), "label": [None, *CLASSES * 9, "refund"]}
    load_splits(source, SourceOptions.of(any_labels=True))
    said = capsys.readouterr().err
    assert "These labels are trusted" in said
    assert "None of the 19 labels is checked or changed. If some may be wrong, give --labels-as voter" in said
    assert has_given_labels(load_splits(source, SourceOptions.of(any_labels=True, labels_as="voter"))["train"])


def test_listing_the_classes_hides_no_votes():
    frame = pd.DataFrame({"annotator_1": ["cat", "dog", "cat"], "annotator_2": ["cat", "cat", "cat"]})
    assert hf_clsp.load(frame, classes=["cat", "dog", "emu"])["train"]["candidates"][:] == [[0], [0, 1], [0]]
