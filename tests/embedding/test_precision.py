"""`precision="auto"` on a CPU that has bfloat16, or lacks it. Every CPU can at least imitate it."""

from types import SimpleNamespace

import numpy as np
import PIL.Image
import pytest
import torch
import transformers
from datasets import Dataset, concatenate_datasets

import hf_clsp
from hf_clsp.dataset.provenance import provenance_of
from hf_clsp.embedding import shards
from hf_clsp.embedding.choices import has_bfloat16
from hf_clsp.embedding.encoder import choose_encoder, recorded_encoder
from hf_clsp.embedding.sentences import passes_of
from hf_clsp.runtime.sharing import Team
from tests.support.data import encoded, image_dataset, vectors_of
from tests.support.training import sentences, tiny_model

ROWS = 48


@pytest.fixture(autouse=True)
def _cpu_with_bfloat16(monkeypatch):
    monkeypatch.setattr("hf_clsp.embedding.encoder.has_bfloat16", lambda: True)
    monkeypatch.setattr(shards, "FEWEST_ROWS_FOR_TRIAL", ROWS)
    monkeypatch.setattr(shards, "ROWS_PER_SHARD", 20)


def noisy_pictures(contrast):
    rng = np.random.default_rng(0)
    pixels = 128 + rng.integers(-contrast, contrast + 1, (ROWS, 16, 16, 3))
    return image_dataset([encoded(PIL.Image.fromarray(each.astype(np.uint8))) for each in pixels])


def precision_of(rows):
    return provenance_of({"train": rows})["embedding"]["precision"]


@pytest.mark.parametrize(("contrast", "expected"), [(127, "bfloat16"), (1, "float32")])
def test_bfloat16_is_taken_unless_the_rows_lie_too_close_together(capsys, contrast, expected):
    rows, encoder = noisy_pictures(contrast), tiny_model("vit", initializer_range=0.1)
    embedded = hf_clsp.embed(rows, encoder)
    assert precision_of(embedded) == expected
    assert f"Precision: {expected}. In a trial" in capsys.readouterr().err
    for named in ("float32", "bfloat16"):
        other = hf_clsp.embed(rows, encoder, precision=named)
        assert precision_of(other) == named
        assert ("Reusing cached" in capsys.readouterr().err) == (named == expected)
        assert (vectors_of(other) == vectors_of(embedded)).all() == (named == expected)


def test_a_model_that_cannot_take_bfloat16_gets_float32(monkeypatch, capsys):
    def forward(self, values):
        if values.dtype == torch.bfloat16:
            raise RuntimeError("not implemented for 'BFloat16'")
        return values

    monkeypatch.setattr(transformers.activations.GELUActivation, "forward", forward)
    for rows, family in ((noisy_pictures(127), "vit"), (sentences(ROWS), "bert")):
        assert precision_of(hf_clsp.embed(rows, tiny_model(family))) == "float32"
        assert "bfloat16 gave no usable vectors" in capsys.readouterr().err


def test_the_same_rows_in_any_order_get_the_same_choice_without_a_model(monkeypatch):
    rows, encoder = noisy_pictures(127), tiny_model("vit", initializer_range=0.1)
    first = vectors_of(hf_clsp.embed(rows, encoder, precision="auto"))
    monkeypatch.delattr(transformers.AutoModel.__base__, "from_pretrained")
    again = hf_clsp.embed(concatenate_datasets([rows.select(range(ROWS)[::-1]), rows]), encoder)
    assert (vectors_of(again) == np.concatenate([first[::-1], first])).all()


def test_few_rows_an_embedder_and_a_launch_with_one_older_cpu_stay_in_float32(monkeypatch):
    rows, encoder = noisy_pictures(127), tiny_model("vit", initializer_range=0.1)
    full = vectors_of(hf_clsp.embed(rows, encoder, precision="float32"))
    assert (vectors_of(hf_clsp.embed(rows.take(ROWS - 1), encoder)) == full[:-1]).all()
    assert vectors_of(rows.map(hf_clsp.Embedder(encoder, normalize=False), batched=True)) == pytest.approx(full)
    monkeypatch.setattr(Team, "gather", lambda self, value: [value, False if value is True else value])
    assert precision_of(hf_clsp.embed(rows, encoder)) == "float32"


@pytest.mark.parametrize(
    ("device", "instructions", "in_onednn", "expected"),
    [("cpu", True, True, True), ("cpu", False, True, False), ("cpu", True, False, False), ("mps", True, True, False)],
)
def test_the_cpu_is_asked(monkeypatch, device, instructions, in_onednn, expected):
    assert has_bfloat16() in (True, False)
    monkeypatch.setattr("accelerate.PartialState", lambda: SimpleNamespace(device=torch.device(device)))
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: instructions)
    monkeypatch.setattr(torch.ops.mkldnn, "_is_mkldnn_bf16_supported", lambda: in_onednn)
    assert has_bfloat16() == expected


@pytest.mark.parametrize(("trained_on", "given"), [("float32", "bfloat16"), ("bfloat16", "float32")])
def test_features_of_one_precision_serve_a_model_trained_on_the_other(monkeypatch, trained_on, given):
    encoder = tiny_model("bert", initializer_range=0.2)
    own, other = (hf_clsp.embed(sentences(ROWS), encoder, precision=name) for name in (trained_on, given))
    hf_clsp.train(own, "model", model="linear", epochs=5)
    assert (recorded_encoder(provenance_of({"train": own})["embedding"], None, for_text=True).faster is None) == (
        trained_on == "float32"
    )
    from_texts = hf_clsp.predict("model", sentences(ROWS))
    hf_clsp.export_model("model", "portable")
    monkeypatch.delattr("hf_clsp.training.model_inputs.embed_column")
    expected = np.array(hf_clsp.predict("model", own)["confidence"])
    for found in (from_texts, hf_clsp.predict("model", other)):
        assert np.array(found["confidence"]) == pytest.approx(expected, abs=0.02)


def test_texts_of_many_lengths_are_hardly_padded_and_keep_their_vectors():
    lengths = np.random.default_rng(0).lognormal(3, 1, 256).astype(int) + 1
    passes = list(passes_of(lengths))
    assert sorted(np.concatenate(passes)) == list(range(256))
    assert sum(len(rows) * lengths[rows].max() for rows in passes) < 1.1 * lengths.sum()

    texts = [" ".join((text.split() * 3)[: 1 + row % 14]) for row, text in enumerate(sentences(ROWS - 1)["text"])]
    model = choose_encoder(encoder := tiny_model("bert"), None, for_text=True).load().model
    found = hf_clsp.embed(Dataset.from_dict({"text": texts}), encoder, text_column="text")
    assert vectors_of(found) == pytest.approx(model.encode(texts), abs=1e-5)
