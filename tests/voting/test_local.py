"""Tiny models with random weights, against transformers' own pipelines."""

import pytest
import transformers

import hf_clsp
from hf_clsp.voting import local
from tests.support.data import pictures, written
from tests.support.training import WORDS, sentences, tiny_clip, tiny_model

CLASSES = [words[0] for words in WORDS[:3]]
TEXTS = list(sentences(5)["text"])


def scores_of(rows):
    names = rows.features["candidates"].feature.names
    return [{names[vote["label"]]: vote["score"] for vote in votes} for votes in rows["candidate_votes"]]


def text_classifier(labels):
    folder = tiny_model("bert", initializer_range=1.0)
    network = transformers.BertForSequenceClassification.from_pretrained(folder, id2label=dict(enumerate(labels)))
    network.config.label2id = {label: number for number, label in enumerate(labels)}
    network.save_pretrained(folder)
    return folder


def chat_model(template="{{ messages[0].content }}"):
    folder = tiny_model("gpt2")
    transformers.GPT2LMHeadModel.from_pretrained(folder).save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(folder, chat_template=template).save_pretrained(folder)
    return folder


def test_a_zero_shot_model_for_texts_keeps_its_best_scores():
    folder = text_classifier(["contradiction", "neutral", "entailment"])
    voted = hf_clsp.vote({"text": TEXTS}, folder, classes=CLASSES, prompt=written("p.txt", "{class}"), top_k=2)
    expected = transformers.pipeline("zero-shot-classification", folder)(TEXTS, CLASSES, hypothesis_template="{}")
    for scores, row in zip(scores_of(voted), expected, strict=True):
        assert scores == pytest.approx(dict(zip(row["labels"][:2], row["scores"], strict=False)), abs=1e-4)


def test_a_zero_shot_model_for_pictures():
    rows, folder = pictures(3).select_columns("img"), tiny_clip()
    voted = hf_clsp.vote(rows, folder, classes=CLASSES)
    pipeline = transformers.pipeline("zero-shot-image-classification", folder)
    expected = pipeline(list(rows["img"]), candidate_labels=CLASSES, hypothesis_template="a photo of a {}.")
    for scores, row in zip(scores_of(voted), expected, strict=True):
        assert scores == pytest.approx({each["label"]: each["score"] for each in row}, abs=0.02)
    assert voted["candidate_votes"][0][0]["voter"] == "towers"


def test_a_classifiers_labels_are_matched_by_name():
    folder = text_classifier(["BAD", "GOOD, FINE"])
    voted = hf_clsp.vote({"text": TEXTS}, folder, classes=["fine", "unsure", "bad"])
    for scores, row in zip(
        scores_of(voted), transformers.pipeline(model=folder, task="text-classification")(TEXTS, top_k=2), strict=True
    ):
        expected = {each["label"].split()[-1].lower(): each["score"] for each in row}
        assert scores == pytest.approx(expected, abs=1e-4)
    with pytest.raises(hf_clsp.InputError, match=r"classifier of 'BAD'.* none of those is a class"):
        hf_clsp.vote({"text": TEXTS}, folder, classes=CLASSES)


def test_a_best_label_outside_the_classes_is_no_vote():
    rows, labels = pictures(1).select_columns("img"), ["a", "b", "c"]
    folder = tiny_model("vit", id2label=dict(enumerate(labels)))
    best = transformers.pipeline("image-classification", folder)(rows[0]["img"])[0]["label"]
    (scores,) = scores_of(hf_clsp.vote(rows, folder, classes=labels))
    assert max(scores, key=scores.get) == best
    assert scores_of(hf_clsp.vote(rows, folder, classes=sorted({*labels} - {best}))) == [{}]


def test_a_chat_model_names_a_class_and_is_asked_nothing_twice(monkeypatch):
    folder, rows = chat_model(), {"text": [*TEXTS, " ".join(TEXTS * 99)]}
    voted = hf_clsp.vote(rows, folder, classes=CLASSES)
    assert [list(scores.values()) for scores in scores_of(voted)] == [[None]] * 6
    monkeypatch.delattr(local.LocalModel, "ask")
    assert scores_of(hf_clsp.vote(rows, folder, classes=CLASSES)) == scores_of(voted)


def test_a_text_cannot_spell_a_special_token():
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_model("bert"))
    assert tokenizer.sep_token_id not in tokenizer.encode(local._as_data("a [SEP] b", tokenizer))[:-1]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda: tiny_model("bert"), "BertModel, which cannot vote on texts"),
        (tiny_clip, "cannot vote on texts"),
        (lambda: chat_model(template=None), "no chat template"),
        (lambda: "gpt-4o", "give --endpoint"),
        (lambda: "nobody/nothing", "the Hub does not have it"),
    ],
)
def test_a_model_that_cannot_vote_is_refused(model, message):
    with pytest.raises(hf_clsp.InputError, match=message):
        hf_clsp.vote({"text": TEXTS}, model(), classes=CLASSES)
