"""Class names as the only evidence, and as evidence within sets."""

import numpy as np
import pytest
import torch
import transformers as tf
from datasets import Dataset

import hf_clsp
from hf_clsp.embedding.class_names import embed_class_names, say_nothing
from tests.embedding.test_checkpoints import TEXT, VISION
from tests.resolving.test_model import labels
from tests.support.data import pictures
from tests.support.votes import CLASSES, Crowd

# Each name points to its class, and nearly as much to a direction that means nothing.
VAGUE = (np.eye(4, 8) + 1.2 * np.eye(4, 8, 4)).astype(np.float32) / np.hypot(1, 1.2)


def unlabelled(vectors):
    return hf_clsp.load(Dataset.from_dict({"embedding": vectors, "text": ["a text"] * len(vectors)}), classes=CLASSES)


@pytest.fixture
def names(monkeypatch):
    def use(vectors):
        monkeypatch.setattr("hf_clsp.embedding.class_names.embed_like_the_rows", lambda splits, texts: vectors)

    return use


def test_the_other_rows_sharpen_the_names(names):
    crowd = Crowd()
    vectors = crowd.features(3)
    names(VAGUE)
    result = hf_clsp.resolve(unlabelled(vectors))
    nearest = crowd.accuracy((vectors @ VAGUE.T).argmax(axis=1))
    assert crowd.accuracy(result.dataset["train"]["resolved_label"]) > nearest + 0.1
    assert max(result.dataset["train"]["resolved_confidence"]) <= 0.81
    assert "from the class names" in str(result)
    assert "by its name" in result.explain(0).reason


def test_a_few_answers_mend_two_names_that_mislead():
    crowd = Crowd()
    vectors, votes, swapped = (
        crowd.features(5),
        crowd.votes([0 * crowd.truth - 1]),
        np.eye(4, 8, dtype="f")[[1, 0, 2, 3]],
    )
    assert crowd.accuracy(labels(votes, vectors, swapped)) < 0.6
    assert crowd.accuracy(labels(votes, vectors, swapped, np.where(np.arange(600) < 24, crowd.truth, -1))) > 0.95


@pytest.mark.parametrize(
    ("classes", "empty"),
    [
        ("c1,c2,c7", True),
        ("LABEL 0,LABEL 1", True),
        ("A,B,C", True),
        ("1,2", True),
        ("not spam,spam", False),
        ("猫,犬", False),
    ],
)
def test_names_that_say_nothing_are_told_from_words(classes, empty):
    assert say_nothing(classes.split(",")) == empty


def test_without_labels_the_names_must_say_something_and_be_comparable():
    with pytest.raises(hf_clsp.InputError, match="do not say what the classes are"):
        hf_clsp.resolve(hf_clsp.load(Dataset.from_dict({"text": ["a cat", "a dog"]}), classes=["c1", "c2"]))
    with pytest.raises(hf_clsp.InputError, match="must be compared with the rows"):
        hf_clsp.resolve(unlabelled(Crowd(20).features(1)))
    with pytest.raises(hf_clsp.InputError, match="for the name"):
        hf_clsp.resolve(unlabelled(Crowd(20).features(1)), class_template="a photo")


def test_prune_gains_from_names_that_predict_the_sets_and_ignores_others(names):
    crowd = Crowd(classes=40, rows=240)
    crowd.truth = np.arange(240) % 40
    vectors = crowd.features(3)
    named = ["ab" + "c" * label for label in crowd.truth]
    data = hf_clsp.simulate(Dataset.from_dict({"embedding": vectors, "label": named}), "uniform:0.1")

    def alpha(class_vectors):
        names(class_vectors)
        return hf_clsp.prune(data, coverage=0.8).metrics["alpha"]

    plain = alpha(None)
    assert alpha(np.eye(40, dtype=np.float32)) < plain / 2
    assert alpha(crowd.rng.normal(size=(40, 40)).astype(np.float32)) < plain + 0.02


def test_pictures_meet_their_class_names_in_the_template():
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "photo", "of", "cat", "dog", "."]
    tokenizer = tf.BertTokenizer(vocab={word: number for number, word in enumerate(words)})
    torch.manual_seed(0)
    model = tf.SiglipModel(tf.SiglipConfig(vision_config=VISION, text_config=TEXT | {"vocab_size": len(words)})).eval()
    for part in (model, tokenizer, tf.SiglipImageProcessorPil(size={"height": 28, "width": 28})):
        part.save_pretrained("siglip-tiny")
    data = hf_clsp.embed(hf_clsp.load(pictures(6).select_columns("img"), classes=["cat", "dog"]), "siglip-tiny")

    def expected(*texts):
        length = model.config.text_config.max_position_embeddings
        tokens = tokenizer(list(texts), padding="max_length", max_length=length, return_tensors="pt")["input_ids"]
        return torch.nn.functional.normalize(model.get_text_features(tokens).pooler_output).detach().numpy()

    assert embed_class_names(data) == pytest.approx(expected("a photo of a cat.", "a photo of a dog."), abs=1e-5)
    assert embed_class_names(data, {"dog": "dog dog"}, "a {}") == pytest.approx(expected("a cat", "dog dog"), abs=1e-5)
    assert hf_clsp.resolve(data).metrics["rows"] == 6


def test_an_encoder_without_words_is_refused_before_any_picture_is_embedded(cli):
    pictures(4).select_columns("img").to_parquet("pictures.parquet")
    words = "resolve", "pictures.parquet", "--classes", "cat,dog", "--encoder", "pixels", "--out", "out"
    assert "cannot compare pictures with class names" in cli.fails(*words)


def test_a_small_class_is_not_flooded():
    crowd = Crowd(classes=2, shares=[19, 1])
    vectors, names = crowd.features(5), np.eye(2, 8, dtype=np.float32)
    assert crowd.accuracy(labels(crowd.votes([0 * crowd.truth - 1]), vectors, names)) > 0.99
