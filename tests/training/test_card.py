import json
from pathlib import Path

import pytest

import hf_clsp
from hf_clsp.hub.cards import Card
from hf_clsp.training.card import with_model
from tests.support.data import TESTS, blob_splits

RECORD = json.loads((TESTS / "stored/v1/linear/training.json").read_text())


def card_of(**changes):
    return with_model(Card(), RECORD | changes, None)


def test_a_card_names_the_hub_dataset_that_was_read_and_not_only_its_source(cli, hub, repo_id):
    blob_splits()["train"].to_parquet("mine.parquet")
    cli("prune", "mine.parquet", "--k", 5, "--out", "data", "--config", "pruned", "--push-to-hub", repo_id)
    hf_clsp.train(hf_clsp.load(repo_id), "model", epochs=1)
    card = Card.read(Path("model/README.md"))
    assert card.header["datasets"] == [repo_id]
    dataset = card.header["model-index"][0]["results"][0]["dataset"]
    assert (dataset["type"], dataset["config"]) == (repo_id, "pruned")
    assert f"(https://huggingface.co/datasets/{repo_id})" in card.text


@pytest.mark.parametrize("name", ["votes.csv", "data/votes.csv"])
def test_a_file_is_no_dataset_id(name):
    card = card_of(provenance={"source": {"name": name}})
    assert not {"datasets", "model-index"} & set(card.header)
    assert name in card.text


def test_a_relative_folder_is_no_base_model():
    Path("models/bert").mkdir(parents=True)
    assert "base_model" not in card_of(model="models/bert").header
    assert card_of(model="google/bert").header["base_model"] == "google/bert"


@pytest.mark.parametrize(
    ("changes", "said", "unsaid"),
    [
        ({}, "had a set of candidate labels", "hf-clsp resolve"),
        ({"learned_from": "resolved_label"}, "learned from one label for each row", "set of candidate labels"),
        ({"learned_from": "resolved_beliefs"}, "each row's probabilities", "trained with proden"),
        ({"started_from_beliefs": True}, "first weights were the probabilities", "on resolved labels"),
        ({"checked_rows": 3}, "In 3 of the rows, it learned from a person's answer", "hf-clsp resolve"),
        ({"plain_module": True, "model_class": "Net"}, "network=network", "hf-clsp export"),
    ],
)
def test_a_card_says_what_the_model_learned_from(changes, said, unsaid):
    text = card_of(**changes).text
    assert said in text
    assert unsaid not in text
