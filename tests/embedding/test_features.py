"""Texts and numeric columns."""

import json

import numpy as np
import pytest
import torch
import transformers as tf
from datasets import Dataset, DatasetDict
from safetensors.torch import save_file

import hf_clsp
from hf_clsp import InputError
from hf_clsp.embedding.class_names import embed_like_the_rows
from hf_clsp.embedding.embed import has_features
from tests.support.data import pictures, snapshot, vectors_of, written

TEXTS = Dataset.from_dict({"text": ["cat", "dog cat emu dog", "emu emu"], "size": [1.0, 2.0, 3.0]})


@pytest.fixture
def states():
    """Saves a tiny BERT, and gives each text's token states, computed without padding."""
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "cat", "dog", "emu"]
    tokenizer = tf.BertTokenizer(vocab={word: number for number, word in enumerate(vocabulary)})
    torch.manual_seed(0)
    config = tf.BertConfig(vocab_size=8, hidden_size=8, num_hidden_layers=1, num_attention_heads=2, intermediate_size=8)
    model = tf.BertModel(config, add_pooling_layer=False).eval()
    model.save_pretrained("bert")
    tokenizer.save_pretrained("bert")
    return [
        model(**tokenizer(text, return_tensors="pt")).last_hidden_state[0].detach().numpy() for text in TEXTS["text"]
    ]


def configure(pooling, *later):
    kinds = enumerate(["Transformer", "Pooling", *later])
    modules = [
        {"name": str(n), "path": f"{n}_{kind}" if n else "", "type": f"sentence_transformers.models.{kind}"}
        for n, kind in kinds
    ]
    written("bert/modules.json", json.dumps(modules))
    off = {"pooling_mode_mean_tokens": False} if "pooling_mode" not in pooling else {}
    written("bert/1_Pooling/config.json", json.dumps({"word_embedding_dimension": 8} | off | pooling))


def test_text_is_pooled_as_the_models_config_says(states):
    def check(pool):
        assert vectors_of(hf_clsp.embed(TEXTS, "bert")) == pytest.approx(
            np.stack([pool(tokens) for tokens in states]), abs=1e-5
        )

    check(lambda tokens: tokens.mean(axis=0))
    configure({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False})
    check(lambda tokens: tokens[0])
    configure({"pooling_mode": "lasttoken"})
    check(lambda tokens: tokens[-1])
    configure({"pooling_mode_weightedmean_tokens": True})
    check(lambda tokens: np.average(tokens, axis=0, weights=np.arange(len(tokens)) + 1))
    configure({"pooling_mode_mean_sqrt_len_tokens": True, "pooling_mode_max_tokens": True})
    check(lambda tokens: np.r_[tokens.max(axis=0), tokens.sum(axis=0) / len(tokens) ** 0.5])

    configure({"pooling_mode_cls_token": True}, "Dense", "Normalize")
    dense = {
        "in_features": 8,
        "out_features": 2,
        "bias": False,
        "activation_function": "torch.nn.modules.activation.Tanh",
    }
    written("bert/2_Dense/config.json", json.dumps(dense))
    save_file({"linear.weight": torch.eye(8)[:2].clone()}, "bert/2_Dense/model.safetensors")
    check(lambda tokens: np.tanh(tokens[0, :2]) / np.linalg.norm(np.tanh(tokens[0, :2])))


def test_the_default_text_model_comes_from_the_hub_and_long_texts_are_cut(states, hub):
    configure({"pooling_mode_cls_token": True})
    written("bert/sentence_bert_config.json", '{"max_seq_length": 3}')
    hub.add_repo("sentence-transformers/all-MiniLM-L6-v2", snapshot("bert"), kind="models")
    vectors = vectors_of(hf_clsp.embed(Dataset.from_dict({"text": ["cat " * 2000]})))
    assert vectors[0] == pytest.approx(states[0][0], abs=1e-5)


SMALL = {"vocab_size": 8, "pad_token_id": 0, "bos_token_id": 2, "eos_token_id": 3}
PLAIN_MODELS = {
    "chat": lambda: tf.LlamaForCausalLM(
        tf.LlamaConfig(hidden_size=8, intermediate_size=8, num_hidden_layers=1, num_attention_heads=2, **SMALL)
    ),
    "bart": lambda: tf.BartModel(tf.BartConfig(d_model=16, encoder_layers=1, decoder_layers=1, **SMALL)),
    "t5": lambda: tf.T5Model(tf.T5Config(d_model=8, d_kv=4, d_ff=8, num_layers=1, num_heads=2, **SMALL)),
}


@pytest.mark.parametrize("kind", PLAIN_MODELS)
def test_a_model_without_a_pooling_config_gives_the_mean_of_its_own_tokens(states, kind):
    tokenizer, model = tf.AutoTokenizer.from_pretrained("bert"), PLAIN_MODELS[kind]().eval()
    tokenizer.chat_template = "emu {{ messages[0]['content'] }}"
    model.save_pretrained(kind)
    tokenizer.save_pretrained(kind)
    network = model.base_model if kind == "chat" else model.get_encoder()
    tokens = [tokenizer(text, return_tensors="pt")["input_ids"] for text in TEXTS["text"]]
    expected = torch.cat([network(input_ids=ids).last_hidden_state.mean(dim=1) for ids in tokens]).detach().numpy()
    assert vectors_of(hf_clsp.embed(TEXTS, kind)) == pytest.approx(expected, abs=1e-5)


def test_prompts_are_added_recorded_and_left_out_where_none_was_recorded(states, capsys):
    configure({"pooling_mode_mean_tokens": True})
    prompts = {"prompts": {"topic": "dog ", "other": "emu "}, "default_prompt_name": "topic"}
    written("bert/config_sentence_transformers.json", json.dumps(prompts))
    cat = Dataset.from_dict({"text": ["cat"]})
    bare = hf_clsp.embed(Dataset.from_dict({"text": ["cat", "dog cat", "emu cat", "cat cat"]}), "bert", prompt="")
    assert vectors_of(bare)[0] == pytest.approx(states[0].mean(axis=0), abs=1e-5)
    for prompt, expected in zip([None, "other", "cat "], vectors_of(bare)[1:], strict=True):
        prompted = hf_clsp.embed(cat, "bert", prompt=prompt)
        assert vectors_of(prompted)[0] == pytest.approx(expected, abs=1e-5)
        assert embed_like_the_rows({"train": prompted}, ["cat"])[0] == pytest.approx(expected, abs=1e-5)
    assert "Prompt: 'dog ', which the encoder calls 'topic'" in capsys.readouterr().err
    assert embed_like_the_rows({"train": bare}, ["cat"]) == pytest.approx(vectors_of(bare)[:1], abs=1e-5)
    with pytest.raises(InputError, match="--prompt is for a text encoder"):
        hf_clsp.embed(pictures(2), "pixels", prompt="query: ")


def test_a_text_model_with_missing_weights_is_refused(states):
    model = tf.BertModel.from_pretrained("bert")
    model.save_pretrained("bert", state_dict={k: v for k, v in model.state_dict().items() if "query" not in k})
    with pytest.raises(InputError, match=r"no weights for 'encoder\.layer\.0\.attention\.self\.query"):
        hf_clsp.embed(TEXTS, "bert")


def test_a_model_for_the_wrong_kind_of_input(states):
    with pytest.raises(InputError, match="no image processor"):
        hf_clsp.embed(pictures(2), "bert")
    tf.ViTConfig().save_pretrained("vit")
    with pytest.raises(InputError, match="cannot embed text"):
        hf_clsp.embed(TEXTS, "vit")


def lengths(texts):
    return [[len(text)] for text in texts]


def test_which_column_is_the_text():
    columns = {
        "id": ["a b c"] * 2,
        "city": ["Oslo", "Rome"],
        "complaint": ["my card is lost", "why this fee"],
        "n": [1, 5],
    }
    assert hf_clsp.embed(Dataset.from_dict(columns), lengths)["embedding"][:] == [[15], [12]]
    two = Dataset.from_dict(columns | {"reply": ["we are sorry", "it is the rule"]})
    with pytest.raises(InputError, match=r"'complaint', 'reply' all hold text.*--text-column"):
        hf_clsp.embed(two, lengths)
    assert hf_clsp.embed(two, lengths, text_column="city")["embedding"][:] == [[4], [4]]
    with pytest.raises(InputError, match="'text', row 1 of split 'train' has no text"):
        hf_clsp.embed(Dataset.from_dict({"text": ["a", " "]}), lengths)


def test_numbers_are_standardised_by_the_training_rows():
    data = DatasetDict(
        train=Dataset.from_dict({"a": [1, 3], "b": ["10", "30"], "c": [0.1, 0.1]}),
        test=Dataset.from_dict({"a": [5], "b": ["0"], "c": [0.1]}),
    )
    embedded = hf_clsp.embed(data)
    assert vectors_of(embedded["train"])[:, :3].tolist() == [[-1, -1, 0], [1, 1, 0]]
    assert vectors_of(embedded["test"])[:, :3].tolist() == [[3, -2, 0]]


def test_an_id_or_a_label_is_never_a_feature():
    rng = np.random.default_rng(0)
    names = [
        "ID",
        "userId",
        "Unnamed: 0",
        "row_no",
        "Label",
        "coarse_label",
        "target",
        "y",
        "majority",
        "breed",
        "guess",
    ]
    columns = {name: rng.integers(3, size=12) for name in names} | {
        "case": rng.permutation(12) + 100,
        "PATIENTID": rng.permutation(12) * 7,
        "width": np.tile([1.0, 3.0], 6),
    }
    data = hf_clsp.load(Dataset.from_dict(columns), label_column="breed", candidates_column="guess")
    assert hf_clsp.embed(data)["train"]["embedding"][:] == [[-1, 2], [1, 2]] * 6
    with pytest.raises(InputError, match="'breed' hold labels"):
        hf_clsp.embed(data, feature_columns=["width", "breed"])


@pytest.mark.parametrize("value", ["", "n/a", "NaN"])
def test_an_empty_cell_gets_the_mean(value, capsys):
    data = hf_clsp.load(written("t.csv", f"a,b,candidates\n1,1.5,x\n5,{value},x\n2,2.5,y\n"))
    assert [row[1] for row in hf_clsp.embed(data)["train"]["embedding"]] == [-1, 0, 1]
    assert "Empty cells in column 'b' of split 'train', which get the training mean: 1." in capsys.readouterr().err


@pytest.mark.parametrize(
    ("value", "message"),
    [("about 3", "holds 'about 3'"), ("inf", "holds inf")],
)
def test_a_bad_number_is_named_and_its_column_not_dropped(value, message):
    data = hf_clsp.load(written("t.csv", f"a,b,candidates\n1,1.5,x\n5,{value},x\n2,2.5,y\n"))
    with pytest.raises(InputError, match=f"'b', row 1 of split 'train' {message}"):
        hf_clsp.embed(data)


def test_votes_answers_and_resolved_columns_are_never_features():
    ours = {
        "Resolved Confidence": [0.9, 0.4],
        "resolved_accepted": [True, False],
        "resolved_label": ["my lost card", "a new fee"],
        "checked_label": ["my lost card", "a new fee"],
        "resolved_beliefs": ["a 0.9 b 0.1", "a 0.4 b 0.6"],
        "candidate_votes": ["ann says a", "bob says b"],
    }
    assert not has_features({"train": Dataset.from_dict(ours)})
    assert hf_clsp.embed(Dataset.from_dict(ours | {"width": [1.0, 3.0]}))["embedding"][:] == [[-1, 2], [1, 2]]
    with pytest.raises(InputError, match="hold labels"):
        hf_clsp.embed(Dataset.from_dict(ours), feature_columns=["resolved_confidence"])


@pytest.mark.parametrize(
    "data",
    [TEXTS.select_columns("text"), TEXTS.select_columns("size"), pictures(2), Dataset.from_dict({"embedding": [[1]]})],
)
def test_every_kind_of_feature_counts(data):
    assert has_features({"train": data})


def test_class_names_are_embedded_by_the_encoder_of_the_rows(states, hub, capsys):
    def names_for(data):
        return embed_like_the_rows({"train": data}, ["emu emu", "cat"])

    data = hf_clsp.embed(TEXTS, "bert")
    for same in (data, data.select([2, 1])):
        assert names_for(same) == pytest.approx(vectors_of(data)[[2, 0]], abs=1e-5)
    replaced = data.map(lambda row: {"embedding": row["embedding"][::-1]}, features=data.features)
    for other in (replaced, TEXTS, hf_clsp.embed(TEXTS, lengths), hf_clsp.embed(pictures(2), "pixels")):
        assert names_for(other) is None
    written("bert/config.json", "{}")
    assert names_for(data) is None
    assert "The class names are not used" in capsys.readouterr().err
    assert hub.requests == []
